"""A damaged, shared or unwritable cache of compiled functions costs time, and nothing else."""

import errno
import os
import subprocess
import sys
import time
from pathlib import Path

import numba
import pytest
from numba.core.codegen import JITCPUCodegen

from epochal import kernel_cache


def double(x):
    return 2 * x


def compiles(sources="a", value=21):
    """Call `double` as a new process would, and return whether it had to be compiled."""
    function = kernel_cache.cached(numba.njit(double), sources)
    result = function(value)
    assert result == 2 * value and type(result) is type(value)
    return not function.stats.cache_hits


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path / "epochal"


def test_a_function_is_compiled_once_for_each_source_signature_and_cpu(cache, monkeypatch):
    assert compiles() and not compiles()
    assert compiles(sources="b") and compiles(value=0.5)
    with monkeypatch.context() as patch:
        patch.setattr(JITCPUCodegen, "magic_tuple", lambda _: ("x86_64", "another", "+avx512f"))
        assert compiles() and not compiles()
    assert not compiles() and len(list(cache.iterdir())) == 4


def test_any_module_below_the_folder_changes_the_digest(tmp_path):
    (module := tmp_path / "inner/module.py").parent.mkdir()
    module.write_text("A = 1")
    before = kernel_cache.source_digest(tmp_path)
    module.write_text("A = 2")
    assert kernel_cache.source_digest(tmp_path) != before


@pytest.mark.parametrize(
    "harm",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:1000] + bytes([content[1000] ^ 1]) + content[1001:],
    ],
    ids=["empty", "short", "one bit"],
)
def test_a_damaged_file_is_replaced(cache, harm):
    compiles()
    (file,) = cache.iterdir()
    file.write_bytes(harm(file.read_bytes()))
    assert compiles() and not compiles()


def test_a_file_under_the_name_of_another_is_not_loaded(cache):
    compiles(value=1), compiles(value=0.5)
    one, other = cache.iterdir()
    content = one.read_bytes()
    one.write_bytes(other.read_bytes())
    other.write_bytes(content)
    assert compiles(value=1) and compiles(value=0.5)


def test_an_unwritable_folder_gives_way_to_the_next_or_to_none(tmp_path, monkeypatch):
    (file := tmp_path / "file").touch()  # not even root can make a folder below it
    monkeypatch.setattr(kernel_cache, "_folders", lambda: [file / "cache"])
    assert compiles() and compiles()
    monkeypatch.setattr(kernel_cache, "_folders", lambda: [file / "cache", tmp_path / "home"])
    assert compiles() and not compiles()


def test_a_full_disk_leaves_nothing_behind(cache, monkeypatch):
    def write_half(path, content, write=Path.write_bytes):
        write(path, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert compiles() and not any(cache.iterdir())


def test_only_files_that_no_install_has_used_for_a_month_are_removed(cache):
    def age(days):
        for file in cache.iterdir():
            os.utime(file, (time.time() - days * 86400,) * 2)

    compiles("in use"), compiles("abandoned")
    (cache / "interrupted.partial").touch()
    (cache / "module.pyc").touch()
    age(29)
    assert compiles("also abandoned") and len(list(cache.iterdir())) == 5
    age(31)
    assert not compiles("in use") and compiles("new")
    assert sorted(file.suffix for file in cache.iterdir()) == [".nbc", ".nbc", ".pyc"]
    assert not compiles("in use")


def test_a_file_that_cannot_be_marked_as_used_is_still_loaded(cache, monkeypatch):
    def refuse(path):
        raise PermissionError(path)

    compiles()
    monkeypatch.setattr(os, "utime", refuse)
    assert not compiles()


RACE = """
import sys, numba
from epochal.kernel_cache import cached

def double(x):
    return 2 * x

print("ready", flush=True)
sys.stdin.read()
functions = [cached(numba.njit(double), str(sources)) for sources in range(10)]
assert [function(21) for function in functions] == [42] * 10
print(sum(bool(function.stats.cache_hits) for function in functions))
"""


@pytest.mark.slow
def test_processes_of_two_cpu_types_fill_one_cache_at_once(cache):
    def race(*cpus):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        shared = os.environ | {"NUMBA_CACHE_DIR": str(cache.parent)}
        command = [sys.executable, "-c", RACE]
        processes = [subprocess.Popen(command, env=shared | cpu, **pipes) for cpu in cpus]
        assert all(process.stdout.readline() == "ready\n" for process in processes)
        for process in processes:
            process.stdin.close()
        hits = []
        for process in processes:
            with process:
                hits.append(int(process.stdout.read()))
        return hits

    native, generic = {}, {"NUMBA_CPU_NAME": "generic"}
    race(native, generic, native, generic)
    assert [file.suffix for file in cache.iterdir()] == [".nbc"] * 20
    assert race(native, generic) == [10, 10]


SIMULATE = """
import epochal
traces = epochal.simulate(N=4, K=3, q=0.02, M=10**4, generations=30, simulator="class-chain")
print(traces.mean_fitness.values.tolist())
"""


@pytest.mark.slow
def test_a_real_kernel_recovers_from_emptied_files(cache):
    def simulate():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache.parent)}
        command = [sys.executable, "-c", SIMULATE]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout, "Compiling" in done.stderr

    numbers, compiled = simulate()
    for file in cache.iterdir():
        file.write_bytes(b"")
    assert compiled and simulate() == (numbers, True) and simulate() == (numbers, False)

"""How many threads run, and interrupts while a kernel compiles."""

import signal
import weakref
from concurrent.futures import CancelledError

import numba
import pytest

from epochal import InputError
from epochal.pipeline import registry  # noqa: F401  (it listens to the compiler)
from epochal.pipeline.cancellation import cancellable
from epochal.pipeline.execution import cgroups, executors
from epochal.pipeline.execution.executors import Threads, executor, using_threads


@pytest.fixture
def cores(monkeypatch, tmp_path):
    """``cores(n)`` pretends that this process may use n cores, outside any job or control group."""
    monkeypatch.setattr(cgroups, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(cgroups, "_GROUPS", tmp_path)
    for name in executors._JOB_CORES:
        monkeypatch.delenv(name, raising=False)
    return lambda count: monkeypatch.setattr("dask.system.CPU_COUNT", count)


@pytest.mark.parametrize(
    ("environment", "threads"),
    [
        ({}, 64),
        ({"SLURM_CPUS_PER_TASK": "1", "SLURM_CPUS_ON_NODE": "8"}, 1),
        ({"SLURM_CPUS_ON_NODE": "8"}, 8),
        ({"NSLOTS": "2"}, 2),
        ({"NCPUS": "3"}, 3),
        ({"PBS_NUM_PPN": "4"}, 4),
        ({"LSB_DJOB_NUMPROC": "5"}, 5),
        ({"LSB_DJOB_NUMPROC": "256"}, 64),  # spread over several nodes
        ({"SLURM_CPUS_PER_TASK": "", "NSLOTS": "0", "NCPUS": "all", "PBS_NUM_PPN": "6"}, 6),
    ],
)
def test_a_job_uses_its_own_cores(cores, monkeypatch, environment, threads):
    cores(64)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with executor() as workers:
        assert workers.threads == threads


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("own", "files", "threads"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/a/b", {"cpu.max": "10000 100000", "a/b/cpu.max": "800000 100000"}, 1),
        ("0::/a", {"other/cpu.max": "100000 100000"}, 64),
        ("4:cpu,cpuacct:/a/b", version_1("cpu,cpuacct/a", 400_000), 4),
        ("4:cpuacct,cpu:/a/b\n0::/", version_1("cpu/a", 200_000) | version_1("cpu/a/b", -1), 2),
        (
            "4:cpu:/docker/1f",
            version_1("cpu", 500_000),
            5,
        ),  # a container sees its group as the root
        ("4:cpu:/\n3:cpuset:/a", version_1("cpu", -1) | version_1("cpu/a", 100_000), 64),
    ],
)
def test_a_quota_at_any_level_limits_the_threads(cores, tmp_path, own, files, threads):
    cores(64)
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert Threads().threads == threads


def test_a_chosen_number_of_threads_holds_for_all_that_runs_inside(cores, monkeypatch):
    cores(2)
    monkeypatch.setenv("NSLOTS", "1")
    with executor(threads=3) as workers:
        assert workers.threads == Threads().threads == 3
    with using_threads(2), using_threads(None), executor() as workers:
        assert workers.threads == 2
    assert Threads().threads == 1


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"threads": 0}, "threads is 0"),
        ({"threads": 1.5, "workers": 2}, "threads is 1.5"),
        ({"threads": 2, "cluster": "c.toml"}, "threads and cluster"),
    ],
)
def test_bad_numbers_of_threads_are_refused(where, message):
    with pytest.raises(InputError, match=message), executor(**where):
        pass


def test_threads_keep_no_result_that_they_have_handed_over():
    alive, counts = weakref.WeakValueDictionary(), []

    def done(result):
        alive[len(counts)] = result
        counts.append(len(alive))

    Threads(2).each(set, [()] * 50, done)
    assert counts == [1] * 50


HOOKS = ("_object_compiled_hook", "_object_getbuffer_hook")


@pytest.mark.parametrize("hook", HOOKS)
def test_ctrl_c_while_llvm_calls_python_is_not_lost(hook, request):
    """The signal comes inside a ctypes callback, where an exception would only be printed."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    library = numba.core.codegen.JITCodeLibrary
    engine = numba.core.registry.cpu_target.target_context.codegen()._engine
    hooks = {name: getattr(library, name) for name in HOOKS}

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        return hooks[hook](*arguments)

    double = numba.njit(lambda x: 2 * x)
    engine.set_object_cache(*(hooks | {hook: interrupted}).values())
    try:
        with pytest.raises(KeyboardInterrupt):
            double(1)
    finally:
        engine.set_object_cache(*hooks.values())
    assert double(21) == 42 and signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_cancelled_task_stops_compiling():
    double = numba.njit(lambda x: 2 * x)
    with pytest.raises(CancelledError):
        cancellable(lambda: True, double, 1)
    assert not double.signatures and double(21) == 42

"""Stores on stand-ins for NFS, AFS, BeeGFS, Windows and macOS."""

import errno
import io
import os
import stat
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest

import epochal
from epochal.pipeline.execution.base import Executor
from epochal.pipeline.export.placing import staged
from epochal.pipeline.run import update
from epochal.pipeline.store.fence import OvertakenError
from epochal.pipeline.store.files import Folder, folder
from epochal.pipeline.store.ledger import Ledger
from epochal.workflows import keeping
from epochal.workflows.regenerate import lease

from .nfs import Nfs

posix = pytest.mark.skipif(os.name == "nt", reason="the stand-in needs POSIX")


def sweep(replicates=2, **more):
    grid = {"M": [1, 2]}
    return {"model": "counter", "replicates": replicates, "generations": 5, "grid": grid} | more


def patch_os(monkeypatch, **names):
    monkeypatch.setattr(folder, "os", SimpleNamespace(**vars(folder.os) | names))


class Node(Executor):
    """Runs the tasks on another client."""

    threads = 1

    def __init__(self, nfs):
        self.nfs = nfs

    def each(self, function, jobs, done):
        for job in jobs:
            with self.nfs.on("node"):
                result = function(job)
            done(result)


@pytest.fixture
def nfs(tmp_path, monkeypatch):
    if os.name == "nt":
        pytest.skip("the stand-in needs POSIX")
    return Nfs(tmp_path, monkeypatch)


def test_a_node_takes_part_in_one_request_after_another(nfs, counter, tmp_path):
    for replicates in (2, 4, 5):
        changes = update(sweep(replicates), tmp_path / "s", client=Node(nfs))
        assert changes.runs and not changes.repaired
    assert epochal.verify(tmp_path / "s") == []


@pytest.mark.slow
def test_a_node_takes_part_in_every_round_of_a_question(nfs, tmp_path):
    grid = {"N": 3, "K": 3, "q": 0.02, "M": 12}
    until = {"quantity": "mean_duration", "epoch": 1, "precision": 0.1}
    table = {"replicates": 5000, "generations": 300, "grid": grid, "until": until}
    update(table, tmp_path / "s", client=Node(nfs), report=False)
    assert len(Ledger.at(tmp_path / "s").requests) > 1 and epochal.verify(tmp_path / "s") == []


def test_a_writer_on_another_client_sees_that_it_is_overtaken(nfs, counter, tmp_path):
    update(sweep(), store := tmp_path / "s", client=Node(nfs))
    with nfs.on("suspended"):
        (fence := Ledger.at(store).fence).check()
    with nfs.on("later"):
        update(sweep(3), store, client=Node(nfs))
    with nfs.on("suspended"), pytest.raises(OvertakenError):
        fence.write({"runs/end/c.0.0": b"old"})
    assert epochal.verify(store) == []


def test_a_client_sees_new_files_folders_and_content_at_once(nfs, tmp_path):
    files = Folder(tmp_path / "new/place")
    for content in (None, b"first", b"second"):
        if content:
            files.write({"a/b": content})
        with nfs.on("reader"):
            assert files.read("a/b") == content
        with nfs.on("lister"):
            assert files.names("a") == (["b"] if content else [])


def test_a_client_writes_into_a_folder_that_it_knew_as_absent(nfs, tmp_path):
    files = Folder(tmp_path / "new")
    with nfs.on("late"):
        assert files.names() == []
    files.write({"a": b"1"})
    with nfs.on("late"):
        assert files.create("b", b"2") and not files.create("a", b"2")


def test_a_node_finds_the_new_store_under_the_name_of_a_kept_one(nfs, counter, tmp_path):
    for replicates in (1, 2):
        update(sweep(replicates), tmp_path / "s", client=Node(nfs), report=False)
    keeping.move(Folder(tmp_path), "s", "kept")
    assert update(sweep(seed=7), tmp_path / "s", client=Node(nfs), report=False).runs == 4
    assert epochal.verify(tmp_path / "s") == epochal.verify(tmp_path / "kept") == []


def test_a_lease_is_seen_as_its_holder_last_wrote_it(nfs, tmp_path):
    out, options = Folder(tmp_path / "out"), {"wait": False, "say": print}
    with nfs.on("other"):
        assert lease.wait_until_free(out, **options) == 1
    with lease.held(out, **options), nfs.on("other"), pytest.raises(lease.BusyError):
        lease.wait_until_free(out, **options)
    with nfs.on("other"):
        assert lease.wait_until_free(out, **options) == 2


@posix
def test_a_request_that_the_server_carries_out_twice_counts_once(counter, tmp_path, monkeypatch):
    Nfs(tmp_path, monkeypatch, repeats=True)
    files = Folder(tmp_path)
    assert files.create("a/lease", b"mine") and not files.create("a/lease", b"mine")
    keeping.move(files, "a", "b")
    with staged(tmp_path / "e.csv", replace=False) as path:
        path.write_bytes(b"rows")
    assert files.read_all(files.keys()) == {"b/lease": b"mine", "e.csv": b"rows"}
    with pytest.raises(FileNotFoundError):
        keeping.move(files, "a", "b")


@pytest.mark.parametrize("call", ["write", "read", "fsync"])
def test_a_stale_handle_of_an_open_file_is_no_failure(tmp_path, monkeypatch, call):
    failures = [call]

    def fail_once(name):
        if name in failures:
            failures.clear()
            raise OSError(errno.ESTALE, "Stale file handle")

    class File(io.FileIO):
        def write(self, content):
            fail_once("write")
            return super().write(content)

        def read(self, size):
            fail_once("read")
            return super().read(size)

    def fsync(descriptor):
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            fail_once("fsync")

    monkeypatch.setattr(folder, "open", lambda path, mode, **_: File(path, mode), raising=False)
    patch_os(monkeypatch, fsync=fsync)
    (files := Folder(tmp_path)).write({"a": b"whole"})
    assert files.read_all(files.keys()) == {"a": b"whole"} and not failures


@pytest.mark.slow
@posix
@pytest.mark.parametrize("seed", [0, 1])
def test_commands_on_three_clients_take_turns(stage, tmp_path, monkeypatch, seed):
    Nfs(tmp_path, monkeypatch)
    stage(tmp_path).shuffle([seed])


def link_only_within_folders(monkeypatch, code):
    link = folder.os.link

    def within(source, target):
        if os.path.dirname(source) != os.path.dirname(target):
            raise OSError(code, os.strerror(code), source, None, target)
        link(source, target)

    patch_os(monkeypatch, link=within)


@posix
@pytest.mark.parametrize("code", [errno.EXDEV, errno.EPERM])
def test_hard_links_within_a_folder_suffice(counter, tmp_path, monkeypatch, contents, code):
    for name in ("plain", "afs"):
        for replicates in (2, 4):
            update(sweep(replicates), tmp_path / name, report=False)
        link_only_within_folders(monkeypatch, code)
    assert contents(tmp_path / "afs") == contents(tmp_path / "plain")


@pytest.mark.slow
@posix
@pytest.mark.parametrize("stage", ["the same new sweep"], indirect=True)
def test_a_crash_beside_such_a_link_leaves_nothing_behind(stage, tmp_path, monkeypatch):
    link_only_within_folders(monkeypatch, errno.EXDEV)
    stage(tmp_path).overtake_at(range(8, 30), kill=True)
    scenario = stage(tmp_path / "alone")
    for pause in range(8, 30):
        scenario.play([(0, pause, False), (0, 0, True)], count=1)


@posix
def test_no_hard_links_at_all_are_one_message(counter, tmp_path, monkeypatch):
    def refuse(source, target):
        raise OSError(errno.EPERM, "Operation not permitted", source, None, target)

    patch_os(monkeypatch, link=refuse)
    with pytest.raises(epochal.EpochalError, match="without hard links"):
        update(sweep(), tmp_path / "s")
    assert Folder(tmp_path).keys() == []


def test_windows_has_each_file_in_use_at_first(tmp_path, monkeypatch):
    """Python's `open` and `os.open` give no Windows error code there, only EACCES."""
    tried = set()

    def in_use_once(function):
        def call(path, *arguments, **options):
            if os.path.exists(path) and (attempt := (function, str(path))) not in tried:
                tried.add(attempt)
                raise PermissionError(errno.EACCES, "Permission denied")
            return function(path, *arguments, **options)

        return call

    calls = {name: in_use_once(getattr(os, name)) for name in ("open", "rename", "replace")}
    patch_os(monkeypatch, name="nt", unlink=in_use_once(os.unlink), **calls)
    monkeypatch.setattr(folder, "open", in_use_once(open), raising=False)
    files = Folder(tmp_path)
    files.write({"a/chunk": b"1"})
    keeping.move(files, "a", "b")
    assert (os.replace, str(tmp_path / "a")) in tried
    with staged(tmp_path / "e.csv", replace=True) as path:
        path.write_bytes(b"rows")
    with suppress(ZeroDivisionError), staged(tmp_path / "f.csv", replace=True) as path:
        path.write_bytes(b"half")
        raise ZeroDivisionError
    assert (os.unlink, str(path)) in tried
    assert files.read_all(files.keys()) == {"b/chunk": b"1", "e.csv": b"rows"}


@posix
@pytest.mark.parametrize("is_supported", [True, False])
def test_macos_empties_the_drive_s_cache_around_a_rename(tmp_path, monkeypatch, is_supported):
    """Its fsync(2) leaves data in that cache. One F_FULLFSYNC serves all files before it."""
    events = []

    def fcntl(descriptor, command):
        events.append(command)
        if not is_supported:  # as on SMB
            raise OSError(errno.ENOTSUP, "Operation not supported")

    def replace(source, target):
        events.append("rename")
        os.replace(source, target)

    monkeypatch.setitem(sys.modules, "fcntl", SimpleNamespace(fcntl=fcntl, F_FULLFSYNC="flush"))
    monkeypatch.setattr(sys, "platform", "darwin")
    patch_os(monkeypatch, fsync=lambda _: events.append("fsync"), replace=replace)
    Folder(tmp_path).write({"a": b"1", "b": b"2"})
    assert events == ["fsync", "fsync", "flush", "rename", "rename", "fsync", "flush"]
    events.clear()
    with staged(tmp_path / "e.csv", replace=True) as path:
        path.write_bytes(b"rows")
    assert events == ["fsync", "flush", "rename", "fsync", "flush"]

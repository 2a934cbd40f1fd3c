import gc
import io
import json
import os
import signal
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

from epochal.pipeline import registry
from epochal.pipeline.block_ga import landscapes
from epochal.workflows.cli import main as command_line

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# One worker compiles the simulators for the streams, while the others compile and test the rest.
FIRST = [
    "tests/sim/test_streams.py",
    "tests/theory/",
    "tests/sim/test_random.py",
    "tests/sim/test_splitting.py",
    "tests/sim/test_generation.py",
]


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers(config):
    """One file runs in this process. Workers get one thread of linear algebra each."""
    files = {argument.partition("::")[0] for argument in config.args}
    cores = yield
    if len(files) == 1 and files.pop().endswith(".py"):
        return 0
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return cores


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Start with `FIRST`. A test that asks for a browser or a server is slow without saying so."""
    items.sort(key=lambda item: [not item.nodeid.startswith(start) for start in FIRST])
    for item in items:
        if {"browser", "server"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _nothing_stays_registered(monkeypatch):
    """A test's own models and landscapes go when it ends."""
    for module in (registry, landscapes):
        monkeypatch.setattr(module, "_registered", dict(module._registered))


@pytest.fixture(scope="session")
def reference():
    """``reference("epochs")`` is the content of reference/epochs.json."""
    return lambda name: json.loads((Path(__file__).parent / f"reference/{name}.json").read_text())


@pytest.fixture(scope="session")
def cli():
    """Run the installed command, and return the finished process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "epochal.workflows.cli", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", **options)

    return run


@pytest.fixture(scope="session")
def main():
    """As `cli`, but in this process, which saves seconds of imports."""

    def run(*arguments, cwd=".", check=False):
        words, out, err = ["epochal", *map(str, arguments)], io.StringIO(), io.StringIO()
        with pytest.MonkeyPatch.context() as patch, chdir(cwd):
            patch.setattr(sys, "argv", words)
            patch.setattr(sys, "unraisablehook", sys.unraisablehook)
            patch.setattr(signal, "signal", lambda *_: None)
            patch.setattr(gc, "freeze", lambda: None)
            with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as end:
                command_line()
        done = subprocess.CompletedProcess(words, end.value.code, out.getvalue(), err.getvalue())
        assert not (check and done.returncode), done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def contents():
    """The bytes of every file in a folder."""
    return lambda folder: {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


@pytest.fixture(scope="session")
def stamps():
    """What changes if a file in a folder is written again, even with the same bytes."""
    return lambda folder: {
        path.relative_to(folder).as_posix(): (path.stat().st_ino, path.stat().st_mtime_ns)
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


@pytest.fixture
def check_snippets(tmp_path_factory):
    """``check_snippets(page, folder)`` runs the page's code, and compares its numbers."""
    from .snippets import check

    return lambda page, folder: check(page, folder, tmp_path_factory.mktemp("run"))

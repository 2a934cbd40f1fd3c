"""Workers as processes on this machine."""

import os
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

from .private import Keys
from .supervisor import LOOPBACK, Launcher


class LocalProcesses(Launcher):
    """Starts workers as new programs, since multiprocessing would run the user's script again."""

    survey_seconds = (0.2, 0.2)
    stall_advice = "They may be running out of memory: try fewer."

    def __init__(self, jobs: int, threads: int, folder: Path) -> None:
        self.jobs, self._threads, self._folder = jobs, threads, folder
        self.keys, self.scheduler_options = Keys(folder), {"host": LOOPBACK}
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, scheduler: str) -> None:
        """Start a process that imports what this one does, and does not share its Ctrl-C."""
        command = [sys.executable, "-P", "-m", "distributed.cli.dask_worker", scheduler]
        command += [f"--name={name}", f"--nthreads={self._threads}", f"--host={LOOPBACK}"]
        command += ["--no-nanny", "--death-timeout=30", f"--local-directory={self._folder}"]
        one_thread = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        with (self._folder / f"{name}.log").open("wb") as log:
            self._processes[name] = subprocess.Popen(
                [*command, *self.keys.worker_arguments()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**one_thread, **os.environ, "PYTHONPATH": path},
                start_new_session=True,  # Windows ignores this, and needs the flag
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )

    def alive(self, names: Collection[str]) -> set[str]:
        """Return the processes that have not ended."""
        return {name for name in names if self._processes[name].poll() is None}

    def output(self, name: str) -> str:
        """Return a process's log."""
        return (self._folder / f"{name}.log").read_text(encoding="utf-8", errors="replace")

    def stop(self, names: Collection[str]) -> None:
        """Kill the processes at once, which the store is made to survive."""
        for name in names:
            self._processes[name].kill()
        for name in names:
            self._processes[name].wait()

"""Workers as jobs of SLURM, PBS, SGE or LSF. dask-jobqueue writes their scripts."""

import math
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...errors import InputError
from .cluster_file import ClusterFile, read_cluster_file
from .private import Keys
from .queue_systems import SYSTEMS, JobId
from .supervisor import LOOPBACK, Delay, Launcher

_LONGEST_MARGIN_SECONDS = 120
# Dask imports from its scratch folder, which by default all users share.
_OWN_SCRATCH = """epochal_scratch=$(mktemp -d) && trap 'rm -rf "$epochal_scratch"' EXIT || exit"""


def _job_class(system: str) -> Any:
    # On import, dask-jobqueue makes Ctrl-C exit with status 0, as if the sweep were done.
    on_interrupt = signal.getsignal(signal.SIGINT)
    module = import_module(f"dask_jobqueue.{system}")
    if signal.getsignal(signal.SIGINT) is not on_interrupt:
        signal.signal(signal.SIGINT, on_interrupt)
    return getattr(module, f"{system.upper()}Job")


class JobQueue(Launcher):
    """Starts workers as the jobs that a cluster file describes."""

    survey_seconds = (1, 60)
    stall_advice = "A task may need longer than the cluster file's walltime: raise it."

    def __init__(self, file: ClusterFile, private: Path) -> None:
        self.jobs, self._file, self._logs = (
            file.jobs,
            file,
            Path(file.log_folder or private / "logs"),
        )
        self._system, self._job_class = SYSTEMS[file.system], _job_class(file.system)
        self._ids: dict[str, JobId] = {}
        self.keys = Keys(private)
        self.scheduler_options = {
            "host": file.host,
            "interface": file.interface,
            # When many jobs are preempted at once, a sound task goes down with several in turn.
            "allowed_failures": 10,
        }

    def _script(self, name: str, scheduler: str) -> str:
        file = self._file
        # Workers retire just before the limit, so that their tasks are not blamed for the end.
        # SECONDS is the shell's count of the time that the setup lines took.
        lifetime = file.walltime - min(file.walltime // 4, _LONGEST_MARGIN_SECONDS)
        arguments = [*map(shlex.quote, self.keys.worker_arguments())]
        arguments.append(f"--lifetime=$(({lifetime} - SECONDS))s")
        if file.host in (LOOPBACK, "localhost"):  # a queue of one machine needs no network
            arguments.append(f"--host={LOOPBACK}")
        shell = ["-S /bin/bash"] if file.system == "sge" else []
        job = self._job_class(
            scheduler,
            name=name,
            job_name="epochal",
            queue=file.queue,
            cores=file.cores,
            processes=file.processes,
            memory=file.memory,
            interface=file.interface,
            python=shlex.quote(file.python),
            shebang="#!/usr/bin/env bash",
            job_script_prologue=[_OWN_SCRATCH, *file.setup],
            local_directory='"$epochal_scratch"',
            job_extra_directives=[*shell, *file.directives],
            job_directives_skip=file.omit_directives,
            worker_extra_args=arguments,
            log_directory=str(self._logs),
            **self._request(),
        )
        return str(job.job_script())

    def _request(self) -> dict[str, Any]:
        """Return the options whose names or units depend on the system."""
        file, seconds = self._file, self._file.walltime
        if file.system == "lsf":
            from dask_jobqueue.lsf import lsf_detect_units

            # LSF's units are powers of 1024, but dask-jobqueue divides by those of 1000.
            power = " kmgtpez".index(lsf_detect_units()[0])
            return {
                "project": file.account,
                "walltime": "{:02}:{:02}".format(*divmod(math.ceil(seconds / 60), 60)),
                "mem": math.ceil(file.memory / 1024**power) * 1000**power,
            }
        walltime = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        if file.system == "sge":
            return {"project": file.account, "walltime": walltime, "resource_spec": file.resources}
        mebibytes = math.ceil(file.memory / 2**20)
        size = f"{mebibytes}M" if mebibytes % 1024 else f"{mebibytes // 1024}G"
        if file.system == "slurm":
            return {"account": file.account, "walltime": walltime, "job_mem": size}
        resources = file.resources or f"select=1:ncpus={file.cores}:mem={size}B"
        return {"account": file.account, "walltime": walltime, "resource_spec": resources}

    def start(self, name: str, scheduler: str) -> None:
        """Submit a job."""
        self._ids[name] = self._system.submit(self._script(name, scheduler))

    def alive(self, names: Collection[str]) -> set[str]:
        """Return the jobs that the queue lists, or all of them if it does not answer."""
        try:
            listed = self._system.unfinished([self._ids[name] for name in names])
        except OSError:
            return set(names)
        return {name for name in names if self._ids[name] in listed}

    def delay(self, name: str) -> Delay | None:
        """Return the queue's reason for a job's wait, or for not answering."""
        try:
            return self._system.delay(self._ids[name])
        except OSError as error:
            return Delay(str(error))

    def output(self, name: str) -> str:
        """Return a job's logs, the error stream last."""
        number = re.compile(rf"(?<!\d){self._ids[name].number}(?!\d)")
        logs = sorted(log for log in self._logs.iterdir() if number.search(log.name))
        return "".join(log.read_text(encoding="utf-8", errors="replace") for log in reversed(logs))

    def stop(self, names: Collection[str]) -> None:
        """Cancel the jobs, and say how to if that fails."""
        failed = self._system.cancel([self._ids[name] for name in names])
        if failed and self.alive(names):  # it also fails if a job has only just ended
            commands = "; ".join(map(shlex.join, failed))
            print(f"Warning: jobs may be left. Try: {commands}", file=sys.stderr)


@contextmanager
def job_queue(path: str | PathLike[str]) -> Iterator[JobQueue]:
    """Provide the queue that a cluster file describes. Its keys are deleted at the end."""
    file = read_cluster_file(path)
    (shared := Path(file.shared_folder)).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="jobs-", dir=shared, ignore_cleanup_errors=True) as private:
        try:
            queue = JobQueue(file, Path(private))
        except ImportError as error:
            raise InputError(
                "A cluster file needs the extra: pip install 'epochal[cluster]'."
            ) from error
        system = SYSTEMS[file.system]
        programs = system.submit_program, system.cancel_program, system.list_program
        if absent := [program for program in programs if not shutil.which(program)]:
            raise InputError(
                f"{path}: system is {file.system!r}, but this machine has no {absent[0]}. "
                "Run the command where jobs are submitted."
            )
        yield queue

"""Keep a number of worker jobs going: replace those that end, and give up on those that fail.

Dask's own clusters cannot tell a job that died at its start from one that is still queued, so
they either wait for it or resubmit it for ever.
"""

import re
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Collection
from itertools import count
from typing import Any, NamedTuple, Self

from distributed import Scheduler, SchedulerPlugin

from ...errors import EpochalError
from .private import Keys

LOOPBACK = "127.0.0.1"
_FAILED_STARTS = 3
_TICK_SECONDS = 0.2
_PATIENCE_SECONDS = 10  # before it says why no worker has come


class Delay(NamedTuple):
    """Why a job has not started, and whether that will last until somebody changes something."""

    reason: str
    permanent: bool = False


class Launcher(ABC):
    """A way to start jobs, each of which runs Dask workers. A job is known by its name."""

    jobs: int
    keys: Keys
    scheduler_options: dict[str, Any]
    survey_seconds: tuple[float, float]
    """The shortest and the longest pause between calls of `alive`."""
    stall_advice: str
    """What to tell the user if workers keep ending before any task finishes."""

    @abstractmethod
    def start(self, name: str, scheduler: str) -> None:
        """Start a job whose workers are ``name``, or ``name-0`` and so on, or raise OSError."""

    @abstractmethod
    def alive(self, names: Collection[str]) -> set[str]:
        """Return the jobs that are waiting or running, or of which that is not known."""

    def delay(self, name: str) -> Delay | None:
        """Return why a job is waiting, if that is known."""
        return None

    @abstractmethod
    def output(self, name: str) -> str:
        """Return what a job that has ended printed."""

    @abstractmethod
    def stop(self, names: Collection[str]) -> None:
        """End the jobs."""


class WorkerSupervisor(SchedulerPlugin):
    """Keeps a launcher's jobs going.

    It works in a thread of its own, so that Ctrl-C cannot lose a job that is being submitted.
    """

    def __init__(self, launcher: Launcher, scheduler: Scheduler) -> None:
        self._launcher, self._scheduler = launcher, scheduler
        self._names = (f"job{number}" for number in count())
        self._jobs: set[str] = set()
        self._job_of_worker: dict[str, str] = {}
        self._started: set[str] = set()
        self._failed_starts, self._explanation = 0, ""
        self._ended_without_progress = 0
        self._reasons_shown: set[str] = set()
        self._patient_until = time.monotonic() + _PATIENCE_SECONDS
        self._error: Exception | None = None
        self._closing, self._changed = threading.Event(), threading.Event()
        self._thread = threading.Thread(
            target=self._supervise, name="epochal-supervisor", daemon=True
        )

    def __enter__(self) -> Self:
        self._scheduler.add_plugin(self)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        self._launcher.stop(self._jobs)

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        """Note that a job has started."""
        job = str(scheduler.workers[worker].name).partition("-")[0]
        self._job_of_worker[worker] = job
        self._started.add(job)

    def remove_worker(self, scheduler: Scheduler, worker: str, **_: Any) -> None:
        """Check soon whether the worker's job has ended."""
        self._job_of_worker.pop(worker, None)
        self._changed.set()

    def transition(self, key: Any, start: str, finish: str, *_: Any, **__: Any) -> None:
        """Note that a task has finished."""
        if finish == "memory":
            self._ended_without_progress = 0

    def check(self) -> None:
        """Raise an error once no more workers can come."""
        if self._error:
            raise self._error

    def _supervise(self) -> None:
        shortest, longest = self._launcher.survey_seconds
        pause, surveyed = shortest, time.monotonic()
        try:
            self._start_jobs()
            while not self._closing.wait(_TICK_SECONDS):
                if self._changed.is_set():
                    self._changed.clear()
                    pause = shortest
                if time.monotonic() >= surveyed + pause:
                    self._check_jobs()
                    self._start_jobs()
                    pause, surveyed = min(1.3 * pause, longest), time.monotonic()
        except Exception as error:
            self._error = error

    def _check_jobs(self) -> None:
        unconnected = self._jobs - set(self._job_of_worker.copy().values())
        ended = unconnected - self._launcher.alive(unconnected) if unconnected else set()
        self._jobs -= ended
        for name in ended - self._started:
            self._failed(_quoted(self._launcher.output(name)))
        if worked := ended & self._started:
            self._failed_starts = 0  # jobs can start, so the failed ones get new tries
            self._ended_without_progress += len(worked)
        if self._ended_without_progress >= max(3 * self._launcher.jobs, 6):
            raise EpochalError(
                f"Workers ended {self._ended_without_progress} times, and no task finished "
                f"meanwhile. {self._launcher.stall_advice} Finished work is kept."
            )
        self._explain_delays(unconnected - ended - self._started)

    def _explain_delays(self, waiting: set[str]) -> None:
        """Cancel the oldest jobs while they can never start, and say why the next one waits."""
        for name in sorted(waiting, key=lambda name: (len(name), name)):
            if not (delay := self._launcher.delay(name)):
                return
            reason = _last_lines(delay.reason)
            if not delay.permanent:
                impatient = not self._job_of_worker and time.monotonic() > self._patient_until
                if impatient and reason not in self._reasons_shown:
                    self._reasons_shown.add(reason)
                    print(f"The jobs are waiting. The queue says:{reason}", file=sys.stderr)
                return
            self._launcher.stop({name})
            self._jobs.remove(name)
            self._failed(
                "The queue will not start the last one. Check the cluster file against the "
                f"queue's limits. It says:{reason}"
            )
            if self._failed_starts >= _FAILED_STARTS and not self._started:
                raise EpochalError(self._failure_message())  # the others ask for the same

    def _failed(self, explanation: str) -> None:
        self._failed_starts, self._explanation = self._failed_starts + 1, explanation
        if self._failed_starts == _FAILED_STARTS and self._jobs & self._started:
            print(
                f"Warning: going on with fewer workers. {self._failure_message()}", file=sys.stderr
            )

    def _failure_message(self) -> str:
        failed = f"{self._failed_starts} jobs failed before their workers could connect."
        return f"{failed} {self._explanation}"

    def _start_jobs(self) -> None:
        while len(self._jobs) < self._launcher.jobs and self._failed_starts < _FAILED_STARTS:
            if self._closing.is_set():
                return
            name = next(self._names)
            try:
                self._launcher.start(name, self._scheduler.address)
            except OSError as refusal:
                self._failed(_quoted(str(refusal)))
            else:
                self._jobs.add(name)
                self._changed.set()
        if not self._jobs:
            raise EpochalError(self._failure_message())


def _quoted(output: str) -> str:
    return f"The last one said:{_last_lines(output)}" if output.strip() else "It left no log."


def _last_lines(output: str) -> str:
    """Indent the end of another program's output, without the codes that steer a terminal."""
    lines = re.sub(r"[^\S\n]|[\x00-\x08\x0e-\x1f]", " ", output).strip().splitlines()[-12:]
    return "".join(f"\n  {line[:300]}" for line in lines)

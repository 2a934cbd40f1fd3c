"""Run tasks on dask.distributed, with workers of our own or the user's."""

import logging
import pickle
import sys
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cloudpickle import dumps
from distributed import (
    Client,
    KilledWorker,
    Reschedule,
    SpecCluster,
    Status,
    as_completed,
    get_worker,
)
from distributed.utils import silence_logging_cmgr, thread_state  # type: ignore[attr-defined]

from ...errors import EpochalError, InputError
from ..cancellation import Job, Result, cancellable
from ..versions import code_version
from .base import Executor
from .job_queue import job_queue
from .private import PrivateScheduler
from .processes import LocalProcesses
from .supervisor import Launcher, WorkerSupervisor

_POLL_SECONDS = 0.02
_COUNT_SECONDS = 1
_CONNECT_SECONDS = 10
_SAME_VERSION = "Install the same version everywhere."
_LOST = (
    "The scheduler has gone away, or cancelled the tasks. "
    "Finished work is kept: the same command continues it."
)


class _Call:
    """Unpickling this makes the call.

    So a task is just `pickle.loads` and some bytes. The scheduler neither looks into it nor
    needs epochal, and a worker that lacks epochal gives an error instead of crashing.
    """

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def packed(call: Callable[[], Any]) -> bytes:
    """Return a call as it is sent: compressed, and behind a check of the worker's version."""
    return pickle.dumps(_Call(_unpack, code_version(), zlib.compress(dumps(call), 1)))


def _unpack(version: str, call: bytes) -> Any:
    if version != code_version():
        raise EpochalError(
            f"A worker has epochal {code_version()}, but this command has {version}. "
            + _SAME_VERSION
        )
    return pickle.loads(zlib.decompress(call))()


def _task(function: Callable[[Job], Result], job: Job) -> Result:
    worker = get_worker()
    task, ending = worker.state.tasks[thread_state.key], (Status.closing, Status.closed)
    try:
        return cancellable(
            lambda: task.state == "cancelled" or worker.status in ending, function, job
        )
    except CancelledError:
        raise Reschedule from None  # if it is still wanted, another worker takes it


def _explained(error: BaseException) -> BaseException:
    if isinstance(error, KilledWorker):
        return EpochalError(
            f"{error.allowed_failures + 1} workers died in turn while they held the same task. "
            "It may need more memory than they have. Finished work is kept."
        )
    if isinstance(error, ImportError):
        return EpochalError(f"A worker cannot load epochal or its model: {error}. {_SAME_VERSION}")
    return EpochalError(_LOST) if isinstance(error, CancelledError) else error


class Distributed(Executor):
    """Runs tasks through a Dask client. There is a ``supervisor`` if the workers are ours."""

    def __init__(self, client: Client, supervisor: WorkerSupervisor | None = None) -> None:
        self._client, self._supervisor = client, supervisor
        self._threads, self._next_count = 0, 0.0

    @property
    def threads(self) -> int:
        """Return the cluster's threads, which change as workers come and go."""
        if not self._threads or time.monotonic() >= self._next_count:
            if self._client.status != "running":
                raise EpochalError(_LOST)
            if self._supervisor:
                self._supervisor.check()
            try:
                self._threads = sum(self._client.nthreads().values())
            except OSError:
                raise EpochalError(_LOST) from None
            self._next_count = time.monotonic() + _COUNT_SECONDS
        return max(1, self._threads)

    def each(
        self, function: Callable[[Job], Result], jobs: Iterable[Job], done: Callable[[Result], Any]
    ) -> None:
        """Keep about three tasks submitted for each thread."""
        calls = (packed(partial(_task, function, job)) for job in jobs)
        name, numbers = f"epochal-{uuid.uuid4().hex}", count()
        running: set[Any] = set()
        finished = as_completed(loop=self._client.loop, with_results=True, raise_errors=False)
        try:
            while True:
                room = max(0, 3 * self.threads + 16 - len(running))
                if batch := list(islice(calls, min(room, 256))):
                    keys = [(name, next(numbers)) for _ in batch]
                    futures = self._client.map(pickle.loads, batch, key=keys)
                    running.update(futures)
                    finished.update(futures)
                elif not running:
                    return
                else:
                    time.sleep(_POLL_SECONDS)  # results gather, and are replaced in one message
                for future, result in finished.next_batch(block=False):
                    if future.status == "error":
                        raise _explained(result[1].with_traceback(result[2]))
                    if isinstance(result, CancelledError):
                        raise EpochalError(_LOST)
                    # A result that is still held is computed again if its worker dies.
                    running.remove(future)
                    future.release()
                    done(result)
        finally:
            if running and self._client.status == "running":
                self._client.cancel(list(running))

    def on_every_worker(self, check: Callable[[], None]) -> None:
        """Wait for a worker, then check all. Later ones meet the same check in their tasks."""
        say_at = time.monotonic() + 10
        while self.threads and not self._threads:
            if time.monotonic() > say_at:
                print("Waiting for a worker to start.", file=sys.stderr)
                say_at = float("inf")
            time.sleep(0.1)
        for outcome in self._client.run(pickle.loads, packed(check), on_error="return").values():
            # An OSError may only mean that the worker has just left. If not, its tasks repeat it.
            if isinstance(outcome, Exception) and not isinstance(outcome, OSError):
                raise _explained(outcome)


@contextmanager
def connected(place: str, where: Any, threads: int) -> Iterator[Distributed]:
    """Provide the workers that one option of `executor` names. Those that it starts, it ends."""
    if place == "client":
        if not isinstance(where, Client):
            raise InputError("client must be a distributed.Client. Give an address as scheduler=.")
        yield Distributed(where)
    elif place == "scheduler":
        with silence_logging_cmgr(logging.CRITICAL), _client_at(where) as client:
            yield Distributed(client)
    else:
        with ExitStack() as stack:
            # Dask imports from its scratch folder, which by default all users share.
            scratch = TemporaryDirectory(prefix="epochal-", ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(scratch))
            launcher: Launcher
            if place == "workers":
                launcher = LocalProcesses(where, threads, folder)
            else:
                launcher = stack.enter_context(job_queue(where))
            yield stack.enter_context(_own_cluster(launcher, folder))


def _client_at(address: str) -> Client:
    try:
        return Client(address, set_as_default=False, timeout=_CONNECT_SECONDS)
    except OSError:
        raise EpochalError(
            f"No Dask scheduler answers at {address}. "
            "Check the address that `dask scheduler` printed, and that it is still running."
        ) from None
    except (ValueError, TypeError) as error:
        raise InputError(
            f"scheduler is {address!r}, which cannot be used ({error}). "
            "An address reads like tcp://host:8786."
        ) from None


@contextmanager
def _own_cluster(launcher: Launcher, scratch: Path) -> Iterator[Distributed]:
    """Run a scheduler in this process, and workers that end when it does."""
    security = launcher.keys.security
    options = {"protocol": "tls://", "port": 0, "security": security, "dashboard": False}
    options |= {"local_directory": str(scratch), **launcher.scheduler_options}
    spec = {"cls": PrivateScheduler, "options": options}
    with (
        SpecCluster(scheduler=spec, security=security, silence_logs=logging.CRITICAL) as cluster,
        Client(cluster.scheduler_address, security=security, set_as_default=False) as client,
        WorkerSupervisor(launcher, cluster.scheduler) as supervisor,
    ):
        yield Distributed(client, supervisor)

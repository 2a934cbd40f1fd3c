"""Choose where tasks run: on this process's threads, or on dask.distributed."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import islice
from os import PathLike
from typing import TYPE_CHECKING, Any

from ...errors import InputError
from ..axes import Axis
from ..cancellation import Job, Result, cancellable
from .base import Executor as Executor
from .cgroups import core_limits

if TYPE_CHECKING:
    from distributed import Client

_COUNTS = {name: Axis(name, f"number of {name}", int, 1, 1024) for name in ("threads", "workers")}
# Where SLURM, SGE, PBS, Torque and LSF tell a job its cores. The first that is set counts.
_JOB_CORES = (
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NSLOTS",
    "NCPUS",
    "PBS_NUM_PPN",
    "LSB_DJOB_NUMPROC",
)
_GRAPH_TASKS = 4096
_chosen_threads: ContextVar[int | None] = ContextVar("chosen_threads", default=None)


def available_threads() -> int:
    """Return the number of threads that the user chose, or else the cores that this job has."""
    from dask.system import CPU_COUNT  # allows for CPU affinity

    given = (os.environ.get(name, "").strip() for name in _JOB_CORES)
    share = next((int(text) for text in given if text.isdecimal() and int(text)), CPU_COUNT)
    return _chosen_threads.get() or int(min(share, CPU_COUNT, *core_limits()))


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Make ``count`` the number of threads of all that runs inside. None changes nothing."""
    chosen = _chosen_threads.get() if count is None else _COUNTS["threads"].value(count)
    token = _chosen_threads.set(chosen)
    try:
        yield
    finally:
        _chosen_threads.reset(token)


class Threads(Executor):
    """Runs tasks on Dask's threaded scheduler, which suffices since kernels release the GIL.

    ``count`` is `available_threads` by default.
    """

    def __init__(self, count: int | None = None) -> None:
        with using_threads(count):
            self._count = available_threads()

    @property
    def threads(self) -> int:
        """Return the number of threads."""
        return self._count

    def each(
        self, function: Callable[[Job], Result], jobs: Iterable[Job], done: Callable[[Result], Any]
    ) -> None:
        """Run the jobs as one Dask graph for each window."""
        import dask.threaded

        stop, remaining = threading.Event(), iter(jobs)

        def call(job: Job) -> list[Result]:
            # Dask keeps results to the end of the graph, so each comes in a list that is emptied.
            return [cancellable(stop.is_set, function, job)]

        callbacks = [(None, None, None, lambda key, result, *_: done(result.pop()), None)]
        with ThreadPoolExecutor(self._count) as pool:
            try:
                while window := list(islice(remaining, _GRAPH_TASKS)):
                    # Dask starts independent tasks in descending order of their keys.
                    graph = {
                        f"job-{len(window) - i:04}": (partial(call, job),)
                        for i, job in enumerate(window)
                    }
                    dask.threaded.get(graph, list(graph), pool=pool, callbacks=callbacks)
            finally:
                stop.set()


def chosen_place(**where: Any) -> str | None:
    """Check the options of `executor`, and return the one that asks for dask.distributed."""
    given = [name for name, value in where.items() if value is not None]
    for name in _COUNTS.keys() & given:
        _COUNTS[name].value(where[name])
    if len(given) > 1 and set(given) != _COUNTS.keys():
        raise InputError(f"{' and '.join(given)} each say where to run. Give only one.")
    return next((name for name in given if name != "threads"), None)


@contextmanager
def executor(
    *,
    client: "Client | Executor | None" = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: str | PathLike[str] | None = None,
) -> Iterator[Executor]:
    """Provide this process's threads, unless one of the options asks for dask.distributed.

    ``workers`` starts that many local processes, each of one thread or of ``threads``.
    ``scheduler`` is an address, and ``cluster`` a file that describes a job queue. An executor as
    ``client`` serves several sweeps in turn.
    """
    workers = workers if workers is None else int(_COUNTS["workers"].value(workers))
    places = {"client": client, "workers": workers, "scheduler": scheduler, "cluster": cluster}
    place = chosen_place(threads=threads, **places)
    with using_threads(threads):
        if isinstance(client, Executor):
            yield client
        elif place is None:
            yield Threads()
        else:
            from .clusters import connected  # importing dask.distributed takes a second

            with connected(place, places[place], _chosen_threads.get() or 1) as distributed:
                yield distributed

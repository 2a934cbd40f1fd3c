"""Run a sweep in memory, with no store."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..axes import parameters_of
from ..coordinates import selectable
from ..execution.executors import Threads
from ..model.runs import RunGroup
from ..planning.memory import check_memory
from ..planning.sizing import Workload
from ..store.grid import Grid
from ..store.view import run_coordinates
from ..sweeps.sweep import Sweep

_WINDOW_VALUES = 2**19


def traces_of(sweep: Sweep, most_threads: int | None = None) -> xr.Dataset:
    """Return the ``traces`` group that `epochal.open` would show after running this sweep."""
    model, threads, workload = (
        sweep.model,
        Threads(most_threads),
        Workload.of(sweep, with_trials=False),
    )
    grid = Grid(sweep.grid, sweep.points)
    parameters = {
        axis.name: axis.attrs for axis in parameters_of(model.axes, grid.points[0], grid.dims)
    }
    variables = [variable for variable in model.run_variables() if variable.is_trace]
    sizes = {**workload.sizes, "replicate": sweep.replicates, "generation": sweep.samples}
    shapes = {v: tuple(sizes[dim] for dim in ("replicate", *v.dims)) for v in variables}
    width = sum(math.prod(shape[2:]) for shape in shapes.values())
    check_memory(
        8 * sweep.runs * sweep.samples * width, "Raise record_every, or store it with epochal.run."
    )
    traces = {v: np.empty((len(sweep.points), *shape)) for v, shape in shapes.items()}
    constants = [model.constants(point) for point in sweep.points]
    window = min(sweep.samples, max(1, _WINDOW_VALUES // width))

    def fill(job: tuple[int, int, int]) -> None:
        number, first, end = job
        point = sweep.points[number]
        for runs in _parts(first, end, max(1, _WINDOW_VALUES // (window * width + 256))):
            length, every = sweep.generations_at(point), sweep.record_every
            group = RunGroup(
                model, point, constants[number], sweep.seed, np.r_[runs], length, every
            )
            for samples in _parts(0, sweep.samples, window):
                values = group.advance(window)
                for variable, everything in traces.items():
                    _put(everything[number, runs, samples], values[variable.name])

    threads.each(fill, _jobs(workload, threads.threads), lambda _: None)
    content = {
        v.name: (
            (*grid.dims, "replicate", *v.dims),
            values.reshape(grid.shape + shapes[v]),
            v.attrs,
        )
        for v, values in traces.items()
    }
    dims = {dim for variable in variables for dim in variable.dims}
    others = run_coordinates(model.dimensions(), dims, sizes, sweep.record_every)
    coordinates = grid.coordinates(parameters, grid.derived(parameters, sweep.point))
    return selectable(xr.Dataset(content, coordinates | others))


def _put(target: NDArray[np.float64], values: NDArray[Any]) -> None:
    """Decode values into their place, without the copy that `Variable.decode` makes."""
    if target.shape != values.shape:
        target[...] = np.nan
    target = target[tuple(map(slice, values.shape))]
    target[...] = values
    if values.dtype.kind == "i" and values.min() < 0:
        target[values == -1] = np.nan


def _parts(first: int, end: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, end)) for start in range(first, end, step))


def _jobs(workload: Workload, threads: int) -> Iterator[tuple[int, int, int]]:
    """Yield a point and a range of replicates each, the costliest first."""
    replicates = workload.sweep.replicates
    seconds = max(0.01, workload.seconds.sum() * replicates / (8 * (threads - 1) + 1))
    for number in np.argsort(-workload.seconds).tolist():
        for runs in _parts(0, replicates, max(1, int(seconds / workload.seconds[number]))):
            yield number, runs.start, runs.stop

"""Runs of one point and one length, simulated a window of generations at a time."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from ...sim.batch import Arrays
from ..axes import Point
from ..cancellation import check_cancelled
from .base import Constants, Model
from .variables import GENERATIONS, LAST_GENERATION


def blank_traces(model: Model, point: Point, runs: int, samples: int) -> Arrays:
    """Return arrays of missing values, for `Batch.advance` to fill."""
    sizes = {**model.sizes(point), "generation": samples}
    return {
        v.name: np.full((runs, *(sizes[dim] for dim in v.dims)), v.missing, v.dtype)
        for v in model.run_variables()
        if v.is_trace
    }


class RunGroup:
    """Some replicates of one point, which are to run for ``generations``."""

    def __init__(
        self,
        model: Model,
        point: Point,
        constants: Constants,
        seed: int,
        replicates: NDArray[np.int64],
        generations: int,
        record_every: int,
    ) -> None:
        self.batch = model.batch(point, constants, seed, replicates)
        self._model, self._point, self._runs = model, point, len(replicates)
        self._generations, self._every = generations, record_every
        self._samples, self._recorded = generations // record_every + 1, 0

    @property
    def has_ended(self) -> bool:
        """Return whether every run has reached its last generation, or been stopped."""
        return self._recorded == self._samples or self.batch.stopped()

    def advance(self, samples: int) -> Arrays:
        """Simulate as far as this many more samples of the traces take, and return them."""
        samples = min(samples, self._samples - self._recorded)
        traces = blank_traces(self._model, self._point, self._runs, samples)
        self._recorded += samples
        final = self._recorded == self._samples
        until = self._generations if final else self._recorded * self._every - 1
        self.batch.advance(
            until, traces, record_every=self._every, final=final, check=check_cancelled
        )
        return traces

    def results(self) -> Arrays:
        """Return every variable of the ended runs but their traces."""
        lengths = np.full(self._runs, self._generations)
        return {GENERATIONS.name: lengths, LAST_GENERATION.name: lengths} | self.batch.results()


def make_runs(
    model: Model,
    point: Point,
    constants: Constants,
    seed: int,
    replicates: NDArray[np.int64],
    generations: int,
    record_every: int | None = None,
) -> Arrays:
    """Make whole runs, and return all their variables. By default traces have generation 0 only."""
    every = record_every or generations + 1
    group = RunGroup(model, point, constants, seed, replicates, generations, every)
    return group.advance(generations + 1) | group.results()


class GroupAtOnce:
    """A group that is simulated to its end when its first window is asked for.

    It keeps the traces of the later windows, so that its populations need not be kept.
    """

    def __init__(self, group: RunGroup) -> None:
        self._group: RunGroup | None = group
        self._windows: deque[Arrays] = deque()
        self._results: Arrays = {}

    @property
    def has_ended(self) -> bool:
        """Return whether every window has been handed out."""
        return self._group is None and not self._windows

    def advance(self, samples: int) -> Arrays:
        """Return the next window of the traces. All windows have the length of the first."""
        while self._group is not None:
            self._windows.append(self._group.advance(samples))
            if self._group.has_ended:
                self._results, self._group = self._group.results(), None
        return self._windows.popleft()

    def results(self) -> Arrays:
        """Return every variable of the runs but their traces."""
        return self._results

"""Epochs of a GA that is written in Python: its counts by class go through the compiled loop."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..batch import Arrays, Slice
from ..jit import inline, kernel
from ..stepping import SteppedRuns
from .batch import EpochBatch
from .loop import Recording, evolver

_BUFFER_COUNTS = 2**16
_LEAST_AHEAD = 16


class _History(NamedTuple):
    """Some generations of one run, which stand in for its population."""

    at_least: NDArray[np.int64]
    """Over (generation, class): the individuals in that class or above."""
    total: NDArray[np.float64]
    best: NDArray[np.int64]
    now: NDArray[np.int64]
    """Its one element is the row of the current generation."""


@inline
def _step(history: _History) -> None:
    history.now[0] += 1


@inline
def _census(history: _History) -> tuple[float, int]:
    return history.total[history.now[0]], history.best[history.now[0]]


@inline
def _at_least(history: _History, n: int) -> Any:
    return history.at_least[history.now[0], n]


_evolve = evolver(_step, _census, _at_least)


@kernel
def _tally(history: _History, recording: Recording, run: int) -> None:
    _evolve(history, recording, run)


class CountedRuns(EpochBatch):
    """Stepped runs with their epochs. The options are those of `EpochBatch`.

    ``count(state)`` gives the individuals in each class up to at least the best one. They must sum
    to M. ``observed`` names the traces that the stepped runs write themselves.
    """

    def __init__(
        self,
        runs: SteppedRuns,
        count: Callable[[Any], NDArray[np.int64]],
        observed: Collection[str],
        **options: Any,
    ) -> None:
        super().__init__(runs.replicates, runs.cost, **options)
        self._runs, self._count, self._observed = runs, count, observed

    def _allocate(self, workspaces: int) -> None:
        self._runs._allocate(workspaces)

    def _simulate(self, part: Slice, traces: Arrays) -> None:
        for run in range(part.first_run, part.end_run):
            first = part.first
            while first < part.end and not self.stopped(slice(run, run + 1)):
                ahead = max(1, _BUFFER_COUNTS // len(self._fitness))
                if self._criteria.stop:  # generations beyond the stop are bred in vain
                    ahead = min(ahead, _LEAST_AHEAD + first // 8)
                buffered = part._replace(first=first, end=min(first + ahead, part.end))
                self._breed_and_tally(buffered, run, traces)
                first = buffered.end

    def _breed_and_tally(self, part: Slice, run: int, traces: Arrays) -> None:
        counts = np.zeros((part.end - part.first, len(self._fitness)), np.int64)
        for row, state in zip(counts, self._runs.generations(part, run, traces), strict=True):
            found = self._count(state)
            row[: len(found)] = found
        at_least = np.ascontiguousarray(counts[:, ::-1].cumsum(axis=1)[:, ::-1])
        # Unlike a matrix product, this sum is rounded in the same way in a buffer of any length.
        total = (counts * self._fitness).sum(axis=1)
        # The loop steps before it looks at any generation but 0.
        now = np.array([0 if part.first == 0 else -1], np.int64)
        history = _History(at_least, total, np.count_nonzero(at_least, axis=1) - 1, now)
        _tally(history, self._recording(part, traces), run)
        if (last := self._tally.run["stopped_at"][run]) >= 0:
            for name in traces.keys() & self._observed:
                traces[name][run, last // part.record_every + 1 - part.first_sample :] = np.nan

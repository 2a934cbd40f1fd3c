"""Batches of runs that pass through epochs: what they record and what they return."""

from collections.abc import Callable, Collection

import numpy as np
from numpy.typing import ArrayLike

from ..batch import Arrays, Batch, Cost, Slice
from . import rule
from .histogram import bins_of
from .loop import Recording, Traces

_UNWRITTEN = -1


class EpochBatch(Batch):
    """Runs of M strings that fall into classes, with epochs found at every generation.

    ``fitness`` is that of each class, in rising order, and ``quorum`` and ``settled`` are the
    counts of the epoch rule for each class. ``stop`` holds any of `rule.STOP_RULES`.
    ``from_above`` says that runs start from copies of one string.
    """

    def __init__(
        self,
        replicates: ArrayLike,
        cost: Cost,
        *,
        fitness: ArrayLike,
        M: int,
        quorum: ArrayLike,
        settled: ArrayLike,
        stop: Collection[str] = (),
        from_above: bool = False,
    ) -> None:
        super().__init__(np.asarray(replicates), cost)
        self._fitness = np.asarray(fitness, float)
        self.M, self.classes = int(M), len(self._fitness)
        self._criteria = rule.Criteria(
            np.array(quorum, np.int64).reshape(self.classes),
            np.array(settled, np.int64).reshape(self.classes),
            sum(1 << rule.STOP_RULES.index(name) for name in set(stop)),
            self.classes - 1,
            self.M,
            bins_of(self._fitness, M),
            bool(from_above),
        )
        self._tally = rule.new_tally(len(self.replicates), self._criteria)

    def advance(
        self,
        until: int,
        traces: Arrays,
        *,
        record_every: int = 1,
        final: bool = True,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        """Simulate up to and including generation ``until``, as `Batch.advance` describes.

        The traces are ``mean_fitness`` (float32 or float64), ``best_fitness`` (any type that holds
        the values of fitness) and, if it is given, ``class_share`` (float32, over classes too).
        """
        best = traces["best_fitness"]
        direct = best.dtype == np.int16 and (self._fitness == np.arange(len(self._fitness))).all()
        classes = best if direct else np.full(best.shape, _UNWRITTEN, np.int16)
        traces = {**traces, "best_class": classes}
        super().advance(until, traces, record_every=record_every, final=final, check=check)
        if not direct:
            fitness = self._fitness.astype(best.dtype)
            np.copyto(best, fitness.take(classes), where=classes != _UNWRITTEN)

    def _recording(self, part: Slice, traces: Arrays) -> Recording:
        """Return the arguments of `_simulate` in the form that the loop over generations takes."""
        means = traces["mean_fitness"]
        single = means.dtype == np.float32
        arrays = Traces(
            traces["best_class"],
            means if single else np.empty((0, 0), np.float32),
            np.empty((0, 0)) if single else means,
            traces.get("class_share", np.empty((0, 0, 0), np.float32)),
        )
        return Recording(part, self._criteria, self._tally, arrays)

    def stopped(self, runs: slice = slice(None)) -> bool:
        """Return whether a stop rule has ended all of these runs."""
        return bool(self._criteria.stop and (self._tally.run["stopped_at"][runs] >= 0).all())

    def results(self) -> Arrays:
        """Return the sums of each run so far, as `rule.results` gives them."""
        stopped_at = self._tally.run["stopped_at"]
        last = np.where(stopped_at >= 0, stopped_at, self._next_generation - 1)
        sums = rule.results(self._tally, last, self._criteria.M)
        return {"last_generation": last, "stopped": stopped_at >= 0, **sums}

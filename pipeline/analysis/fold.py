"""Fold the finished runs of grid points into their summaries, several points at once."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim.batch import Arrays
from ..cancellation import check_cancelled
from ..model import Constants, Model, Point, Runs, Summary, Variable
from ..planning.migration import current_constants
from ..simulation.runs import RunGroup
from ..store.layout import GENERATIONS, LAST_GENERATION
from .rows import Row

_BATCH_VALUES = 2**22
_MOST_POINTS = 48


class Summaries(NamedTuple):
    """The summaries of some points that have equally many finished runs."""

    numbers: NDArray[np.intp]
    """The place of each in the list of all points."""
    runs: int
    values: Mapping[str, NDArray[Any]]
    """The model's values by path, over (point, ...). Without runs there are none."""


class Fold:
    """The summaries of points of one `Summary.kind` while runs are being added to them."""

    def __init__(
        self,
        model: Model,
        points: list[Point],
        record_every: int,
        summaries: Sequence[Summary] | None = None,
    ) -> None:
        each = summaries or [model.summary(point, record_every) for point in points]
        self._summary, self.runs = type(each[0]).joined(each), 0
        self._model, self._points, self._record_every = model, points, record_every
        self._sizes = model.largest_sizes(points)
        self.variables = _read_by(each[0], model)

    def add(self, values: Mapping[Variable, Any]) -> None:
        """Take runs over (point, run, ...), as stored or as decoded, padding included.

        Unfinished runs are passed over, and must be the same at every point. Traces have only
        the samples that `Model.summarised_samples` names.
        """
        lengths = values[GENERATIONS].max(axis=0)
        finished = np.flatnonzero(lengths >= 0)
        step = max(1, _BATCH_VALUES * len(lengths) // sum(map(np.size, values.values())))
        for first in range(0, len(finished), step):
            batch = finished[first : first + step]
            samples = int(lengths[batch].max()) // self._record_every + 1
            sizes = {**self._sizes, "generation": len(self._model.summarised_samples(samples))}
            parts = {
                v: (batch, slice(None), *(slice(sizes[d]) for d in v.dims)) for v in self.variables
            }
            runs: Runs = {v.name: v.decode(values[v].swapaxes(0, 1)[parts[v]]) for v in parts}
            self._summary.add(runs)
            self.runs += len(batch)

    def replay(
        self, constants: Constants, seed: int, replicates: NDArray[Any], lengths: NDArray[Any]
    ) -> None:
        """Take one point's runs by simulating them, for a store that lacks what is read today."""
        (point,), reads_traces = self._points, any(v.is_trace for v in self.variables)
        for length in np.unique(lengths[lengths >= 0]).astype(int).tolist():
            every = self._record_every if reads_traces else length + 1
            numbers = replicates[lengths == length]
            group = RunGroup(self._model, point, constants, seed, numbers, length, every)
            values = group.advance(length + 1) | group.results()
            self.add(
                self.of_whole_runs([values], self._model.summarised_samples(length // every + 1))
            )

    def of_whole_runs(self, batches: list[Arrays], samples: Sequence[int]) -> dict[Variable, Any]:
        """Return what `add` takes, from each point's batch and the samples that are summarised."""
        stored = {v: np.array([b[v.name] for b in batches], v.dtype) for v in self.variables}
        return {v: part.take(samples, 2) if v.is_trace else part for v, part in stored.items()}

    def result(self, first: int = 0, places: Sequence[int] = (0,)) -> Summaries:
        """Return the summaries of the runs so far. The points have these places after ``first``."""
        values = self._summary.result() if self.runs else {}
        arrays = {path: np.asarray(part) for path, part in values.items()}
        return Summaries(np.add(first, places), self.runs, arrays)


def _read_by(summary: Summary, model: Model) -> list[Variable]:
    read = [v for v in model.run_variables() if v.name in summary.reads]
    return [GENERATIONS, LAST_GENERATION, *read]


def _together(row: Row, summaries: list[Summary], sizes: Mapping[str, int]) -> Iterator[list[int]]:
    """Yield the places in a row of points that can be one `Fold`."""
    finished = np.hstack(
        [np.ones((len(summaries), 0), bool)]
        + [t.finished[: len(summaries)] >= 0 for t in row.tiles]
    )
    alike: dict[Hashable, list[int]] = {}
    for place, (summary, runs) in enumerate(zip(summaries, finished, strict=True)):
        alike.setdefault(place if row.outdated else (summary.kind, runs.tobytes()), []).append(
            place
        )
    # With many runs there is nothing to gain, and their sorted times would fill the memory.
    each = sum(
        math.prod(sizes.get(d, 1) for d in v.dims) for v in _read_by(summaries[0], row.model)
    )
    most = min(max(_BATCH_VALUES // (each * max(finished.shape[1], 1)), 1), _MOST_POINTS)
    for places in alike.values():
        yield from (part.tolist() for part in np.array_split(places, math.ceil(len(places) / most)))


def summarise_row(
    row: Row, summary: Callable[[Point], Summary] | None = None
) -> Iterator[Summaries]:
    """Yield the summaries of a row's points, by default the model's own."""
    model, sizes = row.model, row.model.largest_sizes(row.points)
    each = [summary(p) if summary else model.summary(p, row.record_every) for p in row.points]
    groups = list(_together(row, each, sizes))
    folds = [
        Fold(model, [row.points[i] for i in places], row.record_every, [each[i] for i in places])
        for places in groups
    ]
    picks = {dim: np.arange(size) for dim, size in sizes.items()}
    constants = row.constants
    if row.outdated:
        constants = [
            current_constants(model, row.outdated, point, stored)
            for point, stored in zip(row.points, constants, strict=True)
        ]
    for tile in map(replace, row.tiles):  # copies, so that what each has read is freed
        check_cancelled()
        runs = [np.arange(size) for size in tile.finished.shape]
        if row.outdated:
            replicates = tile.index[1] * len(runs[1]) + runs[1]
            for fold, own, lengths in zip(folds, constants, tile.finished, strict=False):
                fold.replay(own, tile.layout.seed, replicates, lengths)
            continue
        if any(variable.is_trace for variable in folds[0].variables):
            picks["generation"] = np.asarray(model.summarised_samples(int(tile.samples.max())))
        values = {
            v: tile.read(v, runs + [picks[dim] for dim in v.dims]) for v in folds[0].variables
        }
        for fold, places in zip(folds, groups, strict=True):
            rows = places if len(places) > 1 else slice(places[0], places[0] + 1)  # without a copy
            fold.add({variable: stored[rows] for variable, stored in values.items()})
    while folds:
        check_cancelled()
        yield folds.pop().result(row.first_point, groups.pop())

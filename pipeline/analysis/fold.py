"""Fold the finished runs of grid points into their summaries, several points at once."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim.batch import Arrays
from ..cancellation import check_cancelled
from ..model import Constants, Model, Point, Runs, Summary, Variable
from ..planning.migration import current_constants
from ..simulation.runs import RunGroup
from ..store.layout import GENERATIONS, LAST_GENERATION, Schema
from ..store.tiles import NOT_RUN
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
        self.variables = read_by(each[0], model)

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

    def result(self, numbers: Sequence[int] = (0,)) -> Summaries:
        """Return the summaries of the runs so far, for points that have these numbers."""
        values = self._summary.result() if self.runs else {}
        arrays = {path: np.asarray(part) for path, part in values.items()}
        return Summaries(np.array(numbers), self.runs, arrays)


def read_by(summary: Summary, model: Model) -> list[Variable]:
    """Return the per-run variables that a `Fold` of this summary takes."""
    read = [v for v in model.run_variables() if v.name in summary.reads]
    return [GENERATIONS, LAST_GENERATION, *read]


def longest_only(lengths: NDArray[Any], longest: NDArray[Any] | None = None) -> NDArray[Any]:
    """Return lengths over (point, run), in which runs shorter than their point's longest are -1.

    Summaries count only the others, since runs of two lengths have no success rate in common.
    """
    longest = _longest(lengths) if longest is None else longest
    return np.where(lengths >= longest, lengths, NOT_RUN)


def _longest(lengths: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.fmax.reduce(lengths, axis=1, initial=0, keepdims=True))


class Folds:
    """The summaries of any points, in as few `Fold` as their kinds and finished runs allow."""

    def __init__(
        self,
        model: Model,
        points: list[Point],
        record_every: int,
        lengths: NDArray[Any],
        summary: Callable[[Point], Summary] | None = None,
    ) -> None:
        """``lengths`` is over (point, run). The summaries are by default the model's own."""
        self._longest, finished = _longest(lengths), longest_only(lengths) >= 0
        each = [summary(p) if summary else model.summary(p, record_every) for p in points]
        self.variables, self.sizes = read_by(each[0], model), model.largest_sizes(points)
        alike: dict[Hashable, list[int]] = {}
        for place, runs in enumerate(finished):
            alike.setdefault((each[place].kind, runs.tobytes()), []).append(place)
        # With many runs there is nothing to gain, and their sorted times would fill the memory.
        values = sum(math.prod(self.sizes.get(dim, 1) for dim in v.dims) for v in self.variables)
        most = min(max(_BATCH_VALUES // (values * finished.shape[1] + 1), 1), _MOST_POINTS)
        parts = (np.array_split(all_, math.ceil(len(all_) / most)) for all_ in alike.values())
        self._folds = [
            (part, Fold(model, [points[i] for i in part], record_every, [each[i] for i in part]))
            for part in chain.from_iterable(parts)
        ]

    def add(self, values: Mapping[Variable, Any]) -> None:
        """Take more runs of all points, as `Fold.add` does."""
        lengths = values[GENERATIONS][: len(self._longest)]  # a tile can have room for more points
        values = {**values, GENERATIONS: longest_only(lengths, self._longest)}
        for places, fold in self._folds:
            rows = places if len(places) > 1 else slice(places[0], places[0] + 1)  # without a copy
            fold.add({variable: stored[rows] for variable, stored in values.items()})

    def results(self, numbers: Sequence[int]) -> Iterator[Summaries]:
        """Yield the summaries of the points, which have these numbers. This uses them up."""
        while self._folds:
            check_cancelled()
            places, fold = self._folds.pop()
            yield fold.result([numbers[place] for place in places])


def summarise_row(
    row: Row, summary: Callable[[Point], Summary] | None = None
) -> Iterator[Summaries]:
    """Yield the summaries of a row's points, by default the model's own."""
    model, count = row.model, len(row.points)
    lengths = np.hstack([np.zeros((count, 0), int), *(tile.finished[:count] for tile in row.tiles)])
    if row.outdated:
        yield from _replayed(row, row.outdated, _longest(lengths), summary)
        return
    folds = Folds(model, row.points, row.record_every, lengths, summary)
    picks = {dim: np.arange(size) for dim, size in folds.sizes.items()}
    for tile in map(replace, row.tiles):  # copies, so that what each has read is freed
        check_cancelled()
        runs = [np.arange(size) for size in tile.finished.shape]
        if any(variable.is_trace for variable in folds.variables):
            picks["generation"] = np.asarray(model.summarised_samples(int(tile.samples.max())))
        folds.add({v: tile.read(v, runs + [picks[dim] for dim in v.dims]) for v in folds.variables})
    yield from folds.results(range(row.first_point, row.first_point + count))


def _replayed(
    row: Row, schema: Schema, longest: NDArray[Any], summary: Callable[[Point], Summary] | None
) -> Iterator[Summaries]:
    for place, (point, stored) in enumerate(zip(row.points, row.constants, strict=True)):
        fold = Fold(row.model, [point], row.record_every, [summary(point)] if summary else None)
        constants = current_constants(row.model, schema, point, stored)
        for tile in row.tiles:
            check_cancelled()
            lengths = longest_only(tile.finished[place], longest[place])
            replicates = tile.index[1] * len(lengths) + np.arange(len(lengths))
            fold.replay(constants, tile.layout.seed, replicates, lengths)
        yield fold.result([row.first_point + place])

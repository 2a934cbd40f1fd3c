"""Fold the finished runs of grid points into their summaries, wherever the runs come from."""

import math
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..cancellation import check_cancelled
from ..model import Constants, Model, Point, Summary, Variable
from ..model.base import largest_sizes
from ..model.runs import RunGroup
from ..model.variables import GENERATIONS, LAST_GENERATION
from ..planning.migration import current_constants
from ..simulation.writer import put_runs
from ..store.layout import Schema
from ..store.ledger import Ledger
from ..store.tiles import NOT_RUN, Lengths, Picks

_BATCH_VALUES = 2**22
_MOST_POINTS = 48

_Values = dict[Variable, NDArray[Any]]


class RunSource(Protocol):
    """Some replicates of some points, as a tile of a store holds them."""

    @property
    def finished(self) -> Lengths:
        """Return the length of each run, over (point, replicate)."""

    @property
    def replicates(self) -> NDArray[np.int64]:
        """Return the numbers of the replicates."""

    def read(self, variable: Variable, picks: Sequence[Picks]) -> NDArray[Any]:
        """Return values over (point, replicate, ...), as they are stored or decoded."""


class Row(NamedTuple):
    """Some points with all their runs, small enough to send to any worker."""

    numbers: Sequence[int]
    """The place of each in the list of all points."""
    points: list[Point]
    constants: list[Constants]
    """Only a replay needs these."""
    sources: Sequence[RunSource]

    @classmethod
    def of(cls, ledger: Ledger, number: int) -> "Row":
        """Return a row of a store's tiles."""
        rows, tiles = ledger.points_of(number), list(ledger.tiles([number]))
        return cls(range(rows.start, rows.stop), ledger.points[rows], ledger.constants[rows], tiles)


class Summaries(NamedTuple):
    """The summaries of some points, with how many runs each counts."""

    numbers: NDArray[np.intp]
    runs: NDArray[np.int64]
    values: Mapping[str, Any]
    """The model's values by path, over (point, ...). Without runs there are none."""


@dataclass(frozen=True)
class Analyser:
    """Summarises the runs of one store, or of any selection of it."""

    model: Model
    schema: Schema
    seed: int
    record_every: int

    @classmethod
    def of(cls, model: Model, sweep: Mapping[str, Any], schema: Schema) -> "Analyser":
        """Return the analyser of a store with this sweep and schema, and say if it is outdated."""
        if not schema.suits(model):
            print(
                "Replaying the runs, since the store lacks variables that the analyses need. "
                "`epochal run` on its sweep brings it up to date for good.",
                file=sys.stderr,
            )
        return cls(schema.applied_to(model), schema, sweep["seed"], sweep["record_every"])

    def read_by(self, summary: Summary) -> list[Variable]:
        """Return the per-run variables that a summary takes."""
        read = [v for v in self.model.run_variables() if v.name in summary.reads]
        return [GENERATIONS, LAST_GENERATION, *read]

    def must_replay(self, summary: Summary) -> bool:
        """Return whether the store lacks what a summary takes, as the model defines it today."""
        return not (self.schema.suits(self.model) and self.schema.has(*self.read_by(summary)))

    def summarise(
        self, row: Row, summary: Callable[[Point], Summary] | None = None
    ) -> Iterator[Summaries]:
        """Yield the summaries of a row's points, by default the model's own.

        They count only each point's longest runs, as two lengths have no success rate in common.
        """
        folds, runs = self._folded(row, summary)
        while folds:  # each is freed as soon as it has given its result
            check_cancelled()
            places, fold = folds.pop()
            found = fold.result() if runs[places[0]] else {}
            values = {path: np.asarray(part) for path, part in found.items()}
            yield Summaries(np.take(row.numbers, places), runs[places], values)

    def _folded(
        self, row: Row, summary: Callable[[Point], Summary] | None
    ) -> tuple[list[tuple[NDArray[np.intp], Summary]], NDArray[np.int64]]:
        """Return joined summaries of all runs with their places, and each point's count of runs."""
        model, count = self.model, len(row.points)
        each = [summary(p) if summary else model.summary(p, self.record_every) for p in row.points]
        variables, sizes = self.read_by(each[0]), largest_sizes(model, row.points)
        lengths = np.hstack([np.zeros((count, 0), int), *(s.finished[:count] for s in row.sources)])
        longest = lengths.max(axis=1, initial=0, keepdims=True)
        values_per_run = sum(math.prod(sizes.get(dim, 1) for dim in v.dims) for v in variables)
        folds = [
            (places, type(each[0]).joined([each[place] for place in places]))
            for places in _joinable(each, lengths == longest, values_per_run)
        ]
        if replays := self.must_replay(each[0]):
            described = zip(row.points, row.constants, strict=True)
            constants = [current_constants(model, self.schema, *pair) for pair in described]
        for source in map(copy, row.sources):  # so that what each has read is freed
            check_cancelled()
            counted = np.where(source.finished[:count] == longest, longest, NOT_RUN)
            picks = self._picks(source, variables, {"point": count, **sizes})
            if replays:
                values = self._replayed(row.points, constants, source, counted, variables, picks)
            else:
                values = {v: source.read(v, _along(v, picks)) for v in variables}
            for places, fold in folds:
                self._add(fold, row, places, counted, values)
            del values  # before the next are read
        return folds, (lengths == longest).sum(axis=1)

    def _picks(
        self, source: RunSource, variables: list[Variable], sizes: Mapping[str, int]
    ) -> dict[str, Picks]:
        """Return the positions along each dimension that the summaries take of a source."""
        sizes = {**sizes, "replicate": len(source.replicates)}
        picks = {dim: np.arange(size) for dim, size in sizes.items()}
        if any(variable.is_trace for variable in variables):
            last = source.read(LAST_GENERATION, _along(LAST_GENERATION, picks))
            picks["generation"] = np.asarray(self._samples(np.nan_to_num(last).max()), np.int64)
        return picks

    def _samples(self, last_generation: Any) -> Sequence[int]:
        return self.model.summarised_samples(int(last_generation) // self.record_every + 1)

    def _replayed(
        self,
        points: list[Point],
        constants: list[Constants],
        source: RunSource,
        lengths: Lengths,
        variables: list[Variable],
        picks: Mapping[str, Picks],
    ) -> _Values:
        """Simulate the runs of a source that have these lengths, and return what it would give."""
        values = {v: np.full([*map(len, _along(v, picks))], v.missing, v.dtype) for v in variables}
        for place in np.flatnonzero(lengths.max(axis=1) > NOT_RUN).tolist():
            columns, length = np.flatnonzero(lengths[place] > NOT_RUN), int(lengths[place].max())
            every = self.record_every if "generation" in picks else length + 1
            runs = self.seed, source.replicates[columns], length, every
            group = RunGroup(self.model, points[place], constants[place], *runs)
            traces = group.advance(length + 1)
            samples = [sample for sample in picks.get("generation", ()) if sample * every <= length]
            traces = {name: trace[:, samples] for name, trace in traces.items()}
            put_runs(values, place, columns, traces | group.results())
        return values

    def _add(
        self, fold: Summary, row: Row, places: NDArray[np.intp], lengths: Lengths, values: _Values
    ) -> None:
        """Give a summary the runs that count at its places in a row, a batch at a time."""
        rows = places if len(places) > 1 else slice(places[0], places[0] + 1)  # without a copy
        own = {variable: whole[rows].swapaxes(0, 1) for variable, whole in values.items()}
        columns = np.flatnonzero(lengths[places[0]] > NOT_RUN)
        sizes = largest_sizes(self.model, [row.points[place] for place in places])
        sizes["generation"] = len(self._samples(lengths[places].max()))
        step = max(1, _BATCH_VALUES * lengths.shape[1] // sum(map(np.size, own.values())))
        for first in range(0, len(columns), step):
            batch: tuple[Any, ...] = columns[first : first + step], slice(None)
            parts = {v: own[v][(*batch, *(slice(sizes[dim]) for dim in v.dims))] for v in own}
            fold.add({variable.name: variable.decode(part) for variable, part in parts.items()})


def _along(variable: Variable, picks: Mapping[str, Picks]) -> list[Picks]:
    return [picks[dim] for dim in ("point", "replicate", *variable.dims)]


def _joinable(
    summaries: list[Summary], is_counted: NDArray[np.bool_], values_per_run: int
) -> Iterator[NDArray[np.intp]]:
    """Yield the places of summaries that have one kind and count the same replicates."""
    alike: dict[Hashable, list[int]] = {}
    for place, runs in enumerate(is_counted):
        alike.setdefault((summaries[place].kind, runs.tobytes()), []).append(place)
    # With many runs there is nothing to gain, and their sorted times would fill the memory.
    most = min(max(_BATCH_VALUES // (values_per_run * is_counted.shape[1] + 1), 1), _MOST_POINTS)
    for places in alike.values():
        yield from np.array_split(places, math.ceil(len(places) / most))

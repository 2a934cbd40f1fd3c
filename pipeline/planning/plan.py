"""Which tiles a command has to simulate or check, in which order, and in which tasks."""

import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..model import Constants, Point
from ..store.layout import TileIndex
from ..store.ledger import Ledger, layout_of, lengths_in
from ..store.request import spans_from
from ..store.tiles import BEGUN, CARRIED, DONE, NOT_RUN, Lengths, Record, Tile
from ..sweeps.sweep import Sweep
from .migration import as_spans

_TILE_OVERHEAD_SECONDS = 0.005
_SCHEDULER_SECONDS = 0.005  # per task; tasks grow with the cluster so that it keeps up


def read_shard(given: tuple[int, int] | str | None) -> tuple[int, int] | None:
    """Check a shard, given as ``(i, n)`` or as the text "i/n"."""
    if given is None:
        return None
    text = "/".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not match or int(match[1]) >= int(match[2]):
        raise InputError(f"shard is {text!r}, but it must be I/N with I from 0 to N - 1, as 0/4.")
    return int(match[1]), int(match[2])


@dataclass(frozen=True)
class Assignment:
    """The job of making one tile as ``result`` describes it."""

    result: Tile
    points: list[Point]
    constants: list[Constants]
    sources: list[Tile]
    """The tiles that hold the ``present`` runs: the tile as it is, or those before a migration."""
    present: Lengths
    seconds: float
    """The estimated time of the runs that are to be simulated."""
    replays: bool = False
    """Whether the present runs are simulated again, and their traces compared."""
    begun: Record | None = None
    """The record that voids the runs which are replaced by longer ones."""

    @property
    def is_only_a_check(self) -> bool:
        """Return whether the tile is finished already."""
        return [source.record for source in self.sources] == [self.result.record]

    @property
    def runs(self) -> int:
        """Return how many runs are to be simulated."""
        return int((self.result.finished > (NOT_RUN if self.replays else self.present)).sum())


@dataclass(frozen=True)
class BasePlan(ABC):
    """Assignments for a store, grouped into tasks. A shard (i, n) has every nth, from the ith."""

    ledger: Ledger
    sweep: Sweep
    shard: tuple[int, int] | None = None

    @abstractmethod
    def assignments(self) -> Iterator[Assignment]:
        """Yield the assignments in the order in which they should start."""

    @cached_property
    def remaining(self) -> tuple[int, float]:
        """Return how many runs there are to simulate, and their estimated seconds."""
        runs, seconds = 0, 0.0
        for assignment in self.assignments():
            runs, seconds = runs + assignment.runs, seconds + assignment.seconds
        return runs, seconds

    def tasks(self, threads: Callable[[], int]) -> Iterator[list[Assignment]]:
        """Yield tasks that follow the cluster's size, and shrink at the end to finish together."""
        left = self.remaining[1]
        task: list[Assignment] = []
        seconds = 0.0
        for assignment in self.assignments():
            task.append(assignment)
            seconds += assignment.seconds + _TILE_OVERHEAD_SECONDS
            count = threads()
            longest = max(0.3, 2 * count * _SCHEDULER_SECONDS)
            if seconds >= min(longest, max(left / (4 * count), 0.03)):
                yield task
                task, left, seconds = [], left - seconds, 0.0
        if task:
            yield task


class Plan(BasePlan):
    """The work that is left of the ledger's last request."""

    @cached_property
    def _run_seconds(self) -> NDArray[np.float64]:
        seconds = np.zeros(len(self.ledger.points))
        for number, _, _, length in self.ledger.requests[-1].spans.T.tolist():
            cost = self.sweep.model.cost(self.ledger.points[number])
            seconds[number] = cost.seconds_to_start + cost.seconds_per_generation * length
        return seconds

    def _indices(self) -> Iterator[TileIndex]:
        """Yield the costliest tiles first, so that the cheap ones fill the gaps at the end."""
        ledger, (first, step) = self.ledger, self.shard or (0, 1)
        rows = sorted(ledger.rows(), key=lambda r: -self._run_seconds[ledger.points_of(r)].sum())
        return itertools.islice(ledger.indices(rows), first, None, step)

    def assignments(self) -> Iterator[Assignment]:
        """Yield the tiles that lack runs, and the finished ones, to be checked for damage."""
        ledger, current = self.ledger, len(self.ledger.requests) - 1
        for index in self._indices():
            tile, rows = ledger.tile(index), ledger.points_of(index[0])
            wanted = np.maximum(ledger.asked(index, [current]), ledger.owed(index))
            new, result, begun = wanted > tile.finished, tile, None
            if new.any():
                done = Record.of(DONE, index, current, ledger.requests[-1].head)
                result = replace(tile, finished=wanted, record=done)
                if (tile.finished[new] > NOT_RUN).any():
                    begun = Record.of(BEGUN, index, current, done.head)
            if result.has_runs:
                points, sources = ledger.points[rows], [tile] if tile.has_runs else []
                seconds = float(new[: len(points)].sum(axis=1) @ self._run_seconds[rows])
                constants = ledger.constants[rows]
                yield Assignment(
                    result, points, constants, sources, tile.finished, seconds, begun=begun
                )

    @cached_property
    def remaining(self) -> tuple[int, float]:
        """Return the runs and seconds that are left, at once for a store without runs."""
        if self.ledger.done or self.ledger.begun or self.ledger.base or self.shard:
            return super().remaining
        points, _, counts, _ = self.ledger.requests[-1].spans
        return int(counts.sum()), float(self._run_seconds[points] @ counts)


class MigrationPlan(BasePlan):
    """The work of writing a store's runs in the layout of its unfinished migration.

    No shard can go on before all of it is done, so each takes its own part first, then the rest.
    """

    @cached_property
    def _spans(self) -> list[NDArray[np.int64]]:
        """The runs that the store owes, and those that it holds."""
        ledger = self.ledger
        kinds = (ledger.owed, lambda index: ledger.tile(index).finished)
        return [spans_from(as_spans(ledger, lengths)) for lengths in kinds]

    def assignments(self) -> Iterator[Assignment]:
        """Yield every tile of the new layout that has runs."""
        ledger, model, target = self.ledger, self.sweep.model, self.ledger.entries[-1]
        layout, replays = layout_of(target), not ledger.schema.suits(model)
        shape, (first, count) = layout.tile_shape, self.shard or (0, 1)
        indices = sorted(
            {
                (point // shape[0], column)
                for point, start, end, _ in self._spans[0].T.tolist()
                for column in range(start // shape[1], -(-end // shape[1]))
            }
        )
        start = len(indices) * first // count
        for index in indices[start:] + indices[:start]:
            wanted, present = (lengths_in([spans], shape, index) for spans in self._spans)
            described = (target.restated or [])[index[0] * shape[0] :][: shape[0]]
            points, constants = map(list, zip(*described, strict=True))
            record = Record.of(CARRIED, index, ledger.fence.request, target.head)
            overlapping = (
                range(i * new // old, ((i + 1) * new - 1) // old + 1)
                for i, new, old in zip(index, shape, ledger.layout.tile_shape, strict=True)
            )
            rows, columns = overlapping
            tiles = (ledger.tile((r, c)) for r in rows if r in ledger.rows() for c in columns)
            simulated = np.where(wanted > (NOT_RUN if replays else present), wanted, 0)
            rates = [model.cost(point).seconds_per_generation for point in points]
            seconds = float(simulated[: len(points)].sum(axis=1, dtype=float) @ rates)
            result = Tile(ledger.files, layout, index, wanted, record)
            sources = [tile for tile in tiles if tile.has_runs]
            yield Assignment(result, points, constants, sources, present, seconds, replays)

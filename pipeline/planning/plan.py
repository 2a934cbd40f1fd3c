"""Which tiles a command has to simulate or check, in which order, and in which tasks."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ..model import Constants, Point
from ..store.fence import Fence
from ..store.layout import TileIndex
from ..store.ledger import Ledger
from ..store.tiles import BEGUN, DONE, NOT_RUN, Lengths, Record, Tile
from ..sweeps.sweep import Sweep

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
class Plan:
    """The work that is left of a ledger's last request. A shard (i, n) has every nth tile of it."""

    ledger: Ledger
    sweep: Sweep
    shard: tuple[int, int] | None = None

    @property
    def fence(self) -> Fence:
        """Return the fence through which the tiles are written."""
        return self.ledger.fence

    @cached_property
    def remaining(self) -> tuple[int, float]:
        """Return how many runs there are to simulate, and their estimated seconds."""
        if not (self.ledger.done or self.ledger.begun or self.ledger.last_switch or self.shard):
            points, _, counts, _ = self.ledger.requests[-1].spans  # without visiting any tile
            return int(counts.sum()), float(self._run_seconds[points] @ counts)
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
            wanted = np.maximum(ledger.asked(index, [current]), ledger.started(index))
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

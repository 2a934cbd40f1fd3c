"""The ledger: which runs a store was asked for, and which of them are finished.

Each change of the sweep adds a numbered *request*, which only one writer can create. A *record*
``done/P.R.N`` says that tile (P, R) holds every run that request N asks of it, and is written
after the data. ``begun/P.R.N`` comes before finished runs are replaced by longer ones, and voids
them until a ``done`` follows. docs/format.md has the details.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import DamageError, EpochalError, InputError
from ..model import Constants, Point
from . import format_1
from .arrays import METADATA, digest, unsealed
from .fence import Fence
from .files import Files, Location, files_at
from .layout import Layout, Schema, TileIndex
from .request import FOLDER, FORMAT, Request, Spans, request_key, spans_from
from .tiles import BEGUN, CARRIED, DONE, NOT_RUN, Lengths, Record, Tile

FORMAT_ATTRIBUTE = "epochal_format"

_MOST_EMPTY_SAMPLES = 2**16
_NUMBER = r"(0|[1-9][0-9]{0,8})"
_REQUEST_NAME = re.compile(rf"{_NUMBER}\.json")
_RECORD_NAME = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}")

Records = Mapping[TileIndex, list[int]]
"""For each tile, the numbers of the requests that have a record of one kind, in rising order."""


class ChangedError(EpochalError):
    """The runs that a tree shows are no longer in its store."""

    def __str__(self) -> str:
        return f"{self.args[0]} has changed since it was opened. Open it again."


def _numbered(files: Files, folder: str, pattern: re.Pattern[str]) -> list[tuple[int, ...]]:
    """List a folder of the ledger, passing over the files that file managers leave."""
    matches = map(pattern.fullmatch, files.names(f"{FOLDER}/{folder}"))
    return sorted(tuple(map(int, match.groups())) for match in matches if match)


def list_records(files: Files, kind: str) -> Records:
    """List all records of one kind."""
    records = defaultdict(list)
    for row, column, request in _numbered(files, kind, _RECORD_NAME):
        records[row, column].append(request)
    return dict(records)


def _decode(content: bytes | None, where: str) -> Request:
    if (fields := unsealed(content)) is None:
        raise DamageError(
            f"{where} is missing or corrupt, and cannot be recomputed. "
            "Restore it from a copy, or run the sweep into a new store."
        )
    if fields["format"] > FORMAT:
        raise InputError(f"{where} has format {fields['format']}. Upgrade epochal to read it.")
    request = format_1.request(fields) if fields["format"] == 1 else Request(**fields)
    vars(request)["content"] = content  # as it was written, whatever fields there are today
    return request


def may_write(files: Files) -> bool:
    """Return whether a place is empty, or a store of ours, however far it got."""
    names = set(files.names())
    inside = set(files.names(FOLDER)) if FOLDER in names else set()
    if {"requests", DONE} & inside:
        return True
    root_is_ours = METADATA not in names or FORMAT_ATTRIBUTE.encode() in (
        files.read(METADATA) or b""
    )
    return names <= {FOLDER, METADATA} and inside <= {"staged"} and root_is_ours


def lengths_in(spans: Iterable[Spans], shape: tuple[int, int], index: TileIndex) -> Lengths:
    """Return the greatest length that any of these spans give each run of a tile."""
    lengths = np.full(shape, NOT_RUN, np.int32)
    first_point, replicates = index[0] * shape[0], index[1] * shape[1] + np.arange(shape[1])
    for span in spans:
        inside = slice(*np.searchsorted(span[0], [first_point, first_point + shape[0]]))
        points, first, end, length = span[:, inside, None]
        if len(points):
            given = np.where((first <= replicates) & (replicates < end), length, NOT_RUN)
            rows, starts = np.unique(points - first_point, return_index=True)
            lengths[rows] = np.maximum(lengths[rows], np.maximum.reduceat(given, starts))
    return lengths


@dataclass(frozen=True)
class Ledger:
    """The ledger of a store at one moment.

    ``entries`` are all its requests, and ``listed`` all its `DONE` and `BEGUN` records.
    """

    files: Files
    entries: list[Request]
    listed: Mapping[str, Records]

    @classmethod
    def read(cls, files: Files) -> "Ledger":
        """Read the ledger, which is empty if there is no store yet."""
        # In this order, every record that is seen has its request.
        listed = {kind: list_records(files, kind) for kind in (DONE, BEGUN)}
        numbers = [number for (number,) in _numbered(files, "requests", _REQUEST_NAME)]
        count = next((i for i, number in enumerate(numbers) if i != number), len(numbers))
        later = [request_key(number) for number in numbers[count:]] + [
            Record.of(kind, tile, requests[-1], "").key
            for kind, records in listed.items()
            for tile, requests in records.items()
            if requests[-1] >= count
        ]
        if later:
            raise DamageError(
                f"{files.location}/{request_key(count)} is missing, though {later[0]} comes after "
                "it. Restore the first from a copy, or delete the second if it is a stray."
            )
        contents = files.read_all(map(request_key, range(count)))
        return cls(
            files, [_decode(c, f"{files.location}/{k}") for k, c in contents.items()], listed
        )

    @classmethod
    def at(cls, store: Location) -> "Ledger":
        """Read the ledger of a store that must exist."""
        ledger = cls.read(files_at(store))
        if not ledger.entries:
            raise InputError(
                f"There is no epochal store at {ledger.files.location}. `epochal run` makes one."
            )
        return ledger

    def reread(self) -> "Ledger":
        """Return the ledger with the runs finished since. Raise if another sweep has taken over."""
        fresh = replace(self, listed={kind: list_records(self.files, kind) for kind in self.listed})
        self.fence.check()
        unchanged = ("last", "schema", "layout", "_described", "points", "constants", "sizes")
        vars(fresh).update({name: vars(self)[name] for name in unchanged if name in vars(self)})
        return fresh

    def with_request(self, request: Request) -> "Ledger":
        """Return the ledger as it would be with one more request."""
        previous = self.entries[-1].head if self.entries else ""
        return replace(self, entries=[*self.entries, replace(request, previous=previous)])

    def read_back(self) -> "Ledger":
        """Return the ledger as a reader would find it. Raise if a reader could not use it."""
        last = _decode(self.entries[-1].content, "the new request")
        ledger = replace(self, entries=[*self.entries[:-1], last])
        _ = last.spans, layout_of(last), ledger.sizes, ledger.schema
        return ledger

    @property
    def fence(self) -> Fence:
        """Return the fence through which the command of the newest request writes."""
        return Fence(self.files, len(self.entries) - 1, self.entries[-1].head, self.files)

    @cached_property
    def requests(self) -> list[Request]:
        """Return the requests that are in force: all but those of an unfinished migration."""
        numbers = [n for n, request in enumerate(self.entries) if not request.migrating]
        return self.entries[: max(numbers, default=-1) + 1]

    @property
    def migration(self) -> Request | None:
        """Return the request that describes where an unfinished migration leads."""
        return self.entries[-1] if len(self.entries) > len(self.requests) else None

    @property
    def has_checksums(self) -> bool:
        """Return whether the records and the root list checksums, which format 1 did not."""
        return self.requests[-1].format > 1

    @property
    def outdated(self) -> dict[str, str]:
        """Return the attribute that says which stored numbers have changed since, if any have."""
        return {} if self.has_checksums else format_1.outdated(self.requests[-1])

    @cached_property
    def last(self) -> Request:
        """Return the last request in force, with all of today's fields."""
        if self.has_checksums:
            return self.requests[-1]
        return format_1.completed(self.files, self.requests[-1], self.points, self.constants)

    @property
    def sweep(self) -> dict[str, Any]:
        """Return the table of the sweep that was run last."""
        return self.requests[-1].sweep

    @cached_property
    def schema(self) -> Schema:
        """Return the axes, variables and dimensions of the store."""
        return Schema.from_json(self.last.schema)

    @cached_property
    def layout(self) -> Layout:
        """Return how the runs are stored."""
        return layout_of(self.last)

    @cached_property
    def _described(self) -> list[tuple[Point, Constants]]:
        described: list[tuple[Point, Constants]] = []
        for request in self.requests:
            if not request.migrating:
                described = [*(request.restated or described), *request.new_points]
        return described

    @cached_property
    def points(self) -> list[Point]:
        """Return every point, in the order of addition."""
        return [point for point, _ in self._described]

    @cached_property
    def constants(self) -> list[Constants]:
        """Return the constants of every point."""
        return [constants for _, constants in self._described]

    @cached_property
    def _reach(self) -> NDArray[np.int64]:
        """The most replicates that were asked of each point."""
        reach = np.zeros(len(self.points), np.int64)
        for request in self.requests:
            np.maximum.at(reach, request.spans[0], request.spans[2])
        return reach

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Return the size of each dimension of the per-run arrays."""
        longest = max(int(request.spans[3].max(initial=0)) for request in self.requests)
        return {
            "point": len(self.points),
            "replicate": int(self._reach.max()),
            "generation": longest // self.sweep["record_every"] + 1,
            **self.last.sizes,
        }

    @property
    def is_open_ended(self) -> bool:
        """Return whether runs can stop early, under a limit that may lie far beyond them all."""
        return self.last.stops_early and self.sizes["generation"] > _MOST_EMPTY_SAMPLES

    @cached_property
    def shown_sizes(self) -> dict[str, int]:
        """Return `sizes` for readers. If `is_open_ended`, generations end with the longest run."""
        if not self.is_open_ended:
            return self.sizes
        longest = 1
        for tile in self.tiles():
            try:
                longest = max(longest, int(tile.samples.max()))
            except DamageError:  # it is raised again when the tile is read
                continue
            if longest == self.sizes["generation"]:
                break
        return self.sizes | {"generation": longest}

    @cached_property
    def last_switch(self) -> int:
        """Return the number of the request that completed the last migration, or else 0."""
        return max((n for n, r in enumerate(self.requests) if r.carried is not None), default=0)

    @cached_property
    def _migrated_runs(self) -> Spans:
        return spans_from(self.requests[self.last_switch].carried or [])

    def _in_force(self, kind: str) -> Records:
        numbers = {
            tile: [n for n in ns if n >= self.last_switch] for tile, ns in self.listed[kind].items()
        }
        return {tile: requests for tile, requests in numbers.items() if requests}

    @cached_property
    def done(self) -> Records:
        """Return the `DONE` records that no migration has superseded."""
        return self._in_force(DONE)

    @cached_property
    def begun(self) -> Records:
        """Return the `BEGUN` records that no migration has superseded."""
        return self._in_force(BEGUN)

    def asked(self, index: TileIndex, requests: Iterable[int]) -> Lengths:
        """Return the longest that any of these requests asks each run of a tile to be."""
        return lengths_in((self.requests[n].spans for n in requests), self.layout.tile_shape, index)

    def started(self, index: TileIndex) -> Lengths:
        """Return the runs that a tile holds, with those that are being replaced by longer ones."""
        requests = (*self.done.get(index, ()), *self.begun.get(index, ()))
        spans = [self._migrated_runs, *(self.requests[number].spans for number in requests)]
        return lengths_in(spans, self.layout.tile_shape, index)

    def as_spans(self, lengths: Callable[[TileIndex], Lengths]) -> list[list[int]]:
        """Return these runs of all tiles as rows of point, first replicate, end and length."""
        spans = []
        for row in self.rows():
            runs = np.concatenate([lengths(index) for index in self.indices([row])], axis=1)
            for point, of_point in enumerate(runs, self.points_of(row).start):
                edges = np.flatnonzero(np.diff(of_point, prepend=NOT_RUN, append=NOT_RUN)).tolist()
                spans += [
                    [point, first, end, int(of_point[first])]
                    for first, end in itertools.pairwise(edges)
                    if of_point[first] > NOT_RUN
                ]
        return spans

    def tile(self, index: TileIndex) -> Tile:
        """Return a tile with its finished runs, and the record that describes them."""
        done, begun = self.done.get(index, []), self.begun.get(index, [])
        kind, number = (DONE, done[-1]) if done else (CARRIED, self.last_switch - 1)
        fulfilled = (self.requests[n].spans for n in (*done, *begun) if n <= number)
        finished = lengths_in([self._migrated_runs, *fulfilled], self.layout.tile_shape, index)
        if interrupted := [n for n in begun if n > number]:
            kind, number = BEGUN, interrupted[-1]
            finished[finished < self.asked(index, interrupted)] = NOT_RUN
        record = Record.of(kind, index, number, self.requests[number].head)
        parts = (self.files, self.layout, index, finished, record)
        if not self.has_checksums:
            return format_1.Format1Tile(*parts, model=self.sweep["model"], sizes=self.last.sizes)
        return Tile(*parts)

    def rows(self) -> range:
        """Return the numbers of the rows of tiles."""
        return range(-(-len(self.points) // self.layout.tile_shape[0]))

    def points_of(self, row: int) -> slice:
        """Return the points of a row of tiles, as a slice of `points`."""
        size = self.layout.tile_shape[0]
        return slice(row * size, min((row + 1) * size, len(self.points)))

    def indices(self, rows: Iterable[int] | None = None) -> Iterator[TileIndex]:
        """Yield the tiles of these rows, or of all, as far as replicates were asked for."""
        for row in self.rows() if rows is None else rows:
            reach = self._reach[self.points_of(row)].max()
            for column in range(-(-reach // self.layout.tile_shape[1])):
                yield row, column

    def tiles(self, rows: Iterable[int] | None = None) -> Iterator[Tile]:
        """Yield the tiles of these rows, or of all, that have finished runs."""
        known = (index for index in self.indices(rows) if self.last_switch or index in self.done)
        return (tile for tile in map(self.tile, known) if tile.has_runs)

    @cached_property
    def fingerprint(self) -> str:
        """Return a digest that changes whenever the store's sweep or its finished runs do."""
        state = (sorted(self.done.items()), sorted(self.begun.items()))
        return digest(repr(state).encode() + b"".join(r.content for r in self.requests))

    def has_changed(self) -> bool:
        """Return whether the store has been deleted, replaced or given other runs since."""
        now = Ledger.read(self.files)
        return not now.entries or now.fingerprint != self.fingerprint


def layout_of(request: Request) -> Layout:
    """Return the layout that a request describes."""
    variables, sweep = Schema.from_json(request.schema).variables, request.sweep
    return Layout(variables, sweep["seed"], sweep["record_every"], request.chunks, request.editions)

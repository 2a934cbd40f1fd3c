"""Read the finished runs of tiles, and hold every chunk against the tile's record."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..model import Variable
from ..model.variables import LAST_GENERATION
from .arrays import Array, DamagedFileError, Index, crc, intact, sealed, stated_crc, unsealed
from .files import Files
from .layout import Layout, TileIndex
from .request import FOLDER

Value = TypeVar("Value")

NOT_RUN = -1
DONE, BEGUN, CARRIED = "done", "begun", "carried"

Lengths = NDArray[np.int32]
"""The ``generations`` of each run of a tile, over (point, replicate), or `NOT_RUN`."""
Picks = NDArray[np.int64]
"""Strictly ascending positions along one dimension."""


class read_once(cached_property[Value]):
    """A cached property that reads files. Python 3.11's own has one lock for all instances."""

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        return vars(instance).setdefault(self.attrname, self.func(instance))


class Checksums(NamedTuple):
    """What a record knows of one chunk.

    A chunk that has gained runs since has other bytes, but the same values of the recorded runs.
    """

    of_bytes: int | None
    of_values: int | None


class Record(NamedTuple):
    """The name of the file that describes a tile's chunks, and the request that it belongs to."""

    key: str
    head: str

    @classmethod
    def of(cls, kind: str, tile: TileIndex, request: int, head: str) -> "Record":
        """Return the record of this kind that a request has, or would have, for a tile."""
        return cls(f"{FOLDER}/{kind}/{tile[0]}.{tile[1]}.{request}", head)

    def file(self, chunks: dict[str, Checksums]) -> dict[str, bytes]:
        """Return the record's file for these chunks."""
        return {self.key: sealed({"record": self, "chunks": dict(sorted(chunks.items()))})}


@dataclass(frozen=True)
class Tile:
    """One tile in one state of the ledger. It has a ``record`` if it has finished runs."""

    files: Files
    layout: Layout
    index: TileIndex
    finished: Lengths
    record: Record
    latest: dict[str, tuple[Index, NDArray[Any]]] | None = None
    """Where to keep each array's latest chunk, for a reader that visits points one by one."""

    @property
    def replicates(self) -> NDArray[np.int64]:
        """Return the numbers of the tile's replicates."""
        count = self.finished.shape[1]
        return np.arange(self.index[1] * count, (self.index[1] + 1) * count)

    @cached_property
    def has_runs(self) -> bool:
        """Return whether any run is finished."""
        return bool((self.finished > NOT_RUN).any())

    @read_once
    def _recorded(self) -> dict[str, Any]:
        """The `Checksums` of each chunk that holds finished runs, by its key."""
        if not self.has_runs:
            return {}
        fields = unsealed(content := self.files.read(self.record.key))
        if fields is None or fields.get("record") != list(self.record):
            raise DamagedFileError(self.files.location, self.record.key, content is None)
        return dict(fields["chunks"])

    @read_once
    def samples(self) -> NDArray[np.int64]:
        """Return the length of each run's traces."""
        last = self.read(LAST_GENERATION, [np.arange(size) for size in self.finished.shape])
        return last.astype(np.int64) // self.layout.record_every + 1

    def _masked(self, array: Array, values: NDArray[Any], picks: Sequence[Picks]) -> NDArray[Any]:
        """Blank what belongs to no finished run, in place."""
        runs = np.ix_(*picks[:2])
        values[self.finished[runs] == NOT_RUN] = array.fill
        if "generation" in array.dims and values.size and self.samples[runs].min() <= picks[2][-1]:
            values[picks[2] >= self.samples[runs][..., None]] = array.fill
        return values

    def _check(self, array: Array, index: Index, content: bytes | None) -> None:
        key = array.key(index)
        expected = Checksums(*self._recorded[key])
        if not intact(content):
            raise DamagedFileError(self.files.location, key, content is None)
        if stated_crc(content) != expected.of_bytes:
            starts = (0, 0, *(i * n for i, n in zip(index[2:], array.chunks[2:], strict=True)))
            picks = [start + np.arange(n) for start, n in zip(starts, array.chunks, strict=True)]
            values = array.decode(content, self.files.location, index).copy()
            if not self._fits(array, self._masked(array, values, picks), picks, expected):
                raise DamagedFileError(self.files.location, key, content is None)

    def _fits(
        self, array: Array, values: NDArray[Any], picks: Sequence[Picks], expected: Checksums
    ) -> bool:
        return crc(values.tobytes()) == expected.of_values

    def _chunk(self, array: Array, index: Index) -> NDArray[Any]:
        latest = {} if self.latest is None else self.latest
        if array.path not in latest or latest[array.path][0] != index:
            self._check(array, index, content := self.files.read(array.key(index)))
            latest[array.path] = index, array.decode(content, self.files.location, index)
        return latest[array.path][1]

    def read(self, variable: Variable, picks: Sequence[Picks]) -> NDArray[Any]:
        """Return values over (point, replicate, ...), missing wherever there is no finished run."""
        array = self.layout.array(variable)
        values = array.blank(tuple(map(len, picks)))
        for parts in itertools.product(*map(by_chunk, picks, array.chunks)):
            numbers, targets, sources = zip(*parts, strict=True)
            if array.key(index := (*self.index, *numbers[2:])) in self._recorded:
                values[targets] = picked(self._chunk(array, index), sources)
        return self._masked(array, values, picks)

    def damaged(self) -> list[str]:
        """Return the keys of the files that are missing, corrupt or not the recorded ones."""
        arrays, found = {v.path: self.layout.array(v) for v in self.layout.variables}, set()
        try:
            owners = {key: arrays["/".join(key.split("/")[:2])] for key in self._recorded}
        except DamagedFileError as error:
            return [error.key]
        # Traces are read one chunk at a time, as they are large.
        small = self.files.read_all(k for k, a in owners.items() if "generation" not in a.dims)
        for key, array in owners.items():
            try:
                content = small[key] if key in small else self.files.read(key)
                self._check(array, array.index_of(key) or (), content)
            except DamagedFileError as error:
                found.add(error.key)
        return sorted(found)


def gather(
    layout: Layout, tiles: Iterable[Tile], variable: Variable, picks: Sequence[Picks]
) -> NDArray[Any]:
    """Return a variable's values at the store's points and replicates that ``picks`` number."""
    values = layout.array(variable).blank(tuple(map(len, picks)))
    for tile in tiles:
        firsts = np.multiply(tile.index, tile.finished.shape)
        spans = [
            slice(*np.searchsorted(picks[axis], [first, first + tile.finished.shape[axis]]))
            for axis, first in enumerate(firsts)
        ]
        inside = [picks[axis][span] - firsts[axis] for axis, span in enumerate(spans)]
        values[tuple(spans)] = tile.read(variable, [*inside, *picks[2:]])
    return values


def by_chunk(picks: Picks, length: int) -> Iterator[tuple[int, slice, Picks]]:
    """Yield each chunk that is picked from: its number, which picks fall in it, and where."""
    if len(picks):
        numbers = range(picks[0] // length, picks[-1] // length + 1)
        edges = np.searchsorted(picks, np.arange(numbers.start, numbers.stop + 1) * length).tolist()
        for number, (first, end) in zip(numbers, itertools.pairwise(edges), strict=True):
            if first < end:
                yield number, slice(first, end), picks[first:end] - number * length


def as_slice(picks: Picks) -> slice | Picks:
    """Return picks without gaps as a slice, which indexes faster and makes no copy."""
    has_gaps = not len(picks) or picks[-1] - picks[0] >= len(picks)
    return picks if has_gaps else slice(picks[0], picks[-1] + 1)


def picked(values: NDArray[Any], picks: Sequence[Picks]) -> NDArray[Any]:
    """Return the values at these positions along each of their last dimensions."""
    for axis, some in enumerate(picks, values.ndim - len(picks)):
        values = values[(slice(None),) * axis + (as_slice(some),)]
    return values

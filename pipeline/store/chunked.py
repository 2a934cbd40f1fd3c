"""A summary of many chunks, which are files of their own or parts of one Zarr shard."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from .arrays import CHECKSUM_BYTES, Array, Index, chunked, with_checksum
from .tiles import Picks, as_slice, by_chunk, picked

Places = tuple[NDArray[np.intp], ...]
"""The position of each point along each dimension of the grid."""
ReadChunk = Callable[[Index], NDArray[Any] | None]
"""Returns the values of a chunk, or None if it is left out because all are missing."""

_ABSENT = 2**64 - 1
_BYTES_PER_ENTRY = 2048
"""How many bytes of NaN compress to the size of one entry of a shard's index."""


def when_used(source: BackendArray) -> Any:
    """Return the data of a variable that is read on use, and can then be kept and changed."""
    lazy: Any = indexing.LazilyIndexedArray(source)
    return indexing.MemoryCachedArray(indexing.CopyOnWriteArray(lazy))  # type: ignore[no-untyped-call]


def read_cells(array: Array, read: ReadChunk, picks: list[Picks]) -> NDArray[Any]:
    """Return values over (cell, ...), with cells numbered over the array's first dimensions."""
    rank = len(array.dims) - len(picks[1:])
    values = array.blank(tuple(map(len, picks)))
    for first, rows, within in _by_chunk(array, np.unravel_index(picks[0], array.shape[:rank])):
        for parts in itertools.product(*map(by_chunk, picks[1:], array.chunks[rank:])):
            numbers, targets, sources = zip(*parts, strict=True) if parts else ((), (), ())
            if (chunk := read((*first, *numbers))) is not None:
                values[(as_slice(rows), *targets)] = picked(chunk[within], sources)
    return values


def as_shard(array: Array, places: Places, table: NDArray[Any]) -> tuple[Array, bytes]:
    """Return the array as one shard, and its file, which holds a table's rows at these places."""
    grid, rest = array.shape[: len(places)], array.shape[len(places) :]
    # Balance the index, which has an entry for every chunk, against the empty cells of a chunk.
    cells = math.sqrt(_BYTES_PER_ENTRY * math.prod(grid) / table.nbytes)
    inner = replace(array, chunks=chunked(grid, max(1, int(cells))) + rest)
    index = np.full((*inner.counts[: len(grid)], 2), _ABSENT, "<u8")
    parts, offset = [], index.nbytes + CHECKSUM_BYTES
    for number, rows, within in _by_chunk(inner, places):
        values = inner.blank(inner.chunks)
        values[within] = table[rows]
        parts.append(inner.encode(values))
        index[number] = offset, len(parts[-1])
        offset += len(parts[-1])
    whole = tuple(map(math.prod, zip(inner.counts, inner.chunks, strict=True)))
    # Zarr passes over the checksum at the end, which every other file of a store has too.
    content = with_checksum(b"".join([with_checksum(index.tobytes()), *parts]))
    return replace(array, chunks=whole, inner_chunks=inner.chunks), content


def chunk_of_shard(inner: Array, shard: bytes, index: Index) -> NDArray[Any] | None:
    """Return a chunk of a sound shard. ``inner`` is the array with the chunks within."""
    entry = int(np.ravel_multi_index(index, inner.counts))
    offset, size = np.frombuffer(shard, "<u8", count=2, offset=16 * entry).tolist()
    return None if offset == _ABSENT else inner.decode(shard[offset : offset + size], "", index)


def _by_chunk(array: Array, places: Places) -> Iterator[tuple[Index, NDArray[np.intp], Places]]:
    """Yield each chunk of the grid that has places: its index, which these are, and where in it."""
    chunks, within = zip(*map(np.divmod, places, array.chunks), strict=True)
    numbers = np.ravel_multi_index(chunks, array.counts[: len(places)])
    order = np.argsort(numbers, kind="stable")
    for rows in np.split(order, np.unique(numbers[order], return_index=True)[1])[1:]:
        yield tuple(int(c[rows[0]]) for c in chunks), rows, tuple(part[rows] for part in within)

"""Arrays over a grid that cost only what their points do.

In memory such an array is a table of the points, which xarray indexes lazily. In a store, that of a
mostly empty grid is one Zarr shard, which leaves out the chunks that hold no point.
"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from .arrays import CHECKSUM_BYTES, Array, Index, chunked, crc
from .chunked import when_used
from .grid import is_mostly_empty

Places = tuple[NDArray[np.intp], ...]
"""The position of each point along each dimension of the grid."""

_MOST_VALUES_AT_ONCE = 2**17
_ABSENT = 2**64 - 1
_BYTES_PER_ENTRY = 2048
"""How many bytes of NaN compress to the size of one entry of a shard's index."""


class Table(Protocol):
    """Floats over (point, ...), of which any rows can be had. The number -1 may give any values."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Return the size of each axis."""

    @property
    def dtype(self) -> np.dtype[Any]:
        """Return the type of the values."""

    def __getitem__(self, points: NDArray[np.intp], /) -> NDArray[Any]:
        """Return a copy of these rows."""


class _ByPoint(BackendArray):
    """Values over the grid, from a table of its points."""

    def __init__(self, numbers: NDArray[Any], table: Table) -> None:
        self.numbers, self.table = numbers, table
        self.shape, self.dtype = numbers.shape + table.shape[1:], table.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> NDArray[Any]:
        if isinstance(key, indexing.VectorizedIndexer):
            return indexing.explicit_indexing_adapter(  # type: ignore[no-any-return]
                key, self.shape, indexing.IndexingSupport.VECTORIZED, self._pointwise
            )
        rank = self.numbers.ndim
        places, rows = _rows(self.table, _outer(self.numbers, key.tuple[:rank]))
        return np.array(_outer(rows, (slice(None), *key.tuple[rank:]))[places], copy=None)

    def _pointwise(self, key: tuple[Any, ...]) -> NDArray[Any]:
        """Index by arrays, which is all that a lazy array's vectorized key holds."""
        rank = self.numbers.ndim
        places, rows = _rows(self.table, self.numbers[key[:rank]])
        return np.asarray(rows[(places, *key[rank:])])


def _outer(values: NDArray[Any], parts: tuple[Any, ...]) -> NDArray[Any]:
    """Index each axis by its own part."""
    for axis, part in reversed(list(enumerate(parts))):
        values = np.asarray(values[(slice(None),) * axis + (part,)])
    return values


def _rows(table: Table, numbers: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each number's place among the distinct ones, and their rows, with NaN for -1."""
    distinct = np.unique(numbers)
    rows = table[distinct]
    rows[distinct < 0] = np.nan
    return np.searchsorted(distinct, numbers), rows


def over_grid(
    numbers: NDArray[Any], table: Table, dims: Sequence[Hashable], attrs: Mapping[Any, Any]
) -> xr.Variable:
    """Lay a table out over a grid, in which ``numbers`` gives each cell's row, or -1.

    That is left until the values are used if the grid is mostly empty, or if they are many.
    """
    is_large = numbers.size * math.prod(table.shape[1:]) > _MOST_VALUES_AT_ONCE
    if is_large or is_mostly_empty(numbers.size, table.shape[0]):
        return xr.Variable(dims, when_used(_ByPoint(numbers, table)), attrs)
    places, rows = _rows(table, numbers)
    return xr.Variable(dims, rows[places], attrs)


def numbered(has_point: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Return the number of each cell that has a point, in the grid's order, and -1 elsewhere."""
    return np.where(has_point, np.cumsum(has_point).reshape(has_point.shape) - 1, -1)


def is_lazy(variable: xr.Variable) -> bool:
    """Return whether the values of a variable are still to be read or laid out."""
    return _unread(variable) is not None


def _unread(variable: xr.Variable) -> Any:
    """Return the lazy array within the wrappers of `when_used`, unless it was loaded or changed."""
    data: Any = variable._data
    while isinstance(data, indexing.MemoryCachedArray | indexing.CopyOnWriteArray):
        data = data.array
    return data if isinstance(data, indexing.LazilyIndexedArray) else None


def at_places(variable: xr.Variable, places: Mapping[Any, NDArray[np.intp]]) -> NDArray[Any]:
    """Return a variable over (point, ...), and read nothing of the other cells."""
    lazy = _unread(variable)
    if lazy is not None and isinstance(whole := lazy.array, _ByPoint) and _is_all(lazy):
        grid = variable.dims[: whole.numbers.ndim]
        if set(grid) == set(places):  # xarray would make an index for every single value
            order, rows = _rows(whole.table, whole.numbers[tuple(places[dim] for dim in grid)])
            return np.asarray(rows[order])
    picks = {dim: xr.Variable("point", places[dim]) for dim in places if dim in variable.dims}
    picked = variable.to_base_variable().isel(picks).compute()
    rest = {dim: size for dim, size in variable.sizes.items() if dim not in places}
    return np.asarray(picked.set_dims({"point": len(next(iter(places.values()))), **rest}))  # type: ignore[no-untyped-call]


def _is_all(lazy: indexing.LazilyIndexedArray) -> bool:
    pairs = zip(lazy.key.tuple, lazy.array.shape, strict=True)
    return all(isinstance(part, slice) and range(n)[part] == range(n) for part, n in pairs)


def sharded(array: Array, places: Places, table: NDArray[Any]) -> tuple[dict[str, Any], str, bytes]:
    """Return the metadata of an array that holds a table at these places, and its only file."""
    grid, rest = array.shape[: len(places)], array.shape[len(places) :]
    # Balance the index, which has an entry for every chunk, against the empty cells of a chunk.
    cells = math.sqrt(_BYTES_PER_ENTRY * math.prod(grid) / table.nbytes)
    inner = replace(array, chunks=chunked(grid, max(1, int(cells))) + rest)
    counts = _counts(inner)
    index = np.full((math.prod(counts), 2), _ABSENT, "<u8")
    parts, offset = [], index.nbytes + CHECKSUM_BYTES
    for number, rows, within in _by_chunk(inner, places):
        values = inner.blank(inner.chunks)
        values[within] = table[rows]
        parts.append(inner.encode(values))
        index[number] = offset, len(parts[-1])
        offset += len(parts[-1])
    # Zarr passes over the checksum at the end, which every other file of a store has too.
    content = _with_checksum(b"".join([_with_checksum(index.tobytes()), *parts]))
    whole = replace(array, chunks=tuple(map(math.prod, zip(counts, inner.chunks, strict=True))))
    codec = {
        "chunk_shape": list(inner.chunks),
        "codecs": inner.metadata()["codecs"],
        "index_codecs": [
            {"name": "bytes", "configuration": {"endian": "little"}},
            {"name": "crc32c"},
        ],
        "index_location": "start",
    }
    metadata = whole.metadata() | {"codecs": [{"name": "sharding_indexed", "configuration": codec}]}
    return metadata, whole.key((0,) * len(counts)), content


def inner_chunks(metadata: Mapping[str, Any]) -> Index | None:
    """Return the shape of the chunks within an array's shard, or None if it has none."""
    codec = metadata["codecs"][0]
    is_sharded = codec["name"] == "sharding_indexed"
    return tuple(codec["configuration"]["chunk_shape"]) if is_sharded else None


def table_in(shard: bytes, inner: Array, places: Places, location: str) -> NDArray[Any]:
    """Return the table that `sharded` wrote. ``inner`` is the array with the chunks within."""
    index = np.frombuffer(shard, "<u8", 2 * math.prod(_counts(inner))).reshape(-1, 2)
    table = inner.blank((len(places[0]), *inner.shape[len(places) :]))
    for number, rows, within in _by_chunk(inner, places):
        offset, size = index[number].tolist()
        chunk = inner.decode(shard[offset : offset + size], location, (0,) * len(inner.dims))
        table[rows] = chunk[within]
    return table


def _with_checksum(content: bytes) -> bytes:
    return content + crc(content).to_bytes(CHECKSUM_BYTES, "little")


def _counts(array: Array) -> Index:
    return tuple(-(-size // chunk) for size, chunk in zip(array.shape, array.chunks, strict=True))


def _by_chunk(array: Array, places: Places) -> Iterator[tuple[int, NDArray[np.intp], Places]]:
    """Yield the number of each chunk that holds points, which these are, and where in it."""
    chunks, within = zip(*map(np.divmod, places, array.chunks), strict=True)
    numbers = np.ravel_multi_index(chunks, _counts(array)[: len(places)])
    order = np.argsort(numbers, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        yield int(numbers[rows[0]]), rows, tuple(positions[rows] for positions in within)

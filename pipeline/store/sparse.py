"""Arrays over a grid that are read by point, so that they cost only what their points do."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike, NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from .chunked import when_used
from .grid import is_mostly_empty
from .tiles import Picks, picked

_MOST_VALUES_AT_ONCE = 2**17


class OverGrid(BackendArray):
    """An array whose first dimensions are those of a grid, and the others have these ``sizes``.

    ``numbers`` gives the point in each cell, or -1. ``read`` takes the numbers of some points and
    the positions along each other dimension, and returns their values, which are missing for -1.
    """

    def __init__(
        self,
        numbers: NDArray[Any],
        sizes: Sequence[int],
        dtype: DTypeLike,
        read: Callable[[list[Picks]], NDArray[Any]],
    ) -> None:
        self.numbers, self.sizes, self.read = numbers, sizes, read
        self.shape, self.dtype = (*numbers.shape, *sizes), np.dtype(dtype)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support, read = indexing.IndexingSupport.OUTER, self._outer
        if isinstance(key, indexing.VectorizedIndexer):
            support, read = indexing.IndexingSupport.VECTORIZED, self._pointwise
        return indexing.explicit_indexing_adapter(key, self.shape, support, read)

    def _outer(self, key: tuple[Any, ...]) -> NDArray[Any]:
        wanted = [
            np.arange(*part.indices(size)) if isinstance(part, slice) else np.asarray(part)
            for part, size in zip(key, self.shape, strict=True)
        ]
        flat, rank = [part.ravel() for part in wanted], self.numbers.ndim
        values = self._in_any_order([self.numbers[np.ix_(*flat[:rank])].ravel(), *flat[rank:]])
        return values.reshape([len(part) for part in wanted if part.ndim])

    def _pointwise(self, key: tuple[Any, ...]) -> NDArray[Any]:
        positions = [self.numbers[key[: self.numbers.ndim]], *key[self.numbers.ndim :]]
        picks = [np.unique(part) for part in positions]
        return np.asarray(self.read(picks)[tuple(map(np.searchsorted, picks, positions))])

    def _in_any_order(self, positions: list[NDArray[Any]]) -> NDArray[Any]:
        picks = [part if (np.diff(part) > 0).all() else np.unique(part) for part in positions]
        values = self.read(picks)
        for axis, (distinct, asked) in enumerate(zip(picks, positions, strict=True)):
            if distinct is not asked:
                values = values.take(np.searchsorted(distinct, asked), axis)
        return values

    def at_points(self, numbers: NDArray[Any]) -> NDArray[Any]:
        """Return all values of these points, over (point, ...)."""
        return self._in_any_order([numbers, *map(np.arange, self.sizes)])

    def variable(self, dims: Sequence[Hashable], attrs: Mapping[Any, Any]) -> xr.Variable:
        """Return the array for xarray. It is read on use if it is large or mostly empty."""
        cells = self.numbers.ravel()
        is_large = math.prod(self.shape) > _MOST_VALUES_AT_ONCE
        if is_large or is_mostly_empty(len(cells), int((cells >= 0).sum())):
            return xr.Variable(dims, when_used(self), attrs)
        return xr.Variable(dims, self.at_points(cells).reshape(self.shape), attrs)


def over_grid(numbers: NDArray[Any], table: NDArray[Any]) -> OverGrid:
    """Lay out an array over (point, ...) on a grid, where ``numbers`` gives each cell's point."""
    return OverGrid(numbers, table.shape[1:], table.dtype, partial(_rows, table))


def _rows(table: NDArray[Any], picks: list[Picks]) -> NDArray[Any]:
    rows = table[picks[0]]
    rows[picks[0] < 0] = np.nan if table.dtype.kind == "f" else -1
    return picked(rows, picks[1:])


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
    if lazy is not None and isinstance(whole := lazy.array, OverGrid) and _is_all(lazy):
        grid = variable.dims[: whole.numbers.ndim]
        if set(grid) == set(places):  # xarray would make an index for every single value
            return whole.at_points(whole.numbers[tuple(places[dim] for dim in grid)])
    picks = {dim: xr.Variable("point", places[dim]) for dim in places if dim in variable.dims}
    chosen = variable.to_base_variable().isel(picks).compute()
    rest = {dim: size for dim, size in variable.sizes.items() if dim not in places}
    return np.asarray(chosen.set_dims({"point": len(next(iter(places.values()))), **rest}))  # type: ignore[no-untyped-call]


def _is_all(lazy: indexing.LazilyIndexedArray) -> bool:
    pairs = zip(lazy.key.tuple, lazy.array.shape, strict=True)
    return all(isinstance(part, slice) and range(n)[part] == range(n) for part, n in pairs)

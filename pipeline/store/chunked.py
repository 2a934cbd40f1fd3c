"""A stored array of many chunks, which xarray reads when it is used."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from .arrays import Array, Index
from .tiles import by_chunk

ReadChunk = Callable[[Array, Index], NDArray[Any] | None]
"""Returns the values of a chunk, or None if it is left out because all are missing."""


class ChunkedArray(BackendArray):
    """Reads only the chunks that an index needs."""

    def __init__(self, array: Array, read: ReadChunk) -> None:
        self.array, self.read = array, read
        self.shape, self.dtype = array.shape, np.dtype(array.dtype)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> NDArray[Any]:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self._read)  # type: ignore[no-any-return]

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        wanted = [np.asarray(range(n)[part]) for part, n in zip(key, self.shape, strict=True)]
        values = self.array.blank(tuple(part.size for part in wanted))
        for parts in itertools.product(*map(by_chunk, map(np.ravel, wanted), self.array.chunks)):
            index, targets, sources = zip(*parts, strict=True)
            if (chunk := self.read(self.array, index)) is not None:
                values[targets] = chunk[np.ix_(*sources)]
        return values.reshape([part.size for part in wanted if part.ndim])


def when_used(source: BackendArray) -> Any:
    """Return the data of a variable that is read on use, and can then be kept and changed."""
    lazy: Any = indexing.LazilyIndexedArray(source)
    return indexing.MemoryCachedArray(indexing.CopyOnWriteArray(lazy))  # type: ignore[no-untyped-call]

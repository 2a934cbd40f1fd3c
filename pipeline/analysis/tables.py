"""Hold the summaries of all points compressed, so that their memory hardly grows with the grid."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numcodecs import LZ4
from numpy.typing import NDArray

from ..model import Model, Variable
from .fold import Summaries

_BLOCK_BYTES = 2**22


class SummaryTables:
    """The summaries of all points. They come in any order, and are compressed in blocks."""

    def __init__(self, model: Model, points: int) -> None:
        self.variables, self.runs = model.summary_variables(), np.zeros(points, np.int64)
        self.sizes = dict.fromkeys((dim for v in self.variables for dim in v.dims), 1)
        # Each point's block and its row in it. The last stands for a cell without a point.
        self._places = np.full((points + 1, 2), -1)
        self._blocks: list[dict[str, tuple[tuple[int, ...], bytes]]] = []
        self._pending: list[Summaries] = []
        self._pending_bytes = 0

    def add(self, summaries: Summaries) -> None:
        """Take in the summaries of some points."""
        self.runs[summaries.numbers] = summaries.runs
        self._pending.append(summaries)
        self._pending_bytes += sum(values.nbytes for values in summaries.values.values())
        if self._pending_bytes >= _BLOCK_BYTES:
            self.close_block()

    def close_block(self) -> None:
        """Compress the summaries that have come since the last block. `sizes` then covers them."""
        pending, self._pending, self._pending_bytes = self._pending, [], 0
        numbers = [number for summaries in pending for number in summaries.numbers.tolist()]
        self._places[numbers] = np.c_[[len(self._blocks)] * len(numbers), range(len(numbers))]
        block = {}
        for variable in self.variables:
            parts = [(each.numbers, each.values.get(variable.path)) for each in pending]
            shapes = [part.shape[1:] for _, part in parts if part is not None]
            shape = [max(sizes) for sizes in zip([1] * len(variable.dims), *shapes, strict=True)]
            for dim, size in zip(variable.dims, shape, strict=True):
                self.sizes[dim] = max(self.sizes[dim], size)
            values = np.full((len(numbers), *shape), np.nan, _dtype(variable))
            for points, part in parts:
                if part is not None:
                    values[(self._places[points, 1], *map(slice, part.shape[1:]))] = part
            block[variable.path] = values.shape, LZ4().encode(values)
        self._blocks.append(block)

    def table(self, variable: Variable, sizes: Mapping[str, int]) -> "CompressedTable":
        """Return a variable over (point, ...), cut or padded with NaN to these sizes."""
        shape = len(self.runs), *(sizes[dim] for dim in variable.dims)
        blocks = [block[variable.path] for block in self._blocks]
        return CompressedTable(shape, _dtype(variable), self._places, blocks)


def _dtype(variable: Variable) -> np.dtype[Any]:
    return np.promote_types(variable.dtype, "f")


class CompressedTable:
    """One variable of `SummaryTables`, which decompresses only the blocks that are asked for."""

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        places: NDArray[np.intp],
        blocks: list[tuple[tuple[int, ...], bytes]],
    ) -> None:
        self.shape, self.dtype, self._places, self._blocks = shape, dtype, places, blocks

    def __getitem__(self, points: NDArray[np.intp]) -> NDArray[Any]:
        """Return the rows of these points, with NaN for the number -1."""
        blocks, rows = self._places[points].T
        values = np.full((len(points), *self.shape[1:]), np.nan, self.dtype)
        for number in set(blocks.tolist()) - {-1}:
            shape, content = self._blocks[number]
            block = np.frombuffer(LZ4().decode(content), self.dtype).reshape(shape)
            common, wanted = (
                tuple(map(slice, map(min, shape[1:], self.shape[1:]))),
                blocks == number,
            )
            values[(wanted, *common)] = block[(rows[wanted], *common)]
        return values

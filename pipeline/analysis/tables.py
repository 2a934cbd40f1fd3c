"""Hold the summaries of all points compressed, in blocks that are unpacked as they are read."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, NamedTuple

import numpy as np
from numcodecs import LZ4
from numpy.typing import NDArray

from ..model import Model, Variable
from .fold import Summaries

_BLOCK_BYTES = 2**21

Compressed = tuple[tuple[int, ...], bytes]
"""The shape of an array, and its compressed bytes."""
Kept = tuple[tuple[int, ...], str]
"""The shape of an array, and the key under which its compressed bytes are kept."""


class Block(NamedTuple):
    """The summaries of some points, with each variable padded to one shape and compressed."""

    numbers: NDArray[np.intp]
    runs: NDArray[np.int64]
    values: dict[str, Compressed]


def in_blocks(model: Model, summaries: Iterable[Summaries]) -> Iterator[Block]:
    """Yield summaries compressed, as soon as there are enough for a block."""
    variables, pending, size = model.summary_variables(), [], 0
    for each in summaries:
        pending.append(each)
        size += sum(values.nbytes for values in each.values.values())
        if size >= _BLOCK_BYTES:
            yield _block(variables, pending)
            pending, size = [], 0
    if pending:
        yield _block(variables, pending)


def _block(variables: Iterable[Variable], summaries: list[Summaries]) -> Block:
    counts, compressed = [len(each.numbers) for each in summaries], {}
    firsts = np.cumsum([0, *counts]).tolist()
    for variable in variables:
        parts = zip(firsts, (each.values.get(variable.path) for each in summaries), strict=False)
        given = {first: part for first, part in parts if part is not None}
        shapes = [(1,) * len(variable.dims), *(part.shape[1:] for part in given.values())]
        shape = firsts[-1], *map(max, zip(*shapes, strict=True))
        values = np.full(shape, np.nan, stored_dtype(variable))
        for first, part in given.items():
            values[first:][tuple(map(slice, part.shape))] = part
        compressed[variable.path] = shape, LZ4().encode(values)
    numbers = np.concatenate([each.numbers for each in summaries])
    return Block(numbers, np.repeat([each.runs for each in summaries], counts), compressed)


class SummaryTables:
    """The summaries of all points, whose blocks can come in any order."""

    def __init__(
        self, model: Model, points: int, contents: MutableMapping[str, bytes] | None = None
    ) -> None:
        """``contents`` takes the compressed bytes, which otherwise stay in memory."""
        self.variables, self.runs = model.summary_variables(), np.zeros(points, np.int64)
        self.sizes = dict.fromkeys((dim for v in self.variables for dim in v.dims), 1)
        # Each point's block and its row in it. The last stands for a cell without a point.
        self._places = np.full((points + 1, 2), -1)
        self._contents = {} if contents is None else contents
        self._blocks: list[dict[str, Kept]] = []

    def add(self, blocks: Iterable[Block]) -> None:
        """Take in the summaries of more points."""
        for block in blocks:
            self.runs[block.numbers] = block.runs
            self._places[block.numbers, 0] = number = len(self._blocks)
            self._places[block.numbers, 1] = np.arange(len(block.numbers))
            self._blocks.append({})
            for variable in self.variables:
                shape, content = block.values[variable.path]
                key = f"{variable.path}/{number}"
                self._contents[key] = content
                self._blocks[number][variable.path] = shape, key
                for dim, size in zip(variable.dims, shape[1:], strict=True):
                    self.sizes[dim] = max(self.sizes[dim], size)

    def table(self, variable: Variable, sizes: Mapping[str, int]) -> "CompressedTable":
        """Return a variable over (point, ...), cut or padded with NaN to these sizes."""
        shape = len(self.runs), *(sizes[dim] for dim in variable.dims)
        blocks = [block[variable.path] for block in self._blocks]
        return CompressedTable(shape, stored_dtype(variable), self._places, blocks, self._contents)


def stored_dtype(variable: Variable) -> np.dtype[Any]:
    """Return the type in which a summary is kept: a float, so that it can be NaN."""
    return np.promote_types(variable.dtype, "f")


class CompressedTable:
    """One variable of `SummaryTables`, which decompresses only the blocks that are asked for."""

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        places: NDArray[np.intp],
        blocks: list[Kept],
        contents: Mapping[str, bytes],
    ) -> None:
        self.shape, self.dtype, self._places = shape, dtype, places
        self._blocks, self._contents = blocks, contents

    def __getitem__(self, points: NDArray[np.intp]) -> NDArray[Any]:
        """Return the rows of these points, with NaN for the number -1."""
        blocks, rows = self._places[points].T
        values = np.full((len(points), *self.shape[1:]), np.nan, self.dtype)
        for number in set(blocks.tolist()) - {-1}:
            shape, key = self._blocks[number]
            block = np.frombuffer(LZ4().decode(self._contents[key]), self.dtype).reshape(shape)
            common = tuple(map(slice, map(min, shape[1:], self.shape[1:])))
            wanted = blocks == number
            values[(wanted, *common)] = block[(rows[wanted], *common)]
        return values

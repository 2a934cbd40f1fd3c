"""Keep the summaries of all points compressed in one file, from which any of them can be read."""

import pickle
from collections.abc import Iterable, Sequence
from os import SEEK_END
from threading import Lock
from typing import IO, Any

import numpy as np
from numcodecs import LZ4
from numpy.typing import NDArray

from ..model import Variable
from ..store.tiles import Picks, picked
from .fold import Summaries

_PART_BYTES = 2**21
_FILE_POSITION = Lock()


def stored_dtype(variable: Variable) -> np.dtype[Any]:
    """Return the type in which a summary is kept: a float, so that it can be NaN."""
    return np.promote_types(variable.dtype, "f")


def compressed(variables: Sequence[Variable], summaries: Iterable[Summaries]) -> list[Summaries]:
    """Return the summaries in parts of a few megabytes, with each value as its shape and bytes."""
    parts, pending, size = [], [], 0
    for each in summaries:
        pending.append(each)
        size += sum(values.nbytes for values in each.values.values())
        if size >= _PART_BYTES:
            parts.append(_joined(variables, pending))
            pending, size = [], 0
    return [*parts, _joined(variables, pending)] if pending else parts


def _joined(variables: Sequence[Variable], summaries: list[Summaries]) -> Summaries:
    firsts, values = np.cumsum([0, *(len(each.numbers) for each in summaries)]).tolist(), {}
    for variable in variables:
        parts = zip(firsts, (each.values.get(variable.path) for each in summaries), strict=False)
        given = {first: part for first, part in parts if part is not None}
        shapes = [(1,) * len(variable.dims), *(part.shape[1:] for part in given.values())]
        shape = firsts[-1], *map(max, zip(*shapes, strict=True))
        whole = np.full(shape, np.nan, stored_dtype(variable))
        for first, part in given.items():
            whole[first:][tuple(map(slice, part.shape))] = part
        values[variable.path] = shape, LZ4().encode(whole)
    numbers, runs, _ = zip(*summaries, strict=True)
    return Summaries(np.concatenate(numbers), np.concatenate(runs), values)


class SummaryTable:
    """The summaries of all points, which can be added in any order."""

    def __init__(self, variables: Sequence[Variable], points: int, file: IO[bytes]) -> None:
        self.variables, self.runs = variables, np.zeros(points, np.int64)
        self.sizes = dict.fromkeys((dim for v in variables for dim in v.dims), 1)
        self._file, self._offsets = file, {v.path: list[int]() for v in variables}
        # Each point's part and its row in it. The last stands for a cell without a point.
        self._places = np.full((2, points + 1), -1)

    def add(self, parts: list[Summaries]) -> None:
        """Take in what `compressed` returned."""
        for numbers, runs, values in parts:
            self.runs[numbers] = runs
            self._places[0, numbers] = self._places[0].max() + 1
            self._places[1, numbers] = range(len(numbers))
            for variable in self.variables:
                self._offsets[variable.path].append(self._file.seek(0, SEEK_END))
                pickle.dump(values[variable.path], self._file)
                for dim, size in zip(variable.dims, values[variable.path][0][1:], strict=True):
                    self.sizes[dim] = max(self.sizes[dim], size)

    def read(self, variable: Variable, picks: list[Picks]) -> NDArray[Any]:
        """Return a variable over (point, ...), with NaN beyond a point's own sizes and for -1."""
        parts, rows = self._places[:, picks[0]]
        values = np.full(tuple(map(len, picks)), np.nan, stored_dtype(variable))
        for part in set(parts.tolist()) - {-1}:
            with _FILE_POSITION:
                self._file.seek(self._offsets[variable.path][part])
                shape, content = pickle.load(self._file)
            whole = np.frombuffer(LZ4().decode(content), values.dtype).reshape(shape)
            inside = [some[some < size] for some, size in zip(picks[1:], shape[1:], strict=True)]
            found = picked(whole[rows[parts == part]], inside)
            values[(parts == part, *map(slice, found.shape[1:]))] = found
        return values

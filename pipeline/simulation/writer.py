"""Simulate the runs of one tile, and write its chunks and its record."""

import itertools
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import EpochalError
from ...sim.batch import Arrays
from ..model import Model, Variable
from ..model.base import largest_sizes
from ..model.runs import GroupAtOnce, RunGroup
from ..model.variables import LAST_GENERATION
from ..planning.plan import Assignment
from ..planning.sizing import runs_in_turn
from ..store.arrays import DamagedFileError, crc, stated_crc
from ..store.fence import Fence
from ..store.layout import definition
from ..store.tiles import NOT_RUN, Checksums, gather

_Values = dict[Variable, NDArray[Any]]
_Going = tuple[int, NDArray[np.int64], RunGroup | GroupAtOnce]
"""Runs that are being simulated, with their row and their columns in the tile."""


class ReplayError(EpochalError):
    """A run came out differently from what is stored."""


class TileWriter:
    """Makes a tile one chunk of generations at a time, so that memory stays bounded.

    With ``copies``, the runs that the store holds already are copied, and otherwise all are
    simulated. Either way the same bytes result.
    """

    def __init__(self, fence: Fence, model: Model, assignment: Assignment, *, copies: bool) -> None:
        self.fence, self.model, self.assignment = fence, model, assignment
        self.tile, self.layout = assignment.result, assignment.result.layout
        self.unchanged = (assignment.present == self.tile.finished) & (assignment.present > NOT_RUN)
        self.copied = self.unchanged & copies
        rows = np.flatnonzero((self.tile.finished > NOT_RUN).any(axis=1))
        self.sizes = largest_sizes(model, [assignment.points[row] for row in rows])
        self.sizes["generation"] = self.layout.chunks["generation"]
        self.checksums: dict[str, Checksums] = {}
        self.unchanged_checksums: dict[str, Checksums] = {}

    def write(self) -> None:
        """Write the chunks, and then the record that makes the runs count."""
        save = self.fence.update if self.assignment.sources else self.fence.write
        ends = {v: self._copy(v, 0) for v in self.layout.variables if not v.is_trace}
        copied_samples = ends[LAST_GENERATION].max() // self.layout.record_every + 1
        going = self._start()
        for window in itertools.count():
            traces = {v: self._copy(v, window) for v in self.layout.variables if v.is_trace}
            # Taken off the list one by one, so that a finished group frees its populations.
            groups = (going.pop() for _ in range(len(going)))
            going = [group for group in groups if self._advance(group, traces, ends)]
            chunks = self._encode(traces, window)
            if not going and (window + 1) * self.sizes["generation"] >= copied_samples:
                break
            save(chunks)
        chunks |= self._encode(ends, 0)
        if self.assignment.begun:
            self.fence.write(self.assignment.begun.file(self.unchanged_checksums))
        save(chunks)
        save(self.tile.record.file(self.checksums))

    def _start(self) -> list[_Going]:
        layout, going = self.layout, list[_Going]()
        wanted = np.where(self.copied, NOT_RUN, self.tile.finished)
        runs = np.count_nonzero(wanted > NOT_RUN)
        described = zip(self.assignment.points, self.assignment.constants, strict=True)
        for row, (point, constants) in enumerate(described):
            start = partial(RunGroup, self.model, point, constants, layout.seed)
            for generations in set(wanted[row].tolist()) - {NOT_RUN}:
                columns = np.flatnonzero(wanted[row] == generations)
                samples = generations // layout.record_every + 1
                in_turn = samples > self.sizes["generation"] and runs_in_turn(
                    self.model, point, int(runs), samples
                )
                for part in np.split(columns, len(columns) if in_turn else 1):
                    group = start(self.tile.replicates[part], generations, layout.record_every)
                    going.append((row, part, GroupAtOnce(group) if in_turn else group))
        return going

    def _stored(self, variable: Variable, window: int) -> NDArray[Any]:
        """Return the tile's part of a variable as the sources hold it."""
        shape = (*self.layout.tile_shape, *(self.sizes[dim] for dim in variable.dims))
        numbers = [*self.tile.index, *(window * (dim == "generation") for dim in variable.dims)]
        picks = [n * size + np.arange(size) for n, size in zip(numbers, shape, strict=True)]
        return gather(self.layout, self.assignment.sources, variable, picks)

    def _copy(self, variable: Variable, window: int) -> NDArray[Any]:
        """Return the tile's part of a variable, with only the runs that are copied."""
        if not self.copied.any():
            shape = (*self.layout.tile_shape, *(self.sizes[dim] for dim in variable.dims))
            return np.full(shape, variable.missing, variable.dtype)
        values = self._stored(variable, window)
        values[~self.copied] = variable.missing
        return values

    def _advance(self, going: _Going, traces: _Values, ends: _Values) -> bool:
        """Simulate one window, and return whether the runs go on."""
        row, columns, group = going
        put_runs(traces, row, columns, group.advance(self.sizes["generation"]))
        if group.has_ended:
            put_runs(ends, row, columns, group.results())
        return not group.has_ended

    def _check_replayed(self, variable: Variable, values: NDArray[Any], window: int) -> None:
        stored = {definition(v) for tile in self.assignment.sources for v in tile.layout.variables}
        if (variable.is_trace or variable == LAST_GENERATION) and definition(variable) in stored:
            with suppress(DamagedFileError):  # then the new values repair it
                old = self._stored(variable, window)[self.unchanged]
                if not np.array_equal(old, values[self.unchanged], equal_nan=True):
                    raise ReplayError(
                        f"{variable.path} comes out differently from what is stored, so "
                        f"{self.tile.files.location} is left as it was. If the model's runs have "
                        "changed, raise its stream_version, and give the sweep a new store with -o."
                    )

    def _encode(self, values: _Values, window: int) -> dict[str, bytes]:
        chunks = {}
        for variable, whole in values.items():
            if self.assignment.replays:
                self._check_replayed(variable, whole, window)
            dims = ("point", "replicate", *variable.dims)
            array = self.layout.array(variable, dict(zip(dims, whole.shape, strict=True)))
            for index in array.indices():
                rest = (window, *index[3:]) if variable.is_trace else index[2:]
                key, part = array.key((*self.tile.index, *rest)), whole[array.region(index)]
                chunks[key] = array.encode(part := array.padded(part))
                self.checksums[key] = Checksums(stated_crc(chunks[key]), crc(part.tobytes()))
                if (
                    self.assignment.begun
                    and (kept := self._unchanged(part, array.fill)) is not None
                ):
                    self.unchanged_checksums[key] = Checksums(None, crc(kept.tobytes()))
        return chunks

    def _unchanged(self, chunk: NDArray[Any], fill: Any) -> NDArray[Any] | None:
        """Return a chunk with only the runs that stay as they are, if they have any part in it."""
        chunk, blank = chunk.copy(), np.full_like(chunk, fill)
        chunk[~self.unchanged] = fill
        return None if np.array_equal(chunk, blank, equal_nan=True) else chunk


def put_runs(wholes: _Values, row: int, columns: NDArray[np.int64], values: Arrays) -> None:
    """Put the values of one point's runs into arrays over (point, replicate, ...)."""
    for variable, whole in wholes.items():
        part = values[variable.name]
        whole[row][(slice(None), *map(slice, part.shape[1:]))][columns] = part

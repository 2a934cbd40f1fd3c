"""Read a store of format 1, which records neither its schema nor the checksums of its tiles.

`epochal run` migrates such a store. Until then, the schema comes from its Zarr metadata. Only the
ledger uses this module.
"""

import itertools
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import DamageError, InputError
from ..axes import rounded
from ..model import Constants, Dimension, Point, Variable
from ..model.variables import GENERATIONS, LAST_GENERATION
from .arrays import METADATA, Array, intact
from .files import Files
from .grid import Grid
from .layout import Schema
from .request import FOLDER, Request
from .tiles import Checksums, Picks, Tile, read_once

_BUILT_IN_MODELS = ("royal-road", "variable-length")
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError)
_OUTDATED = {
    "royal-road": "mean_time, critical_q, level, variance and innovation_time are in meanings that "
    "no longer hold, and so are durations and losses with crossover. Many limits are too narrow.",
    "variable-length": "The limits of its means are too narrow.",
}


def outdated(last: Request) -> dict[str, str]:
    """Return the attribute that says which stored numbers have changed since, if any have."""
    if last.sweep["model"] not in _OUTDATED:
        return {}
    return {
        "outdated": f"This store is from epochal 0.1.0. {_OUTDATED[last.sweep['model']]} "
        "`epochal run` on its sweep renews them, and epochal.analyse gives today's summaries."
    }


def request(fields: Mapping[str, Any]) -> Request:
    """Return a request of format 1 with today's fields, but for those that `completed` adds."""
    asked = {name: fields["sweep"][name] for name in ("replicates", "generations")}
    editions = {"traces": 0, "others": 0}
    unknown: dict[str, Any] = {name: {} for name in ("schema", "sizes", "derived", "extents")}
    return Request(**fields, **asked, **unknown, editions=editions)


def _arrays(files: Files) -> list[Array]:
    """Return the store's arrays by the root's list, or else by their own files."""
    with suppress(*_MALFORMED):
        nodes = json.loads(files.read(METADATA) or b"")["consolidated_metadata"]["metadata"]
        return [Array.described_by(path, node) for path, node in nodes.items() if "/" in path]
    groups = set(files.names()) - {FOLDER, METADATA}
    keys = (key for group in groups for key in files.keys(group) if key.endswith(METADATA))
    arrays = []
    for key, content in sorted(files.read_all(keys).items()):
        with suppress(*_MALFORMED):
            arrays.append(Array.described_by(key.rpartition("/")[0], json.loads(content or b"")))
    return arrays


def _variable(array: Array, leading: int) -> Variable:
    attrs = {name: value for name, value in array.attrs.items() if name != "coordinates"}
    group, name = array.path.split("/")
    meaning = attrs.pop("long_name"), attrs.pop("units")
    return Variable(group, name, array.dims[leading:], *meaning, array.dtype, attrs)


def completed(
    files: Files, last: Request, points: list[Point], of_points: list[Constants]
) -> Request:
    """Return the last request with its ``schema``, ``sizes``, ``derived`` and ``extents``."""
    constants = {name: max(len(own[name]) for own in of_points) for name in of_points[0]}
    arrays = [array for array in _arrays(files) if array.path.count("/") == 1]
    per_run = [array for array in arrays if array.dims[:2] == ("point", "replicate")]
    # Groups of the user's own can have these dimensions too, but not these chunks.
    per_run = [a for a in per_run if a.chunks == tuple(map(last.chunks.get, a.dims))]
    groups = {array.path.partition("/")[0] for array in per_run}
    by_name = {a.path.split("/")[1]: a for a in arrays if a.path.split("/")[0] in groups}
    names = per_run[0].attrs["coordinates"].split() if per_run else list(points[0])
    variables = {v.path: v for v in (GENERATIONS, LAST_GENERATION)}
    variables |= {array.path: _variable(array, 2) for array in per_run}
    sizes = {d: n for a in per_run for d, n in zip(a.dims[2:], a.shape[2:], strict=True)}
    sizes.pop("generation", None)
    stored_constants = tuple(_variable(by_name[name], 1) for name in constants if name in by_name)
    for constant in stored_constants:  # the metadata can lag behind the last request
        sizes[constant.dims[0]] = max(sizes.get(constant.dims[0], 0), constants[constant.name])
    schema = Schema(
        tuple(last.sweep["grid"]),
        {name: dict(by_name[name].attrs) if name in by_name else {} for name in names},
        tuple(variables.values()),
        stored_constants,
        tuple(_dimension(files, by_name[dim]) for dim in sizes),
    )
    is_royal_road, grid = last.sweep["model"] == "royal-road", Grid(schema.axes, points)
    derived = grid.derived(names, _royal_road_point if is_royal_road else dict)
    extents = grid.over_axes(_royal_road_sizes, _royal_road_point) if is_royal_road else {}
    return replace(last, schema=schema.to_json(), sizes=sizes, derived=derived, extents=extents)


def _dimension(files: Files, array: Array) -> Dimension:
    labels: list[Any] = []
    for index in array.indices():
        if not intact(content := files.read(array.key(index))):
            raise DamageError(
                f"{files.location}: {array.key(index)} is missing or corrupt. Restore it from a "
                "copy, or let epochal 0.1.0, which wrote this store, repair it."
            )
        labels += array.decode(content, files.location, index).tolist()
    del labels[array.shape[0] :]
    meaning = array.dims[0], array.attrs["long_name"], array.attrs["units"]
    if labels and array.dtype == "int64" and (np.diff(labels) == 1).all():
        return Dimension(*meaning, first=labels[0])
    return Dimension(*meaning, labels=tuple(labels))


def _royal_road_point(values: Mapping[str, Any]) -> Point:
    """Return the derived parameters that the release showed where a grown store has no runs."""
    bits = values["L"] if "L" in values else values["N"] * values["K"]
    q = values["q"] if "q" in values else rounded(values["qL"] / bits)
    if bits % values["K"] or q > 1:
        raise InputError("These values make no point.")
    return {"N": bits // values["K"], "L": bits, "q": q, "qL": rounded(q * bits), **values}


def _royal_road_sizes(point: Point) -> dict[str, int]:
    """Return the sizes that the release gave a point, with at most 1,024 bins and 16 drops."""
    N, total = point["N"], point["N"] * point["M"]
    bins = total // (total // 1024 + 1) + 1
    return {"epoch": N + 1, "fitness": N + 1, "bin": bins, "drop": min(N, 16)}


@dataclass(frozen=True)
class Format1Tile(Tile):
    """A tile whose record is empty, so that its chunks can only be checked for plausibility."""

    model: str = ""
    sizes: Mapping[str, int] = field(default_factory=dict)

    @read_once
    def _recorded(self) -> dict[str, Any]:
        if not self.has_runs:
            return {}
        unknown, last = Checksums(None, None), self.layout.array(LAST_GENERATION)
        vars(self)["_recorded"] = {last.key(self.index): unknown}  # enough to find the samples
        try:
            sizes = {"point": 1, "replicate": 1, "generation": int(self.samples.max())}
        finally:
            del vars(self)["_recorded"]
        sizes |= {dim: self._reach(dim) for dim in self.sizes}
        arrays = (self.layout.array(variable, sizes) for variable in self.layout.variables)
        return {a.key((*self.index, *i[2:])): unknown for a in arrays for i in a.indices()}

    def _reach(self, dim: str) -> int:
        """Return how far the tile's chunks go along a dimension, by those that exist."""
        arrays = [self.layout.array(v) for v in self.layout.variables if dim in v.dims]
        step = self.layout.chunks[dim]
        for number in itertools.count(1):
            keys = (
                a.key((*self.index, *(number if d == dim else 0 for d in a.dims[2:])))
                for a in arrays
            )
            if number * step >= self.sizes[dim] or not any(self.files.read_all(keys).values()):
                break
        return number * step

    def _fits(
        self, array: Array, values: NDArray[Any], picks: Sequence[Picks], expected: Checksums
    ) -> bool:
        """Catch chunks that are older than the ledger, or that an overtaken writer blanked."""
        if array.path == GENERATIONS.path:
            return bool((values == self.finished).all())
        if array.path == "traces/mean_fitness" and self.model in _BUILT_IN_MODELS:
            return not np.isnan(values[picks[2] < self.samples[..., None]]).any()
        return True

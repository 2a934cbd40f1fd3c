"""A store as xarray: per-run groups lazily over the sorted grid, and the summaries."""

import itertools
import json
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from xarray.core import indexing

from ...errors import DamageError
from ..coordinates import selectable
from ..model import Dimension, Variable
from . import summaries
from .arrays import digest
from .files import Location
from .grid import Grid
from .layout import GENERATION, REPLICATE, TileIndex
from .ledger import ChangedError, Ledger
from .metadata import constant_values, root_attrs
from .sparse import OverGrid, over_grid
from .tiles import Picks, Tile, gather

_DASK_CHUNK_VALUES = 2**21
_TileAt = Callable[[TileIndex], Tile]


def _read_runs(
    ledger: Ledger, tile_at: _TileAt, variable: Variable, decodes: bool, picks: list[Picks]
) -> NDArray[Any]:
    rows, columns = (
        np.unique(positions[positions >= 0] // length).tolist()
        for positions, length in zip(picks, ledger.layout.tile_shape, strict=False)
    )
    tiles = map(tile_at, itertools.product(rows, columns))
    try:
        values = gather(ledger.layout, tiles, variable, picks)
    except DamageError:
        if ledger.has_changed():
            raise ChangedError(ledger.files.location) from None
        raise
    if not ledger.has_checksums and ledger.has_changed():
        raise ChangedError(ledger.files.location)
    return variable.decode(values) if decodes else values


def _dask_chunks(ledger: Ledger, grid: Grid, variable: Variable) -> dict[str, int]:
    """Return whole stored chunks, as many together as make a task worth its while."""
    chunks, values = {}, 1
    stored = {dim: ledger.layout.chunks[dim] for dim in ("replicate", *variable.dims)}
    room = _DASK_CHUNK_VALUES // np.prod([min(n, ledger.shown_sizes[d]) for d, n in stored.items()])
    sizes = dict(zip(grid.dims, grid.shape, strict=True)) | {
        d: ledger.shown_sizes[d] for d in stored
    }
    for dim, size in reversed(sizes.items()):
        unit = stored.get(dim, 1)
        count = int(np.clip(room // values, 1, -(-size // unit)))
        chunks[dim], values = min(count * unit, size), values * count
    return chunks


def run_coordinates(
    dimensions: Iterable[Dimension], dims: set[str], sizes: Mapping[str, int], record_every: int
) -> dict[str, Any]:
    """Return the coordinates of ``replicate``, and of the ``dims`` that come after it."""
    labelled = (REPLICATE, *(dim for dim in dimensions if dim.name in dims))
    coordinates = {d.name: (d.name, d.coordinate(sizes[d.name]), d.attrs) for d in labelled}
    if "generation" in dims:
        generations = pd.RangeIndex(0, sizes["generation"] * record_every, record_every)
        coordinates["generation"] = ("generation", generations, GENERATION.attrs)
    return coordinates


def run_groups(
    ledger: Ledger, *, point_by_point: bool = False, as_stored: Collection[Variable] = ()
) -> dict[str, xr.Dataset]:
    """Return the per-run groups, which load on use.

    Values are float64, since a long mean in float32 would drift, but for those wanted
    ``as_stored``. ``point_by_point`` suits one thread that reads a little of each point in turn.
    """
    tile_at: _TileAt = ledger.tile
    if point_by_point:
        tile_at = lru_cache(1)(lambda index: replace(ledger.tile(index), latest={}))
    layout, schema, sizes = ledger.layout, ledger.schema, ledger.shown_sizes
    grid = Grid(schema.axes, ledger.points)

    def over_the_grid(v: Variable) -> xr.Variable:
        decodes, dims = v not in as_stored, ("replicate", *v.dims)
        attrs = v.attrs | ({"_FillValue": -1} if v.missing == -1 and not decodes else {})
        if v in schema.constants:
            table = v.decode(constant_values(ledger, v)) if decodes else constant_values(ledger, v)
            return over_grid(grid.numbers, table).variable((*grid.dims, *v.dims), attrs)
        read = partial(_read_runs, ledger, tile_at, v, decodes)
        runs = OverGrid(grid.numbers, [sizes[d] for d in dims], float if decodes else v.dtype, read)
        chunks = {"preferred_chunks": _dask_chunks(ledger, grid, v)}
        return xr.Variable((*grid.dims, *dims), indexing.LazilyIndexedArray(runs), attrs, chunks)

    groups, coordinates = {}, grid.coordinates(schema.parameters, ledger.last.derived)
    for group in layout.groups:
        own = [v for v in schema.variables + schema.constants if v.group == group]
        dims = {dim for variable in own for dim in variable.dims}
        others = run_coordinates(schema.dimensions, dims, sizes, layout.record_every)
        groups[group] = xr.Dataset({v.name: over_the_grid(v) for v in own}, coordinates | others)
    return groups


def tree_attrs(ledger: Ledger) -> dict[str, Any]:
    """Return the attributes of a tree's root, from which any selection of it can be analysed."""
    grid = Grid(ledger.schema.axes, ledger.points)
    described: dict[str, Any]
    described = {
        "schema": ledger.schema.to_json(),
        "extents": ledger.last.extents,
        "grid": grid.values,
    }
    if grid.is_mostly_empty:
        described["points"] = np.flatnonzero(grid.numbers >= 0).tolist()
    texts = {name: json.dumps(value) for name, value in described.items()}
    return root_attrs(ledger) | texts | ledger.outdated


def announce_outdated(attrs: Mapping[Any, Any]) -> None:
    """Say which numbers are outdated, if the attributes of a tree or of a group name any."""
    if "outdated" in attrs:
        print(attrs["outdated"], file=sys.stderr)


def as_tree(ledger: Ledger, groups: Mapping[str, xr.Dataset]) -> xr.DataTree:
    """Return these groups under a root that describes the store."""
    root = xr.Dataset(attrs=tree_attrs(ledger))
    if any("outdated" in group.attrs for group in groups.values()):
        announce_outdated(root.attrs)
    return xr.DataTree.from_dict({"/": root} | {name: selectable(g) for name, g in groups.items()})


def open(store: Location) -> xr.DataTree:
    """Open a store as a tree of datasets over the grid.

    Per-run groups are Dask arrays, in which runs that are not finished read as NaN, and
    reading a damaged chunk raises. Summary groups are there once a sweep has been run to its
    end; before that, `epochal.analyse` computes them from the runs so far.

    The tree shows the store as it was at this call. If those runs are replaced later, reading
    them raises an error that says to open it again.
    """
    ledger = Ledger.at(store)
    groups = run_groups(ledger)
    for name, dataset in groups.items():
        for key, variable in dataset.data_vars.items():
            if chunks := variable.encoding.get("preferred_chunks"):
                token = f"{ledger.files.location} {ledger.fingerprint} {name}/{key}"
                array = variable.variable.chunk(chunks, name=f"{key}-{digest(token.encode())}")
                dataset[key] = array
    return as_tree(ledger, groups | summaries.read(ledger))

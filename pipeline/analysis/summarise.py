"""Summaries of finished runs: one task for each row of tiles, then the comparison of points."""

from itertools import chain
from typing import Any

import numpy as np
import xarray as xr

from ..execution.base import Executor
from ..execution.executors import Threads
from ..model import Model
from ..store.grid import Grid
from ..store.layout import GENERATION
from ..store.ledger import Ledger
from ..store.sparse import over_grid
from ..store.spool import Spool
from ..sweeps.sweep import MAX_SAMPLES
from .fold import summarise_row
from .rows import Row
from .tables import Block, SummaryTables, in_blocks

Groups = dict[str, xr.Dataset]

_RUNS_ATTRS = {"long_name": "finished runs that are summarised", "units": "1"}
_POINTS_PER_TASK = 8
_FEW_POINTS, _FEW_TILES = 100, 256
"""So few are summarised sooner here than another process can load the analyses."""


def summarise(
    ledger: Ledger, model: Model, executor: Executor, spool: Spool | None = None
) -> Groups:
    """Return the summary groups of every finished run in a store.

    With a ``spool``, large arrays are read from that when they are used.
    """
    rows = ledger.rows()
    if len(ledger.points) <= _FEW_POINTS and len(ledger.done) <= _FEW_TILES:
        executor = executor if isinstance(executor, Threads) else Threads()
    most = _POINTS_PER_TASK // ledger.layout.tile_shape[0]
    step = max(1, min(most, len(rows) // (4 * executor.threads)))
    jobs = (
        [Row.of(ledger, model, n) for n in rows[first : first + step]] for first in rows[::step]
    )
    tables = SummaryTables(model, len(ledger.points), spool)
    executor.each(_of_rows, jobs, tables.add)
    grid = Grid(ledger.schema.axes, ledger.points)
    coordinates = grid.coordinates(ledger.schema.parameters, ledger.derived)
    groups = assemble(model, grid, coordinates, tables, ledger.layout.record_every)
    return groups | dict(model.combine(groups))


def _of_rows(rows: list[Row]) -> list[Block]:
    return list(in_blocks(rows[0].model, chain.from_iterable(map(summarise_row, rows))))


def assemble(
    model: Model, grid: Grid, coordinates: dict[str, Any], tables: SummaryTables, record_every: int
) -> Groups:
    """Lay the summaries of the grid's points out over it."""
    sizes = dict(tables.sizes)
    labels = {
        dim.name: (dim.name, dim.coordinate(sizes[dim.name]), dim.attrs)
        for dim in model.dimensions()
        if dim.name in sizes
    }
    sizes |= {name: len(label[1]) for name, label in labels.items()}
    samples = model.summarised_samples(MAX_SAMPLES + 1)[: sizes.get("generation", 0)]
    generations = np.array(samples, np.int64) * record_every
    labels["generation"] = ("generation", generations, GENERATION.attrs)

    runs = np.append(tables.runs, 0)[grid.numbers]
    numbers = np.where(runs > 0, grid.numbers, -1)
    contents: dict[str, dict[str, Any]] = {}
    for variable in tables.variables:
        values = tables.table(variable, sizes)
        content = contents.setdefault(
            variable.group, {"runs": xr.Variable(grid.dims, runs, _RUNS_ATTRS)}
        )
        content[variable.name] = over_grid(
            numbers, values, (*grid.dims, *variable.dims), variable.attrs
        )

    groups = {}
    for group, content in contents.items():
        used = {dim: labels[dim] for v in content.values() for dim in v.dims if dim in labels}
        groups[group] = xr.Dataset(content, coordinates | used)
    return groups

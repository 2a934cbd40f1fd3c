"""Summaries of finished runs: one task for each row of tiles, then the comparison of points."""

import sys
from collections.abc import Iterable
from functools import partial
from io import BytesIO
from itertools import chain
from typing import IO, Any

import numpy as np
import xarray as xr

from ..execution.base import Executor
from ..execution.executors import Threads
from ..model import Model
from ..model.analysed import skipped_analyses
from ..store.grid import Derived, Grid
from ..store.layout import GENERATION
from ..store.ledger import Ledger
from ..store.sparse import OverGrid
from ..sweeps.sweep import MAX_SAMPLES
from .fold import Analyser, Row, Summaries
from .tables import SummaryTable, compressed, stored_dtype

Groups = dict[str, xr.Dataset]

_RUNS_ATTRS = {"long_name": "finished runs that are summarised", "units": "1"}
_POINTS_PER_TASK = 8
_FEW_POINTS, _FEW_TILES = 100, 256
"""So few are summarised sooner here than another process can load the analyses."""


def summarise(
    ledger: Ledger, model: Model, executor: Executor, file: IO[bytes] | None = None
) -> Groups:
    """Return the summary groups of every finished run in a store.

    Large arrays are kept compressed until they are used: in a temporary ``file``, or in memory.
    """
    rows = ledger.rows()
    if len(ledger.points) <= _FEW_POINTS and len(ledger.done) <= _FEW_TILES:
        executor = executor if isinstance(executor, Threads) else Threads()
    most = _POINTS_PER_TASK // ledger.layout.tile_shape[0]
    step = max(1, min(most, len(rows) // (4 * executor.threads)))
    jobs = ([Row.of(ledger, n) for n in rows[first : first + step]] for first in rows[::step])
    analyser = Analyser.of(model, ledger.sweep, ledger.schema)
    grid = Grid(ledger.schema.axes, ledger.points)
    return summary_groups(analyser, grid, ledger.last.derived, jobs, executor, file)


def _task(analyser: Analyser, rows: list[Row]) -> list[Summaries]:
    summaries = chain.from_iterable(map(analyser.summarise, rows))
    return compressed(analyser.model.summary_variables(), summaries)


def summary_groups(
    analyser: Analyser,
    grid: Grid,
    derived: Derived,
    jobs: Iterable[list[Row]],
    executor: Executor,
    file: IO[bytes] | None = None,
) -> Groups:
    """Summarise rows of a grid's points, lay the results out over the grid, and combine them."""
    model = analyser.model
    for sentence in skipped_analyses(model):
        print(sentence, file=sys.stderr)
    table = SummaryTable(model.summary_variables(), len(grid.points), file or BytesIO())
    executor.each(partial(_task, analyser), jobs, table.add)

    dims = (dim for dim in model.dimensions() if dim.name in table.sizes)
    labels = {d.name: (d.name, d.coordinate(table.sizes[d.name]), d.attrs) for d in dims}
    samples = model.summarised_samples(MAX_SAMPLES + 1)[: table.sizes.get("generation", 0)]
    generations = np.array(samples, np.int64) * analyser.record_every
    labels["generation"] = ("generation", generations, GENERATION.attrs)
    sizes = table.sizes | {name: len(label[1]) for name, label in labels.items()}

    runs = np.append(table.runs, 0)[grid.numbers]
    numbers = np.where(runs > 0, grid.numbers, -1)
    contents: dict[str, dict[str, Any]] = {}
    for v in table.variables:
        content = contents.setdefault(v.group, {"runs": xr.Variable(grid.dims, runs, _RUNS_ATTRS)})
        shape = [sizes[dim] for dim in v.dims]
        values = OverGrid(numbers, shape, stored_dtype(v), partial(table.read, v))
        content[v.name] = values.variable((*grid.dims, *v.dims), v.attrs)

    groups, coordinates = {}, grid.coordinates(analyser.schema.parameters, derived)
    for group, content in contents.items():
        used = {dim: labels[dim] for v in content.values() for dim in v.dims if dim in labels}
        groups[group] = xr.Dataset(content, coordinates | used)
    return groups | dict(model.combine(groups))

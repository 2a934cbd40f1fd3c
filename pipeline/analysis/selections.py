"""The analyses, on a store that is still filling or on any selection of one."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...errors import DamageError, InputError
from ..axes import parameters_of
from ..coordinates import selectable
from ..execution.executors import Threads, using_threads
from ..model import Constants, Model, Point, Variable
from ..model.variables import GENERATIONS
from ..spelling import match_keys
from ..store.arrays import chunked
from ..store.files import Location
from ..store.grid import Grid
from ..store.layout import Schema
from ..store.ledger import Ledger
from ..store.tiles import NOT_RUN, Lengths, Picks, as_slice
from ..sweeps.sweep import parse_model
from .fold import Analyser, Row
from .point_table import spread
from .summarise import Groups, summarise, summary_groups

_BATCH_VALUES = 2**21


def _model_with(table: dict[str, Any], settings: Mapping[str, Any]) -> Model:
    """Return the model of a sweep, with some settings of its analyses changed."""
    model = parse_model(table)
    settings = match_keys(settings, [*table, *type(model).model_fields], "setting")
    if fixed := sorted(set(settings) - model.analysis_settings):
        raise InputError(f"{fixed[0]} is not a setting of the analyses. It needs new runs.")
    return parse_model(table | settings)


def summarise_now(store: Location, settings: Mapping[str, Any] = {}) -> tuple[Ledger, Groups]:
    """Summarise a store's finished runs, again if a running sweep replaces some meanwhile."""
    while True:
        ledger = Ledger.at(store)
        try:
            return ledger, summarise(ledger, _model_with(ledger.sweep, settings), Threads())
        except DamageError:
            if not ledger.has_changed():
                raise


def analyse(
    source: xr.DataTree | Location, *, threads: int | None = None, **settings: Any
) -> xr.DataTree:
    """Compute the summary groups from finished runs. Nothing is written.

    Parameters
    ----------
    source
        A store, or a selection of grid points and replicates from `epochal.open`. To leave out
        single runs, set their ``runs/generations`` to NaN.
    threads
        The number of threads; by default one for each core that the job was given.
    settings
        Settings of the analyses to change, such as ``horizon``.
    """
    with using_threads(threads):
        if isinstance(source, xr.Dataset | xr.DataArray | xr.DataTree):
            groups = _summarise_selection(source, settings)
        else:
            groups = summarise_now(source, settings)[1]
    return xr.DataTree.from_dict({name: selectable(group) for name, group in groups.items()})


def _summarise_selection(tree: Any, settings: dict[str, Any]) -> Groups:
    if "schema" not in tree.attrs or "runs" not in getattr(tree, "children", ()):
        raise InputError(
            "analyse takes a store, or a selection of the whole tree of epochal.open. "
            "For traces from epochal.simulate, store the same sweep with epochal.run."
        )
    # Only the last sweep has the question, and only the enclosing one has every landscape.
    table = json.loads(tree.attrs["recipe"])[-1] | json.loads(tree.attrs["sweep"])
    schema = Schema.from_json(json.loads(tree.attrs["schema"]))
    analyser = Analyser.of(_model_with(table, settings), table, schema)
    groups = {name: group.to_dataset() for name, group in tree.children.items()}
    lengths = groups[GENERATIONS.group][GENERATIONS.name].compute(scheduler="sync")
    if dropped := [name for name in schema.parameters if name not in lengths.coords]:
        raise InputError(f"The selection no longer says its {dropped[0]}. Leave out drop=True.")
    if not lengths.size:
        raise InputError("The selection holds no run.")
    dims = (*schema.axes, "replicate")
    lengths = lengths.expand_dims([dim for dim in dims if dim not in lengths.dims])
    # The selection can have its values in any order, and some of them twice.
    rising = {name: np.unique(lengths[name], return_index=True)[1] for name in schema.axes}
    lengths = lengths.isel(rising).transpose(*dims)
    values = {name: lengths[name].values.tolist() for name in schema.axes}
    has_runs, complete = lengths.notnull().values.any(axis=-1), _completion(schema, lengths)
    # Without any runs, one cell still shows which parameters there are.
    places = np.argwhere(has_runs).tolist() or [[0] * has_runs.ndim]
    cells = ({n: values[n][i] for n, i in zip(values, place, strict=True)} for place in places)
    grid = Grid(values, list(map(complete, cells)))
    jobs = _jobs(analyser, groups, grid, rising, lengths) if has_runs.any() else ()
    derived = grid.derived(schema.parameters, complete)
    return summary_groups(analyser, grid, derived, jobs, Threads())


def _completion(schema: Schema, lengths: xr.DataArray) -> Callable[[Point], Point]:
    """Return what gives the point in any cell of a selection's grid, by its coordinates."""
    sizes = {name: lengths.sizes[name] for name in schema.axes}
    columns = {n: spread(lengths[n].variable.to_base_variable(), sizes) for n in schema.parameters}
    places = {n: {value: i for i, value in enumerate(lengths[n].values.tolist())} for n in sizes}

    def complete(values: Point) -> Point:
        place = tuple(places[name][values[name]] for name in sizes)
        return {name: column.item(place) for name, column in columns.items()}

    return complete


def _jobs(
    analyser: Analyser, groups: Groups, grid: Grid, rising: dict[str, Picks], lengths: xr.DataArray
) -> Iterator[list[Row]]:
    """Cut a selection into boxes of its grid, each of one cell or with few values."""
    model, replicates = analyser.model, lengths["replicate"].values
    # A coordinate with gaps holds whole numbers as floats.
    points = [
        p | {a.name: a.kind(p[a.name]) for a in parameters_of(model.axes, p)} for p in grid.points
    ]
    summary = model.summary(points[0], analyser.record_every)
    replays, runs = analyser.must_replay(summary), groups[GENERATIONS.group][GENERATIONS.name].size
    stored = (groups[v.group].get(v.name) for v in analyser.read_by(summary))
    values_per_run = math.ceil(sum(array.size for array in stored if array is not None) / runs)
    step = max(1, _BATCH_VALUES // values_per_run)
    shape = chunked(grid.shape, 1 if replays else max(1, step // len(replicates)))
    for first in np.unique(np.argwhere(grid.numbers >= 0) // shape, axis=0) * shape:
        box = tuple(map(slice, first, first + shape))
        has_runs = grid.numbers[box] >= 0
        numbers = grid.numbers[box][has_runs].tolist()
        positions = {dim: rising[dim][part] for dim, part in zip(grid.dims, box, strict=True)}
        finished = np.nan_to_num(lengths.values[box][has_runs], nan=NOT_RUN).astype(np.int32)
        whole = _SelectedRuns(analyser, groups, positions, has_runs, finished, replicates)
        constants = [whole.constants(points[numbers[0]])] if replays else []
        sources = [whole.part(start, step) for start in range(0, len(replicates), step)]
        yield [Row(numbers, [points[number] for number in numbers], constants, sources)]


@dataclass(frozen=True)
class _SelectedRuns:
    """The runs in a box of a selection's grid, which lies at these ``positions`` in its groups."""

    analyser: Analyser
    groups: Groups
    positions: dict[str, Picks]
    has_runs: NDArray[np.bool_]
    finished: Lengths
    replicates: NDArray[np.int64]
    first_column: int = 0

    def part(self, first: int, count: int) -> "_SelectedRuns":
        """Return some of the replicates."""
        finished, replicates = self.finished[:, first:][:, :count], self.replicates[first:][:count]
        return replace(self, finished=finished, replicates=replicates, first_column=first)

    def read(self, variable: Variable, picks: Sequence[Picks]) -> NDArray[Any]:
        """Return values of all points of the box, over (point, replicate, ...)."""
        others = dict(zip(variable.dims, picks[2:], strict=True))
        return self._by_point(variable, {"replicate": self.first_column + picks[1], **others})

    def constants(self, point: Point) -> Constants:
        """Return the stored constants of a box that has only this point."""
        constants, sizes = {}, self.analyser.model.sizes(point)
        for v in self.analyser.schema.constants:
            (values,) = self._by_point(v, {dim: np.arange(sizes[dim]) for dim in v.dims})
            constants[v.name] = values[~np.isnan(values)].astype(v.dtype).tolist()
        return constants

    def _by_point(self, variable: Variable, picks: dict[str, Picks]) -> NDArray[Any]:
        array = self.groups[variable.group][variable.name]
        labels = {dim.name: dim.coordinate for dim in self.analyser.model.dimensions()}
        labels["generation"] = lambda size: np.arange(size) * self.analyser.record_every
        for dim in variable.dims:
            whole = labels[dim](picks[dim][-1] + 1)
            if dim not in array.dims or not np.array_equal(array[dim][: len(whole)], whole):
                raise InputError(f"The analyses need every {dim}. Select along it in their result.")
        index = {dim: as_slice(some) for dim, some in picks.items()} | self.positions
        values = array.variable.isel(index, missing_dims="ignore").compute(scheduler="sync")
        sizes = {dim: len(some) for dim, some in (self.positions | picks).items()}
        return spread(values, sizes)[self.has_runs]

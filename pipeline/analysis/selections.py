"""The analyses, on a store that is still filling or on any selection of one."""

import json
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ..cancellation import check_cancelled
from ..coordinates import selectable
from ..errors import DamageError, InputError
from ..execution.executors import Threads, using_threads
from ..model import Constants, Model, Point, Variable
from ..planning.migration import current_constants
from ..spelling import match_keys
from ..store.files import Location
from ..store.grid import Grid
from ..store.layout import GENERATIONS, LAST_GENERATION, Schema
from ..store.ledger import Ledger
from ..sweeps.sweep import parse_model
from .fold import Fold, Summaries
from .point_table import spread
from .summarise import Groups, assemble, summarise
from .tables import SummaryTables

_BATCH_VALUES = 2**21


def _announce_replay(schema: Schema, model: Model) -> None:
    if not schema.suits(model):
        print(
            "Replaying the runs, since the store lacks variables that the analyses need. "
            "`epochal run` on its sweep brings it up to date for good.",
            file=sys.stderr,
        )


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
        model = _model_with(ledger.sweep, settings)
        _announce_replay(ledger.schema, model)
        try:
            return ledger, summarise(ledger, model, Threads())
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
    table = json.loads(tree.attrs["sweep"])
    schema, model = Schema.from_json(json.loads(tree.attrs["schema"])), _model_with(table, settings)
    _announce_replay(schema, model)
    lengths = tree["runs"].to_dataset()[GENERATIONS.name].compute(scheduler="sync")
    if dropped := [name for name in schema.parameters if name not in lengths.coords]:
        raise InputError(f"The selection no longer says its {dropped[0]}. Leave out drop=True.")
    if not lengths.size:
        raise InputError("The selection holds no run.")
    lengths = lengths.expand_dims([name for name in schema.axes if name not in lengths.dims])
    for name in schema.axes:
        lengths = lengths.isel({name: np.unique(lengths[name], return_index=True)[1]})
    values = {name: lengths[name].values.tolist() for name in schema.axes}
    has_runs = lengths.notnull().transpose(*schema.axes, ...).values
    has_runs = has_runs.reshape(*map(len, values.values()), -1).any(axis=-1)
    complete = _completion(schema, lengths)
    # Without any runs, one cell still shows which parameters there are.
    places = np.argwhere(has_runs).tolist() or [[0] * has_runs.ndim]
    cells = ({n: values[n][i] for n, i in zip(values, place, strict=True)} for place in places)
    grid, summaries = Grid(values, list(map(complete, cells))), list[Summaries]()
    if has_runs.any():
        summarise_point = partial(_summarise_point, model, schema, table, tree)
        summaries = Threads().map(summarise_point, grid.points)
    coordinates = grid.coordinates(schema.parameters, grid.derived(schema.parameters, complete))
    tables = SummaryTables(model, len(grid.points))
    for number, summary in enumerate(summaries):
        tables.add(summary._replace(numbers=np.array([number])))
    groups = assemble(model, grid, coordinates, tables, table["record_every"])
    return groups | dict(model.combine(groups))


def _completion(schema: Schema, lengths: xr.DataArray) -> Callable[[Point], Point]:
    """Return what gives the point in any cell of a selection's grid, by its coordinates."""
    sizes = {name: lengths.sizes[name] for name in schema.axes}
    columns = {n: spread(lengths[n].variable.to_base_variable(), sizes) for n in schema.parameters}
    places = {n: {value: i for i, value in enumerate(lengths[n].values.tolist())} for n in sizes}

    def complete(values: Point) -> Point:
        place = tuple(places[name][values[name]] for name in sizes)
        return {name: column.item(place) for name, column in columns.items()}

    return complete


def _summarise_point(
    model: Model, schema: Schema, table: dict[str, Any], tree: xr.DataTree, point: Point
) -> Summaries:
    def select(variable: Variable) -> xr.DataArray:
        array = tree[variable.group].to_dataset()[variable.name]
        return array.sel({dim: point[dim] for dim in schema.axes if dim in array.dims})

    def of_runs(variable: Variable) -> xr.DataArray:
        array = select(variable)
        return array if "replicate" in array.dims else array.expand_dims("replicate")

    # A coordinate with gaps holds whole numbers as floats.
    point = point | {axis.name: axis.kind(point[axis.name]) for axis in model.parameters(point)}
    every, lengths = table["record_every"], of_runs(GENERATIONS).compute(scheduler="sync")
    fold = Fold(model, [point], every)
    if not schema.suits(model):
        stored: Constants = {}
        for v in schema.constants:
            _check_whole(model, point, v, select(v), every, 0)
            stored[v.name] = select(v).dropna(v.dims[0]).values.astype(v.dtype).tolist()
        constants = current_constants(model, schema, point, stored)
        fold.replay(constants, table["seed"], lengths["replicate"].values, lengths.values)
        return fold.result()
    arrays, samples = {}, 0
    if any(variable.is_trace for variable in fold.variables):
        samples = int(of_runs(LAST_GENERATION).compute(scheduler="sync").max()) // every + 1
    for variable in fold.variables:
        array = lengths if variable is GENERATIONS else of_runs(variable)
        _check_whole(model, point, variable, array, every, samples)
        if variable.is_trace:
            kept = model.summarised_samples(samples)
            array = array.isel(generation=slice(samples) if len(kept) == samples else list(kept))
        arrays[variable] = array.variable.transpose("replicate", *variable.dims)
    step = max(1, _BATCH_VALUES * lengths.size // max(1, sum(a.size for a in arrays.values())))
    for first in range(0, lengths.size, step):
        check_cancelled()
        parts = {v: array[first : first + step] for v, array in arrays.items()}
        fold.add({v: part.compute(scheduler="sync").values[None] for v, part in parts.items()})
    return fold.result()


def _check_whole(
    model: Model, point: Point, variable: Variable, array: xr.DataArray, every: int, samples: int
) -> None:
    sizes = {**model.sizes(point), "generation": samples}
    labels = {dim.name: dim.coordinate for dim in model.dimensions()}
    labels["generation"] = lambda size: np.arange(size) * every
    for dim in variable.dims:
        whole = labels[dim](sizes[dim])
        if dim not in array.dims or not np.array_equal(array[dim][: len(whole)], whole):
            raise InputError(f"The analyses need every {dim}. Select along it in their result.")

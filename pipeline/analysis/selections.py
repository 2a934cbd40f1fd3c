"""The analyses, on a store that is still filling or on any selection of one."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..cancellation import check_cancelled
from ..coordinates import selectable
from ..errors import DamageError, InputError
from ..execution.executors import Threads, using_threads
from ..model import Model, Point, Variable
from ..planning.migration import current_constants
from ..spelling import match_keys
from ..store.arrays import chunked
from ..store.files import Location
from ..store.grid import Grid
from ..store.layout import GENERATIONS, LAST_GENERATION, Schema
from ..store.ledger import Ledger
from ..sweeps.sweep import parse_model
from .fold import Fold, Folds, longest_only, read_by
from .point_table import spread
from .summarise import Groups, assemble, summarise
from .tables import Block, SummaryTables, in_blocks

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
    # Only the last sweep has the question, and only the enclosing one has every landscape.
    table = json.loads(tree.attrs["recipe"])[-1] | json.loads(tree.attrs["sweep"])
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
    grid = Grid(values, list(map(complete, cells)))
    coordinates = grid.coordinates(schema.parameters, grid.derived(schema.parameters, complete))
    tables = SummaryTables(model, len(grid.points))
    if has_runs.any():
        selection = _Selection(model, schema, table, tree, grid)
        Threads().each(selection.summarise, selection.parts(), tables.add)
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


class _Selection:
    """The runs in a selection of a tree, which are read a part of its grid at a time."""

    def __init__(
        self, model: Model, schema: Schema, table: dict[str, Any], tree: xr.DataTree, grid: Grid
    ) -> None:
        self._model, self._schema, self._grid = model, schema, grid
        self._every, self._seed = table["record_every"], table["seed"]
        self._groups = {name: group.to_dataset() for name, group in tree.children.items()}
        # A coordinate with gaps holds whole numbers as floats.
        self._points = [
            point | {axis.name: axis.kind(point[axis.name]) for axis in model.parameters(point)}
            for point in grid.points
        ]

    def parts(self) -> Iterator[tuple[slice, ...]]:
        """Yield the parts of the grid that have runs. Each is one cell, or has few values."""
        most = 1
        if self._schema.suits(self._model):
            read = read_by(self._model.summary(self._points[0], self._every), self._model)
            cell = (slice(1),) * len(self._grid.dims)
            most = _BATCH_VALUES // sum(self._select(variable, cell).size for variable in read)
        shape = chunked(self._grid.shape, max(most, 1))
        for first in np.unique(np.argwhere(self._grid.numbers >= 0) // shape, axis=0) * shape:
            yield tuple(map(slice, first, first + shape))

    def _select(self, variable: Variable, part: tuple[slice, ...]) -> xr.DataArray:
        """Return a variable over a part of the grid, with every dimension of that."""
        array, grid = self._groups[variable.group][variable.name], self._grid
        dims = [*grid.dims, *["replicate"] * (variable not in self._schema.constants)]
        array = array.expand_dims([dim for dim in dims if dim not in array.dims])
        # The selection can have its values in any order, and some of them twice.
        rising = {dim: np.unique(array[dim], return_index=True)[1] for dim in grid.dims}
        picks = {dim: rising[dim][places] for dim, places in zip(grid.dims, part, strict=True)}
        return array.isel(picks).transpose(*dims, ...)

    def summarise(self, part: tuple[slice, ...]) -> list[Block]:
        """Return the summaries of the points in a part of the grid."""
        model, every, cells = self._model, self._every, self._grid.numbers[part]
        numbers = cells[cells >= 0].tolist()
        points = [self._points[number] for number in numbers]

        def by_point(array: xr.DataArray) -> NDArray[Any]:
            return np.asarray(array.variable.compute(scheduler="sync"))[cells >= 0]

        lengths = self._select(GENERATIONS, part).compute(scheduler="sync")
        if not self._schema.suits(model):
            fold, stored = Fold(model, points, every), {}
            for v in self._schema.constants:
                _check_whole(
                    model, model.sizes(points[0]), v, array := self._select(v, part), every
                )
                (values,) = by_point(array)
                stored[v.name] = values[~np.isnan(values)].astype(v.dtype).tolist()
            constants = current_constants(model, self._schema, points[0], stored)
            counted = longest_only(by_point(lengths))[0]
            fold.replay(constants, self._seed, lengths["replicate"].values, counted)
            return list(in_blocks(model, [fold.result(numbers)]))
        folds = Folds(model, points, every, by_point(lengths))
        arrays, samples = {}, 0
        if any(variable.is_trace for variable in folds.variables):
            samples = int(np.nanmax(by_point(self._select(LAST_GENERATION, part)))) // every + 1
        for variable in folds.variables:
            array = lengths if variable is GENERATIONS else self._select(variable, part)
            _check_whole(model, {**folds.sizes, "generation": samples}, variable, array, every)
            if variable.is_trace:
                kept = model.summarised_samples(samples)
                array = array.isel(
                    generation=slice(samples) if len(kept) == samples else list(kept)
                )
            arrays[variable] = array.transpose(..., *variable.dims)
        runs = lengths.sizes["replicate"]
        step = max(1, _BATCH_VALUES * runs // max(1, sum(a.size for a in arrays.values())))
        for first in range(0, runs, step):
            check_cancelled()
            some = {"replicate": slice(first, first + step)}
            folds.add({variable: by_point(array.isel(some)) for variable, array in arrays.items()})
        return list(in_blocks(model, folds.results(numbers)))


def _check_whole(
    model: Model, sizes: Mapping[str, int], variable: Variable, array: xr.DataArray, every: int
) -> None:
    labels = {dim.name: dim.coordinate for dim in model.dimensions()}
    labels["generation"] = lambda size: np.arange(size) * every
    for dim in variable.dims:
        whole = labels[dim](sizes[dim])
        if dim not in array.dims or not np.array_equal(array[dim][: len(whole)], whole):
            raise InputError(f"The analyses need every {dim}. Select along it in their result.")

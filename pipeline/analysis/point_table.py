"""A selection of one group as NumPy arrays over one list of grid points."""

import json
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..errors import InputError
from ..spelling import format_value
from ..store.grid import is_mostly_empty
from ..store.sparse import at_places, is_lazy

_WITHIN_A_POINT = ("replicate", "generation", "epoch")


def spread(variable: xr.Variable, sizes: Mapping[Any, int]) -> NDArray[Any]:
    """Return the values, broadcast over these dimensions in this order."""
    return np.asarray(variable.set_dims(sizes))  # type: ignore[no-untyped-call]


def grid_dimensions(dataset: xr.Dataset) -> list[str]:
    """Return the dimensions of the grid. They come first, and ``runs`` has no others."""
    variable = dataset["runs"] if "runs" in dataset else next(iter(dataset.data_vars.values()))
    return list(takewhile(lambda dim: dim not in _WITHIN_A_POINT, map(str, variable.dims)))


class PointTable:
    """Variables and parameters over (point, ...), each loaded once, when it is first used."""

    def __init__(
        self, dataset: xr.Dataset, group: str, tree: str = "tree", runs: xr.DataArray | None = None
    ) -> None:
        """List the cells of the grid, or if it is mostly empty only those that have ``runs``.

        A summary has its own ``runs``. ``tree`` is how code under charts refers to the store.
        """
        if "point" in dataset.dims or not dataset.data_vars:
            raise InputError(
                "the selection is not over the grid of a sweep. Take it from a group of "
                "epochal.open(store)."
            )
        if empty := [str(name) for name, size in dataset.sizes.items() if size == 0]:
            raise InputError(f"the selection is empty: it has no value of {empty[0]}.")
        if "epoch" in dataset.coords and "epoch" not in dataset.dims:
            others = [n for n, v in dataset.data_vars.items() if n == "runs" or "bin" in v.dims]
            over_epoch = dataset.drop_vars(others).expand_dims("epoch")
            dataset = dataset.drop_vars("epoch").assign(over_epoch)
        self.dataset, self.group, self._tree = dataset, group, tree
        self.sizes = {name: dataset.sizes[name] for name in grid_dimensions(dataset)}
        self.count = int(np.prod(list(self.sizes.values())))
        self._cells = np.arange(self.count)
        runs = dataset.get("runs") if runs is None else runs
        started = () if runs is None else np.flatnonzero(spread(runs.variable, self.sizes))
        self._is_sparse = is_mostly_empty(self.count, len(started))
        if self._is_sparse:
            self._cells, self.count = np.asarray(started), len(started)
        self.varied = [name for name, size in self.sizes.items() if size > 1]
        self._arrays: dict[str, NDArray[Any]] = {}
        self._viewed: dict[int, int] = {}
        self._of_viewed: dict[str, NDArray[Any]] = {}

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._arrays:
            if name not in self.dataset.variables:
                fix = self.dataset.attrs.get("outdated", f"Select from tree[{self.group!r}].")
                raise InputError(f"the selection has no {name}. {fix}")
            variable = self.dataset.variables[name]
            rest = {dim: size for dim, size in variable.sizes.items() if dim not in self.sizes}
            if self._is_sparse:
                values = at_places(variable, self.place(slice(None)))
            else:
                values = spread(variable, {**self.sizes, **rest})
            self._arrays[name] = values.reshape(self.count, *rest.values())
        return self._arrays[name]

    def expect_views_of(self, indices: Iterable[int]) -> None:
        """Say which points will be viewed, so that their curves are loaded without all others'."""
        self._viewed, self._of_viewed = {index: row for row, index in enumerate(indices)}, {}

    def of_point(self, name: str, index: int) -> Any:
        """Return a variable's values at one point."""
        if name not in self._of_viewed or index not in self._viewed:
            variable = self.dataset.variables.get(name) if index in self._viewed else None
            if variable is None or name in self._arrays or not (self.sizes and is_lazy(variable)):
                return self[name][index]
            self._of_viewed[name] = at_places(variable, self.place(list(self._viewed)))
        return self._of_viewed[name][self._viewed[index]]

    def place(self, index: int | slice | list[int]) -> dict[str, Any]:
        """Return the position of a point, or of several, along each dimension of the grid."""
        positions = np.unravel_index(self._cells[index], (*self.sizes.values(), 1))
        return dict(zip(self.sizes, positions, strict=False))

    @property
    def epochs(self) -> NDArray[np.int64]:
        """Return the epochs in the selection."""
        return self["epoch"][0]  # type: ignore[no-any-return]

    @cached_property
    def parameters(self) -> list[str]:
        """Return the names of the axes and of the parameters that are derived from them."""
        coordinates = self.dataset.coords.items()
        names = (str(name) for name, value in coordinates if set(value.dims) <= set(self.sizes))
        return [name for name in names if name not in _WITHIN_A_POINT]

    def point(self, index: int) -> dict[str, Any]:
        """Return the parameters of one point, as Python values."""
        # A coordinate with gaps holds whole numbers as floats.
        values = {name: self[name].item(index) for name in self.parameters}
        return {n: int(v) if isinstance(v, float) and v % 1 == 0 else v for n, v in values.items()}

    def axis_label(self, name: str) -> str:
        """Return the label of a chart's axis that shows this parameter."""
        meaning = self.dataset.variables[name].attrs.get("long_name", name)
        return name if meaning == name else f"{meaning}, {name}"

    def names(self, name: str) -> list[str]:
        """Return the values of a dimension if they are text, and otherwise nothing."""
        return [value for value in self.dataset[name].values.flat if isinstance(value, str)]

    def positions(self, name: str) -> NDArray[Any]:
        """Return each point's place on a chart's axis: its value, or its number among `names`."""
        names = self.names(name)
        return np.array([names.index(value) for value in self[name]]) if names else self[name]

    def unit(self, name: str) -> str:
        """Return a variable's units for the end of a label, or "" if they would add nothing."""
        units = self.dataset.variables[name].attrs.get("units", "1").replace("^2", "²")
        return "" if units == "1" or units.startswith("fitness") else f" ({units})"

    def label(self, index: int, names: Iterable[str] | None = None) -> str:
        """Return text that tells a point from the others, or gives these of its parameters."""
        names = self.varied if names is None else names
        return ", ".join(f"{name} = {_short(self[name][index])}" for name in names)

    def at(self, index: int, but: Collection[str]) -> str:
        """Return the end of a title, for a chart in which the parameters in ``but`` vary."""
        label = self.label(index, [name for name in self.varied if name not in but])
        return f", at {label}" if label else ""

    @property
    def everything(self) -> str:
        """Return the code that gives the whole group."""
        return f'{self._tree}["{self.group}"].to_dataset()'

    def selection(
        self, index: int, keeping: Collection[str] = (), *, whole_tree: bool = False, **more: int
    ) -> str:
        """Return the code that selects this point, and all of the dimensions in ``keeping``."""
        chosen = {name: self[name][index] for name in self.sizes if name not in keeping} | more
        arguments = ", ".join(f"{name}={_literal(value)}" for name, value in chosen.items())
        source = self._tree if whole_tree else self.everything
        return f"{source}.sel({arguments})"

    def groups(self, names: Iterable[str], among: Iterable[int] | None = None) -> list[list[int]]:
        """Return the points, gathered by their values of these parameters."""
        columns = [self[name].tolist() for name in names]
        found: dict[tuple[float, ...], list[int]] = {}
        for index in range(self.count) if among is None else among:
            found.setdefault(tuple(column[index] for column in columns), []).append(index)
        return list(found.values())

    def indices(self, points: Iterable[Mapping[str, Any]]) -> list[int]:
        """Return the position of each of these points."""
        keys = zip(*(self[name].tolist() for name in self.sizes), strict=True)
        index = {key: position for position, key in enumerate(keys)}
        return [index[tuple(point[name] for name in self.sizes)] for point in points]

    def view(self, where: Mapping[str, Any]) -> "PointView":
        """Return the first point that has these values of some parameters."""
        fits = np.all([self[name] == value for name, value in where.items()], axis=0)
        return PointView(self, int(np.argmax(fits)))

    def require_single(self, but: Collection[str] = ()) -> None:
        """Refuse a selection in which any parameter varies, other than those in ``but``."""
        if several := [name for name in self.varied if name not in but]:
            example = ", ".join(f"{name}={_literal(self[name][0])}" for name in several)
            raise InputError(
                f"the selection has several values of {' and '.join(several)}, but this plot "
                f"shows one. Choose it, as in .sel({example})."
            )


class PointView:
    """One point of a `PointTable`, or the line through it ``along`` one dimension."""

    def __init__(self, table: PointTable, index: int, along: str = "") -> None:
        self.table, self.index, self._along = table, index, along
        self._rows: int | list[int] = index
        if along:
            lines = table.groups(name for name in table.sizes if name != along)
            self._rows = next(line for line in lines if index in line)

    def __getitem__(self, name: str) -> Any:
        return (
            self.table[name][self._rows] if self._along else self.table.of_point(name, self.index)
        )

    def limits(self, name: str, part: Any = ()) -> tuple[Any, Any, Any]:
        """Return an estimate with its lower and upper limits, or this part of each."""
        return self[name][part], self[f"{name}_low"][part], self[f"{name}_high"][part]

    @property
    def selection(self) -> str:
        """Return the code that selects this view."""
        return self.table.selection(self.index, [self._along])

    def code(self, *names: str) -> str:
        """Return the line that gives these variables of this view."""
        return f"data = {self.selection}[{json.dumps(names)}]"


def code(
    selection: str,
    variables: Iterable[str],
    plot: str,
    arguments: str = "",
    data: str = "selection",
    then: Iterable[str] = (),
) -> str:
    """Return the lines that give a chart's numbers, and draw it. ``then`` work on ``data``."""
    lines = [f"selection = {selection}", f"data = {data}[{json.dumps(list(variables))}]", *then]
    return "\n".join([*lines, f"ax = epochal.plot.{plot}(selection{arguments})"])


def and_limits(name: str) -> list[str]:
    """Return the name of a measurement and those of its limits."""
    return [name, f"{name}_low", f"{name}_high"]


def _literal(value: Any) -> str:
    return json.dumps(value) if isinstance(value, str) else format_value(value)


def _short(value: Any) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,}" if isinstance(value, np.integer) else f"{value:.4g}"

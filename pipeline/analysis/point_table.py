"""A selection of one group as NumPy arrays over one list of grid points."""

import json
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...errors import InputError
from ..spelling import format_value
from ..store.grid import is_mostly_empty
from ..store.sparse import at_places, is_lazy


def spread(variable: xr.Variable, sizes: Mapping[Any, int]) -> NDArray[Any]:
    """Return the values, broadcast over these dimensions in this order."""
    return np.asarray(variable.set_dims(sizes))  # type: ignore[no-untyped-call]


def grid_dimensions(dataset: xr.Dataset) -> list[str]:
    """Return the dimensions of the grid, which in a summary are those of its variable ``runs``.

    Otherwise they are those before ``replicate``, or without that all but the last.
    """
    if "runs" in dataset:
        return list(map(str, dataset["runs"].dims))
    dims = list(map(str, next(iter(dataset.data_vars.values())).dims))
    return dims[: dims.index("replicate") if "replicate" in dims else -1]


class PointTable:
    """Variables and parameters over (point, ...), each loaded once, when it is first used.

    ``sizes`` are those of the grid, and ``inner_sizes`` those of each variable's other dimensions.
    """

    def __init__(self, dataset: xr.Dataset, group: str, runs: xr.DataArray | None = None) -> None:
        """List the cells of the grid, or if it is mostly empty only those that have ``runs``.

        A summary has its own ``runs``.
        """
        if not dataset.data_vars:
            raise InputError("the selection has no variables. Take it from epochal.open(store).")
        if empty := [str(name) for name, size in dataset.sizes.items() if size == 0]:
            raise InputError(f"the selection is empty: it has no value of {empty[0]}.")
        self.dataset, self.group = dataset, group
        self.data_names = set(map(str, dataset.data_vars))
        self.variables = {str(name): dataset[name].variable for name in dataset.dims}
        self.variables |= {str(name): variable for name, variable in dataset.variables.items()}
        self.sizes = {name: dataset.sizes[name] for name in grid_dimensions(dataset)}
        self.inner_sizes = {
            name: {str(dim): size for dim, size in variable.sizes.items() if dim not in self.sizes}
            for name, variable in self.variables.items()
        }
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
            if name not in self.variables:
                fix = self.dataset.attrs.get("outdated", f"Select from tree[{self.group!r}].")
                raise InputError(f"the selection has no {name}. {fix}")
            variable, inner = self.variables[name], self.inner_sizes[name]
            if self._is_sparse:
                values = at_places(variable, self.place(slice(None)))
            else:
                values = spread(variable, {**self.sizes, **inner})
            self._arrays[name] = values.reshape(self.count, *inner.values())
        return self._arrays[name]

    def expect_views_of(self, indices: Iterable[int]) -> None:
        """Say which points will be viewed, so that their curves are loaded without all others'."""
        self._viewed, self._of_viewed = {index: row for row, index in enumerate(indices)}, {}

    def of_point(self, name: str, index: int) -> Any:
        """Return a variable's values at one point."""
        if name not in self._of_viewed or index not in self._viewed:
            variable = self.variables.get(name) if index in self._viewed else None
            if variable is None or name in self._arrays or not (self.sizes and is_lazy(variable)):
                return self[name][index]
            self._of_viewed[name] = at_places(variable, self.place(list(self._viewed)))
        return self._of_viewed[name][self._viewed[index]]

    def place(self, index: int | slice | list[int]) -> dict[str, Any]:
        """Return the position of a point, or of several, along each dimension of the grid."""
        positions = np.unravel_index(self._cells[index], (*self.sizes.values(), 1))
        return dict(zip(self.sizes, positions, strict=False))

    @cached_property
    def parameters(self) -> list[str]:
        """Return the names of the axes and of the parameters that are derived from them."""
        coordinates = self.dataset.coords.items()
        return [str(name) for name, value in coordinates if set(value.dims) <= set(self.sizes)]

    def point(self, index: int) -> dict[str, Any]:
        """Return the parameters of one point, as Python values."""
        # A coordinate with gaps holds whole numbers as floats.
        values = {name: self[name].item(index) for name in self.parameters}
        return {n: int(v) if isinstance(v, float) and v % 1 == 0 else v for n, v in values.items()}

    def meaning(self, name: str) -> str:
        """Return a variable's ``long_name`` up to its first colon, or else its name."""
        return str(self.variables[name].attrs.get("long_name", name)).partition(":")[0]

    def axis_label(self, name: str) -> str:
        """Return the label of a chart's axis that shows this coordinate."""
        meaning = self.meaning(name)
        return meaning if name in meaning.replace(",", " ").split() else f"{meaning}, {name}"

    def names(self, name: str) -> list[str]:
        """Return the distinct values of a coordinate if they are text, and otherwise nothing."""
        values = self.variables[name].values.ravel().tolist()
        return list(dict.fromkeys(value for value in values if isinstance(value, str)))

    def with_unit(self, label: str, name: str) -> str:
        """Return a label followed by a variable's units, unless they would add nothing."""
        units = self.variables[name].attrs.get("units", "1").replace("^2", "²")
        return label if units == "1" or units.rstrip("²") in label else f"{label} ({units})"

    def label(self, index: int, names: Iterable[str] | None = None) -> str:
        """Return text that tells a point from the others, or gives these of its parameters."""
        names = self.varied if names is None else names
        return short_label({name: self[name][index] for name in names})

    def at(self, index: int, but: Collection[str]) -> str:
        """Return the end of a title, for a chart in which the parameters in ``but`` vary."""
        label = self.label(index, [name for name in self.varied if name not in but])
        return f", at {label}" if label else ""

    def selection(
        self, index: int, keeping: Collection[str] = (), *, whole_tree: bool = False, **more: Any
    ) -> str:
        """Return the code that selects this point, and all of the dimensions in ``keeping``."""
        chosen = {name: self[name][index] for name in self.sizes if name not in keeping} | more
        arguments = ", ".join(f"{name}={_literal(value)}" for name, value in chosen.items())
        source = "tree" if whole_tree else f'tree["{self.group}"].to_dataset()'
        return f"{source}.sel({arguments})" if arguments else source

    def groups(self, names: Iterable[str], among: Iterable[int] | None = None) -> list[list[int]]:
        """Return the points, gathered by their values of these parameters."""
        columns = [self[name].tolist() for name in names]
        found: dict[tuple[float, ...], list[int]] = {}
        for index in range(self.count) if among is None else among:
            found.setdefault(tuple(column[index] for column in columns), []).append(index)
        return list(found.values())

    def line(self, index: int, along: str) -> list[int]:
        """Return the points that differ from this one in one dimension alone, and itself."""
        lines = self.groups(name for name in self.sizes if name != along)
        return next(line for line in lines if index in line)

    def indices(self, points: Iterable[Mapping[str, Any]]) -> list[int]:
        """Return the position of each of these points."""
        keys = zip(*(self[name].tolist() for name in self.sizes), strict=True)
        index = {key: position for position, key in enumerate(keys)}
        return [index[tuple(point[name] for name in self.sizes)] for point in points]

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
        self._rows = table.line(index, along) if along else index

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

    def program(self, plot: str, names: list[str], *then: str, **more: Any) -> str:
        """Return the lines that give these variables, ``then`` work on them, and call a plot."""
        lines = [f"selection = {self.table.selection(self.index, **more)}"]
        lines += [f"data = selection[{json.dumps(names)}]", *then]
        return "\n".join([*lines, f"ax = epochal.plot.{plot}(selection)"])


def and_limits(name: str) -> list[str]:
    """Return the name of a measurement and those of its limits."""
    return [name, f"{name}_low", f"{name}_high"]


def _literal(value: Any) -> str:
    return json.dumps(value) if isinstance(value, str) else format_value(value)


def short_label(values: Mapping[str, Any]) -> str:
    """Write parameters briefly for a title or a legend, as in "M = 1,000, q = 0.003162"."""
    return ", ".join(f"{name} = {_short(value)}" for name, value in values.items())


def _short(value: Any) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if 1000 <= value < 1e15 and value % 1 == 0 else f"{value:.4g}"

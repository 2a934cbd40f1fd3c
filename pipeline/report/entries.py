"""The values behind one chart or table, and the code that gives them to a reader."""

import json
from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import xarray as xr

from ..analysis.point_table import PointTable


def quantities(dataset: xr.Dataset | xr.DataTree) -> list[str]:
    """Return the variables that have limits."""
    names = list(map(str, dataset.data_vars))
    return [name for name in names if {f"{name}_low", f"{name}_high"} <= set(names)]


class Entries:
    """Some entries of a variable, as a flat list. ``entries[name]`` gives any variable there.

    Attributes
    ----------
    points
        The grid point of each entry.
    dims
        The dimensions that the entries were taken along.
    """

    def __init__(
        self,
        table: PointTable,
        name: str,
        points: Sequence[int] | None = None,
        *,
        also: Sequence[PointTable] = (),
        **at: int,
    ) -> None:
        """Take a variable at these points, and at the positions ``at`` or else all along the rest.

        A variable that ``table`` lacks is looked for in ``also``: other groups over the same grid.
        """
        count, *sizes = table[name].shape
        inner = dict(zip(table.inner_sizes[name], sizes, strict=True))
        chosen = np.arange(count) if points is None else np.asarray(points)
        ranges = [[at[dim]] if dim in at else range(size) for dim, size in inner.items()]
        self.points, *positions = map(np.ravel, np.meshgrid(chosen, *ranges, indexing="ij"))
        self.table, self._positions = table, dict(zip(inner, positions, strict=True))
        kept = [dim for dim in table.varied if (table[dim][chosen] != table[dim][chosen[0]]).any()]
        self.dims = [*(dim for dim in inner if dim not in at), *kept]
        labels = {dim: table[dim][0, position] for dim, position in at.items()}
        self._sources = {each: each.selection(chosen[0], kept, **labels) for each in (table, *also)}
        self._tables = {key: each for each in reversed(self._sources) for key in each.variables}
        self._read: dict[PointTable, dict[str, None]] = {each: {} for each in self._sources}
        self._read[table]["runs"] = None  # its dimensions tell a plot which are the grid's

    def __len__(self) -> int:
        return len(self.points)

    def __contains__(self, name: str) -> bool:
        table = self._tables.get(name)
        return table is not None and table.inner_sizes[name].keys() <= self._positions.keys()

    def __getitem__(self, name: str) -> Any:
        table = self._tables.get(name, self.table)
        self._read[table][name] = None
        return table[name][self.points, *map(self._positions.__getitem__, table.inner_sizes[name])]

    def where(self, index: Any) -> "Entries":
        """Return the entries that a NumPy index picks. `code` covers what is read of them too."""
        part = copy(self)
        part.points = self.points[index]
        part._positions = {dim: positions[index] for dim, positions in self._positions.items()}
        return part

    def split(self, names: Sequence[str]) -> list["Entries"]:
        """Return the entries, gathered by their values of these coordinates."""
        found: dict[tuple[Any, ...], list[int]] = {}
        for index, key in enumerate(zip(*(self[name].tolist() for name in names), strict=True)):
            found.setdefault(key, []).append(index)
        return list(map(self.where, found.values())) if names else [self]

    def count(self, name: str) -> int:
        """Return the number of distinct values of a coordinate."""
        return len(set(self[name].tolist()))

    def limits(self, name: str) -> tuple[Any, Any, Any]:
        """Return an estimate and its limits. Where it is flagged as a lower bound, it is NaN.

        The bound then stands in the place of the lower limit.
        """
        value, low, high = self[name], self[f"{name}_low"], self[f"{name}_high"]
        for flag in (f"{name}_is_lower_bound", "is_lower_bound"):
            if flag in self:
                is_bound = (self[flag] == 1) & np.isinf(high) & np.isfinite(value)
                return np.where(is_bound, np.nan, value), np.where(is_bound, value, low), high
        return value, low, high

    def is_measured(self, name: str) -> Any:
        """Return where a quantity has an estimate or a lower bound."""
        value, low, high = self.limits(name)
        return np.isfinite(value) | (np.isfinite(low) & (low != 0) & np.isinf(high))

    def get(self, name: str, default: float = np.nan) -> Any:
        """Return a variable, or the default at every entry if there is none of this name."""
        return self[name] if name in self else np.full(len(self), default)

    @property
    def coordinates(self) -> list[str]:
        """Return the names of the coordinates that have one value at each entry."""
        return [name for name in map(str, self.table.dataset.coords) if name in self]

    @property
    def selection(self) -> str:
        """Return the code that selects the entries from their group."""
        return self._sources[self.table]

    def code(self, *others: "Entries") -> str:
        """Return the code that leaves in ``data`` all that was read of these and other entries."""
        first, *rest = (
            f"{entries._sources[table]}[{json.dumps(names)}]"
            for entries in (self, *others)
            for table, read in entries._read.items()
            if (names := [name for name in read if name in table.data_names])
        )
        return "\n".join([f"data = {first}", *(f"data = data.assign({part})" for part in rest)])

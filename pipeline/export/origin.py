"""Read what a store says of itself, which is all that an export needs to know of its model."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from ..coordinates import ParameterIndex
from ..store.grid import Derived, laid_out
from ..store.layout import Schema


@dataclass(frozen=True)
class Origin:
    """Holds a sweep that would make all of a store, the store's schema, and its points' sizes."""

    sweep: Mapping[str, Any]
    schema: Schema
    extents: Derived
    grid: Mapping[str, list[Any]]
    points: list[int] | None
    """The flat position of each point, if the grid is mostly empty."""

    @classmethod
    def of(cls, attrs: Mapping[str, Any]) -> Self | None:
        """Return what the attributes of a tree's root say, or None if it is not from a store."""
        if "extents" not in attrs:
            return None
        keys = "sweep", "schema", "extents", "grid", "points"
        sweep, schema, *others = (json.loads(attrs.get(key, "null")) for key in keys)
        return cls(sweep, Schema.from_json(schema), *others)

    def extents_at(
        self, coordinates: Mapping[Any, xr.Variable]
    ) -> dict[str, tuple[xr.Variable, xr.Variable]]:
        """Return, by dimension, the position of each label and how many labels each point has."""
        found = {}
        for dim in self.schema.dimensions:
            if dim.name not in coordinates or dim.name not in self.extents:
                continue
            axes, sizes = self.extents[dim.name]
            counts = np.nan_to_num(laid_out(sizes).astype(float)).astype(int)
            if (extent := self._selected(xr.Variable(axes, counts), coordinates)) is not None:
                labels, most = coordinates[dim.name], int(extent.values.max())
                position = pd.Index(dim.coordinate(most)).get_indexer(labels.values.ravel())
                position = np.where(position < 0, most, position).reshape(labels.shape)
                found[dim.name] = xr.Variable(labels.dims, position), extent
        return found

    def wanted(self, coordinates: Mapping[Any, xr.Variable]) -> xr.Variable:
        """Return which cells to export: all, or in a grid that is mostly empty only its points."""
        everything = xr.Variable((), True)
        if self.points is None:
            return everything
        has_point = np.zeros([len(values) for values in self.grid.values()], bool)
        has_point.flat[self.points] = True
        selected = self._selected(xr.Variable(tuple(self.grid), has_point), coordinates)
        return everything if selected is None else selected

    def _selected(
        self, whole: xr.Variable, coordinates: Mapping[Any, xr.Variable]
    ) -> xr.Variable | None:
        """Return the part of an array over the store's grid that has these coordinates."""
        places = {}
        for axis in map(str, whole.dims):
            if (labels := coordinates.get(axis)) is None:  # selected with drop=True
                return None
            found = ParameterIndex(self.grid[axis]).get_indexer(labels.values.ravel())
            if (found < 0).any():
                return None
            places[axis] = xr.Variable(labels.dims, found.reshape(labels.shape))
        return whole.isel(places)

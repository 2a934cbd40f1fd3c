"""Analyse the lines of points along one dimension, without the empty cells of the grid."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from ..store.grid import is_mostly_empty
from ..store.sparse import over_grid


def by_line(
    summary: xr.Dataset, along: str, reduce: Callable[[xr.Dataset, str], xr.Dataset]
) -> xr.Dataset:
    """Return what ``reduce`` makes of a summary and of the dimension that it is to remove.

    Where the grid is mostly empty, it gets only the lines that have runs, along one dimension,
    and of each line only its points. A short line is filled up with its last place, without runs.
    """
    runs = summary["runs"].transpose(..., along)
    others, has_runs = runs.dims[:-1], runs.values > 0
    # A selection from such a grid can be small, and still lack derived values in its empty cells.
    has_gaps = any(v.isnull().any() for v in summary.coords.values() if along in v.dims)
    if not (is_mostly_empty(has_runs.size, int(has_runs.sum())) or (has_gaps and has_runs.any())):
        return reduce(summary, along)
    is_used = np.asarray(has_runs.any(axis=-1))
    counts = has_runs[is_used].sum(axis=1, keepdims=True)
    slots = np.arange(counts.max())
    places = np.argsort(~has_runs[is_used], axis=1, kind="stable")
    places = np.take_along_axis(places, np.minimum(slots, counts - 1), axis=1)
    picks = {dim: xr.Variable("line", np.argwhere(is_used)[:, i]) for i, dim in enumerate(others)}
    lines = summary.isel(picks | {along: xr.Variable(("line", "place"), places)}).compute()
    found = reduce(lines.where(xr.DataArray(slots < counts, dims=("line", "place"))), "place")

    numbers = np.where(is_used, np.cumsum(is_used).reshape(is_used.shape) - 1, -1)
    content = {
        name: over_grid(numbers, v.values).variable((*others, *v.dims[1:]), v.attrs)
        for name, v in found.data_vars.items()
    }
    content["runs"] = xr.Variable(others, runs.values.sum(axis=-1), found["runs"].attrs)
    coordinates = {name: v for name, v in summary.coords.items() if along not in v.dims}
    return xr.Dataset(content, coordinates, found.attrs)

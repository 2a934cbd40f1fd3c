"""The ratio of a quantity between two selections, with limits and a test."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ...sim.epochs.rule import Outcome
from ..analysis.point_table import spread
from ..analysis.selected import selected_group
from ..analysis.selections import analyse
from ..analysis.statistics.comparison import Comparison, from_counts, from_limits, log_rank
from ..analysis.statistics.intervals import Estimate
from ..coordinates import selectable
from ..errors import InputError
from ..spelling import match_name, short_repr
from ..store.view import announce_outdated

Selection = xr.DataTree | xr.Dataset

PER_EVENT = ("mean_time", "pooled_mean_time", "expected_evaluations")
"""The quantities that have no value, and Poisson's lower limit, where no event was seen."""
WAITS = ("mean_duration", "mean_first_hit", "mean_arrival")
"""The means of one wait for each run, which may be censored."""


def compare(a: Selection, b: Selection, quantity: str) -> xr.Dataset:
    """Return the ratio of a quantity between two selections, with 95% limits and a p-value.

    Parameters
    ----------
    a, b
        Selections of the tree of `epochal.open` or of one of its summary groups, or results of
        `epochal.loss_time` or `epochal.critical_q`. They must rest on different runs. Along a
        dimension that both have, they are compared at the values that both have. Any other
        dimension is broadcast, and so is one with a single value that the other side lacks.
    quantity
        Any variable that has limits, such as "critical_q", "mean_duration" or "success_rate".

    Returns
    -------
    xarray.Dataset
        ``ratio`` (a over b), ``ratio_low``, ``ratio_high``, and the two-sided ``p_value`` of a
        ratio of 1. Where one side is only a bound, ``ratio`` is NaN and a limit is 0 or infinite.
        The p-value then comes from the counts of events, or from the log-rank test of the censored
        waits if both selections are trees. Otherwise it is NaN.

    Examples
    --------
    >>> import epochal
    >>> times = epochal.loss_time(N=3, K=6, q=0.02, M=[20, 40], epoch=3)
    >>> bool(compare(times.sel(M=40), times.sel(M=20), "mean_time")["ratio_low"] > 1)
    True
    """
    (name, first), (_, second) = _estimates(a, quantity, "a"), _estimates(b, quantity, "b")
    first, second = _aligned(first, second)
    like = first["value"] + second["value"]  # without the coordinates on which the two differ

    def parts(side: xr.Dataset) -> Estimate:
        return Estimate(*(spread(side.variables[part], like.sizes) for part in Estimate._fields))

    found = compare_estimates(name, parts(first), parts(second))
    if name in WAITS and _has_runs(a) and _has_runs(b):
        untested = np.isnan(found.p_value) & ~np.isnan(found.ratio_low)
        for place in np.argwhere(untested).tolist():
            at = {dim: like[dim].values[i] for dim, i in zip(like.dims, place, strict=True)}
            waits = (waits_of(_runs_at(tree, at, name), name) for tree in (a, b))
            found.p_value[tuple(place)] = log_rank(*next(waits), *next(waits))
    meanings = {
        "ratio": f"{name} of a over that of b",
        "ratio_low": "lower 95% limit of ratio",
        "ratio_high": "upper 95% limit of ratio",
        "p_value": f"chance of so large a difference in {name} if there is none",
    }
    content = {
        key: (like.dims, values, {"long_name": meanings[key], "units": "1"})
        for key, values in found._asdict().items()
    }
    return selectable(xr.Dataset(content, like.coords, {"quantity": name}))


def compare_estimates(name: str, a: Estimate, b: Estimate) -> Comparison:
    """Compare two estimates of the quantity of this name. A value that is a bound must be NaN."""
    found = from_limits(a, b)
    if name not in PER_EVENT:
        return found
    has_no_event = np.isnan(a.value + b.value) & np.isfinite(a.low + b.low)
    return found.otherwise(from_counts(a, b), where=has_no_event)


def bound_flag(name: str) -> str:
    """Return the variable that says where a quantity is only a lower bound, if it has one."""
    return "is_lower_bound" if name == "mean_duration" else f"{name}_is_lower_bound"


def waits_of(runs: Mapping[str, Any], name: str) -> tuple[Any, Any]:
    """Return each run's wait for one of `WAITS`, or NaN, and whether it is censored.

    A stop rule does not cut a wait short at random, so where one did, no wait is usable.
    """
    if name == "mean_duration":
        waits = np.where(runs["duration"] > 0, runs["duration"], np.nan)
        return waits, runs["outcome"] == Outcome.CENSORED.value
    ended = runs["first_hit" if name == "mean_first_hit" else "start"]
    waits, censored = np.fmin(ended, runs["last_generation"]), np.isnan(ended)
    return waits + (np.nan if (censored & (runs["stopped"] == 1)).any() else 0), censored


def _has_runs(selection: Selection) -> bool:
    return isinstance(selection, xr.DataTree) and {"runs", "epochs"} <= set(selection.children)


def _runs_at(tree: Any, at: Mapping[Any, Any], name: str) -> dict[str, Any]:
    """Return what `waits_of` needs of the runs that lie behind one entry of a comparison."""

    def read(path: str) -> xr.DataArray:
        array = tree[path]
        own = {dim: at[dim] for dim in array.dims if dim in at and array.sizes[dim] > 1}
        return array.sel(own).compute(scheduler="sync")  # type: ignore[no-any-return]

    paths = ["runs/generations", "runs/last_generation", "runs/stopped", "runs/first_hit"]
    if name == "mean_duration":
        paths[1:] = "epochs/duration", "epochs/outcome"
    arrays = {path.partition("/")[2]: read(path) for path in paths}
    if name == "mean_arrival":
        # A point's last epoch is the last that has an outcome, unless the selection lacks it.
        outcome, start = read("epochs/outcome"), read("epochs/start")
        if "epoch" not in start.dims or start["epoch"][0] != 0:
            raise InputError("mean_arrival needs every epoch. Select none.")
        exists = outcome.notnull().any([dim for dim in outcome.dims if dim != "epoch"])
        arrays["start"] = start.isel(epoch=np.flatnonzero(exists)[-1])
    is_kept = arrays["generations"].notnull().values.ravel()
    return {key: array.values.ravel()[is_kept] for key, array in arrays.items()}


def _with_limits(dataset: xr.Dataset | xr.DataTree) -> list[str]:
    names = set(map(str, dataset.data_vars))
    return sorted(name for name in names if {f"{name}_low", f"{name}_high"} <= names)


def _estimates(selection: Selection, quantity: str, side: str) -> tuple[str, xr.Dataset]:
    """Return a quantity's name, and its value and limits in a selection. A bound is no value."""
    if not isinstance(selection, xr.DataTree | xr.Dataset):
        raise InputError(
            f"{side} is {short_repr(selection)}. Select from epochal.open(store), or from one of "
            "its groups, since the limits are needed too."
        )
    groups: dict[str, Any] = dict(getattr(selection, "children", {})) or {"": selection}
    if "runs" in groups and not any(map(_with_limits, groups.values())):  # an unfinished store
        return _estimates(analyse(selection), quantity, side)
    paths = {f"{group}/{name}": name for group in groups for name in _with_limits(groups[group])}
    if not paths:
        raise InputError(f"{side} has no quantity with limits. Select from a summary group.")
    if not (isinstance(quantity, str) and quantity in paths):
        name = quantity.rpartition("/")[2] if isinstance(quantity, str) else quantity
        name = match_name(name, dict.fromkeys(paths.values()), "quantity")
        quantity, *others = (path for path in paths if paths[path] == name)
        if others:
            raise InputError(f"{name} is in several groups. Write {quantity} or {others[0]}.")
    group, _, name = quantity.partition("/")
    data: Any = selected_group(selection, group) if group else selection  # type: ignore[arg-type]
    announce_outdated(data.attrs)
    value, flag = data[name], bound_flag(name)
    if flag in data.data_vars:
        value = value.where(data[flag] != 1)
    elif name in (*WAITS, "recovery_time"):  # the selection has left the flag out
        value = value.where(np.isfinite(data[f"{name}_high"]))
    limits = {end: data[f"{name}_{end}"] for end in ("low", "high")}
    return name, xr.Dataset({"value": value, **limits}).compute().astype(float)


def _aligned(a: xr.Dataset, b: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset]:
    """Return both at the labels that they share, and without single labels that differ."""
    for dim in [dim for dim in a.dims if dim in b.dims]:
        if len(a.get_index(dim).intersection(b.get_index(dim))):
            continue
        if 1 not in (a.sizes[dim], b.sizes[dim]):
            raise InputError(
                f"a and b have no value of {dim} in common. Select one on each side, as in "
                f".isel({dim}=0)."
            )
        a, b = (side.squeeze(dim) if side.sizes[dim] == 1 else side for side in (a, b))
    return xr.align(a, b, join="inner")

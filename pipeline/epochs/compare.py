"""The ratio of a quantity between two selections, with limits and a test."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ...errors import InputError
from ..analysis.point_table import spread
from ..analysis.selected import selected_group
from ..analysis.selections import analyse
from ..analysis.statistics.comparison import Comparison, from_counts, from_limits, log_rank
from ..analysis.statistics.intervals import Estimate
from ..coordinates import selectable
from ..model import Analysis, Quantity, Variable
from ..model.analysed import analysis_classes
from ..model.variables import GENERATIONS
from ..report.entries import quantities
from ..spelling import match_name, short_repr
from ..store.layout import Schema
from ..store.view import announce_outdated
from .model import EpochModel

Selection = xr.DataTree | xr.Dataset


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
    (declared, first), (_, second) = _estimates(a, quantity, "a"), _estimates(b, quantity, "b")
    name, (first, second) = declared.name, _aligned(first, second)
    like = first["value"] + second["value"]  # without the coordinates on which the two differ

    def parts(side: xr.Dataset) -> Estimate:
        return Estimate(*(spread(side.variables[part], like.sizes) for part in Estimate._fields))

    found = compare_estimates(declared, parts(first), parts(second))
    if declared.waits and _has_runs(a) and _has_runs(b):
        untested = np.isnan(found.p_value) & ~np.isnan(found.ratio_low)
        for place in np.argwhere(untested).tolist():
            at = {dim: like[dim].values[i] for dim, i in zip(like.dims, place, strict=True)}
            waits = (declared.waits(partial(_read, tree, at, declared)) for tree in (a, b))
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


def compare_estimates(quantity: Quantity, a: Estimate, b: Estimate) -> Comparison:
    """Compare two estimates of a quantity. A value that is a bound must be NaN."""
    found = from_limits(a, b)
    if not quantity.per_event:
        return found
    has_no_event = np.isnan(a.value + b.value) & np.isfinite(a.low + b.low)
    return found.otherwise(from_counts(a, b), where=has_no_event)


def declaration(name: str, group: str = "") -> Quantity:
    """Return how an analysis that this process knows declares a quantity, or else the plainest way.

    The name of the ``group`` may be unknown.
    """

    def below(base: type[Analysis]) -> Iterator[type[Analysis]]:
        return (kind for each in base.__subclasses__() for kind in (each, *below(each)))

    for kind in (*analysis_classes(EpochModel), *reversed([*below(Analysis)])):
        for each in kind.variables:
            if isinstance(each, Quantity) and each.name == name and group in ("", kind.group):
                return each
    return Quantity(name, name)


def _has_runs(selection: Selection) -> bool:
    return isinstance(selection, xr.DataTree) and {"runs", "epochs"} <= set(selection.children)


def _read(tree: Any, at: Mapping[Any, Any], quantity: Quantity, name: str) -> Any:
    """Return a per-run variable over (run, ...), for the runs behind one entry of a comparison."""

    def select(variable: Variable) -> Any:
        array = tree[variable.path]
        own = {dim: at[dim] for dim in array.dims if dim in at and array.sizes[dim] > 1}
        return array.sel(own).compute(scheduler="sync")

    stored = Schema.from_json(json.loads(tree.attrs["schema"])).variables
    array = select(variable := next(each for each in stored if each.name == name))
    for dim in (whole := [dim for dim in variable.dims if dim not in quantity.dims]):
        if dim not in array.dims or array[dim][0] != 0:
            raise InputError(f"{quantity.name} needs every {dim}. Select none.")
    values = array.transpose(..., *whole).values.reshape(-1, *(array.sizes[dim] for dim in whole))
    return values[select(GENERATIONS).notnull().values.ravel()]


def _estimates(selection: Selection, quantity: str, side: str) -> tuple[Quantity, xr.Dataset]:
    """Return a quantity, and its value and limits in a selection. A bound is no value."""
    if not isinstance(selection, xr.DataTree | xr.Dataset):
        raise InputError(
            f"{side} is {short_repr(selection)}. Select from epochal.open(store), or from one of "
            "its groups, since the limits are needed too."
        )
    groups: dict[str, Any] = dict(getattr(selection, "children", {})) or {"": selection}
    if "runs" in groups and not any(map(quantities, groups.values())):  # an unfinished store
        return _estimates(analyse(selection), quantity, side)
    paths = {f"{group}/{name}": name for group in groups for name in quantities(groups[group])}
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
    value, declared = data[name], declaration(name, group)
    if (flag := declared.bound_flag or f"{name}_is_lower_bound") in data.data_vars:
        value = value.where(data[flag] != 1)
    elif declared.bound_flag:  # the selection has left the flag out
        value = value.where(np.isfinite(data[f"{name}_high"]))
    limits = {end: data[f"{name}_{end}"] for end in ("low", "high")}
    return declared, xr.Dataset({"value": value, **limits}).compute().astype(float)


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

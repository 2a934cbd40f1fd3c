"""Find what is to be exported: a lazy dataset, with what its store knows about its gaps."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...errors import InputError
from ..analysis.point_table import spread
from ..analysis.selected import selected_group
from ..analysis.selections import summarise_now
from ..axes import meant
from ..model.variables import GENERATIONS, LAST_GENERATION, STOPPED
from ..spelling import TypedText, format_value, match_keys, match_name, short_repr
from ..store import summaries
from ..store.files import Location
from ..store.ledger import Ledger
from ..store.view import run_groups, tree_attrs
from .origin import Origin

Source = Location | xr.DataTree | xr.Dataset | xr.DataArray
Slab = Mapping[Any, slice]

SLAB_VALUES = 2**16
STATUSES = ("not_run", "finished", "stopped")


class Written(NamedTuple):
    """Says what an export wrote, with notes on anything that it left out."""

    content: str
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Extract:
    """Holds the data to export and, if they are of single runs, the store's ``groups`` for them."""

    data: xr.Dataset
    origin: Origin | None = None
    groups: Mapping[str, xr.Dataset] = field(default_factory=dict)

    @property
    def ends(self) -> xr.Dataset | None:
        """Return the variables that say how each run ended, if the data are of single runs."""
        if (runs := self.groups.get(GENERATIONS.group)) is None:
            return None
        return runs[[v.name for v in (GENERATIONS, LAST_GENERATION, STOPPED) if v.name in runs]]

    def at(self, select: Mapping[str, Any]) -> Self:
        """Return the part at these labels."""
        coordinates = self.data.coords
        places: dict[Any, Any] = {}
        for name, wanted in match_keys(select, map(str, coordinates), "name to select by").items():
            coordinate = coordinates[name]
            if coordinate.ndim != 1:
                others = " and ".join(map(str, coordinate.dims or self.data.dims))
                raise InputError(f"{name} is no dimension here. Select by {others}.")
            found = _places(name, coordinate.values, wanted)
            places[coordinate.dims[0]] = np.intersect1d(
                places.get(coordinate.dims[0], found), found
            )
        data = self.data.isel(places)
        if not all(data.sizes.values()):
            raise InputError("The selection is empty. Widen it.")
        groups = {name: g.isel(places, missing_dims="ignore") for name, g in self.groups.items()}
        return replace(self, data=data, groups=groups)

    def restricted_to(self, variables: Sequence[str], over: str | None) -> Self:
        """Return only these variables, or those that fit a table over that dimension."""
        data = self.data
        if variables:
            data = data[[match_name(v, map(str, data.data_vars), "variable") for v in variables]]
        if over is not None:
            dim = match_name(over, map(str, data.dims), "dimension")
            data = data[[n for n, v in data.data_vars.items() if dim in v.dims or n == "runs"]]
        return replace(self, data=data.assign_attrs(self.data.attrs))

    @property
    def whole_numbers(self) -> dict[str, str]:
        """Return the stored type of the variables that are floats only to make room for NaN."""
        if self.origin is None or not self.groups:
            return {}
        stored = self.origin.schema.variables + self.origin.schema.constants
        return {v.name: v.dtype for v in stored if v.missing == -1 and v.name in self.data}


def status(runs: xr.Dataset) -> xr.Variable:
    """Return each run's place in `STATUSES`."""
    asked, last = runs.variables[GENERATIONS.name], runs.variables[LAST_GENERATION.name]
    # Only a model's own flag shows a stop in the very last generation.
    stopped = runs.variables[STOPPED.name] == 1 if STOPPED.name in runs else last < asked
    codes: xr.Variable = (asked.notnull() * (1 + stopped)).astype("int8")
    return codes


def read_source(source: Source, group: str | None, variables: Sequence[str] = ()) -> Extract:
    """Return one group of a store or of a tree, or a dataset as it is.

    The default group is the first that has all the variables, starting with the model's own.
    """
    if isinstance(source, xr.DataArray):
        source = source.to_dataset(name=source.name or "value")
    if isinstance(source, xr.DataTree) and source.is_leaf:
        if source.is_root:
            source = source.to_dataset()
        else:
            source, group = source.root, str(source.name)
    if isinstance(source, xr.Dataset):
        return Extract(source)
    if isinstance(source, xr.DataTree):
        attrs = {str(key): value for key, value in source.attrs.items()}
        groups = {name: node.to_dataset() for name, node in source.children.items()}
    else:
        ledger = Ledger.at(source)
        attrs, groups = tree_attrs(ledger), run_groups(ledger)
        if (group or _holder(groups, variables)) not in groups:
            groups |= summaries.read(ledger) or summarise_now(source)[1]
    group = match_name(group or _holder(groups, variables) or _holder(groups, ()), groups, "group")
    data = selected_group(source, group) if isinstance(source, xr.DataTree) else groups[group]
    if "runs" in data and "outdated" not in data.attrs:  # this summary is newly computed
        attrs.pop("outdated", None)
    per_run = {name: each for name, each in groups.items() if "replicate" in each.coords}
    return Extract(data.assign_attrs(attrs), Origin.of(attrs), per_run if group in per_run else {})


def _holder(groups: Mapping[str, xr.Dataset], variables: Sequence[str]) -> str | None:
    """Return the first group with these variables, starting with the model's own, or "runs"."""
    per_run = (name for name, group in groups.items() if "replicate" in group.coords)
    first = next((name for name in per_run if name not in ("traces", "runs")), "runs")
    names = sorted(groups, key=lambda name: name != first)
    return next((n for n in names if all(v in groups[n].data_vars for v in variables)), None)


def _listed(text: str, labels: list[Any]) -> slice | list[str]:
    """Read ``a,b`` as a list and ``a:b`` as a range, but for the signs within a label."""
    pieces, found = text.split(","), []
    while pieces:
        joined = {n: ",".join(pieces[:n]).strip() for n in range(1, len(pieces) + 1)}
        count = max((n for n in joined if joined[n] in labels), default=1)
        found.append(joined[count])
        del pieces[:count]
    low, colon, high = text.partition(":")
    is_range = colon and not all(name in labels for name in found)
    return slice(low or None, high or None) if is_range else found


def _places(name: str, labels: NDArray[Any], wanted: Any) -> NDArray[np.intp]:
    def label(value: Any) -> Any:
        if labels.dtype.kind in "OUT":
            return str(value)
        try:
            number = float({"true": 1, "false": 0}.get(str(value).lower(), value))
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"{name} is {short_repr(value)}, but its values are numbers."
            ) from None
        return meant(number, np.unique(labels).tolist()) if labels.dtype.kind == "f" else number

    if isinstance(wanted, TypedText):
        wanted = _listed(wanted, labels.tolist())
    if isinstance(wanted, slice):
        low = labels.min() if wanted.start is None else label(wanted.start)
        high = labels.max() if wanted.stop is None else label(wanted.stop)
        return np.flatnonzero((labels >= low) & (labels <= high))[:: wanted.step]
    values = list(wanted) if isinstance(wanted, set) else np.ravel(wanted).tolist()
    for value in values:
        if label(value) not in labels:
            listed = ", ".join(map(format_value, labels[:20]))
            more = ", ..." if len(labels) > 20 else ""
            raise InputError(f"{name} has no value {value}. It has {listed}{more}.")
    return np.flatnonzero(np.isin(labels, [label(value) for value in values]))


def slabs(sizes: Mapping[Any, int]) -> Iterator[Slab]:
    """Cut an array into pieces of at most `SLAB_VALUES`, in the order of its elements."""
    shape = list(sizes.values())
    steps = [max(1, SLAB_VALUES // math.prod(shape[i + 1 :])) for i in range(len(shape))]
    starts = (range(0, size, step) for size, step in zip(shape, steps, strict=True))
    for corner in itertools.product(*starts):
        yield {
            dim: slice(first, min(first + step, size))
            for dim, first, step, size in zip(sizes, corner, steps, shape, strict=True)
        }


def read(variable: xr.Variable, slab: Slab) -> NDArray[Any]:
    """Return a variable's values in a slab, repeated along the dimensions that it lacks."""
    part = variable.isel(slab, missing_dims="ignore").compute(scheduler="sync")
    sizes = {dim: piece.stop - piece.start for dim, piece in slab.items()}
    return spread(part, sizes)

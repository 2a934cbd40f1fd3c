"""Find which summaries differ between two states of a store, and by how much."""

import io
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, ConfigDict

if TYPE_CHECKING:
    import xarray as xr

Groups = Mapping[str, "xr.Dataset"]

# Another CPU or BLAS rounds the last digits differently, which is no change of a result.
_TOLERANCE, _FLOAT32_TOLERANCE = 1e-9, 1e-6


class MovedValue(BaseModel):
    """Records a value that moved, with its label along each dimension that has several."""

    model_config = ConfigDict(ser_json_inf_nan="strings")

    at: dict[str, int | float | str]
    before: float
    after: float


class VariableChange(BaseModel):
    """Counts how one variable changed. Values are matched by label, so a grown grid moves none."""

    variable: str
    compared: int = 0
    moved: int = 0
    added: int = 0
    removed: int = 0
    outside_interval: int | None = None
    """How many moved values have left their earlier 95% interval, if the variable has one."""
    largest: MovedValue | None = None
    """By the difference over the larger of the two magnitudes."""


def compare(before: Groups, after: Groups) -> list[VariableChange]:
    """Return the variables that differ, beginning with estimates that left their interval."""
    import xarray as xr

    changes = []
    for group in sorted({*before, *after}):
        old, new = before.get(group, xr.Dataset()), after.get(group, xr.Dataset())
        shared_old, shared_new = xr.align(old, new, join="inner")
        varied = {dim for state in (old, new) for dim, size in state.sizes.items() if size > 1}
        for name in sorted(map(str, {*old.data_vars, *new.data_vars})):
            change = VariableChange(variable=f"{group}/{name}")
            if name in old and name in new and old[name].dims == new[name].dims:
                _measure(change, shared_old, shared_new[name], varied)
            change.removed = (int(old[name].count()) if name in old else 0) - change.compared
            change.added = (int(new[name].count()) if name in new else 0) - change.compared
            if change.moved or change.added or change.removed:
                changes.append(change)
    return sorted(
        changes, key=lambda c: (not c.moved, c.outside_interval is None, not c.outside_interval)
    )


@np.errstate(all="ignore")
def _measure(
    change: VariableChange, old: "xr.Dataset", new: "xr.DataArray", varied: set[Any]
) -> None:
    name = new.name
    a, b = old[name].values.astype(float), new.values.astype(float)
    both = ~np.isnan(a) & ~np.isnan(b)
    tolerance = _FLOAT32_TOLERANCE if new.dtype == np.float32 else _TOLERANCE
    moved = both & ~np.isclose(a, b, rtol=tolerance, atol=0)
    change.compared, change.moved = int(both.sum()), int(moved.sum())
    if f"{name}_low" in old and f"{name}_high" in old:
        outside = (b < old[f"{name}_low"].values) | (b > old[f"{name}_high"].values)
        change.outside_interval = int((moved & outside).sum())
    if change.moved:
        relative = np.nan_to_num(abs(b - a) / np.maximum(abs(a), abs(b)), nan=1)
        place = np.unravel_index(np.where(moved, relative, -1).argmax(), a.shape)
        labels = zip(new.dims, place, strict=True)
        at = {str(dim): new[dim][i].item() for dim, i in labels if dim in varied}
        change.largest = MovedValue(at=at, before=float(a[place]), after=float(b[place]))


def pack(groups: Groups) -> bytes:
    """Return summaries as the content of one file, to compare with later."""
    variables = {
        f"{group}/{name}": variable
        for group, dataset in groups.items()
        for name, variable in dataset.reset_coords(drop=True).variables.items()
    }
    arrays: dict[str, Any] = {
        path: v.values.astype(str) if v.dtype.kind in "OT" else v.values
        for path, v in variables.items()
    }
    file = io.BytesIO()
    np.savez_compressed(file, dims=json.dumps({p: v.dims for p, v in variables.items()}), **arrays)
    return file.getvalue()


def unpack(content: bytes) -> Groups:
    """Return the summaries that `pack` was given."""
    import xarray as xr

    groups: dict[str, dict[str, Any]] = {}
    with np.load(io.BytesIO(content)) as arrays:
        for path, dims in json.loads(arrays["dims"].item()).items():
            group, _, name = path.partition("/")
            groups.setdefault(group, {})[name] = (dims, arrays[path])
    return {group: xr.Dataset(content) for group, content in groups.items()}

"""Mark, in a quantity's summary group, where it has the precision that was asked for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from .goal import highest_with_value, margins


def with_converged(
    groups: Mapping[str, xr.Dataset], combined: dict[str, xr.Dataset], model: Any
) -> dict[str, xr.Dataset]:
    """Return the ``combined`` groups, and the quantity's group with ``converged`` added."""
    goal = model.until
    name = goal.declared(model)[0].group
    if (group := {**groups, **combined}.get(name)) is None:
        return combined
    parts = [group[goal.quantity + end] for end in ("", "_low", "_high")]
    margin = xr.apply_ufunc(margins, *parts, keep_attrs=False)
    if "epoch" in margin.dims:
        if (asked := goal.epoch_at(group.coords)) is None:
            over_epochs = [["epoch"], ["epoch"]]
            asked = xr.apply_ufunc(highest_with_value, *parts[::2], input_core_dims=over_epochs)
        margin = margin.where(margin["epoch"] == asked, np.inf).min("epoch")
        epoch = (xr.zeros_like(margin) + asked).where(lambda found: found >= 0)
        meaning = {"long_name": "the epoch that converged speaks of", "units": "1"}
        group = group.assign(until_epoch=(epoch.dims, epoch.values, meaning))
    within = f"whether the limits of {goal.quantity} are within ±{100 * goal.precision:g}%"
    meaning = {"long_name": within, "units": "1"}
    converged = margin.dims, margin.values <= goal.margin, meaning
    return combined | {name: group.assign(converged=converged)}

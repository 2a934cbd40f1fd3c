"""Find the error threshold: the mutation rate at which a time to loss falls to a horizon.

xarray is imported on use, since a dry run and a shard need only the declarations.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ....errors import InputError
from ...analysis.statistics.crossing import Crossing, first_crossing
from ...analysis.statistics.intervals import Estimate, Floats
from ...model import Analysis, Point, Prediction, Quantity, Statistic
from ..predictions import PredictedThresholds, Predictions
from ..recorded import BY_EPOCH

if TYPE_CHECKING:
    import xarray as xr

_HIGHEST_Q = 0.5
_LEAST_STEP = 0.01
"""A new q that is closer than this to an old one, in log q, would add no more than runs would."""


class Bracket(IntEnum):
    """What the grid's values of q say about one epoch's threshold."""

    NO_DATA = 0
    BRACKETED = 1
    ABOVE_GRID = 2
    BELOW_GRID = 3
    NO_LOSS_BELOW = 4
    LITTLE_EXPOSURE = 5


CRITICAL_Q = Quantity(
    "critical_q",
    "smallest q at which mean_time falls to the horizon",
    dims=BY_EPOCH,
    words="the error threshold",
    predictions=(
        Prediction("paper", "q at which (6.57) falls to the horizon"),
        Prediction("refined", "q at which the refined time falls to it", has_range=True),
    ),
)


class Threshold(Analysis):
    """The error thresholds, if the mutation rate is a dimension of the grid."""

    group = "threshold"
    variables = (
        CRITICAL_Q,
        Statistic("bracket", "where the threshold lies in the grid's values of q"),
        Statistic("next_q", "the q to add to the grid, to narrow the limits of critical_q"),
        Statistic("runs", "finished runs, over all q"),
    )

    def combine(self, groups: Mapping[str, xr.Dataset]) -> Mapping[str, xr.Dataset]:
        """Return the thresholds, and the times to loss with the settings of their model."""
        model, times = self.model, groups["destabilization"]
        if not mutation_dimension(times, model.mutation_forms):
            return {}
        # A plot at another horizon needs the model, but may be given this one group alone.
        settings = json.dumps({"model": model.name, **model.model_dump(mode="json")})
        times = times.assign_attrs(model=settings)
        return {"destabilization": times, self.group: threshold(times, model)}

    def describe(self, points: list[Point]) -> str:
        """Return the definition, if some points differ in nothing but the mutation rate."""
        forms = self.model.mutation_forms
        lines = {frozenset(item for item in p.items() if item[0] not in forms) for p in points}
        return (
            "The error threshold is the smallest mutation rate at which the time to loss falls to "
            f"{self.model.horizon:,.12g} generations, from a likelihood fit to the losses at "
            "nearby rates."
        ) * (len(lines) < len(points))


MEANINGS = {v.name: v.attrs for each in Threshold.variables for v in each.stored(Threshold.group)}


def mutation_dimension(dataset: xr.Dataset, forms: Sequence[str]) -> str | None:
    """Return the form of the mutation rate that is a dimension, if any is."""
    return next((name for name in forms if name in dataset.dims), None)


def threshold(destabilization: xr.Dataset, model: Any) -> xr.Dataset:
    """Return the measured and predicted thresholds of an `EpochModel`, over the grid without q."""
    from ...analysis.lines import by_line

    rate, *other_forms = model.mutation_forms
    if not (along := mutation_dimension(destabilization, model.mutation_forms)):
        lacks = f"neither {' nor '.join(model.mutation_forms)}" if other_forms else f"no {rate}"
        raise InputError(
            f"the selection has {lacks} as a dimension, but the threshold lies between its values. "
            f"Select with a list, as in .sel({rate}=[0.001, 0.002]), or leave {rate} out."
        )
    if "mean_time" not in destabilization:
        raise InputError('the selection has no mean_time. Select from tree["destabilization"].')
    needed = ["runs", "exposure", "mean_time", "mean_time_low", "mean_time_high"]
    of_lines = partial(_of_lines, form=along, model=model)
    return by_line(destabilization[needed].sortby(along), along, of_lines)


def _of_lines(times: xr.Dataset, along: str, form: str, model: Any) -> xr.Dataset:
    """Return the thresholds ``along`` a dimension on which this ``form`` of q rises."""
    import xarray as xr

    from ...analysis.point_table import spread

    horizon, (rate, *other_forms) = model.horizon, model.mutation_forms
    source = times.transpose(..., "epoch", along)
    shape = source["mean_time"]

    def over_q(name: str) -> Floats:
        return spread(source.variables[name], shape.sizes)

    q = over_q(rate)
    time = Estimate(*(over_q(f"mean_time{end}") for end in ("", "_low", "_high")))
    crossing, exposure = first_crossing(q, time, horizon), over_q("exposure")
    measured, tried = crossing.position, np.isfinite(exposure)
    bracket = _bracket(np.where(tried, q, np.nan), (exposure > 0).any(axis=-1), crossing)

    paper, refined, in_range = _beside(source["mean_time"], tried, model)
    with np.errstate(invalid="ignore"):
        per_q = {other: over_q(other)[..., -1] / q[..., -1] for other in other_forms}
    unit = per_q.get(form, 1.0)
    next_q = _next_q(q, bracket, crossing, np.where(np.isnan(refined), paper, refined))
    to_add = _rounded(next_q * unit, measured.low * unit, measured.high * unit)
    found = {"critical_q": measured, "paper_critical_q": paper}
    values = {
        **CRITICAL_Q.values(found | {"refined_critical_q": (refined, in_range)}),
        "bracket": np.where(tried.any(axis=-1), bracket, np.nan),
        "next_q": to_add / unit,
    }
    result = xr.Dataset(
        {name: (shape.dims[:-1], value) for name, value in values.items()},
        {name: value for name, value in shape.coords.items() if along not in value.dims},
        {"horizon": float(horizon)},
    ).assign(runs=source["runs"].sum(along))
    for name, meaning in MEANINGS.items():
        result.variables[name].attrs = dict(meaning)
    for other, factor in per_q.items():
        in_form = {"critical": measured.value * factor, "next": to_add * (factor / unit)}
        for name, value in in_form.items():
            meaning = {"long_name": f"{name}_q as {other}", "units": "1"}
            result[f"{name}_{other}"] = shape.dims[:-1], value, meaning
    result["bracket"].attrs.update(
        flag_values=[flag.value for flag in Bracket],
        flag_meanings=" ".join(flag.name.lower() for flag in Bracket),
    )
    return result


def _bracket(tried: Floats, is_visited: Any, crossing: Crossing) -> Any:
    """Return each row's `Bracket`, from its values of q that have runs."""
    position, before, after = crossing
    # The margins allow for the rounding of exp(log q).
    lower, upper = np.fmax(before, 0) * (1 + 1e-9), np.fmin(after, np.inf) * (1 - 1e-9)
    undecided = (tried > lower[..., None]) & (tried < upper[..., None])
    cases = {
        Bracket.BRACKETED: np.isfinite(position.value),
        Bracket.LITTLE_EXPOSURE: undecided.any(axis=-1) & is_visited,
        Bracket.NO_LOSS_BELOW: np.isfinite(before) & np.isfinite(after),
        Bracket.BELOW_GRID: np.isfinite(after),
        Bracket.ABOVE_GRID: np.isfinite(before),
    }
    return np.select(list(cases.values()), list(cases), Bracket.NO_DATA)


def _predicted(points: list[Point], model: Any) -> PredictedThresholds:
    each: list[Predictions] = [model.predictions(point) for point in points]
    return type(each[0]).thresholds(each, model.horizon)


def _beside(times: xr.DataArray, tried: Any, model: Any) -> PredictedThresholds:
    """Return the predictions over the grid and epoch. Both arrays are over those, and then q."""
    import xarray as xr

    from ...analysis.point_table import PointTable

    *others, _, along = times.dims
    has_runs = tried.any(axis=-2)
    ends = has_runs.argmax(axis=-1), -1 - has_runs[..., ::-1].argmax(axis=-1)
    table, last = (
        PointTable(times.isel({along: xr.Variable(others, end)}).to_dataset(), "destabilization")
        for end in ends
    )
    # The searches are slow, so they need two values of q to measure a threshold beside them.
    wanted = tried.sum(axis=-1) > 1
    rows = wanted.reshape(table.count, -1)
    result = np.full((3, *rows.shape), np.nan)
    # A theory can apply at one q alone, as where q meets a fixed rate of back mutation. And none
    # follows a formula that ties another parameter to q.
    fixed = [name for name in table.parameters if name not in model.mutation_forms]
    is_one_ga = np.all([rows.any(axis=1), *(table[name] == last[name] for name in fixed)], axis=0)
    chosen = np.array(
        [
            row
            for row in np.flatnonzero(is_one_ga).tolist()
            if model.predictions(table.point(row)).reasons()
            == model.predictions(last.point(row)).reasons()
        ]
    )
    if len(chosen):
        found = np.array(_predicted([table.point(i) for i in chosen.tolist()], model))
        exists = np.flatnonzero(table["epoch"][0] < found.shape[-1])
        result[:, chosen[:, None], exists] = found[..., table["epoch"][0][exists]]
    return PredictedThresholds(*np.where(rows, result, np.nan).reshape(3, *wanted.shape))


@np.errstate(all="ignore")
def _next_q(q: Floats, bracket: Any, crossing: Crossing, predicted: Floats) -> Floats:
    """Return the new q that would narrow each row's limits most, or NaN if more runs would.

    Beyond the grid, that is just past the prediction if it lies there, and else a factor 2 on.
    """
    position, before, after = crossing
    above = np.minimum(np.where(predicted > before, 1.3 * predicted, 2 * before), _HIGHEST_Q)
    below = np.where(predicted < after, predicted / 1.3, after / 2)
    within = np.isin(bracket, [Bracket.BRACKETED, Bracket.NO_LOSS_BELOW])
    cases = [bracket == Bracket.ABOVE_GRID, bracket == Bracket.BELOW_GRID, within]
    wanted = np.select(cases, [above, below, position.value], np.nan)

    # Where that is close to a value of the grid, take the middle of the widest gap in the limits.
    low = np.where(position.low > 0, position.low, np.fmin(before, after) / 4)
    high = np.where(np.isfinite(position.high), position.high, np.fmax(before, after) * 4)
    ends = np.log([low, np.minimum(high, np.fmax(after, _HIGHEST_Q))])[..., None]
    cuts = np.concatenate([ends[0], np.clip(np.log(q), *ends), ends[1]], axis=-1)
    gaps = np.diff(cuts)
    middle = np.take_along_axis(cuts[..., 1:] - gaps / 2, gaps.argmax(axis=-1)[..., None], -1)

    def clearance(value: Floats) -> Floats:
        return np.asarray(np.abs(np.log(q / value[..., None])).min(axis=-1))

    is_new = clearance(wanted) > np.maximum(_LEAST_STEP, gaps.max(axis=-1) / 8)
    wanted = np.where(is_new, wanted, np.exp(middle[..., 0]))
    return np.where(np.any(cases, axis=0) & (clearance(wanted) > _LEAST_STEP), wanted, np.nan)


@np.errstate(all="ignore")
def _rounded(value: Floats, low: Floats, high: Floats) -> Floats:
    """Round to three digits, or to as many more as keep the value between the limits."""
    for digits in (6, 5, 4, 3):
        scale = 10 ** (digits - 1 - np.floor(np.log10(value)))
        shorter = np.round(value * scale) / scale
        value = np.where((low < shorter) & (shorter < high), shorter, value)
    return value

"""How to read the measurements: which are only bounds, what they leave out, what to run next."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ...analysis.point_table import PointTable, PointView
from ...report.numbers import interval, number
from ...report.page import Finding
from ..analyses.threshold import Bracket, mutation_dimension
from ..charts.agreement import well_measured
from ..predictions import Predictions
from .setting import ReportSetting
from .wording import count, few, largest, place

_WIDE_LIMITS = 1.25
_FLICKER = 10
"""A loss is a flicker if the epoch is back within this many generations, on average."""


def notes(
    groups: Mapping[str, PointTable], predictions: Mapping[int, Predictions], model: ReportSetting
) -> list[Finding]:
    """Return the notes. ``predictions`` are by the position of each point that has runs."""
    visits, times = groups["durations"], groups["destabilization"]
    reasons = dict.fromkeys(text for each in predictions.values() for text in each.reasons())
    keeps_best = np.zeros(times.count, bool)
    for at in np.flatnonzero(times["runs"] > 0).tolist():
        keeps_best[at] = model.keeps_best(times.point(at))
    thresholds = groups.get("threshold")
    return [
        *_censoring(visits, times, keeps_best, model),
        *(_threshold(thresholds, times, keeps_best, model) if thresholds else ()),
        *_flickers(times),
        *_without_theory(list(reasons)),
        *_scope(visits, model.stop),
    ]


def _flickers(table: PointTable) -> Iterator[Finding]:
    brief = table["recovery_time_high"] <= np.fmin(_FLICKER, table["mean_time"] / _FLICKER)
    if not brief.any():
        return
    details = []
    for point, row in largest(np.where(brief, table["recoveries"], 0)):
        view = PointView(table, point)
        details.append(
            f"{place(view, row)}: lost every {number(view['mean_time'][row])} generations, and "
            f"back after {interval(*view.limits('recovery_time', row))}."
        )
    yield Finding(
        f"In {count(np.count_nonzero(brief), 'measurement')}, a loss is only a flicker: the top "
        f"class is absent for a moment, and the epoch is back within {_FLICKER} generations on "
        "average. Times to loss and error thresholds count these losses like any other.",
        details=details,
    )


def _censoring(
    durations: PointTable, losses: PointTable, keeps_best: NDArray[np.bool_], model: ReportSetting
) -> Iterator[Finding]:
    # The last epoch can only be lost, and has a bound of its own. At q = 0 waits are endless.
    last_epoch = np.isfinite(durations["visits"]).sum(axis=1, keepdims=True) - 1
    below_top = durations["epoch"] < last_epoch
    bounded = (durations["is_lower_bound"] == 1) & (durations["censored"] > 0) & below_top
    if (rate := model.mutation_forms[0]) in durations.parameters:
        bounded &= (durations[rate] > 0)[:, None]
    if bounded.any():
        details = []
        for point, row in largest(np.where(bounded, durations["censored"], 0)):
            view = PointView(durations, point)
            predicted = view["refined_mean_duration"][row]
            details.append(
                f"{place(view, row)}: {view['censored'][row]:,.0f} of "
                f"{count(view['visits'][row], 'visit')} censored"
                + (f"; the refined mean is {number(predicted, 2)}." if predicted > 0 else ".")
            )
        measured = np.count_nonzero(np.isfinite(durations["mean_duration"]) & below_top)
        yield Finding(
            f"{np.count_nonzero(bounded):,} of {count(measured, 'mean duration')} below the last "
            "epoch are only lower bounds, because visits were censored: their run ended first. "
            "Raise generations or evaluations, and run again.",
            "warning",
            details,
        )
    if not {"loss", "innovation"} & set(model.stop):
        missed = durations["not_reached"] / np.maximum(durations["runs"], 1)[:, None]
        selected = (missed > 0.5) & well_measured(durations, "mean_duration")
        if selected.any():
            yield Finding(
                f"In {count(np.count_nonzero(selected), 'measurement')}, a mean duration rests on "
                "fewer than half of the runs, since the others ended below that epoch. The "
                "quickest runs may not be typical, so its limits are wider.",
            )
    top = losses["epoch"] == last_epoch
    if kept := np.count_nonzero(keeps_best):
        yield Finding(
            f"At {count(kept, 'point')} the best individual always survives, so no epoch can be "
            "lost and there is no error threshold."
        )
    exposed = top & (losses["steady_exposure"] > 0) & ~keeps_best[:, None]
    if unlost := np.count_nonzero(exposed & (losses["steady_losses"] == 0)):
        yield Finding(
            f"The last epoch was never lost at {unlost:,} of the "
            f"{count(np.count_nonzero(exposed), 'point')} that reached it and can lose it, so its "
            f"time to loss there is a lower bound. {model.rare_loss_advice}".rstrip()
        )


def _threshold(
    table: PointTable, losses: PointTable, keeps_best: NDArray[np.bool_], model: ReportSetting
) -> Iterator[Finding]:
    forms = model.mutation_forms
    along = mutation_dimension(losses.dataset, forms)
    can_lose = np.flatnonzero((losses["runs"] > 0) & ~keeps_best).tolist()
    if along not in losses.varied or not can_lose or model.until:
        return
    points = sorted(set(table.indices(map(losses.point, can_lose))))
    bracket, details = table["bracket"], []
    to_add = table["next_q" if along == forms[0] else f"next_{along}"]
    is_narrow = table["critical_q_high"] < _WIDE_LIMITS * table["critical_q_low"]
    lacks_runs = model.lacks_runs(table)
    if waiting := sum(lacks_runs):
        yield Finding(
            f"Some values of {along} have not run yet, at {count(waiting, 'setting')} of the other "
            "parameters. Finish the sweep before you judge the error thresholds there.",
            "warning",
        )
    for point in (point for point in points if not lacks_runs[point]):
        view = PointView(table, point)
        # The highest epoch seen is the first to fail, and so the one that users look for.
        seen = (bracket[point] > Bracket.NO_DATA) & (view["epoch"] > 0)
        if "start_epoch" in table.parameters:
            seen &= view["epoch"] <= view["start_epoch"]
        for row in np.flatnonzero(seen)[-1:]:
            if bracket[point, row] == Bracket.LITTLE_EXPOSURE:
                start = f", or sweep with start_epoch = {view['epoch'][row]}"
                details.append(
                    f"{place(view, row)}: runs spend too little time there at some {along}. "
                    f"Add replicates{'' if 'start_epoch' in table.parameters else start}."
                )
            elif to_add[point, row] > 0 and not is_narrow[point, row]:
                details.append(f"{place(view, row)}: add {along} = {to_add[point, row]:.6g}.")
    if details:
        text = "Some error thresholds lie outside the grid, or have wide limits. To find them:"
        yield Finding(text, "info", few(details))


def _without_theory(reasons: list[str]) -> list[Finding]:
    if len(reasons) > 1:
        return [Finding("Some predictions are left out:", details=few(reasons))]
    return [Finding(reason) for reason in reasons]


def _scope(table: PointTable, stop: Sequence[str]) -> Iterator[Finding]:
    if "start_epoch" in table.parameters:
        start = "start_score" if "start_score" in table.parameters else "start_epoch"
        yield Finding(
            "Runs start from M copies of one string, which lengthens their first visit. Levels and "
            "times to loss leave out that start, and all epochs below the highest that a run has "
            "been in."
            + ("" if np.ptp(table["start_epoch"]) else f" For those, give {start} a list.")
        )
    if {"loss", "innovation"} & set(stop):
        yield Finding(
            "Runs stop at their first loss or innovation, so later epochs and the optimum are seen "
            "only in runs that had none before. The mean time to the optimum is then a lower bound."
        )

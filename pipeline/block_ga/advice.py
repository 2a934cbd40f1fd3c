"""Warnings, before anything runs, that `generations` will censor what a sweep is after."""

from collections.abc import Callable, Collection, Iterator

import numpy as np

from ..model import Point
from ..report.numbers import from_log10, number
from .predictions.applicable import BlockPredictions

MOST_POINTS = 12
"""Of a larger grid, a fixed random sample is examined."""

_LOSS, _TOP = "their first loss", "they reach their last epoch"


def censoring_warnings(
    points: list[Point],
    generations: int,
    stop: Collection[str],
    horizon: float,
    predictions: Callable[[Point], BlockPredictions],
) -> Iterator[str]:
    """Yield one warning for each kind of wait that most runs at some point will not see end.

    Points whose waits no theory predicts are passed over. A sweep after an error threshold needs
    losses only at its higher mutation rates, so there the highest alone is examined.
    """
    rates, starts = ({p[name] for p in points if name in p} for name in ("q", "start_epoch"))
    seeks_threshold = bool("loss" in stop or starts) and len(rates) > 1 and "optimum" not in stop
    if seeks_threshold:
        highest = max(rates), max(starts, default=None)
        points = [point for point in points if (point["q"], point.get("start_epoch")) == highest]
    covered = [
        point for point in points if not predictions(point).why_not("paper", "mean_duration")
    ]
    chosen = sorted(np.random.default_rng(0).permutation(len(covered))[:MOST_POINTS])
    late: dict[str, list[tuple[float, Point]]] = {}
    for point in (covered[index] for index in chosen):
        what, log10_time = _wait(point, stop, predictions(point))
        if seeks_threshold and what != _LOSS:
            continue
        # Half of all exponential waits are longer than log 2 times their mean.
        if log10_time > np.log10(max(generations, 1) / np.log(2)):
            late.setdefault(what, []).append((log10_time, point))
    among = f"{len(chosen)} points" + (" sampled" if len(chosen) < len(covered) else "")
    for what, cases in late.items():
        log10_time, point = max(cases, key=lambda case: case[0])
        names = [name for name in ("N", "K", "q", "M", "start_epoch") if name in point]
        where = ", ".join(f"{name} = {point[name]:.12g}" for name in names)
        share = f"at {len(cases)} of {among}, the slowest " if len(chosen) > 1 else ""
        yield (
            f"With generations = {generations:,}, most runs will be censored before {what}: "
            f"{share}at {where}, theory expects about {from_log10(log10_time, 2)} generations. "
            + _fix(what, log10_time)
        )
    if seeks_threshold and len(starts) == 1 and "loss" not in stop and max(starts) > 1:
        yield (
            f"Runs that start in epoch {max(starts)} say nothing of the time to loss of lower "
            'epochs. For their error thresholds give start_epoch a list, with stop = ["loss"].'
        )
    if seeks_threshold and generations < horizon:
        yield (
            f"generations = {generations:,} is below horizon = {number(horizon)}, so near the "
            "error threshold many runs will be censored before a loss. Raise generations, or "
            "make up for it with replicates."
        )


def _fix(what: str, log10_time: float) -> str:
    if log10_time < 8:
        enough = float(f"{3 * 10**log10_time:.0e}")
        return f"Try about three times that: generations = {enough:.0f}."
    if what == _LOSS:
        return "epochal.loss_time estimates times too long to wait for."
    return "No run is that long: use shorter blocks, or a larger M or q."


@np.errstate(all="ignore")
def _wait(point: Point, stop: Collection[str], expected: BlockPredictions) -> tuple[str, float]:
    """What a run is waiting for, and log10 of the predicted time; NaN if there is no prediction."""
    N, start = point["N"], point.get("start_epoch")
    values = BlockPredictions.values([expected])
    theory, visited = {name: part[0] for name, part in values.theory.items()}, values.visited()[0]
    # With start_epoch, the durations of a climb from random strings are still the best guide.
    durations, log10_losses = (
        np.where(np.isnan(refined := theory[f"refined_{name}"]), theory[name], refined)
        for name in ("epoch_duration", "log10_destabilization_time")
    )
    if start == N:
        return _LOSS, np.nan if "optimum" in stop else float(log10_losses[N])
    if "innovation" in stop:
        return "their first innovation", float(np.log10(durations[np.argmax(visited > 0.5)]))
    climb = np.nan_to_num(visited * durations)[:N]
    if "loss" not in stop:
        return _TOP, float(np.log10(climb.sum()))
    # A run climbs until its chances of a loss add up to about one, or else waits in epoch N.
    lost = np.cumsum(np.nan_to_num(climb * 10 ** -log10_losses[:N])) > np.log(2)
    if lost.any():
        return _LOSS, float(np.log10(climb[: lost.argmax() + 1].sum()))
    if "optimum" in stop:
        return _TOP, float(np.log10(climb.sum()))
    return _LOSS, float(np.fmax(log10_losses[N], np.log10(climb.sum())))

"""Reproduce figures 13 and 14: the time that runs spend at each mean fitness (section 7)."""

from dataclasses import replace

import numpy as np

from ....pipeline.epochs.charts.quantities import by_epoch
from ....pipeline.report.chart import Bars, Chart, Layer, Line
from ....pipeline.report.page import Figure, Verdict
from ....theory.royal_road.durations import fitness_histogram
from ..page import Elements
from ..stores import Stores
from .runs import MEAN_FITNESS, PEAK, RoyalRoadRuns
from .verdicts import Check, below, close, epochs_in_words, listed, span, verdict, within_factor


def _histogram(runs: RoyalRoadRuns, title: str, low: float, high: float, summed: range) -> Chart:
    view = runs["fitness"]
    shown = (view["bin_centre"] >= low) & (view["bin_centre"] <= high)
    centres, width = view["bin_centre"][shown], view["bin_width"]
    edges = np.append(centres, centres[-1] + width) - width / 2
    paper = fitness_histogram(*runs.setting, edges, epochs=summed)
    layers: list[Layer] = [
        Bars(edges, view["histogram"][shown], label=f"{runs.count} runs"),
        Line(centres, paper, role="paper", label="paper (7.14)"),
        Line(centres, view["refined_histogram"][shown], role="refined", label="refined theory"),
    ]
    labels = MEAN_FITNESS, "generations per run in the bin"
    return Chart(title, *labels, layers, x_limits=(low, high), y_limits=(0, None))


def _figure(runs: RoyalRoadRuns, figure: int, summed: range, inset: Chart) -> Figure:
    whole = replace(_histogram(runs, "All epochs", 0, runs.levels[-1], summed), wide=True)
    means = replace(
        by_epoch(runs["durations"], "mean_duration"), caption="", x_limits=(-0.5, runs.N)
    )
    return Figure(
        f"figure-{figure}",
        [whole, inset, means],
        title=f"Figure {figure}. Histogram of mean fitness: {runs.label}",
        caption=f"Each run ends on entering epoch {runs.N}. The paper's curve is summed over "
        f"epochs {summed[0]} to {summed[-1]}. The last panel is not in the paper.",
        columns=2,
    )


@np.errstate(all="ignore")
def _verdict(
    runs: RoyalRoadRuns, item: str, claim: str, epochs: list[int], factor: int, *more: Check
) -> Verdict:
    """Judge the claim that the peaks at these epochs are predicted too low by a factor."""
    near_level = runs.levels[epochs], runs.spread("paper_variance")[epochs]
    excess, over_refined = (
        runs.time_near(*near_level) / runs.time_near(*near_level, f"{theory}_histogram")
        for theory in ("paper", "refined")
    )
    peaks = f"There are peaks at {epochs_in_words(epochs)}. Their distance from the predicted ones"
    checks = [below(peaks, runs.offsets()[epochs], 0.1)]
    fits = np.array([within_factor(value, factor, 1.6) for value in excess], dtype=bool)
    for chosen in filter(np.any, (fits, ~fits)):
        where = epochs_in_words(np.compress(chosen, epochs).tolist())
        quantity = f"Within σ of {where}, the ratio of measured to predicted time"
        checks.append(close(quantity, excess[chosen], factor, 1.6))
    note = (
        "The paper blames correlations among unaligned blocks. The refined theory allows for them, "
        f"and against it the same ratios are {span(over_refined)}. Its peaks also hold the time "
        "that innovations spend between the levels."
    )
    return verdict(item, claim, *checks, *more, note=note)


def figure_13(stores: Stores) -> Elements:
    """Draw and judge the histogram of mean fitness for blocks of 6 bits."""
    runs, summed = RoyalRoadRuns(stores, "paper-climbs", K=6, M=500), range(1, 10)
    inset = _histogram(runs, "Epoch 6", runs.levels[6] - 0.2, runs.levels[6] + 0.2, summed)
    yield _figure(runs, 13, summed, inset)
    claim = "The predicted peaks are in the right places, but about 6 times too low."
    yield _verdict(runs, "Figure 13", claim, runs.peaks(summed), 6)


def figure_14(stores: Stores) -> Elements:
    """Draw and judge the histogram of mean fitness for blocks of 3 bits."""
    runs, summed = RoyalRoadRuns(stores, "paper-climbs", K=3, M=300), range(6, 20)
    limits = runs.levels[16] - 0.45, runs.levels[18] + 0.45
    yield _figure(runs, 14, summed, _histogram(runs, "Epochs 16 to 18", *limits, summed))
    epochs, contrast = runs.peaks(summed), runs.contrast()
    enough = Check(
        len(epochs) >= 10,
        f"{len(epochs)} epochs have a peak (must be at least 10). The histogram has a maximum, "
        f"however slight, at {np.count_nonzero(contrast[summed] > 1)} levels.",
    )
    none_early = Check(
        not runs.peaks(range(6, 9)),
        f"At epochs 6 to 8 the histogram is {listed(contrast[6:9])} times as high as on its "
        f"flanks (must be below {PEAK}).",
    )
    claim = (
        "The predicted peaks are about 3 times too low. There are at least 10, but none for "
        "epochs 6 to 8."
    )
    yield _verdict(runs, "Figure 14", claim, epochs, 3, enough, none_early)

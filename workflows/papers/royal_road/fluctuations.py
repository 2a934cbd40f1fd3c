"""Reproduce figures 10 to 12: how far mean fitness strays within an epoch (section 6.8)."""

from dataclasses import replace

from ....pipeline.epochs.charts.fitness import variances
from ....pipeline.report.chart import Band, Chart, Layer
from ....pipeline.report.page import Figure
from ..page import Elements
from ..stores import Stores
from .runs import MEAN_FITNESS, RoyalRoadRuns, level_rules, panel
from .verdicts import Check, below, close, epochs_in_words, verdict

LOWEST_EPOCH = 2  # the first with a band


def _figure(runs: RoyalRoadRuns, figure: int, title: str) -> Figure:
    until, reach = runs.climb_length(), 2 * runs.spread("paper_variance")
    low, high = runs.levels - reach, runs.levels + reach
    epochs = range(LOWEST_EPOCH, runs.N + 1)
    layers: list[Layer] = [
        Band([0, until], low[[n, n]], high[[n, n]], role="paper", label="f ± 2σ (6.14, 6.48)")
        for n in epochs
    ]
    layers += level_rules(runs.levels, epochs, "", dash="dotted"), runs.trace("mean_fitness", until)
    charts = [
        Chart("One run", "generation", MEAN_FITNESS, layers, y_limits=(1.5, runs.N)),
        replace(variances(runs["fitness"]), title=f"All {runs.count} runs", caption=""),
    ]
    return Figure(f"figure-{figure}", charts, title=f"Figure {figure}. {title}: {runs.label}")


def _has_predicted_spread(runs: RoyalRoadRuns) -> Check:
    epochs = runs.settled(LOWEST_EPOCH)
    ratios = (runs.spread() / runs.spread("paper_variance"))[epochs]
    return close(f"In {epochs_in_words(epochs)} the standard deviation / σ", ratios, 1, 1.35)


def figure_10(stores: Stores) -> Elements:
    """Draw and judge the predicted bands of mean fitness, at q = 0.001 and M = 500."""
    runs = panel(stores, "d")
    yield _figure(runs, 10, "Fluctuations")
    offsets = (runs.offsets() / runs.spread("paper_variance"))[runs.settled(LOWEST_EPOCH)]
    yield verdict(
        "Figure 10",
        "Within an epoch, mean fitness stays in the band f ± 2σ.",
        _has_predicted_spread(runs),
        below("In units of σ, the distance of the levels from f", offsets, 0.5),
    )


def _wider_bands(runs: RoyalRoadRuns, figure: int, change: str, variance_ratio: int) -> Elements:
    """Draw and judge the claim that a change from figure 10 multiplies the variance."""
    yield _figure(runs, figure, change)
    reference = panel(runs.stores, "d")
    epochs = sorted({*runs.settled(LOWEST_EPOCH)} & {*reference.settled()})
    quantity = f"In {epochs_in_words(epochs)} the standard deviation relative to figure 10"
    yield verdict(
        f"Figure {figure}",
        f"{change} makes the bands √{variance_ratio} times as wide.",
        _has_predicted_spread(runs),
        close(quantity, (runs.spread() / reference.spread())[epochs], variance_ratio**0.5, 1.2),
    )


def figure_11(stores: Stores) -> Elements:
    """Draw and judge the claim that twice the mutation rate widens the bands by √2."""
    runs = RoyalRoadRuns(stores, "paper-small", q=0.002, M=500)
    return _wider_bands(runs, 11, "Twice the mutation rate", 2)


def figure_12(stores: Stores) -> Elements:
    """Draw and judge the claim that a tenth of the population widens the bands by √10."""
    return _wider_bands(panel(stores, "g"), 12, "A tenth of the population", 10)

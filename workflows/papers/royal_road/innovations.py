"""Reproduce figures 8 and 9: the climb with crossover (6.5), and the shape of a step (6.7)."""

import numpy as np

from ....pipeline.report.chart import Chart, Layer, Line, Points, Rules, Series
from ....pipeline.report.numbers import interval
from ....pipeline.report.page import Figure
from ....theory.royal_road.innovations import advantage, innovation_curve, innovation_duration
from ....theory.royal_road.parameters import Floats
from ..page import Elements
from ..stores import Stores
from .runs import MEAN_FITNESS, RoyalRoadRuns, level_rules
from .verdicts import below, close, epochs_in_words, listed, quantile, verdict

PRINTED_DURATIONS = {3: 32, 8: 98}
RUNS_SHOWN = {3: 1, 8: 3}


def figure_8(stores: Stores) -> Elements:
    """Draw and judge the climb with crossover."""
    crossed, plain = both = [RoyalRoadRuns(stores, "paper-crossover", crossover=c) for c in (1, 0)]
    with_crossover, without = (runs.each("epochs/exposure").mean(axis=0)[:-1] for runs in both)
    climb = crossed.trace("mean_fitness", 2 * crossed.climb_length())
    rules = level_rules(crossed.levels, range(8, 11), "levels f₈, f₉, f₁₀ (6.14)")
    times = [
        Points(range(plain.N), without, role=Series(1), label="no crossover", joined=True),
        Points(range(plain.N), with_crossover, role=Series(0), label="crossover 1", joined=True),
    ]
    title = f"Time in each epoch, over {crossed.count} runs"
    charts = [
        Chart("One run with crossover", "generation", MEAN_FITNESS, [climb, rules]),
        Chart(title, "epoch", "generations per run", times, y_log=True),
    ]
    yield Figure("figure-08", charts, title=f"Figure 8. Crossover: {crossed.label}")
    epochs, early = crossed.settled(), with_crossover[:7].sum() / without[:7].sum()
    offsets = crossed.offsets()[epochs]
    arrivals = (interval(*runs["optimum"].limits("mean_arrival")) for runs in both)
    yield verdict(
        "Figure 8",
        "Crossover leaves the levels of the epochs as they are, and removes early epochs.",
        below(f"In {epochs_in_words(epochs)} the distance from the predicted level", offsets, 0.1),
        below("The time below epoch 7, relative to runs without crossover,", early, 1 / 3),
        note="Epoch 10 is reached after {} generations, against {} without crossover. The "
        "paper has no formulas for crossover.".format(*arrivals),
    )


def _steps(runs: RoyalRoadRuns, means: Floats, n: int, reach: int) -> Floats:
    """Return mean fitness within ``reach`` of the midpoint of each isolated step from epoch n."""
    windows = []
    # Both epochs must last for so long that no other step falls in the window.
    for trace in means[(runs.each("epochs/duration")[:, n : n + 2] >= reach).all(axis=1)]:
        middle = int(np.argmax(trace > runs.levels[n : n + 2].mean()))
        if reach <= middle < len(trace) - reach:
            windows.append(trace[middle - reach : middle + reach + 1])
    return np.reshape(windows, (-1, 2 * reach + 1))


def figure_9(stores: Stores) -> Elements:
    """Draw and judge the shape and the duration of innovations."""
    runs = RoyalRoadRuns(stores, "paper-climbs", K=6, M=500)
    gammas, durations = advantage(runs.N, runs.K, runs.q), innovation_duration(*runs.setting)
    means, charts, checks = runs.each("traces/mean_fitness"), [], []
    for n, shown in RUNS_SHOWN.items():
        reach, (low, high) = round(durations[n] / 2), runs.levels[n : n + 2]
        steps, time = _steps(runs, means, n, reach), np.arange(-reach, reach + 1)
        # The first generation past the midpoint is, on average, half a generation past it.
        curve = innovation_curve(*runs.setting, n, time + 0.5 + np.log(runs.M - 1) / gammas[n])
        label = f"{shown} runs" if shown > 1 else "one run"
        layers: list[Layer] = [
            Rules("y", [low, high], label="levels (6.14)"),
            *(Line(time, step, label=label) for step in steps[:shown]),
            Line(time, curve, role="paper", label="paper (6.33, 6.34)"),
        ]
        labels = "generations from the midpoint", MEAN_FITNESS
        charts.append(Chart(f"From epoch {n} to {n + 1}", *labels, layers))
        rise = quantile((np.abs((steps - low) / (high - low) - 0.5) < 0.25).sum(axis=1))
        quantity = f"Over {len(steps)} steps from epoch {n}, the median time for the middle half"
        checks.append(close(quantity, rise, 2 * np.log(3) / gammas[n], 1.5))
    caption = "The first runs in which no other step comes near, lined up at the midpoint."
    yield Figure("figure-09", charts, title=f"Figure 9. Innovations: {runs.label}", caption=caption)
    printed = PRINTED_DURATIONS
    yield verdict(
        "Figure 9",
        f"Innovations follow the logistic curve, and last t₃ ≈ {printed[3]} and t₈ ≈ {printed[8]} "
        "generations.",
        *checks,
        *(close(f"By (6.31), t for epoch {n}", durations[n], printed[n], 1.05) for n in printed),
        note=f"Misprint: the printed values are t₂, t₇ = {listed(durations[[2, 7]])}.",
    )

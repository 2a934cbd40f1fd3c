"""Reproduce figures 2 and 3: a large population follows the infinite one (section 5)."""

import numpy as np
from scipy.spatial import KDTree

from ....pipeline.report.chart import Band, Chart, Layer, Line, Points
from ....pipeline.report.numbers import number
from ....pipeline.report.page import Figure
from ....theory.royal_road.dynamics import mean_fitness, trajectory
from ..page import Elements
from ..stores import Stores
from .runs import MEAN_FITNESS, RoyalRoadRuns
from .verdicts import above, below, listed, verdict

SHARES = [f"share of fitness {n}, P{'₀₁₂₃'[n]}" for n in range(4)]
NEAR_THE_PATH = 0.1


def figure_2(stores: Stores) -> Elements:
    """Draw and judge the mean fitness of a large population against an infinite one's."""
    runs = RoyalRoadRuns(stores, "paper-three-blocks", M=10_000)
    time, means = runs.generation, runs.each("traces/mean_fitness")
    theory = mean_fitness(trajectory(runs.N, runs.K, runs.q, time[-1]))
    shown, charts = means[:20], []
    label, reach = f"{len(shown)} runs: mean ± 2 s.d.", 2 * shown.std(axis=0, ddof=1)
    for title, y_label, zero in (
        ("Mean fitness", MEAN_FITNESS, 0),
        ("The same, less the theory", "mean fitness − (5.31) (blocks)", theory),
    ):
        mean = shown.mean(axis=0) - zero
        layers: list[Layer] = [
            Band(time, mean - reach, mean + reach, label=label),
            Line(time, mean, label=label),
            Line(time, theory - zero, role="paper", label="infinite population (5.31)"),
        ]
        charts.append(Chart(title, "generation", y_label, layers))
    yield Figure("figure-02", charts, title=f"Figure 2. A large population: {runs.label}")
    gap = means.mean(axis=0) - theory
    worst = np.max(np.abs(gap) / means.std(axis=0, ddof=1))
    yield verdict(
        "Figure 2",
        "Mean fitness of a large population follows the infinite-population curve.",
        below(f"In standard deviations, the widest gap to the mean of {runs.count} runs", worst, 2),
        note=f"The runs end {number(gap[-10:].mean(), 2)} above the curve. A block that has "
        "just broken is easier to repair than the theory assumes.",
    )


def figure_3(stores: Stores) -> Elements:
    """Draw and judge the class shares of a large population against an infinite one's."""
    runs = RoyalRoadRuns(stores, "paper-three-blocks", M=10_000)
    shares, charts = runs.each("traces/class_share"), []
    theory = trajectory(runs.N, runs.K, runs.q, runs.generation[-1])
    for title, x, y in (("Seen along P₂", 0, 1), ("Seen along P₀", 1, 2)):
        paths = [Line(run[:, x], run[:, y], label="5 runs") for run in shares[:5]]
        path = Points(theory[:, x], theory[:, y], role="paper", joined=True, label="theory (5.19)")
        charts.append(Chart(title, SHARES[x], SHARES[y], [*paths, path]))
    yield Figure(
        "figure-03",
        charts,
        title=f"Figure 3. The path of the class shares: {runs.label}",
        caption="Two projections of (P₀, P₁, P₂), with a marker for each generation. The path "
        f"runs from ({listed(theory[0, :3])}) to ({listed(theory[-1, :3])}).",
    )
    between = np.linspace(theory[:-1], theory[1:], 100).reshape(-1, 4)
    furthest = KDTree(between).query(shares)[0].max(axis=1)
    near, lag = np.mean(furthest < NEAR_THE_PATH), np.abs(shares.mean(axis=0) - theory).max()
    yield verdict(
        "Figure 3",
        "Single runs follow the theoretical path of the class shares.",
        above(f"The share of {runs.count} runs that stay within {NEAR_THE_PATH} of it", near, 0.5),
        below(f"The share that stray further, by up to {number(furthest.max())},", 1 - near, 0.05),
        note="That compares the paths, and not the times along them. Generation by generation, "
        f"the mean shares differ from the theory by up to {number(lag, 2)}.",
    )

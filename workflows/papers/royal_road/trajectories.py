"""Reproduce figures 2 and 3: a large population follows the infinite one (section 5)."""

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from ....pipeline.report.chart import Band, Chart, Line, Points
from ....pipeline.report.numbers import number
from ....pipeline.report.page import Element, Figure
from ....theory.royal_road.dynamics import mean_fitness, trajectory
from .data import Data
from .verdicts import Check, listed, percent, verdict

SHARES = [f"share of fitness {n}, P{'₀₁₂₃'[n]}" for n in range(4)]
NEAR_THE_PATH = 0.1


def _shares(runs: xr.DataTree, shown: int) -> xr.Dataset:
    """Return the class shares of the first runs, and those of an infinite population."""
    N, K, q = (runs[f"traces/{name}"].item() for name in "NKq")
    shares = runs["traces/class_share"].squeeze(drop=True).isel(replicate=slice(shown)).compute()
    theory = trajectory(N, K, q, shares.sizes["generation"] - 1)
    return xr.Dataset({"runs": shares, "theory": (("generation", "fitness"), theory)})


def _means(runs: xr.DataTree, shown: int) -> xr.Dataset:
    """Return the mean fitness of the first runs, ± 2 s.d., and that of an infinite population."""
    N, K, q = (runs[f"traces/{name}"].item() for name in "NKq")
    means = runs["traces/mean_fitness"].squeeze(drop=True).isel(replicate=slice(shown)).compute()
    mean, spread = means.mean("replicate"), 2 * means.std("replicate", ddof=1)
    theory = "generation", mean_fitness(trajectory(N, K, q, means.sizes["generation"] - 1))
    return xr.Dataset({"mean": mean, "low": mean - spread, "high": mean + spread, "theory": theory})


def figure_2(data: Data) -> list[Element]:
    """Draw and judge the mean fitness of a large population against an infinite one's."""
    runs = data.runs("three-blocks", M=10_000)
    shown = min(runs.count, 20)
    (found, code), time = runs.computed(_means, shown), runs.generation
    label, less = f"{shown} runs: mean ± 2 s.d.", '\ndata = data - data["theory"]'
    charts = [
        Chart(
            title,
            "generation",
            y_label,
            [
                Band(time, drawn["low"], drawn["high"], label=label),
                Line(time, drawn["mean"], label=label),
                Line(time, drawn["theory"], role="paper", label="infinite population (5.31)"),
            ],
            code=code + then,
        )
        for title, y_label, drawn, then in (
            ("Mean fitness", "mean fitness (blocks)", found, ""),
            (
                "The same, less the theory",
                "mean fitness − (5.31) (blocks)",
                found - found["theory"],
                less,
            ),
        )
    ]
    means = runs.each("traces/mean_fitness")
    gap = means.mean(axis=0) - found["theory"].values
    worst = np.max(np.abs(gap) / means.std(axis=0, ddof=1))
    return [
        Figure("figure-02", charts, title=f"Figure 2. A large population: {runs.label}"),
        verdict(
            "Figure 2",
            "Mean fitness of a large population follows the infinite-population curve.",
            Check(
                worst < 2,
                f"In every generation the curve is within {number(worst, 2)} standard deviations "
                f"of the mean of {runs.count} runs (limit 2).",
            ),
            note=f"The runs end {number(gap[-10:].mean(), 2)} above the curve. A block that has "
            "just broken is easier to repair than the theory assumes.",
        ),
    ]


def figure_3(data: Data) -> list[Element]:
    """Draw and judge the class shares of a large population against an infinite one's."""
    runs = data.runs("three-blocks", M=10_000)
    (found, code), shares = runs.computed(_shares, 5), runs.each("traces/class_share")
    theory = found["theory"].values
    charts = [
        Chart(
            title,
            SHARES[x],
            SHARES[y],
            [
                *(Line(run[:, x], run[:, y], label="5 runs") for run in found["runs"].values),
                Points(
                    theory[:, x], theory[:, y], role="paper", joined=True, label="theory (5.19)"
                ),
            ],
            code=code,
        )
        for title, x, y in (("Seen along P₂", 0, 1), ("Seen along P₀", 1, 2))
    ]
    between = np.linspace(theory[:-1], theory[1:], 100).reshape(-1, 4)
    furthest = KDTree(between).query(shares)[0].max(axis=1)
    near, lag = np.mean(furthest < NEAR_THE_PATH), np.abs(shares.mean(axis=0) - theory).max()
    return [
        Figure(
            "figure-03",
            charts,
            title=f"Figure 3. The path of the class shares: {runs.label}",
            caption="Two projections of (P₀, P₁, P₂), with a marker for each generation. The path "
            f"runs from ({listed(theory[0, :3], 2)}) to ({listed(theory[-1, :3], 2)}).",
        ),
        verdict(
            "Figure 3",
            "Single runs follow the theoretical path of the class shares.",
            Check(
                near > 0.5,
                f"{percent(near)} of {runs.count} runs are never more than {NEAR_THE_PATH} from it "
                "(limit half of them).",
            ),
            Check(
                near > 0.95,
                f"{percent(1 - near)} stray further, by up to {number(furthest.max(), 2)} "
                "(limit 5% of them).",
            ),
            note="That compares the paths, and not the times along them. Generation by generation, "
            f"the mean shares differ from the theory by up to {number(lag, 2)}.",
        ),
    ]

"""Reproduce figures 8 and 9: the climb with crossover (6.5), and the shape of a step (6.7)."""

import numpy as np
import xarray as xr

from ....pipeline.report.chart import Chart, Line, Points, Rules, Series
from ....pipeline.report.numbers import interval, number
from ....pipeline.report.page import Element, Figure
from ....theory.royal_road.centres import epoch_centres
from ....theory.royal_road.innovations import advantage, innovation_curve, innovation_duration
from .data import Data
from .traces import level_rules, run_chart, staircase_length, theory_code
from .verdicts import Check, epochs_in_words, listed, quantile, verdict, within_factor

PRINTED_DURATIONS = {3: 32, 8: 98}
RUNS_SHOWN = {3: 1, 8: 3}


def _time_in_epochs(runs: xr.DataTree) -> xr.Dataset:
    time = runs["epochs/exposure"].mean("replicate").isel(epoch=slice(-1))
    return time.squeeze(drop=True).compute().to_dataset()


def figure_8(data: Data) -> list[Element]:
    """Draw and judge the climb with crossover."""
    plain, crossed = (data.runs("crossover", crossover=rate) for rate in (0, 1))
    rules = level_rules(crossed.levels, range(8, 11), "levels f₈, f₉, f₁₀ (6.14)")
    means, code = crossed.computed(_time_in_epochs, but="crossover")
    time, until = means["exposure"].values, 2 * staircase_length(crossed)
    charts = [
        run_chart(crossed, "One run with crossover", until, [rules], then=theory_code(crossed)),
        Chart(
            f"Time in each epoch, over {crossed.count} runs",
            "epoch",
            "generations per run",
            [
                Points(np.arange(len(t)), t, role=Series(1 - rate), label=label, joined=True)
                for rate, (t, label) in enumerate(
                    zip(time, ("no crossover", "crossover 1"), strict=True)
                )
            ],
            y_log=True,
            code=code,
        ),
    ]
    epochs = crossed.settled()
    offset = quantile(np.abs(crossed["fitness"]["level"] - crossed.levels)[epochs], 1)
    early = [float(t[:7].sum()) for t in time]
    arrivals = (interval(*runs["optimum"].limits("mean_arrival")) for runs in (crossed, plain))
    return [
        Figure("figure-08", charts, title=f"Figure 8. Crossover: {crossed.label}"),
        verdict(
            "Figure 8",
            "Crossover leaves the levels of the epochs as they are, and removes early epochs.",
            Check(
                offset < 0.1,
                f"The levels of {epochs_in_words(epochs)} are within {number(offset, 2)} of the "
                "predicted ones (limit 0.1).",
            ),
            Check(
                early[1] < early[0] / 3,
                f"A run spends {number(early[1])} generations below epoch 7, against "
                f"{number(early[0])} without crossover (limit a third).",
            ),
            note="Epoch 10 is reached after {} generations, against {} without crossover. The "
            "paper has no formulas for crossover.".format(*arrivals),
        ),
    ]


def _steps(runs: xr.DataTree, n: int, reach: int) -> xr.Dataset:
    """Return mean fitness around the midpoint of each isolated step from n to n + 1."""
    N, K, q, M = (runs[f"traces/{name}"].item() for name in "NKqM")
    levels = epoch_centres(N, K, q).fitness[n : n + 2]
    means, lengths = (runs[v].squeeze().values for v in ("traces/mean_fitness", "epochs/duration"))
    windows, time = [], np.arange(-reach, reach + 1)
    # Both epochs must last for so long that no other step falls in the window.
    for trace in means[(lengths[:, n : n + 2] >= reach).all(axis=1)]:
        middle = int(np.argmax(trace > levels.mean()))
        if reach <= middle < len(trace) - reach:
            windows.append(trace[middle + time])
    # The first generation past the midpoint is, on average, half a generation past it.
    since_founder = time + 0.5 + np.log(M - 1) / advantage(N, K, q)[n]
    variables = {
        "mean_fitness": (("step", "time"), np.reshape(windows, (-1, len(time)))),
        "paper": ("time", innovation_curve(N, K, q, M, n, since_founder)),
        "level": ("epoch", levels),
    }
    return xr.Dataset(variables, {"time": time})


def figure_9(data: Data) -> list[Element]:
    """Draw and judge the shape and the duration of innovations."""
    runs = data.runs("climbs", K=6, M=500)
    gammas, durations = advantage(runs.N, runs.K, runs.q), innovation_duration(*runs.setting)
    charts, checks = [], []
    for n, shown in RUNS_SHOWN.items():
        found, code = runs.computed(_steps, n, round(durations[n] / 2))
        steps, time = found["mean_fitness"].values, found["time"]
        label = f"{shown} runs" if shown > 1 else "one run"
        charts.append(
            Chart(
                f"From epoch {n} to {n + 1}",
                "generations from the midpoint",
                "mean fitness (blocks)",
                [
                    Rules("y", found["level"], label="levels (6.14)"),
                    *(Line(time, step, label=label) for step in steps[:shown]),
                    Line(time, found["paper"], role="paper", label="paper (6.33, 6.34)"),
                ],
                code=code,
            )
        )
        share = (steps - runs.levels[n]) / (runs.levels[n + 1] - runs.levels[n])
        rise = quantile((np.abs(share - 0.5) < 0.25).sum(axis=1))
        logistic = 2 * np.log(3) / gammas[n]
        checks.append(
            Check(
                within_factor(rise, logistic, 1.5),
                f"The middle half of the step from {n} takes {number(rise)} generations (median of "
                f"{len(steps)} steps), and {number(logistic)} on the curve (limit ×1.5).",
            )
        )
    epochs, printed = np.array(list(PRINTED_DURATIONS)), list(PRINTED_DURATIONS.values())
    return [
        Figure(
            "figure-09",
            charts,
            title=f"Figure 9. Innovations: {runs.label}",
            caption="The first runs in which no other step comes near, lined up at the midpoint.",
        ),
        verdict(
            "Figure 9",
            "Innovations follow the logistic curve, and last t₃ ≈ {} and t₈ ≈ {} "
            "generations.".format(*printed),
            *checks,
            Check(
                within_factor(durations[epochs], printed, 1.05),
                f"(6.31) gives t₃, t₈ = {listed(durations[epochs])} (limit 5%).",
            ),
            note=f"Misprint: the printed values are t₂, t₇ = {listed(durations[epochs - 1])}.",
        ),
    ]

"""Draw the picture of one run, which most figures share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ....pipeline.report.chart import Chart, Layer, Line, Rules
from ....pipeline.report.thinning import thin
from ....theory.royal_road.parameters import Floats
from .data import Runs

_POINTS = 1200


def level_rules(levels: Floats, epochs: Iterable[int], label: str, **style: Any) -> Rules:
    """Return horizontal lines at the levels of some epochs."""
    chosen = list(epochs)
    return Rules("y", levels[chosen], list(map(str, chosen)), role="paper", label=label, **style)


def theory_code(runs: Runs) -> list[str]:
    """Return the lines that give the ``theory`` at this point, and its levels in ``data``."""
    N, K, q, M = runs.setting
    return [
        f"theory = epochal.predict({N=}, {K=}, {q=}, {M=}).squeeze(drop=True)",
        'data["level"] = theory["epoch_fitness"]',
    ]


def run_chart(
    runs: Runs,
    title: str,
    until: int,
    theory: Sequence[Layer] = (),
    *,
    best: bool = False,
    then: Sequence[str] = (),
    **options: Any,
) -> Chart:
    """Draw the mean fitness of the first run up to a generation, with the theory on top.

    The lines of ``then`` add the theory to the ``data`` of the code under the chart.
    """
    run = runs.first.sel(generation=slice(until))
    time = run["generation"].values
    drawn: list[Layer] = [Line(*thin(time, run["mean_fitness"], _POINTS), label="mean fitness")]
    if best:
        line = thin(time, run["best_fitness"], _POINTS)
        drawn.insert(0, Line(*line, role="neutral", dash="solid", faint=True, label="best fitness"))
    return Chart(
        title,
        "generation",
        "fitness (blocks)" if best else "mean fitness (blocks)",
        [*drawn, *theory],
        code="\n".join([runs.replay_code(until), *then]),
        **options,
    )


def staircase_length(runs: Runs) -> int:
    """Return enough generations to show the first run's climb, and a while after it."""
    starts, last = runs.first["start"].values, int(runs.generation[-1])
    return int(np.fmin(1.5 * starts[-1] + 100, last))

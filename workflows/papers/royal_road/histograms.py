"""Reproduce figures 13 and 14: the time that runs spend at each mean fitness (section 7)."""

from dataclasses import replace

import numpy as np

from ....pipeline.epochs.charts import durations, layers
from ....pipeline.report.chart import Bars, Chart, Line
from ....pipeline.report.numbers import number
from ....pipeline.report.page import Element, Figure
from ....theory.royal_road.durations import fitness_histogram
from ....theory.royal_road.parameters import Floats
from .data import Data, Runs
from .peaks import PEAK, contrast, peaks, time_near
from .verdicts import Check, epochs_in_words, listed, quantile, span, verdict, within_factor


def _histogram(runs: Runs, title: str, low: float, high: float, summed: range) -> Chart:
    cell = runs["fitness"]
    shown = (cell["bin_centre"] >= low) & (cell["bin_centre"] <= high)
    centres, width = cell["bin_centre"][shown], cell["bin_width"]
    edges = np.append(centres, centres[-1] + width) - width / 2
    paper = fitness_histogram(*runs.setting, edges, epochs=summed)
    lines = [
        "from epochal.theory.royal_road.durations import fitness_histogram",
        cell.code("bin_centre", "bin_width", "histogram", "refined_histogram"),
        f"data = data.isel(bin=slice({shown.argmax()}, {shown.argmax() + shown.sum()}))",
        'centres, width = data["bin_centre"].values, data["bin_width"].item()',
        "edges = [*(centres - width / 2), centres[-1] + width / 2]",
        f'data["paper"] = "bin", fitness_histogram(*{runs.setting}, edges, epochs={summed})',
    ]
    return Chart(
        title,
        "mean fitness (blocks)",
        "generations per run in the bin",
        [
            Bars(edges, cell["histogram"][shown], label=f"{runs.count} runs"),
            Line(centres, paper, role="paper", label="paper (7.14)"),
            Line(centres, cell["refined_histogram"][shown], role="refined", label=layers.REFINED),
        ],
        x_limits=(low, high),
        y_limits=(0, None),
        code=runs.code("\n".join(lines)),
    )


def _figure(
    runs: Runs, figure: int, summed: range, inset: str, limits: tuple[float, float]
) -> Figure:
    means = durations.means(runs["durations"])
    return Figure(
        f"figure-{figure}",
        [
            replace(_histogram(runs, "All epochs", 0, runs.levels[-1], summed), wide=True),
            _histogram(runs, inset, *limits, summed),
            replace(means, caption="", x_limits=(-0.5, runs.N), code=runs.code(means.code)),
        ],
        title=f"Figure {figure}. Histogram of mean fitness: {runs.label}",
        caption=f"Each run ends on entering epoch {runs.N}. The paper's curve is summed over "
        f"epochs {summed[0]} to {summed[-1]}. The last panel is not in the paper.",
        columns=2,
    )


@np.errstate(all="ignore")
def _excess(runs: Runs, epochs: list[int], theory: str) -> Floats:
    """Return the measured over the predicted time within σ of each level."""
    level, reach = runs.levels[epochs], np.sqrt(runs["fitness"]["paper_variance"][epochs])
    return time_near(runs, level, reach) / time_near(runs, level, reach, f"{theory}_histogram")


def _checks(runs: Runs, epochs: list[int], factor: int) -> list[Check]:
    offset = quantile(np.abs(runs["fitness"]["level"][epochs] - runs.levels[epochs]), 1)
    excess = _excess(runs, epochs, "paper")
    is_near = np.array([within_factor(value, factor, 1.6) for value in excess], dtype=bool)
    return [
        Check(
            offset < 0.1,
            f"There are peaks at {epochs_in_words(epochs)}. Their levels are within "
            f"{number(offset, 2)} of the predicted ones (limit 0.1).",
        ),
        *(
            Check(
                holds,
                f"Within σ of {epochs_in_words(np.compress(chosen, epochs).tolist())} the runs "
                f"spend {span(excess[chosen], 2)} times as long as predicted "
                f"(limit ×1.6 from {factor}).",
            )
            for holds, chosen in ((True, is_near), (False, ~is_near))
            if chosen.any()
        ),
    ]


def _note(runs: Runs, epochs: list[int]) -> str:
    return (
        "The paper blames correlations among unaligned blocks. The refined theory allows for them, "
        f"and against it the same ratios are {span(_excess(runs, epochs, 'refined'), 2)}. Its "
        "peaks also hold the time that innovations spend between the levels."
    )


def figure_13(data: Data) -> list[Element]:
    """Draw and judge the histogram of mean fitness for blocks of 6 bits."""
    runs, summed = data.runs("climbs", K=6, M=500), range(1, 10)
    epochs = peaks(runs, summed)
    inset = (runs.levels[6] - 0.2, runs.levels[6] + 0.2)
    return [
        _figure(runs, 13, summed, "Epoch 6", inset),
        verdict(
            "Figure 13",
            "The predicted peaks are in the right places, but about 6 times too low.",
            *_checks(runs, epochs, 6),
            note=_note(runs, epochs),
        ),
    ]


def figure_14(data: Data) -> list[Element]:
    """Draw and judge the histogram of mean fitness for blocks of 3 bits."""
    runs, summed = data.runs("climbs", K=3, M=300), range(6, 20)
    early, epochs = range(6, 9), peaks(runs, summed)
    maxima = np.count_nonzero(contrast(runs)[summed] > 1)
    inset = (runs.levels[16] - 0.45, runs.levels[18] + 0.45)
    return [
        _figure(runs, 14, summed, "Epochs 16 to 18", inset),
        verdict(
            "Figure 14",
            "The predicted peaks are about 3 times too low. There are at least 10, but none for "
            "epochs 6 to 8.",
            *_checks(runs, epochs, 3),
            Check(
                len(epochs) >= 10,
                f"{len(epochs)} epochs have a peak (limit 10). The histogram has a maximum, "
                f"however slight, at {maxima} levels.",
            ),
            Check(
                not peaks(runs, early),
                f"At epochs 6 to 8 the histogram is {listed(contrast(runs)[early], 2)} times as "
                f"high as on its flanks (limit {PEAK}).",
            ),
            note=_note(runs, epochs),
        ),
    ]

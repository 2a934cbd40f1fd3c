"""Reproduce figures 10 to 12: how far mean fitness strays within an epoch (section 6.8)."""

from dataclasses import replace

import numpy as np

from ....pipeline.epochs.charts.fitness import variances
from ....pipeline.report.chart import Band, Layer
from ....pipeline.report.numbers import number
from ....pipeline.report.page import Element, Figure
from ....theory.royal_road.parameters import Floats
from .data import Data, Runs
from .traces import level_rules, run_chart, staircase_length, theory_code
from .verdicts import Check, epochs_in_words, quantile, span, verdict, within_factor

LOWEST_EPOCH = 2  # the first with a band


def _spread(runs: Runs, name: str = "variance") -> Floats:
    return np.asarray(np.sqrt(runs["fitness"][name]))


def _figure(runs: Runs, figure: int, title: str) -> Figure:
    until, reach = staircase_length(runs), 2 * np.sqrt(runs["fitness"]["paper_variance"])
    epochs = range(LOWEST_EPOCH, runs.N + 1)
    bands: list[Layer] = [
        Band([0, until], [low] * 2, [high] * 2, role="paper", label="f ± 2σ (6.14, 6.48)")
        for low, high in zip(
            (runs.levels - reach)[epochs], (runs.levels + reach)[epochs], strict=True
        )
    ]
    then = [
        *theory_code(runs),
        'reach = 2 * theory["fitness_variance"] ** 0.5',
        'data = data.assign(low=data["level"] - reach, high=data["level"] + reach)',
    ]
    run = run_chart(runs, "One run", until, then=then, y_limits=(1.5, runs.N))
    rules = replace(level_rules(runs.levels, epochs, ""), dash="dotted")
    code = runs.code(variances(runs["fitness"]).code)
    return Figure(
        f"figure-{figure}",
        [
            replace(run, layers=[*bands, rules, *run.layers]),
            replace(
                variances(runs["fitness"]), title=f"All {runs.count} runs", caption="", code=code
            ),
        ],
        title=f"Figure {figure}. {title}: {runs.label}",
    )


def _size(runs: Runs) -> Check:
    epochs = runs.settled(LOWEST_EPOCH)
    ratios = (_spread(runs) / _spread(runs, "paper_variance"))[epochs]
    return Check(
        within_factor(ratios, 1, 1.35),
        f"In {epochs_in_words(epochs)} the standard deviation is {span(ratios)} times σ "
        "(limit ×1.35).",
    )


def _wider(runs: Runs, reference: Runs, square: int) -> Check:
    epochs = sorted({*runs.settled(LOWEST_EPOCH)} & {*reference.settled()})
    ratios = (_spread(runs) / _spread(reference))[epochs]
    return Check(
        within_factor(ratios, np.sqrt(square), 1.2),
        f"In {epochs_in_words(epochs)} it is {span(ratios)} times that of figure 10, for "
        f"√{square} = {number(np.sqrt(square))} (limit 20%).",
    )


def figure_10(data: Data) -> list[Element]:
    """Draw and judge the predicted bands of mean fitness, at q = 0.001 and M = 500."""
    runs = data.panel("d")
    offsets = np.abs(runs["fitness"]["level"] - runs.levels) / _spread(runs, "paper_variance")
    offset = quantile(offsets[runs.settled(LOWEST_EPOCH)], 1)
    return [
        _figure(runs, 10, "Fluctuations"),
        verdict(
            "Figure 10",
            "Within an epoch, mean fitness stays in the band f ± 2σ.",
            _size(runs),
            Check(
                offset < 0.5,
                f"The levels are within {number(offset, 2)}σ of f (limit 0.5σ).",
            ),
        ),
    ]


def figure_11(data: Data) -> list[Element]:
    """Draw and judge the claim that twice the mutation rate widens the bands by √2."""
    runs = data.runs("small", q=0.002, M=500)
    return [
        _figure(runs, 11, "Twice the mutation"),
        verdict(
            "Figure 11",
            "Twice the mutation rate makes the bands √2 times as wide.",
            _size(runs),
            _wider(runs, data.panel("d"), 2),
        ),
    ]


def figure_12(data: Data) -> list[Element]:
    """Draw and judge the claim that a tenth of the population widens the bands by √10."""
    runs = data.panel("g")
    return [
        _figure(runs, 12, "A tenth of the population"),
        verdict(
            "Figure 12",
            "A tenth of the population makes the bands √10 times as wide.",
            _size(runs),
            _wider(runs, data.panel("d"), 10),
        ),
    ]

"""Reproduce tables 1 and 2 and section 6.9: how long an epoch lasts before it is lost."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ....pipeline.analysis.point_table import and_limits
from ....pipeline.epochs.charts import layers
from ....pipeline.epochs.charts.losses import TIME
from ....pipeline.report.chart import Chart, Layer, Points
from ....pipeline.report.numbers import interval, number
from ....pipeline.report.page import Element, Figure, Table, Verdict
from ....theory.royal_road.destabilization import fitness_band, log10_destabilization_time
from .data import Data, Runs
from .true_times import true_times
from .verdicts import Check, central, epochs_in_words, listed, span, verdict, within_factor

PRINTED = {
    "g": {6: 3e13, 7: 4.8e8, 8: 9.9e5, 9: 2.5e3, 10: 2600.0},
    "h": {3: 1.7e22, 4: 5.5e8, 5: 21e3, 6: 375.0, 7: 65.0, 8: 28.0, 9: 15.0, 10: 9.0},
    "e": {7: 48e3, 8: 226.0, 9: 35.0, 10: 13.0},
}
"""T_n(0) by panel of figure 1, misprints included."""
ROUNDING = 1.03
FEWEST_LOSSES = 30


def _times(runs: xr.DataTree, printed: dict[int, float], true: list[list[float]]) -> xr.Dataset:
    """Return the times to loss of the printed epochs. ``true`` is from epochal.loss_time."""
    N, K, q, M = (runs[f"traces/{name}"].item() for name in "NKqM")
    stored = runs["destabilization"].to_dataset().squeeze(drop=True).sel(epoch=list(printed))
    data = xr.Dataset({"printed": ("epoch", list(printed.values()))}, stored.coords)
    data["formula"] = 10 ** stored["paper_log10_mean_time"]
    data["shifted"] = "epoch", 10 ** log10_destabilization_time(N, K, q, M, shift=True)[[*printed]]
    data["refined"] = 10 ** stored["refined_log10_mean_time"]
    has_losses = stored["steady_losses"] >= FEWEST_LOSSES
    for end, values in zip(("", "_low", "_high"), true, strict=True):
        data[f"true{end}"] = "epoch", values
        data[f"counted{end}"] = stored[f"mean_time{end}"].where(has_losses)
    return data


class Times:
    """Holds the printed, predicted and measured times to loss for one of the paper's tables."""

    def __init__(self, data: Data, panel: str) -> None:
        self.runs, self.epochs = data.panel(panel), np.array(list(PRINTED[panel]))
        *true, self.converged = true_times(data, panel, self.epochs.tolist())
        self.data, code = self.runs.computed(_times, PRINTED[panel], np.array(true).tolist())
        N, K, q, M = self.runs.setting
        call = f"epochal.loss_time({N=}, {K=}, {q=}, {M=}, epoch={self.epochs.tolist()})"
        self.code = f"{code}\n# The last argument has the times and limits of {call}."
        self.in_range = self.runs["destabilization"]["refined_mean_time_in_range"][self.epochs]
        self.true, self.low, self.high = true
        self.printed, self.formula, self.shifted, self.refined = (
            self.data[name].values for name in ("printed", "formula", "shifted", "refined")
        )

    def shown(self, name: str, title: str, more: Mapping[str, Any] | None = None) -> list[Element]:
        """Return the times as a table and a figure, with ``more`` as further columns."""
        marks = np.where(self.in_range == 0, " †", "")
        counted = (self.data[name].values for name in and_limits("counted"))
        columns = {
            "n": self.epochs.tolist(),
            "Printed": self.printed,
            "Formula (6.57)": self.formula,
            **(more or {}),
            "Refined": [number(v) + mark for v, mark in zip(self.refined, marks, strict=True)],
            "True (95%)": [
                interval(*limits) + " ‡" * (not converged)
                for *limits, converged in zip(
                    self.true, self.low, self.high, self.converged, strict=True
                )
            ],
            "Printed / true": [number(ratio, 2) for ratio in self.printed / self.true],
            "Counted in the runs (95%)": list(map(interval, *counted)),
        }
        table = Table(
            list(columns),
            list(zip(*columns.values(), strict=True)),
            title=f"{title}. Mean generations until epoch n is lost: {self.runs.label}",
            caption="True values are of the bit-level GA, by epochal.loss_time. The last column is "
            f"steady generations per loss in {self.runs.count} ordinary runs, where they had "
            f"{FEWEST_LOSSES} such losses or more. The two differ for the shortest epochs, which "
            "these runs enter from below and loss_time starts in."
            + " † Outside the range of the refined theory." * bool((self.in_range == 0).any())
            + " ‡ The work ran out before the interval was as narrow as asked."
            * (not self.converged.all()),
            code=f'{self.code}\ndata["printed_over_true"] = data["printed"] / data["true"]',
        )
        charts = [
            Chart(heading, "epoch", y_label, self._layers(unit), y_log=True, code=self.code + then)
            for heading, y_label, unit, then in (
                ("Time to loss", TIME, 1, ""),
                (
                    "Against the true value",
                    "time / true time",
                    self.true,
                    '\ndata = data / data["true"]',
                ),
            )
        ]
        return [table, Figure(name, charts, title=f"{title} as a picture: {self.runs.label}")]

    def _layers(self, unit: Any) -> list[Layer]:
        n, true = self.epochs, (part / unit for part in (self.true, self.low, self.high))
        return [
            *layers.paper(n, self.formula / unit, "(6.57)"),
            Points(n, self.printed / unit, role="paper", hollow=True, label="as printed"),
            *layers.refined(n, self.refined / unit, self.in_range),
            Points(n, *true, label="true, with 95% interval"),
        ]

    def reproduced(self, values: Any, source: str) -> Check:
        """Check that these values are the printed ones, but for rounding."""
        wrong = [
            f"{number(value)} for the printed {number(printed)} at n = {n}"
            for n, value, printed in zip(self.epochs, values, self.printed, strict=True)
            if not within_factor(value, printed, ROUNDING)
        ]
        count = len(self.epochs)
        text = f"{source} gives {count - len(wrong)} of the {count} entries to within 3%"
        return Check(not wrong, f"{text}, but {wrong[0]}." if len(wrong) == 1 else f"{text}.")

    def against_the_ga(self, item: str) -> Verdict:
        """Judge whether the printed times are those of the GA."""
        ratios, least, most = (self.printed / time for time in (self.true, self.high, self.low))
        is_near, is_far = (least >= 1 / 3) & (most <= 3), (least > 3) | (most < 1 / 3)
        cases = {
            "within": (True, is_near),
            "too close to tell from": (None, ~is_near & ~is_far),
            "beyond": (False, is_far),
        }
        return verdict(
            f"{item}, against the GA",
            "These are the mean times for which the epochs last.",
            *(
                Check(
                    holds,
                    f"In {epochs_in_words(self.epochs[chosen].tolist())} the printed time is "
                    f"{span(ratios[chosen], 2)} times the true one, {words} the limit of ×3.",
                )
                for words, (holds, chosen) in cases.items()
                if chosen.any()
            ),
            note="(6.57) takes the share of the top class as Gaussian all the way down to 0, which "
            f"it is not. The refined values are {span(self.refined / self.true, 2)} times the "
            "true ones.",
        )


def table_1(data: Data) -> list[Element]:
    """Show and judge the times to loss at the parameters of figure 1(g)."""
    times = Times(data, "g")
    return [
        *times.shown("table-1", "Table 1", {"With p − 1/M": times.shifted}),
        verdict(
            "Table 1, as printed",
            "The entries follow from (6.57).",
            times.reproduced(times.formula, "(6.57)"),
            note=times.reproduced(times.shifted, "With p − 1/M for p, the formula").text
            + " That entry has a misprinted exponent. The paper does not mention the shift, and "
            "its other times are computed without it.",
        ),
        times.against_the_ga("Table 1"),
    ]


def _band(runs: Runs, low: int, high: int, printed: tuple[float, float], limit: float) -> Check:
    band = fitness_band(*runs.setting, low, high)
    return Check(
        np.abs(np.subtract(band, printed)).max() < limit,
        f"From 2σ below epoch {low} to 2σ above epoch {high} is {span(band)} (limit ±{limit}); "
        f"the central 95% in the runs is {span(central(runs.late('mean_fitness')))}.",
    )


def table_2(data: Data) -> list[Element]:
    """Show and judge the times to loss at the parameters of figure 1(h)."""
    times = Times(data, "h")
    return [
        *times.shown("table-2", "Table 2"),
        verdict(
            "Table 2, as printed",
            "The entries follow from (6.57), and mean fitness stays between about 4 and 7.",
            times.reproduced(times.formula, "(6.57)"),
            _band(times.runs, 5, 8, (4, 7), 0.15),
            note="Misprint: 375 has two digits swapped.",
        ),
        times.against_the_ga("Table 2"),
    ]


def section_6_9(data: Data) -> list[Element]:
    """Show and judge the times to loss at the parameters of figure 1(e)."""
    times = Times(data, "e")
    _, K, q, M = data.panel("g").setting
    crude = np.sqrt(0.01 ** (1 / M) / (K * q))
    return [
        *times.shown("section-6.9", "Section 6.9"),
        verdict(
            "Section 6.9, as printed",
            f"For figure 1(e) the times are {listed(times.printed)}, and mean fitness stays "
            "between 4.7 and 7.1. For figure 1(g), the chance of a loss (6.50) is 1% at n ≈ 12.",
            times.reproduced(times.formula, "(6.57)"),
            _band(times.runs, 7, 9, (4.7, 7.1), 0.15),
            Check(abs(crude - 12) < 0.5, f"(6.50) is 1% at n = {number(crude)}."),
            note="The printed band does not follow from the paper's equations. We have found no "
            "cause.",
        ),
        times.against_the_ga("Section 6.9"),
    ]

"""How long the first visit to each epoch lasts, at one grid point."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...analysis.point_table import PointView
from ...report import layers
from ...report.chart import Band, Bars, Chart, Line

DURATION = "duration (generations)"
ENOUGH_ENDED = 10
_CURVES = ["duration", "survival", "paper_survival", "refined_survival"]


def featured(view: PointView, count: int) -> list[int]:
    """Return the positions of the longest epochs, preferring those with enough ended visits."""
    ended = np.nan_to_num(view["innovations"] + view["losses"])
    order = np.lexsort((np.nan_to_num(view["mean_duration"]), np.minimum(ended, ENOUGH_ENDED)))
    return sorted(int(row) for row in order[::-1][:count] if ended[row])


def histogram(view: PointView, row: int) -> Chart:
    """Draw the distribution of the duration of the epoch at this position."""
    epoch, ended = view["epoch"][row], np.nansum(view["histogram"][row])
    seen = np.count_nonzero(np.isfinite(view["survival"][row]) & _used(view, row))
    # Bins are joined until there are about as many as the square root of the count.
    step = int(np.clip(seen / np.sqrt(ended + 1) / 1.5, 1, 5))
    ends = np.arange(step - 1, len(view["duration"][row]), step)
    ends = ends[(ends < seen + step - 1) & np.isfinite(view["survival"][row, ends])]

    def shares(name: str) -> Any:
        return -np.diff(view[name][row, ends], prepend=1)

    edges = np.append(0, view["duration"][row, ends]) + 0.5
    bars = Bars(edges, shares("survival"), label="measured")
    counts = (view[name][row] for name in ("innovations", "losses", "censored"))
    return Chart(
        f"Durations of epoch {epoch}",
        DURATION,
        "share of first visits in the bin",
        [bars, *_curves(view, row, (edges[:-1] + edges[1:]) / 2, shares)] if len(ends) else [],
        y_limits=(0, None),
        caption="{:,.0f} ended by innovation, {:,.0f} by loss, {:,.0f} censored.".format(*counts)
        + " Bars are the falls of the Kaplan-Meier curve, and so allow for censoring.",
        code=view.program(
            "duration_histogram",
            _CURVES,
            f"ends = data.isel(duration_bin=slice({step - 1}, {ends.max(initial=0) + 1}, {step}))",
            "data = ends.astype(float).shift(duration_bin=1, fill_value=1) - ends",
            'data["duration"] = ends["duration"]  # the longest in each bin',
            epoch=epoch,
        ),
        empty="No visit to this epoch was followed.",
    )


def survival(view: PointView, row: int) -> Chart:
    """Draw the Kaplan-Meier curve of the epoch at this position."""
    epoch, known = view["epoch"][row], np.count_nonzero(_used(view, row))

    def curve(name: str) -> Any:
        return np.append(1, view[name][row, :known])

    time = np.append(0, view["duration"][row, :known])
    label = "measured, with 95% band"
    band = Band(time, curve("survival_low"), curve("survival_high"), label=label)
    line = Line(time, curve("survival"), label=label)
    return Chart(
        f"Survival of epoch {epoch}",
        DURATION,
        "share that last longer",
        [band, line, *_curves(view, row, time, curve)] if known else [],
        y_log=True,
        y_limits=(0.5 / max(np.nan_to_num(view["visits"][row]), 2), 1.1),
        caption="The Kaplan-Meier curve. A constant chance of ending would make it straight.",
        code=view.program("survival", [*_CURVES, "survival_low", "survival_high"], epoch=epoch),
        empty="No visit to this epoch was followed.",
    )


def _used(view: PointView, row: int) -> Any:
    """Return which bins lie at or before the last that holds a visit."""
    counts = view["histogram"][row] + view["censored_histogram"][row]
    return np.cumsum(np.nan_to_num(counts)[::-1])[::-1] > 0


def _curves(view: PointView, row: int, x: Any, heights: Callable[[str], Any]) -> Iterator[Line]:
    """Yield each theory's curve. ``heights`` makes it from a predicted survival function."""
    if np.isfinite(view["paper_survival"][row, 0]):
        yield Line(x, heights("paper_survival"), role="paper", label="paper (7.11)")
    if np.isfinite(view["refined_survival"][row, 0]):
        line = Line(x, heights("refined_survival"), role="refined", label=layers.REFINED)
        in_range = view["refined_mean_duration_in_range"][row] == 1
        yield line if in_range else replace(line, label=layers.OUT_OF_RANGE, dash="dotted")

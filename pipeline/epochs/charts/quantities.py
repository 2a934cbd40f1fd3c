"""The general chart of a quantity, in the words and with the rules of a GA with epochs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...analysis.point_table import PointTable, PointView
from ...report.chart import Chart
from ...report.curves import curves, main_axis
from ...report.entries import Entries

PREFERRED_AXES = ("epoch", "q", "qL", "M")
_OPTIONS: dict[str, dict[str, Any]] = {
    "mean_duration": {
        "title": "Mean duration of each epoch",
        "label": "mean duration",
        "y_log": True,
        "caption": "First visits, until an innovation or a loss. Where too many outlast their "
        "run, the mean is a lower bound.",
        "empty": "No run spent a generation in any epoch.",
    },
    "variance": {
        "title": "Fluctuations within each epoch",
        "label": "variance of mean fitness",
        "y_log": True,
        "caption": "The variance over time, while the epoch is steady.",
        "empty": "No epoch lasted long enough to settle, or mean fitness never varied.",
    },
    "innovation_time": {
        "title": "Innovation times",
        "label": "time to climb onward",
        "y_log": False,
        "y_limits": (0, None),
        "caption": "From the founder of the next epoch until its class first has its usual size.",
        "empty": "No run climbed from one settled epoch to the next.",
    },
    "mean_time": {
        "title": "Time to lose each epoch",
        "y_log": True,
        "caption": "Steady generations per loss. Where nothing was lost there is only a 95% lower "
        "limit.",
        "empty": "No run had a steady generation in an epoch that can be lost.",
    },
    "critical_q": {
        "title": "Error threshold of each epoch",
        "label": "error threshold (q per bit)",
        "y_log": True,
        "caption": "With 95% intervals. A triangle that points up is a lower bound.",
        "empty": "The grid's values of q bracket no threshold.",
    },
    "expected_evaluations": {
        "title": "Evaluations to the optimum",
        "label": "expected evaluations",
        "y_log": True,
        "caption": "Until the optimum appears, if a run that fails is started afresh; 95% "
        "intervals. A triangle that points up is a lower bound, where no run succeeded.",
    },
    "success_rate": {
        "title": "Success rate",
        "label": "share of runs",
        "y_log": False,
        "y_limits": (-0.03, 1.03),
        "caption": "Within the length of the runs, with 95% intervals.",
    },
    "mean_arrival": {"title": "Time to the last epoch", "label": "mean time", "y_log": True},
}
"""What a quantity's chart has in place of the defaults of `curves`. No quantity needs an entry."""
_ON_THE_PAPER = {
    "mean_duration": " (7.11) is the wait for an innovation, and ignores losses.",
    "innovation_time": " (6.31) runs on until one string of the old epoch is left.",
}


def chart(entries: Entries, name: str, x: str | None = None, **options: Any) -> Chart:
    """Draw a quantity along ``x``, by default the dimension with the most values."""
    if "epoch" in entries:
        entries = _in_measured_epochs(entries, name, x)
    along = x or main_axis(entries, PREFERRED_AXES)
    if name == "mean_time" and along in ("q", "qL"):  # q = 0 has no place on a log axis
        entries = entries.where(entries[along] > 0)
    if along == "epoch":
        options |= {"x_label": "epoch", "x_log": False}
    drawn = curves(entries, name, along, **_OPTIONS.get(name, {}) | options)
    has_paper = any(getattr(layer, "role", "") == "paper" for layer in drawn.layers)
    return replace(drawn, caption=drawn.caption + _ON_THE_PAPER.get(name, "") * has_paper)


def _in_measured_epochs(entries: Entries, name: str, x: str | None) -> Entries:
    """Leave out epochs without a measurement, and of several points those with only bounds."""
    if "start_epoch" in entries.dims and x != "start_epoch":
        # Each epoch is taken from the highest start_epoch that is not above it.
        starts = np.unique(entries["start_epoch"])
        nearest = np.maximum(np.searchsorted(starts, entries["epoch"], "right") - 1, 0)
        entries = entries.where(entries["start_epoch"] == starts[nearest])
        entries.dims = [dim for dim in entries.dims if dim != "start_epoch"]
    epoch, shown = entries["epoch"], np.isfinite(entries.limits(name)[0])
    if len(set(epoch)) == len(epoch) or not shown.any():
        shown = entries.is_measured(name)
    if name in ("mean_time", "critical_q"):  # the lowest epoch cannot be lost
        shown &= epoch > 0
    return entries.where(np.isin(epoch, epoch[shown]))


def by_epoch(view: PointView, name: str) -> Chart:
    """Draw a quantity of each epoch at one point."""
    return chart(Entries(view.table, name, [view.index]), name, "epoch")


def across(table: PointTable, name: str, points: Sequence[int], x: str, **at: Any) -> Chart:
    """Draw a quantity at some points, with the parameters that they share in the title.

    ``epoch``, if given, is the position of the one epoch to draw.
    """
    entries = Entries(table, name, points, **at)
    title = _OPTIONS[name]["title"]
    title = title.replace("each epoch", f"epoch {entries['epoch'][0]}") if at else title
    return chart(entries, name, x, title=title + table.at(points[0], entries.dims))

"""Measurement against theory, over all epochs and grid points."""

from typing import Any

import numpy as np

from ...analysis.point_table import PointTable
from ...report import layers
from ...report.chart import Chart, Line, Points
from ...report.entries import Entries

FEWEST_ENDED, FEWEST_LOSSES, SHORTEST_SETTLED = 20, 10, 1000
MOST_MARKERS = 1000
_WORDS = {
    "mean_duration": ("Epoch durations", "duration", "(7.11)", f"{FEWEST_ENDED} ended visits"),
    "mean_time": ("Times to loss", "time to loss", "(6.57)", f"{FEWEST_LOSSES} losses"),
}


def well_measured(table: PointTable, name: str) -> Any:
    """Return where, over (point, epoch), a measurement is precise enough to judge a prediction."""
    if name == "mean_duration":
        ended = table["innovations"] + table["losses"]
        return (ended >= FEWEST_ENDED) & (table["is_lower_bound"] == 0)
    if name == "mean_time":
        return table["steady_losses"] >= FEWEST_LOSSES
    return (table["level_generations"] >= SHORTEST_SETTLED) & (table["level"] > 0)


def comparable(table: PointTable, name: str) -> Any:
    """Return where a measurement is precise enough, and either theory predicts it."""
    ratios = np.fmax(table[f"{name}_over_paper"], table[f"{name}_over_refined"])
    return well_measured(table, name) & (ratios >= 0)


def agreement(table: PointTable, name: str) -> Chart:
    """Draw measured over predicted times, for every well measured epoch of every point."""
    chosen = np.flatnonzero(comparable(table, name))
    stride = -(-len(chosen) // MOST_MARKERS) or 1
    entries = Entries(table, name).where(chosen[::stride])
    measured, over_paper = entries[name], entries[f"{name}_over_paper"]
    _, *refined = layers.refined(
        measured, entries[f"{name}_over_refined"], entries[f"refined_{name}_in_range"]
    )
    is_cut, ends = (over_paper < 1e-6).any(), np.sort(measured)[:: max(len(measured) - 1, 1)]
    subject, noun, equation, fewest = _WORDS[name]
    caption = f"One marker for each epoch and grid point with {fewest} or more."
    if name == "mean_duration" and np.isfinite(over_paper).any():
        caption += " (7.11) ignores losses, so epochs that are lost fall below it."
    return Chart(
        f"{subject} against theory",
        f"measured mean {noun} (generations)",
        "measured / predicted",
        [
            Points(measured, over_paper, role="paper", label=f"paper {equation}"),
            *refined,
            Line(ends, np.ones(len(ends)), role="neutral", dash="solid", label="agreement"),
        ],
        x_log=True,
        y_log=True,
        y_limits=(1e-6 if is_cut else None, None),
        caption=caption
        + (f" One in {stride} is shown." if stride > 1 else "")
        + (" Ratios below 10⁻⁶ are off the plot." if is_cut else ""),
        code=f"{entries.code()}\nax = epochal.plot.agreement({entries.selection})",
        empty="No theory applies at any point at which enough visits ended.",
    )

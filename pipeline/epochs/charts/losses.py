"""Destabilization, and the error threshold that follows from it."""

from collections.abc import Sequence

import numpy as np

from ....sim.epochs.rule import MAX_DROP
from ...analysis.point_table import PointView
from ...report import layers
from ...report.chart import Chart, HeatMap, Points
from ...report.curves import predictions
from ...report.entries import Entries

TIME = "mean time to loss (generations)"
SURFACE_AXES = ("M", "start_epoch")
"""What may vary in a chart of every epoch's threshold."""


def most_often(holds: np.ndarray) -> int:
    """Return the position of the highest of the epochs for which this holds at the most points."""
    return int(holds.shape[1] - 1 - holds.sum(axis=0)[::-1].argmax())


def falls(view: PointView) -> Chart:
    """Draw how many epochs each loss fell."""
    drops, epoch, drop = view["drops"], view["epoch"], view["drop"]
    rows, columns = np.nonzero(drops > 0)
    depth = max(columns.max(initial=0) + 1, 4)
    counts = np.where(drops > 0, drops, np.nan)[:, :depth].T
    return Chart(
        "How far losses fall",
        "epoch that was lost",
        "epochs fallen",
        [HeatMap(epoch, drop[:depth] - 1, counts, label="losses", log=True)] if len(rows) else [],
        y_names=[str(fall) for fall in drop[:depth]],
        caption="A loss falls to the highest epoch that still has its quorum."
        + (f" Larger falls are counted as {MAX_DROP}." if depth == MAX_DROP else ""),
        code=view.program("falls", ["drops", "falls_to"]),
        empty="Nothing was lost.",
    )


def threshold_map(times: Entries, thresholds: Entries, forms: Sequence[str]) -> Chart:
    """Draw one epoch's ``times`` to loss over M and q, with its ``thresholds`` as contours."""
    table, first, axes = times.table, times.points[0], [*forms, "M"]
    epoch, horizon = times["epoch"][0], thresholds.table.dataset.attrs["horizon"]
    times = times.where(times[forms[0]] > 0)
    q, M, (time, low, _) = times[forms[0]], times["M"], times.limits("mean_time")
    (xs, column), (ys, line) = (np.unique(axis, return_inverse=True) for axis in (M, q))
    cells = np.full((len(ys), len(xs)), np.nan)
    cells[line, column] = time  # a bound depends on the runs made, and so gets no colour
    holds, not_run = np.isnan(time) & (low > horizon), ~(times["runs"] > 0)
    x, critical = thresholds["M"], thresholds.limits("critical_q")
    selection = table.selection(first, axes, epoch=epoch)
    return Chart(
        f"Error threshold of epoch {epoch}" + table.at(first, axes),
        table.axis_label("M"),
        table.axis_label(forms[0]),
        [
            HeatMap(xs, ys, cells, label=TIME, log=True, centre=horizon),
            Points(
                M[holds], q[holds], bound="lower", role="neutral", label="no loss: a lower bound"
            ),
            Points(M[not_run], q[not_run], hollow=True, role="neutral", label="not run"),
            *predictions(thresholds, "critical_q", x),
            Points(x, *critical, joined=True, label=layers.MEASURED),
        ],
        x_log=True,
        y_log=True,
        caption=f"The contours are where the time to loss is {horizon:,.12g} generations; above "
        "them the epoch does not hold. Only cells with a loss are coloured, and those without "
        "a marker have too few steady generations to tell.",
        code=f"{thresholds.code(times)}\n"
        f"ax = epochal.plot.threshold_map({selection}, horizon={horizon:.12g})",
        empty="No run was in this epoch for long enough.",
    )

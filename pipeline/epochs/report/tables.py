"""The report's tables: each measurement with its interval, beside its predictions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...analysis.point_table import PointTable, PointView
from ...report.entries import Entries
from ...report.page import Table
from ...report.quantities import MOST_ROWS, quantity_table
from ..analyses.threshold import Bracket

_FIRST_HITS = {
    "success rate": "success_rate",
    "expected evaluations": "expected_evaluations",
    "mean first hit": "mean_first_hit",
}


def _by_epoch(
    title: str, view: PointView, levels: PointView, shown: Any, columns: dict[str, str]
) -> Iterator[Table]:
    """Yield a table of any epochs ``shown``, with their top fitness unless that is their number."""
    if (levels["class_fitness"] != levels["epoch"])[shown].any():
        columns = {"top fitness": "class_fitness"} | columns
    if shown.any():
        entries = Entries(view.table, "epoch", [view.index], also=[levels.table])
        yield quantity_table(title, entries.where(shown), columns, from_end=True)


def levels(view: PointView) -> Iterator[Table]:
    """Yield the table of each epoch's level and variance."""
    columns = {"level": "level", "variance": "variance"}
    return _by_epoch("Levels", view, view, view["level_generations"] > 0, columns)


def durations(view: PointView, levels: PointView) -> Iterator[Table]:
    """Yield the table of the first visits to each epoch."""
    columns = {name: name for name in ("visits", "losses", "censored")}
    columns["mean duration"], shown = "mean_duration", view["visits"] > view["stopped"]
    return _by_epoch("First visits, in generations", view, levels, shown, columns)


def losses(view: PointView, levels: PointView) -> Iterator[Table]:
    """Yield the table of each epoch's time to loss, and that of what follows its losses."""
    columns = {
        "losses": "steady_losses",
        "generations": "steady_exposure",
        "mean time": "mean_time",
    }
    shown = (view["steady_exposure"] > 0) & (view["epoch"] > 0)
    yield from _by_epoch("Losses of steady epochs", view, levels, shown, columns)
    columns = {
        "recoveries": "recoveries",
        "recovery time": "recovery_time",
        "all losses": "losses",
        "mostly to": "falls_to",
        "pooled time": "pooled_mean_time",
    }
    title = "Recoveries from steady losses, and losses over all visits"
    yield from _by_epoch(title, view, levels, view["losses"] > 0, columns)


def across(groups: Mapping[str, PointTable], row: int) -> Table:
    """Return the table of the epoch at this position, at the points where it was visited."""
    others = groups["fitness"], groups["destabilization"]
    entries = Entries(groups["durations"], "visits", also=others, epoch=row)
    columns = {
        "visits": "visits",
        "level": "level",
        "mean duration": "mean_duration",
        "time to loss": "mean_time",
    }
    title, visited = "At each grid point that visited it", entries.where(entries["visits"] > 0)
    return quantity_table(title, visited, columns, with_predictions=False)


def optimum(table: PointTable, along: str) -> Table:
    """Return the table of the search for the optimum: of a large grid, the best of each line."""
    title, points = "Every point", np.flatnonzero(table["runs"] > 0).tolist()
    if table.count > MOST_ROWS // 2:
        others = [name for name in table.varied if name != along]
        lines = table.groups(others, np.flatnonzero(table["successes"] > 0))
        points = [line[int(table["expected_evaluations"][line].argmin())] for line in lines]
        title = f"The {along} with the fewest evaluations"
    return quantity_table(
        title, Entries(table, "runs").where(points), {"runs": "runs"} | _FIRST_HITS
    )


def search(view: PointView) -> Table:
    """Return the table of the time to the optimum at one point."""
    columns = _FIRST_HITS | {"last epoch entered": "mean_arrival"}
    return quantity_table("Time to the optimum", Entries(view.table, "runs", [view.index]), columns)


def thresholds(table: PointTable, form: str, lacks_runs: Sequence[bool]) -> Iterator[Table]:
    """Yield the table of error thresholds. The highest epochs come first, as they fail first.

    The value to add is in the ``form`` that the sweep gives the mutation rate, such as "qL".
    """
    entries = Entries(table, "critical_q")
    entries = entries.where(np.isin(entries["bracket"], [Bracket.BRACKETED, Bracket.NO_LOSS_BELOW]))
    entries = entries.where(np.argsort(-entries["epoch"], kind="stable"))
    if len(entries):
        columns = {"critical q": "critical_q", f"{form} to add": f"next_{form}"}
        found = quantity_table("Thresholds within the grid", entries, columns)
        pairs = zip(found.rows, entries.points, strict=False)
        rows = [[*row[:-1], "not all run yet"] if lacks_runs[at] else row for row, at in pairs]
        yield replace(found, rows=rows)

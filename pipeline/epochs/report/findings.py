"""What a reader should know first, in at most five findings."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ...analysis.point_table import PointTable, PointView
from ...model import Analysis, Quantity
from ...report.numbers import interval
from ...report.page import Finding
from ..charts.agreement import well_measured
from ..predictions import Predictions
from ..until.goal import Goal
from .setting import ReportSetting
from .verdicts import verdicts
from .wording import at, count, few, largest

MOST_FINDINGS = 5


def findings(
    groups: Mapping[str, PointTable], predictions: Mapping[int, Predictions], model: ReportSetting
) -> list[Finding]:
    """Return the findings. ``predictions`` are by the position of each point that has runs."""
    found = [
        *(_converged(groups, model.until, *model.asked) if model.until and model.asked else ()),
        *_optimum(groups["optimum"], model.problem_axes),
        *(
            _threshold(groups["threshold"], model.mutation_forms[0])
            if "threshold" in groups
            else ()
        ),
        *verdicts(groups, predictions),
    ]
    if len(found) < MOST_FINDINGS:
        first = bool(model.until)
        found[first:first] = _longest_epoch(groups["durations"])
    return found


def _converged(
    groups: Mapping[str, PointTable], goal: Goal, analysis: Analysis, quantity: Quantity
) -> Iterator[Finding]:
    table = groups.get(analysis.group)
    if table is None or "converged" not in table.dataset:
        return
    asked, converged = table["runs"] > 0, table["converged"] == 1
    details = [
        f"Not converged{at(PointView(table, point))}."
        for point in np.flatnonzero(asked & ~converged).tolist()
    ]
    yield Finding(
        f"{np.count_nonzero(asked & converged):,} of {count(asked.sum(), 'value')} of "
        f"{quantity.in_words} converged, to the ±{100 * goal.precision:g}% that the sweep "
        "asks for.",
        "warning" if details else "good",
        few(details) if table.varied else [],
    )


def _longest_epoch(table: PointTable) -> Iterator[Finding]:
    durations = np.where(well_measured(table, "mean_duration"), table["mean_duration"], 0)
    for point, row in largest(durations, 1):
        view = PointView(table, point)
        yield Finding(
            "Of the epochs whose end was seen often enough, the longest is epoch "
            f"{view['epoch'][row]}{at(view)}. It lasts "
            f"{interval(*view.limits('mean_duration', row))} generations on average."
        )


def _threshold(table: PointTable, rate: str) -> Iterator[Finding]:
    known = np.isfinite(table["critical_q"])
    if not known.any():
        return
    # The highest epoch is the first to fail, and so the one that users look for.
    row = np.flatnonzero(known.any(axis=0))[-1]
    values = table["critical_q"][:, row]
    ends = [PointView(table, int(end(values))) for end in (np.nanargmin, np.nanargmax)]
    rest = np.count_nonzero((table["runs"] > 0) & ~known[:, row])
    least, most = (f"{rate} = {interval(*end.limits('critical_q', row))}{at(end)}" for end in ends)
    yield Finding(
        "Too much mutation destroys an epoch. Its error threshold is the rate at which the time "
        f"to loss falls to {table.dataset.attrs['horizon']:,.12g} generations. For epoch "
        f"{table['epoch'][0, row]}, that "
        + (f"is {least}." if least == most else f"ranges from {least} to {most}.")
        + (f" At {count(rest, 'other setting')} the runs do not locate it." if rest else "")
    )


def _optimum(table: PointTable, problem_axes: Sequence[str]) -> Iterator[Finding]:
    runs, successes = np.nansum(table["runs"]), np.nansum(table["successes"])
    from_random = "start_epoch" not in table.dataset.coords
    if not (runs and from_random):
        return
    details = []
    problem = [name for name in problem_axes if name in table.parameters]
    problem = [name for name in problem if len(set(table[name][table["runs"] > 0].flat)) > 1]
    for points in table.groups(problem, np.flatnonzero(table["successes"] > 0)):
        view = PointView(table, points[int(table["expected_evaluations"][points].argmin())])
        alike = np.all([table[name] == view[name] for name in problem], axis=0)
        rest = [name for name in table.varied if len(set(table[name][alike].flat)) > 1]
        details.append(
            f"{interval(*view.limits('expected_evaluations'))} evaluations of fitness"
            + (f" for {table.label(view.index, problem)}" if problem else "")
            + (f" at the best setting, {table.label(view.index, rest)}." if rest else ".")
        )
    text = f"{successes:,.0f} of {count(runs, 'run')} found the optimum, the highest fitness."
    if details:
        text += " With a fresh start after each failed run, "
        text += f"that takes {details.pop()}" if len(details) == 1 else "the cost varies."
    yield Finding(text, details=few(details))

"""The predictions for one setting as plain text."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...spelling import format_value
from ..predictions.applicable import BlockPredictions
from .grid import TheoryGrid

_OUT_OF_RANGE, _UNDEFINED = "*", "-"
_GAP = "   "
_NOTES = f"""\
Times are in generations. The paper's equations: level (6.14), top share (6.5), s.d. of mean
fitness (6.48), duration (7.11), time to loss (6.57), innovation (6.31).
The refined theory is closer to the real GA. With crossover the paper has only levels.
{_OUT_OF_RANGE} outside the range in which the refined theory holds   {_UNDEFINED} undefined"""


def _time(log10: float) -> str:
    """Three digits, in a form that any terminal shows and any program reads."""
    if log10 < 5.9997:
        return f"{float(f'{10**log10:.3g}'):g}"
    if log10 >= 1e6:
        return f"10^{log10:.3g}"
    mantissa, _, carry = f"{10 ** (log10 % 1):.2e}".partition("e")
    return f"{mantissa}e{int(log10) + int(carry)}"


def _cells(values: Any, write: Callable[[float], str], in_range: Any = 1) -> list[str]:
    return [
        write(value) + (" " if holds else _OUT_OF_RANGE) if np.isfinite(value) else f"{_UNDEFINED} "
        for value, holds in np.broadcast(values, in_range)
    ]


def _side_by_side(title: str, columns: dict[str, list[str]]) -> list[str]:
    """Columns side by side, under a title that spans them."""
    padded = [
        [cell.rjust(max(len(name) + 1, *map(len, cells))) for cell in (f"{name} ", *cells)]
        for name, cells in columns.items()
    ]
    lines = [" ".join(row) for row in zip(*padded, strict=True)]
    width = max(len(title) + 1, len(lines[0]))
    return [line.rjust(width) for line in (title.center(width - 1) + " ", *lines)]


def theory_table(N: object, K: object, q: object, M: object, crossover: object = 0) -> str:
    """Return a table with a row for each epoch, and the paper's and refined values side by side."""
    grid = TheoryGrid({"N": N, "K": K, "q": q, "M": M, "crossover": crossover})
    given = [*grid.values, *grid.sweep.design.formulas]
    point = {name: grid.sweep.points[0][name] for name in given}
    expected = BlockPredictions.values([BlockPredictions(grid.setting((0,) * len(grid.shape)))])
    paper, level, share = expected.theory, "{:.3f}".format, "{:.3g}".format
    refined_level, level_holds = expected.refined("level")
    duration, duration_holds = expected.refined("mean_duration")
    loss, loss_holds = expected.refined("mean_time")
    with np.errstate(all="ignore"):
        groups = {
            "": {"epoch": _cells(np.arange(point["N"] + 1), str)},
            "level": {
                "paper": _cells(paper["epoch_fitness"], level),
                "refined": _cells(refined_level, level, level_holds),
            },
            "duration": {
                "paper": _cells(np.log10(paper["epoch_duration"]), _time),
                "refined": _cells(np.log10(duration), _time, duration_holds),
            },
            "time to loss": {
                "paper": _cells(paper["log10_destabilization_time"], _time),
                "refined": _cells(loss, _time, loss_holds),
            },
            "paper": {
                "top share": _cells(paper["top_fraction"], share),
                "s.d.": _cells(np.sqrt(paper["fitness_variance"]), share),
                "innovation": _cells(np.log10(paper["innovation_duration"]), _time),
            },
        }
    rows = zip(*(_side_by_side(title, columns) for title, columns in groups.items()), strict=True)
    setting = ", ".join(f"{name} = {format_value(value)}" for name, value in point.items())
    table = "\n".join(_GAP.join(row).rstrip() for row in rows)
    return f"Royal Road GA with {setting}\n\n{table}\n\n{_NOTES}"

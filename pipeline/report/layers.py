"""Layers that several charts share, so that one thing always looks and reads the same."""

from typing import Any

import numpy as np

from .chart import Layer, Line, Points, Role, Series

MEASURED, BOUND, REFINED = "measured, with 95% interval", "lower bound", "refined theory"
OUT_OF_RANGE = "refined theory, outside its range"


def measured(
    x: Any,
    y: Any,
    low: Any,
    high: Any,
    *,
    role: Role = "measured",
    label: str = MEASURED,
    joined: bool = False,
) -> list[Layer]:
    """Return estimates with their intervals, or a lower bound where there is no estimate."""
    is_bound = np.isnan(y) & np.isinf(high) & (low != 0)
    bound_label = BOUND if role == "measured" else "" if np.isfinite(y).any() else label
    ends = np.where(is_bound, np.nan, [low, high])
    return [
        Points(x, y, ends[0], ends[1], role=role, label=label, joined=joined),
        Points(x, np.where(is_bound, low, np.nan), bound="lower", role=role, label=bound_label),
    ]


def paper(x: Any, y: Any, equation: str, series: Series | None = None) -> list[Layer]:
    """Return the paper's prediction. That for one of several ``series`` has no markers."""
    label = f"paper {equation}" if equation else "paper's theory"
    if series:
        return [Line(x, y, role="paper", series=series, label=label)]
    return [Points(x, y, role="paper", label=label, joined=True)]


def refined(x: Any, y: Any, in_range: Any, series: Series | None = None) -> list[Layer]:
    """Return the refined theory's line, then its markers, which are hollow outside its range.

    The prediction for one of several ``series`` has only the hollow markers.
    """
    inside, outside = (np.where(in_range == flag, y, np.nan) for flag in (1, 0))
    label = REFINED if series or np.isfinite(inside).any() else OUT_OF_RANGE
    return [
        Line(x, y, role="refined", series=series, label=label),
        *([] if series else [Points(x, inside, role="refined", label=REFINED)]),
        Points(x, outside, role="refined", series=series, label=OUT_OF_RANGE, hollow=True),
    ]


def largest(*arrays: Any) -> float:
    """Return the largest finite value, or 0."""
    values = np.concatenate([np.ravel(array) for array in arrays])
    return float(values.max(where=np.isfinite(values), initial=0))

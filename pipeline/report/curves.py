"""The chart of any quantity that has limits, with its predictions, along any coordinate."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..analysis.point_table import short_label
from . import layers
from .chart import Band, Chart, Layer, Line, Role, Series
from .entries import Entries

_FEWEST_SHADES, _LONGEST_LABEL = 4, 36
_MOST_MARKERS = 70
"""A curve with more values is drawn as a line in a band."""
_HEADROOM = 1e3
"""Predictions can run to 10^1000. A chart follows them to this multiple of the measurements."""


def main_axis(entries: Entries, preferred: Sequence[str] = ()) -> str:
    """Return the dimension that a chart should go along, or if there is none a coordinate.

    Numbers come before text, and many values before few. Of equals, the ``preferred`` win in turn.
    """

    def merit(name: str) -> tuple[int, ...]:
        rank = preferred.index(name) if name in preferred else len(preferred)
        return entries.count(name) > 1, not entries.table.names(name), entries.count(name), -rank

    return max(entries.dims or entries.coordinates, key=merit, default="")


def curves(entries: Entries, name: str, along: str, label: str = "", **options: Any) -> Chart:
    """Return a chart with a curve of a quantity for each combination of the other dimensions.

    ``label`` names the quantity, by default as its attributes do. ``options`` are a `Chart`'s.
    """
    table, names = entries.table, entries.table.names(along)
    varied = [dim for dim in entries.dims if entries.count(dim) > 1]
    # A derived parameter, such as qL, stands in for the last of the dimensions that it follows.
    followed = [str(dim) for dim in table.variables[along].dims if dim in varied][-1:]
    others = [dim for dim in varied if dim not in followed]
    parts = [part for part in entries.split(others) if part.is_measured(name).any()]
    is_ordered = len(others) == 1 and not table.names(others[0]) and len(parts) >= _FEWEST_SHADES
    can_join = not any(map(table.names, followed))

    predicted: list[Layer] = []
    measured: list[Layer] = []
    for index, part in enumerate(parts):
        series = Series(index, len(parts) if is_ordered else None) if others else None
        curve = part.where(np.argsort(_positions(part, along, names)))
        x, legend = _positions(curve, along, names), {dim: curve[dim][0] for dim in others}
        theories = predictions(curve, name, x, series)
        predicted += map(_dashes, theories) if names else theories
        # Where a theory's line follows the markers, a line between them would hide it.
        joined, text = can_join and not theories, short_label(legend) or layers.MEASURED
        measured += _measurements(x, curve.limits(name), series or "measured", text, joined)

    x, (value, low, _) = _positions(entries, along, names), entries.limits(name)
    heights = np.where(np.isnan(value), low, value)[entries.is_measured(name)]
    ceiling = _HEADROOM * layers.largest(heights)
    is_cut = 0 < ceiling < layers.largest([], *(getattr(layer, "y", []) for layer in predicted))
    meaning = table.meaning(name)
    label = label or (meaning if len(meaning) <= _LONGEST_LABEL else name.replace("_", " "))
    defaults: dict[str, Any] = {
        "title": "",
        "x_label": table.axis_label(along),
        "y_label": table.with_unit(label, name),
        "x_log": _spans(x, 4),
        "y_log": _spans(np.append(heights, [ceiling] * is_cut), 20),
        "y_limits": (None, ceiling if is_cut else None),
        "x_names": names,
        "code": f'{entries.code()}\nax = epochal.plot.curves(data, "{name}", x="{along}")',
        "empty": f"The selection has no value of {name}.",
    }
    return Chart(layers=predicted + measured, **defaults | options)


def predictions(entries: Entries, name: str, x: Any, series: Series | None = None) -> list[Layer]:
    """Return the layers of each theory that predicts a quantity at any of these entries."""
    drawn: list[Layer] = []
    for theory in ("paper", "refined"):
        is_log = f"{theory}_log10_{name}" in entries
        stored = f"{theory}_log10_{name}" if is_log else f"{theory}_{name}"
        y = 10 ** np.minimum(entries[stored], 300) if is_log else entries.get(stored)
        if not np.isfinite(y).any():
            continue
        if theory == "paper":
            equation = re.search(r"\(\d+\.\d+\)(, \w+$)?", entries.table.meaning(stored))
            drawn += layers.paper(x, y, equation[0] if equation else "", series)
        else:
            drawn += layers.refined(x, y, entries.get(f"refined_{name}_in_range", 1), series)
    return drawn


def _dashes(layer: Layer) -> Layer:
    """Return a line as a level piece at each name of an axis, since nothing lies between names."""
    if not isinstance(layer, Line):
        return layer
    x = np.add.outer(layer.x, [-0.25, 0.25, np.nan])
    return replace(layer, x=x.ravel(), y=np.repeat(layer.y, 3))


def _measurements(x: Any, limits: Any, role: Role, label: str, joined: bool) -> list[Layer]:
    value, low, high = limits
    markers, bounds = layers.measured(x, value, low, high, role=role, label=label, joined=joined)
    if len(x) <= _MOST_MARKERS:
        return [markers, bounds]
    band = Band(x, np.where(np.isnan(value), np.nan, low), high, role=role, label=label)
    line = Line(x, value, role=role, label=label, dash=None if joined else "solid")
    return [band, line, bounds]


def _positions(entries: Entries, along: str, names: list[str]) -> Any:
    """Return each entry's place on the axis: its value, or if that is text its number."""
    places = {name: place for place, name in enumerate(names)}
    return np.array([places.get(v, np.nan) for v in entries[along]] if names else entries[along])


def _spans(values: Any, factor: float) -> bool:
    """Return whether all values are positive, and the largest is this many times the least."""
    values = values[np.isfinite(values)]
    return bool(len(values) and 0 < factor * float(values.min()) <= values.max())

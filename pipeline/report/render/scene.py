"""From a chart's layers to plain shapes on fitted axes: all that the two renderers share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..chart import Arrows, Band, Bars, Chart, HeatMap, Line, Points, Role, Rules, Series
from .scales import Floats, Scale, fit_axis
from .style import SEQUENTIAL, Look, diverging, look_of


class Shape(NamedTuple):
    """Something to draw, in data units. NaN is a gap, and an infinite end runs off the plot.

    `xs` and `ys` each hold one array, except that areas and whiskers have two `ys` (low, high),
    arrows have two of each (tail, head), and rules have only the one that they stand on.
    """

    kind: Literal["line", "markers", "whiskers", "area", "arrows", "rules"]
    xs: tuple[Floats, ...]
    ys: tuple[Floats, ...]
    look: Look
    label: str
    texts: tuple[str, ...] = ()
    role: Role = "neutral"
    series: Series | None = None


@dataclass(frozen=True)
class Cells:
    """A heat map: its cell edges, and the axis that takes its values to the colours `stops`."""

    x_edges: Floats
    y_edges: Floats
    values: Floats
    scale: Scale
    stops: tuple[str, ...]
    label: str

    @property
    def beyond(self) -> tuple[bool, bool]:
        """Return whether any value lies below the colour scale, and whether any lies above."""
        position = self.scale.position(self.values)
        return bool((position < -1e-9).any()), bool((position > 1 + 1e-9).any())


@dataclass(frozen=True)
class Scene:
    """A chart ready to draw: `cells` at the bottom, then `shapes` in order."""

    x: Scale
    y: Scale
    shapes: list[Shape]
    cells: Cells | None

    @property
    def legend(self) -> dict[str, list[int]]:
        """Return each legend entry, with the indices of the shapes that make up its swatch."""
        entries: dict[str, dict[str, int]] = {}
        for index, shape in enumerate(self.shapes):
            if shape.label:
                entries.setdefault(shape.label, {}).setdefault(shape.kind, index)
        return {label: list(kinds.values()) for label, kinds in entries.items()}


def compose(chart: Chart) -> Scene | None:
    """Return the scene of a chart, or None if it has nothing to show."""
    shapes: list[Shape] = []
    cells = None
    for layer in chart.layers:
        if isinstance(layer, HeatMap):
            cells = _cells(layer, chart)
        else:
            visible = filter(_is_visible, _shapes(layer, chart.x_log, chart.y_log))
            shapes += (shape._replace(role=layer.role, series=layer.series) for shape in visible)
    if cells is None and all(shape.kind == "rules" for shape in shapes):
        return None

    xs = [x for shape in shapes for x in shape.xs] + ([cells.x_edges] if cells else [])
    x_axis = fit_axis(
        np.concatenate(xs),
        log=chart.x_log,
        limits=chart.x_limits,
        names=chart.x_names,
        margin=_margin(xs, cells.x_edges if cells else None, 0.03),
    )
    ys = [y for shape in shapes for y in shape.ys]
    if any(limit is not None for limit in chart.x_limits):
        ys = _in_view(shapes, *x_axis.limits) or ys
    ys += [cells.y_edges] if cells else []
    bottom, top = chart.y_limits
    has_bars = any(isinstance(layer, Bars) for layer in chart.layers)
    if has_bars and bottom is None and not any((y < 0).any() for y in ys):
        bottom = 0
    y_axis = fit_axis(
        np.concatenate(ys),
        log=chart.y_log,
        limits=(bottom, top),
        names=chart.y_names,
        margin=_margin(ys, cells.y_edges if cells else None, 0.05),
    )
    return Scene(x_axis, y_axis, shapes, cells)


def _margin(arrays: list[Floats], cell_edges: Floats | None, usual: float) -> float:
    """Return an axis's margin, which is 0 for a heat map unless something lies beyond it."""
    if cell_edges is None:
        return usual
    values = np.concatenate(arrays)
    values = values[np.isfinite(values)]
    return usual if values.min() < cell_edges[0] or values.max() > cell_edges[-1] else 0


def _in_view(shapes: list[Shape], left: float, right: float) -> list[Floats]:
    """Return the heights between two values of x, to which a close-up fits its y axis."""
    heights = [
        y[(shape.xs[0] >= left) & (shape.xs[0] <= right)] if shape.xs else y
        for shape in shapes
        for y in shape.ys
    ]
    return [y for y in heights if np.isfinite(y).any()]


def _is_visible(shape: Shape) -> bool:
    first, *others = shape.xs + shape.ys
    gaps = np.isnan(first)
    for values in others:
        gaps |= np.isnan(values)
    return int(np.count_nonzero(gaps)) < len(gaps)


def _drawable(values: ArrayLike, log: bool) -> Floats:
    array = np.array(values, dtype=float)
    array[(array <= 0) | (array == np.inf) if log else np.isinf(array)] = np.nan
    return array


def _open_ended(values: ArrayLike, log: bool) -> Floats:
    array = np.asarray(values, dtype=float)
    return np.where(array <= 0, -np.inf, array) if log else array


def _steps(x: Floats, *ys: Floats) -> tuple[Floats, ...]:
    return x.repeat(2)[1:], *(y.repeat(2)[:-1] for y in ys)


def _shapes(
    layer: Line | Points | Band | Bars | Rules | Arrows, x_log: bool, y_log: bool
) -> Iterator[Shape]:
    look, label = look_of(layer.role), layer.label
    if layer.series:
        look = look._replace(colour=look_of(layer.series).colour)
    match layer:
        case Line():
            if layer.faint:
                look = look._replace(dash="solid", width=0.9, opacity=0.45)
            x, y = _drawable(layer.x, x_log), _drawable(layer.y, y_log)
            if layer.steps:
                x, y = _steps(_open_ended(layer.x, x_log), y)
            yield from _line(x, y, look._replace(dash=layer.dash) if layer.dash else look, label)
        case Points():
            yield from _points(layer, look, x_log, y_log)
        case Band():
            x = (_open_ended if layer.steps else _drawable)(layer.x, x_log)
            low, high = _open_ended(layer.low, y_log), _open_ended(layer.high, y_log)
            if layer.steps:
                x, low, high = _steps(x, low, high)
            high = np.where(high == -np.inf, np.nan, high)
            look = look._replace(width=0.6, opacity=0.5, fill=0.17)
            yield Shape("area", (x,), (low, high), look, label)
        case Bars():
            x = _open_ended(layer.edges, x_log).repeat(2)[1:-1]
            heights = _drawable(layer.heights, y_log).repeat(2)
            heights[heights == 0] = np.nan
            base = np.full(len(x), -np.inf if y_log else 0.0)
            yield Shape("area", (x,), (base, heights), look._replace(width=0.9, fill=0.4), label)
        case Rules():
            at = (_drawable(layer.values, x_log if layer.axis == "x" else y_log),)
            xs, ys = (at, ()) if layer.axis == "x" else ((), at)
            look = look._replace(dash=layer.dash or look.dash, width=1.1)
            texts = () if layer.texts is None else tuple(map(str, layer.texts))
            yield Shape("rules", xs, ys, look, label, texts)
        case Arrows():
            x, y = _drawable(layer.x, x_log), _drawable(layer.y, y_log)
            heads = _drawable(x + np.asarray(layer.dx), x_log), y + np.asarray(layer.dy)
            look = look._replace(dash="solid", width=1)
            yield Shape("arrows", (x, heads[0]), (y, _drawable(heads[1], y_log)), look, label)


def _line(x: Floats, y: Floats, look: Look, label: str) -> Iterator[Shape]:
    """Yield a line, and dots for the points that gaps cut off, which would otherwise vanish."""
    gaps = np.isnan(x) | np.isnan(y)
    if len(x) == 1 or gaps.any():
        x, y = np.where(gaps, np.nan, x), np.where(gaps, np.nan, y)
        padded = np.concatenate([[True], gaps, [True]])
        alone = ~gaps & padded[:-2] & padded[2:]
        yield Shape("markers", (x[alone],), (y[alone],), look._replace(marker="dot"), "")
    yield Shape("line", (x,), (y,), look, label)


def _points(layer: Points, look: Look, x_log: bool, y_log: bool) -> Iterator[Shape]:
    if np.isnan(np.asarray(layer.y, dtype=float)).all():
        return
    x, y = _drawable(layer.x, x_log), _drawable(layer.y, y_log)
    plain = look._replace(dash="solid", width=1.2)
    if layer.joined:
        # Markers tell a series' members apart, which leaves dashes free for their predictions.
        line = plain if isinstance(layer.role, Series) else look
        yield Shape("line", (x,), (y,), line, layer.label)
    if layer.low is not None and layer.high is not None:
        value = _open_ended(layer.y, y_log)
        low = np.fmin(_open_ended(layer.low, y_log), value)
        high = np.fmax(_open_ended(layer.high, y_log), value)
        hidden = np.isnan(value) | (low == high)
        ends = np.where(hidden, np.nan, low), np.where(hidden, np.nan, high)
        yield Shape("whiskers", (x,), ends, plain, layer.label)
    marker = plain._replace(marker=layer.bound or look.marker, fill=0 if layer.hollow else 1)
    yield Shape("markers", (x,), (y,), marker, layer.label)


def _cells(layer: HeatMap, chart: Chart) -> Cells | None:
    x, y = _drawable(layer.x, chart.x_log), _drawable(layer.y, chart.y_log)
    columns, rows = ~np.isnan(x), ~np.isnan(y)
    values = _drawable(layer.values, layer.log)[rows][:, columns]
    if np.isnan(values).all():
        return None
    scale = fit_axis(values, log=layer.log, limits=layer.limits, margin=0, centre=layer.centre)
    stops: tuple[str, ...] = SEQUENTIAL
    if layer.centre is not None:
        stops = diverging(float(scale.position(np.array(layer.centre))))
    x_edges, y_edges = _edges(x[columns], chart.x_log), _edges(y[rows], chart.y_log)
    return Cells(x_edges, y_edges, values, scale, stops, layer.label)


def _edges(centres: Floats, log: bool) -> Floats:
    at = np.log10(centres) if log else centres
    if len(at) == 1:
        half = 0.5 if log or abs(at[0]) >= 1 or at[0] == 0 else abs(at[0]) / 2
        edges: Floats = at + np.array([-half, half])
    else:
        middles = (at[:-1] + at[1:]) / 2
        edges = np.concatenate([[2 * at[0] - middles[0]], middles, [2 * at[-1] - middles[-1]]])
    return 10 ** edges.clip(-307, 307) if log else edges

"""A scene's shapes as matplotlib artists, in the user's settings and style."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.colors import to_rgba
from matplotlib.container import Container
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from ....errors import InputError
from ..chart import Series
from .labelling import plot_size, wrap
from .scene import Scene, Shape
from .style import DASHES, MARKERS, look_of, shade

# A look's sizes are in pixels. These many make matplotlib's "lines.linewidth" and "markersize".
_LINE_PIXELS, _MARKER_PIXELS = 1.6, 8
_MOST_LISTED_COLOURS = 20  # a colour map with no more is a list of colours, such as "tab10"


def _is_measured(shape: Shape) -> bool:
    return shape.role == "measured" or isinstance(shape.role, Series)


class Painter:
    """Draws shapes. Measurements take the user's style, and predictions keep their own look."""

    def __init__(self, style: Mapping[str, Any]) -> None:
        self.style = normalize_kwargs(dict(style), Line2D)
        self.label, cmap = self.style.pop("label", None), self.style.pop("cmap", None)
        try:
            self.cmap = None if cmap is None else colormaps.get_cmap(cmap)
            Line2D([], []).set(**self.style)
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"matplotlib does not take this style: {error}") from None

    def paint(self, ax: Axes, scene: Scene) -> dict[str, Artist | Container]:
        """Draw the shapes, and return the legend's new entries, which `ax.legend` finds too."""
        colour = self.style.get("color")
        if colour is None and any(shape.role == "measured" for shape in scene.shapes):
            (probe,) = ax.plot([], [])  # takes the next colour of the cycle
            colour = probe.get_color()
            probe.remove()
        count = 1 + max(
            (s.role.index for s in scene.shapes if isinstance(s.role, Series)), default=0
        )
        colours = [self._colour(shape, colour, count) for shape in scene.shapes]
        swatches = [
            self._draw(ax, scene, *pair) for pair in zip(scene.shapes, colours, strict=True)
        ]
        present, is_first = ax.get_legend_handles_labels()[1], True
        entries: dict[str, Artist | Container] = {}
        for label, indices in scene.legend.items():
            shape, parts = scene.shapes[indices[0]], [swatches[index] for index in indices]
            text = wrap(label, plot_size(ax)[0] - 30, "legend.fontsize")
            if self.label is not None and isinstance(shape.role, Series):
                text = f"{self.label}, {text}"
            elif self.label is not None and shape.role == "measured" and is_first:
                text, is_first = str(self.label), False
            if shape.series:  # it stands for the predictions of all curves
                parts = [_in_grey(part) for part in parts]
            if text in present:
                continue
            if len(parts) == 1 and parts[0].axes is ax:
                parts[0].set_label(text)
                entries[text] = parts[0]
            else:
                entries[text] = ax.add_container(Container(parts, label=text))
        return entries

    def _colour(self, shape: Shape, measured: Any, count: int) -> Any:
        """Return a shape's colour, in a scene that has ``count`` series."""
        series = shape.role if isinstance(shape.role, Series) else shape.series
        if series is None or "color" in self.style:
            return measured if series or shape.role == "measured" else shape.look.colour
        if series.of is None and self.cmap is None:
            return f"C{series.index}"
        cmap = self.cmap or colormaps[rcParams["image.cmap"]]
        if cmap.N <= _MOST_LISTED_COLOURS:
            return cmap(series.index % cmap.N)
        return cmap(shade(series.index, series.of or count))

    def _draw(self, ax: Axes, scene: Scene, shape: Shape, colour: Any) -> Artist:
        """Draw a shape, and return an artist that can stand for it in the legend."""
        xs, ys = [scene.x.clamp(x) for x in shape.xs], [scene.y.clamp(y) for y in shape.ys]
        look, own = shape.look, self.style if _is_measured(shape) else {}
        stroke: dict[str, Any] = {
            "color": to_rgba(colour, to_rgba(colour)[3] * look.opacity),
            "linewidth": look.width / _LINE_PIXELS * rcParams["lines.linewidth"],
            "linestyle": (0, DASHES[look.dash]) if DASHES[look.dash] else "-",
            "zorder": 2,  # one level keeps the order
        }
        stroke |= {key: own[key] for key in ("linewidth", "alpha", "zorder") if key in own}
        if scene.cells and shape.kind != "area":
            stroke["path_effects"] = [withStroke(linewidth=stroke["linewidth"] + 2, foreground="w")]
        match shape.kind:
            case "line":
                stroke |= own | {"marker": "none"}
                return ax.plot(xs[0], ys[0], **stroke)[0]
            case "markers":
                outline = np.array(MARKERS[look.marker] + MARKERS[look.marker][:1])
                size = 2 * np.abs(outline).max() / _MARKER_PIXELS * rcParams["lines.markersize"]
                markers: dict[str, Any] = {**stroke, "marker": outline, "markersize": size, **own}
                markers["linestyle"] = "none"
                if look.marker in ("lower", "upper"):  # the shape says that it is a bound
                    markers["marker"] = outline
                if not look.fill:
                    markers["markerfacecolor"] = ax.get_facecolor()
                return ax.plot(xs[0], ys[0], **markers)[0]
            case "whiskers":
                ends = np.stack([*ys, np.full(len(xs[0]), np.nan)], axis=1)
                ax.plot(xs[0].repeat(3), ends.ravel(), **stroke, marker="none")
                return Line2D([], [], marker="|", markersize=11, color=colour, linestyle="none")
            case "area":
                stroke |= {"edgecolor": stroke.pop("color"), "linestyle": [stroke["linestyle"]]}
                face = to_rgba(colour, look.fill * (stroke.pop("alpha", None) or 1))
                return ax.fill_between(xs[0], ys[0], ys[1], facecolor=face, **stroke)
            case "arrows":
                known = ~np.isnan([*xs, *ys]).any(axis=0)
                x0, x1, y0, y1 = (values[known] for values in (*xs, *ys))
                in_data_units: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1}
                ax.quiver(x0, y0, x1 - x0, y1 - y0, color=colour, width=0.003, **in_data_units)
                return Line2D([], [], marker=r"$\rightarrow$", ms=11, color=colour, ls="none")
            case "rules":
                values = (xs or ys)[0]
                for value in values[~np.isnan(values)]:
                    (ax.axvline if xs else ax.axhline)(value, **stroke)
                return Line2D([], [], **stroke)


def _in_grey(swatch: Artist) -> Line2D:
    copy = Line2D([], [])
    copy.update_from(swatch)
    copy.set_color(look_of("neutral").colour)
    return copy

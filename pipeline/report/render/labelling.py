"""The text around a matplotlib plot: ticks, labels of reference lines, and the legend."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import Locator, NullLocator
from matplotlib.transforms import offset_copy

from .scales import Scale, ticks_between
from .scene import Scene

# Text that is set later inherits these, so they leave maths on. `literal` protects our own text.
TEXT: dict[str, Any] = {"parse_math": True, "usetex": False}


def literal(text: str) -> str:
    """Return text that matplotlib shows as it is, even if it holds dollar signs."""
    return text.replace("$", r"\$")


def font_size(setting: Any) -> float:
    """Return one of matplotlib's font sizes in points, such as "legend.fontsize"."""
    return FontProperties(size=rcParams[setting]).get_size_in_points()


def plot_size(ax: Axes) -> tuple[float, float]:
    """Return the plot's width and height in points."""
    scale = 72 / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def wrap(text: str, room: float, setting: str) -> str:
    """Return literal text in lines that fit `room` points, at the font size of a setting."""
    letters = max(int(room / (0.52 * font_size(setting))), 12)
    return literal(textwrap.fill(text, letters, max_lines=5, placeholder="…"))


class _RoundValues(Locator):
    """The page's ticks, for whatever range is in view. matplotlib's own overflow near 1e300."""

    def __init__(self, drawn: Axis, whole: bool) -> None:
        self.drawn, self.whole = drawn, whole

    def ticks(self) -> dict[float, str]:
        low, high = sorted(map(float, self.drawn.get_view_interval()))
        return dict(ticks_between(low, high, self.drawn.get_scale() == "log", self.whole))

    def __call__(self) -> list[float]:
        ticks = self.ticks()
        # matplotlib's tick space counts labels of about five letters.
        needed = sum(len(text) + 1 for text in ticks.values()) / 5
        room = max(self.drawn.get_tick_space(), 1)
        return list(ticks)[
            :: max(1, math.ceil(needed / room)) if isinstance(self.drawn, XAxis) else 1
        ]

    def label(self, value: float, _: object = None) -> str:
        return self.ticks().get(value, f"{value:g}")


def set_ticks(drawn: Axis, axis: Scale) -> None:
    """Give a matplotlib axis the ticks of `axis`."""
    if axis.names or axis.log:
        drawn.set_minor_locator(NullLocator())
    if axis.names:
        ticks = axis.ticks()
        drawn.set_ticks([at for at, _ in ticks], [literal(name) for _, name in ticks], **TEXT)
    else:
        drawn.set_major_locator(locator := _RoundValues(drawn, axis.whole))
        drawn.set_major_formatter(locator.label)


def label_rules(ax: Axes, scene: Scene) -> None:
    """Write the labels of reference lines as ticks above and beside the plot, where they fit."""
    (width, height), size = plot_size(ax), font_size("xtick.labelsize")
    for shape in (shape for shape in scene.shapes if shape.texts):
        (values,), texts, kept = shape.xs or shape.ys, np.array(shape.texts), list[int]()
        places = scene.x.position(values) * width if shape.xs else scene.y.position(values) * height
        room = size * (0.6 * (1 + max(map(len, texts))) if shape.xs else 1)
        for index in np.flatnonzero((places >= 0) & (places <= (width if shape.xs else height))):
            if (np.abs(places[kept] - places[index]) >= room).all():
                kept.append(int(index))
        same = np.positive, np.positive  # matplotlib's default functions cannot be pickled
        side = ax.secondary_xaxis("top", same) if shape.xs else ax.secondary_yaxis("right", same)
        side.set_ticks(
            values[kept], list(map(literal, texts[kept])), color=shape.look.colour, **TEXT
        )
        side.set_frame_on(False)
        side.tick_params(length=0)


def draw_legend(ax: Axes, added: dict[str, Any], drop: float) -> None:
    """Draw the legend of all that is on the axes, of which the entries ``added`` are new.

    It goes `drop` points below the plot, unless matplotlib's settings name a place.
    """
    handles, labels = ax.get_legend_handles_labels()
    earlier = zip(labels, handles, strict=True)
    entries = {label: handle for label, handle in earlier if label not in added} | added
    if not entries:
        return
    place: dict[str, Any] = {}
    if rcParams["legend.loc"] == "best":
        longest = max(len(line) for label in entries for line in label.splitlines())
        entry_width = (4.2 + 0.52 * longest) * font_size("legend.fontsize")
        place = {
            "loc": "upper center",
            "bbox_to_anchor": (0.5, 0),
            "bbox_transform": offset_copy(ax.transAxes, ax.figure.figure, y=-drop, units="points"),
            "ncols": max(1, min(len(entries), int(1.1 * plot_size(ax)[0] / entry_width))),
            "borderaxespad": 0,
            "frameon": False,
        }
    legend = ax.legend(list(entries.values()), [" "] * len(entries), **place)
    # Set afterwards, as the legend would drop labels that start with "_".
    for text, label in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **TEXT)

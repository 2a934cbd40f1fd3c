"""Colours, dashes and markers: the one definition that both renderers use."""

import math
from functools import cache
from typing import NamedTuple

from ..chart import Dash, Role

INK, GRID = "#1f2933", "#e6e9ed"
# Stops of viridis and of ColorBrewer's purple-orange scale; both suit colour-blind readers.
SEQUENTIAL = (
    "#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30",
    "#fde725",
)  # fmt: skip
_DIVERGING = ("#542788", "#998ec3", "#d8daeb", "#efefef", "#fee0b6", "#f1a340", "#b35806")
# Okabe and Ito's palette, less its yellow, which is too pale on white.
CATEGORIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#000000", "#d55e00", "#56b4e9")

# Lengths of dash and gap, in line widths.
DASHES: dict[Dash, tuple[float, ...]] = {
    "solid": (),
    "dashed": (4, 2),
    "dashdot": (5, 1.5, 1, 1.5),
    "dotted": (1, 1.8),
}


def _polygon(corners: int, *radii: float, turn: float = 0) -> list[tuple[float, float]]:
    """Return corners clockwise from the top, which take the ``radii`` in turn."""
    angles = [2 * math.pi * (i / corners + turn) for i in range(corners)]
    return [
        (round(radius * math.sin(angle), 2), round(radius * math.cos(angle), 2))
        for angle, radius in zip(angles, radii * corners, strict=False)
    ]


# Outlines in pixels, with y upwards.
MARKERS = {
    "circle": _polygon(20, 3.4),
    "square": _polygon(4, 4.2, turn=1 / 8),
    "diamond": _polygon(4, 4.3),
    "cross": _polygon(8, 5, 1.7, turn=1 / 8),
    "star": _polygon(10, 4.8, 2.1),
    "plus": _polygon(8, 5, 1.7),
    "lower": _polygon(3, 5),
    "upper": _polygon(3, 5, turn=1 / 2),
    "dot": _polygon(12, 1.3),
}
_SERIES_MARKERS = ("circle", "square", "diamond", "cross", "star", "plus")


class Look(NamedTuple):
    """How a shape is drawn. `width` is that of its line in pixels; `fill` is an opacity."""

    colour: str
    dash: Dash
    marker: str
    width: float = 1.6
    opacity: float = 1
    fill: float = 1


_NAMED = {
    "measured": Look("#0072b2", "solid", "circle"),
    "paper": Look("#d55e00", "dashed", "square"),
    "refined": Look("#009e73", "dashdot", "diamond"),
    "neutral": Look("#6b7480", "dotted", "cross"),
}


@cache
def look_of(role: Role) -> Look:
    """Return the look of a role, before a layer's own options."""
    if isinstance(role, str):
        return _NAMED[role]
    if role.of is None:
        colour = CATEGORIES[role.index % len(CATEGORIES)]
    else:
        colour = _blend(SEQUENTIAL, shade(role.index, role.of))
    dash = list(DASHES)[role.index % len(DASHES)]
    return Look(colour, dash, _SERIES_MARKERS[role.index % len(_SERIES_MARKERS)])


def shade(index: int, count: int) -> float:
    """Return where a member of an ordered family lies on a colour scale, short of its pale end."""
    return 0.82 * index / max(count - 1, 1)


def diverging(centre: float) -> tuple[str, ...]:
    """Return evenly spaced stops of a colour scale from 0 to 1 that is palest at `centre`."""
    radius = max(centre, 1 - centre)
    return tuple(_blend(_DIVERGING, 0.5 + (i / 24 - centre) / (2 * radius)) for i in range(25))


def _blend(stops: tuple[str, ...], position: float) -> str:
    index = min(int(position * (len(stops) - 1)), len(stops) - 2)
    share = position * (len(stops) - 1) - index
    before, after = (bytes.fromhex(stop[1:]) for stop in stops[index : index + 2])
    return "#" + bytes(round(a + share * (b - a)) for a, b in zip(before, after, strict=True)).hex()

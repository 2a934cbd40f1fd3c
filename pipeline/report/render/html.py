"""A page as one self-contained HTML file.

The template writes all text, escaped. A chart goes in as JSON, in whole steps of 1/2000 of each
axis, and `assets/charts.js` draws it at the reader's width. Each of the picker's points is a
compressed piece of the same HTML, which `assets/page.js` unpacks when it is picked.
"""

import base64
import hashlib
import itertools
import re
import zlib
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any
from urllib.parse import quote

import jinja2
import numpy as np
from markupsafe import Markup

from ..chart import Chart
from ..numbers import number
from ..page import Cell, Element, Link, Page, Picker, Remark, Section, Table
from .scales import Floats, Scale
from .scene import Cells, compose
from .style import DASHES, GRID, INK, MARKERS

_STEPS = 2000
_SHADES = 255


def render(page: Page) -> str:
    """Return the page as HTML, to be saved as UTF-8. The same page always gives the same text."""
    style, script = _asset("page.css"), _asset("charts.js") + _asset("page.js")
    settings = {
        "steps": _STEPS,
        "shades": _SHADES,
        "ink": INK,
        "grid": GRID,
        "dashes": DASHES,
        "markers": MARKERS,
    }
    policy = (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    template = _environment().get_template("page.html")
    return template.render(
        page=page,
        policy=policy,
        style=Markup(style),
        script=Markup(script),
        settings=settings,
        points=_pack_points(page, page.picker) if page.picker else None,
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(
        kind=lambda element: type(element).__name__,
        chart_data=_chart_data,
        rows_of_charts=_rows_of_charts,
        href=_href,
        anchor=_anchor,
        table_body=_table_body,
    )
    return environment


def _pack_points(page: Page, picker: Picker) -> dict[str, Any]:
    """Return the axes, and each point's HTML under the indices of its labels, such as "0,2"."""
    template = _environment().get_template("point.html")
    indices = [{label: str(i) for i, label in enumerate(axis)} for axis in picker.axes.values()]

    def choice(key: Sequence[str]) -> str:
        return ",".join(index[label] for index, label in zip(indices, key, strict=True))

    def pack(sections: Sequence[Section]) -> str:
        html = template.render(page=page, sections=sections)
        return base64.b64encode(zlib.compress(html.encode(), level=4)).decode()

    remarks: dict[Remark, list[str]] = {}
    for key, remark in picker.remarks.items():
        remarks.setdefault(remark, []).append(choice(key))
    focus = picker.focus
    axes = [(name, list(labels)) for name, labels in picker.axes.items()]
    return {
        "axes": [*axes, (focus.name, list(focus.labels))] if focus else axes,
        "packed": [(choice(key), pack(sections)) for key, sections in picker.points.items()],
        "missing": picker.missing,
        "remarks": list(remarks.items()),
        "focus": focus and {"first": focus.first, "packed": pack(focus.sections)},
    }


def _anchor(title: str) -> str:
    """Return the id of the section or verdict with this title."""
    return "at-" + re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")


def _rows_of_charts(elements: Sequence[Element]) -> list[Element | list[Element]]:
    """Return the elements, with each run of charts gathered in a list."""
    rows: list[Element | list[Element]] = []
    for are_charts, run in itertools.groupby(elements, lambda each: isinstance(each, Chart)):
        members = list(run)
        rows += [members] if are_charts else members
    return rows


def _href(link: Link) -> str:
    # With ":" quoted and no leading "/", a browser cannot take it for another site or a script.
    return quote(link.path.lstrip("/"))


def _table_body(table: Table) -> tuple[list[list[str | Link]], list[bool]]:
    """Return the cells as text or links, and whether each column holds words, not numbers."""
    rows = [
        [cell if isinstance(cell, str | Link) else number(cell) for cell in row]
        for row in table.rows
    ]
    return rows, [any(_is_wordy(row[i]) for row in rows) for i in range(len(table.headers))]


def _is_wordy(cell: Cell) -> bool:
    return not isinstance(cell, str) or len(cell) > 44 or cell[:1].isalpha()


def _chart_data(chart: Chart) -> dict[str, Any] | None:
    scene = compose(chart)
    if scene is None:
        return None
    xs = _placed([x for shape in scene.shapes for x in shape.xs], scene.x)
    ys = _placed([y for shape in scene.shapes for y in shape.ys], scene.y)
    shapes = [
        {
            "kind": shape.kind,
            "xs": [next(xs) for _ in shape.xs],
            "ys": [next(ys) for _ in shape.ys],
            "texts": shape.texts,
            **shape.look._asdict(),
        }
        for shape in scene.shapes
    ]
    return {
        "xTicks": _ticks(scene.x),
        "yTicks": _ticks(scene.y),
        "xNamed": bool(scene.x.names),
        "yNamed": bool(scene.y.names),
        "shapes": shapes,
        "legend": list(scene.legend.items()),
        "cells": scene.cells and _cells_data(scene.cells, scene.x, scene.y),
    }


def _cells_data(cells: Cells, x: Scale, y: Scale) -> dict[str, Any]:
    shades = cells.scale.position(cells.values).clip(0, 1).ravel() * _SHADES
    return {
        "x": next(_placed([cells.x_edges], x)),
        "y": next(_placed([cells.y_edges], y)),
        "shades": next(_encode(shades, [len(shades)])),
        "stops": cells.stops,
        "ticks": _ticks(cells.scale),
        "beyond": cells.beyond,
        "label": cells.label,
    }


@lru_cache(maxsize=256)  # the charts of many points share their axes
def _ticks(axis: Scale) -> list[tuple[int, str]]:
    ticks = axis.ticks()
    positions = axis.position(np.array([value for value, _ in ticks], dtype=float)).tolist()
    return [(round(at * _STEPS), text) for at, (_, text) in zip(positions, ticks, strict=True)]


def _placed(arrays: list[Floats], axis: Scale) -> Iterator[list[int | None]]:
    return _encode(axis.position(np.concatenate([[], *arrays])) * _STEPS, list(map(len, arrays)))


def _encode(values: Floats, lengths: list[int]) -> Iterator[list[int | None]]:
    """Yield arrays of these lengths, which are given end to end since they are many and short.

    Each value is rounded, and given as its difference from the last, which compresses well. A gap
    is None.
    """
    known = ~np.isnan(values)
    owners, rounded = np.arange(len(lengths)).repeat(lengths)[known], np.rint(values[known])
    rounded[1:] -= rounded[:-1] * (owners[1:] == owners[:-1])
    differences = np.full(len(values), None)
    differences[known] = rounded.astype(np.int64)
    for first, end in itertools.pairwise(itertools.accumulate(lengths, initial=0)):
        yield differences[first:end].tolist()

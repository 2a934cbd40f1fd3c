"""Put a paper's page together, with a program under each chart that draws it again."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...pipeline.report.page import Element, Figure, Finding, Link, Section, Tone
from . import FIGURES
from .stores import Stores

Elements = Iterator[Element]
Reproduction = Callable[[Stores], Elements]
"""A function that reproduces one part of a paper: at most one figure, with tables and verdicts."""

_ARRAYS = ("x", "y", "low", "high", "dx", "dy", "edges", "heights", "values")
_OUTCOMES: dict[str, tuple[str, Tone]] = {
    "agrees": ("Reproduced", "good"),
    "partly": ("Reproduced in part", "warning"),
    "disagrees": ("Not reproduced", "bad"),
}


def section(title: str, parts: Sequence[Reproduction], stores: Stores) -> Section:
    """Return the elements of these parts, with programs and links to files under each figure."""
    return Section(title, [element for part in parts for element in _elements(part, stores)])


def _elements(part: Reproduction, stores: Stores) -> Elements:
    code = program(f"data, ax = redraw({part.__name__}(Stores(folder)), panel={{}})", redraw, part)
    for element in part(stores):
        if isinstance(element, Figure):
            charts = [replace(chart, code=code.format(i)) for i, chart in enumerate(element.charts)]
            yield replace(element, charts=charts)
            for name in (f"{element.name}.png", f"{element.name}.pdf"):
                yield Link(name, f"{FIGURES}/{name}")
        else:
            yield element


def program(line: str, *functions: Callable[..., Any]) -> str:
    """Return a line of code, after the imports of `Stores` and of the functions that it calls."""
    imports = sorted(f"from {f.__module__} import {f.__name__}" for f in (Stores, *functions))
    return "\n".join([*imports, "", line])


def redraw(elements: Iterable[Element], panel: int) -> tuple[dict[str, NDArray[Any]], Any]:
    """Draw one panel of the figure among these elements. Return its numbers, and its axes.

    Each array is named by its layer's position and legend, as in "0 mean fitness/y".
    """
    from ...pipeline.report.render.figures import draw

    chart = next(each for each in elements if isinstance(each, Figure)).charts[panel]
    data = {
        f"{position} {layer.label}/{name}": np.asarray(values)
        for position, layer in enumerate(chart.layers)
        for name in _ARRAYS
        if (values := getattr(layer, name, None)) is not None
    }
    return data, draw(chart)


def findings(agreements: Mapping[str, str]) -> list[Finding]:
    """Return a finding for each agreement that occurs, with links to the parts that have it."""
    return [
        Finding(f"{words}, {len(parts)} of {len(agreements)}:", tone, see=parts)
        for outcome, (words, tone) in _OUTCOMES.items()
        if (parts := [part for part, agreement in agreements.items() if agreement == outcome])
    ]

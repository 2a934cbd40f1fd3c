"""Put a paper's page together, with a program under each chart that draws it again."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...pipeline.report.page import Element, Figure, Finding, Section, Tone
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
    """Return a section with the elements that these functions make."""
    return Section(title, [_with_code(each, part) for part in parts for each in part(stores)])


def _with_code(element: Element, part: Reproduction) -> Element:
    if not isinstance(element, Figure):
        return element
    call = f"data, ax = redraw({part.__name__}(Stores(folder)), panel={{}})"
    charts = enumerate(element.charts)
    coded = [replace(chart, code=program(call.format(i), redraw, part)) for i, chart in charts]
    return replace(element, charts=coded)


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

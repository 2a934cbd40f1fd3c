"""Tables and sections of a report for any quantities that have limits."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..analysis.point_table import PointTable
from ..axes import Point
from .curves import curves, main_axis
from .entries import Entries, quantities
from .grid import evenly_spaced, left_out, picker
from .numbers import MISSING, from_log10, interval, number
from .page import Cell, Element, Page, Section, Table, Text

MOST_ROWS, MOST_PANELS, MOST_CURVES, MOST_SAMPLES = 40, 4, 7, 300
_NARROW = 0.05
"""An estimate gets a fourth digit if its interval is narrower than this share of it."""

Column = tuple[str, list[Any]]
"""A header and its cells."""


def quantity_sections(store: xr.DataTree, group: str, title: str) -> list[Section]:
    """Return a section with charts and a table of each quantity of a summary group.

    The list is empty if the store lacks the group, or if nothing in it was measured.
    """
    if group not in store.children:
        return []
    table, elements = PointTable(store[group].to_dataset(), group), list[Element]()
    for name in quantities(table.dataset):
        if len(table.inner_sizes[name]) > 1:
            elements.append(Text(f"{name} is left out here. epochal.plot.curves draws it."))
        else:
            elements += _charts_and_table(table, name)
    return [Section(title, elements)] if elements else []


def _charts_and_table(table: PointTable, name: str) -> Iterator[Element]:
    entries, title = Entries(table, name), _heading(table, name)
    measured = entries.where(entries.is_measured(name))
    if len(measured) > 1:
        inner = [dim for dim in table.inner_sizes[name] if measured.count(dim) > 1]
        along = inner[0] if inner else main_axis(measured)
        slices = panels(table, along, measured.points)
        for points in evenly_spaced(slices, MOST_PANELS):
            part = sampled(Entries(table, name, points), along)
            caption = "With 95% intervals. A triangle that points up is a lower bound."
            heading = title + table.at(points[0], part.dims)
            yield curves(part, name, along, title=heading, caption=caption)
        yield from left_out(len(slices), MOST_PANELS, "epochal.plot.curves draws any other.")
    if len(measured):
        yield quantity_table(title, measured, {table.with_unit(name, name): name})


def page_of_points(store: xr.DataTree, groups: list[str], points: list[Point]) -> Page:
    """Return a page with a picker of the quantities in these groups that are curves at a point."""
    tables = [PointTable(store[group].to_dataset(), group) for group in groups if group in store]
    pairs = [(t, name) for t in tables for name in quantities(t.dataset)]
    pairs = [(table, name) for table, name in pairs if len(table.inner_sizes[name]) == 1]
    if not (pairs and points[1:]):
        return Page("")

    def chart(table: PointTable, name: str, index: int) -> Element:
        (along,) = table.inner_sizes[name]
        entries = sampled(Entries(table, name, [index]), along)
        return curves(entries, name, along, title=_heading(table, name))

    def sections(index: int) -> list[Section]:
        return [Section("At this point", [chart(table, name, index) for table, name in pairs])]

    grid = pairs[0][0]
    return Page("", picker=picker(grid, grid.indices(points), sections))


def _heading(table: PointTable, name: str) -> str:
    return (meaning := table.meaning(name))[:1].upper() + meaning[1:]


def panels(table: PointTable, along: str, wanted: Any) -> list[list[int]]:
    """Split the grid for charts of few curves. Return the parts that hold a ``wanted`` point."""
    fixed, count = [], 1
    for name in reversed([name for name in table.varied if name != along]):
        if count * table.sizes[name] <= MOST_CURVES:
            count *= table.sizes[name]
        else:
            fixed.append(name)
    is_wanted = np.isin(range(table.count), wanted)
    return [points for points in table.groups(fixed) if is_wanted[points].any()]


def sampled(entries: Entries, along: str) -> Entries:
    """Return the entries at as many evenly spaced values of a coordinate as a page can show."""
    values = entries[along]
    return entries.where(np.isin(values, evenly_spaced(np.unique(values).tolist(), MOST_SAMPLES)))


def quantity_table(
    title: str,
    entries: Entries,
    columns: Mapping[str, str],
    *,
    with_predictions: bool = True,
    from_end: bool = False,
) -> Table:
    """Return a table with a row for each entry, or for the first that fit, or ``from_end``.

    It begins with the entries' dimensions. ``columns`` gives the variable under each header. One
    that has limits is written with its interval, and followed by its predictions.
    """
    shown = entries.where(slice(-MOST_ROWS, None) if from_end else slice(MOST_ROWS))
    found: list[Column] = []
    for header, name in [*((dim, dim) for dim in entries.dims), *columns.items()]:
        if f"{name}_low" not in shown:
            found.append((header, list(map(_cell, shown[name].tolist()))))
            continue
        value, low, high = shown.limits(name)
        digits = np.where(high < low + _NARROW * np.abs(value), 4, 3).tolist()
        cells = map(interval, value, low, high, digits)
        found.append((header, [cell.removeprefix(f"{MISSING} ") for cell in cells]))
        found += _predictions(shown, name, digits) if with_predictions else ()
    headers, by_column = zip(*found, strict=True)
    rows, notes = list(zip(*by_column, strict=True)), ["Intervals are 95%."]
    if "ratio" in headers:
        notes.append("A ratio is measured over predicted.")
    if any(str(cell).endswith("†") for row in rows for cell in row):
        notes.append("† marks a refined value outside the range in which that theory holds.")
    if len(entries) > len(rows):
        notes.append(f"These are {len(rows)} of {len(entries):,} rows.")
    return Table(headers, rows, title=title, caption=" ".join(notes), code=shown.code())


def _predictions(entries: Entries, name: str, digits: list[int]) -> Iterator[Column]:
    """Yield each theory's value and the ratio to it, unless that theory has no value here."""
    for theory in ("paper", "refined"):
        is_log = f"{theory}_log10_{name}" in entries
        values = entries.get(f"{theory}_log10_{name}" if is_log else f"{theory}_{name}")
        if np.isnan(values).all():
            continue
        cells = list(map(from_log10 if is_log else number, values, digits))
        for row in np.flatnonzero(entries.get(f"{theory}_{name}_in_range") == 0):
            cells[row] += " †"
        yield theory, cells
        if (ratio := f"{name}_over_{theory}") in entries:
            yield "ratio", list(map(number, entries[ratio], digits))


def _cell(value: Any) -> Cell:
    """Return text as it is, a count as an integer, and any other number to four digits."""
    if isinstance(value, str | int):
        return value
    return int(value) if abs(value) < 1e12 and value % 1 == 0 else number(value, 4)

"""Check a sweep's ``[grid]`` and ``[[case]]`` tables, and read them as dimensions and a design."""

import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...errors import InputError
from ..axes import CASE, MAX_POINTS, Axis, Option, check_keys, check_size, free_axis, options_among
from ..formula import Formula, about_time
from ..model import Model
from ..spelling import match_keys, point_text, short_repr
from .design import Design, Given, Grid, axes_by_name, formula_in, naming_case, written
from .names import is_taken

MAX_NAME = 100
MAX_STEPS = 10**7
"""The most operations that the formulas of all points may take together."""

_THOUSANDS = {int: r"(?<![\w.])[1-9]\d{0,2}\.\d\d0\b", float: r"(?<![\w.])[1-9]\d{0,2}\.000\b"}
"""Numbers in formulas that may be thousands. Nobody types such zeros after a decimal point."""


def names_in_formulas(tables: Iterable[Any]) -> set[str]:
    """Return every word in the text values of some tables, and so every name that formulas use."""
    values = (v for table in tables if isinstance(table, Mapping) for v in table.values())
    texts = (v for value in values for v in (value if isinstance(value, list | tuple) else [value]))
    return {w for text in texts if isinstance(text, str) for w in re.findall(r"[A-Za-z]\w*", text)}


def read_design(
    model: Model, table: Mapping[str, Any], listed: Any, budget: Formula | None = None
) -> tuple[Grid, Design]:
    """Return the dimensions and the design of a sweep's ``[grid]`` and its ``[[case]]`` tables.

    A formula for the ``budget`` can use their names too.
    """
    axes, others = axes_by_name(model), [budget] if budget else []
    if listed is not None and not (_are_tables(listed) and 0 < len(listed) <= MAX_POINTS):
        raise InputError(
            f"case must be 1 to {MAX_POINTS:,} tables. Begin each with the line [[case]], with "
            "two brackets on either side."
        )
    tables = [table, *(listed or ()), *({formula.what: formula.text} for formula in others)]
    axes |= _free_axes(model, axes, tables)
    given = {k: _read(k, v, axes) for k, v in match_keys(table, axes, "grid key").items()}
    formulas = {name: v for name in axes if isinstance(v := given.get(name), Formula)}
    values = {name: _values(axes[name], v) for name, v in given.items() if name not in formulas}
    cases = _read_cases(listed or (), axes, given)
    for name in [name for name in axes if Formula in map(type, values.get(name, ()))]:
        cases = _with_each(cases, name, values.pop(name))
    options = {name for case in cases.values() for name in case if axes[name].optional}
    design = Design(formulas, cases, frozenset(options & axes_by_name(model).keys()))
    in_cases = (v for case in cases.values() for v in case.values() if isinstance(v, Formula))
    used = [*others, *formulas.values(), *in_cases]
    grid = _dimensions(axes, values, design)
    _check_formulas(used, axes, formulas, grid)
    _check_options_are_used(model, values | {n: [f] for n, f in formulas.items()}, cases)
    for name in cases or [""]:
        with naming_case(name):
            first = design.evaluated(model, {n: v[0] for n, v in grid.items()} | {CASE.name: name})
            model.check_grid({key: [value] for key, value in first.items()} | grid)
    kept = {name for formula in used for name in formula.names}
    return {
        name: values
        for name, values in grid.items()
        if name in kept or not _is_usual(model, grid, design, name)
    }, design


def _dimensions(axes: Mapping[str, Axis], values: Grid, design: Design) -> Grid:
    """Return the values of each dimension, if every case has the keys that it needs."""
    for name in design.cases or [""]:
        with naming_case(name):  # the values of formulas are checked at each point
            keys = [*values, *design.formulas, *design.cases.get(name, ())]
            check_keys(axes.values(), keys)
    grid: Grid = {CASE.name: list(design.cases)} if design.cases else {}
    for name, axis in axes.items():
        if name in values or not (axis.default is None or design.cases or name in design.formulas):
            grid[name] = values.get(name) or axis.values(axis.default)
    check_size(grid)
    return grid


def _are_tables(listed: Any) -> bool:
    return isinstance(listed, list | tuple) and all(isinstance(t, Mapping) for t in listed)


def _free_axes(
    model: Model, axes: Mapping[str, Axis], tables: Sequence[Mapping[str, Any]]
) -> dict[str, Axis]:
    """Return an axis for each key that the model does not know, and a formula uses."""
    own = {name.lower(): axis for name, axis in axes.items()}
    numeric = (
        {k: v for k, v in table.items() if getattr(own.get(str(k).lower()), "kind", int) is not str}
        for table in tables
    )
    used = names_in_formulas({k: v for k, v in t.items() if k != "name"} for t in numeric)
    names = sorted({k for table in tables for k in table if k in used and k.lower() not in own})
    if taken := [name for name in names if is_taken(name, model)]:
        raise InputError(
            f"a formula uses the name {taken[0]}, which already means something else in sweeps "
            "or their results. Choose another, such as c."
        )
    return {name: free_axis(name) for name in names}


def read_number_or_formula(axis: Axis, given: Any) -> Any:
    """Return a value as it was given, a formula, or the value of a formula without names."""
    if (formula := formula_in(axis.name, given, {axis.name: axis})) is None:
        return given
    if thousands := re.search(_THOUSANDS[axis.kind], given):
        raise InputError(
            f"{axis.name} is {short_repr(given)}, in which the point of {thousands[0]} is no "
            f"thousands separator. Write {thousands[0].replace('.', '')} if you meant that, or "
            f"else {float(thousands[0]):g}."
        )
    return formula if formula.names else formula.value({})


def _read(name: str, given: Any, axes: Mapping[str, Axis]) -> Any:
    """Read the formulas in a value, or in a list of values."""
    if isinstance(given, list | tuple):
        return [read_number_or_formula(axes[name], item) for item in given]
    return read_number_or_formula(axes[name], given)


def _values(axis: Axis, given: Any) -> list[Any]:
    """Return the checked values of a key of the grid, and after them the formulas of its list."""
    if isinstance(given, list) and (formulas := [v for v in given if isinstance(v, Formula)]):
        numbers = [v for v in given if not isinstance(v, Formula)]
        return [*(axis.values(numbers) if numbers else ()), *dict.fromkeys(formulas)]
    return axis.values(given)


def _with_each(cases: dict[str, Given], key: str, values: list[Any]) -> dict[str, Given]:
    """Return the cases with each of these values in turn. Formulas can label no other dimension."""
    check_size({CASE.name: list(cases) or [""], key: values})
    crossed = {
        _case_name(", ".join(filter(None, [name, point_text(written({key: value}))]))): case
        | {key: value}
        for name, case in cases.items() or [("", {})]
        for value in values
    }
    return dict(sorted(crossed.items()))


def _check_options_are_used(model: Model, shared: Grid, cases: Mapping[str, Given]) -> None:
    """Refuse a value of an option that changes nothing, unless it does in another case."""
    tables = {
        name: shared | {key: [value] for key, value in case.items()}
        for name, case in cases.items() or [(None, {})]
    }
    for key, option in options_among(model.axes).items():
        giving = {name: table for name, table in tables.items() if key in table}
        used = {v for t in giving.values() for v in t[key] if _applies(option, t | {key: [v]})}
        for name in (name for name, table in giving.items() if not used.issuperset(table[key])):
            with naming_case(None if key in shared else name):
                raise InputError(f"{key} is given, but {option.if_unused}")


def _applies(option: Option, table: Grid) -> bool:
    """Return whether an option applies at any point that has these keys and values."""
    texts = (values if isinstance(values[0], str) else values[:1] for values in table.values())
    return any(option.applies(dict(zip(table, v, strict=True))) for v in itertools.product(*texts))


def _read_cases(
    listed: Iterable[Mapping[str, Any]], axes: Mapping[str, Axis], in_grid: Mapping[str, Any]
) -> dict[str, Given]:
    cases = {}
    for number, table in enumerate(listed, 1):
        name = next((v for k, v in table.items() if str(k).strip().lower() == "name"), None)
        with naming_case(name if isinstance(name, str) and name else number):
            given, case = match_keys(table, ["name", *axes], "key"), {}
            for key in (key for key in axes if key in given):
                if key in in_grid:
                    raise InputError(
                        f"{key} is given, but it is in [grid] too, which is crossed with every "
                        "case. Give it in the grid alone, or in the cases alone."
                    )
                if isinstance(value := _read(key, given[key], axes), list | tuple | Mapping):
                    raise InputError(f"{key} must be one value. Lists and ranges go in [grid].")
                case[key] = value if isinstance(value, Formula) else axes[key].value(value)
            name = _case_name(given.get("name", point_text(written(case))))
        if name in cases:
            raise InputError(f"two cases have the name {name!r}. Give each its own.")
        cases[name] = case
    return dict(sorted(cases.items()))


def _case_name(given: object) -> str:
    name = unicodedata.normalize("NFC", " ".join(given.split())) if isinstance(given, str) else ""
    has_controls = any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name)
    # A spreadsheet would take a cell that begins with one of these signs for a formula.
    if not 0 < len(name) <= MAX_NAME or has_controls or name[0] in "=+-@":
        raise InputError(
            f"name is {short_repr(given)}, but it must be text in quotes, of 1 to "
            f"{MAX_NAME} characters, which does not begin with =, +, - or @."
        )
    return name


def _check_formulas(
    used: list[Formula], axes: Mapping[str, Axis], shared: Mapping[str, Formula], grid: Grid
) -> None:
    """Refuse formulas that use what is no number, or that would take too long."""
    numbers = [name for name, axis in axes.items() if axis.kind is not str]
    for formula in used:
        for name in (name for name in formula.names if name not in numbers):
            if words := about_time(formula.what, name):
                raise InputError(words)
            meant = [other for other in numbers if other.lower() == name.lower()]
            fix = f"Write {meant[0]}." if meant else f"Give {name} a number in [grid] or the case."
            problem = "is no number" if name in axes else "is not known"
            raise InputError(
                f"{formula.what} is {short_repr(formula.text)}, but {name} {problem}. "
                + ("" if name in axes else fix)
            )
    cases = len(grid.get(CASE.name, [None]))
    steps = sum(f.steps for f in used) + (cases - 1) * sum(f.steps for f in shared.values())
    if (total := steps * math.prod(map(len, grid.values())) // cases) > MAX_STEPS:
        raise InputError(
            f"the formulas take {total:,} operations at all points together, above the limit of "
            f"{MAX_STEPS:,}. Use shorter formulas, or fewer points."
        )


def _is_usual(model: Model, grid: Grid, design: Design, name: str) -> bool:
    """Return whether a dimension is an option with one value, which changes no point."""
    option = options_among(model.axes).get(name)
    if option is None or option.always_shown or grid[name][1:]:
        return False
    if not callable(option.usual):
        return grid[name] == [option.usual]
    cells = (dict(zip(grid, v, strict=True)) for v in itertools.product(*grid.values()))
    if design.formulas or design.cases:
        cells = (design.evaluated(model, cell) for cell in cells)
    points = filter(option.applies, map(model.derive, cells))
    return all(option.usual_at(point) == point[name] for point in points)

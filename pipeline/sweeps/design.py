"""Designs other than a full grid: formulas that tie parameters to others, and listed cases."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from ...errors import InputError
from ..axes import CASE, Axis, Value, free_axis, with_usual, without_noise
from ..formula import Formula
from ..model import Model, Point
from ..spelling import point_text, short_repr

Grid = dict[str, list[Any]]
Given = dict[str, Value | Formula]

_NUMBER = re.compile(r"[\s\d.,_'%+-]*(\d[eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class Design:
    """Gives the parameters that are no dimensions of the grid, by formulas and by case."""

    formulas: dict[str, Formula] = field(default_factory=dict)
    cases: dict[str, Given] = field(default_factory=dict)
    options: frozenset[str] = frozenset()
    """The optional axes that any case gives. The other cases take their usual values."""

    def point(self, model: Model, values: Mapping[str, Any]) -> Point:
        """Return the point that has these values on the grid's dimensions."""
        if not (self.formulas or self.cases):
            return {**values, **model.point(values)}
        with naming_case(values.get(CASE.name)):
            known = self.evaluated(model, values)
            point = model.point({key: known[key] for key in axes_by_name(model) if key in known})
            point = with_usual(model.axes, point, self.options)
            if lacking := [key for key in self.options if point[key] is None]:
                raise InputError(
                    f"another case gives {lacking[0]}, which has no default. Give it in every "
                    "case, or use two sweeps."
                )
        return {**values, **point}

    def evaluated(self, model: Model, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return these values of the dimensions, with those that the formulas and the case give."""
        case = self.cases[values[CASE.name]] if self.cases else {}
        return _evaluated(model, axes_by_name(model), {**values, **self.formulas, **case})

    def table(self, grid: Grid) -> dict[str, Any]:
        """Return the keys ``grid`` and ``case`` of a sweep, as `read_design` reads them."""
        dims = {name: values for name, values in grid.items() if name != CASE.name}
        cases = [{"name": name, **written(given)} for name, given in self.cases.items()]
        return {"grid": dims | written(self.formulas)} | ({CASE.name: cases} if cases else {})

    def with_cases(self, model: Model, tables: Iterable[Mapping[str, Any]]) -> "Design":
        """Return the design with more cases, as `table` wrote them, where their names are new."""
        new = {table["name"]: table for table in tables if table["name"] not in self.cases}
        axes = axes_by_name(model)
        cases = {
            name: {k: formula_in(k, v, axes) or v for k, v in table.items() if k != "name"}
            for name, table in new.items()
        }
        return replace(self, cases=cases | self.cases)


def all_values(table: Mapping[str, Any]) -> Grid:
    """Return the values that a sweep in one spelling lists for each key, in its grid or cases."""
    found = {name: v for name, v in table.get("grid", {}).items() if isinstance(v, list)}
    for case in table.get(CASE.name, ()):
        for name, value in case.items():
            found.setdefault(name, []).append(value)
    return {name: list(dict.fromkeys(values)) for name, values in found.items()}


def axes_by_name(model: Model) -> dict[str, Axis]:
    """Return the axes that a sweep of the model can give."""
    return {axis.name: axis for axis in model.axes}


@contextmanager
def naming_case(name: str | int | None) -> Iterator[None]:
    """Name the case, if there is one, in any complaint about it."""
    try:
        yield
    except InputError as error:
        if not name:
            raise
        raise InputError(f"in case {short_repr(name)}, {error}") from None


def written(given: Mapping[str, Value | Formula]) -> dict[str, Value]:
    """Return values and formulas as a sweep file has them."""
    return {name: v.text if isinstance(v, Formula) else v for name, v in given.items()}


def formula_in(name: str, given: Any, axes: Mapping[str, Axis]) -> Formula | None:
    """Return the formula that a value is, if it is text where a number belongs."""
    is_number = name not in axes or axes[name].kind is not str
    if is_number and isinstance(given, str) and not _NUMBER.fullmatch(given):
        return Formula.parse(str(given), name)
    return None


def _evaluated(model: Model, axes: Mapping[str, Axis], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the given values and the defaults, with each formula replaced by its value."""
    known = {n: axis.value(axis.default) for n, axis in axes.items() if axis.default is not None}
    known |= given
    pending = {name: known.pop(name) for name, v in given.items() if isinstance(v, Formula)}
    unrounded: dict[str, float] = {}
    while pending:
        numbers = model.derive(known)
        ready = [name for name, formula in pending.items() if numbers.keys() >= {*formula.names}]
        if not ready:
            raise _stuck(pending, numbers, axes)
        for name in ready:
            formula, axis = pending.pop(name), axes.get(name) or free_axis(name)
            number = unrounded[name] = without_noise(formula.value(numbers))
            try:
                known[name] = axis.value(number)
            except InputError as error:
                where = point_text({other: numbers[other] for other in formula.names})
                fix = " Use // to round down." if "whole" in str(error) else ""
                raise InputError(
                    f"{error} It comes from {short_repr(formula.text)} at {where}.{fix}"
                ) from None
        # From the rounded q = c / L, qL would not be c in its last digit.
        exact = model.derive(
            known | {n: v for n, v in unrounded.items() if isinstance(known[n], float)}
        )
        known |= {n: exact[n] for n in exact.keys() & axes if axes[n].instead_of in unrounded}
    return known


def _stuck(
    pending: Mapping[str, Formula], numbers: Mapping[str, Any], axes: Mapping[str, Axis]
) -> InputError:
    """Explain why none of these formulas can be evaluated."""
    forms = (axis for axis in axes.values() if axis.instead_of and not axis.optional)
    derived = {name for axis in forms for name in (axis.name, axis.instead_of)}
    for formula in pending.values():
        if lacking := [n for n in formula.names if n not in {*numbers, *pending, *derived}]:
            return InputError(
                f"{formula.what} is {short_repr(formula.text)}, but {lacking[0]} has no value. "
                "Give it one."
            )
    listed = " and ".join(f"{name} = {short_repr(f.text)}" for name, f in pending.items())
    return InputError(f"{listed} cannot be computed: they form a cycle. Give one of them a number.")

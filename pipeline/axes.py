"""Turn what a user wrote for an axis of the grid into sorted, distinct, valid values."""

import json
import math
import re
from bisect import bisect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from itertools import chain, islice
from numbers import Real
from typing import Any

import numpy as np

from ..errors import InputError
from .spelling import (
    TypedFloat,
    TypedText,
    format_value,
    in_words,
    match_keys,
    match_name,
    short_repr,
)

Value = int | float | str
Point = dict[str, Any]
"""The value of every axis at one grid point, and of the parameters derived from them."""

MAX_POINTS = 100_000
SAME_VALUE = 1.1e-11
"""The most by which a value and its point's differ, relatively: a derived one is rounded twice."""
PERCENTAGE = r"(\d+(?:\.\d+)?) ?%"
_RANGE_KEYS = ("from", "to", "count", "scale")


def rounded(value: float) -> float:
    """Round a fraction to 12 digits, so that 0.3 and 0.1 * 3 are one value."""
    return (value if value % 1 == 0 else float(f"{value:.12g}")) + 0.0


def without_noise(value: float) -> float:
    """Return the short or whole number that a value computed from `rounded` ones stands for.

    Without this, 30 times the rounded 1 / 30 would be 0.999999999999. Other values stay.
    """
    for short in (round(value), float(f"{value:.6g}")):
        if abs(value - short) <= min(SAME_VALUE * abs(value), 0.05):
            return float(short)
    return value


def _digits(value: float) -> int:
    return len(Decimal(f"{value:.12g}").normalize().as_tuple().digits)


def near_twin(value: Any, values: Sequence[Any]) -> float | None:
    """Return the other one of some sorted values that is the same number, printed or in full.

    Of such a pair, one has more digits than people type, and rounds to the other. They are also
    ten times closer than any third value, which tells them from neighbours in a fine grid.
    """
    if not isinstance(value, float):
        return None
    place = bisect(values, value)
    others = {v for v in values[max(place - 3, 0) : place + 2] if v != value}
    nearest = sorted(others, key=lambda other: abs(other - value))
    if not nearest or any(abs(v - value) < 10 * abs(nearest[0] - value) for v in nearest[1:]):
        return None
    short, full = sorted((value, nearest[0]), key=_digits)
    # Printing drops zeros at the end, so 0.002 can stand for 0.002000.
    shown = _digits(short) if _digits(short) >= 3 else 4
    is_twin = _digits(full) > 6 and float(f"{full:.{shown}g}") == short
    return nearest[0] if is_twin else None


def meant(value: Any, values: Sequence[Any]) -> Any:
    """Return the one of some sorted values that a value equals or was printed from, or else it."""
    if not isinstance(value, float):
        return value
    nearest = min(values, key=lambda other: abs(other - value))
    if math.isclose(value, nearest, rel_tol=SAME_VALUE):
        return nearest
    return near_twin(value, values) or value


def check_twins(grid: Mapping[str, Sequence[Any]], points: Sequence[Mapping[str, Any]]) -> None:
    """Refuse a new value that is the `near_twin` of another, in the grid or in stored points."""
    for name, values in grid.items():
        stored = {point[name] for point in points if name in point}
        every = sorted({*stored, *values})
        for value in values:
            if value not in stored and (twin := near_twin(value, every)):
                full = twin if twin in stored else max(value, twin, key=_digits)
                raise InputError(
                    f"{name} = {format_value(value)} is nearly {format_value(twin)}, which "
                    f"{'the store' if twin in stored else 'the grid'} has already, and the two "
                    f"would divide their runs between them. Write {format_value(full)} for it."
                )


@dataclass(frozen=True)
class Axis:
    """Describes a parameter that can be a dimension of the grid, or another number of a sweep."""

    name: str
    long_name: str
    kind: type[int] | type[float] | type[str]
    low: float = 0
    high: float = math.inf
    _: KW_ONLY
    units: str = "1"
    choices: tuple[str, ...] = ()
    default: Value | None = None
    optional: bool = False
    """Left out, it is no dimension."""
    instead_of: str | None = None
    """Another axis, of which this is a different form. A sweep gives exactly one of the two."""
    booleans: bool = False
    """Whether false and true stand for 0 and 1."""
    hint: str = ""
    """The likely fix for a value that is too large, or for a name that is not among the choices."""
    if_missing: str = ""
    """What to say if the grid lacks it, in place of asking for it."""
    meaning: str = ""
    """A sentence or two for `help` and the manual, where the long name says too little."""
    sentence: str | Callable[[list[Point]], str] = ""
    """What the methods paragraph says of it: a text for the sweeps that give it, or a function of
    the points of any sweep."""

    def value(self, given: object) -> Any:
        """Check one value, and return it as the axis's own kind."""
        if hasattr(given, "__array__") and np.size(array := np.asarray(given)) == 1:
            given = array.flat[0]  # as from a loop over a coordinate
        if isinstance(given, np.generic):
            # Through its shortest decimal, float32 0.1 is 0.1.
            given = float(str(given)) if isinstance(given, np.floating) else given.item()
        if self.kind is str:
            try:
                return match_name(given, self.choices, self.name)
            except InputError as error:
                raise InputError(f"{error} {self.hint}".rstrip()) from None
        given = given.as_number() if isinstance(given, TypedText) else given
        problem = f"{self.name} is {short_repr(given)}, but the {self.long_name} must be"
        if isinstance(given, str) and (share := re.fullmatch(PERCENTAGE, given.strip())):
            if self.high > 1:
                raise InputError(f"{problem} a number, and no percentage.")
            given = float(Decimal(share[1]) / 100)
        if not isinstance(given, Real) or (isinstance(given, bool) and not self.booleans):
            quotes = ", without quotes, as in 500 or 0.01" if isinstance(given, str) else ""
            is_formula = isinstance(given, str) and re.search(r"[*/(]", given)
            raise InputError(f"{problem} one number{', and no formula' if is_formula else quotes}.")
        typed = given.text if isinstance(given, TypedFloat) else ""
        is_count = self.kind is int or self.units == "generations"
        if is_count and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", typed):
            raise InputError(
                f"{self.name} is {typed}, in which the point is no thousands separator. "
                f"Write {typed.replace('.', '')} if you meant that, or else leave out the point."
            )
        number: Any = given if isinstance(given, int) else float(given)
        if isinstance(number, float) and (self.kind is float or abs(number) < 1e9):
            number = rounded(number)
        if not self.low <= number <= self.high or (self.kind is int and number == math.inf):
            ends = (
                f"{end:,}" if isinstance(end, int) else f"{end:g}" for end in (self.low, self.high)
            )
            hint = f" {self.hint}" if self.hint and number > self.high else ""
            raise InputError("{} from {} to {}.{}".format(problem, *ends, hint))
        if self.kind is int and isinstance(number, float):
            if abs(number - round(number)) > min(5e-12 * abs(number), 0.01):  # more than noise
                raise InputError(f"{problem} a whole number.")
            if number >= 2**53 and Decimal(f"{number:.12g}") != number:
                raise InputError(f"{problem} an int, since a float loses its last digits.")
            return round(number)
        return self.kind(number)

    def values(self, given: Any) -> list[Any]:
        """Return the sorted values of a number, {from = 1, to = 9, count = 5}, or a mixed list."""
        if isinstance(given, Mapping):
            items = self._range(given)
        elif hasattr(given, "__array__"):
            items = np.atleast_1d(given)
        elif isinstance(given, Iterable) and not isinstance(given, str | bytes):
            parts = (self._range(part) if isinstance(part, Mapping) else [part] for part in given)
            items = list(islice(chain.from_iterable(parts), MAX_POINTS + 1))
        else:
            items = [given]
        if not 1 <= len(items) <= MAX_POINTS:
            count = "too many" if len(items) else "0"
            raise InputError(f"{self.name} has {count} values; give 1 to {MAX_POINTS:,}.")
        return sorted({self.value(item) for item in items})

    def _range(self, given: Mapping[str, Any]) -> Any:
        table = match_keys(given, _RANGE_KEYS, f"key in the range of {self.name}")
        if missing := [key for key in _RANGE_KEYS[:3] if key not in table]:
            raise InputError(f"the range of {self.name} lacks {' and '.join(missing)}.")
        if self.kind is str:
            raise InputError(f"{self.name} cannot be a range. List any of {self.choices}.")
        first, last = self.value(table["from"]), self.value(table["to"])
        fewest = 1 if first == last else 2
        counts = Axis("count", f"number of values of {self.name}", int, fewest, MAX_POINTS)
        count = counts.value(table["count"])
        if match_name(table.get("scale", "linear"), ("linear", "log"), "scale") == "linear":
            items = [first + (last - first) * i / max(count - 1, 1) for i in range(count)]
        elif min(first, last) > 0:
            items = [first * (last / first) ** (i / max(count - 1, 1)) for i in range(count)]
        else:
            raise InputError(f"the range of {self.name} is logarithmic, so it cannot include 0.")
        items[-1] = last
        return [round(item) for item in items] if self.kind is int else items

    @property
    def attrs(self) -> dict[str, str]:
        """Return the attributes of the axis's coordinate."""
        return {"long_name": self.long_name, "units": self.units}

    def describe(self, points: list[Point]) -> str:
        """Return what the methods paragraph says of the axis, for runs at these points."""
        if callable(self.sentence):
            return self.sentence(points)
        return self.sentence if self.name in points[0] else ""

    @property
    def help(self) -> str:
        """Return what it means, with its choices and its default, for `help` and the manual."""
        parts = [self.meaning or f"The {self.long_name}."]
        if self.instead_of:
            parts.append(f"It stands in for `{self.instead_of}`.")
        if self.choices:
            parts.append(f"It is {in_words([f'`{json.dumps(c)}`' for c in self.choices], 'or')}.")
        if self.booleans:
            parts.append("`false` and `true` are 0 and 1.")
        if isinstance(default := getattr(self, "usual", self.default), Value):
            parts.append(f"The default is `{json.dumps(default)}`.")
        return " ".join(parts)


@dataclass(frozen=True, kw_only=True)
class Option(Axis):
    """An axis that a sweep may leave out. It is then no dimension, and has its usual value.

    A store can gain such an axis later, and its points then take their place at that value.
    """

    optional: bool = True
    usual: Value | Callable[[Point], Value] | None = None
    """The value at a point that leaves it out, if there is one."""
    always_shown: bool = False
    """Whether it is a dimension even if a sweep gives nothing but the usual value."""
    applies: Callable[[Point], bool] = lambda point: True
    """Whether it has an effect at a point. That may depend only on which keys the point has, and
    on the values of those that are text."""
    if_unused: str = ""
    """How a refusal goes on after "NAME is given, but", if it `applies` at no point of a sweep."""
    check: Callable[[Any, list[Point]], None] = lambda model, points: None
    """Refuses a model's points that are valid one by one, but would mislead side by side."""
    sources: Callable[[Any, Any], Mapping[str, str]] = lambda model, value: {}
    """Gives the digests of the user's code that a value names, for a model."""
    brings: tuple["Option", ...] = ()
    """The derived parameters that a point has if it has this option."""

    def usual_at(self, point: Point) -> Value | None:
        """Return the value that the option has at a point that leaves it out."""
        return self.usual(point) if callable(self.usual) else self.usual

    def value_at(self, point: Point) -> Any:
        """Return the option's value at a point, whether or not that gives it."""
        return point[self.name] if self.name in point else self.usual_at(point)


def options_among(axes: Iterable[Axis]) -> dict[str, Option]:
    """Return those of the axes that are options, by name."""
    return {axis.name: axis for axis in axes if isinstance(axis, Option)}


def options_with_usual(axes: Iterable[Axis]) -> set[str]:
    """Return the names of the options that have a value where a point leaves them out."""
    return {name for name, option in options_among(axes).items() if option.usual is not None}


def with_usual(axes: Iterable[Axis], point: Point, names: Iterable[str]) -> Point:
    """Return a point that has all these names: the lacking ones at their usual value, or None."""
    if not (lacking := sorted(set(names) - set(point))):
        return point
    options = options_among(axes)
    added = [each for n in lacking if n in options for each in (options[n], *options[n].brings)]
    return point | dict.fromkeys(lacking) | {each.name: each.usual_at(point) for each in added}


def parameters_of(axes: Iterable[Axis], point: Point, dims: Collection[str] = ()) -> list[Axis]:
    """Return the axes and derived parameters that a point has, in the order of the coordinates.

    Among them are those of a grid's ``dims`` that its cases and formulas have added.
    """
    own = [axis for axis in axes if axis.name in point]
    own += [derived for option in options_among(own).values() for derived in option.brings]
    free = sorted({*dims} - {CASE.name, *(axis.name for axis in own)})
    return [*([CASE] if CASE.name in dims else []), *own, *map(free_axis, free)]


CASE = Axis("case", "case", str, optional=True)
"""The dimension of a sweep's ``[[case]]`` tables, which is labelled by their names."""


def free_axis(name: str) -> Axis:
    """Return the axis of a name that means nothing to the model, and that a formula uses."""
    return Axis(name, name, float, -1e300, 1e300, optional=True)


def check_keys(axes: Collection[Axis], given: Collection[str]) -> None:
    """Refuse keys of a grid that lack an axis, or that give two forms of one."""
    for axis in axes:
        forms = [axis.name, *(other.name for other in axes if other.instead_of == axis.name)]
        present = [form for form in forms if form in given]
        if len(present) > 1:
            raise InputError(
                f"both {' and '.join(present)} are given. Each fixes the other: keep one."
            )
        if not (present or axis.optional or axis.instead_of or axis.default is not None):
            lack = f"the grid lacks {' or '.join(forms)} ({axis.long_name})."
            raise InputError(axis.if_missing or lack)


def check_size(grid: Mapping[str, Sequence[Any]]) -> None:
    """Refuse a grid with too many points."""
    if (points := math.prod(map(len, grid.values()))) > MAX_POINTS:
        sizes = " × ".join(f"{len(v):,} {name}" for name, v in grid.items() if len(v) > 1)
        raise InputError(
            f"the grid has {points:,} points ({sizes}), above the limit of {MAX_POINTS:,}. "
            "Use fewer values, or several sweeps."
        )

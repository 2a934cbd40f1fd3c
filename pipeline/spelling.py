"""Read names and values as users type them, and write them for messages."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from ..errors import InputError


class TypedFloat(float):
    """Remembers how a number was typed, since 5.000 may have meant five thousand."""

    text = ""


class TypedText(str):
    """A word from the command line, which is a name or a number as its parameter requires."""

    def as_number(self) -> int | float | str:
        """Return the number or the truth value that it spells, or else plain text."""
        try:
            return read_number(self)
        except ValueError:
            return {"true": True, "false": False}.get(self.lower(), str(self))


def read_number(text: str) -> int | float:
    """Read a number from text, keeping every digit of a whole one. Raise ValueError on others."""
    number = TypedFloat(text)
    number.text = text.strip()
    # From 2**53 on, floats skip whole numbers.
    if number.text.lstrip("+-").isdecimal() or 2**53 <= abs(number) < 2**65:
        return int(Decimal(text))
    return number


def short_repr(value: object) -> str:
    """Write a user's value briefly enough for a message."""
    try:
        text = str(value).lower() if isinstance(value, bool) else repr(value)
    except (ValueError, RecursionError):  # thousands of digits, or of nested lists
        return "too long to print"
    if "\n" in text:
        return f"a {type(value).__name__}"
    return text if len(text) <= 60 else text[:57] + "..."


def match_name(given: object, names: Iterable[str], what: str) -> str:
    """Return the one of ``names`` that was meant, whatever the case, spaces, "-" or "_"."""

    def plain(name: object) -> str:
        text = name if isinstance(name, str) else short_repr(name)
        return text.strip().lower().replace("-", "_").replace(" ", "_")

    names = list(names)
    if isinstance(given, str) and given in names:  # two names may differ in case alone
        return names[names.index(given)]
    known = {plain(name): name for name in names}
    if plain(given) in known:
        return known[plain(given)]
    close = difflib.get_close_matches(plain(given), known, n=1, cutoff=0.6)
    guess = f"Did you mean {known[close[0]]}? " if close else ""
    raise InputError(f"unknown {what} {short_repr(given)}. {guess}Allowed: {', '.join(names)}.")


def match_keys(table: Mapping[str, Any], names: Iterable[str], what: str) -> dict[str, Any]:
    """Return a table with each key replaced by the one of ``names`` that was meant."""
    if not isinstance(table, Mapping):
        raise InputError(f"{short_repr(table)} is no dictionary, with a value for each {what}.")
    names, result = list(names), {}
    for key, value in table.items():
        name = match_name(key, names, what)
        if name in result:
            raise InputError(f"{name} is given twice, in different spellings. Keep one.")
        result[name] = value
    return result


def format_value(value: object) -> str:
    """Write a parameter's value in full, as a sweep file or `sel` takes it."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def point_text(point: Mapping[str, Any]) -> str:
    """Write a grid point, as in "M = 50, q = 0.01"."""
    return ", ".join(f"{name} = {format_value(value)}" for name, value in point.items())


def in_words(items: Sequence[str], conjunction: str = "and") -> str:
    """Write a list as a sentence has it: "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))

"""What users write for the variable-length GA, in a sweep file or in a call."""

import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from numbers import Real
from typing import Any

from ...errors import InputError
from ...sim.variable_length.breeding import MAX_M
from ...sim.variable_length.simulator import FITNESS_RANGE, OPERATORS
from ...sim.variable_length.strings import MAX_LENGTH
from ..axes import Axis
from ..spelling import short_repr

Pairs = tuple[tuple[str, float], ...]

MAX_SCHEMATA = 10_000
SUM_TOLERANCE = 1e-5  # lets 0.333333 stand for a third

LENGTH_LIMIT = Axis("max_length", "greatest length of a string", int, 1, MAX_LENGTH, units="bits")
SIZE = Axis("M", "population size", int, 1, MAX_M)
CROSSOVER = Axis("p_c", "chance that a child is crossed", float, 0, 1, booleans=True)
MUTATION = Axis("p_m", "mutation probability per bit", float, 0, 1, default=0)
OPERATOR = Axis("operator", "crossover operator", str, choices=OPERATORS, default="one-point")


def read_initial(given: object) -> dict[str, float]:
    """Check ``initial``, and return its positive shares by length and then by binary value."""
    if not isinstance(given, Mapping) or not given:
        raise InputError(
            f"initial is {short_repr(given)}, but it must be a table of strings and their shares, "
            'such as "0" = 0.5 and "11" = 0.5.'
        )
    shares = {}
    for string, share in given.items():
        if not isinstance(string, str) or not re.fullmatch("[01]+", string):
            raise InputError(
                f"initial has {short_repr(string)}, but its keys are strings of 0s and 1s, "
                "in quotes. List the strings of a schema one by one."
            )
        shares[string] = _amount(f"the share of {short_repr(string)} in initial", share)
    total = sum(shares.values())
    if abs(total - 1) > SUM_TOLERANCE:
        fix = f" Divide each by {total:.12g}." if total else ""
        raise InputError(f"the shares in initial sum to {total:.12g}, but must sum to 1.{fix}")
    return {s: shares[s] for s in sorted(shares, key=lambda s: (len(s), s)) if shares[s] > 0}


def read_fitness(given: object) -> Pairs:
    """Check ``fitness``, and return its rules as pairs, since their order matters."""
    rules: Any = given.items() if isinstance(given, Mapping) else () if given is None else given
    if isinstance(rules, str) or not (
        isinstance(rules, Iterable)
        and all(isinstance(rule, list | tuple) and len(rule) == 2 for rule in rules)
    ):
        raise InputError(
            f"fitness is {short_repr(given)}, but it must be a table of strings or schemata and "
            'their fitness, such as "11#" = 1.5.'
        )
    fitness: dict[str, float] = {}
    least, greatest = FITNESS_RANGE
    for schema, value in rules:
        name = f"the fitness of {short_repr(_schema('fitness', schema))}"
        fitness.pop(schema, None)
        fitness[schema] = _amount(name, value)
        if value and not least <= value <= greatest:
            raise InputError(f"{name} is {short_repr(value)}; use 0, or {least:g} to {greatest:g}.")
    _check_count("fitness", len(fitness))
    return tuple(fitness.items())


def read_schemata(given: Any) -> tuple[str, ...] | None:
    """Check ``schemata``, and return the distinct ones in their order."""
    if given is None:
        return None
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    schemata = tuple(dict.fromkeys(_schema("schemata", schema) for schema in listed))
    if not schemata:
        raise InputError("schemata is empty. List at least one, or leave it out.")
    _check_count("schemata", len(schemata))
    return schemata


def check_lengths(max_length: int, **fields: Iterable[str]) -> None:
    """Refuse any string or schema that is longer than ``max_length``."""
    for field, schemata in fields.items():
        longest = max((schema.removesuffix("#") for schema in schemata), key=len, default="")
        if len(longest) > max_length:
            raise InputError(
                f"{field} has {short_repr(longest)}, of length {len(longest):,}, but max_length is "
                f"{max_length:,}. Shorten it, or raise max_length."
            )


def normalised(shares: Mapping[str, float]) -> dict[str, float]:
    """Return the positive shares, scaled to sum 1."""
    total = math.fsum(shares.values())
    return {string: share / total for string, share in shares.items() if share}


@lru_cache(256)
def whole_individuals(initial: Pairs, M: int) -> dict[str, int]:
    """Round shares to M individuals by largest remainder. Of equal remainders the earlier wins."""
    shares = {string: Fraction(repr(share)) for string, share in initial}
    scale = M / sum(shares.values(), Fraction())
    counts = {string: int(share * scale) for string, share in shares.items()}
    by_remainder = sorted(shares, key=lambda string: counts[string] - shares[string] * scale)
    for string in by_remainder[: M - sum(counts.values())]:
        counts[string] += 1
    return counts


def _amount(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(
            f"{name} is {short_repr(value)}, but it must be one number, without quotes."
        )
    if not value >= 0 or not value < 1e300:  # type: ignore[operator]
        raise InputError(f"{name} is {short_repr(value)}, but it must be finite and not negative.")
    return float(value)


def _schema(field: str, schema: object) -> str:
    if not isinstance(schema, str) or not schema or not re.fullmatch(r"[01*]*#?", schema):
        raise InputError(
            f"{field} has {short_repr(schema)}, which is no string or schema. Write 0, 1 or * "
            'for each locus and optionally a final # for any tail, in quotes: "1*0#".'
        )
    return str(schema)


def _check_count(field: str, count: int) -> None:
    if count > MAX_SCHEMATA:
        raise InputError(
            f"{field} has {count:,} entries, above the limit of {MAX_SCHEMATA:,}. "
            "One schema with * or # covers many strings."
        )

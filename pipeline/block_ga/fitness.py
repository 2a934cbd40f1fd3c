"""The setting ``fitness``: a formula or a list, from which each point gets a table over scores."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from ...errors import InputError
from ...sim.block_ga.setting import MAX_FITNESS
from ..axes import MAX_POINTS, Axis
from ..formula import Formula
from ..spelling import short_repr

Fitness = str | tuple[float, ...]
"""A formula in its one spelling, or the fitness of each score."""

SCORE = "n"
"""The name of the score in formulas, and so the default formula."""

PARAMETERS = ("N", "K", "L", "M", "q", "qL", "crossover")
"""The parameters of every point that a formula can use."""

MAX_VALUES = 10**6
"""The most values in the distinct tables of one sweep."""
MAX_STEPS = 10**7
"""The most `Formula.steps` that it may take to fill those tables."""

_VALUE = Axis("fitness", "fitness of a score", float, -MAX_FITNESS, MAX_FITNESS)
_SAME = 1e-14
"""Values that differ by less than this share of their size differ only by rounding."""


def read_fitness(given: Any) -> Fitness | None:
    """Return the checked setting in one spelling, or None for the default."""
    if given is None or isinstance(given, str):
        text = formula_of(SCORE if given is None else given).text
        return None if text == SCORE else text
    if not (isinstance(given, list | tuple | range) or np.ndim(given) == 1):
        raise InputError(
            f"fitness is {short_repr(given)}, but it must be a formula of the score n in quotes, "
            'such as "1 + s * n", or a list with the fitness of each score.'
        )
    if any(isinstance(item, str) for item in given):
        raise InputError(
            "fitness lists text, but a sweep has one formula, and a list holds the fitness of "
            "each score. To compare formulas, give one a parameter, and list its values in [grid]."
        )
    for item in given:
        _VALUE.value(item)
    return tuple(float(item) + 0.0 for item in given)


@lru_cache(64)
def formula_of(text: str) -> Formula:
    """Return the parsed formula of fitness."""
    return Formula.parse(text, "fitness")


def names_in(fitness: Fitness | None) -> tuple[str, ...]:
    """Return the parameters on which fitness depends, besides the score."""
    names = formula_of(fitness).names if isinstance(fitness, str) else ()
    return tuple(name for name in names if name != SCORE)


def check_work(fitness: Fitness, values: int) -> None:
    """Refuse a formula that would have to be evaluated so many times."""
    if isinstance(fitness, str):
        most = min(MAX_VALUES, MAX_STEPS // formula_of(fitness).steps)
        if values > most:
            raise InputError(
                f"fitness has {values:,} values over all scores and grid points, above the limit "
                f"of {most:,} for a formula of this length. Use fewer points, or several sweeps."
            )


def fitness_table(fitness: Fitness, point: Mapping[str, Any], top: int) -> tuple[float, ...]:
    """Return the fitness of the scores 0 to ``top``, with equal values exactly equal."""
    return _table(fitness, tuple((name, point[name]) for name in names_in(fitness)), top)


@lru_cache(MAX_POINTS)
def _table(fitness: Fitness, values: tuple[tuple[str, Any], ...], top: int) -> tuple[float, ...]:
    if isinstance(fitness, str):
        table = formula_of(fitness).values(dict(values), SCORE, range(top + 1))
    elif len(table := list(fitness)) != top + 1:
        raise InputError(
            f"fitness lists {len(table):,} values, but the scores run from 0 to {top:,}, "
            f"so it needs {top + 1:,}."
        )
    distinct, places = np.unique(table, return_inverse=True)
    is_new = np.append(True, np.diff(distinct) > _SAME * np.abs(distinct[1:]))
    return tuple(distinct[is_new][np.cumsum(is_new) - 1][places].tolist())

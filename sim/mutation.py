"""How a chance of mutation per bit is turned into random draws, for every model.

A *toggle* flips one bit. If a bit gets a Poisson number of toggles at `toggle_rate`, it ends up
flipped with exactly the chance asked for, so one Poisson number of uniform sites mutates a whole
population. Where that would take many toggles, whole words of biased bits are drawn instead.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .random.streams import poisson_table


class MutationDraws(NamedTuple):
    """The numbers from which a kernel draws the mutations of one generation."""

    dense: bool
    """Whether it draws whole words of biased bits, and not single sites."""
    keep_chance: np.uint64
    """If dense, the chance that a bit is left alone, times 2^64."""
    counts: Any
    """The table from which `poisson` draws the number of sites."""


def toggle_rate(chance: float) -> float:
    """Return the mean number of toggles that leaves a bit flipped with this chance."""
    return -math.log1p(-2 * chance) / 2 if chance < 0.5 else math.inf


def hit_rate(chance: float) -> float:
    """Return the mean number of sites that hits a bit once or more with this chance."""
    return -math.log1p(-chance) if chance < 1 else math.inf


def is_dense(rate: float, length: int, most_per_word: int) -> bool:
    """Return whether a word of a string would get more than ``most_per_word`` sites."""
    return rate * min(length, 64) > most_per_word


def plan_mutation(chance: float, rate: float, dense: bool, *sizes: int) -> MutationDraws:
    """Return the draws for bits that each have this chance, or this rate of sites.

    The number of bits is the product of ``sizes``.
    """
    keep_chance = np.uint64(2**64 - int(chance * 2**64) if dense else 0)
    return MutationDraws(
        dense, keep_chance, poisson_table(0.0 if dense else math.prod((rate, *sizes)))
    )

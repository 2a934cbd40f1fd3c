"""What stays fixed during a run, and the choice of the kernel that breeds it.

The thresholds here were chosen for speed, and any value would give the exact GA. But each decides
how the random stream is read, so changing one changes the numbers of a seed.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ..mutation import is_dense, plan_mutation, toggle_rate
from ..random.streams import chance_limit
from ..selection.proportional import SLACK, new_scratch
from . import genome
from .errors import SettingError
from .genome import GenomeLayout
from .landscapes import HIERARCHICAL
from .setting import Setting

SMALL_M = 32
SMALL_SLOTS = 128
"""The slots in each half of a small population's pool, so that their numbers fit in a byte."""
MASKS = 256
"""How many strings' mutations `Method.SMALL_CROSSOVER` draws at once, at most."""
MOST_SITES_PER_WORD = 10
"""With more mutations in a word than this, it is cheaper to draw whole random words."""
MOST_GROUPED_WORDS = 64
"""The most words of a genome whose hierarchical score is found from one bit for each word."""

_LEAST_SLOTS = 576  # room for the cuts of crossover too


class Method(IntEnum):
    """Which kernel breeds a population. The first three serve the Royal Road GA alone."""

    LARGE = 0
    SMALL = 1
    SMALL_CROSSOVER = 2
    GENERAL = 3


class Parameters(NamedTuple):
    """The numbers that stay fixed during a run."""

    layout: GenomeLayout
    M: int
    shift: int
    """Where the class begins in an entry."""
    list_words: int
    half_slots: int
    crosses: bool
    cross_limit: np.uint64
    """A pair is crossed if a random word is at most this."""
    dense: bool
    keep_chance: np.uint64
    often_clonal: bool
    """Whether it pays to look for generations in which all genomes are alike."""
    rewrites: bool
    """Whether so many genomes mutate that it is quicker to copy and evaluate them all."""
    most_copied: int
    """After a rewrite, this many toggles or fewer are made in copies."""
    mutated_together: int
    """The strings over which one Poisson number of sites falls, of one or several generations."""


class Tables(NamedTuple):
    """What a kernel looks up, in arrays for Python and in pointers for a `Population`."""

    positions: Any
    """The bit of a genome in which each locus lies."""
    used_bits: Any
    tail_masks: Any
    tail_places: Any
    toggles: Any
    scratch: Any
    options: Any = None
    """The `general.options.Options` of any GA but the Royal Road's."""


def prepare_parameters(setting: Setting, method: Method) -> tuple[Parameters, Tables]:
    """Return what every kernel needs to breed this setting."""
    M, packing = int(setting.M), packing_of(setting)
    if setting.largest_M < M:
        raise SettingError(f"M is {M:,}, above the limit of {setting.largest_M:,}.")
    layout, positions, used_bits = genome.pack(*packing)
    together = MASKS // M * M if method == Method.SMALL_CROSSOVER else setting.children
    chance, dense = split_mutation(setting)[0], toggles_densely(setting)
    toggles = plan_mutation(chance, toggle_rate(chance), dense, layout.N, layout.K, together)
    params = Parameters(
        layout,
        M,
        shift=32 - max(setting.classes - 1, 1).bit_length(),
        list_words=list_words(M),
        half_slots=half_slots(setting),
        crosses=bool(setting.crossover > 0 and setting.L > 1),
        cross_limit=chance_limit(setting.crossover),
        dense=dense,
        keep_chance=toggles.keep_chance,
        often_clonal=not dense and flips(setting) * setting.children < 0.25,
        rewrites=dense or mutates_most(setting, method),
        most_copied=4 if M <= 100 else 0,
        mutated_together=together,
    )
    tails = genome.tail_masks(*packing)
    return params, Tables(positions, used_bits, *tails, toggles.counts, new_scratch(M))


def packing_of(setting: Setting) -> tuple[int, int, int]:
    """Return the blocks, their length and how many share a word, as a genome holds them."""
    N, K, per_word = int(setting.N), int(setting.K), max(64 // int(setting.K), 1)
    if setting.landscape.function:  # it reads plain bits
        return N * K, 1, 64
    if setting.landscape == HIERARCHICAL:  # no group may straddle two words
        per_word = 1 << per_word.bit_length() - 1
        return N, K, per_word if MOST_GROUPED_WORDS * per_word >= N else 1
    return N, K, per_word


def split_mutation(setting: Setting) -> tuple[float, float]:
    """Return the chances of two steps that together are the mutation of a bit.

    The first flips it. The second sets it to 0 if q is above q_back, and else to 1.
    """
    least, most = sorted((float(setting.q), setting.back_rate))
    return min(least / (1 - (most - least)), 1.0) if most - least < 1 else 0.0, most - least


def flips(setting: Setting) -> float:
    """Return about how many sites mutate in a string."""
    return max(float(setting.q), setting.back_rate) * int(setting.N) * int(setting.K)


def toggles_densely(setting: Setting) -> bool:
    """Return whether bits are flipped by whole random words, and not by single toggles."""
    return is_dense(toggle_rate(split_mutation(setting)[0]), setting.L, MOST_SITES_PER_WORD)


def mutates_most(setting: Setting, method: Method) -> bool:
    """Return whether it is quicker to copy and evaluate all genomes than only the mutants."""
    vectorised = method in (Method.LARGE, Method.GENERAL) and not setting.landscape.function
    one_word = genome.genome_words(*packing_of(setting)) == 1
    return flips(setting) > (0.4 if one_word and vectorised else 0.9)


def method_for(setting: Setting) -> Method:
    """Return the quickest kernel for a setting. It depends on nothing else, such as the batch."""
    if not is_small(setting):
        return Method.LARGE if setting.is_plain else Method.GENERAL
    often_varies = setting.crossover > 0 and setting.L > 1 and flips(setting) * setting.M > 0.08
    masks_fit = genome.genome_words(*packing_of(setting)) == 1 and not toggles_densely(setting)
    return Method.SMALL_CROSSOVER if often_varies and masks_fit else Method.SMALL


def is_small(setting: Setting) -> bool:
    """Return whether this is a Royal Road GA whose M values of fitness fit in a vector of bytes."""
    return setting.is_plain and setting.M <= SMALL_M and setting.N < 255


def list_words(M: int) -> int:
    """Return the size of a list of M entries and its slack, in whole cache lines."""
    return max(M + SLACK + 15, 48) // 16 * 8


def half_slots(setting: Setting) -> int:
    """Return the number of genomes in each half of the pool."""
    return SMALL_SLOTS if is_small(setting) else max(2 * int(setting.M) + 3 & -4, _LEAST_SLOTS)

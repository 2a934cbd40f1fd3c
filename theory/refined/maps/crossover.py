"""What crossover does to the number of intact loci, when all loci are alike.

The loci are the n aligned blocks of a string, or the K bits of one block. Given their number, the
broken ones are taken to lie anywhere with equal chance, so a child's share of them is
hypergeometric. Arrays about GAs have a row for each.
"""

from functools import lru_cache

import numpy as np
from scipy.special import comb

from ...royal_road.parameters import Floats
from ..algorithm import Algorithms


@lru_cache(maxsize=128)
def offspring(loci: int, uniform: bool) -> Floats:
    """Return [a, b, c]: the chance that parents with a and b intact loci have a child with c.

    The child has k loci from the first parent: any k from 1 to ``loci`` - 1 with equal chance, or
    under uniform crossover a binomial number.
    """
    count = np.arange(loci + 1)
    k, intact, taken = count[:, None, None], count[:, None], count
    draws = comb(intact, taken) * comb(loci - intact, k - taken) / comb(loci, k)
    chances = comb(loci, count) if uniform or loci == 1 else 1.0 * (count % loci > 0)
    pairs = np.tensordot(draws * chances[:, None, None] / chances.sum(), draws[::-1], (0, 0))
    children = np.zeros((loci + 1,) * 3)
    for first in count:
        children[:, :, first:] += pairs[:, first, :, : loci + 1 - first]
    return children


def separations(gas: Algorithms) -> tuple[Floats, Floats]:
    """Return the chance r that a generation parts two blocks, and the share of such pairs.

    Both run over the distance between the two, from 1 to N - 1 blocks.
    """
    apart = np.arange(1, max(gas.N, 2)) / max(gas.N, 2)
    parted = {"one-point": apart, "two-point": 2 * apart * (1 - apart), "uniform": 0.5 + 0 * apart}
    return gas.crossover[:, None] * parted[gas.first.operator], (1 - apart) / (1 - apart).sum()


def typical_separation(gas: Algorithms, n: int) -> Floats:
    """Return the one chance r that would leave n aligned blocks as correlated as all pairs do.

    Selection undoes a correlation of two broken blocks at the rate 2 / n, and crossover at the
    rate r, so what remains goes as 1 / (r + 2 / n).
    """
    parted, pairs = separations(gas)
    return np.asarray(np.maximum(1 / np.vecdot(pairs, 1 / (parted + 2 / n)) - 2 / n, 0))


def between_blocks(gas: Algorithms, n: int) -> Floats:
    """Return the rate at which `offspring` parts two of n blocks with the typical chance."""
    if n < 2:
        return 0 * gas.crossover
    parts = 0.5 if gas.first.operator == "uniform" else (n + 1) / (3 * (n - 1))
    return np.minimum(typical_separation(gas, n) / parts, 1)


def within_block(gas: Algorithms) -> Floats:
    """Return the rate for `offspring` on the bits of one block."""
    cut_inside = (gas.K - 1) / max(gas.N * gas.K - 1, 1)
    chances = {"one-point": cut_inside, "two-point": min(2 * cut_inside, 1), "uniform": 1}
    return gas.crossover * chances[gas.first.operator]


def splits(gas: Algorithms, differences: Floats) -> Floats:
    """Return the chance in a generation that neither child of a pair has a parent's block whole.

    ``differences`` is the distribution of the number of bits, 0..K, in which the parents' blocks
    differ. Those bits must not all go to the same child.
    """
    bits = np.maximum(np.arange(gas.K + 1), 1)
    between = (bits - 1) / (bits + 1) * (gas.K + 1) / max(gas.K - 1, 1)
    parted = 1 - 0.5 ** (bits - 1) if gas.first.operator == "uniform" else between
    return np.asarray(within_block(gas) * np.vecdot(differences, parted))

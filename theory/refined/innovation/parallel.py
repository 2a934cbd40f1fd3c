"""The wait for an innovation with crossover, which lets every block be sought at the same time.

A block that is found joins the others by crossover, so epoch n lasts from the n-th find to the
next. The blocks are taken to be independent, each with the trunk and branches of `branching`.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrc

from ...royal_road.operators import random_shares
from ...royal_road.parameters import Floats
from ..algorithm import Algorithms
from ..counting import count_distribution
from ..maps import crossover
from ..start import chance_of_fitter_start
from ..steady.epochs import Epochs, after_epoch_0
from . import branching
from .spread import GUMBEL_SHIFT, takeover_probability
from .waiting import DEADLINE_RATIO

POINTS = 80


def parallel_waits(epochs: Epochs) -> Iterator[tuple[tuple[int, int], Floats, Floats]]:
    """Yield a population and epoch, times, and the chance that it outlasts them if not lost."""
    gas, M = epochs.gas, epochs.M
    # Where every other string has fitness 0, one of fitness 1 is the parent of all.
    advantages = after_epoch_0(M, 1 / epochs.centre_fitness)
    sizes = M * after_epoch_0(1, epochs.effective_share)
    tops = M * after_epoch_0(1, epochs.top_share)
    parted, pairs = crossover.separations(gas)
    climbed_to = 1 - chance_of_fitter_start(gas.first, M)
    rows, variety_left, previous = np.arange(len(M)), np.ones(len(M)), np.full(len(M), np.inf)
    for n in range(gas.N):
        if not len(rows := rows[(tops[rows, n] >= 1) & (previous[rows] > 0)]):
            return
        # A block that spreads takes another with it, unless a cut parts them in time.
        advantage = advantages[:, n, None]
        together = (1 + M * np.minimum(advantage, 1)) ** (-2 * parted / advantage)
        hitchhikes = np.vecdot(pairs, together) * (n > 0)
        variety_left *= 1 - hitchhikes * climbed_to[:, n]
        size = 1 / (1 / sizes[:, n] + hitchhikes / previous)
        founders, going = variety_left * sizes[:, n], Algorithms(gas.each[row] for row in rows)
        curves = _one_block(going, M[rows, 0], size[rows], advantage[rows, 0], founders[rows])
        for row, (times, unfound) in zip(rows.tolist(), curves, strict=True):
            # Epoch n begins in each interval with these chances, and then N - n blocks are left.
            begins = np.diff(bdtrc(n - 1, gas.N, -np.expm1(unfound)), prepend=0)
            starts = np.append(0, (times[1:] + times[:-1]) / 2)[:, None]
            fall = np.interp(starts + times, times, unfound, right=-np.inf)
            survival = begins @ np.exp((gas.N - n) * (fall - np.interp(starts, times, unfound)))
            previous[row] = np.trapezoid(survival, times) + 0.5 if survival[1] > 0 else np.nan
            if previous[row] > 0:
                yield (row, n), times, survival


def _one_block(
    gas: Algorithms, M: Floats, size: Floats, advantage: Floats, founders: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """Yield times, and the log of the chance that a given block has not spread by then.

    Each population has this effective ``size``, and descends from so many random ``founders``.
    """
    K, q, none = gas.K, gas.q, np.zeros(len(M))
    differing = (2 * size * q / (1 + 4 * size * q))[:, None].repeat(K, axis=1)
    # Cuts make an aligned block as often as they would break a neutral one, and so act as mutation.
    flips = q + crossover.splits(gas, count_distribution(differing)) / K
    # The mate of a new block differs from it in one bit at least.
    differing[:, 0] = 1
    broken = crossover.splits(gas, count_distribution(differing))
    # This is advantage - broken at first order. It stays positive, as the parts can meet again.
    children = (1 + advantage**2 / (advantage + broken)) * (1 - q) ** K
    takeover = takeover_probability(children, none, q, none + 1, np.maximum(size / 2, 1))
    rate, delay = np.log1p(advantage), takeover * M / 2 * GUMBEL_SHIFT

    longest = np.fmin(200 * 2.0**K / (K * q) * (1 + 1 / np.maximum(size * takeover, 1e-9)), 1e30)
    counts = np.ceil(np.log(2 * longest) / np.log(DEADLINE_RATIO)).astype(int)
    waits = 0.5 * DEADLINE_RATIO ** np.arange(counts.max()) + none[:, None]
    walks, random = branching.block_walks(K, flips), random_shares(K, 1)
    success, spared = branching.at_rest(walks, size, none, takeover, delay, rate, waits)
    in_time = takeover[:, None] / (1 + delay[:, None] * np.exp(-rate[:, None] * waits))
    by_trunk = np.log(np.maximum(random[1:] @ spared / (1 - random[0]), 1e-300).sum(axis=2))
    by_founders = founders[:, None] * (random[0] * in_time + np.vecdot(success, random[1:]))
    for logarithms, count in zip(by_trunk - by_founders, counts, strict=True):
        unfound = np.minimum.accumulate(np.append(0, logarithms[:count]))
        end = waits[0, min(np.count_nonzero(unfound > unfound[1] - 30), count - 1)]
        times = np.append(0, 0.5 * (2 * end) ** np.linspace(0, 1, POINTS))
        yield times, np.interp(times, np.append(0, waits[0, :count]), unfound)

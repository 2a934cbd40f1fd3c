"""Count independent events, such as the flips in a block or the blocks that stay aligned."""

import numpy as np
from numpy.typing import ArrayLike

from ..royal_road.parameters import Floats
from .jit import compiled


def count_distribution(chances: Floats) -> Floats:
    """Return the distribution of the number of independent events, over the last axis."""
    *others, events = chances.shape
    counts = np.zeros((*others, events + 1))
    _count(np.array(chances, order="C").reshape(-1, events), counts.reshape(-1, events + 1))
    return counts


@compiled
def _count(chances: Floats, counts: Floats) -> None:
    for row in range(len(chances)):
        counts[row, 0] = 1
        for done in range(chances.shape[1]):
            chance, below = chances[row, done], 0.0
            for k in range(done + 2):
                below, counts[row, k] = (
                    counts[row, k],
                    counts[row, k] * (1 - chance) + below * chance,
                )


def block_mutation(K: int, q: ArrayLike) -> Floats:
    """Return B[..., d, d']: the chance that mutation takes a block with d zeros to one with d'."""
    rate = np.asarray(q, dtype=float)[..., None, None]
    return count_distribution(np.where(np.tri(K + 1, K, -1), 1 - rate, rate))

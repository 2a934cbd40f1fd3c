"""The resident and the invader of each epoch, in GAs without crossover."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...royal_road.parameters import Floats
from ..jit import subroutine
from ..steady.epochs import Epochs, after_epoch_0
from .branching import Walks, at_rest, block_walks
from .spread import GUMBEL_SHIFT, Invader, takeover_probability
from .waiting import Resident, deadlines


class Invasions(NamedTuple):
    """The resident and the invader, in a row for each epoch that a population can leave upwards."""

    numbers: Floats
    """The numbers of a `Resident`, and then those of an `Invader`."""
    walks: Walks
    waits: Floats
    wait_counts: NDArray[np.intp]
    success: Floats
    spared: Floats
    first_rows: NDArray[np.intp]
    """The row of each population's epoch 0, and at last the number of rows."""


def invasions_of(epochs: Epochs) -> Invasions:
    """Return the invasions of some populations, given all their epochs from 1 on."""
    gas, M, mutation = epochs.gas, epochs.M, epochs.gas.block_mutation
    ga, n, intact = gas.first, np.arange(gas.N), mutation[:, 0, :1]
    size = M * after_epoch_0(1, epochs.top_share)
    if ga.is_proportional:
        # Where every other string has fitness 0, a fitter one is the parent of all.
        best = gas.class_fitness[:, 1:]
        lowest = np.maximum(gas.class_fitness[:, :1], best[:, :1] / M)
        fitness = after_epoch_0(lowest, epochs.centre_fitness)
        growth = fitness[:, 1:] / fitness[:, :-1]
    else:
        # The best string expects as many children, whatever the others are.
        best, fitness = gas.pressure[:, None], np.ones(size.shape)
        growth = best * intact ** (n + 1)
    # Under truncation only some of the top class may breed, each with more children.
    breeding = np.minimum(size, M * epochs.maps[0].full_share[:, None])[:, :-1]
    moves, band, aligns = block_walks(gas.K, gas.q)
    parents = [x * g.weights(x) for x, g in zip(epochs.shares, epochs.maps, strict=True)]
    exchange = after_epoch_0(0, np.array([each[:, -2] / each[:, -1] for each in parents]).T)

    quorum = epochs.count(0.5)
    takeover = takeover_probability(
        advantage=best * intact ** (n + 1) / fitness[:, :-1],
        breaking=(1 if ga.is_staircase else n + 1) * mutation[:, 0, 1:2] / intact,
        repair=aligns[:, :1],
        death=1 / breeding - moves[:, 0, :1] + aligns[:, :1],
        quorum=quorum,
    )
    # Near the threshold, a lineage that reaches its quorum does so by drift, in about that time.
    rate = np.hypot(np.log(growth), 1 / quorum)
    target = np.maximum(quorum - 1, 1e-3) / (1 - np.minimum(quorum / size[:, 1:], 0.5))
    is_held = np.logical_and.accumulate((size[:, :-1] >= 1) & np.isfinite(rate) & (takeover > 0), 1)

    rows, epoch = np.nonzero(is_held)
    takeover, rate, target, breeding = (v[is_held] for v in (takeover, rate, target, breeding))
    unaligned, exchange = gas.N - epoch, exchange[rows, epoch]
    if ga.is_staircase:
        unaligned, exchange = np.ones_like(unaligned), np.zeros_like(exchange)
    walks = Walks(moves[rows], band[rows], aligns[rows] * (size[rows, epoch] / breeding)[:, None])
    # The growth that a successful lineage needs to reach its quorum: π Y exp(γ).
    delay = takeover * target * GUMBEL_SHIFT
    waits, counts = deadlines(walks.aligns, breeding, takeover, delay, rate)
    residents = unaligned, fitness[rows, epoch], exchange
    invaders = fitness[rows, epoch + 1], size[rows, epoch + 1], takeover, rate, target
    return Invasions(
        np.stack([*residents, *invaders], axis=1),
        walks,
        waits,
        counts,
        *at_rest(walks, breeding, exchange, takeover, delay, rate, waits),
        np.append(0, is_held.sum(axis=1).cumsum()),
    )


@subroutine
def invasion(invasions: Invasions, row: int) -> tuple[Resident, Invader]:
    """Return the resident and the invader of one row."""
    unaligned, fitness, exchange, level, size, takeover, rate, target = invasions.numbers[row]
    walk, band, aligns = invasions.walks
    waits = invasions.waits[row][: invasions.wait_counts[row]]
    resident = Resident(
        unaligned, fitness, exchange, walk[row], band[row], aligns[row], waits,
        invasions.success[row], invasions.spared[row],
    )  # fmt: skip
    return resident, Invader(level, size, takeover, rate, target)

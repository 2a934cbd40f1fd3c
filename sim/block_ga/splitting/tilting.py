"""One generation without crossover, bred twice so that large falls of the top class are seen.

Call a child *intact* if its parent is of the top class and it keeps all of that parent's aligned
blocks. Children are independent, so the number k of intact ones has a known binomial law f.
A mixture g of binomials with lower odds reaches far into its lower tail.

The *tilted* generation draws k from g, and takes the share a(k) = f / (f + g) of the weight.
The *typical* one draws k from f, kept with chance a(k), and takes the rest. Since ∫ g (1 - a) =
∫ f a, the expected weight at k is g a + f a = f, as in the true GA, and no weight is made or lost.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...jit import inline, subroutine
from ...random.multivariate import categorical
from ...random.streams import below, uniform
from ...simd.memory import Pointer, offset
from ...simd.vectors import signed
from .. import genome, population
from ..plain.large import adopt, mutate
from ..population import Population, stream_of
from . import progress

_TILTS = 4


class Tilt(NamedTuple):
    """The tables and scratch space for tilted generations."""

    odds: Any
    """The factors on the odds of an intact child, one for each binomial of g."""
    log_unflipped: float
    intact: Any
    """The chance of an intact child, by its parent's fitness."""
    cumulative: Any
    """Over (intact or not, parent): running sums of fitness times the chance of such a child."""
    parent_of: Any


def new_tilt(N: int, K: int, q: float, M: int, epoch: int) -> Tilt:
    """Return the tables for one epoch of the Royal Road GA.

    Given a loss, the odds fall by up to the chance that one top string's line dies out. That is
    about m^-2 for a growth factor m = epoch / (epoch - 1). The mixture goes a little past.
    """
    fitness = np.arange(N + 1)
    return Tilt(
        odds=(1 - 1 / max(epoch, 2)) ** np.linspace(0, 3, _TILTS + 1)[1:],
        log_unflipped=math.log1p(-q) if q < 1 else -math.inf,
        intact=(1 - q) ** (K * fitness) * (fitness >= epoch),
        cumulative=np.empty((2, M)),
        parent_of=np.empty(M, np.int64),
    )


@subroutine
def weigh_parents(strings: Population, tilt: Tilt, parents: Pointer) -> float:
    """Prepare to `breed` from these parents. Return the chance that a child is intact."""
    layout, intact, other = strings.params.layout, 0.0, 0.0
    for i in range(strings.params.M):
        fitness = genome.fitness(layout, offset(parents, i * layout.words))
        intact += fitness * tilt.intact[fitness]
        other += fitness * (1 - tilt.intact[fitness])
        tilt.cumulative[0, i], tilt.cumulative[1, i] = intact, other
    return intact / (intact + other)


@inline
def _binomial(stream: Pointer, M: int, chance: float) -> int:
    count = 0
    for _ in range(M):
        count += uniform(stream) < chance
    return count


@inline
def _share(tilt: Tilt, M: int, chance: float, k: int) -> float:
    ratio = 0.0
    for odds in tilt.odds:
        ratio += math.exp(k * math.log(odds) - M * math.log1p(chance * (odds - 1)))
    return 1 / (1 + ratio / _TILTS)


@subroutine
def draw_counts(stream: Pointer, tilt: Tilt, M: int, chance: float) -> tuple[int, int, float]:
    """Draw k for the typical and for the tilted generation. Return both, and the latter's share."""
    typical = _binomial(stream, M, chance)
    while uniform(stream) >= _share(tilt, M, chance, typical):
        typical = _binomial(stream, M, chance)
    odds = tilt.odds[below(stream, _TILTS)]
    tilted = _binomial(stream, M, chance * odds / (1 + chance * (odds - 1)))
    return typical, tilted, _share(tilt, M, chance, tilted)


@inline
def _restore_blocks(strings: Population, parent: Pointer, child: Pointer) -> None:
    layout = strings.params.layout
    for block in range(layout.N):
        if progress.zeros(strings, parent, block) == 0:
            for part in range(layout.block_words):
                word, mask = progress.block_mask(strings, block, part)
                child[word] |= mask


@inline
def _break_blocks(strings: Population, tilt: Tilt, parent: Pointer, child: Pointer) -> None:
    """Mutate the parent's aligned blocks, which are whole in the child, given one flip or more."""
    layout, stream = strings.params.layout, stream_of(strings)
    any_flip = -math.expm1(tilt.log_unflipped * layout.K * genome.fitness(layout, parent))
    gap = math.log1p(-uniform(stream) * any_flip) / tilt.log_unflipped
    for block in range(layout.N):
        if progress.zeros(strings, parent, block) == 0:
            for locus in range(block * layout.K, (block + 1) * layout.K):
                gap -= 1
                if gap < 0:
                    position = signed(strings.tables.positions[locus])
                    child[position >> 6] ^= np.uint64(1) << np.uint64(position & 63)
                    gap = math.log1p(-uniform(stream)) / tilt.log_unflipped


@subroutine
def breed(strings: Population, tilt: Tilt, parents: Pointer, k: int, children: Pointer) -> None:
    """Write to ``children`` a true generation, given that k of them are intact."""
    M, layout, blank = strings.params.M, strings.params.layout, population.blank_genomes(strings)
    for i in range(M):
        at = categorical(stream_of(strings), tilt.cumulative[int(i >= k)], M) * layout.words
        tilt.parent_of[i] = at
        genome.copy(layout, offset(parents, at), offset(blank, i * layout.words))
    adopt(strings)
    mutate(strings)
    for i in range(M):
        parent, child = offset(parents, tilt.parent_of[i]), offset(children, i * layout.words)
        genome.copy(layout, population.genome_of(strings, i), child)
        if i < k:
            cleared = np.uint64(0)
            for word in range(layout.words):
                cleared |= parent[word] & ~child[word]
            if cleared:
                _restore_blocks(strings, parent, child)
        elif tilt.intact[genome.fitness(layout, parent)]:
            _restore_blocks(strings, parent, child)
            _break_blocks(strings, tilt, parent, child)

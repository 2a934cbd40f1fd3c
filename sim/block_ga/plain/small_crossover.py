"""One generation of the Royal Road GA with crossover, on a `SmallPopulation` of one-word genomes.

Every genome is written anew, in order, and mutated by a mask. The masks of many generations are
drawn at once, so that hardly a branch is left to mispredict.
"""

import numpy as np

from ...jit import inline_only
from ...random.streams import poisson
from ...simd.hints import no_unroll, rarely
from ...simd.memory import Pointer, as_bytes, gather_masked, load, offset, store
from ...simd.vectors import broadcast, byte_lanes, rearrangement, recast, signed
from .. import genome
from ..crossover import cross_four
from ..mutation import TOGGLE, mutate_in_place
from ..parameters import SMALL_M, SMALL_SLOTS
from ..population import AHEAD, HALF, Population, slot_at, stream_of
from .large import draw_cuts, four_tails
from .small_population import SmallPopulation, select, set_state

# Slots of the pool. Two generations take turns in the first ones.
_KEYS, _CUTS, _MASKS = 2 * SMALL_M, 2 * SMALL_M + 8, 2 * SMALL_SLOTS
_in_order = rearrangement(*(i % 4 * 8 + i // 4 for i in range(SMALL_M)))


@inline_only
def _next_masks(population: Population) -> Pointer:
    no_unroll()
    params, masks = population.params, slot_at(population, _MASKS)
    left = signed(population.workspace[AHEAD])
    if rarely(left == 0):
        left = params.mutated_together
        for i in range(0, left, 4):
            store(masks, i, broadcast(masks, 0))
        toggles = poisson(stream_of(population), population.tables.toggles)
        mutate_in_place(population, masks, toggles, TOGGLE)
    population.workspace[AHEAD] = left - params.M
    return offset(masks, left - params.M)


@inline_only
def step(small: SmallPopulation) -> None:
    """Replace the population by its next generation."""
    no_unroll()
    population, params = small.population, small.population.params
    masks, cuts = _next_masks(population), slot_at(population, _CUTS)
    draw_cuts(population, cuts, params.M)
    keys, before = as_bytes(slot_at(population, _KEYS)), signed(population.workspace[HALF])
    store(keys, 0, select(small))
    keys[params.M] = keys[params.M - 1]
    population.workspace[HALF] = now = before ^ SMALL_M
    parents, children = slot_at(population, before), slot_at(population, now)
    fitness = broadcast(masks, 0)
    for i in range(0, params.M, 4):
        four = gather_masked(parents, offset(keys, i), 0xFF)
        four = cross_four(four, four_tails(offset(cuts, i))) ^ load(masks, i)
        store(children, i, four)
        fitness = fitness | genome.aligned_blocks(params.layout, four) << 2 * i
    set_state(small, _in_order(recast(fitness, np.uint8)), byte_lanes() + now)

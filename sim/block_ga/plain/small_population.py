"""A population of up to 32 strings, with its census and proportional selection.

Its fitness values stay in one vector of bytes, since so few strings take less time to breed than to
find in memory and count.
"""

from typing import Any, NamedTuple

import numpy as np

from ...jit import inline, subroutine
from ...random.streams import take
from ...simd.hints import never_inline, no_unroll, rarely
from ...simd.memory import Pointer, as_bytes, load, load_bytes, offset, store, store_bytes
from ...simd.vectors import (
    byte_lanes,
    choose,
    high_product,
    lane_bits,
    lane_max,
    lane_sum,
    permute_halves,
    popcount,
    rearrangement,
    recast,
    signed,
)
from ..population import BEST, PROPOSED, SMALL_STATE, Population, entries_of, stream_of

_PROPOSALS = 256  # drawn at once, which decides how the stream is read
_NEVER = 255  # the fitness that a refused proposal needs, which no string has
_FITNESS, _SLOTS = 0, 32  # bytes of the registers
# Bytes of the workspace. Vectors that seldom change wait there, to leave the registers free.
_MEMBERS, _BEST, _PARENTS = 0, 32, 64
_NEEDS = _PARENTS + _PROPOSALS + 32
_swap_halves = rearrangement(*(lane ^ 16 for lane in range(32)))


class SmallPopulation(NamedTuple):
    """A population whose fitness values and slots are two vectors of bytes."""

    population: Population
    registers: Pointer
    """Two vectors on the stack, which the compiler keeps in registers."""


@inline
def _saved(population: Population) -> Pointer:
    return as_bytes(offset(population.workspace, SMALL_STATE))


@inline
def members(small: SmallPopulation) -> Any:
    """Return all ones in the first M lanes."""
    return load(_saved(small.population), _MEMBERS)


@inline
def fitness_of(small: SmallPopulation) -> Any:
    """Return each individual's fitness, and 0 in the lanes beyond M."""
    return load(small.registers, _FITNESS)


@inline
def slots_of(small: SmallPopulation) -> Any:
    """Return each individual's slot."""
    return load(small.registers, _SLOTS)


@inline
def _note_best(population: Population, fitness: Any) -> None:
    """Note a new best fitness, and drop the proposals that were drawn for the old one."""
    best = lane_max(fitness)
    store(_saved(population), _BEST, (fitness & 0) + best)
    population.workspace[BEST], population.workspace[PROPOSED] = best, _PROPOSALS


@inline
def set_state(small: SmallPopulation, fitness: Any, slots: Any) -> None:
    """Give the individuals these values of fitness and these slots."""
    fitness, best = fitness & members(small), load(_saved(small.population), _BEST)
    if rarely(lane_bits(fitness == best) == 0) or rarely(lane_bits(best < fitness) != 0):
        _note_best(small.population, fitness)
    store(small.registers, _FITNESS, fitness)
    store(small.registers, _SLOTS, slots)


@inline
def load_state(population: Population, room: Pointer, new: bool) -> SmallPopulation:
    """Read a population's entries into vectors. ``room`` is on the stack."""
    small, entries = SmallPopulation(population, as_bytes(room)), entries_of(population)
    present = byte_lanes() < population.params.M
    fitness = load_bytes(entries, population.params.shift) & present
    if new:
        store(_saved(population), _MEMBERS, present)
        store(_saved(population), _PARENTS + _PROPOSALS, present & 0)  # lanes beyond M read this
        _note_best(population, fitness)
    store(small.registers, _FITNESS, fitness)
    store(small.registers, _SLOTS, load_bytes(entries, 0))
    return small


@inline
def store_state(small: SmallPopulation) -> None:
    """Write the vectors back to the list of entries."""
    entries, shift = entries_of(small.population), small.population.params.shift
    store_bytes(entries, fitness_of(small), shift, slots_of(small))


@inline
def total_and_best(small: SmallPopulation) -> tuple[int, int]:
    """Return the sum and the maximum of fitness."""
    return lane_sum(fitness_of(small)), signed(small.population.workspace[BEST])


@inline
def at_least(small: SmallPopulation, fitness: int) -> int:
    """Count the individuals with this fitness or more."""
    lighter: int = popcount(lane_bits((fitness_of(small) < fitness) & members(small)))
    return small.population.params.M - lighter


@inline
def _surplus(M: int, best: int) -> int:
    return signed(np.uint32(0x10000) % np.uint32(M * max(best, 1)))


@inline
def _sixteen_proposals(random: Any, M: int, best: int, surplus: int) -> tuple[Any, Any]:
    """Apply Lemire's method for M · best outcomes, which is exact once `_surplus` is refused."""
    rest = random * M
    needs = high_product(rest, best) + min(best, 1)
    return high_product(random, M), needs | (rest * max(best, 1) < surplus) & _NEVER


@subroutine
def _draw_proposals(stream: Pointer, M: int, best: int, saved: Pointer) -> None:
    """Draw uniform parents, and the fitness that each needs to be accepted, from 1..best."""
    no_unroll()
    never_inline()
    words, surplus = take(stream, _PROPOSALS // 4), _surplus(M, best)
    for i in range(0, _PROPOSALS, 32):
        even = _sixteen_proposals(recast(load(words, i >> 2), np.uint16), M, best, surplus)
        odd = _sixteen_proposals(recast(load(words, (i >> 2) + 4), np.uint16), M, best, surplus)
        store(saved, _PARENTS + i, even[0] | odd[0] << 8)
        store(saved, _NEEDS + i, even[1] | odd[1] << 8)


@inline
def inherit(small: SmallPopulation, values: Any, parents: Any) -> Any:
    """Return in each member's lane the value in its parent's."""
    near = permute_halves(values, parents)
    if small.population.params.M <= 16:
        return near
    far = permute_halves(_swap_halves(values), parents)
    return choose((parents ^ byte_lanes()) & 16 == 0, near, far)


@inline
def _propose(small: SmallPopulation) -> tuple[Any, Any]:
    """Return a parent for each member, and the lanes in which it is refused."""
    population, saved = small.population, _saved(small.population)
    M, used = population.params.M, signed(population.workspace[PROPOSED])
    if rarely(used + M > _PROPOSALS):
        _draw_proposals(stream_of(population), M, signed(population.workspace[BEST]), saved)
        used = 0
    population.workspace[PROPOSED] = used + M
    parents = load(saved, _PARENTS + used)
    return parents, inherit(small, fitness_of(small), parents) < load(saved, _NEEDS + used)


@inline
def select(small: SmallPopulation) -> Any:
    """Draw the index of a parent for each member, independently and in proportion to fitness."""
    no_unroll()
    parents, refused = _propose(small)
    waiting = refused & members(small)
    while rarely(lane_bits(waiting) != 0):
        others, refused = _propose(small)
        parents, waiting = choose(waiting, others, parents), waiting & refused
    return parents

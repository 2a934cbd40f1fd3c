"""The layout of a population in memory, which all bit-level kernels share.

An individual is a selection entry: its class above the slot of its genome in a pool. So
selection copies 32 bits whatever the genome's length, and relatives share a slot. The pool has
two halves, of which one is in use.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit import inline
from ..random.streams import STREAM_WORDS
from ..selection.proportional import count_at_least
from ..simd.hints import no_unroll
from ..simd.memory import Pointer, aligned, gather_masked, halves, offset, store
from ..simd.vectors import broadcast, signed
from . import genome
from .genome import GenomeLayout
from .parameters import MASKS, Parameters, Tables, half_slots, is_small, list_words, packing_of
from .setting import Setting

# A workspace is an array of words, which begins with these counters. docs/kernel.md draws it.
LIST = 0  # where the list of entries that is in use begins, counted from the first list
HALF = 1  # the first slot of the pool's half that is in use
FREE = 2  # the next free slot
END = 3  # the slot after that half, or 0 if each generation is rewritten
TOTAL = 4  # the sum of fitness; a real number in the general kernel
BEST = 5  # the best class
CLONAL = 6  # whether all individuals are known to share one genome
AHEAD = 7  # what a small population has drawn for its next mutations
PROPOSED = 8  # how many of its proposed parents a small population has used

SITE_COUNT = 64
_READ_AHEAD = 8  # sites, or genomes, that a loop may read beyond its last
_SMALL_STATE_WORDS = 80
_STREAM = 16
SITES = _STREAM + STREAM_WORDS
SMALL_STATE = SITES + SITE_COUNT + _READ_AHEAD
_ENTRIES = SMALL_STATE + _SMALL_STATE_WORDS

_HUGE_PAGE = 2**21


class Population(NamedTuple):
    """A population, all of whose changing state is in the workspace.

    Python makes it of arrays, and a kernel converts it with `pointers`.
    """

    params: Parameters
    tables: Tables
    workspace: Pointer


def workspace_words(setting: Setting) -> int:
    """Return the size of the workspace of one run."""
    slots = 2 * half_slots(setting) + (0 if setting.is_plain else _READ_AHEAD)
    pool = slots * genome.genome_words(*packing_of(setting))
    masks = MASKS + _READ_AHEAD if is_small(setting) else 0
    return _ENTRIES + 2 * list_words(int(setting.M)) + pool + masks


def workspaces(count: int, setting: Setting) -> NDArray[np.uint64]:
    """Return rows that each hold one population and its stream. Copying a row clones both."""
    words = workspace_words(setting)
    # NumPy asks for huge pages from 4 MB on. Filling whole ones keeps random reads fast.
    page = _HUGE_PAGE if 8 * words > _HUGE_PAGE else 64
    return aligned(count * words, page).reshape(count, words)


def read_bits(params: Parameters, tables: Tables, rows: NDArray[np.uint64]) -> NDArray[np.uint8]:
    """Return the strings of some workspaces as bits, over (workspace, individual, locus)."""
    row, words = np.arange(len(rows))[:, None], params.layout.words
    places = 2 * (_ENTRIES + rows[:, LIST, None].astype(np.intp)) + np.arange(params.M)
    slots = rows.view(np.uint32)[row, places] & (1 << params.shift) - 1
    pools = rows[:, _ENTRIES + 2 * params.list_words :][:, : 2 * params.half_slots * words]
    octets = pools.reshape(len(rows), -1, words)[row, slots].view(np.uint8)
    bits: NDArray[np.uint8] = octets.take(tables.positions >> 3, axis=-1)
    bits >>= (tables.positions & 7).astype(np.uint8)
    return np.bitwise_and(bits, 1, out=bits)


@inline
def one_word(population: Population) -> Population:
    """Return the same population of one-word genomes, with that fact known to the compiler."""
    old = population.params.layout
    layout = GenomeLayout(old.N, old.K, 1, 1, old.first_bits, old.last_bits)
    return Population(
        Parameters(layout, *population.params[1:]), population.tables, population.workspace
    )


@inline
def stream_of(population: Population) -> Pointer:
    """Return the population's random stream."""
    return offset(population.workspace, _STREAM)


@inline
def entries_of(population: Population) -> Pointer:
    """Return the list of entries that is in use."""
    return halves(offset(population.workspace, _ENTRIES + signed(population.workspace[LIST])))


@inline
def slot_at(population: Population, slot: int) -> Pointer:
    """Return the genome in a slot of the pool."""
    params = population.params
    return offset(
        population.workspace, _ENTRIES + 2 * params.list_words + slot * params.layout.words
    )


@inline
def genome_of(population: Population, individual: int) -> Pointer:
    """Return the genome of an individual."""
    entry = entries_of(population)[individual]
    return slot_at(population, entry & ((1 << population.params.shift) - 1))


@inline
def copy_to(population: Population, entries: Pointer, count: int, start: int) -> None:
    """Copy the genomes of ``count`` entries to the slots from ``start`` on, and up to 3 more."""
    no_unroll()
    params, pool = population.params, slot_at(population, 0)
    slot_mask = (1 << params.shift) - 1
    if params.layout.words == 1:
        for i in range(0, count, 4):
            store(pool, start + i, gather_masked(pool, offset(entries, i), slot_mask))
    else:
        for i in range(count):
            source = slot_at(population, entries[i] & slot_mask)
            genome.copy(params.layout, source, slot_at(population, start + i))


@inline
def must_rewrite(population: Population, toggles: int, cross: bool) -> bool:
    """Return whether all genomes are written anew: for crossover, or for want of free slots."""
    counters = population.workspace
    return cross or signed(counters[FREE]) + toggles > signed(counters[END])


@inline
def change_halves(population: Population) -> int:
    """Switch to the pool's other half, reserve M slots in it, and return the first."""
    params, counters = population.params, population.workspace
    start = params.half_slots - signed(counters[HALF])
    counters[HALF], counters[FREE] = start, start + params.M
    counters[END] = 0 if params.rewrites else start + params.half_slots
    return start


@inline
def total_and_best(population: Population) -> tuple[int, int]:
    """Return the sum of fitness and the best class. The sum holds only in the plain kernels."""
    return signed(population.workspace[TOTAL]), signed(population.workspace[BEST])


@inline
def at_least(population: Population, fitness: int) -> int:
    """Count the individuals in this class or above."""
    no_unroll()
    params = population.params
    return count_at_least(entries_of(population), params.M, params.shift, fitness)


@inline
def share_clone(population: Population, start: int) -> None:
    """Make all individuals share one slot, if the M genomes from ``start`` on are alike."""
    no_unroll()
    entries, genomes = entries_of(population), slot_at(population, start)
    M, words = population.params.M, population.params.layout.words
    i = words
    while i < M * words and genomes[i] == genomes[i - words]:
        i += 1
    if i == M * words:
        first = broadcast(entries, entries[0])
        for i in range(0, M, 8):
            store(entries, i, first)


@inline
def blank_genomes(population: Population) -> Pointer:
    """Return where to write M genomes, one after another, before `adopt`."""
    return slot_at(population, 0)


@inline
def reset(population: Population) -> None:
    """Put the first list and the first half of the pool in use."""
    counters = population.workspace
    counters[LIST], counters[AHEAD], counters[HALF] = 0, 0, population.params.half_slots
    change_halves(population)

"""One generation of the Royal Road GA at any size: selection, crossover, mutation.

Where few genomes change, each mutation copies one to a free slot and corrects its fitness. With
crossover, frequent mutation or no free slots, all are rewritten into the pool's other half.
"""

from typing import Any

import numpy as np

from ...jit import inline, inline_only, subroutine
from ...random.streams import poisson
from ...selection.proportional import all_equal, census, select
from ...simd.hints import never_inline, no_unroll
from ...simd.memory import Pointer, gather_masked, load, offset, store
from ...simd.vectors import broadcast, lanes, signed
from .. import genome
from ..crossover import cross_four, eight_cuts, even_twice, odd_twice
from ..mutation import TOGGLE, mutate_every_word, mutate_in_place, site_position, take_sites
from ..population import (
    BEST,
    CLONAL,
    FREE,
    LIST,
    TOTAL,
    Population,
    change_halves,
    copy_to,
    entries_of,
    must_rewrite,
    reset,
    share_clone,
    slot_at,
    stream_of,
    total_and_best,
)

_TOGETHER = 256  # strings whose cuts are drawn at once


@inline
def _take_census(population: Population) -> None:
    """Note the sum and the maximum of fitness, and whether the population is a clone."""
    no_unroll()
    params, counters = population.params, population.workspace
    total, best = census(entries_of(population), params.M, params.shift)
    counters[TOTAL], counters[BEST] = total, best
    counters[CLONAL] = params.often_clonal and all_equal(entries_of(population), params.M)


@inline
def _evaluate(population: Population, start: int) -> None:
    """Write the entries of the M genomes from slot ``start`` on."""
    no_unroll()
    params, layout = population.params, population.params.layout
    entries, genomes = entries_of(population), slot_at(population, start)
    if layout.block_words == 1:
        for i in range(0, params.M, 8):
            eight = genome.eight_fitnesses(layout, offset(genomes, i * layout.words))
            store(entries, i, eight << params.shift | lanes(entries) + (start + i))
    else:
        for i in range(params.M):
            fitness = genome.fitness(layout, offset(genomes, i * layout.words))
            entries[i] = fitness << params.shift | start + i
    if params.often_clonal:
        share_clone(population, start)


@subroutine
def adopt(population: Population) -> None:
    """Make the population out of the genomes written to `blank_genomes`."""
    no_unroll()
    never_inline()
    reset(population)
    for start in (0, 2 * population.params.list_words):  # vectors read a little beyond the last
        entries = entries_of(population)
        store(entries, start + population.params.M, broadcast(entries, 0))
    _evaluate(population, 0)
    _take_census(population)


@inline
def draw_cuts(population: Population, cuts: Pointer, strings: int) -> None:
    """Write for each string the first locus of the tail that its pair swaps, or 0 if none.

    Writes up to 15 more.
    """
    no_unroll()
    for i in range(0, strings, 16):
        first, second = eight_cuts(population)
        store(cuts, i, even_twice(first))
        store(cuts, i + 4, odd_twice(first))
        store(cuts, i + 8, even_twice(second))
        store(cuts, i + 12, odd_twice(second))


@inline
def four_tails(cuts: Pointer) -> Any:
    """Return for four one-word genomes the masks of the bits from their cuts on."""
    return broadcast(cuts, -1) << load(cuts, 0)


@inline
def _cross_to(population: Population, start: int) -> None:
    """Write the children of one-point crossover to the slots from ``start`` on."""
    no_unroll()
    params, entries, pool = population.params, entries_of(population), slot_at(population, 0)
    tables, slot_mask = population.tables, (1 << params.shift) - 1
    entries[params.M] = entries[params.M - 1]
    cuts = slot_at(population, start + (params.M + 3 & -4))  # free until the children mutate
    for first in range(0, params.M, _TOGETHER):
        end = min(first + _TOGETHER, params.M)
        draw_cuts(population, cuts, end - first)
        if params.layout.words == 1:
            for i in range(first, end, 4):
                parents = gather_masked(pool, offset(entries, i), slot_mask)
                store(pool, start + i, cross_four(parents, four_tails(offset(cuts, i - first))))
            continue
        for i in range(first, end, 2):
            a = slot_at(population, entries[i] & slot_mask)
            b = slot_at(population, entries[i + 1] & slot_mask)
            tail = offset(tables.tail_masks, tables.tail_places[cuts[i - first]])
            children, words = slot_at(population, start + i), params.layout.words
            for word in range(0, words, genome.VECTOR_WORDS):
                genome.swap_words(a, b, children, words, word, load(tail, 8 * word))


@inline
def _toggle_copies(population: Population, toggles: int) -> None:
    no_unroll()
    params, entries = population.params, entries_of(population)
    free = signed(population.workspace[FREE])
    population.workspace[FREE] = free + toggles
    while toggles:
        sites, count = take_sites(population, toggles)
        toggles -= count
        site = signed(sites[0])
        for i in range(count):
            following, entry = signed(sites[i + 1]), signed(entries[site >> 32])
            slot = entry & ((1 << params.shift) - 1)
            source, target = slot_at(population, slot), slot_at(population, free)
            gained = genome.toggle(params.layout, source, target, site_position(site))
            entries[site >> 32] = entry + (gained << params.shift) + free - slot
            site, free = following, free + 1


@inline
def rewrite(population: Population, toggles: int, cross: bool) -> int:
    """Write all genomes anew, in order, and evaluate them. Return the toggles left to make."""
    no_unroll()
    params, start = population.params, change_halves(population)
    genomes = slot_at(population, start)
    if cross:
        _cross_to(population, start)
    else:
        copy_to(population, entries_of(population), params.M, start)
    if params.dense:
        stream, used_bits = stream_of(population), population.tables.used_bits
        words, keep_chance = params.layout.words, params.keep_chance
        mutate_every_word(stream, genomes, params.M, words, used_bits, keep_chance, TOGGLE)
    if toggles > params.most_copied:
        mutate_in_place(population, genomes, toggles, TOGGLE)
        toggles = 0
    _evaluate(population, start)
    return toggles


@inline_only
def _vary(population: Population, toggles: int, cross: bool) -> None:
    no_unroll()
    if must_rewrite(population, toggles, cross):
        toggles = rewrite(population, toggles, cross)
    _toggle_copies(population, toggles)
    _take_census(population)


@inline
def mutate(population: Population) -> None:
    """Apply mutation alone, to children that were chosen elsewhere."""
    no_unroll()
    _vary(population, poisson(stream_of(population), population.tables.toggles), False)


@inline_only
def step(population: Population) -> None:
    """Replace the population by its next generation."""
    no_unroll()
    params, counters, stream = population.params, population.workspace, stream_of(population)
    toggles = poisson(stream, population.tables.toggles)
    clonal = counters[CLONAL]  # selection and crossover cannot change a clone
    if clonal and not toggles:
        return
    if not clonal:
        parents = entries_of(population)
        counters[LIST] ^= np.uint64(params.list_words)
        total, best = total_and_best(population)
        children, scratch = entries_of(population), population.tables.scratch
        select(stream, parents, params.M, params.shift, total, best, children, params.M, scratch)
    _vary(population, toggles, params.crosses and not clonal)

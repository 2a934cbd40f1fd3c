"""One generation of any GA of the family: selection, crossover, mutation, and the elite.

As in `plain.large`, mutants are copied to free slots where they are few, and otherwise
all children are rewritten into the pool's other half. Either way the new genomes lie in a row, and
are scored in one call. A list of entries holds the children, and then the survivors.
"""

import numpy as np

from ...jit import inline, inline_only, subroutine
from ...random.streams import poisson
from ...selection.order import copy_entries
from ...selection.proportional import LANES, all_equal
from ...selection.rules import fitness_census, select_parents
from ...simd.hints import never_inline, no_unroll
from ...simd.memory import Pointer, as_reals, load, offset, store
from ...simd.vectors import broadcast, lanes, signed
from .. import genome
from ..mutation import (
    TOGGLE,
    mutate_every_word,
    mutate_in_place,
    mutated,
    site_position,
    take_sites,
)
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
)
from .crossover import cross_to
from .scores import make_entries


@inline
def total_and_best(population: Population) -> tuple[float, int]:
    """Return the sum of fitness and the best class."""
    return as_reals(population.workspace)[TOTAL], signed(population.workspace[BEST])


@inline
def take_census(population: Population) -> None:
    """Note what the next selection needs. Part of it is in the scratch space that runs share."""
    params, counters, entries = population.params, population.workspace, entries_of(population)
    selector = population.tables.options.selector
    total, best = fitness_census(selector, entries, params.M, params.shift)
    as_reals(counters)[TOTAL], counters[BEST] = total, best
    counters[CLONAL] = params.often_clonal and all_equal(entries, params.M)


@inline
def _evaluate(population: Population, start: int, count: int, out: Pointer, bred: bool) -> None:
    params, tables, pool = population.params, population.tables, slot_at(population, 0)
    scorer, used = tables.options.scorer, tables.used_bits
    make_entries(scorer, params.layout, used, pool, start, count, params.shift, out, bred)


@subroutine
def adopt(population: Population) -> None:
    """Make the population out of the blank genomes, of which the last are the survivors."""
    no_unroll()
    never_inline()
    reset(population)
    entries = entries_of(population)
    for i in range(0, 4 * population.params.list_words, LANES):  # vectors read beyond the last
        store(entries, i, broadcast(entries, 0))
    _evaluate(population, 0, population.params.M, entries, False)
    if population.params.often_clonal:
        share_clone(population, 0)
    take_census(population)


@inline
def _rewrite(population: Population, toggles: int, one_way: int, cross: bool) -> None:
    """Write all genomes anew, in order, and evaluate the children.

    Every generation comes here, unless the setting `allows_shortcuts`.
    """
    no_unroll()
    params, options, stream = population.params, population.tables.options, stream_of(population)
    start, entries, children = change_halves(population), entries_of(population), options.children
    genomes = slot_at(population, start)
    words, used = params.layout.words, population.tables.used_bits
    if cross:
        cross_to(population, children, start)
    else:
        copy_to(population, entries, children, start)
    if params.dense:
        mutate_every_word(stream, genomes, children, words, used, params.keep_chance, TOGGLE)
    mutate_in_place(population, genomes, toggles, TOGGLE)
    effect, keep_chance = options.one_way_effect, options.one_way.keep_chance
    if options.one_way.dense:
        mutate_every_word(stream, genomes, children, words, used, keep_chance, effect)
    mutate_in_place(population, genomes, one_way, effect)
    _evaluate(population, start, children, entries, True)
    survivors, elite = options.selector.survivors, options.numbers.elite
    copy_to(population, survivors, elite, start + children)
    for i in range(0, elite, LANES):
        classes = load(survivors, i) & -1 << params.shift
        store(entries, children + i, classes | lanes(entries) + (start + children + i))
    if params.often_clonal:
        share_clone(population, start)


@inline
def _mutate_copies(population: Population, toggles: int, one_way: int) -> None:
    """Copy each genome that mutates to a free slot, mutate it there, and evaluate the copies."""
    no_unroll()
    params, options, entries = population.params, population.tables.options, entries_of(population)
    start, copies, made = signed(population.workspace[FREE]), 0, 0
    while made < toggles + one_way:
        effect = TOGGLE if made < toggles else options.one_way_effect
        sites, count = take_sites(population, toggles + (made >= toggles) * one_way - made)
        made += count
        for i in range(count):
            site = signed(sites[i])
            slot, word = entries[site >> 32] & (1 << params.shift) - 1, site_position(site) >> 6
            source = target = slot_at(population, slot)
            if slot < start:  # or it is a copy already
                target = slot_at(population, start + copies)
                genome.copy(params.layout, source, target)
                entries[site >> 32], options.mutants[copies] = start + copies, site >> 32
                copies += 1
            target[word] = mutated(source[word], np.uint64(1 << (site & 63)), effect)
    population.workspace[FREE] = start + copies
    _evaluate(population, start, copies, options.new_entries, False)
    for i in range(copies):
        entries[options.mutants[i]] = options.new_entries[i]


@inline_only
def step(population: Population) -> None:
    """Replace the population by its next generation."""
    no_unroll()
    params, counters, stream = population.params, population.workspace, stream_of(population)
    options, parents = population.tables.options, entries_of(population)
    toggles = poisson(stream, population.tables.toggles)
    one_way = poisson(stream, options.one_way.counts)
    clonal = counters[CLONAL]  # selection and crossover cannot change a clone
    if clonal and not toggles + one_way:
        return
    selector, elite = options.selector, options.numbers.elite
    if clonal:
        copy_entries(parents, elite, selector.survivors)
    else:
        counters[LIST] ^= np.uint64(params.list_words)
        total, best = total_and_best(population)
        out = entries_of(population)
        select_parents(stream, selector, parents, params.M, params.shift, total, best, out)
    cross = params.crosses and not clonal
    if must_rewrite(population, toggles + one_way, cross):
        _rewrite(population, toggles, one_way, cross)
    else:
        copy_entries(selector.survivors, elite, offset(entries_of(population), options.children))
        if toggles + one_way:
            _mutate_copies(population, toggles, one_way)
    take_census(population)

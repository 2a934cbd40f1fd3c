"""A population as a list of entries, each a type and its count, and one generation of it."""

from typing import Any, NamedTuple

from ...jit import inline, subroutine
from ...random.multivariate import multinomial
from ...simd.hints import never_inline, no_unroll
from ...simd.memory import Pointer
from .genotypes import Genotypes
from .mutation import HitMutation, draw_children
from .selection import Selection, select
from .sparse import SparseVector, add, take_out

CHILD_ENTRIES, ENTRIES, WORST, BEST = range(4)
COUNTERS = 4


class SharedTables(NamedTuple):
    """What the runs of a batch share, in arrays for Python and in pointers for a kernel."""

    table: Genotypes
    class_of_score: Any
    selection: Selection
    mutation: HitMutation
    at_least: Any
    """By class, from the worst present to the best: the strings in it or above."""


class CountedPopulation(NamedTuple):
    """The state of one run. The entries of the children come before the survivors'."""

    shared: SharedTables
    stream: Pointer
    counters: Pointer
    types: Pointer
    counts: Pointer


@subroutine
def take_census(population: CountedPopulation) -> None:
    """Count the strings of each class, into the scratch space that runs share."""
    no_unroll()
    never_inline()
    shared, counters = population.shared, population.counters
    tiers, in_class = shared.selection.tiers, shared.selection.in_class
    worst = best = shared.class_of_score[shared.table.score[population.types[0]]]
    for i in range(counters[ENTRIES]):
        n = shared.class_of_score[shared.table.score[population.types[i]]]
        tiers[i], worst, best = 2 * n + (i < counters[CHILD_ENTRIES]), min(worst, n), max(best, n)
    for n in range(worst, best + 1):
        in_class[n] = 0
    for i in range(counters[ENTRIES]):
        in_class[tiers[i] >> 1] += population.counts[i]
    counters[WORST], counters[BEST], above = worst, best, 0
    for n in range(best, worst - 1, -1):
        above += in_class[n]
        shared.at_least[n] = above


@inline
def total_and_best(population: CountedPopulation) -> tuple[float, int]:
    """Return the sum of fitness and the best class."""
    no_unroll()
    selection, counters, total = population.shared.selection, population.counters, 0.0
    for n in range(counters[WORST], counters[BEST] + 1):
        total += selection.in_class[n] * selection.fitness[n]
    return total, counters[BEST]


@inline
def at_least(population: CountedPopulation, n: int) -> int:
    """Return the number of strings in class n or above."""
    counters = population.counters
    return population.shared.at_least[max(n, counters[WORST])] if n <= counters[BEST] else 0


@inline
def _append(population: CountedPopulation, vector: SparseVector, size: int) -> None:
    no_unroll()
    start = population.counters[ENTRIES]
    for place in range(size):
        population.types[start + place], population.counts[start + place] = take_out(vector, place)
    population.counters[ENTRIES] = start + size


@inline
def populate(population: CountedPopulation, founder: int) -> None:
    """Make generation 0: copies of one type, or for a negative ``founder`` random strings."""
    no_unroll()
    shared, counters = population.shared, population.counters
    table, mutation, children = shared.table, shared.mutation, shared.mutation.children
    M, elite = shared.selection.M, shared.selection.elite
    counters[ENTRIES] = 0
    for group in range(1 + (elite > 0)):  # the last strings count as survivors
        strings, size = elite if group else M - elite, 0
        if founder >= 0:
            size = add(children, size, founder, float(strings))
        else:
            drawn = mutation.drawn
            multinomial(population.stream, strings, table.chance, table.types, drawn, mutation.sums)
            for kind in range(table.types):
                size = add(children, size, kind, float(drawn[kind]))
        _append(population, children, size)
        if not group:
            counters[CHILD_ENTRIES] = size


@subroutine
def step(population: CountedPopulation) -> None:
    """Replace the population by its next generation."""
    no_unroll()
    never_inline()
    shared, stream, counters, types, counts = population
    table, selection, mutation = shared.table, shared.selection, shared.mutation
    entries, children = counters[ENTRIES], selection.M - selection.elite
    breeding = select(stream, selection, counts, entries, counters[WORST], counters[BEST])
    total, parents, survivors = 0.0, 0, 0
    for i in range(entries):
        total += breeding[i] * selection.weights[selection.tiers[i] >> 1]
    for i in range(entries):
        weight = breeding[i] * selection.weights[selection.tiers[i] >> 1]
        kind = table.complement[types[i]] if mutation.inverts else types[i]
        parents = add(mutation.parents, parents, kind, weight * (children / total))
    born = draw_children(stream, table, mutation, parents, children)
    for i in range(entries if selection.elite else 0):
        survivors = add(mutation.parents, survivors, types[i], float(selection.surviving[i]))
    counters[ENTRIES], counters[CHILD_ENTRIES] = 0, born
    _append(population, mutation.children, born)
    _append(population, mutation.parents, survivors)
    take_census(population)

"""A population of the Royal Road GA in memory: its creation, evaluation and census.

An individual is a selection entry: its fitness above the slot of its genome in a pool. So
selection copies 32 bits whatever the genome's length, and relatives share a slot. The pool has
two halves, of which one is in use.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import genome
from .genome import Layout
from .jit import inline, subroutine
from .machine import (
    Pointer,
    as_written,
    broadcast,
    halves,
    lanes,
    never_inline,
    offset,
    pointer,
    signed,
    store,
)
from .random import (
    STREAM_WORDS,
    below,
    poisson_table,
    toggle_rate,
    word,
)
from .selection import SLACK, all_equal, census, count_at_least, new_scratch

MAX_BLOCKS_IN_POPULATION = 2**29
"""The largest N · M at which a fitness and a slot fit in one entry."""

_DENSE_MUTATION = 1 / 16  # above this q, whole random words are cheaper than single toggles

HANDFUL, HANDFUL_SLOTS, _MASKS = 32, 128, 256

# A workspace is an array of words: these counters, a stream, mutation sites that were drawn
# ahead, what a handful holds, two lists of entries, the pool, and a handful's masks.
LIST, HALF, FREE, END, _TOTAL, BEST, CLONAL, AHEAD, PROPOSED, _STREAM = *range(9), 16
SITES = _STREAM + STREAM_WORDS
SITE_COUNT = 64
HELD = SITES + SITE_COUNT + 8  # sites are read a little ahead
_ENTRIES = HELD + 80


class Method(IntEnum):
    """Which code breeds a population. All are exact; `method_for` knows the quickest."""

    CROWD = 0
    SHARED = 1
    MASKED = 2


class Rules(NamedTuple):
    """The numbers that stay fixed during a run."""

    layout: Layout
    M: int
    shift: int
    list_words: int
    half_slots: int
    crosses: bool
    cross_limit: np.uint64
    """A pair is crossed if a random word is at most this."""
    dense: bool
    keep_chance: np.uint64
    often_clonal: bool
    """Whether it pays to look for generations in which all genomes are alike."""
    rewrites: bool
    """Whether so many genomes mutate that it is quicker to copy and evaluate them all."""
    most_copied: int
    """After a rewrite, this many toggles or fewer are made in copies."""
    mutated_together: int
    """The strings over which one Poisson number of toggles falls: M, or several generations."""


class Tables(NamedTuple):
    """Arrays in Python, pointers in a `Population`."""

    positions: Any
    used_bits: Any
    tail_masks: Any
    tail_places: Any
    toggles: Any
    scratch: Any


class Population(NamedTuple):
    rules: Rules
    tables: Tables
    workspace: Pointer


def prepare(
    N: int, K: int, q: float, M: int, crossover: float, method: Method = Method.CROWD
) -> tuple[Rules, Tables]:
    N, K, M, q, crossover = int(N), int(K), int(M), float(q), float(crossover)
    if N * M > MAX_BLOCKS_IN_POPULATION:
        raise ValueError(f"N · M is {N * M:,}, above the limit of {MAX_BLOCKS_IN_POPULATION:,}.")
    layout, positions, used_bits = genome.pack(N, K)
    dense, together = q > _DENSE_MUTATION, _MASKS // M * M if method == Method.MASKED else M
    rules = Rules(
        layout,
        M,
        shift=32 - N.bit_length(),
        list_words=_list_words(M),
        half_slots=_half_slots(N, M),
        crosses=crossover > 0 and N * K > 1,
        cross_limit=np.uint64(max(int(crossover * 2**64) - 1, 0)),
        dense=dense,
        keep_chance=np.uint64(2**64 - int(q * 2**64) if dense else 0),
        often_clonal=not dense and q * N * K * M < 0.25,
        rewrites=dense or q * N * K > 0.4,
        most_copied=4 if method == Method.SHARED else 0,
        mutated_together=together,
    )
    toggles = poisson_table(0.0 if dense else toggle_rate(q) * N * K * together)
    return rules, Tables(positions, used_bits, *genome.tail_masks(N, K), toggles, new_scratch(M))


def method_for(N: int, K: int, q: float, M: int, crossover: float) -> Method:
    if not _is_handful(N, M):
        return Method.CROWD
    often_varies = crossover > 0 and N * K > 1 and q * N * K * M > 0.08
    one_word = genome.genome_words(N, K) == 1
    return Method.MASKED if one_word and often_varies and q <= _DENSE_MUTATION else Method.SHARED


def _is_handful(N: int, M: int) -> bool:
    """Whether a vector has a byte for each fitness, and another for each slot."""
    return M <= HANDFUL and N < 255


def _list_words(M: int) -> int:
    return max(M + SLACK + 15, 48) // 16 * 8


def _half_slots(N: int, M: int) -> int:
    return HANDFUL_SLOTS if _is_handful(N, M) else max(2 * M + 23 & -4, 512)


def workspace_words(N: int, K: int, M: int) -> int:
    pool = 2 * _half_slots(N, M) * genome.genome_words(N, K)
    return _ENTRIES + 2 * _list_words(M) + pool + (_MASKS + 8) * _is_handful(N, M)


def workspaces(count: int, N: int, K: int, M: int) -> NDArray[np.uint64]:
    """Rows that each hold one population and its stream. Copying a row clones both."""
    words = workspace_words(N, K, M)
    memory = np.empty(count * words + 8, np.uint64)
    to_cache_line = -memory.ctypes.data % 64 // 8
    return memory[to_cache_line:][: count * words].reshape(count, words)


@inline
def attach(rules: Rules, tables: Tables, workspace: NDArray[np.uint64]) -> Population:
    pointers = Tables(
        pointer(tables.positions),
        pointer(tables.used_bits),
        pointer(tables.tail_masks),
        pointer(tables.tail_places),
        pointer(tables.toggles),
        pointer(tables.scratch),
    )
    return Population(rules, pointers, pointer(workspace))


@inline
def one_word(population: Population) -> Population:
    """The same population, of one-word genomes, with that fact known to the compiler."""
    old = population.rules.layout
    layout = Layout(old.N, old.K, 1, 1, old.first_bits, old.last_bits)
    return Population(Rules(layout, *population.rules[1:]), population.tables, population.workspace)


@inline
def stream_of(population: Population) -> Pointer:
    return offset(population.workspace, _STREAM)


@inline
def entries_of(population: Population) -> Pointer:
    return halves(offset(population.workspace, _ENTRIES + signed(population.workspace[LIST])))


@inline
def slot_at(population: Population, slot: int) -> Pointer:
    rules = population.rules
    return offset(population.workspace, _ENTRIES + 2 * rules.list_words + slot * rules.layout.words)


@inline
def genome_of(population: Population, individual: int) -> Pointer:
    entry = entries_of(population)[individual]
    return slot_at(population, entry & ((1 << population.rules.shift) - 1))


@inline
def change_halves(population: Population) -> int:
    """Begin the pool's other half with M slots. Returns the first."""
    rules, counters = population.rules, population.workspace
    start = rules.half_slots - signed(counters[HALF])
    counters[HALF], counters[FREE] = start, start + rules.M
    counters[END] = 0 if rules.rewrites else start + rules.half_slots
    return start


@inline
def total_and_best(population: Population) -> tuple[int, int]:
    """The sum and the maximum of fitness."""
    return signed(population.workspace[_TOTAL]), signed(population.workspace[BEST])


@inline
def at_least(population: Population, fitness: int) -> int:
    """How many individuals have this fitness or more."""
    as_written()
    rules = population.rules
    return count_at_least(entries_of(population), rules.M, rules.shift, fitness)


@inline
def take_census(population: Population) -> None:
    as_written()
    rules, counters = population.rules, population.workspace
    total, best = census(entries_of(population), rules.M, rules.shift)
    counters[_TOTAL], counters[BEST] = total, best
    counters[CLONAL] = rules.often_clonal and all_equal(entries_of(population), rules.M)


@inline
def _are_alike(genomes: Pointer, M: int, words: int) -> bool:
    as_written()
    i = words
    while i < M * words and genomes[i] == genomes[i - words]:
        i += 1
    return i == M * words


@inline
def evaluate(population: Population, start: int) -> None:
    """Make the individuals out of the M genomes from slot ``start`` on. A clone shares one."""
    as_written()
    rules, layout = population.rules, population.rules.layout
    entries, genomes = entries_of(population), slot_at(population, start)
    if layout.block_words == 1:
        for i in range(0, rules.M, 8):
            eight = genome.eight_fitnesses(layout, offset(genomes, i * layout.words))
            store(entries, i, eight << rules.shift | lanes(entries) + (start + i))
    else:
        for i in range(rules.M):
            fitness = genome.fitness(layout, offset(genomes, i * layout.words))
            entries[i] = fitness << rules.shift | start + i
    if rules.often_clonal and _are_alike(genomes, rules.M, layout.words):
        first = broadcast(entries, entries[0])
        for i in range(0, rules.M, 8):
            store(entries, i, first)


@inline
def blank_genomes(population: Population) -> Pointer:
    """Where to write M genomes, one after another, before `adopt`."""
    return slot_at(population, 0)


@subroutine
def adopt(population: Population) -> None:
    """Make the population out of the genomes written to `blank_genomes`."""
    as_written()
    never_inline()
    counters = population.workspace
    counters[LIST], counters[AHEAD], counters[HALF] = 0, 0, population.rules.half_slots
    change_halves(population)
    for start in (0, 2 * population.rules.list_words):  # vectors read a little beyond the last
        entries = entries_of(population)
        store(entries, start + population.rules.M, broadcast(entries, 0))
    evaluate(population, 0)
    take_census(population)


@subroutine
def populate(population: Population, start_epoch: int) -> None:
    """Generation 0: random genomes, or if ``start_epoch`` >= 0 copies of one of that fitness."""
    as_written()
    never_inline()
    M, layout = population.rules.M, population.rules.layout
    stream, genomes = stream_of(population), blank_genomes(population)
    if start_epoch < 0:
        for individual in range(M):
            for i in range(layout.words):
                genomes[individual * layout.words + i] = (
                    word(stream) & population.tables.used_bits[i]
                )
    else:
        for i in range(layout.words):
            genomes[i] = 0
        for block in range(layout.N):
            aligned = below(stream, layout.N - block) < start_epoch
            start_epoch -= aligned
            _draw_block(population, genomes, block, aligned)
        for i in range(layout.words, M * layout.words):
            genomes[i] = genomes[i - layout.words]
    adopt(population)


@inline
def _draw_block(population: Population, bits: Pointer, block: int, aligned: bool) -> None:
    as_written()
    K = population.rules.layout.K
    while True:
        ones = 0
        for locus in range(block * K, (block + 1) * K):
            position = signed(population.tables.positions[locus])
            one = 1 if aligned else below(stream_of(population), 2)
            ones += one
            cleared = bits[position >> 6] & ~np.uint64(1 << (position & 63))
            bits[position >> 6] = cleared | np.uint64(one << (position & 63))
        if aligned or ones < K:
            return

"""One-point, two-point and uniform crossover, each as a mask of the bits that a pair swaps.

Swapping the bits outside a mask gives the same two children. So the loci can be read as a ring, on
which two cuts are a uniform start and a gap of 1 to L - 1. One cut is the same, from the start 0.
A pair that is not crossed has the gap 0.
"""

from typing import Any

from ...jit import inline, subroutine
from ...random.streams import BUFFER_WORDS, eight_below, take
from ...simd.hints import never_inline, no_unroll, rarely
from ...simd.memory import Pointer, gather_masked, load, offset, store
from ...simd.vectors import signed
from ..crossover import cross_four, eight_cuts, even_twice, odd_twice
from ..genome import VECTOR_WORDS, swap_words
from ..population import Population, entries_of, slot_at, stream_of
from ..setting import OPERATORS

_TWO_POINT, _UNIFORM = OPERATORS.index("two-point"), OPERATORS.index("uniform")
# These two were chosen for speed, but they decide how the random stream is read.
_RANDOM_WORDS = BUFFER_WORDS // 4
_TOGETHER = 128  # pairs whose cuts are drawn at once, before their genomes are touched


@inline
def _four_swaps(starts: Any, gaps: Any, L: int, one_word: bool) -> Any:
    """Return masks for one-word genomes, and else the two cuts in the halves of a word."""
    ends = starts + gaps
    ends = ends - L + ((ends < L) & L)
    ones = gaps | -1
    return ones << starts ^ ones << ends if one_word else starts | ends << 32


@inline
def _draw_swaps(population: Population, swaps: Pointer, pairs: int) -> None:
    """Write `_four_swaps` for these pairs and up to 7 more.

    Uniform crossover gets masks. Those of long genomes say only whether the pair is crossed.
    """
    no_unroll()
    layout, operator = population.params.layout, population.tables.options.operator
    L, stream, one_word = layout.N * layout.K, stream_of(population), layout.words == 1
    for i in range(0, pairs, 8):
        first, second = eight_cuts(population)
        if operator == _UNIFORM:
            first, second = (first == 0) ^ -1, (second == 0) ^ -1
            if one_word:
                random = take(stream, 8)
                first, second = first & load(random, 0), second & load(random, 4)
        else:
            starts = eight_below(stream, L) if operator == _TWO_POINT else (first & 0, first & 0)
            first = _four_swaps(starts[0], first, L, one_word)
            second = _four_swaps(starts[1], second, L, one_word)
        store(swaps, i, first)
        store(swaps, i + 4, second)


@subroutine
def _cross_long(
    stream: Pointer,
    pool: Pointer,
    words: int,
    entries: Pointer,
    slot_mask: int,
    children: Pointer,
    swaps: Pointer,
    pairs: int,
    uniform: bool,
    tails: tuple[Pointer, Pointer],
) -> None:
    """Cross pairs of genomes of several words."""
    no_unroll()
    never_inline()
    (tail_masks, tail_places), random, left = tails, stream, 0
    for pair in range(pairs):
        a = offset(pool, (entries[2 * pair] & slot_mask) * words)
        b = offset(pool, (entries[2 * pair + 1] & slot_mask) * words)
        both, swap = offset(children, 2 * pair * words), signed(swaps[pair])
        if uniform:
            for word in range(0, words, VECTOR_WORDS):
                if rarely(not left):
                    random, left = take(stream, _RANDOM_WORDS), _RANDOM_WORDS
                left -= VECTOR_WORDS
                swap_words(a, b, both, words, word, load(random, left) & swap)
        else:
            one = offset(tail_masks, tail_places[swap & 0xFFFFFFFF])
            other = offset(tail_masks, tail_places[swap >> 32])
            for word in range(0, words, VECTOR_WORDS):
                swap_words(a, b, both, words, word, load(one, 8 * word) ^ load(other, 8 * word))


@inline
def cross_to(population: Population, count: int, start: int) -> None:
    """Write ``count`` children from slot ``start`` on, and up to 7 meaningless genomes."""
    no_unroll()
    params, entries, pool = population.params, entries_of(population), slot_at(population, 0)
    slot_mask = (1 << params.shift) - 1
    entries[count] = entries[count - 1]  # so an odd last parent is crossed with itself
    swaps = slot_at(population, start + (count + 7 & -8))  # free until the children are written
    for first in range(0, count, 2 * _TOGETHER):
        end = min(first + 2 * _TOGETHER, count)
        pairs = (end - first + 1) >> 1
        _draw_swaps(population, swaps, pairs)
        if params.layout.words == 1:
            for i in range(first, end, 8):
                masks = load(swaps, (i - first) >> 1)
                low = gather_masked(pool, offset(entries, i), slot_mask)
                high = gather_masked(pool, offset(entries, i + 4), slot_mask)
                store(pool, start + i, cross_four(low, even_twice(masks)))
                store(pool, start + i + 4, cross_four(high, odd_twice(masks)))
        else:
            parents, children = offset(entries, first), slot_at(population, start + first)
            stream, words, tables = stream_of(population), params.layout.words, population.tables
            uniform = tables.options.operator == _UNIFORM
            tails = tables.tail_masks, tables.tail_places
            _cross_long(
                stream, pool, words, parents, slot_mask, children, swaps, pairs, uniform, tails
            )

"""The scores and classes of genomes that lie in a row, on every landscape."""

from typing import Any, NamedTuple

import numpy as np

from ...jit import inline, subroutine
from ...simd.hints import never_inline, no_unroll
from ...simd.memory import Pointer, gather_masked, halves, load, offset, store
from ...simd.vectors import (
    broadcast,
    eight_minima,
    lane_bits,
    lane_sum,
    lanes,
    minimum,
    popcount,
    recast,
)
from .. import genome
from ..genome import VECTOR_WORDS, GenomeLayout
from ..landscapes import HIERARCHICAL, ROYAL_ROAD, STAIRCASE, TRAP
from ..parameters import MOST_GROUPED_WORDS, packing_of
from ..setting import Setting
from .user_landscape import UserFunction, call_on_each, user_function

_BUILT_IN = (ROYAL_ROAD, STAIRCASE, HIERARCHICAL, TRAP)
_ROYAL_ROAD, _STAIRCASE, _HIERARCHICAL, _TRAP, _USER = range(len(_BUILT_IN) + 1)
_ALL_BITS = np.uint64(2**64 - 1)


def _group_ends(K: int) -> list[int]:
    """Return for groups of 2, 4, ... blocks the last bit of each group in a word."""
    lengths = [K << level for level in range(1, 7)]
    return [sum(1 << end - 1 for end in range(length, 65, length)) for length in lengths]


_WORD_GROUP_ENDS = np.array(_group_ends(1), np.uint64)


class Scorer(NamedTuple):
    """A landscape and the classes of its scores, in arrays for Python or pointers for a kernel."""

    landscape: int
    in_eights: bool
    """Whether all genomes are scored, eight at a time, and not only those that have changed."""
    by_blocks: bool
    """Whether each block has words of its own, and is looked at by itself."""
    per_word: int
    levels: int
    """How many sizes of group, from two blocks up, lie within a word."""
    group_ends: Any
    score_mask: int
    """It keeps any index within ``class_of_score``, or is 0 if class and score are the same."""
    class_of_score: Any
    user: UserFunction
    # Scratch space for the genomes that are scored singly, and for their scores.
    changed: Any
    scores: Any


def new_scorer(setting: Setting, most: int) -> Scorer:
    """Return the scorer for up to ``most`` genomes at once. It compiles a user's function."""
    N, K, per_word = packing = packing_of(setting)
    words, classes = genome.genome_words(*packing), setting.class_of_score
    room = 1 << int(setting.top).bit_length()
    landscape = _USER if setting.landscape.function else _BUILT_IN.index(setting.landscape)
    by_blocks = K > 64 or (landscape == _HIERARCHICAL and words > MOST_GROUPED_WORDS)
    in_eights = not by_blocks and landscape != _USER and (landscape != _HIERARCHICAL or words == 1)
    return Scorer(
        landscape,
        in_eights,
        by_blocks,
        per_word,
        min(N, per_word).bit_length() - 1,
        np.array(_group_ends(K), np.uint64),
        room - 1 if (classes != np.arange(len(classes))).any() else 0,
        np.resize(classes.astype(np.uint32), room),
        user_function(setting, words),
        *np.empty((2, 0 if in_eights else most), np.uint32),
    )


@inline
def _score_by_blocks(landscape: int, layout: GenomeLayout, bits: Pointer) -> int:
    no_unroll()
    score = run = 0
    for block in range(layout.N):
        ones = genome.block_ones(layout, bits, block)
        run = run + 1 if ones == layout.K else 0  # the aligned blocks that end with this one
        if landscape == _TRAP:
            score += layout.K if run else layout.K - 1 - ones
        elif landscape == _HIERARCHICAL:
            group = 1
            while group <= run and not (block + 1) & (group - 1):
                score, group = score + group, 2 * group
        else:
            score += run > (block if landscape == _STAIRCASE else 0)
    return score


@inline
def _leading_blocks(layout: GenomeLayout, bits: Any) -> Any:
    """Count the aligned blocks that a word begins with, or each word of a vector."""
    return popcount(bits & (bits + np.uint64(1) ^ _ALL_BITS) & layout.last_bits)


@inline
def _two_stairs(layout: GenomeLayout, bits: Pointer, pair: int, used: Any, before: Any) -> Any:
    """Return for four words of two genomes the score if that word has the genome's first 0."""
    x, y = load(bits, 2 * pair * layout.words), load(bits, (2 * pair + 1) * layout.words)
    low = (_leading_blocks(layout, x) + before | (x == used)) & 0xFFFFFFFF
    return low | (_leading_blocks(layout, y) + before | (y == used)) << 32


@inline
def _long_staircases(layout: GenomeLayout, per_word: int, used_bits: Pointer, bits: Pointer) -> Any:
    """Score eight genomes of several words."""
    no_unroll()
    scores = broadcast(halves(bits), layout.N)
    for word in range(0, layout.words, VECTOR_WORDS):
        some, used = offset(bits, word), load(used_bits, word)
        before = (lanes(bits) + word) * (per_word & 0xFFFFFFFF)
        a = _two_stairs(layout, some, 0, used, before)
        b = _two_stairs(layout, some, 1, used, before)
        c = _two_stairs(layout, some, 2, used, before)
        d = _two_stairs(layout, some, 3, used, before)
        scores = minimum(scores, recast(eight_minima(a, b, c, d), np.uint32))
        if not lane_bits(scores == layout.N):
            break
    return scores


@inline
def _groups_in_words(layout: GenomeLayout, levels: int, group_ends: Pointer, bits: Any) -> Any:
    """Return the hierarchical score that lies within each word of a vector."""
    no_unroll()
    marks = genome.aligned_marks(layout, bits)
    scores = popcount(marks)
    for level in range(levels):
        marks = marks & marks << (layout.K << level) & group_ends[level]
        scores = scores + (popcount(marks) << level + 1)
    return scores


@inline
def _long_hierarchy(layout: GenomeLayout, scorer: Scorer, used_bits: Pointer, bits: Pointer) -> int:
    """Score a genome of several words. Groups of whole words are found from a bit for each."""
    no_unroll()
    within, full = broadcast(bits, 0), np.uint64(0)
    for word in range(0, layout.words, VECTOR_WORDS):
        some = load(bits, word)
        within = within + _groups_in_words(layout, scorer.levels, scorer.group_ends, some)
        full |= np.uint64(lane_bits(some == used_bits[0]) << word)
    score, level = lane_sum(within), 0
    while scorer.per_word << level < layout.N:
        full &= full << np.uint64(1 << level) & _WORD_GROUP_ENDS[level]
        level += 1
        score += popcount(full) * scorer.per_word << level
    return score  # type: ignore[no-any-return]


@inline
def _score_in_eights(
    scorer: Scorer,
    layout: GenomeLayout,
    used_bits: Pointer,
    genomes: Pointer,
    count: int,
    out: Pointer,
) -> None:
    no_unroll()
    landscape, words = scorer.landscape, layout.words
    levels, ends = scorer.levels, scorer.group_ends
    if landscape == _ROYAL_ROAD:
        for i in range(0, count, 8):
            store(out, i, genome.eight_fitnesses(layout, offset(genomes, i * words)))
    elif landscape == _TRAP:  # a block scores K - 1 less its ones, and K + 1 more if aligned
        single_bits = GenomeLayout(layout.N, 1, words, 1, _ALL_BITS, _ALL_BITS)
        for i in range(0, count, 8):
            aligned = genome.eight_fitnesses(layout, offset(genomes, i * words))
            ones = genome.eight_fitnesses(single_bits, offset(genomes, i * words))
            store(out, i, aligned * (layout.K + 1) + layout.N * (layout.K - 1) - ones)
    elif words > 1:
        for i in range(0, count, 8):
            some = offset(genomes, i * words)
            store(out, i, _long_staircases(layout, scorer.per_word, used_bits, some))
    elif landscape == _STAIRCASE:
        for i in range(0, count, 8):
            first = _leading_blocks(layout, load(genomes, i))
            store(out, i, genome.narrowed(first, _leading_blocks(layout, load(genomes, i + 4))))
    else:
        for i in range(0, count, 8):
            first = _groups_in_words(layout, levels, ends, load(genomes, i))
            second = _groups_in_words(layout, levels, ends, load(genomes, i + 4))
            store(out, i, genome.narrowed(first, second))


@inline
def _score_singly(
    scorer: Scorer, layout: GenomeLayout, used_bits: Pointer, genomes: Pointer, count: int
) -> None:
    """Write ``scorer.scores`` for the first ``count`` genomes that ``scorer.changed`` lists."""
    no_unroll()
    if scorer.landscape == _USER:
        call_on_each(scorer.user, layout, genomes, scorer.changed, count, scorer.scores)
        return
    for i in range(count):
        bits = offset(genomes, scorer.changed[i] * layout.words)
        if scorer.by_blocks:
            scorer.scores[i] = _score_by_blocks(scorer.landscape, layout, bits)
        else:
            scorer.scores[i] = _long_hierarchy(layout, scorer, used_bits, bits)


@subroutine
def make_entries(
    scorer: Scorer,
    layout: GenomeLayout,
    used_bits: Pointer,
    pool: Pointer,
    start: int,
    count: int,
    shift: int,
    out: Pointer,
    holds_parents: bool,
) -> None:
    """Write the entries of ``count`` genomes from slot ``start`` on, and up to 7 more.

    If ``out`` holds the entries of their parents, a child that is like its parent keeps its class.
    """
    no_unroll()
    never_inline()
    genomes, slot_mask = offset(pool, start * layout.words), (1 << shift) - 1
    if scorer.in_eights:
        _score_in_eights(scorer, layout, used_bits, genomes, count, out)
        for i in range(0, count, 8):
            if scorer.score_mask:
                classes = gather_masked(scorer.class_of_score, offset(out, i), scorer.score_mask)
            else:
                classes = load(out, i)
            store(out, i, classes << shift | lanes(out) + (start + i))
        return
    changed = 0
    for i in range(count):
        child = offset(genomes, i * layout.words)
        parent = offset(pool, (out[i] & slot_mask) * layout.words)
        scorer.changed[changed] = i
        changed += genome.differ(layout, child, parent) if holds_parents else 1
    _score_singly(scorer, layout, used_bits, genomes, changed)
    for i in range(changed):
        out[scorer.changed[i]] = scorer.class_of_score[scorer.scores[i]] << shift
    for i in range(0, count, 8):
        store(out, i, load(out, i) & ~slot_mask | lanes(out) + (start + i))

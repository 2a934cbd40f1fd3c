"""Genomes of N blocks of K bits, packed in 64-bit words.

Up to K = 64, a word holds whole blocks, by default as many as fit. A longer block has words
of its own. Unused bits are 0. A genome is one word, or a whole number of vectors.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit import inline
from ..simd.hints import no_unroll
from ..simd.memory import Pointer, load, offset, store
from ..simd.vectors import broadcast, four_sums, lane_bits, popcount, rearrangement, recast

VECTOR_WORDS = 4
_even_then_odd = rearrangement(0, 2, 4, 6, 1, 3, 5, 7)


class GenomeLayout(NamedTuple):
    """How N blocks of K bits lie in a genome's words."""

    N: int
    K: int
    words: int
    block_words: int
    first_bits: np.uint64
    """The first bit of each block in a word."""
    last_bits: np.uint64


def genome_words(N: int, K: int, per_word: int = 0) -> int:
    """Return the size of a genome with ``per_word`` blocks in a word, or as many as fit."""
    words = -(-N // (per_word or 64 // K)) if K <= 64 else N * -(-K // 64)
    return 1 if words == 1 else -(-words // VECTOR_WORDS) * VECTOR_WORDS


@lru_cache(64)
def pack(
    N: int, K: int, per_word: int = 0
) -> tuple[GenomeLayout, NDArray[np.uint32], NDArray[np.uint64]]:
    """Return the layout, the position of each of the L bits, and the bits that each word uses."""
    per_word, block_words = per_word or max(64 // K, 1), -(-K // 64)
    block, bit = np.divmod(np.arange(N * K), K)
    positions = 64 * block_words * (block // per_word) + K * (block % per_word) + bit
    used = np.zeros(64 * genome_words(N, K, per_word), bool)
    used[positions] = True
    first_bits = sum(1 << K * block for block in range(per_word))
    last_bits = first_bits << min(K, 64) - 1
    return (
        GenomeLayout(
            N, K, len(used) // 64, block_words, np.uint64(first_bits), np.uint64(last_bits)
        ),
        positions.astype(np.uint32),
        np.packbits(used, bitorder="little").view(np.uint64),
    )


@inline
def aligned_marks(layout: GenomeLayout, bits: Any) -> Any:
    """Return the last bit of each aligned block in a word, or in a vector of words.

    Adding 1 to a block carries to its last bit if the rest are ones.
    """
    return (bits & ~layout.last_bits) + layout.first_bits & bits & layout.last_bits


@inline
def aligned_blocks(layout: GenomeLayout, bits: Any) -> Any:
    """Count the aligned blocks in a word, or in each word of a vector."""
    return popcount(aligned_marks(layout, bits))


@inline
def block_ones(layout: GenomeLayout, genome: Pointer, block: int) -> int:
    """Count the ones of a block that has words of its own."""
    no_unroll()
    ones = 0
    for word in range(block * layout.block_words, (block + 1) * layout.block_words):
        ones += popcount(genome[word])
    return ones


@inline
def _long_block_aligned(layout: GenomeLayout, genome: Pointer, block: int) -> int:
    return block_ones(layout, genome, block) == layout.K


@inline
def fitness(layout: GenomeLayout, genome: Pointer) -> int:
    """Count the aligned blocks of a genome."""
    no_unroll()
    total = 0
    if layout.block_words == 1:
        for word in range(layout.words):
            total += aligned_blocks(layout, genome[word])
    else:
        for block in range(layout.N):
            total += _long_block_aligned(layout, genome, block)
    return total


@inline
def narrowed(first: Any, second: Any) -> Any:
    """Return two vectors of 64-bit numbers as one of 32-bit numbers, in the same order."""
    return _even_then_odd(recast(first | second << 32, np.uint32))


@inline
def _two_counts(layout: GenomeLayout, bits: Pointer, genome: int) -> Any:
    first, second = load(bits, genome * layout.words), load(bits, (genome + 1) * layout.words)
    return aligned_blocks(layout, first) | aligned_blocks(layout, second) << 32


@inline
def eight_fitnesses(layout: GenomeLayout, genomes: Pointer) -> Any:
    """Count the aligned blocks of eight genomes in a row, with K <= 64, in 32-bit lanes."""
    no_unroll()
    if layout.words == 1:
        first = aligned_blocks(layout, load(genomes, 0))
        second = aligned_blocks(layout, load(genomes, 4))
        return narrowed(first, second)
    a = b = c = d = broadcast(genomes, 0)
    for word in range(0, layout.words, VECTOR_WORDS):
        bits = offset(genomes, word)
        a, b = a + _two_counts(layout, bits, 0), b + _two_counts(layout, bits, 2)
        c, d = c + _two_counts(layout, bits, 4), d + _two_counts(layout, bits, 6)
    return recast(four_sums(a, b, c, d), np.uint32)


@inline
def copy(layout: GenomeLayout, source: Pointer, target: Pointer) -> None:
    """Copy a genome."""
    no_unroll()
    if layout.words == 1:
        target[0] = source[0]
    else:
        for word in range(0, layout.words, VECTOR_WORDS):
            store(target, word, load(source, word))


@inline
def differ(layout: GenomeLayout, a: Pointer, b: Pointer) -> bool:
    """Return whether two genomes differ."""
    no_unroll()
    if layout.words == 1:
        return a[0] != b[0]  # type: ignore[no-any-return]
    bits = broadcast(a, 0)
    for word in range(0, layout.words, VECTOR_WORDS):
        bits = bits | load(a, word) ^ load(b, word)
    return lane_bits(bits == 0) != 0xF  # type: ignore[no-any-return]


@inline
def toggle(layout: GenomeLayout, source: Pointer, target: Pointer, position: int) -> int:
    """Copy a genome with one bit flipped. Return the fitness gained."""
    no_unroll()
    word = position >> 6 if layout.words > 1 else 0
    before = source[word]
    after = before ^ np.uint64(1 << (position & 63))
    copy(layout, source, target)
    if layout.block_words == 1:
        target[word] = after
        return aligned_blocks(layout, after) - aligned_blocks(layout, before)  # type: ignore[no-any-return]
    lost = _long_block_aligned(layout, target, word // layout.block_words)
    target[word] = after
    return int(_long_block_aligned(layout, target, word // layout.block_words)) - int(lost)


@lru_cache(64)
def tail_masks(N: int, K: int, per_word: int) -> tuple[NDArray[np.uint8], NDArray[np.uint32]]:
    """Return a table of bytes, and for each locus the offset of the mask of it and later loci."""
    size, positions = 8 * genome_words(N, K, per_word), pack(N, K, per_word)[1].astype(np.int64)
    rows = np.arange(16 * size) >= 8 * size + np.arange(8)[:, None]
    places = positions % 8 * 2 * size + size - positions // 8
    return np.packbits(rows, bitorder="little"), places.astype(np.uint32)


@inline
def swap_words(a: Pointer, b: Pointer, children: Pointer, words: int, word: int, mask: Any) -> None:
    """Write one vector of each of two children, with their parents' bits under a mask swapped."""
    x, y = load(a, word), load(b, word)
    swapped = (x ^ y) & recast(mask, np.uint64)
    store(children, word, x ^ swapped)
    store(children, words + word, y ^ swapped)

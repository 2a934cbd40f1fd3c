"""Strings of differing lengths in 64-bit words, and the schemata that they match.

Locus i is bit i - 1, counting through the words. Bits beyond a string's length are 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit import inline
from ..simd.memory import Pointer, offset, pointer

MAX_LENGTH = 1024


class Strings(NamedTuple):
    """In compiled code: ``size`` strings, each in a row of ``words`` words."""

    bits: Pointer
    lengths: Pointer
    size: int
    words: int


class Schemata(NamedTuple):
    """A schema is a range of lengths, and a test for each word in which it defines a locus."""

    ranges: NDArray[np.int64]
    """For each schema: the least and greatest length, its first test and the end of its tests."""
    tests: NDArray[np.uint64]
    """For each test: the word, its defined loci, and their alleles."""


def word_count(length: int) -> int:
    """Return the size of a string: one word, or whole vectors of four."""
    return 1 if length <= 64 else 4 * -(-length // 256)


def pack(string: str, words: int) -> NDArray[np.uint64]:
    """Return a string of 0s and 1s as words."""
    number = int("0" + string[::-1], 2)
    return np.frombuffer(number.to_bytes(8 * words, "little"), "<u8").astype(np.uint64)


def pack_schemata(schemata: Sequence[str], longest: int) -> Schemata:
    """Return the tests of some schemata, for strings of at most ``longest`` loci."""
    ranges, tests, words = [], list[tuple[int, int, int]](), word_count(longest)
    for schema in schemata:
        head, first = schema.removesuffix("#"), len(tests)
        defined = pack(head[:longest].replace("0", "1").replace("*", "0"), words)
        alleles = pack(head[:longest].replace("*", "0"), words)
        tests += [(int(w), int(defined[w]), int(alleles[w])) for w in np.flatnonzero(defined)]
        ranges.append((len(head), len(head) if head == schema else MAX_LENGTH, first, len(tests)))
    return Schemata(
        np.array(ranges, np.int64).reshape(-1, 4), np.array(tests, np.uint64).reshape(-1, 3)
    )


@inline
def leading(count: int) -> np.uint64:
    """Return the mask of a word's first ``count`` loci, for 0 to 64 of them."""
    return (np.uint64(count < 64) << np.uint64(count & 63)) - np.uint64(1)


@inline
def mark_matches(strings: Strings, schemata: Schemata, index: int, marks: Pointer) -> None:
    """Set each string's mark to whether it matches one schema."""
    row = offset(pointer(schemata.ranges), 4 * index)
    least, greatest = np.uint32(row[0]), np.uint32(row[1])
    for i in range(strings.size):
        marks[i] = (least <= strings.lengths[i]) & (strings.lengths[i] <= greatest)
    for number in range(row[2], row[3]):
        test = offset(pointer(schemata.tests), 3 * number)
        column, defined, alleles = offset(strings.bits, test[0]), test[1], test[2]
        if strings.words == 1:  # without a stride, the loop is vectorised
            for i in range(strings.size):
                marks[i] &= (column[i] & defined) == alleles
        else:
            for i in range(strings.size):
                marks[i] &= (column[i * strings.words] & defined) == alleles

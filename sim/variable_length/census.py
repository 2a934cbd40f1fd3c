"""What is measured in a variable-length population: fitness, shares and the mixing of loci.

Short strings are looked up in tables by their *code*: the bits, under a 1 that marks the length.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit import inline, kernel
from ..selection.proportional import count_at_least
from ..simd.memory import Pointer, load, load_widened, offset, pointer, store
from ..simd.vectors import lanes, recast
from .strings import (
    Schemata,
    Strings,
    mark_matches,
    pack,
    pack_schemata,
    word_count,
)

MAX_TABLED_LENGTH = 10
GAP_SUMS = 5
SQUARES, PRODUCTS, REACH, _LAST_GAP, _LAST_REACH = range(GAP_SUMS)
"""The places of what `follow_gaps` keeps for each locus."""
_BYTES = 32  # in a vector
_EVERY_BYTE = np.uint64(0x0101010101010101)


class SchemaFitness(NamedTuple):
    """The schemata that set fitness, their values, and each string's fitness."""

    rules: Schemata
    values: NDArray[np.float64]
    by_code: NDArray[np.float64]
    """Empty if strings are too long for a table."""
    fitness: NDArray[np.float64]
    marks: NDArray[np.uint32]


class Census(NamedTuple):
    """The lengths and schemata that are counted, their counts, and scratch space."""

    schemata: Schemata
    matches: NDArray[np.uint8]
    """Over (vector of schemata, code, schema in the vector). No codes if strings are long."""
    lengths: NDArray[np.int64]
    by_length: NDArray[np.int32]
    by_schema: NDArray[np.int32]
    bytes: NDArray[np.uint8]
    marks: NDArray[np.uint32]


class Mixing(NamedTuple):
    """The tables of `follow_gaps`, for the loci that two or more lengths of generation 0 have."""

    shortest: NDArray[np.int64]
    """By locus, the shortest of those classes."""
    own_loci: NDArray[np.uint64]
    """By length, the mask of the loci at which it is the shortest."""
    ones: NDArray[np.int64]
    bytes: NDArray[np.uint64]


@kernel
def _match_codes(
    schemata: Schemata,
    bits: NDArray[np.uint64],
    lengths: NDArray[np.uint32],
    marks: NDArray[np.uint8],
) -> None:
    strings = Strings(pointer(bits), pointer(lengths), len(bits), 1)
    for index in range(len(marks)):
        mark_matches(strings, schemata, index, offset(pointer(marks), index * len(bits)))


@lru_cache(8)
def _pack(schemata: tuple[str, ...], longest: int) -> tuple[Schemata, NDArray[np.uint8]]:
    """Return the packed schemata, and whether each matches each code."""
    packed = pack_schemata(schemata, longest)
    codes = range(2 << longest if longest <= MAX_TABLED_LENGTH else 0)
    lengths = np.array([max(code.bit_length() - 1, 0) for code in codes], np.uint32)
    matches = np.empty((len(schemata), len(codes)), np.uint8)
    _match_codes(packed, np.array(codes, np.uint64), lengths, matches)
    return packed, matches


def prepare_landscape(rules: Sequence[tuple[str, float]], M: int, longest: int) -> SchemaFitness:
    """Return what `evaluate` needs for M strings of up to ``longest`` loci."""
    packed, matches = _pack(tuple(schema for schema, _ in rules), longest)
    values, by_code = np.array([value for _, value in rules], float), np.ones(matches.shape[1])
    for value, marks in zip(values, matches, strict=True):
        by_code[marks == 1] = value
    fitness = np.zeros(M + 3)  # summed four at a time
    return SchemaFitness(packed, values, by_code, fitness, np.empty(M, np.uint32))


def prepare_census(schemata: Sequence[str], M: int, lengths: list[int], longest: int) -> Census:
    """Return what `count_lengths` and `count_schemata` need for M strings."""
    packed, matches = _pack(tuple(schemata), longest)
    vectors, codes = -(-len(schemata) // _BYTES), matches.shape[1]
    padded = np.pad(matches, [(0, -len(schemata) % _BYTES), (0, 0)])
    return Census(
        packed,
        np.ascontiguousarray(padded.reshape(vectors, _BYTES, codes).transpose(0, 2, 1)),
        np.array(lengths, np.int64),
        by_length=np.zeros(lengths[-1] + 1, np.int32),
        by_schema=np.zeros(vectors * _BYTES, np.int32),
        bytes=np.zeros(_BYTES, np.uint8),
        marks=np.empty(M, np.uint32),
    )


def prepare_mixing(occupied: list[int]) -> Mixing:
    """Return what `follow_gaps` needs, from the lengths in generation 0, in rising order."""
    words, classes = word_count(occupied[-1]), np.array([0, *occupied[:-1]], np.int64)
    own_loci = np.zeros((occupied[-1] + 1, words), np.uint64)
    for shorter, length in zip(classes, occupied[:-1], strict=False):
        own_loci[length] = pack("0" * shorter + "1" * (length - shorter), words)
    shortest = np.repeat(classes[1:], np.diff(classes))
    return Mixing(
        shortest, own_loci, np.zeros(2 * len(shortest), np.int64), np.zeros(16, np.uint64)
    )


@inline
def _code(strings: Strings, i: int) -> int:
    return np.int64(strings.bits[i]) | 1 << (np.int64(strings.lengths[i]) & 63)  # type: ignore[return-value]


@inline
def evaluate(strings: Strings, landscape: SchemaFitness) -> float:
    """Fill ``landscape.fitness``, and return its sum."""
    if len(landscape.values) == 0:
        return float(strings.size)
    fitness, marks = pointer(landscape.fitness), pointer(landscape.marks)
    if len(landscape.by_code):
        by_code = pointer(landscape.by_code)
        for i in range(strings.size):
            fitness[i] = by_code[_code(strings, i)]
    else:
        for i in range(strings.size):
            fitness[i] = 1.0
        for rule in range(len(landscape.values)):
            mark_matches(strings, landscape.rules, rule, marks)
            value = pointer(landscape.values)[rule]
            for i in range(strings.size):
                fitness[i] = value if marks[i] else fitness[i]
    a = b = c = d = 0.0  # four sums overlap in the processor, in an order that is still fixed
    for i in range(0, strings.size, 4):
        a, b, c, d = a + fitness[i], b + fitness[i + 1], c + fitness[i + 2], d + fitness[i + 3]
    return (a + b) + (c + d)


@inline
def count_lengths(strings: Strings, census: Census) -> None:
    """Fill ``census.by_length``."""
    by_length = pointer(census.by_length)
    lengths, longer = pointer(census.lengths), 0
    if len(census.lengths) <= 16:  # a vectorised pass for each beats scattered increments
        for k in range(len(census.lengths) - 1, 0, -1):
            count = count_at_least(strings.lengths, strings.size, 0, lengths[k])
            by_length[lengths[k]], longer = count - longer, count
        by_length[lengths[0]] = strings.size - longer
    else:
        for k in range(len(census.lengths)):
            by_length[lengths[k]] = 0
        for i in range(strings.size):
            by_length[strings.lengths[i]] += 1


@inline
def count_schemata(strings: Strings, census: Census) -> None:
    """Fill ``census.by_schema`` with the number of strings that match each schema."""
    by_schema, marks = pointer(census.by_schema), pointer(census.marks)
    vectors, codes, _ = census.matches.shape
    if codes == 0:
        for index in range(len(census.schemata.ranges)):
            mark_matches(strings, census.schemata, index, marks)
            count = np.int32(0)
            for i in range(strings.size):
                count = np.int32(count + marks[i])
            by_schema[index] = count
        return
    counters = pointer(census.bytes)
    for i in range(strings.size):
        marks[i] = _code(strings, i) * _BYTES
    for vector in range(vectors):
        table = offset(pointer(census.matches), vector * codes * _BYTES)
        counts = offset(by_schema, vector * _BYTES)
        for start in range(0, strings.size, 255):  # as many as a byte can count
            total = load(table, np.int64(marks[start]))
            for i in range(start + 1, min(start + 255, strings.size)):
                total = total + load(table, np.int64(marks[i]))
            store(counters, 0, total)
            for k in range(0, _BYTES, 8):
                more = recast(load_widened(counters, k), np.int32)
                store(counts, k, load(counts, k) + more if start else more)


@inline
def _count_ones(strings: Strings, mixing: Mixing) -> None:
    """Count by locus the 1s in all strings, and in its shortest class.

    Byte k of counter b sums bit 8k + b of a word, for up to 255 strings at a time.
    """
    loci, ones, counters = len(mixing.shortest), pointer(mixing.ones), pointer(mixing.bytes)
    for i in range(2 * loci):
        ones[i] = 0
    shifts = lanes(counters)
    zero = shifts ^ shifts
    for start in range(0, strings.size, 255):
        for w in range((loci + 63) >> 6):
            own_loci = offset(pointer(mixing.own_loci), w)
            all_low = all_high = own_low = own_high = zero
            for i in range(start, min(start + 255, strings.size)):
                bits = strings.bits[i * strings.words + w]
                every = (zero + bits) >> shifts
                own = (zero + (bits & own_loci[strings.lengths[i] * strings.words])) >> shifts
                all_low, own_low = all_low + (every & _EVERY_BYTE), own_low + (own & _EVERY_BYTE)
                all_high = all_high + (every >> 4 & _EVERY_BYTE)
                own_high = own_high + (own >> 4 & _EVERY_BYTE)
            store(counters, 0, all_low)
            store(counters, 4, all_high)
            store(counters, 8, own_low)
            store(counters, 12, own_high)
            for bit in range(min(64, loci - 64 * w)):
                ones[2 * (64 * w + bit)] += np.int64(counters[bit & 7]) >> (bit & 56) & 255
                ones[2 * (64 * w + bit) + 1] += (
                    np.int64(counters[8 + (bit & 7)]) >> (bit & 56) & 255
                )


@inline
def follow_gaps(strings: Strings, mixing: Mixing, by_length: Pointer, sums: Pointer) -> None:
    """Add one generation to the regression of each locus's gap D = T x_k - L_k X on its last.

    T and X are the shares that have the locus and that have a 1 there, and L_k and x_k the same
    for its shortest class. ``sums`` holds, by locus: ΣD(t)², ΣD(t)D(t+1), ΣD(t)²T(t), D and T.
    """
    _count_ones(strings, mixing)
    ones, reach, each = pointer(mixing.ones), strings.size, 1 / strings.size
    for locus in range(len(mixing.shortest)):
        reach -= by_length[locus]
        shortest = by_length[pointer(mixing.shortest)[locus]]
        gap = (reach * ones[2 * locus + 1] - shortest * ones[2 * locus]) * each * each
        row = offset(sums, GAP_SUMS * locus)
        row[SQUARES] += row[_LAST_GAP] * row[_LAST_GAP]
        row[PRODUCTS] += row[_LAST_GAP] * gap
        row[REACH] += row[_LAST_GAP] * row[_LAST_GAP] * row[_LAST_REACH]
        row[_LAST_GAP], row[_LAST_REACH] = gap, reach * each

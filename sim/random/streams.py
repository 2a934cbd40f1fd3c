"""Random streams: eight SFC64 generators side by side, read through a buffer.

A stream is an array of `STREAM_WORDS` 64-bit words. Kernels `seed` it and then read it with
`take`, `word`, `below` or `uniform`. A draw from 64 bits has each probability right to 2^-64.
"""

import hashlib
import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..jit import inline, subroutine
from ..simd.hints import never_inline, no_unroll, rarely
from ..simd.memory import Pointer, load, offset, store
from ..simd.vectors import lane_bits, recast, scale

GENERATORS = 8
_A, _B, _C, _COUNTER, _POSITION = (GENERATORS * i for i in range(5))
DRAWN_AHEAD = _POSITION + 1
"""The place of a count that `seed` clears, for a kernel that keeps draws for later."""
_BUFFER = _POSITION + GENERATORS
BUFFER_WORDS = 256
STREAM_WORDS = _BUFFER + BUFFER_WORDS

_GUIDE_BITS = 9
_GUIDES = 1 << _GUIDE_BITS


def stream_key(*identity: object) -> NDArray[np.uint64]:
    """Return the key of all replicates of one setting, from the ``repr`` of plain values."""
    digest = hashlib.shake_256(repr(identity).encode()).digest(8 * _COUNTER)
    return np.frombuffer(digest, "<u8").astype(np.uint64)


@subroutine
def seed(stream: Pointer, key: Pointer, replicate: int) -> None:
    """Start the stream of one replicate. The mixer is SplitMix64's, a bijection."""
    step = np.uint64(replicate) * np.uint64(0x9E3779B97F4A7C15)
    no_unroll()
    for i in range(_COUNTER):
        z = key[i] + step
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        stream[i] = z ^ (z >> np.uint64(31))
    for i in range(GENERATORS):
        stream[_COUNTER + i] = 1
    stream[_POSITION], stream[DRAWN_AHEAD] = STREAM_WORDS, 0


@inline
def _advance(stream: Pointer, place: int, counter: Any, a: Any, b: Any, c: Any) -> Any:
    output = a + b + counter
    store(stream, place, output)
    return b ^ (b >> 11), c + (c << 3), ((c << 24) | (c >> 40)) + output


@subroutine
def _refill(stream: Pointer) -> None:
    no_unroll()
    never_inline()
    low = load(stream, _A), load(stream, _B), load(stream, _C)
    high = load(stream, _A + 4), load(stream, _B + 4), load(stream, _C + 4)
    counter = load(stream, _COUNTER)
    for i in range(_BUFFER, STREAM_WORDS, GENERATORS):
        low, high = _advance(stream, i, counter, *low), _advance(stream, i + 4, counter, *high)
        counter = counter + 1
    for part in range(3):
        store(stream, part * GENERATORS, low[part])
        store(stream, part * GENERATORS + 4, high[part])
    store(stream, _COUNTER, counter)


@inline
def available(stream: Pointer, at_least: int) -> int:
    """Return how many words can be taken at once, after a refill if fewer than ``at_least``."""
    if rarely(np.int64(stream[_POSITION]) + at_least > STREAM_WORDS):
        _refill(stream)
        stream[_POSITION] = _BUFFER
    return STREAM_WORDS - np.int64(stream[_POSITION])  # type: ignore[return-value]


@inline
def peek(stream: Pointer) -> Pointer:
    """Return the `available` words. Those that are used must be passed with `skip`."""
    return offset(stream, stream[_POSITION])


@inline
def skip(stream: Pointer, count: int) -> None:
    """Move past words that have been used."""
    stream[_POSITION] += np.uint64(count)


@inline
def take(stream: Pointer, count: int) -> Pointer:
    """Draw ``count`` <= `BUFFER_WORDS` random words, which are valid until the next draw."""
    available(stream, count)
    words = peek(stream)
    skip(stream, count)
    return words


@inline
def word(stream: Pointer) -> np.uint64:
    """Draw one random word."""
    return take(stream, 1)[0]  # type: ignore[no-any-return]


@inline
def below(stream: Pointer, n: int) -> int:
    """Draw uniformly from 0..n-1."""
    return scale(word(stream), n)  # type: ignore[no-any-return]


@inline
def scale_lanes(words: Any, n: int) -> tuple[Any, Any]:
    """Apply `scale` with n < 2^32 to a vector of words. Return the whole parts and the rest."""
    low = (words & 0xFFFFFFFF) * (n & 0xFFFFFFFF)
    high = (words >> 32) * (n & 0xFFFFFFFF) + (low >> 32)
    return high >> 32, high << 32 | low & 0xFFFFFFFF


@inline
def eight_below(stream: Pointer, n: int) -> tuple[Any, Any]:
    """Draw two vectors of 64-bit numbers, exactly uniform on 0..n-1 by Lemire's method."""
    no_unroll()
    n &= 0xFFFFFFFF
    while True:
        random = load(take(stream, 4), 0)
        rest = recast(random, np.uint32) * n
        if not (rarely(lane_bits(rest < n) != 0) and lane_bits(rest < (1 << 32) % n)):
            return (random & 0xFFFFFFFF) * n >> 32, (random >> 32) * n >> 32


@inline
def eight_gaps(stream: Pointer, n: int, limit: np.uint64) -> tuple[Any, Any]:
    """Draw two vectors, each lane uniform on 1..n-1 with the chance of ``limit``, and else 0."""
    first, second = eight_below(stream, n - 1)
    first, second = first + 1, second + 1
    if ~limit:
        random = take(stream, 8)
        first, second = first & (load(random, 0) < limit), second & (load(random, 4) < limit)
    return first, second


@inline
def uniform(stream: Pointer) -> float:
    """Draw uniformly from [0, 1)."""
    return np.int64(word(stream) >> np.uint64(11)) * 2.0**-53


@inline
def biased_bits(stream: Pointer, wanted: np.uint64, chance: np.uint64) -> np.uint64:
    """Draw a word in which each ``wanted`` bit is 1 with probability ``chance`` / 2^64.

    Each bit compares its own uniform number with ``chance``, one binary digit at a time.
    """
    ones = np.uint64(0)
    while wanted and chance:
        digits = word(stream)
        if chance >> np.uint64(63):
            ones |= wanted & ~digits
            wanted &= digits
        else:
            wanted &= ~digits
        chance <<= np.uint64(1)
    return ones


def chance_limit(chance: float) -> np.uint64:
    """Return the limit that a random word stays within with this chance."""
    return np.uint64(max(int(float(chance) * 2**64) - 1, 0))


@lru_cache(64)
def poisson_table(mean: float) -> NDArray[np.uint64]:
    """Return what `poisson` needs to invert the distribution, out to tails below 2^-64.

    The table holds the smallest count, an index into the rest for each leading few bits of a
    word, and for each count the chance of exceeding it.
    """
    mode, reach = int(mean), int(10 * math.sqrt(mean)) + 25
    least = max(mode - reach, 0)
    fewer = np.cumprod(np.arange(mode, least, -1) / mean)
    more = np.cumprod(mean / np.arange(mode + 1, mode + reach))
    # Summing from the top keeps a tiny chance of any event accurate.
    tails = np.cumsum(np.concatenate([more[::-1], [1.0], fewer]))[::-1]
    exceed = np.minimum(np.append(tails[1:], 0) / tails[0], 1 - 2.0**-53)
    limits = (exceed * 2.0**64).astype(np.uint64)
    largest_words = ~(np.arange(_GUIDES, dtype=np.uint64)[::-1] << np.uint64(64 - _GUIDE_BITS))
    guides = len(limits) - np.searchsorted(limits[::-1], largest_words, side="right")
    return np.concatenate([[least], guides, limits], dtype=np.uint64, casting="unsafe")


@inline
def poisson(stream: Pointer, table: Pointer) -> int:
    """Draw a Poisson number, with the mean of a `poisson_table`."""
    random = word(stream)
    index = np.int64(table[1 + np.int64(random >> np.uint64(64 - _GUIDE_BITS))])
    while rarely(random < table[1 + _GUIDES + index]):
        index += 1
    return np.int64(table[0]) + index  # type: ignore[return-value]

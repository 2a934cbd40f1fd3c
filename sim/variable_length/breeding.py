"""One generation of the variable-length GA: selection, crossover, mutation."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit import inline, subroutine
from ..mutation import MutationDraws, is_dense, plan_mutation, toggle_rate
from ..random.streams import (
    BUFFER_WORDS,
    available,
    biased_bits,
    chance_limit,
    eight_below,
    peek,
    poisson,
    skip,
    take,
)
from ..selection.proportional import SLACK
from ..selection.real_weights import Sampler, new_sampler, select_by_weight
from ..simd.memory import Pointer, load, offset, pointer, pointers, store
from ..simd.vectors import lanes, scale
from .strings import Strings, leading

MAX_M = 10**7

# These were chosen for speed, but they decide how the random stream is read.
_BURST = BUFFER_WORDS // 4  # individuals served by one look at the stream
_MOST_TOGGLES_PER_WORD = 6  # beyond this, drawing whole words of flips is cheaper


class Breeding(NamedTuple):
    """The numbers that stay fixed during a run, and scratch space."""

    flat: bool
    crosses: bool
    cross_limit: np.uint64
    """A child is crossed if a random word is at most this."""
    uniform: bool
    mutates: bool
    longest: int
    mutation: MutationDraws
    picks: NDArray[np.uint32]
    sampler: Sampler


def prepare(M: int, longest: int, p_c: float, p_m: float, uniform: bool, flat: bool) -> Breeding:
    """Return what `breed` needs for M strings of up to ``longest`` bits."""
    rate = toggle_rate(p_m)
    dense = is_dense(rate, longest, _MOST_TOGGLES_PER_WORD)
    return Breeding(
        flat,
        crosses=p_c > 0,
        cross_limit=chance_limit(p_c),
        uniform=uniform,
        mutates=p_m > 0,
        longest=longest,
        mutation=plan_mutation(p_m, rate, dense, longest, M),
        picks=np.empty(2 * M + SLACK, np.uint32),
        sampler=new_sampler(M, 2 * M),
    )


@inline
def _pick_parents(
    stream: Pointer, breeding: Breeding, fitness: Pointer, total: float, M: int, wanted: int
) -> None:
    """Draw independent picks, exactly in proportion to fitness."""
    picks = pointer(breeding.picks)
    if breeding.flat:
        for i in range(0, wanted, 8):
            first, second = eight_below(stream, M)
            store(picks, i, first | second << 32)
    else:
        select_by_weight(stream, pointers(breeding.sampler), fitness, M, total, picks, wanted)


@inline
def _spare_uncrossed(stream: Pointer, picks: Pointer, M: int, limit: np.uint64) -> None:
    """Set the donor of each uncrossed child to its base, so that crossover needs no branch."""
    start = 0
    while start < M:
        count = min(available(stream, 1), M - start)
        random, bases, donors = take(stream, count), offset(picks, start), offset(picks, M + start)
        for i in range(count):
            base, donor = bases[i], donors[i]
            donors[i] = donor ^ (donor ^ base) * np.uint32(random[i] > limit)
        start += count


@inline
def _cross_one_word(
    stream: Pointer, parents: Strings, children: Strings, picks: Pointer, uniform: bool
) -> None:
    M, start = parents.size, 0
    while start < M:
        count = min(available(stream, 1), M - start)
        random = take(stream, count)
        for i in range(count):
            base, donor = picks[start + i], picks[M + start + i]
            length, bits = parents.lengths[base], parents.bits[base]
            common: Any = np.int64(min(length, parents.lengths[donor]))
            mask = leading(common) & random[i] if uniform else leading(scale(random[i], common + 1))
            children.bits[start + i] = bits ^ (bits ^ parents.bits[donor]) & mask
            children.lengths[start + i] = length
        start += count


@subroutine
def _cross_many_words(
    stream: Pointer, parents: Strings, children: Strings, picks: Pointer, uniform: bool
) -> None:
    M, words = parents.size, parents.words
    for i in range(M):
        base, donor = picks[i], picks[M + i]
        child = offset(children.bits, i * words)
        own, other = offset(parents.bits, base * words), offset(parents.bits, donor * words)
        children.lengths[i] = parents.lengths[base]
        common: Any = np.int64(min(parents.lengths[base], parents.lengths[donor]))
        available(stream, words)
        random = peek(stream)
        reach = common if uniform else scale(random[0], common + 1)
        whole, partial = reach >> 6, leading(reach & 63)
        for w in range(0, words, 4):
            index, bits = lanes(own) + w, load(own, w)
            mask = (index < whole) | (index < whole + 1) & partial
            if uniform:
                mask = mask & load(random, w)
            store(child, w, bits ^ (bits ^ load(other, w)) & mask)
        skip(stream, (reach + 63) >> 6 if uniform else 1)  # words beyond the reach had no effect


@subroutine
def _copy(parents: Strings, children: Strings, picks: Pointer) -> None:
    words = parents.words
    for i in range(parents.size):
        parent = picks[i]
        children.lengths[i] = parents.lengths[parent]
        if words == 1:
            children.bits[i] = parents.bits[parent]
        else:
            for w in range(0, words, 4):
                store(children.bits, i * words + w, load(parents.bits, parent * words + w))


@inline
def _toggle_bits(stream: Pointer, strings: Strings, longest: int, toggles: int) -> None:
    """Toggle sites as if every string were the longest. Those beyond a string's end miss."""
    for start in range(0, toggles, _BURST):
        count = min(_BURST, toggles - start)
        random = take(stream, count)
        for i in range(count):
            individual = scale(random[i], strings.size)
            bit = scale(random[i] * np.uint64(strings.size), longest)
            hit = np.uint64(bit < strings.lengths[individual])
            strings.bits[individual * strings.words + (bit >> 6)] ^= hit << np.uint64(bit & 63)


@subroutine
def _mutate_every_word(stream: Pointer, strings: Strings, keep_chance: np.uint64) -> None:
    for i in range(strings.size):
        length: Any = np.int64(strings.lengths[i])
        for w in range((length + 63) >> 6):
            used = leading(min(length - 64 * w, 64))
            strings.bits[i * strings.words + w] ^= used ^ biased_bits(stream, used, keep_chance)


@inline
def breed(
    stream: Pointer,
    breeding: Breeding,
    parents: Strings,
    fitness: Pointer,
    total: float,
    children: Strings,
) -> None:
    """Make each child from its own base and donor. ``total`` is the sum of ``fitness``."""
    M, picks, limit = parents.size, pointer(breeding.picks), breeding.cross_limit
    _pick_parents(stream, breeding, fitness, total, M, 2 * M if breeding.crosses else M)
    if breeding.crosses and ~limit:
        _spare_uncrossed(stream, picks, M, limit)
    if not breeding.crosses:
        _copy(parents, children, picks)
    elif parents.words == 1:
        _cross_one_word(stream, parents, children, picks, breeding.uniform)
    else:
        _cross_many_words(stream, parents, children, picks, breeding.uniform)
    if breeding.mutation.dense:
        _mutate_every_word(stream, children, breeding.mutation.keep_chance)
    elif breeding.mutates:
        toggles = poisson(stream, pointer(breeding.mutation.counts))
        _toggle_bits(stream, children, breeding.longest, toggles)

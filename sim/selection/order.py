"""The first strings of a population in order of fitness, for truncation and for an elite.

A list of entries holds the children of the last generation, and then its survivors. Among equals,
children come first in the order, and the rest of it is random. Nothing is sorted: all above some
class are taken, and a random few of that class.
"""

from ..jit import inline, subroutine
from ..random.streams import BUFFER_WORDS, take
from ..simd.hints import never_inline, no_unroll
from ..simd.memory import Pointer, load, offset, store
from ..simd.vectors import lane_bits, popcount, scale, signed
from .proportional import LANES, count_at_least, packed


@inline
def _last_class(
    entries: Pointer, size: int, shift: int, best: int, wanted: int, guess: int
) -> tuple[int, int]:
    """Return the class of the last string that is wanted, and the number of strings above it."""
    no_unroll()
    low, high, above, stride = 0, best + 1, 0, 1
    while high - low > 1:
        if not low < guess < high:
            guess = (low + high) >> 1
        count = count_at_least(entries, size, shift, guess)
        if count >= wanted:
            low, guess = guess, guess + stride
        else:
            high, above, guess = guess, count, guess - stride
        stride *= 2
    return low, above


@inline
def _separate(
    entries: Pointer, size: int, shift: int, last: int, above: Pointer, tied: Pointer
) -> tuple[int, int]:
    """Copy the entries above a class, and those in it, in their order. Return their numbers."""
    no_unroll()
    in_above = in_tied = 0
    for i in range(0, size, LANES):
        some, present = load(entries, i), (1 << min(size - i, LANES)) - 1
        equal = lane_bits(some >> shift == last) & present
        higher = ~lane_bits(some >> shift < last + 1) & present
        store(above, in_above, packed(some, higher))
        store(tied, in_tied, packed(some, equal))
        in_above, in_tied = in_above + popcount(higher), in_tied + popcount(equal)
    return in_above, in_tied


@inline
def _random_subset(stream: Pointer, entries: Pointer, size: int, wanted: int) -> Pointer:
    """Shuffle until ``wanted`` uniformly chosen entries lie in a row, and return the first."""
    no_unroll()
    left, end = size, max(wanted, size - wanted)
    while left > end:
        count = min(left - end, BUFFER_WORDS // 4)
        random = take(stream, count)
        for i in range(count):
            place, left = scale(random[i], left), left - 1
            entries[place], entries[left] = entries[left], entries[place]
    return offset(entries, 0 if wanted == end else end)


@inline
def copy_entries(source: Pointer, count: int, target: Pointer) -> None:
    """Copy ``count`` entries, and up to 7 more."""
    no_unroll()
    for i in range(0, count, LANES):
        store(target, i, load(source, i))


@subroutine
def take_first(
    stream: Pointer,
    entries: Pointer,
    size: int,
    children: int,
    shift: int,
    best: int,
    related: bool,
    out: Pointer,
    wanted: int,
    scratch: Pointer,
    guess: Pointer,
) -> int:
    """Write the ``wanted`` fittest entries to ``out``, and return how many are children.

    These come first in ``out``. Unless neighbours are ``related`` by crossover, children are
    independent draws, so that the order in which they lie is already a fresh random one.
    ``guess[0]`` remembers the last class taken, which only shortens the search for it.
    """
    no_unroll()
    never_inline()
    last, above = _last_class(entries, size, shift, best, wanted, min(signed(guess[0]), best))
    guess[0], missing, written, taken_children = last, wanted - above, 0, 0
    for group in range(1 + (children < size)):
        start, count = (children, size - children) if group else (0, children)
        target = offset(out, written)
        higher, tied = _separate(offset(entries, start), count, shift, last, target, scratch)
        taken = min(tied, missing)
        chosen = _random_subset(stream, scratch, tied, taken) if group or related else scratch
        copy_entries(chosen, taken, offset(target, higher))
        missing, written = missing - taken, written + higher + taken
        taken_children = taken_children if group else written
    return taken_children

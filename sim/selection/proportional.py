"""Exact proportional selection with integer weights.

An *entry* is a 32-bit number: a weight, shifted left by ``shift`` bits, above a payload that
the caller chooses. Selection copies entries. Every array of entries needs `SLACK` elements of
room beyond its last.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..jit import inline, inline_only, subroutine
from ..random.streams import take
from ..simd.hints import never_inline, no_unroll
from ..simd.memory import Pointer, gather_scaled, halves, load, offset, pointer, store
from ..simd.vectors import lane_bits, lane_max, lane_sum, lanes, maximum, permute, popcount, signed

LANES = 8
SLACK = 2 * LANES
# The scratch space begins with the last result of a division, and the numbers that it holds for.
_LAST_TOP, _LAST_SIZE, _UNIT, _FLOOR, _PIECES = range(5)
_POOR_ACCEPTANCE = 5
"""Proposals per pick, beyond which heavy entries are split. It decides how a stream is read."""

# Row b lists the lanes whose bits are set in b.
_SET_LANES = np.array(
    [sorted(range(LANES), key=lambda lane: not bits >> lane & 1) for bits in range(1 << LANES)],
    np.uint32,
).ravel()


def new_scratch(size: int) -> NDArray[np.uint32]:
    """Return the scratch space that `select` needs for up to this many entries."""
    return np.zeros(_PIECES + 2 * size + SLACK, np.uint32)


@inline
def census(entries: Pointer, size: int, shift: int) -> tuple[int, int]:
    """Return the sum of the weights, which must be below 2^32, and the largest."""
    no_unroll()
    last = (size - 1) & -LANES
    top = load(entries, last) & (lanes(entries) < size - last)
    total = top >> shift
    for i in range(0, last, LANES):
        some = load(entries, i)
        total, top = total + (some >> shift), maximum(top, some)
    return lane_sum(total), lane_max(top) >> shift


@inline
def count_at_least(entries: Pointer, size: int, shift: int, weight: int) -> int:
    """Count the entries with this weight or more."""
    no_unroll()
    last, too_light = (size - 1) & -LANES, weight << shift
    lighter = (load(entries, last) < too_light) & (lanes(entries) < size - last)
    for i in range(0, last, LANES):
        lighter = lighter + (load(entries, i) < too_light)
    return size - (-lane_sum(lighter) & 0xFFFFFFFF)  # type: ignore[no-any-return]


@inline
def all_equal(entries: Pointer, size: int) -> bool:
    """Return whether all entries are the same, payload included."""
    no_unroll()
    last, first = (size - 1) & -LANES, entries[0]
    different = (load(entries, last) ^ first) & (lanes(entries) < size - last)
    for i in range(0, last, LANES):
        different = different | load(entries, i) ^ first
    return lane_bits(different == 0) == 0xFF  # type: ignore[no-any-return]


@inline
def packed(entries: Any, wanted: int) -> Any:
    """Return a vector that begins with the lanes whose bits are set in ``wanted``, in order."""
    return permute(entries, load(pointer(_SET_LANES), wanted * LANES))


@inline
def _propose(
    random: Pointer, entries: Pointer, size: int, shift: int, unit: int, floor: int
) -> tuple[Any, int]:
    """Propose eight entries. Return a vector that begins with those accepted, and their number.

    A random 32-bit r times ``size`` proposes by its high half. The low halves of the r that
    propose one entry are ``size`` apart, so exactly c of them lie below c · size, whichever
    the entry. The test on the low half is therefore free of any rounding bias.
    """
    proposed = gather_scaled(entries, random, size)
    accepted = lane_bits(load(random, 0) * size < (proposed >> shift) * unit + floor)
    return packed(proposed, accepted), popcount(accepted)


@subroutine
def _accept(
    stream: Pointer,
    entries: Pointer,
    size: int,
    shift: int,
    top: int,
    out: Pointer,
    picks: int,
    memo: Pointer,
) -> None:
    """Propose entries uniformly, and keep each in proportion to its weight."""
    no_unroll()
    never_inline()
    if memo[_LAST_TOP] != top or memo[_LAST_SIZE] != size:
        unit = signed(np.uint32(0xFFFFFFFF) // np.uint32(size * max(top, 1))) * size
        memo[_LAST_TOP], memo[_LAST_SIZE] = top, size
        memo[_UNIT], memo[_FLOOR] = unit, 0 if top else unit
    unit, floor = signed(memo[_UNIT]), signed(memo[_FLOOR])
    a = b = lanes(entries)
    at_a = at_b = kept = 0
    while True:
        random = halves(take(stream, LANES))
        next_a, in_a = _propose(random, entries, size, shift, unit, floor)
        next_b, in_b = _propose(offset(random, LANES), entries, size, shift, unit, floor)
        # Stored a turn late: some CPUs hold back all loads until a store's address is known.
        store(out, at_a, a)
        store(out, at_b, b)
        a, b, at_a, at_b = next_a, next_b, kept, kept + in_a
        kept = at_b + in_b
        if kept >= picks:
            break
    store(out, at_a, a)
    store(out, at_b, b)


@subroutine
def _select_uneven(
    stream: Pointer,
    entries: Pointer,
    size: int,
    shift: int,
    total: int,
    out: Pointer,
    picks: int,
    scratch: Pointer,
) -> None:
    """Cut entries into pieces no heavier than the mean, so that half are accepted or more."""
    no_unroll()
    never_inline()
    heaviest = (total + size - 1) // size
    pieces, count = offset(scratch, _PIECES), 0
    for i in range(size):
        weight = signed(entries[i]) >> shift
        while weight > heaviest:
            pieces[count] = heaviest << shift | i
            count, weight = count + 1, weight - heaviest
        pieces[count] = weight << shift | i
        count += weight > 0
    _accept(stream, pieces, count, shift, heaviest, out, picks, scratch)
    for i in range(picks):
        out[i] = entries[out[i] & ((1 << shift) - 1)]


@inline_only
def select(
    stream: Pointer,
    entries: Pointer,
    size: int,
    shift: int,
    total: int,
    top: int,
    out: Pointer,
    picks: int,
    scratch: Pointer,
) -> None:
    """Fill ``out`` with independent picks from ``entries``, in proportion to their weights.

    ``total`` and ``top`` come from `census`. If every weight is 0 the picks are uniform.
    ``size`` may not exceed 2^shift, nor ``size * top`` 2^30.
    """
    no_unroll()
    if size * top > _POOR_ACCEPTANCE * total:
        _select_uneven(stream, entries, size, shift, total, out, picks, scratch)
    else:
        _accept(stream, entries, size, shift, top, out, picks, scratch)

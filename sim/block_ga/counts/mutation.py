"""Children as independent draws from the weighted parents, each of them mutated.

A string gets a Poisson number of *hits*, each on a uniform bit, which is exact at the rates of
`new_mutation`. The law of a child is worked out hit by hit, as the expected number of children of
each type. Where few are expected to take a further hit, those few are drawn and followed one by
one. The others come from one multinomial draw, so nothing is rounded or left out.
"""

import math
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...jit import inline, subroutine
from ...random.binomial import binomial
from ...random.multivariate import categorical, multinomial
from ...random.streams import below, uniform
from ...simd.hints import never_inline, no_unroll
from ...simd.memory import Pointer
from ..setting import Setting
from .genotypes import Genotypes
from .sparse import SparseVector, add, new_sparse_vector, take_out

Reals = NDArray[np.float64]
_LEAST_CORRELATION = Fraction(1, 2**64)


class HitMutation(NamedTuple):
    """The law of mutation and scratch space, in arrays for Python and pointers for a kernel."""

    inverts: bool
    """Whether every bit is flipped before the hits, as it must be if q + q_back is above 1."""
    flips: tuple[float, float]
    """The chance that a hit flips a 1, and that it flips a 0."""
    stops: Any
    """By the hits so far: the chance of no further hit."""
    goes_on: Any
    """By the hits so far: the chance of a further hit."""
    few: Any
    """By the hits so far: below this many expected children, they are followed one by one.

    It is lower while many hits are to come. Chosen for speed, it decides how a stream is read.
    """
    parents: SparseVector
    """The weight of each type as a parent, in expected children."""
    moved: SparseVector
    finished: SparseVector
    children: SparseVector
    # Scratch space for the multinomial draw.
    weights: Any
    sums: Any
    drawn: Any


def hit_law(setting: Setting) -> tuple[bool, tuple[float, float], float]:
    """Return `HitMutation.inverts`, `HitMutation.flips` and the mean number of hits in a string.

    A bit that turns at the rates a and b ends as it must if a : b is q : q_back, and exp(-a - b)
    is 1 - q - q_back, the correlation of its value with its parent's.
    """
    down, up = Fraction(float(setting.q)), Fraction(setting.back_rate)
    if inverts := down + up > 1:
        down, up = 1 - up, 1 - down
    if not (most := max(down, up)):
        return inverts, (1.0, 1.0), 0.0
    correlation = max(1 - down - up, _LEAST_CORRELATION)
    with localcontext(prec=30 - math.floor(math.log10(most))):  # the same digits on every machine
        rate = -float((Decimal(correlation.numerator) / correlation.denominator).ln())
    hits = setting.L * rate * float(most / (down + up))
    return inverts, (float(down / most), float(up / most)), hits


def _hazards(mean: float) -> tuple[Reals, Reals, Reals]:
    """Return `HitMutation.stops`, `goes_on` and `few`, out to a tail below 1e-40."""
    mode, reach = int(mean), int(14 * math.sqrt(mean)) + 50
    fewer = np.cumprod(np.arange(mode, 0, -1) / mean)
    more = np.cumprod(mean / np.arange(mode + 1, mode + reach))
    chances = np.concatenate([fewer[::-1], [1.0], more[more > 0]])
    tails = np.cumsum(chances[::-1])[::-1]
    to_come = np.maximum(mean - np.arange(len(tails)), 1)
    return chances / tails, np.append(tails[1:], 0) / tails, 1 / np.sqrt(to_come)


def new_mutation(setting: Setting, types: int) -> HitMutation:
    """Return the mutation of a setting, with scratch space for one thread."""
    inverts, flips, hits = hit_law(setting)
    a, b, c, d = (new_sparse_vector(types) for _ in range(4))
    scratch = np.empty(types), np.empty(types), np.empty(types, np.int64)
    return HitMutation(inverts, flips, *_hazards(hits), a, b, c, d, *scratch)


@inline
def _spread(
    table: Genotypes,
    flips: tuple[float, float],
    kind: int,
    amount: float,
    out: SparseVector,
    size: int,
) -> int:
    """Add what one hit makes of an amount of a type to ``out``, and return its new length."""
    no_unroll()
    per_site, ones = amount / table.L, 0
    down, up = per_site * flips[0], per_site * flips[1]
    for move in range(kind * table.moves, (kind + 1) * table.moves, 2):
        size = add(out, size, table.neighbours[move], table.sites[move] * down)
        size = add(out, size, table.neighbours[move + 1], table.sites[move + 1] * up)
        ones += table.sites[move]
    unchanged = ones * (1 - flips[0]) + (table.L - ones) * (1 - flips[1])
    return add(out, size, kind, unchanged * per_site)


@inline
def _follow(stream: Pointer, table: Genotypes, mutation: HitMutation, kind: int, hits: int) -> int:
    """Return the final type of a string that has had ``hits`` hits, and gets at least one more."""
    no_unroll()
    while True:
        site, move = below(stream, table.L), kind * table.moves
        while site >= table.sites[move]:
            site, move = site - table.sites[move], move + 1
        flips = mutation.flips[1] if move & 1 else mutation.flips[0]
        if flips == 1 or uniform(stream) < flips:
            kind = table.neighbours[move]
        hits += 1
        if uniform(stream) >= mutation.goes_on[hits]:
            return kind


@subroutine
def draw_children(
    stream: Pointer, table: Genotypes, mutation: HitMutation, size: int, n: int
) -> int:
    """Draw n ``mutation.children`` from the ``size`` types of ``mutation.parents``.

    Return the number of their types. After each hit, the children that are yet to be drawn are
    independent draws from the amounts that have finished and those that get a further hit.
    """
    no_unroll()
    never_inline()
    current, moved, children = mutation.parents, mutation.moved, mutation.children
    hits = finished = born = 0
    finished_amount = 0.0
    while size:
        stops, goes_on, few = mutation.stops[hits], mutation.goes_on[hits], mutation.few[hits]
        rare, common, next_size = 0.0, 0.0, 0
        for place in range(size):
            kind, amount = take_out(current, place)
            finished = add(mutation.finished, finished, kind, amount * stops)
            finished_amount, moving = finished_amount + amount * stops, amount * goes_on
            if moving < few:
                rare += moving
            else:
                common += moving
                next_size = _spread(table, mutation.flips, kind, moving, moved, next_size)
            mutation.sums[place] = rare
        singly = binomial(stream, n, rare, finished_amount + common) if rare else 0
        for _ in range(singly):
            kind = current.listed[categorical(stream, mutation.sums, size)]
            born = add(children, born, _follow(stream, table, mutation, kind, hits), 1.0)
        current, moved, size, hits, n = moved, current, next_size, hits + 1, n - singly
    for place in range(finished):
        mutation.weights[place] = take_out(mutation.finished, place)[1]
    if n:
        multinomial(stream, n, mutation.weights, finished, mutation.drawn, mutation.sums)
        for place in range(finished):
            kind = mutation.finished.listed[place]
            born = add(children, born, kind, float(mutation.drawn[place]))
    return born

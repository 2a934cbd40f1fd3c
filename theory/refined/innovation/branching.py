"""The chance that one unaligned block has not yet founded the next epoch.

The top class descends from one *trunk* lineage, on which the block's number of zeros d is a random
walk. The trunk sheds side branches, which walk on by themselves. ``success[d]`` is the chance that
a branch founds a lineage that reaches its quorum by a given deadline, and ``spared`` is the chance
that none of them does. Index 0 stands for d = 1. Both are solved backwards from the deadline.
The walk takes no step longer than ``band``.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...royal_road.parameters import Floats
from ..counting import block_mutation
from ..jit import compiled_allocating, inline
from ..maps.batch import contiguous

# Implicit steps between two deadlines; more of them move a mean duration by about 1%.
SUBSTEPS = 8
SMALL_HAZARD = 0.05
RARE_STEPS = 5e-4
SIDE_BY_SIDE = 64


class Walks(NamedTuple):
    """The walk of an unaligned block, with a row for each case."""

    moves: Floats
    """Q[row, d, d']: its generator, whose own rows sum to 0."""
    band: NDArray[np.intp]
    """Its longest step."""
    aligns: Floats
    """The chance that a block with d zeros is aligned in one generation."""


def block_walks(K: int, q: Floats) -> Walks:
    """Return the walks at these mutation rates."""
    mutation = block_mutation(K, q)
    # Steps of j + 1 flips carry about (Kq)^j / j! as much of the walk as single flips do.
    band = 1 + np.sum(np.cumprod(K * q[:, None] / np.arange(1, K), axis=1) > RARE_STEPS, axis=1)
    steps = np.abs(np.arange(K) - np.arange(K)[:, None])
    moves = mutation[:, 1:, 1:] * ((steps > 0) & (steps <= band[:, None, None]))
    return Walks(moves - np.eye(K) * moves.sum(2, keepdims=True), band, mutation[:, 1:, 0].copy())


def at_rest(
    walks: Walks,
    size: Floats,
    exchange: Floats,
    takeover: Floats,
    delay: Floats,
    rate: Floats,
    waits: Floats,
) -> tuple[Floats, Floats]:
    """Return ``success[row, j, d]`` and ``spared[row, j, d, d']``, ``waits[row, j]`` ahead.

    The top class has a constant ``size``; d' is the trunk's state when the founder is born. With
    Q the walk, a its chance to align, and φ(τ) = takeover / (1 + delay exp(-rate τ)),

        dv/dτ = Qv + a (φ + exchange v_1 - v) - v / size - v² / 2,     dU/dτ = (Q - diag v) U.
    """
    K, aligns = walks.aligns.shape[1], walks.aligns.T
    linear = walks.moves - np.eye(K) * (aligns + 1 / size).T[:, None]
    linear[:, :, 0] += (aligns * exchange).T * (np.arange(K) <= walks.band[:, None])
    terms = walks.moves, linear, (aligns * takeover).T, delay, rate, waits
    success, spared = np.empty((*waits.shape, K)), np.empty((*waits.shape, K, K))
    for first in range(0, len(waits), SIDE_BY_SIDE):
        rows = slice(first, first + SIDE_BY_SIDE)
        columns = (contiguous(np.moveaxis(term[rows], 0, -1)) for term in terms)
        _at_rest(walks.band[rows].max(), success[rows], spared[rows], *columns)
    return success, spared


@compiled_allocating
def _at_rest(
    band: int,
    success: Floats,
    spared: Floats,
    walk: Floats,
    linear: Floats,
    founds: Floats,
    delay: Floats,
    rate: Floats,
    waits: Floats,
) -> None:
    """Take the implicit steps. The case c is the last axis, so that its loops vectorise."""
    K, cases = founds.shape
    v, U, system = np.zeros((K, 1, cases)), np.zeros((K, K, cases)), np.zeros((K, K, cases))
    step, in_time = np.empty(cases), np.empty(cases)
    for d in range(K):
        for c in range(cases):
            U[d, d, c] = 1.0
    for j in range(len(waits)):
        for substep in range(SUBSTEPS):
            for c in range(cases):
                start = waits[j - 1, c] if j else 0.0
                step[c] = (waits[j, c] - start) / SUBSTEPS
                growth = rate[c] * (start + (substep + 0.5) * step[c])
                in_time[c] = 1 / (1 + delay[c] * np.exp(-growth)) if growth < 700 else 1.0
            for d in range(K):
                for e in range(max(d - band, 0), min(d + band + 1, K)):
                    for c in range(cases):
                        system[d, e, c] = -step[c] * linear[d, e, c]
                for c in range(cases):
                    system[d, d, c] += 1 + step[c] * v[d, 0, c]
                    v[d, 0, c] += step[c] * (founds[d, c] * in_time[c] + v[d, 0, c] ** 2 / 2)
            _solve(system, band, v)
            for d in range(K):
                for e in range(max(d - band, 0), min(d + band + 1, K)):
                    for c in range(cases):
                        system[d, e, c] = -step[c] * walk[d, e, c] * in_time[c]
                for c in range(cases):
                    system[d, d, c] += 1 + step[c] * v[d, 0, c]
            _solve(system, band, U)
        for c in range(cases):
            for d in range(K):
                success[c, j, d] = v[d, 0, c]
                for e in range(K):
                    spared[c, j, d, e] = U[d, e, c]


@inline
def _solve(system: Floats, band: int, right: Floats) -> None:
    """Gaussian elimination in place, within the band. The diagonal dominates: no pivoting."""
    K, columns, cases = right.shape
    for pivot in range(K):
        scale, end = system[pivot, pivot], min(pivot + band + 1, K)
        for c in range(cases):
            scale[c] = 1 / scale[c]
        for column in range(pivot + 1, end):
            _multiply(system[pivot, column], scale)
        for column in range(columns):
            _multiply(right[pivot, column], scale)
        for row in range(pivot + 1, end):
            for column in range(pivot + 1, end):
                _subtract(system[row, column], system[row, pivot], system[pivot, column])
            for column in range(columns):
                _subtract(right[row, column], system[row, pivot], right[pivot, column])
    for pivot in range(K - 1, 0, -1):
        for row in range(max(pivot - band, 0), pivot):
            for column in range(columns):
                _subtract(right[row, column], system[row, pivot], right[pivot, column])


@inline
def _multiply(values: Floats, factors: Floats) -> None:
    for c in range(len(values)):
        values[c] *= factors[c]


@inline
def _subtract(values: Floats, factors: Floats, others: Floats) -> None:
    for c in range(len(values)):
        values[c] -= factors[c] * others[c]


@compiled_allocating
def through_spread(
    walk: Floats,
    band: int,
    aligns: Floats,
    exchange: float,
    growth: Floats,
    shed: Floats,
    strangers: Floats,
    takeover: Floats,
    in_time: Floats,
    prior: Floats,
    success: Floats,
    trunk: Floats,
) -> None:
    """Carry ``success[d, j]`` back through the growth of the top class, then the trunk forwards.

    In generation s a branch has ``growth[s]`` children. The trunk adds ``shed[s]`` more, and
    unrelated strings, whose blocks follow ``prior``, add ``strangers[s]``. A child that aligns the
    block succeeds by deadline j with chance ``takeover[s] * in_time[s, j]``. ``trunk[d, j]``
    starts as ``prior``, and becomes the chance that no branch born so far succeeds, and that the
    trunk is at d. The deadline is the last axis so that its loops vectorise.
    """
    K, generations, deadlines = len(aligns), len(growth), in_time.shape[1]
    child, moved = np.zeros((generations, K, deadlines)), np.zeros((K, deadlines))
    for s in range(generations - 1, -1, -1):
        for d in range(K):
            aligning, founds, bred = aligns[d], takeover[s], child[s, d]
            for j in range(deadlines):
                aligned = founds * in_time[s, j] + exchange * success[0, j]
                bred[j] = success[d, j] + aligning * (aligned - success[d, j])
            for e in range(max(d - band, 0), min(d + band + 1, K)):
                step = walk[d, e]
                for j in range(deadlines):
                    bred[j] += step * success[e, j]
        children = growth[s]
        for d in range(K):
            for j in range(deadlines):
                mean = min(children * child[s, d, j], 2.0)
                success[d, j] = mean / (1 + mean / 2)
    unrelated = np.zeros(deadlines)
    for s in range(generations):
        for d in range(K):
            branches, others, bred = shed[s], strangers[s] * prior[d], child[s, d]
            # Most hazards are tiny, and the exponential is the slowest step.
            large = False
            for j in range(deadlines):
                hazard = branches * bred[j]
                large |= hazard > SMALL_HAZARD
                series = 1 - hazard * (1 - hazard / 2 * (1 - hazard / 3))
                trunk[d, j] *= 1.0 if hazard > SMALL_HAZARD else series
                unrelated[j] += others * bred[j]
                moved[d, j] = 0.0
            for j in range(deadlines if large else 0):
                if branches * bred[j] > SMALL_HAZARD:
                    trunk[d, j] *= np.exp(-branches * bred[j])
        for d in range(K):
            for e in range(max(d - band, 0), min(d + band + 1, K)):
                step = walk[d, e]
                for j in range(deadlines):
                    moved[e, j] += step * trunk[d, j]
        for d in range(K):
            for j in range(deadlines):
                trunk[d, j] += moved[d, j] * in_time[s, j]
    for j in range(deadlines):
        spared = np.exp(-unrelated[j])
        for d in range(K):
            trunk[d, j] *= spared

"""The infinite population from a random start, and the first generations of a finite one."""

from typing import NamedTuple

import numpy as np

from ..royal_road.operators import mutation_matrix, random_shares
from ..royal_road.parameters import Floats
from .algorithm import Algorithm, Algorithms
from .cases import block_map, block_rates, class_map, mixed_weight, royal_road
from .generation import Generation, fill_path
from .jit import subroutine
from .one_map import PROPORTIONAL
from .spread import COMPLETE, LONGEST_SPREAD, Spread, blank_spread, crossing
from .staircase import first_unaligned


def initial_shares(ga: Algorithm) -> Floats:
    """Return the class shares of random strings."""
    if not ga.is_staircase:
        return random_shares(ga.N, ga.K)
    return -np.diff(0.5 ** (ga.K * np.arange(ga.N + 1.0)), append=0)


@np.errstate(divide="ignore")
def chance_of_fitter_start(ga: Algorithm, M: Floats | float) -> Floats:
    """Return the chance that the initial population has a string above each class 0..N."""
    above = np.append(initial_shares(ga)[:0:-1].cumsum()[::-1], 0)
    return np.asarray(-np.expm1(M * np.log1p(-np.minimum(above, 1))))


def early_map(gas: Algorithms) -> Generation:
    """Return the map on all classes in which, as in the paper, every unaligned block is random."""
    if gas.first.is_staircase:
        ones, keep = np.ones(gas.class_fitness.shape), gas.block_mutation[:, 0, :1]
        mutation = first_unaligned(keep, gas.alignment[:, None] * ones, ones / 2**gas.K)
    else:
        mutation = mutation_matrix(gas.N, gas.K, gas.rates).mT
    return class_map(gas, mutation, gas.class_fitness)


def trajectory(ga: Algorithm, generations: int) -> Floats:
    """Return the class shares of an infinite population, over (generation, class).

    With crossover one block is followed bit by bit as well, since cuts inside it break and mend it.
    """
    gas = Algorithms([ga])
    if not ga.crossover:
        return early_map(gas).path(initial_shares(ga), generations)
    shares, bits = np.empty((generations + 1, ga.N + 1)), random_shares(ga.K, 1)
    shares[0] = initial_shares(ga)
    for t in range(generations):
        one = block_map(gas, mixed_weight(shares[t, None]))
        g = class_map(gas, royal_road(gas, ga.N, block_rates(one, bits[None])), gas.class_fitness)
        shares[t + 1], before, bits = g.path(shares[t], 1)[1], bits, one.path(bits, 1)[1]
        if np.allclose([*shares[t + 1], *bits], [*shares[t], *before], rtol=1e-12, atol=1e-300):
            shares[t + 2 :] = shares[t + 1]
            break
    return shares


class Start(NamedTuple):
    """A population of M random strings, which breeds by one row of a packed `early_map`."""

    g: Generation
    room: Floats
    row: int
    M: float
    shares: Floats
    """The `initial_shares`."""


@subroutine
def spread_from_start(start: Start, n: int, quorum: float, resting: float) -> Spread:
    """Return the growth of class n, given that it is the best in the initial population.

    ``resting`` is the `Spread.fitness` of that epoch at rest.
    """
    shares, risen = _until_settled(start, n, n) if n else (np.ones((2, 1)), np.zeros(2))
    strings, fitness, influx, _, _ = blank_spread(len(shares))
    for t in range(len(shares)):
        strings[t], influx[t] = max(start.M * shares[t, n], 1.0), start.M * risen[t]
        for j in range(n + 1):
            fitness[t] += shares[t, j] * start.g.fitness[start.row, j]
        if n == 0 or start.g.rule != PROPORTIONAL:
            fitness[t] = resting
    return Spread(strings, fitness, influx, strings[0], crossing(strings, quorum))


@subroutine
def passing_duration(start: Start, n: int, best: int, quorums: Floats) -> float:
    """Return the time between the quorums of n and n + 1, given a fitter string from the start.

    The shares follow the infinite population on classes 0..``best``. Under 1 generation, the
    result is the chance that the epoch is visited at all.
    """
    shares = _until_settled(start, best, n + 1)[0]
    at_least, above = np.zeros(len(shares)), np.zeros(len(shares))
    for t in range(len(shares)):
        for j in range(n + 1, best + 1):
            above[t] += start.M * shares[t, j]
        at_least[t] = above[t] + start.M * shares[t, n]
    entered, left = crossing(at_least, quorums[n]), crossing(above, quorums[n + 1])
    # Rounding up to whole generations cancels on average, unless the run begins in the epoch.
    return left - entered if entered else float(min(np.ceil(left), max(left + 0.5, 1.0)))


@subroutine
def _until_settled(start: Start, best: int, present: int) -> tuple[Floats, Floats]:
    """Return what `fill_path` gives on classes 0..``best``, until the top class has settled.

    It begins at the mean shares, given a string of class ``present`` or above.
    """
    fit = unfit = 0.0
    for j in range(best + 1):
        fit += start.shares[j] * (j >= present)
        unfit += start.shares[j] * (j < present)
    share = fit / (fit + unfit)
    given = min(share / -np.expm1(start.M * np.log1p(-share)), 1.0)
    length = 8
    while True:
        shares, risen = np.empty((length, best + 1)), np.zeros(length)
        for j in range(best + 1):
            shares[0, j] = start.shares[j] * (given / fit if j >= present else (1 - given) / unfit)
        fill_path(start.g, start.room, start.row, shares, risen)
        final = shares[length - 1, best]
        if length >= LONGEST_SPREAD or not abs(final / shares[length // 2, best] - 1) >= 0.1:
            break
        length *= 2
    while length > 2 and not abs(shares[length - 2, best] / final - 1) > 1 - COMPLETE:
        length -= 1
    return shares[:length], risen[:length]

"""The map g from one generation's shares to the mean shares of the next, and its derivative.

Every GA of the theory is selection, then crossover, then mutation, on a few types of string in
rising order of fitness. All else is computed from `advance` and `pull_back`. Shares of only the
lowest types give the map on those, which leaves out fitter children.
"""

from typing import NamedTuple

import numpy as np

from ...royal_road.parameters import Floats
from ..jit import inline

PROPORTIONAL, TOURNAMENT, RANK, TRUNCATION = range(4)
# A class with a smaller share is a point in the order, and a difference of F would be rounding.
TINY = 1e-9


class Map(NamedTuple):
    """One row of `Maps`, with scratch space for the shares between its steps."""

    fitness: Floats
    mutation: Floats
    rule: int
    pressure: float
    crossover: float
    offspring: Floats
    parents: Floats
    crossed: Floats
    by_parent: Floats
    """[parent × child]: the chance of a crossed child, given one parent."""


@inline
def _ranked(rule: int, pressure: float, share: float) -> tuple[float, float]:
    """Return F(share), the part of the parents that the best strings supply, and its slope."""
    if rule == TOURNAMENT:
        rest = np.log1p(-min(share, 1 - 1e-16))
        return -np.expm1(pressure * rest), pressure * np.exp((pressure - 1) * rest)
    if rule == RANK:
        return share * (pressure - (pressure - 1) * share), pressure - 2 * (pressure - 1) * share
    return (pressure * share, pressure) if pressure * share < 1 else (1.0, 0.0)


@inline
def _select(g: Map, shares: Floats) -> float:
    """Fill in the shares among the ``parents``, and return the mean fitness."""
    parents, mean, total = g.parents, 0.0, 0.0
    for j in range(len(shares)):
        mean += g.fitness[j] * shares[j]
        total += shares[j]
    if g.rule == PROPORTIONAL:
        for j in range(len(shares)):
            parents[j] = g.fitness[j] * shares[j] * (1 / mean)
        return mean
    # Types of equal fitness are neighbours, and share what their class supplies.
    better, equal, supplied, first = 0.0, 0.0, 0.0, len(shares) - 1
    for j in range(len(shares) - 1, -1, -1):
        equal += shares[j]
        if j == 0 or g.fitness[j - 1] < g.fitness[j]:
            supply, slope = _ranked(g.rule, g.pressure, (better + equal) / total)
            # A finite difference can make a share negative, and then its supply is too.
            weight = max((supply - supplied) / equal, 0.0) if abs(equal) > TINY else slope
            for i in range(j, first + 1):
                parents[i] = weight * shares[i]
            better, equal, supplied, first = better + equal, 0.0, supply, j - 1
    return mean


@inline
def _cross(g: Map, types: int) -> None:
    """Fill in ``by_parent``, and ``crossed``: the shares between crossover and mutation."""
    for c in range(types):
        g.crossed[c] = (1 - g.crossover) * g.parents[c]
    if len(g.offspring):
        for k in range(types * types):
            g.by_parent[k] = 0.0
        for b in range(types):
            mate = g.crossover * g.parents[b]
            for k in range(types * types):
                g.by_parent[k] += mate * g.offspring[b, k]
        for c in range(types):
            total = g.crossed[c]
            for a in range(types):
                total += g.parents[a] * g.by_parent[np.uintp(a * types + c)]
            g.crossed[c] = total


@inline
def advance(g: Map, shares: Floats, children: Floats) -> None:
    """Fill in ``children`` = g(``shares``)."""
    _select(g, shares)
    _cross(g, len(shares))
    for i in range(len(children)):
        total = 0.0
        for j in range(len(shares)):
            total += g.crossed[j] * g.mutation[j, i]
        children[i] = total


@inline
def pull_back(g: Map, shares: Floats, values: Floats, slopes: Floats) -> float:
    """Return values · g(``shares``), and fill in its gradient, ``slopes`` = Jᵀ ``values``."""
    types, parents, mutated = len(shares), g.parents, g.crossed
    mean, product = _select(g, shares), 0.0
    _cross(g, types)
    for j in range(types):
        total = 0.0
        for i in range(types):
            total += g.mutation[j, i] * values[i]
        product += g.crossed[j] * total
        mutated[j], slopes[j] = total, (1 - g.crossover) * total
    for a in range(len(g.offspring)):
        total = 0.0
        for c in range(types):
            total += g.by_parent[np.uintp(a * types + c)] * mutated[c]
        slopes[a] += 2 * total
    if g.rule == PROPORTIONAL:
        average = 0.0
        for j in range(types):
            average += slopes[j] * parents[j]
        for j in range(types):
            slopes[j] = g.fitness[j] * (slopes[j] - average) * (1 / mean)
        return product
    # A further string dilutes its own class, and moves every worse class down the order.
    better, equal, supply, worth, first = 1.0, 0.0, 0.0, 0.0, 0
    total = average = below = 0.0
    for j in range(types):
        equal, supply, worth = equal + shares[j], supply + parents[j], worth + shares[j] * slopes[j]
        if j == types - 1 or g.fitness[j] < g.fitness[j + 1]:
            slope = _ranked(g.rule, g.pressure, better)[1]
            worth, weight = (worth / equal, supply / equal) if equal > 0 else (slopes[j], slope)
            total += slope * (worth - below)
            for i in range(first, j + 1):
                slopes[i] = total + weight * (slopes[i] - worth)
                average += shares[i] * slopes[i]
            better, below, first = better - equal, worth, j + 1
            equal = supply = worth = 0.0
    for j in range(types):
        slopes[j] -= average
    return product

"""The maps of one generation of several GAs, as arrays with a row for each."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...royal_road.parameters import Floats
from ..jit import compiled, inline
from .step import PROPORTIONAL, TRUNCATION, Map, advance, pull_back

Rows = NDArray[np.intp]

NO_CROSSOVER = np.zeros((1, 0, 0, 0))
MOST_STEPS, SETTLED, NEGLIGIBLE = 100_000, 1e-11, 1e-15


class Maps(NamedTuple):
    """The three steps of a generation, with a row for each GA. The last type is the top class."""

    fitness: Floats
    mutation: Floats
    """[row, parent, child]: the chance that mutation changes one type into another."""
    rule: int
    pressure: Floats
    crossover: Floats
    """The chance that a child has two parents."""
    offspring: Floats = NO_CROSSOVER
    """[row, parent, parent, child]: the chances of a crossed child. One row can serve all GAs."""

    @classmethod
    def proportional(cls, fitness: Floats, mutation: Floats) -> Self:
        """Return maps with proportional selection, and without crossover."""
        return cls(fitness, mutation, PROPORTIONAL, np.ones(len(fitness)), np.zeros(len(fitness)))

    @property
    def has_no_memory(self) -> NDArray[np.bool_]:
        """Return whether only the top class has children, so that its size does not matter."""
        return np.asarray((self.rule == PROPORTIONAL) & ~self.fitness[:, :-1].any(axis=1))

    @property
    def full_share(self) -> Floats:
        """Return the least top share at which truncation takes only top strings, or infinity."""
        return 1 / self.pressure if self.rule == TRUNCATION else np.full(len(self.fitness), np.inf)

    def take(self, rows: Rows) -> Self:
        """Return the maps of these rows."""
        offspring = self.offspring[rows] if len(self.offspring) > 1 else self.offspring
        fitness, mutation, rule, pressure, crossover, _ = self
        return type(self)(
            fitness[rows], mutation[rows], rule, pressure[rows], crossover[rows], offspring
        )

    def above(self, lowest: int) -> Self:
        """Return the maps on the types from ``lowest`` on, which also stands for those below."""

        def cut(chances: Floats) -> Floats:
            of_parents = chances[(slice(None), *[slice(lowest, None)] * (chances.ndim - 2))]
            kept = of_parents[..., lowest:].copy()
            kept[..., :1] = of_parents[..., : lowest + 1].sum(axis=-1, keepdims=True)
            return kept

        fitness, mutation = self.fitness[:, lowest:], cut(self.mutation)
        return self._replace(fitness=fitness, mutation=mutation, offspring=cut(self.offspring))

    def packed(self) -> tuple["Maps", Floats]:
        """Return the maps in the form that the loops are compiled for, and scratch space."""
        rows, parents = self.offspring.shape[:2]
        fitness, mutation, pressure, crossover, offspring = map(
            contiguous, (*self[:2], *self[3:5], self.offspring.reshape(rows, parents, parents**2))
        )
        scratch = np.empty(fitness.shape[1] * (fitness.shape[1] + 2))
        return Maps(fitness, mutation, self.rule, pressure, crossover, offspring), scratch

    def __call__(self, shares: Floats) -> Floats:
        """Return g(x) for shares x over (row, any, type)."""
        children = np.empty((*shares.shape[:2], self.mutation.shape[2]))
        _advance_rows(*self.packed(), contiguous(shares), children)
        return children

    def before_mutation(self, shares: Floats) -> Floats:
        """Return what selection and crossover alone make of shares over (row, type)."""
        unchanged = np.broadcast_to(np.eye(shares.shape[1]), self.mutation.shape)
        return self._replace(mutation=unchanged)(shares[:, None])[:, 0]

    def jacobian(self, shares: Floats) -> Floats:
        """Return [row, i, j]: the change of g_i as the share of type j grows at the cost of all."""
        slopes = np.empty(self.mutation.shape)
        _pull_back_rows(*self.packed(), contiguous(shares), np.eye(shares.shape[1]), slopes)
        return slopes

    def weights(self, shares: Floats) -> Floats:
        """Return the number of children that one string of each type expects."""
        if self.rule == PROPORTIONAL:
            return np.asarray(self.fitness / np.vecdot(self.fitness, shares)[:, None])
        present = np.maximum(shares, 1e-100)  # only proportional selection comes with crossover
        return np.asarray(self.before_mutation(present) / present)

    def path(self, start: Floats, generations: int) -> Floats:
        """Return the shares of the first row's infinite population, from generation 0 on."""
        shares = np.empty((generations + 1, len(start)))
        shares[0] = start
        fill_path(*self.packed(), 0, shares, np.empty(generations + 1))
        return shares

    def fixed_point(self) -> Floats:
        """Return the shares at which copies of a top string come to rest, or NaN if they do not."""
        shares = np.zeros(self.fitness.shape)
        shares[:, -1] = 1
        _settle(*self.packed(), shares, np.empty(self.fitness.shape[1]))
        return shares


def contiguous(values: ArrayLike) -> Floats:
    """Return writable floats in C order, since numba would compile again for any other layout."""
    array = np.ascontiguousarray(values, float)
    return array if array.flags.writeable else array.copy()


@inline
def row_of(g: Maps, scratch: Floats, row: int) -> Map:
    """Return one of the maps that `Maps.packed` gives."""
    types, offspring = g.fitness.shape[1], g.offspring[row if len(g.offspring) > 1 else 0]
    return Map(
        g.fitness[row], g.mutation[row], g.rule, g.pressure[row], g.crossover[row], offspring,
        scratch[:types], scratch[types : 2 * types], scratch[2 * types :],
    )  # fmt: skip


@compiled
def fill_path(g: Maps, scratch: Floats, row: int, shares: Floats, influx_share: Floats) -> None:
    """Fill in the ``shares`` of each generation after the first, each summing to 1.

    ``influx_share`` gets the share of the children that reach the last type from below.
    """
    one, last = row_of(g, scratch, row), shares.shape[1] - 1
    for t in range(1, len(shares)):
        advance(one, shares[t - 1], shares[t])
        total, influx_share[t - 1] = shares[t, last], 0.0
        for j in range(last):
            total += shares[t, j]
            influx_share[t - 1] += one.crossed[j] * one.mutation[j, last]
        for j in range(last + 1):
            shares[t, j] /= total


@compiled
def _advance_rows(g: Maps, scratch: Floats, shares: Floats, children: Floats) -> None:
    for row in range(len(shares)):
        one = row_of(g, scratch, row)
        for k in range(shares.shape[1]):
            advance(one, shares[row, k], children[row, k])


@compiled
def _pull_back_rows(
    g: Maps, scratch: Floats, shares: Floats, values: Floats, slopes: Floats
) -> None:
    for row in range(len(shares)):
        one = row_of(g, scratch, row)
        for i in range(len(values)):
            pull_back(one, shares[row], values[i], slopes[row, i])


@compiled
def _settle(g: Maps, scratch: Floats, centres: Floats, children: Floats) -> None:
    for row in range(len(centres)):
        one, shares, steps, moving = row_of(g, scratch, row), centres[row], 0, True
        while moving and steps < MOST_STEPS:
            advance(one, shares, children)
            steps, moving = steps + 1, False
            for j in range(len(shares)):
                moving |= abs(children[j] - shares[j]) > SETTLED * children[j] + NEGLIGIBLE
                shares[j] = children[j]
        for j in range(len(shares) if moving else 0):
            shares[j] = np.nan

"""The map of one generation in epoch n, for each kind of GA. Arrays have a row for each GA.

Its types are the classes 0..n, or parts of them, and children fitter than n count as n. A block
that broke during the epoch is not random, as the paper has it, but close to repair.
"""

from typing import NamedTuple

import numpy as np

from ...royal_road.parameters import Floats
from ..algorithm import SELECTIONS, Algorithms
from ..counting import count_distribution
from . import crossover, staircase
from .batch import Maps

# The cost of a broken block depends on the centre, and the centre a little on that cost.
ROUNDS, CLOSE = 8, 0.01


class BlockRates(NamedTuple):
    """How often one of the top class's aligned blocks is broken and repaired, at the centre."""

    weight: Floats
    """ρ: the children of a string in which it is broken, over those with it whole."""
    keep: Floats
    """The chance that it stays aligned for a generation."""
    repair: Floats
    """The chance that it is repaired in a generation, once broken."""
    broken: Floats
    """The distribution of its number of zeros, d = 1..K, once broken."""


class EpochMap(NamedTuple):
    """The map of one epoch, its fixed point, and the rates from which it was built."""

    g: Maps
    centre: Floats
    block: BlockRates


@np.errstate(all="ignore")
def epoch_map(gas: Algorithms, n: int) -> EpochMap:
    """Return the map of epoch n, from 1 on."""
    ga, fitness = gas.first, gas.class_fitness[:, : n + 1]
    weights = fitness if ga.is_proportional else 1.0 * (fitness == fitness[:, -1:])
    weight = weights[:, -2] / weights[:, -1]
    for done in range(ROUNDS):
        one = block_map(gas, weight)
        block = block_rates(one, one.fixed_point())
        if ga.is_staircase:
            g = class_map(gas, staircase.mutation(gas, weights), fitness.repeat(2, 1)[:, :-1])
        else:
            g = class_map(gas, royal_road(gas, n, block), fitness)
        centre = g.fixed_point()
        found = g.weights(centre)[:, :: 2 if ga.is_staircase else 1]
        # With crossover a block meets every background. Without it, only the top class lasts.
        wanted = mixed_weight(centre) if ga.crossover else found[:, -2] / found[:, -1]
        is_far = np.abs(wanted - weight) > CLOSE * (1 - wanted)
        if not is_far.any():
            break
        # The rules that go by order would overshoot. Rows that are close stay as they are.
        step = wanted if ga.crossover or not done else (weight + wanted) / 2
        weight, weights = np.where(is_far, step, weight), np.where(is_far[:, None], found, weights)
    return EpochMap(g, centre, block)


def mixed_weight(shares: Floats) -> Floats:
    """Return ρ on the Royal Road: the children of strings with a given block broken, and whole."""
    whole = np.arange(float(shares.shape[1]))
    carriers = (shares * whole[::-1], shares * whole)
    with_broken, with_whole = (np.vecdot(each, whole) / each.sum(axis=1) for each in carriers)
    return np.asarray(with_broken / with_whole)


def class_map(gas: Algorithms, mutation: Floats, fitness: Floats) -> Maps:
    """Return the GAs' selection and crossover on types of this fitness, and then this mutation."""
    rule = SELECTIONS.index(gas.first.selection)
    g = Maps(fitness, mutation, rule, gas.pressure, gas.crossover)
    if not gas.first.crossover:
        return g
    return _crossed(g, gas, crossover.between_blocks(gas, fitness.shape[1] - 1))


def block_map(gas: Algorithms, weight: Floats) -> Maps:
    """Return the map of one block by itself. Its types are the block's numbers of ones."""
    fitness = np.where(np.arange(gas.K + 1) < gas.K, weight[:, None], 1)
    g = Maps.proportional(fitness, gas.block_mutation[:, ::-1, ::-1].copy())
    return _crossed(g, gas, crossover.within_block(gas)) if gas.first.crossover else g


def block_rates(g: Maps, shares: Floats) -> BlockRates:
    """Return how often a block with this `block_map` and these shares is broken and repaired."""
    weight, aligns, kept = g.fitness[:, 0], g.mutation[:, :-1, -1], g.mutation[:, -1, -1]
    parents = shares * g.weights(shares)
    crossed = g.before_mutation(shares) if g.offspring.size else parents
    broken = shares[:, :-1] / shares[:, :-1].sum(axis=1, keepdims=True)
    # Cuts inside the block both break and mend it, and only the balance counts.
    keep = kept * np.minimum(crossed[:, -1] / parents[:, -1], 1)
    mended = kept * np.maximum(crossed[:, -1] - parents[:, -1], 0)
    carriers = np.maximum(crossed[:, :-1].sum(axis=1), parents[:, :-1].sum(axis=1))
    repair = (np.vecdot(crossed[:, :-1], aligns) + mended) / carriers
    return BlockRates(
        weight, keep, np.where(weight, repair, np.vecdot(broken, aligns)), broken[:, ::-1]
    )


def _crossed(g: Maps, gas: Algorithms, rate: Floats) -> Maps:
    children = crossover.offspring(g.fitness.shape[1] - 1, gas.first.operator == "uniform")
    return g._replace(crossover=rate, offspring=children[None])


def royal_road(gas: Algorithms, n: int, block: BlockRates) -> Floats:
    """Return the mutation of strings with j aligned blocks, n - j broken and N - n random ones."""
    parent, place = np.arange(n + 1)[:, None], np.arange(gas.N)
    states = np.where(place < parent, 0, np.where(place < n, 1, 2))
    children = count_distribution(np.array([block.keep, block.repair, gas.alignment]).T[:, states])
    children[..., n] = children[..., n:].sum(axis=-1)
    return children[..., : n + 1].copy()


def with_repair_memory(gas: Algorithms, epoch: EpochMap) -> tuple[Maps, Floats]:
    """Return the map and its centre with class n - 1 split by how far its block is from repair.

    While the top class shrinks, fewer blocks are freshly broken and repairs dry up, which a
    constant repair chance misses. The types are 0..n-2, far, near (one flip) and n. The
    staircase is split already, and a single bit is never far.
    """
    g, n, mutation = epoch.g, epoch.centre.shape[1] - 1, gas.block_mutation
    if gas.first.is_staircase or gas.K == 1:
        return g, epoch.centre
    is_near, far = epoch.block.broken[:, :1], epoch.block.broken[:, None, 1:]
    # Rows: a far block, a near one and a whole one. Columns: its number of zeros in the child.
    from_far = far / far.sum(axis=2, keepdims=True) @ mutation[:, 2:]
    moves = np.concatenate([from_far, mutation[:, 1::-1]], axis=1)
    types, both = np.array([*range(n), n - 1, n]), slice(n - 1, n + 1)
    split, shares = g.mutation[:, types[:, None], types], epoch.centre[:, types]
    near = np.hstack([is_near.repeat(n - 1, 1), moves[..., 1] / moves[..., 1:].sum(axis=2)])
    split[..., both] *= _far_and_near(near)
    shares[:, both] *= _far_and_near(is_near[:, 0])
    extra_repairs = mutation[:, 0, :1] ** (n - 1) * (moves[:, :2, 0] - epoch.block.repair[:, None])
    split[:, both, n + 1] += extra_repairs
    split[:, [n - 1, n], [n - 1, n]] -= extra_repairs
    g = g._replace(fitness=g.fitness[:, types], mutation=np.maximum(split, 0))
    if gas.first.crossover:
        # A child's broken block is any one of its parents'.
        counts = n - types
        near = counts * np.where(types < n - 1, is_near, np.arange(n + 2) == n)
        near = (near[:, None] + near[:, :, None]) / np.maximum(counts + counts[:, None], 1)
        children = g.offspring[0][np.ix_(types, types, types)][None].repeat(len(near), axis=0)
        children[..., both] *= _far_and_near(near)
        g = g._replace(offspring=children)
    return g, shares


def _far_and_near(near: Floats) -> Floats:
    return np.abs([1, 0] - near[..., None])

"""The class shares of random strings, and the path of an infinite population from them."""

import numpy as np

from ..royal_road.operators import mutation_matrix, random_shares
from ..royal_road.parameters import Floats
from .algorithm import Algorithm, Algorithms
from .maps.batch import Maps
from .maps.epoch import block_map, block_rates, class_map, mixed_weight, royal_road
from .maps.staircase import first_unaligned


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


def random_blocks_map(gas: Algorithms) -> Maps:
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
        return random_blocks_map(gas).path(initial_shares(ga), generations)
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

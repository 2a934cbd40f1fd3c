"""The general kernel and the counts against the whole Markov chain of tiny GAs.

A state is the multiset of children and that of survivors. Each test counts the transitions of many
runs, and holds them against the chain with Pearson's test, at a false-alarm rate of 1e-7.
"""

from collections import Counter
from dataclasses import replace
from functools import cache, reduce
from itertools import combinations, permutations, product
from random import Random

import numpy as np
import pytest
from scipy import special

from epochal.sim.block_ga.counts.genotypes import numbering_of
from epochal.sim.block_ga.counts.simulator import GenotypeCounts
from epochal.sim.block_ga.landscapes import HIERARCHICAL, STAIRCASE, TRAP, Landscape
from epochal.sim.block_ga.setting import Setting

from . import reference_ga
from .inspection import type_counts


def equal_neighbours(bits, N, K):
    score = 0
    for i in range(1, N * K):
        score += bits[i] == bits[i - 1]
    return score


USER = Landscape("equal_neighbours", lambda N, K: N * K - 1, equal_neighbours)


def children_first(place, genome, children):
    return place >= children


def states_of(genomes, s):
    """One number for each population of numbered genomes, whatever their order in each group."""
    groups = np.split(genomes, [s.children], axis=-1)
    return np.concatenate([np.sort(group) for group in groups], -1) @ (2**s.L) ** np.arange(s.M)


def masks_of(s):
    """The loci that a crossed pair may swap, each equally likely."""
    if s.operator == "uniform":
        return range(2**s.L)
    if s.operator == "two-point":
        return [2**b - 2**a for a, b in combinations(range(1, s.L + 1), 2)]
    return [2**s.L - 2**cut for cut in range(1, s.L)]


def chain(s, tie_rule=children_first, one_order=True):
    """Return the function from a state to the chances of the next, by state."""
    size, ga = 2**s.L, reference_ga.GA(s)
    bits = np.arange(size)[:, None] >> np.arange(s.L) & 1
    fitness = [ga.fitness(genome) for genome in bits.tolist()]
    per_bit = np.array([[1 - s.back_rate, s.back_rate], [s.q, 1 - s.q]])
    mutation = per_bit[bits[:, None], bits].prod(-1)
    a, b = np.indices((size, size))
    swaps = [(a ^ (a ^ b) & mask, b ^ (a ^ b) & mask) for mask in masks_of(s)] or [(a, b)]
    broods = np.array(list(product(range(size), repeat=s.children)))
    brood_states = states_of(broods, replace(s, M=s.children, elite=0, parents=None))

    @cache
    def brood(parents, weights):
        parent = np.bincount(parents, weights, size) / sum(weights)
        # A swap undoes itself, so the chance of two children is that of their own offspring.
        crossed = np.mean([parent[x] * parent[y] for x, y in swaps], 0)
        pair = s.crossover * crossed + (1 - s.crossover) * np.outer(parent, parent)
        parts = [mutation.T @ pair @ mutation] * (s.children // 2)
        parts += [parent @ mutation] * (s.children % 2)
        return np.bincount(brood_states, reduce(np.multiply.outer, parts).ravel())

    def following(state):
        genomes = [state // size**i % size for i in range(s.M)]
        keys = [(-fitness[g], tie_rule(i, g, s.children)) for i, g in enumerate(genomes)]
        orders = Counter(
            tuple(genomes[i] for i in sorted(shuffled, key=keys.__getitem__))
            for shuffled in permutations(range(s.M))
        )
        weights = tuple(ga.weights(sorted((fitness[g] for g in genomes), reverse=True)))
        chances = np.zeros((size**s.elite, size**s.children))
        for (first, n), (second, m) in product(orders.items(), repeat=2):
            if first == second or not one_order:
                survivors = sum(g * size**i for i, g in enumerate(sorted(first[: s.elite])))
                chances[survivors] += brood(second, weights) * n * (1 if one_order else m)
        return chances.ravel() / chances.sum()

    return following


def pearson(seen, expected):
    """The statistic and its degrees of freedom, with the cells that expect under 10 pooled."""
    rising = np.argsort(expected)
    seen, expected = seen[rising], expected[rising]
    pooled = max(np.searchsorted(expected, 10), np.searchsorted(expected.cumsum(), 10) + 1)
    cells = [0, *range(pooled, len(expected))]
    seen, expected = np.add.reduceat(seen, cells), np.add.reduceat(expected, cells)
    return np.sum((seen - expected) ** 2 / expected), len(cells) - 1


def follows(bits, s, following):
    """Whether the transitions in bits over (generation, run, individual, locus) fit a chain.

    They are tested from each state, and summed over the states, which finds a small common bias.
    """
    states = states_of(bits @ 2 ** np.arange(s.L), s)
    before, after = states[:-1].ravel(), states[1:].ravel()
    by_state, sums = np.zeros(2), 0
    for state in np.unique(before):
        chances = following(int(state))
        seen = np.bincount(after[before == state], minlength=len(chances))
        if seen[chances == 0].any():
            return False
        counts = np.array([seen, chances * seen.sum()])
        by_state, sums = by_state + pearson(*counts), sums + counts
    assert by_state[1] >= 10, "too few transitions to test anything"
    tests = by_state, pearson(*sums)
    return all(special.chdtrc(freedom, statistic) > 5e-8 for statistic, freedom in tests)


PLATEAU = Setting(1, 2, 0.15, 4, fitness=(0, 1))  # three of the four genomes tie
TIES = {
    "tournament": replace(PLATEAU, selection="tournament", pressure=3),
    "rank": replace(PLATEAU, selection="rank"),
    "truncation": replace(PLATEAU, selection="truncation"),
    "truncation of siblings": replace(PLATEAU, selection="truncation", crossover=1, q=0.05),
    "more parents than elite": replace(PLATEAU, selection="truncation", parents=3, elite=2),
    "more elite than parents": replace(PLATEAU, selection="truncation", parents=1, elite=2),
    "one of two parents": replace(PLATEAU, selection="truncation", parents=2, elite=1),
    "2 + 2": replace(PLATEAU, selection="truncation", parents=2, elite=2, crossover=0.5),
}
TINY = TIES | {
    "1 + 1": Setting(3, 1, 0.2, 2, landscape=STAIRCASE, selection="truncation", elite=1),
    "real weights": Setting(2, 1, 0.1, 4, fitness=(0.3, 1, 1.7)),
    "tiny weights": Setting(2, 1, 0.1, 3, fitness=(0, 1e-310, 3e-310)),
    "a peak of 5 among 4": Setting(1, 2, 0.2, 5, fitness=(0.01, 1)),
    "falling fitness": Setting(2, 1, 0.1, 3, fitness=(2, 0, 1), elite=1),
    "sigma": Setting(2, 1, 0.1, 5, fitness=(-7, -1, 0.5), selection="sigma"),
    "sigma, uncapped": Setting(2, 1, 0.1, 4, selection="sigma", pressure=9, elite=1),
    "weak rank": Setting(2, 1, 0.1, 3, selection="rank", pressure=1.4),
    "large tournament": Setting(2, 1, 0.2, 5, selection="tournament", pressure=11),
    "hierarchical": Setting(2, 2, 0.1, 2, 0.5, landscape=HIERARCHICAL),
    "trap": Setting(1, 3, 0.05, 3, 1, landscape=TRAP),
    "user": Setting(3, 1, 0.05, 3, 0.7, landscape=USER, elite=1),
    "user, in copies": Setting(3, 1, 0.1, 2, landscape=USER),
    "one-point": Setting(4, 1, 0.02, 2, 1, fitness=(1,) * 5),
    "two-point": Setting(4, 1, 0.02, 2, 0.8, fitness=(1,) * 5, operator="two-point"),
    "uniform": Setting(3, 1, 0.02, 3, 0.6, operator="uniform"),
    "often a clone": Setting(2, 1, 0.02, 4, 1, elite=1),
    "one-way": Setting(3, 1, 0.1, 3, q_back=0),
    "mostly up": Setting(2, 1, 0.05, 3, q_back=0.15),
    "nearly always": Setting(2, 1, 0.9, 3, q_back=0.7),
    "always down": Setting(3, 1, 1, 2, q_back=0.5),
    "alone": Setting(4, 1, 0.2, 1, selection="rank"),
}


@pytest.mark.parametrize("name", TINY)
def test_kernel_follows_the_full_chain(name, populations):
    s = TINY[name]
    assert follows(populations(s, 4000, 25), s, chain(s))


@pytest.mark.parametrize("name", ["more parents than elite", "sigma", "two-point", "mostly up"])
def test_reference_follows_the_full_chain(name):
    s, rng = TINY[name], Random(1)
    ga = reference_ga.GA(s)
    history = [[ga.first_generation(rng) for _ in range(1000)]]
    for _ in range(4):
        history.append([ga.next_generation(population, rng) for population in history[-1]])
    assert follows(np.array(history), s, chain(s))


def test_the_comparison_tells_the_tie_rules_from_their_near_misses(populations):
    s = TINY["more parents than elite"]
    bits = populations(s, 4000, 25)
    assert not follows(bits, s, chain(s, tie_rule=lambda place, genome, children: 0))
    assert not follows(bits, s, chain(s, tie_rule=lambda place, genome, children: place < children))
    s = TINY["one of two parents"]
    assert not follows(populations(s, 4000, 25), s, chain(s, one_order=False))
    s = TINY["truncation"]
    assert not follows(populations(s, 4000, 25), s, chain(s, lambda place, genome, _: genome))


def test_the_comparison_tells_the_options_from_their_neighbours(populations):
    for name, change in {
        "two-point": {"operator": "one-point"},
        "rank": {"selection": "tournament"},
        "sigma": {"pressure": 1.2},
        "mostly up": {"q_back": 0.2},
    }.items():
        other = replace(TINY[name], **change)
        assert not follows(populations(TINY[name], 4000, 25), other, chain(other)), name


def counted_strings(s, runs, generations):
    """Run the counts, with each string as the first genome of its type; and the chain of those."""
    numbering, size = numbering_of(s), 2**s.L
    bits = np.arange(size)[:, None] >> np.arange(s.L) & 1
    types = numbering.number(numbering.rows_of(bits.reshape(size, s.N, s.K).sum(-1)))
    first = np.unique(types, return_index=True)[1]
    ones, history = np.ones(s.classes), []
    batch = GenotypeCounts(s, range(runs), seed=1, quorum=ones, settled=ones)
    for generation in range(generations + 1):
        traces = {name: np.empty((runs, 1)) for name in ("mean_fitness", "best_fitness")}
        batch.advance(generation, traces, final=False)
        counts = type_counts(batch)
        assert (counts.sum(-1) == (s.children, s.elite)).all()
        history.append(bits[np.repeat(np.tile(first, 2 * runs), counts.ravel()).reshape(runs, -1)])
        fitness = [reference_ga.GA(s).fitness(genome) for genome in history[-1][0].tolist()]
        assert traces["mean_fitness"][0, 0] == pytest.approx(np.mean(fitness), rel=1e-12, abs=0)
        assert traces["best_fitness"][0, 0] == max(fitness)
    genomes = np.arange(size**s.M)[:, None] // size ** np.arange(s.M) % size
    lumped = states_of(first[types[genomes]], s)
    return np.array(history), lambda of: lambda state: np.bincount(lumped, of(state), size**s.M)


COUNTED = {
    **{name: s for name, s in TINY.items() if not s.crossover and s.landscape != USER},
    **{
        f"three types tie, {name}": replace(s, N=2, K=1, landscape=STAIRCASE, fitness=(0, 0, 1))
        for name, s in TIES.items()
        if not s.crossover
    },
    "royal road": Setting(2, 2, 0.1, 3),
    "hierarchical": Setting(4, 1, 0.1, 3, landscape=HIERARCHICAL, selection="rank"),
    "staircase": Setting(2, 2, 0.1, 3, landscape=STAIRCASE, selection="sigma", start_epoch=0),
    "trap": Setting(2, 2, 0.1, 3, landscape=TRAP, selection="tournament", elite=1),
    "no memory": Setting(2, 1, 0.5, 4, elite=1),
    "no mutation": Setting(3, 1, 0, 4),
}


@pytest.mark.parametrize("name", COUNTED)
def test_counts_follow_the_full_chain(name):
    s = COUNTED[name]
    bits, lumped = counted_strings(s, 3000, 15)
    assert follows(bits, s, lumped(chain(s)))


def test_the_comparison_tells_the_tie_rules_of_counts_from_their_near_misses():
    s = COUNTED["three types tie, more parents than elite"]
    bits, lumped = counted_strings(s, 3000, 15)
    assert not follows(bits, s, lumped(chain(s, tie_rule=lambda place, genome, children: 0)))
    s = COUNTED["three types tie, one of two parents"]
    bits, lumped = counted_strings(s, 3000, 15)
    assert not follows(bits, s, lumped(chain(s, one_order=False)))

"""Whole runs against Markov chains that are small enough to write down."""

from dataclasses import astuple, replace
from functools import reduce
from itertools import combinations_with_replacement, product
from random import Random

import numpy as np
import pytest
from scipy import stats

from epochal.sim.block_ga.class_chain import ClassChain
from epochal.sim.block_ga.setting import Setting
from epochal.sim.block_ga.simulator import BitStrings

from . import reference_ga


def code(counts, M):
    """One number for each census."""
    return counts[..., 1:] @ (M + 1) ** np.arange(counts.shape[-1] - 1)


def genome_chain(s, cuts=None, weight=lambda fitness: fitness):
    """The start, the transitions and the census of every multiset of M genomes."""
    L = s.N * s.K
    size = 2**L
    bits = np.arange(size)[:, None] >> np.arange(L) & 1
    fitness = bits.reshape(size, s.N, s.K).all(-1).sum(-1)
    flips = (bits[:, None] != bits).sum(-1)
    mutation = s.q**flips * (1 - s.q) ** (L - flips)
    states = list(combinations_with_replacement(range(size), s.M))
    number = {state: i for i, state in enumerate(states)}
    unordered = np.array([number[tuple(sorted(t))] for t in product(range(size), repeat=s.M)])
    a, b = np.indices((size, size))
    heads = [2**cut - 1 for cut in cuts or range(1, L)] or [size - 1]
    swapped = [(a & head | b & ~head, b & head | a & ~head) for head in heads]
    transitions = []
    for state in map(np.array, states):
        weights = weight(fitness[state]) if fitness[state].any() else np.ones(s.M)
        parent = np.bincount(state, weights / weights.sum(), size)
        # A cut undoes itself, so the chance of two children is that of their own offspring.
        crossed = np.mean([parent[x] * parent[y] for x, y in swapped], 0)
        pair = s.crossover * crossed + (1 - s.crossover) * np.outer(parent, parent)
        parts = [mutation @ pair @ mutation] * (s.M // 2) + [parent @ mutation] * (s.M % 2)
        transitions.append(np.bincount(unordered, reduce(np.multiply.outer, parts).ravel()))
    if s.start_epoch is None:
        start = np.bincount(unordered).astype(float)
    else:
        start = np.array([len(set(t)) == 1 and fitness[t[0]] == s.start_epoch for t in states])
    counts = np.array([np.bincount(fitness[list(t)], minlength=s.N + 1) for t in states])
    return start / start.sum(), np.array(transitions), counts


def class_chain(s):
    """The same for the paper's chain on censuses, (5.7) and (6.1)."""
    broken = 1 - (1 - s.q) ** s.K

    def blocks(n, p):
        return stats.binom.pmf(np.arange(n + 1), n, p)

    def draw(chances):
        ways = stats.multinomial.pmf(counts, s.M, np.full(s.N + 1, 1 / (s.N + 1)))
        return ways * np.prod((chances * (s.N + 1)) ** counts, 1)

    classes = np.arange(s.N + 1)
    children = np.array(
        [
            np.convolve(blocks(j, 1 - broken), blocks(s.N - j, broken / (2**s.K - 1)))
            for j in classes
        ]
    )
    members = combinations_with_replacement(classes, s.M)
    counts = np.array([np.bincount(state, minlength=s.N + 1) for state in members])
    weights = [row * classes if row[1:].any() else row for row in counts]
    transitions = np.array([draw(row @ children / row.sum()) for row in weights])
    first = blocks(s.N, 0.5**s.K) if s.start_epoch is None else classes == s.start_epoch
    return draw(first), transitions, counts


def follows(check, histories, chain):
    """Test the joint law of two successive censuses, early and late in the run."""
    chances, transitions, counts = chain
    M, last = counts[0].sum(), histories.shape[1] - 1
    codes, kind = np.unique(code(counts, M), return_inverse=True)
    of_kind = np.eye(len(codes))[kind]
    seen = np.searchsorted(codes, code(histories[:, [0, 1, 2, 3, last - 1, last]], M))
    verdicts = []
    for t in range(last):
        if t in (0, 2, last - 1):
            joint = of_kind.T * chances @ transitions @ of_kind
            before, after = seen[:, 2 * len(verdicts) :][:, :2].T
            verdicts.append(check.fits(before * len(codes) + after, joint))
        chances = chances @ transitions
    return all(verdicts)


TINY = [
    Setting(2, 2, 0.05, 3),
    Setting(2, 2, 0.05, 3, 1),
    Setting(2, 2, 0.01, 3, 0.4),  # often a clone
    Setting(2, 2, 0.01, 3, start_epoch=1),
    Setting(2, 2, 0, 3, 1),
    Setting(2, 2, 0.062, 2, 0.7),
    Setting(2, 2, 0.063, 2, 0.7),
    Setting(2, 2, 0.2, 2, start_epoch=0),
    Setting(2, 2, 0.5, 2, 1),
    Setting(2, 2, 0.9, 2, 0.5),
    Setting(2, 2, 1, 2, 1),
    Setting(2, 3, 0.04, 1, 1),
    Setting(3, 1, 0.03, 4, 0.5, start_epoch=3),
    Setting(1, 3, 0.05, 4, 1),  # mostly without any fitness
    Setting(2, 1, 0.02, 7, 0.8),
    Setting(1, 1, 0.05, 5, 1),  # nowhere to cut
]


@pytest.mark.parametrize("setting", TINY, ids=lambda s: str(astuple(s)[:6]))
def test_kernel_follows_the_full_chain(setting, simulate, check):
    assert follows(check, simulate(setting, 100_000, 12)["counts"], genome_chain(setting))


@pytest.mark.parametrize(
    "setting", [TINY[i] for i in (1, 3, 9, 13)], ids=lambda s: str(astuple(s)[:6])
)
def test_reference_follows_the_full_chain(setting, check):
    ga, rng = reference_ga.GA(setting), Random(1)
    assert follows(check, np.array([ga.run(4, rng) for _ in range(4000)]), genome_chain(setting))


@pytest.mark.parametrize("simulator", [BitStrings, ClassChain])
@pytest.mark.parametrize(
    "setting",
    [
        Setting(2, 1, 0.05, 21),
        Setting(3, 1, 0.002, 9, start_epoch=1),
        Setting(4, 1, 0.3, 6),
        Setting(3, 1, 1, 5),
        Setting(3, 1, 0, 5),
        Setting(9, 1, 0.04, 1),
    ],
    ids=lambda s: str(astuple(s)[:6]),
)
def test_blocks_of_one_bit_follow_the_class_chain(setting, simulator, simulate, check):
    histories = simulate(setting, 30_000, 12, simulator=simulator)["counts"]
    assert follows(check, histories, class_chain(setting))


@pytest.mark.parametrize("setting", [Setting(3, 3, 0.05, 6), Setting(2, 4, 0.1, 25, start_epoch=0)])
def test_class_chain_with_longer_blocks(setting, simulate, check):
    histories = simulate(setting, 30_000, 12, simulator=ClassChain)["counts"]
    assert follows(check, histories, class_chain(setting))


def test_class_chain_of_a_huge_population_follows_the_expected_path(simulate):
    """Shares scatter by 2e-6 at M = 1e11; the tolerance is 15 times that."""
    shares = simulate(Setting(2, 1, 0.1, 10**11), 3, 20, simulator=ClassChain)["class_share"]
    mutation = np.array([[0.81, 0.18, 0.01], [0.09, 0.82, 0.09], [0.01, 0.18, 0.81]])
    expected = np.array([0.25, 0.5, 0.25])
    for t in range(21):
        assert np.abs(shares[:, t] - expected).max() < 3e-5
        expected = expected * [0, 1, 2] @ mutation / (expected @ [0, 1, 2])


def test_class_chain_refuses_crossover(simulate):
    with pytest.raises(ValueError, match="crossover"):
        simulate(Setting(2, 2, 0.1, 4, 1), 1, 1, simulator=ClassChain)


def test_the_comparison_tells_the_ga_from_its_near_misses(simulate, check):
    setting = Setting(2, 2, 0.05, 3, 1)
    histories = simulate(setting, 600_000, 6)["counts"]
    assert follows(check, histories, genome_chain(setting))
    assert not follows(check, histories, genome_chain(replace(setting, q=0.05 * 1.03)))
    assert not follows(check, histories, genome_chain(setting, cuts=[2]))
    assert not follows(check, histories, genome_chain(setting, weight=lambda f: f**1.2))

"""The children of given parents, bit by bit, against their exact laws."""

from dataclasses import astuple
from itertools import product
from random import Random

import numpy as np
import pytest
from scipy import stats

from epochal.sim.block_ga.genome import genome_words
from epochal.sim.block_ga.parameters import SMALL_M, Method, toggles_densely
from epochal.sim.block_ga.setting import Setting

from . import reference_ga

# One word, part full and full; several words; blocks of one word, and longer.
SHAPES = [(5, 3), (64, 1), (1, 64), (11, 6), (70, 1), (9, 33), (3, 64), (2, 65), (2, 130)]


def methods_for(s):
    """Every method that can breed a setting, whether or not it would be chosen."""
    yield Method.LARGE
    if s.M <= SMALL_M:
        yield Method.SMALL
        if genome_words(s.N, s.K) == 1 and not toggles_densely(s):
            yield Method.SMALL_CROSSOVER


def bred(cases, name="s", setting_of=lambda s: s):
    """Parametrise a test over its cases, each with every ``breed`` that can serve it."""
    pairs = [
        pytest.param(method, case, id=f"{method.name.lower()}-{astuple(setting_of(case))[:6]}")
        for case in cases
        for method in methods_for(setting_of(case))
    ]
    return pytest.mark.parametrize(("breed", name), pairs, indirect=["breed"])


def binomial(n, p):
    return stats.binom.pmf(np.arange(n + 1), n, p)


def strings(fitness, N, K, seed=0):
    """Random genomes of these fitness values, whose other blocks lack one bit."""
    rng = np.random.default_rng(seed)
    blocks = np.ones((len(fitness), N, K), np.uint8)
    for genome, aligned in zip(blocks, fitness, strict=True):
        broken = rng.permutation(N)[aligned:]
        genome[broken, rng.integers(K, size=len(broken))] = 0
    return blocks.reshape(len(fitness), -1)


def anyone(children):
    """One child of each repeat. These are independent, whatever order the kernel keeps."""
    repeats, M = children.shape[:2]
    return children[np.arange(repeats), np.random.default_rng(0).integers(M, size=repeats)]


@bred(
    [
        [3, 1],
        [0, 0, 0, 0, 0],
        [0, 1, 2, 3, 4, 5, 6, 7, 12],
        [11, 12] * 8,
        [5, 1, 2] * 5 + [12, 0],
        [0] * 31 + [1],
        [0] * 32,
        [12, 3, 7, 9] * 8,
        [0] * 40 + [1],
        [1] * 30 + [12] + [0] * 6,  # one far fitter than the rest
        [12, 11, 7] + [0, 1, 1, 2] * 20,
        [4, 5, 6] * 233,
    ],
    "fitness",
    lambda fitness: Setting(12, 5, 0, len(fitness)),
)
def test_selection_is_proportional_and_independent(fitness, breed, check):
    M, parents = len(fitness), strings(fitness, 12, 5)
    names = parents @ 2 ** np.arange(60)
    order = np.argsort(names)
    children = breed(Setting(12, 5, 0, M), parents, max(200_000 // M, 1000))
    child_names = np.packbits(children, axis=-1, bitorder="little").copy().view("<i8")[..., 0]
    assert np.isin(child_names, names).all()
    picks = np.searchsorted(names[order], child_names)
    weights = np.array(fitness if any(fitness) else [1] * M)
    chances = np.bincount(np.searchsorted(names[order], names), weights, M) / weights.sum()
    assert check.fits(picks, chances)
    assert check.fits((picks == chances.argmax()).sum(1), binomial(M, chances.max()))


@bred(Setting(N, K, q, 5) for N, K in SHAPES for q in (0.004, 0.134, 0.135, 0.4, 0.5, 0.97))
def test_every_bit_flips_independently_with_chance_q(s, breed, check):
    N, K, q, M, L = s.N, s.K, s.q, s.M, s.L
    parents = strings([N // 2], N, K).repeat(M, 0)
    flips = breed(s, parents, 600_000 // L) ^ parents
    assert check.fits(flips.sum((1, 2), dtype=int), binomial(M * L, q))
    assert check.fits(flips.sum(2, dtype=int), binomial(L, q))
    trials, by_locus = len(flips) * M, flips.sum((0, 1), dtype=int)
    tails = np.minimum(
        stats.binom.cdf(by_locus, trials, q), stats.binom.sf(by_locus - 1, trials, q)
    )
    assert tails.min() > 1e-7 / (2 * L)


@bred(Setting(N, K, q, 3, 0.5) for N, K in SHAPES for q in (0, 1e-300, 1))
def test_certain_mutation(s, breed):
    parents = strings([1], s.N, s.K).repeat(3, 0)
    assert (breed(s, parents, 20, 7) == parents ^ (s.q == 1)).all()


@bred([Setting(1, 60, 1e-6, 3)])
def test_rare_mutations_arrive_at_their_rate_in_a_clone(s, breed, check):
    """Under no fitness, a lineage gains flips at rate q, however the clone is skipped."""
    q, generations = s.q, 1000
    children = breed(s, np.zeros((3, 60)), 30_000, generations)
    flipped = (1 - (1 - 2 * q) ** generations) / 2
    assert check.fits(anyone(children).sum(1, dtype=int), binomial(60, flipped))


@bred(
    Setting(N, K, 0, M, crossover)
    for N, K in SHAPES
    for M, crossover in [(2, 1), (7, 0.3), (31, 1), (32, 0.9), (601, 0.9)]
)
def test_pairs_swap_tails_at_a_uniform_gap(s, breed, check):
    """The parents are 0101... and 1010..., so a child shows where it was cut."""
    M, crossover, L = s.M, s.crossover, s.L
    pattern, second = np.arange(L, dtype=np.uint8) % 2, np.arange(M)[:, None] % 2
    children = breed(s, pattern ^ second, max(30_000 // M, 400))
    children ^= pattern
    switches = children[..., 1:] != children[..., :-1]
    assert switches.sum(-1).max() == 1
    rising, falling = ((switches & (children[..., :1] == head)).sum(1) for head in (0, 1))
    assert np.array_equal(rising, falling), "both children are kept"
    shows = crossover * 2 * (M // 2) * (M - M // 2) / M**2
    assert check.fits(rising.sum(1), binomial(M // 2, shows))
    assert check.fits(np.repeat(np.arange(L - 1), rising.sum(0)), np.full(L - 1, 1 / (L - 1)))


@bred(Setting(N, K, flips / K, 5, 0.6) for N, K in SHAPES for flips in (0.05, 0.7))
def test_fitness_of_a_child_of_mixed_parents(s, breed, check):
    N, K, q, M, crossover, L = s.N, s.K, s.q, s.M, s.crossover, s.L
    fitness = np.array([N, N // 2, 1, 0, N - 1])
    parents, chances = strings(fitness, N, K), fitness / fitness.sum()
    crossed = crossover * (M - 1) / M
    heads = np.arange(L) < np.arange(1, L + 1)[:, None]
    head_chances = np.append(np.full(L - 1, crossed / (L - 1)), 1 - crossed)
    law = np.zeros(N + 1)
    for a, b in product(range(M), repeat=2):
        ones = np.where(heads, parents[a], parents[b]).reshape(L, N, K).sum(-1, dtype=int)
        rows = np.eye(1, N + 1).repeat(L, 0)
        for aligned in (q ** (K - ones) * (1 - q) ** ones).T[..., None]:
            rows = rows * (1 - aligned) + np.roll(rows, 1, 1) * aligned
        law += chances[a] * chances[b] * head_chances @ rows
    child = anyone(breed(s, parents, 8000))
    assert check.fits(child.reshape(-1, N, K).all(-1).sum(-1), law)


@bred(
    [
        Setting(1, 64, 0.01, 9),
        Setting(1, 64, 0.0002, 9),
        Setting(1, 64, 0.0002, 9, 0.5),
        Setting(1, 64, 0.004, 27, 1),
        Setting(4, 40, 0.005, 12),
        Setting(4, 40, 0.002, 11, 1),
        Setting(2, 70, 0.001, 300),
    ]
)
def test_relatives_drift_apart_as_the_coalescent_says(s, breed, check):
    """Enough generations to reuse all memory. Relatives that shared a mutation would show."""
    generations = 150
    L, kept = s.N * s.K, (1 - 2 * s.q) ** 2
    children = breed(s, np.zeros((s.M, L)), 30_000 // s.M + 300, generations)
    flipped = (1 - (1 - 2 * s.q) ** generations) / 2
    assert check.fits(anyone(children).sum(1, dtype=int), binomial(L, flipped))
    correlation = 1.0
    for _ in range(generations):
        correlation = kept * (1 / s.M + (1 - 1 / s.M) * correlation)
    ones = children.sum(1, dtype=int)
    differing = np.mean(2 * ones * (s.M - ones), 1) / (s.M * (s.M - 1))
    assert check.has_mean(differing, (1 - correlation) / 2)


@bred(Setting(N, K, 0.1, 3) for N, K in SHAPES)
def test_generation_zero_is_uniformly_random(s, breed, check):
    bits = breed(s, None, 2000, generations=0)
    assert check.fits(bits.sum((1, 2), dtype=int), binomial(3 * s.L, 0.5))


@bred([Setting(4, 2, 0.1, 3, start_epoch=2)])
def test_founder_is_uniform_among_the_strings_of_its_fitness(s, breed, check):
    bits = breed(s, None, 20_000, generations=0)
    assert (bits == bits[:, :1]).all()
    eligible = [reference_ga.royal_road([n >> i & 1 for i in range(8)], 2) == 2 for n in range(256)]
    assert check.fits(bits[:, 0] @ 2 ** np.arange(8), np.divide(eligible, sum(eligible)))


@bred(Setting(N, K, 0.1, 2) for N, K in SHAPES)
def test_founder_has_the_fitness_asked_for(s, breed):
    N, K = s.N, s.K
    for epoch in {0, N // 2, N}:
        bits = breed(Setting(N, K, 0.1, 2, start_epoch=epoch), None, 50, generations=0)
        assert (bits.reshape(50, 2, N, K).all(-1).sum(-1) == epoch).all()
        assert np.array_equal(bits[:, 0], bits[:, 1])


@pytest.mark.parametrize(
    ("setting", "generations"),
    [
        (Setting(6, 3, 0.02, 12), 12),
        (Setting(6, 3, 0.02, 11, 0.7), 12),
        (Setting(17, 4, 0.02, 7, 1, start_epoch=12), 8),
        (Setting(2, 66, 0.006, 5, 0.5, start_epoch=2), 5),
        (Setting(4, 2, 0.002, 5, 0.5), 40),
        (Setting(5, 3, 0.01, 35, 1), 6),
    ],
    ids=lambda s: str(astuple(s)[:6]) if isinstance(s, Setting) else "",
)
def test_whole_runs_match_the_twin(setting, generations, simulate, check):
    ga, rng = reference_ga.GA(setting), Random(2)
    slow = np.array([ga.run(generations, rng)[-1] for _ in range(1000)])
    fast = simulate(setting, 20_000, generations, record_every=generations)["counts"][:, -1]
    classes = np.arange(setting.N + 1)
    assert check.alike(slow @ classes, fast @ classes)
    assert check.alike((slow > 0).sum(1), (fast > 0).sum(1))

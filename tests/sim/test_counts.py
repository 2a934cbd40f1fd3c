"""Counts of genotypes: their table, huge populations, and agreement with the bit kernel.

`test_family_chains.py` holds them against the exact chains. Each check here raises a false alarm
with the chance 1e-7.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from epochal.sim.block_ga.counts.genotypes import genotypes_of, numbering_of
from epochal.sim.block_ga.counts.simulator import GenotypeCounts
from epochal.sim.block_ga.landscapes import HIERARCHICAL, LANDSCAPES, STAIRCASE, TRAP
from epochal.sim.block_ga.setting import Setting

from . import reference_ga
from .inspection import type_counts

HUGE = 10**11


def types_of(bits, s):
    numbering = numbering_of(s)
    return numbering.number(numbering.rows_of(bits.reshape(-1, s.N, s.K).sum(-1, dtype=int)))


def counted(s, runs, generations):
    """The counts over (generation, run, type)."""
    ones, history = np.ones(s.classes), []
    batch = GenotypeCounts(s, range(runs), seed=1, quorum=ones, settled=ones)
    for generation in range(generations + 1):
        traces = {name: np.empty((runs, 1)) for name in ("mean_fitness", "best_fitness")}
        batch.advance(generation, traces, final=False)
        history.append(type_counts(batch).sum(1))
    return np.array(history)


@pytest.mark.parametrize("landscape", LANDSCAPES)
@pytest.mark.parametrize(("N", "K"), [(1, 1), (1, 6), (8, 1), (2, 2), (2, 5), (4, 2), (4, 3)])
def test_every_string_is_as_its_type_says(landscape, N, K):
    s = Setting(N, K, 0.1, 1, landscape=LANDSCAPES[landscape])
    table, strings = genotypes_of(numbering_of(s)), np.arange(2**s.L)
    bits = strings[:, None] >> np.arange(s.L) & 1
    types = types_of(bits, s)
    assert table.types == numbering_of(s).count() == len(set(types))
    assert table.score[types].tolist() == list(map(reference_ga.GA(s).score, bits.tolist()))
    assert np.array_equal(table.complement[types], types[::-1])
    assert table.chance / table.chance.sum() == pytest.approx(np.bincount(types) / 2**s.L)
    flips = 2 * types[strings[:, None] ^ 1 << np.arange(s.L)] + 1 - bits
    moves = 2 * table.neighbours + np.arange(table.moves) % 2
    listed = np.repeat(moves.ravel(), table.sites.ravel()).reshape(-1, s.L)
    assert np.array_equal(np.sort(flips), np.sort(listed)[types])


@pytest.mark.parametrize(
    "s",
    [
        Setting(4, 3, 0, 2, start_epoch=1),
        Setting(2, 4, 0, 2, start_epoch=0, elite=1),
        Setting(3, 2, 0, 2, start_epoch=1, landscape=STAIRCASE),
        Setting(4, 2, 0, 2, start_epoch=2, landscape=HIERARCHICAL),
        Setting(3, 3, 0, 2, start_epoch=7, landscape=TRAP),
    ],
    ids=lambda s: s.landscape.name,
)
def test_founders_have_the_law_of_the_bit_kernel(s, populations, check):
    counts = counted(s, 5000, 0)[0]
    assert (counts.max(-1) == s.M).all()
    ours, theirs = counts.argmax(-1), types_of(populations(s, 5000, 0)[0, :, 0], s)
    assert set(ours) == set(theirs)
    assert len(set(ours)) == 1 or check.alike(ours, theirs)


@pytest.mark.parametrize(
    ("q", "q_back", "M"),
    [
        (1e-3, None, HUGE),
        (0.02, 1e-4, HUGE),
        (0.2, None, 300),
        (0.5, None, 10**6),
        (0.9, 0.7, HUGE),
    ],
)
def test_children_of_a_clone_are_multinomial(q, q_back, M, check):
    """Down to the types that expect one child in ten runs."""
    s, runs = Setting(1, 12, q, M, q_back=q_back, landscape=TRAP, start_epoch=7), 1000
    before, after = counted(s, runs, 1)
    assert (before[:, 4] == M).all()
    chances = np.convolve(
        stats.binom.pmf(range(5), 4, 1 - q), stats.binom.pmf(range(9), 8, s.back_rate)
    )
    for drawn, chance in zip(after.T, chances, strict=True):
        total = stats.binom(runs * M, chance)
        assert min(total.cdf(drawn.sum()), total.sf(drawn.sum() - 1)) > 5e-8
        if M * chance > 0.1:
            assert check.has_mean((drawn - M * chance) ** 2, M * chance * (1 - chance))


@pytest.mark.parametrize(
    ("options", "children"),
    [
        ({"fitness": (1, 2.5)}, 2.5),
        ({"selection": "tournament", "pressure": 3}, 3),
        ({"selection": "truncation", "pressure": 4}, 4),
        ({"selection": "rank", "pressure": 1.7}, 1.7),
        ({"selection": "sigma"}, 1.5),
    ],
)
def test_a_single_string_among_1e11_is_seen_and_breeds_by_its_rule(
    options, children, simulate, check
):
    s = Setting(1, 1, 0, HUGE, start_epoch=0, q_back=0.5 / HUGE, **options)
    runs = simulate(s, 20_000, 2, simulator=GenotypeCounts)
    _, first, second = runs["counts"][..., 1].T
    assert check.fits(first, stats.poisson.pmf(range(40), 0.5))
    assert check.fits(second[first == 1], stats.poisson.pmf(range(40), children + 0.5))
    assert np.array_equal(runs["first_hit"] == 1, first > 0)
    assert (runs["best_fitness"][first == 1, 1] == s.class_fitness[1]).all()


def test_an_elite_of_one_keeps_a_single_string_among_1e11(simulate):
    s = Setting(1, 1, 1, HUGE, start_epoch=1, q_back=0, fitness=(1, 2), elite=1)
    assert (simulate(s, 3, 50, simulator=GenotypeCounts)["counts"][:, 1:, 1] == 1).all()


@pytest.mark.parametrize(
    "s",
    [
        Setting(6, 4, 0.01, 1000),
        Setting(30, 1, 0.03, 500, fitness=tuple(1.1 ** np.arange(31)), q_back=0.01),
        Setting(3, 4, 0.004, 400, landscape=STAIRCASE, selection="truncation", elite=30),
        Setting(4, 4, 0.02, 500, landscape=HIERARCHICAL, selection="sigma", start_epoch=1),
        Setting(4, 5, 0.05, 300, landscape=TRAP, selection="rank", pressure=1.5, elite=2),
        Setting(3, 7, 0.003, 600, selection="tournament", start_epoch=1),
    ],
    ids=lambda s: s.selection,
)
def test_counts_agree_with_the_bit_kernel(s, simulate, check):
    def totals(setting, **options):
        counts = simulate(setting, 500, 24, record_every=8, **options)["counts"]
        return (counts @ np.arange(s.classes)).T

    ours = totals(s, simulator=GenotypeCounts)
    for few, many in zip(ours[1:], totals(s)[1:], strict=True):
        assert check.alike(few, many)
    assert not check.alike(ours[-1], totals(replace(s, q=2 * s.q))[-1])


def test_a_run_depends_on_neither_its_batch_nor_its_pauses(simulate):
    s = Setting(4, 3, 0.01, 10**6, start_epoch=1, selection="truncation", elite=7)
    whole = simulate(s, [5, 2, 9], 60, simulator=GenotypeCounts)
    paused = simulate(s, [9, 5], 60, simulator=GenotypeCounts, pauses=(0, 1, 17))
    for name, values in whole.items():
        assert np.array_equal(values[[2, 0]], paused[name], equal_nan=True), name

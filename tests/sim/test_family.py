"""The general kernel at sizes that fill its vectors: scores, each step, and known results."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import ioh
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

from epochal.sim.block_ga.errors import ScoreError, SettingError
from epochal.sim.block_ga.landscapes import (
    HIERARCHICAL,
    LANDSCAPES,
    ROYAL_ROAD,
    STAIRCASE,
    TRAP,
    Landscape,
)
from epochal.sim.block_ga.parameters import Method
from epochal.sim.block_ga.setting import OPERATORS, Setting
from epochal.sim.block_ga.simulator import BitStrings
from epochal.sim.block_ga.simulator import check as check_setting
from epochal.sim.epochs.histogram import bins_of
from epochal.sim.epochs.rule import epoch_finder

from . import reference_ga

CASES = json.loads((Path(__file__).parents[1] / "reference/ga-family.json").read_text())["cases"]


def weighted_ones(bits, N, K):
    """Depends on the place of each bit, and on N and K apart."""
    score = 0
    for i in range(N * K):
        score += bits[i] * (1 + (i % K == 0))
    return score


USER = Landscape("weighted_ones", lambda N, K: N * K + N, weighted_ones)


def flat(N, K, q, M, **options):
    return Setting(N, K, q, M, fitness=(1,) * (N + 1), **options)


@pytest.mark.parametrize("case", CASES, ids=lambda case: str(case["setting"]))
def test_means_are_those_of_an_independent_ga(case, simulate):
    """96 means, each within 5.3 standard errors: a false alarm in 1e5."""
    given = dict(case["setting"])
    landscape = given["landscape"] = LANDSCAPES[given.get("landscape", "royal-road")]
    if formula := given.get("fitness"):
        scores = range(landscape.top(given["N"], given["K"]) + 1)
        given["fitness"] = tuple(eval(formula, {**given, "n": n}) for n in scores)
    given.pop("s", None)
    runs = simulate(Setting(**given), 3000, case["generations"][-1])
    for name in ("mean_fitness", "best_fitness"):
        values = runs[name][:, case["generations"]].astype(float)
        error = np.hypot(case[f"{name}_se"], stats.sem(values))
        assert (np.abs(values.mean(0) - case[name]) < 5.3 * error).all()


SHAPES = [(1, 1), (64, 1), (128, 1), (512, 1), (16, 3), (32, 3), (8, 8), (256, 7), (256, 9)]
SHAPES += [(512, 9), (2, 32), (4, 33), (8, 64), (4, 65), (2, 200)]


@pytest.mark.parametrize("landscape", [*LANDSCAPES.values(), USER], ids=lambda each: each.name)
def test_scores_are_those_of_the_definition(landscape, populations):
    """The fixture compares them. Runs start from random strings, and from the top score."""
    odd = [] if landscape == HIERARCHICAL else [(21, 3), (22, 3), (63, 1), (257, 1), (3, 21)]
    for N, K in SHAPES + odd:
        s = Setting(N, K, 0.5 / (N * K), 11, landscape=landscape, selection="rank", elite=2)
        at_top = replace(s, start_epoch=s.classes - 1, pressure=1)
        for setting in (s, at_top, replace(at_top, crossover=0.7, operator="two-point")):
            populations(setting, 1, 4 if N * K < 2000 else 2)


@pytest.mark.parametrize(
    ("name", "landscape", "K", "unit"),
    [
        ("OneMax", ROYAL_ROAD, 1, 1),
        ("LeadingOnes", STAIRCASE, 1, 1),
        ("ConcatenatedTrap", TRAP, 5, 5),
    ],
)
@pytest.mark.parametrize("L", [20, 300])
def test_scores_are_those_of_iohexperimenter(name, landscape, K, unit, L):
    problem = ioh.get_problem(name, 1, L, ioh.ProblemClass.PBO)
    s = Setting(L // K, K, 0.3 / L, 1, landscape=landscape, q_back=20 / L, selection="rank")
    batch = BitStrings(s, range(20), seed=1, quorum=[1] * s.classes, settled=[1] * s.classes)
    for generation in range(0, 60, 5):
        traces = {trace: np.empty((20, 5)) for trace in ("mean_fitness", "best_fitness")}
        batch.advance(generation + 4, traces, final=False)
        theirs = [unit * problem(bits) for bits in batch.genomes(slice(None))[:, 0].tolist()]
        assert traces["best_fitness"][:, -1] == pytest.approx(theirs)


def steep(base, N=60):
    return tuple(base ** np.arange(N + 1.0))


@pytest.mark.parametrize(
    "options",
    [
        {"elite": 5},
        {"fitness": steep(1.1)},
        {"fitness": steep(2)},  # few proposals would be accepted
        {"fitness": steep(1.02, 700), "N": 700},  # many classes
        {"fitness": steep(1.02, 3000), "N": 3000},  # more than there are strings
        {"selection": "sigma"},
        {"selection": "sigma", "N": 700, "pressure": 1.2, "elite": 9},
        {"selection": "sigma", "fitness": tuple(1e-250 * np.array(steep(3))), "pressure": 20},
        {"selection": "sigma", "fitness": tuple(1e9 + np.arange(61) * 1e-3)},
        {"selection": "tournament"},
        {"selection": "tournament", "pressure": 20},
        {"selection": "rank", "pressure": 1.3},
        {"selection": "rank", "elite": 20},
        {"selection": "truncation", "pressure": 2},  # 37.5 rounds up
        {"selection": "truncation", "parents": 11, "elite": 30},
    ],
    ids=lambda options: str({name: str(value)[:12] for name, value in options.items()}),
)
def test_parents_are_drawn_with_the_weights_of_the_rule(options, populations, check):
    """Each child's fitness is turned into a uniform number by the law that it should have."""
    s, rng, quantiles = (
        Setting(**{"N": 60, "K": 1, "q": 0, "M": 75} | options),
        np.random.default_rng(1),
        [],
    )
    before, after = s.score_fitness[populations(s, 120, 1).sum(-1, dtype=int)]
    for parents, bred in zip(np.sort(before)[:, ::-1], after, strict=True):
        weights = np.array(reference_ga.GA(s).weights(parents.tolist()))
        children = bred[: s.children, None]
        fitter, equal = (parents > children) @ weights, (parents == children) @ weights
        assert equal.all()
        assert_array_equal(np.sort(bred[s.children :])[::-1], parents[: s.elite])
        quantiles += list((fitter + equal * rng.random(s.children)) / weights.sum())
    assert check.fits((np.array(quantiles) * 10).astype(int), [0.1] * 10)


@pytest.mark.parametrize("crossover", [0, 1e-9])
@pytest.mark.parametrize("elite", [5, 30])
def test_of_equals_the_children_survive_first_and_else_any(elite, crossover, populations, check):
    s = flat(64, 1, 0.5, 43, elite=elite, crossover=crossover)
    _, before, after = np.packbits(populations(s, 300, 2), axis=-1).view(np.uint64)[..., 0]
    survived = (before[:, :, None] == after[:, None, s.children :]).any(-1)
    assert (survived.sum(1) == elite).all()
    assert (survived[:, : s.children].sum(1) == min(elite, s.children)).all()
    if crossover or elite > s.children:  # unrelated children lie in a random order already
        tied = survived[:, : s.children] if elite < s.children else survived[:, s.children :]
        one_each = np.argmax(tied * np.random.default_rng(1).random(tied.shape), axis=1)
        assert check.fits(one_each, np.full(tied.shape[1], 1 / tied.shape[1]))


def test_selection_is_exact_below_the_resolution_of_its_cells(simulate):
    """With 2e6 strings a proposal has 2,147 cells, and the weak class's weight is half of one."""
    s = Setting(1, 1, 0, 2_000_000, fitness=(1 / 4294, 1))
    before, after = simulate(s, 1, 1)["counts"][0]
    chance = before[0] / (before[0] + 4294 * before[1])
    assert stats.binomtest(after[0], s.M, chance).pvalue > 1e-7


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize(("N", "K", "M"), [(64, 1, 21), (30, 11, 21), (3, 70, 300)])
def test_pairs_swap_what_the_operator_says(operator, N, K, M, populations, check):
    s, L = flat(N, K, 0, M, crossover=0.7, operator=operator), N * K
    before, after = populations(s, 12_000 // M, 1)
    loci = [(0, L - 1), (1, L // 3), (L // 2, L // 2 + 9), (L // 5, L - 2)]
    split = {pair: [] for pair in loci}
    for parents, children in zip(before, after, strict=True):
        keys = np.packbits(parents[:, :64], axis=-1).view(np.uint64)[:, 0]
        assert M % 2 == 0 or (parents == children[-1]).all(1).any()
        for x, y in zip(children[::2], children[1::2], strict=False):
            if (x != y).any():
                difference = np.packbits(x[:64] ^ y[:64]).view(np.uint64)
                a, b = parents[np.isin(keys ^ difference, keys, kind="sort")]
                assert (a + b == x + y).all()
                switches = np.count_nonzero(np.diff((x ^ a)[a != b]))
                assert switches <= {"one-point": 1, "two-point": 2, "uniform": L}[operator]
                for i, j in loci:
                    if a[i] != b[i] and a[j] != b[j]:
                        split[i, j].append(x[i] ^ a[i] ^ x[j] ^ a[j])
    for (i, j), seen in split.items():
        chances = [(j - i) / (L - 1), 2 * (j - i) * (L - j + i) / (L * (L - 1)), 0.5]
        chance = 0.7 * chances[OPERATORS.index(operator)]
        assert stats.binomtest(int(np.sum(seen)), len(seen), chance).pvalue > 1e-7


@pytest.mark.parametrize(
    ("q", "q_back"), [(0.002, 0), (0.001, 0.003), (0.03, 0.01), (0.4, 0.02), (0.3, 0.9), (0, 1)]
)
@pytest.mark.parametrize(("N", "K"), [(12, 5), (30, 7)])
def test_each_bit_mutates_with_the_chance_of_its_value(N, K, q, q_back, populations, check):
    s = Setting(N, K, q, 203, q_back=q_back, elite=3, start_epoch=N // 3)
    before, after = populations(s, 60, 1)
    assert_array_equal(after[:, s.children :], before[:, s.children :])
    before, after = before[:, : s.children], after[:, : s.children]
    for value, chance in ((1, q), (0, q_back)):
        bits, flips = (before == value).sum(-1), ((before == value) & (after != value)).sum(-1)
        places = stats.binom.cdf(flips, bits, chance)
        places -= stats.binom.pmf(flips, bits, chance) * np.random.default_rng(1).random(bits.shape)
        assert check.fits((places * 10).astype(int), [0.1] * 10)
        assert stats.binomtest(flips.sum(), bits.sum(), chance).pvalue > 1e-7


def test_the_one_plus_one_ea_on_leading_ones(simulate, check):
    N, q = 8, 0.15
    s = Setting(N, 1, q, 2, landscape=STAIRCASE, selection="truncation", elite=1, start_epoch=0)
    runs = simulate(s, 4000, 10_000, record_every=10_000, stop=["optimum"])
    assert runs["stopped"].all()
    assert not runs["losses"].any()
    for score in range(N):
        durations = runs["duration"][:, score]
        assert score == 0 or check.fits((durations > 0).astype(int), [0.5, 0.5])
        assert check.has_mean(durations[durations > 0], 1 / (q * (1 - q) ** score))


@pytest.mark.parametrize("advantage", [0, 0.1])
def test_an_allele_is_fixed_with_the_chance_of_wright_and_fisher(advantage, simulate, check):
    M, counts = 12, np.arange(13)
    chances = counts * (1 + advantage) / (M - counts + counts * (1 + advantage))
    transitions = stats.binom.pmf(counts, M, chances[:, None])
    fixed = stats.binom.pmf(counts, M, 0.5) @ np.linalg.matrix_power(transitions, 12)
    s = Setting(1, 1, 0, M, fitness=(1, 1 + advantage + 1e-12))
    assert check.fits(simulate(s, 20_000, 12)["counts"][:, -1, 1], fixed)


@pytest.mark.parametrize(
    ("options", "children"),
    [
        ({}, 1.8),
        ({"selection": "tournament", "pressure": 3}, 3),
        ({"selection": "truncation", "pressure": 4}, 4),
        ({"selection": "rank", "pressure": 1.6}, 1.6),
        ({"selection": "sigma"}, 1.5),
    ],
)
def test_the_top_class_survives_only_below_the_error_threshold(options, children, simulate):
    """A rare top string expects ``children``. A growth factor of 0.85 leaves 1e-7 of a string."""
    for growth in (1.25, 0.85):
        q = 1 - (growth / children) ** (1 / 20)
        s = Setting(1, 20, q, 5000, start_epoch=1, fitness=(1, 1.8), q_back=0, **options)
        assert (simulate(s, 1, 150)["counts"][0, -1, 1] > 0) == (growth > 1)


@pytest.mark.parametrize("landscape", [*LANDSCAPES.values(), USER], ids=lambda each: each.name)
def test_runs_start_from_every_class_that_has_a_string(landscape, populations):
    s = Setting(4, 2, 0.1, 3, landscape=landscape, elite=1)
    ga, strings = reference_ga.GA(s), (np.arange(256)[:, None] >> np.arange(8) & 1).tolist()
    for epoch in range(s.classes):
        start = replace(s, start_epoch=epoch)
        if epoch in set(map(ga.score, strings)):
            first = populations(start, 5, 0)[0]
            assert {ga.score(bits) for bits in first.reshape(-1, 8).tolist()} == {epoch}
            assert (first == first[:, :1]).all()
        else:
            with pytest.raises(SettingError, match=f"start_epoch = {epoch}.* no string"):
                check_setting(start)


@pytest.mark.parametrize("landscape", [ROYAL_ROAD, STAIRCASE], ids=lambda each: each.name)
def test_the_founder_is_uniform_among_the_strings_of_its_class(landscape, populations, check):
    s = Setting(3, 2, 0, 1, start_epoch=2, landscape=landscape, fitness=(1, 5, 0, 7))  # score 1
    strings = (np.arange(64)[:, None] >> np.arange(6) & 1).tolist()
    eligible = np.array([reference_ga.GA(s).score(bits) == 1 for bits in strings])
    assert check.fits(populations(s, 3000, 0) @ 2 ** np.arange(6), eligible / eligible.sum())


def faulty(bits, N, K):
    """Right on the strings that are tried first. K chooses the fault."""
    if not (bits[0] and bits[1] and not bits[2] and bits[3] and not bits[4]):
        return 0.0
    return [-1.0, 1e18, 0.5, np.nan][K - 1] if K < 5 else bits[N * K] if K < 6 else 1 / (K - 6)


FAULTY = Landscape("faulty", lambda N, K: 3, faulty)


@pytest.mark.parametrize(
    ("K", "cause"),
    list(
        enumerate(
            ["score -1 ", r"score 1e\+18", "score 0.5", "score nan", "IndexError", "ZeroDiv"], 1
        )
    ),
)
def test_a_bad_score_is_an_error_that_names_its_string(K, cause, simulate):
    s = Setting(20, K, 0.05, 50, landscape=FAULTY)
    check_setting(s)
    with pytest.raises(ScoreError, match=f"faulty .*{cause}.* the string 11010.* top, 3"):
        simulate(s, 2, 50)


def test_slices_shrink_to_what_a_slow_function_can_do(monkeypatch):
    """The clock is a fake, by which a generation takes 0.01 s."""
    s, clock, lengths = Setting(20, 2, 0.01, 5, landscape=USER), [0.0], []
    batch = BitStrings(s, [0], seed=1, quorum=[1] * s.classes, settled=[1] * s.classes)

    def simulate(part, traces):
        lengths.append(part.end - part.first)
        clock[0] += 0.01 * lengths[-1]

    monkeypatch.setattr(batch, "_simulate", simulate)
    monkeypatch.setattr("epochal.sim.batch.time", SimpleNamespace(perf_counter=lambda: clock[0]))
    batch.advance(5000, {name: np.empty((1, 5001)) for name in ("mean_fitness", "best_fitness")})
    assert sum(lengths) == 5001
    assert lengths[0] < 2000
    assert max(lengths[1:]) <= 6


def test_a_function_that_cannot_run_is_refused_before_any_run():
    def writes(bits, N, K):
        bits[0] = 1
        return 0

    with pytest.raises(SettingError, match=r"cannot compile the landscape writes.*readonly"):
        check_setting(Setting(3, 2, 0.1, 5, landscape=Landscape("writes", lambda N, K: 1, writes)))
    with pytest.raises(ScoreError, match="score 9 for the string 111111 "):
        check_setting(Setting(3, 2, 0.1, 5, landscape=replace(USER, top=lambda N, K: 8)))


def test_a_class_that_the_search_misses_is_refused():
    with pytest.raises(SettingError, match="search of the landscape weighted_ones found none"):
        check_setting(Setting(3, 1, 0.1, 5, landscape=USER, start_epoch=3))  # all scores are even


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selection": "rank", "pressure": 2.5}, "under rank selection it must be from 1 to 2"),
        ({"selection": "tournament", "pressure": 2.5}, "a whole number"),
        ({"selection": "truncation", "parents": 11}, "from 1 to 10"),
        ({"elite": 10}, "from 0 to 9"),
        ({"fitness": (1, -2, 3, 4)}, "fitness is -2 at n = 1"),
        ({"fitness": (1, 2, np.inf, 4)}, "fitness at n = 2 is inf"),
        ({"fitness": (1, 1, 2, 2), "start_epoch": 2}, "with 2 classes"),
        ({"landscape": HIERARCHICAL}, "power of two"),
    ],
)
def test_an_option_that_cannot_be_used_is_named(options, message):
    with pytest.raises(SettingError, match=message):
        Setting(3, 2, 0.1, 10, **options)


def test_options_at_their_defaults_change_neither_kernel_nor_stream():
    plain = Setting(3, 2, 0.1, 50)
    same = replace(plain, fitness=(0, 1, 2, 3), q_back=0.1, operator="uniform")
    assert BitStrings.estimate(same).kernel == Method.LARGE
    assert_array_equal(same.key(), plain.key())
    truncated = replace(plain, selection="truncation")
    for spelling in ({"pressure": 2}, {"parents": 25}):
        assert_array_equal(replace(truncated, **spelling).key(), truncated.key())
    others = [{"elite": 1}, {"q_back": 0}, {"fitness": (0, 1, 2, 4)}, {"landscape": STAIRCASE}]
    keys = {replace(truncated, **other).key().tobytes() for other in [{}, {"parents": 9}, *others]}
    assert len(keys | {plain.key().tobytes()}) == 7


@pytest.mark.parametrize(
    "s",
    [
        Setting(8, 3, 0.01, 37, 0.5, landscape=HIERARCHICAL, selection="sigma", elite=3),
        Setting(30, 3, 0.002, 20, landscape=USER, selection="truncation", elite=15),
        Setting(9, 1, 0.002, 10, fitness=steep(1.3, 9), q_back=0, start_epoch=9),
    ],
)
def test_a_run_depends_on_neither_its_batch_nor_its_pauses(s, simulate):
    together, alone = simulate(s, 4, 300, pauses=[0, 1, 77]), simulate(s, [3], 300)
    for name, values in alone.items():
        assert_array_equal(together[name][3], values[0], err_msg=name)


@pytest.mark.parametrize(
    "fitness",
    [(-3, -1, 0.5, 2.25), (1, 1.1, 1.2, 1.3), (0, 1, 1, np.pi), (-1e100, 0, 1, 1e100), (2,) * 4],
)
def test_sums_are_in_units_of_fitness(fitness, simulate):
    s = Setting(3, 2, 0.03, 700, fitness=fitness, selection="tournament")
    runs, bins = simulate(s, 1, 200), bins_of(s.class_fitness, s.M)
    means, scale = runs["mean_fitness"][0], np.abs(fitness).max()
    assert means == pytest.approx(runs["counts"][0] @ s.class_fitness / s.M, abs=1e-12 * scale)
    assert_array_equal(runs["fitness_histogram"][0], np.histogram(means, bins.edges)[0])
    assert runs["fitness_histogram"].sum() == 201
    steady = means[-runs["level_generations"][0, -1] :]
    assert len(steady) > 150
    assert runs["level"][0, -1] == pytest.approx(steady.mean())
    assert runs["variance"][0, -1] == pytest.approx(steady.var())


def test_the_search_for_the_epoch_skips_only_classes_that_lack_their_quorum():
    next_epoch = epoch_finder(lambda counts, n: counts[n:].sum()).py_func
    rng = np.random.default_rng(1)
    for _ in range(2000):
        counts, quorum = rng.poisson(rng.random() ** 2, 40), rng.integers(1, 20, 40)
        best, epoch = rng.integers(40, size=2)
        counts[best], counts[best + 1 :] = counts[best] + 1, 0
        floor = epoch if best >= epoch else 0
        established = [n for n in range(floor, best + 1) if counts[n:].sum() >= quorum[n]]
        assert next_epoch(counts, quorum, epoch, best) == max(established, default=floor)

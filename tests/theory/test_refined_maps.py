"""The maps for crossover and for the family, against enumeration and against the simulated GA."""

import re
import subprocess
import sys
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom

import epochal
from epochal.theory import refined
from epochal.theory.refined import Algorithm
from epochal.theory.refined.algorithm import Algorithms
from epochal.theory.refined.maps import crossover
from epochal.theory.refined.maps.epoch import epoch_map, with_repair_memory
from epochal.theory.refined.steady.centres import Centres
from epochal.theory.refined.steady.epochs import Epochs
from epochal.theory.royal_road.dynamics import trajectory

OPTIONS = [
    {"crossover": 0.6},
    {"crossover": 1, "operator": "uniform"},
    {"selection": "tournament", "pressure": 3},
    {"selection": "rank", "pressure": 1.5, "landscape": "staircase"},
    {"selection": "truncation", "pressure": 1.7},
    {"fitness": (1, 2, 4, 8, 16), "landscape": "staircase"},
]


@pytest.mark.parametrize("uniform", [False, True])
def test_offspring_are_those_of_all_parents_and_masks(uniform):
    strings = np.array(list(product([0, 1], repeat=4)))
    masks = strings if uniform else np.tri(4, dtype=int)[:-1]
    counts = np.zeros((5, 5, 5))
    for first, second, mask in product(strings, strings, masks):
        counts[first.sum(), second.sum(), np.where(mask, first, second).sum()] += 1
    assert_allclose(crossover.offspring(4, uniform), counts / counts.sum(axis=2, keepdims=True))


def test_a_cut_parts_differing_bits_as_often_as_counted():
    ga, sites = Algorithm(3, 5, 0.01, crossover=0.5), list(combinations(range(5), 3))
    gaps = np.mean([max(each) - min(each) for each in sites])
    assert crossover.splits(Algorithms([ga]), np.eye(6)[3]) == pytest.approx(0.5 * gaps / 14)


@pytest.mark.parametrize("options", OPTIONS)
def test_each_map_keeps_the_total_and_has_the_derivative_that_it_states(options):
    gas = Algorithms([Algorithm(4, 3, q, **options) for q in (0.02, 0.005)])
    case = epoch_map(gas, 4)
    assert_allclose(case.g(case.centre[:, None])[:, 0], case.centre, atol=1e-9)
    g, centres = with_repair_memory(gas, case)
    shares = np.random.default_rng(1).dirichlet(np.ones(centres.shape[1]), (2, 1))
    steps = 1e-6 * (np.eye(centres.shape[1]) - shares)
    assert_allclose(g(shares).sum(axis=2), 1)
    differences = (g(shares + steps) - g(shares - steps)) / 2e-6
    assert_allclose(g.jacobian(shares[:, 0]).mT, differences, atol=1e-7)


def test_the_curvature_of_proportional_selection_has_its_closed_form():
    g, shares, _ = epoch_map(Algorithms([Algorithm(6, 4, 0.004)]), 6)
    centre = Centres.of(g, shares)
    J, C, P, f = g.jacobian(shares)[0], centre.covariance[0], shares[0], np.arange(7)
    assert_allclose(centre.push[0], -J @ C @ f / (f @ P), atol=1e-6)


@pytest.mark.parametrize("options", [{}, *OPTIONS])
def test_a_prediction_is_the_same_to_the_last_digit_alone_and_among_others(options):
    cases = list(product([1e-6, 3e-4, 0.004, 0.05, 0.3], [3, 60, 5000]))
    gas, sizes = [Algorithm(4, 5, q, **options) for q, _ in cases], [M for _, M in cases]
    together = refined.predict(gas, sizes)
    for row, (q, M) in enumerate(cases):
        setting = 4, 5, q, M
        assert_array_equal(together.level[row], refined.level(*setting, **options))
        curves = refined.durations(*setting, **options).curves
        assert_array_equal(together.durations.curves[row], curves)
        assert_array_equal(np.array(together.holds)[:, row], refined.holds(*setting, **options))
        alone = refined.log10_loss_time(*setting, 3, **options)
        assert_array_equal(together.log10_loss_time[row, 3], alone)


@pytest.mark.parametrize(
    "options",
    [
        {"crossover": 1, "operator": "uniform"},
        {"crossover": 0.3},
        {"selection": "rank", "pressure": 1.3},
        {"landscape": "staircase"},
    ],
)
def test_the_time_to_loss_falls_steadily_from_the_smallest_mutation_rates(options):
    """Few strings are below the top class there, which upsets iterations and differences."""
    gas = [Algorithm(10, 6, q, **options) for q in np.geomspace(1e-6, 2e-3, 40).tolist()]
    times = refined.predict(gas, [300] * len(gas)).log10_loss_time[:, 2:]
    assert (np.diff(np.log(times), axis=0) < 0.03).all()


@pytest.mark.parametrize(
    ("selection", "pressure", "supply", "q"),
    [
        ("tournament", 2, lambda x: 1 - (1 - x) ** 2, 0.03),
        ("rank", 1.4, lambda x: 1.4 * x - 0.4 * x * x, 0.012),
        ("truncation", 1.5, lambda x: np.minimum(1.5 * x, 1), 0.02),
    ],
)
def test_one_long_block_is_lost_as_in_the_exact_chain(selection, pressure, supply, q):
    """The chain of the number of whole strings leaves out repairs, which are rare at K = 12."""
    K, M = 12, 30
    counts = np.arange(1, M + 1)
    moves = binom.pmf(counts, M, (supply(counts / M) * (1 - q) ** K)[:, None])
    exact = np.linalg.solve(np.eye(M) - moves, np.ones(M))[-1]
    found = 10 ** refined.log10_loss_time(1, K, q, M, 1, selection=selection, pressure=pressure)
    assert exact > 100 and 0.5 < found / exact < 2


@pytest.mark.parametrize("setting", [(8, 5, 0.003, 200), (8, 5, 0.0001, 25)])
def test_very_little_crossover_changes_little(setting):
    assert_allclose(refined.level(*setting, crossover=1e-6), refined.level(*setting), atol=0.01)
    times = [refined.log10_loss_time(*setting, 8, crossover=rate) for rate in (0, 1e-6)]
    assert times[1] == pytest.approx(times[0], abs=0.1)


def test_the_trajectory_of_the_royal_road_is_the_papers():
    assert_allclose(refined.trajectory(5, 3, 0.01, 40), trajectory(5, 3, 0.01, 40), atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"K": 4, "crossover": 1},
        {"K": 3, "crossover": 0.5, "operator": "uniform"},
        {"K": 1, "selection": "tournament"},
        {"K": 1, "selection": "truncation", "pressure": 1.25},
        {"K": 2, "selection": "rank", "landscape": "staircase"},
    ],
)
def test_a_large_population_follows_the_infinite_one(options):
    """The tolerance is for the theory's approximations, and many times the noise of the run."""
    setting = {"N": 6, "q": 0.004, "generations": 30} | options
    measured = epochal.simulate(**setting, M=50_000, seed=1)["mean_fitness"].squeeze()
    predicted = epochal.infinite_population(**setting)["mean_fitness"].squeeze()
    assert_allclose(predicted, measured, atol=0.2)
    assert measured[-1] > measured[0] + 2


def test_crossover_matches_the_measured_levels_and_times_to_loss(reference):
    cases = [case for case in reference("epochs")["top_epoch"] if case["crossover"]]
    assert len(cases) == 3
    for case in cases:
        setting = [case[key] for key in "NKqM"]
        assert refined.level(*setting, crossover=1)[-1] == pytest.approx(case["level"], abs=0.02)
        time = 10 ** refined.log10_loss_time(*setting, crossover=1)[-1]
        if case["losses"]:
            assert 0.5 < time / case["mean_loss_time"] < 2
        else:
            assert time > case["generations_in_epoch"] / 3


@pytest.mark.parametrize(
    ("setting", "options", "epoch", "duration"),
    [
        ((9, 6, 0.00086, 51), {"landscape": "staircase", **OPTIONS[2]}, 3, 1602),
        ((11, 3, 0.00019, 25), {"selection": "rank", "pressure": 1.75}, 9, 2029),
        ((8, 4, 0.000115, 48), {"selection": "truncation", "pressure": 48 / 14}, 4, 1700),
        ((12, 7, 0.00133, 405), {"fitness": tuple(n * n for n in range(13))}, 7, 174),
        ((18, 4, 0.000618, 71), {"crossover": 1}, 16, 827),
        ((19, 10, 0.00163, 52), {"crossover": 0.515}, 5, 595),
    ],
)  # fmt: skip
def test_durations_match_measured_ones(setting, options, epoch, duration):
    """Each is the mean of 200 runs."""
    assert refined.durations(*setting, **options).mean[epoch] == pytest.approx(duration, rel=0.3)
    assert refined.holds(*setting, **options).duration[epoch] == ("crossover" not in options)


def test_with_crossover_a_small_population_loses_one_block_by_drift():
    """120 runs gave a time to loss of 12,000 generations."""
    found = Epochs([Algorithm(11, 7, 2.24e-5, crossover=0.925)], [25], [11])
    assert np.exp(found.steady.log_loss_time.item()) == pytest.approx(12_000, rel=0.3)
    assert found.steady.by_one_block > 0.9


@pytest.mark.parametrize("options", [{}, *OPTIONS])
def test_at_the_threshold_the_time_to_loss_is_the_horizon(options):
    rates, _ = refined.critical_q(4, 5, 60, 1000, **options)
    assert np.isfinite(rates[2:]).all()
    for n in (2, 3, 4):
        times = [
            refined.log10_loss_time(4, 5, rates[n] * f, 60, n, **options) for f in (0.98, 1.02)
        ]
        assert times[0] > 3 > times[1]


def test_any_ga_gives_sensible_numbers_or_nan():
    rng = np.random.default_rng(17)
    for _ in range(120):
        N, K = int(rng.choice([1, 2, 3, 6])), int(rng.choice([1, 2, 3, 6, 14]))
        q = float(rng.choice([1e-9, 0.25, 10 ** rng.uniform(-9, -1), 10 ** rng.uniform(-4, -1)]))
        M = int(rng.choice([1, 2, 1e12, 10 ** rng.uniform(0, 12), 10 ** rng.uniform(1, 4)]))
        options = {key: value for key, value in rng.choice(OPTIONS).items() if key != "fitness"}
        setting = N, K, q, M
        level, loss = (
            refined.level(*setting, **options),
            refined.log10_loss_time(*setting, **options),
        )
        mean = refined.durations(*setting, **options).mean
        assert not ((level < 0) | (level > np.arange(N + 1) + 1e-6)).any(), (setting, options)
        assert not (mean < 0.999).any() and not np.isinf(mean).any(), (setting, options)
        assert (np.isfinite(loss[1:]) == np.isfinite(level[1:])).all(), (setting, options)
        for flag, value in zip(
            refined.holds(*setting, **options), (level, mean, loss), strict=True
        ):
            assert np.isfinite(value[flag]).all(), (setting, options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"landscape": "trap"}, "the landscape trap"),
        ({"selection": "sigma"}, "sigma selection"),
        ({"fitness": (0, 2, 1)}, "does not rise"),
        ({"fitness": (0, 1)}, "one value for each score"),
        ({"selection": "rank", "pressure": 1}, "does not favour"),
        ({"selection": "rank", "crossover": 1}, "crossover together with"),
    ],
)
def test_a_ga_that_is_not_covered_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        refined.level(2, 3, 0.01, 50, **options)


@pytest.mark.long
def test_the_accuracy_benchmark_runs():
    script = Path(__file__).parents[2] / "benchmarks" / "accuracy_family.py"
    options = ["--climbs", "2", "--losses", "3", "--rare", "0"]
    printed = subprocess.check_output([sys.executable, script, *options], text=True)
    assert re.search(r"\| Family \| Time to loss, ×2 \| [123] \|", printed)

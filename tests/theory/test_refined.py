"""The refined theory against measurements of the GA, and at the edges of its range."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from epochal.theory import refined
from epochal.theory.refined import Algorithm
from epochal.theory.refined.flags import loss_time_holds
from epochal.theory.refined.steady.epochs import Epochs
from epochal.theory.royal_road.dynamics import chance_of_starting_below
from epochal.theory.royal_road.threshold import critical_q


def without_crossover(reference, group):
    cases = reference("epochs")[group]
    return [(tuple(case[key] for key in "NKqM"), case) for case in cases if not case["crossover"]]


def factor(predicted, measured):
    return np.exp(np.abs(np.log(predicted / measured)))


def test_durations_match_the_measured_ones(reference):
    first, later = [], []
    for (N, K, q, M), case in without_crossover(reference, "first_visits"):
        mean = refined.durations(N, K, q, M).mean
        is_later = chance_of_starting_below(N, K, M) >= 0.5
        for epoch in case["epochs"]:
            error = factor(mean[epoch["n"]], epoch["mean_duration"])
            (later if is_later[epoch["n"]] else first).append(error)
    assert len(first) > 30 and len(later) > 80
    assert np.median(later) < 1.08 and max(later) < 1.3
    assert np.median(first) < 1.08 and max(first) < 1.4


def test_survival_curves_have_the_measured_spread(reference):
    errors = []
    for setting, case in without_crossover(reference, "first_visits"):
        result = refined.durations(*setting)
        for epoch in (epoch for epoch in case["epochs"] if epoch["mean_duration"] > 50):
            times = np.arange(40 * epoch["mean_duration"])
            survival, mean = result.survival(times)[epoch["n"]], result.mean[epoch["n"]]
            assert survival.sum() == pytest.approx(mean, rel=0.01)
            variation = np.sqrt((2 * times + 1) @ survival / mean**2 - 1)
            errors.append(factor(variation, epoch["cv"]))
    assert np.median(errors) < 1.06 and max(errors) < 1.5


def test_times_to_loss_match_the_measured_ones(reference):
    errors = [
        factor(10 ** refined.log10_loss_time(*setting)[-1], case["mean_loss_time"])
        for setting, case in without_crossover(reference, "top_epoch")
        if case["losses"]
    ]
    assert len(errors) == 14 and np.median(errors) < 1.1 and max(errors) < 1.5


def test_levels_match_the_measured_ones(reference):
    errors = [
        refined.level(*setting)[epoch["n"]] - epoch["level"]
        for setting, case in without_crossover(reference, "first_visits")
        for epoch in case["epochs"]
        if epoch["mean_duration"] >= 1000
    ]
    # These levels include the climb back after each loss, so the losses must be rare.
    errors += [
        refined.level(*setting)[-1] - case["level"]
        for setting, case in without_crossover(reference, "top_epoch")
        if (case["mean_loss_time"] or np.inf) > 3000
    ]
    assert len(errors) == 30 and np.abs(errors).max() < 0.01


def test_one_epoch_and_many_sizes_give_the_same_times():
    sizes = [[30, 200], [1000, 10**9]]
    times = refined.log10_loss_time(8, 5, 0.003, sizes)
    assert times.shape == (2, 2, 9) and np.isnan(times[..., 0]).all()
    assert_array_equal(times[0, 1], refined.log10_loss_time(8, 5, 0.003, 200))
    for n in (0, 1, 5, 8):
        assert_allclose(refined.log10_loss_time(8, 5, 0.003, sizes, n), times[..., n], rtol=1e-6)


def test_the_time_to_loss_has_no_jumps_so_a_threshold_can_be_found():
    rates = np.geomspace(1e-6, 0.004, 150)
    times = np.array([refined.log10_loss_time(6, 4, q, 40, 6) for q in rates])
    assert (np.diff(times) < 0).all() and np.abs(np.diff(times, 2)).max() < 0.03
    found = critical_q(4, 5, 50, 1000, log10_time=refined.log10_loss_time, rtol=1e-3)
    for n in (2, 3, 4):
        assert refined.log10_loss_time(4, 5, found[n], 50, n) == pytest.approx(3, abs=0.02)


def test_flags_follow_their_criteria():
    flags = refined.holds(10, 6, 0.005, 50)
    assert np.flatnonzero(flags.loss_time).tolist() == [5, 6]
    assert np.flatnonzero(flags.level).tolist() == [0, 4, 5]
    assert np.flatnonzero(flags.duration).tolist() == [1, 2, 3, 4, 5, 6]
    assert not np.any(refined.holds(10, 6, 0.02, 5000))
    assert not np.any(refined.holds(10, 6, 0.001, 10))
    assert not refined.holds(10, 6, 0.001, 10**6).duration.any()


@pytest.mark.parametrize(
    "setting",
    [(1000, 6, 0.001, 50), (5, 1000, 0.001, 50), (5, 3, 0, 50), (5, 3, 1e-300, 50), (5, 1, 1, 50)],
)
def test_beyond_the_limits_everything_is_undefined(setting):
    result, n = refined.durations(*setting), setting[0] + 1
    values = [refined.level(*setting), refined.log10_loss_time(*setting), result.mean]
    assert np.isnan(values).all() and np.shape(values) == (3, n)
    assert np.isnan(result.survival([0, 5])).all() and not np.any(refined.holds(*setting))


def test_any_setting_gives_sensible_numbers_or_nan():
    rng = np.random.default_rng(6)
    for _ in range(150):
        N, K = int(rng.choice([1, 2, 3, 6, 12])), int(rng.choice([1, 2, 3, 6, 14]))
        q = rng.choice([1e-9, 0.25, 10 ** rng.uniform(-9, -1), 10 ** rng.uniform(-4, -1)])
        M = int(rng.choice([1, 2, 1e12, 10 ** rng.uniform(0, 12), 10 ** rng.uniform(1, 4)]))
        setting = N, K, float(q), M
        level, loss = refined.level(*setting), refined.log10_loss_time(*setting)
        result, flags = refined.durations(*setting), refined.holds(*setting)
        survival = result.survival([-1, 0, 1, 2, 30, 1e4, 1e300])
        defined = np.isfinite(result.mean)
        assert not ((level < 0) | (level > np.arange(N + 1) + 1e-9)).any(), setting
        assert_array_equal(np.isfinite(loss[1:]), np.isfinite(level[1:]), str(setting))
        assert (result.mean[defined] > 0.999).all() and not defined[N], setting
        assert_allclose(survival[defined][:, [0, 1, -1]] - [1, 1, 0], 0, atol=1e-9)
        assert not (np.diff(survival) > 1e-12).any() and np.isnan(survival[~defined]).all()
        for flag, value in zip(flags, (level, result.mean, loss), strict=True):
            assert np.isfinite(value[flag]).all(), setting


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: refined.level(0, 6, 0.001, 50), "N is 0"),
        (lambda: refined.durations(5, 6, 2, 50), "q is 2"),
        (lambda: refined.holds(5, 6, 0.001, 0), "M is 0"),
        (lambda: refined.log10_loss_time(5, 6, 0.001, 50, 6), "epoch is 6"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("setting", "measured"),
    [
        ((10, 6, 0.0075, 500, 7), 17_400),
        ((16, 3, 0.00083, 112, 10), 2.3e7),
        ((17, 4, 0.002, 135, 10), 45_000),
    ],
)
def test_steady_times_to_loss_below_the_last_epoch(setting, measured):
    """Measured by `loss_time`, to within 20%."""
    assert factor(10 ** refined.log10_loss_time(*setting), measured) < 1.8


def test_the_time_to_loss_is_smooth_in_q_below_the_last_epoch():
    times = [refined.log10_loss_time(12, 4, q, 200, 8) for q in np.geomspace(0.002, 0.02, 100)]
    assert (np.diff(times) < 0).all() and np.abs(np.diff(times, 2)).max() < 0.1


def test_a_time_to_loss_is_not_trusted_where_fitter_strings_abound():
    assert refined.holds(10, 6, 0.0075, 500).loss_time[7]
    assert 3 < refined.log10_loss_time(16, 4, 0.0096, 330, 9) < 4
    assert not refined.holds(16, 4, 0.0096, 330).loss_time[9]
    trusted = loss_time_holds(Epochs([Algorithm(9, 4, 0.008)], [400], [9, 7, 6]), 3)
    assert np.ravel(trusted).tolist() == [True, True, False]


@pytest.mark.parametrize(
    "case", [(20, 1, 0.02, 100, 16), (64, 3, 0.0005, 100, 12), (30, 2, 0.002, 100, 27)]
)
def test_epochs_that_hardly_relax_before_they_end_are_not_trusted(case):
    *setting, epoch = case
    assert not np.any(np.array(refined.holds(*setting))[:, epoch])


@pytest.mark.parametrize(
    "setting", [(2, 6, 0.001, 50), (5, 11, 0.001, 50), (10, 6, 5e-5, 50), (10, 6, 0.002, 20_000)]
)
def test_nothing_is_trusted_outside_the_ranges_that_were_tested(setting):
    assert np.isfinite(refined.level(*setting)).all()
    assert not np.any(refined.holds(*setting))


def test_nothing_is_trusted_for_a_top_class_of_one_or_two_strings():
    """The paper's threshold for this epoch is long past, so it is lost within a few generations."""
    assert 2 < refined.log10_loss_time(19, 10, 0.00184, 1286, 19) < 7
    assert not np.any(np.array(refined.holds(19, 10, 0.00184, 1286))[:, 19])


@pytest.mark.long
def test_the_accuracy_benchmark_runs():
    script = Path(__file__).parents[2] / "benchmarks" / "accuracy.py"
    options = ["--climbs", "3", "--losses", "2", "--seconds", "0.3"]
    printed = subprocess.check_output([sys.executable, script, *options], text=True)
    assert "| Duration, ×1.3 | true |" in printed

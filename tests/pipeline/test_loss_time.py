"""Times to loss by splitting, against exact chains and direct simulation.

Comparisons allow three half-widths of a 95% interval, or 6.4 standard errors with 15 degrees of
freedom: a false alarm in 1e5 each. The splitting's own tests are in tests/sim.
"""

import math
import runpy
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from distributed import Client
from scipy import stats

from epochal import InputError, loss_time
from epochal.pipeline.block_ga.loss_time import search as loss_search
from epochal.pipeline.block_ga.model import RoyalRoadModel
from epochal.sim.block_ga.setting import Setting
from epochal.sim.block_ga.splitting import estimator as splitting

CHAINS = runpy.run_path(Path(__file__).parents[2] / "benchmarks/calibration/exact_losses.py")
SMALL = {"N": 3, "K": 2, "q": 0.03, "M": 10, "epoch": 3}


def started(epoch, fitness=None, **values):
    model = RoyalRoadModel(fitness=fitness, stop=["loss", "innovation"])
    point = model.point({"crossover": 0, "start_epoch": epoch, **values})
    return model, point, model.constants(point)


def exact_time(**values):
    model, point, counts = started(K=1, **values)
    return CHAINS["exact_time"](model.setting(point), counts["quorum"], counts["settled"])


def half_width(times):
    return math.log(times["mean_time_high"].item() / times["mean_time"].item())


def assert_agrees(times, expected, relative_error=0.0, rtol=0.2):
    assert times["converged"].item()
    assert half_width(times) <= math.log1p(rtol)
    allowed = math.hypot(3 * half_width(times), 4.5 * relative_error)
    assert abs(math.log(times["mean_time"].item() / expected)) <= allowed + 1e-9


@pytest.mark.parametrize(
    ("N", "q", "M", "epoch", "magnitude"),
    [
        (4, 0.1, 6, 4, 0),
        (4, 0.1, 6, 3, 1),
        (2, 0.05, 1, 2, 1),
        (3, 0.02, 12, 3, 3),
        (3, 0.15, 12, 2, 5),  # most visits end before they settle
        (3, 0.01, 12, 2, 7),  # and here by an innovation
        (2, 0.02, 12, 2, 5),
        pytest.param(2, 0.02, 22, 2, 10, marks=pytest.mark.long),
        pytest.param(2, 0.0002, 24, 2, 15, marks=pytest.mark.long),
        (2, 0.02, 43, 2, 20),
        (1, 0.1, 20, 1, 20),
    ],
)
def test_agrees_with_the_exact_chain(N, q, M, epoch, magnitude):
    exact = exact_time(N=N, q=q, M=M, epoch=epoch)
    assert math.log10(exact) >= magnitude - 0.01
    rtol = 0.03 if exact < 1000 else 0.2
    assert_agrees(loss_time(N=N, K=1, q=q, M=M, epoch=epoch, rtol=rtol, threads=1), exact, 0, rtol)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"q": 0.15, "M": 8, "epoch": 1, "selection": "tournament", "pressure": 2},
        {"q": 0.1, "M": 16, "epoch": 2, "selection": "tournament", "pressure": 2},
        {"q": 0.3, "M": 11, "epoch": 1, "fitness": "2 ** n", "q_back": 0.2},
        {"q": 0.05, "M": 16, "epoch": 2, "fitness": "2 ** n", "q_back": 0.01},
    ],
    ids=str,
)
def test_other_gas_agree_with_their_exact_chains(options):
    """In these epochs, the Royal Road GA has shortcuts that would be wrong for any other."""
    exact = exact_time(N=2, **options)
    assert exact > 5e4
    assert_agrees(loss_time(N=2, K=1, **options, rtol=0.3), exact, rtol=0.3)


@pytest.mark.slow
def test_with_an_elite_nothing_is_lost():
    times = loss_time(**SMALL, elite=[0, 1])["mean_time"].squeeze()
    assert times.sel(elite=0) < times.sel(elite=1) == math.inf


def swept_time(**values):
    """The time by its definition, from 2,000 losses or more, with its relative error."""
    model, point, counts = started(**values)
    traces = {"mean_fitness": np.zeros((3000, 1)), "best_fitness": np.zeros((3000, 1))}
    sums = np.zeros((2, 0))
    while sums[1].sum() < 2000:
        batch = model.batch(point, counts, sums.size, np.arange(3000))
        batch.advance(10**8, traces, record_every=10**9)
        new = [batch.results()[f"steady_{name}"] for name in ("exposure", "losses")]
        sums = np.hstack([sums, np.array(new)[..., values["epoch"]]])
    exposure, losses = sums
    error = stats.sem(losses / losses.mean() - exposure / exposure.mean())
    assert error < 0.03
    return exposure.sum() / losses.sum(), error


@pytest.mark.parametrize(
    ("N", "K", "q", "M", "crossover", "epoch", "options"),
    [
        (5, 3, 0.02, 15, 0, 5, {}),
        (5, 3, 0.02, 15, 0, 3, {}),
        (5, 3, 0.02, 15, 1, 5, {}),  # the top class is often rebuilt
        (5, 3, 0.02, 15, 0.5, 4, {}),
        (2, 3, 0.2, 6, 0, 1, {}),
        (2, 3, 0.2, 6, 1, 1, {}),
        pytest.param(4, 3, 0.04, 12, 1, 3, {"selection": "rank"}, marks=pytest.mark.slow),
        pytest.param(3, 3, 0.05, 12, 0, 9, {"landscape": "trap"}, marks=pytest.mark.slow),
        pytest.param(10, 6, 0.005, 50, 1, 7, {}, marks=pytest.mark.slow),
        pytest.param(35, 2, 0.005, 20, 1, 29, {}, marks=pytest.mark.slow),  # two words
    ],
    ids=str,
)
def test_plain_visits_and_ensembles_agree_with_a_sweep(N, K, q, M, crossover, epoch, options):
    values = {"N": N, "K": K, "q": q, "M": M, "crossover": crossover, "epoch": epoch, **options}
    expected, error = swept_time(**values)
    assert_agrees(loss_time(**values, rtol=0.05, threads=1), expected, error, rtol=0.05)

    model, point, counts = started(**values)
    setting, effort = model.setting(point), splitting.Effort(64, 60, 200, overhead=10)
    sums = [splitting.measure(setting, counts, effort, seed=0, repeat=n) for n in range(32)]
    rates = np.array([one.losses / one.exposure for one in sums]) * expected
    assert abs(rates.mean() - 1) < math.hypot(6.4 * stats.sem(rates), 4.5 * error) < 0.4


@pytest.mark.long
def test_agrees_with_the_reference_measurements(reference):
    """They pool all visits, which matters little where the time is long and the epoch the last."""
    cases = reference("epochs")["top_epoch"]
    measured = [case for case in cases if case["losses"] and case["mean_loss_time"] > 1000]
    assert len(measured) > 4
    for case in measured:
        point = {name: case[name] for name in ("N", "K", "q", "M", "crossover")}
        expected = case["mean_loss_time"]
        times = loss_time(**point, epoch=case["n"], rtol=0.1)
        assert_agrees(times, expected, case["loss_time_se"] / expected, rtol=0.1)


@pytest.mark.long
@pytest.mark.parametrize(
    ("N", "q", "M", "epoch"), [(4, 0.1, 6, 3), (2, 0.02, 22, 2), (3, 0.01, 12, 2)]
)
def test_intervals_cover_at_their_rate(N, q, M, epoch):
    """False alarms: 1 in 10,000. Power: 96% against a true coverage of 88%."""
    exact, trials, covered = exact_time(N=N, q=q, M=M, epoch=epoch), 400, 0
    for seed in range(trials):
        times = loss_time(N=N, K=1, q=q, M=M, epoch=epoch, seed=seed, rtol=0.3)
        covered += times["mean_time_low"].item() <= exact <= times["mean_time_high"].item()
    assert stats.binom.cdf(covered, trials, 0.95) > 1e-4, covered


@pytest.mark.parametrize("scatter", [0.2, 0.35, 0.55, 1.2])
def test_the_stopping_rule_keeps_coverage_when_repeats_are_skewed(scatter):
    """On lognormal stand-ins for repeats. The limit is 93%, and the error of the share 0.5%."""
    rng, trials, covered = np.random.default_rng(0), 2000, 0

    def sums(repeat):
        if repeat.effort.members == 1:
            return splitting.Sums(100.0, 0.0, 500.0)
        variance = math.log1p(scatter**2 * 64 / repeat.effort.members)
        return splitting.Sums(100.0, rng.lognormal(-variance / 2, variance**0.5), 1.0)

    for _ in range(trials):
        search = loss_search.Search(
            Setting(2, 2, 0.1, 5, 0, 2), {}, seed=0, rtol=0.2, max_work=1e12
        )
        rounds, answers = search.rounds(), None
        with pytest.raises(StopIteration):
            while True:
                answers = [sums(repeat) for repeat in rounds.send(answers)]
        result = search.result()
        assert result.converged
        covered += result.mean_time_low <= 100 <= result.mean_time_high
    assert covered / trials > 0.925


def test_grid_is_labelled_and_each_entry_stands_alone():
    grid = loss_time(N=[3, 2], K=2, q=[0.03, 0], M=10, crossover=[True, 0], epoch=[0, 2, 3])
    assert grid["mean_time"].dims == ("N", "K", "q", "M", "crossover", "epoch")
    assert all({"long_name", "units"} <= set(v.attrs) for v in grid.variables.values())
    assert grid["mean_time"].sel(N=2, epoch=3).isnull().all()
    assert np.isinf(grid["mean_time"].sel(epoch=0)).all()
    assert np.isinf(grid["mean_time"].sel(q=0, epoch=2)).all()
    alone = loss_time(**SMALL, threads=1)
    xr.testing.assert_identical(grid.sel(alone.coords), alone)
    assert loss_time(**SMALL, seed=1)["mean_time"].item() != alone["mean_time"].item()


@pytest.mark.slow
def test_a_cluster_gives_the_same_numbers():
    options = {"host": "127.0.0.1", "protocol": "tcp://", "set_as_default": False}
    options["dashboard_address"] = options["worker_dashboard_address"] = "127.0.0.1:0"
    with Client(processes=False, n_workers=1, threads_per_worker=2, **options) as client:
        xr.testing.assert_identical(loss_time(**SMALL, client=client), loss_time(**SMALL))
        with pytest.raises(InputError, match="only one"):
            loss_time(**SMALL, client=client, threads=2)


def test_the_cap_holds_and_is_marked():
    times = loss_time(**SMALL, crossover=1, rtol=0.005, max_work=1e8)
    assert not times["converged"].item()
    assert 5e7 < times["work"].item() <= 1e8
    assert half_width(times) > 0.005


def test_without_a_loss_there_is_only_a_lower_limit():
    times = loss_time(N=2, K=2, q=1e-15, M=5, epoch=2, max_work=3e7).squeeze()
    assert times["mean_time"].isnull() and not times["converged"]
    assert 100 < times["mean_time_low"] < times["work"] / 5
    assert times["mean_time_high"] == math.inf


def test_a_single_string_agrees_with_its_geometric_wait():
    """With one string the wait for a broken block is geometric, whatever came before."""
    times = loss_time(N=2, K=70, q=0.002, M=1, epoch=2, rtol=0.05, threads=1)
    assert_agrees(times, 1 / (1 - 0.998**140), rtol=0.05)


def test_where_no_visit_settles_there_is_no_time():
    """Fitter strings take over long before the top class has fallen to its steady size."""
    times = loss_time(N=40, K=1, q=0.002, M=500, epoch=20, quorum=0.01, max_work=1e9).squeeze()
    assert times[["mean_time", "mean_time_low"]].to_dataarray().isnull().all()
    assert not times["converged"]


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_interrupt_stops_the_repeats_that_are_running(monkeypatch, request):
    """Left alone, the first ensemble would take minutes."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    checks, finished, real_split = [], [], splitting.measure

    def split(*arguments, check, **options):
        if arguments[-1].members == 1:
            return splitting.Sums(1.0, 0.0, 5000.0)

        def counted():
            checks.append(threading.current_thread())
            if len(checks) == 3:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            check()

        finished.append(real_split(*arguments, check=counted, **options))

    monkeypatch.setattr(splitting, "measure", split)
    with pytest.raises(KeyboardInterrupt):
        loss_time(N=10, K=6, q=0.001, M=5000, epoch=10, rtol=0.001, max_work=1e13, threads=1)
    assert not finished
    assert not checks[0].is_alive()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"epoch": 4}, "epoch is 4, but the last epoch of this GA is 3"),
        ({"start_epoch": 2}, "Leave it out"),
        ({"quorum": 5}, "share of M"),
        ({"epoch": 1.5}, "whole number"),
        ({"q": 2}, "q is 2"),
        ({"rtol": 20}, "write 0.2"),
        ({"rtol": 0}, "rtol is 0"),
        ({"seed": -1}, "seed is -1"),
        ({"threads": 0}, "threads is 0"),
        ({"M": 10**6}, "limit at N = 3, K = 2 is M = 65,536"),
        ({"max_work": 1000}, "Raise it to"),
        ({"M": range(1, 20_000)}, "19,999 entries"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        loss_time(**SMALL | change)

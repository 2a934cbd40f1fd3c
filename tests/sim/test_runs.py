"""What a run records, and that nothing but its identity decides its numbers."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from epochal.sim.block_ga.breeding import prepare
from epochal.sim.block_ga.class_chain import ClassChain
from epochal.sim.block_ga.setting import MAX_BLOCKS_IN_POPULATION, Setting
from epochal.sim.block_ga.simulator import BitStrings
from epochal.sim.epochs import rule as epochs

from . import reference_epochs as reference

CASES = [
    (BitStrings, Setting(5, 3, 0.02, 20)),
    (BitStrings, Setting(6, 4, 0.01, 31, 0.5, start_epoch=6)),
    (BitStrings, Setting(3, 2, 0.002, 6, 1)),
    (BitStrings, Setting(70, 1, 0.01, 17)),
    (BitStrings, Setting(40, 2, 0.4, 3, start_epoch=40)),
    (BitStrings, Setting(3, 70, 0.002, 8, 1, start_epoch=3)),
    (BitStrings, Setting(3, 2, 0.05, 1)),
    (BitStrings, Setting(4, 5, 0.02, 700)),
    (ClassChain, Setting(5, 3, 0.03, 20)),
]
every_case = pytest.mark.parametrize(
    ("simulator", "setting"), CASES, ids=[f"{c.__name__}{astuple(s)[:6]}" for c, s in CASES]
)
TRACES = ("mean_fitness", "best_fitness", "class_share", "counts")


def rule(setting):
    settled = np.ceil(setting.M * np.linspace(0.9, 0.3, setting.N + 1)).astype(int)
    return {"quorum": (settled + 1) // 2, "settled": settled}


def expected_results(history, quorum, settled, stop, from_above):
    N, M = len(history[0]) - 1, sum(history[0])
    visits = reference.visits(history, quorum, stop)
    history = history[: visits[-1].end + 1]
    sums = reference.epoch_sums(history, visits, settled, from_above=from_above)
    firsts, columns = [epoch.first_visit for epoch in sums], epochs.drop_count(N)
    bins = [reference.total_fitness(counts) // (N * M // 1024 + 1) for counts in history]
    return {
        "last_generation": visits[-1].end,
        "stopped": visits[-1].outcome == "stopped",
        "first_hit": next((t for t, counts in enumerate(history) if counts[N]), -1),
        "fitness_histogram": np.bincount(bins, minlength=N * M // (N * M // 1024 + 1) + 1),
        "start": [v.start if v else -1 for v in firsts],
        "duration": [v.end - v.start if v else -1 for v in firsts],
        "outcome": [epochs.Outcome[v.outcome.upper() if v else "NEVER_ENTERED"] for v in firsts],
        "exposure": [e.exposure for e in sums],
        "losses": [len(e.drops) for e in sums],
        "steady_exposure": [e.steady_exposure for e in sums],
        "steady_losses": [e.steady_losses for e in sums],
        "recoveries": [len(e.recoveries) for e in sums],
        "recovery_generations": [sum(e.recoveries) + e.unrecovered for e in sums],
        "unrecovered_generations": [e.unrecovered for e in sums],
        "drops": [
            np.bincount([min(drop, columns) - 1 for drop in e.drops], minlength=columns)
            for e in sums
        ],
        "level_generations": [len(e.levels) for e in sums],
        "level": [e.level for e in sums],
        "variance": [e.variance for e in sums],
        "climbs": [len(e.climbs) for e in sums],
        "climb_generations": [sum(e.climbs) for e in sums],
    }


def test_reference_reads_a_worked_example():
    history = [[4, 0, 0], [3, 1, 0], [4, 0, 0], [3, 1, 0], [2, 2, 0], [1, 3, 0], [3, 1, 0]]
    history += [[4, 0, 0], [1, 1, 2], [0, 3, 1]]
    visits = reference.visits(history, quorum=[1, 2, 2])
    assert [astuple(visit)[:4] for visit in visits] == [
        (0, 0, 4, "innovation"),
        (1, 4, 7, "loss"),
        (0, 7, 8, "innovation"),
        (2, 8, 9, "censored"),
    ]
    zero, one, two = reference.epoch_sums(history, visits, settled=[1, 3, 3])
    assert (zero.exposure, zero.first_visit, zero.climbs) == (5, visits[0], [2])
    assert (one.levels, one.drops, two.levels) == ([0.75, 0.25], [1], [])
    assert (one.steady_exposure, one.steady_losses, one.recoveries) == (2, 1, [1])
    assert (zero.steady_exposure, two.steady_exposure) == (4, 0)


def test_a_start_from_copies_settles_from_above():
    history = [[0, 4], [1, 3], [2, 2], [1, 3], [4, 0], [3, 1], [4, 0], [4, 0]]
    visits = reference.visits(history, quorum=[1, 1])
    zero, one = reference.epoch_sums(history, visits, settled=[4, 2], from_above=True)
    assert (one.exposure, len(one.drops), one.levels) == (5, 2, [0.5, 0.75])
    assert (one.steady_exposure, one.steady_losses, one.recoveries) == (2, 1, [1])
    assert (zero.exposure, zero.steady_exposure, zero.levels) == (2, 0, [])


@pytest.mark.parametrize("error", [0.93, 1.15])
@pytest.mark.parametrize("start_epoch", [None, 3])
def test_a_huge_population_settles_though_its_count_was_mispredicted(error, start_epoch, simulate):
    """At this M the float32 shares still give every count exactly, as the reference needs."""
    setting = Setting(3, 3, 0.01, 10**7, start_epoch=start_epoch)
    options = {"simulator": ClassChain, "quorum": [1, 10**6, 10**6, 10**6]}
    centre = simulate(setting, 1, 300, **options)["counts"][0, -1]
    settled = [1, 10**7, 10**7, int(centre[3] * error)]
    runs = simulate(setting, 2, 1000, settled=settled, **options)
    assert (runs["steady_exposure"][:, 3] > 500).all()
    assert_allclose(runs["level"][:, 3], centre @ range(4) / setting.M, rtol=1e-3)
    for run, history in enumerate(runs["counts"].tolist()):
        expected = expected_results(history, options["quorum"], settled, (), bool(start_epoch))
        assert_array_equal(runs["steady_exposure"][run], expected["steady_exposure"])


@every_case
@pytest.mark.parametrize(
    "stop", [(), ("optimum",), ("loss",), ("innovation",), ("loss", "optimum")], ids=str
)
def test_sums_are_those_of_the_reference_on_the_same_censuses(simulator, setting, stop, simulate):
    options = {"simulator": simulator, **rule(setting)}
    whole = simulate(setting, 8, 200, **options)
    stopped = simulate(setting, 8, 200, stop=stop, **options)
    for run, history in enumerate(whole["counts"].tolist()):
        from_above = setting.start_epoch is not None
        expected = expected_results(history, stop=stop, from_above=from_above, **rule(setting))
        for name, value in expected.items():
            assert_allclose(stopped[name][run] + 0, value, rtol=1e-10, atol=1e-12, err_msg=name)
        end = expected["last_generation"] + 1
        for name in TRACES:
            assert_array_equal(stopped[name][run, :end], whole[name][run, :end])
            assert (stopped[name][run, end:] < 0).all()


def test_the_cases_reach_every_part_of_the_rule(simulate):
    runs = [simulate(s, 8, 200, simulator=simulator, **rule(s)) for simulator, s in CASES]
    assert set(np.concatenate([run["outcome"].ravel() for run in runs])) == {0, 1, 2, 3}
    for name in ("steady_losses", "recoveries", "unrecovered_generations"):
        assert sum(np.count_nonzero(run[name]) for run in runs) > 20
    assert sum(run["climbs"].sum() for run in runs) > 50
    assert any(run["drops"][..., epochs.MAX_DROP - 1 :].any() for run in runs)
    assert any(s.N * s.M > 1024 for _, s in CASES)


@every_case
def test_traces_describe_one_population(simulator, setting, simulate):
    runs, classes = simulate(setting, 4, 100, simulator=simulator), np.arange(setting.N + 1)
    assert (runs["counts"].sum(-1) == setting.M).all()
    assert_allclose(runs["mean_fitness"], runs["counts"] @ classes / setting.M, rtol=1e-6)
    assert_array_equal(runs["best_fitness"], ((runs["counts"] > 0) * classes).max(-1))


@every_case
@pytest.mark.parametrize("stop", [(), ("loss",)], ids=str)
def test_a_run_is_the_same_however_it_is_made(simulator, setting, stop, simulate):
    class FinelySliced(simulator):
        @staticmethod
        def estimate(setting):
            return simulator.estimate(setting)._replace(seconds_per_generation=0.007)

    options = {"simulator": simulator, "stop": stop, **rule(setting)}
    whole = simulate(setting, 20, 300, **options)
    variants = [
        ([17, 3, 4], {}),
        ([11], {}),
        (range(20), {"pauses": (0, 1, 8, 150)}),
        (range(20), {"record_every": 7}),
        ([5, 2], {"record_every": 11, "pauses": (3, 5, 22, 100), "simulator": FinelySliced}),
        (range(3), {"simulator": FinelySliced}),
    ]
    for replicates, changes in variants:
        for name, values in simulate(setting, replicates, 300, **options | changes).items():
            expected = whole[name][list(replicates)]
            expected = expected[:, :: changes.get("record_every")] if name in TRACES else expected
            assert_array_equal(values, expected, err_msg=f"{name} with {changes}")
    assert_array_equal(simulate(setting, 20, 77, **options)["counts"], whole["counts"][:, :78])


def test_seeds_settings_and_replicates_have_unrelated_streams(simulate, check):
    setting = Setting(20, 1, 0.01, 8)

    def starts(setting, replicates=range(20_000), **options):
        return simulate(setting, replicates, 0, **options)["mean_fitness"][:, 0] - 10.0

    for other in (
        starts(setting, seed=2),
        starts(replace(setting, q=0.02)),
        starts(replace(setting, crossover=1)),
        starts(setting, range(1, 20_001)),
        starts(setting, range(2**32, 2**32 + 20_000)),
    ):
        assert check.has_mean(starts(setting) * other, 0)


@pytest.mark.parametrize("N", [1, 3, 64, 511, 512, 513, 1000])
def test_every_slot_fits_beside_the_fitness_in_the_largest_population(N):
    M = min(MAX_BLOCKS_IN_POPULATION // N, 10**7)
    rules = prepare(Setting(N, 1, 0, M))[0]
    assert 2 * rules.half_slots <= 2**rules.shift

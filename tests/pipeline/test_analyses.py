"""The Royal Road summaries: against an independent simulator, exact answers and their definitions.

Comparisons allow 4.5 standard errors, which gives one false alarm in about 150,000 of them.
"""

import numpy as np
import pytest
import xarray as xr

import epochal
from epochal.pipeline.analysis.statistics.intervals import poisson_time
from epochal.pipeline.block_ga.model import RoyalRoadModel
from epochal.pipeline.epochs.analyses.threshold import Bracket

BASE = {"N": 6, "K": 4, "q": 0.004, "M": 40, "crossover": 0}


def simulate(replicates, generations, settings=None, first=0, counts=None, **values):
    model = RoyalRoadModel(**settings or {})
    point = model.point(BASE | values)
    batch = model.batch(point, counts or model.constants(point), 7, first + np.arange(replicates))
    shape = (replicates, 2)
    traces = {"mean_fitness": np.empty(shape, "f4"), "best_fitness": np.empty(shape, "i2")}
    batch.advance(generations, traces, record_every=generations)
    results = batch.results()
    results |= traces
    runs = {v.name: v.decode(results[v.name]) for v in model.run_variables() if v.name in results}
    return model, point, runs | {"last_generation": results["last_generation"].astype(float)}


def summarise(model, point, *batches):
    summary = model.summary(point, 1)
    for runs in batches:
        summary.add({name: runs[name] for name in (*summary.reads, "last_generation")})
    return summary.result()


def rows(runs, part):
    return {name: values[part] for name, values in runs.items()}


def error(result, path):
    return (result[f"{path}_high"] - result[f"{path}_low"]) / (2 * 1.96)


def test_result_has_every_declared_variable_in_its_shape():
    model, point, runs = simulate(5, 100)
    result, sizes = summarise(model, point, runs), model.sizes(point) | {"duration_bin": 40}
    declared = {v.path: tuple(sizes[dim] for dim in v.dims) for v in model.summary_variables()}
    assert {path: np.shape(value) for path, value in result.items()} == declared


def test_batching_and_order_change_only_rounding():
    model, point, runs = simulate(60, 400)
    whole = summarise(model, point, runs)
    pieces = summarise(model, point, *(rows(runs, part) for part in np.s_[40:, 1:40, :1]))
    for path, value in whole.items():
        np.testing.assert_allclose(pieces[path], value, rtol=1e-8, atol=1e-12, err_msg=path)


def test_counts_add_up_over_runs_of_different_lengths():
    model, point, short = simulate(30, 50)
    _, _, long = simulate(20, 600, first=30)
    result = summarise(model, point, short, long)
    assert result["fitness/histogram"].sum() == pytest.approx((30 * 51 + 20 * 601) / 50)
    assert result["destabilization/exposure"].sum() == 30 * 50 + 20 * 600
    ended = result["durations/innovations"] + result["durations/losses"]
    np.testing.assert_array_equal(ended + result["durations/censored"], result["durations/visits"])
    np.testing.assert_array_equal(result["durations/histogram"].sum(axis=1), ended)
    assert result["durations/not_reached"][-1] == 50 - result["durations/visits"][-1]
    losses = result["destabilization/losses"]
    np.testing.assert_array_equal(result["destabilization/drops"].sum(axis=1), losses)
    assert losses[6] > 0
    assert result["destabilization/falls_to"][6] == 5


@pytest.mark.parametrize("M", [40, 1000])
def test_bins_are_centred_on_the_fitness_that_they_count(M):
    result = summarise(*simulate(1, 10, M=M, q=0.0, start_epoch=3))
    (full,) = np.flatnonzero(result["fitness/histogram"])
    assert abs(result["fitness/bin_centre"][full] - 3) < result["fitness/bin_width"] / 2
    assert result["fitness/bin_width"] * M == pytest.approx(round(result["fitness/bin_width"] * M))


def test_stopped_censored_and_never_entered_differ():
    """Half the runs arrive in time, so all 40 are alike with chance 2e-12."""
    result = summarise(*simulate(40, 400, {"stop": ["optimum"]}))
    assert result["durations/stopped"][6] == result["durations/visits"][6] > 0
    assert result["durations/censored"][6] == 0 < result["durations/censored"][:6].sum()
    assert np.isnan([result["durations/mean_duration"][6], result["durations/unseen"][6]]).all()
    assert np.isnan(result["destabilization/mean_time_low"][6])


def test_no_loss_leaves_only_a_lower_bound():
    result = summarise(*simulate(1, 3689, q=1e-5, start_epoch=6))
    time = [result[f"destabilization/mean_time{end}"][6] for end in ("", "_low", "_high")]
    np.testing.assert_allclose(time, [np.nan, 1000, np.inf], rtol=1e-3)
    assert result["durations/is_lower_bound"][6] == 1
    assert np.isnan(result["durations/mean_duration_over_refined"][6])


def test_a_search_cut_short_by_losses_is_a_lower_bound():
    model, point, runs = simulate(100, 5000, {"stop": ["loss", "optimum"]}, q=0.012)
    result = summarise(model, point, runs)
    assert result["optimum/stopped"] > 0 == result["optimum/censored"]
    assert result["optimum/mean_first_hit_is_lower_bound"] == 1
    watched = np.fmin(runs["first_hit"], runs["last_generation"])
    assert result["optimum/mean_first_hit"] == pytest.approx(watched.mean())
    evaluations = 40 * (watched + 1).sum() / result["optimum/successes"]
    assert result["optimum/expected_evaluations"] == pytest.approx(evaluations)


@pytest.mark.parametrize("generations", [10, 90, 400])
def test_intervals_cover_the_exact_answers_of_one_bit(generations):
    """One string of one bit flips after a geometric time, of mean 1/q = 30 generations.

    Of 200 intervals, fewer than 172 cover about once in 100,000 tries at a true rate of 0.94.
    """
    values = {"N": 1, "K": 1, "M": 1, "q": 1 / 30, "start_epoch": 0}
    model, point, runs = simulate(200 * 60, generations, **values)
    results = [summarise(model, point, rows(runs, np.s_[i::200])) for i in range(200)]
    truths = {
        "durations/mean_duration": (0, 30),
        "destabilization/mean_time": (1, 30),
        "optimum/mean_first_hit": ((), 30),
        "optimum/success_rate": ((), 1 - (29 / 30) ** generations),
        "optimum/expected_evaluations": ((), 30 + 1 / (1 - (29 / 30) ** generations)),
    }
    for path, (at, truth) in truths.items():
        covered = [r[f"{path}_low"][at] <= truth <= r[f"{path}_high"][at] for r in results]
        assert sum(covered) >= 172, path
    bounds = np.mean([result["durations/is_lower_bound"][0] for result in results])
    assert generations == 90 or bounds == (generations == 10)


def first_visit_cases():
    quick = (0, 5, 14)
    return [pytest.param(i, marks=() if i in quick else pytest.mark.long) for i in range(15)]


@pytest.mark.parametrize("case", first_visit_cases())
def test_first_visits_agree_with_an_independent_simulator(reference, case):
    setting = reference("epochs")["first_visits"][case]
    values = {name: setting[name] for name in BASE}
    # The reference has the paper's quorums, with crossover too.
    counts = RoyalRoadModel().constants(RoyalRoadModel().point(values | {"crossover": 0}))
    model, point, runs = simulate(300, 10**6, {"stop": ["optimum"]}, counts=counts, **values)
    result = summarise(model, point, runs)
    compared = 0
    for epoch in setting["epochs"]:
        n = epoch["n"]
        for path, name, errors in (
            ("durations/mean_duration", "mean_duration", "duration_se"),
            ("fitness/level", "level", "level_se"),
        ):
            timed = np.count_nonzero(runs["duration" if errors[0] == "d" else "level"][:, n] > 0)
            if name in epoch and timed >= 100 and epoch["cv"] < 2:
                both = np.hypot(error(result, path)[n], epoch[errors])
                assert abs(result[path][n] - epoch[name]) <= 4.5 * both + 1e-5, (path, n)
                compared += 1
    assert compared >= 4


@pytest.mark.parametrize("case", [4, 12, 13])
def test_one_long_run_gives_the_independent_loss_time(reference, case):
    setting = reference("epochs")["top_epoch"][case]
    values = {name: setting[name] for name in BASE}
    result = summarise(*simulate(1, 2 * 10**6, start_epoch=setting["N"], **values))
    path = "destabilization/mean_time"
    both = np.hypot(error(result, path)[-1], setting["loss_time_se"])
    assert both < 0.15 * setting["mean_loss_time"]
    assert abs(result[path][-1] - setting["mean_loss_time"]) < 4.5 * both


def predicted(result, word):
    return {path for path, value in result.items() if word in path and np.isfinite(value).any()}


def test_crossover_has_the_refined_theory_and_only_the_papers_levels():
    result = summarise(*simulate(30, 300, crossover=0.5))
    assert predicted(result, "paper") == {"fitness/paper_level", "fitness/level_over_paper"}
    refined = predicted(result, "refined")
    assert predicted(result, "theory/") - refined == {"theory/epoch_fitness", "theory/eigenvalues"}
    assert refined == predicted(summarise(*simulate(30, 300)), "refined") - {
        "fitness/refined_histogram"
    }
    assert not predicted(result, "linear")


def test_the_refined_theory_is_only_for_the_bit_level_climb():
    assert not predicted(summarise(*simulate(30, 300, {"simulator": "class-chain"})), "refined")
    started = summarise(*simulate(30, 300, start_epoch=3))
    assert "destabilization/refined_log10_mean_time" in predicted(started, "refined")
    assert not predicted(started, "durations/refined")
    assert started["fitness/paper_histogram"][: 2 * 40 + 20].sum() < 1e-3


def test_theory_group_is_predict():
    result = summarise(*simulate(2, 10))
    theory = epochal.predict(N=6, K=4, q=0.004, M=40).squeeze()
    assert {path[7:] for path in result if path.startswith("theory/")} == set(theory)
    for name in theory:
        np.testing.assert_allclose(result[f"theory/{name}"], theory[name], rtol=1e-9)


def test_refined_curves_describe_the_runs():
    """The refined theory is an approximation, so this is by tolerance, wide of the noise."""
    result = summarise(*simulate(2000, 20_000, {"stop": ["optimum"]}, N=6, K=6, q=0.001, M=100))
    survival = result["durations/survival"][4]
    assert np.abs(result["durations/refined_survival"][4] - survival).max() < 0.1
    assert np.abs(result["durations/paper_survival"][4] - survival).max() > 0.3
    peak = np.abs(result["fitness/bin_centre"] - result["fitness/level"][4]) < 0.4
    area = result["fitness/refined_histogram"][peak].sum()
    assert area == pytest.approx(result["fitness/histogram"][peak].sum(), rel=0.25)
    assert result["optimum/mean_arrival_over_refined"] == pytest.approx(1, abs=0.25)


def threshold(losses, horizon):
    return RoyalRoadModel(horizon=horizon).combine({"destabilization": losses})["threshold"]


def losses_with_threshold(critical, exposure=1e6, along="q"):
    """Epoch 1 of N = 1, K = 10, whose time to loss is 1,000 (critical / q)³. No theory applies."""
    q = np.array([0.001, 0.002, 0.004, 0.008])
    exposure = np.outer(np.broadcast_to(exposure, 4), [0, 1.0])
    losses = np.floor(exposure / 1000 * (q[:, None] / critical) ** 3)
    values = {"exposure": exposure, "refined_log10_mean_time": np.nan * exposure}
    names = ("mean_time", "mean_time_low", "mean_time_high")
    values |= zip(names, poisson_time(exposure, losses), strict=True)
    return xr.Dataset(
        {name: ((along, "epoch"), value) for name, value in values.items()}
        | {"runs": (along, [5] * 4)},
        {"q": (along, q), "qL": (along, 10 * q), "epoch": [0, 1]}
        | {"N": 1, "K": 10, "M": 50, "crossover": 0.0, "selection": "sigma"},
    )


@pytest.mark.parametrize("along", ["q", "qL"])
def test_threshold_interpolates_in_logarithms(along):
    found = threshold(losses_with_threshold(0.003, along=along), 1000).sel(epoch=1)
    assert found["critical_q"] == pytest.approx(0.003, rel=1e-3)
    assert found["critical_q_low"] < 0.003 < found["critical_q_high"] < 0.0034
    assert found["critical_qL"] == pytest.approx(0.03, rel=1e-3)
    assert (found["bracket"], found["runs"]) == (Bracket.BRACKETED, 20)
    assert (found["next_q"], found["next_qL"]) == pytest.approx((0.003, 0.03))
    assert np.isnan([found["paper_critical_q"], found["refined_critical_q"]]).all()
    assert not {"q", "qL"} & set(found.coords)
    shorter = threshold(losses_with_threshold(0.003, along=along), 125).sel(epoch=1)
    assert shorter["critical_q"] == pytest.approx(0.006, rel=1e-3)


@pytest.mark.parametrize(
    ("critical", "exposure", "bracket", "next_q"),
    [
        (0.02, 1e6, Bracket.ABOVE_GRID, 0.016),
        (0.0001, 1e6, Bracket.BELOW_GRID, 0.0005),
        (0.0001, [0, 0, 1e6, 1e6], Bracket.LITTLE_EXPOSURE, np.nan),
        (0.003, [1e6, 1e6, 0, 0], Bracket.LITTLE_EXPOSURE, np.nan),
        (0.003, 0, Bracket.NO_DATA, np.nan),
    ],
)
def test_threshold_says_which_q_to_add(critical, exposure, bracket, next_q):
    found = threshold(losses_with_threshold(critical, exposure), 1000).sel(epoch=1)
    assert np.isnan(found["critical_q"])
    assert found["bracket"] == bracket
    np.testing.assert_allclose(found["next_q"], next_q)


@pytest.mark.parametrize("along", ["q", "qL"])
@pytest.mark.parametrize(
    ("critical", "exposure", "bracket"),
    [
        (0.0039, [4e3, 4e3, 1e6, 1e6], Bracket.NO_LOSS_BELOW),
        (0.002, 1e5, Bracket.BRACKETED),
        (0.0079, 1e4, Bracket.BRACKETED),
        (0.004, [1e6, 1e6, np.nan, 1e6], Bracket.BRACKETED),
    ],
    ids=["no loss below", "at a value of the grid", "at its end", "at a value without runs"],
)
def test_the_q_to_add_is_new_and_within_the_limits(along, critical, exposure, bracket):
    losses = losses_with_threshold(critical, exposure, along)
    found = threshold(losses, 1000).sel(epoch=1)
    assert found["bracket"] == bracket
    assert found["critical_q_low"] < min(critical, found["next_q"])
    assert found["critical_q_high"] > max(critical, found["next_q"])
    assert np.abs(np.log(losses["q"] / found["next_q"])).min() > 0.005
    assert found["next_qL"] == pytest.approx(10 * found["next_q"])


@pytest.mark.parametrize(("smallest", "flags"), [(5, [1, 1]), (11, [0, 1]), (15, [0, 0])])
def test_the_refined_threshold_is_out_of_range_with_a_small_top_class(monkeypatch, smallest, flags):
    """At their thresholds, epochs 7 and 8 have top classes of 9 and 14 strings."""
    monkeypatch.setattr("epochal.theory.refined.flags.SMALLEST_TOP_CLASS", smallest)
    monkeypatch.setattr("epochal.theory.refined.populations._remembered", lambda *search: [])
    losses = losses_with_threshold(0.003).fillna(1).assign_coords(epoch=[7, 8])
    found = threshold(losses.assign_coords(N=8, K=1, M=25, selection="proportional"), 200)
    assert found["refined_critical_q_in_range"].values.tolist() == flags


def test_predicted_thresholds_sit_at_their_own_M_and_epoch(tmp_path):
    grid = {"N": 10, "K": 6, "q": [0.0005, 0.001, 0.002], "M": [50, 500], "start_epoch": 10}
    sweep = {"seed": 1, "replicates": 100, "generations": 2000, "stop": ["loss"], "grid": grid}
    found = epochal.run(sweep, tmp_path / "s.zarr")["threshold"].to_dataset().squeeze()
    expected = [[0.00667987, 0.00124437], [0.0182888, 0.00422287]]
    np.testing.assert_allclose(found["paper_critical_q"].sel(epoch=[5, 10]), expected, rtol=1e-5)
    small, large = (found.sel(M=M, epoch=10) for M in (50, 500))
    assert small["critical_q_over_refined"].item() == pytest.approx(1, abs=0.15)
    assert small["critical_q_over_paper"] < 0.8
    assert large["next_q"] > large["refined_critical_q"] > 0.002


def warnings(generations, settings=None, **values):
    model = RoyalRoadModel(**settings or {})
    return list(model.advice([model.point(BASE | values)], generations))


def test_dry_run_warns_where_runs_would_be_censored():
    """The real GA needs about 2,000 generations here, and the paper says under 400."""
    default = {"N": 10, "K": 6, "q": 0.001, "M": 500}
    (warning,) = warnings(800, **default)
    assert "generations = 800, most runs will be censored" in warning
    assert not warnings(5000, **default)
    assert not warnings(10, crossover=1, **default)
    assert not warnings(800, {"stop": ["innovation"]}, **default)
    assert not warnings(800, start_epoch=9, **default)
    (warning,) = warnings(5000, {"stop": ["loss"]}, start_epoch=10, **default)
    assert "first loss" in warning
    assert "loss_time" in warning
    assert not warnings(5000, {"stop": ["loss"]}, start_epoch=10, **default | {"M": 50})


def test_a_threshold_sweep_needs_losses_only_at_its_higher_rates():
    def advice(rates, stop):
        model = RoyalRoadModel(stop=stop)
        grid = [{"N": 10, "K": 6, "q": q, "M": 200, "start_epoch": 10} for q in rates]
        return list(model.advice([model.point(BASE | values) for values in grid], 5000))

    assert not advice([5e-4, 2e-3, 8e-3], ["loss"])
    (warning,) = advice([2e-4, 5e-4], ["loss"])
    assert "q = 0.0005" in warning
    (warning,) = advice([5e-4, 8e-3], [])
    assert "give start_epoch a list" in warning


def test_recovery_time_counts_open_waits_and_is_a_bound_where_they_matter():
    model, point, runs = simulate(4, 10)
    for name, values in {
        "steady_losses": [[3, 1, 1], [3, 1, 1], [2, 1, 0], [3, 1, 0]],
        "recoveries": [[3, 0, 0], [3, 1, 0], [2, 1, 0], [2, 1, 0]],
        "recovery_generations": [[9, 50, 0], [12, 4, 0], [8, 3, 0], [11, 3, 0]],
        "unrecovered_generations": [[0, 50, 0], [0, 0, 0], [0, 0, 0], [3, 0, 0]],
    }.items():
        runs[name][:, 4:] = values
    result = summarise(model, point, runs)
    time, low, high, is_bound = (
        result[f"destabilization/recovery_time{end}"][4:]
        for end in ("", "_low", "_high", "_is_lower_bound")
    )
    np.testing.assert_array_equal([time, is_bound], [[4, 15, np.nan], [0, 1, np.nan]])
    assert low[0] < 4 < high[0] < np.inf == high[1]
    runs["stopped"][3] = 1
    assert summarise(model, point, runs)["destabilization/recovery_time_is_lower_bound"][4] == 1

"""Sweeps that run until their quantity has a stated precision."""

import json

import numpy as np
import pytest
import xarray as xr

import epochal
from epochal.pipeline import run as run_module
from epochal.pipeline.epochs.until import allocation
from epochal.pipeline.forecast import forecast
from epochal.pipeline.run import update
from epochal.pipeline.store.ledger import Ledger

GRID = {"N": 3, "K": 3, "q": 0.02, "M": [12, 40]}
CANDIDATES = {"from": 1e-3, "to": 0.3, "count": 200, "scale": "log"}


def until(quantity, precision, epoch=None, **changes):
    goal = {"quantity": quantity, "precision": precision} | ({"epoch": epoch} if epoch else {})
    sweep = {"seed": 1, "replicates": 5000, "generations": 300, "record_every": 100, "grid": GRID}
    return sweep | {"until": goal} | changes


def threshold(precision, **grid):
    grid = GRID | {"q": CANDIDATES, "M": 40, "start_epoch": 3} | grid
    return until("critical_q", precision, grid=grid, stop=["loss"], horizon=100)


def run(sweep, store, **options):
    return update(sweep, store, report=False, **options)


def reached(group, quantity):
    value = group[quantity]
    return np.fmax(group[f"{quantity}_high"] / value, value / group[f"{quantity}_low"]) - 1


@pytest.mark.parametrize(
    ("group", "quantity", "precision", "epoch"),
    [
        ("durations", "mean_duration", 0.15, 2),
        ("fitness", "level", 0.01, None),
        ("optimum", "expected_evaluations", 0.15, None),
    ],
)
def test_every_point_gets_the_runs_that_it_needs(tmp_path, group, quantity, precision, epoch):
    run(until(quantity, precision, epoch), tmp_path)
    found = epochal.open(tmp_path)[group].to_dataset()
    assert found["converged"].all() and 64 <= found["runs"].min() <= found["runs"].max() < 1000
    if "epoch" in found.dims:
        assert (found["until_epoch"] == (epoch or 3)).all()
        found = found.sel(epoch=epoch or 3)
    assert (reached(found, quantity) <= precision).all()
    assert epochal.analyse(tmp_path)[group]["converged"].all()
    assert run(until(quantity, precision, epoch), tmp_path).runs == 0


def test_replicates_is_the_most_and_converged_says_where_it_was_too_few(tmp_path):
    grid = GRID | {"M": [12, 400], "start_epoch": 3}
    changes = run(until("mean_time", 0.2, replicates=150, grid=grid), tmp_path)
    found = epochal.open(tmp_path)["destabilization"].to_dataset().squeeze()
    assert found["converged"].values.tolist() == [True, False]
    assert found["runs"].sel(M=400) == 150 > found["runs"].sel(M=12)
    assert changes.next_round.sentence() == "1 of 2 converged"


@pytest.fixture(scope="module")
def answered(tmp_path_factory):
    store = tmp_path_factory.mktemp("until") / "s.zarr"
    run(threshold(0.03), store)
    assert len(Ledger.at(store).requests) > 1
    return store


def test_a_threshold_is_found_among_few_of_its_candidates(answered):
    """False alarms: about 1 seed in 10,000, since the band is twice the 95% limits."""
    tree = epochal.open(answered)
    found = tree["threshold"].to_dataset().sel(epoch=3).squeeze()
    assert found["converged"] and reached(found, "critical_q") <= 0.03
    assert tree["runs"].sizes["q"] <= 6
    time = epochal.loss_time(
        N=3, K=3, M=40, epoch=3, q=found["critical_q"].item() * np.array([0.92, 1.08]), rtol=0.1
    )
    assert time["mean_time"].squeeze()[0] > 100 > time["mean_time"].squeeze()[1]
    assert json.loads(tree.attrs["recipe"]) == [json.loads(tree.attrs["sweep"])]


@pytest.mark.parametrize("how", ["interrupted", "shards", "overtaken by its twin"])
def test_it_ends_in_the_same_store(answered, tmp_path, monkeypatch, contents, how):
    sweep, store, measure = threshold(0.03), tmp_path / "s.zarr", run_module.measure

    def disturbed(*arguments):
        monkeypatch.setattr(run_module, "measure", measure)
        if how == "interrupted":
            raise KeyboardInterrupt
        found = measure(*arguments)
        run(sweep, store)
        return found

    if how == "shards":
        for shard in [(0, 2), (1, 2), (0, 2)]:
            run(sweep, store, shard=shard)
    else:
        monkeypatch.setattr(run_module, "measure", disturbed)
    if how == "interrupted":
        with pytest.raises(KeyboardInterrupt):
            run(sweep, store)
    run(sweep, store)
    assert contents(store) == contents(answered)


def test_more_precision_reuses_every_run(tmp_path):
    first = run(threshold(0.1), tmp_path).runs
    before = epochal.open(tmp_path)["runs/last_generation"].compute()
    second, tree = run(threshold(0.03), tmp_path).runs, epochal.open(tmp_path)
    assert tree["threshold/runs"].sum() == first + second > first
    after = tree["runs/last_generation"].sel(before.indexes).where(before.notnull())
    xr.testing.assert_equal(after, before)
    assert tree["threshold/converged"].all()
    assert run(threshold(0.05), tmp_path).runs == 0


@pytest.mark.parametrize(
    ("q", "bracket"), [([1e-4, 1e-3], 2), ([0.2, 0.3], 3), ([0.003, 0.03, 0.3], 1)], ids=str
)
def test_candidates_that_cannot_give_the_precision_are_given_up(tmp_path, q, bracket):
    run(threshold(0.03, q=q), tmp_path)
    found = epochal.open(tmp_path)["threshold"].to_dataset().sel(epoch=3).squeeze()
    assert not found["converged"] and found["runs"] < 7000
    assert found["bracket"] == bracket


def test_a_threshold_is_found_for_runs_from_random_strings(tmp_path):
    grid = GRID | {"M": 40, "qL": {**CANDIDATES, "from": 0.002, "to": 3}}
    del grid["q"]
    run(until("critical_q", 0.1, grid=grid, horizon=100), tmp_path)
    found = epochal.open(tmp_path)["threshold"].to_dataset().squeeze()
    assert found["converged"] and found["until_epoch"] == 3


def test_a_dry_run_gives_an_estimate_and_the_most(answered, tmp_path):
    ahead = forecast(threshold(0.03), tmp_path / "new.zarr")
    assert 1 / 4 < ahead.runs / epochal.open(answered)["threshold/runs"].item() < 4
    assert ahead.most[0] == 12 * 5000 and not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        (until("critical_q", 0.02), "among the grid's values of q"),
        (until("survival", 0.02), "unknown quantity"),
        (until("level", 2), "write 0.02"),
        (until("level", 0.1, epoch=9), "last epoch is 3"),
        (until("success_rate", 0.1, epoch=2), "whole runs"),
        (until("level", 0.1, until={"quantity": "level"}), "lacks precision"),
        (until("level", 0.1, until=0.02), "must be a table"),
    ],
)
def test_a_bad_question_gets_one_message(tmp_path, sweep, message):
    with pytest.raises(epochal.InputError, match=message):
        run(sweep, tmp_path)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("predicted", [np.nan, -2.5, 0.1])
@pytest.mark.parametrize("slope", [1.5, 40])
def test_trials_find_a_threshold_from_anywhere(slope, predicted):
    candidates = np.linspace(-3, 3, 1000)

    def probe(place, exposure, losses):
        time = np.exp(np.clip(-slope * candidates[place], -7, 50))
        return min(exposure, losses * time), min(np.floor(exposure / time), losses)

    evidence = allocation.locate_roughly(candidates, probe, predicted)
    assert abs(allocation.fit(evidence).threshold) * slope < 0.3
    assert evidence.exposure.sum() < 50


def test_one_call_finds_the_range_of_q_for_any_GA(tmp_path):
    """False alarms: below 1 seed in 10,000."""
    options = {"N": 3, "K": 3, "M": 40, "epoch": [2, 3], "horizon": 100, "rtol": 0.1}
    found = epochal.critical_q(**options, selection="tournament", store=tmp_path / "s.zarr")
    assert found["converged"].all() and (reached(found, "critical_q") <= 0.1).all()
    assert found["critical_q"].sel(epoch=2) > found["critical_q"].sel(epoch=3)
    stored = (epochal.open(tmp_path / "s.zarr")["runs/last_generation"] + 1).sum() * 40
    assert stored < found["work"].sum() < 2 * stored
    never = epochal.critical_q(**options | {"epoch": 3}, elite=1)
    assert never["critical_q"].isnull().all() and not never["converged"].any()


@pytest.mark.slow
def test_a_horizon_too_long_to_wait_for_uses_splitting():
    """False alarms: below 1 seed in 1,000."""
    found = epochal.critical_q(N=3, K=6, M=50, epoch=3, horizon=1e9).squeeze()
    assert found["converged"] and reached(found, "critical_q") <= 0.05 and found["work"] < 1e10
    q = found["critical_q"].item() * np.array([0.92, 1.08])
    time = epochal.loss_time(N=3, K=6, M=50, epoch=3, q=q, seed=5)["mean_time"].squeeze()
    assert time[0] > 1e9 > time[1]

"""A store whose sweep is edited: what it answers, and the sweeps that make it again."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import epochal
from epochal import InputError
from epochal.pipeline.planning import admission
from epochal.pipeline.run import update
from epochal.pipeline.store.files import files_at
from epochal.pipeline.sweeps.sweep import load_sweep

GRID = {"N": 3, "K": 3, "M": 10, "q": 0.01}
SWEEP = {"replicates": 6, "generations": 30, "grid": GRID}
UNTIL = {"replicates": 64, "until": {"quantity": "success_rate", "precision": 1}}


def budget(evaluations, replicates=6, **grid):
    return {"replicates": replicates, "evaluations": evaluations, "grid": GRID | grid}


def run_all(store, *sweeps):
    return [epochal.run(sweep, store, report=False) for sweep in sweeps][-1]


def assert_same(a, b, groups=("optimum", "durations", "fitness")):
    for group in groups:
        xr.testing.assert_allclose(a[group].to_dataset(), b[group].to_dataset())


def test_a_store_with_a_budget_grows_into_other_chunks(tmp_path):
    wide = budget(200, 2, q={"from": 0.01, "to": 0.04, "count": 31})
    grown = run_all(tmp_path / "s.zarr", budget(200, 2), wide)
    assert len(list(tmp_path.glob("s.zarr/_ledger/requests/*"))) == 3
    assert_same(grown, run_all(tmp_path / "new.zarr", wide), ["traces", "optimum"])


def test_a_request_that_cannot_be_read_back_is_not_written(tmp_path, contents):
    update(SWEEP, store := tmp_path / "s.zarr", report=False)
    before = contents(store)
    proposal = admission.prepare_request(files_at(store), load_sweep(budget(900)))
    broken = replace(proposal, request=replace(proposal.request, generations=[], replicates=[1, 2]))
    with pytest.raises(ValueError, match="shape"):
        admission.commit_request(broken, print)
    assert contents(store) == before


@pytest.mark.parametrize(
    "shorter", [budget(1000), SWEEP, budget(1000, M=[10, 20]), budget(1000) | UNTIL, budget("M")]
)
def test_shorter_runs_than_the_stored_ones_are_refused(shorter, tmp_path, stamps):
    update(budget(20_000), store := tmp_path / "s.zarr", report=False)
    before = stamps(store)
    with pytest.raises(InputError, match=r"M = 10.*1,999 generations there and \d+ here"):
        update(shorter, store)
    assert stamps(store) == before
    assert update(budget(1000, M=20), store, report=False).runs == 6


def test_a_length_that_was_asked_but_never_run_binds_nothing(tmp_path):
    update(SWEEP | {"generations": 3000}, tmp_path / "s.zarr", shard=(1, 2))
    tree = run_all(tmp_path / "s.zarr", SWEEP)
    assert_same(tree, run_all(tmp_path / "new.zarr", SWEEP))
    assert [sweep["generations"] for sweep in json.loads(tree.attrs["recipe"])] == [30]


def test_fewer_but_longer_runs_give_the_answer_of_a_new_store(tmp_path, main):
    longer = SWEEP | {"replicates": 3, "generations": 300}
    tree, new = run_all(tmp_path / "s.zarr", SWEEP, longer), run_all(tmp_path / "new.zarr", longer)
    assert tree["runs/generations"].values.ravel().tolist() == [300] * 3 + [30] * 3
    for summaries in (tree, epochal.analyse(tree), epochal.analyse(tmp_path / "s.zarr")):
        assert_same(summaries, new)
    assert "rest on 3 runs of 300 generations" in epochal.methods(tmp_path / "s.zarr")
    assert "leave out 3 shorter runs" in main("status", tmp_path / "s.zarr").stdout


@pytest.mark.parametrize("order", [1, -1])
def test_the_methods_say_at_which_settings_runs_came_in_rounds(order, tmp_path):
    run_all(tmp_path / "s.zarr", *[SWEEP, SWEEP | UNTIL | {"grid": GRID | {"M": 20}}][::order])
    assert "At some settings, runs were added in rounds" in epochal.methods(tmp_path / "s.zarr")


def in_cases(*cases, **grid):
    return SWEEP | {"case": list(cases), "grid": GRID | grid}


@pytest.mark.parametrize(
    "sweeps",
    [
        [SWEEP | {"grid": GRID | {"M": [10, 20]}}, SWEEP | UNTIL | {"grid": GRID | {"M": 20}}],
        [in_cases({"name": "a", "elite": 1}), in_cases({"name": "b"}, elite=[0, 2])],
        [in_cases({"name": "a"}, elite=[0, 2]), in_cases({"name": "b", "elite": 1})],
        [in_cases({"name": "a"}, q="1 / L"), in_cases({"name": "b"}, q="2 / L")],
        [in_cases({"name": "a"}, q="1 / L"), in_cases({"name": "a"}, N=[3, 4], q=["1/L", "2/L"])],
        [budget("30 * M"), budget(500, M=[3, 5]), SWEEP | {"grid": GRID | {"M": 7}}],
        [budget("b * M", b=9), budget("2 * b * M", b=[9, 4])],
        # No grid has both of these points, since 5 of 3 strings cannot survive.
        [SWEEP | {"grid": GRID | {"elite": 5}}, SWEEP | {"grid": GRID | {"M": 3}}],
    ],
)
def test_the_stores_own_sweep_makes_every_run(sweeps, tmp_path):
    tree = run_all(tmp_path / "s.zarr", *sweeps)
    whole = run_all(tmp_path / "whole.zarr", json.loads(tree.attrs["sweep"]))
    ours, theirs = (each["traces/mean_fitness"].values for each in (tree, whole))
    theirs = theirs[..., : ours.shape[-1]].reshape(-1, ours.shape[-1])
    for run in ours.reshape(-1, ours.shape[-1]):
        assert ((theirs == run) | np.isnan(run)).all(axis=1).any()
    again = run_all(tmp_path / "again.zarr", *json.loads(tree.attrs["recipe"]))
    np.testing.assert_array_equal(again["traces/mean_fitness"], ours)


def test_a_high_top_score_takes_little_memory(tmp_path):
    trap = {"N": 1, "K": 3, "q": 0.0, "M": 2, "landscape": "trap"}
    sweep = {"replicates": 1, "generations": 1, "fitness": "1 + (n == L)", "quorum": 0.5}
    update(sweep | {"grid": trap}, tmp_path / "small.zarr", report=False)  # compiles
    tracemalloc.start()
    for store in ("new.zarr", "small.zarr"):
        update(sweep | {"grid": trap | {"K": 20_000}}, tmp_path / store, report=False)
        assert epochal.verify(tmp_path / store) == []
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # 4,096 points in a chunk would take 655 MB
    assert len(list(tmp_path.glob("small.zarr/epochs/score*/*"))) < 100

"""Stores whose grid is mostly empty cost what their points do, and read like any other."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import epochal
from epochal.pipeline.block_ga.model import RoyalRoadModel
from epochal.pipeline.epochs.analyses.threshold import threshold
from epochal.pipeline.store import grid, sparse

POINTS = [
    {"N": 2 + i, "K": 1 + i % 4, "qL": [0.3 + i / 8, 0.9 + i / 8], "M": 8 + i} for i in range(4)
]


def fill(store, report):
    for values in POINTS:
        sweep = {"replicates": 5, "generations": 60, "horizon": 10, "grid": values}
        tree = epochal.run(sweep, store, report=report and values is POINTS[-1])
    return tree


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    fill(path := tmp_path_factory.mktemp("sparse") / "s.zarr", report=True)
    return path


@pytest.fixture(scope="module")
def dense(store):
    """The same summaries, by the code for a grid that is full."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grid, "_FEW_CELLS", 10**9)
        return epochal.analyse(store)


def test_summaries_are_those_of_a_dense_grid(store, dense):
    tree = epochal.open(store)
    assert sparse.is_lazy(tree["durations"].variables["survival"])
    assert np.isfinite(tree["threshold/critical_q"]).any()
    for name, group in dense.children.items():
        # Only there is a value without runs still on the grid, and so never the next to add.
        left_out = ["next_q", "next_qL"] if name == "threshold" else []
        ours, theirs = (g.to_dataset().drop_vars(left_out) for g in (tree[name], group))
        xr.testing.assert_allclose(ours, theirs)


def test_plain_xarray_reads_the_same_groups(store):
    for name in ("optimum", "threshold"):
        plain = xr.open_zarr(store, group=name, chunks=None).load()
        xr.testing.assert_equal(plain, epochal.open(store)[name].to_dataset())


def test_lazy_arrays_index_as_arrays_do(store):
    lazy = epochal.open(store)["durations/histogram"]
    whole, rows = lazy.compute(), xr.DataArray([3, 0, 1], dims="row")
    for picks in [
        {"N": 1, "K": [1, 0], "epoch": [2, 1], "duration_bin": 0},
        {"N": rows, "K": rows, "M": rows, "epoch": rows, "qL": slice(None, None, -2)},
        dict.fromkeys(lazy.dims, 0),
    ]:
        xr.testing.assert_identical(lazy.isel(picks), whole.isel(picks))
        xr.testing.assert_identical(lazy.T.isel(picks), whole.T.isel(picks))


def test_selections_and_exports_visit_only_the_points(store, tmp_path):
    tree = epochal.open(store)
    again = epochal.analyse(tree)["fitness/level"]
    assert np.allclose(again, tree["fitness/level"], equal_nan=True)
    epochal.export(store, tmp_path / "epochs.csv")
    table = pd.read_csv(tmp_path / "epochs.csv")
    assert len(table) == sum(2 * 5 * (values["N"] + 1) for values in POINTS)
    assert np.allclose(table["q"] * table["N"] * table["K"], table["qL"])


def test_thresholds_need_no_derived_value_in_an_empty_cell(store):
    line = {name: POINTS[1][name] for name in "NKM"}
    tree = epochal.open(store)
    times = tree["destabilization"].to_dataset().sel(line)
    times = times.assign_coords(q=times["q"].where(times["runs"] > 0))
    for selection in (times, times.squeeze()):
        found = threshold(selection, RoyalRoadModel(horizon=10)).squeeze()
        xr.testing.assert_equal(found, tree["threshold"].to_dataset().sel(line).squeeze())


def test_a_damaged_shard_is_found_and_repaired(store):
    (shard,) = (store / "fitness/level").glob("c.*")
    content = shard.read_bytes()
    shard.write_bytes(content[:-9] + bytes([content[-9] ^ 1]) + content[-8:])
    assert epochal.verify(store) == [f"fitness/level/{shard.name}"]
    with pytest.raises(epochal.DamageError):
        epochal.open(store)
    epochal.run(json.loads(min(store.glob("_ledger/requests/3*")).read_text())["sweep"], store)
    assert shard.read_bytes() == content


def test_derived_values_follow_the_points():
    points = [{"a": i, "b": i, "c": i, "d": i, "sum": 3 * i, "twice": 2 * i} for i in range(30)]
    calls = []

    def complete(v):
        calls.append(v)
        return v | {"sum": v["a"] + v["b"] + v["c"], "twice": 2 * v["d"]}

    derived = grid.Grid("abcd", points).derived(["sum", "twice"], complete)
    assert len(calls) < 100
    assert derived["twice"] == (["d"], list(range(0, 60, 2)))
    assert derived["sum"][0] == ["a", "b", "c"]
    assert grid.laid_out(derived["sum"][1])[7, 7, 7:9].tolist() == [21, None]


def test_a_view_too_large_is_refused_at_once(store, stamps, tmp_path, monkeypatch):
    before, sweep = stamps(store), {"replicates": 1, "generations": 1}
    many = {"N": range(6, 12), "K": range(5, 11), "qL": 0.1, "M": 5}
    monkeypatch.setattr(grid, "MAX_CELLS", 4000)
    with pytest.raises(epochal.InputError, match="span a grid of 4,500 cells"):
        epochal.run(sweep | {"grid": many}, store)
    assert stamps(store) == before
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10**9))
    wide = {"N": [1, 1000], "K": 1, "qL": np.linspace(0.1, 1, 200), "M": 2}
    with pytest.raises(epochal.InputError, match="summaries of 400 points"):
        epochal.run(sweep | {"grid": wide}, tmp_path / "s.zarr")
    assert not (tmp_path / "s.zarr").exists()

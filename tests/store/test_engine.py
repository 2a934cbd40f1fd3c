"""The xarray engine takes the keywords that xarray's own engines take."""

import os

import numpy as np
import pytest
import xarray as xr

import epochal
from epochal.pipeline.model import Variable
from epochal.pipeline.run import update

OPENERS = {
    "dataset": lambda store, **options: xr.open_dataset(store, group="runs", **options),
    "tree": lambda store, **options: xr.open_datatree(store, **options)["runs"].to_dataset(),
    "subtree": lambda store, **options: xr.open_datatree(store, group="/runs", **options).dataset,
    "groups": lambda store, **options: xr.open_groups(store, **options)["/runs"],
    "subgroups": lambda store, **options: xr.open_groups(store, group="runs", **options)["."],
}


@pytest.fixture
def store(counter, tmp_path, monkeypatch):
    """M = 2 lacks its third replicate, and ``twice`` is in seconds."""
    twice = Variable("runs", "twice", (), "twice the last height", "seconds")
    variables = (*counter().run_variables(), twice)
    monkeypatch.setattr(counter, "run_variables", lambda self: variables)
    for replicates, M in ((2, [1, 2]), (3, [1])):
        sweep = {"model": "counter", "replicates": replicates, "generations": 5, "grid": {"M": M}}
        update(sweep, tmp_path / "s", report=False)
    return tmp_path / "s"


@pytest.fixture(params=OPENERS)
def runs(request, store):
    return lambda **options: OPENERS[request.param](store, engine="epochal", **options)


def test_keywords_that_change_no_number(runs, store):
    expected = epochal.open(store)["runs"].to_dataset().compute()
    for options in (
        {"decode_times": False, "decode_timedelta": False, "concat_characters": False},
        {"decode_times": True, "mask_and_scale": True, "decode_coords": "all"},
        {"chunks": {}},
        {"chunks": "auto", "decode_coords": False},
    ):
        assert bool(runs(**options).chunks) == ("chunks" in options)
        xr.testing.assert_identical(runs(**options).compute(), expected)
    assert set(runs(drop_variables=iter(["end", "absent"]))) == set(expected) - {"end"}


@pytest.mark.parametrize("mask", [False, {"height": False}])
def test_unmasked_values_are_those_of_the_zarr_engine(runs, store, mask):
    plain = xr.open_dataset(store, engine="zarr", group="runs", decode_cf=False)["height"]
    height = runs(mask_and_scale=mask)["height"]
    assert (height.dtype, height.attrs["_FillValue"]) == (plain.dtype, plain.attrs["_FillValue"])
    np.testing.assert_array_equal(height[:, [2, 0], [3, 1]], plain[:, [2, 0], [3, 1]])
    assert height[1, 2, 0] == -1


def test_decode_cf_turns_masking_off(store):
    tree = xr.open_datatree(store, engine="epochal", decode_cf=False)
    assert tree["runs/generations"].values.tolist() == [[5, 5, 5], [5, 5, -1]]


def test_times_are_decoded_when_that_is_asked_for(runs):
    seconds = runs(decode_timedelta=True)["twice"] / np.timedelta64(1, "s")
    xr.testing.assert_equal(seconds, runs()["twice"])


def test_the_root_and_a_group_that_does_not_exist(store):
    assert "sweep" in xr.open_dataset(store, engine="epochal", group="/").attrs
    assert set(xr.open_datatree(store, engine="epochal", group="/").children) == {"runs", "sums"}
    for opener in (xr.open_dataset, xr.open_datatree, xr.open_groups):
        with pytest.raises(epochal.InputError, match="no group 'run', only runs, sums"):
            opener(store, engine="epochal", group="run")
        with pytest.raises(TypeError, match="storage_options"):
            opener(store, engine="epochal", storage_options={})


def test_two_states_of_a_store_are_two_dask_arrays(store):
    """xarray names them by the time of the store's folder, which a shard leaves as it is."""
    sweep = {"model": "counter", "replicates": 7, "generations": 5, "grid": {"M": [1, 2]}}
    counts = []
    for shard in (0, 1):
        update(sweep, store, shard=(shard, 2))
        os.utime(store, (0, 0))
        counts.append(xr.open_dataset(store, engine="epochal", group="runs", chunks={}).end.count())
    assert (counts[1] - counts[0]).compute() > 0


def test_a_real_store_keeps_its_parameters_under_every_keyword(tmp_path):
    grid = {"N": [2, 3], "K": 2, "q": [0.1, 0.3], "M": 5}
    tree = epochal.run({"replicates": 2, "generations": 9, "grid": grid}, tmp_path, report=False)
    raw = xr.open_datatree(tmp_path, engine="epochal", decode_cf=False)
    assert "L" in raw["epochs"].data_vars and raw["epochs/quorum"].dtype.kind == "i"
    xr.testing.assert_equal(
        xr.decode_cf(raw["epochs"].to_dataset()), tree["epochs"].to_dataset().reset_coords()
    )
    groups = xr.open_groups(tmp_path, engine="epochal", chunks={}, decode_times=True)
    for name, group in xr.DataTree.from_dict(groups).compute().children.items():
        xr.testing.assert_equal(group.to_dataset(), tree[name].to_dataset())
    assert groups["/traces"].sel(q=0.1 * 3).q == 0.3

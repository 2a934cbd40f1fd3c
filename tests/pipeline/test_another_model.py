"""A model with its own batch, summary and page goes through the whole pipeline."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import epochal
from epochal.pipeline.run import update

FILE = Path(__file__).parents[1] / "released/drift_model.py"
SWEEP = {"model": "drift", "replicates": 30, "generations": 20, "grid": {"M": [10, 40]}}


@pytest.fixture(autouse=True)
def drift():
    runpy.run_path(str(FILE))


def test_it_is_stored_grown_analysed_and_reported(tmp_path):
    """False alarms: about 1 seed in 100,000."""
    store, more = tmp_path / "drift.zarr", SWEEP | {"replicates": 1000}
    assert update(SWEEP, store).runs == 60
    assert update(more, store).runs == 2 * 970
    tree = epochal.open(store)
    direct = epochal.run(more, tmp_path / "direct.zarr")
    xr.testing.assert_equal(tree["traces/share"], direct["traces/share"])
    expected = 0.5 * (1 - 1 / tree["diversity/M"]) ** 20
    np.testing.assert_allclose(tree["diversity/final"], expected, atol=4.6 * 0.17 / 1000**0.5)
    assert "2,000 of 2,000 runs" in (tmp_path / "drift.html").read_text(encoding="utf-8")
    assert epochal.verify(store) == []
    assert epochal.replay(store, 999, M=40).sizes["generation"] == 21


def test_its_store_refuses_another_model(tmp_path):
    update(SWEEP, tmp_path / "s")
    royal_road = {"replicates": 1, "generations": 1, "grid": {"N": 2, "K": 2, "q": 0, "M": 10}}
    with pytest.raises(epochal.InputError, match='model is "drift" there and "royal-road" here'):
        update(royal_road, tmp_path / "s")


def test_its_store_refuses_an_edited_batch_but_not_an_edited_summary(tmp_path):
    def edit(old, new):
        (file := tmp_path / f"{len(new)}.py").write_text(FILE.read_text().replace(old, new))
        runpy.run_path(str(file))

    update(SWEEP, tmp_path / "s")
    edit("self.total / self.count", "-1.0")
    assert (epochal.run(SWEEP, tmp_path / "s")["diversity/final"] == -1).all()
    edit("[seed, M, number]", "[seed, number]")
    with pytest.raises(epochal.InputError, match="source of drift"):
        update(SWEEP | {"replicates": 31}, tmp_path / "s")

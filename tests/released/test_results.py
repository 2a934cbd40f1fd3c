"""A results folder that each release regenerated (see write_results.py) is carried on."""

import re
import tarfile
from pathlib import Path

import pytest

import epochal
from epochal.pipeline.report.page import Page
from epochal.workflows.papers import publish, royal_road
from epochal.workflows.regenerate.check import check
from epochal.workflows.regenerate.refresh import regenerate

PAPERS = {"papers": ["royal-road"]}


@pytest.fixture(autouse=True, params=["results-1", "results-2"])
def folder(request, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(royal_road, "build", lambda stores: Page("A paper"))
    monkeypatch.setattr(publish, "bundled_sweeps", lambda: {"paper-small": "sweeps/a.toml"})


def test_nothing_is_simulated_again_or_set_aside():
    before = epochal.open("out/a.zarr")["traces/mean_fitness"].compute()
    entries = regenerate("sweeps", "out", **PAPERS).entries
    assert [(entry.status, entry.runs_simulated) for entry in entries.values()] == [
        ("updated", 0)
    ] * 2
    assert not any("kept" in note or "lost" in note for e in entries.values() for note in e.notes)
    assert epochal.open("out/a.zarr")["traces/mean_fitness"].equals(before)
    assert not list(Path("out/royal-road-paper/figures").iterdir())
    assert check("sweeps", "out", **PAPERS) == {}
    again = regenerate("sweeps", "out", **PAPERS).entries
    assert [entry.status for entry in again.values()] == ["unchanged"] * 2


def test_its_kept_store_comes_back_and_is_compared_with_what_it_reported():
    sweep = Path("sweeps/a.toml")
    sweep.write_text(sweep.read_text().replace("seed = 1", "seed = 2"))
    entry = regenerate("sweeps", "out").entries["a"]
    assert entry.runs_simulated == 0 and re.search(r"a\.kept-\w{8}\.zarr again", entry.notes[1])
    assert "seed 1 -> 2" in entry.stores["a.zarr"].last_change.causes

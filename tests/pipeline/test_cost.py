"""Files and memory follow the work that is done, and a dry run says what they will be."""

import tempfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr

import epochal
from epochal.errors import DamageError
from epochal.pipeline.analysis import tables
from epochal.pipeline.block_ga.model import RoyalRoadModel
from epochal.pipeline.epochs.analyses.durations import Durations
from epochal.pipeline.execution import cgroups
from epochal.pipeline.forecast import forecast
from epochal.pipeline.planning import sizing
from epochal.pipeline.run import update
from epochal.pipeline.store import files, sparse, summaries
from epochal.pipeline.store.ledger import ChangedError, Ledger
from epochal.pipeline.store.status import Status
from epochal.pipeline.sweeps.sweep import load_sweep
from epochal.pipeline.variable_length import recorded
from epochal.sim.block_ga.simulator import BitStrings

GRID = {"N": 3, "K": 3, "q": 0.01, "M": 50}
SWEEP = {"replicates": 5, "generations": 60, "grid": GRID}
STOPPING = SWEEP | {"stop": ["optimum"]}
NEVER_STOPPING = {
    "replicates": 10_000,
    "generations": 10**8,
    "stop": ["loss"],
    "grid": {"N": 3, "K": 6, "q": 0.001, "M": 500, "start_epoch": 3},
}
LENGTHS = {
    "model": "variable-length",
    "replicates": 2,
    "max_length": 2,
    "initial": {"0": 0.5, "11": 0.5},
    "grid": {"M": 10, "p_c": 0.5, "p_m": 0.01},
}


def run(sweep, store, **options):
    update(sweep, store, report=False, **options)
    return epochal.open(store)


def sizes_of_files(store):
    return [path.stat().st_size for path in store.rglob("*") if path.is_file()]


def assert_summaries_are_fresh(store):
    stored = epochal.open(store)
    for name, group in epochal.analyse(store).children.items():
        xr.testing.assert_equal(stored[name].to_dataset(), group.to_dataset())


def test_a_distant_limit_costs_no_more_than_a_near_one(tmp_path):
    near = run(STOPPING | {"generations": 10**4}, tmp_path / "near")
    far = run(STOPPING | {"generations": 10**8}, tmp_path / "far")
    assert len(sizes_of_files(tmp_path / "far")) <= len(sizes_of_files(tmp_path / "near"))
    longest = int(near["runs/last_generation"].max())
    assert near["traces"].sizes["generation"] == 10_001
    xr.testing.assert_equal(
        far["traces"].to_dataset(), near["traces"].to_dataset().sel(generation=slice(longest))
    )
    for name in ("near", "far"):
        epochal.export(tmp_path / name, tmp_path / f"{name}.csv", group="traces")
    assert pd.read_csv(tmp_path / "far.csv").equals(pd.read_csv(tmp_path / "near.csv"))


def test_a_store_whose_limit_has_become_distant_is_whole_for_any_reader(tmp_path):
    run(STOPPING, tmp_path)
    tree = run(STOPPING | {"generations": 10**8}, tmp_path)
    assert epochal.verify(tmp_path) == []
    for consolidated in (True, False):
        plain = xr.open_zarr(tmp_path, group="traces", consolidated=consolidated, chunks=None)
        shown = tree["traces/mean_fitness"].squeeze()
        np.testing.assert_array_equal(plain.mean_fitness[0, :, : shown.shape[-1]], shown)


@pytest.mark.slow
def test_long_summaries_keep_the_early_generations_and_round_late_ones(tmp_path):
    tree = run(LENGTHS | {"generations": 12_345}, tmp_path)
    means = tree["trajectories/proportion"]
    assert means.generation.values.tolist() == [*range(10_000), *range(10_000, 12_345, 100)]
    traces = tree["traces/proportion"].compute()
    assert traces.sizes["generation"] == 12_346
    expected = traces.sel(generation=means.generation).mean("replicate")
    np.testing.assert_allclose(means, expected, atol=1e-6)
    selected = epochal.analyse(tree.sel(replicate=[0, 1]))
    xr.testing.assert_allclose(selected["trajectories/proportion"], means)
    assert len(recorded.SUMMARISED_SAMPLES) < 15_000 and recorded.SUMMARISED_SAMPLES[-1] >= 10**8


def test_large_summaries_are_read_on_use(tmp_path, monkeypatch):
    monkeypatch.setattr(summaries, "_CHUNK_VALUES", 30)
    tree = run(LENGTHS | {"generations": 20}, tmp_path)
    whole = epochal.analyse(tmp_path)["trajectories/proportion"]
    picks = {"generation": [17, 2, 9], "schema": slice(None, None, -2)}
    xr.testing.assert_equal(tree["trajectories/proportion"].isel(picks), whole.isel(picks))
    assert_summaries_are_fresh(tmp_path)

    max((tmp_path / "trajectories/proportion").glob("c.*")).write_bytes(b"damaged")
    means = epochal.open(tmp_path)["trajectories/proportion"]
    xr.testing.assert_equal(means.sel(generation=0), whole.sel(generation=0))
    with pytest.raises(DamageError):
        means.load()
    run(LENGTHS | {"generations": 20, "replicates": 3}, tmp_path)
    with pytest.raises(ChangedError):
        tree["trajectories/proportion"].load()


@pytest.mark.parametrize("sweep", [SWEEP, STOPPING], ids=["to the end", "stopping"])
def test_a_tile_of_large_populations_holds_one_at_a_time(sweep, tmp_path, monkeypatch):
    chunks, allocate, counts = sizing.Workload.chunks, BitStrings._allocate, []
    windows = {"replicate": 5, "generation": 8}
    monkeypatch.setattr(sizing.Workload, "chunks", lambda self: chunks(self) | windows)
    monkeypatch.setattr(BitStrings, "_allocate", lambda s, n: counts.append(n) or allocate(s, n))
    together = run(sweep, tmp_path / "together")
    assert max(counts) == 5
    counts.clear()
    monkeypatch.setattr(sizing, "_TILE_POPULATION_BYTES", 100)
    xr.testing.assert_equal(run(sweep, tmp_path / "in turn"), together)
    assert max(counts) == 1


def test_a_stop_rule_saves_a_sweep_from_refusal_only_if_it_acts(tmp_path, monkeypatch):
    monkeypatch.setattr(files.Folder, "free_bytes", lambda self: 1e11)
    monkeypatch.setattr(sizing, "_TRIAL_BEFORE_A_REFUSAL", (0.05, 10))
    with pytest.raises(epochal.InputError, match=r"3.0 TB.*record_every = 50 .*No stop rule acted"):
        update(NEVER_STOPPING, tmp_path / "s")
    assert not list(tmp_path.iterdir())
    ahead = forecast(STOPPING | {"replicates": 10_000, "generations": 10**8}, tmp_path / "s")
    assert ahead.stored_bytes.high < 1e8


def test_the_summaries_of_a_wide_grid_count_against_the_disk(tmp_path, monkeypatch):
    """Here they are most of the store."""
    sweep = {"replicates": 1, "generations": 9, "grid": GRID | {"q": np.linspace(0.01, 0.1, 200)}}
    update(sweep, tmp_path / "fits", report=False)
    needed = sum(sizes_of_files(tmp_path / "fits"))
    monkeypatch.setattr(files.Folder, "free_bytes", lambda self: needed / 2)
    with pytest.raises(epochal.InputError, match="fewer replicates or points"):
        update(sweep, tmp_path / "s")


def test_summaries_that_wait_on_the_stores_disk_give_the_same_files(tmp_path, monkeypatch):
    def contents(folder):
        update(SWEEP | {"grid": GRID | {"M": [7, 50]}}, folder / "s.zarr")
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    in_memory = contents(tmp_path / "a")
    folders, create = [], tempfile.TemporaryFile
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda **given: folders.append(given["dir"]) or create(**given)
    )
    monkeypatch.setattr("epochal.pipeline.run._SUMMARY_BYTES_IN_MEMORY", 2000)
    monkeypatch.setattr(summaries, "_BYTES_AT_ONCE", 2000)
    assert contents(tmp_path / "b") == in_memory
    assert folders == [str(tmp_path / "b/s.zarr/_ledger")]


def test_threads_that_would_not_fit_in_memory_are_refused(tmp_path, monkeypatch):
    sweep = SWEEP | {"grid": GRID | {"M": 10**7}}
    population = load_sweep(sweep).costs[0].bytes
    total = (sizing.PROCESS_BYTES + 2.5 * population) / 0.8
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=total))
    with pytest.raises(epochal.InputError, match="--threads 2"):
        update(sweep, tmp_path / "s", threads=4)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_the_memory_of_a_job_or_container_is_the_limit(line, file, tmp_path, monkeypatch):
    (limit := tmp_path / file).parent.joinpath("step").mkdir(parents=True)
    limit.write_text("500000000\n")
    (limit.parent / "step" / limit.name).write_text("max\n")
    (tmp_path / "own").write_text(f"7:cpu,cpuacct:/other\n{line}\n")
    monkeypatch.setattr(cgroups, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(cgroups, "_GROUPS", tmp_path)
    with pytest.raises(epochal.InputError, match=r"of memory, of 500\.0 MB"):
        update(SWEEP | {"grid": GRID | {"M": 10**7}}, tmp_path / "s")


def test_the_summaries_of_a_large_grid_are_those_of_its_points_alone(tmp_path, monkeypatch):
    """They are computed together, held in compressed parts, and laid out on use."""
    monkeypatch.setattr(tables, "_PART_BYTES", 10**5)
    monkeypatch.setattr(sparse, "_MOST_VALUES_AT_ONCE", 1000)
    grid = GRID | {"N": [2, 3], "q": [0.003, 0.01, 0.04], "M": [7, 50, 400], "crossover": [0, 1]}
    tree = run(SWEEP | {"grid": grid}, tmp_path)
    assert_summaries_are_fresh(tmp_path)
    monkeypatch.setattr("epochal.pipeline.analysis.fold._MOST_POINTS", 1)
    for name, alone in epochal.analyse(tree).children.items():
        xr.testing.assert_equal(tree[name].to_dataset(), alone.to_dataset())
    histogram = epochal.analyse(tree)["fitness/histogram"]
    assert sparse.is_lazy(histogram.variable)
    histogram[{"q": 0}] = -1
    assert (histogram.isel(q=0) == -1).all() and histogram.isel(q=1).min() == 0


@pytest.mark.parametrize(
    "sweep",
    [
        SWEEP | {"replicates": 1, "grid": GRID | {"q": {"from": 1e-3, "to": 0.02, "count": 300}}},
        SWEEP | {"replicates": 300, "generations": 2000},
        STOPPING | {"replicates": 3000, "generations": 10**6},
        LENGTHS | {"replicates": 200, "generations": 1000},
    ],
    ids=["many points", "plain", "stopping", "variable-length"],
)
def test_the_forecast_of_bytes_is_within_a_factor_of_two(sweep, tmp_path):
    low, high = forecast(sweep, tmp_path / "s").stored_bytes
    update(sweep, tmp_path / "s", report=False)
    assert high / 2 < sum(sizes_of_files(tmp_path / "s")) < 2 * low


def test_a_stop_rule_that_no_trial_sees_gives_a_range_up_to_the_limit(tmp_path):
    low, high = forecast(NEVER_STOPPING | {"replicates": 2}, tmp_path / "s").stored_bytes
    assert low < 2e6 and 1e8 < high < 1.2e9


def test_a_dry_run_examines_a_part_of_a_large_grid(tmp_path, monkeypatch):
    point, made = RoyalRoadModel.point, []
    monkeypatch.setattr(RoyalRoadModel, "point", lambda s, v: made.append(v) or point(s, v))
    rates = {"from": 1e-3, "to": 1e-2, "count": 500}
    ahead = forecast(SWEEP | {"grid": GRID | {"q": rates, "M": [*range(10, 110)]}}, tmp_path / "s")
    assert (ahead.points, ahead.runs, ahead.runs_left) == (50_000, 250_000, 250_000)
    assert len(made) <= 1100 and "were checked" in ahead.warnings[-1]


@pytest.mark.parametrize(
    "growth", [{"replicates": 8}, {"generations": 90}, {"grid": GRID | {"M": [10, 25]}}], ids=str
)
def test_a_grown_store_gets_the_summaries_of_all_its_runs(growth, tmp_path):
    run(SWEEP, tmp_path)
    run(SWEEP | growth, tmp_path)
    assert_summaries_are_fresh(tmp_path)


def test_a_failing_analysis_is_reported_after_every_run_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(Durations, "result", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(SWEEP, tmp_path)
    assert list(Status.of(Ledger.at(tmp_path)).finished_by_point) == [5]

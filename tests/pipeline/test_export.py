import csv
import io
import json
import os
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xarray as xr
from packaging.version import Version

import epochal
from epochal.pipeline import registry
from epochal.pipeline.export import export, placing, replayed, source
from epochal.pipeline.run import update

GRID = {"N": [2, 4], "K": 3, "q": [0.01, 0.1], "M": 20}
SWEEP = {"seed": 1, "replicates": 4, "generations": 60, "stop": ["optimum"], "grid": GRID}
GROUPS = ["runs", "traces", "epochs", "fitness", "durations", "threshold"]
EXACT = {"float_precision": "round_trip"} if Version(pd.__version__) < Version("3.1") else {}
READERS = {
    "csv": partial(pd.read_csv, **EXACT),
    "parquet": pd.read_parquet,
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Two sizes of landscape. Replicates 4 and 5 exist only at N = 4, q = 0.1, and are longer."""
    path = tmp_path_factory.mktemp("export") / "grown.zarr"
    update(SWEEP, path, report=False)
    more = {"replicates": 6, "generations": 80, "grid": GRID | {"N": 4, "q": 0.1}}
    update(SWEEP | more, path, report=False)
    return path


@pytest.fixture
def table(tmp_path):
    def exported(source, group="epochs", kind="csv", **options):
        export(source, tmp_path / f"table.{kind}", group, overwrite=True, **options)
        return READERS[kind](tmp_path / f"table.{kind}")

    return exported


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize("group", GROUPS)
def test_a_table_holds_each_stored_number_once_and_exactly(store, table, group, kind):
    rows, stored = table(store, group, kind), epochal.open(store)[group].to_dataset().compute()
    dims = [dim for dim in stored.dims if dim in rows]
    assert not rows.duplicated(dims).any()
    at_rows = stored.sel({dim: xr.DataArray(rows[dim].to_numpy(), dims="row") for dim in dims})
    names = [n for n, v in stored.variables.items() if n in rows and "flag_values" not in v.attrs]
    assert len(names) > len(dims) + 2
    for name in names:
        column = rows[name].to_numpy(float, na_value=np.nan)
        np.testing.assert_array_equal(column, at_rows[name], name)
        if set(stored[name].dims) == set(dims):
            assert np.count_nonzero(~np.isnan(column)) == stored[name].count(), name


def test_not_run_censored_and_stopped_differ_and_padding_has_no_rows(store, table):
    rows = table(store)
    assert len(rows) == 2 * 6 * (3 + 5)
    assert (rows.epoch <= rows.N).all()
    missing = (rows.replicate >= 4) & ~((rows.N == 4) & (rows.q == 0.1))
    assert ((rows.status == "not_run") == missing).all()
    assert ((rows.outcome == "not_run") == missing).all()
    assert rows.duration[missing].isna().all()
    outcomes = epochal.open(store)["epochs/outcome"].values
    for code, word in enumerate(["never_entered", "innovation", "loss", "censored", "stopped"]):
        assert (rows.outcome == word).sum() == (outcomes == code).sum()
    assert {"censored", "stopped"} <= set(rows.outcome)
    assert set(rows.status[rows.outcome == "censored"]) == {"finished"}
    assert set(rows.status[rows.outcome == "stopped"]) == {"stopped"}


def test_a_trace_ends_with_its_run(store, table):
    run = ["N", "q", "replicate"]
    lengths = table(store, "traces").groupby(run).size()
    last = table(store, "runs").set_index(run).last_generation
    assert lengths.to_dict() == (last.fillna(0) + 1).to_dict()


def test_points_without_runs_say_so_in_a_summary(tmp_path, table):
    path = tmp_path / "corner.zarr"
    for N, q in ((2, 0.01), (3, 0.1)):
        update(SWEEP | {"grid": GRID | {"N": N, "q": q}}, path, report=False)
    rows = table(path, "durations")
    counts = rows.groupby(["N", "q"]).runs.agg(["size", "max"]).to_numpy().tolist()
    assert counts == [[3, 4], [3, 0], [4, 0], [4, 4]]
    assert rows.censored[rows.runs == 0].isna().all()


def test_an_unfinished_store_is_summarised_as_it_is(tmp_path, table):
    update(SWEEP, tmp_path / "part.zarr", shard=(0, 1))
    assert set(table(tmp_path / "part.zarr", "durations").runs) == {4}


def test_variables_over_other_dimensions_are_named_and_can_be_had(store, table, tmp_path):
    (note,) = export(store, tmp_path / "epochs.csv").notes
    assert "--over drop" in note and "drops" in note
    assert table(store, over="drop").drops.sum() == epochal.open(store)["epochs/losses"].sum()
    bins = table(store, "fitness", over="bin").groupby(["N", "q"]).size()
    assert bins.tolist() == [41, 41, 81, 81]
    assert list(table(store, variables=["duration"]))[-3:] == ["epoch", "status", "duration"]


def test_every_way_to_select_gives_the_same_rows(store, table):
    whole, tree = table(store, kind="parquet"), epochal.open(store)
    wanted = whole.query("N == 4 and q == 0.1 and 1 <= epoch <= 2").reset_index(drop=True)
    for source_, select in [
        (store, {"L": "12", "q": [0.3 / 3], "epoch": slice(1, 2)}),
        (tree.sel(N=4, q=0.1, epoch=[1, 2]), None),
        (tree.sel(q=0.1)["epochs"], {"N": 4, "epoch": [1, 2]}),
    ]:
        rows = table(source_, kind="parquet", select=select)
        pd.testing.assert_frame_equal(rows, wanted, check_dtype=False)
    bare = table(tree["epochs"].to_dataset())
    assert bare.outcome.tolist() == whole.outcome[whole.status != "not_run"].tolist()


@pytest.mark.parametrize(
    ("group", "chosen"),
    [
        ("optimum", {"replicate": [0, 1, 2]}),
        ("durations", {"replicate": [0, 0, 1, 1], "N": 2}),
        ("threshold", {"q": [0.1]}),
    ],
)
def test_the_statistics_of_a_selection_are_of_its_runs(store, table, group, chosen):
    tree = epochal.open(store).sel(chosen)
    own = table(epochal.analyse(tree)[group].to_dataset(), kind="parquet")
    stored = table(tree[group].to_dataset(), kind="parquet")
    assert not own.equals(stored)
    for source_ in (tree, tree[group]):
        pd.testing.assert_frame_equal(
            table(source_, group, "parquet")[list(own)], own, check_dtype=False
        )


def test_a_dropped_parameter_loses_no_row(store, table):
    rows = table(epochal.open(store).sel(N=4, drop=True))
    assert len(rows) == len(table(store, select={"N": 4})) == 2 * 6 * 5


@pytest.mark.parametrize("group", ["epochs", "traces", "durations"])
def test_no_model_is_needed(store, table, tmp_path, monkeypatch, group):
    expected = table(store, group)
    monkeypatch.setattr(registry, "_registered", {})
    monkeypatch.setattr(registry, "entry_points", None)
    for source_ in (store, epochal.open(store)):
        pd.testing.assert_frame_equal(table(source_, group), expected)
    export(store, tmp_path / "runs.zip")


def test_statistics_that_a_selection_cannot_give_are_refused(store, table):
    with pytest.raises(epochal.InputError, match="need every epoch"):
        table(epochal.open(store).sel(replicate=[0, 1], epoch=2), "durations")


@pytest.mark.parametrize("name", ["duration", "mean_fitness", "success_rate"])
def test_one_variable_is_found_in_its_group(store, tmp_path, name):
    export(store, tmp_path / "one.csv", variables=name)
    assert list(pd.read_csv(tmp_path / "one.csv"))[-1] == name


def test_given_and_printed_values_select(table):
    qs = np.logspace(-3, -1.5, 5)
    data = epochal.predict(N=2, K=3, q=qs, M=10)[["epoch_fitness"]].sel(epoch=1)
    for wanted, count in [(qs[1], 1), ("0.002371", 1), (qs[1:3], 2), (slice(qs[1], "0.03162"), 4)]:
        rows = table(data, select={"q": wanted})
        np.testing.assert_allclose(rows.q, qs[1 : 1 + count], rtol=1e-11)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_the_size_of_the_pieces_changes_nothing(store, table, monkeypatch, kind):
    whole = table(store, "traces", kind)
    monkeypatch.setattr(source, "SLAB_VALUES", 50)
    pd.testing.assert_frame_equal(table(store, "traces", kind), whole)


def test_parquet_has_types_meanings_and_the_sweep(store, tmp_path):
    export(store, tmp_path / "epochs.parquet")
    schema = pq.read_schema(tmp_path / "epochs.parquet")
    assert str(schema.field("duration").type) == "int64"
    assert schema.field("duration").metadata[b"units"] == b"generations"
    assert json.loads(schema.metadata[b"sweep"])["seed"] == 1


@pytest.mark.parametrize("group", GROUPS)
def test_netcdf_reads_back_as_the_group(store, tmp_path, group):
    export(store, tmp_path / "group.nc", group)
    stored = epochal.open(store)[group].to_dataset()
    back = xr.load_dataset(tmp_path / "group.nc")
    xr.testing.assert_equal(back[list(stored)], stored)
    assert json.loads(back.attrs["sweep"])["seed"] == 1
    if "replicate" in stored.dims:
        assert (back.status == 0).sum() == 6


def test_labels_stay_text(tmp_path):
    labels = ["01", "1*", "*1#", "=1+1", "-2", "@A1", "\t=1", "true", 'a,"b"\n', "one-point"]
    data = xr.Dataset({"=share": ("schema", np.arange(10.0))}, {"schema": labels})
    for kind in ("csv", "parquet", "nc"):
        export(data, tmp_path / f"labels.{kind}")
    header, *rows = csv.reader(io.StringIO((tmp_path / "labels.csv").read_text()))
    assert header == ["schema", "'=share"]
    assert [row[0] for row in rows] == [f"'{label}" for label in labels[:8]] + labels[8:]
    assert pd.read_parquet(tmp_path / "labels.parquet").schema.tolist() == labels
    assert xr.load_dataset(tmp_path / "labels.nc").schema.values.tolist() == labels


@pytest.mark.parametrize("schemata", [{"schemata": ["01", "1*"]}, {}])
def test_every_group_of_the_second_model(tmp_path, table, schemata):
    sweep = {"model": "variable-length", "replicates": 3, "generations": 4, "max_length": 2}
    grid = {"M": 10, "p_c": 1, "p_m": 0, "operator": ["one-point", "uniform"]}
    sweep |= {"initial": {"0": 0.5, "11": 0.5}, "grid": grid, **schemata}
    tree = epochal.run(sweep, tmp_path / "s.zarr", report=False)
    for group in tree.children:
        assert len(table(tree, group, "parquet")) == len(table(tree, group)) > 0
        export(tree, tmp_path / f"{group}.nc", group)
        stored = tree[group].to_dataset()
        xr.testing.assert_equal(xr.load_dataset(tmp_path / f"{group}.nc")[list(stored)], stored)
    if schemata:
        rows = table(tree, "traces", select={"schema": "1*", "operator": "uniform"})
        assert set(rows.schema) == {"'1*"} and set(rows.operator) == {"uniform"}
        shares = tree["traces/proportion"].sel(schema="1*", operator="uniform").values
        assert rows.proportion.tolist() == shares.ravel().tolist()
    with pytest.raises(epochal.InputError, match="best_fitness"):
        export(tree, tmp_path / "runs.zip")


def test_an_existing_file_stays_unless_asked_and_even_then_if_writing_fails(store, tmp_path):
    file = tmp_path / "mine.csv"
    file.write_text("mine")
    with pytest.raises(epochal.InputError, match="--overwrite"):
        export(store, file)
    damaged = tmp_path / "damaged.zarr"
    update(SWEEP, damaged, report=False)
    next(damaged.glob("epochs/level/c*")).write_bytes(b"noise")
    with pytest.raises(epochal.DamageError):
        export(damaged, file, overwrite=True)
    assert file.read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["damaged.zarr", "mine.csv"]


def test_no_hard_link_is_needed_and_a_file_that_appears_meanwhile_stays(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "link")
    with placing.staged(tmp_path / "a.csv", replace=False) as path:
        path.write_text("ours")
    with (
        pytest.raises(epochal.InputError, match="exists already"),
        placing.staged(tmp_path / "b.csv", replace=False) as path,
    ):
        path.write_text("ours")
        (tmp_path / "b.csv").write_text("mine")
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {"a.csv": "ours", "b.csv": "mine"}


def test_a_replayed_run_is_saved_in_the_format_that_its_name_says(tmp_path):
    sweep = SWEEP | {"simulator": "class-chain", "stop": [], "grid": GRID | {"M": 10**11}}
    update(sweep, tmp_path / "s.zarr", report=False)
    run = epochal.replay(tmp_path / "s.zarr", N=2, q=0.1)
    for name in ("r.nc", "r.csv"):
        replayed.save(run, tmp_path / name)
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "r.nc"), run)
    rows = READERS["csv"](tmp_path / "r.csv")
    assert rows.mean_fitness.tolist() == run.mean_fitness.values.tolist()
    assert set(rows.M) == {10**11}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.xlsx", {}, "End it in .csv"),
        ("a.csv", {"group": "epoch"}, "Did you mean epochs"),
        ("a.csv", {"select": {"q": 0.5}}, "It has 0.01, 0.1"),
        ("a.csv", {"select": {"q": "high"}}, "numbers"),
        ("a.csv", {"select": {"qL": 0.06}}, "Select by N and q"),
        ("a.csv", {"select": {"epoch": slice(9, 12)}}, "empty"),
        ("a.csv", {"group": "threshold", "select": {"q": 0.1}}, "unknown name"),
        ("a.nc", {"variables": ["durration"]}, "Did you mean duration"),
        ("a.csv", {"over": "bin"}, "unknown dimension"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(store, tmp_path, name, options, message):
    with pytest.raises(epochal.InputError, match=message):
        export(store, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.long
@pytest.mark.parametrize("kind", ["csv", "parquet", "nc", "zip"])
def test_memory_does_not_grow_with_the_store(tmp_path, kind):
    peaks = []
    for replicates in (1, 110, 330):
        sweep = {"replicates": replicates, "generations": 20_000, "grid": GRID | {"N": 2, "q": 0.1}}
        update(sweep, tmp_path / f"{replicates}.zarr", report=False)
        tracemalloc.start()
        export(tmp_path / f"{replicates}.zarr", tmp_path / f"a.{kind}", "traces", overwrite=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 220 * 20_000 * 8 / 2  # half of one variable's added values

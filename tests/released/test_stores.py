"""Stores that each release wrote (see write.py) open, whole, and can be carried on."""

import json
import re
import shutil
import tarfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import epochal
from epochal.pipeline.report.store_report import report
from epochal.pipeline.store.ledger import Ledger
from epochal.sim.block_ga.setting import Setting
from epochal.sim.block_ga.simulator import BitStrings

from . import own_code

FORMAT_1 = ["bits", "grown", "stopped", "class-chain", "variable-length"]
FORMAT_2 = ["cases", "budget", "until", "continued", "counts", "landscape", "model"]
FORMAT_2 += ["variable-length", "plateau", "uneven", "unfinished"]
NAMES = [*(f"1/{name}" for name in FORMAT_1), *(f"2/{name}" for name in FORMAT_2)]
NAMES.append(pytest.param("1/unfinished", marks=pytest.mark.slow))  # it has a million strings
PER_RUN = ("traces", "epochs", "runs")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    for number in "12":
        with tarfile.open(Path(__file__).with_name(f"format-{number}.tar.xz")) as archive:
            archive.extractall(folder / number, filter="data")
    return folder


@pytest.fixture
def with_own_code():
    own_code.register()


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


@pytest.fixture
def store(released, name, tmp_path):
    return shutil.copytree(released / f"{name}.zarr", tmp_path / "s.zarr")


@pytest.fixture
def shown(released, name):
    """Every variable, as the release showed it."""
    return dict(np.load(released / f"{name}.npz"))


@pytest.fixture
def sweep(released, name):
    return json.loads((released / f"{name}.json").read_text())[-1]


def test_it_opens_as_it_was(store, shown, contents):
    before = contents(store)
    tree = epochal.open(store)
    paths = {f"{group}/{key}" for group, node in tree.children.items() for key in node.variables}
    assert paths == set(shown)
    for path, values in shown.items():
        np.testing.assert_array_equal(tree[path].values, values, path)
    assert epochal.verify(store) == []
    assert contents(store) == before


@pytest.mark.usefixtures("with_own_code")
def test_it_is_reported_exported_and_replayed(store, shown, tmp_path, contents):
    before = contents(store)
    runs = int(np.isfinite(shown["runs/generations"]).sum())
    assert "runs are finished" in Path(report(store)).read_text(encoding="utf-8")
    summaries = epochal.analyse(store)
    longest = shown["runs/generations"] == np.fmax.reduce(shown["runs/generations"], -1)[..., None]
    assert next(iter(summaries.children.values()))["runs"].sum() == longest.sum()

    epochal.export(store, tmp_path / "runs.csv", "runs")
    assert pd.read_csv(tmp_path / "runs.csv")["generations"].count() >= runs
    epochal.export(store, tmp_path / "traces.nc", "traces")
    with xr.open_dataset(tmp_path / "traces.nc") as exported:
        np.testing.assert_array_equal(exported["mean_fitness"], shown["traces/mean_fitness"])

    lengths = epochal.open(store)["runs/generations"].to_series().dropna()
    run = dict(zip(lengths.index.names, lengths.index[-1], strict=True))
    assert epochal.replay(store, **run)["generations"] == lengths.iloc[-1]
    assert contents(store) == before


def test_its_tables_have_no_padding(released, tmp_path):
    store = released / "1/grown.zarr"
    epochal.export(store, tmp_path / "epochs.csv")
    assert pd.read_csv(tmp_path / "epochs.csv").groupby("N").epoch.max().to_dict() == {3: 3, 5: 5}
    epochal.export(store, tmp_path / "bins.csv", "fitness", over="bin")
    bins = pd.read_csv(tmp_path / "bins.csv").groupby(["N", "M"]).bin.max()
    assert all(last == N * M for (N, M), last in bins.items())


@pytest.mark.usefixtures("with_own_code")
def test_it_grows_and_keeps_its_traces(name, store, sweep, tmp_path):
    old = epochal.open(store)["traces/mean_fitness"].compute()
    larger, axis = sweep | {"replicates": sweep["replicates"] + 1}, "c" if "case" in sweep else "M"
    larger["grid"] = sweep["grid"] | {axis: [*np.atleast_1d(sweep["grid"][axis]).tolist(), 5]}
    if name == "2/plateau":  # its runs are those of this score, which sweeps must now name
        with pytest.raises(epochal.InputError, match="start_score"):
            epochal.run(larger, store)
        grid = sweep["grid"] | {"start_score": 2, "start_epoch": None}
        same = epochal.simulate(fitness=sweep["fitness"], **grid, generations=120, seed=5)
        np.testing.assert_array_equal(same["mean_fitness"], old.isel(replicate=[0]))
        return
    grown = epochal.run(larger, store, report=False)["traces/mean_fitness"].compute()
    assert epochal.verify(store) == []
    xr.testing.assert_equal(grown.sel(old.indexes).where(old.notnull()), old)
    if not {"stop", "until"} & set(sweep):  # there, what is stored decides which runs are made
        direct = epochal.run(larger, tmp_path / "direct.zarr", report=False)["traces/mean_fitness"]
        assert grown.sel(direct.indexes).variable.equals(direct.variable.compute())


@pytest.mark.usefixtures("with_own_code")
@pytest.mark.parametrize("name", [f"2/{n}" for n in FORMAT_2 if n not in ("plateau", "uneven")])
def test_its_own_sweep_changes_no_run(name, store, sweep, shown):
    tree = epochal.run(sweep, store, report=False)
    for path in (path for path in shown if path.startswith(PER_RUN)):
        values = tree[path].values
        if name == "2/unfinished" and values.dtype.kind == "f":
            values = np.where(np.isnan(shown[path]), np.nan, values)
        np.testing.assert_array_equal(values, shown[path], path)
    assert epochal.verify(store) == []


@pytest.mark.parametrize("name", ["2/unreadable", "2/unreadable-1"])
def test_a_store_that_the_release_could_not_read_opens_and_finishes(store, sweep, tmp_path):
    before = epochal.open(store)["traces/mean_fitness"].compute()
    assert before.isel(generation=0).count() == {2: 2, 4: 32}[sweep["replicates"]]
    assert epochal.verify(store) == []
    if sweep["replicates"] == 4:  # at M = 80, the budget pays for less than the stored length
        with pytest.raises(epochal.InputError, match="120 generations"):
            epochal.run(sweep, store)
        sweep["evaluations"] = 80 * 121
    tree, direct = (epochal.run(sweep, to, report=False) for to in (store, tmp_path / "new.zarr"))
    for group in (*PER_RUN, "optimum"):
        xr.testing.assert_allclose(tree[group].to_dataset(), direct[group].to_dataset())
    after = tree["traces/mean_fitness"].sel(before.indexes).compute()
    xr.testing.assert_equal(after.where(before.notnull()), before)


@pytest.mark.parametrize("name", ["2/uneven"])
def test_summaries_that_pooled_two_lengths_are_renewed(store, sweep, tmp_path):
    assert (epochal.open(store)["optimum/runs"] == 4).all()
    tree, direct = (epochal.run(sweep, to, report=False) for to in (store, tmp_path / "new.zarr"))
    xr.testing.assert_allclose(tree["optimum"].to_dataset(), direct["optimum"].to_dataset())


@pytest.mark.parametrize("name", ["1/bits"])
def test_it_says_which_numbers_are_outdated_and_how_to_renew_them(
    store, sweep, tmp_path, capsys, main
):
    says = r"(?s)mean_time.*critical_q.*`epochal run`"
    for opening in (epochal.open, partial(xr.open_datatree, engine="epochal")):
        tree = opening(store)
        assert re.search(says, capsys.readouterr().err)
    assert re.search(says, tree.attrs["outdated"])
    epochal.export(store, tmp_path / "times.nc", "destabilization")
    assert re.search(says, capsys.readouterr().err)
    with xr.open_dataset(tmp_path / "times.nc") as exported:
        assert re.search(says, exported.attrs["outdated"])
    assert re.search(says, main("status", store).stdout)
    point = tree.sel(q=0.03, M=12, crossover=0)
    with pytest.raises(epochal.InputError, match=says):
        epochal.plot.loss_times(point["destabilization"].to_dataset())
    # Of the whole tree, summaries are computed anew.
    assert epochal.plot.loss_times(point).lines
    plt.close("all")
    ratio = epochal.compare(tree.sel(M=12), tree.sel(M=80), "level")
    capsys.readouterr()
    renewed = epochal.run(sweep, store, report=False)
    assert "outdated" not in renewed.attrs
    assert "critical_q" not in capsys.readouterr().err
    xr.testing.assert_allclose(
        ratio, epochal.compare(renewed.sel(M=12), renewed.sel(M=80), "level")
    )


@pytest.mark.parametrize("name", ["1/bits", "1/variable-length"])
def test_traces_that_an_overtaken_writer_blanked_are_found_and_repaired(store, shown, sweep):
    ledger = Ledger.at(store)
    array = ledger.layout.array(
        next(v for v in ledger.layout.variables if v.name == "mean_fitness")
    )
    key = array.key((0, 0, 0))
    values = array.decode((store / key).read_bytes(), "", (0, 0, 0)).copy()
    values[0, 1:] = np.nan
    (store / key).write_bytes(array.encode(values))
    assert epochal.verify(store) == [key]
    tree = epochal.run(sweep, store, report=False)
    np.testing.assert_array_equal(tree["traces/mean_fitness"], shown["traces/mean_fitness"])
    assert epochal.verify(store) == []


@pytest.mark.parametrize("name", ["1/grown"])
@pytest.mark.parametrize(
    "key", ["zarr.json", "epochs/losses/c.1.0.1", "runs/last_generation/c.0.0"]
)
def test_a_deleted_file_is_found(store, key):
    (store / key).unlink()
    assert epochal.verify(store) == [key]


@pytest.mark.parametrize("name", ["1/variable-length"])
def test_its_tree_never_shows_another_store(store, sweep):
    tree = epochal.open(store)
    shutil.rmtree(store)
    epochal.run(sweep | {"seed": 6}, store, report=False)
    with pytest.raises(epochal.EpochalError, match="Open it again"):
        tree["traces/mean_fitness"].compute()


@pytest.mark.parametrize("name", ["1/bits"])
def test_running_it_gives_the_steady_sums_and_quorums_of_a_new_store(store, shown, sweep, tmp_path):
    updated = epochal.run(sweep, store, report=False)
    direct = epochal.run(sweep, tmp_path / "direct.zarr", report=False)
    for group in ("epochs", "fitness", "destabilization"):
        xr.testing.assert_allclose(updated[group].to_dataset(), direct[group].to_dataset())
    changed = updated["epochs/settled"] != shown["epochs/settled"]
    assert changed.sel(crossover=1).any() and not changed.sel(crossover=0).any()


@pytest.mark.parametrize("name", ["1/stopped"])
def test_with_a_stop_rule_the_steady_sums_rest_on_the_stored_quorums(store, shown, sweep):
    epochs = epochal.run(sweep, store, report=False)["epochs"].to_dataset()
    for name in ("quorum", "settled", "duration", "exposure", "losses"):
        np.testing.assert_array_equal(epochs[name], shown[f"epochs/{name}"])
    point = {"N": 3, "K": 3, "q": 0.03, "M": 12, "crossover": 1, "start_epoch": 3}
    stored = epochs.sel(point)
    counts = {name: stored[name].values for name in ("quorum", "settled")}
    batch = BitStrings(Setting(**point), range(4), seed=sweep["seed"], stop=["loss"], **counts)
    batch.advance(120, {name: np.empty((4, 121)) for name in ("mean_fitness", "best_fitness")})
    assert stored["steady_losses"].sum() > 0
    for name in ("steady_exposure", "steady_losses", "level"):
        np.testing.assert_array_equal(stored[name], batch.results()[name])


@pytest.mark.parametrize("name", ["1/bits", "2/cases"])
def test_the_methods_say_so_while_the_summaries_are_an_earlier_releases(store, sweep):
    assert re.search(r"summaries in the store are those of epochal 0\.[12]", epochal.methods(store))
    epochal.run(sweep, store, report=False)
    assert "summaries in the store" not in epochal.methods(store)

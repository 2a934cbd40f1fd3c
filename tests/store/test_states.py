"""A store describes itself, and a reader sees one state of it."""

import json
import os
import shutil
import stat
import tomllib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

import epochal
from epochal.pipeline import registry
from epochal.pipeline.forecast import forecast
from epochal.pipeline.model import Variable
from epochal.pipeline.report.store_report import page_of
from epochal.pipeline.run import update
from epochal.pipeline.store import summaries
from epochal.pipeline.store.files import Folder, folder
from epochal.pipeline.store.ledger import Ledger

pytestmark = pytest.mark.usefixtures("counter")


def sweep(replicates=2, generations=5, **grid):
    numbers = {"replicates": replicates, "generations": generations}
    return {"model": "counter", **numbers, "grid": {"M": [1, 2]} | grid}


@pytest.fixture
def store(tmp_path, counter):
    update(sweep(), tmp_path / "s.zarr")
    return tmp_path / "s.zarr"


def heights(store):
    return epochal.open(store)["runs/height"].compute()


def test_a_tree_never_shows_the_runs_of_another_store(store):
    tree = epochal.open(store)
    shutil.rmtree(store)
    with pytest.raises(epochal.EpochalError, match="Open it again"):
        tree["runs/height"].compute()
    update(sweep(M=[7, 8]), store)
    with pytest.raises(epochal.EpochalError, match="Open it again"):
        tree["runs/height"].compute()


def test_a_tree_keeps_its_state_while_the_store_grows(store):
    tree, before = epochal.open(store), epochal.open(store).compute()
    update(sweep(3, M=[1, 2, 3]), store)
    xr.testing.assert_identical(tree.compute(), before)
    update(sweep(3, 9), store)
    with pytest.raises(epochal.EpochalError, match="Open it again"):
        tree["runs/end"].compute()


@pytest.mark.parametrize(
    ("key", "other"),
    [
        ("runs/height/c.0.0.0", "runs/height/c.0.0.1"),
        ("sums/total/c.0", "sums/M/c.0"),
        ("runs/M/c.0", "runs/point/c.0"),
        ("_ledger/done/0.0.0", "_ledger/requests/0.json"),
    ],
)
def test_a_sound_file_in_the_wrong_place_is_found_and_repaired(store, contents, key, other):
    sound = contents(store)
    shutil.copy(store / other, store / key)
    assert epochal.verify(store) == [key]
    update(sweep(), store)
    assert contents(store) == sound


@pytest.mark.parametrize("name", ["0.0.0.1", "0.0", "9.9.0", "00.0.0", "٠.0.0", "0.0.0 (copy)"])
def test_a_stray_record_does_no_harm(store, name):
    before = heights(store)
    (store / "_ledger/done" / name).touch()
    xr.testing.assert_identical(heights(store), before)
    assert update(sweep(), store).runs == 0
    assert epochal.verify(store) == []


@pytest.mark.parametrize(
    ("key", "content"),
    [
        *(("requests/0.json", text) for text in ("[]", "7", "null", "{}", "[" * 100_000)),
        ("requests/1.json", "[]"),
        ("requests/999999999.json", ""),
        ("done/0.0.999999999", ""),
    ],
    ids=lambda text: text[:25],
)
def test_a_bad_entry_in_the_ledger_is_named(store, key, content):
    (store / "_ledger" / key).write_text(content)
    for use in (epochal.open, epochal.verify, lambda store: update(sweep(), store)):
        with pytest.raises(epochal.DamageError, match=key):
            use(store)


@pytest.mark.parametrize("name", ["thesis.pdf.partial", "_ledger/2026.csv", "zarr.json"])
def test_a_folder_with_only_a_file_of_the_users_is_refused(tmp_path, contents, name):
    Folder(tmp_path).write({name: b"mine"})
    with pytest.raises(epochal.InputError, match="not an epochal store"):
        update(sweep(), tmp_path, report=False)
    assert contents(tmp_path) == {name: b"mine"}


def test_files_of_the_users_in_a_store_stay(store):
    names = ("a.partial", "sums/c.txt", "sums/own/c.0", "runs/end/0.txt", "_ledger/staged/0.a")
    mine = dict.fromkeys((*names, "sums/own/zarr.json"), b"mine")
    Folder(store).write(mine)
    update(sweep(8, 9), store)
    assert Folder(store).read_all(mine) == mine


def test_a_store_is_read_without_its_model(store, monkeypatch, main):
    before = epochal.open(store).compute()
    monkeypatch.setattr(registry, "_registered", {})
    xr.testing.assert_identical(epochal.open(store).compute(), before)
    assert "4 of 4 runs" in main("status", store, check=True).stdout
    assert "No damage" in main("verify", store, check=True).stdout


@pytest.fixture
def no_digest(monkeypatch):
    """No edit of a model is seen, as for one that is built in."""
    monkeypatch.setattr("epochal.pipeline.sweeps.sweep.sources", lambda model, values: {})


def test_a_new_setting_leaves_a_store_as_it_is(store, counter, no_digest, stamps):
    @epochal.register_model
    class Later(counter):
        pace: tuple[int, ...] = (1, 2)

    before = stamps(store)
    assert update(sweep(), store).runs == 0
    assert stamps(store) == before
    with pytest.raises(epochal.InputError, match=r"pace is \[1, 2\] there and \[3\] here"):
        update(sweep() | {"pace": [3]}, store)


def test_a_store_gains_an_axis_at_its_usual_value(store, counter, no_digest):
    @epochal.register_model
    class Later(counter):
        axes = (*counter.axes, epochal.Option("m", "differs only in case", int, usual=5))

    before = heights(store)
    assert update(sweep(m=[5, 6]), store).runs == 4
    xr.testing.assert_equal(heights(store).sel(m=5, drop=True), before)
    assert update(sweep(3), store).runs == 2
    np.testing.assert_array_equal(epochal.open(store)["sums/runs"].sel(M=1), [3, 2])
    for group in ("runs", "sums"):
        names = [name.casefold() for name in os.listdir(store / group)]
        assert len(set(names)) == len(names)
    assert epochal.verify(store) == []


@pytest.fixture
def new_variable(store, counter, monkeypatch):
    """The model now records one more variable than the store has, and its summary reads it."""
    variables = (*counter().run_variables(), Variable("runs", "twice", (), "twice that"))
    summary = type(counter().summary({}, 1))
    monkeypatch.setattr(counter, "run_variables", lambda self: variables)
    monkeypatch.setattr(summary, "reads", ("twice",))
    monkeypatch.setattr(
        summary, "add", lambda self, runs: setattr(self, "total", runs["twice"].sum())
    )


@pytest.fixture
def new_version(new_variable, counter, monkeypatch):
    """One of the store's own variables has a new definition too."""
    trace, end, twice = counter().run_variables()
    monkeypatch.setattr(counter, "run_variables", lambda _: (trace, replace(end, version=2), twice))


@pytest.mark.parametrize("larger", [sweep(4, 5, M=[1, 2, 3]), sweep(16, 40)], ids=["same", "new"])
def test_a_store_grows_without_a_new_variable(store, counter, monkeypatch, stamps, larger):
    """The second sweep gives the store new chunks."""
    variables = (*counter().run_variables(), Variable("runs", "twice", (), "twice that"))
    monkeypatch.setattr(counter, "run_variables", lambda self: variables)
    before = stamps(store)
    assert forecast(sweep(), store).runs_left == update(sweep(), store).replayed == 0
    assert stamps(store) == before
    assert update(larger, store).replayed == 0
    update(larger, direct := store.with_name("direct.zarr"))
    grown, new = epochal.open(store), epochal.open(direct)
    xr.testing.assert_identical(
        grown["runs"].to_dataset(), new["runs"].to_dataset().drop_vars("twice")
    )
    xr.testing.assert_equal(grown["sums/total"], new["sums/total"])
    assert epochal.replay(store, M=1)["twice"] == new["runs/twice"][0, 0]
    assert epochal.verify(store) == []


def test_a_summary_that_reads_what_the_store_lacks_replays_in_memory(store, new_variable):
    old = epochal.open(store).compute()
    assert update(sweep(), store).replayed == 0
    for tree in (epochal.open(store), epochal.analyse(store), epochal.analyse(old)):
        np.testing.assert_array_equal(tree["sums/total"], 2 * old["sums/total"])


def test_a_new_version_of_a_variable_is_made_by_replaying(store, new_version, stamps, capsys):
    before, old = stamps(store), epochal.open(store).compute()
    assert "twice" not in old["runs"] and epochal.verify(store) == []
    for source in (store, old):
        np.testing.assert_array_equal(epochal.analyse(source)["sums/total"], 2 * old["sums/total"])
    assert forecast(sweep(), store).runs_left == 4
    assert stamps(store) == before

    changes, new = update(sweep(), store), epochal.open(store)
    assert (changes.runs, changes.replayed) == (0, 4)
    assert "4 runs are replayed" in capsys.readouterr().err
    np.testing.assert_array_equal(new["runs/twice"], 2 * old["runs/end"])
    traces = {key: stamp for key, stamp in before.items() if "height/c" in key}
    assert traces and traces.items() <= stamps(store).items()
    assert sorted(os.listdir(store / "runs/end")) == ["0.0", "zarr.json"]
    assert xr.open_zarr(store, group="runs")["twice"].count() == 4
    assert update(sweep(), store).replayed == 0


def test_a_replay_that_gives_other_traces_changes_nothing(
    store, new_version, counter, no_digest, monkeypatch
):
    before, batch = epochal.open(store).compute(), counter.batch
    monkeypatch.setattr(counter, "batch", lambda self, point, *more: batch(self, {"M": 9}, *more))
    with pytest.raises(epochal.EpochalError, match="runs/height comes out differently"):
        update(sweep(), store)
    xr.testing.assert_identical(epochal.open(store).compute(), before)
    assert epochal.verify(store) == []


def test_a_variable_is_never_replaced_by_an_older_definition(store, counter, monkeypatch):
    trace, end = counter().run_variables()
    with monkeypatch.context() as patch:
        patch.setattr(counter, "run_variables", lambda self: (trace, replace(end, version=2)))
        assert update(sweep(), store).replayed == 4
    with pytest.raises(epochal.InputError, match="later version"):
        update(sweep(), store)


def test_an_edited_summary_is_recomputed(store, counter, monkeypatch):
    assert not update(sweep(), store).summaries
    monkeypatch.setattr(type(counter().summary({}, 1)), "result", lambda self: {"sums/total": 21})
    changes = update(sweep(), store)
    assert changes.summaries and changes.report
    assert epochal.open(store)["sums/total"].values.tolist() == [21, 21]
    assert "42.0 in all" in store.with_suffix(".html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("later", "count"), [(sweep(M=[4, 8]), 1), (sweep(1, M=1), 1), (sweep(3, M=[2, 8]), 2)]
)
def test_the_recipe_makes_the_whole_store_again(store, tmp_path, later, count):
    update(later, store)
    ledger, attrs = Ledger.at(store), epochal.open(store).attrs
    on_page = page_of(ledger, summaries.read(ledger)).sweep.split("# Then")
    tables = [tomllib.loads(text.removeprefix(", into the same store:")) for text in on_page]
    assert tables == json.loads(attrs["recipe"]) and len(tables) == count
    for table in tables:
        update(table, tmp_path / "again.zarr")
    xr.testing.assert_identical(heights(tmp_path / "again.zarr"), own := heights(store))
    update(json.loads(attrs["sweep"]), tmp_path / "enclosing.zarr")
    xr.testing.assert_equal(heights(tmp_path / "enclosing.zarr").where(own.notnull()), own)


def test_a_store_that_outgrows_its_chunks_gets_those_of_a_new_one(store, tmp_path):
    update(sweep(8, 5), store, shard=(0, 2))
    large = sweep(16, 40, M=[1, 2, 3])
    assert update(large, store).replayed == 0
    update(large, direct := tmp_path / "direct.zarr")
    xr.testing.assert_identical(heights(store), heights(direct))
    xr.testing.assert_identical(*(xr.open_zarr(s, group="runs") for s in (store, direct)))
    assert len(Folder(store).keys("runs")) == len(Folder(direct).keys("runs"))


def test_each_point_can_be_asked_for_its_own_runs(store):
    ledger = Ledger.at(store)
    uneven = replace(ledger.requests[0], new_points=[], replicates=[7, 1], generations=[5, 8])
    asked = ledger.with_request(uneven)
    lengths = np.concatenate([asked.asked(index, [1]) for index in asked.indices()], axis=1)
    assert lengths.tolist() == [[5] * 7 + [-1] * 2, [8] + [-1] * 8]


def test_an_array_that_the_summaries_no_longer_have_is_removed(
    store, counter, monkeypatch, contents
):
    sound = contents(store)
    with monkeypatch.context() as patch:
        patch.setattr(counter, "combine", lambda self, g: {"sums": g["sums"].assign(more=1.5)})
        assert update(sweep(), store).summaries and epochal.open(store)["sums/more"] == 1.5
    assert update(sweep(), store).summaries
    assert contents(store) == sound


def test_an_interrupted_replay_is_never_finished_by_copying(store, counter, monkeypatch):
    """The model then makes the stored variables again, and also the one that the replay adds."""
    (trace, end), twice = counter().run_variables(), Variable("runs", "twice", (), "twice that")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(counter, "run_variables", lambda self: (trace, twice))
        patch.setattr("epochal.pipeline.run.simulate_tiles", lambda *arguments: 1 / 0)
        update(sweep(), store)
    monkeypatch.setattr(counter, "run_variables", lambda self: (trace, end, twice))
    ends = epochal.open(store)["runs/end"].compute()
    assert update(sweep(), store).replayed == 4
    np.testing.assert_array_equal(epochal.open(store)["runs/twice"], 2 * ends)


def test_a_summary_stores_no_chunk_without_values(store, counter, monkeypatch):
    monkeypatch.setattr(summaries, "_CHUNK_VALUES", 1)
    monkeypatch.setattr(
        counter, "combine", lambda self, g: {"few": g["sums"].where(g["sums"].M > 1)}
    )
    update(sweep(), store)
    assert sorted(os.listdir(store / "few/total")) == ["c.1", "zarr.json"]
    xr.testing.assert_equal(
        epochal.open(store)["few/total"], xr.open_zarr(store, group="few").total
    )
    (store / "few/total/c.1").unlink()
    assert epochal.verify(store) == ["few/total/c.1"]


@pytest.mark.filterwarnings("ignore:Object at _ledger")
def test_withdrawn_summaries_are_gone_for_every_reader(store):
    update(sweep(7), store, shard=(0, 2))
    assert set(xr.open_datatree(store, engine="zarr", consolidated=False).children) == {"runs"}


def test_files_in_use_and_folders_that_cannot_sync_are_no_failure(tmp_path, monkeypatch):
    failures = [5, 32]

    def replace_unless_in_use(source, target):
        if failures:
            (error := PermissionError(13, "in use")).winerror = failures.pop()
            raise error
        os.replace(source, target)

    def sync_only_files(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(22, "Invalid argument")

    patched = vars(os) | {"replace": replace_unless_in_use, "fsync": sync_only_files}
    monkeypatch.setattr(folder, "os", SimpleNamespace(**patched))
    assert update(sweep(), tmp_path / "s").runs == 4
    assert not failures and epochal.verify(tmp_path / "s") == []

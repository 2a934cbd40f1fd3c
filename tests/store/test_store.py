"""Running, reading, growing and repairing real stores."""

import copy
import os
import shutil

import numpy as np
import pytest
import xarray as xr
import zarr

import epochal
from epochal.pipeline.block_ga.model import RoyalRoadModel
from epochal.pipeline.forecast import forecast
from epochal.pipeline.planning import sizing
from epochal.pipeline.run import update
from epochal.pipeline.simulation.writer import ReplayError
from epochal.pipeline.store import files
from epochal.pipeline.store.ledger import Ledger
from epochal.pipeline.store.tiles import Tile

GRID = {"N": [3, 4], "K": 3, "q": [0.002, 0.04], "M": 12, "crossover": 0}
SWEEP = {"seed": 7, "replicates": 5, "generations": 60, "record_every": 2, "grid": GRID}
PER_RUN = ("traces", "epochs", "runs")


def changed(sweep=SWEEP, /, **changes):
    sweep = copy.deepcopy(sweep)
    for key, value in changes.items():
        (sweep["grid"] if key in (*GRID, "start_epoch") else sweep)[key] = value
    return sweep


def run(sweep, store, **options):
    return update(sweep, store, report=False, **options)


def assert_same(store, other):
    """Summaries add up batch by batch, so other chunks can change their last digits."""
    a, b = epochal.open(store).compute(), epochal.open(other).compute()
    assert set(a.children) == set(b.children) > set(PER_RUN)
    for group in a.children:
        compare = xr.testing.assert_equal if group in PER_RUN else xr.testing.assert_allclose
        compare(a[group].to_dataset(), b[group].to_dataset())


@pytest.fixture
def small_chunks(monkeypatch):
    """Several points to a tile, several tiles to a point, several windows to a run."""
    chunks = sizing.Workload.chunks
    small = {"point": 3, "replicate": 4, "generation": 7}
    monkeypatch.setattr(sizing.Workload, "chunks", lambda self: chunks(self) | small)


@pytest.fixture
def store(tmp_path_factory, tmp_path, small_chunks):
    """A copy of a store that is simulated once."""
    if not (original := tmp_path_factory.getbasetemp() / "small chunks.zarr").exists():
        run(SWEEP, original)
    return shutil.copytree(original, tmp_path / "a.zarr")


def test_a_store_holds_what_simulate_returns(store):
    traces = epochal.simulate(**GRID, seed=7, replicates=5, generations=60, record_every=2)
    xr.testing.assert_identical(epochal.open(store)["traces"].to_dataset(), traces)
    assert traces.mean_fitness.dims == (*GRID, "replicate", "generation")


def test_a_larger_point_with_shorter_runs_joins_a_tile_without_damage(tmp_path, small_chunks):
    store, first = tmp_path / "a.zarr", changed(class_shares=True, N=3, q=0.04)
    run(first, store)
    before = epochal.open(store)["traces/class_share"].load()
    run(changed(first, N=8, generations=4), store)
    assert epochal.verify(store) == []
    after = epochal.open(store)["traces/class_share"].sel(N=[3], fitness=before.fitness)
    np.testing.assert_array_equal(after, before)


def test_a_run_depends_on_nothing_but_its_seed_values_and_number(store):
    stored = epochal.open(store)["traces"].to_dataset().sel(N=[4], q=[0.04], replicate=[0, 1])
    alone = {"K": 3, "M": 12, "replicates": 2, "generations": 200_000, "threads": 1}
    longer = epochal.simulate(L=12, qL=0.48, seed=7, **alone).sel(generation=stored.generation)
    np.testing.assert_array_equal(longer.mean_fitness, stored.mean_fitness)
    other = epochal.simulate(N=4, q=0.04, seed=8, **alone).sel(generation=stored.generation)
    assert (other.mean_fitness != stored.mean_fitness).any()


def test_plain_xarray_and_the_engine_read_the_same_numbers(store):
    ours, plain = epochal.open(store), xr.open_datatree(store, engine="zarr")
    xr.testing.assert_equal(xr.open_datatree(store, engine="epochal"), ours)
    for group, node in ours.children.items():
        stored = xr.open_zarr(store, group=group)
        xr.testing.assert_identical(stored, plain[group].to_dataset())
        assert all({"long_name", "units"} <= set(v.attrs) for v in stored.variables.values())
        if group not in PER_RUN:
            xr.testing.assert_identical(stored, node.to_dataset())
            continue
        stored.load()
        for point in stored.point:
            row = stored.sel(point=point)
            for name, values in node.sel({d: row[d].item() for d in GRID}).compute().items():
                np.testing.assert_array_equal(values, row[name])
    arrays = [a for _, a in zarr.open_group(store).members(None) if isinstance(a, zarr.Array)]
    assert all(array.metadata.codecs[-1].to_dict()["name"] == "crc32c" for array in arrays)


@pytest.mark.parametrize("chunks", [None, {}])
@pytest.mark.parametrize(
    "selection",
    [
        {"N": 1, "replicate": 4, "generation": -1},
        {"N": [1, 0, 1], "replicate": [4, 0, 0], "generation": [30, 2, 9]},
        {"q": slice(None, None, -1), "generation": slice(3, None, 5)},
        {"replicate": slice(0, 0)},
    ],
)
def test_lazy_selections(store, selection, chunks):
    lazy = xr.open_dataset(store, engine="epochal", chunks=chunks)
    whole = epochal.open(store)["traces"].to_dataset().compute()
    xr.testing.assert_equal(lazy.isel(selection).compute(), whole.isel(selection))


def test_running_again_touches_nothing(store, stamps):
    update(SWEEP, store)
    before = stamps(store.parent)
    changes = update(changed(q=[0.04, 0.002, 0.04]), store)
    assert (changes.runs, changes.summaries, changes.report) == (0, False, False)
    assert stamps(store.parent) == before


@pytest.mark.parametrize(
    "settings",
    [{}, pytest.param({"stop": ["optimum"], "class_shares": True}, marks=pytest.mark.slow)],
)
@pytest.mark.parametrize("chunking", ["small_chunks", "tmp_path"])
def test_growth_computes_only_what_is_new_and_equals_a_direct_run(
    request, tmp_path, settings, chunking
):
    request.getfixturevalue(chunking)
    sweep, grown = changed(**settings), tmp_path / "grown.zarr"
    assert run(sweep, grown).runs == 4 * 5
    for change, new_runs in [
        ({"replicates": 13}, 4 * 8),
        ({"q": [0.04, 0.01, 0.002]}, 2 * 13),
        ({"generations": 201}, 6 * 13),
        ({"N": [3, 4, 9], "replicates": 40}, 6 * 27 + 3 * 40),
    ]:
        sweep = changed(sweep, **change)
        assert run(sweep, grown).runs == new_runs
    run(sweep, tmp_path / "direct.zarr")
    assert_same(grown, tmp_path / "direct.zarr")
    assert epochal.verify(grown) == []


def test_a_smaller_or_other_sweep_deletes_nothing(store):
    before = epochal.open(store).compute()
    assert run(changed(N=3, replicates=2), store).runs == 0
    xr.testing.assert_equal(epochal.open(store), before)

    assert run(changed(N=4, q=0.01, replicates=2, generations=100), store).runs == 2
    after = epochal.open(store)
    np.testing.assert_array_equal(after["fitness/runs"].squeeze(), [[5, 0, 5], [5, 2, 5]])
    old = after["traces/mean_fitness"].sel(q=GRID["q"])
    xr.testing.assert_equal(old.sel(generation=slice(60)), before["traces/mean_fitness"])
    assert old.sel(generation=slice(61, None)).isnull().all()
    assert after["epochs/outcome"].sel(N=3, q=0.01).isnull().all()


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 8},
        {"stop": "loss"},
        {"record_every": 1},
        {"simulator": "class-chain"},
        {"start_epoch": 1},
    ],
)
def test_a_change_that_would_mix_data_is_refused(store, stamps, change):
    before = stamps(store)
    with pytest.raises(epochal.InputError, match=next(iter(change))):
        run(changed(**change), store)
    assert stamps(store) == before


def test_another_stream_version_is_refused_but_still_opens(store, monkeypatch):
    monkeypatch.setattr(RoyalRoadModel, "stream_version", 99)
    with pytest.raises(epochal.InputError, match=r"stream version is \d there and 99 here"):
        run(SWEEP, store)
    assert epochal.open(store)["traces/mean_fitness"].notnull().all()


def test_a_new_horizon_needs_no_runs(store):
    changes = run(changed(horizon=20), store)
    assert (changes.runs, changes.summaries) == (0, True)
    assert epochal.open(store)["threshold"].attrs["horizon"] == 20


def test_other_peoples_files_are_left_alone(tmp_path, store, contents):
    zarr.create_group(tmp_path / "theirs.zarr")
    (tmp_path / "b.html").write_text("my own page")
    before = contents(tmp_path)
    for target in (tmp_path, tmp_path / "theirs.zarr", tmp_path / "b.html", tmp_path / "b.zarr"):
        with pytest.raises(epochal.InputError):
            update(SWEEP, target)
    assert contents(tmp_path) == before

    (store / "README").write_text("notes")
    (store / "_ledger/done/.DS_Store").write_text("")
    zarr.create_group(store / "mine")
    run(changed(replicates=6), store)
    assert (store / "README").exists() and (store / "mine/zarr.json").exists()


def test_a_sweep_that_cannot_fit_is_refused_with_the_spacing_that_would(tmp_path, monkeypatch):
    monkeypatch.setattr(files.Folder, "free_bytes", lambda self: 1e9)
    big = changed(replicates=1000, generations=10**7)
    with pytest.raises(epochal.InputError, match=r"60.0 GB.*1.0 GB free. record_every = 200 would"):
        run(big, tmp_path / "big.zarr")
    assert not os.listdir(tmp_path)


def test_a_dry_run_counts_what_is_left_and_writes_nothing(store, stamps):
    before = stamps(store)
    ahead = forecast(changed(replicates=13), store)
    assert (ahead.runs, ahead.runs_left) == (52, 32)
    assert stamps(store) == before


def test_runs_in_which_nothing_happens_are_finished(tmp_path):
    barren = changed(N=2, K=50, q=0)
    assert run(barren, tmp_path / "s").runs == 5
    assert run(barren, tmp_path / "s").runs == 0
    assert (xr.open_zarr(tmp_path / "s", group="traces").best_fitness == 0).all()


def test_unfinished_runs_read_as_nan_and_summaries_count_the_rest(tmp_path, small_chunks):
    store = tmp_path / "a.zarr"
    finished = run(SWEEP, store, shard=(0, 2)).runs
    tree = epochal.open(store)
    assert set(tree.children) == set(PER_RUN)
    for source in (tree, xr.open_datatree(store, engine="zarr")):
        assert source["runs/generations"].count() == finished < 20
        assert source["traces/best_fitness"].count() == finished * 31
    assert epochal.analyse(store)["durations/runs"].sum() == finished
    assert epochal.verify(store) == []
    assert run(SWEEP, store).runs == 20 - finished


def test_summaries_are_withdrawn_when_runs_are_added(store):
    run(changed(replicates=13), store, shard=(0, 2))
    assert set(xr.open_datatree(store, engine="zarr").children) == set(PER_RUN)
    assert set(epochal.open(store).children) == set(PER_RUN)


def test_a_selection_is_analysed_as_if_it_were_the_sweep(store, tmp_path):
    run(changed(N=4, replicates=3), tmp_path / "part.zarr")
    tree, part = epochal.open(store), epochal.open(tmp_path / "part.zarr")
    for group, node in epochal.analyse(tree.sel(N=4, replicate=[0, 1, 2])).children.items():
        xr.testing.assert_allclose(node.to_dataset(), part[group].to_dataset())
    with pytest.raises(epochal.InputError, match="every epoch"):
        epochal.analyse(tree.sel(epoch=[1, 2]))


def _flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


HARM = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "emptied": lambda path: path.write_bytes(b""),
    "flipped": _flip_a_bit,
    "deleted": os.unlink,
}


@pytest.mark.parametrize("harm", HARM)
@pytest.mark.parametrize(
    "key", ["traces/mean_fitness/c.1.0.3", "epochs/losses/c.0.1.0", "runs/last_generation/c.0.0"]
)
def test_damage_is_named_never_read_and_repaired_alone(store, contents, stamps, key, harm):
    sound, before = contents(store), stamps(store)
    HARM[harm](store / key)
    assert epochal.verify(store) == [key]
    with pytest.raises(epochal.DamageError, match=key):
        epochal.open(store).compute()
    if not key.startswith("traces"):
        with pytest.raises(epochal.DamageError, match=key):
            epochal.analyse(store)
    assert run(SWEEP, store).repaired == [key]
    assert contents(store) == sound
    assert [name for name, stamp in stamps(store).items() if stamp != before[name]] == [key]


@pytest.mark.parametrize("harm", ["flipped", "deleted"])
@pytest.mark.parametrize(
    "key",
    ["fitness/level/c.0.0.0.0.0.0", "fitness/zarr.json", "traces/q/c.0", "epochs/start/zarr.json"],
)
def test_summaries_and_metadata_are_repaired_too(store, contents, key, harm):
    sound = contents(store)
    HARM[harm](store / key)
    assert epochal.verify(store) == [key]
    assert run(SWEEP, store).runs == 0
    assert contents(store) == sound


@pytest.mark.parametrize("key", ["zarr.json", "_ledger/done/1.1.0"])
def test_a_lost_root_or_record_is_noticed(store, contents, key):
    sound = contents(store)
    (store / key).unlink()
    assert epochal.verify(store)
    run(SWEEP, store)
    assert contents(store) == sound


def test_a_corrupt_request_is_an_error(store):
    _flip_a_bit(store / "_ledger/requests/0.json")
    with pytest.raises(epochal.DamageError, match="requests/0"):
        epochal.open(store)


def test_chunks_older_than_the_ledger_are_damage(store, tmp_path):
    shutil.copytree(store / "runs/generations", tmp_path / "old")
    run(changed(generations=90), store)
    shutil.copy(tmp_path / "old/c.0.0", store / "runs/generations/c.0.0")
    assert epochal.verify(store) == ["runs/generations/c.0.0"]


def test_data_is_on_disk_before_its_record(tmp_path, small_chunks, monkeypatch):
    synced, unsynced_names, records = set(), {}, []
    fsync, replace, store = os.fsync, os.replace, tmp_path / "a.zarr"

    def spy_on_fsync(descriptor):
        inode = os.fstat(descriptor).st_ino
        waiting = list(unsynced_names.get(inode, ()))
        fsync(descriptor)
        synced.update([inode, *waiting])

    def spy_on_replace(source, target):
        assert os.stat(source).st_ino in synced
        if "done" in os.path.dirname(target)[len(str(store)) :]:
            p, r, _ = os.path.basename(target).split(".")
            chunks = [c for g in PER_RUN for c in store.glob(f"{g}/*/c.{p}.{r}*")]
            chunks = [c for c in chunks if c.parent.name not in ("quorum", "settled")]
            assert len(chunks) > 20 and all(os.path.normpath(c) in synced for c in chunks)
            records.append(target)
        replace(source, target)
        folder = os.stat(os.path.dirname(target)).st_ino
        unsynced_names.setdefault(folder, []).append(os.path.normpath(target))

    monkeypatch.setattr(os, "fsync", spy_on_fsync)
    monkeypatch.setattr(os, "replace", spy_on_replace)
    run(SWEEP, store)
    assert len(records) == 4


@pytest.mark.parametrize(
    "next_sweep", [{"generations": 90}, {"generations": 95, "replicates": 2}, {"N": 5}]
)
def test_runs_that_were_half_replaced_are_never_read(store, monkeypatch, next_sweep):
    place = files.Folder.place

    def fail_halfway(self, staged):
        if "runs/generations/c.0.0" in staged:
            place(self, dict(list(staged.items())[::2]))
            raise OSError("power cut")
        return place(self, staged)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="power cut"):
        patch.setattr(files.Folder, "place", fail_halfway)
        run(changed(generations=90), store)
    assert epochal.open(store)["epochs/duration"].sel(N=3, replicate=0).isnull().all()
    run(changed(**next_sweep), store)
    tree = epochal.open(store)
    xr.testing.assert_equal(
        tree["epochs/exposure"].sum("epoch").drop_attrs(), tree["runs/generations"].drop_attrs()
    )
    assert epochal.verify(store) == []


def test_a_command_stops_when_another_sweep_takes_over(store):
    ledger = Ledger.at(store)
    run(changed(replicates=6), store)
    with pytest.raises(epochal.EpochalError, match="different sweep"):
        ledger.reread()


@pytest.mark.parametrize("stop", [[], ["optimum"]])
def test_replay_gives_every_generation_and_checks_the_store(tmp_path, monkeypatch, stop):
    run(changed(stop=stop, generations=61), tmp_path / "s")
    for replicate in range(5):
        again = epochal.replay(tmp_path / "s", replicate, N=3, q=0.04)
        assert again.sizes["generation"] == again.last_generation + 1
        mean = (again.class_share * again.fitness).sum("fitness")
        np.testing.assert_allclose(mean, again.mean_fitness, rtol=1e-6)
    with pytest.raises(epochal.InputError, match=r"2 grid points fit. Choose q in \[0.002, 0.04"):
        epochal.replay(tmp_path / "s", N=3)

    read = Tile.read
    monkeypatch.setattr(Tile, "read", lambda b, v, *p: read(b, v, *p) + (v.name == "losses"))
    with pytest.raises(ReplayError, match="epochs/losses"):
        epochal.replay(tmp_path / "s", N=3, q=0.04)

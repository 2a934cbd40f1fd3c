import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import epochal
from epochal.pipeline import run as run_module
from epochal.pipeline.block_ga.model import RoyalRoadModel
from epochal.pipeline.report.page import Page
from epochal.pipeline.store import summaries
from epochal.pipeline.store.files import Files, Folder
from epochal.pipeline.sweeps.toml import as_toml
from epochal.workflows import keeping
from epochal.workflows.papers import publish
from epochal.workflows.papers import royal_road as paper_module
from epochal.workflows.regenerate import lease, refresh
from epochal.workflows.regenerate.changes import compare, pack, unpack
from epochal.workflows.regenerate.check import check
from epochal.workflows.regenerate.refresh import regenerate

GRID = {"N": 3, "K": 3, "q": [0.01, 0.05], "M": 20}
SWEEP = {"seed": 1, "replicates": 4, "generations": 60, "grid": GRID}
EPOCHAL = shutil.which("epochal", path=Path(sys.executable).parent)


class Lab:
    def __init__(self, path):
        self.folder, self.out, self.lines = path / "sweeps", path / "out", []
        self.folder.mkdir()
        self.write()

    def write(self, name="a", **changes):
        (self.folder / f"{name}.toml").write_text(as_toml(SWEEP | changes))

    def regenerate(self, **options):
        self.lines.clear()
        return regenerate(self.folder, self.out, say=self.lines.append, **options).entries

    def check(self, **options):
        return check(self.folder, self.out, **options)

    def files(self, pattern="**/*"):
        paths = (path for path in self.out.glob(pattern) if path.is_file())
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}

    def read(self, path, store="a.zarr"):
        return epochal.open(self.out / store)[path].compute()


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setattr(RoyalRoadModel, "report", lambda *_: Page(""))  # charts are slow to make
    return Lab(tmp_path)


def changes_of(entry, store="a.zarr"):
    return {change.variable: change for change in entry.stores[store].last_change.changes}


def double_the_levels(monkeypatch):
    original = epochal.Quantity.values

    def values(self, results):
        found = original(self, results)
        return found | ({"level": 2 * found["level"]} if self.name == "level" else {})

    monkeypatch.setattr(epochal.Quantity, "values", values)


def test_a_second_call_does_nothing_and_starts_no_cluster(lab, monkeypatch):
    first = lab.regenerate()["a"]
    assert (first.status, first.runs_simulated) == ("updated", 8)
    before = lab.files("a.zarr/**/*") | lab.files("a.html") | lab.files("history/*")
    monkeypatch.setattr(refresh, "executor", None)
    assert lab.regenerate(workers=2)["a"].status == "unchanged"
    assert lab.files("a.zarr/**/*") | lab.files("a.html") | lab.files("history/*") == before
    assert lab.lines == []
    manifest = json.loads((lab.out / "manifest.json").read_text())
    assert manifest["versions"]["numpy"] == np.__version__


def test_new_runs_say_which_numbers_moved_and_that_stays_on_the_page(lab):
    lab.regenerate()
    old = lab.read("fitness/level")
    lab.write(replicates=8, grid=GRID | {"q": [0.01, 0.02, 0.05]})
    entry = lab.regenerate()["a"]
    new, changes = lab.read("fitness/level"), changes_of(entry)
    assert entry.runs_simulated == 16
    level = changes["fitness/level"]
    assert level.moved == (abs(new - old) > 0).sum() > 0
    assert level.added == new.count() - level.compared
    assert level.largest.before == old.sel(level.largest.at)
    assert level.largest.after == new.sel(level.largest.at)
    assert not any(c.moved for name, c in changes.items() if name.startswith("theory/paper"))
    assert "runs 8 -> 24" in lab.lines[0]
    again = lab.regenerate()["a"]
    assert (again.changed, again.stores) == ([], entry.stores)
    assert "runs 8 -&gt; 24" in (lab.out / "index.html").read_text(encoding="utf-8")


def test_new_code_gives_new_summaries_without_new_runs(lab, monkeypatch):
    lab.regenerate()
    double_the_levels(monkeypatch)
    for module in (summaries, refresh):
        monkeypatch.setattr(module, "code_version", lambda: "9.9")
    entry = lab.regenerate()["a"]
    assert (entry.status, entry.runs_simulated) == ("updated", 0)
    assert list(changes_of(entry)) == ["fitness/level"]
    assert "-> 9.9" in lab.lines[0] and "(+100%)" in lab.lines[1]


@pytest.mark.parametrize("first_by_hand", [True, False])
def test_a_change_is_reported_though_others_ran_the_store(lab, first_by_hand):
    if not first_by_hand:
        lab.regenerate()
        lab.write(replicates=8)
    run_module.update(lab.folder / "a.toml", lab.out / "a.zarr")
    lab.write(replicates=8)
    assert changes_of(lab.regenerate()["a"])["fitness/runs"].largest.before == 4


def test_a_change_is_reported_after_an_interruption(lab, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    lab.regenerate()
    lab.write(replicates=8)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run_module, "_summarise", interrupt)
        lab.regenerate()
    assert changes_of(lab.regenerate(wait=False)["a"])["fitness/runs"].largest.before == 4


def test_failures_stop_nothing_else_and_names_stay_text(lab):
    (lab.folder / "0 <b>&.toml").write_text("replicates = '<script>'")
    (lab.folder / ".draft.toml").write_text("not a sweep")
    lab.write("Index")
    states = {name: entry.status for name, entry in lab.regenerate().items()}
    assert states == {"0 <b>&": "failed", "Index.toml": "failed", "a": "updated"}
    page = (lab.out / "index.html").read_text(encoding="utf-8")
    assert "0 &lt;b&gt;&amp;" in page and "0 <b>" not in page and 'href="a.html"' in page


def test_a_removed_sweep_keeps_its_store(lab):
    lab.regenerate()
    before = lab.files("a.zarr/**/*")
    (lab.folder / "a.toml").rename(lab.folder / "b.toml")
    assert lab.regenerate()["a"].status == "not included"
    assert lab.files("a.zarr/**/*") == before


def test_a_typo_in_the_seed_loses_nothing(lab):
    lab.regenerate()
    original = lab.read("traces/mean_fitness")
    lab.write(seed=11)
    entry = lab.regenerate()["a"]
    (kept,) = lab.out.glob("a.kept-*.zarr")
    assert kept.name in entry.notes[0] and "seed 1 -> 11" in lab.lines[1]
    xr.testing.assert_equal(lab.read("traces/mean_fitness", kept.name), original)
    mistaken = lab.read("traces/mean_fitness")
    assert not mistaken.equals(original)
    lab.write()
    assert lab.regenerate()["a"].runs_simulated == 0
    xr.testing.assert_equal(lab.read("traces/mean_fitness"), original)
    (kept,) = lab.out.glob("a.kept-*.zarr")
    xr.testing.assert_equal(lab.read("traces/mean_fitness", kept.name), mistaken)


def test_a_sweep_that_cannot_run_does_not_displace_its_store(lab):
    lab.regenerate()
    lab.write(seed=2, replicates=10**7, generations=10**8)
    assert lab.regenerate()["a"].status == "failed"
    assert [path.name for path in lab.out.glob("*.zarr")] == ["a.zarr"]


def test_a_new_stream_version_keeps_the_old_stores_of_sweeps_and_papers(lab, monkeypatch):
    monkeypatch.setattr(paper_module, "build", lambda stores: Page("A paper"))
    monkeypatch.setattr(publish, "bundled_sweeps", lambda: {"paper-runs": SWEEP})
    assert lab.regenerate(papers=["royal-road"])["royal-road-paper"].runs_simulated == 8
    assert lab.regenerate(papers=["royal-road"])["royal-road-paper"].status == "unchanged"
    assert lab.check(papers=["royal-road"]) == {}
    monkeypatch.setattr(RoyalRoadModel, "stream_version", 999)
    (lab.out / "royal-road-paper/index.html").unlink()  # stale, as with any new code
    for entry in lab.regenerate(papers=["royal-road"]).values():
        assert entry.runs_simulated == 8 and "is kept as" in entry.notes[0]
    kept = list(lab.out.rglob("*.kept-*.zarr"))
    assert [epochal.verify(store) for store in kept] == [[], []]


class Objects(Files):
    """Files without a rename, whose nth change to a file is the last before a crash."""

    location = "objects"

    def __init__(self, content, changes):
        self.content, self.changes = content, changes

    def _change(self):
        self.changes -= 1
        if self.changes < 0:
            raise ConnectionError

    def read(self, key):
        return self.content.get(key)

    def write(self, files):
        for key, content in files.items():
            self._change()
            self.content[key] = content

    def delete(self, keys):
        for key in keys:
            self._change()
            self.content.pop(key, None)

    def keys(self, folder=""):
        return [key for key in self.content if key.startswith(f"{folder}/")]

    create = names = stage = place = None


@pytest.mark.parametrize("changes", range(1, 11))
def test_a_move_without_rename_survives_a_crash_at_any_step(changes):
    store = {key: key.encode() for key in ("zarr.json", "x/c.0", "_ledger/0", "_ledger/1")}
    content = {f"a/{key}": value for key, value in store.items()} | {"ab/c": b""}
    with pytest.raises(ConnectionError):
        keeping.move(Objects(content, changes), "a", "b")
    assert any(all(content.get(f"{at}/{k}") == v for k, v in store.items()) for at in "ab")
    keeping.finish_move(Objects(content, np.inf))
    assert content == {f"b/{key}": value for key, value in store.items()} | {"ab/c": b""}


@pytest.mark.parametrize("step", ["keys", "read_all"])
def test_a_move_that_slept_leaves_the_new_store_alone(monkeypatch, step):
    content = {"a/x": b"old", "a/_ledger/0": b"old"}
    sleeper = Objects(content, np.inf)
    awake = getattr(sleeper, step)

    def after_another_command(keys):
        keeping.finish_move(Objects(content, np.inf))
        content.update({"a/x": b"new", "a/_ledger/0": b"new"})
        return awake(keys)

    monkeypatch.setattr(sleeper, step, after_another_command)
    with pytest.raises(epochal.EpochalError, match="taken over"):
        keeping.move(sleeper, "a", "b")
    assert content == {"a/x": b"new", "a/_ledger/0": b"new", "b/x": b"old", "b/_ledger/0": b"old"}


@pytest.mark.slow
def test_overlapping_commands_simulate_each_run_once(lab):
    lab.regenerate()
    lab.write(seed=2)
    command = [EPOCHAL, "regenerate", lab.folder, "-o", lab.out]
    with lease.held(Folder(lab.out), wait=False, say=print):
        skipped = subprocess.run([*command, "--skip-if-busy"], capture_output=True, text=True)
        assert (skipped.returncode, "Skipped" in skipped.stdout) == (0, True)
        both = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
        assert all("Waiting" in process.stdout.readline() for process in both)
    # If both find the lease free at once, the one that loses it says again that it waits.
    outputs = (process.communicate()[0].splitlines() for process in both)
    said = sorted(next(line for line in lines if "Waiting" not in line) for lines in outputs)
    assert said == ["a: unchanged", "a: updated, 8 runs simulated"]
    assert [process.returncode for process in both] == [0, 0]
    assert len(list(lab.out.glob("a.kept-*"))) == 1


def test_only_one_of_many_threads_holds_the_lease(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "_POLL_SECONDS", 0.001)
    inside, seen = [], []

    def work():
        for _ in range(5):
            with lease.held(Folder(tmp_path), wait=True, say=str):
                inside.append(1)
                time.sleep(0.002)
                seen.append(len(inside))
                inside.pop()

    threads = [threading.Thread(target=work) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == [1] * 30


@pytest.mark.parametrize(
    ("holder", "free"),
    [({}, True), ({"host": "elsewhere"}, False), ({"host": "elsewhere", "until": 0}, True)],
)
def test_a_crashed_holder_frees_the_lease_here_at_once_and_elsewhere_in_time(lab, holder, free):
    with subprocess.Popen([sys.executable, "-c", ""]) as gone:
        pass
    left = json.loads(lease._lease(600)) | {"process": gone.pid} | holder
    Folder(lab.out).write({lease._key(7): json.dumps(left).encode()})
    if free:
        assert lease.wait_until_free(Folder(lab.out), wait=False, say=print) == 8
    else:
        with pytest.raises(lease.BusyError, match="elsewhere"):
            lab.regenerate(wait=False)


def test_a_holder_that_lost_its_lease_stops(tmp_path):
    with lease.held(Folder(tmp_path), wait=False, say=print) as still_mine:
        still_mine()
        Folder(tmp_path).write({lease._key(2): lease._lease(600)})
        with pytest.raises(epochal.EpochalError, match="taken over"):
            still_mine()


def test_check_writes_nothing_and_sees_each_kind_of_difference(lab, monkeypatch):
    assert "no epochal store" in lab.check()["a"][-1]
    assert not lab.out.exists()
    lab.regenerate()
    before = lab.files()
    assert lab.check() == {}
    with monkeypatch.context() as patch:
        double_the_levels(patch)
        (line,) = lab.check(sample=1)["a"]
        assert line.startswith("fitness/level: ")
    with monkeypatch.context() as patch:
        batch = RoyalRoadModel.batch
        patch.setattr(RoyalRoadModel, "batch", lambda m, p, c, seed, r: batch(m, p, c, seed + 1, r))
        assert ["differently" in line for line in lab.check(sample=3)["a"]] == [True] * 3
    lab.write(replicates=5)
    assert "has changed" in lab.check(sample=1)["a"][0]
    assert lab.files() == before
    lab.write()
    next(lab.out.glob("a.zarr/traces/best_fitness/c*")).write_bytes(b"noise")
    assert "corrupt" in lab.check()["a"][0]
    assert "Repaired" in lab.regenerate()["a"].notes[0]
    assert lab.check(sample=1) == {}


def test_comparison_goes_by_labels_and_minds_gaps_and_infinities():
    def groups(labels, values, **more):
        variables = {"x": values, **more}
        content = {name: ("schema", np.array(v, float)) for name, v in variables.items()}
        return unpack(pack({"g": xr.Dataset(content, {"schema": np.array(labels, object)})}))

    limits = {"x_low": [0, 1, 0, 0, 0], "x_high": [9, 3, 9, np.inf, 9]}
    old = groups(["0", "00", "01", "1", "11"], [1, 2, 3, np.inf, 5], **limits)
    new = groups(["0", "0*", "00", "01", "1", "11"], [1 + 1e-13, 7, 4, np.nan, np.inf, 6])
    change = compare(old, new)[0]
    assert (change.compared, change.moved, change.added, change.removed) == (4, 2, 1, 1)
    assert change.outside_interval == 1
    assert change.largest.model_dump() == {"at": {"schema": "00"}, "before": 2, "after": 4}
    assert compare(old, old) == []


@pytest.mark.parametrize("name", ["index.html", "manifest.json"])
def test_other_peoples_files_are_not_overwritten(lab, name):
    Folder(lab.out).write({name: b"{}"})
    with pytest.raises(epochal.InputError, match=name):
        lab.regenerate()
    assert [content for _, content in lab.files().values()] == [b"{}"]


@pytest.mark.parametrize("name", ["index.html", "manifest.json", ".moving.json"])
def test_nor_are_files_that_they_put_in_our_folder_later(lab, name):
    lab.regenerate()
    mine = {name: b'{"mine": 1}', ".regenerate/summaries/mine.npz": b"", "a.html.partial": b""}
    Folder(lab.out).write(mine)
    with pytest.raises(epochal.InputError, match=name):
        lab.regenerate()
    assert (lab.out / name).read_bytes() == mine.pop(name)
    (lab.out / name).unlink()
    lab.write(replicates=5)
    assert lab.regenerate()["a"].status == "updated"
    assert Folder(lab.out).read_all(mine) == mine


def test_a_new_population_size_only_adds_values(lab):
    grid = {"N": 10, "K": 6, "q": [0.001, 0.004], "M": [25, 100]}
    lab.write(grid=grid)
    lab.regenerate()
    lab.write(grid=grid | {"M": [25, 50, 100]})
    changes = changes_of(lab.regenerate()["a"])
    assert changes["threshold/paper_critical_q"].added
    assert [name for name, change in changes.items() if change.moved or change.removed] == []


def test_a_damaged_manifest_costs_no_run(lab):
    lab.regenerate()
    (lab.out / "manifest.json").write_text("{")
    assert lab.regenerate()["a"].status == "unchanged"


@pytest.mark.parametrize(
    ("folder", "options", "message"),
    [
        ("missing", {}, "not a folder"),
        (".", {}, "no .toml file"),
        ("sweeps", {"bundled": ["demmo"]}, "Did you mean demo"),
        ("sweeps", {"papers": ["royal"]}, "royal-road"),
        ("sweeps", {"workers": 2, "cluster": "c.toml"}, "only one"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(lab, tmp_path, folder, options, message):
    with pytest.raises(epochal.InputError, match=message):
        regenerate(tmp_path / folder, lab.out, **options)
    assert not lab.out.exists()


def test_the_commands_exit_status_and_export(lab, main):
    def call(*words):
        return main(*words, cwd=lab.out.parent)

    lab.write("bad", replicates=0)
    failed = call("regenerate", "sweeps", "-o", "out", "--quiet")
    assert (failed.returncode, failed.stderr) == (1, "")
    assert failed.stdout.startswith("bad failed: ") and failed.stdout.count("\n") == 1
    checked = call("regenerate", "sweeps", "-o", "out", "--check", "--sample", "1")
    assert checked.returncode == 1 and "a: no difference\nbad differs" in checked.stdout
    exported = call("export", "out/a.zarr", "-o", "a.csv", "q=0.05", "epoch=2:", "replicate=0,3")
    assert exported.stdout.startswith("Wrote 4 rows")


@pytest.mark.slow
def test_the_command_prints_in_any_encoding(lab, cli):
    lab.write("σ")
    lab.regenerate()
    for name in ("a", "σ"):
        lab.write(name, replicates=8)
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = cli("regenerate", lab.folder, "-o", lab.out, "--quiet", env=environment)
    assert (done.returncode, done.stdout.count("runs 8 -> 16")) == (0, 2)


@pytest.mark.long
def test_one_cluster_serves_several_sweeps_with_the_same_numbers(lab):
    lab.write("b")
    assert [entry.runs_simulated for entry in lab.regenerate(workers=1).values()] == [8, 8]
    assert lab.check() == {} == lab.check(workers=1)

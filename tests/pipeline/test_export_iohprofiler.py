"""Read back with iohinspector, the IOHprofiler project's own reader."""

import zipfile

import numpy as np
import pytest
import xarray as xr
from iohinspector import DataManager

import epochal
from epochal.pipeline.export import export, ioh_block_ga, source
from epochal.pipeline.run import update

GRID = {"N": 3, "K": [2, 4], "q": 0.05, "M": [1, 20]}
SWEEP = {"seed": 2, "replicates": 5, "generations": 60, "grid": GRID}
PER_RUN = ("traces", "runs", "epochs")


def read_back(source_, folder, **options):
    written = export(source_, folder / "runs.zip", **options)
    with zipfile.ZipFile(folder / "runs.zip") as archive:
        archive.extractall(folder / "runs")
    manager = DataManager()
    manager.add_folder(str(folder / "runs"))
    return written, manager.load(monotonic=False, include_meta_data=True).to_pandas()


@pytest.mark.parametrize("stop", [[], ["optimum"]])
def test_every_target_is_hit_when_the_trace_says(tmp_path, monkeypatch, stop):
    monkeypatch.setattr(source, "SLAB_VALUES", 25)
    tree = epochal.run(SWEEP | {"stop": stop}, tmp_path / "s.zarr", report=False).compute()
    _, records = read_back(tmp_path / "s.zarr", tmp_path)
    assert records.data_id.nunique() == 20
    for (K, M, run_id), run in records.groupby(["K", "M", "run_id"]):
        stored = tree.sel(K=K, M=M, replicate=run_id - 1)
        best = stored["traces/best_fitness"].values.ravel()
        first = run.iloc[0]
        assert (first.function_id, first.dimension, first.q) == (K, 3 * K, 0.05)
        assert first.algorithm_name == f"GA q=0.05 M={M} crossover=0"
        assert first.best_y == np.nanmax(best) == run.raw_y.max()
        assert first.evals == run.evaluations.max() == M * np.count_nonzero(best >= 0)
        assert (np.diff(run.evaluations.astype(int)) > 0).all()
        for target in range(1, int(first.best_y) + 1):
            assert run.evaluations[run.raw_y >= target].min() == M * (np.argmax(best >= target) + 1)


def test_a_thinned_trace_keeps_the_expected_time_to_the_optimum(tmp_path):
    sweep = SWEEP | {"stop": ["optimum"], "record_every": 25, "replicates": 30}
    tree = epochal.run(sweep, tmp_path / "s.zarr", report=False).sel(K=4, M=20)
    written, records = read_back(tree, tmp_path)
    found = records[records.raw_y == 3].groupby("data_id").evaluations.min()
    spent = found.combine_first(records.groupby("data_id").evaluations.max())
    assert 0 < len(found) < 30
    assert spent.sum() / len(found) == pytest.approx(tree["optimum/expected_evaluations"].item())
    assert "record_every = 25" in written.notes[0]


@pytest.mark.parametrize(
    ("settings", "axes", "functions"),
    [
        ({}, {"landscape": ["royal-road", "trap"]}, 2),
        ({"fitness": "s ** n / 7 - 5"}, {"s": [1.1, 2]}, 2),
    ],
)
def test_other_gas_and_fitness_functions(tmp_path, settings, axes, functions):
    grid = {"N": 2, "K": 3, "q": 0.1, "M": 10, "selection": "tournament", "elite": 2, **axes}
    sweep = SWEEP | settings | {"stop": ["optimum"], "grid": grid}
    tree = epochal.run(sweep, tmp_path / "s.zarr", report=False).compute()
    _, records = read_back(tmp_path / "s.zarr", tmp_path)
    assert records.function_id.nunique() == records.function_name.nunique() == functions
    assert records.algorithm_name.nunique() == 1
    (axis,) = axes
    assert tree["runs/first_hit"].count()
    for (value, run_id), run in records.groupby([axis, "run_id"]):
        stored = tree.sel({axis: value, "replicate": run_id - 1})
        best = stored["traces/best_fitness"].values.ravel()
        assert run.raw_y.max() == np.nanmax(best) and run.raw_y.iloc[0] <= best[0]
        assert run.evaluations.max() == 10 + 8 * stored["runs/last_generation"].item()


def overview(folder, *sweeps):
    """One row for each point, after a selection, which makes iohinspector join them again."""
    for sweep in sweeps:
        update({"replicates": 1, "generations": 2} | sweep, folder / "s.zarr", report=False)
    read_back(folder / "s.zarr", folder)
    (manager := DataManager()).add_folder(str(folder / "runs"))
    return manager.select(instances=[1]).overview.to_pandas()


def test_text_stays_text(tmp_path):
    names = ["(1+1)", "None", "max", "12", 'it\'s \\ "é"', "value"]
    cases = [{"name": name, "M": M} for M, name in enumerate(names, 2)]
    settings = {"fitness": [1, 2, 5], "seed": 2**64 - 1, "case": cases}
    rows = overview(tmp_path, settings | {"grid": {"N": 2, "K": 2, "q": 0.1}})
    assert rows.sort_values("M").case.tolist() == names
    assert set(rows.fitness) == {"[1.0, 2.0, 5.0]"} and set(rows.seed) == {str(2**64 - 1)}


def test_a_parameter_takes_no_name_of_the_reader_s(tmp_path):
    grid = {"N": 2, "K": 2, "q": 0.1, "M": 5, "raw_y": 100, "evals": 1}
    rows = overview(tmp_path, {"fitness": "n + evals / raw_y", "grid": grid})
    assert "raw_y" not in rows and rows["parameter raw_y"].item() == 100
    assert (rows.evals.item(), rows["parameter evals"].item()) == (15, 1)


@pytest.mark.parametrize(
    ("grid", "cases", "names"),
    [
        ({"q": "1 / L", "M": 5}, [], ["q=1/L M=5 crossover=0"]),
        (
            {"q": "c / L", "c": [1, 2], "M": "5 * c"},
            [],
            ["q=c/L c=1 M=5 crossover=0", "q=c/L c=2 M=10 crossover=0"],
        ),
        ({"qL": 0.5, "M": "2 // q"}, [], ["qL=0.5 M=2//q q=qL/L crossover=0"]),
        (
            {"M": 5},
            [{"q": "c / L", "c": 1}, {"q": "c / L", "c": 2}, {"qL": 1, "elite": 1}, {"q": 0.25}],
            ["q=c/L c=1 M=5", "q=c/L c=2 M=5", "qL=1 M=5 elite=1", "q=0.25 M=5"],
        ),
    ],
)
def test_an_algorithm_has_one_name_in_all_dimensions(tmp_path, grid, cases, names):
    sweep = {"grid": {"N": [2, 4], "K": 2} | grid} | ({"case": cases} if cases else {})
    dimensions = overview(tmp_path, sweep).groupby("algorithm_name").dimension.apply(sorted)
    assert dimensions.to_dict() == {f"GA {name}": [4, 8] for name in names}


def test_an_option_that_the_export_does_not_know_names_the_algorithm(tmp_path):
    """The store's schema is edited to hold another option in the place of q_back."""
    grid = {"N": 2, "K": 2, "q": 0.1, "M": 5, "q_back": [0.2, 0.3]}
    tree = epochal.run(SWEEP | {"grid": grid}, tmp_path / "s.zarr", report=False)
    groups = {name: tree[name].to_dataset().rename(q_back="noise") for name in PER_RUN}
    attrs = {key: str(text).replace("q_back", "noise") for key, text in tree.attrs.items()}
    _, records = read_back(xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs)} | groups), tmp_path)
    assert {name.split()[-1] for name in records.algorithm_name} == {"noise=0.2", "noise=0.3"}


def test_cases_of_earlier_sweeps_keep_names_of_their_own(tmp_path):
    sweeps = (
        {"grid": {"N": 2, "K": 2, "q": f"{c} / L"}, "case": [{"name": f"c{c}", "M": 5}]}
        for c in (1, 2, 3)
    )
    rows = overview(tmp_path, *sweeps).sort_values("q")
    assert rows.algorithm_name.tolist() == ["GA q=1/L M=5", "GA q=2/L M=5", "GA q=3/L M=5"]


@pytest.mark.parametrize(
    ("fitness", "grid", "functions"),
    [
        ("1 + n / M", {"M": [5, 6]}, 2),
        ("1 + n * qL", {"q": [0.1, 0.2], "M": [5, 6]}, 2),
        ("1 + n * s", {"s": "c / L", "c": [1, 2]}, 2),
        ("1 + n / N", {"M": [5, 6]}, 1),
        ("n", {"landscape": "trap"}, 1),
    ],
)
def test_a_function_has_one_id_of_its_own_in_all_dimensions(tmp_path, fitness, grid, functions):
    grid = {"N": [2, 4], "K": 2, "q": 0.1, "M": 5} | grid
    rows = overview(tmp_path, {"fitness": fitness, "grid": grid})
    assert rows.function_id.nunique() == rows.function_name.nunique() == functions
    assert rows.groupby("function_id").dimension.nunique().eq(2).all()


def test_functions_whose_ids_would_be_the_same_get_others(tmp_path, monkeypatch):
    monkeypatch.setattr(ioh_block_ga, "_OTHER_IDS", range(10_000, 10_006))
    grid = {"N": 2, "K": 2, "q": 0.1, "M": 5, "s": [1, 2, 3, 4, 5, 6]}
    assert overview(tmp_path, {"fitness": "1 + s * n", "grid": grid}).function_id.nunique() == 6


@pytest.mark.slow
def test_landscapes_with_similar_names_stay_apart(tmp_path):

    def ones(bits, N, K):
        return bits.sum()

    for name in (names := ["1-2", "12"]):
        epochal.register_landscape(top="L", name=name)(ones)
    rows = overview(tmp_path, {"grid": {"N": 2, "K": 2, "q": 0.1, "M": 5, "landscape": names}})
    assert sorted(rows.landscape) == names and rows.function_name.nunique() == 2


def test_runs_that_were_not_run_are_left_out_and_counted(tmp_path):
    for change in ({}, {"replicates": 7, "grid": GRID | {"M": 20}}):
        update(SWEEP | change, tmp_path / "s.zarr", report=False)
    written, records = read_back(tmp_path / "s.zarr", tmp_path)
    assert records.groupby("M").data_id.nunique().to_dict() == {1: 10, 20: 14}
    assert written.notes == ["4 runs have not been run, and are left out."]


def test_what_the_format_cannot_hold_is_refused(tmp_path):
    tree = epochal.run(SWEEP, tmp_path / "s.zarr", report=False)
    for source_, options, message in [
        (tree, {"select": {"generation": slice(5, 60)}}, "every generation"),
        (tree, {"select": {"generation": slice(0, 30)}}, "every generation"),
        (tree.sel(q=0.05, drop=True), {}, "drop=True"),
        (tree, {"variables": ["mean_fitness"]}, "best_fitness"),
        (xr.Dataset({"best_fitness": 1}), {}, "needs a store"),
    ]:
        with pytest.raises(epochal.InputError, match=message):
            export(source_, tmp_path / "runs.zip", **options)
    assert not list(tmp_path.glob("runs*"))

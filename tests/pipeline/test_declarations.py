"""All that is to follow from the declaration of an option or of an analysis."""

import inspect
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import epochal
from epochal.pipeline.block_ga.axes import AXES
from epochal.pipeline.block_ga.model import RoyalRoadModel
from epochal.pipeline.block_ga.predictions.algorithm import SUPPORTED
from epochal.pipeline.block_ga.simulators import SIMULATORS
from epochal.pipeline.block_ga.top_shares import _pilot_runs
from epochal.pipeline.run import update
from epochal.pipeline.variable_length.model import VariableLength
from epochal.sim.block_ga.breeding import prepare
from epochal.sim.block_ga.setting import Setting

from ..combinations.drawing import values_of
from ..released.own_code import Climbing

GA = {"N": 4, "K": 2, "q": 0.05, "M": 12}
OPTIONS = [axis for axis in AXES if axis.optional or axis.default is not None]
NEEDS = {"pressure": {"selection": "sigma"}, "parents": {"selection": "truncation"}}
NEEDS["operator"] = {"crossover": 1}


def given(option):
    """Return keywords in which the option has an effect."""
    usual = getattr(option, "usual", option.default)
    value = next(value for value in values_of(option) if value not in (usual, *GA.values()))
    return NEEDS.get(option.name, {}) | {option.name: value}


def test_the_kernels_know_every_axis_and_no_other():
    names = {axis.name for axis in AXES} - {"L", "qL"}
    assert names | {"fitness"} == {field.name for field in fields(Setting)}


@pytest.mark.parametrize("simulator", SIMULATORS)
@pytest.mark.parametrize("option", OPTIONS, ids=lambda option: option.name)
def test_a_simulator_runs_an_option_or_refuses_it_by_name(option, simulator):
    def runs(options):
        found = epochal.simulate(**GA, **options, simulator=simulator, generations=9, replicates=9)
        return found["mean_fitness"].squeeze().values

    if beyond := given(option).keys() - SIMULATORS[simulator].supports:
        with pytest.raises(epochal.InputError, match=f"not support the option.*{min(beyond)}"):
            runs(given(option))
    else:
        assert not np.array_equal(runs(given(option)), runs(NEEDS.get(option.name, {})))


@pytest.mark.parametrize("option", OPTIONS, ids=lambda option: option.name)
def test_an_option_reaches_the_help_the_theory_the_methods_and_the_export(option, tmp_path):
    assert option.name in inspect.signature(epochal.simulate).parameters
    assert option.help in inspect.getdoc(epochal.simulate)
    sweep = {"replicates": 2, "generations": 5, "grid": GA | given(option)}
    tree = epochal.run(sweep, tmp_path / "s.zarr", report=False)
    assert f"{option.name} = " in epochal.methods(tmp_path / "s.zarr")
    epochal.export(tree["optimum"], tmp_path / "s.csv")
    assert option.name in pd.read_csv(tmp_path / "s.csv", comment="#")
    if option.name not in SUPPORTED:
        assert tree["fitness/refined_level"].isnull().all()
        assert tree["fitness/paper_level"].isnull().all()
        with pytest.raises(epochal.InputError, match=f"not cover the option {option.name}"):
            epochal.predict(**sweep["grid"])


@pytest.mark.parametrize("is_listed", [True, False])
def test_an_option_allows_no_shortcut_until_it_is_listed(is_listed, monkeypatch):
    if not is_listed:
        monkeypatch.setattr("epochal.sim.block_ga.setting._WITH_SHORTCUTS", ("start_epoch",))
    values, model = GA | {"q": 0, "M": 5000, "elite": 1, "start_epoch": 0}, RoyalRoadModel()
    setting, point = Setting(**values), model.point(values)
    params = prepare(setting)[0]
    shortcuts = [
        params.often_clonal,
        not params.rewrites,
        _pilot_runs(setting, False, 0, 2000, 1).M == 2000,
        not model.reachable(point).all(),
        model.keeps_best(point),
    ]
    assert shortcuts == [is_listed] * 5


class Quiet(epochal.Analysis):
    group, title, reads = "quiet", "Runs without a loss", ("losses",)
    method = "Quiet runs were counted."
    variables = (epochal.Quantity("quiet_share", "share of runs that never lost an epoch"),)

    def start(self):
        self.quiet = self.runs = np.zeros(len(self.points))

    def add(self, runs):
        self.quiet = self.quiet + (runs["losses"].sum(axis=-1) == 0).sum(axis=0)
        self.runs = self.runs + len(runs["losses"])

    def result(self):
        return {"quiet_share": epochal.proportion(self.quiet, self.runs)}


class Shares(Quiet):
    group, title, reads = "shares", "Shares", ("losses", "class_share")
    variables = (epochal.Statistic("quiet_share", "the same, without limits"),)

    def result(self):
        return {"quiet_share": self.quiet / self.runs}


@pytest.fixture
def sweep():
    @epochal.register_model
    class Watched(Climbing):
        name = "watched"
        analyses = (Quiet, Shares)

    grid = {"q": [0.05, 0.15], "M": [6, 12]}
    return {"model": "watched", "replicates": 20, "generations": 10, "quorum": 0.3, "grid": grid}


def test_an_analysis_needs_no_more_than_its_class(sweep, tmp_path):
    tree = epochal.run(sweep, store := tmp_path / "s.zarr")
    quiet = (tree["epochs/losses"].sum("epoch") == 0).mean("replicate")
    np.testing.assert_allclose(tree["quiet/quiet_share"], quiet)
    assert 0 < quiet.mean() < 1
    np.testing.assert_allclose(epochal.analyse(tree)["quiet/quiet_share"], quiet)

    ratio = epochal.compare(tree.sel(M=12), tree.sel(M=6), "quiet_share")["ratio"]
    np.testing.assert_allclose(ratio, quiet.sel(M=12) / quiet.sel(M=6))
    assert epochal.plot.curves(tree, "quiet_share", x="q").has_data()
    pyplot.close("all")
    epochal.export(tree["quiet"], tmp_path / "s.csv")
    assert "quiet_share_low" in pd.read_csv(tmp_path / "s.csv", comment="#")
    assert Quiet.method in epochal.methods(store)
    page = (tmp_path / "s.html").read_text(encoding="utf-8")
    assert Quiet.title in page and "share of runs that never lost an epoch" in page.lower()


def test_an_analysis_without_its_input_is_left_out_with_a_word(sweep, tmp_path, capsys):
    tree = epochal.run(sweep, tmp_path / "s.zarr")
    assert "quiet" in tree and "shares" not in tree
    words = "shares is left out, since class_share is not among the per-run variables"
    assert words in capsys.readouterr().err and words in (tmp_path / "s.html").read_text("utf-8")
    assert "shares" in epochal.run(sweep | {"class_shares": True}, tmp_path / "t.zarr")


def test_adding_an_analysis_repeats_no_run(sweep, tmp_path):
    def register(*listed):
        @epochal.register_model
        class Watched(Climbing):
            name, analyses = "watched", listed

    register()
    store = tmp_path / "s.zarr"
    assert "quiet" not in epochal.run(sweep, store)
    register(Quiet)
    changes = update(sweep, store)
    assert changes.runs == changes.replayed == 0 and "quiet" in epochal.open(store)


def test_until_asks_for_the_quantity_of_a_new_analysis(sweep, tmp_path):
    until = {"quantity": "quiet_share", "precision": 0.1}
    sweep |= {"replicates": 2000, "until": until, "grid": {"q": 0.05, "M": 6}}
    found = epochal.run(sweep, tmp_path / "s.zarr")["quiet"].to_dataset().squeeze()
    assert found["converged"] and 32 < found["runs"] < 2000
    assert found["quiet_share_low"] * 1.1 >= found["quiet_share"]
    assert "the limits of quiet_share were within ±10%" in epochal.methods(tmp_path / "s.zarr")


def test_the_variable_length_ga_takes_a_new_analysis_too(tmp_path):
    class Fittest(epochal.Analysis):
        group, title, reads = "fittest", "Highest mean fitness", ("mean_fitness",)
        variables = (epochal.Statistic("highest", "highest mean fitness of any run"),)

        def start(self):
            self.highest = np.zeros(len(self.points))

        def add(self, runs):
            self.highest = np.fmax(self.highest, runs["mean_fitness"].max(axis=(0, 2)))

        def result(self):
            return {"highest": self.highest}

    @epochal.register_model
    class Watched(VariableLength):
        name, analyses = "watched", (Fittest,)

    strings = {"max_length": 2, "initial": {"0": 0.5, "11": 0.5}, "fitness": {"1#": 2}}
    sweep = {"model": "watched", "replicates": 5, "generations": 2, **strings}
    tree = epochal.run(sweep | {"grid": {"M": [20, 40], "p_c": 1}}, store := tmp_path / "s.zarr")
    expected = tree["traces/mean_fitness"].max(["replicate", "generation"])
    np.testing.assert_array_equal(tree["fittest/highest"], expected)

    epochal.export(store, tmp_path / "s.csv", variables="stopped")
    assert len(pd.read_csv(tmp_path / "s.csv", comment="#")) == 10


def test_a_flag_that_charts_would_not_know_is_refused():
    with pytest.raises(epochal.InputError, match="wait_is_lower_bound"):
        epochal.Quantity("wait", "mean wait", bound_flag="censored")

"""Users' own GAs, written as a start and a step."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import epochal
from epochal import Axis, InputError, plot
from epochal.pipeline import registry
from epochal.pipeline.model.runs import blank_traces
from epochal.pipeline.report.store_report import page_of
from epochal.pipeline.store import summaries
from epochal.pipeline.store.ledger import Ledger
from epochal.sim.epochs import counted
from epochal.sim.epochs.rule import Outcome

from ..sim import reference_epochs as reference

DRIFT = {"model": "drift", "replicates": 400, "generations": 20, "grid": {"M": [10, 40]}}
FITNESS = np.array([-0.5, 0.25, 1.0, 3.7])


class Ladder(epochal.CountModel):
    """Counts of four classes, with selection and with mutation one class up or down."""

    name = "ladder"
    axes = (Axis("rate", "mutation rate", float, 0, 1), Axis("M", "population size", int, 1, 99))
    mutation_axis = "rate"
    observed = {"top": "individuals in the last class"}  # noqa: RUF012

    def class_fitness(self, point):
        return FITNESS

    def start(self, point, rng):
        return np.array([point["M"], 0, 0, 0])

    def step(self, counts, point, rng):
        weights = counts * 2.0 ** np.arange(4)
        up, down = 0.02 * np.append(weights[:-1], 0), point["rate"] * np.append(0, weights[1:])
        weights += np.roll(up, 1) + np.roll(down, -1) - up - down
        return rng.multinomial(point["M"], weights / weights.sum())

    def count(self, counts, point):
        return counts

    def observe(self, counts, point):
        return {"top": counts[-1]}


def ladder(**changes):
    grid = {"rate": [0.2, 0.4], "M": 12}
    return {"model": "ladder", "replicates": 6, "generations": 200, "grid": grid} | changes


@pytest.fixture(autouse=True)
def models(monkeypatch):
    """The manual's `Drift`, and `Ladder`."""
    monkeypatch.setattr(registry, "_registered", {"ladder": Ladder})
    manual = (Path(__file__).parents[2] / "docs/models.md").read_text(encoding="utf-8")
    scope = {"epochal": epochal, "Axis": Axis, "__name__": __name__}
    exec(re.search(r"@epochal.register_model\nclass Drift.*?\n\n\n", manual, re.S)[0], scope)
    return scope["Drift"]


def test_drift_loses_diversity_at_the_exact_rate(tmp_path):
    """False alarms: about 1 seed in 10,000."""
    means = epochal.run(DRIFT, tmp_path / "s.zarr")["means"].to_dataset()
    last = means.sel(generation=20)
    error = (last["diversity_high"] - last["diversity_low"]) / 2 / 1.97
    assert (abs(last["diversity"] - 0.5 * (1 - 1 / last["M"]) ** 20) < 4.1 * error).all()
    assert (error < 0.012).all()
    assert "Heterozygosity" in (tmp_path / "s.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_code_on_a_page_of_means_gives_its_numbers(tmp_path, check_snippets):
    epochal.run(DRIFT | {"replicates": 5}, tmp_path / "s.zarr", report=False)
    ledger = Ledger.at(tmp_path / "s.zarr")
    assert check_snippets(page_of(ledger, summaries.read(ledger)), tmp_path) >= 2


def test_the_methods_of_a_model_of_your_own_come_from_its_docstring(tmp_path):
    epochal.run(ladder(replicates=2, generations=5), tmp_path / "s.zarr", report=False)
    text = epochal.methods(tmp_path / "s.zarr")
    assert text.startswith(f"The model “ladder” was simulated. {Ladder.__doc__} The parameters")
    assert "pilot runs" in text and "refined" not in text


def test_the_limits_of_means_cover_with_five_runs_that_crowd_at_an_end():
    """They cover about 97% of the time. False alarms: about 1 seed in 50,000."""
    rng, covered = np.random.default_rng(13), 0

    class Observing(epochal.StepModel):
        axes, observed = (), dict.fromkeys(["diversity", "constant"], "")
        start = step = lambda *_: None

    for _ in range(150):
        M, generations = int(10 ** rng.uniform(1, 3)), int(10 ** rng.uniform(0.5, 2))
        shares = [np.full(5, rng.integers(1, M // 2) / M)]
        for _ in range(generations):
            shares.append(rng.binomial(M, shares[-1]) / M)
        diversity = 2 * np.transpose(shares) * (1 - np.transpose(shares))
        summary = Observing().summary({}, 1)
        summary.add({"diversity": diversity, "constant": np.ones_like(diversity)})
        result, truth = summary.result(), diversity[0, 0] * (1 - 1 / M) ** generations
        covered += result["means/diversity_low"][-1] <= truth <= result["means/diversity_high"][-1]
    assert covered >= 135
    assert np.isnan(result["means/constant_low"]).all()


def test_a_run_depends_on_its_seed_point_and_replicate_alone(tmp_path):
    def shares(name, **changes):
        sweep = DRIFT | {"replicates": 3} | changes
        return epochal.run(sweep, tmp_path / name, report=False)["traces/share"].load()

    first = shares("a")
    other = shares("b", replicates=5, generations=30, record_every=2, grid={"M": [7, 40]})
    xr.testing.assert_equal(*xr.align(first, other))
    assert len(np.unique(first.values.reshape(6, -1), axis=0)) == 6
    assert not first.equals(shares("c", seed=1))
    replayed = epochal.replay(tmp_path / "a", 2, M=40)["share"]
    np.testing.assert_array_equal(replayed, first.sel(M=40, replicate=2))


@pytest.mark.parametrize("stop", [(), ("loss",), ("optimum",), ("innovation",)])
@pytest.mark.parametrize(("every", "buffered"), [(1, 2**16), (3, 28)])
def test_epochs_are_those_of_the_plain_rule(monkeypatch, stop, every, buffered):
    monkeypatch.setattr(counted, "_BUFFER_COUNTS", buffered)
    model, point = Ladder(stop=stop, class_shares=True), {"rate": 0.35, "M": 12}
    constants = {"quorum": [6, 4, 3, 2], "settled": [12, 7, 5, 4]}
    batch = model.batch(point, constants, 5, np.arange(4))
    parts = [blank_traces(model, point, 4, samples // every) for samples in (90, 210)]
    batch.advance(89, parts[0], record_every=every, final=False)
    batch.advance(299, parts[1], record_every=every)
    traces = {name: np.hstack([part[name] for part in parts]) for name in parts[0]}
    results = batch.results()
    assert results["losses"].any() or stop in (("optimum",), ("innovation",))
    assert results["stopped"].any() == bool(stop)
    for run in range(4):
        states = model._states(point, 5, run)
        history = np.array([next(states) for _ in range(300)])
        visits = reference.visits(history.tolist(), constants["quorum"], stop)
        sums = reference.epoch_sums(history.tolist(), visits, constants["settled"], fitness=FITNESS)
        assert results["last_generation"][run] == visits[-1].end
        for n, expected in enumerate(sums):
            first = expected.first_visit
            outcome = Outcome[first.outcome.upper()] if first else Outcome.NEVER_ENTERED
            assert results["outcome"][run, n] == outcome
            assert results["duration"][run, n] == (first.end - first.start if first else -1)
            assert results["steady_exposure"][run, n] == expected.steady_exposure
            assert results["losses"][run, n] == len(expected.drops)
            assert results["level"][run, n] == pytest.approx(expected.level, nan_ok=True)
        alive = np.where(np.arange(300) <= visits[-1].end, 1, np.nan)
        expected = {
            "mean_fitness": history @ FITNESS / 12 * alive,
            "best_fitness": np.where(history > 0, FITNESS, -np.inf).max(axis=1) * alive,
            "top": history[:, -1] * alive,
            "class_share": history / 12 * alive[:, None],
        }
        for name, values in expected.items():
            np.testing.assert_allclose(traces[name][run], values[::every], rtol=1e-6, atol=1e-7)


def test_counts_bring_every_analysis_plot_and_the_report(tmp_path):
    grid = {"rate": [0.2, 0.25, 0.35, 0.5], "M": [8, 10]}
    tree = epochal.run(
        ladder(grid=grid, horizon=40, quorum=0.2, generations=400), tmp_path / "s.zarr"
    )
    np.testing.assert_array_equal(tree["fitness/class_fitness"][0, 0], FITNESS)
    top = tree["threshold"].sel(epoch=3)
    assert ((top["critical_q"] > 0.2) & (top["critical_q"] < 0.5)).all()
    predicted = r"paper|refined|linear"
    for group in tree.children.values():
        assert all(v.isnull().all() for k, v in group.data_vars.items() if re.search(predicted, k))
    assert "No theory describes this GA" in (tmp_path / "s.html").read_text(encoding="utf-8")
    at_one_point = (plot.staircases, plot.fitness_histogram, plot.levels, plot.loss_times)
    for function in (*at_one_point, plot.threshold_map, plot.critical_q, plot.success_rate):
        selection = tree.sel(rate=0.25, M=10) if function in at_one_point else tree
        ax = function(selection, Figure().gca())
        assert ax.has_data()
        legend = " ".join(text.get_text() for text in ax.get_legend().get_texts())
        assert not re.search(r"paper|refined|\(\d|blocks", legend + ax.get_ylabel())


def test_the_pilot_finds_the_top_class_of_a_model_without_a_mutation_axis(tmp_path):
    """At large M, a class of weight 2 that keeps 80% of its children holds 60% of a population."""

    @epochal.register_model
    class Peak(epochal.CountModel):
        name = "peak"
        axes = (Axis("size", "population size", int, 1, 10**6),)

        def population_size(self, point):
            return point["size"]

        def class_fitness(self, point):
            return [1, 2]

        def start(self, point, rng):
            return 50

        def step(self, fit, point, rng):
            return rng.binomial(point["size"], 0.8 * 2 * fit / (point["size"] + fit))

        def count(self, fit, point):
            return [point["size"] - fit, fit]

    tree = epochal.run(ladder(model="peak", grid={"size": 10_000}), tmp_path / "s.zarr")
    assert tree["epochs/settled"].sel(epoch=1).item() == pytest.approx(6000, rel=0.02)
    assert tree["fitness/level"].sel(epoch=1).item() == pytest.approx(1.6, abs=0.005)
    assert "threshold" not in tree.children


def variant(**members):
    epochal.register_model(type("Variant", (Ladder,), {"__module__": __name__, **members}))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"start": lambda *_: None}, "at rate = 0.2, M = 12: start returned None"),
        ({"step": lambda *_: None}, "step returned None"),
        ({"count": lambda *_: [6.0, 6.0]}, "list of integers, such as np.bincount"),
        ({"count": lambda *_: 12}, "list of integers"),
        ({"count": lambda *_: [1] * 12}, "12 counts, and class_fitness has 4 classes"),
        ({"count": lambda *_: [5, 5]}, "sum to the population size, 12"),
        ({"count": lambda *_: [13, -1]}, "0 or more"),
        ({"class_fitness": lambda *_: [0, 1, 1, 2]}, "each above the one before"),
        ({"class_fitness": lambda *_: [0, 1, 2, np.inf]}, "class_fitness returned"),
        ({"class_fitness": lambda *_: 4}, "class_fitness returned 4"),
        ({"observe": lambda *_: {"other": 1}}, r"keys of observed, \['top'\]"),
        ({"observe": lambda *_: {"top": np.ones(2)}}, "each value must be one number"),
        ({"observed": {"level": "a level"}}, "level, but that name is taken"),
        ({"observed": {"M": "a size"}}, "M, but that name is taken"),
        ({"observed": {"a/b": "a ratio"}}, "use letters"),
        ({"observed": ["top"]}, "observed must name"),
    ],
)
def test_a_fault_of_the_author_is_named_before_anything_is_written(tmp_path, members, message):
    variant(**members)
    with pytest.raises(InputError, match=message):
        epochal.run(ladder(), tmp_path / "s.zarr")
    assert not list(tmp_path.iterdir())


def test_a_model_without_a_population_size_is_told_how_to_give_one(tmp_path):
    variant(axes=Ladder.axes[:1])
    with pytest.raises(InputError, match=r"no axis M\. Add one, or define population_size"):
        epochal.run(ladder(grid={"rate": 0.1}), tmp_path / "s.zarr")


def test_a_store_refuses_an_edited_step(tmp_path):
    epochal.run(ladder(quorum=0.2, replicates=1), tmp_path / "s.zarr", report=False)
    variant(step=lambda self, counts, point, rng: counts)
    with pytest.raises(InputError, match="source of ladder"):
        epochal.run(ladder(quorum=0.2, replicates=2), tmp_path / "s.zarr")


@pytest.mark.parametrize("first", [{}, {"pull": 0.5}])
def test_an_option_has_its_usual_value_in_the_point_and_a_store_gains_others(tmp_path, first):
    @epochal.register_model
    class Pulled(Ladder):
        name = "pulled"
        axes = (*Ladder.axes, epochal.Option("pull", "share of the rate", float, 0, 1, usual=0.5))

        def step(self, counts, point, rng):
            return super().step(counts, {**point, "rate": point["rate"] * point["pull"]}, rng)

    def run(name, **options):
        sweep = ladder(model="pulled", generations=30, quorum=0.2)
        return epochal.run(sweep | {"grid": sweep["grid"] | options}, tmp_path / name)

    assert "pull" not in run("grown.zarr", **first)["traces"].dims
    assert "pull = 0.5" in epochal.methods(tmp_path / "grown.zarr")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Pulled, "axes", (*Ladder.axes, replace(Pulled.axes[-1], usual=1.0)))
        with pytest.raises(InputError, match=r"pull is 0\.5 there and 1(\.0)? here"):
            run("grown.zarr")
    grown, fresh = (run(name, pull=[0.5, 1]) for name in ("grown.zarr", "fresh.zarr"))
    for group in ("traces", "durations"):
        xr.testing.assert_equal(grown[group].to_dataset(), fresh[group].to_dataset())
    assert epochal.replay(tmp_path / "grown.zarr", rate=0.2, pull=0.5).sizes["generation"] == 31


def test_keeps_best_is_asked_at_whole_points(tmp_path):
    @epochal.register_model
    class Kept(Ladder):
        name = "kept"

        def keeps_best(self, point):
            return point["rate"] == 0

    sweep = ladder(model="kept", quorum=0.2, grid={"rate": [0, 0.2, 0.4], "M": 12})
    epochal.run(sweep, tmp_path / "s.zarr")
    page = (tmp_path / "s.html").read_text(encoding="utf-8")
    assert "At 1 point the best individual always survives" in page


@pytest.mark.parametrize(
    "path", ["own/rate", "own/epoch", "own/runs", "own/x_low", "optimum/new", "traces/new"]
)
def test_an_analysis_cannot_take_a_name_that_is_in_use(tmp_path, path):
    class Own(epochal.Analysis):
        group = path.split("/")[0]
        variables = (epochal.Quantity("x", "x"), epochal.Statistic(path.split("/")[1], "y"))

        def result(self):
            raise AssertionError("no run is made")

    @epochal.register_model
    class Watched(Ladder):
        name = "watched"
        analyses = (Own,)

    with pytest.raises(InputError, match=f"gives {path.removesuffix('/new')}, but that name is"):
        epochal.run(ladder(model="watched", quorum=0.2), tmp_path / "s.zarr")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"result": lambda self: {}}, "must give x with its lower and upper limit"),
        ({"result": lambda self: {"x": np.zeros(3)}}, r"each over \(point\)"),
        ({"result": lambda self: {"x": np.zeros((3, 2, 4))}}, r"each over \(point\)"),
        ({"reads": "first_hit"}, r'must be \("first_hit",\)'),
        ({"add": lambda self, runs: runs["first_hit"].fill(0)}, "read-only"),
    ],
)
def test_a_fault_in_an_analysis_is_named(tmp_path, members, message):
    usual = {"group": "own", "reads": ("first_hit",), "variables": (epochal.Quantity("x", "x"),)}

    @epochal.register_model
    class Watched(Ladder):
        name = "watched"
        analyses = (type("Own", (epochal.Analysis,), usual | members),)

    with pytest.raises(ValueError, match=message):
        epochal.run(ladder(model="watched", quorum=0.2), tmp_path / "s.zarr")


def test_a_store_of_the_built_in_ga_gains_an_analysis(tmp_path):
    class Found(epochal.Analysis):
        group, reads, variables = "own", ("first_hit",), (epochal.Statistic("hits", "hits"),)
        hits = 0

        def add(self, runs):
            self.hits += np.isfinite(runs["first_hit"]).sum(axis=0)

        def result(self):
            return {"hits": self.hits}

    sweep = {"replicates": 20, "generations": 9, "grid": {"N": 3, "K": 3, "q": 0.05, "M": 20}}
    rate = epochal.run(sweep, tmp_path / "s.zarr")["optimum/success_rate"].item()
    epochal.register_model(type("Mine", (epochal.RoyalRoadModel,), {"analyses": (Found,)}))
    assert 0 < epochal.run(sweep, tmp_path / "s.zarr")["own/hits"].item() == round(20 * rate)

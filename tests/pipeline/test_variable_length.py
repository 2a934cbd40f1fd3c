"""The variable-length model in the pipeline, and its exact dynamics as a dataset.

Comparisons at 5.5 standard errors raise a false alarm in about 4 of 10^8. There are about 2,000.
"""

import doctest
import tomllib

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import epochal
from epochal.pipeline.analysis.statistics.means import RunningMean
from epochal.pipeline.report.chart import Chart
from epochal.pipeline.sweeps.sweep import parse_sweep
from epochal.pipeline.sweeps.toml import as_toml
from epochal.pipeline.variable_length import dynamics

SWEEP = {
    "model": "variable-length",
    "seed": 1,
    "replicates": 20,
    "generations": 12,
    "max_length": 3,
    "initial": {"0": 0.3, "11": 0.3, "101": 0.4},
    "grid": {"M": 10, "p_c": 1},
}
ONLY = {"M": 0, "p_c": 0, "p_m": 0, "operator": 0}


def assert_near(data, name, expected):
    value, low, high = (data[name + end] for end in ("", "_low", "_high"))
    error = np.maximum(high - value, value - low) / 1.96
    assert (abs(value - expected) <= 5.5 * error + 1e-12).all()


def report_of(tree, sweep):
    sweep = parse_sweep(sweep)
    return sweep.model.report(tree, sweep.points)


FLAT = SWEEP | {
    "replicates": 2000,
    "grid": {"M": [10, 50], "p_c": 0.7, "p_m": [0, 0.02], "operator": ["one-point", "uniform"]},
}


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    return epochal.run(FLAT, tmp_path_factory.mktemp("flat") / "flat.zarr")


def test_means_are_those_of_the_traces(flat):
    traces, means = flat["traces"], flat["trajectories"]
    assert traces["schema"].size == 14
    assert_allclose(traces["proportion"].sum("schema"), 1, atol=1e-6)
    for name in ("proportion", "length_share", "mean_fitness"):
        assert_allclose(means[name], traces[name].mean("replicate"), atol=1e-7)
    runs = traces["proportion"].isel(ONLY).sel(schema="1", generation=5).values
    # Student's interval, with the allowances for skew and for runs too rare to have been seen.
    low, high = stats.ttest_1samp(runs, 0).confidence_interval()
    found = means.to_dataset().isel(ONLY).sel(schema="1", generation=5)
    assert found["proportion_low"] < low < high < found["proportion_high"]
    assert found["proportion_high"] - found["proportion_low"] < 1.03 * (high - low)


def test_measurements_match_their_predictions(flat):
    first = flat["trajectories"].to_dataset().sel(generation=[0, 1])
    common = first["exact_proportion"] > 0.01
    assert_near(first.where(common, 0), "proportion", first["exact_proportion"].where(common, 0))
    bias = flat["bias"].to_dataset()
    assert_near(bias, "bias", bias["predicted_bias"])
    assert_near(bias, "length_diversity", bias["predicted_length_diversity"])
    assert (bias["bias_high"].sel(M=10, p_m=0, generation=6) < 0).all()
    mixing = flat["mixing"].to_dataset()
    assert_near(mixing.sel(locus=[1, 2]), "rate", mixing["finite_rate"].sel(locus=[1, 2]))
    assert_allclose(mixing["exact_rate"].isel(ONLY), [1 - 0.7 / 2, 1 - 0.7 * 0.7 / 3, np.nan])
    assert mixing["rate"].sel(locus=3).isnull().all()


def test_intervals_cover_the_exact_expectations_95_times_in_100():
    """Over 400 independent points. A true coverage of 93% to 95% fails about 1 time in 10^4."""
    grid = {"M": 20, "p_c": {"from": 0.3, "to": 1, "count": 400}}
    sweep = parse_sweep(SWEEP | {"replicates": 150, "generations": 6, "grid": grid})
    covered = []
    for point in sweep.points:
        batch, summary = (
            sweep.model.batch(point, {}, 1, np.arange(150)),
            sweep.model.summary(point, 1),
        )
        traces = batch.empty_traces(7)
        batch.advance(6, traces)
        summary.add({name: v.astype(float) for name, v in (traces | batch.results()).items()})
        found = summary.result()
        covered.append(
            [
                found[f"{name}_low"][at] <= found[formula][at] <= found[f"{name}_high"][at]
                for name, formula, at in [
                    ("mixing/rate", "mixing/finite_rate", 0),
                    ("mixing/rate", "mixing/finite_rate", 1),
                    ("bias/bias", "bias/predicted_bias", 6),
                ]
            ]
        )
    coverage = np.mean(covered, axis=0)
    assert np.all((coverage > 0.875) & (coverage < 0.995))


def test_distance_to_the_fixed_point(flat):
    found = flat["convergence"].to_dataset().isel(ONLY)
    assert found["fixed_point"].sel(schema="1") == pytest.approx(0.3 * 0.7)
    gaps = flat["traces"]["proportion"].isel(ONLY) - found["fixed_point"]
    by_run = np.sqrt((gaps**2).sum("schema")).mean("replicate")
    assert_allclose(found["run_distance"], by_run, atol=1e-6)
    of_mean = np.sqrt((gaps.mean("replicate") ** 2).sum("schema"))
    assert_allclose(found["distance"], of_mean, atol=1e-6)
    assert (found["exact_distance"].diff("generation") < 0).all()


def test_the_code_under_each_chart_runs(flat):
    page = report_of(flat, FLAT)
    sections = [*page.sections, *next(iter(page.picker.points.values()))]
    elements = [each for section in sections for each in section.elements]
    assert sum(isinstance(each, Chart) for each in elements) == 10
    for element in elements:
        scope = {"tree": flat}
        exec(element.code, scope)
        assert scope["data"].data_vars


def test_a_grown_store_equals_a_fresh_one_and_opens_in_plain_xarray(tmp_path):
    sweep = SWEEP | {"fitness": {"1#": 1.5, "*1": 0.5}, "record_every": 3}
    larger = sweep | {
        "replicates": 30,
        "generations": 21,
        "grid": {"M": [7, 10], "p_c": 1, "operator": ["uniform", "one-point"]},
    }
    epochal.run(sweep, tmp_path / "grown.zarr")
    grown, fresh = (epochal.run(larger, tmp_path / f"{n}.zarr") for n in ("grown", "fresh"))
    for group in fresh.children:
        xr.testing.assert_allclose(grown[group].to_dataset(), fresh[group].to_dataset())
    assert_array_equal(grown["traces"]["proportion"], fresh["traces"]["proportion"])
    assert grown["mixing"]["exact_rate"].isnull().all()
    plain = xr.open_datatree(tmp_path / "grown.zarr", engine="zarr")
    assert plain["traces"]["schema"].values[:3].tolist() == ["0", "1", "00"]
    again = epochal.replay(tmp_path / "grown.zarr", 3, M=7, operator="uniform")
    assert again.sizes["generation"] == 22

    reordered = larger | {"fitness": {"*1": 0.5, "1#": 1.5}}
    with pytest.raises(epochal.InputError, match="fitness"):
        epochal.run(reordered, tmp_path / "grown.zarr")


def test_runs_without_fitness_stop_and_are_reported(tmp_path):
    sweep = SWEEP | {
        "initial": {"1": 1},
        "fitness": {"0": 0},
        "grid": {"M": 2, "p_c": 0, "p_m": [0.3, 1]},
    }
    tree = epochal.run(sweep, tmp_path / "lethal.zarr")
    means, last = tree["trajectories"], tree["runs"]["last_generation"]
    assert (means["samples"] == (last >= means["generation"]).sum("replicate")).all()
    assert means["stopped"].sel(p_m=1) == 20
    assert means["mean_fitness"].sel(p_m=1, generation=slice(2, None)).isnull().all()
    assert "ended early" in (tmp_path / "lethal.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "change",
    [
        {"replicates": 1},
        {"generations": 0},
        {"generations": 300, "grid": {"M": [1, 3], "p_c": [0, 1], "p_m": [0, 1]}},
        {"initial": {"01": 1}, "schemata": "#"},
        {"max_length": 9, "fitness": {"#": 2}},
    ],
)
def test_edge_cases_get_a_report(tmp_path, change):
    tree = epochal.run(SWEEP | change, tmp_path / "edge.zarr")
    assert tree["bias"]["predicted_bias"].notnull().all()
    assert (tmp_path / "edge.html").read_text(encoding="utf-8").rstrip().endswith("</html>")


def test_long_strings_are_exact_where_few_loci_matter(tmp_path):
    late = "*" * 599 + "1"
    sweep = SWEEP | {
        "max_length": 1024,
        "initial": {"0" * 600: 0.5, "1" * 1024: 0.5},
        "schemata": [late, "1" * 1024],
    }
    tree = epochal.run(sweep, tmp_path / "long.zarr")
    exact = tree["trajectories"]["exact_proportion"].isel(ONLY)
    assert_allclose(exact.sel(schema=late), (1 - (600 / 601) ** np.arange(13)) / 4, atol=1e-12)
    assert exact.isel(schema=1).isnull().all()
    assert tree["traces"]["length"].values.tolist() == [600, 1024]
    assert "no exact trajectory" in (tmp_path / "long.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("initial", "M", "counts"),
    [
        ({"0": 0.55, "1": 0.26, "11": 0.19}, 10, [5, 3, 2]),
        ({"11": 0.5, "0": 0.5}, 3, [2, 1]),
        ({"0": 0.333333, "1": 0.333333, "00": 0.333333}, 9_999_999, [3_333_333] * 3),
        ({"0": 0.35, "1": 0.05, "00": 0.6}, 10, [4, 0, 6]),
    ],
)
def test_largest_remainder(initial, M, counts):
    assert list(parse_sweep(SWEEP | {"initial": initial}).model.counts(M).values()) == counts


def test_the_stored_sweep_reads_back():
    sweep = parse_sweep(SWEEP | {"fitness": {"1#": 2, "0": 0.5}, "schemata": ["1#"]})
    assert parse_sweep(tomllib.loads(as_toml(sweep.table()))) == sweep


def test_running_means_ignore_batching_and_allow_for_unseen_strings():
    values = np.random.default_rng(1).normal(1e6, 1, (50, 6, 2))
    values[:20, 4:] = np.nan
    mean = RunningMean(2)
    for batch in (values[:20, :4], values[20:21], values[21:]):
        mean.add(batch)
    assert_allclose(mean.value, np.nanmean(values, axis=0), rtol=1e-14)
    assert_allclose(mean.error, stats.sem(values, nan_policy="omit"), rtol=1e-8)
    unseen = RunningMean()
    unseen.add(np.zeros((100, 2)))
    assert_allclose(
        unseen.estimate(0, 1, [0, 1]).high, [0, stats.binomtest(0, 100).proportion_ci().high]
    )


BAD_MODELS = [
    ({"initial": {"0": 0.5, "1111": 0.5}}, "'1111', of length 4, but max_length is 3"),
    ({"initial": {"0": 0.5, "11": 0.4}}, "sum to 0.9"),
    ({"initial": {"0": 1.5, "11": -0.5}}, "not negative"),
    ({"initial": {"1*": 1}}, "0s and 1s"),
    ({"initial": {"1": "1"}}, "without quotes"),
    ({"initial": ["0", "1"]}, "must be a table"),
    ({"fitness": {"11#": -1}}, "fitness of '11#' is -1"),
    ({"fitness": {"11#": float("nan")}}, "finite"),
    ({"fitness": {"11#": 1e200}}, r"1e\+100"),
    ({"fitness": {"#": 0}}, "fitness 0"),
    ({"fitness": {"1111#": 2}}, "fitness has '1111'"),
    ({"fitness": 2}, "must be a table"),
    ({"schemata": ["1#1"]}, "no string or schema"),
    ({"schemata": [10]}, "in quotes"),
    ({"schemata": []}, "empty"),
    ({"max_length": 1025}, "1 to 1,024"),
]


@pytest.mark.parametrize(("change", "message"), BAD_MODELS)
def test_bad_input_is_refused_in_sweeps_and_calls(change, message):
    with pytest.raises(epochal.InputError, match=message):
        parse_sweep(SWEEP | change)
    arguments = {"max_length": 3, "initial": SWEEP["initial"], "p_c": 1, "generations": 2}
    with pytest.raises(epochal.InputError, match=message):
        epochal.variable_length_dynamics(**arguments | change)


def test_a_population_that_rounds_to_no_fitness_is_refused():
    with pytest.raises(epochal.InputError, match="at M = 10"):
        parse_sweep(SWEEP | {"initial": {"0": 0.99, "1": 0.01}, "fitness": {"0": 0}})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"max_length": 21}, "up to 20"),
        ({"max_length": 15, "operator": "uniform"}, "up to 14"),
        ({"max_length": 20, "generations": 1000}, "GiB"),
        ({"p_m": 2}, "p_m is 2"),
        ({"operator": "unifrom"}, "Did you mean uniform"),
        ({"generations": -1}, "generations is -1"),
    ],
)
def test_dynamics_beyond_its_limits(change, message):
    arguments = {"max_length": 3, "initial": {"1": 1}, "p_c": 1, "generations": 2}
    with pytest.raises(epochal.InputError, match=message):
        epochal.variable_length_dynamics(**arguments | change)


def test_dynamics_matches_every_reference_case(reference):
    for case in reference("variable-length")["cases"]:
        found = epochal.variable_length_dynamics(
            **{key: case[key] for key in ("max_length", "initial", "fitness", "p_c", "p_m")},
            operator=case["crossover"],
            generations=max(map(int, case["generations"])),
        )["proportion"]
        assert found.dims == ("generation", "string")
        for generation, shares in case["generations"].items():
            selected = found.sel(generation=int(generation), string=list(shares))
            assert_allclose(selected, list(shares.values()), rtol=0, atol=1e-12)


def test_dynamics_of_schemata_and_of_two_million_strings():
    arguments = {
        "max_length": 20,
        "initial": {"0" * 20: 0.5, "1" * 12: 0.5},
        "fitness": {"1#": 2},
        "p_c": 1 / 3,
        "p_m": 0.01,
        "generations": 2,
        "record_every": 2,
    }
    strings = epochal.variable_length_dynamics(**arguments)
    schemata = epochal.variable_length_dynamics(**arguments, schemata=["1" + "*" * 19, "1" * 12])
    assert strings["proportion"].shape == (2, 2**21 - 2)
    expected = [strings["proportion"][1, -(2**19) :].sum(), strings["proportion"][1, 2**13 - 3]]
    assert strings["string"][2**13 - 3] == "1" * 12
    assert_allclose(schemata["proportion"].sel(generation=2), expected, rtol=0, atol=1e-12)


def test_the_docstring_example():
    result = doctest.testmod(dynamics)
    assert result.attempted and not result.failed


def test_analyse_refuses_a_selection_that_cuts_the_longer_runs_of_an_earlier_sweep(tmp_path):
    sweep = FLAT | {"replicates": 2, "generations": 8}
    epochal.run(sweep, tmp_path / "a.zarr", report=False)
    tree = epochal.run(
        sweep | {"generations": 4, "grid": sweep["grid"] | {"M": 7}},
        tmp_path / "a.zarr",
        report=False,
    )
    with pytest.raises(epochal.InputError, match="every generation"):
        epochal.analyse(tree.sel(generation=slice(4)))

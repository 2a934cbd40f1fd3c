"""`epochal.plot` on the selections that users make."""

import inspect

import matplotlib
import numpy as np
import pytest
import xarray as xr
from matplotlib.colors import same_color
from matplotlib.figure import Figure

import epochal
from epochal import InputError, plot

FUNCTIONS = [
    function
    for name, function in inspect.getmembers(plot, inspect.isfunction)
    if function.__module__ == plot.__name__ and not name.startswith("_")
    if name not in ("hitchhiking", "curves")  # they take a replay, and a quantity
]
POINT = {"q": 0.012, "M": 30}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("plots") / "sweep.zarr"
    grid = {"N": 5, "K": 4, "q": [0.004, 0.012, 0.03], "M": [30, 60]}
    sweep = {"seed": 2, "replicates": 40, "generations": 1500, "horizon": 500, "grid": grid}
    epochal.run(sweep, path)
    return path


@pytest.fixture(scope="module")
def tree(store):
    return epochal.open(store)


@pytest.fixture
def ax():
    return Figure().gca()


def labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def shows(ax, values):
    values = np.asarray(values).ravel()
    heights = np.concatenate([np.asarray(line.get_ydata(), float) for line in ax.lines])
    return np.isfinite(values).any() and np.isin(values[np.isfinite(values)], heights).all()


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_every_plot_draws_a_selection_of_the_tree_on_the_given_axes(tree, ax, function):
    whole = function in (plot.threshold_map, plot.critical_q)
    assert function(tree if whole else tree.sel(POINT), ax, color="magenta", lw=3) is ax
    assert ax.has_data()
    assert all([ax.get_title(), ax.get_xlabel(), ax.get_ylabel()])


def test_a_plot_of_some_replicates_shows_their_statistics(tree, ax):
    some = tree.sel(POINT).sel(replicate=range(20))
    plot.durations(some, ax)
    assert shows(ax, epochal.analyse(some)["durations/mean_duration"].sel(epoch=3))
    assert not shows(ax, some["durations/mean_duration"].sel(epoch=3))


def test_measurement_and_both_theories_are_drawn_and_told_apart(tree, ax):
    point = tree["durations"].to_dataset().sel(POINT).sel(epoch=[3, 4])
    plot.durations(point, ax)
    assert all(shows(ax, point[f"{whose}mean_duration"]) for whose in ("", "paper_", "refined_"))
    assert {label.split()[0].strip(",") for label in labels(ax)} == {"measured", "paper", "refined"}


def test_a_prediction_out_of_range_is_marked(tree, ax):
    point = tree["durations"].to_dataset().sel(POINT)
    flags = point["refined_mean_duration_in_range"]
    plot.durations(point.assign(refined_mean_duration_in_range=0 * flags), ax)
    assert [label for label in labels(ax) if "refined" in label] == [
        "refined theory, outside its range"
    ]


def test_threshold_map_has_three_contours_at_the_sweeps_horizon(tree, ax):
    plot.threshold_map(tree.sel(epoch=5), ax)
    stored = tree["threshold"].sel(epoch=5)
    assert all(shows(ax, stored[f"{whose}critical_q"]) for whose in ("", "paper_", "refined_"))


def test_selections_of_every_shape_work(tree, store, ax):
    plain = xr.open_zarr(store, group="durations").sel(POINT).squeeze()
    assert plot.survival(plain.sel(epoch=4), ax).get_title() == "Survival of epoch 4"
    assert shows(
        plot.durations(tree.sel(POINT, drop=True), Figure().gca()),
        plain["paper_mean_duration"].where(plain["visits"] > 0),
    )
    run = tree["traces"].sel(POINT).sel(replicate=7, generation=slice(100, 200))
    assert shows(plot.staircases(run, Figure().gca()), run["mean_fitness"])
    by_q = tree["destabilization"].sel(M=30, epoch=5)
    assert shows(plot.loss_times(by_q, Figure().gca()), by_q["mean_time"])
    assert shows(plot.success_rate(tree, Figure().gca(), x="M"), tree["optimum/success_rate"])
    fresh = epochal.analyse(tree.sel(POINT).isel(replicate=slice(10)))
    assert shows(plot.variances(fresh, Figure().gca()), fresh["fitness/variance"].sel(epoch=4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: plot.durations(t), r"several values of q and M.*sel\(q=0.004, M=30\)"),
        (lambda t: plot.durations(t["fitness"].sel(POINT)), r"Select from tree\['durations'\]"),
        (lambda t: plot.durations(t["durations/visits"]), "needs the whole group"),
        (lambda t: plot.durations(t.sel(q=slice(0.5, 1))), "is empty"),
        (lambda t: plot.threshold_map(t.sel(q=0.004)), "neither q nor qL"),
        (lambda t: plot.threshold_map(t, horizon=0), "horizon is 0"),
        (lambda t: plot.staircases(t.sel(POINT), runs=0), "runs is 0"),
        (lambda t: plot.success_rate(t, x="size"), "unknown parameter for x"),
        (lambda t: plot.critical_q(t, x="size"), "unknown parameter for x"),
        (lambda t: plot.curves(t, "visits"), "unknown quantity with limits"),
        (lambda t: plot.critical_q(t, colour="red"), "does not take this style.*colour"),
        (lambda t: plot.critical_q(t, theory="mine"), "unknown theory"),
    ],
)
def test_bad_selections_say_what_to_do(tree, call, message):
    with pytest.raises(InputError, match=message):
        call(tree)


def test_each_epoch_s_threshold_is_taken_from_the_runs_that_start_in_it(tmp_path):
    grid = {"N": 4, "K": 4, "q": np.geomspace(0.003, 0.1, 9), "M": 20, "start_epoch": [3, 4]}
    sweep = {"replicates": 40, "generations": 500, "horizon": 100, "stop": ["loss"], "grid": grid}
    tree = epochal.run(sweep, tmp_path / "s.zarr", report=False)
    found = tree["threshold/critical_q"].squeeze()
    expected = [found.sel(start_epoch=n, epoch=n).item() for n in (3, 4)]
    assert expected[0] > expected[1]
    ax = epochal.plot.critical_q(tree)
    drawn = [line.get_ydata() for line in ax.lines]
    drawn += [dots.get_offsets()[:, 1] for dots in ax.collections]
    assert any(np.isin(expected, values).all() for values in drawn)


def test_style_keywords_reach_the_measurements_alone(tree, ax):
    point = tree["durations"].to_dataset().sel(POINT).sel(epoch=[3, 4])
    plot.durations(point, ax, c="red", marker="^", ms=9, label="$M = 30$")
    (markers,) = (line for line in ax.lines if str(line.get_marker()) == "^")
    np.testing.assert_array_equal(markers.get_ydata(), point["mean_duration"].squeeze())
    assert same_color(markers.get_color(), "red") and markers.get_markersize() == 9
    theory = [
        line for line in ax.lines if np.isin(line.get_ydata(), point["paper_mean_duration"]).all()
    ]
    assert theory and not any(same_color(line.get_color(), "red") for line in theory)
    assert "$M = 30$" in labels(ax)


def test_plots_share_axes_and_a_legend_with_other_plots(tree, ax):
    for M in (30, 60):
        plot.durations(tree.sel(q=0.012, M=M, epoch=[M // 15]), ax, label=str(M), theory="none")
    assert labels(ax) == ["30", "60"] and ax.get_xlim()[0] < 2 < 4 < ax.get_xlim()[1]
    assert len({matplotlib.colors.to_hex(line.get_color()) for line in ax.lines}) == 2
    ax.plot([9], [1], label="mine")
    assert ax.get_xlim()[1] > 9
    ax.legend()
    assert sorted(labels(ax)) == ["30", "60", "mine"]


def test_plots_follow_rcparams_and_leave_later_maths_alone(tree):
    settings = {"font.size": 15, "lines.linewidth": 4, "axes.prop_cycle": "cycler(color='m')"}
    with matplotlib.rc_context(settings):
        ax = plot.success_rate(tree.sel(M=30), Figure().gca())
    texts = [ax.xaxis.label, *ax.get_xticklabels(), *ax.get_legend().get_texts()]
    assert {text.get_fontsize() for text in texts} == {15}
    assert ax.lines[0].get_linewidth() == 4 and same_color(ax.lines[0].get_color(), "m")
    ax.set_ylabel(r"$\nope$")
    with pytest.raises(ValueError, match="nope"):  # so it was read as maths
        ax.figure.draw_without_rendering()


def test_any_axis_goes_on_x_with_a_curve_for_each_value_of_another(tree, ax):
    times = tree["destabilization/mean_time"].sel(epoch=5).squeeze()
    plot.loss_times(tree.sel(epoch=5), ax, x="qL", theory="none", cmap="gray")
    assert np.ptp([line.get_color()[0] for line in ax.lines]) > 0.5
    assert labels(ax) == ["M = 30", "M = 60"]
    drawn = [line.get_xydata() for line in ax.lines]
    for M in (30, 60):
        curve = times.sel(M=M).dropna("q")
        expected = np.transpose([curve["qL"], curve])
        assert any(np.array_equal(xy[~np.isnan(xy[:, 1])], expected) for xy in drawn)


def test_thresholds_that_were_asked_for_are_drawn_along_any_axis(tmp_path):
    grid = {"N": 4, "K": 4, "M": [20, 40], "crossover": [0, 1]}
    found = epochal.critical_q(**grid, epoch=4, horizon=100, rtol=0.2, store=tmp_path / "s.zarr")
    for source in (found, epochal.open(tmp_path / "s.zarr").sel(epoch=4)):
        ax = plot.critical_q(source, Figure().gca(), x="M", theory="none")
        assert labels(ax) == ["crossover = 0", "crossover = 1"]
        assert shows(ax, found["critical_q"]) and ax.get_xlabel() == "population size, M"
    ratio = epochal.compare(found.sel(M=40), found.sel(M=20), "critical_q")
    assert shows(plot.curves(ratio, "ratio", Figure().gca()), ratio["ratio"])


def test_completion_offers_the_plots_alone():
    others = ["Style", "curves", "hitchhiking"]
    assert dir(plot) == sorted([function.__name__ for function in FUNCTIONS] + others)

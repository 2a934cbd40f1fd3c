"""The report and the plots of GAs with text axes, real fitness and little or no theory."""

import inspect
import json
import re

import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from matplotlib.figure import Figure

import epochal
from epochal import plot
from epochal.pipeline.report.chart import Chart
from epochal.pipeline.report.page import Table
from epochal.pipeline.report.render.scene import compose
from epochal.pipeline.sweeps.sweep import parse_sweep

SWEEPS = {
    "text": {
        "grid": {"N": 4, "K": 2, "q": 0.03, "M": 12}
        | {"selection": ["proportional", "rank"], "landscape": ["royal-road", "trap"]}
    },
    "formula": {
        "fitness": "(1 - s) ** (N - n)",
        "horizon": 50,
        "grid": {"N": 4, "K": 1, "s": [0.3, 0.9], "q": [0.02, 0.1, 0.3], "M": [10, 20]},
    },
}


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    folder = tmp_path_factory.mktemp("family")
    common = {"replicates": 10, "generations": 300}
    return {name: epochal.run(common | SWEEPS[name], folder / f"{name}.zarr") for name in SWEEPS}


def page_at(tree, **where):
    runs = tree["durations/runs"]
    point = {dim: runs[dim].values[0] for dim in runs.dims} | where
    page = parse_sweep(json.loads(tree.attrs["sweep"])).model.report(tree, [point])
    (sections,) = page.picker.points.values()
    return page, [element for section in sections for element in section.elements]


def words(elements):
    """The legends, axis labels and headers that a reader would see."""
    scenes = [compose(each) for each in elements if isinstance(each, Chart)]
    seen = [label for scene in scenes if scene for label in scene.legend]
    seen += [f"{each.x_label} {each.y_label}" for each in elements if isinstance(each, Chart)]
    return " ".join([*seen, *(" ".join(e.headers) for e in elements if isinstance(e, Table))])


@pytest.mark.parametrize(
    ("name", "where", "cause"),
    [
        ("text", {"landscape": "trap"}, "landscape"),
        ("text", {"landscape": "trap", "selection": "rank"}, "landscape"),
    ],
)
def test_a_point_without_theory_shows_the_reason_and_no_prediction(trees, name, where, cause):
    page, elements = page_at(trees[name], **where)
    assert not re.search(r"paper|refined|ratio\b|\(\d\.\d|orders", words(elements))
    reason = elements[0].text
    assert "no prediction" in reason and cause in reason
    assert any(reason in [finding.text, *finding.details] for finding in page.notes)


def test_the_plain_point_of_the_same_store_keeps_its_predictions(trees):
    assert "paper (7.11)" in words(page_at(trees["text"])[1])


def test_real_fitness_is_not_counted_in_blocks(trees):
    _, elements = page_at(trees["formula"])
    assert "blocks" not in words(elements)
    levels = next(each for each in elements if isinstance(each, Table))
    assert levels.headers[:2] == ("epoch", "top fitness")
    assert [float(row[1]) for row in levels.rows] == pytest.approx(
        [0.7 ** (4 - r[0]) for r in levels.rows]
    )


@pytest.mark.parametrize("name", SWEEPS)
def test_the_code_under_the_overview_runs(trees, name):
    page, _ = page_at(trees[name])
    shown = {each.title.partition(",")[0]: each for each in page.find(Chart) + page.find(Table)}
    assert len(shown) >= 3
    for element in shown.values():
        scope = {"tree": trees[name], "np": np, "xr": xr, "epochal": epochal}
        exec(element.code, scope)
        pyplot.close("all")
        assert scope["data"].data_vars


def test_a_ga_with_only_the_refined_theory_is_compared_with_it(trees):
    page, _ = page_at(trees["formula"])
    assert "refined theory" in words(page.sections[0].elements)
    assert [each.text.split()[1] for each in page.findings if " theory " in each.text] == [
        "refined"
    ]


def test_a_text_axis_is_drawn_by_its_names(trees):
    line = trees["text"].sel(landscape="royal-road")
    for function in (plot.expected_evaluations, plot.loss_times):
        ax = function(line, Figure().gca())
        assert [text.get_text() for text in ax.get_xticklabels()] == ["proportional", "rank"]


def test_several_curves_along_a_text_axis_have_their_predictions(trees):
    levels = trees["text"]["fitness"].to_dataset().sel(landscape="royal-road", epoch=[3, 4])
    ax = plot.curves(levels, "level", Figure().gca(), x="selection", theory="refined")
    drawn = {y for line in ax.lines for y in np.asarray(line.get_ydata(), float)}
    assert set(levels["refined_level"].values.ravel()) <= drawn


def test_an_elite_is_not_told_to_look_for_losses(tmp_path):
    grid = {"N": 3, "K": 1, "q": [0.1, 0.3], "M": 6, "elite": 1}
    tree = epochal.run({"replicates": 3, "generations": 2000, "grid": grid}, tmp_path / "s.zarr")
    page, _ = page_at(tree)
    text = " ".join(finding.text for finding in [*page.findings, *page.notes])
    assert "At 2 points the best individual always survives" in text
    assert not re.search("loss_time|error threshold is|outside the grid", text)


def test_every_plot_draws_a_ga_without_theory(trees):
    tree = trees["formula"].sel(s=0.3)
    for name, function in inspect.getmembers(plot, inspect.isfunction):
        if function.__module__ == plot.__name__ and not re.match("_|hitchhiking|curves", name):
            whole = function in (plot.threshold_map, plot.critical_q)
            ax = function(tree if whole else tree.sel(q=0.1, M=10), Figure().gca())
            assert ax.has_data() == (function is not plot.agreement), name


@pytest.mark.parametrize(("name", "where"), [("text", {"selection": "rank"}), ("formula", {})])
def test_another_ga_shows_the_refined_theory_and_none_of_the_papers(trees, name, where):
    _, elements = page_at(trees[name], **where)
    assert "refined theory" in words(elements)
    assert not re.search(r"paper|\(\d\.\d|orders", words(elements))
    assert "only the refined theory" in elements[0].text


def test_agreement_shows_points_that_only_the_refined_theory_predicts(trees):
    ax = plot.agreement(trees["formula"]["destabilization"], ax=Figure().gca())
    labels = " ".join(text.get_text() for text in ax.get_legend().get_texts())
    assert "refined theory" in labels and "paper" not in labels

"""Charts and tables of a summary group that no code knows by name."""

import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from matplotlib.figure import Figure

import epochal
from epochal.pipeline.report.chart import Band, Chart, Points
from epochal.pipeline.report.page import Page, Table, Text
from epochal.pipeline.report.quantities import quantity_sections
from epochal.pipeline.report.render.html import render

from ..snippets import check_chart, check_table

NAN, INF = np.nan, np.inf


def with_limits(name, dims, values, **attrs):
    values = np.asarray(values, float)
    ends = {f"{name}_low": (dims, 0.9 * values), f"{name}_high": (dims, 1.2 * values)}
    return {name: (dims, values, attrs), **ends}


def store_of(grid, variables, **coordinates):
    runs = list(grid), np.full([len(values) for values in grid.values()], 10)
    group = xr.Dataset({"runs": runs, **variables}, grid | coordinates)
    return xr.DataTree.from_dict({"mine": group})


@pytest.fixture
def tree():
    grid, dims = {"size": [10, 100, 1000], "rule": ["a", "b"]}, ("size", "rule")
    wait = np.array([[2.0, 3], [20, 30], [200, 300]])
    variables = with_limits("wait", dims, wait, long_name="wait to fix", units="generations")
    variables["wait_high"][1][2, 1] = INF
    variables["wait_is_lower_bound"] = dims, 1.0 * (wait == 300)
    variables["paper_log10_wait"] = dims, np.log10(1.5 * wait), {"long_name": "log10 of (2.3)"}
    variables["refined_wait"] = dims, 1.1 * wait
    variables["refined_wait_in_range"] = dims, 1.0 * (wait > 2)
    variables |= with_limits("gain", (*dims, "budget"), wait[..., None] + np.arange(1000))
    variables |= with_limits("flow", (*dims, "a", "b"), np.ones((3, 2, 2, 2)))
    variables |= with_limits("never", dims, NAN * wait)
    return store_of(grid, variables, budget=np.arange(1000))


def elements(tree, kind):
    (section,) = quantity_sections(tree, "mine", "Mine")
    assert section.title == "Mine"
    return [each for each in section.elements if isinstance(each, kind)]


def test_a_chart_has_the_labels_bounds_and_predictions_that_the_dataset_gives(tree):
    chart, _ = elements(tree, Chart)
    assert (chart.title, chart.x_label) == ("Wait to fix", "size")
    assert chart.y_label == "wait to fix (generations)" and chart.x_log and chart.y_log
    drawn = {}
    for layer in chart.layers:
        drawn.setdefault(layer.label, []).extend(layer.y[np.isfinite(layer.y)])
    assert drawn.pop("paper (2.3)") == pytest.approx([3, 30, 300, 4.5, 45, 450])
    assert drawn.pop("refined theory, outside its range") == pytest.approx([2.2])
    assert len(drawn.pop("refined theory")) == 6
    assert drawn == {"rule = a": [2, 20, 200], "rule = b": [3, 30], "": [300]}
    assert {layer.bound for layer in chart.layers if layer.label == ""} == {"lower"}


def test_a_table_has_a_row_for_each_entry_and_says_what_it_cuts(tree):
    waits, gains = elements(tree, Table)
    assert waits.headers == ("size", "rule", "wait (generations)", "paper", "refined")
    assert waits.rows[0] == (10, "a", "2 (1.8 to 2.4)", "3", "2.2 †")
    assert waits.rows[-1] == (1000, "b", "> 300", "450", "330")
    assert "40 of 6,000 rows" in gains.caption


def test_a_long_curve_goes_along_its_own_dimension_as_a_band(tree):
    _, chart = elements(tree, Chart)
    assert chart.x_label == "budget"
    assert [len(layer.x) for layer in chart.layers if isinstance(layer, Band)] == [300] * 6


def test_what_is_left_out_is_named(tree):
    assert [text.text.split()[0] for text in elements(tree, Text)] == ["flow"]
    grid = {"x": np.arange(20), "y": np.arange(10), "z": [0, 1]}
    large = store_of(grid, with_limits("wait", list(grid), np.ones((20, 10, 2))))
    titles = [chart.title for chart in elements(large, Chart)]
    assert titles == [f"Wait, at y = {y}" for y in (0, 3, 6, 9)]
    assert "4 of 10 slices" in elements(large, Text)[0].text


def test_one_value_gets_a_table_and_none_gets_no_section():
    one = store_of({"x": [1]}, with_limits("wait", ["x"], [5]))
    assert [each.rows for each in elements(one, object)] == [[("5 (4.5 to 6)",)]]
    none = store_of({"x": [1]}, with_limits("wait", ["x"], [NAN]))
    assert quantity_sections(none, "mine", "") == quantity_sections(one, "absent", "") == []


def test_the_code_gives_the_numbers_and_draws_the_chart(tree):
    for element in elements(tree, Chart | Table):
        scope = {"tree": tree, "epochal": epochal}
        exec(element.code, scope)
        arrays = scope["data"].variables.items()
        data = {name: a.values.ravel() * 1.0 for name, a in arrays if a.dtype.kind in "fi"}
        (check_chart if isinstance(element, Chart) else check_table)(element, data)
        if isinstance(element, Chart):
            assert scope["ax"].get_ylabel() == element.y_label
            pyplot.close(scope["ax"].figure)
    assert "Wait to fix" in render(Page("", sections=quantity_sections(tree, "mine", "Mine")))


def test_an_open_interval_is_a_bound_only_where_it_is_flagged(tree):
    unflagged = tree["mine"].to_dataset().drop_vars("wait_is_lower_bound")
    chart, _ = elements(xr.DataTree.from_dict({"mine": unflagged}), Chart)
    markers = [layer for layer in chart.layers if isinstance(layer, Points) and not layer.bound]
    assert 300 in markers[-1].y
    ax = epochal.plot.curves(tree, "wait", Figure().gca(), theory="none")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["rule = a", "rule = b"]
    assert sum(300 in line.get_ydata() for line in ax.lines) == 1

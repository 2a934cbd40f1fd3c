"""The matplotlib renderer. Any warning, such as an overflow, fails a test."""

import pickle

import matplotlib
import matplotlib.figure
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg

from epochal.pipeline.report.chart import Chart, HeatMap, Line, Points, Rules
from epochal.pipeline.report.page import Figure, Page, Section
from epochal.pipeline.report.render.figures import draw, save_figures


def laid_out(chart):
    figure = matplotlib.figure.Figure((4.8, 4), layout="constrained")
    ax = draw(chart, figure.add_subplot())
    FigureCanvasAgg(figure).draw()
    return ax


def page_of(*figures):
    return Page("title", sections=[Section("figures", figures)])


def test_the_axes_hold_the_data_in_their_own_units():
    layers = [Points([1, 10], [3, 4], [2, 1], [5, 6], label="a")]
    ax = draw(Chart("title", "q", "time", layers, x_log=True, y_limits=(0, 8)))
    pyplot.close(ax.figure)
    whiskers, markers = ax.lines
    np.testing.assert_array_equal(markers.get_xydata(), [[1, 3], [10, 4]])
    np.testing.assert_array_equal(whiskers.get_ydata(), [2, 5, np.nan, 1, 6, np.nan])
    assert (ax.get_title(), ax.get_xlabel(), ax.get_ylabel()) == ("title", "q", "time")
    assert (ax.get_xscale(), ax.get_ylim()) == ("log", (0, 8))


def test_ticks_follow_a_later_change_of_limits_and_do_not_touch():
    ax = laid_out(Chart("title", "x", "y", [Line([0, 1], [0, 1])]))
    ax.set_xlim(100_000, 180_000)
    labels = ax.get_xticklabels()
    assert labels[0].get_text() == "100,000"
    boxes = [label.get_window_extent() for label in labels]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_every_layer_is_drawn_with_its_legend_clear_of_the_plot(gallery):
    for chart in gallery:
        ax = laid_out(chart)
        marks = [layer for layer in chart.layers if not isinstance(layer, HeatMap)]
        if labels := {mark.label for mark in marks} - {""}:
            legend = ax.get_legend()
            assert {text.get_text() for text in legend.get_texts()} == labels
            box = legend.get_window_extent()
            assert box.y0 >= 0 and box.y1 <= ax.xaxis.label.get_window_extent().y0
    assert [text.get_text() for text in ax.texts] == ["Nothing was lost."]


def test_awkward_values_do_no_harm(awkward_charts):
    for chart in awkward_charts:
        ax = laid_out(chart)
        assert np.isfinite(ax.axis()).all() and len(ax.get_yticks()) > 1


def test_text_is_never_mathtext(tmp_path):
    text = r"_$\nope{$"  # mathtext would raise on it, and a legend would skip it
    layers = [
        HeatMap([0], [0], [[1]], label=text),
        Line([0, 1], [0, 1], label=text),
        Rules("x", [0], [text]),
        Rules("y", [0], [text]),
    ]
    chart = Chart(text, text, text, layers, x_names=[text], y_names=[text])
    assert laid_out(chart).get_legend().get_texts()[0].get_text() == text.replace("$", r"\$")
    empty = Chart(text, text, text, [], empty=text)
    assert len(save_figures(page_of(Figure("text", [chart, empty], title=text)), tmp_path)) == 2


def test_saved_figures_are_reproducible_and_leave_pyplot_alone(gallery, tmp_path, monkeypatch):
    page = page_of(Figure("figure-1", [gallery[2], gallery[0], gallery[4]], title="Figure 1"))
    open_figures = pyplot.get_fignums()
    first = save_figures(page, tmp_path / "first")
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")  # another day, as far as matplotlib knows
    with matplotlib.rc_context({"font.size": 30}):
        settings = dict(matplotlib.rcParams)
        second = save_figures(page, tmp_path / "second")
        assert dict(matplotlib.rcParams) == settings
    assert [path.name for path in first] == ["figure-1.png", "figure-1.pdf"]
    assert [path.read_bytes()[:4] for path in first] == [b"\x89PNG", b"%PDF"]
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]
    assert pyplot.get_fignums() == open_figures


def test_figures_may_not_share_a_file(gallery, tmp_path):
    with pytest.raises(ValueError, match="share names"):
        save_figures(page_of(Figure("a", gallery), Figure("A", gallery)), tmp_path)


def test_a_title_stays_where_the_settings_put_it():
    chart = Chart("title", "x", "y", [Line([0, 1], [0, 1]), Rules("x", [0.5], ["half"])])
    with matplotlib.rc_context({"axes.titlelocation": "left"}):
        ax = laid_out(chart)
        draw(Chart("", "x", "y", chart.layers), ax)
    assert ax.get_title("left") == "title"


def test_labels_of_rules_stand_at_their_values_where_they_fit_and_can_be_pickled():
    rules = Rules("y", [1, 1.001, 100], ["one", "too close", "hundred"])
    ax = laid_out(Chart("title", "x", "y", [Line([0, 1], [1, 100]), rules], y_log=True))
    labels = ax.child_axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == ["one", "hundred"]
    heights = [label.get_window_extent().intervaly.mean() for label in labels]
    assert heights == pytest.approx(ax.transData.transform([(0, 1), (0, 100)])[:, 1], abs=3)
    assert pickle.loads(pickle.dumps(ax.figure)).axes[0].get_title() == "title"

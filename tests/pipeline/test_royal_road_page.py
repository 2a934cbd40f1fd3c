"""The Royal Road report: its findings, its size, and the code under each chart."""

import json

import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from matplotlib.figure import Figure

import epochal
from epochal.pipeline.report.chart import Chart
from epochal.pipeline.report.page import Table
from epochal.pipeline.report.render.figures import draw
from epochal.pipeline.sweeps.sweep import parse_sweep

SWEEPS = {
    "crossover": {
        "grid": {"N": 5, "K": 4, "q": [0.004, 0.012, 0.03], "M": [20, 50], "crossover": [0, 1]}
    },
    "genome": {"stop": ["optimum"], "grid": {"L": 12, "K": [2, 4], "qL": [0, 0.1, 0.6], "M": 20}},
    "started": {
        "stop": ["loss"],
        "grid": {"N": 5, "K": 4, "q": [0.005, 0.03], "M": 30, "start_epoch": [3, 5]},
    },
    "chain": {"simulator": "class-chain", "grid": {"N": [2, 5], "K": 4, "q": 0.01, "M": 10**9}},
    "short": {"replicates": 1, "generations": 30, "grid": {"N": 10, "K": 10, "q": 1e-4, "M": 50}},
    "extreme": {
        "replicates": 2,
        "generations": 5,
        "grid": {"N": 1, "K": [1, 20], "q": [0, 1], "M": [1, 2]},
    },
}


def page(tree, points):
    return parse_sweep(json.loads(tree.attrs["sweep"])).model.report(tree, points)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reports")


@pytest.fixture(scope="module")
def reports(folder):
    """The tree of each sweep, and its page with the first and last point in the picker."""
    made = {}
    for name, sweep in SWEEPS.items():
        whole = {"seed": 3, "replicates": 40, "generations": 1000} | sweep
        tree = epochal.run(whole, folder / f"{name}.zarr")
        runs = tree["durations/runs"]
        ends = [{dim: runs[dim].values[end] for dim in runs.dims} for end in (0, -1)]
        made[name] = tree, page(tree, ends[: runs.size])
    return made


def elements(content, kind):
    sections = [*content.sections, *(s for point in content.picker.points.values() for s in point)]
    return [
        element for section in sections for element in section.elements if isinstance(element, kind)
    ]


def findings(content):
    found = [*content.findings, *content.notes]
    return " ".join(f"{finding.text} {' '.join(finding.details)}" for finding in found)


def drawn_numbers(ax):
    lines = [line.get_xydata() for line in ax.lines]
    return lines + [c.get_array() for c in ax.collections if c.get_array() is not None]


@pytest.mark.parametrize("name", ["crossover", "genome", "started"])
def test_the_code_under_a_chart_draws_that_chart(reports, name):
    tree, content = reports[name]
    # One of each kind, by the call of a plot with which its code ends.
    charts = {chart.code.rpartition("plot.")[2]: chart for chart in elements(content, Chart)[::-1]}
    assert len(charts) >= 10
    for chart in charts.values():
        scope = {"tree": tree, "np": np, "xr": xr, "epochal": epochal}
        exec(chart.code, scope)
        pyplot.close(scope["ax"].figure)
        assert scope["data"].data_vars
        if chart.title != "Sample runs":  # the page thins these further
            ours, theirs = drawn_numbers(scope["ax"]), drawn_numbers(draw(chart, Figure().gca()))
            assert len(ours) == len(theirs), chart.title
            for one, other in zip(ours, theirs, strict=True):
                np.testing.assert_allclose(one, other, rtol=0.02, err_msg=chart.title)


@pytest.mark.parametrize("name", SWEEPS)
def test_the_code_under_every_table_and_the_data_of_every_chart_run(reports, name):
    tree, content = reports[name]
    for element in elements(content, (Table, Chart)):
        scope = {"tree": tree}
        exec(element.code.partition("\nax = ")[0], scope)
        assert len(scope["data"])


def test_crossover_shows_the_refined_theory_and_only_the_papers_levels(reports):
    tree, _ = reports["crossover"]
    content = page(tree, [{"N": 5, "K": 4, "q": 0.012, "M": 50, "crossover": 1}])
    (sections,) = content.picker.points.values()
    labels = set()
    for chart in (e for section in sections for e in section.elements if isinstance(e, Chart)):
        legend = draw(chart, Figure().gca()).get_legend()
        labels |= {text.get_text() for text in legend.get_texts()} if legend else set()
    theories = {label for label in labels if "(" in label or "refined" in label or "order" in label}
    assert any("refined" in label for label in theories)
    assert {label for label in theories if "refined" not in label} <= {
        "levels (6.14)",
        "paper (6.14)",
    }
    assert "paper (6.14)" in theories


@pytest.mark.parametrize(
    ("name", "says", "does_not_say"),
    [
        ("crossover", ["The paper's theory", "The refined theory", "With crossover"], "chain"),
        ("genome", ["found the optimum", "the best setting, qL"], "With crossover"),
        ("started", ["copies of one string", "first loss"], "found the optimum"),
        ("chain", ["class chain"], "Not counted, as they lie"),
        ("short", ["only lower bounds", "Raise generations", "0 of 1 run found"], "threshold"),
    ],
)
def test_findings(reports, name, says, does_not_say):
    text = findings(reports[name][1])
    assert len(reports[name][1].findings) <= 5
    assert [words for words in says if words not in text] == []
    assert does_not_say not in text


@pytest.mark.parametrize("theory", ["paper", "refined"])
@pytest.mark.parametrize(
    ("factor", "width", "tone", "counted"),
    [
        (1.1, 1.1, "good", " 0 disagree, and 0 are too imprecise"),
        (1e-14, 1.1, "warning", " 0 agree with it"),
        (2, 3, "info", " 0 agree with it, 0 disagree"),
    ],
)
def test_each_theory_has_its_verdict_by_narrow_intervals(
    reports, theory, factor, width, tone, counted
):
    tree = reports["crossover"][0].copy()
    for path in ("fitness/level_generations", "destabilization/steady_losses"):
        tree[path] = 0 * tree[path]  # so that the durations alone are judged
    mean = tree["durations/mean_duration"]
    for name in ("paper", "refined"):
        tree[f"durations/mean_duration_over_{name}"] = 0 * mean + (factor if name == theory else 9)
    tree["durations/mean_duration_low"] = mean / width
    tree["durations/mean_duration_high"] = mean * width
    tree["durations/refined_mean_duration_in_range"] = 0 * mean + 1
    found = dict(zip(("paper", "refined"), page(tree, []).findings[-2:], strict=True))
    finding = found.pop(theory)
    assert (finding.tone, "furthest off" in finding.details[0]) == (tone, tone == "warning")
    assert theory in finding.text and counted in finding.text
    assert found.popitem()[1].tone == "warning"


def test_a_brief_absence_of_the_top_class_is_called_a_flicker(tmp_path):
    grid = {"N": 10, "K": 6, "q": 0.0075, "M": 500, "crossover": [0, 1], "start_epoch": 10}
    sweep = {"replicates": 10, "generations": 3000, "grid": grid}
    tree = epochal.run(sweep, tmp_path / "s.zarr", report=False)
    (finding,) = (each for each in page(tree, []).notes if "flicker" in each.text)
    assert [detail.partition(":")[0] for detail in finding.details] == ["Epoch 10 at crossover = 1"]


def test_a_grown_store_with_empty_corners_gets_a_report(tmp_path):
    sweep = {"seed": 1, "replicates": 5, "generations": 200}
    for q, M in ((0.01, 20), (0.03, 40)):
        tree = epochal.run(sweep | {"grid": {"N": 4, "K": 4, "q": q, "M": M}}, tmp_path / "s.zarr")
    assert tree["durations/runs"].squeeze().values.tolist() == [[5, 0], [0, 5]]
    assert "nan" not in findings(page(tree, [])).lower()


@pytest.mark.parametrize("name", ["crossover", "extreme"])
def test_the_page_works_in_a_browser(reports, folder, visit, name):
    reader = visit(folder / f"{name}.html")
    reader.pick("M", "50" if name == "crossover" else "2")
    assert not reader.overflows()


@pytest.mark.long
def test_500_points_stay_under_15_megabytes(tmp_path):
    q = {"from": 1e-4, "to": 1e-2, "count": 25, "scale": "log"}
    grid = {"N": [10, 20], "K": 4, "q": q, "M": [30, 50, 100, 150, 200], "crossover": [0, 1]}
    epochal.run(
        {"seed": 1, "replicates": 20, "generations": 2000, "grid": grid}, tmp_path / "s.zarr"
    )
    assert (tmp_path / "s.html").stat().st_size < 15e6

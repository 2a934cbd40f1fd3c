"""Whole reports of stores: the methods, what has not run, and the code that they show."""

import re

import numpy as np
import pytest

import epochal
from epochal.pipeline.report import store_report
from epochal.pipeline.report.chart import Chart
from epochal.pipeline.report.render import html
from epochal.pipeline.sweeps.toml import as_toml

SIZES = {"seed": 7, "replicates": 30, "generations": 400}
BLOCKS = {"N": 4, "K": 3, "q": [0.004, 0.02, 0.08], "M": [10, 30]}
SWEEPS = {
    "blocks": {"horizon": 100, "grid": BLOCKS},
    "family": {
        "fitness": "(1 + s) ** n",
        "stop": ["optimum"],
        "grid": {"N": 3, "K": 2, "q": 0.02, "M": 12, "s": 0.5, "landscape": "staircase"}
        | {"selection": ["tournament", "truncation"], "pressure": 3, "elite": 1}
        | {"crossover": 0.7, "operator": "uniform"},
    },
    "cases": {
        "grid": {"N": 3, "K": 2, "q": "0.2 / L"},
        "case": [{"name": "small", "M": 8}, {"name": 'a "big" one', "M": 20}],
    },
    "until": {
        "until": {"quantity": "level", "precision": 0.05, "epoch": 3},
        "grid": {"N": 3, "K": 2, "q": [0.01, 0.5], "M": 20},
    },
    "lengths": {
        "model": "variable-length",
        "generations": 12,
        "max_length": 2,
        "initial": {"0": 0.5, "11": 0.5},
        "grid": {"M": [10, 20], "p_c": 1},
    },
}


@pytest.fixture(scope="module")
def store(tmp_path_factory, main):
    """``store(name)`` runs a sweep once. "unfinished" has one point of "blocks" in part."""
    folder = tmp_path_factory.mktemp("stores")

    def make(name):
        path = folder / f"{name}.zarr"
        if name == "unfinished" and not path.exists():
            first = SIZES | SWEEPS["blocks"] | {"grid": BLOCKS | {"q": [0.004, 0.08], "M": 10}}
            epochal.run(first, path, report=False)
            (folder / "more.toml").write_text(
                as_toml(SIZES | SWEEPS["blocks"] | {"replicates": 40})
            )
            main("run", folder / "more.toml", "-o", path, "--shard", "999/1000", check=True)
        elif not path.exists():
            epochal.run(SIZES | SWEEPS[name], path, report=False)
        return path

    return make


@pytest.fixture
def page_of(store, monkeypatch):
    """``page_of(name)`` gives the page that `epochal report` would write."""

    def page(name):
        pages = []
        monkeypatch.setattr(html, "render", lambda page: pages.append(page) or "")
        location = store_report.report(store(name))
        store(name).with_name(location.rpartition("/")[2]).unlink()
        return pages[0]

    return page


@pytest.mark.parametrize(
    ("name", "says", "does_not_say"),
    [
        (
            "blocks",
            "Royal Road)|no crossover|q = 0.004, 0.02 and 0.08|180 runs of 400 generations, 30 at "
            "each of 6|seed 7|equation 6.5|falls to 100 generations|Kaplan, E. L.",
            "pilot|elite|rounds|unfinished",
        ),
        (
            "family",
            "Royal Staircase|(1 + s) ** n|tournament of 3|fittest M/3|uniform crossover with the "
            "chance 0.7|fittest 1 (the elite)|optimum appeared|up to 400|pilot",
            "proportion to fitness|error threshold|equation 6.5",
        ),
        ("cases", "“small” (M = 8)|q = 0.2 / L", "error threshold"),
        ("until", "in rounds until the limits of the level for epoch 3 were within ±5%", "chosen"),
        ("lengths", "“11” (share 0.5)|equally fit|one-point|Stephens, C. R.", "epoch |Kaplan"),
        ("unfinished", "60 runs of 400|asks for 180 more|q = 0.004 and 0.08", "and 30"),
    ],
)
def test_methods_describe_the_runs_in_the_store(store, name, says, does_not_say):
    text = epochal.methods(store(name))
    assert [words for words in says.split("|") if words not in text] == []
    assert [words for words in does_not_say.split("|") if words in text] == []
    assert f"epochal {epochal.__version__}" in text


def test_methods_refuse_a_tree(store):
    with pytest.raises(epochal.InputError, match="path of a store"):
        epochal.methods(epochal.open(store("cases")))


def test_a_report_opens_with_words_and_runs_and_has_few_findings(store, page_of):
    page = page_of("blocks")
    words, *charts, _, theories = page.opening
    assert "N blocks of K bits" in words.text and "van Nimwegen" in theories.text
    assert [chart.title.partition(",")[0] for chart in charts] == ["Sample runs"] * 2
    assert len(page.findings) == 5 and all(re.search(r"\d", each.text) for each in page.findings)
    assert "\n\n".join(page.methods) == epochal.methods(store("blocks"))
    assert page.status is None and not page.picker.remarks


def test_a_sweep_with_a_goal_says_how_many_values_converged(store, page_of):
    converged = int(epochal.open(store("until"))["fitness/converged"].sum())
    assert page_of("until").findings[0].text.startswith(f"{converged} of 2 values of the level")


def test_what_has_not_run_says_so(page_of):
    page = page_of("unfinished")
    assert "unfinished" in page.status.text
    remarks = page.picker.remarks
    assert "30 of 40 runs" in remarks["4", "3", "0.004", "10", "0"].text
    assert remarks["4", "3", "0.02", "10", "0"].brief == "not run yet"
    layers = [layer for chart in page.find(Chart) for layer in chart.layers]
    assert [np.isfinite(each.y).sum() for each in layers if each.label == "not run"] == [4]
    notes = " ".join(f"{note.text} {note.details}" for note in page.notes)
    assert "not run yet" in notes and not re.search("add q|too little", notes)


def test_points_that_a_page_leaves_out_say_so(page_of, monkeypatch):
    monkeypatch.setattr(store_report, "MAX_REPORTED_POINTS", 2)
    picker = page_of("blocks").picker
    assert [remark.brief for remark in picker.remarks.values()] == ["not on this page"] * 4
    assert not picker.remarks.keys() & picker.points.keys()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["blocks", "family", "cases", "lengths", "unfinished"])
def test_snippets_run_as_pasted_and_give_the_numbers_shown(store, page_of, check_snippets, name):
    assert check_snippets(page_of(name), store(name).parent) >= 8

"""The paper's page and `publish`: at toy size by default, and at full size as a long test."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import epochal
from epochal.pipeline.block_ga.model import RoyalRoadModel
from epochal.pipeline.report.chart import Chart, Line
from epochal.pipeline.report.page import Figure, Page, Table, Verdict
from epochal.pipeline.store.files.base import temporary_key
from epochal.pipeline.sweeps.sweep import load_sweep
from epochal.workflows.bundled import bundled_sweeps
from epochal.workflows.papers import royal_road
from epochal.workflows.papers.page import section
from epochal.workflows.papers.publish import publish, sweep_files
from epochal.workflows.papers.royal_road import innovations, losses, simplex
from epochal.workflows.papers.royal_road.verdicts import Check, above, below, verdict, within_factor
from epochal.workflows.papers.stores import Stores

ITEMS = [
    *(f"Figure 1({letter})" for letter in "abcdefghi"),
    *(f"Figure {number}" for number in range(2, 13)),
    *(
        f"{item}, {kind}"
        for item in ("Table 1", "Table 2", "Section 6.9")
        for kind in ("as printed", "against the GA")
    ),
    *("Figure 13", "Figure 14", "Table 3"),
]
EXPECTED = dict.fromkeys(ITEMS, "agrees") | {
    "Figure 1(b)": "partly",
    "Figure 3": "partly",
    "Figure 6": "partly",
    "Figure 7": "partly",
    "Figure 9": "partly",
    "Figure 13": "partly",
    "Figure 14": "partly",
    "Table 1, as printed": "disagrees",
    "Table 1, against the GA": "partly",
    "Table 2, as printed": "partly",
    "Table 2, against the GA": "partly",
    "Section 6.9, as printed": "partly",
    "Section 6.9, against the GA": "partly",
    "Table 3": "partly",
}


def blocks(page, kind):
    return page.find(kind)


def agreements(page):
    return {judged.item: judged.agreement for judged in blocks(page, Verdict)}


def made_up_times(*, epoch, **_):
    """Splitting has no toy size. One entry goes through the real thing, below."""
    time = xr.DataArray(1000.0 * np.array(epoch))
    limits = {"mean_time_low": time - 100, "mean_time_high": time + 100}
    return xr.Dataset({"mean_time": time, **limits, "converged": time > 3000})


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """The folder and the page."""
    folder = tmp_path_factory.mktemp("paper")
    for store, path in sweep_files("royal-road").items():
        sweep = load_sweep(path)
        small = replace(sweep, replicates=4, generations=min(sweep.generations, 600))
        epochal.run(small, folder / store, report=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(losses, "loss_time", made_up_times)
        return folder, royal_road.build(Stores(folder))


def test_every_item_of_the_paper_is_drawn_and_judged(toy):
    _, page = toy
    figures = {figure.name: figure for figure in blocks(page, Figure)}
    assert {f"figure-{number:02}" for number in range(1, 15)} <= set(figures)
    assert len(figures["figure-01"].charts) == len(figures["figure-07"].charts) == 9
    assert list(agreements(page)) == ITEMS
    assert sum(int(re.search(r"(\d+) of", f.text)[1]) for f in page.findings) == len(ITEMS)
    for name in ("figure-13", "figure-14"):
        curves = {layer.role: layer for layer in figures[name].charts[0].layers}
        assert 0 < np.sum(curves["paper"].y) < np.sum(curves["refined"].y)


def test_verdicts_follow_the_data(toy):
    """These runs end after 600 generations, and cannot show what takes 10,000 or more."""
    found = agreements(toy[1])
    assert found["Figure 1(i)"] == "disagrees"
    assert found["Figure 1(g)"] != "agrees"


def test_printed_numbers_are_those_of_the_paper(reference):
    paper = reference("royal-road")["paper"]
    for panel, key in {"g": "table1", "h": "table2", "e": "section6.9_fig1e"}.items():
        times = paper[key]["destabilization_time"]
        assert losses.PRINTED[panel] == {int(n): time for n, time in times.items()}
    assert [paper["fig5"]["epoch_centre"], paper["fig5"]["dP3"]] == [
        list(simplex.PRINTED_CENTRE),
        simplex.PRINTED_FLOW,
    ]
    durations = {str(n): time for n, time in innovations.PRINTED_DURATIONS.items()}
    assert durations == paper["fig9"]["innovation_duration"]


def test_tables_show_four_values_and_the_misprints_are_found(toy, reference):
    _, page = toy
    tables = blocks(page, Table)
    for table, case in zip(tables, ("fig1g_table1", "fig1h_table2", "fig1e"), strict=False):
        column = dict(zip(table.headers, zip(*table.rows, strict=True), strict=True))
        assert {"Printed", "Refined", "True (95%)"} <= set(column)
        exact = reference("royal-road")["cases"][case]["log10_destabilization_time"]
        np.testing.assert_allclose(
            np.log10(column["Formula (6.57)"]), [exact[n] for n in column["n"]]
        )
    table_2 = dict(zip(tables[1].headers, tables[1].rows[0], strict=True))
    assert table_2["True (95%)"] == "3,000 (2,900 to 3,100) ‡"
    assert (table_2["Printed"], table_2["Printed / true"]) == (1.7e22, "5.7×10¹⁸")
    judged = {v.item: v for v in blocks(page, Verdict)}
    assert "25,500 for the printed 2,500 at n = 9" in judged["Table 1, as printed"].note
    assert "357 for the printed 375 at n = 6" in judged["Table 2, as printed"].result
    assert "31.5, 97.6" in judged["Figure 9"].note


@pytest.mark.slow
def test_the_code_under_each_chart_and_table_gives_its_numbers(toy, check_snippets):
    folder, page = toy
    charts = sum(len(figure.charts) for figure in blocks(page, Figure))
    assert check_snippets(page, folder) == charts + len(blocks(page, Table))


def test_loss_times_are_kept_until_the_code_changes(toy, tmp_path, monkeypatch):
    def measured():
        losses.measure(Stores(tmp_path))
        return losses.times_to_loss(Stores(tmp_path), "h")["true"]

    shutil.copytree(toy[0] / "paper-small.zarr", tmp_path / "paper-small.zarr")
    monkeypatch.setattr(losses, "PRINTED", {"h": {10: 9.0}})
    real = measured()
    assert within_factor(real[0], 9.4, 1.5)
    monkeypatch.setattr(losses, "loss_time", made_up_times)
    np.testing.assert_array_equal(measured(), real)
    monkeypatch.setattr(losses, "code_version", lambda: "another")
    assert measured()[0] == 10_000


def test_a_verdict_needs_every_check_and_takes_nan_as_no_evidence():
    yes, no = (
        Check(within_factor([1, 2], 1.5, 2), "a"),
        Check(within_factor([1, np.nan], 1, 2), "b"),
    )
    outcomes = [verdict("x", "y", *checks).agreement for checks in ([yes], [yes, no], [no])]
    assert outcomes == ["agrees", "partly", "disagrees"]
    assert not within_factor([], 1, 2)
    assert below("It", [1, 1.5], 2) == (True, "It is 1 to 1.5 (must be below 2).")
    assert above("It", [3, 1], 2) == (False, "It is 1 to 3 (must be above 2).")
    assert not any(check("It", none, 2).holds for check in (below, above) for none in (np.nan, []))
    undecided = verdict("x", "y", yes, Check(None, "c"))
    assert (undecided.agreement, undecided.result) == ("partly", "✓ a\n? c")


@pytest.mark.parametrize("name", ["destabilization", "threshold", "class-chain"])
def test_bundled_sweeps_run_at_toy_size(name, tmp_path):
    sweep = load_sweep(bundled_sweeps()[name])
    corners = {axis: sorted({values[0], values[-1]}) for axis, values in sweep.grid.items()}
    toy = replace(sweep, replicates=2, generations=1000, grid=corners)
    tree = epochal.run(toy, tmp_path / "toy.zarr", report=False)
    assert tree["destabilization"]["losses"].sum() > 0


@pytest.fixture
def builds(monkeypatch):
    """Puts a paper of one store and one figure in place of the real one, and lists its builds."""
    calls = []
    sweep = {"replicates": 2, "generations": 5, "grid": {"N": 2, "K": 2, "q": 0.01, "M": 10}}

    def one_run(stores):
        calls.append(stores)
        trace = stores.open("paper-tiny")["traces/mean_fitness"].values.reshape(2, -1)[0]
        yield Figure("one", [Chart("A run", "x", "y", [Line(range(6), trace)])])

    def build(stores):
        return Page("Tiny", sections=[section("Runs", [one_run], stores)])

    monkeypatch.setattr(royal_road, "build", build)
    monkeypatch.setattr(
        "epochal.workflows.papers.publish.bundled_sweeps", lambda: {"paper-tiny": sweep}
    )
    return calls


def test_publish_writes_once_and_then_only_what_is_stale(builds, tmp_path, monkeypatch, stamps):
    monkeypatch.chdir(tmp_path)
    assert publish("royal-road") == "royal-road-paper/index.html"
    folder = tmp_path / "royal-road-paper"
    links = re.findall(r'href="(figures/[^"]+)"', (folder / "index.html").read_text("utf-8"))
    assert [(folder / link).read_bytes()[:4] for link in links] == [b"\x89PNG", b"%PDF"]
    (folder / "figures/mine.png").write_text("mine")
    before = stamps(folder)
    publish("royal-road")
    assert (len(builds), stamps(folder)) == (1, before)

    (folder / "figures/one.pdf").write_text("damaged")
    publish("royal-road")
    assert (folder / "figures/one.pdf").read_bytes()[:4] == b"%PDF"
    shutil.rmtree(folder / "paper-tiny.zarr")
    publish("royal-road")
    assert len(builds) == 3
    assert (folder / "figures/mine.png").read_text() == "mine"


def test_publish_loses_nothing_of_the_users(builds, tmp_path):
    publish("royal-road", tmp_path)
    for name in ("one.pdf", "thesis.partial"):
        (tmp_path / "figures" / name).write_text("mine")
    remains = tmp_path / temporary_key("figures/one.png.")
    remains.write_text("ours")
    said = []
    publish("royal-road", tmp_path, say=said.append)
    (kept,) = tmp_path.glob("figures/one.kept-*.pdf")
    assert kept.name in said[0] and not remains.exists()
    assert kept.read_text() == (tmp_path / "figures/thesis.partial").read_text() == "mine"
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(epochal.InputError, match="not a page of epochal's"):
        publish("royal-road", tmp_path)
    assert len(builds) == 2


def test_publish_replaces_an_outdated_store_only_if_it_made_it(builds, tmp_path, monkeypatch):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    publish("royal-road", ours)
    shutil.copytree(ours / "paper-tiny.zarr", theirs / "paper-tiny.zarr")
    (ours / "index.html").unlink()
    monkeypatch.setattr(RoyalRoadModel, "stream_version", -1)
    publish("royal-road", ours)
    assert (ours / "index.html").is_file()
    assert len(list(ours.glob("paper-tiny.kept-*.zarr"))) == 1
    for _ in range(2):
        with pytest.raises(epochal.InputError, match="holds other data"):
            publish("royal-road", theirs)


def test_publish_refuses_what_is_not_its_own(builds, tmp_path, contents):
    for name in ("page/index.html", "pictures/figures/one.png", "file"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("mine")
    publish("royal-road", tmp_path / "royal")
    before = contents(tmp_path)
    for name, folder, message in [
        ("royal-road", "page", "has index.html"),
        ("royal-road", "pictures", "has figures"),
        ("royal-road", "file", "is not a folder"),
        ("variable-length", "royal", "holds the paper royal-road"),
        ("royal-raod", "new", "Did you mean royal-road"),
    ]:
        with pytest.raises(epochal.InputError, match=message):
            publish(name, tmp_path / folder)
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_publish_opens_one_cluster_for_the_whole_paper(builds, tmp_path):
    publish("royal-road", tmp_path, workers=1)
    (stores,) = builds
    assert stores.client._client.status == "closed"


@pytest.mark.long
def test_the_full_paper_gives_the_expected_verdicts(tmp_path):
    """The sweeps fix their seeds, so the verdicts are the same on every run."""
    publish("royal-road", tmp_path)
    page = royal_road.build(Stores(tmp_path))
    assert agreements(page) == EXPECTED
    assert not any("‡" in table.caption for table in blocks(page, Table))

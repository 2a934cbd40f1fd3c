"""The HTML renderer. The fixture `visit` fails a test on any console message or request."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from epochal.pipeline.report.chart import Band, Bars, Chart, HeatMap, Line, Points, Rules
from epochal.pipeline.report.page import (
    ANY_OTHER,
    BESIDE_THE_PAGE,
    Figure,
    Finding,
    Focus,
    Link,
    Page,
    Picker,
    Remark,
    Section,
    Table,
    Text,
    Verdict,
)
from epochal.pipeline.report.render.html import render
from epochal.pipeline.report.thinning import thin

NAN = np.nan
WIDE_TABLE = Table([f"column {i}" for i in range(12)], [["1,230 (1,100 to 1,400)"] * 12])


@pytest.fixture
def show(visit, tmp_path):
    def show_page(page, **options):
        path = tmp_path / "page.html"
        path.write_text(render(page), encoding="utf-8")
        return visit(path, **options)

    return show_page


def page_of(*blocks):
    return Page("title", sections=[Section("section", blocks)])


def picker_page():
    def point(q, M):
        return [Section("", [Chart(f"at {q}, {M}", "x", "y", [Line([0, 1], [0, 1])])])]

    keys = [("0.01", "50"), ("1×10⁻⁵", "50"), ("1×10⁻⁵", "5,000")]
    axes = {"q": ["1×10⁻⁵", "0.01"], "M": ["50", "5,000"]}
    picker = Picker(axes, {key: point(*key) for key in keys}, missing="Not run.")
    return Page("title", sections=[Section("a", []), Section("b", [])], picker=picker)


def test_every_kind_of_layer_is_drawn(show, gallery):
    tab = show(page_of(*gallery)).tab
    for kind in ["line", "markers", "whiskers", "area", "rules", "arrows", "cells"]:
        assert tab.locator(f".plot path.{kind}").count(), kind
    assert tab.locator(".plot > svg").count() == len(gallery) - 1
    assert tab.locator(".empty").all_inner_texts() == ["Nothing was lost."]
    assert tab.locator(".legend > span").all_inner_texts()[:4] == [
        "paper",
        "best",
        "mean",
        "levels",
    ]
    labels = tab.locator(".plot").first.locator("text").all_text_contents()
    assert "first" in labels and "hidden" not in labels
    tab.get_by_text("Reproduce it in Python").click()
    assert tab.get_by_text("ds.plot()").is_visible()


def test_data_land_on_the_ticks_that_name_them(show):
    x = np.arange(41.0)
    y = np.where(x == 30, 1e3, NAN)
    layers = [Line([0, 40], [1, 1e5]), Points(x, y)]
    tab = show(page_of(Chart("title", "x", "y", layers, y_log=True))).tab
    marker = tab.locator(".plot .markers").evaluate(
        "path => { const b = path.getBBox(); return [b.x + b.width / 2, b.y + b.height / 2] }"
    )
    x_tick = tab.locator(".x-tick", has_text="30").get_attribute("x")
    y_tick = tab.locator(".y-tick", has_text="1,000").get_attribute("y")
    assert marker == pytest.approx([float(x_tick), float(y_tick)], abs=0.5)


def test_a_heat_map_has_its_rows_along_y_and_blanks_for_nan(show):
    heat = HeatMap([0, 1], [0, 1], [[0, 1], [NAN, NAN]], label="z")
    cells = show(page_of(Chart("title", "x", "y", [heat]))).tab.locator(".cells")
    dark, bright = cells.all()
    assert (dark.get_attribute("fill"), bright.get_attribute("fill")) == (
        "rgb(68,1,84)",
        "rgb(253,231,37)",
    )
    left, right = dark.bounding_box(), bright.bounding_box()
    assert left["x"] < right["x"] and left["y"] == right["y"]


def test_awkward_values_do_no_harm(show, awkward_charts):
    tab = show(page_of(*awkward_charts)).tab
    assert tab.locator(".plot > svg").count() == len(awkward_charts)
    assert not any("NaN" in plot.inner_html() for plot in tab.locator(".plot").all())


def test_the_picker_shows_one_point_and_keeps_it_in_the_hash(show):
    opened = show(picker_page())
    titles = opened.tab.locator("#point .title")
    assert titles.all_inner_texts() == ["at 0.01, 50"]
    assert opened.tab.get_by_label("M").inner_text().split("\n") == ["50", "5,000 (no data)"]
    opened.pick("M", "5,000")
    assert opened.tab.locator("#point").inner_text() == "Not run."
    opened.pick("q", "1×10⁻⁵")
    assert opened.tab.locator("#point .plot .line").count() == 1
    opened.tab.locator("nav a").first.click()
    opened.tab.reload()
    opened.settle()
    assert titles.all_inner_texts() == ["at 1×10⁻⁵, 5,000"]
    opened.tab.evaluate("location.hash = 'M=50'")
    opened.tab.get_by_text("at 1×10⁻⁵, 50").wait_for()


def test_a_hash_from_another_sweep_is_ignored(show):
    tab = show(picker_page(), fragment="#q=7&%=&N=3").tab
    assert tab.locator("#point .title").all_inner_texts() == ["at 0.01, 50"]


def test_the_epoch_stays_across_points_and_links_and_back_keep_it(show):
    def point(q, *epochs):
        rows = Section("", [Table(["epoch"], [[1], [2]])])
        own = [Section(f"{n} at {q}", [], focus=n) for n in epochs]
        return [rows, *own, Section("none here", [], focus=ANY_OTHER)]

    points = {("0.00123456",): point("a", "1", "2"), ("0.5",): point("b", "1")}
    focus = Focus("epoch", ["1", "2"], "1", [Section(f"all {n}", [], focus=n) for n in "12"])
    page = Page("title", picker=Picker({"q": ["0.00123456", "0.5"]}, points, focus=focus))
    opened = show(page)

    def sees(*headings):
        opened.tab.get_by_role("heading", name=headings[0]).wait_for()
        assert opened.tab.locator("h3:visible").all_inner_texts() == list(headings)

    sees("1 at a", "all 1")
    opened.pick("epoch", "2")
    sees("2 at a", "all 2")
    assert opened.tab.locator(".chosen").inner_text() == "2"
    opened.pick("q", "0.5")
    sees("none here", "all 2")
    for headings in (("2 at a", "all 2"), ("1 at a", "all 1")):
        opened.tab.go_back()
        sees(*headings)
    opened.pick("q", "0.5")
    opened.tab.evaluate("location.hash = 'q=0.0012&epoch=2'")
    sees("2 at a", "all 2")
    assert "This is q = 0.00123456" in opened.tab.locator("#remarks").inner_text()


def test_a_remark_stands_above_its_point_or_in_its_place(show):
    remarks = {("0.01", "50"): Remark("half", "Half."), ("0.01", "5,000"): Remark("out", "Out.")}
    page = picker_page()
    opened = show(replace(page, picker=replace(page.picker, remarks=remarks)))
    assert opened.tab.locator("#remarks").inner_text() == "Half."
    assert opened.tab.get_by_label("M").inner_text().split("\n") == ["50", "5,000 (out)"]
    opened.pick("M", "5,000")
    assert opened.tab.locator("#remarks, #point").all_inner_texts() == ["", "Out."]


def test_code_is_given_the_folder_of_its_page(show, tmp_path):
    page = replace(page_of(Table(["a"], [], code="found = folder")), preamble=BESIDE_THE_PAGE)
    scope = {}
    exec(show(page).tab.locator(".code pre").text_content(), scope)
    assert tmp_path.samefile(scope["found"])


def test_a_finding_links_to_its_verdict(show):
    page = page_of(Verdict("Figure 1(a): a claim", "", "agrees"))
    tab = show(replace(page, findings=[Finding("Holds:", see=["Figure 1(a)"])])).tab
    tab.locator("a.see").click()
    assert "a claim" in tab.locator(":target").inner_text()


def test_a_picker_without_points_says_so(show):
    tab = show(Page("title", picker=Picker({"q": ["1"]}, {}, missing="Not run."))).tab
    assert tab.locator("#point").inner_text() == "Not run."


def test_charts_are_redrawn_to_fit_a_phone_and_tables_scroll(show, gallery):
    opened = show(page_of(*gallery, Figure("panels", gallery[1:4]), WIDE_TABLE, Text("x" * 300)))
    opened.tab.set_viewport_size({"width": 320, "height": 600})
    width = opened.tab.locator(".plot").first.evaluate("plot => plot.clientWidth")
    opened.tab.locator(f".plot > svg[width='{width}']").first.wait_for()
    assert 250 < width < 320 and not opened.overflows()
    assert opened.tab.locator(".scroll").evaluate("box => box.scrollWidth > box.clientWidth")
    first = opened.tab.locator("td").first
    left = first.bounding_box()["x"]
    opened.tab.locator(".scroll").evaluate("box => box.scrollLeft = 200")
    assert first.bounding_box()["x"] == pytest.approx(left, abs=1)


def test_printing_cuts_nothing_off(show, gallery):
    opened = show(page_of(*gallery, WIDE_TABLE), width=690)  # A4 within its margins
    assert opened.tab.pdf().startswith(b"%PDF")
    opened.tab.emulate_media(media="print")
    assert not opened.overflows()


def test_markup_in_any_string_is_shown_as_text(show):
    used = []

    def text():
        used.append(f"{len(used)}:</script></title><!--\"'><b>&amp;{{{{7}}}}")
        return used[-1]

    def blocks():
        layers = [
            HeatMap([0], [0], [[1]], label=text()),
            Line([0, 1], [0, 1], label=text()),
            Rules("x", [0], [text()]),
            Rules("y", [0], [text()]),
        ]
        chart = Chart(text(), text(), text(), layers, caption=text(), code=text(), wide=True)
        rows = [[text()], [Link(text(), "a.html")]]
        return [
            Figure("name", [chart], title=text(), caption=text()),
            Chart(text(), "x", "y", [], empty=text()),
            Chart("names", "x", "y", [Line([0], [0])], x_names=["<b>x"], y_names=["<b>y"]),
            Table([text()], rows, title=text(), caption=text(), code=text()),
            Text(text()),
            Text(text(), code=True),
            Link(text(), '"><b>'),
            Verdict(text(), text(), "agrees", text()),
        ]

    axis, label, other = text(), text(), text()
    points = {(label,): [Section(text(), blocks())]}
    page = Page(
        text(),
        summary=text(),
        status=Finding(text()),
        opening=[Text(text())],
        findings=[Finding(text(), "bad", [text()], [text()])],
        notes=[Finding(text())],
        methods=[text()],
        preamble=text(),
        sections=[Section(text(), blocks()), Section(text(), [])],
        picker=Picker({axis: [label, other]}, points, title=text(), missing="<b>none"),
        versions={text(): text()},
        sweep=text(),
    )
    opened = show(page, width=360)
    shown = opened.tab.evaluate(
        """() => { const copy = document.body.cloneNode(true);
                   copy.querySelectorAll("script").forEach((script) => script.remove());
                   return copy.textContent }"""
    )
    assert [string for string in [*used, "<b>x", "<b>y"] if string not in shown] == []
    assert opened.tab.title() == page.title
    assert opened.tab.locator("b").count() == 0 and not opened.overflows()
    opened.pick(axis, other)
    assert opened.tab.locator("#point").inner_text() == "<b>none"


def test_links_lead_only_to_files(show):
    links = [Link("a", path) for path in ["sub/a #1?.html", "javascript:void(0)", "//a/b"]]
    anchors = show(page_of(*links)).tab.locator("a.file")
    assert anchors.first.get_attribute("href") == "sub/a%20%231%3F.html"
    assert anchors.evaluate_all("links => links.map((a) => a.protocol + a.host)") == ["file:"] * 3


def test_the_page_forbids_the_network_and_is_deterministic():
    html = render(picker_page())
    assert 'http-equiv="Content-Security-Policy" content="default-src &#39;none&#39;;' in html
    assert html == render(picker_page())


def test_rendering_does_not_import_matplotlib():
    script = (
        "import sys; from epochal.pipeline.report.render import html;"
        "from epochal.pipeline.report import page;"
        "html.render(page.Page('title')); sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def busy_point(rng):
    """Eight charts of noisy data, which compress badly, and a table."""
    t, n, edges = np.arange(5001), np.arange(11), np.linspace(0, 10, 601)
    runs = [Line(*thin(t, t // 600 + rng.normal(0, 0.3, len(t)))) for _ in range(5)]
    mean = t[::10] / 600 + rng.normal(0, 0.05, 501)
    y = rng.uniform(1, 9, (3, 11))
    by_epoch = [Points(n, y[0], y[0] / 2, y[0] * 2), Line(n, y[1]), Line(n, y[2])]
    survival = [Line(rng.random(100).cumsum(), rng.random(100).cumsum(), steps=True) for _ in n]
    layers = [
        runs,
        [Band(t[::10], mean - 1, mean + 1), Line(t[::10], mean)],
        [Bars(edges, rng.random(600)), Line(edges, rng.random(601))],
        survival,
        *[by_epoch] * 4,
    ]
    words = " ".join(map(str, rng.random(15)))
    charts = [Chart("title", "x", "y", each, caption=words, code=words) for each in layers]
    return [Section("point", [*charts, Table(list("abcdefgh"), rng.random((11, 8)).tolist())])]


def test_500_points_stay_under_15_megabytes(show, tmp_path):
    point = busy_point(np.random.default_rng(0))  # points are compressed apart, so copies will do
    labels = [str(i) for i in range(500)]
    opened = show(Page("title", picker=Picker({"q": labels}, {(q,): point for q in labels})))
    assert (tmp_path / "page.html").stat().st_size < 15e6
    opened.pick("q", "499")
    assert opened.tab.locator(".plot > svg").count() == 8

"""The variable-length paper's page. Its 5-error tests raise a false alarm in under 1 in 1,000."""

import tomllib

import pytest

import epochal
from epochal.pipeline.report.page import Figure, Verdict
from epochal.pipeline.report.render.html import render
from epochal.workflows.bundled import bundled_sweeps
from epochal.workflows.papers import variable_length as paper
from epochal.workflows.papers.publish import sweep_files
from epochal.workflows.papers.stores import Stores
from epochal.workflows.papers.variable_length import claims


def verdict(elements):
    return next((each.agreement for each in elements if isinstance(each, Verdict)), None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("paper")


@pytest.fixture(scope="module")
def page(folder):
    for store, sweep in sweep_files("variable-length").items():
        epochal.run(sweep, folder / store, report=False)
    return paper.build(Stores(folder))


def test_every_claim_holds_but_the_one_in_the_conclusions(page):
    verdicts = {section.title: verdict(section.elements) for section in page.sections[:-1]}
    assert verdicts.pop("Slower mixing in the longest class") == "disagrees"
    assert list(verdicts.values()) == ["agrees"] * 7
    assert "Not reproduced, 1 of 8" in render(page)


@pytest.mark.slow
def test_the_code_under_each_chart_gives_its_numbers(page, folder, check_snippets):
    assert len(page.find(Figure)) == 8
    assert check_snippets(page, folder) == sum(len(f.charts) for f in page.find(Figure))


def altered(folder, name, grid=(), **changes):
    sweep = tomllib.loads(bundled_sweeps()[f"variable-length{name}"].read_text(encoding="utf-8"))
    sweep |= {"replicates": 200, "grid": sweep["grid"] | dict(grid), **changes}
    epochal.run(sweep, folder / f"variable-length{name}.zarr", report=False)
    return Stores(folder)


def test_verdicts_fail_without_crossover(tmp_path):
    for name in ("-geiringer", "-loci", "-long"):
        altered(tmp_path, name, {"p_c": 0, "M": 200})
    stores = altered(tmp_path, "", {"p_c": 0})
    assert verdict(claims.diffusion(stores)) == "disagrees"
    assert verdict(claims.geiringer_limit(stores)) == "disagrees"
    assert verdict(claims.lost_allele(stores)) == "disagrees"
    assert verdict(claims.finite_populations(stores)) == "disagrees"
    assert verdict(claims.early_loci(stores)) == "disagrees"


def test_verdicts_notice_selection(tmp_path):
    three = altered(tmp_path, "-geiringer", {"M": 200}, fitness={"1": 1.3})
    assert verdict(claims.conserved_sums(three)) == "disagrees"
    lost = altered(tmp_path, "", fitness={"1": 1.1})
    assert verdict(claims.lost_allele(lost)) == "partly"


def test_the_exact_equations_fail_if_they_are_off(tmp_path):
    stores = altered(tmp_path, "-selection", {"M": [20, 500]})
    tree = stores.open("variable-length-selection")
    tree["trajectories/exact_proportion"] = tree["trajectories/exact_proportion"] * 1.05
    assert verdict(claims.with_selection(stores)) == "disagrees"


def test_the_conclusions_claim_could_get_credit(tmp_path):
    """From this start, length 3 does lag in the first generation, though not in the end."""
    initial = {"0": 0.4, "10": 0.5, "111": 0.07, "000": 0.03}
    assert (
        verdict(claims.longest_class(altered(tmp_path, "-few-long", initial=initial))) == "partly"
    )

"""What a terminal shows of a store, and what the public calls say of themselves."""

import inspect
import re
from pathlib import Path

import pytest
import xarray as xr

import epochal
from epochal.pipeline.block_ga.axes import AXES
from epochal.pipeline.report.store_report import page_of
from epochal.pipeline.store import summaries
from epochal.pipeline.store.ledger import Ledger

SWEEP = """
replicates = 20
generations = 300
[grid]
N = 4
K = 4
q = [0.005, 0.02]
[[case]]
name = "<b>&"
M = 30
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("overview")
    (folder / "s.toml").write_text(SWEEP)
    epochal.run(folder / "s.toml", folder / "s.zarr")
    return folder


def test_status_lists_the_axes_and_groups(folder, main):
    text = main("status", str(folder / "s.zarr"), check=True).stdout
    assert "  q: 0.005, 0.02\n" in text and re.search("Summaries: .*durations", text)


def test_a_store_is_an_ordinary_tree(folder):
    tree = epochal.open(folder / "s.zarr")
    xr.testing.assert_identical(tree, xr.DataTree.from_dict(tree.to_dict()))


def test_run_names_its_options(tmp_path):
    parameters = inspect.signature(epochal.run).parameters
    assert all(p.kind is not p.VAR_KEYWORD for p in parameters.values())
    assert all(f"\n{name}\n" in inspect.getdoc(epochal.run) for name in parameters)
    with pytest.raises(TypeError, match=r"^run\(\) got an unexpected keyword argument 'thread'"):
        epochal.run("demo", tmp_path / "s.zarr", thread=1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "lacking"),
    [
        ("simulate", ""),
        ("loss_time", "start_epoch start_score"),
        ("critical_q", "q qL start_epoch start_score"),
        ("predict", "start_epoch start_score elite q_back"),
        ("infinite_population", "M start_epoch start_score parents elite q_back"),
    ],
)
def test_a_call_names_and_explains_every_axis_that_it_takes(name, lacking):
    function = getattr(epochal, name)
    parameters, axes = inspect.signature(function).parameters, {axis.name for axis in AXES}
    assert axes - parameters.keys() == set(lacking.split())
    explained = re.findall(r"^\S.*(?=\n    )", inspect.getdoc(function), re.M)
    assert parameters.keys() <= set(re.findall(r"\w+", " ".join(explained)))
    assert all(each.annotation != each.empty for each in parameters.values())


def test_the_reference_has_every_public_name():
    page = (Path(__file__).parents[2] / "docs/api.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^::: epochal\.(\w+)", page, re.M)) == dir(epochal)


def test_run_ends_with_the_findings_of_its_page(folder, main):
    ledger = Ledger.at(folder / "s.zarr")
    findings = page_of(ledger, summaries.read(ledger)).findings
    command = "run", str(folder / "s.toml"), "-o", str(folder / "s.zarr")
    said = " ".join(main(*command).stdout.split())
    assert said.startswith("No run was missing.") and 1 <= len(findings) <= 5
    assert said.endswith(" ".join(f"* {' '.join(each.text.split())}" for each in findings))
    assert "*" not in main(*command, "--no-report").stdout

"""The manual's examples and the docstrings' run as they are written."""

import doctest
import importlib
import re
import runpy
import tomllib
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from epochal.pipeline.sweeps.sweep import parse_sweep

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FULL_SIZE = ("README.md", "examples.md", "result.md")  # these run whole studies
WITH_DOCTESTS = [
    ".".join(["epochal", *path.relative_to(ROOT).with_suffix("").parts]).removesuffix(".__init__")
    for package in ("sim", "theory", "pipeline", "workflows")
    for path in sorted((ROOT / package).rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] if page.name in FULL_SIZE else [])
        for page in PAGES
        if blocks(page, "python")
    ],
)
def test_examples_run(page, tmp_path, monkeypatch, main):
    monkeypatch.chdir(tmp_path)
    if page.name == "README.md":
        assert main("run", "demo").returncode == 0
    names = {"__name__": "example"}
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), names)
    plt.close("all")


def test_the_table_of_the_grid_follows_the_declarations():
    tables = runpy.run_path(str(ROOT / "docs/tables.py"))
    assert tables["PAGE"].read_text(encoding="utf-8") == tables["current"](), "run docs/tables.py"


def test_sweep_files_are_valid():
    tables = [tomllib.loads(text) for page in PAGES for text in blocks(page, "toml")]
    sweeps = [parse_sweep(table) for table in tables if "grid" in table]
    assert {sweep.model.name for sweep in sweeps} == {"royal-road", "variable-length"}


@pytest.mark.parametrize("module", WITH_DOCTESTS)
def test_docstrings(module):
    assert doctest.testmod(importlib.import_module(module)).failed == 0

"""The package can be imported in every usual way, and does its job outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "program",
    [
        "import epochal.plot; epochal.plot.curves",
        "from epochal.plot import curves",
        "import epochal; epochal.theory.__path__",
        "from epochal import *; run, Analysis, InputError, plot",
    ],
)
def test_the_usual_imports_work_in_a_fresh_process(program, tmp_path):
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_a_type_checker_finds_the_types_of_this_install(tmp_path):
    pytest.importorskip("mypy")
    command = sys.executable, "-m", "mypy", "-c", "import epochal; reveal_type(epochal.methods)"
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert "-> str" in said.replace("builtins.", ""), said


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
@pytest.mark.parametrize(("source", "python"), [("wheel", "3.11"), ("git", "3.13")])
def test_an_installed_copy_runs_the_demo(tmp_path, source, python):
    def call(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    requirement = f"epochal @ git+{ROOT.as_uri()}"
    if source == "wheel":
        call("uv", "build", "--wheel", "--out-dir", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    call("uv", "venv", "--python", python, "env")
    call("uv", "pip", "install", "--python", "env", requirement)
    program = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "epochal"
    call(program, "run", "demo")
    call(program, "verify", "demo.zarr")
    assert "3,200 of 3,200 runs" in (tmp_path / "demo.html").read_text(encoding="utf-8")

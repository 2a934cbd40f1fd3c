"""--import FILE makes a user's landscapes and models known to a command, and to its workers."""

import os
import re
import sys
from pathlib import Path

import pytest

import epochal

SWEEP = """replicates = 3
generations = 20
grid = { N = 3, K = 2, q = 0.05, M = 40, landscape = "neighbours" }
"""
LANDSCAPE = """import epochal
from neighbour import same

@epochal.register_landscape(top="L - 1")
def neighbours(bits, N, K):
    return same(bits[1:], bits[:-1])
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("sweeps", "code"):
        (tmp_path / name).mkdir()
    (tmp_path / "sweeps/s.toml").write_text(SWEEP)
    (tmp_path / "code/random.py").write_text(LANDSCAPE)
    (tmp_path / "code/neighbour.py").write_text("def same(a, b):\n    return (a == b).sum()\n")
    return tmp_path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "--import names mine.py, but there is no such file"),
        ("x = 1\ny = z", "mine.py, line 2: NameError"),
        ("def f(:", "mine.py: SyntaxError"),
        ("import epochal\nepochal.register_landscape(top='n')", "mine.py, line 2: top is 'n'"),
        ("", "unknown landscape 'neighbours'"),
    ],
)
def test_a_bad_file_gets_one_message(folder, main, text, message):
    if text is not None:
        (folder / "mine.py").write_text(text)
    done = main("run", "sweeps/s.toml", "--import", "mine.py", cwd=folder)
    assert done.returncode == 2
    assert message in done.stderr
    assert done.stderr.count("\n") == 1


@pytest.mark.skipif(os.name != "posix", reason="cron is for Unix")
def test_a_schedule_names_the_file(folder, main):
    words = ["sweeps", "-o", "out", "--import", "code/random.py"]
    assert (
        f"--import {folder}/code/random.py" in main("schedule", "cron", *words, cwd=folder).stdout
    )
    assert "--import ./code/random.py" in main("schedule", "github", *words, cwd=folder).stdout


@pytest.mark.slow
def test_landscapes_and_models_reach_workers(folder, cli):
    root = Path(__file__).parents[2]
    manual = (root / "docs/models.md").read_text(encoding="utf-8")
    models = (root / "tests/released/drift_model.py").read_text(encoding="utf-8")
    models += re.search(r"```python\n(.*?)```", manual, re.S)[1]
    (folder / "code/drift.py").write_text(models)
    universal = 'model = "universal"\nquorum = 0.2\nreplicates = 2\ngenerations = 9\n'
    (folder / "sweeps/u.toml").write_text(universal + "grid = { L = 3, q = 0.1, M = 10 }")
    drift = 'model = "drift"\nreplicates = 5\ngenerations = 9\ngrid = { M = [10, 20] }'
    (folder / "sweeps/d.toml").write_text(drift)
    words = ["regenerate", "sweeps", "-o", "out", "--import", "code/random.py"]
    words += ["--import", "code/drift.py"]
    done = cli(*words, "--workers", 1, cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    assert cli(*words, "--check", cwd=folder).returncode == 0  # replays them in one process
    assert epochal.open(folder / "out/s.zarr")["traces/mean_fitness"].count() == 3 * 21
    assert epochal.open(folder / "out/u.zarr")["traces/mean_fitness"].count() == 2 * 10
    assert cli("report", "out/s.zarr", "-o", "s.html", cwd=folder).returncode == 0

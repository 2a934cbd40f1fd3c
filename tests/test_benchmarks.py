"""The benchmarks run, at toy size. Nothing here looks at a time."""

import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.mark.parametrize(
    "parts",
    [
        "kernel small peers overhead scaling calls",
        pytest.param("avx2 efficiency memory start-up", marks=pytest.mark.long),
    ],
)
def test_benchmarks_print_their_tables(tmp_path, parts):
    command = [sys.executable, BENCHMARKS / "run.py", "--toy", *parts.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("###") >= 3
    assert "bit for bit: False" not in result.stdout

"""The tests again: on an emulated Arm CPU, and with the lowest and the newest dependencies.

EPOCHAL_TESTS can name the tests to repeat, in place of the usual ones.
"""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.long

ROOT = Path(__file__).parents[1]
TEST_TOOLS = ["hypothesis", "ioh", "mpmath", "playwright", "pytest", "pytest-xdist", "pyyaml"]


def program(name, advice=""):
    return shutil.which(name) or pytest.skip(f"needs `{name}` on the PATH{advice}")


def assert_tests_pass(python, usual, *options, **environment):
    tests = shlex.split(os.environ.get("EPOCHAL_TESTS", "")) or usual
    command = [python, "-m", "pytest", "-p", "no:cacheprovider", *options, *tests]
    assert subprocess.run(command, cwd=ROOT, env=os.environ | environment).returncode == 0


def test_every_kernel_gives_the_same_digests_on_arm():
    python = program("python-arm", "; .ci/install-arm installs it")
    machine = subprocess.check_output([python, "-c", "import platform; print(platform.machine())"])
    assert machine == b"aarch64\n"
    assert_tests_pass(
        python,
        sorted(ROOT.glob("tests/**/test_*streams*.py")),
        "--numprocesses=0",  # an emulated program cannot start another
        PYTHONPATH=str(ROOT / ".dev"),
        NUMBA_CPU_NAME="apple-m1",
        NUMBA_CPU_FEATURES="",
    )


@pytest.mark.parametrize(
    ("resolution", "version"), [("lowest-direct", "3.11"), ("highest", "3.13")]
)
def test_other_versions_of_the_dependencies(tmp_path, resolution, version):
    def uv(*arguments):
        return subprocess.check_output([program("uv"), *arguments], cwd=tmp_path, text=True)

    uv("venv", "--python", version, "env")
    install = ["pip", "install", "--python", "env"]
    uv(*install, f"--resolution={resolution}", f"{ROOT}[cluster,s3,parquet,netcdf]")
    (tmp_path / "pins.txt").write_text(pins := uv("pip", "freeze", "--python", "env"))
    print(pins)
    uv(*install, "--constraints=pins.txt", *TEST_TOOLS)
    assert_tests_pass(
        tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "python",
        ["tests"],
        "--ignore=tests/pipeline/test_export_iohprofiler.py",  # its reader has bounds of its own
        # Libraries of different ages warn about each other.
        *(["-W", "ignore::DeprecationWarning"] if resolution != "highest" else []),
    )

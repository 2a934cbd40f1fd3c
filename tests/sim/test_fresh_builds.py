"""Checks that compile the kernel again: for another processor, and with faults put in."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from epochal import kernel_cache, sim

pytestmark = pytest.mark.long

DIGESTS = """
import hashlib
import numpy as np
from epochal.sim.block_ga.class_chain import ClassChain
from epochal.sim.block_ga.simulator import BitStrings
from epochal.sim.block_ga.setting import Setting

cases = [(ClassChain, Setting(8, 4, 0.01, M)) for M in (30, 10**4, 10**11)] + [
    (BitStrings, Setting(N, K, q, M, crossover, start))
    for N, K in [(10, 6), (30, 5), (3, 64), (2, 100)]
    for q in (1e-5, 0.005, 0.2)
    for M, crossover, start in [(1, 0, None), (10, 1, None), (27, 0.5, 2)]
    + [(51, 0, 2), (51, 0.6, None), (1000, 1, 1)]
]
for simulator, s in cases:
    counts = np.full(s.N + 1, s.M // 3 + 1)
    batch = simulator(s, range(3), seed=1, quorum=counts, settled=counts)
    traces = {"mean_fitness": np.zeros((3, 301), "f4"), "best_fitness": np.zeros((3, 301), "i2")}
    batch.advance(300, traces)
    for name, values in (traces | batch.results()).items():
        print(simulator.__name__, s, name, hashlib.sha256(values.tobytes()).hexdigest())
"""


def python(*arguments, **environment):
    command, env = [sys.executable, *arguments], os.environ | environment
    return subprocess.run(command, env=env, capture_output=True, text=True)


def test_numbers_are_the_same_on_a_processor_without_extensions(tmp_path):
    native = python("-c", DIGESTS)
    generic = python("-c", DIGESTS, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path))
    assert (native.returncode, generic.returncode) == (0, 0), native.stderr + generic.stderr
    assert native.stdout.count("mean_fitness") == 75
    assert generic.stdout.splitlines() == native.stdout.splitlines()


def test_the_general_kernel_and_counts_give_their_numbers_without_extensions_too(tmp_path):
    tests = [str(Path(__file__).with_name("test_streams.py")), "-k", "general_kernel or of_counts"]
    result = python("-m", "pytest", *tests, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path))
    assert "6 passed" in result.stdout, result.stdout + result.stderr


# Each wraps a function before the kernel is compiled, so none depends on the kernel's text.
FAULTS = {
    "q is 3% too high": (
        "test_every_bit_flips",
        """
def split_mutation(setting):
    return min(1.03 * setting.q, 1), 0.0
""",
        "block_ga/parameters.py",
    ),
    "cuts fall on block borders": (
        "test_pairs_swap_tails",
        """
from ..random.streams import scale_lanes, take
from ..simd.memory import load
@inline
def eight_cuts(population):
    N, K = population.params.layout[:2]
    random = take(stream_of(population), 8)
    return scale_lanes(load(random, 0), N)[0] * K, scale_lanes(load(random, 4), N)[0] * K
""",
        "block_ga/crossover.py",
    ),
    "one pick in 32 ignores fitness": (
        "test_selection_is_proportional",
        """
from ..random.streams import below
_select = select
@inline
def select(stream, entries, size, shift, total, top, out, picks, scratch):
    _select(stream, entries, size, shift, total, top, out, picks, scratch)
    for i in range(picks):
        if below(stream, 32) == 0:
            out[i] = entries[below(stream, size)]
""",
        "selection/proportional.py",
    ),
    "a small population accepts one proposal in 32 unseen": (
        "test_selection_is_proportional",
        """
_fair = _sixteen_proposals
@inline
def _sixteen_proposals(random, M, best, surplus):
    parents, needs = _fair(random, M, best, surplus)
    return parents, needs & ((random & 31 == 0) ^ 0xFFFF)
""",
        "block_ga/plain/small_population.py",
    ),
    "a tied contest goes to the newer genome": (
        "test_kernel_follows and tournament",
        """
@inline
def _fitter(first, second, shift):
    return choose(first < second, second, first)
""",
        "selection/tournament.py",
    ),
    "tied strings are taken as they lie": (
        "test_of_equals",
        """
@inline
def _random_subset(stream, entries, size, wanted):
    return entries
""",
        "selection/order.py",
    ),
    "survivors tie with children": (
        "test_kernel_follows and elite",
        """
_take_first = take_first
@inline
def take_first(stream, entries, size, children, shift, best, related, out, wanted, scratch, guess):
    return _take_first(stream, entries, size, size, shift, best, True, out, wanted, scratch, guess)
""",
        "selection/order.py",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_planted_fault_is_caught(fault, tmp_path):
    test, code, file = FAULTS[fault]
    copy = tmp_path / "epochal" / "sim"
    shutil.copytree(Path(sim.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy.parent / "__init__.py").touch()
    shutil.copy(kernel_cache.__file__, copy.parent)
    (copy / file).write_text((copy / file).read_text("utf-8") + code, "utf-8")
    tests = shutil.copytree(Path(__file__).parent, tmp_path / "tests")
    shutil.copytree(Path(__file__).parents[1] / "reference", tmp_path / "reference")
    files = [str(tests / f"test_{name}.py") for name in ("generation", "family", "family_chains")]
    arguments = [*files, "-k", test, "-x", "--import-mode=importlib", "--tb=short"]
    result = python("-m", "pytest", *arguments, PYTHONPATH=str(tmp_path))
    assert re.search(r"assert (check.fits|follows)\(", result.stdout), result.stdout + result.stderr
    assert re.search(r"E   (AssertionError: )?assert", result.stdout)
    assert result.returncode == 1

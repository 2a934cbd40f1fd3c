"""Users' landscapes: registering one, its place in a store's identity, and its way to workers."""

import ctypes
import itertools
import pickle
import sys
import textwrap
import types

import numba
import numpy as np
import pytest

import epochal
from epochal import InputError
from epochal.pipeline.block_ga import landscapes
from epochal.pipeline.report.store_report import report
from epochal.pipeline.snapshot.copy import Snapshot
from epochal.pipeline.sweeps.sweep import parse_sweep
from epochal.sim.block_ga.errors import ScoreError
from epochal.sim.block_ga.general.user_landscape import scorer_of, try_function
from epochal.sim.block_ga.landscapes import Landscape
from epochal.sim.block_ga.setting import Setting

GRID = {"N": 3, "K": 2, "q": 0.05, "M": 40}


def define(path, text, **names):
    """The function `f` of a source file, as a script or a notebook's cell defines it."""
    path.write_text(text)
    names |= {"__name__": "__main__", "np": np, "numba": numba}
    exec(compile(text, str(path), "exec"), names)
    return names["f"]


SOURCE = """
WEIGHTS, SHIFT = np.array([1, 2, 3]), 1

def weight(i):
    return WEIGHTS[i % 3] + options.bonus

def f(bits, N, K):
    return sum([bits[i] * weight(i) for i in range(N * K)]) + SHIFT
"""


def snapshot(path, text, bonus=0):
    options = types.ModuleType("options")
    options.bonus, options.unused = bonus, object()
    return Snapshot.of(define(path, text, options=options))


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("(bits, N, K):\n", '(bits,  N, K):  # why\n    """What."""\n\n', True),
        ("WEIGHTS, SHIFT =", "OTHER = 5\nWEIGHTS, SHIFT =", True),
        ("+ SHIFT", "- SHIFT", False),
        ("3]), 1", "3]), 2", False),
        ("[1, 2, 3]", "[1, 2, 4]", False),
        ("i % 3", "i % 2", False),
    ],
)
def test_the_digest_follows_what_can_change_a_score(tmp_path, old, new, same):
    first = snapshot(tmp_path / "a.py", SOURCE)
    assert (snapshot(tmp_path / "b.py", SOURCE.replace(old, new)).digest == first.digest) == same
    assert snapshot(tmp_path / "c.py", SOURCE, bonus=1).digest != first.digest


def test_closures_and_functions_without_source_are_told_apart():
    def closure(k):
        return lambda bits, N, K: bits[k]

    functions = [closure(0), closure(1), *(eval(f"lambda bits, N, K: bits[{k}]", {}) for k in "01")]
    assert len({Snapshot.of(function).digest for function in functions}) == 4
    assert Snapshot.of(closure(0)) == Snapshot.of(closure(0))


def test_a_snapshot_needs_no_module_and_ignores_later_changes(tmp_path, monkeypatch):
    module = types.ModuleType("mine")
    monkeypatch.setitem(sys.modules, "mine", module)
    exec("import numpy\nW = numpy.array([2])\ndef f(bits, N, K): return W[0] * N", vars(module))
    sent = pickle.dumps(Snapshot.of(module.f))
    module.W[0] = 5
    monkeypatch.delitem(sys.modules, "mine")
    assert pickle.loads(sent).function()(None, 3, 1) == 6


@pytest.mark.parametrize(
    ("options", "function", "message"),
    [
        ({}, None, "needs the highest score"),
        ({"top": "N * s"}, None, "can use N, K and L, not s"),
        ({"top": 1.5}, None, "whole number"),
        ({"top": 1}, lambda bits, N, K: 0, "Give one with name="),
        ({"top": 1, "name": "Royal_Road"}, lambda bits, N, K: 0, "built-in"),
        ({"top": 1, "name": "f"}, lambda bits: 0, "three arguments"),
    ],
)
def test_a_bad_registration_gets_one_message(options, function, message):
    with pytest.raises(InputError, match=message):
        epochal.register_landscape(**options)(function)


TABLE = [0, 1]


@pytest.mark.parametrize(
    ("top", "function", "message"),
    [
        (1, lambda bits, N, K: TABLE[bits[0]], "landscape f cannot .* TABLE, a list"),
        (1, lambda bits, N, K: open("x"), "cannot compile the landscape f"),  # noqa: SIM115
        ("N / 2", lambda bits, N, K: 0, "landscape f at N = 3, K = 2: top is 1.5"),
        ("10 ** L", lambda bits, N, K: 0, "top is 1000000"),
        ("N", lambda bits, N, K: bits.sum(), "landscape f .*[456]"),
    ],
)
def test_a_bad_landscape_gets_one_message_before_anything_is_written(
    tmp_path, top, function, message
):
    epochal.register_landscape(top=top, name="f")(function)
    sweep = {"replicates": 1, "generations": 9, "grid": GRID | {"landscape": "f"}}
    with pytest.raises(InputError, match=message):
        epochal.run(sweep, tmp_path / "s.zarr")
    assert not list(tmp_path.iterdir())


def test_a_rare_score_out_of_range_stops_the_runs():
    epochal.register_landscape(top="L", name="f")(
        lambda bits, N, K: -1 if bits.sum() == N * K - 1 and bits[0] == 0 else bits.sum()
    )
    with pytest.raises(InputError, match="landscape f gave the score -1 for the string 011111 "):
        epochal.simulate(**GRID, landscape="f", generations=200, replicates=5)


def test_a_store_knows_its_landscape_but_can_be_read_without_it(tmp_path, monkeypatch):
    def register(text):
        source = f"def f(bits, N, K):\n    return {text}"
        epochal.register_landscape(top="L - 1")(define(tmp_path / f"{len(text)}.py", source))

    register("(bits[1:] == bits[:-1]).sum()")
    store = tmp_path / "s.zarr"
    sweep = {"replicates": 3, "generations": 30, "grid": GRID | {"landscape": ["f", "trap"]}}
    tree = epochal.run(sweep, store, report=False)
    run = epochal.replay(store, 1, landscape="f", genomes=[30])
    genomes = run["genomes"].sel(snapshot=30).values
    scores = (genomes[:, 1:] == genomes[:, :-1]).sum(axis=1)
    assert run["mean_fitness"][30] == pytest.approx(scores.mean())

    register("bits[1:].sum()")
    for call in (lambda: epochal.run(sweep, store), lambda: epochal.replay(store, landscape="f")):
        with pytest.raises(InputError, match="source of f"):
            call()

    monkeypatch.setattr(landscapes, "_registered", {})
    again = epochal.open(store)
    assert again["optimum"].identical(tree["optimum"])
    assert (epochal.analyse(again.sel(replicate=[0, 1]))["optimum/runs"] == 2).all()
    assert not epochal.verify(store)
    for name in ("x.csv", "x.zip"):
        epochal.export(store, tmp_path / name)
    report(store)
    epochal.replay(store, landscape="trap")
    with pytest.raises(InputError, match=r"landscape f is not known.*--import"):
        epochal.replay(store, landscape="f")
    grown = epochal.run(sweep | {"grid": GRID | {"q": 0.01}}, store, report=False)
    assert grown["runs/generations"].count() == 3 * 3


TABLES = """
import math, random
W, SMALL = np.arange(200) % 3, np.full(200, 100, np.int8); U = (W * 7).astype(np.uint8)
@numba.njit("int64(float64)")
def whole(x): return x
@numba.njit
def half(k): return 2 ** -k
def f(bits, N, K):
"""
TOTAL = "t = 0\nfor i in range(N * K): {}\nreturn {}"


def try_on(path, body, N=100, K=2):
    source = TABLES + textwrap.indent(body, "    ")
    epochal.register_landscape(top=8000)(define(path / "mine.py", source))
    parse_sweep(
        {"replicates": 1, "generations": 1, "grid": GRID | {"N": N, "K": K, "landscape": "f"}}
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return np.random.randint(2)", r"calls np.random.randint \(.*mine.py, line 9\)"),
        ("return bits.sum() == 77 and random.random() < 0.5", "calls random.random"),
        ("return int(8 * 2 ** -K)", "score 0, when compiled, .* Python, it gives 2"),
        ("return int(8 * half(bits[0] + 1))", "Run by Python, it gives [24]"),
        ("return int(8 * 2 ** -W[1])", "Run by Python, it raises ValueError"),
        (TOTAL.format("t = 2 * t + bits[i]", "t % 7"), "Run by Python, it gives"),
        (TOTAL.format("t += int(bits[i]) << i", "t > 0"), "Run by Python, it gives"),
        (TOTAL.format("t += bits[i] * (U[i] - U[i - 1] > 0)", "t"), "Run by Python, it gives"),
        ("return (bits * SMALL + bits * SMALL).sum() % 999", "Run by Python, it gives"),
        # Only a search for high scores meets such a string.
        ("n = (bits == W % 2).sum()\nreturn n + (n > 165) * 8 * 2 ** -K", "Run by Python"),
        ("x = 1\nreturn bits @ W", r"mine.py, line 10, `return bits @ W`.*\(bits \* W\).sum"),
        ("x = 1\nreturn (bits.sum(),)", "mine.py, line 10, .* it returns .*Return one number"),
        ("return bits[:1]", "line 9, .* it returns .*array"),
        ("x = 1\nreturn int(str(bits), 2)", "mine.py, line 10, .* as a loop"),
        ("x = 1\nimport math\nreturn x", "mine.py, line 10, `import math`"),
    ],
)
def test_a_landscape_that_would_mislead_is_refused_with_its_cause(tmp_path, body, message):
    with pytest.raises(InputError, match=message):
        try_on(tmp_path, body)


@pytest.mark.parametrize(
    ("body", "score"),
    [
        (TOTAL.format("t += bits[i]", "t"), 200),
        (TOTAL.format("t += SMALL[i] * bits[i]", "t // 4"), 5000),
        (TOTAL.format("t = (t * 6364136223846793005 + bits[i]) & 1", "t"), 0),
        ("return bits.view(np.uint8).sum()", 200),
        ("return whole(bits.sum() / 3) + math.floor(2.0 ** -K)", 66),
        ("return np.bincount(bits, minlength=2)[1] + W[bits].sum()", 400),
        ("np.random.seed(bits.sum())\nreturn np.random.random() < 2", 1),
    ],
)
def test_a_correct_landscape_is_not(tmp_path, body, score):
    try_on(tmp_path, body)
    landscape = landscapes.runnable(landscapes.registered_landscapes()["f"])
    assert scorer_of(Setting(100, 2, 0, 1, landscape=landscape))(np.ones(200, np.int8)) == score


def test_scores_that_change_are_refused_whatever_their_source():
    clock = ctypes.CFUNCTYPE(ctypes.c_int)(itertools.count().__next__)
    landscape = Landscape("clock", lambda N, K: 1, lambda bits, N, K: clock() % 2)
    with pytest.raises(ScoreError, match=r"gave the score . and then ."):
        try_function(Setting(2, 2, 0, 1, landscape=landscape))


TENTHS = np.random.default_rng(0).integers(1, 10, 20) * 0.1


def tenths(bits, N, K):
    return int((bits * TENTHS).sum() * 10)


def first_zero(bits, N, K):
    for i in range(N * K):
        if bits[i] == 0:
            found = i
            break
    return found


@pytest.mark.parametrize("function", [tenths, first_zero])
def test_sums_of_fractions_and_unset_variables_are_held_against_python(function):
    epochal.register_landscape(top="10 * L")(function)
    with pytest.raises(epochal.InputError, match="Run by Python"):
        epochal.simulate(N=5, K=4, q=0.01, M=4, landscape=function.__name__, generations=1)

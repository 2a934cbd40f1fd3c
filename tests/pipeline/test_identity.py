"""A store knows a user's model by all the code that makes its runs, and by nothing else."""

import importlib
import linecache
import os
import py_compile
import subprocess
import sys
from textwrap import indent

import cloudpickle
import numpy as np
import pytest
import xarray as xr

import epochal
from epochal import InputError
from epochal.pipeline.model.sources import sources
from epochal.pipeline.sweeps.sweep import parse_sweep

HEADER = """
import argparse, collections, contextlib, dataclasses, enum, functools, itertools, logging, random
import re, threading, types, typing
import numba, numpy as np, pydantic
import epochal, neighbour
"""
MODEL = """
@epochal.register_model
class Mine({bases}epochal.StepModel):
    name = "mine"
    axes = (epochal.Axis("M", "population size", int, 1, 99),)
    observed = {{"x": "position"}}
{members}
    def start(self, point, rng):
        return 0.0

    def step(self, x, point, rng):
        return x + rng.random() * {value}

    def observe(self, x, point):
        return {{"x": x}}
"""
SWEEP = {"model": "mine", "replicates": 2, "generations": 5, "grid": {"M": 3}}


def model(value, above="", members="", bases=""):
    """The text of a model whose step uses `value`."""
    return HEADER + above + MODEL.format(value=value, members=indent(members, "    "), bases=bases)


@pytest.fixture
def load(tmp_path, monkeypatch):
    """A function that writes mine.py and neighbour.py, and imports them as a new process would."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)

    def forget():
        for name in {"mine", "neighbour"} & sys.modules.keys():
            if name in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.unregister_pickle_by_value(sys.modules[name])
            del sys.modules[name]

    def load(text, neighbour=""):
        forget()
        (tmp_path / "mine.py").write_text(text)
        if neighbour is not None:
            (tmp_path / "neighbour.py").write_text(neighbour)
        importlib.invalidate_caches()
        return importlib.import_module("mine")

    yield load
    forget()


@pytest.fixture
def run(tmp_path):
    def run(replicates=2, store="s.zarr", sweep=SWEEP, **options):
        sweep = sweep | {"replicates": replicates}
        return epochal.run(sweep, tmp_path / store, report=False, **options)["traces"].load()

    return run


def digest(module):
    return sources(module.Mine(), {})["source of mine and all that it uses"]


DECORATOR = """
def logged(method):
    @functools.wraps(method)
    def wrapper(*arguments):
        return method(*arguments)
    return wrapper
"""
# In each, the edit is from 2 to 3 at the mark ?.
EDITS = {
    "helper": model("f()", "def f(): return ?"),
    "helper below": model("f()") + "def f(): return g()\ndef g(): return ?",
    "constant": model("C", "C = ?"),
    "default": model("f()", "def f(a=?): return a"),
    "keyword default": model("self.f()", members="def f(self, *, a=?): return a"),
    "property": model("self.p", members="@property\ndef p(self): return ?"),
    "cached property": model("self.p", members="@functools.cached_property\ndef p(self): return ?"),
    "class method": model("self.f()", members="@classmethod\ndef f(cls): return ?"),
    "static method": model("Mine.f()", members="@staticmethod\ndef f(): return ?"),
    "decorated": model("self.f()", DECORATOR, "@logged\ndef f(self): return ?"),
    "decorator": model("f()", "def d(f): return lambda: ? * f()\n@d\ndef f(): return 1"),
    "library's decorator": model("f()", "@np.errstate(all='ignore')\ndef f(): return ?"),
    "cached": model("f()", "@functools.cache\ndef f(): return ?"),
    "dispatch": model(
        "f(1)", "@functools.singledispatch\ndef f(a): ...\n@f.register(int)\ndef _(a): return ?"
    ),
    "compiled": model("f()", "@numba.njit\ndef f(): return ?"),
    "vectorized": model("f(1)", "@numba.vectorize\ndef f(a): return ?"),
    "np.vectorize": model("f(1)", "f = np.vectorize(lambda a: ?)"),
    "jitclass": model(
        "A().f()",
        "@numba.experimental.jitclass([])\nclass A:\n def __init__(s): pass\n def f(s): return ?",
    ),
    "class attribute": model("self.c", members="c: typing.ClassVar = ?"),
    "private attribute": model("self._c", members="_c = ?"),
    "post init": model("self._c", members="_c = 0\ndef model_post_init(self, _): self._c = ?"),
    "validator": model(
        "self._c",
        members="_c = 0\n@pydantic.model_validator(mode='after')\n"
        "def v(self):\n self._c = ?\n return self",
    ),
    "type of a field": model(
        "self.a.f()", "class A(pydantic.BaseModel):\n def f(self): return ?", "a: A = A()"
    ),
    "mixin": model("self.f()", "class A:\n def f(self): return ?", bases="A, "),
    "base": model(
        "self.f()",
        "class A(epochal.StepModel):\n def f(self): return ?",
        "def f(self): return super().f()",
        "A, ",
    ),
    "hook": model("1", members="def derive(self, values): return {**values, 'z': ?}"),
    "private hook": model("1", members="def _observed(self, x, point): return {'x': ?}"),
    "method that a library calls": model(
        "A(a=1)['b']", "class A(collections.UserDict):\n def __missing__(self, k): return ?"
    ),
    "by name": model("getattr(self, 'f' + 'g')()", members="def fg(self): return ?"),
    "global by name": model("globals()['f']()", "def f(): return ?"),
    "nested class": model("self.A().f()", members="class A:\n def f(self): return ?"),
    "special method": model("A()()", "class A:\n def __call__(self): return ?"),
    "closure": model("f()", "def make(a): return lambda: a\nf = make(?)"),
    "lambda": model("F[1]()", "F = [lambda: 2, lambda: ?]"),
    "inner lambda": model("f()", "f = (lambda: lambda: ?)()"),
    "partial": model("f(1)", "f = functools.partial(max, ?)"),
    "bound method": model("f('a')", "f = {'a': ?}.get"),
    "function attribute": model("f.c", "def f(): ...\nf.c = ?"),
    "library function": model("f(2)", "f = [0, 0, np.log, np.sqrt][?]"),
    "dict": model("C['a'][0]", "C = {'a': [?]}"),
    "set": model("max(C)", "C = {1, ?}"),
    "array": model("C[5000]", "C = np.ones(9999); C[5000] = ?"),
    "deep": model("len(C)", "C = ?\nfor _ in range(2000): C = [C]"),
    "np.frompyfunc": model("f(1)", "f = np.frompyfunc(lambda a: ?, 1, 1)"),
    "deque": model("C[0]", "C = collections.deque([?])"),
    "sparse": model("C[0, 0]", "import scipy.sparse as s\nC = s.csr_array([[?]])"),
    "table": model("C.a[0]", "import pandas\nC = pandas.DataFrame({'a': [?]})"),
    "dataclass": model("C.a", "@dataclasses.dataclass(slots=True)\nclass A:\n a: int\nC = A(?)"),
    "factory": model(
        "A().a",
        "@dataclasses.dataclass\nclass A:\n a: int = dataclasses.field(default_factory=lambda: ?)",
    ),
    "named tuple": model("A().a", "class A(typing.NamedTuple):\n a: int = ?"),
    "enum": model("A.B.value", "class A(enum.Enum):\n B = ?"),
    "namespace": model("C.a", "C = types.SimpleNamespace(a=?)"),
    "option": model("C.a", "C = argparse.Namespace(a=?)"),
    "beside a counter": model("f()", "C = {'n': 0, 'a': ?}\ndef f(): C['n'] += 1; return C['a']"),
    "start of a cache": model("f(1)", "C = {1: ?}\ndef f(k): return C.setdefault(k, 0)"),
    "neighbour's function": model("neighbour.f()"),
    "neighbour's constant": model("neighbour.C"),
    "neighbour as argument": model("f(neighbour)", "def f(module): return module.C"),
    "import in a function": model("f()", "def f():\n from neighbour import C\n return C"),
}


@pytest.mark.parametrize("kind", EDITS)
def test_any_edit_of_what_the_runs_use_is_seen(load, kind):
    neighbour = "C = ?\ndef f(): return ?"
    first, edited, again = (
        digest(load(EDITS[kind].replace("?", n), neighbour.replace("?", n))) for n in "232"
    )
    assert first == again != edited


PLAIN = model("f(neighbour.C)", "def f(a):\n    g = lambda: a\n    return f'{g()!r:>4}'.count('1')")
SUMMARY = """
def summary(self, point, record_every):
    return self.fold(point)

def fold(self, point):
    return helper(neighbour.D)
"""


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace("def f(a):", '# Why.\n\ndef f(\n    a: int,\n) -> int:\n    """What."""'),
        PLAIN.replace("lambda: a", "lambda: (\n a\n)").replace("'1'", '"1"'),
        PLAIN.replace("class Mine(", "class Other(") + "Mine = Other",
        PLAIN.replace('    name = "mine"', '    """What."""\n    name = "mine"'),
        PLAIN.replace("position", "place").replace('size", int, 1, 99', '", int, 1, 999'),
        PLAIN + indent(SUMMARY, "    ") + "def helper(d): return d",
        PLAIN + "    def report(self, store, points): return np.random.rand()",
        PLAIN + "UNUSED = 1",
    ],
    ids=["layout", "lambda", "name", "docstring", "wording", "summary", "report", "unused"],
)
def test_other_edits_are_not(load, text):
    assert digest(load(PLAIN, "C = 1\nD = 1")) == digest(load(text, "C = 1\nD = 2"))


def test_the_digest_is_the_same_in_every_version_of_python(load):
    kinds = ("lambda", "dataclass", "factory", "named tuple", "enum", "base", "post init", "set")
    kinds += ("partial", "cached", "type of a field", "library's decorator", "nested class")
    texts = [PLAIN, *(EDITS[kind].replace("?", "2") for kind in kinds)]
    assert " ".join(digest(load(text, "C = 1"))[:4] for text in texts) == (
        "c3ab 2d72 51b3 2ce2 0772 ee9b 467d 59ff 39e4 10e4 bcb7 5f9d bcb7 c236"
    )


def test_a_store_refuses_an_edited_helper_and_takes_it_back(load, run, tmp_path):
    load(EDITS["helper"].replace("?", "2"))
    run()
    load(EDITS["helper"].replace("?", "3"))
    for call in (lambda: run(3), lambda: epochal.replay(tmp_path / "s.zarr")):
        with pytest.raises(InputError, match="source of mine and all that it uses"):
            call()
    load(EDITS["helper"].replace("?", "2"))
    assert run(3)["x"].count() == 3 * 6


MEMOIZE = """
def memoize(function):
    known = {}
    def wrapper(k):
        if k not in known:
            known[k] = function(k)
        return known[k]
    return wrapper
"""
COUNTER = "class A:\n def __init__(self): self.n = 0\n def add(self): self.n += 1\nC = A()\n"
# Each defines f(x), which keeps something of every call.
MEMORIES = {
    "dict": "C = {}\ndef f(x): C[x] = 1",
    "nested": "C = {'seen': []}\ndef f(x): C['seen'].append(x)",
    "groups": "C = collections.defaultdict(list)\ndef f(x): C[x].append(x)",
    "counter": "N = 0\ndef f(x):\n global N\n N += 1",
    "made on use": "def f(x):\n global N\n N = x\n return N",
    "entry": "C = collections.Counter()\ndef f(x): C['calls'] += 1",
    "iterator": "C = itertools.count()\ndef f(x): next(C)",
    "default": "def f(x, known={}): known[x] = 1",
    "closure": MEMOIZE + "@memoize\ndef f(x): ...",
    "nonlocal": "def make(n):\n def f(x):\n  nonlocal n\n  n += 1\n return f\nf = make(0)",
    "lru_cache": "@functools.lru_cache(9)\ndef f(x): ...",
    "function attribute": "def f(x): f.calls += 1\nf.calls = 0",
    "class attribute": "class A:\n n = 0\n def __init__(self, x): A.n += 1\nf = A",
    "own class": "class f:\n n = 0\n def __init__(self, x): type(self).n += 1",
    "class method": "class A:\n n = 0\n @classmethod\n def f(c, x): c.n += 1\nf = A.f",
    "object": COUNTER + "def f(x): C.add()",
    "callable": "class A(dict):\n def __call__(self, x): self[x] = 1\nf = A()",
    "alias": "C = set()\ndef f(x):\n seen = C\n seen.add(x)",
    "argument": "C = {}\ndef g(x, known): known[x] = 1\ndef f(x): g(x, C)",
    "scratch": "C = np.empty(3)\ndef f(x): np.add(x, np.ones(3), out=C)",
    "neighbour": "def f(x): neighbour.SEEN.append(x); neighbour.last = x",
    "logger": "C = logging.getLogger(__name__)\ndef f(x): C.debug(x)",
    "lock": "C = threading.Lock()\ndef f(x):\n with C: ...",
}


@pytest.mark.parametrize("kind", MEMORIES)
def test_what_the_runs_themselves_change_is_no_edit(load, kind):
    text = model("bool([f(x)])", MEMORIES[kind])
    module = load(text, "SEEN = []")
    before = digest(module)
    module.Mine().step(0.5, {}, np.random.default_rng(0))
    assert digest(module) == before == digest(load(text, "SEEN = []"))


@pytest.mark.parametrize("change", ["C['a'] = 2", "C = {'a': 2}", "W[0] = 2", "Mine.r = 2"])
def test_a_value_that_the_user_changes_between_sweeps_is_an_edit(load, change):
    """The runs change local variables and attributes of the same names."""
    above = "C, W = {'a': 1}, np.ones(2)\nclass A:\n def __init__(self): self.r = 1\n"
    above += "def g(W, other):\n C = {}\n C['a'] = W[0] = A().r\n return other['a']"
    module = load(model("g(W.copy(), C) * self.r", above, "r: typing.ClassVar = 1"))
    before = digest(module)
    exec(change, vars(module))
    assert digest(module) != before


def test_a_store_grows_with_a_cache_but_not_after_a_change_beside_it(load, run):
    members = "known: typing.ClassVar = {}\ndef f(self, x):\n self.known[x] = 1\n return g()"
    above = "C = {'n': 0, 'a': 1}\ndef g(): C['n'] += 1; return C['a']"
    module = load(model("self.f(x)", above, members))
    run(), run(3)
    module.C["a"] = 2
    with pytest.raises(InputError, match="other data"):
        run(4)
    load(model("self.f(x)", above, members))
    assert run(4)["x"].count() == 4 * 6


LANDSCAPE = """
import epochal, numba, neighbour
@epochal.register_landscape(top=9)
def mine(bits, N, K):
    return bits[0] + below() + neighbour.f()
def below(): return ?
"""
ON_LANDSCAPE = {"generations": 3, "grid": {"N": 2, "K": 2, "q": 0.1, "M": 4, "landscape": "mine"}}


@pytest.mark.parametrize("file", ["mine.py", "neighbour.py"])
@pytest.mark.parametrize(
    ("text", "sweep"),
    [(model("f() * neighbour.f()") + "def f(): return ?", SWEEP), (LANDSCAPE, ON_LANDSCAPE)],
    ids=["model", "landscape"],
)
def test_an_edit_after_the_import_does_not_enter_the_identity(
    load, run, tmp_path, text, sweep, file
):
    old = {"mine.py": text.replace("?", "2"), "neighbour.py": "def f(): return 2"}
    new = old | {file: old[file].replace("return 2", "return 3")}
    load(*old.values())
    (tmp_path / file).write_text(new[file])
    run(sweep=sweep)
    load(*new.values())
    with pytest.raises(InputError, match="source of mine"):
        run(3, sweep=sweep)
    load(*old.values())
    assert run(3, sweep=sweep).sizes["replicate"] == 3


def test_stores_of_release_0_2_0_still_know_their_code(load):
    """The digests are those that the release recorded."""
    members = "@staticmethod\ndef f(a=1):\n 'What.'\n return a\ndef advice(self, *_): yield ''"
    digests = sources(load(model("self.f()", members=members)).Mine(), {})
    assert digests["source of mine"] == "0a7d663388fdfc6a"
    below = "import math, numpy as np\nW = np.ones(2, np.int8), 1.5\n@numba.njit('int64()')\n"
    below += "def below(): return math.floor(W[1])"
    load(LANDSCAPE.replace("def below(): return ?", below), "def f(): return 2")
    identity = parse_sweep(ON_LANDSCAPE | {"replicates": 1}).identity()
    assert identity["source of mine"] == "280757e38b2b9ce9, top = 9"


def test_a_store_without_the_whole_digest_is_replayed_before_it_grows(load, run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("epochal.pipeline.sweeps.sweep.sources", lambda *_: {})  # as in 0.2.0
        load(EDITS["helper"].replace("?", "2"))
        run()
    load(EDITS["helper"].replace("?", "3"))
    with pytest.raises(InputError, match="comes out differently"):
        run(3)
    load(EDITS["helper"].replace("?", "2"))
    assert run(3).sizes["replicate"] == 3


@pytest.mark.parametrize(
    "text",
    [
        model("eval(F)", "S, F = ?, 'S * 2'\n"),
        model("getattr(sys.modules[__name__], 'g')()", "import sys\ndef g(): return ?\n"),
        model("KEPT.maxlen", "KEPT = collections.deque(maxlen=?)\n"),
    ],
)
def test_an_edit_that_no_digest_sees_is_found_by_replaying(text, load, run):
    load(text.replace("?", "2"))
    run()
    load(text.replace("?", "3"))
    with pytest.raises(InputError, match="other data"):
        run(3)


@pytest.mark.slow
def test_a_worker_that_imports_other_values_is_refused(load, run):
    load(model("f()", "def f():\n    import neighbour\n    return neighbour.S\n"), "S = 1")
    sys.modules["neighbour"].S = 2
    with pytest.raises(InputError, match="other runs on a worker"):
        run(workers=1)


def test_a_damaged_store_of_a_model_is_repaired_as_it_grows(load, run, tmp_path):
    load(model("1"))
    before = run()
    next(tmp_path.glob("s.zarr/traces/x/c*")).write_bytes(b"damaged")
    np.testing.assert_array_equal(run(3)["x"][:, :2], before["x"])


def test_an_annotation_of_a_variable_is_no_edit(load):
    texts = (model("f(1)", f"def f(a):\n    b{hint} = a\n    return b\n") for hint in ("", ": int"))
    assert len({digest(load(text)) for text in texts}) == 1


def test_a_store_takes_an_edit_of_a_method_that_only_reports_use(load, run, tmp_path):
    for replicates in (2, 3):
        load(model("1", members=f"def title(self): return {replicates}"))
        assert run(replicates).sizes["replicate"] == replicates
    assert epochal.replay(tmp_path / "s.zarr").sizes["generation"] == 6


def test_the_source_is_kept_when_its_file_is_deleted(load, tmp_path):
    module = load(model("f()", "def f():\n async def g(): ...\n return 2"))
    before = digest(module)
    (tmp_path / "mine.py").unlink()
    assert digest(module) == before


def test_stale_bytecode_is_refused(load, run, tmp_path):
    (file := tmp_path / "neighbour.py").write_text("def f(): return 1234")
    py_compile.compile(file, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    load(model("neighbour.f()"), "def f(): return 4321")
    with pytest.raises(InputError, match=r"neighbour.py was edited after .* f .*__pycache__"):
        run()
    assert not (tmp_path / "s.zarr").exists()


def test_cells_of_a_notebook_have_the_identity_of_the_same_file(load, monkeypatch):
    def run_cell(number, text):
        name = f"<cell {number}>"
        monkeypatch.setitem(linecache.cache, name, (len(text), None, text.splitlines(True), name))
        exec(compile(text, name, "exec"), notebook)

    text = model("f()", "def f(): return np.sqrt(2)")
    expected, notebook = digest(load(text)), {"__name__": "__main__"}
    run_cell(1, HEADER)
    run_cell(2, text.removeprefix(HEADER))
    mine = notebook["Mine"]()
    assert expected in sources(mine, {}).values()
    run_cell(3, "def f(): return np.sqrt(3)")
    assert expected not in sources(mine, {}).values()


@pytest.mark.parametrize(
    "decorator",
    ["numba.njit", "numba.njit('int64()')", "numba.njit(cache=True)", "functools.cache"],
)
def test_a_helper_that_holds_an_old_value_is_renewed(load, run, decorator):
    text = model("f()", f"import neighbour\n@{decorator}\ndef f(): return neighbour.C + 0.5")
    module = load(text, "C = 2")
    old = module.f()
    module.neighbour.C = 3
    changed = run()
    assert module.f() == old + 1
    load(text, "C = 3")
    xr.testing.assert_equal(run(store="new.zarr")["x"], changed["x"])


def test_a_landscape_compiles_a_helper_with_a_signature_anew(load):
    text = LANDSCAPE.replace("def below(): return ?", "C = 1\n@numba.njit('int64()')\n")
    module = load(text + "def below(): return C + 0.5", "def f(a=0): return a")
    module.C = 5
    runs = epochal.simulate(**ON_LANDSCAPE["grid"], generations=0)
    assert runs["best_fitness"].item() in (5, 6)


@pytest.mark.parametrize(
    ("value", "above", "message"),
    [
        ("np.random.rand()", "", r"calls np.random.rand \(.*mine.py, line \d+\)"),
        ("(x > 1e9 and random.random())", "", "calls random.random"),
        ("f()", "from numpy.random import normal\ndef f(): return normal()", "calls normal"),
        ("f()", "@numba.njit\ndef f(): return np.random.random()", "calls np.random.random"),
        ("np.random.default_rng().random()", "", "two runs from one seed differ in generation 1"),
        ("(x > 5 and G.random() or 1)", "G = np.random.default_rng(0)", "two runs from one seed"),
    ],
)
def test_a_model_with_other_random_numbers_is_refused(load, run, tmp_path, value, above, message):
    load(model(value, above))
    with pytest.raises(InputError, match=message):
        run()
    assert not (tmp_path / "s.zarr").exists()


def test_a_compiled_helper_may_seed_its_generator_from_rng(load, run):
    above = "@numba.njit\ndef f(seed):\n np.random.seed(seed)\n return np.random.random()"
    load(model("f(rng.integers(99))", above))
    xr.testing.assert_equal(run()["x"], run(store="again.zarr")["x"])


@pytest.mark.slow
def test_workers_run_the_code_that_was_imported(load, run, tmp_path):
    text = model("f()", "@functools.cache\ndef f(): return neighbour.f()")
    load(text, "def f(): return 2")
    (tmp_path / "neighbour.py").write_text("def f(): return 3")
    xr.testing.assert_equal(run(workers=1)["x"], run(store="here.zarr")["x"])


@pytest.mark.slow
def test_neither_the_way_of_loading_nor_the_hash_seed_counts(load, tmp_path, cli):
    above = "C = {'a', 'b', ('c', frozenset('de'))}\nLOG = logging.getLogger(__name__)\n"
    above += "f = lambda k: LOG.debug(__name__) or len(C) + (k in {'a', 'b', 'c'})"
    load(model("f('a')", above) + "if __name__ == '__main__': epochal.run('s.toml', 's.zarr')")
    sweep = "model = 'mine'\ngenerations = 5\ngrid = { M = 3 }\nreplicates = "
    ways = (["mine.py"], ["-c", "import epochal, mine; epochal.run('s.toml', 's.zarr')"])
    for seed, words in enumerate(ways, 1):
        (tmp_path / "s.toml").write_text(sweep + str(seed))
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        subprocess.run([sys.executable, *words], cwd=tmp_path, env=environment, check=True)
    (tmp_path / "s.toml").write_text(sweep + "3")
    done = cli("run", "s.toml", "-o", "s.zarr", "--import", "mine.py", "--workers", 1, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert epochal.open(tmp_path / "s.zarr")["traces/x"].count() == 3 * 6

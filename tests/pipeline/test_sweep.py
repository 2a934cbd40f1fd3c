import re
import tomllib

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from epochal import InputError
from epochal.pipeline.axes import Axis, check_twins, meant
from epochal.pipeline.sweeps.sweep import load_sweep, parse_sweep
from epochal.pipeline.sweeps.toml import as_toml

CLEAN = """seed = 1
replicates = 10
generations = 100
stop = ["optimum"]

[grid]
N = 10
K = [3, 6]
q = [0.1, 0.3]
M = 1000
crossover = [0, 1]
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "sweep.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_sweep(path)

    return load


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("seed", "\ufeffseed"),
        ("\n", "\r\n"),
        ("seed", 'Model = "Royal Road"\nSEED'),
        ("[grid]\nN", "[Grid]\nn"),
        ('["optimum"]', '"Optimum"'),
        ('["optimum"]', '["optimum", "OPTIMUM"]'),
        ("1000", "1e3"),
        ("1000", "[1_000, 1000.0]"),
        ("[3, 6]", "[6, 3, 6]"),
        ("[3, 6]", "{ from = 6, to = 3, count = 2 }"),
        ("0.3]", "0.30000000000000004, 0.3]"),
        ("[0.1, 0.3]", '{ From = 0.1, to = 0.3, count = 2, scale = "LOG" }'),
        ("[0, 1]", "[true, false]"),
        ("[0, 1]", "[-0.0, 1.0]"),
        ("generations = 100", "generations = 1e2\nrecord-every = 1"),
    ],
)
def test_files_as_people_save_them_give_the_same_sweep(load, old, new):
    assert repr(load(CLEAN.replace(old, new)).table()) == repr(load(CLEAN).table())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[0.1, 0.3]", "0,01", r"'q = 0,01'.*with a point"),
        ("[0.1, 0.3]", "[0,01, 0,02]", "with a point"),
        ("[0.1, 0.3]", ".01", "both sides"),
        ("[0.1, 0.3]", '"0.01"', "without quotes"),
        ("[0.1, 0.3]", "2", "q is 2.*write qL"),
        ("[0.1, 0.3]", "nan", "q is nan"),
        ("[0.1, 0.3]", "[]", "q has 0 values"),
        ("[0.1, 0.3]", "true", "q is true"),
        ("[0.1, 0.3]", "{ from = 0.1, to = 0.3 }", "lacks count"),
        ("[0.1, 0.3]", '{ from = 0, to = 0.3, count = 3, scale = "log" }', "cannot include 0"),
        ("[0.1, 0.3]", "{ from = 0, to = 1, count = 1e12 }", "count is.*100,000"),
        ("[0.1, 0.3]", "{ from = 0, to = 1, count = 1e5 }", "400,000 points"),
        ("q = [0.1, 0.3]", "qL = 31", "only L = 30"),
        ("q = [0.1, 0.3]", "", "lacks q or qL"),
        ("[0, 1]", "True", "lower case"),
        ("[3, 6]", "3, 6", r"list as \[1, 2\]"),
        ("N = 10", "N = 10\nL = 60", "both N and L"),
        ("N = 10", "N = 10\nn = 5", "N is given twice"),
        ("N = 10", "N = 10\nN = 5", "given twice"),
        ("N = 10", "L = 64", "L = 64 is not a multiple of K = 3"),
        ("N = 10", "N = 10\nstart_epoch = 11", "start_epoch is 11"),
        ("N = 10", "N = 10\nhorizon = 5", r"horizon is inside \[grid\]"),
        ("[3, 6]", "50000", "500,000 bits"),
        ("1000", "2.5", "M is 2.5.*whole number"),
        ("1000", "1e9", "above the limit.*counts. can"),
        ("1000", "5.000", "M is 5.000.*thousands separator. Write 5000"),
        ("1000", "[500, 1.500]", "thousands separator. Write 1500"),
        ("1000", "[500, 1,000]", "without a thousands separator"),
        ("1000", "[500, 1,500]", "1,500 in a list is two numbers"),
        ("1000", "1,500", "without a thousands separator"),
        ("1000", "1 000", "without a thousands separator"),
        ("1000", "1\u202f500", "without a thousands separator"),
        ("1000", "1.000.000", "without a thousands separator"),
        ("1000", "48:00:00", "in quotes"),
        ("1000", "2-00:00:00", "in quotes"),
        ("1000", "32GB", "in quotes"),
        ("1000", "1.5 GiB", "in quotes"),
        pytest.param("1000", "[" * 600 + "]" * 600, "nested too deeply", id="nested"),
        pytest.param("1000", "9" * 5000, "thousands of digits", id="digits"),
        pytest.param("1000", "0x" + "f" * 5000, "M is too long to print", id="hexadecimal"),
        ("seed = 1", "seed = 1700000000001.5", "whole number"),
        ("seed = 1", f"seed = {2**64}", "from 0 to 18,446,744,073,709,551,615"),
        ("seed = 1", "```toml\nseed = 1", "block of code"),
        ("seed = 1", "seed =\xa01", "no-break space"),
        ("seed = 1", "M = 5", r"below the line \[grid\]"),
        ("seed = 1", "seed = -1", "seed is -1"),
        ("seed = 1", 'simulator = "class-chain"', "does not support the option crossover"),
        ("seed = 1", 'model = "royal-raod"', "Did you mean royal-road"),
        ("seed = 1", "model = royal-road", "in quotes"),
        ("seed = 1", "model = “royal-road”", "straight quotes"),
        ("seed = 1", "class_shares = 7", "class_shares is 7"),
        ("replicates", "replicats", "Did you mean replicates"),
        ("replicates = 10", "", "replicates .* is missing"),
        ("generations = 100", "generations = 1e9", "record_every = 10"),
        ("optimum", "optimun", "Did you mean optimum"),
    ],
)
def test_bad_input_names_the_file_the_cause_and_the_fix(load, old, new, message):
    with pytest.raises(InputError, match=rf"sweep\.toml: .*{message}"):
        load(CLEAN.replace(old, new))


@pytest.mark.parametrize("seed", [1700000000001, 1700000000002, 2**53 + 1, 2**64 - 1, 10**19])
def test_whole_numbers_are_never_rounded(load, seed):
    assert load(CLEAN.replace("seed = 1", f"seed = {seed}.0")).seed == seed


def test_a_float_is_a_whole_number_only_if_it_has_every_digit():
    seed = Axis("seed", "seed", int, 0, 2**64 - 1)
    given = [1700000000001.0, np.float64(2**53 - 1), 1e19, 0.1 * 3 * 10, np.nextafter(1e11, 0)]
    assert [seed.value(value) for value in given] == [1700000000001, 2**53 - 1, 10**19, 3, 10**11]
    with pytest.raises(InputError, match="loses its last digits"):
        seed.value(float(2**53 + 1))


RANGE = [0.001, 0.00151571656651, 0.00229739670999]


@pytest.mark.parametrize("printed", [0.00152, 0.001516, 0.00151572, 0.0015157166])
def test_a_printed_value_means_its_point_or_is_named(printed):
    assert meant(printed, RANGE) == RANGE[1]
    with pytest.raises(InputError, match=r"the store has already.*Write 0\.00151571656651 "):
        check_twins({"q": [printed]}, [{"q": q} for q in RANGE])
    with pytest.raises(InputError, match=r"the grid has already.*Write 0\.00151571656651 "):
        check_twins({"q": sorted([printed, *RANGE])}, [])
    check_twins({"q": [printed]}, [{"q": q} for q in [printed, *RANGE]])


@pytest.mark.parametrize(
    "values",
    [
        [0.0015, *RANGE],
        [0.001517, *RANGE],
        [0.00242, 0.002421],
        [0.01, 0.010001],
        np.linspace(0.001, 0.01, 2000),
        np.geomspace(0.001, 0.0011, 2000),
    ],
)
def test_close_values_are_no_twins(values):
    check_twins({"q": Axis("q", "rate", float).values(values)}, [])


def test_other_encodings_are_named(load):
    with pytest.raises(InputError, match="as UTF-8"):
        load(CLEAN.encode("utf-16"))


def test_derived_parameters(load):
    sweep = load(CLEAN.replace("N = 10", "L = 60").replace("q = ", "qL = "))
    assert list(sweep.grid) == ["L", "K", "qL", "M", "crossover"]
    assert {(p["K"], p["N"]) for p in sweep.points} == {(3, 20), (6, 10)}
    assert sorted({p["q"] for p in sweep.points}) == pytest.approx([0.1 / 60, 0.005], rel=1e-11)


def test_numpy_values_are_plain_values():
    grid = {"N": np.arange(2, 4), "K": np.int8(3), "q": np.float32([0.1]), "M": range(5, 7)}
    sweep = parse_sweep({"replicates": 1, "generations": 1, "grid": grid})
    assert sweep.grid == {"N": [2, 3], "K": [3], "q": [0.1], "M": [5, 6], "crossover": [0]}


def test_any_iterable_gives_values_and_a_coordinate_gives_one():
    axis = Axis("M", "size", int)
    assert (
        axis.values(2**n for n in range(3)) == axis.values({4: 0, 2: 0, 1: 0}.keys()) == [1, 2, 4]
    )
    assert [axis.value(M) for M in xr.DataArray([5, 6])] == [5, 6]
    with pytest.raises(InputError, match="too many values"):
        axis.values(range(10**30))


def _some(values):
    return st.lists(values, min_size=1, max_size=3)


TABLES = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 2**64 - 1),
        "replicates": st.integers(1, 1000),
        "generations": st.integers(0, 10**6),
        "grid": st.fixed_dictionaries(
            {
                "N": _some(st.integers(1, 100)),
                "K": _some(st.integers(1, 100)),
                "q": _some(st.floats(0, 1)),
                "M": _some(st.integers(1, 10**5)),
            }
        ),
    }
)


@given(TABLES, st.randoms())
def test_a_sweep_survives_writing_and_reordering(table, random):
    sweep = parse_sweep(table)
    assert parse_sweep(tomllib.loads(as_toml(sweep.table()))) == sweep
    axes = random.sample(list(table["grid"].items()), 4)
    grid = {name.swapcase(): random.sample(values * 2, len(values) * 2) for name, values in axes}
    assert parse_sweep({**table, "grid": grid}).points == sweep.points


ANYTHING = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.dates(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["from", "to", "count", "scale", "x"]), inner)
    ),
    max_leaves=5,
)


@given(st.sampled_from([*re.findall(r"^\w+", CLEAN, re.M), "grid", "model", "horizon"]), ANYTHING)
def test_any_value_gives_a_sweep_or_a_message(key, value):
    table = tomllib.loads(CLEAN)
    (table["grid"] if key in table["grid"] else table)[key] = value
    try:
        sweep = parse_sweep(table)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert all(0 <= point["q"] <= 1 and point["M"] >= 1 for point in sweep.points)

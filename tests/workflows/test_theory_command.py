import math

import numpy as np
import pytest

import epochal
from epochal.pipeline.block_ga.predict.table import theory_table
from epochal.theory import refined

COLUMNS = (
    *("epoch", "level", "refined level", "duration", "refined duration"),
    *("loss", "refined loss", "top share", "s.d.", "innovation"),
)


def columns(text):
    rows = [line.split() for line in text.split("\n\n")[1].splitlines()[2:]]
    return dict(zip(COLUMNS, zip(*rows, strict=True), strict=True))


def log10(cell):
    mantissa, _, power = cell.rstrip("*").partition("e")
    return math.nan if cell == "-" else math.log10(float(mantissa)) + int(power or 0)


def test_the_papers_columns_show_the_reference_values(reference):
    case = reference("royal-road")["cases"]["fig1d_canonical"]
    table = columns(theory_table(*(case[name] for name in "NKqM")))
    assert table["epoch"] == tuple(map(str, range(11)))
    expected = {
        "level": np.log10(case["epoch_fitness"][1:]),
        "top share": np.log10(case["top_fraction"][1:]),
        "s.d.": np.log10(case["fitness_variance"][1:]) / 2,
        "duration": np.log10(np.array(case["epoch_duration"][1:], float)),
        "innovation": np.log10(np.array(case["innovation_duration"][1:], float)),
        "loss": case["log10_destabilization_time"][1:],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(list(map(log10, table[name][1:])), values, rtol=0, atol=0.0025)


def test_refined_values_are_marked_where_they_are_out_of_range():
    setting = 10, 6, 0.005, 50
    table, holds = columns(theory_table(*setting)), refined.holds(*setting)
    shown = table["refined loss"][1:]
    np.testing.assert_allclose(
        list(map(log10, shown)), refined.log10_loss_time(*setting)[1:], rtol=0, atol=0.0025
    )
    assert 0 < holds.loss_time.sum() < 10
    assert [not cell.endswith("*") for cell in shown] == holds.loss_time[1:].tolist()
    assert not any("*" in cell for name in ("level", "duration", "loss") for cell in table[name])


@pytest.mark.parametrize("setting", [(1, 1, 1, 1), (2, 1, 0, 1), (3, 55, 1e-11, 10**9)])
def test_extreme_settings_give_a_whole_table(setting):
    text = theory_table(*setting)
    assert len(columns(text)["epoch"]) == setting[0] + 1
    assert text.isascii()
    assert not {"nan", "inf"} & set(text.split())


def test_bad_input_names_the_parameter():
    with pytest.raises(epochal.InputError, match=r"q is 2.*probability"):
        theory_table(10, 6, 2, 500)


def test_the_command_prints_the_table_or_one_message(main):
    done = main("theory", "--q", "0.005", "--M", "50")
    assert (done.returncode, done.stdout) == (0, theory_table(10, 6, 0.005, 50) + "\n")
    refused = main("theory", "--M", "many")
    assert refused.returncode == 2
    assert "M is" in refused.stderr
    assert "Traceback" not in refused.stderr

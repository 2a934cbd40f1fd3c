"""The GA family in sweeps: its options, its messages, and what follows from a run."""

import numpy as np
import pytest

import epochal
from epochal import InputError
from epochal.pipeline.sweeps.sweep import parse_sweep

GRID = {"N": 4, "K": 2, "q": 0.02, "M": 40}
JUMP = "n + k if n <= N - k or n == N else N - n"
DEFAULTS = {
    "landscape": "Royal Road",
    "selection": ["proportional"],
    "elite": 0,
    "operator": "one-point",
    "q_back": 0.02,
}


def sweep(fitness="n", simulator="bits", generations=60, replicates=4, **grid):
    settings = {"fitness": fitness, "simulator": simulator}
    return {"replicates": replicates, "generations": generations, **settings, "grid": GRID | grid}


def settings_of(table):
    parsed = parse_sweep(table)
    return [parsed.model.setting(point) for point in parsed.points]


def test_options_at_their_defaults_change_nothing():
    plain = {"replicates": 4, "generations": 60, "grid": GRID}
    assert parse_sweep(sweep("(n)", **DEFAULTS)) == parse_sweep(plain)
    assert "fitness" not in parse_sweep(sweep()).identity()
    traces = epochal.simulate(**GRID, generations=20)
    for fitness in ("n", [0, 1, 2, 3, 4]):
        assert epochal.simulate(**GRID, **DEFAULTS, fitness=fitness, generations=20).identical(
            traces
        )
    assert epochal.predict(**GRID, **DEFAULTS, fitness="n").identical(epochal.predict(**GRID))
    assert list(parse_sweep(sweep(selection="sigma", pressure=1.5)).grid)[-1] == "selection"
    assert "q_back" in parse_sweep(sweep(q=[0.02, 0.03], q_back=0.02)).grid


def test_free_names_are_axes_whose_letter_case_counts():
    parsed = parse_sweep(sweep(JUMP, K=1, k=[2, 3]))
    assert (parsed.grid["K"], parsed.grid["k"]) == ([1], [2, 3])
    tables = [parsed.model.constants(point)["score_fitness"] for point in parsed.points]
    assert tables == [[2, 3, 4, 1, 6], [3, 4, 2, 1, 7]]


@pytest.mark.parametrize(
    ("fitness", "classes"),
    [
        ("0.1 * n - 0.1 * (n % 3)", [0, 0.3]),
        ("abs(n / 3 * 3 - 2)", [0, 1, 2]),
        ([0.3, 0.1 + 0.2, 1, 0.1 * 3, 1 - 1e-16], [0.3, 1]),
        ("1e-50 ** (N - n)", [1e-200, 1e-150, 1e-100, 1e-50, 1]),
        ("1 + 1e-12 * min(n, 1)", [1, 1 + 1e-12]),
    ],
)
def test_classes_are_the_distinct_values_whatever_the_rounding(fitness, classes):
    (setting,) = settings_of(sweep(fitness))
    assert setting.class_fitness == pytest.approx(classes, rel=1e-15, abs=0)


def test_each_rule_takes_the_options_that_are_for_it():
    rules = ["proportional", "tournament", "truncation"]
    settings = settings_of(sweep(selection=rules, pressure=3, parents=5))
    assert [(s.pressure, s.parents) for s in settings] == [(None, None), (3, None), (None, 5)]
    assert settings[0].is_plain


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (sweep("n +"), "fitness is 'n \\+'"),
        (sweep("1 / n"), "fitness .* divides by 0 at n = 0"),
        (sweep("n - 1"), "fitness is -1 at n = 0, but proportional"),
        (sweep("1e200 * n"), "fitness at n = 1"),
        (sweep("1 + s * n"), "lacks s "),
        (sweep(s=1), "unknown grid key 's'"),
        (sweep("n + epoch", epoch=1), "name epoch"),
        (sweep("n + Level", Level=1), "name Level"),
        (sweep("n * pressure"), "name pressure"),
        (sweep([1, 2]), "lists 2 values.*needs 5"),
        (sweep(["n", "n + 1"]), "one formula"),
        (sweep(3), "must be a formula"),
        (sweep("n * s", N=1000, s=list(range(1001))), "above the limit of 1,000,000"),
        (sweep("+".join(["n ** 0.5"] * 90), N=1000, K=8, landscape="trap"), "of this length"),
        (sweep(pressure=2), "pressure is given, but truncation with parents and proportional"),
        (sweep(selection="rank", parents=2), "parents is given, but only truncation"),
        (sweep(selection="truncation", parents=2, pressure=2), "but truncation with parents"),
        (sweep(selection=["tournament", "rank"], pressure=3), "pressure is 3, but under rank"),
        (sweep(selection="tournament", pressure=2.5), "whole number"),
        (sweep(selection="roulette"), "unknown selection"),
        (sweep(operator="uniform"), "operator is given, but no pair"),
        (sweep(elite=40), "elite is 40"),
        (sweep(landscape="mine"), "unknown landscape 'mine'.*--import"),
        (sweep(landscape="hierarchical", N=3), "power of two"),
        (sweep(landscape="trap", N=1000, K=9), "distinct values"),
        (sweep("min(n, 2)", start_epoch=3), "start_epoch is 3"),
        (sweep(landscape="hierarchical", start_epoch=11), "start_epoch"),
        (sweep(simulator="class-chain", elite=1), "not support the option elite"),
    ],
)
def test_a_bad_option_gets_one_message_before_anything_is_written(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        epochal.run(table, tmp_path / "s.zarr")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ({"fitness": "N - n"}, "a fitness that does not rise"),
        ({"selection": "sigma"}, "sigma selection"),
        ({"landscape": "trap"}, "the landscape trap"),
        ({"elite": [0, 1]}, "the option elite"),
        ({"q_back": 0}, "the option q_back"),
        ({"crossover": 1, "selection": "rank"}, "crossover together with"),
    ],
)
def test_the_theory_refuses_another_ga(option, words):
    with pytest.raises(InputError, match=f"does not cover {words}"):
        epochal.predict(**GRID, **option)
    with pytest.raises(InputError, match=f"does not cover {words}"):
        epochal.infinite_population(N=4, K=2, q=0.02, generations=3, **option)


def test_predictions_take_either_form_of_a_parameter():
    by_length = epochal.predict(L=[8, 12], K=2, qL=0.24, M=40)
    for N, q in ((4, 0.03), (6, 0.02)):
        same = epochal.predict(N=N, K=2, q=q, M=40).squeeze()
        part = by_length.sel(L=2 * N, epoch=same["epoch"].values).squeeze()
        for name in ("epoch_duration", "refined_level"):
            np.testing.assert_array_equal(part[name], same[name])

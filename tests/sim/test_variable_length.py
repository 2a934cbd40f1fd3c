"""The variable-length kernel against its plain twin and against exact results.

Each statistical test has a false-alarm rate of at most ALARM, so the file's is below 1e-4.
"""

import subprocess
import sys
from collections import Counter
from itertools import islice
from pathlib import Path
from random import Random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from epochal.sim.variable_length.simulator import (
    MIXING_GENERATIONS,
    VariableLengthGA,
    VariableLengthSetting,
)
from epochal.theory import variable_length as theory

from . import reference_variable_length as reference
from .inspection import strings_of

ALARM = 1e-6
OPERATORS = ["one-point", "uniform"]


def simulate(setting, runs, generations, schemata=(), seed=1, record_every=1):
    replicates = range(runs) if isinstance(runs, int) else runs
    batch = VariableLengthGA(setting, replicates, seed=seed, schemata=schemata)
    traces = batch.empty_traces(generations // record_every + 1)
    batch.advance(generations, traces, record_every=record_every)
    return traces | batch.results()


def assert_mean(samples, expected):
    """Along the first axis, with a Bonferroni bound over the others."""
    samples = np.asarray(samples, float)
    error = samples.std(axis=0, ddof=1) / np.sqrt(len(samples))
    limit = stats.norm.isf(ALARM / 2 / error.size)
    assert np.all(np.abs(samples.mean(axis=0) - expected) <= limit * error + 1e-7)


def assert_binomial(counts, trials, chances):
    counts, chances = np.rint(counts), np.clip(chances, 0, 1)
    tails = np.minimum(
        stats.binom.cdf(counts, trials, chances), stats.binom.sf(counts - 1, trials, chances)
    )
    assert tails.min() > ALARM / 2 / tails.size


def random_strings(lengths, seed):
    random = Random(seed)
    return ["".join(random.choices("01", k=length)) for length in lengths]


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize(("p_c", "p_m"), [(1, 0), (0.6, 0.02), (0, 0.3), (0.3, 0.7), (1, 1)])
@pytest.mark.parametrize("fitness", [{}, {"1#": 2**0.5, "*0*": 0.013, "0": 0}])
def test_one_generation_is_a_sample_of_the_exact_step(operator, p_c, p_m, fitness):
    counts = {"0": 3, "1": 1, "01": 5, "11": 2, "100": 4, "0110": 6, "1011": 2}
    strings, runs = theory.all_strings(4), 20_000
    found = simulate(VariableLengthSetting(counts, p_c, p_m, operator, fitness), runs, 1, strings)
    exact = theory.string_trajectory(
        {string: count / 23 for string, count in counts.items()},
        max_length=4, fitness=fitness, p_c=p_c, p_m=p_m, operator=operator, generation=[1],
    ).proportion[0]  # fmt: skip
    children = np.rint(found["proportion"][:, 1].astype(float) * 23)
    assert_binomial(children.sum(axis=0), 23 * runs, exact)
    common = exact > 0.01  # children are independent, so the variance is the binomial's
    assert_mean((children - 23 * exact)[:, common] ** 2, (23 * exact * (1 - exact))[common])


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("lengths", [(20, 63, 64), (64, 65, 128), (3, 700, 1024)])
@pytest.mark.parametrize(("p_c", "p_m"), [(0.8, 0.01), (0, 0.2)])
def test_long_strings_step_exactly(operator, lengths, p_c, p_m):
    counts = dict(
        zip(["0" * lengths[0], "1" * lengths[1], "0" * lengths[2]], [3, 4, 3], strict=True)
    )
    loci = sorted({1, 2, 63, 64, 65, 128, 129, *lengths, *(n + 1 for n in lengths)})
    schemata = [("*" * (i - 1) + "1").ljust(n, "*") for n in lengths for i in loci if i <= n]
    schemata += ["1" + "*" * (i - 2) + "0#" for i in loci[1:]]
    fitness = {"*1#": 1.7, "*" * (lengths[2] - 1) + "0": 0.9}
    found = simulate(
        VariableLengthSetting(counts, p_c, p_m, operator, fitness), 20_000, 1, schemata
    )
    exact = theory.schema_trajectory(
        {string: count / 10 for string, count in counts.items()}, schemata, max_length=1024,
        fitness=fitness, p_c=p_c, p_m=p_m, operator=operator, generation=[1],
    ).proportion[0]  # fmt: skip
    assert_binomial(found["proportion"][:, 1].astype(float).sum(axis=0) * 10, 200_000, exact)


@pytest.mark.parametrize("weak", [3e-4, 1e-90])
def test_selection_is_exact_below_the_integer_weights_resolution(weak):
    M = 2_000_000  # an entry then has 256 levels, and rounding up alone would give "0" 1 in 129
    found = simulate(
        VariableLengthSetting({"0": M - 1, "1": 1}, 0, fitness={"0": weak / M}), 2, 1, ["0"]
    )
    total = weak * (M - 1) / M
    assert_binomial(found["proportion"][:, 1, 0].astype(float) * M, M, total / (1 + total))


def test_thinning_keeps_the_exact_ratio():
    """At this M the weights are 32.5 and 95.5 before rounding, which would add 0.002 to "0"."""
    M = 4_000_000
    found = simulate(
        VariableLengthSetting({"0": M // 2, "1": M // 2}, 0, fitness={"0": 32.5, "1": 95.5}),
        2,
        1,
        ["0"],
    )
    assert_binomial(found["proportion"][:, 1, 0].astype(float).sum() * M, 2 * M, 32.5 / 128)


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize(("M", "p_m"), [(2, 0), (10, 0), (100, 0), (10, 0.05)])
def test_exact_finite_population_results(operator, M, p_m):
    setting = VariableLengthSetting({"0": M // 2, "11": M // 2}, 1, p_m, operator)
    found = simulate(setting, 40_000, 8, ["1", "1#", "*1#"])
    t, L = np.arange(9), found["length_share"]
    share = theory.expected_shortest_class_share(
        {"0": 0.5, "11": 0.5}, M=M, p_c=1, p_m=p_m, generation=t
    )
    diversity = theory.expected_length_diversity([0.5, 0.5], M=M, generation=t)
    conserved = [0.5 + 0 * t, 0.25 + 0.25 * (1 - 2 * p_m) ** t, 0.5 + 0 * t]
    assert_mean(
        np.dstack([found["proportion"], L[..., 0], (L * (1 - L)).sum(axis=-1)]),
        np.stack([share, *conserved, diversity], axis=-1),
    )


@pytest.mark.parametrize("operator", OPERATORS)
def test_gaps_shrink_at_the_exact_rate(operator):
    setting = VariableLengthSetting({"11": 6, "0000": 8, "10101": 6}, 0.7, 0.01, operator)
    found = simulate(setting, 20_000, 40)
    w = theory.donor_chance([1, 2, 3, 4, 5], [2, 2, 4, 4, 5], operator)
    expected = (1 - 1 / 20) * 0.98 * (found["gap_squares"] - 0.7 * w * found["gap_reach"])
    assert_mean(found["gap_products"] - expected, 0)
    assert np.all(found["gap_squares"].mean(axis=0)[:4] > 0)


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("lengths", [(1, 2, 3), (5, 66, 70)])
def test_runs_are_distributed_as_the_twins(operator, lengths):
    counts = dict(
        zip(["1" * lengths[0], "0" * lengths[1], "1" * lengths[2]], [2, 3, 2], strict=True)
    )
    setting = VariableLengthSetting(counts, 0.7, 0.03, operator, {"1#": 1.4, "*0#": 0.6})
    schemata = ["1#", "01#", "*" * (lengths[1] - 1) + "1#", "*" * lengths[2]]
    kernel = np.rint(simulate(setting, 20_000, 4, schemata)["proportion"][:, 4] * 7).astype(int)
    random = Random(2)
    finals = [next(islice(reference.generations(setting, random), 4, None)) for _ in range(1200)]
    for column, schema in enumerate(schemata):
        twin = [sum(reference.matches(schema, string) for string in final) for final in finals]
        table = np.array([np.bincount(n, minlength=8) for n in (twin, kernel[:, column])])
        table = table[:, table.sum(axis=0) > 200]
        assert stats.chi2_contingency(table).pvalue > ALARM / len(schemata)


@pytest.mark.parametrize(
    "lengths", [(1, 2, 3, 7, 9, 10), tuple(range(2, 22)), (8, 64, 65, 130, 200), (6,)]
)
def test_measurements_are_those_of_the_population(lengths):
    strings = random_strings(lengths * 2, 3)
    schemata = ["#", "1#", "*0*1#", "**", strings[0], strings[-1][:-1] + "*#", "0" * 300]
    fitness = {"0#": 0.3, "*1#": 2.5, strings[-1]: 4}
    setting = VariableLengthSetting(
        dict.fromkeys(strings, 300 // len(set(strings))), 0.5, 0.002, "uniform", fitness
    )
    batch = VariableLengthGA(setting, [0, 1], seed=4, schemata=schemata)
    loci = sorted({1, *lengths, *(n + 1 for n in lengths[:-1])})
    gaps = []
    for generation in range(MIXING_GENERATIONS + 3):
        traces = batch.empty_traces(1)
        batch.advance(generation, traces, final=False)
        population = strings_of(batch, 1)
        gaps.append([reference.gap(population, i, min(n for n in lengths if n >= i)) for i in loci])
        if generation % 4 == 0:
            by_length = Counter(map(len, population))
            expected = {
                "mean_fitness": sum(reference.fitness_of(s, fitness) for s in population),
                "tracer_share": sum(s[0] == "1" and len(s) == lengths[0] for s in population),
                "length_share": [by_length[n] for n in lengths],
                "proportion": [sum(reference.matches(h, s) for s in population) for h in schemata],
            }
            for name, sums in expected.items():
                assert_allclose(traces[name][1, 0], np.divide(sums, setting.M), rtol=1e-6)
    D, T = np.moveaxis(gaps[: MIXING_GENERATIONS + 1], -1, 0)
    sums = {"squares": D[:-1] ** 2, "products": D[:-1] * D[1:], "reach": (D**2 * T)[:-1]}
    for name, terms in sums.items():
        found = batch.results()[f"gap_{name}"][1, np.array(loci) - 1]
        assert_allclose(found, terms.sum(axis=0), atol=1e-14)


SETTING = VariableLengthSetting(
    {"0": 7, "110": 9, "01" * 40: 4}, 0.6, 0.01, "one-point", {"1#": 1.3}
)


def test_a_run_depends_on_seed_setting_and_replicate_alone():
    whole = simulate(SETTING, 6, 60, ["1#", "0"])
    reordered = VariableLengthSetting(
        {"1": 0} | dict(reversed(SETTING.counts.items())), 0.6, 0.01, fitness={"1#": 1.3}
    )
    other = simulate(reordered, [4, 2], 45, ["0"], record_every=5)
    assert_array_equal(other["proportion"][..., 0], whole["proportion"][[4, 2], :46:5, 1])
    assert_array_equal(other["gap_products"], whole["gap_products"][[4, 2]])
    assert not np.array_equal(whole["mean_fitness"][0], whole["mean_fitness"][1])
    reseeded = simulate(SETTING, 6, 60, seed=2)
    assert not np.array_equal(reseeded["mean_fitness"], whole["mean_fitness"])


def test_advancing_in_pieces_changes_nothing():
    whole = simulate(SETTING, 3, 60, ["1#"], record_every=4)
    batch = VariableLengthGA(SETTING, range(3), seed=1, schemata=["1#"])
    pieces = [batch.empty_traces(samples) for samples in (3, 13)]
    batch.advance(9, pieces[0], record_every=4, final=False)
    batch.advance(60, pieces[1], record_every=4)
    for name in pieces[0]:
        assert_array_equal(np.concatenate([piece[name] for piece in pieces], axis=1), whole[name])


def test_a_run_stops_when_nothing_is_fit():
    found = simulate(VariableLengthSetting({"1": 2}, 0, 0.5, fitness={"0": 0}), 4000, 6)
    last = found["last_generation"]
    assert_array_equal(np.isnan(found["mean_fitness"]), np.arange(7) > last[:, None])
    assert_array_equal(found["mean_fitness"][np.arange(4000), last] == 0, found["stopped"])
    assert_binomial(np.array([found["stopped"].sum()]), 4000, 1 - 0.75**6)


def test_the_benchmark_runs_and_its_numpy_version_agrees():
    script = Path(__file__).parents[2] / "benchmarks" / "variable_length.py"
    done = subprocess.run([sys.executable, script, "--quick"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "1,024 bits" in done.stdout

"""Judge the variable-length paper's claims, one in each function."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy import special

from ....pipeline.analysis.statistics.intervals import Floats
from ....pipeline.report.chart import Chart, Layer, Line, Points, Series
from ....pipeline.report.numbers import interval, number
from ....pipeline.report.page import Figure, Verdict
from ....pipeline.variable_length import charts
from ....theory import variable_length as theory
from ..page import Elements
from ..stores import Stores
from .runs import OPERATORS, VariableLengthRuns, agreement, at_each_size, near

_THREE_LENGTHS = "variable-length-geiringer"
FIRST_LOCUS = ["1", "1*", "1**"]
LATE = 28  # generations: the slowest mode is nearly alone, and still far above rounding error


def diffusion(stores: Stores) -> Elements:
    """Judge the claim that crossover spreads an allele over the classes of length."""
    runs = VariableLengthRuns(stores, _THREE_LENGTHS)
    L, solutions, panels = theory.length_shares(runs.initial, 3), [], []
    by_locus = {1: ["1", "1*", "1**"], 2: ["*1", "*1*"]}
    for locus, schemata in by_locus.items():
        start = theory.allele_shares(runs.initial, 3, locus)
        path = theory.one_locus_solution(L, start, locus, p_c=runs.p_c, generation=runs.generation)
        solutions.append(path[:, locus - 1 :])
        title = f"Allele 1 at locus {locus}, by class"
        panels.append(charts.shares(runs.means, "schema", title, schemata))
    measured = runs.shares([*by_locus[1], *by_locus[2]])
    means, solved = measured[0], np.hstack(solutions)
    frequencies = means[[0, -1], :3] / runs.means["length_share"][[0, -1]]
    first, last = (", ".join(f"{value:.3f}" for value in row) for row in frequencies)
    yield Verdict(
        "Crossover moves alleles between length classes, until every class has the same "
        "frequency at each locus: equations (26), (31) and (36).",
        f"At locus 1, the frequency of 1 in lengths 1, 2 and 3 goes from {first} to {last}. Means "
        f"of {runs.label} are within {number(np.abs(means - solved).max(), 2)} of the solution.",
        agreement(~near(measured, means[0])[-1], near(measured, solved, 1 / runs.M)),
        "As printed, (36) omits p_c, and (31) has wrong factors and denominators. The corrected "
        "forms are used.",
    )
    yield Figure("allele-diffusion", panels, title="Shares of one allele in each length class")


def lost_allele(stores: Stores) -> Elements:
    """Judge the claim that a class of length can regain an allele without mutation."""
    runs, strings = VariableLengthRuns(stores, "variable-length"), theory.all_strings(2)
    start = theory.Space.of_strings(2).vector(runs.initial)
    solved = theory.solve_max_length_2(start, p_c=runs.p_c, generation=runs.generation)
    measured, one = runs.shares(strings), strings.index("1")
    yield Verdict(
        "A length class can regain an allele that it has lost, without mutation, as equations "
        "(26) and (27) describe.",
        f"The string 1 goes from a share of {number(start[one])} to "
        f"{interval(*(part[-1, one] for part in measured))} in {runs.generation[-1]} generations, "
        f"where (26) gives {number(solved[-1, one])}. These are {runs.label}, with "
        f"p_m = {number(runs.point['p_m'])}.",
        agreement(
            start[one] == 0 and runs.point["p_m"] == 0 and not near(measured, 0)[-1, one],
            near(measured, solved, 1 / runs.M),
        ),
        "Equation (21) misprints the factor on the fixed point; (22) and (26) are right.",
    )
    panels = [
        charts.shares(runs.means, "schema", "Strings of one bit", strings[:2]),
        charts.shares(runs.means, "schema", "Strings of two bits", strings[2:]),
    ]
    yield Figure("lost-allele", panels, title="From half 0 and half 11, by crossover alone")


def conserved_sums(stores: Stores) -> Elements:
    """Judge the claim that the shares of lengths, and of alleles over all lengths, are kept."""
    sums = ["1#", "*1#", "**1#"]
    every = [runs for o in OPERATORS for runs in at_each_size(stores, _THREE_LENGTHS, operator=o)]
    largest = VariableLengthRuns(stores, _THREE_LENGTHS)
    measured = [m for runs in every for m in (runs.shares(sums), runs.means.limits("length_share"))]
    change = max(np.abs(mean - mean[0]).max() for mean, _, _ in measured)
    parts = np.ptp(largest.shares(theory.all_strings(3))[0], axis=0).max()
    yield Verdict(
        "With flat fitness, crossover conserves each length's share, and each allele's share "
        "summed over all lengths: equations (19), (23) and (35).",
        f"With either crossover and at any M, no such mean moves by more than "
        f"{number(change, 2)}, while single strings move by up to {number(parts, 2)}.",
        agreement([near(limits, limits[0][0]).all() for limits in measured]),
        "A finite population conserves them on average. Each run drifts.",
    )
    panels = [
        charts.shares(largest.means, "schema", "Allele 1 at each locus, in all lengths", sums),
        charts.shares(largest.means, "length", "Lengths"),
    ]
    yield Figure("conserved-sums", panels, title="Sums over lengths, with one-point crossover")


def geiringer_limit(stores: Stores) -> Elements:
    """Judge the claim that the shares tend to a product of those of single alleles."""
    strings, space = theory.all_strings(3), theory.Space.of_strings(3)
    both = [VariableLengthRuns(stores, _THREE_LENGTHS, operator=name) for name in OPERATORS]
    runs = both[0]
    start = space.vector(runs.initial)
    limit = theory.fixed_point(space, start)
    finals = [tuple(part[-1] for part in each.shares(strings)) for each in both]
    solved = theory.solve_max_length_3(start, p_c=runs.p_c, generation=runs.generation)
    yield Verdict(
        "The population tends to its length shares times the product of the allele frequencies, "
        "each among the strings that have that locus: equation (11).",
        f"The {len(strings)} strings start up to {number(np.abs(start - limit).max(), 2)} from "
        f"the limit. After {runs.generation[-1]} generations, means of {runs.label} are within "
        f"{number(max(np.abs(final[0] - limit).max() for final in finals), 2)} of it with either "
        "crossover.",
        agreement(
            [near((mean, low, high), limit, 1 / runs.M) for mean, low, high in finals],
            near(runs.shares(strings), solved, 1 / runs.M),
        ),
        "It is the limit of an infinite population, not of any single run. The way there is held "
        "against the full solution of (28) to (34), which the paper leaves coupled.",
    )
    places = np.arange(len(strings))
    by_string = Chart(
        "Each string, with one-point crossover",
        "string",
        "share of the population",
        [
            Points(places, start, role="neutral", hollow=True, label="generation 0"),
            Points(places - 0.15, limit, role="paper", label="limit (11)"),
            Points(places + 0.15, *finals[0], label=f"generation {runs.generation[-1]}"),
        ],
        x_names=strings,
    )
    panels = [by_string, charts.distance(runs["convergence"])]
    yield Figure("geiringer-limit", panels, title="The limit, and the approach to it")


def early_loci(stores: Stores) -> Elements:
    """Judge the claim that early loci mix between the classes of length faster than late ones."""
    panels, rates, as_predicted = [], [], []
    for sweep, operator in product(("variable-length-loci", "variable-length-long"), OPERATORS):
        runs = VariableLengthRuns(stores, sweep, operator=operator)
        mixing, lengths = runs["mixing"], runs.means["length"]
        mixed = np.isfinite(mixing["shortest"])
        rates.append(mixing.limits("rate", mixed))
        as_predicted.append(near(rates[-1], mixing["finite_rate"][mixed]))
        listed = f"{lengths[0]} {'and' if len(lengths) == 2 else 'to'} {lengths[-1]}"
        chart = charts.mixing(mixing, f"Lengths {listed}, {operator}")
        panels.append(replace(chart, y_limits=(0, 1), caption=""))
    (short, low, high), _, (long, long_low, long_high), (uniform, _, _) = rates
    rises = np.all(high[:-1] < low[1:]) and long_high[0] < long_low[-1]
    yield Verdict(
        "With one-point crossover, early loci mix between length classes faster than late ones.",
        f"With equal shares of {len(short) + 1} lengths, the factor per "
        f"generation goes from {number(short[0])} at locus 1 to {number(short[-1])} at locus "
        f"{len(short)}. With two long classes it goes from {number(long[0], 2)} to "
        f"{number(long[-1])} at locus {len(long)}.",
        agreement(rises and np.all(long_low[:-1] < long_high[1:]), *as_predicted),
        "There are two causes: fewer strings have a late locus, and fewer cuts lie beyond it. "
        "Uniform crossover has only the first, so in the long classes its factor stays between "
        f"{number(uniform.min())} and {number(uniform.max())}.",
    )
    yield Figure("mixing-by-locus", panels, title="Mixing rate by locus", caption=chart.caption)


def _deviations(runs: VariableLengthRuns) -> tuple[Floats, Floats, Floats]:
    """Return the mean of x_N - L_N q_1, relative to generation 0, and its 95% limits."""
    x = runs.each("traces/proportion")[..., runs.columns(FIRST_LOCUS)]
    deviation = x - runs.each("traces/length_share") * x.sum(axis=-1, keepdims=True)
    relative = deviation / deviation[:, :1]
    mean, error = relative.mean(axis=0), relative.std(axis=0, ddof=1) / np.sqrt(runs.count)
    margin = error * special.stdtrit(runs.count - 1, 0.975)
    return mean, mean - margin, mean + margin


def longest_class(stores: Stores) -> Elements:
    """Judge the claim that the longest class mixes more slowly."""
    runs = VariableLengthRuns(stores, "variable-length-few-long")
    L1, L2, _ = theory.length_shares(runs.initial, 3)
    path = theory.schema_trajectory(
        runs.initial, FIRST_LOCUS, max_length=3, p_c=runs.p_c, generation=range(LATE + 1)
    )
    exact = path.proportion - theory.limit_shares(runs.initial, FIRST_LOCUS)
    factors = exact[1:] / exact[:-1]
    _, low, high = measured = _deviations(runs)
    slower_at_first = low[1, 2] > high[1, :2].max()
    slower_in_the_end = factors[-1, 2] > factors[-1, :2].max() + 0.005
    first_step = "; ".join(interval(*(part[1, N] for part in measured)) for N in range(3))
    yield Verdict(
        "From the conclusions: if L1 + 4 L2/3 > 1, locus 1 mixes more slowly in strings of "
        "length 3 than in those of lengths 1 and 2.",
        f"Here L1 + 4 L2/3 = {number(L1 + 4 * L2 / 3)}. In the first generation, the deviations of "
        f"lengths 1, 2 and 3 shrink by the factors {first_step}. By generation {LATE}, the exact "
        f"factors are {', '.join(f'{factor:.2f}' for factor in factors[-1])}.",
        agreement(slower_at_first or slower_in_the_end, slower_at_first, slower_in_the_end),
        "The condition makes the loss coefficient in (32) exceed p_c/2, and that coefficient is "
        "no rate of decay. The slowest mode, 1 − p_c/2, governs all three classes in the end; "
        "which one leads before that depends on the initial population.",
    )
    t = runs.generation
    decay: list[Layer] = []
    steps: list[Layer] = []
    for N in range(3):
        role, label = Series(N), f"length {N + 1}"
        decay.append(Line(t, exact[t, N] / exact[0, N], role=role, dash="dashed"))
        decay.append(Points(t, *(part[:, N] for part in measured), role=role, label=label))
        steps.append(Line(np.arange(1, LATE + 1), factors[:, N], role=role, label=label))
    panels = [
        Chart(
            "Deviation from equilibrium at locus 1",
            "generation",
            "relative to generation 0",
            decay,
            y_log=True,
            caption=f"Points: {runs.label}. Dashed: infinite population.",
        ),
        Chart(
            "Its factor per generation, in an infinite population",
            "generation",
            "factor (higher is slower)",
            steps,
            caption="The claim needs length 3 to lie above the other two.",
        ),
    ]
    yield Figure("longest-class", panels, title="Mixing of locus 1, by length class")


def with_selection(stores: Stores) -> Elements:
    """Judge the exact equations where strings differ in fitness."""
    small, *_, large = at_each_size(stores, "variable-length-selection")
    first, gaps, panels = [], [], []
    for runs in (large, small):
        measured, exact = runs.means.limits("proportion"), runs.means["exact_proportion"]
        first.append(near(measured, exact)[1])
        gaps.append(np.abs(measured[0] - exact).max())
        chart = charts.shares(runs.means, "schema", f"M = {runs.M:,}")
        panels.append(replace(chart, y_limits=(0, 1)))
    yield Verdict(
        "Equations (1) to (4) give the expected next generation exactly, with selection, "
        "crossover and mutation.",
        f"One generation is compared, at M = {small.M:,} and M = {large.M:,}. Over "
        f"{large.generation[-1]} generations the means depart from the iterated equations by up "
        f"to {number(gaps[1], 2)} and {number(gaps[0], 2)}.",
        agreement(first, gaps[0] < gaps[1]),
        "As printed, (2) and (4) sum over half of the masks, and strings of length 1 could never "
        "change. The sum here is over all masks.",
    )
    yield Figure("selection", panels, title="A fit block spreads, at large and at small M")


def finite_populations(stores: Stores) -> Elements:
    """Judge the prediction of how far a finite population lags behind an infinite one."""
    smallest = at_each_size(stores, "variable-length")[0]
    bias = smallest.along("M", "bias")
    sample = charts.sample_with_most_bias(bias)
    yield Verdict(
        "Not in the paper: a population of M lags behind (26), with (1 − 1/M)(1 − p_c/2) as its "
        "rate, and drifts to a single length.",
        f"At M = {smallest.M} and generation {smallest.generation[sample]}, the share of 1 is off "
        f"by {interval(*bias.limits('bias', (0, sample)))}, and the formula gives "
        f"{number(bias['predicted_bias'][0, sample])}. It is compared at {len(bias['M'])} sizes, "
        "in every generation.",
        agreement(
            not near(bias.limits("bias"), 0)[0, sample],
            near(bias.limits("bias"), bias["predicted_bias"]),
            near(bias.limits("length_diversity"), bias["predicted_length_diversity"]),
        ),
    )
    drift = charts.length_diversity(smallest["bias"])
    panels = [
        charts.bias_by_size(bias, "Bias in the share of the string 1"),
        replace(drift, title=f"{drift.title} at M = {smallest.M}"),
    ]
    yield Figure("finite-populations", panels, title="Bias and drift")

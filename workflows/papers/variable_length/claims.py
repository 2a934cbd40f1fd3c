"""Judge the variable-length paper's claims about shares: how they move, and where they end."""

from dataclasses import replace

import numpy as np
import xarray as xr

from ....pipeline.analysis.point_table import and_limits
from ....pipeline.report.chart import Chart, Points
from ....pipeline.report.numbers import interval, number
from ....pipeline.report.page import Figure, Section, Verdict
from ....pipeline.variable_length import charts
from ....theory import variable_length as theory
from .evidence import Evidence, agreement, near

OPERATORS = ("one-point", "uniform")


def diffusion(store: xr.DataTree) -> Section:
    """Judge the claim that crossover spreads an allele over the classes of length."""
    runs = Evidence(store)
    L = theory.length_shares(runs.initial, 3)
    by_locus = {1: ["1", "1*", "1**"], 2: ["*1", "*1*"]}
    solved = np.hstack(
        [
            theory.one_locus_solution(
                L,
                theory.allele_shares(runs.initial, 3, locus),
                locus,
                p_c=runs.p_c,
                generation=runs.generation,
            )[:, locus - 1 :]
            for locus in by_locus
        ]
    )
    measured = runs.shares([*by_locus[1], *by_locus[2]])
    means = measured[0]
    moved = ~near(measured, means[0])[-1]
    frequencies = (
        ", ".join(f"{q:.3f}" for q in means[t, :3] / runs.means["length_share"][t]) for t in (0, -1)
    )
    verdict = Verdict(
        "Crossover moves alleles between length classes, until every class has the same "
        "frequency at each locus: equations (26), (31) and (36).",
        "At locus 1, the frequency of 1 in lengths 1, 2 and 3 goes from {} to {}. ".format(
            *frequencies
        )
        + f"Means of {runs.sample} are within {number(np.abs(means - solved).max(), 2)} of the "
        "solution.",
        agreement(moved, near(measured, solved, 1 / runs.M)),
        "As printed, (36) omits p_c, and (31) has wrong factors and denominators. The corrected "
        "forms are used.",
    )
    panels = [
        charts.shares(runs.means, "schema", f"Allele 1 at locus {locus}, by class", schemata)
        for locus, schemata in by_locus.items()
    ]
    figure = Figure("allele-diffusion", panels, title="Shares of one allele in each length class")
    return Section("Allele diffusion between length classes", [verdict, figure])


def lost_allele(store: xr.DataTree) -> Section:
    """Judge the claim that a class of length can regain an allele without mutation."""
    runs = Evidence(store)
    strings = theory.all_strings(2)
    start = theory.Space.of_strings(2).vector(runs.initial)
    solved = theory.solve_max_length_2(start, p_c=runs.p_c, generation=runs.generation)
    measured = runs.shares(strings)
    absent = start == 0
    one = strings.index("1")
    verdict = Verdict(
        "A length class can regain an allele that it has lost, without mutation, as equations "
        "(26) and (27) describe.",
        f"The string 1 goes from a share of {number(start[one])} to "
        f"{interval(*(part[-1, one] for part in measured))} in {runs.generation[-1]} generations, "
        f"where (26) gives {number(solved[-1, one])}. These are {runs.sample}, with "
        f"p_m = {number(runs.point['p_m'])}.",
        agreement(
            absent[one] and runs.point["p_m"] == 0 and not near(measured, 0)[-1, one],
            near(measured, solved, 1 / runs.M),
        ),
        "Equation (21) misprints the factor on the fixed point; (22) and (26) are right.",
    )
    panels = [
        charts.shares(runs.means, "schema", "Strings of one bit", strings[:2]),
        charts.shares(runs.means, "schema", "Strings of two bits", strings[2:]),
    ]
    figure = Figure("lost-allele", panels, title="From half 0 and half 11, by crossover alone")
    return Section("Recovery of a lost allele", [verdict, figure])


def conserved_sums(store: xr.DataTree) -> Section:
    """Judge the claim that the shares of lengths, and of alleles over all lengths, are kept."""
    sums = ["1#", "*1#", "**1#"]
    both = [Evidence(store, operator=operator) for operator in OPERATORS]
    every = [
        Evidence(store, operator=o, M=M)
        for o in OPERATORS
        for M in np.asarray(store["traces/M"]).tolist()
    ]
    measured = [m for runs in every for m in (runs.shares(sums), runs.means.limits("length_share"))]
    change = max(np.abs(mean - mean[0]).max() for mean, _, _ in measured)
    parts = np.ptp(both[0].shares(theory.all_strings(3))[0], axis=0).max()
    verdict = Verdict(
        "With flat fitness, crossover conserves each length's share, and each allele's share "
        "summed over all lengths: equations (19), (23) and (35).",
        f"With either crossover and at any M, no such mean moves by more than "
        f"{number(change, 2)}, while single strings move by up to {number(parts, 2)}.",
        agreement([near(limits, limits[0][0]).all() for limits in measured]),
        "A finite population conserves them on average. Each run drifts.",
    )
    panels = [
        charts.shares(both[0].means, "schema", "Allele 1 at each locus, in all lengths", sums),
        charts.shares(both[0].means, "length", "Lengths"),
    ]
    figure = Figure(
        "conserved-sums", panels, title="Sums over length classes, with one-point crossover"
    )
    return Section("The conserved sums", [verdict, figure])


def geiringer_limit(store: xr.DataTree) -> Section:
    """Judge the claim that the shares tend to a product of those of single alleles."""
    strings, space = theory.all_strings(3), theory.Space.of_strings(3)
    both = [Evidence(store, operator=operator) for operator in OPERATORS]
    runs = both[0]
    start = space.vector(runs.initial)
    limit = theory.fixed_point(space, start)
    finals = [tuple(part[-1] for part in each.shares(strings)) for each in both]
    solved = theory.solve_max_length_3(start, p_c=runs.p_c, generation=runs.generation)
    verdict = Verdict(
        "The population tends to its length shares times the product of the allele frequencies, "
        "each among the strings that have that locus: equation (11).",
        f"The {len(strings)} strings start up to {number(np.abs(start - limit).max(), 2)} from "
        f"the limit. After {runs.generation[-1]} generations, means of {runs.sample} are within "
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
        code="\n".join(
            [
                "from epochal.theory import variable_length as theory",
                runs.means.code(*and_limits("proportion"))
                + f".sel(generation={runs.generation[-1]})",
                f"space, initial = theory.Space.of_strings(3), {runs.initial}",
                "data = data.sel(schema=theory.all_strings(3))",
                'data["start"] = "schema", space.vector(initial)',
                'data["limit"] = "schema", theory.fixed_point(space, space.vector(initial))',
            ]
        ),
    )
    panels = [by_string, charts.distance(runs.group("convergence"))]
    figure = Figure("geiringer-limit", panels, title="The limit, and the approach to it")
    return Section("The generalised Geiringer limit", [verdict, figure])


def with_selection(store: xr.DataTree) -> Section:
    """Judge the exact equations where strings differ in fitness."""
    large = Evidence(store)
    small = Evidence(store, M=large.group("trajectories", along="M")["M"][0].item())
    first = [
        near(runs.means.limits("proportion"), runs.means["exact_proportion"])[1]
        for runs in (small, large)
    ]
    gaps = [
        np.abs(runs.means["proportion"] - runs.means["exact_proportion"]).max()
        for runs in (small, large)
    ]
    verdict = Verdict(
        "Equations (1) to (4) give the expected next generation exactly, with selection, "
        "crossover and mutation.",
        f"One generation is compared, at M = {small.M:,} and M = {large.M:,}. Over "
        f"{large.generation[-1]} generations the means depart from the iterated equations by up "
        f"to {number(gaps[0], 2)} and {number(gaps[1], 2)}.",
        agreement(first, gaps[1] < gaps[0]),
        "As printed, (2) and (4) sum over half of the masks, and strings of length 1 could never "
        "change. The sum here is over all masks.",
    )
    panels = [
        replace(charts.shares(runs.means, "schema", f"M = {runs.M:,}"), y_limits=(0, 1))
        for runs in (large, small)
    ]
    figure = Figure(
        "selection", panels, title="A fit block spreads, in a large and a small population"
    )
    return Section("The exact equations, with selection", [verdict, figure])


def finite_populations(store: xr.DataTree) -> Section:
    """Judge the prediction of how far a finite population lags behind an infinite one."""
    runs = Evidence(store)
    bias = runs.group("bias", along="M")
    smallest = Evidence(store, M=bias["M"][0].item())
    sample = charts.telling_sample(bias)
    verdict = Verdict(
        "Not in the paper: a population of M lags behind (26), with (1 − 1/M)(1 − p_c/2) as its "
        "rate, and drifts to a single length.",
        f"At M = {smallest.M} and generation {runs.generation[sample]}, the share of 1 is off by "
        f"{interval(*bias.limits('bias', (0, sample)))}, and the formula gives "
        f"{number(bias['predicted_bias'][0, sample])}. It is compared at {len(bias['M'])} sizes, "
        "in every generation.",
        agreement(
            not near(bias.limits("bias"), 0)[0, sample],
            near(bias.limits("bias"), bias["predicted_bias"]),
            near(bias.limits("length_diversity"), bias["predicted_length_diversity"]),
        ),
    )
    drift = charts.length_diversity(smallest.group("bias"))
    panels = [
        charts.bias_by_size(bias, "Bias in the share of the string 1"),
        replace(drift, title=f"{drift.title} at M = {smallest.M}"),
    ]
    figure = Figure("finite-populations", panels, title="Bias and drift")
    return Section("The finite-population formula", [verdict, figure])

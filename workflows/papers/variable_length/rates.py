"""Judge the variable-length paper's claims about speed: which loci and classes mix first."""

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
from .runs import OPERATORS, VariableLengthRuns, agreement, near

FIRST_LOCUS = ["1", "1*", "1**"]
LATE = 28  # generations: the slowest mode is nearly alone, and still far above rounding error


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

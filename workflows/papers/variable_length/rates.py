"""Judge the variable-length paper's claims about speed: which loci and classes mix first."""

from dataclasses import replace

import numpy as np
import xarray as xr
from scipy import special

from ....pipeline.analysis.statistics.intervals import Estimate
from ....pipeline.report.chart import Chart, Layer, Line, Points, Series
from ....pipeline.report.numbers import interval, number
from ....pipeline.report.page import Figure, Section, Verdict
from ....pipeline.variable_length import charts
from ....theory import variable_length as theory
from ..snippets import program
from .evidence import Evidence, agreement, near

FIRST_LOCUS = ["1", "1*", "1**"]
LATE = 28  # generations: the slowest mode is nearly alone, and still far above rounding error


def early_loci(many_classes: xr.DataTree, long_strings: xr.DataTree) -> Section:
    """Judge the claim that early loci mix between the classes of length faster than late ones."""
    cases = [
        (Evidence(store, operator=operator), operator)
        for store in (many_classes, long_strings)
        for operator in ("one-point", "uniform")
    ]
    mixing = [runs.group("mixing") for runs, _ in cases]
    mixed = [np.isfinite(group["shortest"]) for group in mixing]
    rates = [group.limits("rate", where) for group, where in zip(mixing, mixed, strict=True)]
    (short, low, high), _, (long, long_low, long_high), (uniform, _, _) = rates
    verdict = Verdict(
        "With one-point crossover, early loci mix between length classes faster than late ones.",
        f"With equal shares of {len(short) + 1} lengths, the factor per "
        f"generation goes from {number(short[0])} at locus 1 to {number(short[-1])} at locus "
        f"{len(short)}. With two long classes it goes from {number(long[0], 2)} to "
        f"{number(long[-1])} at locus {len(long)}.",
        agreement(
            np.all(high[:-1] < low[1:])
            and long_high[0] < long_low[-1]
            and (long_low[:-1] < long_high[1:]).all(),
            *(
                near(rate, group["finite_rate"][where])
                for rate, group, where in zip(rates, mixing, mixed, strict=True)
            ),
        ),
        "There are two causes: fewer strings have a late locus, and fewer cuts lie beyond it. "
        "Uniform crossover has only the first, so in the long classes its factor stays between "
        f"{number(uniform.min())} and {number(uniform.max())}.",
    )
    panels = []
    for group, (runs, operator) in zip(mixing, cases, strict=True):
        lengths = runs.means["length"].tolist()
        listed = f"{lengths[0]} {'and' if len(lengths) == 2 else 'to'} {lengths[-1]}"
        chart = charts.mixing(group, f"Lengths {listed}, {operator}")
        panels.append(replace(chart, y_limits=(0, 1), caption=""))
    title = "Mixing rate by locus"
    figure = Figure("mixing-by-locus", panels, title=title, caption=chart.caption)
    return Section("Early loci mix faster", [verdict, figure])


def _deviations(runs: xr.DataTree, initial: dict[str, float]) -> xr.Dataset:
    """Return x_N - L_N q_1 over that of generation 0: in the runs, and exactly."""
    x = np.asarray(runs["traces/proportion"].sel(schema=FIRST_LOCUS))
    deviation = x - np.asarray(runs["traces/length_share"]) * x.sum(axis=-1, keepdims=True)
    relative = deviation / deviation[:, :1]
    mean, error = relative.mean(axis=0), relative.std(axis=0, ddof=1) / np.sqrt(len(x))
    margin = error * special.stdtrit(len(x) - 1, 0.975)
    path = theory.schema_trajectory(
        initial,
        FIRST_LOCUS,
        max_length=3,
        p_c=runs["traces/p_c"].item(),
        generation=range(LATE + 1),
    )
    exact = path.proportion - theory.limit_shares(initial, FIRST_LOCUS)
    return xr.Dataset(
        {
            "measured": (("limit", "generation", "length"), [mean, mean - margin, mean + margin]),
            "exact": (("exact_generation", "length"), exact / exact[0]),
            "factor": (("step", "length"), exact[1:] / exact[:-1]),
        }
    )


def longest_class(store: xr.DataTree) -> Section:
    """Judge the claim that the longest class mixes more slowly."""
    runs = Evidence(store)
    L1, L2, _ = theory.length_shares(runs.initial, 3)
    data = _deviations(store.sel(runs.point), runs.initial)
    opening = f"runs = {runs.tree_code}.sel({runs.point})"
    code = program(_deviations, opening, "runs", repr(runs.initial))
    measured, exact, factors = (
        Estimate(*data["measured"].values),
        data["exact"],
        data["factor"].values,
    )
    slower_at_first = measured.low[1, 2] > measured.high[1, :2].max()
    slower_in_the_end = factors[-1, 2] > factors[-1, :2].max() + 0.005
    first_step = "; ".join(interval(*(part[1, N] for part in measured)) for N in range(3))
    verdict = Verdict(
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
        decay.append(Line(t, exact[t, N], role=role, dash="dashed"))
        decay.append(Points(t, *(part[:, N] for part in measured), role=role, label=label))
        steps.append(Line(np.arange(1, LATE + 1), factors[:, N], role=role, label=label))
    panels = [
        Chart(
            "Deviation from equilibrium at locus 1",
            "generation",
            "relative to generation 0",
            decay,
            y_log=True,
            caption=f"Points: {runs.sample}. Dashed: infinite population.",
            code=code,
        ),
        Chart(
            "Its factor per generation, in an infinite population",
            "generation",
            "factor (higher is slower)",
            steps,
            caption="The claim needs length 3 to lie above the other two.",
            code=code,
        ),
    ]
    figure = Figure("longest-class", panels, title="Mixing of locus 1, by length class")
    return Section("Slower mixing in the longest class", [verdict, figure])

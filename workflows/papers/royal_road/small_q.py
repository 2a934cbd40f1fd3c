"""Reproduce table 3: the paper's closed forms for small q."""

import numpy as np

from ....pipeline.report.numbers import interval, number
from ....pipeline.report.page import Table
from ....theory.royal_road import small_q
from ....theory.royal_road.centres import epoch_centres
from ....theory.royal_road.durations import epoch_duration
from ....theory.royal_road.fluctuations import fitness_variance, fitness_variance_linear
from ....theory.royal_road.innovations import innovation_duration
from ....theory.royal_road.parameters import Floats
from ....theory.royal_road.spectrum import stability
from ..page import Elements, program
from ..stores import Stores
from .runs import panel
from .verdicts import close, verdict

EPOCH, TINY_Q = 6, 1e-7
_ROWS = (
    ("Level", "(6.17)", "n(1 − q)^(nK)"),
    ("Variance of mean fitness", "(6.48)", "Kn³q / 2M"),
    ("Share of the top class", "(6.12)", "1 − n²Kq"),
    ("Stability against i = n + 1", "(6.23)", "(i/n)(1 − q)^((i − n)K)"),
    ("Epoch duration", "(7.12)", "1 / (M(N − n)A[1 − exp(−2/n)])"),
    ("Innovation time", "(6.32)", "[1 + 2n + 2Kn(n + 1)q] log M"),
)


def _forms(N: int, K: int, q: float, M: int) -> Floats:
    """Return, for each row, the closed form and the theory without that approximation."""
    centres = epoch_centres(N, K, q)
    pairs = (
        (small_q.epoch_fitness_without_alignment(N, K, q), centres.fitness),
        (fitness_variance(N, K, q, M), fitness_variance_linear(N, K, q, M)),
        (small_q.top_fraction(N, K, q), centres.top_fraction),
        (small_q.stability(N, K, q, EPOCH)[1:], stability(N, K, q, EPOCH)[1:]),
        (small_q.epoch_duration(N, K, q, M), epoch_duration(N, K, q, M)),
        (small_q.innovation_duration(N, K, q, M), innovation_duration(N, K, q, M)),
    )
    return np.array([[values[EPOCH] for values in pair] for pair in pairs]).T


def forms(stores: Stores) -> dict[str, Floats]:
    """Return the columns of table 3. Each row of "measured" is an estimate and its limits."""
    runs, measured = panel(stores, "d"), np.full((len(_ROWS), 3), np.nan)
    measured[0] = runs["fitness"].limits("level", EPOCH)
    measured[1] = runs["fitness"].limits("variance", EPOCH)
    measured[4] = runs["durations"].limits("mean_duration", EPOCH)
    value, full = _forms(*runs.setting)
    # Three of the forms tend to a constant, and it is their distance from it that is at stake.
    tiny = _forms(runs.N, runs.K, TINY_Q, runs.M) - [EPOCH, 0, 1, (EPOCH + 1) / EPOCH, 0, 0]
    return {"value": value, "full_theory": full, "measured": measured, "ratio": tiny[0] / tiny[1]}


def table_3(stores: Stores) -> Elements:
    """Show and judge the closed forms for small q."""
    rows, checks = [], []
    for names, value, full, measured, ratio in zip(_ROWS, *forms(stores).values(), strict=True):
        cells = number(value, 4), number(full, 4), interval(*measured), number(ratio, 4)
        rows.append([*names, *cells])
        checks.append(close(f"{names[0]} {names[1]}: the ratio", ratio, 1, 1.02))
    yield Table(
        ["Quantity", "Equation", "For small q", "Value", "Full theory", "GA (95%)", "As q → 0"],
        rows,
        title=f"Table 3. The forms for small q, at n = {EPOCH}, {panel(stores, 'd').label}",
        caption="The paper's table has no numbers. The last column is the closed form over "
        f"the full theory at q = {number(TINY_Q)}, after taking away any constant term.",
        code=program("data = forms(Stores(folder))", forms),
    )
    yield verdict(
        "Table 3",
        "These forms are the limits of the theory for small q.",
        *checks,
        note="(6.48) treats time as continuous; with generations the variance is 2n/(2n − 1) "
        "times as large. (7.12) needs small q: large K is not enough. Misprint: the last term of "
        "(6.6), from which these follow, lacks its factor q.",
    )

"""Reproduce table 3: the paper's closed forms for small q."""

import numpy as np
import xarray as xr

from ....pipeline.report.numbers import interval, number
from ....pipeline.report.page import Element, Table
from ....theory.royal_road import small_q
from ....theory.royal_road.centres import epoch_centres
from ....theory.royal_road.durations import epoch_duration
from ....theory.royal_road.fluctuations import fitness_variance, fitness_variance_linear
from ....theory.royal_road.innovations import innovation_duration
from ....theory.royal_road.spectrum import stability
from .data import Data
from .verdicts import Check, verdict, within_factor

EPOCH, TINY_Q = 6, 1e-7
_ROWS = (
    ("Level", "(6.17)", "n(1 − q)^(nK)"),
    ("Variance of mean fitness", "(6.48)", "Kn³q / 2M"),
    ("Share of the top class", "(6.12)", "1 − n²Kq"),
    ("Stability against i = n + 1", "(6.23)", "(i/n)(1 − q)^((i − n)K)"),
    ("Epoch duration", "(7.12)", "1 / (M(N − n)A[1 − exp(−2/n)])"),
    ("Innovation time", "(6.32)", "[1 + 2n + 2Kn(n + 1)q] log M"),
)


def _forms(N: int, K: int, q: float, M: int) -> np.ndarray:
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


def _table(runs: xr.DataTree) -> xr.Dataset:
    N, K, q, M = (runs[f"traces/{name}"].item() for name in "NKqM")
    # Three of the forms tend to a constant, and it is their distance from it that is at stake.
    closed, full = _forms(N, K, TINY_Q, M) - [EPOCH, 0, 1, (EPOCH + 1) / EPOCH, 0, 0]
    data = xr.Dataset(
        {"value": (("form", "row"), _forms(N, K, q, M)), "ratio": ("row", closed / full)}
    )
    for group, name in (
        ("fitness", "level"),
        ("fitness", "variance"),
        ("durations", "mean_duration"),
    ):
        paths = (f"{group}/{name}{end}" for end in ("", "_low", "_high"))
        data[name] = "estimate_and_limits", [runs[path].sel(epoch=EPOCH).item() for path in paths]
    return data


def table_3(data: Data) -> list[Element]:
    """Show and judge the closed forms for small q."""
    runs = data.panel("d")
    table, code = runs.computed(_table)
    sources, ratios = {0: "level", 1: "variance", 4: "mean_duration"}, table["ratio"].values
    measured = {row: interval(*table[name].values) for row, name in sources.items()}
    rows = [
        [*names, *(number(value, 4) for value in values), measured.get(row), number(ratios[row], 4)]
        for row, (names, values) in enumerate(zip(_ROWS, table["value"].values.T, strict=True))
    ]
    return [
        Table(
            ["Quantity", "Equation", "For small q", "Value", "Full theory", "GA (95%)", "As q → 0"],
            rows,
            title=f"Table 3. The forms for small q, at n = {EPOCH}, {runs.label}",
            caption=f"The paper's table has no numbers. The last column is the closed form over "
            f"the full theory at q = {number(TINY_Q)}, after taking away any constant term.",
            code=code,
        ),
        verdict(
            "Table 3",
            "These forms are the limits of the theory for small q.",
            *(
                Check(within_factor(ratio, 1, 1.02), f"{name} {equation}: {number(ratio)}.")
                for (name, equation, _), ratio in zip(_ROWS, ratios, strict=True)
            ),
            note="The limit is 1 ± 2%. (6.48) treats time as continuous; with generations the "
            "variance is 2n/(2n − 1) times as large. (7.12) needs small q: large K is not enough. "
            "Misprint: the last term of (6.6), from which these follow, lacks its factor q.",
        ),
    ]

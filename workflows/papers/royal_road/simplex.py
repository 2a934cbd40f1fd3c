"""Reproduce figures 4 to 6: the flow of the class shares of three blocks (sections 5 and 6.1)."""

from itertools import combinations, product
from typing import Any

import numpy as np
import xarray as xr

from ....pipeline.report.chart import Arrows, Chart, Layer, Line, Points, Rules
from ....pipeline.report.numbers import number, scientific
from ....pipeline.report.page import Element, Figure
from ....theory.royal_road.centres import epoch_centres
from ....theory.royal_road.dynamics import flow, trajectory
from ....theory.royal_road.operators import generation_operator
from .data import Data, Runs
from .trajectories import SHARES
from .verdicts import Check, listed, verdict, within_factor

PRINTED_CENTRE, PRINTED_FLOW = (0.01, 0.14, 0.85, 0.0), 6.5e-4
SETTLED_FROM = 20  # generations; by then the random start is forgotten

# A view has the place in the plane of each corner of the simplex.
_OBLIQUE = [[0, 0.22], [0.66, 0], [1, 0.4], [0.42, 1]]
_P2_AND_P3, _P2_AND_P0 = (np.eye(4, dtype=int)[:, pair].tolist() for pair in ([2, 3], [2, 0]))


def _lattice(steps: int, without: int | None = None) -> np.ndarray:
    """Return the populations of that size, or those that lack one class."""
    counts = [c for c in product(range(steps + 1), repeat=4) if sum(c) == steps]
    return np.array([np.divide(c, steps) for c in counts if without is None or not c[without]])


def _flow(
    runs: xr.DataTree, steps: int, without: int | None, scale: float, view: list[list[float]]
) -> dict[str, np.ndarray]:
    """Return the flow on a lattice and the path from a random start, as places in the plane."""
    N, K, q = (runs[f"traces/{name}"].item() for name in "NKq")
    shares = {
        "tails": _lattice(steps, without),
        "arrows": scale * flow(N, K, q, _lattice(steps, without)),
        "path": trajectory(N, K, q, runs["traces"].sizes["generation"] - 1),
        "quasispecies": epoch_centres(N, K, q).centres[:, 3],
        "corners": np.eye(4),
    }
    return {name: values @ view for name, values in shares.items()}


def _waiting(runs: xr.DataTree) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean shares of populations in epoch 2, and of the generations after them."""
    shares = runs["traces/class_share"].squeeze().values[:, SETTLED_FROM:]
    now, then = shares[:, :-1], shares[:, 1:]
    waits = (now[..., 3] == 0) & (now[..., 2] > 0.5)
    count = waits.sum() or np.nan
    return now[waits].sum(axis=0) / count, then[waits].sum(axis=0) / count


def _face(runs: xr.DataTree, scale: float, is_close: bool) -> dict[str, np.ndarray]:
    """Return the flow without fitness 3, on all of that face or close to its centre."""
    N, K, q = (runs[f"traces/{name}"].item() for name in "NKq")
    near = np.array([(a, 100 - a - c, c, 0) for a in range(6) for c in range(80, 91)]) / 100
    tails = near if is_close else _lattice(12, without=3)
    return {
        "tails": tails,
        "arrows": scale * flow(N, K, q, tails),
        "centre": epoch_centres(N, K, q).centres[:, 2],
        "printed": np.array(PRINTED_CENTRE),
        "measured": _waiting(runs)[0],
    }


def _side(runs: xr.DataTree) -> dict[str, np.ndarray]:
    """Return the flow from populations with no string of fitness 3, and with one, along P_2."""
    N, K, q, M = (runs[f"traces/{name}"].item() for name in "NKqM")
    centre, (now, then) = epoch_centres(N, K, q).centres[:, 2], _waiting(runs)
    data = {"layers": np.arange(3) / M, "now": now, "then": then, "centre": centre}
    for name, second in (
        ("lattice", np.arange(80, 91) / 100),
        ("dense", np.linspace(0.5, 0.98, 49)),
    ):
        tails = [
            [(centre[0], 1 - centre[0] - p - top, p, top) for p in second] for top in (0, 1 / M)
        ]
        data[name], data[f"{name}_flow"] = np.array(tails), flow(N, K, q, tails)
    data["lattice_flow"][0, :, 3] *= 5  # so that these arrows can be seen
    return data | {"centre_flow": flow(N, K, q, centre), "printed_flow": np.array([PRINTED_FLOW])}


def _arrows(tails: Any, arrows: Any, label: str, **style: Any) -> Arrows:
    return Arrows(*tails.T, *arrows.T, label=label, **style)


def _scaled(scale: float) -> str:
    return f"flow G(P) − P, times {scale:g}"


def _mark(places: Any, **style: Any) -> Points:
    return Points(*np.atleast_2d(places).T, **style)


def _flow_chart(runs: Runs, labels: tuple[str, str, str], *arguments: Any) -> Chart:
    """Draw the `_flow` with these arguments, and the edges of the simplex if all of it shows."""
    (seen, code), (_, without, scale, _) = runs.computed(_flow, *arguments), arguments
    layers: list[Layer] = [
        Line(*seen["corners"][list(pair)].T, role="neutral", dash="solid", faint=True)
        for pair in combinations(range(4 if without is None else 0), 2)
    ]
    layers += [
        _arrows(seen["tails"], seen["arrows"], _scaled(scale)),
        Line(*seen["path"].T, role="paper", label="path from a random start"),
        _mark(seen["quasispecies"], role="paper", label="quasispecies V³"),
    ]
    return Chart(*labels, layers, code=code)


def figure_4(data: Data) -> list[Element]:
    """Draw and judge the flow of an infinite population through the simplex."""
    runs = data.runs("three-blocks", M=10_000)
    whole = (
        "The whole simplex",
        "corners: P₀ left, P₁ bottom, P₂ right, P₃ top",
        "oblique projection",
    )
    charts = [
        _flow_chart(runs, whole, 6, None, 0.3, _OBLIQUE),
        _flow_chart(runs, ("The face P₀ = 0", SHARES[2], SHARES[3]), 14, 0, 0.5, _P2_AND_P3),
    ]
    limit = epoch_centres(runs.N, runs.K, runs.q).centres[:, 3]
    ends = starts = _lattice(10)
    for _ in range(200):
        ends = generation_operator(runs.N, runs.K, runs.q, ends)
    scatter = np.abs(ends - limit).max()
    measured = runs.late("class_share").mean(axis=(0, 1))
    return [
        Figure("figure-04", charts, title="Figure 4. The flow: N = 3, K = 4, q = 0.01"),
        verdict(
            "Figure 4",
            "The flow leads from everywhere in the simplex to one point, the quasispecies.",
            Check(
                scatter < 1e-9,
                f"After 200 generations, {len(starts)} starts across the simplex are within "
                f"{number(scatter, 1)} of ({listed(limit, 2)}) (limit 10⁻⁹).",
            ),
            Check(
                np.abs(measured - limit).max() < 0.01,
                f"The GA with M = {runs.M:,} ends at ({listed(measured, 2)}) (limit ±0.01).",
            ),
        ),
    ]


def figure_5(data: Data) -> list[Element]:
    """Draw and judge the flow among populations that lack fitness 3."""
    runs, charts = data.runs("three-blocks", M=100), []
    for title, scale, is_close in (("The face P₃ = 0", 0.15, False), ("Close up", 0.2, True)):
        shares, code = runs.computed(_face, scale, is_close)
        seen = {name: values @ _P2_AND_P0 for name, values in shares.items()}
        arrows = _arrows(seen["tails"], seen["arrows"], _scaled(scale))
        lattice = _mark(seen["tails"], role="neutral", label="possible populations")
        marks = [
            _mark(seen["centre"], role="paper", label="epoch centre (6.5)"),
            _mark(seen["printed"], role="paper", hollow=True, label="as printed"),
            _mark(seen["measured"], label="GA, mean while in epoch 2"),
        ]
        layers: list[Layer] = [arrows, lattice, *marks] if is_close else [arrows, marks[0]]
        charts.append(Chart(title, SHARES[2], SHARES[0], layers, code=code))
    centre, measured = shares["centre"], shares["measured"]
    return [
        Figure("figure-05", charts, title=f"Figure 5. The flow without fitness 3: {runs.label}"),
        verdict(
            "Figure 5",
            f"On the face P₃ = 0 the flow converges on ({listed(PRINTED_CENTRE)}).",
            Check(
                np.abs(centre - PRINTED_CENTRE).max() < 1 / runs.M,
                f"The epoch centre is ({listed(centre)}) (limit one step of the lattice).",
            ),
            Check(
                np.abs(measured - PRINTED_CENTRE).max() < 2 / runs.M,
                f"Populations in epoch 2 average ({listed(measured)}) (limit two steps).",
            ),
        ),
    ]


def figure_6(data: Data) -> list[Element]:
    """Draw and judge the flow once a string of fitness 3 has appeared."""
    runs = data.runs("three-blocks", M=100)
    (found, code), step = runs.computed(_side), 1 / runs.M
    tails, arrows = found["lattice"] @ _P2_AND_P3, found["lattice_flow"] @ _P2_AND_P3
    second, rise = found["dense"][0, :, 2], found["dense_flow"][..., 3]
    centre, now, then = found["centre"], found["now"], found["then"]
    charts = [
        Chart(
            "From the side",
            SHARES[2],
            SHARES[3],
            [
                Rules("y", found["layers"], label="layers of the lattice"),
                _arrows(tails[0], arrows[0], "flow from P₃ = 0, dP₃ times 5", role="paper"),
                _arrows(tails[1], arrows[1], "flow from P₃ = 0.01"),
            ],
            code=code,
        ),
        Chart(
            "The flow into class 3",
            SHARES[2],
            "dP₃ per generation",
            [
                Rules("y", [step], label="one string, 1/M"),
                Line(second, rise[1], role="neutral", dash="solid", label="P₃ = 0.01"),
                Line(second, rise[0], role="paper", label="P₃ = 0"),
                Points([centre[2]], [PRINTED_FLOW], role="paper", hollow=True, label="as printed"),
                Points([now[2]], [then[3]], label="GA, mean while in epoch 2"),
            ],
            y_limits=(0, None),
            code=code,
        ),
    ]
    ours = float(found["centre_flow"][3])
    return [
        Figure("figure-06", charts, title=f"Figure 6. Leaving the face P₃ = 0: {runs.label}"),
        verdict(
            "Figure 6",
            f"The flow out of the face, dP₃ ≈ {scientific(PRINTED_FLOW)} (6.2), is much less than "
            "one string a generation, so the population waits there.",
            Check(
                max(then[3], ours) < step / 3,
                f"It is {scientific(ours)} in theory and {number(then[3], 2)} in the GA, against "
                f"1/M = {step:g} (limit a third of that).",
            ),
            Check(
                within_factor(ours, PRINTED_FLOW, 1.2),
                f"The paper's operator gives {number(ours / PRINTED_FLOW, 2)} times the printed "
                "value (limit ×1.2).",
            ),
            note="The printed number does not follow from the paper's equations. We have found "
            "no cause.",
        ),
    ]

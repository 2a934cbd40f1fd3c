"""Reproduce figures 4 to 6: the flow of the class shares of three blocks (sections 5 and 6.1)."""

from itertools import combinations, product
from typing import Any

import numpy as np

from ....pipeline.report.chart import Arrows, Chart, Layer, Line, Points, Rules
from ....pipeline.report.numbers import number, scientific
from ....pipeline.report.page import Figure
from ....theory.royal_road.centres import epoch_centres
from ....theory.royal_road.dynamics import flow, trajectory
from ....theory.royal_road.operators import generation_operator
from ....theory.royal_road.parameters import Floats
from ..page import Elements
from ..stores import Stores
from .runs import RoyalRoadRuns
from .trajectories import SHARES
from .verdicts import Check, below, close, listed, verdict

PRINTED_CENTRE, PRINTED_FLOW = (0.01, 0.14, 0.85, 0.0), 6.5e-4
SETTLED_FROM = 20  # generations; by then the random start is forgotten
_MODEL = 3, 4, 0.01  # N, K and q of the sweep

# A projection has the place in the plane of each corner of the simplex.
_OBLIQUE = np.array([[0, 0.22], [0.66, 0], [1, 0.4], [0.42, 1]])
_P2_AND_P3, _P2_AND_P0 = np.eye(4)[:, [2, 3]], np.eye(4)[:, [2, 0]]


def _lattice(size: int, without: int | None = None) -> Floats:
    """Return the class shares of all populations of a size, or of those that lack one class."""
    counts = [c for c in product(range(size + 1), repeat=4) if sum(c) == size]
    return np.array([np.divide(c, size) for c in counts if without is None or not c[without]])


def _waiting(runs: RoyalRoadRuns) -> tuple[Floats, Floats]:
    """Return the mean shares of populations in epoch 2, and of the generations after them."""
    shares = runs.each("traces/class_share")[:, SETTLED_FROM:]
    now, then = shares[:, :-1], shares[:, 1:]
    waits = (now[..., 3] == 0) & (now[..., 2] > 0.5)
    count = waits.sum() or np.nan
    return now[waits].sum(axis=0) / count, then[waits].sum(axis=0) / count


def _flow(shares: Floats, projection: Floats, scale: Any, label: str = "", **style: Any) -> Arrows:
    """Draw the flow at these shares, magnified by ``scale``."""
    tails, arrows = shares @ projection, (scale * flow(*_MODEL, shares)) @ projection
    return Arrows(*tails.T, *arrows.T, label=label or f"flow G(P) − P, times {scale}", **style)


def _points(shares: Any, projection: Floats, **style: Any) -> Points:
    return Points(*(np.atleast_2d(shares) @ projection).T, **style)


def _distance(quantity: str, shares: Any, target: Any, limit: float) -> Check:
    """Check that no class's share is further from a target than a limit."""
    gap = np.abs(np.subtract(shares, target)).max()
    return below(f"{quantity} ({listed(shares)}), so the distance", gap, limit)


def figure_4(stores: Stores) -> Elements:
    """Draw and judge the flow of an infinite population through the simplex."""
    runs = RoyalRoadRuns(stores, "paper-three-blocks", M=10_000)
    limit, path = epoch_centres(*_MODEL).centres[:, 3], trajectory(*_MODEL, runs.generation[-1])

    def layers(shares: Floats, projection: Floats, scale: float) -> list[Layer]:
        return [
            _flow(shares, projection, scale),
            Line(*(path @ projection).T, role="paper", label="path from a random start"),
            _points(limit, projection, role="paper", label="quasispecies V³"),
        ]

    pairs = np.array(list(combinations(_OBLIQUE, 2)))
    edges = [Line(*pair.T, role="neutral", dash="solid", faint=True) for pair in pairs]
    labels = "corners: P₀ left, P₁ bottom, P₂ right, P₃ top", "oblique projection"
    charts = [
        Chart("The whole simplex", *labels, [*edges, *layers(_lattice(6), _OBLIQUE, 0.3)]),
        Chart("The face P₀ = 0", SHARES[2], SHARES[3], layers(_lattice(14, 0), _P2_AND_P3, 0.5)),
    ]
    yield Figure("figure-04", charts, title="Figure 4. The flow: N = 3, K = 4, q = 0.01")
    ends, measured = _lattice(10), runs.late("class_share").mean(axis=(0, 1))
    for _ in range(200):
        ends = generation_operator(*_MODEL, ends)
    quantity = f"After 200 generations, the distance of {len(ends)} starts from ({listed(limit)})"
    yield verdict(
        "Figure 4",
        "The flow leads from everywhere in the simplex to one point, the quasispecies.",
        below(quantity, np.abs(ends - limit).max(), 1e-9),
        _distance(f"The GA with M = {runs.M:,} ends at", measured, limit, 0.01),
    )


def figure_5(stores: Stores) -> Elements:
    """Draw and judge the flow among populations that lack fitness 3."""
    runs = RoyalRoadRuns(stores, "paper-three-blocks", M=100)
    centre, measured = epoch_centres(*_MODEL).centres[:, 2], _waiting(runs)[0]
    near = np.array([(a, 100 - a - c, c, 0) for a in range(6) for c in range(80, 91)]) / 100
    marker = _points(centre, _P2_AND_P0, role="paper", label="epoch centre (6.5)")
    face: list[Layer] = [_flow(_lattice(12, without=3), _P2_AND_P0, 0.15), marker]
    close_up: list[Layer] = [
        _flow(near, _P2_AND_P0, 0.2),
        _points(near, _P2_AND_P0, role="neutral", label="possible populations"),
        marker,
        _points(PRINTED_CENTRE, _P2_AND_P0, role="paper", hollow=True, label="as printed"),
        _points(measured, _P2_AND_P0, label="GA, mean while in epoch 2"),
    ]
    charts = [
        Chart("The face P₃ = 0", SHARES[2], SHARES[0], face),
        Chart("Close up", SHARES[2], SHARES[0], close_up),
    ]
    yield Figure("figure-05", charts, title=f"Figure 5. The flow without fitness 3: {runs.label}")
    yield verdict(
        "Figure 5",
        f"On the face P₃ = 0 the flow converges on ({listed(PRINTED_CENTRE)}).",
        _distance("The epoch centre is", centre, PRINTED_CENTRE, 1 / runs.M),
        _distance("Populations in epoch 2 average", measured, PRINTED_CENTRE, 2 / runs.M),
    )


def figure_6(stores: Stores) -> Elements:
    """Draw and judge the flow once a string of fitness 3 has appeared."""
    runs = RoyalRoadRuns(stores, "paper-three-blocks", M=100)
    centre, (now, then), step = epoch_centres(*_MODEL).centres[:, 2], _waiting(runs), 1 / runs.M

    def shares(P2: Floats, P3: float) -> Floats:
        return np.array([(centre[0], 1 - centre[0] - share - P3, share, P3) for share in P2])

    near, wide = np.arange(80, 91) / 100, np.linspace(0.5, 0.98, 49)
    magnified = "flow from P₃ = 0, dP₃ times 5"
    side: list[Layer] = [
        Rules("y", np.arange(3) / runs.M, label="layers of the lattice"),
        _flow(shares(near, 0), _P2_AND_P3, np.array([1, 1, 1, 5]), magnified, role="paper"),
        _flow(shares(near, step), _P2_AND_P3, 1, "flow from P₃ = 0.01"),
    ]
    from_none, from_one = (flow(*_MODEL, shares(wide, P3))[:, 3] for P3 in (0, step))
    rise: list[Layer] = [
        Rules("y", [step], label="one string, 1/M"),
        Line(wide, from_one, role="neutral", dash="solid", label="P₃ = 0.01"),
        Line(wide, from_none, role="paper", label="P₃ = 0"),
        Points([centre[2]], [PRINTED_FLOW], role="paper", hollow=True, label="as printed"),
        Points([now[2]], [then[3]], label="GA, mean while in epoch 2"),
    ]
    charts = [
        Chart("From the side", SHARES[2], SHARES[3], side),
        Chart("The flow into class 3", SHARES[2], "dP₃ per generation", rise, y_limits=(0, None)),
    ]
    yield Figure("figure-06", charts, title=f"Figure 6. Leaving the face P₃ = 0: {runs.label}")
    predicted = flow(*_MODEL, centre)[3]
    text = f"It is {number(predicted)} in theory and {number(then[3])} in the GA"
    yield verdict(
        "Figure 6",
        f"The flow out of the face, dP₃ ≈ {scientific(PRINTED_FLOW)} (6.2), is much less than "
        "one string a generation, so the population waits there.",
        Check(max(then[3], predicted) < step / 3, f"{text} (must be below a third of 1/M)."),
        close("The value of the paper's operator", predicted, PRINTED_FLOW, 1.2),
        note="The printed number does not follow from the paper's equations. We found no cause.",
    )

"""The parameters of the GAs on strings of blocks."""

from collections.abc import Mapping
from typing import Any

from ...sim.block_ga.landscapes import LANDSCAPES, ROYAL_ROAD
from ...sim.block_ga.setting import DEFAULT_PRESSURE, MAX_CLASSES, MAX_TOP, OPERATORS, SELECTIONS
from ..axes import Axis, Value, rounded, without_noise
from ..errors import InputError

MAX_BLOCKS = 1000
MAX_BITS = 100_000
HOW_TO_REGISTER = (
    "For a landscape of your own, call epochal.register_landscape first, or give the file that "
    "does with --import FILE."
)

OPTIONS = (
    Axis(
        "landscape",
        "landscape",
        str,
        choices=tuple(LANDSCAPES),
        optional=True,
        hint=HOW_TO_REGISTER,
    ),
    Axis("selection", "selection rule", str, choices=SELECTIONS, optional=True),
    Axis("pressure", "selection pressure", float, 1, 1e18, optional=True),
    Axis("parents", "number of strings that breed", int, 1, 10**18, optional=True),
    Axis("elite", "number of strings that survive", int, 0, 10**18, optional=True),
    Axis("operator", "crossover operator", str, choices=OPERATORS, optional=True),
    Axis("q_back", "chance that a 0 turns to 1", float, 0, 1, optional=True),
)
"""The axes that lead away from the Royal Road GA."""

TOP = Axis("top", "highest score", int, 0, MAX_TOP)
"""A derived parameter of every grid that has the axis ``landscape``."""

AXES = (
    Axis("N", "number of blocks", int, 1, MAX_BLOCKS),
    Axis("L", "genome length", int, 1, MAX_BITS, units="bits", instead_of="N"),
    Axis("K", "block length", int, 1, MAX_BITS, units="bits"),
    Axis(
        "q",
        "mutation probability per bit",
        float,
        0,
        1,
        hint="If you meant flips per genome, write qL instead.",
    ),
    Axis("qL", "mean number of flips per genome", float, 0, MAX_BITS, instead_of="q"),
    Axis("M", "population size", int, 1, 10**18),
    Axis("crossover", "chance that a pair is crossed", float, 0, 1, default=0, booleans=True),
    Axis("start_epoch", "class of the founding string", int, 0, MAX_CLASSES - 1, optional=True),
    Axis(
        "start_score",
        "score of the founding string",
        int,
        0,
        MAX_TOP,
        optional=True,
        instead_of="start_epoch",
    ),
    *OPTIONS,
)


def default_of(name: str, point: Mapping[str, Any]) -> Value | None:
    """Return the value that an option has at a point where it is left out, if it has one."""
    rule = point.get("selection", SELECTIONS[0])
    defaults: dict[str, Value] = {
        "landscape": ROYAL_ROAD.name,
        TOP.name: point["N"],
        "selection": SELECTIONS[0],
        "pressure": DEFAULT_PRESSURE.get(rule, 2.0),  # proportional selection ignores it
        "elite": 0,
        "operator": OPERATORS[0],
        "q_back": point["q"],
    }
    return defaults.get(name)


def derive(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return some values, with those of N, L, q and qL that follow from them."""
    if "K" not in values or not {"N", "L"} & values.keys():
        return dict(values)
    if {"q", "qL"} & values.keys():
        return complete(values)
    sizes = complete({**values, "q": 0})
    return {"N": sizes["N"], "L": sizes["L"], **values}


def complete(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values of one grid point, with N and L, q and qL each derived from the other."""
    K = values["K"]
    L = values["L"] if "L" in values else values["N"] * K
    N = L // K
    if L % K:
        raise InputError(
            f"L = {L} is not a multiple of K = {K}, so it has no whole number of blocks. "
            f"Use L = {max(N, 1) * K}, leave out this K, or give N instead of L."
        )
    if N > MAX_BLOCKS or L > MAX_BITS:
        raise InputError(
            f"N = {N:,} blocks of K = {K:,} make L = {L:,} bits. "
            f"The limits are N = {MAX_BLOCKS:,} and L = {MAX_BITS:,}."
        )
    q = values["q"] if "q" in values else rounded(values["qL"] / L)
    if q > 1:
        raise InputError(f"qL is {values['qL']:g}, but a genome has only L = {L} bits to flip.")
    return {"N": N, "L": L, "q": q, "qL": rounded(without_noise(q * L)), **values}

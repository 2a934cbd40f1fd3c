"""The parameters that follow from each other: N and L, and q and qL."""

from collections.abc import Mapping
from typing import Any

from ...errors import InputError
from ..axes import Point, rounded, without_noise

MAX_BLOCKS = 1000
MAX_BITS = 100_000


def derive(values: Mapping[str, Any]) -> Point:
    """Return some values, with those of N, L, q and qL that follow from them."""
    if "K" not in values or not {"N", "L"} & values.keys():
        return dict(values)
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
    if not {"q", "qL"} & values.keys():
        return {"N": N, "L": L, **values}
    q = values["q"] if "q" in values else rounded(values["qL"] / L)
    if q > 1:
        raise InputError(f"qL is {values['qL']:g}, but a genome has only L = {L} bits to flip.")
    return {"N": N, "L": L, "q": q, "qL": rounded(without_noise(q * L)), **values}

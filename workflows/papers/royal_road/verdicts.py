"""A verdict follows from checks, each of which compares a measured number with a stated limit."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ....pipeline.report.numbers import number
from ....pipeline.report.page import Verdict

HOLDS, FAILS, UNDECIDED = "✓", "✗", "?"


class Check(NamedTuple):
    """Holds one comparison and its sentence. A NaN, which is no evidence, must make it false."""

    holds: Any
    """None says that the measurement is too rough to decide."""
    text: str


def verdict(item: str, claim: str, *checks: Check, note: str = "") -> Verdict:
    """Judge a claim: it agrees if all its checks hold, and disagrees if all fail."""
    marks = [UNDECIDED if holds is None else HOLDS if holds else FAILS for holds, _ in checks]
    agreement: Literal["agrees", "partly", "disagrees"] = (
        "agrees" if {*marks} == {HOLDS} else "disagrees" if {*marks} == {FAILS} else "partly"
    )
    result = "\n".join(f"{mark} {check.text}" for mark, check in zip(marks, checks, strict=True))
    return Verdict(f"{item}: {claim}", result, agreement, note)


def within_factor(values: Any, reference: Any, factor: float) -> bool:
    """Return whether there are values, and all lie within a factor of their reference."""
    with np.errstate(all="ignore"):
        ratios = np.divide(values, reference)
    return bool(ratios.size and np.all((ratios >= 1 / factor) & (ratios <= factor)))


def quantile(values: Any, share: float = 0.5) -> float:
    """Return a quantile of the values that are known, or NaN if none is."""
    known = np.asarray(values, dtype=float)
    known = known[np.isfinite(known)]
    return float(np.quantile(known, share)) if known.size else np.nan


def central(values: Any) -> tuple[float, float]:
    """Return the range of the central 95%."""
    return quantile(values, 0.025), quantile(values, 0.975)


def span(values: Any, digits: int = 3) -> str:
    """Write the range of some values, as "1 to 3", or as one number if its ends read the same."""
    return " to ".join(dict.fromkeys(number(quantile(values, end), digits) for end in (0, 1)))


def listed(values: Iterable[Any], digits: int = 3) -> str:
    """Write values with commas between them."""
    return ", ".join(number(value, digits) for value in values)


def epochs_in_words(epochs: Sequence[int]) -> str:
    """Write rising epochs as "epochs 3 to 9" where none is missing, and else as a list."""
    if len(epochs) > 2 and epochs[-1] - epochs[0] == len(epochs) - 1:
        return f"epochs {epochs[0]} to {epochs[-1]}"
    return f"epoch{'s' * (len(epochs) > 1)} {listed(epochs)}" if len(epochs) else "no epoch"


def percent(share: float) -> str:
    """Write a share as a percentage."""
    return f"{number(100.0 * share, 2)}%"

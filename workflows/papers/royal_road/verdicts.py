"""Judge a claim by checks, each of which compares a measured number with a stated limit."""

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


def below(quantity: str, values: Any, limit: float) -> Check:
    """Check that the known values of a quantity are all below a limit."""
    text = f"{quantity} is {span(values)} (must be below {number(limit)})."
    return Check(quantile(values, 1) < limit, text)


def above(quantity: str, values: Any, limit: float) -> Check:
    """Check that the known values of a quantity are all above a limit."""
    text = f"{quantity} is {span(values)} (must be above {number(limit)})."
    return Check(quantile(values, 0) > limit, text)


def close(quantity: str, values: Any, target: float, factor: float) -> Check:
    """Check that the values of a quantity are all within a factor of a target."""
    text = f"{quantity} is {span(values)} (must be within ×{factor} of {number(target)})."
    return Check(within_factor(values, target, factor), text)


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


def span(values: Any) -> str:
    """Write the range of some values, as "1 to 3", or as one number if its ends read the same."""
    return " to ".join(dict.fromkeys(number(quantile(values, end)) for end in (0, 1)))


def listed(values: Iterable[Any]) -> str:
    """Write values with commas between them."""
    return ", ".join(map(number, values))


def epochs_in_words(epochs: Sequence[int]) -> str:
    """Write rising epochs as "epochs 3 to 9" where none is missing, and else as a list."""
    if len(epochs) > 2 and epochs[-1] - epochs[0] == len(epochs) - 1:
        return f"epochs {epochs[0]} to {epochs[-1]}"
    return f"epoch{'s' * (len(epochs) > 1)} {listed(epochs)}" if len(epochs) else "no epoch"

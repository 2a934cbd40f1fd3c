"""Types and range checks that the formulas share."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Rates = float | tuple[float, ...]
"""One mutation rate, or several. Unlike an array, a tuple can be the key of a cache."""


def check_count(name: str, value: int, *, least: int = 1) -> None:
    """Refuse anything but an integer of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} is {value!r}, but it must be an integer, {least} or more.")


def check_probability(name: str, value: float) -> None:
    """Refuse a value outside 0 to 1."""
    if not 0 <= value <= 1:
        raise ValueError(f"{name} is {value!r}, but it is a probability, from 0 to 1.")


def each_rate(q: Rates) -> tuple[float, ...]:
    """Check one or several mutation rates, and return them as a tuple."""
    rates = q if isinstance(q, tuple) else (q,)
    for rate in rates:
        check_probability("q", rate)
    return rates


def rates_at_once(N: int, rates: Sequence[float]) -> Iterator[tuple[float, ...]]:
    """Yield the rates in order, in tuples that are short enough for their arrays to stay small."""
    most = max(2**14 // (N + 1) ** 2, 1)
    return (tuple(rates[first : first + most]) for first in range(0, len(rates), most))


def population_sizes(M: ArrayLike) -> Floats:
    """Return M as floats, with a last axis of length 1 that broadcasts against the epochs."""
    sizes = np.asarray(M, dtype=float)
    if not all(1 <= size < np.inf for size in sizes.ravel().tolist()):
        raise ValueError(f"M is {M!r}, but a population size must be finite and 1 or more.")
    return sizes[..., None]


def read_only(array: Floats) -> Floats:
    """Return the array, made read-only so that a cache can hand it to many callers."""
    array.flags.writeable = False
    return array


def check_epoch(n: int, N: int) -> None:
    """Refuse an epoch outside 0 to N."""
    check_count("the epoch", n, least=0)
    if n > N:
        raise ValueError(f"the epoch is {n}, but with N = {N} blocks epochs run from 0 to {N}.")


def check_horizon(horizon: float) -> None:
    """Refuse a horizon that is not a positive, finite time."""
    if not 0 < horizon < np.inf:
        raise ValueError(f"horizon is {horizon!r}, but it must be a positive number.")


def epoch_numbers(N: int, K: int, q: Rates) -> Floats:
    """Check the parameters, and return n = 0..N as floats."""
    check_count("N", N)
    check_count("K", K)
    each_rate(q)
    return np.arange(N + 1.0)


@lru_cache(maxsize=8)
def triangle(size: int, *, strict: bool = False) -> Floats:
    """Return ones where row <= column, or < if ``strict``: the classes i within epoch n."""
    return read_only(np.tri(size, k=-strict).T.copy())

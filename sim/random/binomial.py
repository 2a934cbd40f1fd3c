"""Exact binomial draws in constant time, for any number of trials."""

import math
from collections.abc import Callable

from ..jit import inline, subroutine
from ..simd.memory import Pointer
from . import elementary
from .streams import uniform

_Real = Callable[[float], float]
_LOG_ROOT_TWO_PI = 0.9189385332046727


def _sampler(
    exp: _Real, log: _Real, log1p: _Real, log_gamma: _Real
) -> Callable[[Pointer, int, float, float], int]:
    """Compile the binomial draw with these elementary functions."""

    @inline
    def stirling_error(k: float) -> float:
        """Return log k! less (k + 1/2) log(k + 1) - (k + 1) + log(2π) / 2."""
        if k < 30:
            return log_gamma(k + 1) - (k + 0.5) * log(k + 1) + k + 1 - _LOG_ROOT_TWO_PI
        x = 1 / ((k + 1) * (k + 1))
        return (1 / 12 - x * (1 / 360 - x * (1 / 1260 - x / 1680))) / (k + 1)

    @inline
    def by_inversion(stream: Pointer, n: int, p: float) -> int:
        k, chance, left = 0, exp(n * log1p(-p)), uniform(stream)
        odds = p / (1 - p)
        while left >= chance and chance > 0 and k < n:
            left -= chance
            chance *= odds * (n - k) / (k + 1)
            k += 1
        return k

    @inline
    def by_rejection(stream: Pointer, n: int, p: float) -> int:
        """Draw by transformed rejection with a squeeze (Hörmann 1993), for n·p >= 10."""
        spread = math.sqrt(n * p * (1 - p))
        b = 1.15 + 2.53 * spread
        a = -0.0873 + 0.0248 * b + 0.01 * p
        while True:
            u, v = uniform(stream) - 0.5, uniform(stream)
            margin = 0.5 - abs(u)
            place = (2 * a / margin + b) * u + n * p + 0.5
            if not 0 <= place < n + 1:
                continue
            k = int(place)
            if margin >= 0.07 and v <= 0.92 - 4.2 / b:
                return k
            mode = int((n + 1) * p)
            log_ratio_to_mode = (
                (mode + 0.5) * log1p((mode - k) / (k + 1))
                + (n - mode + 0.5) * log1p((k - mode) / (n - k + 1))
                + (k - mode) * log(p * (n - k + 1) / ((1 - p) * (k + 1)))
                + (stirling_error(mode) + stirling_error(n - mode))
                - (stirling_error(k) + stirling_error(n - k))
            )
            if log(v * (2.83 + 5.1 / b) * spread / (a / margin**2 + b)) <= log_ratio_to_mode:
                return k

    @subroutine
    def draw(stream: Pointer, n: int, weight: float, other_weight: float) -> int:
        """Draw how many of n trials fall on the first of two weights."""
        p = min(weight, other_weight) / (weight + other_weight)
        rare = by_inversion(stream, n, p) if n * p < 10 else by_rejection(stream, n, p)
        return rare if weight <= other_weight else n - rare

    return draw


binomial = _sampler(elementary.exp, elementary.log, elementary.log1p, elementary.log_gamma)
"""Draw how many of n trials fall on the first of two weights, alike on every machine."""
system_binomial = _sampler(math.exp, math.log, math.log1p, math.lgamma)
"""Draw as `binomial` does, but with the system's logarithms. The class chain's streams need it."""

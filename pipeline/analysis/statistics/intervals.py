"""Compute 95% limits from sufficient statistics. An open end is 0 or infinite, an unknown NaN."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, gammaincinv, ndtri, stdtrit

Floats = NDArray[np.float64]

TAIL = 0.025
Z = float(ndtri(1 - TAIL))
SKEW, STRONG_SKEW = 1.0, 1.5
"""Allowances for the skewness of single runs, which a few dozen runs cannot measure."""


class Estimate(NamedTuple):
    """A value with its 95% limits, as arrays of one shape."""

    value: Floats
    low: Floats
    high: Floats

    def scaled(self, factor: Floats | float) -> "Estimate":
        """Return this estimate in other units."""
        return Estimate(*(part * factor for part in self))

    def reshaped(self, shape: tuple[int, ...]) -> "Estimate":
        """Return this estimate with its arrays in another shape."""
        return Estimate(*(part.reshape(shape) for part in self))

    def otherwise(self, other: "Estimate", *, where: ArrayLike) -> "Estimate":
        """Return this estimate, but ``other`` where that holds."""
        return Estimate(*np.where(where, other, self))

    def widened(self, below: ArrayLike, above: ArrayLike) -> "Estimate":
        """Add independent margins on each side. Like standard errors, they add in quadrature."""
        value, low, high = self
        return Estimate(
            value, value - np.hypot(value - low, below), value + np.hypot(high - value, above)
        )

    def clipped(self, least: ArrayLike, most: ArrayLike = np.inf) -> "Estimate":
        """Return this estimate with its limits kept inside the range that is possible."""
        return Estimate(self.value, np.maximum(self.low, least), np.minimum(self.high, most))


def student(freedom: ArrayLike) -> Floats:
    """Return half the width of an interval in standard errors, or NaN with no degree of freedom."""
    return np.asarray(stdtrit(np.where(np.greater(freedom, 0), freedom, np.nan), 1 - TAIL))


def missable(runs: ArrayLike) -> Floats:
    """Return the largest share of all runs that so many could have missed: about 3.7 / runs."""
    return np.asarray(1 - TAIL ** (1 / np.maximum(runs, 1)))


def symmetric(value: Floats, error: Floats, freedom: ArrayLike, skew: float = 0) -> Estimate:
    """Return Student's interval from a standard error, allowing for ``skew`` either way."""
    margin = (student(freedom) + _shift(skew, freedom)) * error
    return Estimate(value, value - margin, value + margin)


@np.errstate(all="ignore")
def skewed(value: Floats, error: Floats, freedom: ArrayLike, skew: float = SKEW) -> Estimate:
    """Return limits for the mean of a positive quantity whose spread grows with it, as waits do.

    The estimate is taken as gamma distributed, so that its cube root is nearly normal (Wilson and
    Hilferty). A symmetric interval would lie too low, as small samples miss the long waits.
    The upper limit allows for ``skew`` more skewness than a gamma variable has.
    """
    margin = student(freedom) * np.where(error == 0, 0, error / value) / 3
    high = value / np.maximum(1 - margin, 0) ** 3 + _shift(skew, freedom) * error
    return Estimate(value, value / (1 + margin) ** 3, high)


def _shift(skew: float, freedom: ArrayLike) -> Floats:
    """Return how far skewness moves a limit, in standard errors, by Edgeworth's expansion."""
    return np.asarray(skew * (2 * Z**2 + 1) / 6 / np.sqrt(np.fmax(freedom, 0) + 1))


@np.errstate(all="ignore")
def poisson_time(exposure: Floats, events: Floats, dispersion: Floats | float = 1) -> Estimate:
    """Return the exposure per event, with Garwood's exact interval for a Poisson count.

    A count that varies ``dispersion`` times as much is worth that many times fewer events.
    With no event there is no estimate, but still a lower limit: exposure / 3.69.
    """
    time, count = np.where(exposure > 0, exposure, np.nan) / dispersion, events / dispersion
    return Estimate(
        np.where(events > 0, exposure / events, np.nan),
        time / gammaincinv(count + 1, 1 - TAIL),
        time / np.where(events > 0, gammaincinv(count, TAIL), 0),
    )


_COUNTS = np.geomspace(1e12, 0.02, 1000)
_LOG_WIDTHS = np.log(np.log(gammaincinv(_COUNTS + 1, 1 - TAIL) / gammaincinv(_COUNTS, TAIL)))


@np.errstate(all="ignore")
def poisson_counts(time: Estimate) -> tuple[Floats, Floats]:
    """Return the exposure and the independent events from which `poisson_time` gives ``time``."""
    log_width = np.log(np.log(time.high / time.low))
    events = np.exp(np.interp(log_width, _LOG_WIDTHS, np.log(_COUNTS)))
    seen = np.isfinite(time.value)
    return np.where(seen, time.value * events, time.low * -np.log(TAIL)), np.where(seen, events, 0)


def proportion(successes: Floats, trials: Floats) -> Estimate:
    """Return a share of independent trials, with the exact interval of Clopper and Pearson."""
    failures = trials - successes
    return Estimate(
        successes / trials,
        np.where(successes > 0, betaincinv(successes, failures + 1, TAIL), 0),
        np.where(failures > 0, betaincinv(successes + 1, failures, 1 - TAIL), 1),
    )

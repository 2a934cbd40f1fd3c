"""The bins in which the generations of a run are counted by their mean fitness."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..jit import inline

MAX_BINS = 1024
_MAX_STEPS = 2**20


class Bins(NamedTuple):
    """Bins of equal width, from the lowest fitness to the highest.

    Where all values of fitness are whole steps apart, mean fitness moves in steps of 1/M of that.
    Each bin holds the same whole number of those values, so that none aliases.
    """

    count: int  # type: ignore[assignment]
    low_total: float
    """The lower edge of the first bin, as a sum of fitness over the population."""
    total_width: float
    M: int

    @property
    def width(self) -> float:
        """The width of a bin, in units of fitness."""
        return self.total_width / self.M

    @property
    def edges(self) -> NDArray[np.float64]:
        """The ``count`` + 1 edges, in units of fitness."""
        return (self.low_total + self.total_width * np.arange(self.count + 1)) / self.M


@lru_cache(maxsize=64)
def _steps(values: bytes) -> int:
    """Return how many equal steps lead through all these floats, or a great many if none do."""
    if len(fitness := np.frombuffer(values)) == 1:
        return 0
    span, least = fitness[-1] - fitness[0], np.diff(fitness).min()
    if span < least * _MAX_STEPS:
        for step in (least, 1.0):
            places = (fitness - fitness[0]) / step
            if 0.5 < places[-1] < _MAX_STEPS and np.abs(places - places.round()).max() < 1e-6:
                return round(places[-1])  # type: ignore[no-any-return]
    return _MAX_STEPS


def bins_of(class_fitness: ArrayLike, M: int) -> Bins:
    """Return the bins for M strings whose classes have these values of fitness, in rising order."""
    fitness, M = np.asarray(class_fitness, float), int(M)
    steps, lowest = _steps(fitness.tobytes()), float(fitness[0])
    step = (float(fitness[-1]) - lowest) / steps if steps else max(abs(lowest), 1.0)
    step = max(step, 1e-300)  # so that its reciprocal is finite
    values = steps * M // MAX_BINS + 1
    return Bins(steps * M // values + 1, lowest * M - step / 2, values * step, M)


@inline
def bin_of(bins: Bins, total: float) -> int:
    """Return the bin of a population whose fitness sums to ``total``. It is always in range."""
    place = (total - bins.low_total) * (1 / bins.total_width)
    return int(min(np.uint64(np.int64(max(place, 0.0))), np.uint64(bins.count - 1)))

"""Estimate ratios of totals over runs. Errors come from the scatter between runs alone."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from .intervals import (
    SKEW,
    STRONG_SKEW,
    Estimate,
    Floats,
    Z,
    missable,
    poisson_time,
    skewed,
    student,
    symmetric,
)

FEW_SUCCESSES = 10
"""Fewer successes than this say too little about their own scatter."""


class Totals:
    """Sums, and sums of products, of quantities over (run, *groups). The first is a weight."""

    def __init__(self, quantities: int, *groups: int) -> None:
        self.sums = np.zeros((quantities, *groups))
        self.runs = np.zeros(groups)
        """How many have any weight."""
        self._products = np.zeros((quantities, quantities, *groups))

    def add(self, *quantities: Floats) -> None:
        """Add more runs of each quantity."""
        self.runs += np.count_nonzero(quantities[0], axis=0)
        for i, values in enumerate(quantities):
            self.sums[i] += np.einsum("r...->...", values)
            for j in range(i + 1):
                self._products[i, j] += np.einsum("r...,r...->...", values, quantities[j])
                self._products[j, i] = self._products[i, j]

    @np.errstate(all="ignore")
    def scatter(self, coefficients: Sequence[ArrayLike]) -> Floats:
        """Return the variance of the total of a linear combination that sums to zero."""
        pairs = product(enumerate(coefficients), repeat=2)
        squares = np.maximum(sum(self._products[i, j] * a * b for (i, a), (j, b) in pairs), 0)
        return np.where(self.runs > 1, squares * self.runs / (self.runs - 1), np.nan)

    @property
    @np.errstate(all="ignore")
    def effective_runs(self) -> Floats:
        """Return how many runs of equal weight would be as precise as these (Kish), at least 2."""
        equal = np.maximum(self.sums[0] ** 2 / self._products[0, 0], 2)
        return np.where(self.runs > 1, equal, self.runs)

    @np.errstate(all="ignore")
    def error(self, coefficients: Sequence[ArrayLike]) -> Floats:
        """Return the standard error of such a total, per unit of weight.

        A heavy run pulls the ratio towards itself and so hides its own deviation. The effective
        number of runs corrects for that.
        """
        runs, effective = self.runs, self.effective_runs
        hidden = (1 - 1 / runs) / (1 - 1 / effective)
        return np.asarray(np.sqrt(self.scatter(coefficients) * hidden) / self.sums[0])

    @np.errstate(all="ignore")
    def ratio(self) -> Estimate:
        """Return the mean of whole-number times, from each run's count of them and their total."""
        value, runs = self.sums[1] / self.sums[0], self.effective_runs
        mean = skewed(value, self.error([-value, 1]), runs - 1)
        # Times that all agree have no scatter, yet others may have been missed.
        share = missable(self.sums[0])
        return mean.widened(share * np.minimum(value, 1), share * np.maximum(value, 1)).clipped(0)


class EventTimes(Totals):
    """The mean time to an event, as exposure / events. `add` takes exposure, then events."""

    def __init__(self, *groups: int) -> None:
        super().__init__(2, *groups)

    @np.errstate(all="ignore")
    def recurring(self, least_dispersion: float = 0) -> Estimate:
        """Return the mean time between events that may repeat, and cluster, within a run.

        The Poisson interval is widened by the dispersion of the counts between runs, with
        Student's allowance where that is significant. It is narrowed only as far as the data
        prove: a dispersion from ν waiting times has a relative error of about 3 / √ν. A single
        run has no scatter to measure, and gets the Poisson interval. The dispersion is never
        taken to be less than ``least_dispersion``.
        """
        exposure, events = self.sums
        freedom = self.runs - 1
        measured = self.scatter([events / exposure, -1]) / events
        doubt = 1 - 3 / np.sqrt(np.minimum(freedom, events))
        floor = np.where((doubt > 0) & (measured > 0), np.minimum(measured / doubt, 1), 1)
        clustered = measured * freedom > chdtri(freedom, 0.05)
        allowance = np.where(clustered, (student(freedom) / Z) ** 2, 1)
        return poisson_time(
            exposure, events, np.fmax(measured * allowance, np.maximum(floor, least_dispersion))
        )

    @np.errstate(all="ignore")
    def with_restarts(self) -> Estimate:
        """Return the mean time to a success, if each run that fails is started afresh."""
        exposure, successes = self.sums
        value = exposure / successes
        error = np.sqrt(self.scatter([1, -value])) / successes
        many = skewed(value, error, successes - 1).widened(*[missable(self.runs)] * 2)
        return many.otherwise(poisson_time(exposure, successes), where=successes < FEW_SUCCESSES)


class PooledMoments:
    """The mean and variance of a time series, pooled over runs that each give their own."""

    def __init__(self, *groups: int) -> None:
        self.totals = Totals(3, *groups)
        # Sums are of distances from the first mean seen, which keeps tiny variances exact.
        self._origin = np.full(groups, np.nan)

    def add(self, length: Floats, mean: Floats, variance: Floats) -> None:
        """Add runs, over (run, *groups). Where ``length`` is 0 the other two are ignored."""
        seen = length > 0
        first = np.take_along_axis(mean, seen.argmax(axis=0, keepdims=True), 0)[0]
        self._origin = np.where(np.isnan(self._origin) & seen.any(axis=0), first, self._origin)
        distance = np.where(seen, mean - self._origin, 0)
        square = np.where(seen, variance, 0) + distance**2
        self.totals.add(length, length * distance, length * square)

    @np.errstate(all="ignore")
    def estimates(
        self, step: Floats | float = 0, span: Floats | float = 1
    ) -> tuple[Estimate, Estimate]:
        """Return the mean and the variance, with errors by the delta method.

        A series that hardly ever moves can stay still in every run. The limits allow for a few
        unseen departures, each of size ``step`` and ``span`` samples long.
        """
        totals, length = self.totals, self.totals.sums[0]
        shift, square = totals.sums[1:] / length
        spread, freedom = np.maximum(square - shift**2, 0), totals.effective_runs - 1
        mean = symmetric(self._origin + shift, totals.error([-shift, 1, 0]), freedom, SKEW)
        error = totals.error([shift**2 - spread, -2 * shift, 1])
        unseen = missable(length / span) * step
        variance = skewed(spread, error, freedom, STRONG_SKEW).widened(unseen * step, unseen * step)
        return mean.widened(unseen, unseen), variance.clipped(0)

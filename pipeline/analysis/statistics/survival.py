"""Estimate the distribution and mean of whole-number waits, some censored, in several groups."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .intervals import Estimate, Floats, Z, missable, poisson_time, skewed

MOST_UNSEEN = 0.1
"""A mean is only a lower bound if more than this share of it, or of the curve, is unseen."""

_GROUP = 1 << 40
_FEWEST_TO_MERGE = 1 << 16


class TimeCounts:
    """How often each time occurred. Memory is bounded by the range of the times."""

    def __init__(self, groups: int) -> None:
        self._groups = groups
        self._keys = self._counts = np.zeros(0, np.int64)
        self._pending: list[NDArray[np.int64]] = []

    def add(self, times: Floats, censored: NDArray[np.bool_]) -> None:
        """Add waits, over (run, group). A censored time was exceeded. 0 and NaN are skipped."""
        seen = times > 0
        keys = (2 * times + censored)[seen].astype(np.int64)
        self._pending.append(keys + _GROUP * seen.nonzero()[1])
        if sum(map(len, self._pending)) > max(len(self._keys), _FEWEST_TO_MERGE):
            self._merge()

    def _merge(self) -> None:
        keys, counts = np.unique(np.concatenate(self._pending), return_counts=True)
        if len(self._keys):
            keys, index = np.unique(np.concatenate([self._keys, keys]), return_inverse=True)
            counts = np.bincount(index, np.concatenate([self._counts, counts])).astype(np.int64)
        self._keys, self._counts, self._pending = keys, counts, [keys[:0]]

    def curve(self) -> "KaplanMeier":
        """Return the survival curves of the waits so far."""
        self._merge()
        group, rest = np.divmod(self._keys, _GROUP)
        # Column 0 is time 0. At one time, the row of ended waits comes before that of censored.
        column = 1 + np.arange(len(group)) - np.searchsorted(group, group)
        table = np.zeros((3, self._groups, column.max(initial=0) + 1))
        table[0, group, column] = rest >> 1
        table[1 + (rest & 1), group, column] = self._counts
        return KaplanMeier(np.maximum.accumulate(table[0], axis=1), table[1], table[2])


class KaplanMeier:
    """The share of waits longer than t, if censoring is independent of their length.

    Arrays are over (group, row), with times that start at 0 and never fall.
    """

    def __init__(self, times: Floats, ended: Floats, censored: Floats) -> None:
        self.times, self.ended, self.censored = times, ended, censored
        self._at_risk = np.cumsum((ended + censored)[:, ::-1], axis=1)[:, ::-1]
        hazard = ended / np.maximum(self._at_risk, 1)
        self._survival = np.cumprod(1 - hazard, axis=1)
        left = self._at_risk - ended
        self._greenwood = np.where(left > 0, hazard / np.maximum(left, 1), 0)
        self._any = self._at_risk[:, 0] > 0

    @property
    def longest(self) -> Floats:
        """Return the longest wait of each group, ended or not."""
        return self.times[:, -1]

    @property
    def unseen(self) -> Floats:
        """Return the height at which the curve breaks off."""
        return np.where(self._any, self._survival[:, -1], np.nan)

    @property
    def exposure(self) -> Floats:
        """Return the total length of the waits, as far as they were seen."""
        return np.asarray((self.times * (self.ended + self.censored)).sum(axis=1))

    @property
    @np.errstate(all="ignore")
    def long_wait(self) -> Floats:
        """Return the mean wait when each is weighted by its length, or NaN if there is none."""
        return np.asarray(
            (self.times**2 * (self.ended + self.censored)).sum(axis=1) / self.exposure
        )

    @np.errstate(all="ignore")
    def mean(self, rare_wait: ArrayLike = 0) -> tuple[Estimate, NDArray[np.bool_]]:
        """Return the area under the curve, and whether that is only a lower bound.

        A curve that breaks off just above 0 gets an exponential tail, at the rate seen in the
        later half of its times. Leaving the tail out would shift the mean by more than a large
        sample's interval. A lower bound has no tail, and no upper limit.

        The limits allow for waits too rare to have been seen, which outlast the mean by
        `long_wait`, or by ``rare_wait`` if that is more.
        """
        late = np.maximum(self.times - self.longest[:, None] / 2, 0)
        late_events = (self.ended * (late > 0)).sum(axis=1)
        late_time = (late * (self.ended + self.censored)).sum(axis=1) / late_events
        tail = np.where(self.unseen > 0, self.unseen * late_time, 0)

        strips = self._survival[:, :-1] * np.diff(self.times, axis=1)
        area = np.where(self._any, _total(strips), np.nan)
        # A curve can also reach 0 by luck, when one late event stands for many censored waits.
        weights = self._survival[:, :-1] / np.maximum(self._at_risk[:, 1:], 1)
        borrowed = (weights * (self.ended[:, 1:] > 0)).max(axis=1, initial=0) - 1 / self._at_risk[
            :, 0
        ]
        bound = np.fmax(np.fmax(self.unseen, borrowed), tail / (area + tail)) > MOST_UNSEEN
        bound |= np.isinf(tail)
        tail = np.where(bound, 0, tail)
        value = area + tail

        beyond = value[:, None] - np.cumsum(strips, axis=1)
        variance = _total(beyond**2 * self._greenwood[:, 1:])
        variance += tail**2 / np.maximum(late_events, 1)
        events = self.ended.sum(axis=1)
        error, share = np.sqrt(variance * events / (events - 1)), missable(self._at_risk[:, 0])
        longer = np.fmax(self.long_wait, rare_wait)
        shorter = np.minimum(value - 1, 1)
        _, low, high = skewed(value, error, events - 1).widened(share * shorter, share * longer)
        # The waits that are left are the slow kind, so the tail can be longer than its rate says.
        high += np.maximum(2 * tail, self.unseen * self.longest)
        # With hardly any events the curve is flat by chance, and Greenwood's variance says nothing.
        low = np.where(bound, np.fmin(low, poisson_time(self.exposure, events).low), low)
        return Estimate(value, np.minimum(low, value), np.where(bound, np.inf, high)), bound

    @np.errstate(all="ignore")
    def at(self, times: Floats) -> Estimate:
        """Return the curve at times over (group, any), NaN where it is unseen.

        The band is pointwise: Wilson's interval with continuity correction, for the sample size
        that gives Greenwood's variance, or where that is zero for the number followed so far.
        """
        rows = self._rows(times)
        value = np.take_along_axis(self._survival, rows, 1)
        greenwood = np.take_along_axis(np.cumsum(self._greenwood, axis=1), rows, 1)
        dropped = np.take_along_axis(np.cumsum(self.censored, axis=1) - self.censored, rows, 1)
        size = np.where(
            value * greenwood > 0, (1 - value) / (value * greenwood), self._at_risk[:, :1] - dropped
        )
        seen = self._any[:, None] & ((times <= self.longest[:, None]) | (value == 0))
        value, pull = np.where(seen, value, np.nan), Z**2 / size
        sides = np.array([-1, 1])[:, None, None]
        share = np.clip(value + sides / (2 * size), 0, 1)
        margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = (share + pull / 2 + sides * margin) / (1 + pull)
        return Estimate(*np.array([value, np.clip(low, 0, value), np.clip(high, value, 1)]))

    def histograms(self, ends: Floats) -> tuple[Floats, Floats]:
        """Return counts of ended and of censored waits, in bins up to and including ``ends``."""
        rows = self._rows(ends)
        ended, censored = (
            np.diff(np.take_along_axis(np.cumsum(counts, axis=1), rows, 1), prepend=0)
            for counts in (self.ended, self.censored)
        )
        return ended, censored

    def _rows(self, times: Floats) -> NDArray[np.intp]:
        """Return the last row of each group that is no later than each time."""
        groups = np.arange(len(self.times))[:, None]
        known, wanted = (each.astype(np.int64) + groups * _GROUP for each in (self.times, times))
        rows = np.searchsorted(known.ravel(), wanted, side="right") - 1
        last = np.count_nonzero(self.ended + self.censored, axis=1, keepdims=True)  # then padding
        return np.asarray(np.minimum(rows - groups * self.times.shape[1], last))


def _total(values: Floats) -> Floats:
    """Sum each group in order, so that the zeros that pad it to the others change no digit."""
    return np.asarray(values.cumsum(axis=1)[:, -1:].sum(axis=1))

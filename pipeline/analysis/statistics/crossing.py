"""Find where a mean time to an event, measured at a few positions, first falls to a height.

Nothing is assumed of the curve but that it falls, and is smooth in logarithms near the crossing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammainc, gammaincc, xlogy

from .intervals import TAIL, Estimate, Floats, Z, poisson_counts

_BENDS = np.linspace(-3, 3, 9)
"""The bends that are tried, in standard deviations from the usual one."""
_CLOSE, _NEARBY, _BEYOND_GRID = np.log([1.25, 3, 1.5])
"""Distances in log x: of positions that share a test, that enter a fit, and that a limit may lie
beyond the last of them."""
_CERTAIN = 1e-6
"""A count that is less likely than this shows for certain that the curve has fallen."""
_COARSE = np.log(1.9)
"""Across a wider gap the bend is so uncertain that a straight line gives the best estimate."""
_CANDIDATES, _ZOOMS, _BISECTIONS, _NEWTON_STEPS = 13, 3, 6, 4
_CELLS_AT_ONCE = 1024
_OUTWARDS = np.array([-1, 1])


class Crossing(NamedTuple):
    """A crossing, and the measured positions on either side of it (NaN where there is none)."""

    position: Estimate
    before: Floats
    after: Floats


class _Counts(NamedTuple):
    """Measurements over (row, position). A position without data has no events of either kind."""

    log_x: Floats
    events: Floats
    expected: Floats
    """How many events there would be on average if the mean time equalled the height."""

    def rows(self, rows: NDArray[np.intp]) -> "_Counts":
        """Return these rows."""
        return _Counts(*(a[rows] for a in self))

    def at(self, columns: NDArray[np.intp]) -> "_Counts":
        """Return these columns of each row. A column outside the row is NaN."""
        inside = (columns >= 0) & (columns < self.log_x.shape[1])
        safe = np.where(inside, columns, 0)
        return _Counts(*(np.where(inside, np.take_along_axis(a, safe, 1), np.nan) for a in self))

    @property
    def log_time(self) -> Floats:
        """Return log(mean time / height), with half an event where there was none."""
        return np.asarray(np.log(self.expected / np.where(self.events > 0, self.events, 0.5)))


@np.errstate(all="ignore")
def first_crossing(x: Floats, time: Estimate, height: float) -> Crossing:
    """Estimate the smallest x at which ``time`` falls to ``height``, with 95% limits.

    ``time`` is as `poisson_time` gives it, and NaN where nothing was measured. Its last axis runs
    over the positions x, which ascend; each row of the other axes gets its own crossing.

    The limits hold every crossing that some smooth curve through the nearby counts allows. They
    never lie beyond a position that is itself significantly above or below the height. There is
    an estimate only if events were seen on both sides.

    >>> from epochal import poisson_time
    >>> time = poisson_time(np.full(3, 1e6), np.array([300.0, 800, 2000]))
    >>> np.round(first_crossing(np.array([1.0, 1.2, 1.44]), time, 1000).position, 2)
    array([1.25, 1.24, 1.27])
    """
    shape = time.value.shape
    exposure, events = poisson_counts(time)
    used = (exposure > 0) & (x > 0)
    columns = np.where(used, [np.broadcast_to(np.log(x), shape), events, exposure / height], 0)
    counts = _Counts(*columns.reshape(3, -1, shape[-1]))
    counts, before, after, lowest, highest = _bracket(counts)

    limits = np.hstack([np.full_like(lowest, np.nan), lowest, highest])
    rows = np.flatnonzero(np.isfinite(before.log_x + after.log_x))
    for part in np.array_split(rows, 1 + len(rows) * min(shape[-1], 50) // _CELLS_AT_ONCE):
        if len(part):
            sides = before.rows(part), after.rows(part)
            limits[part] = _fit(counts.rows(part), *sides, lowest[part], highest[part])
    limits[np.isnan(before.log_x[:, 0]) & np.isnan(after.log_x[:, 0])] = np.nan
    position = Estimate(*np.exp(limits.T).reshape(3, *shape[:-1]))
    return Crossing(position, *(np.exp(side.log_x).reshape(shape[:-1]) for side in (before, after)))


def _bracket(counts: _Counts) -> tuple[_Counts, _Counts, _Counts, Floats, Floats]:
    """Locate the crossing between two positions, assuming only that the curve falls.

    Returns the counts without any later rise of the curve, the two positions, and in logarithms
    the nearest positions that lie significantly above and below the height.
    """
    log_x, events, expected = counts
    chance_if_below = np.where(expected > 0, gammaincc(events + 1, expected), 1)
    chance_if_above = np.where(events > 0, gammainc(events, expected), 1)
    is_above = expected > events
    risen = is_above & np.logical_or.accumulate(chance_if_above < _CERTAIN, axis=1)
    events, expected = np.where(risen, 0, [events, expected])
    counts = _Counts(log_x, events, expected)

    # Split each row where the least evidence ends up on the wrong side.
    known = ~risen & ((events > 0) | (chance_if_below < TAIL))
    evidence = np.where(known, xlogy(events, events / expected) - events + expected, 0)
    gain = np.cumsum(np.where(is_above, evidence, -evidence), axis=1)
    index = np.arange(log_x.shape[1])
    is_left = index < np.pad(gain, [(0, 0), (1, 0)]).argmax(axis=1, keepdims=True)

    def last(where: NDArray[np.bool_]) -> _Counts:
        return counts.at(np.where(where & is_left, index, -1).max(axis=1, keepdims=True))

    def first(where: NDArray[np.bool_]) -> _Counts:
        return counts.at(np.where(where & ~is_left, index, len(index)).min(axis=1, keepdims=True))

    before, after = last(known), first(known)
    # On a fine grid many positions could look significant by chance, so they share the risk.
    close = known & (np.abs(log_x - np.fmin(before.log_x, after.log_x)) < _CLOSE)
    risk = TAIL / np.maximum(close.sum(axis=1, keepdims=True) - 1, 1)
    lowest = np.fmax(last(chance_if_below < risk).log_x, -np.inf)
    highest = np.fmin(first(chance_if_above < risk).log_x, np.inf)
    return counts, before, after, lowest, highest


def _fit(
    counts: _Counts, before: _Counts, after: _Counts, lowest: Floats, highest: Floats
) -> Floats:
    """Return the crossing and its limits by profile likelihood, as logarithms over (row, 3)."""
    curves = _Curves(counts, before, after)
    bounds = np.hstack([lowest, highest])
    ends = np.where(np.isfinite(bounds), bounds, curves.span + _OUTWARDS * _BEYOND_GRID)

    # Candidates close in on those that fit, so that a narrow interval is resolved too.
    outer = ends
    for _ in range(_ZOOMS):
        value, least, inner, outer = _scan(curves, outer)
    for _ in range(_BISECTIONS):
        middle = (inner + outer) / 2
        fits = curves.misfit(middle) <= least + Z**2
        inner, outer = np.where(fits, middle, inner), np.where(fits, outer, middle)
    # Where even the last candidate fits, the fit adds nothing to what the positions say.
    limits = np.where(np.isclose(inner, ends, 0, 1e-12), bounds, outer)

    seen_below = (curves.counts.events > 0) & (curves.counts.log_x < after.log_x)
    value = np.where(
        after.log_x - before.log_x > _COARSE,
        np.where(before.events > 0, curves.guess, np.nan),
        np.where(seen_below.any(axis=1), value, np.nan)[:, None],
    )
    return np.hstack([np.clip(value, limits[:, :1], limits[:, 1:]), limits])


def _scan(curves: "_Curves", ends: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Try crossings between two ends, which are over (row, 2).

    Returns their mean by likelihood, the least misfit, the outermost two that fit, and the
    two just outside those.
    """
    share = (1 - np.cos(np.linspace(0, np.pi, _CANDIDATES))) / 2
    candidates = ends[:, :1] + share * np.diff(ends)
    misfit = curves.misfit(candidates)
    least = misfit.min(axis=1, keepdims=True)
    fits = misfit <= least + Z**2
    edges = np.column_stack([fits.argmax(axis=1), _CANDIDATES - 1 - fits[:, ::-1].argmax(axis=1)])
    return (
        np.average(candidates, axis=1, weights=np.exp((least - misfit) / 2)),
        least,
        np.take_along_axis(candidates, edges, 1),
        np.take_along_axis(candidates, np.clip(edges + _OUTWARDS, 0, _CANDIDATES - 1), 1),
    )


class _Curves:
    """The curves log(time / height) = -slope × ((x / crossing)^bend - 1) / bend, for some rows.

    A bend of 0 is a power law. A negative one flattens as x grows, as a steep curve soon must,
    since no time falls below one generation.
    """

    def __init__(self, counts: _Counts, before: _Counts, after: _Counts) -> None:
        gap, fall = after.log_x - before.log_x, before.log_time - after.log_time
        guess = self.guess = before.log_x + gap * before.log_time / fall
        reach = np.maximum(guess - before.log_x, after.log_x - guess)

        distance = np.where(counts.expected > 0, np.abs(counts.log_x - guess), np.inf)
        near = distance <= np.maximum(reach * (1 + 1e-9), _NEARBY)
        nearest_first = np.argsort(distance, axis=1)[:, : near.sum(axis=1).max()]
        near, counts = np.take_along_axis(near, nearest_first, 1), counts.at(nearest_first)
        away, log_time = np.where(near, [counts.log_x - guess, counts.log_time], 0)
        is_empty = counts.events == 0

        # A rough slope, from the counts nearest the crossing, sets the scale of the bend.
        weight = near * ~(is_empty & (away > 0))
        weight = weight / (1 / (counts.events + 0.5) + (0.3 * log_time) ** 4 + away**2)
        slope = -np.sum(weight * away * log_time, axis=1) / np.sum(weight * away**2, axis=1)
        slope = np.clip(slope, 0.3, 1000)[:, None]
        # A wide gap, or a fall most of the way to one generation, can hide a far steeper curve.
        doubt = 0.7 + 0.6 * np.minimum(reach, 1) + np.minimum(-after.log_time / 5.5, 1) ** 3
        self._bends = _BENDS - slope / 7 * np.exp(-doubt * _BENDS)

        # No such curve is right far from the crossing, so far counts are worth fewer events.
        # Neighbours share that error, so it does not average out: hence the running sum.
        size = np.maximum(np.abs(log_time), is_empty * slope * np.abs(away))
        error = size * (0.04 + (away * (0.55 + slope / 28)) ** 2)
        shared = np.cumsum(counts.events * error**2, axis=1)
        worth = near / (1 + error**2 + shared)
        self.counts = _Counts(guess + away, worth * counts.events, worth * counts.expected)
        self.span = guess + np.column_stack([away.min(axis=1), away.max(axis=1)])
        self._log_time = log_time

    def misfit(self, crossings: Floats) -> Floats:
        """Return -2 log likelihood over (row, crossing), at the best slope and over all bends."""
        log_x, events, expected = (a.T[:, :, None, None] for a in self.counts)
        bends = self._bends[:, None, :] + 1e-9
        shape = np.expm1(np.minimum(bends * (log_x - crossings[..., None]), 20)) / bends
        # Least squares on the logarithms starts Newton's method close to the best slope.
        start = events * shape
        slope = -np.sum(start * self._log_time.T[:, :, None, None], 0) / np.sum(start * shape, 0)
        slope = np.fmax(slope, 0.01)
        for _ in range(_NEWTON_STEPS):
            mean = expected * np.exp(np.minimum(slope * shape, 50))
            step = np.sum((events - mean) * shape, 0) / np.sum(mean * shape**2 + 1e-300, 0)
            slope = np.clip(slope + step, slope / 3, slope * 3)
        mean = expected * np.exp(np.minimum(slope * shape, 50))
        misfit = 2 * np.sum(mean - events * slope * shape, 0) + _BENDS**2
        return np.asarray(-2 * np.logaddexp.reduce(-misfit / 2, axis=-1))

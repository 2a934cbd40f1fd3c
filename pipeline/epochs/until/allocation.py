"""Decide at which values of q to measure a time to loss, and for how long, to find its threshold.

Everything here is on the scale of the horizon: an *exposure* counts horizons of steady
generations, and a *height* is log(time to loss / horizon), which is 0 at the threshold. Nothing
here enters a result: it only chooses runs, and `first_crossing` then judges them.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...analysis.statistics.intervals import Floats, Z

_USUAL_SLOPE, _SLOPES = 5.0, (0.5, 300.0)
_BELOW, _ABOVE = 0.25, 0.8
"""The best distances in height for two values of q."""
_NEAR, _FAR = 1.3, 0.6
"""In log q, they lie at most these many times the margin, and its root, from the threshold."""
_LEAST_WEIGHT = 0.38
_RESERVE = 1.35
"""The limits also allow for the slope and the bend, and so need this many times the losses."""
_FIRST_LOSSES, _MOST_GROWTH = 200, 25
"""Where more are needed, a first round makes sure of the threshold's place before the rest."""
_MOST_EXPOSURE = 4
"""With this many times the exposure that should do, the candidates must be too far apart."""
_TRIAL_HEIGHTS = ((-1.6, 16), (-0.8, 12), (-0.1, 7))
"""The heights at which trials look after the bisection, and the losses that they wait for."""


class Evidence(NamedTuple):
    """Exposures and independent losses at some values of q, which need not be distinct."""

    log_q: Floats
    exposure: Floats
    losses: Floats

    @classmethod
    def of(cls, rows: list[tuple[float, float, float]]) -> "Evidence":
        """Return the evidence of these rows of log q, exposure and losses."""
        return cls(*np.reshape(rows, (-1, 3)).T)

    def pooled(self, *others: "Evidence") -> "Evidence":
        """Return all of it together, with one entry for each q, in rising order."""
        log_q, exposure, losses = np.hstack([self, *others])
        distinct, place = np.unique(log_q, return_inverse=True)
        return Evidence(
            distinct, *(np.bincount(place, v).astype(float) for v in (exposure, losses))
        )


class HeightLine(NamedTuple):
    """The height near the threshold, as a straight line over log q."""

    threshold: float
    slope: float

    def height(self, log_q: Floats | float) -> Floats:
        """Return the height at these values."""
        return np.asarray(np.clip(self.slope * (self.threshold - log_q), -30, 30))

    def nearest(self, height: float, candidates: Floats) -> int:
        """Return the position of the candidate that is closest to a height."""
        return int(np.abs(candidates - (self.threshold - height / self.slope)).argmin())


def fit(evidence: Evidence) -> HeightLine:
    """Fit a line to the evidence, giving little weight to what lies far from the threshold."""
    log_q, exposure, losses = (part[evidence.exposure > 0] for part in evidence)
    if not losses.any():  # beyond all that was tried, or else the epoch never holds
        return HeightLine(log_q.max() + 1 if len(log_q) else evidence.log_q.min() - 1, _USUAL_SLOPE)
    heights = np.log(exposure / (losses + 0.5))
    weights = (losses > 0) / (1 / (losses + 0.5) + (0.06 * heights**2) ** 2 + (heights / 3) ** 8)
    x, y = np.average([log_q, heights], axis=1, weights=weights)
    # A vague belief in the usual slope decides it where the values of q are all alike.
    spread, doubt = weights @ (log_q - x) ** 2, 1 / (3 * _USUAL_SLOPE) ** 2
    slope = (doubt * _USUAL_SLOPE - weights @ ((log_q - x) * (heights - y))) / (spread + doubt)
    slope = float(np.clip(slope, *_SLOPES))
    # A long time without a loss says only that the threshold is higher.
    floor = log_q[(losses == 0) & (exposure > 3) & (log_q < log_q[losses > 0].max())]
    threshold = x + y / slope
    if len(floor) and threshold <= floor.max():
        threshold = (floor.max() + log_q[(losses > 0) & (log_q > floor.max())].min()) / 2
        slope = float(np.clip(-y / max(x - threshold, 1e-9), slope, _SLOPES[1]))
    return HeightLine(float(threshold), slope)


Probe = Callable[[int, float, int], tuple[float, float]]
"""Simulates at the nth candidate until it has this exposure or these losses, and returns both."""


def locate_roughly(candidates: Floats, probe: Probe, predicted: float = math.nan) -> Evidence:
    """Find the threshold roughly: by bisection, from a ``predicted`` log q if there is one."""
    rows = []
    low, high, step = -1, len(candidates), 0.15
    place = high // 2 if math.isnan(predicted) else int(np.abs(candidates - predicted).argmin())
    while high - low > 1:
        exposure, losses = probe(place, 2, 4)
        rows.append((candidates[place], exposure, losses))
        if losses >= 2 and exposure > losses / 5:
            break
        low, high = (place, high) if exposure > losses else (low, place)
        if low >= 0 and high < len(candidates) and candidates[high] - candidates[low] < 0.02:
            break
        if math.isnan(predicted) or (low >= 0 and high < len(candidates)):
            place = (low + high) // 2
        else:
            onwards = candidates[place] + (step if place == low else -step)
            place, step = int(np.searchsorted(candidates, onwards)), 2 * step
            place = min(max(place, low + 1), high - 1)
    for height, enough in _TRIAL_HEIGHTS:
        for _ in range(3):  # again if a steep curve has put it far from that height
            place = fit(Evidence.of(rows).pooled()).nearest(height, candidates)
            exposure, losses = probe(place, 1.5 * enough * math.exp(height), enough)
            rows.append((candidates[place], exposure, losses))
            is_near = math.exp(height - 1) < exposure / (losses + 0.5) < math.exp(height + 1)
            if is_near or place in (0, len(candidates) - 1):
                break
    return Evidence.of(rows).pooled()


def needed_losses(slope: float, margin: float) -> float:
    """Return how many losses at the threshold itself would narrow its limits to a margin."""
    return max(_RESERVE * (Z / (slope * margin)) ** 2, 50)


def _choose(distances: Floats, best: float, losses: Floats) -> int:
    """Return the candidate at about the best distance on one side: one with runs, if any will do.

    ``distances`` from the threshold are positive on that side, and ``losses`` are those stored.
    """
    if distances.max() < best / 4:
        return int(distances.argmax())
    usable = (losses > 0) & (best / 4 <= distances) & (distances <= 2 * best)
    if usable.any():
        return int((losses * usable).argmax())
    return int(np.where(distances >= best / 4, np.abs(distances - best), np.inf).argmin())


def allocate(
    candidates: Floats, trials: Evidence, stored: Evidence, margin: float, reached: float
) -> tuple[HeightLine, dict[int, float]]:
    """Return the exposure that two candidates should have, by position, to reach a margin.

    ``reached`` is the margin of the stored runs, which is infinite if they give no estimate.
    """
    line = fit(trials.pooled(stored))
    needed = needed_losses(line.slope, margin)
    losses = max(_FIRST_LOSSES, _MOST_GROWTH * stored.losses.sum())
    losses = needed if needed < 1.5 * losses else min(losses, needed / 4)
    # The curve's bend is unknown, and matters less the closer the two values are.
    aim = margin * math.sqrt(needed / losses)
    below, above = (
        min(_BELOW / line.slope, _NEAR * aim),
        min(_ABOVE / line.slope, max(_FAR * math.sqrt(aim), 3 * aim)),
    )
    have = np.zeros((2, len(candidates)))
    is_stored = np.isin(candidates, stored.log_q)
    have[:, is_stored] = np.array(stored[1:])[:, np.isin(stored.log_q, candidates)]
    away = candidates - line.threshold
    places = [_choose(-away, below, have[1]), _choose(away, above, have[1])]
    if places[0] == places[1]:  # the threshold lies beyond the candidates, or at their very end
        if abs(height := float(line.height(candidates[places[0]]))) > 0.7:
            return line, {places[0]: 30.0 * min(math.exp(height), 1)}
        places[1] += 1 if places[0] == 0 else -1
    heights = line.height(candidates[places])
    # Interpolation weighs the nearer value more, and a loss costs its time.
    weights = np.clip(
        np.abs(heights[::-1]) / np.abs(heights).sum(), _LEAST_WEIGHT, 1 - _LEAST_WEIGHT
    )
    costs = np.exp(np.minimum(heights, 2))
    exposures = losses * weights * np.sqrt(costs) * (weights @ np.sqrt(costs))
    if losses == needed and (have[0, places] > exposures / 2).all():  # it should have been enough
        growth = np.clip(1.15 * (reached / margin) ** 2, 1.25, 2.5)
        exposures = np.maximum(exposures, growth * have[0, places])
    exposures = np.minimum(exposures, _MOST_EXPOSURE * needed * np.minimum(costs, 1))
    return line, dict(zip(places, exposures.tolist(), strict=True))

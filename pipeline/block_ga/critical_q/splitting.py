"""Find a threshold whose horizon is too long to wait for, from times to loss by splitting."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...analysis.statistics.crossing import first_crossing
from ...analysis.statistics.intervals import Estimate
from ...epochs.until.goal import margins
from ...execution.base import Executor
from ...model.question import Values
from ...sweeps.sweep import Sweep
from ..loss_time.datasets import entry, run_searches
from ..loss_time.search import LossTime, Search

_LOWEST_Q, _HIGHEST_Q = 1e-12, 0.5
_ROUGH_RTOL, _MAX_WORK = 1.0, 2e10
_MOST_STEPS, _MOST_ROUNDS = 30, 4
_LONGEST_STEP = math.log(2)
_NEAR = 5
"""Between log times that differ by less, a straight line locates the threshold well enough."""


class FoundThreshold(NamedTuple):
    """One entry of the dataset that `critical_q` returns, without the predictions."""

    value: float
    low: float
    high: float
    converged: bool
    work: float


class RareThreshold:
    """The search for one row's threshold.

    Rough times bracket it, starting from high q, where they are cheap. Then fresh and
    finer ones on either side of it give the estimate, and its limits.
    """

    def __init__(self, sweep: Sweep, row: Values, rtol: float, workers: Executor) -> None:
        self._sweep, self._row, self._workers = sweep, row, workers
        self._model: Any = sweep.model
        self._margin, self._work = math.log1p(rtol), 0.0

    def _times(self, log_q: list[float], rtol: float) -> list[LossTime]:
        options = {"seed": self._sweep.seed, "rtol": rtol, "max_work": _MAX_WORK}
        points = [self._sweep.point(self._row | {"q": float(f"{math.exp(x):.6g}")}) for x in log_q]
        entries = [entry(self._model, p, p["start_epoch"], options) for p in points]
        run_searches([one for one in entries if isinstance(one, Search)], self._workers)
        times = [one.result() if isinstance(one, Search) else one for one in entries]
        self._work += sum(time.work for time in times)
        return times

    def _height(self, time: LossTime) -> float:
        """Return log(time / horizon). Without a loss it is high, and without a visit low."""
        if math.isnan(time.mean_time):
            return math.inf if time.mean_time_low > 0 else -math.log(self._model.horizon)
        return math.log(time.mean_time / self._model.horizon)

    def _locate(self, predicted: float) -> tuple[float, float] | None:
        """Return the threshold's rough log q and the slope there, or None if there is none."""
        length = self._sweep.point(self._row | {"q": _HIGHEST_Q})["L"]
        x = math.log(min(1.1 * predicted if predicted > 0 else 2 / length, _HIGHEST_Q))
        below, above = (-math.inf, math.inf), (math.inf, -math.inf)  # each a log q and its height
        for _ in range(_MOST_STEPS):
            (time,) = self._times([x], _ROUGH_RTOL)
            if time.mean_time == math.inf:  # it is never lost, whatever q is
                return None
            height = self._height(time)
            below, above = ((x, height), above) if height > 0 else (below, (x, height))
            gap, fall = above[0] - below[0], below[1] - above[1]
            share = below[1] / fall if fall < math.inf else 0.5
            if math.isinf(gap):
                # The slope is about log(horizon). Aim a little beyond the threshold.
                step = (height + math.copysign(1, height)) / math.log(self._model.horizon)
                x += min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
                if not math.log(_LOWEST_Q) < x <= math.log(_HIGHEST_Q):
                    break
            elif fall < _NEAR or gap < self._margin / 4:
                return below[0] + gap * share, min(fall, _NEAR) / gap
            else:
                x = below[0] + gap * min(max(share, 0.3), 0.7)
        return None

    def find(self, predicted: float) -> FoundThreshold:
        """Search from the ``predicted`` q, which may be NaN."""
        if (located := self._locate(predicted)) is None:
            return FoundThreshold(math.nan, math.nan, math.nan, False, self._work)
        centre, slope = located
        measured: dict[float, LossTime] = {}
        for number in range(_MOST_ROUNDS):
            allowed = slope * self._margin / 1.5**number  # the margin, as a distance in height
            rtol = min(max(math.expm1(allowed / 2.5), 0.02), 0.5)
            distance = max(0.7 * self._margin, 2 * math.log1p(rtol) / slope)
            log_q = [centre - distance, centre + distance]
            measured |= zip(log_q, self._times(log_q, rtol), strict=True)
            q, times = np.exp(sorted(measured)), [measured[x][:3] for x in sorted(measured)]
            found = first_crossing(q, Estimate(*np.transpose(times)), self._model.horizon).position
            if is_precise := bool(margins(*found) <= self._margin):
                break
            heights = [self._height(measured[x]) for x in log_q]
            if math.isfinite(sum(heights)):
                centre += sum(heights) / 2 / slope
        value, low, high = map(float, found)
        return FoundThreshold(value, low, high, is_precise, self._work)

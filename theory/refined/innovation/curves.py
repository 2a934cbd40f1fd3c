"""The survival curves of first visits, as tables over time."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ...royal_road.parameters import Floats
from ..jit import compiled, inline
from ..maps.batch import contiguous

WHOLE_GENERATIONS = 16
POINTS = 256


@dataclass(frozen=True)
class DurationCurves:
    """The durations of the epochs n = 0..N, with NaN where there is no prediction.

    For several populations, each array has these as its first axis.
    """

    mean: Floats
    """Generations from entering the epoch for the first time to an innovation or a loss."""
    times: Floats
    """[epoch, point]: where ``curves`` are tabulated."""
    curves: Floats

    @classmethod
    def undefined(cls, *shape: int) -> Self:
        """Return durations that are NaN, with a ``mean`` of this shape."""
        return cls(np.full(shape, np.nan), *np.full((2, *shape, POINTS), np.nan))

    def survival(self, times: ArrayLike) -> Floats:
        """Return, over (epoch, time), the chance that the first visit outlasts ``times``.

        These are the same for all epochs, or have a row for each.
        """
        whole = np.floor(np.atleast_1d(np.asarray(times, dtype=float)))
        result: Floats = whole + 0 * self.mean[..., None]
        tables = (contiguous(table).reshape(-1, POINTS) for table in (self.times, self.curves))
        _look_up(result.reshape(self.mean.size, -1), *tables)
        return result


class SurvivalPart(NamedTuple):
    """A share of the runs, and the survival curve of their duration in continuous time."""

    share: float
    times: Floats
    survival: Floats


@inline
def _at(times: Floats, survival: Floats, time: float, place: int) -> tuple[float, int]:
    """Interpolate with a constant hazard; two times alone are a straight line from 1 to 0.

    The search for the time begins at ``place``, and where it ended is returned too.
    """
    if len(times) == 2:
        return min(max((times[1] - time) / (times[1] - times[0]), 0.0), 1.0), 0
    if not times[0] <= time <= times[-1]:
        return 1.0 if time < times[0] else 0.0 if time > times[-1] else np.nan, place
    place = place if times[place] <= time else 0
    while place < len(times) - 2 and times[place + 1] <= time:
        place += 1
    before, after = max(survival[place], 1e-300), max(survival[place + 1], 1e-300)
    fraction = (time - times[place]) / (times[place + 1] - times[place])
    return before * np.exp(fraction * np.log(after / before)), place


@compiled
def _look_up(wanted: Floats, times: Floats, curves: Floats) -> None:
    """Replace each ``wanted`` time with its row's survival."""
    for row in range(len(wanted)):
        place = 0
        for k in range(wanted.shape[1]):
            wanted[row, k], place = _at(times[row], curves[row], wanted[row, k], place)


@compiled
def tabulate(
    parts: tuple[SurvivalPart, SurvivalPart, SurvivalPart],
    loss_time: float,
    times: Floats,
    curve: Floats,
) -> None:
    """Fill in the ``times`` and ``curve`` of a mixture of parts, with which a loss competes."""
    longest = 1.0
    for part in parts:
        for j in range(len(part.times) if part.share else 0):
            longest = max(longest, part.times[j] if part.survival[j] > 1e-9 else 1.0)
    end = 2 * max(min(longest, 30 * loss_time), WHOLE_GENERATIONS)
    ratio = (end / WHOLE_GENERATIONS) ** (1 / (POINTS - WHOLE_GENERATIONS - 1))
    for k in range(POINTS):
        times[k], curve[k] = k if k <= WHOLE_GENERATIONS else times[k - 1] * ratio, 0.0
    for part in parts:
        place = 0
        for k in range(POINTS if part.share else 0):
            # A whole number of generations exceeds t when the continuous time exceeds t + 1/2.
            survival, place = _at(part.times, part.survival, times[k] + 0.5, place)
            curve[k] += part.share * survival
    # Runs that leave within half a generation have skipped the epoch.
    for k in range(POINTS - 1, -1, -1):
        curve[k] *= np.exp(-times[k] / loss_time) / curve[0]

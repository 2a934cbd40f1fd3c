"""Predictions for bit-level GAs on strings of blocks that go beyond the paper.

They rest on the map from one generation's class shares to the next, and no constant is fitted.
docs/refined.md derives each step. The keyword ``options`` are those of `Algorithm`. Arrays run over
the epoch n = 0..N. They are NaN where the top class would hold less than one string, and throughout
beyond the limits on N, K and q.

`maps` builds the map of one generation. From it, `steady` finds the level and the time to loss of
each epoch, and `innovation` how long it lasts.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..royal_road.parameters import (
    Floats,
    check_count,
    check_epoch,
    check_horizon,
    population_sizes,
)
from . import flags, start
from .algorithm import Algorithm
from .innovation.curves import DurationCurves
from .populations import Holds, Predicted, batches, predict, thresholds
from .steady.epochs import Epochs

__all__ = [
    "Algorithm",
    "DurationCurves",
    "Holds",
    "Predicted",
    "batches",
    "critical_q",
    "durations",
    "holds",
    "level",
    "log10_loss_time",
    "predict",
    "thresholds",
    "trajectory",
]


def level(N: int, K: int, q: float, M: float, **options: Any) -> Floats:
    """Return the time average of mean fitness over each epoch's steady generations."""
    return np.array(_predict_one(_algorithm(N, K, q, M, options), M).level[0])


def log10_loss_time(
    N: int, K: int, q: float, M: ArrayLike, epoch: int | None = None, **options: Any
) -> Floats:
    """Return log10 of an epoch's steady generations per loss. Epoch 0 is never lost: NaN.

    The shape is that of M, then the epochs 0..N. With ``epoch``, only that one is computed, and
    the last axis is left out. Further values of M cost little.
    """
    ga, sizes = _algorithm(N, K, q, M, options), np.ravel(M)
    if epoch is not None:
        check_epoch(epoch, N)
    times, numbers = np.full((len(sizes), N + 1), np.nan), [epoch] if epoch else range(1, N + 1)
    for rows in batches([ga] * len(sizes) if ga.is_within_limits and epoch != 0 else []):
        found = Epochs([ga] * len(rows), sizes[rows], numbers).steady.log_loss_time
        times[np.ix_(rows, numbers)] = found / np.log(10)
    times = times.reshape(*np.shape(M), N + 1)
    return times if epoch is None else times[..., epoch]


def durations(N: int, K: int, q: float, M: float, **options: Any) -> DurationCurves:
    """Return how long each epoch's first visit lasts, in runs from random strings. NaN at N."""
    found = deepcopy(_predict_one(_algorithm(N, K, q, M, options), M).durations)
    return DurationCurves(found.mean[0], found.times[0], found.curves[0])


def holds(N: int, K: int, q: float, M: float, **options: Any) -> Holds:
    """Return where each prediction was tested and found right; docs/refined.md has the evidence."""
    return Holds(*np.array(_predict_one(_algorithm(N, K, q, M, options), M).holds)[:, 0])


def critical_q(
    N: int,
    K: int,
    M: float,
    horizon: float,
    *,
    check: Callable[[], None] = lambda: None,
    **options: Any,
) -> tuple[Floats, flags.Flags]:
    """Return the q at which each epoch's time to loss falls to the horizon, and where it holds.

    It is NaN where there is none. ``check`` is called before each epoch, and may raise to stop.
    """
    ga = _algorithm(N, K, 0, M, options)
    check_horizon(horizon)
    ((rates, trusted),) = thresholds([ga], [M], horizon, check)
    return rates, trusted > 0


@np.errstate(all="ignore")
def trajectory(N: int, K: int, q: float, generations: int, **options: Any) -> Floats:
    """Return the class shares of an infinite population of random strings, by generation."""
    check_count("generations", generations, least=0)
    ga = _algorithm(N, K, q, 1, options)
    if not ga.is_within_limits:
        return np.full((generations + 1, N + 1), np.nan)
    return start.trajectory(ga, generations)


def _algorithm(N: int, K: int, q: float, M: ArrayLike, options: dict[str, Any]) -> Algorithm:
    ga = Algorithm(N, K, q, **options)
    population_sizes(M)
    if ga.obstacle:
        raise ValueError(f"The refined theory does not cover {ga.obstacle}.")
    return ga


@lru_cache(maxsize=64)
def _predict_one(ga: Algorithm, M: float) -> Predicted:
    return predict([ga], [M])

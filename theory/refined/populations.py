"""The refined theory for many populations at once, which costs far less than one by one."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..royal_road.parameters import Floats
from . import flags
from .algorithm import HIGHEST_Q, Algorithm
from .innovation.curves import DurationCurves
from .innovation.visits import first_visits
from .steady.epochs import Epochs, after_epoch_0
from .threshold import critical_rates

_MOST_AT_ONCE, _NUMBERS_AT_ONCE = 64, 2**21


class Holds(NamedTuple):
    """Whether each prediction is in the range where it was found to match the GA."""

    level: flags.Flags
    duration: flags.Flags
    loss_time: flags.Flags


class Predicted(NamedTuple):
    """All that the theory predicts for some populations, over (population, epoch)."""

    level: Floats
    durations: DurationCurves
    log10_loss_time: Floats
    holds: Holds


def batches(gas: Sequence[Algorithm]) -> Iterator[list[int]]:
    """Yield the indices of GAs that can be computed together, or that are all past the limits."""
    kinds: dict[Hashable, list[int]] = {}
    for place, ga in enumerate(gas):
        kinds.setdefault((ga.kind, ga.is_within_limits), []).append(place)
    for places in kinds.values():
        ga = gas[places[0]]
        # The largest arrays: a walk's at each deadline, and the maps or their crossover.
        numbers = ga.N * (64 * ga.K**2 + (4 + bool(ga.crossover)) * ga.N**2)
        most = min(max(_NUMBERS_AT_ONCE // numbers, 1), _MOST_AT_ONCE)
        yield from (places[first : first + most] for first in range(0, len(places), most))


@np.errstate(all="ignore")
def predict(gas: Sequence[Algorithm], M: ArrayLike) -> Predicted:
    """Return the predictions for GAs with the same N, each with its own population size."""
    sizes, shape = np.asarray(M, dtype=float), (len(gas), gas[0].N + 1)
    level, loss = np.full((2, *shape), np.nan)
    durations, holds = DurationCurves.undefined(*shape), Holds(*np.zeros((3, *shape), bool))
    for rows in batches(gas):
        if not gas[rows[0]].is_within_limits:
            continue
        epochs = Epochs([gas[row] for row in rows], sizes[rows], range(1, shape[1]))
        level[rows] = after_epoch_0(epochs.gas.class_fitness[:, :1], epochs.steady.level)
        loss[rows, 1:] = epochs.steady.log_loss_time / np.log(10)
        found = first_visits(epochs)
        durations.mean[rows], durations.times[rows] = found.mean, found.times
        durations.curves[rows] = found.curves
        holds.level[rows] = flags.level_holds(epochs, loss[rows], found.mean)
        holds.duration[rows] = flags.duration_holds(epochs, loss[rows], found.mean)
        holds.loss_time[rows, 1:] = flags.loss_time_holds(epochs, loss[rows, 1:])
    return Predicted(level, durations, loss, holds)


@np.errstate(all="ignore")
def thresholds(
    gas: Sequence[Algorithm], M: ArrayLike, horizon: float, check: Callable[[], None]
) -> list[Floats]:
    """Return two rows over the epochs for each population: the thresholds, and where they hold.

    The GAs' own q plays no part. ``check`` is called before each epoch, and may raise to stop.
    """
    gas, sizes = [replace(ga, q=HIGHEST_Q) for ga in gas], np.asarray(M, dtype=float)
    known = [_remembered(*each, horizon) for each in zip(gas, sizes.tolist(), strict=True)]
    new = [row for row, found in enumerate(known) if not found and gas[row].is_within_limits]
    for batch in batches([gas[row] for row in new]):
        rows = [new[place] for place in batch]
        results = critical_rates([gas[row] for row in rows], sizes[rows], horizon, check)
        for row, result in zip(rows, np.stack(results, axis=1), strict=True):
            known[row][:] = [result]
    return [
        found[0].copy() if found else np.full((2, ga.N + 1), [[np.nan], [0]])
        for ga, found in zip(gas, known, strict=True)
    ]


@lru_cache(maxsize=2**14)
def _remembered(ga: Algorithm, M: float, horizon: float) -> list[Floats]:
    """Return a list that holds the result of a search, once one has been made."""
    return []

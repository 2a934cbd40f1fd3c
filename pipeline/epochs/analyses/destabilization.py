"""How often each epoch is lost, how far the population falls, and how soon it recovers."""

import numpy as np

from ....sim.epochs.rule import MAX_DROP, drop_count
from ...analysis.statistics.intervals import Estimate
from ...analysis.statistics.ratios import EventTimes
from ...model import Runs
from ..predictions import PredictedValues
from ..recorded import CLASSES
from .variables import (
    BY_EPOCH,
    LOG_TIME,
    TIME,
    Row,
    Values,
    in_range_flag,
    with_limits,
    with_ratio,
)

VARIABLES: list[Row] = [
    ("steady_losses", BY_EPOCH, "losses that followed a steady generation", "1"),
    ("steady_exposure", BY_EPOCH, "steady generations in the epoch, over all runs", TIME),
    *with_limits("mean_time", BY_EPOCH, "mean time to loss: steady_exposure / steady_losses", TIME),
    *with_ratio("paper", "mean_time", "log10 of the mean time to loss (6.57)", LOG_TIME),
    *with_ratio("refined", "mean_time", "log10 of the refined mean time to loss", LOG_TIME),
    in_range_flag("mean_time"),
    ("losses", BY_EPOCH, "visits that ended in a loss", "1"),
    ("exposure", BY_EPOCH, "time in the epoch, over all visits and runs", TIME),
    *with_limits("pooled_mean_time", BY_EPOCH, "exposure / losses, over all visits", TIME),
    ("recoveries", BY_EPOCH, "steady losses after which the run was as high again", "1"),
    *with_limits("recovery_time", BY_EPOCH, "mean time from a steady loss to a recovery", TIME),
    ("recovery_time_is_lower_bound", BY_EPOCH, "1 where recovery_time is only a lower bound", "1"),
    ("drops", ("epoch", "drop"), "losses, by how many epochs they fell", "1"),
    ("falls_to", BY_EPOCH, "the epoch that most losses fell to", CLASSES),
]

MOST_UNRECOVERED = 0.1
"""If waits that were still going hold a larger share of the time, the mean is only a bound."""


class Destabilization:
    """The sums over runs from which the group ``destabilization`` is made."""

    def __init__(self, points: int, epochs: int) -> None:
        self._steady, self._pooled = EventTimes(points, epochs), EventTimes(points, epochs)
        self._recoveries = Recoveries(points, epochs)
        self._drops = np.zeros((points, epochs, drop_count(epochs - 1)))

    def add(self, runs: Runs) -> None:
        """Add more runs to the sums."""
        self._steady.add(runs["steady_exposure"], runs["steady_losses"])
        self._pooled.add(runs["exposure"], runs["losses"])
        self._recoveries.add(runs)
        self._drops += runs["drops"].sum(axis=0)

    def result(self, predicted: PredictedValues) -> Values:
        """Return the values of `VARIABLES`."""
        time, (exposure, losses) = self._steady.recurring(), self._pooled.sums
        paper = predicted.paper("mean_time")
        refined, in_range = predicted.refined("mean_time")
        epoch, drop = np.arange(losses.shape[1]), self._drops.argmax(axis=2) + 1
        # The last column of drops holds all larger falls too.
        is_known = (losses > 0) & ((drop < MAX_DROP) | (drop == epoch))
        return {
            "steady_losses": self._steady.sums[1],
            "steady_exposure": self._steady.sums[0],
            **time.named("mean_time"),
            "paper_log10_mean_time": paper,
            "mean_time_over_paper": time.value * 10**-paper,
            "refined_log10_mean_time": refined,
            "mean_time_over_refined": time.value * 10**-refined,
            "refined_mean_time_in_range": in_range,
            "losses": losses,
            "exposure": exposure,
            **self._pooled.recurring().named("pooled_mean_time"),
            **self._recoveries.result(),
            "drops": self._drops,
            "falls_to": np.where(is_known, epoch - drop, np.nan),
        }


class Recoveries:
    """The waits from a steady loss until the epoch, or a higher one, is entered again."""

    def __init__(self, *shape: int) -> None:
        self._ended, self._begun = EventTimes(*shape), EventTimes(*shape)
        self._unrecovered, self._stopped = np.zeros(shape), np.zeros(shape, bool)

    def add(self, runs: Runs) -> None:
        """Add more runs to the sums."""
        self._ended.add(runs["recovery_generations"], runs["recoveries"])
        self._begun.add(runs["recovery_generations"], runs["steady_losses"])
        self._unrecovered += runs["unrecovered_generations"].sum(axis=0)
        waiting = runs["steady_losses"] > runs["recoveries"]
        self._stopped |= (waiting & (runs["stopped"][..., None] > 0)).any(axis=0)

    def result(self) -> Values:
        """Return all the time spent waiting per recovery; or, as a lower bound, per wait.

        A stop rule cuts short just the waits that would be long, so it leaves only a bound.
        """
        (waited, recoveries), bound = self._ended.sums, self._begun.recurring()
        is_bound = self._stopped | (self._unrecovered > MOST_UNRECOVERED * waited)
        bound = Estimate(bound.value, bound.low, bound.value * np.inf)
        # Most recoveries are quick and a few very slow, and the slow ones are those left open.
        time = self._ended.recurring(least_dispersion=2)
        time = time._replace(high=time.high * (1 + 3 * self._unrecovered / waited))
        time = time.otherwise(bound, where=is_bound)
        time = Estimate(*np.where(waited > 0, time, np.nan))
        return {
            "recoveries": recoveries,
            **time.named("recovery_time"),
            "recovery_time_is_lower_bound": np.where(waited > 0, is_bound, np.nan),
        }

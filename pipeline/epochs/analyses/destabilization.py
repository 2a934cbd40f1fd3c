"""How often each epoch is lost, how far the population falls, and how soon it recovers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ....sim.epochs.rule import MAX_DROP, drop_count
from ...analysis.statistics.intervals import Estimate
from ...analysis.statistics.ratios import EventTimes
from ...model import Analysis, Point, Prediction, Quantity, Runs, Statistic
from ..recorded import BY_EPOCH, CLASSES, TIME
from .theory import predictions_for

MOST_UNRECOVERED = 0.1
"""If waits that were still going hold a larger share of the time, the mean is only a bound."""


class Destabilization(Analysis):
    """The losses of each epoch, and the recoveries from them."""

    group = "destabilization"
    reads = (
        *("exposure", "losses", "drops", "steady_exposure", "steady_losses", "stopped"),
        *("recoveries", "recovery_generations", "unrecovered_generations"),
    )
    variables = (
        Statistic("steady_losses", "losses that followed a steady generation", "1", BY_EPOCH),
        Statistic(
            "steady_exposure", "steady generations in the epoch, over all runs", TIME, BY_EPOCH
        ),
        Quantity(
            "mean_time",
            "mean time to loss: steady_exposure / steady_losses",
            TIME,
            BY_EPOCH,
            words="the time to loss",
            per_event=True,
            predictions=(
                Prediction("paper", "log10 of the mean time to loss (6.57)", is_log10=True),
                Prediction("refined", "log10 of the refined mean time to loss", True, True),
            ),
        ),
        Statistic("losses", "visits that ended in a loss", "1", BY_EPOCH),
        Statistic("exposure", "time in the epoch, over all visits and runs", TIME, BY_EPOCH),
        Quantity(
            "pooled_mean_time", "exposure / losses, over all visits", TIME, BY_EPOCH, per_event=True
        ),
        Statistic(
            "recoveries", "steady losses after which the run was as high again", "1", BY_EPOCH
        ),
        Quantity(
            "recovery_time",
            "mean time from a steady loss to a recovery",
            TIME,
            BY_EPOCH,
            bound_flag="recovery_time_is_lower_bound",
        ),
        Statistic("drops", "losses, by how many epochs they fell", "1", ("epoch", "drop")),
        Statistic("falls_to", "the epoch that most losses fell to", CLASSES, BY_EPOCH),
    )
    method = (
        "The time to loss is the number of steady generations per loss, with Poisson limits "
        "(Garwood 1936) adjusted for the scatter between runs."
    )
    references = (
        "Garwood, F. (1936). Fiducial limits for the Poisson distribution. Biometrika 28, 437–442.",
    )

    def start(self) -> None:
        """Make empty sums."""
        shape = len(self.points), self.sizes["epoch"]
        self._steady, self._pooled = EventTimes(*shape), EventTimes(*shape)
        self._recoveries = Recoveries(*shape)
        self._drops = np.zeros((*shape, drop_count(shape[1] - 1)))

    def add(self, runs: Runs) -> None:
        """Add more runs to the sums."""
        self._steady.add(runs["steady_exposure"], runs["steady_losses"])
        self._pooled.add(runs["exposure"], runs["losses"])
        self._recoveries.add(runs)
        self._drops += runs["drops"].sum(axis=0)

    def result(self) -> Mapping[str, Any]:
        """Return the counts and times, beside their predictions."""
        predicted, (exposure, losses) = predictions_for(self), self._pooled.sums
        epoch, drop = np.arange(losses.shape[1]), self._drops.argmax(axis=2) + 1
        # The last column of drops holds all larger falls too.
        is_known = (losses > 0) & ((drop < MAX_DROP) | (drop == epoch))
        return {
            "steady_losses": self._steady.sums[1],
            "steady_exposure": self._steady.sums[0],
            "mean_time": self._steady.recurring(),
            "paper_mean_time": predicted.paper("mean_time"),
            "refined_mean_time": predicted.refined("mean_time"),
            "losses": losses,
            "exposure": exposure,
            "pooled_mean_time": self._pooled.recurring(),
            **self._recoveries.result(),
            "drops": self._drops,
            "falls_to": np.where(is_known, epoch - drop, np.nan),
        }

    def obstacle(self, point: Point, quantity: str, epoch: int | None) -> str:
        """Return why an epoch is never lost, or no recovery is seen."""
        if quantity == "recovery_time" and "loss" in self.model.stop:
            return 'runs stop at their first loss. Leave "loss" out of stop'
        return why_never_lost(self.model, point, epoch)


def why_never_lost(model: Any, point: Point, epoch: int | None) -> str:
    """Return why no run at a point of an `EpochModel` can lose an epoch, or else ""."""
    if model.reachable(point).sum() == 1:
        return "runs stay in the epoch that they start in"
    if model.keeps_best(point):
        return "the best individual always survives, so no epoch is lost"
    return "epoch 0 cannot be lost" if epoch == 0 else ""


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

    def result(self) -> dict[str, Any]:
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
            "recovery_time": time,
            "recovery_time_is_lower_bound": np.where(waited > 0, is_bound, np.nan),
        }

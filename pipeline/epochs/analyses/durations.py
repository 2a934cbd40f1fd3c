"""Measure how long the first visit to each epoch lasts."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....sim.epochs.rule import Outcome
from ...analysis.statistics.intervals import Estimate, Floats
from ...analysis.statistics.survival import KaplanMeier, TimeCounts
from ...model import Analysis, Point, Prediction, Quantity, Runs, Statistic
from ..recorded import BY_EPOCH, DURATION_BINS, TIME
from .destabilization import why_never_lost
from .theory import predictions_for

FEW_WAITS, MOST_VISITS = 5, 0.7
"""Waits are too few to show their length if they fall short of this number and of this share."""
LATE_SHORTER, LATE_LONGER = 0.1, 0.4
"""By how much of the mean the visits that runs were too short to show may differ from the rest."""


_BY_BIN = ("epoch", "duration_bin")
_COUNTS = {
    "visits": "first visits, however they ended",
    "innovations": "first visits ended by an innovation",
    "losses": "first visits ended by a loss",
    "censored": "first visits still going at the end of their run",
    "stopped": "first visits at whose start a stop rule ended the run",
    "not_reached": "runs that ended without ever being this high",
}


def _first_visits(read: Callable[[str], Floats]) -> tuple[Floats, NDArray[np.bool_]]:
    duration = read("duration")
    return np.where(duration > 0, duration, np.nan), read("outcome") == Outcome.CENSORED.value


class Durations(Analysis):
    """The lengths of first visits. Stop rules act as a visit begins, so they cut none short."""

    group = "durations"
    reads = ("start", "duration", "outcome", "level_generations", "stopped")
    variables = (
        *(Statistic(name, meaning, "1", BY_EPOCH) for name, meaning in _COUNTS.items()),
        Quantity(
            "mean_duration",
            "Kaplan-Meier mean length of first visits",
            TIME,
            BY_EPOCH,
            words="the mean duration",
            bound_flag="is_lower_bound",
            waits=_first_visits,
            predictions=(
                Prediction("paper", "mean wait for an innovation (7.11)"),
                Prediction("refined", "mean duration by the refined theory", has_range=True),
            ),
        ),
        Statistic("unseen", "height at which the survival curve breaks off", "1", BY_EPOCH),
        Statistic(
            "duration", "longest duration in the bin; the first bin begins at 1", TIME, _BY_BIN
        ),
        Statistic("histogram", "first visits that ended with a duration in the bin", "1", _BY_BIN),
        Statistic(
            "censored_histogram", "first visits censored at a duration in the bin", "1", _BY_BIN
        ),
        Quantity(
            "survival", "share of first visits longer than duration", "1", _BY_BIN, dtype="float32"
        ),
        Statistic(
            "paper_survival",
            "survival at the constant rate of (7.11)",
            "1",
            _BY_BIN,
            dtype="float32",
        ),
        Statistic(
            "refined_survival", "survival by the refined theory", "1", _BY_BIN, dtype="float32"
        ),
    )
    method = (
        "Mean durations of first visits to an epoch are areas under the Kaplan-Meier curve (Kaplan "
        "and Meier 1958), which allows for visits that outlast their run."
    )
    references = (
        "Kaplan, E. L. and Meier, P. (1958). Nonparametric estimation from incomplete "
        "observations. Journal of the American Statistical Association 53, 457–481.",
    )

    def start(self) -> None:
        """Make empty counts."""
        points, epochs = self._shape = len(self.points), self.sizes["epoch"]
        self._times = TimeCounts(points * epochs)
        self._outcomes = np.zeros((len(Outcome), points, epochs))
        self._highest, self._too_short, self._waits = np.zeros((3, points, epochs))
        self._is_first = np.zeros(self._shape, bool)

    def add(self, runs: Runs) -> None:
        """Add the first visits of more runs."""
        outcome, (points, epochs) = runs["outcome"].astype(np.intp), self._shape
        is_censored = outcome.reshape(len(outcome), -1) == Outcome.CENSORED.value
        self._times.add(runs["duration"].reshape(is_censored.shape), is_censored)
        cells = np.arange(points * epochs).reshape(self._shape)
        _tally(self._outcomes, outcome * cells.size + cells)
        highest = cells[:, -1] - (outcome != Outcome.NEVER_ENTERED.value)[..., ::-1].argmax(axis=2)
        _tally(self._highest, highest)
        _tally(self._too_short, highest[runs["stopped"] != 1])
        # Only generations without any fitter string count towards the level.
        self._waits += np.count_nonzero(runs["level_generations"] > 0, axis=0)
        self._is_first |= (runs["start"] == 0).any(axis=0)

    def _mean(self, curve: KaplanMeier) -> tuple[Estimate, NDArray[np.bool_]]:
        """Return the mean duration, and where it is only a lower bound."""
        shape = self._shape
        ended, censored = (v.sum(axis=1).reshape(shape) for v in (curve.ended, curve.censored))
        # A visit is brief if a fitter string is there already. Where few visits had to wait for
        # one, the next epoch shows how long such a wait can be. The last has none to wait for.
        has_few_waits = self._waits < np.minimum(FEW_WAITS, MOST_VISITS * (ended + censored))
        has_few_waits[:, -1] = False
        next_wait = np.full(shape, np.nan)
        next_wait[:, :-2] = curve.long_wait.reshape(shape)[:, 1:-1]
        mean, is_bound = curve.mean(np.where(has_few_waits, next_wait, 0).ravel())
        mean, is_bound = mean.reshaped(shape), is_bound.reshape(shape)
        is_bound |= has_few_waits & self._is_first & np.isnan(next_wait)

        # Visits that begin late in a run, or after its end, need not be like the others.
        missing = self._too_short.cumsum(axis=1) - self._too_short
        late = (missing + censored) / (missing + ended + censored)
        low, high = mean.low * (1 - LATE_SHORTER * late), mean.high * (1 + LATE_LONGER * late)
        return Estimate(mean.value, low, np.where(is_bound, np.inf, high)).clipped(1), is_bound

    def result(self) -> Mapping[str, Any]:
        """Return the counts, means and curves of each epoch, beside their predictions."""
        curve, by_bin = self._times.curve(), (*self._shape, DURATION_BINS)
        (mean, is_bound), predicted = self._mean(curve), predictions_for(self)
        widths = np.maximum(np.ceil(curve.longest / DURATION_BINS), 1)
        ends = widths[:, None] * np.arange(1.0, DURATION_BINS + 1)
        (ended, censored), survival = curve.histograms(ends), curve.at(ends)
        ends, paper = ends.reshape(by_bin), predicted.paper("mean_duration")
        return {
            "visits": self._outcomes.sum(axis=0) - self._outcomes[Outcome.NEVER_ENTERED],
            "innovations": self._outcomes[Outcome.INNOVATION],
            "losses": self._outcomes[Outcome.LOSS],
            "censored": self._outcomes[Outcome.CENSORED],
            "stopped": self._outcomes[Outcome.STOPPED],
            "not_reached": self._highest.cumsum(axis=1) - self._highest,
            "mean_duration": mean,
            "is_lower_bound": np.where(np.isnan(mean.value), np.nan, is_bound),
            "unseen": curve.unseen.reshape(self._shape),
            "paper_mean_duration": paper,
            "refined_mean_duration": predicted.refined("mean_duration"),
            "duration": ends,
            "histogram": ended.reshape(by_bin),
            "censored_histogram": censored.reshape(by_bin),
            "survival": survival.reshaped(by_bin),
            "paper_survival": np.exp(ends * np.log1p(-1 / paper[..., None])),
            "refined_survival": predicted.refined_survival(ends),
        }

    def obstacle(self, point: Point, quantity: str, epoch: int | None) -> str:
        """Return why no visit to an epoch can end."""
        reachable = self.model.reachable(point)
        can_rise = reachable.sum() > 1 and epoch != len(reachable) - 1
        return "" if can_rise else why_never_lost(self.model, point, epoch)


def _tally(counts: Floats, places: NDArray[np.intp]) -> None:
    """Add 1 to the counts for each of these places in their flat order."""
    counts += np.bincount(places.ravel(), minlength=counts.size).reshape(counts.shape)

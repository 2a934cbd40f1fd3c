"""Measure how long the first visit to each epoch lasts."""

import numpy as np
from numpy.typing import NDArray

from ....sim.epochs.rule import Outcome
from ...analysis.statistics.intervals import Estimate, Floats
from ...analysis.statistics.survival import KaplanMeier, TimeCounts
from ...model import Runs
from ..predictions import PredictedValues
from ..recorded import DURATION_BINS
from .variables import (
    BY_DURATION,
    BY_EPOCH,
    TIME,
    Row,
    Values,
    beside,
    in_range_flag,
    with_limits,
    with_ratio,
)

VARIABLES: list[Row] = [
    ("visits", BY_EPOCH, "first visits, however they ended", "1"),
    ("innovations", BY_EPOCH, "first visits ended by an innovation", "1"),
    ("losses", BY_EPOCH, "first visits ended by a loss", "1"),
    ("censored", BY_EPOCH, "first visits still going at the end of their run", "1"),
    ("stopped", BY_EPOCH, "first visits at whose start a stop rule ended the run", "1"),
    ("not_reached", BY_EPOCH, "runs that ended without ever being this high", "1"),
    *with_limits("mean_duration", BY_EPOCH, "Kaplan-Meier mean length of first visits", TIME),
    ("is_lower_bound", BY_EPOCH, "1 where mean_duration is only a lower bound", "1"),
    ("unseen", BY_EPOCH, "height at which the survival curve breaks off", "1"),
    *with_ratio("paper", "mean_duration", "mean wait for an innovation (7.11)", TIME),
    *with_ratio("refined", "mean_duration", "mean duration by the refined theory", TIME),
    in_range_flag("mean_duration"),
    ("duration", BY_DURATION, "longest duration in the bin; the first bin begins at 1", TIME),
    ("histogram", BY_DURATION, "first visits that ended with a duration in the bin", "1"),
    ("censored_histogram", BY_DURATION, "first visits censored at a duration in the bin", "1"),
    *with_limits("survival", BY_DURATION, "share of first visits longer than duration", "1"),
    ("paper_survival", BY_DURATION, "survival at the constant rate of (7.11)", "1"),
    ("refined_survival", BY_DURATION, "survival by the refined theory", "1"),
]

FEW_WAITS, MOST_VISITS = 5, 0.7
"""Waits are too few to show their length if they fall short of this number and of this share."""
LATE_SHORTER, LATE_LONGER = 0.1, 0.4
"""By how much of the mean the visits that runs were too short to show may differ from the rest."""


class Durations:
    """The lengths of first visits. Stop rules act as a visit begins, so they cut none short."""

    def __init__(self, points: int, epochs: int) -> None:
        self._shape, self._times = (points, epochs), TimeCounts(points * epochs)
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

    def result(self, predicted: PredictedValues) -> Values:
        """Return the counts, means and curves of each epoch, beside their predictions."""
        curve, by_bin = self._times.curve(), (*self._shape, DURATION_BINS)
        mean, is_bound = self._mean(curve)
        widths = np.maximum(np.ceil(curve.longest / DURATION_BINS), 1)
        ends = widths[:, None] * np.arange(1.0, DURATION_BINS + 1)
        (ended, censored), survival = curve.histograms(ends), curve.at(ends)
        ends, paper = ends.reshape(by_bin), predicted.paper("mean_duration")
        refined, in_range = predicted.refined("mean_duration")
        return {
            "visits": self._outcomes.sum(axis=0) - self._outcomes[Outcome.NEVER_ENTERED],
            "innovations": self._outcomes[Outcome.INNOVATION],
            "losses": self._outcomes[Outcome.LOSS],
            "censored": self._outcomes[Outcome.CENSORED],
            "stopped": self._outcomes[Outcome.STOPPED],
            "not_reached": self._highest.cumsum(axis=1) - self._highest,
            **mean.named("mean_duration"),
            "is_lower_bound": np.where(np.isnan(mean.value), np.nan, is_bound),
            "unseen": curve.unseen.reshape(self._shape),
            **beside(
                "mean_duration",
                np.where(is_bound, np.nan, mean.value),
                paper=paper,
                refined=refined,
            ),
            "refined_mean_duration_in_range": in_range,
            "duration": ends,
            "histogram": ended.reshape(by_bin),
            "censored_histogram": censored.reshape(by_bin),
            **survival.reshaped(by_bin).named("survival"),
            "paper_survival": np.exp(ends * np.log1p(-1 / paper[..., None])),
            "refined_survival": predicted.refined_survival(ends),
        }


def _tally(counts: Floats, places: NDArray[np.intp]) -> None:
    """Add 1 to the counts for each of these places in their flat order."""
    counts += np.bincount(places.ravel(), minlength=counts.size).reshape(counts.shape)

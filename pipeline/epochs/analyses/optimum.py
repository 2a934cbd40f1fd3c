"""Measure whether runs find the optimum, and how long they take."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...analysis.statistics.intervals import Estimate, Floats, proportion
from ...analysis.statistics.ratios import EventTimes, Totals
from ...analysis.statistics.survival import TimeCounts
from ...model import Analysis, Point, Prediction, Quantity, Runs, Statistic
from ..recorded import TIME
from .theory import predictions_for

_Read = Callable[[str], Floats]


def _waits(ended: Floats, read: _Read) -> tuple[Floats, NDArray[np.bool_]]:
    """A stop rule does not cut a wait short at random, so where one did, no wait is usable."""
    waits, censored = np.fmin(ended, read("last_generation")), np.isnan(ended)
    return waits + (np.nan if (censored & (read("stopped") == 1)).any() else 0), censored


def _arrivals(read: _Read) -> tuple[Floats, NDArray[np.bool_]]:
    last_epoch = np.flatnonzero(np.isfinite(read("outcome")).any(axis=0))[-1]
    return _waits(read("start")[:, last_epoch], read)


class _Passage:
    """The generation at which something first happens. Inside, generation 0 counts as one."""

    def __init__(self, points: int) -> None:
        self.stopped = np.zeros(points)
        self._times, self._watched = TimeCounts(points), Totals(2, points)

    def add(self, generation: Floats, runs: Runs) -> None:
        """Add more runs, with the generation in which it happened in each, or NaN."""
        missed, seen = np.isnan(generation), np.fmin(generation, runs["last_generation"]) + 1
        self.stopped += np.count_nonzero(missed & (runs["stopped"] == 1), axis=0)
        self._times.add(seen, missed)
        self._watched.add(np.ones_like(seen), seen)

    def mean(self, name: str) -> dict[str, Any]:
        """Return the mean generation with its limits and its flag, under this name."""
        (mean, is_bound), is_stopped = self._times.curve().mean(), self.stopped > 0
        # A loss or an innovation says how far a run still had to go, so Kaplan-Meier does
        # not apply. The mean time for which runs were watched is a lower bound in any case.
        watched = self._watched.ratio()._replace(high=np.full(len(is_bound), np.inf))
        mean = mean.otherwise(watched, where=is_stopped)
        mean = Estimate(*np.maximum(np.subtract(mean, 1), 0))
        return {name: mean, f"{name}_is_lower_bound": 1.0 * (is_bound | is_stopped)}


class Optimum(Analysis):
    """The successes of the runs, and the time and work that they took."""

    group = "optimum"
    reads = ("first_hit", "start", "stopped")
    variables = (
        Statistic("successes", "runs in which an individual of the highest fitness appeared"),
        Statistic("censored", "runs that reached their last generation without one"),
        Statistic("stopped", "runs that a stop rule ended without one"),
        Quantity("success_rate", "share of runs that found the optimum", words="the success rate"),
        Quantity(
            "expected_evaluations",
            "evaluations per success, with restarts",
            "evaluations",
            words="the expected number of evaluations",
            per_event=True,
        ),
        Quantity(
            "mean_first_hit",
            "mean time to the optimum, without restarts",
            TIME,
            bound_flag="mean_first_hit_is_lower_bound",
            waits=lambda read: _waits(read("first_hit"), read),
        ),
        Quantity(
            "mean_arrival",
            "mean time until the last epoch is entered",
            TIME,
            bound_flag="mean_arrival_is_lower_bound",
            waits=_arrivals,
            predictions=(
                Prediction("paper", "waits on the way up (7.11), summed"),
                Prediction("refined", "sum of the refined durations", has_range=True),
            ),
        ),
    )
    method = (
        "Expected evaluations are all evaluations until the optimum appeared or the run ended, per "
        "successful run. Success rates have exact limits (Clopper and Pearson 1934)."
    )
    references = (
        "Clopper, C. J. and Pearson, E. S. (1934). The use of confidence or fiducial limits "
        "illustrated in the case of the binomial. Biometrika 26, 404–413.",
    )

    def start(self) -> None:
        """Make empty sums."""
        model, count = self.model, len(self.points)
        sizes = [
            (model.population_size(p), model.evaluations_per_generation(p)) for p in self.points
        ]
        self._M, self._per_generation = np.array(sizes, float).T
        self._hits, self._arrivals, self._work = _Passage(count), _Passage(count), EventTimes(count)

    def add(self, runs: Runs) -> None:
        """Add more runs."""
        hit = runs["first_hit"]
        later = np.fmin(hit, runs["last_generation"])
        # Work is counted in generations, of which the first can cost more than the others.
        self._work.add(later + self._M / self._per_generation, 1.0 - np.isnan(hit))
        self._hits.add(hit, runs)
        self._arrivals.add(runs["start"][..., -1], runs)

    def result(self) -> Mapping[str, Any]:
        """Return the counts and means, beside their predictions."""
        work, stopped, predicted = self._work, self._hits.stopped, predictions_for(self)
        runs, successes = work.runs, work.sums[1]
        return {
            "successes": successes,
            "censored": runs - successes - stopped,
            "stopped": stopped,
            "success_rate": proportion(successes, runs),
            "expected_evaluations": work.with_restarts().scaled(self._per_generation),
            **self._hits.mean("mean_first_hit"),
            **self._arrivals.mean("mean_arrival"),
            "paper_mean_arrival": predicted.paper_arrival(),
            "refined_mean_arrival": predicted.refined_arrival(),
        }

    def obstacle(self, point: Point, quantity: str, epoch: int | None) -> str:
        """Return a reason if the highest class cannot occur."""
        return "" if self.model.reachable(point)[-1] else "no run can reach the optimum"

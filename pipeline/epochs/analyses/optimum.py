"""Measure whether runs find the optimum, and how long they take."""

import numpy as np

from ...analysis.statistics.intervals import Floats, proportion
from ...analysis.statistics.ratios import EventTimes, Totals
from ...analysis.statistics.survival import TimeCounts
from ...model import Runs
from ..predictions import PredictedValues
from .variables import (
    TIME,
    Row,
    Values,
    beside,
    in_range_flag,
    with_limits,
    with_ratio,
)

VARIABLES: list[Row] = [
    ("successes", (), "runs in which an individual of the highest fitness appeared", "1"),
    ("censored", (), "runs that reached their last generation without one", "1"),
    ("stopped", (), "runs that a stop rule ended without one", "1"),
    *with_limits("success_rate", (), "share of runs that found the optimum", "1"),
    *with_limits(
        "expected_evaluations", (), "evaluations per success, with restarts", "evaluations"
    ),
    *with_limits("mean_first_hit", (), "mean time to the optimum, without restarts", TIME),
    ("mean_first_hit_is_lower_bound", (), "1 where mean_first_hit is only a lower bound", "1"),
    *with_limits("mean_arrival", (), "mean time until the last epoch is entered", TIME),
    ("mean_arrival_is_lower_bound", (), "1 where mean_arrival is only a lower bound", "1"),
    *with_ratio("paper", "mean_arrival", "sum of the waits (7.11) on the way up", TIME, ()),
    *with_ratio("refined", "mean_arrival", "sum of the refined durations", TIME, ()),
    in_range_flag("mean_arrival", ()),
]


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

    def mean(self, name: str) -> dict[str, Floats]:
        """Return the mean generation with its limits and its flag, under this name."""
        (mean, is_bound), is_stopped = self._times.curve().mean(), self.stopped > 0
        # A loss or an innovation says how far a run still had to go, so Kaplan-Meier does
        # not apply. The mean time for which runs were watched is a lower bound in any case.
        watched = self._watched.ratio()._replace(high=np.full(len(is_bound), np.inf))
        mean = mean.otherwise(watched, where=is_stopped)
        values = {key: np.maximum(part - 1, 0) for key, part in mean.named(name).items()}
        return {**values, f"{name}_is_lower_bound": 1.0 * (is_bound | is_stopped)}


class Optimum:
    """The successes of the runs, and the time and work that they took."""

    def __init__(self, M: list[int], per_generation: list[int]) -> None:
        self._M, self._per_generation = np.array([M, per_generation], float)
        self._hits, self._arrivals = _Passage(len(M)), _Passage(len(M))
        self._work = EventTimes(len(M))

    def add(self, runs: Runs) -> None:
        """Add more runs."""
        hit = runs["first_hit"]
        later = np.fmin(hit, runs["last_generation"])
        # Work is counted in generations, of which the first can cost more than the others.
        self._work.add(later + self._M / self._per_generation, 1.0 - np.isnan(hit))
        self._hits.add(hit, runs)
        self._arrivals.add(runs["start"][..., -1], runs)

    def result(self, predicted: PredictedValues) -> Values:
        """Return the counts and means, beside their predictions."""
        work, stopped = self._work, self._hits.stopped
        runs, successes = work.runs, work.sums[1]
        arrival = self._arrivals.mean("mean_arrival")
        measured = np.where(arrival["mean_arrival_is_lower_bound"], np.nan, arrival["mean_arrival"])
        refined, in_range = predicted.refined_arrival()
        return {
            "successes": successes,
            "censored": runs - successes - stopped,
            "stopped": stopped,
            **proportion(successes, runs).named("success_rate"),
            **work.with_restarts().scaled(self._per_generation).named("expected_evaluations"),
            **self._hits.mean("mean_first_hit"),
            **arrival,
            **beside("mean_arrival", measured, paper=predicted.paper_arrival(), refined=refined),
            "refined_mean_arrival_in_range": in_range,
        }

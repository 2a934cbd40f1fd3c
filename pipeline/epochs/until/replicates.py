"""Choose how many replicates each point needs for a quantity of that point alone.

The numbers follow a two-stage rule: one round's limits set the size of the next, and a point can
only stop at a size that was fixed before its runs were seen. Stopping as soon as the limits look
narrow would favour samples that understate their scatter.
"""

import itertools
import math
from typing import Any

import numpy as np

from ...analysis.statistics.intervals import Z
from ...model import Point, Summary
from ...model.analysed import PointSummary
from ...model.base import check_together
from ...model.question import Candidates, MapTasks, Measured, NextRound, Question, Round
from .answerable import check_answerable
from .goal import Goal, coarsely, highest_with_value, margins

_FIRST_RUNS = 32
_RESERVE = 1.15
"""A round has this many times the runs that seem enough, so that few points need another."""
_MOST_GROWTH, _BLIND_GROWTH = 32, 4
"""The factors by which a round may multiply the runs, with limits to go by and without."""


class ReplicatesQuestion(Question):
    """Adds replicates at every point of the grid until its quantity is precise enough."""

    def __init__(self, model: Any, goal: Goal, candidates: Candidates) -> None:
        self._model, self._goal, self._candidates = model, goal, candidates
        self._analysis, grid = goal.declared(model)[0], candidates.grid
        self._cells = [dict(zip(grid, v, strict=True)) for v in itertools.product(*grid.values())]
        check_together(model, points := list(map(candidates.point, self._cells)))
        for point in points:
            check_answerable(model, goal, point)

    def summary(self, point: Point) -> Summary:
        """Return an empty summary of the quantity's group, without the slow predictions."""
        return PointSummary([self._analysis], point, self._candidates.record_every)

    def _margin(self, measured: Measured) -> float:
        path = f"{self._analysis.group}/{self._goal.quantity}"
        value, low, high = (np.asarray(measured.results[path + e]) for e in ("", "_low", "_high"))
        if not value.ndim:
            return float(margins(value, low, high))
        epoch = self._goal.epoch_at(self._candidates.point(measured.values))
        epoch = highest_with_value(value, high) if epoch is None else epoch
        return float(margins(value, low, high)[epoch]) if epoch >= 0 else math.inf

    def plan(self, measured: list[Measured], map_tasks: MapTasks) -> NextRound:
        """Return the points whose limits are too wide, each with the runs that should do."""
        known, most = {tuple(m.values.values()): m for m in measured}, self._candidates.replicates
        more: Round = []
        reached = []
        for values in self._cells:
            own = known.get(tuple(values.values()))
            runs, margin = (own.runs, self._margin(own)) if own else (0, math.inf)
            reached.append(margin)
            wanted = _wanted_runs(runs, margin / self._goal.margin)
            if min(wanted, rounded := coarsely(wanted, most)) > runs:
                more.append((values, rounded))
        return next_round(more, reached, self._goal)

    def expected(self) -> tuple[Round, Round]:
        """Guess that a run's value scatters by as much as its mean, as waits do; levels less."""
        scatter = 0.05 if self._goal.quantity == "level" else 1
        runs = max(_RESERVE * (Z * scatter / self._goal.margin) ** 2, 2 * _FIRST_RUNS)
        most = self._candidates.replicates
        return [(v, coarsely(runs, most)) for v in self._cells], [(v, most) for v in self._cells]


def _wanted_runs(runs: int, excess: float) -> float:
    """Return the size of the next round, after limits that are ``excess`` times too wide."""
    if runs < _FIRST_RUNS:
        return _FIRST_RUNS
    if excess <= 1:
        return max(runs, 2 * _FIRST_RUNS)  # the first round only sets the size of the second
    if math.isinf(excess):
        return _BLIND_GROWTH * runs
    growth = _RESERVE * excess**2
    # Few runs give cautious limits, so a large step is taken in two.
    growth = min(growth / 2, _MOST_GROWTH) if growth > 4 else growth
    return max(growth * runs, 2 * _FIRST_RUNS)


def next_round(more: Round, reached: list[float], goal: Goal) -> NextRound:
    """Return a round together with the margins that have been reached before it."""
    converged = sum(margin <= goal.margin for margin in reached)
    return NextRound(more, converged, len(reached), math.expm1(min(max(reached), 100)))

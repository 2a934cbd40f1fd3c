"""Find each error threshold of a sweep among its candidate values of q.

A *row* is all the points that differ only in q. Short runs, the *trials*, first find its threshold
roughly. They have a seed of their own and are not stored, so they enter no result. The rounds then
put their runs at two candidates, one on either side, and move them if the runs say so.
"""

import itertools
import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ....errors import InputError
from ...analysis.statistics.crossing import first_crossing
from ...analysis.statistics.intervals import Estimate, Floats, poisson_counts
from ...model import Constants, Point, Summary
from ...model.analysed import PointSummary
from ...model.question import Candidates, MapTasks, Measured, NextRound, Question, Round, Values
from ...model.runs import make_runs
from ..analyses.destabilization import Destabilization
from . import allocation
from .allocation import Evidence, HeightLine
from .answerable import check_answerable
from .goal import Goal, coarsely, highest_with_value, margins
from .replicates import next_round

_TRIAL_SEED = 0x73636F7574
_FEWEST_RUNS = 4
_MOST_POINTS = 12
"""A row gets runs at no more values of q than this."""
_SHORT_HORIZON = 300
_TIME = "destabilization/mean_time"


class Yield(NamedTuple):
    """How much steady time in the epoch the runs at one q gave, for a given length."""

    log_q: float
    generations: int
    exposure_per_run: float


class TrialResults(NamedTuple):
    """What the trials of one row found, and the individual-generations that they took."""

    epoch: int
    evidence: Evidence
    yields: list[Yield]
    work: float


class TrialJob(NamedTuple):
    """The job of making the trials of one row, which any worker can do."""

    model: Any
    candidates: Candidates
    row: Values
    axis: str
    values: list[float]
    epoch: int | None
    predicted: float

    def run(self) -> TrialResults:
        """Simulate until the threshold is roughly known."""
        simulation = _TrialRuns(self)
        evidence = allocation.locate_roughly(np.log(self.values), simulation.probe, self.predicted)
        return TrialResults(simulation.epoch, evidence, simulation.yields, simulation.work)


class _TrialRuns:
    def __init__(self, job: TrialJob) -> None:
        self.job, self.yields, self.work, self._started = job, [], 0.0, 0
        self._starts_there = self._point(0).get("start_epoch", -1) == job.epoch
        stop = {"stop": ("innovation", "loss")} if self._starts_there else {}
        self._model = job.model.model_copy(update={"class_shares": False, **stop})
        self.epoch, self._easiest = job.epoch or 0, 0
        if not self._starts_there:
            self._survey()

    yields: list[Yield]

    def _point(self, place: int) -> Point:
        job = self.job
        return job.candidates.point(job.row | {job.axis: job.values[place]})

    def _survey(self) -> None:
        """Find the epoch if none is given, and the q at which runs spend the most time in it."""
        places = np.unique(np.linspace(0, len(self.job.values) - 1, 7).round().astype(int))
        exposures = np.array([self._simulate(place, _FEWEST_RUNS)[0] for place in places])
        if self.job.epoch is None:
            self.epoch = int(np.flatnonzero(exposures.any(axis=0)).max(initial=0))
        self._easiest = int(places[exposures[:, self.epoch].argmax()])

    def _constants(self, point: Point) -> Constants:
        classes, model = len(self._model.class_fitness(point)), self._model
        if self._starts_there and self.epoch == classes - 1 and model.horizon >= _SHORT_HORIZON:
            # No pilot: nothing is above this epoch, and the few unsettled generations hardly count.
            return {"quorum": [1] * classes, "settled": [model.population_size(point)] * classes}
        return model.constants(point)  # type: ignore[no-any-return]

    def _length(self, point: Point) -> int:
        longest = self.job.candidates.generations(point)
        return min(longest, math.ceil(self._model.horizon)) if self._starts_there else longest

    def _simulate(self, place: int, runs: int) -> tuple[Floats, Floats]:
        """Return the steady exposure and losses of some fresh runs, for each epoch."""
        model, point = self._model, self._point(place)
        numbers, length = self._started + np.arange(runs), self._length(point)
        seed = self.job.candidates.seed ^ _TRIAL_SEED
        results = make_runs(model, point, self._constants(point), seed, numbers, length)
        self._started += runs
        self.work += float((results["last_generation"] + 1).sum()) * model.population_size(point)
        exposure, losses = (results[name].sum(0) for name in ("steady_exposure", "steady_losses"))
        return exposure / model.horizon, losses

    def probe(self, place: int, enough_exposure: float, enough_losses: int) -> tuple[float, float]:
        """Simulate at one candidate until either is enough, or it is clear that neither comes."""
        length = self._length(self._point(place))
        fewest = enough_exposure * self._model.horizon / max(length, 1)
        exposure, losses, runs, most = 0.0, 0.0, 0, 4 * enough_losses + 20 * fewest
        while exposure < enough_exposure and losses < enough_losses and runs < most:
            # No more than should end the probe, if they go like the runs so far.
            done = max(exposure / enough_exposure, losses / enough_losses)
            count = max(math.ceil(min(runs * (1 - done) / max(done, 0.25), most - runs)), 2)
            more = self._simulate(place, count)
            exposure, losses = exposure + more[0][self.epoch], losses + more[1][self.epoch]
            runs += count
        self.yields.append(Yield(math.log(self.job.values[place]), length, exposure / runs))
        if not exposure and place < self._easiest:  # too little mutation to get there in time
            return enough_exposure, 0
        return float(exposure), float(losses)


class ThresholdQuestion(Question):
    """Chooses values of q and their replicates until each row's threshold is precise enough."""

    def __init__(self, model: Any, goal: Goal, candidates: Candidates) -> None:
        self._model, self.goal, self._candidates = model, goal, candidates
        grid, forms = candidates.grid, model.mutation_forms
        self._axis = next((name for name in forms if name in grid), forms[0])
        self._values = [value for value in grid.get(self._axis, ()) if value > 0]
        if len(self._values) < 2:
            raise InputError(
                f"[until] looks for critical_q among the grid's values of {self._axis}, so give "
                'many: for example { from = 1e-4, to = 0.1, count = 400, scale = "log" }.'
            )
        others = {name: values for name, values in grid.items() if name != self._axis}
        cells = itertools.product(*others.values())
        self.rows = [dict(zip(others, cell, strict=True)) for cell in cells]
        for row, place in itertools.product(self.rows, (0, -1)):
            check_answerable(model, goal, self._point(row, place))
        self.trials: dict[int, TrialResults] = {}
        """By the number of the row. Trials depend on the sweep alone, so they are run once."""
        self.measured: list[list[Measured]] = []
        """The points of each row that had runs at the last `plan`, by rising q."""

    def _at(self, row: Values, place: int) -> Values:
        values = row | {self._axis: self._values[place]}
        return {name: values[name] for name in self._candidates.grid}

    def _point(self, row: Values, place: int) -> Point:
        return self._candidates.point(self._at(row, place))

    def summary(self, point: Point) -> Summary:
        """Return an empty summary of the times to loss."""
        return PointSummary([Destabilization(self._model)], point, self._candidates.record_every)

    @cached_property
    def _predicted(self) -> Floats:
        """The logarithm of each row's predicted threshold on the grid's axis, or NaN."""
        model, points = self._model, [self._point(row, 0) for row in self.rows]
        each = [model.predictions(point) for point in points]
        paper, refined, _ = type(each[0]).thresholds(each, model.horizon)
        found = np.full(len(points), np.nan)
        for row, point in enumerate(points):
            if (epoch := self.goal.epoch_at(point)) is not None:
                unit = point[self._axis] / point[model.mutation_axis]
                found[row] = unit * np.nan_to_num(refined[row, epoch], nan=paper[row, epoch])
        return np.log(np.where(found > 0, found, np.nan))

    def _run_trials(self, numbers: list[int], map_tasks: MapTasks) -> None:
        new = [number for number in numbers if number not in self.trials]
        new.sort(key=lambda n: -self._model.population_size(self._point(self.rows[n], 0)))
        jobs = [
            TrialJob(
                self._model,
                self._candidates,
                self.rows[number],
                self._axis,
                self._values,
                self.goal.epoch_at(self._point(self.rows[number], 0)),
                float(self._predicted[number]),
            )
            for number in new
        ]
        self.trials |= zip(new, map_tasks(TrialJob.run, jobs), strict=True)

    def _times(self, measured: list[Measured]) -> tuple[Floats, Estimate]:
        """Return a row's stored values of q, and its times to loss over (epoch, q)."""
        times = ([m.results[_TIME + end] for m in measured] for end in ("", "_low", "_high"))
        values = np.array([m.values[self._axis] for m in measured], float)
        return values, Estimate(*(np.array(part).T for part in times))

    def estimate(self, row: Values, measured: list[Measured]) -> tuple[Floats, int | None]:
        """Return the threshold and limits that a row's runs give, and its epoch if it is known."""
        epoch = self.goal.epoch_at(self._point(row, 0))
        if not measured:
            return np.full(3, np.nan), epoch
        values, times = self._times(measured)
        if epoch is not None:
            times = Estimate(*(part[epoch : epoch + 1] for part in times))
        found = first_crossing(values, times, self._model.horizon).position
        place = 0 if epoch is not None else int(highest_with_value(found.value, found.high))
        if place < 0:
            return np.full(3, np.nan), None
        return np.array(found)[:, place], place if epoch is None else epoch

    def plan(self, measured: list[Measured], map_tasks: MapTasks) -> NextRound:
        """Return, for each row whose limits are too wide, the candidates that need more runs."""
        by_row: dict[tuple[Any, ...], list[Measured]] = {tuple(r.values()): [] for r in self.rows}
        for one in sorted(measured, key=lambda m: m.values[self._axis]):
            if one.values[self._axis] > 0:
                by_row.get(tuple(one.values[name] for name in self.rows[0]), []).append(one)
        stored = self.measured = list(by_row.values())
        estimates = map(self.estimate, self.rows, stored)
        reached = [(float(margins(*found)), epoch) for found, epoch in estimates]
        unfinished = [n for n, (margin, _) in enumerate(reached) if margin > self.goal.margin]
        self._run_trials(unfinished, map_tasks)
        more = [pair for n in unfinished for pair in self._more(n, stored[n], *reached[n])]
        return next_round(more, [margin for margin, _ in reached], self.goal)

    def _more(
        self, number: int, measured: list[Measured], margin: float, epoch: int | None
    ) -> Round:
        row, trials, horizon = self.rows[number], self.trials[number], self._model.horizon
        evidence, yields, stored = trials.evidence, list(trials.yields), Evidence.of([])
        epoch = trials.epoch if epoch is None else epoch
        if epoch != trials.epoch:
            evidence, yields = Evidence.of([]), []
        length = self._candidates.generations(self._point(row, 0))
        if measured:
            values, times = self._times(measured)
            exposure, losses = np.nan_to_num(poisson_counts(Estimate(*(t[epoch] for t in times))))
            stored = Evidence(np.log(values), exposure / horizon, losses)
            of_runs = stored.exposure / [one.runs for one in measured]
            yields = [*map(Yield, stored.log_q, [length] * len(values), of_runs), *yields]
        candidates = np.log(self._values)
        line, exposures = allocation.allocate(
            candidates, evidence, stored, self.goal.margin, margin
        )
        have, more = {one.values[self._axis]: one.runs for one in measured}, []
        for place, wanted in exposures.items():
            runs = have.get(self._values[place], 0)
            per_run = _exposure_per_run(candidates[place], length / horizon, line, yields, horizon)
            needed = max(wanted / per_run if per_run else 0, _FEWEST_RUNS)
            # Little exposure for each run is a poor guide, so the runs grow by steps.
            needed = min(needed, max(16 * runs, 20 * wanted * horizon / max(length, 1), 4096))
            count = coarsely(needed, self._candidates.replicates)
            if needed > runs and count > runs and (runs or len(have) < _MOST_POINTS):
                more.append((self._at(row, place), count))
        return more

    def expected(self) -> tuple[Round, Round]:
        """Guess at two values of q for each row, with a slope that grows as the root of M."""
        candidates, likely, most = np.log(self._values), [], []
        for row, predicted in zip(self.rows, self._predicted, strict=True):
            point = self._point(row, 0)
            slope = max(math.sqrt(self._model.population_size(point)) / 2.5, 1)
            line = HeightLine(np.nan_to_num(predicted, nan=np.median(candidates)), slope)
            share = min(self._candidates.generations(point) / self._model.horizon, 1e3)
            share = min(share, 1) if "loss" in self._model.stop else share
            runs = 0.7 * allocation.needed_losses(slope, self.goal.margin) / max(share, 1e-3)
            nearest = np.argsort(np.abs(candidates - line.threshold), kind="stable").tolist()
            limit = self._candidates.replicates
            likely += [(self._at(row, place), coarsely(runs, limit)) for place in nearest[:2]]
            most += [(self._at(row, place), limit) for place in nearest[:_MOST_POINTS]]
        return likely, most


def _exposure_per_run(
    log_q: float, length: float, line: HeightLine, yields: list[Yield], horizon: float
) -> float:
    """Return the exposure of one run of a length in horizons, going by the nearest that ran."""

    def until_lost(log_q: float, length: float) -> float:
        time = math.exp(line.height(log_q))
        return -time * math.expm1(-length / time)

    nearest = min(yields, key=lambda one: abs(one.log_q - log_q), default=None)
    if nearest is None or not nearest.generations:
        return 0.0
    scale = until_lost(log_q, length) / until_lost(nearest.log_q, nearest.generations / horizon)
    return min(nearest.exposure_per_run * scale, length)

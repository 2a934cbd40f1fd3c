"""Short runs at a few points of a sweep, which show how long its runs are and what they cost."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim.batch import Arrays
from ..compiling import working_seconds
from ..model import Constants, Point
from ..model.runs import RunGroup, blank_traces
from ..model.variables import LAST_GENERATION
from ..store.grid import Grid
from ..sweeps.sweep import Sweep

_MOST_POINTS = 12
_TRACE_VALUES = 2**20
_LONGEST_OVER_MEAN = 4


class Trial(NamedTuple):
    """What the first runs of one point did."""

    runs: int
    ended: int
    """How many have their true length. If no rule stopped any, none counts as ended."""
    generations: int
    """Of all runs together."""
    slowness: float
    """Their time over that which the model expects."""
    values: Arrays
    """Every variable, but of long traces only the beginning."""

    @property
    def mean_length(self) -> float:
        """Return the estimated mean length under a stop rule, or infinity if it never acted."""
        return self.generations / self.ended if self.ended else math.inf


def trial(
    sweep: Sweep, point: Point, constants: Constants, seconds: float, most_runs: int
) -> Trial:
    """Make a point's first runs, as many and as long as the model expects to take ``seconds``."""
    cost = sweep.model.cost(point)
    budget = int(seconds / cost.seconds_per_generation)
    first = _first_runs(sweep, point, constants, 1, budget)
    each = cost.seconds_to_start + cost.seconds_per_generation * (first.generations + 1)
    if (runs := min(int(seconds / each), most_runs)) < 2:
        return first
    return _first_runs(
        sweep, point, constants, runs, min(budget, budget * _LONGEST_OVER_MEAN // runs)
    )


def _first_runs(sweep: Sweep, point: Point, constants: Constants, runs: int, most: int) -> Trial:
    model, limit = sweep.model, sweep.generations_at(point)
    length, width = min(limit, most), sum(v.size for v in blank_traces(model, point, 1, 1).values())
    window = 1 + _TRACE_VALUES // (runs * width + 1)
    group = RunGroup(
        model, point, constants, sweep.seed, np.arange(runs), length, sweep.record_every
    )
    began, traces = working_seconds(), group.advance(window)
    while not group.has_ended:
        group.advance(window)
    seconds, values = working_seconds() - began, traces | group.results()
    stopped = int(np.count_nonzero(values[LAST_GENERATION.name] < length))
    ended = runs if stopped and length == limit else stopped
    generations, cost = int(values[LAST_GENERATION.name].sum()), model.cost(point)
    expected = runs * cost.seconds_to_start + generations * cost.seconds_per_generation
    return Trial(runs, ended, generations, (seconds + 1e-3) / (expected + 1e-3), values)


def at_every_point(
    sweep: Sweep, measure: Callable[[int], Any], most_seconds: float = math.inf
) -> NDArray[np.float64]:
    """Measure a few points, by their numbers, and give every point the result of the nearest.

    They are chosen by turns in proportion to their cost and at random, as long as time allows.
    """
    costs = [cost.seconds_per_generation + 1e-12 for cost in sweep.costs]
    draws = np.random.default_rng(0).exponential(size=(2, len(costs)))
    orders = np.argsort([draws[0] / costs, draws[1]])[:, :_MOST_POINTS]
    found, began = dict[int, Any](), working_seconds()
    for number in [*dict.fromkeys(orders.T.ravel().tolist())][:_MOST_POINTS]:
        found[number] = measure(number)
        if working_seconds() - began > most_seconds:
            break
    grid = Grid(list(sweep.grid), sweep.points)
    places = np.array([grid.places[dim] / len(grid.values[dim]) for dim in grid.dims]).T
    distances = [np.square(places - places[number]).sum(axis=1) for number in found]
    return np.asarray(np.array([*found.values()], float)[np.argmin(distances, axis=0)])


def mean_lengths(sweep: Sweep, seconds: float, most_runs: int) -> NDArray[np.float64]:
    """Return `Trial.mean_length` for every point, from trials of about ``seconds`` each."""

    def measure(number: int) -> float:
        point = sweep.points[number]
        if sweep.costs[number].seconds_to_start > 5 * seconds:
            return math.inf
        return trial(sweep, point, sweep.model.constants(point), seconds, most_runs).mean_length

    return at_every_point(sweep, measure)

"""A model whose author gives a start, a step and what to observe."""

import re
import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from dask.sizeof import sizeof
from numpy.random import Generator
from numpy.typing import NDArray

from ...errors import InputError
from ...sim.batch import Batch, Cost
from ...sim.random.streams import stream_key
from ...sim.stepping import SteppedRuns
from ..axes import parameters_of
from ..model import Analyses, Constants, Model, Point, Variable
from ..model.sources import sources
from ..spelling import point_text, short_repr

_TIMED_GENERATIONS = 3
_REPEATED_SECONDS, _MOST_REPEATED = 0.02, 200
_RESERVED = re.compile(r"runs|samples|replicate|generations?|last_generation|.*_low|.*_high")
_costs: dict[tuple[type, str], Cost] = {}


class StepModel(Model):
    """A GA that is given by `start`, `step` and `observe`.

    A subclass also sets ``name``, ``axes`` and ``observed``. Its fields are settings of the sweep.
    A run's *state* is whatever `start` returns, such as an array of genomes. All randomness must
    come from ``rng``, whose stream depends on the seed, the point and the replicate alone.
    """

    stream_version: ClassVar[int] = 1
    analyses: ClassVar[Analyses] = (f"{__package__}.means:Means",)
    observed: ClassVar[Mapping[str, str]] = {}
    """The name and the meaning of each number that `observe` returns."""

    @abstractmethod
    def start(self, point: Point, rng: Generator) -> Any:
        """Return the state in generation 0."""

    @abstractmethod
    def step(self, state: Any, point: Point, rng: Generator) -> Any:
        """Return the state one generation later. It may be the same object, changed."""

    def observe(self, state: Any, point: Point) -> Mapping[str, float]:
        """Return the value of each name in ``observed``. NaN stands for one that is undefined."""
        return {}

    def model_post_init(self, context: Any) -> None:
        """Refuse names of observations that a store cannot hold."""
        if not (isinstance(self.observed, Mapping) and self.run_variables()):
            raise self._fault('observed must name what to record, as in {"share": "its meaning"}')
        names = [*(v.name for v in self.run_variables()), *(axis.name for axis in self.axes)]
        names += [dimension.name for dimension in self.dimensions()]
        for name in self.observed:
            if not (isinstance(name, str) and name.isidentifier()):
                raise self._fault(f"observed has {short_repr(name)}; use letters, digits and _")
            if _RESERVED.fullmatch(name) or names.count(name) > 1:
                raise self._fault(f"observed has {name}, but that name is taken. Choose another")

    def run_variables(self) -> tuple[Variable, ...]:
        """Return a trace for each observation."""
        return tuple(
            Variable("traces", name, ("generation",), str(meaning))
            for name, meaning in self.observed.items()
        )

    def cost(self, point: Point) -> Cost:
        """Return the cost of one run, by timing a few generations once."""
        if (key := (type(self), f"{self!r} {point}")) not in _costs or not self._tried:
            states, seconds = self._states(point, 0, 0), []
            for _ in range(1 + _TIMED_GENERATIONS):
                began = time.perf_counter()
                self._look_at(state := next(states), point)
                seconds.append(time.perf_counter() - began + 1e-6)
            cost = Cost(min(seconds[1:]), seconds[0], 2 * sizeof(state))
            # A sweep's first point is tried for longer, since draws can be rare.
            longer = min(int(_REPEATED_SECONDS / cost.seconds_per_generation), _MOST_REPEATED)
            self._check_repeats(point, _TIMED_GENERATIONS + (0 if self._tried else longer))
            _costs[key], self._tried[:] = cost, [point]
        return _costs[key]

    def batch(
        self, point: Point, constants: Constants, seed: int, replicates: NDArray[np.int64]
    ) -> Batch:
        """Return these runs, before their generation 0."""
        return self._stepped_runs(point, seed, replicates)

    def _stepped_runs(self, point: Point, seed: int, replicates: NDArray[np.int64]) -> SteppedRuns:
        states, observe = partial(self._states, point, seed), partial(self._observed, point=point)
        return SteppedRuns(replicates, self.cost(point), states, observe)

    def _states(self, point: Point, seed: int, replicate: int) -> Iterator[Any]:
        values = {
            axis.name: axis.kind(point[axis.name]) for axis in parameters_of(self.axes, point)
        }
        key = stream_key("steps", int(seed), sorted(values.items()))
        rng, own = np.random.default_rng([*key.tolist(), replicate]), dict(point)
        method, state = "start", self.start(own, rng)
        while state is not None:
            yield state
            method, state = "step", self.step(state, own, rng)
        raise self._fault(f"{method} returned None, but it must return the state", point)

    @cached_property
    def _tried(self) -> list[Point]:
        """Return the point that this instance tried last, once it has tried any."""
        return []

    def _check_repeats(self, point: Point, generations: int) -> None:
        """Refuse a model if two runs from one seed, made side by side, are not the same."""
        runs = [
            (repr(self._look_at(state, point)) for state in self._states(point, 0, 0))
            for _ in range(2)
        ]
        for generation in range(1 + generations):
            try:
                first, second = map(next, runs)
            except Exception:  # the model need not work for longer than its sweep's runs
                return
            if first != second:
                sources(self, {})  # which can often name the line
                raise self._fault(
                    f"two runs from one seed differ in generation {generation}. Draw every random "
                    "number from rng, and keep all that a run changes in its state",
                    point,
                )

    def _look_at(self, state: Any, point: Point) -> list[Any]:
        """Return all that is recorded of a state, and so raise any fault in it."""
        return [float(value) for value in self._observed(state, point).values()]

    def _observed(self, state: Any, point: Point) -> Mapping[str, float]:
        values = self.observe(state, point)
        if not isinstance(values, Mapping) or values.keys() != self.observed.keys():
            raise self._fault(
                f"observe returned {short_repr(values)}, but it must return a dict with the keys "
                f"of observed, {list(self.observed)}",
                point,
            )
        for name, value in values.items():
            if not isinstance(value, Real | np.bool_) or value in (np.inf, -np.inf):
                problem = f"observe gave {name} = {short_repr(value)}"
                raise self._fault(f"{problem}, but each value must be one number, or NaN", point)
        return values

    def _fault(self, problem: str, point: Point | None = None) -> InputError:
        where = f", at {point_text(point)}" if point else ""
        return InputError(f"in the model {self.name}{where}: {problem}.")

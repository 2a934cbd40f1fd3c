"""A model whose author also counts the individuals by fitness class, and so gets the epochs."""

from abc import abstractmethod
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...sim.batch import Batch, Cost
from ...sim.epochs.counted import CountedRuns
from ..epochs.model import EpochModel
from ..model import Constants, Point, Variable
from ..spelling import short_repr
from .model import StepModel

MAX_CLASSES = 8192
MAX_M = 10**11
_MAX_FITNESS = float(np.finfo(np.float32).max)


class CountModel(EpochModel, StepModel):
    """A GA with epochs that is given by `class_fitness`, `start`, `step` and `count`.

    A subclass also sets ``name`` and ``axes``; `StepModel` and `EpochModel` say more. Anything in
    ``observed`` is stored among the traces.
    """

    @abstractmethod
    def count(self, state: Any, point: Point) -> ArrayLike:
        """Return the number of individuals in each class. Zeros at the end may be left out."""

    def run_variables(self) -> tuple[Variable, ...]:
        """Return the variables of the epochs, and a trace for each observation."""
        return (*EpochModel.run_variables(self), *StepModel.run_variables(self))

    def sizes(self, point: Point) -> dict[str, int]:
        """Check the classes and the population size, and return the sizes of the dimensions."""
        fitness = np.asarray(given := self.class_fitness(point))
        if not (
            fitness.dtype.kind in "iuf"
            and fitness.ndim == 1
            and 2 <= len(fitness) <= MAX_CLASSES
            and (np.abs(fitness) <= _MAX_FITNESS).all()
            and (fitness[1:] > fitness[:-1]).all()
        ):
            raise self._fault(
                f"class_fitness returned {short_repr(given)}, but it must list 2 to "
                f"{MAX_CLASSES:,} numbers within ±{_MAX_FITNESS:.0e}, each above the one before",
                point,
            )
        if not 1 <= (M := self.population_size(point)) <= MAX_M:
            raise self._fault(f"the population size is {M}, not 1 to {MAX_M:,}", point)
        return dict(super().sizes(point))

    def population_size(self, point: Point) -> int:
        """Return the value of the axis M. A model without one overrides this."""
        if "M" not in point:
            raise self._fault("there is no axis M. Add one, or define population_size(point)")
        return super().population_size(point)

    def cost(self, point: Point) -> Cost:
        """Return the cost of one run, by timing a few generations once."""
        self.sizes(point)
        return super().cost(point)

    def batch(
        self, point: Point, constants: Constants, seed: int, replicates: NDArray[np.int64]
    ) -> Batch:
        """Return these runs with their epochs, before their generation 0."""
        runs = self._stepped_runs(point, seed, replicates)
        fitness, M = self.class_fitness(point), self.population_size(point)
        return CountedRuns(
            runs,
            partial(self._counted, point=point, classes=len(fitness), M=M),
            self.observed,
            fitness=fitness,
            M=M,
            quorum=constants["quorum"],
            settled=constants["settled"],
            stop=self.stop,
            from_above="start_epoch" in point,
        )

    def _look_at(self, state: Any, point: Point) -> list[Any]:
        classes, M = len(self.class_fitness(point)), self.population_size(point)
        return [*super()._look_at(state, point), *self._counted(state, point, classes, M).tolist()]

    def _counted(self, state: Any, point: Point, classes: int, M: int) -> NDArray[np.int64]:
        counts = np.asarray(given := self.count(state, point))
        if counts.dtype.kind not in "iu" or counts.ndim != 1:
            problem = "it must return a list of integers, such as np.bincount(classes)"
        elif len(counts) > classes:
            problem = f"that is {len(counts):,} counts, and class_fitness has {classes:,} classes"
        elif counts.sum() != M or counts.min() < 0:
            problem = f"counts must be 0 or more, and sum to the population size, {M:,}"
        else:
            return counts
        raise self._fault(f"count returned {short_repr(given)}, but {problem}", point)

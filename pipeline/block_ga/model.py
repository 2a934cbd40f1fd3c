"""The model of the Royal Road GA, and of the other GAs on strings of blocks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PrivateAttr, field_validator

from ...sim.batch import Batch, Cost
from ...sim.block_ga.general.founders import reachable_classes
from ...sim.block_ga.landscapes import ROYAL_ROAD, STAIRCASE
from ...sim.block_ga.setting import Setting
from ...sim.block_ga.simulator import STREAM_VERSION
from ..axes import Axis, Value
from ..epochs import recorded
from ..epochs.description import stopping
from ..epochs.model import EpochModel
from ..errors import InputError
from ..formula import about_time
from ..model import Constants, Description, Dimension, Observer, Point, Variable
from ..spelling import match_name
from ..sweeps.names import is_taken
from . import axes
from .description import algorithm
from .family import Family, as_input_error, check_crossover, why_unused
from .fitness import Fitness, names_in, read_fitness
from .population import PopulationObserver
from .simulators import SIMULATORS, check_simulator, faster_on_counts
from .top_shares import find_paper_shares, follows_paper, top_shares

if TYPE_CHECKING:
    from .predictions.applicable import BlockPredictions

_SCORE = Dimension("score", "score of the landscape")
_SCORE_FITNESS = Variable("epochs", "score_fitness", ("score",), "fitness", recorded.FITNESS)


class RoyalRoadModel(EpochModel):
    """A GA on strings of N blocks of K bits."""

    name: ClassVar[str] = "royal-road"
    stream_version: ClassVar[int] = STREAM_VERSION
    axes: ClassVar[tuple[Axis, ...]] = axes.AXES
    rare_loss_advice: ClassVar[str] = "epochal.loss_time estimates times too long to wait for."

    simulator: str = "bits"
    fitness: Fitness | None = None

    _family: Family = PrivateAttr()
    _score_counts: str = PrivateAttr("blocks")

    def model_post_init(self, context: Any) -> None:
        """Take in the landscapes that are registered now, so that they travel with the model."""
        self._family = Family(self.fitness)
        if taken := [name for name in self._family.free_names if is_taken(name, self)]:
            raise InputError(
                about_time("fitness", taken[0])
                or f"fitness uses the name {taken[0]}, which already means something else in "
                "sweeps or their results. A formula can use n, N, K, L, M, q, qL and crossover; "
                "give any other parameter a new name, such as s."
            )

    @field_validator("fitness", mode="before")
    @classmethod
    def _checked_fitness(cls, given: object) -> Fitness | None:
        return read_fitness(given)

    @field_validator("simulator", mode="before")
    @classmethod
    def _known_simulator(cls, given: object) -> str:
        return match_name(given, SIMULATORS, "simulator")

    @property
    def family(self) -> Family:
        """Return the GAs that have this model's fitness."""
        return self._family

    @property
    def fitness_counts(self) -> str:
        """Return the unit of the score, if fitness is the score itself."""
        is_score = self.fitness is None or self.fitness == tuple(range(len(self.fitness)))
        return self._score_counts if is_score else ""

    @property
    def problem_axes(self) -> tuple[str, ...]:
        """Return the parameters of the landscape and of fitness."""
        return ("N", "K", "landscape", *self._family.free_names)

    def grid_axes(self) -> tuple[Axis, ...]:
        """Return the axes, with the registered landscapes and the free names of fitness."""
        return self._family.axes

    def derive(self, values: Mapping[str, Any]) -> Point:
        """Return some values, with those of N, L, q and qL that follow from them."""
        return axes.derive(values)

    def read_grid(self, table: Mapping[str, Any]) -> dict[str, list[Any]]:
        """Return the grid, with a formula's free names and without options at their defaults."""
        return self._family.read_grid(table)

    def why_unused(self, name: str, given: Mapping[str, list[Any]]) -> str:
        """Return why no point can use an option, with these keys and their values, or else ""."""
        return why_unused(name, given)

    def check_points(self, points: list[Point]) -> None:
        """Refuse a start that means several scores, unless the question is of the epoch alone."""
        if self.until is None or self.until.quantity != "critical_q":
            self._family.check_starts(points)

    def on_grid(self, grid: Mapping[str, list[Any]]) -> Self:
        """Return the model with the score's unit, since not every landscape counts blocks."""
        model, in_blocks = self.model_copy(), {ROYAL_ROAD.name, STAIRCASE.name}
        model._score_counts = (
            "blocks" if in_blocks.issuperset(grid.get("landscape", ())) else "score"
        )
        return model

    def parameters(self, point: Point) -> list[Axis]:
        """Return the axes and derived parameters that a point has."""
        own = [axis for axis in self._family.axes if axis.name in point]
        return [*own, axes.TOP] if "landscape" in point else own

    def implied(self, name: str, point: Point) -> Value | None:
        """Return the value that an option has at a point of a grid that leaves it out."""
        if name == "parents":  # under the other rules, any string can breed
            setting = self._family.setting(point)
            return int(setting.strength if setting.selection == "truncation" else setting.M)
        return axes.default_of(name, point)

    def sources(self, grid: Mapping[str, list[Any]]) -> dict[str, str]:
        """Return what identifies each of the user's landscapes in a grid."""
        return super().sources(grid) | self._family.sources(grid)

    def setting(self, point: Point, constants: Constants | None = None) -> Setting:
        """Return the GA of a point, ready to run, with the fitness that its constants hold."""
        return self._family.runnable_setting(point, (constants or {}).get(_SCORE_FITNESS.name))

    def class_fitness(self, point: Point) -> NDArray[np.float64]:
        """Return the distinct values of fitness over all scores."""
        return self._family.setting(point).class_fitness

    def keeps_best(self, point: Point) -> bool:
        """Return whether there is an elite."""
        return bool(point.get("elite"))

    def reachable(self, point: Point) -> NDArray[np.bool_]:
        """Return which classes the landscape has, and mutation can reach from the start."""
        return reachable_classes(self._family.setting(point))

    def evaluations_per_generation(self, point: Point) -> int:
        """Return the number of children, since the elite is not evaluated again."""
        return self._family.setting(point).children

    def point(self, values: Mapping[str, Any]) -> Point:
        """Check that the simulator can run a combination of values, and complete it."""
        point = self._family.point(values)
        setting = self.setting(point)
        check_simulator(self.simulator, setting, partial(self._family.differences, point))
        check_crossover(setting)
        return point

    def constant_variables(self) -> tuple[Variable, ...]:
        """Return the counts of the epoch rule, and the table of fitness unless it is the score."""
        table = [_SCORE_FITNESS] if self.fitness else []
        return (*super().constant_variables(), *table)

    def run_variables(self) -> tuple[Variable, ...]:
        """Return the recorded variables, some in double precision.

        A formula's values need its range, and the mean of a huge population needs its digits.
        """
        wide = [] if self.fitness_counts else [recorded.MEAN_FITNESS, recorded.BEST_FITNESS]
        wide += [recorded.MEAN_FITNESS] if self.simulator == "counts" else []
        names = {variable.name for variable in wide}
        variables = super().run_variables()
        return tuple(replace(v, dtype="float64") if v.name in names else v for v in variables)

    def dimensions(self) -> tuple[Dimension, ...]:
        """Return the dimensions of the epochs, and that of the table of fitness."""
        return (*super().dimensions(), _SCORE)

    def sizes(self, point: Point) -> Mapping[str, int]:
        """Return the sizes of the dimensions at a point."""
        if self.fitness is None:
            return super().sizes(point)
        return {**super().sizes(point), _SCORE.name: self._family.setting(point).top + 1}

    def constants(self, point: Point) -> Constants:
        """Return the counts of the epoch rule, and the table of fitness unless it is the score."""
        fitness = self._family.setting(point).fitness
        return ({_SCORE_FITNESS.name: list(fitness)} if fitness else {}) | super().constants(point)

    def constants_of(self, points: list[Point]) -> list[Constants]:
        """Return the constants of several points, with the paper's shares found together."""
        find_paper_shares(map(self._family.setting, points))
        return super().constants_of(points)

    def top_shares(self, point: Point) -> NDArray[np.float64]:
        """Return the top class's share in each epoch, by the paper or else by a pilot."""
        with as_input_error():
            return top_shares(self.setting(point), on_counts=self.simulator == "counts")

    def cost(self, point: Point) -> Cost:
        """Return the rough cost of one run."""
        return SIMULATORS[self.simulator].estimate(self._family.setting(point))

    def batch(
        self, point: Point, constants: Constants, seed: int, replicates: NDArray[np.int64]
    ) -> Batch:
        """Return these runs, before their generation 0."""
        return SIMULATORS[self.simulator](
            self.setting(point, constants),
            replicates,
            seed=seed,
            stop=self.stop,
            quorum=constants["quorum"],
            settled=constants["settled"],
        )

    def observer(self, point: Point, generations: int, snapshots: list[int]) -> Observer:
        """Return what follows the blocks and the diversity of a replayed population."""
        if self.simulator != "bits":
            raise InputError(
                f'simulator = "{self.simulator}" keeps no genomes, so it cannot show its '
                'population. That needs simulator = "bits".'
            )
        return PopulationObserver(point, generations, snapshots)

    # The theory is imported on use, since `simulate` does not need it.

    def predictions(self, point: Point) -> "BlockPredictions":
        """Return the predictions of the paper and of the refined theory, where they apply."""
        from .predictions.applicable import BlockPredictions

        follows_q = "q_back" in point or not {"q", "qL"}.isdisjoint(names_in(self.fitness))
        return BlockPredictions(self._family.setting(point), self.simulator, follows_q=follows_q)

    def theory_variables(self) -> Mapping[str, tuple[str, str]]:
        """Return the long name and units of each variable of `epochal.predict`."""
        from .predictions.variables import PREDICTED, REFINED

        return PREDICTED | REFINED

    def describe(self, points: list[Point]) -> Description:
        """Return the members of the family at these points, and how their epochs are measured."""
        text = algorithm(points, self.fitness, self.simulator) + stopping(self.stop)
        return super().describe(points)._replace(algorithm=text)

    def shares_source(self, points: list[Point]) -> str:
        """Return the words for where `top_shares` come from: the paper, a pilot, or both."""
        by_paper = {follows_paper(self._family.setting(point)) for point in points}
        paper, pilot = "by their equation 6.5", super().shares_source(points)
        if len(by_paper) > 1:
            return f"{paper} for the Royal Road GA without crossover, and otherwise {pilot}"
        return paper if by_paper.pop() else pilot

    def advice(self, points: list[Point], generations: int) -> Iterator[str]:
        """Yield warnings that runs will be censored, and that counts would be much faster."""
        from .advice import censoring_warnings

        yield from censoring_warnings(
            points, generations, self.stop, self.horizon, self.predictions
        )
        yield from self.faster_ways(points, generations)

    def faster_ways(self, points: list[Point], generations: int) -> Iterator[str]:
        """Yield advice to use counts of genotypes, where they would be much faster than bits."""
        if self.simulator == "bits":
            yield from faster_on_counts(points, self._family.setting, generations)

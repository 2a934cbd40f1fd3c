"""The model of the Royal Road GA, and of the other GAs on strings of blocks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from ...errors import InputError
from ...sim.batch import Batch, Cost
from ...sim.block_ga.general.founders import reachable_classes
from ...sim.block_ga.landscapes import ROYAL_ROAD, STAIRCASE
from ...sim.block_ga.setting import Setting
from ...sim.block_ga.simulator import STREAM_VERSION
from ..axes import Axis
from ..epochs import recorded
from ..epochs.description import stopping
from ..epochs.model import EpochModel
from ..formula import about_time
from ..model import Constants, Description, Dimension, Point, Variable
from ..spelling import format_value, in_words
from ..sweeps.names import is_taken
from . import sizes
from .axes import AXES
from .family import Family, free_names
from .fitness import Fitness, names_in, read_fitness
from .population import PopulationObserver
from .simulators import SENTENCES, SIMULATORS, check_setting, faster_on_counts, read_simulator
from .top_shares import follows_paper, top_shares

if TYPE_CHECKING:
    from .predictions.applicable import BlockPredictions

_SCORE = Dimension("score", "score of the landscape")
_SCORE_FITNESS = Variable("epochs", "score_fitness", ("score",), "fitness", recorded.FITNESS)


class _Axes:
    """Gives `AXES` for the class, and the axes of its own family for each model."""

    def __get__(self, model: "RoyalRoadModel | None", owner: type) -> tuple[Axis, ...]:
        return AXES if model is None else model.family.axes


class RoyalRoadModel(EpochModel):
    """A GA on strings of N blocks of K bits."""

    name: ClassVar[str] = "royal-road"
    stream_version: ClassVar[int] = STREAM_VERSION
    axes: ClassVar[tuple[Axis, ...]] = cast(Any, _Axes())
    observer = PopulationObserver
    family: ClassVar[Family]
    """The GAs that have the model's fitness. Each model has its own."""
    rare_loss_advice: ClassVar[str] = "epochal.loss_time estimates times too long to wait for."

    simulator: Annotated[str, BeforeValidator(read_simulator)] = "bits"
    fitness: Annotated[Fitness | None, BeforeValidator(read_fitness)] = None

    def model_post_init(self, context: Any) -> None:
        """Take in the landscapes that are registered now, so that they travel with the model."""
        vars(self)["family"] = Family(self.fitness)
        if taken := [name for name in free_names(self.fitness) if is_taken(name, self)]:
            raise InputError(
                about_time("fitness", taken[0])
                or f"fitness uses the name {taken[0]}, which already means something else in "
                "sweeps or their results. A formula can use n, N, K, L, M, q, qL and crossover; "
                "give any other parameter a new name, such as s."
            )

    @property
    def fitness_counts(self) -> str:
        """Return the unit of the score, if fitness is the score itself."""
        is_score = self.fitness is None or self.fitness == tuple(range(len(self.fitness)))
        in_blocks = {ROYAL_ROAD.name, STAIRCASE.name}.issuperset(self.listed.get("landscape", ()))
        return ("blocks" if in_blocks else "score") if is_score else ""

    @property
    def problem_axes(self) -> tuple[str, ...]:
        """Return the parameters of the landscape and of fitness."""
        return ("N", "K", "landscape", *free_names(self.fitness))

    def derive(self, values: Mapping[str, Any]) -> Point:
        """Return some values, with those of N, L, q and qL that follow from them."""
        return sizes.derive(values)

    def check_grid(self, grid: Mapping[str, list[Any]]) -> None:
        """Refuse a grid on which the formula of fitness would be evaluated too many times."""
        self.family.check_work(grid)

    def check_starts(self, points: list[Point]) -> None:
        """Refuse a start that means several scores, unless the question is of the epoch alone."""
        if not (self.until and self.until.is_threshold):
            self.family.check_starts(points)

    def setting(self, point: Point, constants: Constants | None = None) -> Setting:
        """Return the GA of a point, ready to run, with the fitness that its constants hold."""
        return self.family.runnable_setting(point, (constants or {}).get(_SCORE_FITNESS.name))

    def class_fitness(self, point: Point) -> NDArray[np.float64]:
        """Return the distinct values of fitness over all scores."""
        return self.family.setting(point).class_fitness

    def keeps_best(self, point: Point) -> bool:
        """Return whether there is an elite, and no option that could take the best from it."""
        return bool(point.get("elite")) and self.family.setting(point).allows_shortcuts

    def reachable(self, point: Point) -> NDArray[np.bool_]:
        """Return which classes the landscape has, and mutation can reach from the start."""
        return reachable_classes(self.family.setting(point))

    def evaluations_per_generation(self, point: Point) -> int:
        """Return the number of children, since the elite is not evaluated again."""
        return self.family.setting(point).children

    def point(self, values: Mapping[str, Any]) -> Point:
        """Check that the simulator can run a combination of values, and complete it."""
        point = self.family.point(values)
        check_setting(self.simulator, self.setting(point))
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
        return {**super().sizes(point), _SCORE.name: self.family.setting(point).top + 1}

    def constants(self, point: Point) -> Constants:
        """Return the counts of the epoch rule, and the table of fitness unless it is the score."""
        fitness = self.family.setting(point).fitness
        return ({_SCORE_FITNESS.name: list(fitness)} if fitness else {}) | super().constants(point)

    def top_shares(self, point: Point) -> NDArray[np.float64]:
        """Return the top class's share in each epoch, by the paper or else by a pilot."""
        return top_shares(self.setting(point), on_counts=self.simulator == "counts")

    def cost(self, point: Point) -> Cost:
        """Return the rough cost of one run."""
        return SIMULATORS[self.simulator].estimate(self.family.setting(point))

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

    # The theory is imported on use, since `simulate` does not need it.

    def predictions(self, point: Point) -> "BlockPredictions":
        """Return the predictions of the paper and of the refined theory, where they apply."""
        from .predictions.applicable import BlockPredictions

        follows_q = "q_back" in point or not {"q", "qL"}.isdisjoint(names_in(self.fitness))
        return BlockPredictions(self.family.setting(point), self.simulator, follows_q=follows_q)

    def theory_variables(self) -> Mapping[str, tuple[str, str]]:
        """Return the long name and units of each variable of `epochal.predict`."""
        from .predictions.variables import PREDICTED, REFINED

        return PREDICTED | REFINED

    def describe(self, points: list[Point]) -> Description:
        """Return the members of the family at these points, and how their epochs are measured."""
        sentences = [
            "A genetic algorithm (GA) evolved M strings, each of N blocks of K bits.",
            f"The fitness of a string with the score n was {self._fitness_in_words()}.",
            *(axis.describe(points) for axis in self.axes),
            SENTENCES.get(self.simulator, ""),
        ]
        text = " ".join(filter(None, sentences)) + stopping(self.stop)
        return super().describe(points)._replace(algorithm=text)

    def _fitness_in_words(self) -> str:
        if isinstance(self.fitness, tuple):
            return f"{in_words(list(map(format_value, self.fitness)))}, for n from 0"
        return self.fitness or "n"

    def shares_source(self, points: list[Point]) -> str:
        """Return the words for where `top_shares` come from: the paper, a pilot, or both."""
        by_paper = {follows_paper(self.family.setting(point)) for point in points}
        paper, pilot = "by their equation 6.5", super().shares_source(points)
        if len(by_paper) > 1:
            return f"{paper} for the Royal Road GA without crossover, and otherwise {pilot}"
        return paper if by_paper.pop() else pilot

    def advice(self, points: list[Point], generations: int, *, quick: bool = False) -> list[str]:
        """Return warnings that runs will be censored, and that counts would be much faster."""
        warnings: list[str] = []
        if not quick:
            from .advice import censoring_warnings

            warnings += censoring_warnings(
                points, generations, self.stop, self.horizon, self.predictions
            )
        if self.simulator == "bits":
            warnings += faster_on_counts(points, self.family.setting, generations)
        return warnings

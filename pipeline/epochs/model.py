"""What every GA that passes through epochs shares: its settings, variables, analyses and report."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, field_validator

from ...sim.epochs import rule
from ...sim.epochs.batch import EpochBatch
from ...sim.epochs.histogram import bins_of
from ..axes import Axis
from ..model import Analyses, Constants, Description, Dimension, Model, Point, Variable
from ..model.question import Candidates, Question
from ..spelling import match_name
from . import description, pilot, recorded
from .until.goal import Goal

if TYPE_CHECKING:
    import xarray as xr

    from ..report.page import Page
    from .predictions import Predictions

HORIZON = Axis(
    "horizon", "time to loss that defines the error threshold", float, 1, 1e300, units="generations"
)
QUORUM = Axis(
    "quorum",
    "share of the population that establishes an epoch",
    float,
    0,
    1,
    hint="It is a share of M: for 10%, write 0.1.",
)


def _stop_rules(given: object) -> list[str]:
    names = given if isinstance(given, list | tuple) else [given]
    return sorted({match_name(name, rule.STOP_RULES, "stop rule") for name in names})


def _quorum(given: object) -> Any:
    return None if given is None else QUORUM.value(given)


class EpochModel(Model):
    """A GA whose individuals fall into fitness classes, so that its runs pass through epochs.

    A subclass gives `class_fitness`, a `cost`, and a `batch` that is an `EpochBatch` with the
    `constants` "quorum" and "settled". An axis named "M" is the population size, and one named
    "start_epoch" is the class that runs start from.
    """

    analysis_settings: ClassVar[frozenset[str]] = frozenset({"horizon", "until"})
    # As text, since `simulate` is to start without them.
    analyses: ClassVar[Analyses] = tuple(
        f"{__package__}.analyses.{name}"
        for name in (
            "fitness:Fitness",
            "durations:Durations",
            "destabilization:Destabilization",
            "threshold:Threshold",
            "optimum:Optimum",
            "theory:Theory",
        )
    )
    in_replays = MappingProxyType({"class_shares": True})
    mutation_axis: ClassVar[str] = "q"
    """The axis along which error thresholds are found, if the model has an axis of this name."""
    rare_loss_advice: ClassVar[str] = ""
    """What the report suggests where an epoch was never lost."""

    stop: Annotated[tuple[str, ...], BeforeValidator(_stop_rules)] = ()
    class_shares: bool = False
    horizon: Annotated[float, BeforeValidator(HORIZON.value)] = 1000.0
    quorum: Annotated[float | None, BeforeValidator(_quorum)] = None
    until: Goal | None = None

    @field_validator("until", mode="before")
    @classmethod
    def _checked_goal(cls, given: object) -> Goal | None:
        return None if given is None else Goal.read(given, cls)

    @abstractmethod
    def class_fitness(self, point: Point) -> NDArray[np.float64] | Sequence[float]:
        """Return the fitness of each class, in rising order. Epoch n has class n on top."""

    def population_size(self, point: Point) -> int:
        """Return the number of individuals in each generation."""
        return int(point["M"])

    def evaluations_per_generation(self, point: Point) -> int:
        """Return the evaluations in each generation after the first, which evaluates everyone."""
        return self.population_size(point)

    def keeps_best(self, point: Point) -> bool:
        """Return whether the best individual always survives, so that no epoch can be lost."""
        return False

    def reachable(self, point: Point) -> NDArray[np.bool_]:
        """Return whether each class may occur in a run, so that `[until]` waits for no other."""
        return np.ones(len(self.class_fitness(point)), bool)

    def generations_within(self, point: Point, evaluations: int) -> int:
        """Return the last generation that a budget of evaluations pays for, which may be -1."""
        left = evaluations - self.population_size(point)
        return max(left // self.evaluations_per_generation(point), -1)

    def predictions(self, point: Point) -> "Predictions":
        """Return the object that says which predictions apply to a point. By default none does."""
        from .predictions import Predictions

        return Predictions(len(self.class_fitness(point)))

    def theory_variables(self) -> Mapping[str, tuple[str, str]]:
        """Return the long name and units of each variable in `Predictions.theory`."""
        return {}

    @property
    def fitness_counts(self) -> str:
        """Return what fitness counts, such as "blocks", if class n always has fitness n."""
        return ""

    @property
    def problem_axes(self) -> tuple[str, ...]:
        """Return the parameters that set the problem. The report ranks GAs within each problem."""
        return ()

    @property
    def mutation_forms(self) -> list[str]:
        """Return the mutation axis, and then any axes that are proportional forms of it."""
        others = [axis.name for axis in self.axes if axis.instead_of == self.mutation_axis]
        return [self.mutation_axis, *others]

    @property
    def stops_early(self) -> bool:
        """Return whether there is a stop rule."""
        return bool(self.stop)

    def constants(self, point: Point) -> Constants:
        """Return the counts of the epoch rule: a top class of M·p_n settles, and half is a quorum.

        The setting ``quorum`` stands for p_n / 2 in every epoch above 0.
        """
        M = self.population_size(point)
        if self.quorum is None:
            top = M * self.top_shares(point)
        else:
            top = np.append(M, np.full(len(self.class_fitness(point)) - 1, 2 * self.quorum * M))
        return {
            name: np.fmin(np.fmax(np.ceil(np.round(count, 6)), 1), M).astype(np.int64).tolist()
            for name, count in (("quorum", top / 2), ("settled", top))
        }

    def top_shares(self, point: Point) -> NDArray[np.float64]:
        """Return p_n, the top class's share in each epoch. By default a pilot finds it."""
        model = self.model_copy(update={**self.in_replays, "stop": ()})
        classes = len(self.class_fitness(point))
        ones = dict.fromkeys(("quorum", "settled"), [1] * classes)
        usual = {name: value for name, value in point.items() if name != "start_epoch"}
        can_start = any(axis.name == "start_epoch" for axis in self.axes)

        def runs(start: int | None, size: int, count: int) -> EpochBatch | None:
            if start is not None and not can_start:
                return None
            at = usual if start is None else usual | {"start_epoch": start}
            return cast(EpochBatch, model.batch(at, ones, pilot.SEED, np.arange(count)))

        return pilot.top_shares(runs, classes, self.population_size(point))

    def constant_variables(self) -> tuple[Variable, ...]:
        """Return the counts that the epoch rule uses."""
        return recorded.CONSTANTS

    def run_variables(self) -> tuple[Variable, ...]:
        """Return the traces of fitness, and each run's sums over its epochs."""
        return _run_variables(self.fitness_counts, self.class_shares)

    def dimensions(self) -> tuple[Dimension, ...]:
        """Return the dimensions of epochs, classes, bins and drops."""
        return _in_units(recorded.DIMENSIONS, self.fitness_counts)

    def sizes(self, point: Point) -> Mapping[str, int]:
        """Return the numbers of epochs, classes, bins and drops at a point."""
        classes = len(fitness := self.class_fitness(point))
        bins = bins_of(fitness, self.population_size(point)).count
        drops = rule.drop_count(classes - 1)
        return {"epoch": classes, "fitness": classes, "bin": bins, "drop": drops}

    # Analyses and charts are imported on use, since `simulate` needs neither.

    def question(self, candidates: Candidates) -> Question | None:
        """Return what plans the rounds of a sweep with the table `[until]`."""
        if self.until is None:
            return None
        from .until.replicates import ReplicatesQuestion
        from .until.threshold import ThresholdQuestion

        kind = ThresholdQuestion if self.until.is_threshold else ReplicatesQuestion
        return kind(self, self.until, candidates)

    def summary_variables(self) -> tuple[Variable, ...]:
        """Return the variables of the analyses, with fitness in the model's unit."""
        return _in_units(super().summary_variables(), self.fitness_counts)

    def combine(self, groups: Mapping[str, "xr.Dataset"]) -> Mapping[str, "xr.Dataset"]:
        """Return the groups that compare points, and say where a question has its answer."""
        from .until.converged import with_converged

        combined = dict(super().combine(groups))
        return with_converged(groups, combined, self) if self.until else combined

    def describe(self, points: list[Point]) -> Description:
        """Return the algorithm with its stop rules, and how its epochs are defined."""
        quorum = f"half of the share that the class usually has, {self.shares_source(points)}"
        if self.quorum is not None:
            quorum = f"{100 * self.quorum:g}% of the population"
        algorithm = super().describe(points).algorithm + description.stopping(self.stop)
        return Description(algorithm, description.epochs(quorum), (description.REFERENCE,))

    def shares_source(self, points: list[Point]) -> str:
        """Return the words for where `top_shares` come from at these points."""
        return "as measured in short pilot runs"

    def report(self, store: "xr.DataTree", points: list[Point]) -> "Page":
        """Return the findings, the overview and each point's charts."""
        from .report.page import page
        from .report.setting import ReportSetting

        setting = ReportSetting(
            self.stop,
            self.mutation_forms,
            self.problem_axes,
            self.rare_loss_advice,
            self.keeps_best,
            self.predictions,
            self.until,
            self.until.declared(self) if self.until else None,
            store.attrs.get("unfinished", ()),
        )
        return page(setting, store, points)


@cache
def _run_variables(fitness_counts: str, class_shares: bool) -> tuple[Variable, ...]:
    best = recorded.BEST_COUNT if fitness_counts else recorded.BEST_FITNESS
    shares = [recorded.CLASS_SHARE] if class_shares else []
    return _in_units([recorded.MEAN_FITNESS, best, *recorded.RESULTS, *shares], fitness_counts)


def _in_units(items: Iterable[Any], unit: str) -> tuple[Any, ...]:
    """Return variables or dimensions with fitness and classes in this unit, if there is one."""
    if not unit:
        return tuple(items)
    own = {recorded.FITNESS: unit, recorded.SQUARED: f"{unit}^2", recorded.CLASSES: unit}
    return tuple(replace(item, units=own.get(item.units, item.units)) for item in items)

"""Fold the runs of grid points into measurements, each beside its predictions."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..analysis.statistics.intervals import Floats
from ..model import Runs, Summary, Variable
from .analyses import destabilization, durations, fitness, optimum
from .analyses.destabilization import Destabilization
from .analyses.durations import Durations
from .analyses.fitness import Fitness
from .analyses.optimum import Optimum
from .analyses.variables import BY_BIN, BY_DURATION, BY_EPOCH, Row, Values
from .predictions import Predictions

_GROUPS: dict[str, list[Row]] = {
    "fitness": fitness.VARIABLES,
    "durations": durations.VARIABLES,
    "destabilization": destabilization.VARIABLES,
    "optimum": optimum.VARIABLES,
}
_READS = {
    "fitness": "fitness_histogram level variance level_generations climbs climb_generations",
    "durations": "start duration outcome level_generations stopped",
    "destabilization": "exposure losses drops steady_exposure steady_losses stopped "
    "recoveries recovery_generations unrecovered_generations",
    "optimum": "first_hit start stopped",
}
"""The per-run variables that each analysis needs."""


def _dtype(name: str, dims: tuple[str, ...]) -> str:
    is_curve = dims in (BY_BIN, BY_DURATION) and (
        "survival" in name or name.startswith(("paper", "ref"))
    )
    return "float32" if is_curve else "float64"


def variables(theory: Mapping[str, tuple[str, str]]) -> list[Variable]:
    """Return the variables of the analyses, and of a theory with these long names and units."""
    groups = _GROUPS | {"theory": [(name, BY_EPOCH, *meaning) for name, meaning in theory.items()]}
    return [
        Variable(group, name, dims, long_name, units, _dtype(name, dims))
        for group, rows in groups.items()
        for name, dims, long_name, units in rows
    ]


@dataclass
class EpochSummary(Summary):
    """The analyses of the epochs at one grid point."""

    class_fitness: Floats
    M: int
    evaluations: int
    """In each generation after the first."""
    predicted: Predictions
    groups: tuple[str, ...] = tuple(_GROUPS)

    def __post_init__(self) -> None:
        self.reads = tuple({name for group in self.groups for name in _READS[group].split()})  # type: ignore[misc]

    @property
    def kind(self) -> Hashable:
        """Return the analyses, and which predictions apply."""
        return self.groups, self.predicted.kind

    @classmethod
    def joined(cls, summaries: Sequence[Self]) -> Summary:
        """Return the same analyses of several points at once."""
        return JointEpochSummary(summaries)

    @cached_property
    def _alone(self) -> Summary:
        return self.joined([self])

    def add(self, runs: Runs) -> None:
        """Take in more runs."""
        self._alone.add({name: values[:, None] for name, values in runs.items()})

    def result(self) -> Mapping[str, ArrayLike]:
        """Return the measurements and their predictions, by path."""
        return {path: np.asarray(values)[0] for path, values in self._alone.result().items()}


class JointEpochSummary(Summary):
    """The analyses of the epochs at several grid points, as `Summary.joined` has it."""

    def __init__(self, points: Sequence[EpochSummary]) -> None:
        self._predictions = [point.predicted for point in points]
        fitness, M = np.array([p.class_fitness for p in points]), [p.M for p in points]
        analyses: dict[str, Callable[[], Fitness | Durations | Destabilization | Optimum]] = {
            "fitness": lambda: Fitness(fitness, M),
            "durations": lambda: Durations(*fitness.shape),
            "destabilization": lambda: Destabilization(*fitness.shape),
            "optimum": lambda: Optimum(M, [point.evaluations for point in points]),
        }
        self._analyses = {group: analyses[group]() for group in points[0].groups}

    def add(self, runs: Runs) -> None:
        """Give more runs to each analysis."""
        for analysis in self._analyses.values():
            analysis.add(runs)

    def result(self) -> Mapping[str, ArrayLike]:
        """Return the measurements and their predictions, by path."""
        predicted = type(self._predictions[0]).values(self._predictions)
        with np.errstate(all="ignore"):
            groups = {name: analysis.result(predicted) for name, analysis in self._analyses.items()}
        theory: Values = {**predicted.theory}
        return {
            f"{group}/{name}": value
            for group, values in [*groups.items(), ("theory", theory)]
            for name, value in values.items()
        }

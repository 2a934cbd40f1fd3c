"""The base class of all models."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from ...errors import InputError
from ..axes import Axis, Point, options_among, options_with_usual, with_usual
from ..spelling import point_text
from .analysed import Analysed
from .variables import Dimension, Variable

if TYPE_CHECKING:
    import xarray as xr

    from ...sim.batch import Batch, Cost

Constants = dict[str, list[Any]]
"""Numbers that are computed once for a point, and stored with it."""


class Description(NamedTuple):
    """A model in words, for the top of a report and for a methods paragraph."""

    algorithm: str
    """What one run does, with the meaning of each symbol."""
    analysis: str = ""
    """The definitions of what is recorded. Each `Analysis` adds its own estimators."""
    references: tuple[str, ...] = ()


class Observer(ABC):
    """Looks at the population of one replayed run after each of its generations."""

    @abstractmethod
    def __init__(self, model: Any, point: Point, generations: int, snapshots: list[int]) -> None:
        """Prepare for so many generations, and to keep the genomes at ``snapshots``."""

    @abstractmethod
    def observe(self, batch: "Batch", generation: int) -> None:
        """Take in the population that a batch of one run has now."""

    @abstractmethod
    def result(self) -> "xr.Dataset":
        """Return what was seen. A dimension named "generation" covers every generation."""


class Model(BaseModel, Analysed, ABC):
    """A GA, with the settings that one sweep file gives it: a simulator and a list of analyses.

    A subclass sets ``name``, ``stream_version``, ``axes`` and ``analyses``, and defines
    `run_variables`, `cost` and `batch`. Its fields are its own top-level keys. Validators raise
    `InputError`, and bring equivalent spellings to one form, since stores compare settings.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: ClassVar[str]
    """As in ``model = "..."``, and in the entry point group ``epochal.models``."""
    stream_version: ClassVar[int]
    """Raised whenever the same seed gives other numbers."""
    axes: ClassVar[tuple[Axis, ...]]
    """Every axis and derived parameter, in the order of the dimensions."""
    analysis_settings: ClassVar[frozenset[str]] = frozenset()
    """The fields that leave the runs alone, and so may change in an existing store."""
    in_replays: ClassVar[Mapping[str, Any]] = {}
    """The values of fields with which the same runs record all that they can."""
    observer: ClassVar[type[Observer] | None] = None
    """What describes the population of a replay."""
    listed: ClassVar[Mapping[str, list[Any]]] = {}
    """The values that the sweep gives each axis of text, in its grid or its cases."""

    @property
    def stops_early(self) -> bool:
        """Return whether a stop rule can end runs before their last generation."""
        return False

    def derive(self, values: Mapping[str, Any]) -> Point:
        """Return some of a point's values with those that follow from them, for formulas to use."""
        return dict(values)

    def check_grid(self, grid: Mapping[str, list[Any]]) -> None:
        """Refuse at once a grid, or one case of it, whose points would take too long to check."""

    def point(self, values: Mapping[str, Any]) -> Point:
        """Check one combination of the axes' values, and add the derived parameters.

        By default these are the usual values of the options that it leaves out.
        """
        return with_usual(self.axes, dict(values), options_with_usual(self.axes))

    def generations_within(self, point: Point, evaluations: int) -> int:
        """Return the last generation that a budget of evaluations pays for, which may be -1."""
        if "M" not in point:
            raise InputError(f"the {self.name} model counts no evaluations. Give generations.")
        return evaluations // int(point["M"]) - 1

    @abstractmethod
    def run_variables(self) -> tuple[Variable, ...]:
        """Return the traces that `Batch.advance` fills and the `Batch.results`, by unique names."""

    def dimensions(self) -> tuple[Dimension, ...]:
        """Return the dimensions of all variables, but for "generation"."""
        return ()

    def sizes(self, point: Point) -> Mapping[str, int]:
        """Return the size at this point of each dimension of the runs, but for "generation"."""
        return {}

    def constants(self, point: Point) -> Constants:
        """Return numbers for the runs that are stored, as other versions might round them anew."""
        return {}

    def constant_variables(self) -> tuple[Variable, ...]:
        """Return one variable for each of `constants`."""
        return ()

    @abstractmethod
    def cost(self, point: Point) -> "Cost":
        """Return a rough estimate of the time and memory that one run takes."""

    @abstractmethod
    def batch(
        self, point: Point, constants: Constants, seed: int, replicates: NDArray[np.int64]
    ) -> "Batch":
        """Return these runs, before their generation 0."""

    def describe(self, points: list[Point]) -> Description:
        """Return, in words, what runs at these points do and how they are analysed.

        By default the algorithm is the model's name, the first paragraph of its class's
        docstring, its own settings, and the sentences of its axes.
        """
        own = " ".join((type(self).__doc__ or "").strip().partition("\n\n")[0].split())
        built_in = [base for base in type(self).__mro__ if base.__module__.startswith("epochal.")]
        usual = {name for base in built_in for name in getattr(base, "model_fields", ())}
        settings = point_text(self.model_dump(mode="json", exclude=usual))
        name = f"The model “{self.name}” was simulated{f', with {settings}' if settings else ''}."
        sentences = [name, own, *(axis.describe(points) for axis in self.axes)]
        return Description(" ".join(filter(None, sentences)))


def check_together(model: Model, points: list[Point]) -> None:
    """Refuse points that are valid one by one, but would mislead side by side."""
    for option in options_among(model.axes).values():
        option.check(model, points)


def largest_sizes(model: Model, points: list[Point]) -> dict[str, int]:
    """Return the largest of a model's `sizes` over these points."""
    sizes = [model.sizes(point) for point in points]
    return {dim: max(size[dim] for size in sizes) for dim in (sizes[0] if sizes else ())}

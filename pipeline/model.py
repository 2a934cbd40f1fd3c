"""What a model gives the pipeline. Planning, storage, resume and execution know nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict

from .axes import CASE, Axis, Value, free_axis, read_grid
from .errors import InputError
from .question import Candidates, Question
from .spelling import point_text

if TYPE_CHECKING:
    import xarray as xr

    from ..sim.batch import Batch, Cost
    from .report.page import Page

Point = dict[str, Any]
"""The value of every axis at one grid point, and of the parameters derived from them."""

Constants = dict[str, list[Any]]
"""Numbers that are computed once for a point, and stored with it."""

Runs = Mapping[str, NDArray[np.float64]]
"""Variables of some finished runs of one point, over (run, ...). What does not exist is NaN."""

WHOLE = " and all that it uses"
"""Ends the keys of `Model.sources`. A key without it has the digest of release 0.2.0."""


def comparable(sources: Mapping[str, str], stored: Collection[str]) -> dict[str, str]:
    """Return the digests that a store has keys for, but none that a newer one replaces there."""
    return {k: text for k, text in sources.items() if k in stored and k + WHOLE not in stored}


@dataclass(frozen=True)
class Variable:
    """A stored variable. ``dims`` leaves out those of the grid, and ``replicate``.

    A trace has "generation" first. Integers are signed, since -1 marks a missing one.
    """

    group: str
    name: str
    dims: tuple[str, ...]
    long_name: str
    units: str = "1"
    dtype: str = "float64"
    extra_attrs: Mapping[str, Any] = field(default_factory=dict, hash=False)
    version: int = 1
    """Raised when the values of a per-run variable or a constant change, though the traces stay."""

    @property
    def path(self) -> str:
        """Return its place in a store, as in "traces/mean_fitness"."""
        return f"{self.group}/{self.name}"

    @cached_property
    def is_trace(self) -> bool:
        """Return whether it is recorded over the generations."""
        return self.dims[:1] == ("generation",)

    @property
    def missing(self) -> float:
        """Return the stored value that stands for a missing one."""
        return np.nan if self.dtype.startswith("float") else -1

    @property
    def attrs(self) -> dict[str, Any]:
        """Return its attributes in a store."""
        return {"long_name": self.long_name, "units": self.units, **self.extra_attrs}

    def decode(self, stored: NDArray[Any]) -> NDArray[np.float64]:
        """Return stored values as float64, with NaN for what is missing."""
        values = stored.astype(np.float64)
        if self.missing == -1:
            values[stored == -1] = np.nan
        return values


@dataclass(frozen=True)
class Dimension:
    """A dimension of a model's variables. Without ``labels`` it counts up from ``first``."""

    name: str
    long_name: str
    units: str = "1"
    first: int = 0
    labels: tuple[Any, ...] | None = None

    def coordinate(self, size: int) -> NDArray[Any]:
        """Return the labels of the dimension, where it has this size."""
        if self.labels is None:
            return np.arange(self.first, self.first + size)
        return np.array(self.labels, object if isinstance(self.labels[0], str) else None)

    @property
    def attrs(self) -> dict[str, str]:
        """Return the attributes of its coordinate."""
        return {"long_name": self.long_name, "units": self.units}


class Description(NamedTuple):
    """A model in words, for the top of a report and for a methods paragraph."""

    algorithm: str
    """What one run does, with the meaning of each symbol."""
    analysis: str = ""
    """The definitions of what is measured, and the estimators."""
    references: tuple[str, ...] = ()
    rounds: str = ""
    """How a sweep's question chose the runs, as a sentence that begins in lower case."""


class Summary(ABC):
    """Folds the runs of one grid point, a batch at a time, in memory that does not grow."""

    reads: ClassVar[tuple[str, ...]]
    """The per-run variables that `add` needs, besides ``generations`` and ``last_generation``."""

    @abstractmethod
    def add(self, runs: Runs) -> None:
        """Take in at least one more run.

        Traces are NaN after a run's last generation, and their number of samples can differ from
        one call to the next.
        """

    @abstractmethod
    def result(self) -> Mapping[str, ArrayLike]:
        """Return values by `Variable.path`, over their ``dims``. The pipeline pads with NaN."""

    @property
    def kind(self) -> Hashable:
        """Return what summaries must share to be `joined`. By default, no two do."""
        return id(self)

    @classmethod
    def joined(cls, summaries: Sequence[Self]) -> "Summary":
        """Return one summary for several empty ones of a `kind`, which saves calls of NumPy.

        Its runs are over (run, point, ...), padded with NaN, and its results over (point, ...).
        """
        (only,) = summaries
        return _OfOnePoint(only)


class _OfOnePoint(Summary):
    def __init__(self, summary: Summary) -> None:
        self._summary = summary

    def add(self, runs: Runs) -> None:
        self._summary.add({name: values[:, 0] for name, values in runs.items()})

    def result(self) -> Mapping[str, ArrayLike]:
        return {path: np.expand_dims(values, 0) for path, values in self._summary.result().items()}


class Observer(ABC):
    """Looks at the population of one replayed run after each of its generations."""

    @abstractmethod
    def observe(self, batch: "Batch", generation: int) -> None:
        """Take in the population that a batch of one run has now."""

    @abstractmethod
    def result(self) -> "xr.Dataset":
        """Return what was seen. A dimension named "generation" covers every generation."""


class Model(BaseModel, ABC):
    """A GA, with the settings that one sweep file gives it.

    The fields are the model's own top-level keys. Validators raise `InputError`, and bring
    equivalent spellings to one form, since stores compare settings.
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

    @property
    def stops_early(self) -> bool:
        """Return whether a stop rule can end runs before their last generation."""
        return False

    def grid_axes(self) -> tuple[Axis, ...]:
        """Return `axes`, with any that the settings add."""
        return self.axes

    def derive(self, values: Mapping[str, Any]) -> Point:
        """Return some of a point's values with those that follow from them, for formulas to use."""
        return dict(values)

    def generations_within(self, point: Point, evaluations: int) -> int:
        """Return the last generation that a budget of evaluations pays for, which may be -1."""
        if "M" not in point:
            raise InputError(f"the {self.name} model counts no evaluations. Give generations.")
        return evaluations // int(point["M"]) - 1

    def read_grid(self, table: Mapping[str, Any]) -> dict[str, list[Any]]:
        """Return the values of each dimension of the grid, from a sweep's ``[grid]`` table."""
        return read_grid(self.grid_axes(), table)

    def why_unused(self, name: str, given: Mapping[str, list[Any]]) -> str:
        """Return why no point can use an option, with these keys and their values, or else ""."""
        return ""

    def check_points(self, points: list[Point]) -> None:
        """Refuse points that are valid one by one, but would mislead side by side."""

    @property
    def is_built_in(self) -> bool:
        """Return whether the model is part of epochal, so that epochal's version covers its code.

        Any other model can have been edited, so its summaries and reports are always recomputed.
        """
        return type(self).__module__.startswith("epochal.")

    def on_grid(self, grid: Mapping[str, list[Any]]) -> Self:
        """Return the model with the descriptions and units that suit the values of a grid."""
        return self

    def question(self, candidates: Candidates) -> Question | None:
        """Return what plans a sweep's rounds, if the settings state a question."""
        return None

    def implied(self, name: str, point: Point) -> Value | None:
        """Return the value of an optional axis at a point that leaves it out, if it has one."""
        return None

    def with_implied(self, point: Point, names: Iterable[str]) -> Point:
        """Return a point with the `implied` value of each of these axes that it leaves out."""
        if not (lacking := sorted(set(names) - set(point))):
            return point
        point = point | {name: self.implied(name, point) for name in lacking}
        derived = [axis.name for axis in self.parameters(point) if axis.name not in point]
        return point | {name: self.implied(name, point) for name in derived}

    def sources(self, grid: Mapping[str, list[Any]]) -> dict[str, str]:
        """Return a digest of each piece of user's code that the runs need, as "source of …".

        By default that is the model's own class with all that it uses, unless it is built in.
        """
        if self.is_built_in:
            return {}
        from .snapshot.models import prepare  # on use, since it imports numba

        return {f"source of {self.name}{WHOLE}": prepare(type(self))}

    def point(self, values: Mapping[str, Any]) -> Point:
        """Check one combination of the axes' values, and add the derived parameters."""
        return dict(values)

    def in_full(self) -> Self:
        """Return the model that makes the same runs, and records all that it can."""
        return self

    def parameters(self, point: Point) -> list[Axis]:
        """Return the axes and derived parameters that a point has."""
        return [axis for axis in self.axes if axis.name in point]

    def coordinates(self, point: Point, dims: Collection[str]) -> list[Axis]:
        """Return the `parameters`, with the dimensions that cases and formulas add to a grid."""
        own = self.parameters(point)
        free = sorted({*dims} - {CASE.name, *(axis.name for axis in own)})
        return [*([CASE] if CASE.name in dims else []), *own, *map(free_axis, free)]

    def constants(self, point: Point) -> Constants:
        """Return numbers for the runs that are stored, as other versions might round them anew."""
        return {}

    def constants_of(self, points: list[Point]) -> list[Constants]:
        """Return the `constants` of several points. A model can share work between them."""
        return [self.constants(point) for point in points]

    def constant_variables(self) -> tuple[Variable, ...]:
        """Return one variable for each of `constants`."""
        return ()

    @abstractmethod
    def run_variables(self) -> tuple[Variable, ...]:
        """Return the traces that `Batch.advance` fills and the `Batch.results`, by unique names."""

    def dimensions(self) -> tuple[Dimension, ...]:
        """Return the dimensions of all variables, but for "generation"."""
        return ()

    def sizes(self, point: Point) -> Mapping[str, int]:
        """Return the size at this point of each dimension of the runs, but for "generation"."""
        return {}

    def blank_traces(self, point: Point, runs: int, samples: int) -> dict[str, NDArray[Any]]:
        """Return arrays of missing values, for `Batch.advance` to fill."""
        sizes = {**self.sizes(point), "generation": samples}
        return {
            v.name: np.full((runs, *(sizes[dim] for dim in v.dims)), v.missing, v.dtype)
            for v in self.run_variables()
            if v.is_trace
        }

    def largest_sizes(self, points: list[Point]) -> dict[str, int]:
        """Return the largest of `sizes` over these points."""
        sizes = [self.sizes(point) for point in points]
        return {dim: max(size[dim] for size in sizes) for dim in (sizes[0] if sizes else ())}

    @abstractmethod
    def cost(self, point: Point) -> "Cost":
        """Return a rough estimate of the time and memory that one run takes."""

    @abstractmethod
    def batch(
        self, point: Point, constants: Constants, seed: int, replicates: NDArray[np.int64]
    ) -> "Batch":
        """Return these runs, before their generation 0."""

    def observer(self, point: Point, generations: int, snapshots: list[int]) -> Observer:
        """Return what describes a replay's population, and keeps the genomes at ``snapshots``."""
        raise InputError(f"the {self.name} model cannot show its population.")

    @abstractmethod
    def summary_variables(self) -> tuple[Variable, ...]:
        """Return the variables of `summary`. The pipeline adds ``runs`` to each of their groups."""

    @abstractmethod
    def summary(self, point: Point, record_every: int) -> Summary:
        """Return an empty summary of this point."""

    def summarised_samples(self, samples: int) -> Sequence[int]:
        """Return which of so many samples of the traces a `summary` gets. By default it is all.

        More samples must only add to the end of the list.
        """
        return range(samples)

    def combine(self, groups: Mapping[str, "xr.Dataset"]) -> Mapping[str, "xr.Dataset"]:
        """Return more groups, which compare the points of the summaries in ``groups``.

        These are over the whole grid, with derived parameters as coordinates. Where a grown
        store has no runs, ``runs`` is 0 and the rest NaN.
        """
        return {}

    def advice(self, points: list[Point], generations: int) -> Iterator[str]:
        """Yield warnings for a dry run."""
        return iter(())

    def faster_ways(self, points: list[Point], generations: int) -> Iterator[str]:
        """Yield what would make a sweep much faster. A run says it before it starts."""
        return iter(())

    def describe(self, points: list[Point]) -> Description:
        """Return, in words, what runs at these points do and how they are analysed.

        By default the algorithm is the model's name, the first paragraph of its class's
        docstring, and its own settings.
        """
        own = " ".join((type(self).__doc__ or "").strip().partition("\n\n")[0].split())
        built_in = [base for base in type(self).__mro__ if base.__module__.startswith("epochal.")]
        usual = {name for base in built_in for name in getattr(base, "model_fields", ())}
        settings = point_text(self.model_dump(mode="json", exclude=usual))
        name = f"The model “{self.name}” was simulated{f', with {settings}' if settings else ''}."
        return Description(f"{name} {own}".rstrip())

    @abstractmethod
    def report(self, store: "xr.DataTree", points: list[Point]) -> "Page":
        """Return the findings, overview and picker of a store as `epochal.open` shows it.

        ``points`` are those to offer in the picker: points with finished runs, 500 at most, each
        by the values of the grid's dimensions. The pipeline adds the title, `describe`, how many
        runs are finished, and the versions. Per-run groups are lazy, without Dask, and the root's
        attribute "unfinished" lists the points that lack runs. Code under charts can assume
        ``epochal`` and ``tree = epochal.open(...)``.
        """

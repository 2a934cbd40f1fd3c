"""Turn a sweep file into a checked description of the runs that it asks for."""

import itertools
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import ValidationError

from ...errors import InputError
from ..axes import CASE, Axis, with_usual, without_noise
from ..formula import Formula
from ..model import Model, Point
from ..model.base import check_together, largest_sizes
from ..model.question import Candidates, Question, Round, Values
from ..model.sources import sources
from ..registry import DEFAULT_MODEL, model_class
from ..spelling import match_keys, point_text, short_repr
from .design import Design, all_values
from .reading import read_design, read_number_or_formula
from .toml import naming_file, read_toml

if TYPE_CHECKING:
    from ...sim.batch import Cost

MAX_RUNS = 10**8
MAX_SAMPLES = 10**8

SEED = Axis("seed", "seed", int, 0, 2**64 - 1, default=0)
_NUMBERS = (
    SEED,
    Axis("replicates", "number of runs at each grid point", int, 1, 10**7),
    Axis("record_every", "spacing of the stored generations", int, 1, 2 * 10**9, default=1),
)
_GENERATIONS = Axis("generations", "length of a run", int, 0, 2 * 10**9)
_EVALUATIONS = Axis("evaluations", "budget of a run", int, 1, 10**18)


class Budget(NamedTuple):
    """What limits a run: generations or evaluations, as one number or a formula of the point."""

    axis: Axis
    amount: int | Formula

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> "Budget":
        """Check the one of the two keys that a sweep gives."""
        axes = [axis for axis in (_GENERATIONS, _EVALUATIONS) if axis.name in given]
        if not axes:
            raise InputError("generations (length of a run) is missing. Put it above [grid].")
        if axes[1:]:
            raise InputError("both generations and evaluations are given. Keep one.")
        amount = read_number_or_formula(axes[0], given[axes[0].name])
        return cls(axes[0], amount if isinstance(amount, Formula) else axes[0].value(amount))

    def at(self, point: Point) -> int:
        """Return the amount at a point. A formula's value is rounded down."""
        if isinstance(self.amount, int):
            return self.amount
        return int(self.axis.value(math.floor(without_noise(self.amount.value(point)))))

    def table(self) -> dict[str, int | str]:
        """Return its key and its value in a sweep file."""
        return {self.axis.name: self.amount if isinstance(self.amount, int) else self.amount.text}


@dataclass(frozen=True)
class Sweep:
    """Describes the runs that a sweep file asks for: a model, a grid, and replicates."""

    model: Model
    seed: int
    replicates: int
    record_every: int
    grid: dict[str, list[Any]]
    design: Design = field(default_factory=Design)
    generations: int = 0
    """The length of the runs, or where they differ that of the longest."""
    varying_budget: Budget | None = None
    """What decides the length of each point's runs, unless that is ``generations``."""
    asked: Round | None = None
    """If it is one round of a sweep with a `question`, the points and replicates of that round."""

    @property
    def budget(self) -> Budget:
        """Return what limits the runs."""
        return self.varying_budget or Budget(_GENERATIONS, self.generations)

    def point(self, values: Values) -> Point:
        """Return the point that has these values on the grid's dimensions."""
        return self.design.point(self.model, {name: values[name] for name in self.grid})

    def values_of(self, stored: Point, axes: Collection[str]) -> Values | None:
        """Return the values on the grid's dimensions that would make a stored point, if any would.

        ``axes`` are the store's dimensions, which can be more or fewer than the sweep's.
        """
        stored = with_usual(self.model.axes, stored, self.grid)
        if stored.get(CASE.name) not in (self.design.cases or [None]):
            return None
        values = {name: stored[name] for name in self.grid}
        if others := [name for name in axes if name not in self.grid]:
            try:
                own = with_usual(self.model.axes, self.point(values), others)
            except InputError:
                return None
            if any(own[name] != stored[name] for name in others):
                return None
        return values

    def among(self, stored: list[Point], axes: Collection[str]) -> dict[int, Values]:
        """Return the `values_of` those stored points that are on the grid, by their numbers."""
        allowed = {name: set(values) for name, values in self.grid.items()}
        return {
            number: values
            for number, point in enumerate(stored)
            if all(point[name] in allowed[name] for name in allowed if name in point)
            and (values := self.values_of(point, axes))
            and all(value in allowed[name] for name, value in values.items())
        }

    def generations_at(self, point: Point) -> int:
        """Return the length of a point's runs."""
        if self.varying_budget is None:
            return self.generations
        numbers, amount = point, self.varying_budget.amount
        if isinstance(amount, Formula) and not point.keys() >= {*amount.names}:
            numbers = self.design.evaluated(self.model, {n: point[n] for n in self.grid}) | point
        length = amount = self.varying_budget.at(numbers)
        if self.varying_budget.axis == _EVALUATIONS:
            length = self.model.generations_within(point, amount)
        if not 0 <= length <= _GENERATIONS.high:
            where = point_text({name: point[name] for name in self.grid})
            problem = f"does not pay for the initial population at {where}. Raise it."
            if length > 0:
                problem = (
                    f"makes runs of {length:,} generations, above the limit of "
                    f"{_GENERATIONS.high:,}. Lower it."
                )
            raise InputError(f"evaluations is {amount:,}, which {problem}")
        return length

    @property
    def lengths(self) -> int | list[int]:
        """Return the length of all runs, or that at each point if they can differ."""
        if self.varying_budget is None:
            return self.generations
        return list(map(self.generations_at, self.points))

    def sources(self) -> dict[str, str]:
        """Return a digest of each piece of user's code that the runs need."""
        return sources(self.model, self.model.listed)

    @cached_property
    def points(self) -> list[Point]:
        """Return every combination of values, with the last axis changing fastest, or a round's."""
        if self.asked is not None:
            return [self.point(values) for values, _ in self.asked]
        combinations = itertools.product(*self.grid.values())
        points = [self.point(dict(zip(self.grid, v, strict=True))) for v in combinations]
        check_together(self.model, points)
        return points

    @cached_property
    def costs(self) -> list["Cost"]:
        """Return the model's estimate for one run at each of `points`."""
        return list(map(self.model.cost, self.points))

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Return the largest size of each of the model's dimensions, over all `points`."""
        return largest_sizes(self.model, self.points)

    @property
    def counts(self) -> int | list[int]:
        """Return the replicates of all points, or in a round those of each."""
        return self.replicates if self.asked is None else [count for _, count in self.asked]

    def question(self) -> Question | None:
        """Return what plans the rounds, if the sweep states a question."""
        bare = replace(self)  # without what is cached, since workers get its methods
        return self.model.question(
            Candidates(
                self.grid,
                bare.point,
                bare.generations_at,
                self.seed,
                self.replicates,
                self.record_every,
            )
        )

    def round(self, asked: Round) -> "Sweep":
        """Return the sweep for just these points and replicates."""
        return replace(self, asked=asked)._within_limit()

    def _within_limit(self) -> "Sweep":
        if self.runs > MAX_RUNS:
            raise InputError(
                f"{self.replicates:,} replicates make {self.runs:,} runs, above the limit of "
                f"{MAX_RUNS:,}. Use fewer replicates or grid points."
            )
        return self

    @property
    def runs(self) -> int:
        """Return the number of runs at all points together."""
        if self.asked is not None:
            return sum(count for _, count in self.asked)
        return math.prod(map(len, self.grid.values())) * self.replicates

    @property
    def samples(self) -> int:
        """Return the number of stored generations of one run."""
        return self.generations // self.record_every + 1

    def table(self) -> dict[str, Any]:
        """Return the sweep in one spelling and with every default, as `parse_sweep` reads it."""
        numbers = {"seed": self.seed, "replicates": self.replicates, **self.budget.table()}
        numbers["record_every"] = self.record_every
        settings = self.model.model_dump(mode="json", exclude_none=True)
        return {"model": self.model.name, **numbers, **settings, **self.design.table(self.grid)}

    def identity(self) -> dict[str, Any]:
        """Return what two sweeps must have in common for their runs to share a store."""
        free = {"replicates", "generations", "evaluations", "grid", "case"}
        free |= self.model.analysis_settings
        fixed = {key: value for key, value in self.table().items() if key not in free}
        code = {"stream version": self.model.stream_version, **self.sources()}
        return {**fixed, "axes": list(self.grid), **code}


SweepSource = Sweep | Mapping[str, Any] | str | PathLike[str]


def parse_settings(kind: type[Model], table: Mapping[str, Any]) -> Model:
    """Return a model with those settings of a table that are its own."""
    try:
        return kind(**{key: table[key] for key in kind.model_fields if key in table})
    except ValidationError as errors:
        raise _first_problem(errors) from None


def parse_model(table: Mapping[str, Any]) -> Model:
    """Return the model of a sweep whose keys are in their own spelling, as in a store."""
    return _with_listed(parse_settings(model_class(table["model"]), table), table)


def _with_listed(model: Model, table: Mapping[str, Any]) -> Model:
    values = all_values(table)
    listed = {a.name: values[a.name] for a in model.axes if a.kind is str and a.name in values}
    return model.model_copy(update={"listed": listed})


def parse_sweep(
    table: Mapping[str, Any], *, check_points: bool = True, kind: type[Model] | None = None
) -> Sweep:
    """Check the content of a sweep file, and return the sweep. ``kind`` is its model, if known."""
    names = [value for key, value in table.items() if str(key).strip().lower() == "model"]
    kind = kind or model_class(names[0] if names else DEFAULT_MODEL)
    numbers = (axis.name for axis in (*_NUMBERS, _GENERATIONS, _EVALUATIONS))
    top_level = ["model", *numbers, *kind.model_fields, "grid", "case"]
    _check_placement(table, top_level, [axis.name for axis in kind.axes])
    given, checked = match_keys(table, top_level, "key"), {}
    if "case" in given:
        given.setdefault("grid", {})
    for axis in _NUMBERS:
        if axis.name not in given and axis.default is None:
            raise InputError(f"{axis.name} ({axis.long_name}) is missing. Put it above [grid].")
        checked[axis.name] = axis.value(given.get(axis.name, axis.default))
    budget = Budget.read(given)
    if not isinstance(given.get("grid"), Mapping):
        raise InputError("the [grid] table is missing. `epochal init` writes an example.")
    model = parse_settings(kind, given)
    formula = budget.amount if isinstance(budget.amount, Formula) else None
    grid, design = read_design(model, given["grid"], given.get("case"), formula)
    sweep = Sweep(_with_listed(model, design.table(grid)), grid=grid, design=design, **checked)
    if budget.axis == _GENERATIONS and isinstance(budget.amount, int):
        sweep = replace(sweep, generations=budget.amount)
    else:
        sweep = replace(sweep, varying_budget=budget)
        sweep = replace(sweep, generations=max(map(sweep.generations_at, sweep.points)))
    if sweep.generations // sweep.record_every > MAX_SAMPLES:
        raise InputError(
            f"runs have {sweep.generations:,} generations, but a trace holds at most "
            f"{MAX_SAMPLES:,} steps. Set record_every = "
            f"{math.ceil(sweep.generations / MAX_SAMPLES)} or more."
        )
    if sweep.question() is None:  # a question checks its candidates, most of which never run
        sweep._within_limit()
        if check_points:
            sweep.points  # noqa: B018 (the model checks each combination)
    return sweep


def _check_placement(table: Mapping[str, Any], top_level: list[str], axes: list[str]) -> None:
    """In TOML, a line added at the end of the file falls into the last table."""
    for key, value in table.items():
        if str(key).lower() in map(str.lower, axes):
            raise InputError(f"{key} is a parameter of the grid. Move it below the line [grid].")
        is_listed = str(key).lower() == "case" and isinstance(value, list)
        for inner in value if is_listed else [value]:
            for name in inner if isinstance(inner, Mapping) else ():
                if str(name).lower() in top_level:
                    title = f"[[{key}]]" if is_listed else f"[{key}]"
                    raise InputError(f"{name} is inside {title}. Move it above the first [table].")


def _first_problem(errors: ValidationError) -> InputError:
    error = errors.errors()[0]
    if isinstance(cause := error.get("ctx", {}).get("error"), InputError):
        return cause
    field = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return InputError(f"{field} is missing.")
    return InputError(f"{field} is {short_repr(error['input'])}. {error['msg']}.")


def load_sweep(source: SweepSource, *, check_points: bool = True) -> Sweep:
    """Return the sweep of a file or of a dictionary. Unchecked points raise when they are used."""
    if isinstance(source, Sweep):
        return source
    if isinstance(source, Mapping):
        return parse_sweep(source, check_points=check_points)
    if not isinstance(source, str | PathLike):
        raise InputError(f"the sweep is {short_repr(source)}. Give a file, or a dictionary.")
    with naming_file(source):
        return parse_sweep(read_toml(source), check_points=check_points)

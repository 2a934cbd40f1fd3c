"""From a sweep's grid and fitness to the member of the GA family at each of its points."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

from ...sim.block_ga.errors import SettingError
from ...sim.block_ga.general.founders import founder_score, scores_of_class
from ...sim.block_ga.landscapes import LANDSCAPES, ROYAL_ROAD, Landscape
from ...sim.block_ga.setting import DEFAULT_PRESSURE, OPERATORS, SELECTIONS, Setting
from ..axes import Axis, read_grid
from ..errors import InputError
from ..formula import about_time
from ..model import Point
from ..spelling import point_text
from .axes import AXES, HOW_TO_REGISTER, OPTIONS, TOP, complete, default_of
from .fitness import PARAMETERS, Fitness, check_work, fitness_table, names_in
from .landscapes import UserLandscape, registered_landscapes, runnable

Grid = dict[str, list[Any]]


@contextmanager
def as_input_error() -> Iterator[None]:
    """Turn the simulators' complaints about a setting into `InputError`."""
    try:
        yield
    except SettingError as error:
        raise InputError(str(error)) from None


@dataclass(frozen=True)
class Family:
    """The GAs that one sweep can ask for: those with its fitness, on any known landscape.

    A point records its landscape's ``top``, so that only simulating needs a user's function.
    """

    fitness: Fitness | None = None
    registered: Mapping[str, UserLandscape | str] = field(default_factory=registered_landscapes)

    @property
    def free_names(self) -> list[str]:
        """Return the names in the formula of fitness that are axes of its own."""
        return [name for name in names_in(self.fitness) if name not in PARAMETERS]

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        """Return every axis and derived parameter, in the order of the dimensions."""
        choices = (*LANDSCAPES, *self.registered)
        return (
            *(replace(a, choices=choices) if a.name == "landscape" else a for a in AXES),
            *(
                Axis(
                    name,
                    "parameter of fitness",
                    float,
                    -1e300,
                    1e300,
                    if_missing=about_time("fitness", name),
                )
                for name in self.free_names
            ),
        )

    def read_grid(self, table: Mapping[str, Any]) -> Grid:
        """Return the values of each dimension. An option at its default is no dimension."""
        grid = read_grid(self.axes, table)
        if self.fitness is not None:
            scores = (self._top(point) + 1 for point in _points(grid, "N", "L", "K", "landscape"))
            used = {*names_in(self.fitness)} - {"N", "L", "K"}
            used |= {"q", "qL"} if used & {"q", "qL"} else set()
            check_work(self.fitness, sum(scores) * math.prod(len(grid[n]) for n in used & {*grid}))
        return {name: values for name, values in grid.items() if not _is_default(name, grid)}

    def point(self, values: Mapping[str, Any]) -> Point:
        """Return one combination of the axes' values, with the parameters derived from them."""
        point = complete(values)
        if "landscape" in point:
            point[TOP.name] = self._top(point)
        if "start_score" in point:
            point["start_epoch"] = self.setting(point).start_epoch
        return point

    def check_starts(self, points: list[Point]) -> None:
        """Refuse a ``start_epoch`` that stands for several scores on one landscape."""
        first: dict[tuple[Any, ...], tuple[int, Point]] = {}
        for point in points if self.fitness is not None else ():
            if "start_epoch" not in point or "start_score" in point:
                continue
            setting = self.setting(point)
            alike = setting.start_epoch, setting.N, setting.K, setting.landscape.name
            for score in scores_of_class(setting)[:2].tolist():
                earlier, where = first.setdefault(alike, (score, point))
                if earlier != score:
                    raise _several_scores(earlier, where, score, point)

    def setting(self, point: Point, table: Sequence[float] | None = None) -> Setting:
        """Return the GA of a point, with the fitness of each score from ``table`` if it is given.

        A rule ignores the options that are there for the other rules of the grid.
        """
        names = ("N", "K", "q", "M", "crossover", "start_epoch", *(a.name for a in OPTIONS))
        options = {name: point[name] for name in names if name in point}
        rule = point.get("selection", SELECTIONS[0])
        if rule != "truncation":
            options.pop("parents", None)
        if rule not in DEFAULT_PRESSURE or "parents" in options:
            options.pop("pressure", None)
        options["landscape"] = self._landscape(point)
        with as_input_error():
            if table is None and self.fitness is not None:
                top = options["landscape"].top(point["N"], point["K"])
                table = fitness_table(self.fitness, point, top)
            setting = Setting(**options, fitness=None if table is None else tuple(table))
            if (score := point.get("start_score")) is None:
                return setting
            # Where the class alone leads to this score, both spellings give the same runs.
            setting = setting.starting_from(score)
            by_class = replace(setting, start_score=None)
            return by_class if founder_score(by_class) == score else setting

    def sources(self, grid: Mapping[str, list[Any]]) -> dict[str, str]:
        """Return what identifies each of the user's landscapes in a grid."""
        names = [name for name in grid.get("landscape", ()) if name not in LANDSCAPES]
        return {k: text for name in names for k, text in self.own_landscape(name).sources.items()}

    def own_landscape(self, name: str) -> UserLandscape:
        """Return a user's landscape, or raise `InputError` if this process cannot run it."""
        found = self.registered.get(name, f"landscape {name} is not known. {HOW_TO_REGISTER}")
        if isinstance(found, str):
            raise InputError(found)
        return found

    def runnable_setting(self, point: Point, table: Sequence[float] | None = None) -> Setting:
        """Return the same as `setting`, with the function of a user's landscape."""
        setting = self.setting(point, table)
        if (name := setting.landscape.name) in LANDSCAPES:
            return setting
        with as_input_error():
            return replace(setting, landscape=runnable(self.own_landscape(name)))

    def differences(self, point: Point) -> list[str]:
        """Return the options that make a point's GA another than the Royal Road GA."""
        if self.setting(point).is_plain:
            return []
        names = [axis.name for axis in OPTIONS if axis.name not in ("pressure", "parents")]
        given = [name for name in names if point.get(name) not in (None, default_of(name, point))]
        return given if self.fitness is None else ["fitness", *given]

    def _landscape(self, point: Point) -> Landscape:
        name = point.get("landscape", ROYAL_ROAD.name)
        return LANDSCAPES.get(name) or Landscape(
            name, lambda N, K: int(point[TOP.name]), _not_loaded
        )

    def _top(self, point: Point) -> int:
        name = point.get("landscape", ROYAL_ROAD.name)
        with as_input_error():
            return (LANDSCAPES.get(name) or self.own_landscape(name)).top(point["N"], point["K"])


def _several_scores(one: int, first: Point, other: int, second: Point) -> InputError:
    def at(point: Point) -> str:
        differing = {name: v for name, v in point.items() if first.get(name) != second.get(name)}
        return f" at {point_text(differing)}" if differing else ""

    return InputError(
        f"start_epoch is {first['start_epoch']}, but that class of fitness means the score "
        f"{one}{at(first)} and the score {other}{at(second)}. Give the score itself, as in "
        f"start_score = {one}."
    )


def _not_loaded(*arguments: object) -> int:
    raise NotImplementedError("This setting only describes its GA. Use runnable_setting.")


def _points(grid: Grid, *names: str) -> Iterator[Point]:
    """Yield the points at which only these axes leave their first values."""
    lists = (values if name in names else values[:1] for name, values in grid.items())
    return (complete(dict(zip(grid, values, strict=True))) for values in product(*lists))


def _is_default(name: str, grid: Grid) -> bool:
    """Return whether an axis has one value, and leaving it out would change no point."""
    if len(grid[name]) > 1 or name not in (axis.name for axis in OPTIONS):
        return False
    if name == "pressure":
        return all(DEFAULT_PRESSURE[rule] == grid[name][0] for rule in _rules_with_pressure(grid))
    points = _points(grid, *(("N", "L", "K", "q", "qL") if name == "q_back" else ()))
    return all(default_of(name, point) == point[name] for point in points)


def _rules_with_pressure(grid: Mapping[str, list[Any]]) -> set[str]:
    rules = DEFAULT_PRESSURE.keys() & grid.get("selection", ())
    return rules - {"truncation"} if "parents" in grid else rules


def why_unused(name: str, given: Mapping[str, list[Any]]) -> str:
    """Return why an option would change nothing at any point of a grid, or else ""."""
    rules = given.get("selection", SELECTIONS[:1])
    if name == "parents" and "truncation" not in rules:
        return (
            f"parents is given, but {' and '.join(rules)} selection cannot use it. "
            'Leave it out, or set selection = "truncation".'
        )
    if name == "pressure" and not _rules_with_pressure(given):
        if "truncation" in rules:
            return "both pressure and parents are given. Truncation takes one: keep it."
        return (
            "pressure is given, but proportional selection cannot use it. Leave it out, or set "
            f"selection to one of {', '.join(DEFAULT_PRESSURE)}."
        )
    if name == "operator" and given[name] != [OPERATORS[0]] and "crossover" not in given:
        return (
            "operator is given, but no pair is crossed. Set crossover to the chance that one is, "
            "as in crossover = 1."
        )
    return ""


def check_crossover(setting: Setting) -> None:
    """Refuse crossover where an elite leaves one child, whose parent has no mate."""
    if setting.crossover and setting.elite and setting.children == 1:
        raise InputError(
            f"crossover is {setting.crossover:g}, but M = {setting.M:,} and elite = "
            f"{setting.elite:,} leave one child in a generation, and only pairs are crossed. For "
            f"a (μ + 2) GA with crossover, set M = {setting.M + 1:,}. For a (μ + 1) EA, set "
            "crossover = 0."
        )

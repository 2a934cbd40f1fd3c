"""From a sweep's grid and fitness to the member of the GA family at each of its points."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product
from typing import Any

from ...errors import InputError
from ...sim.block_ga.general.founders import founder_score, scores_of_class
from ...sim.block_ga.landscapes import LANDSCAPES, Landscape
from ...sim.block_ga.setting import Setting
from ..axes import Axis, Point, options_among
from ..formula import about_time
from ..spelling import point_text
from .axes import AXES, HOW_TO_REGISTER, LANDSCAPE, TOP
from .fitness import PARAMETERS, Fitness, check_work, fitness_table, names_in
from .landscapes import UserLandscape, registered_landscapes, runnable
from .sizes import derive

_FIELDS = [axis.name for axis in AXES if not axis.instead_of]
_OPTIONS = options_among(AXES)


@dataclass(frozen=True)
class Family:
    """The GAs that one sweep can ask for: those with its fitness, on any known landscape.

    A point records its landscape's ``top``, so that only simulating needs a user's function.
    """

    fitness: Fitness | None = None
    registered: Mapping[str, UserLandscape | str] = field(default_factory=registered_landscapes)

    @property
    def axes(self) -> tuple[Axis, ...]:
        """Return `AXES` with the registered landscapes, and then the free names of fitness."""
        return _axes(tuple(self.registered), self.fitness)

    def check_work(self, grid: Mapping[str, list[Any]]) -> None:
        """Refuse a grid on which the formula of fitness would be evaluated too many times."""
        if not isinstance(self.fitness, str):
            return
        sizes = {name: grid[name] for name in ("N", "L", "K", "landscape") if name in grid}
        scores, used = 0, {*names_in(self.fitness)} - sizes.keys()
        for values in product(*sizes.values()):
            with suppress(InputError):  # formulas can tie these, and each point is checked later
                scores += self._top(derive(dict(zip(sizes, values, strict=True)))) + 1
        used |= {"q", "qL"} if used & {"q", "qL"} else set()
        check_work(self.fitness, scores * math.prod(len(grid[n]) for n in used & grid.keys()))

    def point(self, values: Mapping[str, Any]) -> Point:
        """Return one combination of the axes' values, with the parameters derived from them."""
        point = derive(values)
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

        It leaves out the options that are there for other points of the grid.
        """
        values = {
            name: point[name]
            for name in _FIELDS
            if name in point and (name not in _OPTIONS or _OPTIONS[name].applies(point))
        }
        values["landscape"] = self._landscape(point)
        if table is None and self.fitness is not None:
            top = values["landscape"].top(point["N"], point["K"])
            table = fitness_table(self.fitness, point, top)
        setting = Setting(**values, fitness=None if table is None else tuple(table))
        if (score := point.get("start_score")) is None:
            return setting
        # Where the class alone leads to this score, both spellings give the same runs.
        setting = setting.starting_from(score)
        by_class = replace(setting, start_score=None)
        return by_class if founder_score(by_class) == score else setting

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
        return replace(setting, landscape=runnable(self.own_landscape(name)))

    def _landscape(self, point: Point) -> Landscape:
        name = LANDSCAPE.value_at(point)
        return LANDSCAPES.get(name) or Landscape(
            name, lambda N, K: int(point[TOP.name]), _not_loaded
        )

    def _top(self, point: Point) -> int:
        name = LANDSCAPE.value_at(point)
        return (LANDSCAPES.get(name) or self.own_landscape(name)).top(point["N"], point["K"])


def free_names(fitness: Fitness | None) -> list[str]:
    """Return the names in a formula of fitness that are axes of its own."""
    return [name for name in names_in(fitness) if name not in PARAMETERS]


@lru_cache(64)
def _axes(landscapes: tuple[str, ...], fitness: Fitness | None) -> tuple[Axis, ...]:
    landscape = replace(LANDSCAPE, choices=(*LANDSCAPES, *landscapes))
    free = (
        Axis(n, "parameter of fitness", float, -1e300, 1e300, if_missing=about_time("fitness", n))
        for n in free_names(fitness)
    )
    return *(landscape if axis is LANDSCAPE else axis for axis in AXES), *free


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

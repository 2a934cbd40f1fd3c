"""One member of the family of GAs on strings of blocks."""

import hashlib
import math
from collections.abc import Collection
from dataclasses import MISSING, dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..random.streams import stream_key
from ..selection.rules import SELECTIONS as SELECTIONS
from .errors import SettingError
from .landscapes import ROYAL_ROAD, Landscape

OPERATORS = ("one-point", "two-point", "uniform")

MAX_TOP = 100_000
MAX_CLASSES = 8192
MAX_FITNESS = 1e100
"""The largest size of a fitness, at which no sum of squares overflows."""
MAX_BLOCKS_IN_POPULATION = 2**29
"""The largest product of M and the highest class at which a class and a slot fit in one entry."""

DEFAULT_PRESSURE = {"tournament": 2.0, "truncation": 2.0, "rank": 2.0, "sigma": 1.5}
_MAX_PRESSURE = {"tournament": 1e6, "truncation": 1e18, "rank": 2.0, "sigma": 1e18}
_OF_THE_ROYAL_ROAD = ("crossover", "start_epoch", "start_score")
_WITH_SHORTCUTS = (
    *_OF_THE_ROYAL_ROAD,
    *("landscape", "fitness", "selection", "pressure", "parents", "elite", "operator", "q_back"),
)


@dataclass(frozen=True)
class Setting:
    """A GA on M strings of N blocks of K bits. With the defaults it is the Royal Road GA.

    The landscape gives a string a *score*, and ``fitness`` lists the fitness of each score. The
    distinct values of fitness, in rising order, are the *classes*.

    Each value must be within its own range. Only the ranges that depend on others are checked here.
    """

    N: int
    K: int
    q: float
    """The chance that a 1 turns to 0."""
    M: int
    crossover: float = 0.0
    """The chance that a pair is crossed."""
    start_epoch: int | None = None
    """Generation 0 is M copies of one string of this class, or by default M random strings."""
    landscape: Landscape = ROYAL_ROAD
    fitness: tuple[float, ...] | None = None
    """By default, fitness is the score."""
    selection: str = "proportional"
    pressure: float | None = None
    """About the number of children that the best string expects."""
    parents: int | None = None
    """How many strings breed under truncation, in place of ``pressure``."""
    elite: int = 0
    operator: str = "one-point"
    q_back: float | None = None
    """The chance that a 0 turns to 1, by default q."""
    start_score: int | None = None
    """Which of the scores in the class ``start_epoch`` that string has. See `starting_from`."""

    def __post_init__(self) -> None:
        _check_range("elite", self.elite, 0, self.M - 1, f" with M = {self.M:,}", whole=True)
        self._check_fitness()
        self._check_selection()
        classes = f" with {self.classes:,} classes of fitness"
        _check_range("start_epoch", self.start_epoch, 0, self.classes - 1, classes, whole=True)

    def _check_fitness(self) -> None:
        top = f"The top score of {self.landscape.name} at N = {self.N}, K = {self.K}"
        _check_range(top, self.top, 0, MAX_TOP, whole=True)
        if self.fitness and not (is_allowed := np.abs(self.score_fitness) <= MAX_FITNESS).all():
            score = is_allowed.argmin()
            name = f"fitness at n = {score}"
            _check_range(name, self.score_fitness[score], -MAX_FITNESS, MAX_FITNESS)
        if self.classes > MAX_CLASSES:
            raise SettingError(
                f"fitness has {self.classes:,} distinct values at N = {self.N}, K = {self.K}, "
                f"above the limit of {MAX_CLASSES:,}."
            )

    def _check_selection(self) -> None:
        rule = self.selection
        _check_range("parents", self.parents, 1, self.M, f" with M = {self.M:,}", whole=True)
        if rule != "proportional":
            where, whole = f" under {rule} selection", rule == "tournament"
            _check_range("pressure", self.pressure, 1, _MAX_PRESSURE[rule], where, whole=whole)
        elif self.class_fitness[0] < 0:
            raise SettingError(
                f"fitness is {self.class_fitness[0]:g} at n = {self.score_fitness.argmin()}, but "
                "proportional selection needs 0 or more. Add a constant, or choose another "
                "selection."
            )

    def starting_from(self, score: int) -> "Setting":
        """Return the same GA, with copies of one string of this score as generation 0."""
        _check_range("start_score", score, 0, self.top, f" at N = {self.N}, K = {self.K}")
        return replace(self, start_epoch=int(self.class_of_score[score]), start_score=score)

    @property
    def L(self) -> int:
        """The number of bits in a string."""
        return int(self.N * self.K)

    @cached_property
    def top(self) -> int:
        """The highest score."""
        return self.landscape.top(int(self.N), int(self.K))

    @cached_property
    def score_fitness(self) -> NDArray[np.float64]:
        """The fitness of each score."""
        if self.fitness is None:
            return np.arange(self.top + 1.0)
        return np.add(self.fitness, 0.0, dtype=float)  # turns -0.0 into 0.0

    @cached_property
    def class_fitness(self) -> NDArray[np.float64]:
        """The fitness of each class."""
        return self.score_fitness if self.fitness is None else np.unique(self.score_fitness)

    @cached_property
    def class_of_score(self) -> NDArray[np.intp]:
        """The class of each score."""
        return np.searchsorted(self.class_fitness, self.score_fitness)

    @property
    def classes(self) -> int:
        """The number of classes."""
        return len(self.class_fitness)

    @property
    def largest_M(self) -> int:
        """The size of the largest population with these classes that the kernels can hold."""
        return MAX_BLOCKS_IN_POPULATION // max(self.classes - 1, 1)

    @property
    def children(self) -> int:
        """The number of strings that are bred, and so evaluated, in each generation."""
        return int(self.M - self.elite)

    @property
    def strength(self) -> float:
        """The pressure or its default; under truncation, the number of strings that breed."""
        pressure = float(self.pressure or DEFAULT_PRESSURE.get(self.selection, 0))
        if self.selection != "truncation":
            return pressure
        return float(self.parents or parents_at(self.M, pressure))

    @property
    def back_rate(self) -> float:
        """The chance that a 0 turns to 1."""
        return float(self.q if self.q_back is None else self.q_back)

    @property
    def first_epoch(self) -> int:
        """The value of ``start_epoch`` as kernels take it: -1 for a random start."""
        return -1 if self.start_epoch is None else int(self.start_epoch)

    @cached_property
    def options(self) -> dict[str, Any]:
        """The fields that have a default and differ from it, unless that changes nothing."""
        is_idle = {
            "fitness": self.fitness and (self.score_fitness == np.arange(self.top + 1)).all(),
            "operator": not self.crossover,
            "q_back": self.back_rate == self.q,
        }
        return {
            name: getattr(self, name)
            for name, default in DEFAULTS.items()
            if getattr(self, name) != default and not is_idle.get(name)
        }

    def options_beyond(self, supported: Collection[str]) -> list[str]:
        """Return the names of those `options` that are not among the supported ones."""
        return [name for name in self.options if name not in supported]

    @property
    def is_plain(self) -> bool:
        """Whether this is the Royal Road GA, with any crossover and start."""
        return not self.options_beyond(_OF_THE_ROYAL_ROAD)

    @property
    def allows_shortcuts(self) -> bool:
        """Whether all of these are known to hold, so that work can be saved by relying on them.

        Only crossover and mutation make new strings. An elite keeps the best string. A smaller
        population is the same GA, if ``elite`` and ``parents`` shrink with it.
        """
        return not self.options_beyond(_WITH_SHORTCUTS)

    def key(self, *purpose: object) -> NDArray[np.uint64]:
        """Return the key of the random streams that serve a purpose for this setting."""
        whole = [int(n) for n in (self.N, self.K, self.M, self.first_epoch)]
        rates = float(self.q), float(self.crossover)
        options = self.options_beyond(("crossover", "start_epoch", "pressure", "parents"))
        return stream_key(*purpose, *whole, *rates, *map(self._in_key, options))

    def _in_key(self, option: str) -> tuple[str, object]:
        """Return an option as a name and a plain value, the same however it was written."""
        match option:
            case "landscape":
                return option, str(self.landscape.name)
            case "fitness":
                fractions, exponents = np.frexp(self.score_fitness)
                digits = np.array([np.round(fractions * 2**40), exponents], "<i8")
                return option, hashlib.sha256(digits.tobytes()).hexdigest()
            case "selection":
                return str(self.selection), self.strength
            case "q_back":
                return option, self.back_rate
        return option, np.asarray(self.options[option]).item()


DEFAULTS = {field.name: field.default for field in fields(Setting) if field.default is not MISSING}
"""Every option, with the value that it has in the Royal Road GA."""


def parents_at(M: int, pressure: float) -> int:
    """Return how many of M strings breed under truncation at this pressure."""
    # Rounding to nine places first keeps a half such as 33 / 4.4 from falling short.
    return max(1, math.floor(round(M / pressure, 9) + 0.5))


def _check_range(
    name: str, value: float | None, low: float, high: float, where: str = "", whole: bool = False
) -> None:
    if value is not None and not (low <= value <= high and not (whole and value % 1)):
        kind = "a whole number " if whole else ""
        allowed = f"from {low:,} to {high:,.15g}"
        raise SettingError(f"{name} is {value:,.15g}, but{where} it must be {kind}{allowed}.")

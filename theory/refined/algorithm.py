"""The GAs that the refined theory describes, apart from the size of their population."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..royal_road.operators import alignment_probability
from ..royal_road.parameters import Floats, check_count, check_probability
from .counting import block_mutation

LANDSCAPES = ("royal-road", "staircase")
SELECTIONS = ("proportional", "tournament", "rank", "truncation")
OPERATORS = ("one-point", "two-point", "uniform")

MAX_N, MAX_N_WITH_CROSSOVER, MAX_K = 64, 32, 32
LOWEST_Q, HIGHEST_Q = 1e-9, 0.25


@dataclass(frozen=True)
class Algorithm:
    """A GA on strings of N blocks of K bits. With the defaults it is the Royal Road GA."""

    N: int
    K: int
    q: float
    landscape: str = LANDSCAPES[0]
    fitness: tuple[float, ...] | None = None
    """The fitness of the scores 0..N. By default it is the score."""
    selection: str = SELECTIONS[0]
    pressure: float = 2.0
    """The children that the best string expects. Proportional selection ignores it."""
    crossover: float = 0.0
    operator: str = OPERATORS[0]

    def __post_init__(self) -> None:
        check_count("N", self.N)
        check_count("K", self.K)
        check_probability("q", self.q)
        check_probability("crossover", self.crossover)
        if self.operator not in OPERATORS:
            raise ValueError(f"operator is {self.operator!r}, but it must be one of {OPERATORS}.")
        if self.landscape in LANDSCAPES and len(self.class_fitness) != self.N + 1:
            raise ValueError(f"fitness must have one value for each score from 0 to {self.N}.")

    @cached_property
    def class_fitness(self) -> Floats:
        """Return f(n) for n = 0..N."""
        return np.array(range(self.N + 1) if self.fitness is None else self.fitness, dtype=float)

    @property
    def is_proportional(self) -> bool:
        """Return whether parents are drawn in proportion to their fitness."""
        return self.selection == SELECTIONS[0]

    @property
    def is_staircase(self) -> bool:
        """Return whether only the blocks before the first unaligned one count."""
        return self.landscape == LANDSCAPES[1]

    @cached_property
    def is_royal_road(self) -> bool:
        """Return whether this is the paper's GA, with or without crossover."""
        counts_blocks = bool((self.class_fitness == np.arange(self.N + 1)).all())
        return self.landscape == LANDSCAPES[0] and self.is_proportional and counts_blocks

    @cached_property
    def obstacle(self) -> str:
        """Return the words for what the theory does not cover in this GA, or "" if it covers it."""
        if self.landscape not in LANDSCAPES:
            return f"the landscape {self.landscape}"
        if self.selection not in SELECTIONS:
            return f"{self.selection} selection"
        if not (np.diff(self.class_fitness) > 0).all():
            return "a fitness that does not rise with every block"
        if not (self.class_fitness[0] >= 0 if self.is_proportional else self.pressure > 1):
            return "selection that does not favour the fitter string"
        if self.crossover and not self.is_royal_road:
            return "crossover together with another landscape, fitness or selection"
        return ""

    @property
    def kind(self) -> Hashable:
        """Return what GAs must share to be `Algorithms`. They then differ only in numbers."""
        rules = self.landscape, self.selection, self.operator, self.is_royal_road
        return self.N, self.K, rules, bool(self.crossover)

    @property
    def is_within_limits(self) -> bool:
        """Return whether the formulas can be evaluated at this size and mutation rate."""
        longest = MAX_N_WITH_CROSSOVER if self.crossover else MAX_N
        return longest >= self.N and self.K <= MAX_K and LOWEST_Q <= self.q <= HIGHEST_Q


class Algorithms:
    """Several GAs of one `Algorithm.kind`. Each is a row of the arrays that describe them."""

    def __init__(self, each: Iterable[Algorithm]) -> None:
        self.each = list(each)
        self.first = self.each[0]
        """The first GA, from which to read the options that all share."""
        self.N, self.K = self.first.N, self.first.K
        self.rates = tuple(ga.q for ga in self.each)
        numbers = [(ga.q, ga.pressure, ga.crossover) for ga in self.each]
        columns: list[Floats] = list(np.array(numbers, dtype=float).T)
        self.q, self.pressure, self.crossover = columns
        self.class_fitness = np.array([ga.class_fitness for ga in self.each])

    @cached_property
    def alignment(self) -> Floats:
        """Return the chance A that mutation aligns a random unaligned block (5.3)."""
        return np.array([alignment_probability(self.K, q) for q in self.rates])

    @cached_property
    def block_mutation(self) -> Floats:
        """Return `block_mutation` for each GA."""
        return block_mutation(self.K, self.q)

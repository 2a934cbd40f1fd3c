"""What a model gives the pipeline when a sweep states a question, and not a number of runs.

Such a sweep runs in *rounds*. Each is a request for some of its points, each with its own number
of replicates, and follows from the sweep and the finished runs alone. So a command that is killed,
doubled or moved plans the same rounds.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

Values = dict[str, Any]
"""The value of each dimension of the grid at one point."""

Round = list[tuple[Values, int]]
"""Points, each with all the replicates that it is to have."""

MapTasks = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]
"""Calls a function on each job, wherever the sweep runs, and returns the results in order."""


class Candidates(NamedTuple):
    """What a question may ask for: any point of the grid, with up to ``replicates`` runs."""

    grid: Mapping[str, list[Any]]
    point: Callable[[Values], dict[str, Any]]
    generations: Callable[[dict[str, Any]], int]
    seed: int
    replicates: int
    record_every: int = 1


class Measured(NamedTuple):
    """A point that has runs, and what `Question.summary` says of them."""

    values: Values
    runs: int
    results: Mapping[str, ArrayLike]


class NextRound(NamedTuple):
    """The next round, which is empty once no more runs are wanted, and how far the answer is."""

    round: Round
    converged: int
    answers: int
    precision: float
    """That of the widest limits, as a fraction."""

    def sentence(self) -> str:
        """Say how many values are precise enough."""
        widest = f", widest ±{self.precision:.1%}" if self.precision < 10 else ""
        return f"{self.converged:,} of {self.answers:,} converged{widest}"


class Question(ABC):
    """Plans the rounds of one sweep."""

    @abstractmethod
    def summary(self, point: dict[str, Any]) -> Any:
        """Return an empty `Summary` of just what planning needs."""

    @abstractmethod
    def plan(self, measured: list[Measured], map_tasks: MapTasks) -> NextRound:
        """Return the points that need more runs than they have."""

    @abstractmethod
    def expected(self) -> tuple[Round, Round]:
        """Guess, without simulating, at the runs that the answer will take; and give the most."""

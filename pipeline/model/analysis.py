"""An analysis: what it reads of the runs, what it gives, and how it computes that."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ..axes import Point
from .summary import Runs
from .variables import Variable

if TYPE_CHECKING:
    import xarray as xr

Waits = Callable[[Callable[[str], NDArray[Any]]], tuple[NDArray[Any], NDArray[np.bool_]]]
"""Takes what reads a per-run variable by its name. Returns each run's wait, or NaN if it has none,
and whether that is censored."""


@dataclass(frozen=True)
class Statistic:
    """A variable of an analysis that has no limits, such as a count.

    ``dims`` are those that it has besides the grid's.
    """

    name: str
    long_name: str
    units: str = "1"
    dims: tuple[str, ...] = ()
    _: KW_ONLY
    dtype: str = "float64"

    def stored(self, group: str) -> Iterator[Variable]:
        """Yield the variables that a summary group holds for it."""
        yield Variable(group, self.name, self.dims, self.long_name, self.units, self.dtype)

    def values(self, results: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values of the `stored` variables by name, from an analysis's results."""
        return {self.name: results[self.name]}


class Prediction(NamedTuple):
    """A theory's value of a quantity, which is stored beside it with the ratio of the two."""

    theory: str
    long_name: str
    is_log10: bool = False
    has_range: bool = False
    """Whether the analysis also says where the theory is within its tested range."""


@dataclass(frozen=True, kw_only=True)
class Quantity(Statistic):
    """An estimate with 95% limits. Its result is three arrays: the value, the low and the high.

    `[until]`, `epochal.compare`, `epochal.plot.curves` and the report work with any quantity.
    """

    words: str = ""
    """How a sentence calls it, such as "the time to loss". By default that is its name."""
    predictions: tuple[Prediction, ...] = ()
    bound_flag: str = ""
    """If it can be a mere lower bound, the result that is 1 there. That is called
    "NAME_is_lower_bound" or "is_lower_bound". The upper limit of a bound is infinite."""
    per_event: bool = False
    """Whether it is a time or a cost per event, with Poisson's lower limit where none was seen."""
    waits: Waits | None = None
    """If it is the mean of one wait for each run, what gives those for the log-rank test."""

    def __post_init__(self) -> None:
        # Charts know a bound by the name of its flag, also in a store whose model is not at hand.
        if self.bound_flag not in ("", f"{self.name}_is_lower_bound", "is_lower_bound"):
            raise InputError(
                f'The bound_flag of {self.name} must be "{self.name}_is_lower_bound", '
                f"not {self.bound_flag!r}."
            )

    @property
    def in_words(self) -> str:
        """Return how a sentence calls the quantity."""
        return self.words or self.name

    def stored(self, group: str) -> Iterator[Variable]:
        """Yield the estimate, its limits, its flag, and each prediction with its ratio."""
        name, units = self.name, self.units
        rows = [
            (name, self.long_name, units),
            (f"{name}_low", f"lower 95% limit of {name}", units),
            (f"{name}_high", f"upper 95% limit of {name}", units),
        ]
        if self.bound_flag:
            rows.append((self.bound_flag, f"1 where {name} is only a lower bound", "1"))
        for each in self.predictions:
            theory, own_units = each.theory, f"log10({units})" if each.is_log10 else units
            rows += [
                (self._predicted(each), each.long_name, own_units),
                (f"{name}_over_{theory}", f"measured {name} over the {theory} value", "1"),
            ]
            if each.has_range:
                in_range = f"1 where the {theory} theory is in its range"
                rows.append((f"{theory}_{name}_in_range", in_range, "1"))
        return (Variable(group, n, self.dims, text, unit, self.dtype) for n, text, unit in rows)

    def values(self, results: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values of the `stored` variables by name, from an analysis's results.

        A prediction's result has the theory's name before the quantity's. With a range, it is a
        pair of the values and the flags.
        """
        name, (value, low, high) = self.name, results[self.name]
        found = {name: value, f"{name}_low": low, f"{name}_high": high}
        if self.bound_flag:
            found[self.bound_flag] = results[self.bound_flag]
            value = np.where(results[self.bound_flag] == 1, np.nan, value)
        for each in self.predictions:
            predicted = results[f"{each.theory}_{name}"]
            if each.has_range:
                predicted, found[f"{each.theory}_{name}_in_range"] = predicted
            found[self._predicted(each)] = predicted
            found[f"{name}_over_{each.theory}"] = (
                value * 10**-predicted
                if each.is_log10
                else value / np.where(predicted > 0, predicted, np.nan)
            )
        return found

    def _predicted(self, prediction: Prediction) -> str:
        return f"{prediction.theory}_{'log10_' * prediction.is_log10}{self.name}"


class Analysis:
    """One summary group of a store, and all that epochal needs to know of it.

    A subclass sets ``group``, ``title``, ``reads`` and ``variables``, and defines `start`, `add`
    and `result`. These work on several grid points at once, in memory that does not grow with the
    runs. A model lists the class in its ``analyses``.
    """

    group: str
    """The name of the group."""
    title: str = ""
    """The heading of its section in the report. Without one, the model's own page shows it."""
    reads: tuple[str, ...] = ()
    """The per-run variables that `add` needs, besides ``generations`` and ``last_generation``. A
    store that lacks one of them goes without this analysis."""
    variables: tuple[Statistic, ...] = ()
    method: str = ""
    """What the methods paragraph says of its estimators."""
    references: tuple[str, ...] = ()
    padded: tuple[str, ...] = ()
    """The dimensions whose size may differ between points that are analysed together."""

    points: list[Point]
    """The grid points that are being analysed."""
    sizes: Mapping[str, int]
    """The sizes of their dimensions, such as "epoch"."""
    record_every: int
    others: Mapping[str, "Analysis"]
    """All analyses that are being made of the same points, by group."""

    def __init__(self, model: Any) -> None:
        if isinstance(self.reads, str):
            raise InputError(f'reads of the analysis {self.group} must be ("{self.reads}",).')
        self.model = model

    def declared(self) -> tuple[Statistic, ...]:
        """Return ``variables``. An analysis whose variables depend on the model overrides this."""
        return self.variables

    def start(self) -> None:
        """Make empty sums for `points`."""

    def add(self, runs: Runs) -> None:
        """Take in more runs. Each variable of ``reads`` is over (run, point, ...)."""

    def result(self) -> Mapping[str, Any]:
        """Return the result of each of ``variables`` by its name, over (point, ...)."""
        return {}

    def kind(self, point: Point) -> Hashable:
        """Return what points must share to be analysed together, besides their `sizes`."""
        return None

    def combine(self, groups: Mapping[str, "xr.Dataset"]) -> Mapping[str, "xr.Dataset"]:
        """Return groups that compare the points of the summaries in ``groups``.

        An analysis that ``reads`` nothing makes its own group here, with its ``variables``.
        """
        return {}

    def describe(self, points: list[Point]) -> str:
        """Return what the methods paragraph says of the analysis at these points."""
        return self.method

    def obstacle(self, point: Point, quantity: str, epoch: int | None) -> str:
        """Return why no number of runs could give a quantity at a point, or else ""."""
        return ""

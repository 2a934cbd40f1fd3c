"""All that follows from a model's list of analyses: its summaries and its report."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Self
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from ...errors import InputError
from ..axes import Point
from .analysis import Analysis, Quantity
from .question import Candidates, Question
from .summary import Runs, Summary
from .variables import Variable

if TYPE_CHECKING:
    import xarray as xr

    from ..report.page import Page

Analyses = tuple[type[Analysis] | str, ...]


class Analysed:
    """The part of a `Model` that its author need not write, but may override."""

    analyses: ClassVar[Analyses] = ()
    """The analyses that this class adds to those of its bases. One that is given as the text
    "module:Class" is imported on use."""
    not_stored: ClassVar[frozenset[str]] = frozenset()
    """The per-run variables that the store at hand lacks."""

    def summary_variables(self) -> tuple[Variable, ...]:
        """Return the variables of `summary`. The pipeline adds ``runs`` to each of their groups."""
        analyses = _with_results(analyses_of(self))
        found = tuple(v for a in analyses for each in a.declared() for v in each.stored(a.group))
        _check_names(self, found)
        return found

    def summary(self, point: Point, record_every: int) -> Summary:
        """Return an empty summary of this point."""
        return PointSummary(analyses_of(self), point, record_every)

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
        combined: dict[str, xr.Dataset] = {}
        for analysis in analyses_of(self):
            combined |= analysis.combine({**groups, **combined})
        return combined

    def question(self, candidates: Candidates) -> Question | None:
        """Return what plans a sweep's rounds, if the settings state a question."""
        return None

    def advice(self, points: list[Point], generations: int, *, quick: bool = False) -> list[str]:
        """Return warnings for a dry run. A real run gives those that are ``quick`` to find."""
        return []

    def report(self, store: "xr.DataTree", points: list[Point]) -> "Page":
        """Return the findings, overview and picker of a store as `epochal.open` shows it.

        ``points`` are those to offer in the picker: points with finished runs, 500 at most, each
        by the values of the grid's dimensions. The pipeline adds the title, `describe`, how many
        runs are finished, the versions, and a section for each analysis that has a title. Per-run
        groups are lazy, without Dask, and the root's attribute "unfinished" lists the points that
        lack runs. Code under charts can assume ``epochal`` and ``tree = epochal.open(...)``.

        By default, the picker has a chart of each quantity that is a curve at one point.
        """
        from ..report.quantities import page_of_points  # on use, since it imports xarray

        return page_of_points(store, [each.group for each in analyses_of(self)], points)


@cache
def analysis_classes(model: type) -> list[type[Analysis]]:
    """Return the analyses that a model's class and its bases list."""
    listed = (each for base in reversed(model.__mro__) for each in vars(base).get("analyses", ()))
    return list(dict.fromkeys(resolve_name(a) if isinstance(a, str) else a for a in listed))


def _every(model: Any) -> list[Analysis]:
    return [kind(model) for kind in analysis_classes(model.__class__)]


def _with_results(analyses: Iterable[Analysis]) -> list[Analysis]:
    """Return the analyses that add up the runs of each point, and do not only compare points."""
    return [each for each in analyses if type(each).result is not Analysis.result]


def _check_names(model: Any, variables: Sequence[Variable]) -> None:
    """Refuse an analysis whose group or variable would take the place of something else."""
    groups = {variable.group for variable in model.run_variables()}
    coordinates = ["runs", *(each.name for each in (*model.axes, *model.dimensions()))]
    paths = [*groups, *(analysis.group for analysis in _every(model))]
    paths += [variable.path for variable in variables]
    paths += [f"{group}/{name}" for group in {v.group for v in variables} for name in coordinates]
    for path, count in Counter(paths).items():
        if count > 1:
            raise InputError(
                f"an analysis of the model {model.name} gives {path}, but that name is taken. "
                "Choose another."
            )


def missing_input(analysis: Analysis) -> list[str]:
    """Return the variables that an analysis reads, and that its model's runs lack."""
    model = analysis.model
    stored = {variable.name for variable in model.run_variables()} - model.not_stored
    return sorted(set(analysis.reads) - stored - {"generations", "last_generation"})


def analyses_of(model: Analysed) -> list[Analysis]:
    """Return the analyses of a model for which its runs have the input."""
    return [analysis for analysis in _every(model) if not missing_input(analysis)]


def skipped_analyses(model: Analysed) -> list[str]:
    """Return a sentence on each analysis of a model for which its runs lack the input."""
    return [
        f"The analysis {analysis.group} is left out, since {lacking[0]} is not among the per-run "
        "variables of this store."
        for analysis in _every(model)
        if (lacking := missing_input(analysis))
    ]


class PointSummary(Summary):
    """Some analyses of one grid point."""

    def __init__(self, analyses: list[Analysis], point: Point, record_every: int) -> None:
        self.analyses, self.point, self.record_every = analyses, point, record_every
        self.reads = tuple({name for analysis in analyses for name in analysis.reads})

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Return the point's sizes along the dimensions that no analysis pads."""
        padded = {dim for analysis in self.analyses for dim in analysis.padded}
        sizes = self.analyses[0].model.sizes(self.point) if self.analyses else {}
        return {dim: size for dim, size in sizes.items() if dim not in padded}

    @property
    def kind(self) -> Hashable:
        """Return the sizes, and whatever else the analyses need their points to share."""
        return *self.sizes.values(), *(analysis.kind(self.point) for analysis in self.analyses)

    @classmethod
    def joined(cls, summaries: Sequence[Self]) -> Summary:
        """Return the same analyses of several points at once."""
        return _JointSummary(summaries)

    @cached_property
    def _alone(self) -> Summary:
        return self.joined([self])

    def add(self, runs: Runs) -> None:
        """Take in more runs."""
        self._alone.add({name: values[:, None] for name, values in runs.items()})

    def result(self) -> Mapping[str, ArrayLike]:
        """Return the values of all variables, by path."""
        return {path: np.asarray(values)[0] for path, values in self._alone.result().items()}


class _JointSummary(Summary):
    def __init__(self, summaries: Sequence[PointSummary]) -> None:
        first, points = summaries[0], [summary.point for summary in summaries]
        self._analyses = {each.group: type(each)(each.model) for each in first.analyses}
        others = WeakValueDictionary(self._analyses)  # a cycle would keep their sums in memory
        for analysis in self._analyses.values():
            analysis.points, analysis.sizes = points, first.sizes
            analysis.record_every, analysis.others = first.record_every, others
            analysis.start()

    def add(self, runs: Runs) -> None:
        # All analyses share these arrays, so none may write to them.
        runs = {name: np.broadcast_to(values, values.shape) for name, values in runs.items()}
        for analysis in self._analyses.values():
            analysis.add(runs)

    @np.errstate(all="ignore")
    def result(self) -> Mapping[str, ArrayLike]:
        return dict(
            item for each in _with_results(self._analyses.values()) for item in _results(each)
        )


def _results(analysis: Analysis) -> Iterator[tuple[str, ArrayLike]]:
    """Yield the path and the values of each variable that an analysis declares."""
    results = analysis.result()
    for variable in analysis.declared():
        try:
            found = variable.values(results)
        except (KeyError, TypeError, ValueError):
            found = {}
        if {np.ndim(values) for values in found.values()} != {1 + len(variable.dims)}:
            limits = " with its lower and upper limit, each" * isinstance(variable, Quantity)
            raise InputError(
                f"result of the analysis {analysis.group} must give {variable.name}{limits} over "
                f"({', '.join(['point', *variable.dims])}), as its variables declare."
            )
        yield from ((f"{analysis.group}/{name}", values) for name, values in found.items())

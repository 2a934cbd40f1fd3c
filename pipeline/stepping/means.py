"""The means of a model's observations over its runs, and their report."""

from collections.abc import Collection, Mapping

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..analysis.point_table import PointTable
from ..analysis.statistics.means import RunningMean
from ..model import Point, Runs, Summary, Variable
from ..report.curves import curves
from ..report.entries import Entries
from ..report.grid import evenly_spaced, picker
from ..report.page import Page, Section
from ..report.quantities import MOST_CURVES, sampled

GROUP = "means"


def variables(observed: Mapping[str, str]) -> tuple[Variable, ...]:
    """Return the mean and its limits for each observation."""
    parts = {"": "mean over runs", "_low": "lower 95% limit", "_high": "upper 95% limit"}
    return tuple(
        Variable(GROUP, name + end, ("generation",), f"{meaning}: {part}")
        for name, meaning in observed.items()
        for end, part in parts.items()
    )


class TraceMeans(Summary):
    """The mean of each trace over the runs of one point."""

    def __init__(self, names: Collection[str]) -> None:
        self.reads = tuple(names)  # type: ignore[misc]
        self._means = {name: RunningMean() for name in names}
        self._least, self._most = dict.fromkeys(names, np.nan), dict.fromkeys(names, np.nan)

    def add(self, runs: Runs) -> None:
        """Add more runs to each mean."""
        for name, mean in self._means.items():
            mean.add(runs[name])
            self._least[name] = np.fmin.reduce(runs[name], None, initial=self._least[name])
            self._most[name] = np.fmax.reduce(runs[name], None, initial=self._most[name])

    def result(self) -> Mapping[str, ArrayLike]:
        """Return the means with their limits.

        The values seen in any generation stand in for the quantity's range, which is not known.
        So a quantity that never varied has no limits.
        """
        values: dict[str, ArrayLike] = {}
        for name, mean in self._means.items():
            least, most = self._least[name], self._most[name]
            estimate = mean.estimate(least, most)
            low, high = np.where(least < most, estimate[1:], np.nan)
            values |= estimate._replace(low=low, high=high).named(f"{GROUP}/{name}")
        return values


def page(observed: Mapping[str, str], store: xr.DataTree, points: list[Point]) -> Page:
    """Return a chart of each observation over time, for several points and for each one."""
    table = PointTable(store[GROUP].to_dataset(), GROUP)
    indices = table.indices(points)

    def section(title: str, shown: list[int]) -> list[Section]:
        charts = [
            curves(
                sampled(Entries(table, name, shown), "generation"),
                name,
                "generation",
                label=name,
                title=meaning[:1].upper() + meaning[1:],
                y_log=False,
                caption="The mean over the runs, with its 95% interval.",
                empty="It was never defined.",
            )
            for name, meaning in observed.items()
        ]
        return [Section(title, charts)]

    shown = evenly_spaced(indices, MOST_CURVES)
    title = "Every point" if len(shown) == len(indices) else f"{len(shown)} of the points"
    return Page(
        "",
        sections=section(title, shown) if len(shown) > 1 else [],
        picker=picker(table, indices, lambda index: section("Means over the runs", [index])),
    )

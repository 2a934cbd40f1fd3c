"""Give the runs of one Royal Road setting, with the measurements that several figures share."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ....pipeline.report.chart import Line, Rules
from ....pipeline.report.thinning import thin
from ....theory.royal_road.centres import epoch_centres
from ....theory.royal_road.parameters import Floats
from ..stores import GridPoint, Stores
from .verdicts import quantile

SHORTEST_SETTLED = 1000  # generations, over all runs
PEAK = 1.5
PANELS: dict[str, tuple[str, dict[str, Any]]] = {
    "a": ("paper-large", {"q": 0.001, "M": 5000}),
    "b": ("paper-short-blocks", {"M": 5000}),
    "c": ("paper-short-blocks", {"M": 300}),
    "d": ("paper-small", {"q": 0.001, "M": 500}),
    "e": ("paper-small", {"q": 0.0075, "M": 500}),
    "f": ("paper-large", {"q": 0.0075, "M": 7500}),
    "g": ("paper-small", {"q": 0.001, "M": 50}),
    "h": ("paper-small", {"q": 0.005, "M": 50}),
    "i": ("paper-long-blocks", {"M": 50}),
}
"""The sweep and the grid point of each panel of figure 1."""
MEAN_FITNESS = "mean fitness (blocks)"
_DRAWN_POINTS = 1200


class RoyalRoadRuns(GridPoint):
    """Holds the runs of one setting, and the levels of its epochs by (6.14)."""

    def __init__(self, stores: Stores, sweep: str, **point: Any) -> None:
        super().__init__(stores, sweep, **point)
        parameters = self["fitness"]
        self.N, self.K, self.M = (int(parameters[name]) for name in "NKM")
        self.q = float(parameters["q"])
        self.setting = self.N, self.K, self.q, self.M
        self.label = f"N = {self.N}, K = {self.K}, q = {self.q:g}, M = {self.M:,}"
        self.levels = epoch_centres(self.N, self.K, self.q).fitness

    def late(self, name: str) -> Floats:
        """Return a trace over the last quarter of the runs, as (replicate, time)."""
        return self.each(f"traces/{name}")[:, 3 * len(self.generation) // 4 :]

    def late_range(self, name: str) -> tuple[float, float]:
        """Return the range of the central 95% of a trace, in the last quarter of the runs."""
        values = self.late(name)
        return quantile(values, 0.025), quantile(values, 0.975)

    def settled(self, lowest: int = 0) -> list[int]:
        """Return the epochs from ``lowest`` on in which the runs were steady for long enough."""
        generations = self["fitness"]["level_generations"]
        return [n for n in range(lowest, self.N + 1) if generations[n] >= SHORTEST_SETTLED]

    def offsets(self) -> Floats:
        """Return how far the measured level of each epoch is from the predicted one."""
        return np.asarray(np.abs(self["fitness"]["level"][: self.N + 1] - self.levels))

    def spread(self, variance: str = "variance") -> Floats:
        """Return the standard deviation of mean fitness within each epoch."""
        return np.asarray(np.sqrt(self["fitness"][variance]))

    def time_near(self, centre: Any, reach: Any, histogram: str = "histogram") -> Floats:
        """Return the generations per run with mean fitness within ``reach`` of ``centre``."""
        view = self["fitness"]
        known = np.isfinite(view["bin_centre"])
        ends = view["bin_centre"][known] + view["bin_width"] / 2
        total = np.cumsum(view[histogram][known])
        lower, upper = (np.interp(end, ends, total) for end in (centre - reach, centre + reach))
        return np.asarray(upper - lower)

    @np.errstate(all="ignore")
    def contrast(self) -> Floats:
        """Return, for each epoch, the histogram at its level over that at its higher flank."""
        half = np.gradient(self.levels) / 2
        left, at, right = (self.time_near(self.levels + k * half, half / 5) for k in (-1, 0, 1))
        return np.asarray(at / np.maximum(left, right))

    def peaks(self, epochs: Iterable[int]) -> list[int]:
        """Return those of some epochs that have a peak, which is the test of section 7.2."""
        contrast = self.contrast()
        return [n for n in epochs if contrast[n] >= PEAK]

    def climb_length(self) -> int:
        """Return enough generations to show the first run's climb, and a while after it."""
        starts = self.stores.first_run(self.sweep, **self.point)["start"].values
        return int(np.fmin(1.5 * starts[-1] + 100, self.generation[-1]))

    def trace(self, name: str, until: int, **style: Any) -> Line:
        """Draw a trace up to a generation. It is always of the first run, whatever that does."""
        values = self.stores.first_run(self.sweep, **self.point)[name].sel(generation=slice(until))
        line = thin(values["generation"], values, _DRAWN_POINTS)
        return Line(*line, label=name.replace("_", " "), **style)


def panel(stores: Stores, letter: str) -> RoyalRoadRuns:
    """Return the runs with the parameters of a panel of figure 1."""
    sweep, point = PANELS[letter]
    return RoyalRoadRuns(stores, sweep, **point)


def level_rules(levels: Floats, epochs: range, label: str, **style: Any) -> Rules:
    """Return horizontal lines at the levels of some epochs."""
    return Rules("y", levels[epochs], list(map(str, epochs)), role="paper", label=label, **style)

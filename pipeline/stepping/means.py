"""The means of a model's observations over its runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..analysis.statistics.means import RunningMean
from ..model import Analysis, Quantity, Runs


class Means(Analysis):
    """The mean of each trace in `StepModel.observed`, in each generation."""

    group, title = "means", "Means over the runs"

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.reads = tuple(model.observed)
        self.variables = tuple(
            Quantity(name, f"{meaning}: mean over runs", dims=("generation",))
            for name, meaning in model.observed.items()
        )

    def start(self) -> None:
        """Make empty means."""
        self._means = {name: RunningMean(len(self.points)) for name in self.reads}
        self._ranges = {name: np.full((2, len(self.points)), np.nan) for name in self.reads}

    def add(self, runs: Runs) -> None:
        """Add more runs to each mean."""
        for name, mean in self._means.items():
            mean.add(runs[name].swapaxes(1, 2))
            for end, extreme in zip(self._ranges[name], (np.fmin, np.fmax), strict=True):
                extreme(end, extreme.reduce(runs[name], axis=(0, 2)), out=end)

    def result(self) -> Mapping[str, Any]:
        """Return the means with their limits.

        The values seen in any generation stand in for the quantity's range, which is not known.
        So a quantity that never varied has no limits.
        """
        results = {}
        for name, mean in self._means.items():
            least, most = self._ranges[name]
            value, low, high = mean.estimate(least, most)
            results[name] = value.T, *np.where(least < most, [low, high], np.nan).swapaxes(1, 2)
        return results

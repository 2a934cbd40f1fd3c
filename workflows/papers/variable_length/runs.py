"""Give the runs of one variable-length setting, and compare their means with predictions."""

import json
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ....pipeline.analysis.statistics.intervals import Floats, Z
from ....pipeline.variable_length.inputs import normalised, whole_individuals
from ..stores import GridPoint, Stores

STANDARD_ERRORS = 5
"""A thousand comparisons raise a false alarm in fewer than 1 in 1,000 sets of runs."""
OPERATORS = ("one-point", "uniform")


class VariableLengthRuns(GridPoint):
    """Holds the runs of one setting: by default the largest M, p_c and p_m, and one-point."""

    def __init__(self, stores: Stores, sweep: str, **point: Any) -> None:
        grid = stores.open(sweep)["traces"].coords
        largest = {name: grid[name][-1].item() for name in ("M", "p_c", "p_m")}
        super().__init__(stores, sweep, **largest | {"operator": "one-point"} | point)
        self.M, self.p_c, self.means = self.point["M"], self.point["p_c"], self["trajectories"]
        self.label = f"{self.count:,} runs of M = {self.M:,}"
        shares = json.loads(self.tree.attrs["sweep"])["initial"]
        self.initial = normalised(whole_individuals(tuple(shares.items()), self.M))

    def columns(self, schemata: list[str]) -> list[int]:
        """Return the positions of these schemata among the recorded ones."""
        return [self.means["schema"].tolist().index(schema) for schema in schemata]

    def shares(self, schemata: list[str]) -> tuple[Floats, Floats, Floats]:
        """Return the mean shares with their limits, over (generation, schema)."""
        return self.means.limits("proportion", (slice(None), self.columns(schemata)))


def at_each_size(stores: Stores, sweep: str, **point: Any) -> list[VariableLengthRuns]:
    """Return the runs of a sweep at each population size, from the smallest."""
    sizes = np.asarray(stores.open(sweep)["traces/M"]).tolist()
    return [VariableLengthRuns(stores, sweep, M=M, **point) for M in sizes]


def near(measured: tuple[Any, Any, Any], expected: ArrayLike, allowance: float = 1e-12) -> Any:
    """Return whether each mean, given with its 95% limits, is as expected, but for chance."""
    value, low, high = measured
    error = np.maximum(high - value, value - low) / Z
    return np.abs(value - expected) <= STANDARD_ERRORS * error + allowance


def agreement(claim: Any, *details: Any) -> Literal["agrees", "partly", "disagrees"]:
    """Judge a claim by whether its effect is there at all, and whether its size is as predicted."""
    if not np.all(claim):
        return "disagrees"
    return "agrees" if all(map(np.all, details)) else "partly"

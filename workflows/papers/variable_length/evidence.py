"""Give the variable-length paper's verdicts what they share: a grid point, and tests of means."""

import json
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ....pipeline.analysis.point_table import PointTable, PointView
from ....pipeline.analysis.statistics.intervals import Floats, Z
from ....pipeline.variable_length.inputs import normalised
from ....pipeline.variable_length.model import VariableLength

ERRORS = 5
"""A thousand comparisons raise a false alarm in fewer than 1 in 1,000 sets of runs."""


class Evidence:
    """Holds a point of a store: by default the largest M, p_c and p_m, and one-point crossover."""

    def __init__(self, store: xr.DataTree, **where: Any) -> None:
        self.store = store
        self.tree_code = f'epochal.open(folder + "/{store.name}")' if store.name else "tree"
        grid = store["trajectories"].to_dataset()
        largest = {name: grid[name].values[-1].item() for name in ("M", "p_c", "p_m")}
        self.point: dict[str, Any] = largest | {"operator": "one-point"} | where
        self.M, self.p_c = self.point["M"], self.point["p_c"]
        sweep = json.loads(store.attrs["sweep"])
        model = VariableLength(**{k: sweep[k] for k in VariableLength.model_fields if k in sweep})
        self.initial = normalised(model.counts(self.M))
        self.means = self.group("trajectories")
        self.generation = self.means["generation"]

    def group(self, name: str, along: str = "") -> PointView:
        """Return a summary group at this point, or at every value of the axis ``along``."""
        table = PointTable(self.store[name].to_dataset(), name, self.tree_code)
        return PointView(table, table.view(self.point).index, along)

    def shares(self, schemata: list[str]) -> tuple[Floats, Floats, Floats]:
        """Return the mean shares with their limits, over (generation, schema)."""
        columns = [self.means["schema"].tolist().index(schema) for schema in schemata]
        return self.means.limits("proportion", (slice(None), columns))

    @property
    def sample(self) -> str:
        """Return the number and the size of the runs, as text."""
        return f"{int(self.means['runs']):,} runs of M = {self.M:,}"


def near(measured: tuple[Any, Any, Any], expected: ArrayLike, allowance: float = 1e-12) -> Any:
    """Return whether each mean, given with its 95% limits, is within `ERRORS` standard errors."""
    value, low, high = measured
    error = np.maximum(high - value, value - low) / Z
    return np.abs(value - expected) <= ERRORS * error + allowance


def agreement(claim: Any, *details: Any) -> Literal["agrees", "partly", "disagrees"]:
    """Judge a claim by whether its effect is there at all, and whether its size is as predicted."""
    if not np.all(claim):
        return "disagrees"
    return "agrees" if all(map(np.all, details)) else "partly"

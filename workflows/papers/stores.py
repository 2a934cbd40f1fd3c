"""Read the stores in a paper's folder, one grid point at a time."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...pipeline.analysis.point_table import PointTable, PointView
from ...pipeline.simulation.replay import replay
from ...pipeline.store import view
from ...pipeline.store.files import Location


class Stores:
    """Opens a paper's stores by the names of their sweeps, and replays their first runs, once."""

    def __init__(self, folder: Location, client: Any = None) -> None:
        """Take the paper's folder, and the workers for simulations that are not in a sweep."""
        self.folder, self.client = str(folder).rstrip("/"), client
        self.open = cache(lambda sweep: view.open(f"{self.folder}/{sweep}.zarr"))
        self.first_run = cache(lambda sweep, **at: replay(f"{self.folder}/{sweep}.zarr", 0, **at))


class GridPoint:
    """Gives the summaries and the runs of one grid point as NumPy arrays."""

    def __init__(self, stores: Stores, sweep: str, **point: Any) -> None:
        self.stores, self.sweep, self.point = stores, sweep, point
        self.tree = stores.open(sweep)
        self.count = self.tree["traces"].sizes["replicate"]
        self.generation = np.asarray(self.tree["traces/generation"])
        self._views: dict[str, PointView] = {}

    def __getitem__(self, group: str) -> PointView:
        """Return a summary group at this point."""
        if group not in self._views:
            self._views[group] = self.along("", group)
        return self._views[group]

    def along(self, axis: str, group: str) -> PointView:
        """Return a summary group at every value of one axis, and otherwise at this point."""
        point = {name: value for name, value in self.point.items() if name != axis}
        return PointView(PointTable(self.tree[group].to_dataset().sel(point), group), 0, axis)

    def each(self, path: str) -> NDArray[Any]:
        """Return a per-run variable such as "traces/mean_fitness", with the replicate first."""
        runs: Any = self.tree[path].sel(self.point)
        return np.asarray(runs.squeeze(runs.dims[: runs.dims.index("replicate")]))

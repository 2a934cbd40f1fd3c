"""Run the paper's sweeps, and give the runs of one grid point as arrays."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import xarray as xr

from ....pipeline.analysis.point_table import PointTable, PointView, grid_dimensions
from ....pipeline.run import run
from ....pipeline.simulation.replay import replay
from ....pipeline.spelling import format_value
from ....theory.royal_road.centres import epoch_centres
from ....theory.royal_road.parameters import Floats
from ...bundled import bundled_sweeps
from ..snippets import program

Result = TypeVar("Result")

SHORTEST_SETTLED = 1000  # generations, over all runs
SWEEPS = ("small", "large", "short-blocks", "long-blocks", "three-blocks", "crossover", "climbs")
PANELS: dict[str, tuple[str, dict[str, Any]]] = {
    "a": ("large", {"q": 0.001, "M": 5000}),
    "b": ("short-blocks", {"M": 5000}),
    "c": ("short-blocks", {"M": 300}),
    "d": ("small", {"q": 0.001, "M": 500}),
    "e": ("small", {"q": 0.0075, "M": 500}),
    "f": ("large", {"q": 0.0075, "M": 7500}),
    "g": ("small", {"q": 0.001, "M": 50}),
    "h": ("small", {"q": 0.005, "M": 50}),
    "i": ("long-blocks", {"M": 50}),
}


class Runs:
    """Holds all the replicates of one grid point."""

    def __init__(self, store: str, tree: xr.DataTree, point: dict[str, Any]) -> None:
        self._store, self._tree, self._point = store, tree, point
        self._path = f'folder + "/{store.rpartition("/")[2]}"'
        self._views: dict[str, PointView] = {}
        self._arrays: dict[str, Floats] = {}
        traces = self._group("traces")
        self.N, self.K, self.M = (int(traces[name].item()) for name in "NKM")
        self.q, self.count = float(traces["q"].item()), traces.sizes["replicate"]
        self.generation = traces["generation"].values
        self.levels = epoch_centres(self.N, self.K, self.q).fitness

    def _group(self, name: str) -> xr.Dataset:
        return self._tree[name].to_dataset().sel(self._point)

    def __getitem__(self, group: str) -> PointView:
        """Return a summary group at this point."""
        if group not in self._views:
            table = PointTable(self._tree[group].to_dataset(), group)
            self._views[group] = table.view(self._point)
        return self._views[group]

    def each(self, path: str, most: int | None = None) -> Floats:
        """Return a per-run variable such as "traces/mean_fitness", with the replicate first."""
        key, (group, name) = f"{path} {most}", path.split("/")
        if key not in self._arrays:
            dataset = self._group(group)[[name]].isel(replicate=slice(most))
            self._arrays[key] = dataset[name].squeeze(grid_dimensions(dataset)).values
        return self._arrays[key]

    def late(self, name: str) -> Floats:
        """Return a trace over the last quarter of the runs, as (replicate, time)."""
        return self.each(f"traces/{name}")[:, 3 * len(self.generation) // 4 :]

    @cached_property
    def first(self) -> xr.Dataset:
        """Replay replicate 0, which is the run that figures show, whatever it does."""
        return replay(self._store, 0, **self._point)

    @property
    def setting(self) -> tuple[int, int, float, int]:
        """Return N, K, q and M."""
        return self.N, self.K, self.q, self.M

    @property
    def label(self) -> str:
        """Return the parameters as text for a title."""
        return f"N = {self.N}, K = {self.K}, q = {self.q:g}, M = {self.M:,}"

    def settled(self, lowest: int = 0) -> list[int]:
        """Return the epochs from ``lowest`` on in which the runs were steady for long enough."""
        generations = self["fitness"]["level_generations"]
        return [n for n in range(lowest, self.N + 1) if generations[n] >= SHORTEST_SETTLED]

    def code(self, lines: str) -> str:
        """Return code that opens the store as ``tree`` for these lines."""
        return f"tree = epochal.open({self._path})\n{lines}"

    def replay_code(self, until: int) -> str:
        """Return code that replays the first run as ``data``, as far as a generation."""
        run = f"epochal.replay({self._path}, 0, {_keywords(self._point)})"
        return f"data = {run}.sel(generation=slice({until}))"

    def computed(
        self, function: Callable[..., Result], *arguments: Any, but: str = ""
    ) -> tuple[Result, str]:
        """Call a function on this point's tree. Return its result, and code that does the same.

        The tree keeps every value of the axis ``but``.
        """
        point = {name: value for name, value in self._point.items() if name != but}
        opening = f"runs = epochal.open({self._path}).sel({_keywords(point)})"
        code = program(function, opening.removesuffix(".sel()"), "runs", *map(repr, arguments))
        return function(self._tree.sel(point), *arguments), code


def _keywords(point: dict[str, Any]) -> str:
    return ", ".join(f"{name}={format_value(value)}" for name, value in point.items())


class Data:
    """Runs every sweep into the folder, as far as that has not been done."""

    def __init__(self, folder: str, **run_options: Any) -> None:
        self.folder, self.run_options = folder.rstrip("/"), run_options
        self._trees = {
            name: run(
                bundled_sweeps()[f"paper-{name}"], self._store(name), report=False, **run_options
            )
            for name in SWEEPS
        }
        self._runs: dict[str, Runs] = {}

    def _store(self, sweep: str) -> str:
        return f"{self.folder}/paper-{sweep}.zarr"

    def runs(self, sweep: str, **point: Any) -> Runs:
        """Return the runs of one grid point of a sweep."""
        key = f"{sweep} {sorted(point.items())}"
        if key not in self._runs:
            self._runs[key] = Runs(self._store(sweep), self._trees[sweep], point)
        return self._runs[key]

    def panel(self, letter: str) -> Runs:
        """Return the runs with the parameters of a panel of figure 1."""
        sweep, point = PANELS[letter]
        return self.runs(sweep, **point)

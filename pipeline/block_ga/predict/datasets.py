"""The theory over a grid of parameters, as labelled datasets."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from ....errors import InputError
from ....theory import refined
from ....theory.royal_road.dynamics import trajectory
from ...axes import Axis
from ...coordinates import selectable
from ...epochs.recorded import CLASSES, DIMENSIONS, FITNESS
from ...store.chunked import when_used
from ...store.layout import GENERATION
from ..axes import AXES
from ..calls import STARTS, coordinates, takes
from ..predictions.algorithm import SUPPORTED, algorithm_of, refined_options
from ..predictions.variables import (
    PREDICTED,
    REFINED,
    WITH_CROSSOVER,
    paper_variables,
    refined_variables,
)
from .grid import FINITE, TheoryGrid

_TRAJECTORY = {
    "mean_fitness": ("mean fitness of an infinite population (5.31)", FITNESS),
    "class_share": ("share of an infinite population with this fitness (5.19)", "1"),
}
_COORDINATES = {d.name: d.attrs | {"units": "blocks"} for d in DIMENSIONS if d.units == CLASSES}
_COORDINATES[GENERATION.name] = GENERATION.attrs
_GENERATIONS = Axis("generations", "last generation", int, 0, 10**18)
MAX_RESULT_BYTES = 4e9
_UNPREDICTED = (*STARTS, *(a.name for a in AXES if a.optional and a.name not in SUPPORTED))


class _RefinedArray(BackendArray):
    """One refined variable over a grid and the epochs, computed for the points that are read.

    All the variables of a dataset share ``points``, so that each point is computed once.
    """

    def __init__(
        self, name: str, grid: TheoryGrid, points: dict[tuple[int, ...], dict[str, NDArray[Any]]]
    ) -> None:
        self.name, self.grid, self.points = name, grid, points
        self.shape = (*grid.shape, grid.epochs)
        self.dtype = np.dtype(bool if name.endswith("_holds") else float)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        outer = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, outer, self._read)

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        *wanted, epochs = (
            np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)
        )
        beyond_N = False if self.dtype == bool else np.nan
        rows = np.full((math.prod(map(np.size, wanted)), self.shape[-1]), beyond_N)
        indices = list(product(*map(np.ravel, wanted)))
        self._compute([index for index in indices if index not in self.points])
        for row, index in zip(rows, indices, strict=True):
            values = self.points[index][self.name]
            row[: len(values)] = values
        return rows[:, epochs].reshape([len(part) for part in (*wanted, epochs) if part.ndim])

    def _compute(self, indices: list[tuple[int, ...]]) -> None:
        settings = list(map(self.grid.setting, indices))
        gas = list(map(algorithm_of, settings))
        for rows in refined.batches(gas):
            sizes = [settings[row].M for row in rows]
            found = refined_variables(refined.predict([gas[row] for row in rows], sizes))
            for place, row in enumerate(rows):
                self.points[indices[row]] = {name: part[place] for name, part in found.items()}


@takes(["fitness"], but=_UNPREDICTED)
def predict(**keywords: Any) -> xr.Dataset:
    """Return what the theory predicts for each epoch of a GA, without simulating.

    It covers the Royal Road with crossover. Without crossover it covers the staircase too, any
    fitness that rises with the score, and proportional, tournament, rank or truncation selection.
    Other GAs raise `InputError`.

    Parameters
    ----------
    **keywords
        The keys of a sweep's grid, each a value, a list or a formula of the others, with the free
        names of formulas; and the setting ``fitness``.

    Returns
    -------
    xarray.Dataset
        Every variable is over (N, K, q, M), each option that is given, and epoch. It is NaN where
        it is undefined, which includes the epochs beyond a point's own N. The paper's variables,
        whose long names give its equations, are for the Royal Road GA; with crossover it has only
        the levels. The ``refined_…`` variables go beyond the paper, and each has a flag
        ``…_holds``. They are computed when read, and only for the points selected.

    Examples
    --------
    >>> theory = predict(N=10, K=6, q=0.001, M=[50, 500])
    >>> round(theory["epoch_duration"].sel(M=500, epoch=9).item(), 1)
    185.2
    >>> theory["refined_epoch_duration_holds"].sel(M=500, epoch=9).item()
    True
    """
    grid = TheoryGrid(keywords)
    shape = (*grid.shape, grid.epochs)
    _check_size(len(PREDICTED | REFINED) * math.prod(shape), "fewer values of N, K, q or M")
    arrays = {name: np.full(shape, np.nan) for name in PREDICTED}
    alike: dict[tuple[int, int, bool], list[tuple[int, float, int]]] = {}
    for cell, ga in enumerate(map(grid.setting, np.ndindex(grid.shape))):
        if ga.is_plain:
            alike.setdefault((ga.N, ga.K, ga.crossover > 0), []).append((cell, ga.q, ga.M))
    for (N, K, is_crossed), members in alike.items():
        cells, q, M = zip(*members, strict=True)
        paper = paper_variables(N, K, q, M)
        for name in WITH_CROSSOVER if is_crossed else PREDICTED:
            arrays[name].reshape(-1, shape[-1])[cells, : N + 1] = paper[name]
    points: dict[tuple[int, ...], dict[str, NDArray[Any]]] = {}
    lazy = {name: when_used(_RefinedArray(name, grid, points)) for name in REFINED}
    dims = (*grid.values, "epoch")
    variables = {name: (dims, array) for name, array in (arrays | lazy).items()}
    return _dataset(variables, grid, epoch=np.arange(shape[-1]))


@takes(["fitness"], but=(*_UNPREDICTED, *FINITE))
def infinite_population(*, generations: int, **keywords: Any) -> xr.Dataset:
    """Return the path of an infinite population from a random start.

    For the Royal Road GA this is the paper's (5.18 to 5.20). For the other GAs of `predict` it is
    the refined theory's, which is NaN beyond that theory's limits on N, K and q.

    Parameters
    ----------
    generations
        The last generation; 0 is the initial population.
    **keywords
        As for `predict`, without M and ``parents``.

    Returns
    -------
    xarray.Dataset
        ``mean_fitness`` over (N, K, q), each option that is given, and generation; and
        ``class_share`` over those and ``fitness``, the class, NaN beyond a point's own N.

    Examples
    --------
    >>> path = infinite_population(N=3, K=4, q=0.01, generations=10)
    >>> round(path["mean_fitness"].sel(generation=10).item(), 6)
    2.295155
    """
    grid = TheoryGrid(keywords, infinite=True)
    generations = _GENERATIONS.value(generations)
    shape = (*grid.shape, generations + 1, grid.epochs)
    _check_size(math.prod(shape), "fewer generations, or fewer values of N, K or q")
    shares, means = np.full(shape, np.nan), np.empty(shape[:-1])
    for index in np.ndindex(grid.shape):
        setting = grid.setting(index)
        if setting.is_plain and not setting.crossover:
            path = trajectory(setting.N, setting.K, setting.q, generations)
        else:
            options = refined_options(setting)
            path = refined.trajectory(setting.N, setting.K, setting.q, generations, **options)
        shares[index][:, : setting.N + 1], means[index] = path, path @ setting.class_fitness
    dims = (*grid.values, "generation", "fitness")
    variables = {"mean_fitness": (dims[:-1], means), "class_share": (dims, shares)}
    return _dataset(variables, grid, generation=np.arange(shape[-2]), fitness=np.arange(shape[-1]))


def _check_size(numbers: int, fix: str) -> None:
    if 8 * numbers > MAX_RESULT_BYTES:
        raise InputError(
            f"The result would hold {numbers:,} numbers, but the limit is "
            f"{MAX_RESULT_BYTES / 8:,.0f} ({MAX_RESULT_BYTES / 1e9:g} GB). Ask for {fix}."
        )


def _dataset(
    variables: Mapping[str, tuple[tuple[str, ...], Any]], grid: TheoryGrid, **others: Any
) -> xr.Dataset:
    dataset = xr.Dataset(variables, coordinates(grid.sweep, grid.values) | others)
    meanings = PREDICTED | REFINED | _TRAJECTORY
    for name in variables:
        long_name, units = meanings[name]
        units = "blocks" if units == FITNESS and grid.family.fitness is None else units
        dataset.variables[name].attrs.update(long_name=long_name, units=units)
    for name in others:
        dataset.variables[name].attrs.update(_COORDINATES[name])
    return selectable(dataset)

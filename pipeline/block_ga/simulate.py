"""Runs of a GA on strings of blocks, in one call."""

from typing import Any

import xarray as xr

from ..simulation.in_memory import traces_of
from ..sweeps.sweep import parse_sweep
from .calls import sweep_table, takes
from .model import RoyalRoadModel

_SETTINGS = (
    *("generations", "evaluations", "case", "replicates", "seed", "record_every"),
    *(name for name in RoyalRoadModel.model_fields if name not in RoyalRoadModel.analysis_settings),
)


@takes(_SETTINGS)
def simulate(*, threads: int | None = None, **keywords: Any) -> xr.Dataset:
    """Run a GA over a grid, in memory. The numbers are those that a sweep stores.

    Parameters
    ----------
    threads
        The number of threads; by default one for each core that this job has.
    **keywords
        The keys of a sweep file and of its grid, with the free names of formulas. ``replicates``
        is 1 by default, and ``case`` is a list of dictionaries.

    Returns
    -------
    xarray.Dataset
        ``mean_fitness`` and ``best_fitness`` over the grid, ``replicate`` and ``generation``.
        Runs that are shorter than others end in NaN.

    Examples
    --------
    >>> traces = simulate(N=10, K=6, q=0.001, M=[50, 500], generations=100, replicates=3)
    >>> traces.mean_fitness.sel(M=500).squeeze().shape
    (3, 101)
    """
    return traces_of(parse_sweep({"replicates": 1} | sweep_table(keywords, _SETTINGS)), threads)

"""Runs of a GA on strings of blocks, in one call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import xarray as xr

from ..execution.executors import thread_count
from ..simulation.in_memory import traces_of
from ..sweeps.sweep import parse_sweep
from .calls import sweep_table
from .keywords import Fitness, Names, Numbers, given_keywords
from .model import RoyalRoadModel

_OF_THE_SWEEP = "generations", "evaluations", "case", "replicates", "seed", "record_every"


def simulate(
    *,
    N: Numbers = None,
    K: Numbers = None,
    q: Numbers = None,
    M: Numbers = None,
    crossover: Numbers = None,
    generations: int | str | None = None,
    evaluations: int | str | None = None,
    case: Sequence[Mapping[str, Any]] | None = None,
    replicates: int = 1,
    seed: int = 0,
    L: Numbers = None,
    qL: Numbers = None,
    start_epoch: Numbers = None,
    start_score: Numbers = None,
    fitness: Fitness = None,
    landscape: Names = None,
    selection: Names = None,
    pressure: Numbers = None,
    parents: Numbers = None,
    elite: Numbers = None,
    operator: Names = None,
    q_back: Numbers = None,
    stop: Names = None,
    record_every: int | None = None,
    class_shares: bool | None = None,
    simulator: str | None = None,
    quorum: float | None = None,
    threads: int | None = None,
    workers: int | None = None,
    **formula_names: Numbers,
) -> xr.Dataset:
    """Run a GA over a grid, in memory. The numbers are those that a sweep stores.

    Parameters
    ----------
    N, K, q, M, crossover
        Each a value or a list: N blocks of K bits, mutation q per bit, M strings, and the chance
        that a pair is crossed (0 by default).
    L, qL, start_epoch, start_score, stop, record_every, class_shares, simulator, quorum
        As in a sweep file. ``L`` can stand in for N, and ``qL`` for q.
    fitness, landscape, selection, pressure, parents, elite, operator, q_back
        The options that make another GA than the Royal Road GA.
    **formula_names
        The values of the free names of formulas, such as ``s`` in ``fitness="(1 + s) ** n"``.
    generations, evaluations
        The length of a run, or else its budget of evaluations. Shorter runs end in NaN.
    case
        A list of dictionaries, which are a sweep's ``[[case]]`` tables. As in a sweep, any
        parameter can also be a formula of the others, such as ``q="1 / (M * L)"``.
    replicates, seed
        The number of runs at each point, and the seed from which all their streams follow.
    threads, workers
        Two names for the number of threads; by default one for each core that this job has.

    Returns
    -------
    xarray.Dataset
        ``mean_fitness`` and ``best_fitness`` over the grid, ``replicate`` and ``generation``.

    Examples
    --------
    >>> traces = simulate(N=10, K=6, q=0.001, M=[50, 500], generations=100, replicates=3)
    >>> traces.mean_fitness.sel(M=500).squeeze().shape
    (3, 101)
    """
    keywords = given_keywords(locals(), but=("threads", "workers"))
    sweep = parse_sweep(sweep_table(keywords, [*_OF_THE_SWEEP, *RoyalRoadModel.model_fields]))
    return traces_of(sweep, thread_count(threads=threads, workers=workers))

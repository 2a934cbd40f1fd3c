"""The error threshold of a GA on strings of blocks, over a grid of its other parameters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import nullcontext
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import xarray as xr

from ...axes import MAX_POINTS, Axis
from ...coordinates import selectable
from ...epochs.analyses.threshold import MEANINGS
from ...epochs.model import HORIZON
from ...epochs.recorded import EPOCH
from ...epochs.until.threshold import ThresholdQuestion
from ...errors import InputError
from ...execution.executors import executor
from ...run import update
from ...store import view
from ...store.files import Location
from ...sweeps.sweep import Sweep, parse_sweep
from ..family import split_keywords
from ..keywords import Fitness, Names, Numbers, given_keywords
from .splitting import RareThreshold

if TYPE_CHECKING:
    from distributed import Client

CANDIDATES = [float(f"{q:.3g}") for q in np.geomspace(1e-8, 0.5, 1480)]
"""The values of q, about 1.2% apart. They never change, so that a store's runs are reused."""

_OWN_KEYWORDS = "epoch", "horizon", "rtol", "seed", "store", "threads", "client"
_RTOL = Axis("rtol", "relative tolerance", float, 0.005, 1, hint="For ±5%, write 0.05.")
_LONGEST_WAIT = 10**8
"""If horizon × M is larger, waiting for a hundred losses takes longer than splitting does."""
_LONGEST_HORIZON = 10**7
_HORIZONS_IN_A_RUN = 4
_ESTIMATE = ("critical_q", "critical_q_low", "critical_q_high")
_PREDICTED = ("paper_critical_q", "refined_critical_q", "refined_critical_q_in_range")
_MEANINGS = MEANINGS | {
    "converged": {"long_name": "whether rtol was reached", "units": "1"},
    "work": {"long_name": "all that was simulated", "units": "individual-generations"},
}


def critical_q(
    *,
    N: Numbers = None,
    K: Numbers = None,
    M: Numbers = None,
    crossover: Numbers = None,
    epoch: int | Sequence[int],
    horizon: float = 1000,
    rtol: float = 0.05,
    seed: int = 0,
    L: Numbers = None,
    fitness: Fitness = None,
    landscape: Names = None,
    selection: Names = None,
    pressure: Numbers = None,
    parents: Numbers = None,
    elite: Numbers = None,
    operator: Names = None,
    q_back: Numbers = None,
    simulator: str | None = None,
    quorum: float | None = None,
    store: Location | None = None,
    threads: int | None = None,
    client: Client | None = None,
    **formula_names: Numbers,
) -> xr.Dataset:
    """Find the mutation rate at which a GA holds an epoch for ``horizon`` generations on average.

    This runs a sweep with ``[until]`` whose runs start in the epoch. If ``horizon`` × M is above
    10⁸, that would take too long, and the times to loss come from `loss_time` instead.

    Parameters
    ----------
    N, K, M, crossover, epoch
        Blocks, bits per block, population size, the chance that a pair is crossed (0 by default),
        and the epoch: each a value or a list.
    L, fitness, landscape, selection, pressure, parents, elite, operator, q_back, simulator, quorum
        As in a sweep.
    horizon, seed
        The time to loss, in generations, that defines the threshold; and the seed of the runs.
    rtol
        The 95% limits lie within a factor 1 + ``rtol`` of the estimate.
    store
        Where to keep the runs, so that a later call with a smaller ``rtol`` reuses them. Splitting
        makes no runs that could be kept.
    threads, client
        The number of threads, by default one for each core that this job has; or a
        dask.distributed client.
    **formula_names
        The values of the free names of a formula of fitness.

    Returns
    -------
    xarray.Dataset
        Over the parameters and ``epoch``: ``critical_q``, ``critical_q_low``, ``critical_q_high``,
        ``converged``, ``work``, and the predictions ``paper_critical_q`` and
        ``refined_critical_q`` where they apply. The estimate is NaN if the epoch holds at every q
        from 10⁻⁸ to 0.5, as with an elite, or at none.

    Examples
    --------
    >>> found = critical_q(N=4, K=4, M=50, epoch=4, horizon=100, rtol=0.1)
    >>> bool(found["converged"].item()), round(found["critical_q"].item(), 2)
    (True, 0.03)
    """
    parameters = given_keywords(locals(), but=_OWN_KEYWORDS)
    settings, grid = split_keywords(parameters, ("fitness", "quorum", "simulator"))
    for name in grid:
        if name.lower() in ("q", "ql", "start_epoch"):
            raise InputError(f"{name} is given, but critical_q chooses it. Leave it out.")
    horizon = HORIZON.value(horizon)
    table = {
        **settings,
        "seed": seed,
        "replicates": 10**6,
        "generations": math.ceil(_HORIZONS_IN_A_RUN * min(horizon, _LONGEST_HORIZON)),
        "record_every": 1000,
        "stop": ["innovation", "loss"],
        "horizon": horizon,
        "until": {"quantity": "critical_q", "precision": _RTOL.value(rtol)},
    }
    rows = parse_sweep(table | {"grid": grid | {"q": CANDIDATES[:2], "start_epoch": epoch}})
    if (count := math.prod(map(len, rows.grid.values())) // 2) > MAX_POINTS // len(CANDIDATES):
        raise InputError(
            f"these are {count:,} thresholds, above the limit of {MAX_POINTS // len(CANDIDATES)} "
            "for one call. Use several calls, or a sweep with [until] and a narrower range of q."
        )
    sweep = parse_sweep(table | {"grid": rows.grid | {"q": CANDIDATES}})
    with executor(threads=threads, client=client) as workers:
        if horizon * max(sweep.grid["M"]) > _LONGEST_WAIT or horizon > _LONGEST_HORIZON:
            found = _by_splitting(sweep, rtol, workers)
        else:
            with TemporaryDirectory() if store is None else nullcontext(store) as location:
                found = _by_waiting(sweep, location, workers)
    found = found.rename(start_epoch="epoch")
    found["epoch"].attrs = EPOCH.attrs
    for key, variable in found.data_vars.items():
        variable.attrs = dict(_MEANINGS[str(key)])
    return selectable(
        found.drop_attrs(deep=False).assign_attrs(horizon=horizon, rtol=rtol, seed=seed)
    )


def _by_waiting(sweep: Sweep, store: Location, workers: Any) -> xr.Dataset:
    question = cast(ThresholdQuestion, update(sweep, store, report=False, client=workers).question)
    tree, rows = view.open(store), {name: v for name, v in sweep.grid.items() if name != "q"}
    found = tree["threshold"].to_dataset()[[*_ESTIMATE, "converged", *_PREDICTED]].sel(rows)
    found = found.sel(epoch=found["start_epoch"]).drop_vars("epoch")
    lengths = tree["runs/last_generation"].sel(rows) + 1
    work = (lengths.sum(["q", "replicate"]) * lengths["M"]).compute(scheduler="sync")
    work = work.transpose(*rows)
    for number, scouted in question.scouted.items():
        work.values.flat[number] += scouted.work
    return found.assign(work=work)


def _by_splitting(sweep: Sweep, rtol: float, workers: Any) -> xr.Dataset:
    question = cast(ThresholdQuestion, sweep.question())
    rows = {name: values for name, values in sweep.grid.items() if name != "q"}
    model: Any = sweep.model
    points = [sweep.point(row | {"q": CANDIDATES[0]}) for row in question.rows]
    each = [model.predictions(point) for point in points]
    epochs = np.arange(len(points)), [point["start_epoch"] for point in points]
    predicted = [part[epochs] for part in type(each[0]).thresholds(each, model.horizon)]
    results = [
        RareThreshold(sweep, row, rtol, workers).find(guess)
        for row, guess in zip(
            question.rows, np.where(predicted[1] > 0, *predicted[1::-1]), strict=True
        )
    ]
    columns = [*zip(*results, strict=True), *predicted]
    names, shape = (*_ESTIMATE, "converged", "work", *_PREDICTED), tuple(map(len, rows.values()))
    axes = {axis.name: axis.attrs for axis in model.parameters(points[0])}
    return xr.Dataset(
        {n: (tuple(rows), np.reshape(c, shape)) for n, c in zip(names, columns, strict=True)},
        {name: (name, values, axes[name]) for name, values in rows.items()},
    )

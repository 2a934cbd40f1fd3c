"""Mean times to loss in the bit-level GA, however long, over a grid of parameters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import xarray as xr

from ....errors import InputError
from ....sim.block_ga.setting import MAX_CLASSES
from ....sim.block_ga.simulator import check
from ....sim.block_ga.splitting.estimator import SUPPORTS
from ...axes import Axis
from ...coordinates import selectable
from ...epochs.recorded import EPOCH
from ...execution.executors import Executor, executor
from ...model import Point
from ...sweeps.sweep import SEED
from ..calls import STARTS, coordinates, points_of, refuse, takes
from ..model import RoyalRoadModel
from .search import LossTime, Repeat, Rounds, Search

if TYPE_CHECKING:
    from distributed import Client

MAX_ENTRIES = 10_000

_EPOCH = Axis(EPOCH.name, EPOCH.long_name, int, 0, MAX_CLASSES - 1, units=EPOCH.units)
_RTOL = Axis("rtol", "relative tolerance", float, 0.001, 1, hint="For ±20%, write 0.2.")
_MAX_WORK = Axis("max_work", "cap on individual-generations for each entry", float, 1, 1e18)
_MEANINGS = {
    "mean_time": ("mean time to loss: steady exposure / steady losses", "generations"),
    "mean_time_low": ("lower 95% limit of the mean time to loss", "generations"),
    "mean_time_high": ("upper 95% limit of the mean time to loss", "generations"),
    "converged": ("whether rtol was reached; if not, the limits are wider", "1"),
    "repeats": ("independent repeats behind the estimate", "1"),
    "work": ("all that was simulated", "individual-generations"),
}
_NEVER_LOST = LossTime(math.inf, math.inf, math.inf, converged=True)
_SETTINGS = ("fitness", "quorum")


@takes(_SETTINGS, but=STARTS)
def loss_time(
    *,
    epoch: int | Sequence[int],
    seed: int = 0,
    rtol: float = 0.2,
    max_work: float = 5e10,
    threads: int | None = None,
    client: Client | None = None,
    **keywords: Any,
) -> xr.Dataset:
    """Estimate the mean time until a GA loses a steady epoch, however long that is.

    This is the ``mean_time`` of a sweep with ``start_epoch = epoch``, ``stop = ["loss",
    "innovation"]`` and no limit on generations. Long times are found by multilevel splitting.
    An innovation ends a visit without a loss. So below the last epoch the time is one over the
    rate of loss while in the epoch, and can far exceed the epoch's duration.

    Parameters
    ----------
    epoch
        The epoch, or a list of them.
    seed
        An entry depends on this, its own parameters, ``rtol`` and ``max_work``, and nothing else.
    rtol
        The 95% limits lie within a factor 1 + ``rtol`` of the estimate.
    max_work
        The most individual-generations to spend on each entry.
    threads, client
        The number of threads, by default one for each core that this job has; or a
        dask.distributed client.
    **keywords
        The keys of a sweep's grid, each a value, a list or a formula of the others, with the free
        names of formulas; and the settings ``fitness`` and ``quorum``.

    Returns
    -------
    xarray.Dataset
        Over the parameters and ``epoch``: ``mean_time``, ``mean_time_low``, ``mean_time_high``,
        ``converged``, ``repeats`` and ``work``. ``converged`` is false where ``max_work`` ran out.
        The time is infinite for epoch 0, without mutation, and with an elite. It is NaN for epochs
        that a point lacks, where no visit settled, and where no loss was seen, which leaves a
        lower limit only.

    Examples
    --------
    >>> times = loss_time(N=3, K=6, q=0.005, M=50, epoch=3)
    >>> round(math.log10(times["mean_time"].item()))
    9
    """
    refuse(keywords, STARTS, "loss_time starts in epoch")
    sweep = points_of(keywords, _SETTINGS)
    model, grid = cast(RoyalRoadModel, sweep.model), sweep.grid | {"epoch": _EPOCH.values(epoch)}
    shape = tuple(map(len, grid.values()))
    options = {
        "seed": SEED.value(seed),
        "rtol": _RTOL.value(rtol),
        "max_work": _MAX_WORK.value(max_work),
    }
    if math.prod(shape) > MAX_ENTRIES:
        raise InputError(
            f"the grid has {math.prod(shape):,} entries, above the limit of {MAX_ENTRIES:,}. "
            "Use fewer values, or several calls."
        )
    points = sweep.points
    last = max(len(model.class_fitness(point)) for point in points) - 1
    if grid["epoch"][-1] > last:
        raise InputError(f"epoch is {grid['epoch'][-1]}, but the last epoch of this GA is {last}.")
    with executor(threads=threads, client=client) as tasks:
        entries = [entry(model, point, n, options) for point in points for n in grid["epoch"]]
        run_searches([entry for entry in entries if isinstance(entry, Search)], tasks)
    results = [entry.result() if isinstance(entry, Search) else entry for entry in entries]
    epochs = {_EPOCH.name: (_EPOCH.name, grid["epoch"], _EPOCH.attrs)}
    dataset = xr.Dataset(coords=coordinates(sweep, sweep.grid) | epochs, attrs=options)
    for name, (long_name, units) in _MEANINGS.items():
        values = np.reshape([getattr(result, name) for result in results], shape)
        dataset[name] = tuple(grid), values, {"long_name": long_name, "units": units}
    return selectable(dataset)


def entry(
    model: RoyalRoadModel, point: Point, epoch: int, options: dict[str, Any]
) -> Search | LossTime:
    """Return the search for one time to loss, or the answer where none is needed."""
    if epoch >= len(model.class_fitness(point)):
        return LossTime()
    setting = model.setting(point | {"start_epoch": epoch})
    if beyond := setting.options_beyond((*SUPPORTS, "elite")):
        raise InputError(
            f"loss_time does not support the option {beyond[0]}, and nor does critical_q at a "
            "horizon so long that it needs loss_time. Use a sweep."
        )
    if epoch == 0 or setting.elite or setting.q == setting.back_rate == 0:
        return _NEVER_LOST
    check(setting)
    return Search(setting, model.constants(point), **options)


def run_searches(searches: list[Search], tasks: Executor) -> None:
    """Advance all searches together, a round at a time, so that their repeats share the workers."""
    waiting: dict[Rounds, list[Repeat]]
    waiting = {rounds: next(rounds) for rounds in (search.rounds() for search in searches)}
    while waiting:
        sums = iter(tasks.map(Repeat.run, [job for jobs in waiting.values() for job in jobs]))
        answered, waiting = waiting, {}
        for rounds, jobs in answered.items():
            with suppress(StopIteration):
                waiting[rounds] = rounds.send(list(islice(sums, len(jobs))))

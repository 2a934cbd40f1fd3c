"""The error threshold of a GA on strings of blocks, over a grid of its other parameters."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import xarray as xr

from ....errors import InputError
from ...analysis.statistics.intervals import Floats
from ...axes import MAX_POINTS, Axis, options_among, with_usual
from ...coordinates import selectable
from ...epochs.analyses.threshold import MEANINGS
from ...epochs.model import HORIZON
from ...epochs.recorded import EPOCH
from ...epochs.until.goal import margins
from ...epochs.until.threshold import ThresholdQuestion
from ...execution.executors import executor
from ...model import Point
from ...planning.admission import check_sweep
from ...run import update
from ...store import view
from ...store.files import Location, files_at
from ...store.ledger import Ledger
from ...store.status import Status
from ...sweeps.sweep import Sweep, parse_sweep
from ..calls import STARTS, coordinates, refuse, sweep_table, takes
from .splitting import FoundThreshold, RareThreshold

if TYPE_CHECKING:
    from distributed import Client

CANDIDATES = [float(f"{q:.3g}") for q in np.geomspace(1e-8, 0.5, 1480)]
"""The values of q, about 1.2% apart. They never change, so that a store's runs are reused."""

_SETTINGS, _RATES = ("fitness", "quorum", "simulator"), ("q", "qL")
_RTOL = Axis("rtol", "relative tolerance", float, 0.005, 1, hint="For ±5%, write 0.05.")
_LONGEST_WAIT = 10**8
"""If horizon × M is larger, waiting for a hundred losses takes longer than splitting does."""
_LONGEST_HORIZON = 10**7
_HORIZONS_IN_A_RUN, _ANY_LENGTH = 4, 2**31
_VARIABLES = (
    *("critical_q", "critical_q_low", "critical_q_high", "converged", "work"),
    *("paper_critical_q", "refined_critical_q", "refined_critical_q_in_range"),
)
_MEANINGS = MEANINGS | {
    "converged": {"long_name": "whether rtol was reached", "units": "1"},
    "work": {"long_name": "all that was simulated", "units": "individual-generations"},
}


@takes(_SETTINGS, but=(*STARTS, *_RATES))
def critical_q(
    *,
    epoch: int | str | Sequence[int],
    horizon: float = 1000,
    rtol: float = 0.05,
    seed: int = 0,
    store: Location | None = None,
    threads: int | None = None,
    client: Client | None = None,
    **keywords: Any,
) -> xr.Dataset:
    """Find the mutation rate at which a GA holds an epoch for ``horizon`` generations on average.

    This runs a sweep with ``[until]`` whose runs start in the epoch. If ``horizon`` × M is above
    10⁸, that would take too long, and the times to loss come from `loss_time` instead.

    Parameters
    ----------
    epoch
        The epoch, a list of them, or a formula.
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
    **keywords
        The keys of a sweep's grid, each a value, a list or a formula of the others, with the free
        names of formulas; and the settings ``fitness``, ``quorum`` and ``simulator``.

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
    refuse(keywords, STARTS, "critical_q starts in epoch")
    refuse(keywords, _RATES, "critical_q chooses it")
    horizon = HORIZON.value(horizon)
    keywords |= {"start_epoch": epoch, "q": [CANDIDATES[0], CANDIDATES[-1]]}
    table: dict[str, Any] = sweep_table(keywords, _SETTINGS) | {
        "seed": seed,
        "replicates": 10**6,
        "generations": math.ceil(_HORIZONS_IN_A_RUN * min(horizon, _LONGEST_HORIZON)),
        "record_every": 1000,
        "stop": ["innovation", "loss"],
        "horizon": horizon,
        "until": {"quantity": "critical_q", "precision": (rtol := _RTOL.value(rtol))},
    }
    try:
        ends = parse_sweep(table)
    except InputError as error:
        raise InputError(str(error).replace("start_epoch", "epoch")) from None
    if (count := math.prod(map(len, ends.grid.values())) // 2) > MAX_POINTS // len(CANDIDATES):
        raise InputError(
            f"these are {count:,} thresholds, above the limit of {MAX_POINTS // len(CANDIDATES)} "
            "for one call. Use several calls, or a sweep with [until] and a narrower range of q."
        )
    table = ends.table()
    sweep = parse_sweep(table | {"grid": table["grid"] | {"q": CANDIDATES}})
    points = [point for point in ends.points if point["q"] == CANDIDATES[0]]
    paper, refined, in_range = _predicted(sweep, points)
    with executor(threads=threads, client=client) as workers:
        if horizon * max(p["M"] for p in points) > _LONGEST_WAIT or horizon > _LONGEST_HORIZON:
            guesses = zip(points, np.where(refined > 0, refined, paper), strict=True)
            found = [RareThreshold(sweep, p, rtol, workers).find(guess) for p, guess in guesses]
        else:
            with TemporaryDirectory() if store is None else nullcontext(store) as location:
                parts = [sweep] if store is None else _without_formulas(sweep, points)
                found = [row for part in parts for row in _by_waiting(part, location, workers)]
    rows = {name: values for name, values in sweep.grid.items() if name != "q"}
    columns: Any = zip(
        _VARIABLES, (*zip(*found, strict=True), paper, refined, in_range), strict=True
    )
    labels = coordinates(ends, ends.grid, derived=points[0])
    shape = tuple(map(len, rows.values()))
    dataset = xr.Dataset(
        {name: (tuple(rows), np.reshape(v, shape), dict(_MEANINGS[name])) for name, v in columns},
        {name: v for name, v in labels.items() if "q" not in v[0]},
        {"horizon": horizon, "rtol": rtol, "seed": seed},
    ).rename(start_epoch="epoch")
    dataset["epoch"].attrs = EPOCH.attrs
    return selectable(dataset)


def _follows_q(sweep: Sweep, point: Point) -> bool:
    """Return whether a formula ties another parameter of a point to q."""
    other = sweep.point(point | {"q": CANDIDATES[-1]})
    return point != other | {"q": point["q"], "qL": point["qL"]}


def _without_formulas(sweep: Sweep, points: list[Point]) -> list[Sweep]:
    """Return a sweep of plain values for each point, since a store has one formula for a key."""
    design, model = sweep.design, sweep.model
    if not (design.formulas or design.cases) or any(_follows_q(sweep, p) for p in points):
        return [sweep]
    table, sweeps = {k: v for k, v in sweep.table().items() if k != "case"}, []
    for point in points:
        given = {*table["grid"], *design.cases.get(point.get("case", ""), ())}
        own = {axis.name: point[axis.name] for axis in model.axes if axis.name in given}
        options = options_among(model.axes)
        grid = {n: [v] for n, v in own.items() if n not in options or options[n].applies(own)}
        sweeps.append(parse_sweep(table | {"grid": grid | {"q": CANDIDATES}}))
    return sweeps


def _predicted(sweep: Sweep, points: list[Point]) -> list[Floats]:
    """Return the predicted thresholds of the epochs that these points start in."""
    model: Any = sweep.model
    each = [model.predictions(point) for point in points]
    epochs = np.arange(len(points)), [point["start_epoch"] for point in points]
    is_one_ga = [not _follows_q(sweep, point) for point in points]  # or no theory applies
    found = type(each[0]).thresholds(each, model.horizon)
    return [np.where(is_one_ga, part[epochs], np.nan) for part in found]


def _by_waiting(sweep: Sweep, store: Location, workers: Any) -> Iterator[FoundThreshold]:
    """Yield each row's threshold from its own points, whatever other GAs the store holds."""
    if (ledger := check_sweep(files_at(store), replace(sweep, generations=_ANY_LENGTH))).requests:
        # Stored runs cannot be cut, and a time to loss does not depend on their length.
        stored = Status.of(ledger).lengths[list(sweep.among(ledger.points, ledger.schema.axes))]
        sweep = replace(sweep, generations=int(stored.max(initial=sweep.generations)))
    question = cast(ThresholdQuestion, update(sweep, store, report=False, client=workers).question)
    lengths = view.run_groups(ledger := Ledger.at(store))["runs"]["last_generation"]
    for number, (row, measured) in enumerate(zip(question.rows, question.measured, strict=True)):
        work = question.trials[number].work if number in question.trials else 0
        for one in measured:
            point = with_usual(sweep.model.axes, sweep.point(one.values), ledger.schema.axes)
            own = lengths.sel({axis: point[axis] for axis in ledger.schema.axes})
            work += np.nansum(own.values + 1) * point["M"]
        found = question.estimate(row, measured)[0]
        is_precise = bool(margins(*found) <= question.goal.margin)
        yield FoundThreshold(found[0], found[1], found[2], is_precise, float(work))

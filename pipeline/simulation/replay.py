"""Run one stored run again, at full resolution, and hold it against the store."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from ...errors import InputError
from ...sim.batch import Arrays
from ..axes import Axis, meant, parameters_of
from ..model import Model, Observer, Point
from ..model.runs import RunGroup, blank_traces
from ..model.sources import comparable, sources
from ..model.variables import LAST_GENERATION
from ..planning.memory import check_memory
from ..planning.migration import current_constants
from ..planning.sizing import run_bytes
from ..spelling import match_keys, point_text
from ..store.files import Location
from ..store.layout import REPLICATE, definition, recorded_by
from ..store.ledger import Ledger
from ..store.status import Status
from ..store.tiles import NOT_RUN
from ..store.view import run_coordinates
from ..sweeps.sweep import parse_model
from .writer import ReplayError


def _point_number(ledger: Ledger, model: Model, given: Mapping[str, Any]) -> int:
    axes = {
        axis.name: axis for axis in parameters_of(model.axes, ledger.points[0], ledger.schema.axes)
    }
    wanted = {}
    for name, value in match_keys(given, axes, "parameter").items():
        stored = sorted({point[name] for point in ledger.points})
        # A store can have names that this process does not know, as of a user's landscapes.
        wanted[name] = meant(replace(axes[name], choices=tuple(stored)).value(value), stored)
    numbers = [n for n, point in enumerate(ledger.points) if wanted.items() <= point.items()]
    if len(numbers) == 1:
        return numbers[0]
    candidates = [ledger.points[n] for n in numbers] or ledger.points
    values = {dim: sorted({point[dim] for point in candidates}) for dim in ledger.schema.axes}
    choices = "; ".join(f"{dim} in {v}" for dim, v in values.items() if len(v) > 1 or not numbers)
    problem = f"{len(numbers)} grid points fit" if numbers else f"No point has {point_text(wanted)}"
    raise InputError(f"{problem}. Choose {choices}.")


def _check_code(ledger: Ledger, model: Model, point: Point) -> None:
    """Refuse to replay with other code than made the runs."""
    first = ledger.requests[0]
    if first.identity["stream version"] != model.stream_version:
        raise InputError(
            f"The store has stream version {first.identity['stream version']}, and this epochal "
            f"{model.stream_version}. Replay it with epochal {first.versions['epochal']}."
        )
    digests = sources(model, {name: [value] for name, value in point.items()})
    stored = {key for request in ledger.requests for key in request.identity}
    for key, source in comparable(digests, stored).items():
        if any(request.identity.get(key, source) != source for request in ledger.requests):
            raise InputError(f"The {key} has changed since the store was made. Change it back.")


def sampled_runs(
    ledger: Ledger, count: int, numbers: Sequence[int] | None = None
) -> Iterator[tuple[Point, int]]:
    """Yield finished runs, spread evenly over these points or all. A store has one such sample."""
    rng = np.random.default_rng(int(ledger.fingerprint, 16))
    started = rng.permutation(np.flatnonzero(Status.of(ledger).stored_by_point)).tolist()
    if numbers is not None:
        started = list(filter({*numbers}.__contains__, started))
    for place, number in enumerate(started[:count]):
        row, inside = divmod(number, ledger.layout.tile_shape[0])
        lengths = np.concatenate([ledger.tile(i).finished[inside] for i in ledger.indices([row])])
        share = len(range(place, count, len(started)))
        point = {dim: ledger.points[number][dim] for dim in ledger.schema.axes}
        for replicate in rng.permutation(np.flatnonzero(lengths > NOT_RUN))[:share].tolist():
            yield point, replicate


def _observed(group: RunGroup, observer: Observer, traces: Arrays, generations: int) -> Arrays:
    """Fill the traces one generation at a time, and show each to the observer."""
    for generation in range(generations):
        for name, values in group.advance(1).items():
            traces[name][:, generation] = values[:, 0]
        observer.observe(group.batch, generation)
    return traces


def replay(
    store: Location,
    replicate: int = 0,
    *,
    population: bool = False,
    genomes: int | Iterable[int] | None = None,
    **point: Any,
) -> xr.Dataset:
    """Simulate one finished run again, recording every generation and all that the model can.

    Raises `ReplayError` unless every stored number of the run comes out the same.

    Parameters
    ----------
    point
        The value of each axis that has several, as in ``M=500``.
    population
        Whether to add ``block_frequency``, ``block_diversity`` and ``diversity`` at every
        generation. That is much slower than the run itself.
    genomes
        Generations at which to keep all the strings, as ``genomes``. It implies ``population``.
    """
    ledger = Ledger.at(store)
    layout, model = ledger.layout, parse_model(ledger.sweep)
    model = model.model_copy(update=model.in_replays)
    number = _point_number(ledger, model, point)
    _check_code(ledger, model, ledger.points[number])
    replicates = Axis("replicate", REPLICATE.long_name, int, 0, ledger.sizes["replicate"] - 1)
    replicate = replicates.value(replicate)
    index, place = zip(*map(divmod, (number, replicate), layout.tile_shape), strict=True)
    tile, values = ledger.tile((index[0], index[1])), ledger.points[number]
    if (generations := int(tile.finished[place])) == NOT_RUN:
        raise InputError(f"Replicate {replicate} of that point has not been run yet.")
    run = [np.array([position]) for position in place]
    last = int(tile.read(LAST_GENERATION, run).item())

    sizes = {**model.sizes(values), "replicate": 1, "generation": last + 1}
    check_memory(3 * (last + 1) * run_bytes(model, sizes, traces=True), "Replay a shorter run.")
    stored = ledger.constants[number]
    if any(variable.name not in stored for variable in model.constant_variables()):
        stored = current_constants(model, ledger.schema, values, stored) | stored
    group = RunGroup(model, values, stored, layout.seed, np.array([replicate]), generations, 1)
    seen = xr.Dataset()
    if population or genomes is not None:
        kept = Axis("genomes", "generation in this run", int, 0, last)
        if model.observer is None:
            raise InputError(f"the {model.name} model cannot show its population.")
        snapshots = [] if genomes is None else kept.values(genomes)
        observer = model.observer(model, values, last + 1, snapshots)
        fresh = _observed(group, observer, blank_traces(model, values, 1, last + 1), last + 1)
        seen = observer.result()
    else:
        fresh = group.advance(last + 1)
    fresh |= group.results()

    variables = recorded_by(model)
    for variable in layout.variables:
        if definition(variable) in map(definition, variables):
            again = fresh[variable.name][0]
            again = again[:: layout.record_every] if variable.is_trace else again
            old = tile.read(variable, run + [np.arange(size) for size in again.shape])[0, 0]
            is_same = np.array_equal(again.astype(variable.dtype), old, equal_nan=True)
            if not (is_same and group.has_ended):
                raise ReplayError(
                    f"{variable.path} of replicate {replicate} at {point_text(values)} "
                    "comes out differently from what is stored."
                )
    content = {v.name: (v.dims, v.decode(fresh[v.name])[0], v.attrs) for v in variables}
    dims = {dim for variable in variables for dim in variable.dims}
    labels = run_coordinates(model.dimensions(), dims, sizes, 1)
    parameters = parameters_of(model.axes, values, ledger.schema.axes)
    labels |= {axis.name: ((), values[axis.name], axis.attrs) for axis in parameters}
    labels["replicate"] = (), replicate, REPLICATE.attrs
    return xr.Dataset(content, labels).assign(seen.data_vars)

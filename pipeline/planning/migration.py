"""Write a store's runs anew, by copying or replaying them, before a sweep goes on.

One request begins a migration, and the new chunks are written beside the old, under other keys.
The next request switches to them, so the store is whole at every moment.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...errors import InputError
from ..model import Constants, Model, Point
from ..store.arrays import KEY_ENCODINGS
from ..store.fence import Fence
from ..store.layout import Layout, Schema, recorded_by
from ..store.ledger import Ledger, layout_of, lengths_in, list_records
from ..store.request import spans_from
from ..store.tiles import BEGUN, CARRIED, DONE, NOT_RUN, Record
from ..sweeps.sweep import Sweep
from .plan import Assignment, Plan
from .sizing import Workload

_TOLERATED_FILES = 1.5, 200  # as a factor on those of a new store, and on top of that


def current_constants(model: Model, schema: Schema, point: Point, stored: Constants) -> Constants:
    """Return a stored point's constants as the model defines them today.

    Under a stop rule the stored ones stay, since they decide where the traces end.
    """
    wanted = model.constant_variables()
    kept = {
        v.name: stored[v.name]
        for v in wanted
        if v.name in stored and (model.stops_early or schema.has(v))
    }
    return kept if len(kept) == len(wanted) else model.constants(point) | kept


def check_not_newer(ledger: Ledger, model: Model) -> None:
    """Refuse to replace variables by an older definition of them."""
    made = {v.path: v.version for v in (*model.run_variables(), *model.constant_variables())}
    for variable in ledger.schema.variables + ledger.schema.constants:
        if variable.version > made.get(variable.path, variable.version):
            raise InputError(
                f"{ledger.files.location} holds {variable.path} as a later version of its model "
                f"records it. Use epochal {ledger.requests[-1].versions['epochal']} or later."
            )


def can_resume(ledger: Ledger, model: Model) -> bool:
    """Return whether the store has an unfinished migration that this model can finish."""
    return ledger.migration is not None and Schema.from_json(ledger.migration.schema).suits(model)


def _better_chunks(ledger: Ledger, sweep: Sweep) -> dict[str, int] | None:
    """Return the chunks of a new store for this sweep, if the store's own are much worse."""
    stored = math.prod(ledger.sizes[dim] for dim in ("point", "replicate", "generation"))
    if stored > 2 * sweep.runs * sweep.samples:  # most of the data would not gain
        return None
    workload = Workload.of(sweep, with_trials=True)
    new = workload.chunks()
    old = new | dict(ledger.layout.chunks)
    factor, more = _TOLERATED_FILES
    has_many_files = workload.files(old) > factor * workload.files(new) + more
    return old | new if has_many_files or workload.overloads(old, new) else None


def new_layout(ledger: Ledger, sweep: Sweep, *, may_rechunk: bool) -> Layout | None:
    """Return the layout that a store must migrate to for this sweep, or None if it need not."""
    model, layout = sweep.model, ledger.layout
    if can_resume(ledger, model):
        return layout_of(ledger.entries[-1])
    last = max(edition for request in ledger.entries for edition in request.editions.values())
    in_use = {edition % len(KEY_ENCODINGS) for edition in layout.editions.values()}
    edition = next(n for n in itertools.count(last + 1) if n % len(KEY_ENCODINGS) not in in_use)
    all_anew = dict.fromkeys(layout.editions, edition)
    if is_outdated := not ledger.schema.suits(model):
        variables, stored = recorded_by(model), {v.path for v in layout.variables if v.is_trace}
        keeps_traces = ledger.schema.has(*(v for v in variables if v.path in stored))
        editions = {**layout.editions, "others": edition} if keeps_traces else all_anew
        layout = replace(layout, variables=variables, editions=editions)
    # New chunk lengths are optional, so they never cause keys to be used a second time.
    if may_rechunk and edition < len(KEY_ENCODINGS) and (chunks := _better_chunks(ledger, sweep)):
        return replace(layout, chunks=chunks, editions=all_anew)
    if is_outdated or not ledger.has_checksums:
        return replace(layout, chunks={**sweep.sizes, **layout.chunks})
    return None


@dataclass(frozen=True, kw_only=True)
class MigrationPlan(Plan):
    """The work of writing the runs of ``before`` as ``ledger`` will have them after the switch.

    No shard can go on before all of it is done, so each takes its own part first, then the rest.
    """

    before: Ledger

    @property
    def fence(self) -> Fence:
        """Return the fence of the request that began the migration."""
        return self.before.fence

    @property
    def replays(self) -> bool:
        """Return whether the runs are simulated again, since not all values can be copied."""
        after = self.ledger.schema
        return not self.before.schema.has(*after.variables, *after.constants)

    def assignments(self) -> Iterator[Assignment]:
        """Yield every tile of the new layout that has runs."""
        before, after, (first, count) = self.before, self.ledger, self.shard or (0, 1)
        finished = spans_from(before.as_spans(lambda index: before.tile(index).finished))
        indices, shape, replays = list(after.indices()), after.layout.tile_shape, self.replays
        start = len(indices) * first // count
        for tile in map(after.tile, indices[start:] + indices[:start]):
            if not tile.has_runs:
                continue
            rows, columns = (
                range(i * new // old, ((i + 1) * new - 1) // old + 1)
                for i, new, old in zip(tile.index, shape, before.layout.tile_shape, strict=True)
            )
            sources = [
                old for old in map(before.tile, itertools.product(rows, columns)) if old.has_runs
            ]
            present, own = lengths_in([finished], shape, tile.index), after.points_of(tile.index[0])
            points, constants = after.points[own], after.constants[own]
            simulated = np.where(
                tile.finished > (NOT_RUN if replays else present), tile.finished, 0
            )
            rates = [self.sweep.model.cost(point).seconds_per_generation for point in points]
            seconds = float(simulated[: len(points)].sum(axis=1, dtype=float) @ rates)
            yield Assignment(tile, points, constants, sources, present, seconds, replays)


def superseded_files(ledger: Ledger) -> list[str]:
    """List the chunks and records that a migration has replaced."""
    if not ledger.last_switch:
        return []
    files, found = ledger.files, []
    for variable in ledger.layout.variables:
        array = ledger.layout.array(variable)
        others = [replace(array, key_encoding=n) for n in range(len(KEY_ENCODINGS))]
        del others[array.key_encoding]
        keys = files.keys(array.path)
        found += [key for key in keys if any(other.index_of(key) for other in others)]
    for kind in (DONE, BEGUN, CARRIED):
        for index, numbers in list_records(files, kind).items():
            first = ledger.last_switch - (kind == CARRIED)
            found += [Record.of(kind, index, n, "").key for n in numbers if n < first]
    return found

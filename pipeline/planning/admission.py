"""Admit a sweep to a store: refuse what would mix different data, and enter the rest."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from ...errors import InputError
from ..axes import CASE, SAME_VALUE, check_twins, options_with_usual, parameters_of, with_usual
from ..execution.executors import Threads
from ..model import Constants, Model, Point
from ..model.base import check_together, largest_sizes
from ..model.sources import comparable
from ..spelling import format_value, point_text
from ..store.arrays import METADATA
from ..store.fence import STAGING, OvertakenError
from ..store.files import Files
from ..store.grid import Grid
from ..store.layout import LABELS, Layout, Schema, recorded_by
from ..store.ledger import FORMAT_ATTRIBUTE, Ledger, may_write
from ..store.metadata import root_file
from ..store.recipe import stored_design
from ..store.request import FORMAT, Request, request_key
from ..sweeps.sweep import Sweep
from ..versions import versions
from . import migration
from .sizing import Workload, check_view

Described = tuple[Point, Constants]

_SOURCE = "source of "
_MOST_POINTS_AT_ONCE = 128
_LABEL_CHUNK = 512


class MismatchError(InputError):
    """The store holds runs that the sweep could not have made."""


@dataclass(frozen=True)
class Proposal:
    """What a sweep would add to a store's ledger: a ``request``, or nothing if it is the last.

    The request lacks what takes long to compute: constants, and the runs that a migration moves.
    """

    sweep: Sweep
    stored: Ledger
    request: Request | None = None
    migrates: bool = False

    @cached_property
    def ledger(self) -> Ledger:
        """Return the ledger as it would be with the request, as far as a plan needs it."""
        if self.request is None:
            return self.stored
        runs = self.stored.as_spans(self.stored.started) if self.migrates else None
        return self.stored.with_request(replace(self.request, carried=runs))


def _with_defaults(model: Model, settings: dict[str, Any]) -> dict[str, Any]:
    """Add the defaults of settings that did not exist yet when these were stored."""
    fields = type(model).model_fields.items()
    defaults = {
        n: f.get_default(call_default_factory=True) for n, f in fields if not f.is_required()
    }
    return {n: to_jsonable_python(v) for n, v in defaults.items() if v is not None} | settings


def is_last_sweep(ledger: Ledger, sweep: Sweep) -> bool:
    """Return whether this is the sweep that was run last on a store."""
    last = ledger.requests[-1].identity
    is_same_code = comparable(sweep.sources(), last).items() <= last.items()
    return is_same_code and _with_defaults(sweep.model, ledger.sweep) == sweep.table()


def _asks_for_more(ledger: Ledger, sweep: Sweep) -> bool:
    """Return whether a round goes beyond the last one, which another command may have planned."""
    if sweep.asked is None:
        return False
    points, _, counts, _ = ledger.requests[-1].spans.tolist()
    keys = (tuple(ledger.points[number][name] for name in sweep.grid) for number in points)
    asked = dict(zip(keys, counts, strict=True))
    return any(n > asked.get(tuple(v[name] for name in sweep.grid), 0) for v, n in sweep.asked)


def check_sweep(files: Files, sweep: Sweep) -> Ledger:
    """Refuse a place that cannot take the sweep, and return its ledger."""
    if not may_write(files):
        raise InputError(
            f"{files.location} is not an epochal store and is not empty. Name a new folder with -o."
        )
    ledger = Ledger.read(files)
    if ledger.requests:
        _check_identity(ledger, sweep)
        _check_design(ledger, sweep)
        _check_lengths(ledger, sweep)
        migration.check_not_newer(ledger, sweep.model)
    check_twins(sweep.grid, ledger.points)
    return ledger


def _check_identity(ledger: Ledger, sweep: Sweep) -> None:
    model, new = sweep.model, sweep.identity()
    old = {key: value for request in ledger.requests for key, value in request.identity.items()}
    keys = ["model"]
    if old["model"] == new["model"]:
        old = _with_defaults(model, old) | {"axes": list(ledger.schema.axes)}
        sources = comparable(new, old)
        keys = [key for key in old | new if not key.startswith(_SOURCE) or key in sources]
        keys = [key for key in keys if key not in model.analysis_settings]
        lacking = set(new["axes"]) ^ set(old["axes"])
        # Beside cases, an axis with a default is a dimension only if the grid gives it.
        defaults = {a.name for a in model.axes if a.default is not None and sweep.design.cases}
        if lacking <= defaults | options_with_usual(model.axes):
            keys.remove("axes")
    # As text, because the order within a setting can matter.
    texts = {key: (json.dumps(old.get(key)), json.dumps(new.get(key))) for key in keys}
    if changes := [f"{key} is {a} there and {b} here" for key, (a, b) in texts.items() if a != b]:
        is_code = all(change.startswith(_SOURCE) for change in changes)
        fix = "Undo the edit of your code" if is_code else "Change the sweep back"
        if old["model"] == new["model"] and old["stream version"] != new["stream version"]:
            fix = "Use the epochal that made it"
        raise MismatchError(
            f"{ledger.files.location} holds other data than this sweep makes: "
            f"{'; '.join(changes)}. {fix}, or give the sweep a new store with -o."
        )


def _check_design(ledger: Ledger, sweep: Sweep) -> None:
    """Refuse cases, formulas or usual values that would change the values of a stored point."""
    model, tables = sweep.model, [request.sweep for request in ledger.requests]
    had_formulas = any(isinstance(v, str) for table in tables for v in table["grid"].values())
    first = sweep.point({name: values[0] for name, values in sweep.grid.items()})
    has_usual = not options_with_usual(model.axes).isdisjoint(first.keys() - sweep.grid.keys())
    if not (had_formulas or has_usual or sweep.design.formulas or sweep.design.cases):
        return
    options = _options(model, ledger.points[0], first)
    for point in (ledger.points[0], first):
        if lacking := [n for n, v in with_usual(model.axes, point, options).items() if v is None]:
            raise MismatchError(
                f"{ledger.files.location} holds other data than this sweep makes: only one of the "
                f"two gives {lacking[0]}. Change the sweep back, or give it a new store with -o."
            )
    for old in (with_usual(model.axes, point, options) for point in ledger.points):
        if old.get(CASE.name) in (sweep.design.cases or [None]):
            values = {name: old[name] for name in (*sweep.grid, *ledger.schema.axes)}
            new = with_usual(model.axes, sweep.design.point(model, values), options)
            if name := next((name for name in old if _differ(old[name], new.get(name))), ""):
                fix = "give the case a new name" if CASE.name in old else "use -o for a new store"
                raise MismatchError(
                    f"{ledger.files.location} holds other data than this sweep makes: at "
                    f"{point_text(values)}, {name} is {format_value(old[name])} there and "
                    f"{format_value(new[name])} here. Change the sweep back, or {fix}."
                )


def _differ(old: Any, new: Any) -> bool:
    """Return whether two values of a parameter differ by more than the last digit of a formula."""
    if isinstance(old, float) and isinstance(new, float):
        return not math.isclose(old, new, rel_tol=SAME_VALUE)
    return new is not None and bool(old != new)


def _check_lengths(ledger: Ledger, sweep: Sweep) -> Ledger:
    """Refuse a sweep that asks for shorter runs than the store holds at its points."""
    if all(sweep.budget.table().items() <= request.sweep.items() for request in ledger.requests):
        return ledger
    own = sweep.among(ledger.points, ledger.schema.axes)
    wanted = {number: sweep.generations_at(sweep.point(values)) for number, values in own.items()}
    asked = np.hstack([request.spans for request in ledger.requests]).T.tolist()
    if any(length > wanted.get(number, length) for number, _, _, length in asked):
        # Runs that were asked for and never begun, as after a typing error, do not count.
        for number, _, _, length in sorted(ledger.as_spans(ledger.started), key=lambda s: -s[3]):
            if length > wanted.get(number, length):
                raise MismatchError(
                    f"{ledger.files.location} holds longer runs than this sweep makes: at "
                    f"{point_text(own[number])}, runs have {length:,} generations there and "
                    f"{wanted[number]:,} here. Success rates and costs depend on that, and stored "
                    f"runs are never cut. Raise {sweep.budget.axis.name} again, or give the sweep "
                    "a new store with -o."
                )
    return ledger


def _options(model: Model, *points: Point) -> set[str]:
    """Return the optional axes that any of these points has."""
    return {a.name for a in model.axes if a.optional and any(a.name in point for point in points)}


def _request(ledger: Ledger, sweep: Sweep, layout: Layout) -> Request:
    model, old_axes = sweep.model, set(ledger.schema.axes if ledger.requests else ())
    axes = old_axes | set(sweep.grid)
    options = axes | _options(model, *ledger.points[:1], sweep.points[0])
    old, own = (
        [with_usual(model.axes, p, options) for p in ps] for ps in (ledger.points, sweep.points)
    )
    formulas, cases = stored_design(ledger) if old else ({}, [])
    design = sweep.design.with_cases(model, [formulas | case for case in cases])

    def complete(values: Point) -> Point:
        return with_usual(model.axes, design.point(model, values), options)

    parameters = {axis.name: axis.attrs for axis in parameters_of(model.axes, own[0], axes)}
    paths = {variable.path for variable in layout.variables}
    schema = Schema(
        axes=tuple(name for name in parameters if name in axes),
        parameters=parameters,
        variables=tuple(variable for variable in recorded_by(model) if variable.path in paths),
        constants=model.constant_variables(),
        dimensions=model.dimensions(),
    )

    def key(point: Point) -> tuple[object, ...]:
        return tuple(point[name] for name in schema.axes)

    numbers = {key(point): number for number, point in enumerate(old)}
    new = [point for point in own if key(point) not in numbers]
    numbers |= {key(point): number for number, point in enumerate(new, len(numbers))}
    if new and (old or sweep.asked):
        check_together(model, old + new)
    _check_space(ledger, sweep, len(own) - len(new))
    grid = Grid(schema.axes, old + new)
    sizes = largest_sizes(model, old + new) if old else sweep.sizes
    check_view(sweep, sizes, len(grid.points), grid.numbers.size)
    return Request(
        format=FORMAT,
        sweep=sweep.table(),
        identity=sweep.identity(),
        versions=versions(),
        schema=schema.to_json(),
        sizes=sizes,
        derived=grid.derived(schema.parameters, complete),
        extents=grid.over_axes(model.sizes, complete),
        chunks=dict(layout.chunks),
        editions=dict(layout.editions),
        new_points=[(point, {}) for point in new],
        points=[numbers[key(point)] for point in own],
        replicates=sweep.counts,
        generations=sweep.lengths,
        stops_early=model.stops_early,
        restated=None if old == ledger.points else list(zip(old, ledger.constants, strict=True)),
    )


def _check_space(ledger: Ledger, sweep: Sweep, old_points: int) -> None:
    stored = 0.0
    if old_points:
        replicates = min(ledger.sizes["replicate"] / int(np.max(sweep.counts)), 1)
        samples = min(ledger.sizes["generation"] / sweep.samples, 1)
        stored = old_points / len(sweep.points) * replicates * samples
    Workload.of(sweep, with_trials=False).check_space(ledger.files, stored)


def prepare_request(files: Files, sweep: Sweep) -> Proposal:
    """Check a sweep against a store, and return what it would add. Nothing is written."""
    ledger = check_sweep(files, sweep)
    if not ledger.requests:
        points = sweep.points  # a few of them show most views that are too large, and at once
        some = [*points[:: 1 + len(points) // 61], points[-1]]
        check_view(sweep, largest_sizes(sweep.model, some), len(points), len(points))
        chunks = Workload.of(sweep, with_trials=True).chunks() | {LABELS: _LABEL_CHUNK}
        editions = {"traces": 0, "others": 0}
        first = Layout(recorded_by(sweep.model), sweep.seed, sweep.record_every, chunks, editions)
        return Proposal(sweep, ledger, _request(ledger, sweep, first))
    is_same = is_last_sweep(ledger, sweep)
    # Only a much larger round is worth the trials that judge the chunks.
    grows = not is_same or sweep.runs > 4 * ledger.requests[-1].spans[2].sum()
    if layout := migration.new_layout(ledger, sweep, may_rechunk=grows):
        return Proposal(sweep, ledger, _request(ledger, sweep, layout), migrates=True)
    if not is_same or _asks_for_more(ledger, sweep) or ledger.migration:
        return Proposal(sweep, ledger, _request(ledger, sweep, ledger.layout))
    return Proposal(sweep, ledger)


def _with_constants(compute: Callable[..., Constants], points: list[Described]) -> list[Described]:
    """Return the points with new constants, which threads compute from each and its old ones."""
    threads = Threads()
    step = min(1 + len(points) // (4 * threads.threads), _MOST_POINTS_AT_ONCE)

    def renewed(part: list[Described]) -> list[Described]:
        return [(point, compute(point, old)) for point, old in part]

    parts = (points[first : first + step] for first in range(1, len(points), step))
    # The first here, where Ctrl-C can reach a compilation.
    return [*chain(renewed(points[:1]), *threads.map(renewed, parts))]


def _add(ledger: Ledger, request: Request) -> Ledger:
    """Add a request, and stop every earlier writer. Raise if another command came first."""
    files, number = ledger.files, len(ledger.entries)
    ledger = ledger.with_request(request).read_back()  # a request can never be taken back
    staging = f"{STAGING}{number}."
    if number == 0:
        files.create(METADATA, root_file({FORMAT_ATTRIBUTE: FORMAT}, {}), staging)
    if not files.create(request_key(number), ledger.entries[-1].content, staging):
        raise OvertakenError
    return _take_over(ledger)


def _take_over(ledger: Ledger) -> Ledger:
    ledger.fence.discard_staged(before=ledger.fence.request)
    return ledger.reread()


def _begin_migration(proposal: Proposal, request: Request) -> Ledger:
    ledger, model = proposal.stored, proposal.sweep.model
    if migration.can_resume(ledger, model):
        return _take_over(ledger)
    described = list(zip(ledger.points, ledger.constants, strict=True))
    current = partial(migration.current_constants, model, ledger.schema)
    renewed = _with_constants(current, described)
    asks_nothing: dict[str, Any] = {"new_points": [], "points": [], "replicates": 0}
    return _add(ledger, replace(request, **asks_nothing, restated=renewed, migrating=True))


def _commit(proposal: Proposal, migrate: Callable[[Ledger, Ledger], None]) -> Ledger:
    ledger, request, model = proposal.stored, proposal.request, proposal.sweep.model
    if request is None:
        return _take_over(ledger)
    new_points = _with_constants(lambda point, _: model.constants(point), request.new_points)
    request = replace(request, new_points=new_points)
    if proposal.migrates:
        ledger = _begin_migration(proposal, request)
        points = [point for point, _ in request.restated or ()] or ledger.points
        constants = (constants for _, constants in ledger.entries[-1].restated or ())
        described = list(zip(points, constants, strict=True))
        request = replace(request, restated=described, carried=ledger.as_spans(ledger.started))
        migrate(ledger, ledger.with_request(request))
    return _add(ledger, request)


def commit_request(proposal: Proposal, migrate: Callable[[Ledger, Ledger], None]) -> Ledger:
    """Make the sweep the store's current one, and return the ledger as it is then.

    The store is created if need be. If a migration is due, ``migrate`` writes its tiles, given the
    ledger before and after it.
    """
    while True:
        try:
            # An earlier command can have finished longer runs until this one took over.
            return _check_lengths(_commit(proposal, migrate), proposal.sweep)
        except OvertakenError:  # another command came first, perhaps with the same sweep
            proposal = prepare_request(proposal.stored.files, proposal.sweep)

"""The sweeps that make a whole store again, however it grew."""

import itertools
import math
from typing import Any

import numpy as np

from .grid import is_mostly_empty, laid_out
from .ledger import Ledger
from .request import Request

Table = dict[str, Any]


def _with_runs(ledger: Ledger) -> list[Request]:
    """Return the last request, after the earlier ones that can have added runs."""
    numbers = {*range(ledger.last_switch), len(ledger.requests) - 1}
    numbers = numbers.union(*ledger.done.values(), *ledger.begun.values())
    return [r for number, r in enumerate(ledger.requests) if number in numbers and not r.migrating]


def _formulas(sweep: Table) -> Table:
    return {name: v for name, v in sweep["grid"].items() if isinstance(v, str)}


def stored_design(ledger: Ledger) -> tuple[Table, list[Table]]:
    """Return the formulas that hold at every point, and every case with its other keys.

    Over a store's sweeps, a key can have moved between the cases and the grid.
    """
    axes, sweeps = ledger.schema.axes, [request.sweep for request in ledger.requests]
    formulas, cases = _formulas(sweeps[-1]), dict[str, Table]()
    for sweep in sweeps:
        for case in sweep.get("case", ()):
            cases[case["name"]] = case | _formulas(sweep)
    shared = {
        name: text
        for name, text in formulas.items()
        if name not in axes and all(case.get(name) == text for case in cases.values())
    }
    return shared, [
        {key: value for key, value in cases[name].items() if key not in (*axes, *shared)}
        for name in sorted(cases)
    ]


def _largest_budget(requests: list[Request]) -> Table:
    """Return ``generations`` or ``evaluations``, with a value that pays for all these runs."""
    key = "evaluations" if all("evaluations" in r.sweep for r in requests) else "generations"
    amounts = {r.sweep[key] if key in r.sweep else int(r.spans[3].max()) for r in requests}
    formulas = sorted(amount for amount in amounts if isinstance(amount, str))
    largest = [*formulas, *sorted(amounts - {*formulas})[-1:]]
    return {key: f"max({', '.join(map(str, largest))})" if largest[1:] else largest[0]}


def _cells(ledger: Ledger) -> int:
    """Return the number of cells in the store's grid, with or without a point."""
    return math.prod(len({point[axis] for point in ledger.points}) for axis in ledger.schema.axes)


def _spans_a_grid(ledger: Ledger) -> bool:
    """Return whether the points fill much of their grid, and each of its cells is a valid GA."""
    axes, sweeps = ledger.schema.axes, (request.sweep for request in ledger.requests)
    # Options that no sweep gave together may exclude each other.
    if all({*axes} - {"case"}.union(sweep["grid"], *sweep.get("case", ())) for sweep in sweeps):
        return False
    return not is_mostly_empty(_cells(ledger), len(ledger.points)) and not any(
        None in laid_out(sizes) for _, sizes in ledger.last.extents.values()
    )


def _as_cases(ledger: Ledger, requests: list[Request]) -> list[Table]:
    """Return a case for each point, with the keys that its last sweep gave it."""
    cases = {}
    for request in requests:
        grid = request.sweep["grid"]
        listed = {case["name"]: case for case in request.sweep.get("case", ())}
        for number in request.points:
            point = ledger.points[number]
            own = {name: point[name] for name in grid} | _formulas(request.sweep)
            cases[number] = listed.get(point.get("case"), {}) | own | {"name": f"point {number}"}
    return sorted(cases.values(), key=lambda case: case["name"])


def enclosing_sweep(ledger: Ledger) -> Table:
    """Return the smallest sweep that makes every run of the store, finished or still to come.

    It has the store's own grid if that can be run, and otherwise a case for each point.
    """
    requests = _with_runs(ledger)
    if all(request.sweep == ledger.sweep for request in requests):
        return ledger.sweep
    # The runs that a question makes depend on those before them, so only a plain sweep is certain.
    replaced = ("generations", "evaluations", "until", "grid", "case")
    whole = {key: value for key, value in ledger.sweep.items() if key not in replaced}
    whole["replicates"] = max(int(request.spans[2].max()) for request in requests)
    whole |= _largest_budget(requests)
    if not _spans_a_grid(ledger):
        return whole | {"grid": {}, "case": _as_cases(ledger, requests)}
    formulas, cases = stored_design(ledger)
    axes = [axis for axis in ledger.schema.axes if axis != "case"]
    grid = {axis: sorted({point[axis] for point in ledger.points}) for axis in axes}
    return whole | {"grid": grid | formulas} | ({"case": cases} if cases else {})


def recipe(ledger: Ledger) -> list[Table]:
    """Return the sweeps that make just the store's runs: one, if they fill a grid evenly."""
    requests = _with_runs(ledger)
    if any("until" in request.sweep for request in requests):  # a round depends on all before it
        return [table for table, _ in itertools.groupby(request.sweep for request in requests)]
    whole = enclosing_sweep(ledger)
    sizes = {k: whole[k] for k in ("replicates", "generations", "evaluations") if k in whole}
    full = {n for r in requests if sizes.items() <= r.sweep.items() for n in r.points}
    if len(full) == _cells(ledger):
        return [whole]
    needed = [requests[-1]]
    for request in reversed(requests[:-1]):
        if not any(_contains(later, request) for later in needed):
            needed.insert(0, request)
    return [request.sweep for request in needed]


def _contains(outer: Request, inner: Request) -> bool:
    shared = np.isin(outer.spans[0], inner.spans[0])
    return bool(shared.sum() == len(inner.points) and (outer.spans[:, shared] >= inner.spans).all())

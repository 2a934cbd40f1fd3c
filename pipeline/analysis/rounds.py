"""What the rounds of a sweep with a question have measured so far."""

from functools import partial
from itertools import chain

from ..execution.base import Executor
from ..model import Point
from ..question import Measured, Question, Round, Values
from ..store.ledger import Ledger
from ..store.status import Status
from ..sweeps.sweep import Sweep
from .fold import Summaries, summarise_row
from .rows import Row


def _values(ledger: Ledger, sweep: Sweep, point: Point) -> Values | None:
    """Return a stored point's values on the sweep's axes, unless it differs on another."""
    implied = partial(sweep.model.implied, point=point)
    if any(point[name] != implied(name) for name in ledger.schema.axes if name not in sweep.grid):
        return None
    return {name: point[name] if name in point else implied(name) for name in sweep.grid}


def stored_round(ledger: Ledger, sweep: Sweep, *, is_last: bool) -> Round:
    """Return the round that a store has reached: that of its last request, if it is the sweep's.

    Otherwise it is the runs that the store holds already at points of the sweep.
    """
    if not ledger.requests:
        return []
    status, allowed = Status.of(ledger), {name: set(v) for name, v in sweep.grid.items()}
    counts = (status.asked_by_point if is_last else status.stored_by_point).tolist()
    found = (
        (_values(ledger, sweep, p), n) for p, n in zip(ledger.points, counts, strict=True) if n
    )
    return [
        (values, min(count, sweep.replicates))
        for values, count in found
        if values and all(value in allowed[name] for name, value in values.items())
    ]


def measure(
    ledger: Ledger,
    sweep: Sweep,
    question: Question,
    executor: Executor,
    known: dict[str, list[Summaries]],
) -> list[Measured]:
    """Return the question's summary of each point. ``known`` keeps those of unchanged rows."""
    rows = [Row.of(ledger, sweep.model, number) for number in ledger.rows()]
    jobs = (row for row in rows if row.fingerprint not in known)
    executor.each(partial(_summaries, question), jobs, known.update)
    measured = {
        number: Measured(values, found.runs, {path: v[place] for path, v in found.values.items()})
        for found in chain.from_iterable(known[row.fingerprint] for row in rows)
        for place, number in enumerate(found.numbers.tolist())
        if found.runs and (values := _values(ledger, sweep, ledger.points[number]))
    }
    return [measured[number] for number in sorted(measured)]


def _summaries(question: Question, row: Row) -> dict[str, list[Summaries]]:
    return {row.fingerprint: list(summarise_row(row, question.summary))}

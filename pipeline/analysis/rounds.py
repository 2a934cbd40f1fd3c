"""What the rounds of a sweep with a question have measured so far."""

from functools import partial
from itertools import chain

from ..execution.base import Executor
from ..model.question import Measured, Question, Round, Values
from ..store.arrays import digest
from ..store.ledger import Ledger
from ..store.status import Status
from ..sweeps.sweep import Sweep
from .fold import Analyser, Row, Summaries


def stored_round(ledger: Ledger, sweep: Sweep, *, is_last: bool) -> Round:
    """Return the round that a store has reached: that of its last request, if it is the sweep's.

    Otherwise it is the runs that the store holds already at points of the sweep.
    """
    if not ledger.requests:
        return []
    status = Status.of(ledger)
    counts = (status.asked_by_point if is_last else status.stored_by_point).tolist()
    own = sweep.among(ledger.points, ledger.schema.axes).items()
    return [(values, min(counts[n], sweep.replicates)) for n, values in own if counts[n]]


def measure(
    ledger: Ledger,
    sweep: Sweep,
    question: Question,
    executor: Executor,
    known: dict[str, list[Summaries]],
) -> list[Measured]:
    """Return the question's summary of each point. ``known`` keeps those of unchanged rows."""
    analyser = Analyser.of(sweep.model, ledger.sweep, ledger.schema)
    rows = {_fingerprint(row): row for row in map(partial(Row.of, ledger), ledger.rows())}
    jobs = (row for key, row in rows.items() if key not in known)
    executor.each(partial(_summaries, analyser, question), jobs, known.update)
    measured = {
        number: Measured(values, int(runs[place]), {path: v[place] for path, v in found.items()})
        for numbers, runs, found in chain.from_iterable(known[key] for key in rows)
        for place, number in enumerate(numbers.tolist())
        if runs[place] and (values := sweep.values_of(ledger.points[number], ledger.schema.axes))
    }
    return [measured[number] for number in sorted(measured)]


def joined(*rounds: Round) -> Round:
    """Return the points of all these rounds, each with the most replicates that any gives it."""
    most: dict[tuple[object, ...], tuple[Values, int]] = {}
    for values, count in chain(*rounds):
        key = tuple(values.values())
        most[key] = values, max(count, most.get(key, (values, 0))[1])
    return list(most.values())


def _fingerprint(row: Row) -> str:
    runs = [(source.replicates[0], source.finished.tobytes()) for source in row.sources]
    return digest(repr((row.numbers, runs)).encode())


def _summaries(analyser: Analyser, question: Question, row: Row) -> dict[str, list[Summaries]]:
    return {_fingerprint(row): list(analyser.summarise(row, question.summary))}

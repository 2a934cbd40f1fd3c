"""Refuse a sweep that asks for shorter runs than a store holds at its points.

A success rate, like most summaries, belongs to one length of the runs. Stored runs are never cut,
so such a store could not give the sweep's own answer.
"""

import numpy as np

from ..spelling import point_text
from ..store.ledger import Ledger
from ..sweeps.sweep import Sweep
from .migration import as_spans


def longer_runs(ledger: Ledger, sweep: Sweep) -> str:
    """Return the words for a point whose stored runs are longer than the sweep asks, or else ""."""
    if all(sweep.budget.table().items() <= request.sweep.items() for request in ledger.requests):
        return ""
    own = sweep.among(ledger.points, ledger.schema.axes)
    wanted = {number: sweep.generations_at(sweep.point(values)) for number, values in own.items()}
    asked = np.hstack([request.spans for request in ledger.requests]).T.tolist()
    if any(length > wanted.get(number, length) for number, _, _, length in asked):
        # Runs that were asked for and never begun, as after a typing error, do not count.
        for number, _, _, length in sorted(as_spans(ledger, ledger.owed), key=lambda s: -s[3]):
            if length > wanted.get(number, length):
                return (
                    f"at {point_text(own[number])}, runs have {length:,} generations there and "
                    f"{wanted[number]:,} here"
                )
    return ""

"""Visits to one epoch that each start afresh, as with ``start_epoch``, one after another.

A visit is *steady* from the generation in which it settles until its loss or an innovation.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...epochs.rule import epoch_finder, settles
from ...jit import kernel, subroutine
from ...simd.memory import pointers
from ..breeding import populate, step
from ..population import Population, at_least, total_and_best

_STATE = np.dtype(
    [
        ("steps", "i8"),  # generations bred, over all populations
        ("steady", "i8"),  # whether the population at hand is in a steady visit
        *[(name, "i8") for name in ("entered", "least_gap", "least_gap_at")],  # for `settles`
        *[(name, "f8") for name in ("exposure", "losses")],
    ]
)


class Visits(NamedTuple):
    """The epoch that is visited, the counts of the epoch rule, and the sums so far."""

    epoch: int
    quorum: Any
    settled: int
    most_steps: int
    """No visit is brought to settle once this many generations have been bred."""
    state: Any


def new_visits(epoch: int, quorum: ArrayLike, settled: ArrayLike, most_steps: int) -> Visits:
    """Return the visits before the first. ``quorum`` and ``settled`` run over all epochs."""
    wanted = int(np.asarray(settled)[epoch])
    return Visits(epoch, np.array(quorum, np.int64), wanted, most_steps, np.zeros(1, _STATE))


_next_epoch = epoch_finder(at_least)


@subroutine
def epoch_after(strings: Population, visits: Visits) -> int:
    """Count a generation that has just been bred in the visited epoch, and return its epoch."""
    visits.state[0].steps += 1
    return _next_epoch(strings, visits.quorum, visits.epoch, total_and_best(strings)[1])


@subroutine
def breed(strings: Population, visits: Visits) -> int:
    """Breed one generation in the visited epoch, and return the epoch of the children."""
    step(strings, strings.tables.options)
    return epoch_after(strings, visits)


@subroutine
def start(strings: Population, visits: Visits) -> bool:
    """Start a visit and breed until it settles. Return False if it ends before that."""
    state, age = visits.state[0], 0
    populate(strings, strings.tables.options, visits.epoch)
    state.steps += 1
    while not settles(state, age, at_least(strings, visits.epoch), visits.settled, True):
        if state.steps >= visits.most_steps or breed(strings, visits) != visits.epoch:
            return False
        age += 1
    return True


@kernel
def follow(arrays: Population, visits: Visits, steps: int, exposure: float, again: bool) -> None:
    """Breed one population until the count of ``steps`` or the steady ``exposure`` is reached.

    When its visit ends, it starts another if ``again`` is true, and else stops.
    """
    strings, state = pointers(arrays), visits.state[0]
    while state.steps < steps and (state.exposure < exposure if state.steady else again):
        if state.steady:
            epoch = breed(strings, visits)
            state.exposure += 1
            state.losses += epoch < visits.epoch
            state.steady = epoch == visits.epoch
        else:
            state.steady = start(strings, visits)

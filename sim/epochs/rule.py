"""Detect epochs while a run goes on, and keep the sums that describe them.

Let c be the largest n for which at least ``quorum[n]`` strings are in class n or above.
Generation 0 is in epoch c. Later the epoch becomes c when c is above it (an innovation), or
when the best class is below it (a loss).

A visit is *settled* once the count of strings in its class or above has reached ``settled[n]``:
from above in the first visit of a run that starts from copies of one string, and else from below.
A generation is *steady* if its visit is settled and the run has never been in a higher epoch.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit import inline, inline_only, kernel, subroutine
from ..simd.hints import never_inline, no_unroll
from ..simd.memory import Pointer, offset, pointer
from .histogram import Bins, bin_of

MAX_DROP = 16
"""Losses that fall this many epochs or more are counted together."""

STALL_GENERATIONS = 100
"""A visit also settles once its count has come no closer for this long, while it is at least half
of ``settled[n]``. The count of a large population varies by less than the error of an estimate of
it, and so might never reach that estimate."""

LARGE_COUNT = 10**5
"""Where ``settled[n]`` is above this, a visit settles only once its count has stopped moving on.
So large a count can pass the estimate while it is still many standard deviations from steady."""

NONE = -1
"""In place of an epoch or a generation that does not exist."""
_LONG_AGO = -2  # not even the generation before generation 0


class Outcome(IntEnum):
    """How the first visit to an epoch ended."""

    NEVER_ENTERED = 0
    INNOVATION = 1
    LOSS = 2
    CENSORED = 3
    STOPPED = 4


STOP_RULES = ("optimum", "loss", "innovation")
_AT_OPTIMUM, _AT_LOSS, _AT_INNOVATION = (1 << bit for bit in range(len(STOP_RULES)))

_RUN = np.dtype(
    [
        ("epoch", "i8"),
        ("highest", "i8"),  # of all epochs so far
        ("first_hit", "i8"),
        ("stopped_at", "i8"),
        ("lost_at", "i8"),  # the steady loss from which the run has yet to recover
        ("founded", "i8"),  # since when there have been strings above the epoch without a break
        ("ahead_at", "i8"),  # the last generation that had such strings
        # The rest describes the current visit.
        ("entered", "i8"),
        ("first_visit", "i8"),
        ("climbing_since", "i8"),  # when its class was founded, if that climb is being timed
        ("least_gap", "i8"),  # between the count and the one that settles the visit
        ("least_gap_at", "i8"),
        ("settled_at", "i8"),
        ("settled_in", "i8"),  # the epoch if the visit is settled, and else NONE
        ("quiet_in", "i8"),  # settled_in once no climb is being timed, and until then NONE
        # Total fitness is summed as its distance from origin, which keeps small variances exact.
        ("samples", "i8"),
        ("origin", "f8"),
        ("sum", "f8"),
        ("squares", "f8"),
    ]
)
_COUNTS = (
    *("exposure", "losses", "steady_exposure", "steady_losses"),
    *("recoveries", "recovery_generations", "unrecovered_generations"),
    *("climbs", "climb_generations", "level_generations"),
)
_EPOCH = np.dtype(
    [(name, "i4") for name in ("start", "duration", "outcome", *_COUNTS)]
    + [(name, "f8") for name in ("mean", "squares")],
    align=True,
)


class Criteria(NamedTuple):
    """The numbers that the epoch rule needs, which stay fixed during a run."""

    quorum: Any
    settled: Any
    stop: int
    """Bit i is set if rule i of `STOP_RULES` ends a run."""
    top: int
    """The highest class."""
    M: int
    bins: Bins
    from_above: bool = False
    """Whether runs start from copies of one string, so that the first visit settles from above."""


class EpochTally(NamedTuple):
    """The state and the sums of every run of a batch, or through `tally_of` of one run."""

    run: Any
    epochs: Any
    drops: Any
    histogram: Any


def drop_count(top: int) -> int:
    """Return how many sizes of fall are counted apart, if the highest class is ``top``."""
    return min(max(top, 1), MAX_DROP)  # a stored dimension cannot be empty


def new_tally(runs: int, criteria: Criteria) -> EpochTally:
    """Return the tally of runs that have not begun."""
    state = np.zeros(runs, _RUN)
    for name in ("epoch", "highest", "first_hit", "stopped_at", "lost_at", "quiet_in"):
        state[name] = NONE
    return EpochTally(
        state,
        np.zeros((runs, criteria.top + 1), _EPOCH),
        np.zeros((runs, criteria.top + 1, drop_count(criteria.top)), np.int32),
        np.zeros((runs, criteria.bins.count), np.int32),
    )


@inline
def tally_of(tally: EpochTally, run: int) -> EpochTally:
    """Narrow the tally of a batch to one run, whose state is then ``tally.run[0]``."""
    return EpochTally(
        tally.run[run:],  # numba cannot return a bare record in a tuple
        tally.epochs[run],
        offset(pointer(tally.drops), run * tally.drops.shape[1] * tally.drops.shape[2]),
        offset(pointer(tally.histogram), run * tally.histogram.shape[1]),
    )


@subroutine
def _leave(tally: EpochTally, generation: int, outcome: int) -> None:
    """Close the current visit, and add what it held to the sums of its epoch."""
    run = tally.run[0]
    epoch = tally.epochs[run.epoch]
    epoch.exposure += generation - run.entered
    if run.first_visit:
        epoch.start, epoch.duration = run.entered, generation - run.entered
        epoch.outcome = outcome
    if run.settled_in != run.highest:
        return
    epoch.steady_exposure += generation - run.settled_at
    if run.samples:
        earlier = epoch.level_generations
        mean, pooled = run.sum / run.samples, earlier + run.samples
        difference = run.origin + mean - epoch.mean
        epoch.squares += run.squares - mean * run.sum
        epoch.squares += difference * difference * earlier * run.samples / pooled
        epoch.mean += difference * (run.samples / pooled)
        epoch.level_generations = pooled


@kernel
def _close_runs(tally: EpochTally, last_generations: NDArray[np.int64]) -> None:
    """Count the visits, and the waits for a recovery, that are still going."""
    for index, last in enumerate(last_generations):
        run = tally.run[index]
        outcome = Outcome.STOPPED.value if run.stopped_at != NONE else Outcome.CENSORED.value
        _leave(tally_of(tally, index), last, outcome)
        if run.lost_at != NONE:
            lost = tally.epochs[index, run.highest]
            lost.unrecovered_generations = last - run.lost_at
            lost.recovery_generations += last - run.lost_at


def results(
    tally: EpochTally, last_generations: NDArray[np.int64], M: int
) -> dict[str, NDArray[Any]]:
    """Return the sums of each run so far. Times that do not exist are -1, and such means NaN."""
    sums = tally.epochs.copy()
    _close_runs(tally._replace(epochs=sums), last_generations)
    entered = sums["outcome"] != Outcome.NEVER_ENTERED
    samples = np.where(sums["level_generations"] > 0, sums["level_generations"], np.nan)
    return {
        "first_hit": tally.run["first_hit"],
        "fitness_histogram": tally.histogram,
        "start": np.where(entered, sums["start"], NONE),
        "duration": np.where(entered, sums["duration"], NONE),
        "outcome": sums["outcome"],
        "drops": tally.drops,
        "level": np.where(samples > 0, sums["mean"] / M, np.nan),
        "variance": np.maximum(sums["squares"], 0) / samples / M / M,
        **{name: sums[name] for name in _COUNTS},
    }


@subroutine
def _change_epoch(criteria: Criteria, tally: EpochTally, generation: int, new: int) -> None:
    never_inline()
    run = tally.run[0]
    events = _AT_OPTIMUM if new == criteria.top else 0
    run.climbing_since, run.ahead_at = NONE, _LONG_AGO
    if generation and new > run.epoch:
        events |= _AT_INNOVATION
        _leave(tally, generation, Outcome.INNOVATION.value)
        if new == run.epoch + 1 and run.samples:
            run.climbing_since = run.founded
        if run.lost_at != NONE and new >= run.highest:
            tally.epochs[run.highest].recoveries += 1
            tally.epochs[run.highest].recovery_generations += generation - run.lost_at
            run.lost_at = NONE
    elif generation:
        events |= _AT_LOSS
        _leave(tally, generation, Outcome.LOSS.value)
        tally.epochs[run.epoch].losses += 1
        columns = min(criteria.top, MAX_DROP)
        tally.drops[run.epoch * columns + min(run.epoch - new, columns) - 1] += 1
        if run.settled_in == run.highest:
            tally.epochs[run.epoch].steady_losses += 1
            run.lost_at = generation
    run.first_visit = new > run.highest
    run.epoch, run.highest, run.entered = new, max(new, run.highest), generation
    run.settled_in, run.quiet_in, run.samples, run.sum, run.squares = NONE, NONE, 0, 0.0, 0.0
    if events & criteria.stop:
        run.stopped_at = generation


@inline
def settles(run: Any, generation: int, count: int, wanted: int, from_above: bool) -> bool:
    """Return whether a visit settles with ``count`` strings in its class or above.

    It must see each generation from ``run.entered`` on, since it notes the closest approach.
    """
    gap = count - wanted if from_above else wanted - count
    if generation == run.entered or gap < run.least_gap:
        run.least_gap, run.least_gap_at = gap, generation
    stalled = generation - run.least_gap_at >= STALL_GENERATIONS and 2 * count >= wanted
    moves_on = wanted > LARGE_COUNT and run.least_gap_at == generation
    return bool((gap <= 0 and not moves_on) or stalled)


def epoch_finder(at_least: Callable[[Any, int], int]) -> Callable[[Any, Any, int, int], int]:
    """Compile the epoch rule for populations that ``at_least(population, n)`` counts."""

    @inline_only
    def next_epoch(population: Any, quorum: Any, epoch: int, best: int) -> int:
        """Return the epoch of a generation whose best class is ``best``, after one in ``epoch``."""
        n, floor = best, epoch if best >= epoch else 0
        # One count, from class ``low`` up, bounds the counts of all classes above it too.
        low, count, stride = n + 1, 0, 1
        while n > floor:
            if low <= n and count < quorum[n]:
                n -= 1
                continue
            if low == n:
                break
            if low > n:
                low, stride = max(n + 1 - stride, floor + 1), 2 * stride
            else:
                low, stride = (low + n + 1) >> 1, 1
            count = at_least(population, low)
        return n

    return next_epoch


def examiner(at_least: Callable[[Any, int], int]) -> Callable[..., None]:
    """Compile the function that applies the epoch rule to a generation, and tallies the result.

    That function has to see each generation whose best class is not the run's ``quiet_in``.
    """
    next_epoch = epoch_finder(at_least)

    @inline_only
    def examine(
        criteria: Criteria,
        tally: EpochTally,
        population: Any,
        generation: int,
        total: float,
        best: int,
    ) -> None:
        no_unroll()
        run = tally.run[0]
        if best == criteria.top and run.first_hit == NONE:
            run.first_hit = generation
        if best > run.epoch:
            if run.ahead_at != generation - 1:
                run.founded = generation
            run.ahead_at = generation
        n = next_epoch(population, criteria.quorum, max(run.epoch, 0), best)
        if n != run.epoch:
            _change_epoch(criteria, tally, generation, n)
        if run.quiet_in == n:
            return
        strings, wanted = at_least(population, n), criteria.settled[n]
        from_above = criteria.from_above and run.entered == 0
        if run.settled_in != n and settles(run, generation, strings, wanted, from_above):
            run.settled_in, run.settled_at, run.origin = n, generation, total
        if run.climbing_since != NONE and strings >= wanted:
            tally.epochs[n - 1].climbs += 1
            tally.epochs[n - 1].climb_generations += generation - run.climbing_since
            run.climbing_since = NONE
        if run.climbing_since == NONE:
            run.quiet_in = run.settled_in

    return examine


@inline
def count(
    criteria: Criteria, tally: EpochTally, totals: Pointer, generations: int, best: int
) -> None:
    """EpochTally generations with one best class, whose fitness values sum to ``totals``."""
    no_unroll()
    run = tally.run[0]
    origin, total_distance, squares = run.origin, run.sum, run.squares
    for i in range(generations):
        total = totals[i]
        tally.histogram[bin_of(criteria.bins, total)] += 1
        total_distance += total - origin
        squares += (total - origin) * (total - origin)
    if best == run.settled_in:
        run.samples, run.sum, run.squares = run.samples + generations, total_distance, squares

"""The loop over the generations of one run, which applies the epoch rule and writes the traces."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..batch import Slice
from ..jit import inline, inline_only, subroutine
from ..simd.hints import no_unroll, rarely
from ..simd.memory import STACK_REALS, Pointer, offset, pointer, stack_reals
from . import rule
from .rule import Criteria, EpochTally


class Traces(NamedTuple):
    """What the loop writes, over (run, sample). An array that is not wanted is empty."""

    best_class: NDArray[np.int16]
    single_means: NDArray[np.float32]
    """Mean fitness in single precision. Exactly one of this and ``double_means`` is empty."""
    double_means: NDArray[np.float64]
    class_share: NDArray[np.float32]
    """The share of each class, over (run, sample, class)."""


class Recording(NamedTuple):
    """A slice of a batch's runs, with the epoch rule's criteria and the arrays for its results."""

    part: Slice
    criteria: Criteria
    tally: EpochTally
    traces: Traces


@subroutine
def _record(
    means: Pointer, bests: Pointer, totals: Pointer, samples: int, every: int, best: int, M: int
) -> None:
    """Write the mean fitness and the best class of every nth of some generations."""
    per_string = 1 / M
    for i in range(samples):
        means[i], bests[i] = totals[i * every] * per_string, best


def evolver(step: Callable[..., None], census: Callable[..., Any], at_least: Any) -> Any:
    """Compile the loop over generations for one kind of population.

    ``step(population)`` breeds, ``census(population)`` gives the sum of fitness and the best class,
    and ``at_least(population, n)`` counts the strings in class n or above.
    """
    examine = rule.examiner(at_least)

    @inline_only
    def record_shares(population: Any, shares: Pointer, classes: int, M: int, best: int) -> None:
        fitter = 0
        for n in range(classes - 1, -1, -1):
            count = at_least(population, n) if n <= best and fitter < M else fitter
            shares[n], fitter = (count - fitter) / M, count

    @inline
    def evolve(population: Any, recording: Recording, run: int) -> None:
        """Breed in stretches of one best class, and tally each stretch afterwards.

        Only the last generation of a stretch may need the population itself: for the epoch rule,
        or for its class shares.
        """
        no_unroll()
        part, criteria, tallies, traces = recording
        tally, totals, every = rule.tally_of(tallies, run), stack_reals(), part.record_every
        sample = (part.first + every - 1) // every
        due, cell = sample * every, run * traces.best_class.shape[1] + sample - part.first_sample
        classes, generation, M = traces.class_share.shape[2], part.first, criteria.M
        while generation < part.end and tally.run[0].stopped_at < 0:
            usual, length, wait = tally.run[0].quiet_in, 0, due - generation
            most = min(part.end - generation, STACK_REALS, wait + 1 if classes else STACK_REALS)
            if generation == 0:
                total, best = census(population)
                totals[0], length = total, 1
            else:
                while True:
                    step(population)
                    total, best = census(population)
                    totals[length], length = total, length + 1
                    if rarely(best != usual) or rarely(length == most):
                        break
            generation, quiet = generation + length, length - (best != usual)
            rule.count(criteria, tally, totals, quiet, usual)
            if best != usual:
                examine(criteria, tally, population, generation - 1, total, best)
                rule.count(criteria, tally, offset(totals, quiet), 1, best)
            if wait >= length:
                continue
            samples = length if every == 1 else (length - wait - 1) // every + 1
            recorded, bests = offset(totals, wait), offset(pointer(traces.best_class), cell)
            if traces.single_means.size:
                singles = offset(pointer(traces.single_means), cell)
                _record(singles, bests, recorded, samples, every, usual, M)
            else:
                doubles = offset(pointer(traces.double_means), cell)
                _record(doubles, bests, recorded, samples, every, usual, M)
            due, cell = due + samples * every, cell + samples
            if due - every == generation - 1:
                bests[samples - 1] = best
                if classes:
                    shares = offset(pointer(traces.class_share), (cell - 1) * classes)
                    record_shares(population, shares, min(classes, criteria.top + 1), M, best)

    return evolve

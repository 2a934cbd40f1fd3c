"""The duration of the first visit to each epoch, and its distribution."""

import numpy as np

from ..royal_road.operators import random_shares
from ..royal_road.parameters import Floats
from .contests import Contests, contest, contests_of
from .curves import Course, DurationCurves, tabulate
from .epochs import Epochs, after_epoch_0
from .generation import Generation, contiguous
from .jit import compiled_allocating
from .parallel import parallel_waits
from .spread import blank_spread, next_spread
from .start import (
    Start,
    chance_of_fitter_start,
    early_map,
    initial_shares,
    passing_duration,
    spread_from_start,
)
from .waiting import Wait, median, sharpened, wait_for_innovation

# Ways into an epoch that fewer runs take are left out.
RARE = 1e-4


@np.errstate(all="ignore")
def first_visits(epochs: Epochs) -> DurationCurves:
    """Return the durations, given all epochs from 1 on. A loss competes with every way out."""
    ga, M = epochs.gas.first, epochs.M
    result = DurationCurves.undefined(len(M), ga.N + 1)
    loss = np.exp(after_epoch_0(np.inf, epochs.stay.log_passage_time))
    if ga.crossover:
        for place, times, survival in parallel_waits(epochs):
            course, unused = (Course(share, times, survival) for share in (1.0, 0.0))
            tabulate(
                (course, unused, unused), loss[place], result.times[place], result.curves[place]
            )
    else:
        blocks = random_shares(ga.K, 1)[1:] / (1 - 0.5**ga.K)
        quorums = after_epoch_0(np.ceil(M / 2), epochs.count(0.5))
        arrays = M[:, 0], initial_shares(ga), blocks, chance_of_fitter_start(ga, M), quorums, loss
        g, room = early_map(epochs.gas).packed()
        _mix_ways_in(
            contests_of(epochs), g, room, ga.is_staircase, result.times, result.curves,
            *map(contiguous, arrays),
        )  # fmt: skip
    result.mean[:] = np.trapezoid(result.curves, result.times) + 0.5
    return result


@compiled_allocating
def _mix_ways_in(
    contests: Contests,
    g: Generation,
    room: Floats,
    is_staircase: bool,
    times: Floats,
    curves: Floats,
    M: Floats,
    initial: Floats,
    random_blocks: Floats,
    fitter: Floats,
    quorums: Floats,
    loss: Floats,
) -> None:
    """Epoch n is entered with a fitter string present, or with none, from the start or later."""
    step, fall = np.zeros(2), np.zeros(2)
    fall[0], nothing = 1.0, Wait(step, fall, random_blocks)
    for row in range(len(M)):
        start, first_row = Start(g, room, row, M[row], initial), contests.first_rows[row]
        median_best, inherited, blocks = 0, blank_spread(np.intp(0)), random_blocks
        while fitter[row, median_best] > 0.5:
            median_best += 1
        for n in range(contests.first_rows[row + 1] - first_row):
            resident, invader = contest(contests, first_row + n)
            reached = fitter[row, n - 1] if n else 1.0
            if reached < 0.5 and not len(inherited.strings):
                break
            passing = at_once = later = Course(0.0, step, fall)
            if fitter[row, n] > RARE:
                time = max(passing_duration(start, n, max(n + 1, median_best), quorums[row]), RARE)
                step[0], step[1] = time - 0.5, time + 0.5
                passing = Course(fitter[row, n], step, fall)
            spread, first_wait, later_wait = inherited, nothing, nothing
            share = reached - fitter[row, n]
            if share > RARE:
                spread = spread_from_start(start, n, quorums[row, n], resident.fitness)
                first_wait = wait_for_innovation(resident, invader, spread, random_blocks)
                waited = sharpened(first_wait, invader, spread.entered)
                at_once = Course(share, waited, first_wait.survival)
            if len(inherited.strings):
                later_wait = wait_for_innovation(resident, invader, inherited, blocks)
                waited = sharpened(later_wait, invader, inherited.entered)
                later = Course(1 - reached, waited, later_wait.survival)
            waiting = at_once.share + later.share
            if passing.share + waiting:
                tabulate((passing, at_once, later), loss[row, n], times[row, n], curves[row, n])
            if waiting:
                is_later = later.share > at_once.share
                usual, wait = (inherited, later_wait) if is_later else (spread, first_wait)
                inherited = next_spread(usual, invader, resident.fitness, median(wait))
                # On the staircase, the next block has had no part in the search so far.
                blocks = random_blocks if is_staircase else np.empty(len(blocks))
                for d in range(0 if is_staircase else len(blocks)):
                    blocks[d] = at_once.share / waiting * first_wait.blocks[d]
                    blocks[d] += later.share / waiting * later_wait.blocks[d]

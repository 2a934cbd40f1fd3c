"""The duration of the first visit to each epoch, and its distribution."""

from typing import NamedTuple

import numpy as np

from ...royal_road.operators import random_shares
from ...royal_road.parameters import Floats
from ..jit import compiled_allocating, subroutine
from ..maps.batch import Maps, contiguous, fill_path
from ..maps.step import PROPORTIONAL
from ..start import chance_of_fitter_start, initial_shares, random_blocks_map
from ..steady.epochs import Epochs, after_epoch_0
from .curves import DurationCurves, SurvivalPart, tabulate
from .invasions import Invasions, invasion, invasions_of
from .parallel import parallel_waits
from .spread import COMPLETE, LONGEST_SPREAD, Spread, blank_spread, crossing, next_spread
from .waiting import Wait, deconvolved, median, wait_for_innovation

# A part of the mixture with a smaller share of the runs is left out.
RARE = 1e-4


@np.errstate(all="ignore")
def first_visits(epochs: Epochs) -> DurationCurves:
    """Return the durations, given all epochs from 1 on. A loss can end any visit."""
    ga, M = epochs.gas.first, epochs.M
    result = DurationCurves.undefined(len(M), ga.N + 1)
    loss = np.exp(after_epoch_0(np.inf, epochs.steady.log_passage_time))
    if ga.crossover:
        for place, times, survival in parallel_waits(epochs):
            whole, unused = (SurvivalPart(share, times, survival) for share in (1.0, 0.0))
            tabulate(
                (whole, unused, unused), loss[place], result.times[place], result.curves[place]
            )
    else:
        blocks = random_shares(ga.K, 1)[1:] / (1 - 0.5**ga.K)
        quorums = after_epoch_0(np.ceil(M / 2), epochs.count(0.5))
        arrays = M[:, 0], initial_shares(ga), blocks, chance_of_fitter_start(ga, M), quorums, loss
        g, scratch = random_blocks_map(epochs.gas).packed()
        _tabulate_visits(
            invasions_of(epochs), g, scratch, ga.is_staircase, result.times, result.curves,
            *map(contiguous, arrays),
        )  # fmt: skip
    result.mean[:] = np.trapezoid(result.curves, result.times) + 0.5
    return result


@compiled_allocating
def _tabulate_visits(
    invasions: Invasions,
    g: Maps,
    scratch: Floats,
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
    """Fill in the survival curves of GAs without crossover, each a mixture of three parts.

    The best string of generation 0 is above class n, in it, or below it.
    """
    step, fall = np.zeros(2), np.zeros(2)
    fall[0], nothing = 1.0, Wait(step, fall, random_blocks)
    for row in range(len(M)):
        start, first_row = RandomStart(g, scratch, row, M[row], initial), invasions.first_rows[row]
        median_best, inherited, blocks = 0, blank_spread(np.intp(0)), random_blocks
        while fitter[row, median_best] > 0.5:
            median_best += 1
        for n in range(invasions.first_rows[row + 1] - first_row):
            resident, invader = invasion(invasions, first_row + n)
            reached = fitter[row, n - 1] if n else 1.0
            if reached < 0.5 and not len(inherited.strings):
                break
            passing = at_once = later = SurvivalPart(0.0, step, fall)
            if fitter[row, n] > RARE:
                best = max(n + 1, median_best)
                time = max(_passing_duration(start, n, best, quorums[row]), RARE)
                step[0], step[1] = time - 0.5, time + 0.5
                passing = SurvivalPart(fitter[row, n], step, fall)
            spread, first_wait, later_wait = inherited, nothing, nothing
            share = reached - fitter[row, n]
            if share > RARE:
                spread = _spread_from_start(start, n, quorums[row, n], resident.fitness)
                first_wait = wait_for_innovation(resident, invader, spread, random_blocks)
                waited = deconvolved(first_wait, invader, spread.entered)
                at_once = SurvivalPart(share, waited, first_wait.survival)
            if len(inherited.strings):
                later_wait = wait_for_innovation(resident, invader, inherited, blocks)
                waited = deconvolved(later_wait, invader, inherited.entered)
                later = SurvivalPart(1 - reached, waited, later_wait.survival)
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


class RandomStart(NamedTuple):
    """A population of M random strings, which breeds by one row of a packed `random_blocks_map`."""

    g: Maps
    scratch: Floats
    row: int
    M: float
    shares: Floats
    """The `initial_shares`."""


@subroutine
def _spread_from_start(start: RandomStart, n: int, quorum: float, resting: float) -> Spread:
    """Return the growth of class n, given that it is the best in the initial population.

    ``resting`` is the `Spread.fitness` of that epoch at rest.
    """
    shares, influx_share = _until_settled(start, n, n) if n else (np.ones((2, 1)), np.zeros(2))
    strings, fitness, influx, _, _ = blank_spread(len(shares))
    for t in range(len(shares)):
        strings[t], influx[t] = max(start.M * shares[t, n], 1.0), start.M * influx_share[t]
        for j in range(n + 1):
            fitness[t] += shares[t, j] * start.g.fitness[start.row, j]
        if n == 0 or start.g.rule != PROPORTIONAL:
            fitness[t] = resting
    return Spread(strings, fitness, influx, strings[0], crossing(strings, quorum))


@subroutine
def _passing_duration(start: RandomStart, n: int, best: int, quorums: Floats) -> float:
    """Return the time between the quorums of n and n + 1, given a fitter string from the start.

    The shares follow the infinite population on classes 0..``best``. Under 1 generation, the
    result is the chance that the epoch is visited at all.
    """
    shares = _until_settled(start, best, n + 1)[0]
    at_least, above = np.zeros(len(shares)), np.zeros(len(shares))
    for t in range(len(shares)):
        for j in range(n + 1, best + 1):
            above[t] += start.M * shares[t, j]
        at_least[t] = above[t] + start.M * shares[t, n]
    entered, left = crossing(at_least, quorums[n]), crossing(above, quorums[n + 1])
    # Rounding up to whole generations cancels on average, unless the run begins in the epoch.
    return left - entered if entered else float(min(np.ceil(left), max(left + 0.5, 1.0)))


@subroutine
def _until_settled(start: RandomStart, best: int, present: int) -> tuple[Floats, Floats]:
    """Return what `fill_path` gives on classes 0..``best``, until the top class has settled.

    It begins at the mean shares, given a string of class ``present`` or above.
    """
    fit = unfit = 0.0
    for j in range(best + 1):
        fit += start.shares[j] * (j >= present)
        unfit += start.shares[j] * (j < present)
    share = fit / (fit + unfit)
    given = min(share / -np.expm1(start.M * np.log1p(-share)), 1.0)
    length = 8
    while True:
        shares, influx_share = np.empty((length, best + 1)), np.zeros(length)
        for j in range(best + 1):
            shares[0, j] = start.shares[j] * (given / fit if j >= present else (1 - given) / unfit)
        fill_path(start.g, start.scratch, start.row, shares, influx_share)
        final = shares[length - 1, best]
        if length >= LONGEST_SPREAD or not abs(final / shares[length // 2, best] - 1) >= 0.1:
            break
        length *= 2
    while length > 2 and not abs(shares[length - 2, best] / final - 1) > 1 - COMPLETE:
        length -= 1
    return shares[:length], influx_share[:length]

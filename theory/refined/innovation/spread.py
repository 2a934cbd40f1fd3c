"""How a fitter lineage takes over: its chance to do so, and the typical course of its growth."""

from typing import NamedTuple

import numpy as np

from ...royal_road.parameters import Floats
from ..jit import subroutine

# A spread is followed until it has gone this far; what remains is treated as rest.
COMPLETE = 0.98
LONGEST_SPREAD = 4096
GUMBEL_SHIFT = float(np.exp(np.euler_gamma))


class Invader(NamedTuple):
    """A lineage of fitness n + 1 in a population that rests in epoch n."""

    fitness: float
    """Its level, f_(n+1)."""
    size: float
    """Its top class once it has taken over, M P_(n+1)."""
    takeover: float
    """π, the chance that one string leads to a quorum."""
    rate: float
    """The growth rate of the lineages that reach it, log(f_(n+1) / f_n) unless drift is faster."""
    target: float
    """The size that unchecked growth would have reached when real growth reaches the quorum."""


class Spread(NamedTuple):
    """The typical growth of a top class, by generation, from its founding until it rests."""

    strings: Floats
    """The size of the top class."""
    fitness: Floats
    """Mean fitness of the population."""
    influx: Floats
    """New founders that join it in the next generation."""
    founders: float
    """Unrelated strings among the first generation's."""
    entered: float
    """When it reaches its quorum, which starts the epoch."""


@subroutine
def blank_spread(generations: int | np.intp) -> Spread:
    """Return a spread of one founder, to be filled in. One of 0 generations means no spread."""
    return Spread(np.zeros(generations), np.zeros(generations), np.zeros(generations), 1.0, 0.0)


def takeover_probability(
    advantage: Floats, breaking: Floats, repair: Floats, death: Floats, quorum: Floats
) -> Floats:
    """Return π, the chance that one string of fitness n + 1 leads to a quorum of them.

    It has on average ``advantage`` intact children, and ``breaking`` times as many with one block
    one flip from repair. Those are as fit as the residents, and succeed with the chance v that
    solves repair π = death v + v² / 2. The family survives for good with chance 1 - exp(-ρ), where
    ρ = R (1 - exp(-ρ)) and R = advantage (1 + breaking v / π). As exp(-ρ count) is a martingale,
    it reaches the quorum with chance (1 - exp(-ρ)) / (1 - exp(-ρ quorum)), even when ρ < 0.
    """
    log_growth = np.log(advantage)
    exponent = 2 * log_growth
    for _ in range(16):
        exponent = np.where(exponent == 0, 1e-100, exponent)
        survival = -np.expm1(-exponent)
        takeover = survival / -np.expm1(-exponent * quorum)
        rescue = 2 * repair / (np.sqrt(death * death + 2 * repair * takeover) + death)
        mismatch = log_growth + np.log((1 + breaking * rescue) * survival / exponent)
        # The slope of the mismatch is -1/2 at ρ = 0, -1 far below, and -1/ρ far above.
        exponent = exponent + mismatch * np.maximum(1.2, exponent)
    return np.asarray(takeover)


@subroutine
def growth_and_takeover(
    spread: Spread, invader: Invader, resting_fitness: float, generations: int
) -> tuple[Floats, Floats]:
    """Return 1 / R(s) and π(s) in each generation s, through a spread and the rest after it.

    R is the factor by which the invader would grow unchecked. Both it and π are larger while the
    mean fitness is still low. For a linear-fractional branching process,
    1/π(s) = 1/(R(s) π(s+1)) + c, where c is set by the value at rest.
    """
    shrink, takeover = np.empty(generations), np.empty(generations)
    at_rest, inverse = np.exp(-invader.rate), 1 / invader.takeover
    constant = -np.expm1(-invader.rate) * inverse
    for s in range(generations - 1, -1, -1):
        shrink[s] = at_rest
        if s < len(spread.fitness) - 1:
            shrink[s] *= min(spread.fitness[s] / resting_fitness, 1.0)
            inverse = inverse * shrink[s] + constant
        takeover[s] = min(1 / inverse, 1.0)
    return shrink, takeover


@subroutine
def next_spread(
    spread: Spread, invader: Invader, resting_fitness: float, quorum_at: float
) -> Spread:
    """Return the spread of an invader that has its quorum in generation ``quorum_at``.

    Its founders come at a rate μ per top string. It begins, with 1/π strings, when one successful
    founder is due, and grows like its mean from then on; μ is chosen to meet ``quorum_at``.
    There is none if it would take more than LONGEST_SPREAD generations.
    """
    needed = np.log1p(invader.takeover * invader.size / (1 - COMPLETE)) / invader.rate
    if not needed < LONGEST_SPREAD:
        return blank_spread(np.intp(0))
    # After a longer rest than this, a second founder comes too late to matter.
    last = len(spread.strings) - 1
    deadline = int(min(quorum_at, last + 1 + 8 * needed)) + 1
    generations = max(deadline + int(needed) + 2, last + 1)
    shrink, takeover = growth_and_takeover(spread, invader, resting_fitness, generations)

    # For each choice of the first generation s: μ, and whether it is in time. Sizes are over Z(s).
    rates, due = np.empty(deadline), 0.0
    for s in range(deadline):
        due += spread.strings[min(s, last)] * takeover[s]
        rates[s] = min(1 / due, 1.0)
    first, later, wanted = -1, 0.0, invader.target
    for s in range(deadline - 1, -1, -1):
        later, wanted = (later + spread.strings[min(s, last)]) * shrink[s], wanted * shrink[s]
        first += 1 / takeover[s] + rates[s] * later >= wanted
    first = max(first, 0)

    unchecked, length = np.empty(generations - first), 1
    unchecked[0], enough = 1 / takeover[first], invader.size * COMPLETE / (1 - COMPLETE)
    while length < len(unchecked) and (length < 2 or unchecked[length - 2] < enough):
        s = first + length - 1
        influx = rates[first] * spread.strings[min(s, last)]
        unchecked[length] = unchecked[length - 1] / shrink[s] + influx
        length += 1
    strings, fitness, influxes, _, _ = blank_spread(length)
    for t in range(length):
        share, s = unchecked[t] / (unchecked[t] + invader.size), first + t
        before = spread.fitness[s] if s <= last else resting_fitness
        strings[t] = max(invader.size * share, 1.0)
        fitness[t] = before + share * (invader.fitness - before)
        influxes[t] = rates[first] * spread.strings[min(s, last)] * (1 - share)
    return Spread(strings, fitness, influxes, 1.0, crossing(unchecked[:length], invader.target))


@subroutine
def crossing(counts: Floats, threshold: float) -> float:
    """Return when ``counts`` first reach ``threshold``, by log interpolation; else their end."""
    highest = 1e-300
    for t in range(len(counts)):
        if counts[t] >= threshold:
            above = np.log(counts[t])
            return float(t - (above - np.log(threshold)) / (above - np.log(highest))) if t else 0.0
        highest = max(highest, counts[t])
    return len(counts) - 1.0

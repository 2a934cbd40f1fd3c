"""The wait for the first of the unaligned blocks to found the next epoch."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...royal_road.parameters import Floats
from ..jit import subroutine
from . import branching
from .spread import GUMBEL_SHIFT, Invader, Spread, growth_and_takeover

DEADLINES_IN_SPREAD = 20
DEADLINE_RATIO = 1.4


class Resident(NamedTuple):
    """A population that rests in epoch n."""

    unaligned: float
    """The number of blocks that can found the next epoch: N - n, or 1 on the staircase."""
    fitness: float
    """Its level, f_n."""
    exchange: float
    """Parents of fitness n - 1 per parent of fitness n."""
    # One row of `branching.Walks`.
    walk: Floats
    band: int
    aligns: Floats
    waits: Floats
    """The deadlines after a spread."""
    # What `branching.at_rest` gives for those deadlines.
    success: Floats
    spared: Floats


class Wait(NamedTuple):
    """The distribution of the time until the next quorum, if no loss comes first."""

    times: Floats
    """Generations since the top class was founded."""
    survival: Floats
    blocks: Floats
    """The distribution of d over the founder's other unaligned blocks."""


def deadlines(
    aligns: Floats, size: Floats, takeover: Floats, delay: Floats, rate: Floats
) -> tuple[Floats, NDArray[np.intp]]:
    """Return each row's deadlines after the spread, and how many of them it needs."""
    K, climb = aligns.shape[1], (1 + np.log1p(delay)) / rate
    # The trunk must come within one flip of alignment, and then a branch must succeed.
    flip = aligns[:, 0]
    slowest = 2.0**K / (K * flip) * (1 + 1 / (size * takeover))
    shortest = np.minimum(climb / 8, 0.25 / (flip * size * takeover) + climb / 16)
    span = np.log(np.minimum(12 * (slowest + climb), 1e30) / shortest) / np.log(DEADLINE_RATIO)
    counts = span.astype(np.intp) + 2
    return shortest[:, None] * DEADLINE_RATIO ** np.arange(counts.max(initial=0)), counts


@subroutine
def wait_for_innovation(
    resident: Resident, invader: Invader, spread: Spread, blocks: Floats
) -> Wait:
    """Return the wait after a spread whose founder has this distribution of d in its ``blocks``."""
    K, end = len(blocks), len(spread.strings) - 1
    early = min(DEADLINES_IN_SPREAD, end + 1)
    times = np.empty(early + len(resident.waits))
    success, trunk = np.zeros((K, len(times))), np.empty((K, len(times)))
    for j in range(len(times)):
        times[j] = j * end // max(early - 1, 1) if j < early else end + resident.waits[j - early]
        for d in range(K):
            success[d, j] = 0.0 if j < early else resident.success[j - early, d]
            trunk[d, j] = blocks[d]
    _through_spread(resident, invader, spread, blocks, times, success, trunk)

    # ``success`` is now that of one string of the first generation.
    survival, next_blocks, total = np.empty(len(times)), np.zeros(K), 0.0
    failed, before = np.zeros(K), np.zeros(K)
    for j in range(len(times)):
        one_block, founder_fails = 0.0, 1.0
        for e in range(K):
            failed[e] = trunk[e, j] if j < early else 0.0
            for d in range(0 if j < early else K):
                failed[e] += trunk[d, j] * resident.spared[j - early, d, e]
            one_block += failed[e]
            founder_fails -= blocks[e] * success[e, j]
        others = (spread.founders - 1) * (founder_fails**resident.unaligned - 1)
        survival[j] = min(
            one_block**resident.unaligned * np.exp(others), survival[j - 1] if j else 1.0
        )
        # Each of the other blocks has failed until the moment at which the first one succeeds.
        ended = survival[j - 1] - survival[j] if j else 0.0
        for d in range(K):
            share = failed[d] / one_block if one_block > 0 else blocks[d]
            next_blocks[d] += ended * (share + before[d])
            before[d] = share
        total += 2 * ended
    for d in range(K):
        next_blocks[d] = next_blocks[d] / total if total > 0 else blocks[d]
    return Wait(times, survival, next_blocks)


@subroutine
def _through_spread(
    resident: Resident,
    invader: Invader,
    spread: Spread,
    blocks: Floats,
    times: Floats,
    success: Floats,
    trunk: Floats,
) -> None:
    """Fill in for each deadline the chances of the trunk's states when the spread has ended."""
    count, end = spread.strings, len(spread.strings) - 1
    shrink, takeover = growth_and_takeover(spread, invader, resident.fitness, end + 1)
    # Z(s) / Z(deadline), from the end of the spread backwards.
    lateness, in_time = np.empty(len(times)), np.empty((end, len(times)))
    for j in range(len(times)):
        lateness[j] = np.exp(-invader.rate * max(times[j] - end, 0.0))
    children, shed = np.empty(end), np.empty(end)
    for s in range(end, 0, -1):
        delay, factor = invader.target * GUMBEL_SHIFT * takeover[s], shrink[s - 1]
        for j in range(len(times)):
            in_time[s - 1, j] = (s <= times[j]) / (1 + delay * lateness[j])
            lateness[j] *= factor if s <= times[j] else 1.0
        # The trunk sheds one branch a generation, and branches breed so as to make up the count.
        children[s - 1] = max(count[s] - spread.influx[s - 1] - 1, 0.0) / count[s - 1]
        shed[s - 1] = 1 + (children[0] * (count[0] - spread.founders + 1) if s == 1 else 0.0)
    branching.through_spread(
        resident.walk, resident.band, resident.aligns, resident.exchange, children, shed,
        spread.influx, takeover[1:], in_time, blocks, success, trunk,
    )  # fmt: skip


@subroutine
def median(wait: Wait) -> float:
    """Return the time by which half of the waits have ended."""
    times, survival, j = wait.times, wait.survival, 0
    while j < len(times) - 1 and survival[j] > 0.5:
        j += 1
    if j == 0 or survival[j] > 0.5:
        return float(times[j])
    part = (0.5 - survival[j]) / (survival[j - 1] - survival[j])
    return float(times[j] - part * (times[j] - times[j - 1]))


@subroutine
def deconvolved(wait: Wait, invader: Invader, entered: float) -> Floats:
    """Return the times of a wait from when the epoch was ``entered``, with their true variance.

    Its curve is a Laplace transform, which is the true curve with a Gumbel variable added to the
    time. The mean has been allowed for; the variance, π² / (6 rate²), is taken out here.
    """
    ends, times = np.empty(len(wait.times)), np.empty(len(wait.times))
    mean = variance = 0.0
    for j in range(len(times)):
        ends[j] = (wait.survival[j - 1] if j else 1.0) - wait.survival[j]
        times[j] = (wait.times[j] + (wait.times[j - 1] if j else 0.0)) / 2
        mean += ends[j] * times[j]
    for j in range(len(times)):
        variance += ends[j] * (times[j] - mean) ** 2
    kept = np.sqrt(max(1 - np.pi**2 / (6 * invader.rate**2 * variance), 1e-6))
    for j in range(len(times)):
        times[j] = mean + (wait.times[j] - mean) * kept - entered
    return times

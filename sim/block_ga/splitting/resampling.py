"""Decide which members of a weighted ensemble to clone and which to drop.

Each member has a *level* by one or more measures; low is close to the rare event. If a share F
of the weight lies at or below a level, about 1/F says how much more a member there matters than
a typical one. So every factor e in F gets the same number of clones, however many levels it
spans. Whatever the levels, each member's expected weight is unchanged: ties, skipped levels and
poor measures cost variance and cause no bias.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...jit import inline, subroutine
from ...random.streams import uniform
from ...simd.memory import Pointer

LEVELS = 512


class Resampler(NamedTuple):
    """The inputs, results and scratch space of `resample`."""

    target: int
    """About how many clones to make."""
    levels: Any
    """Over (measure, member), from 0 to `LEVELS` - 1."""
    clones: Any
    """The result, for each member."""
    importance: Any
    bin_of: Any
    by_level: Any
    bins: Any


def capacity(target: int) -> int:
    """Return a bound on the clones that `resample` makes."""
    return target + target // 2 + 3


def new_resampler(target: int, measures: int, members: int) -> Resampler:
    """Return a resampler with room for this many members."""
    return Resampler(
        target,
        np.zeros((measures, members), np.int64),
        np.zeros(members, np.int64),
        np.zeros(members),
        np.zeros(members, np.int64),
        np.zeros(LEVELS),
        np.zeros(target // 2 + 1, [(name, "f8") for name in ("weight", "due", "each", "phase")]),
    )


@inline
def _add_importance(resampler: Resampler, measure: int, weights: Pointer, size: int) -> None:
    """Add to each member's importance the step that its level adds to log F, over its weight."""
    by_level, levels = resampler.by_level, resampler.levels[measure]
    for level in range(LEVELS):
        by_level[level] = 0.0
    for i in range(size):
        by_level[levels[i]] += weights[i]
    lower = 0.0
    for level in range(LEVELS):
        weight = by_level[level]
        if weight:
            by_level[level] = (math.log1p(weight / lower) if lower else 1.0) / weight
            lower += weight
    for i in range(size):
        resampler.importance[i] += by_level[levels[i]] * lower


@subroutine
def resample(resampler: Resampler, stream: Pointer, weights: Pointer, size: int) -> None:
    """Set ``clones``, and replace each weight by that of one clone.

    Members of like importance form a bin, which is sampled systematically and keeps its weight.
    """
    importance, bins = resampler.importance, resampler.bins
    for i in range(size):
        importance[i] = 0.0
    for measure in range(len(resampler.levels)):
        _add_importance(resampler, measure, weights, size)
    total, largest = 0.0, 1.0
    for i in range(size):
        total += importance[i] * weights[i]
        largest = max(largest, importance[i])
    width = max(1.0, math.log(largest) / (len(bins) - 1))
    used = int(math.log(largest) / width) + 1
    for b in range(used):
        bins[b].weight, bins[b].due = 0.0, 0.0
    for i in range(size):
        b = resampler.bin_of[i] = int(math.log(max(importance[i], 1.0)) / width)
        bins[b].weight += weights[i]
        bins[b].due += resampler.target * importance[i] * weights[i] / total
    for b in range(used):
        if bins[b].weight:
            bins[b].each = bins[b].weight / max(1, int(bins[b].due + 0.5))
            bins[b].phase = uniform(stream)
    for i in range(size):
        own = bins[resampler.bin_of[i]]
        own.phase += weights[i] / own.each
        resampler.clones[i], weights[i] = int(own.phase), own.each
        own.phase -= resampler.clones[i]

"""A rough estimate of what a run on counts costs, from the types that it is likely to occupy."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ...batch import Cost
from ...random.streams import STREAM_WORDS
from ..setting import Setting
from .genotypes import Numbering, numbering_of
from .mutation import hit_law

_GENERATIONS_OF_ALL_TYPES = 18  # a random start costs as much as this many with every type
_RANKED_STEP = 0.3  # the selective advantage of a class under the rules that go by order
_SCRATCH_BYTES_PER_TYPE, _BYTES_PER_ENTRY = 72, 52


def most_entries(setting: Setting, types: int) -> int:
    """Return the most entries that the children and the survivors can need."""
    return min(setting.children, types) + min(int(setting.elite), types)


@lru_cache(64)
def _types_within(numbering: Numbering) -> NDArray[np.int64]:
    """Return the number of types with each number of zeros or fewer."""
    return np.bincount(numbering.rows().sum(axis=1)).cumsum()


def _usual_types(setting: Setting, numbering: Numbering) -> int:
    """Return how many types are occupied when mutation and selection balance at the optimum.

    A string then has about a Poisson number of zeros, and the rarest has one copy.
    """
    s, fitness, step = setting, setting.class_fitness, _RANKED_STEP
    if s.selection == "proportional":
        step = 1 - fitness[-2] / fitness[-1] if s.classes > 1 else 0
    mean, rarity = s.L * min(s.q / max(step, 1e-12), 1), math.log(s.M)
    zeros = math.floor(mean) + 1
    while mean and zeros < s.L and zeros * (math.log(zeros / mean) - 1) + mean < rarity:
        zeros += 1 + zeros // 32
    # Before the optimum there are neutral variants too, so the depth is at least three.
    return int(_types_within(numbering)[min(max(zeros - 1, 3), s.L)])


def estimate(setting: Setting) -> Cost:
    """Return the rough cost of one run, or raise `SettingError` if counts cannot serve it."""
    s, numbering, hits = setting, numbering_of(setting), hit_law(setting)[2]
    types, orders = numbering.count(), (s.elite > 0) + (s.selection == "truncation")
    per_type = 100 + 40 * orders + 3 * numbering.columns * (hits + 6 * math.sqrt(hits))
    per_string = 60 + (15 + numbering.columns) * hits

    def seconds(occupied: int) -> float:
        return (300 + 300 * orders + min(occupied * per_type, s.M * per_string)) * 1e-9

    to_start = 2e-6
    if s.start_epoch is None:
        to_start += 3e-8 * types + _GENERATIONS_OF_ALL_TYPES * seconds(types)
    memory = _SCRATCH_BYTES_PER_TYPE * types + _BYTES_PER_ENTRY * most_entries(s, types)
    return Cost(seconds(_usual_types(s, numbering)), to_start, 8 * STREAM_WORDS + memory)

"""The share that each epoch's top class has in a member of the block GA's family."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from ...sim.block_ga.batch import BlockBatch
from ...sim.block_ga.counts.simulator import GenotypeCounts
from ...sim.block_ga.errors import SettingError
from ...sim.block_ga.setting import Setting
from ...sim.block_ga.simulator import BitStrings, check
from ...theory.royal_road.centres import epoch_centres
from ..epochs import pilot

_LARGEST_SCALED_COUNTS = 20_000
"""A pilot on counts that needs more strings takes all M, which costs little more."""


def follows_paper(setting: Setting) -> bool:
    """Return whether the paper gives the top class's share in this GA."""
    return setting.is_plain and not setting.crossover


def top_shares(setting: Setting, *, on_counts: bool = False) -> NDArray[np.float64]:
    """Return p_n by the paper (6.5) where it applies, and else from a pilot."""
    if follows_paper(setting):
        return _paper_shares(setting.N, setting.K, setting.q)
    return _piloted(replace(setting, start_epoch=None, start_score=None), on_counts)


@lru_cache(maxsize=2**14)
def _paper_shares(N: int, K: int, q: float) -> NDArray[np.float64]:
    return np.asarray(epoch_centres(N, K, (q,)).top_fraction[0])


@lru_cache(maxsize=1024)
def _piloted(setting: Setting, on_counts: bool) -> NDArray[np.float64]:
    return pilot.top_shares(partial(_pilot_runs, setting, on_counts), setting.classes, setting.M)


def _pilot_runs(
    setting: Setting, on_counts: bool, start: int | None, M: int, runs: int
) -> BlockBatch | None:
    """Make runs of M strings, in which the elite and the parents keep their shares.

    Some landscapes have classes of which no string can be made. For those, return None.
    """
    if not setting.allows_shortcuts or (on_counts and M > _LARGEST_SCALED_COUNTS):
        M = setting.M
    elif not on_counts:
        M = min(M, setting.largest_M)
    if setting.selection == "truncation":  # so that pressure and parents scale alike
        setting = replace(setting, pressure=None, parents=int(setting.strength))
    elite, parents = (-(-(part or 0) * M // setting.M) for part in (setting.elite, setting.parents))
    smaller = replace(
        setting, M=M, elite=min(elite, M - 1), parents=parents or None, start_epoch=start
    )
    try:
        check(smaller)
    except SettingError:
        return None
    ones, simulator = np.ones(setting.classes, int), GenotypeCounts if on_counts else BitStrings
    return simulator(smaller, range(runs), seed=pilot.SEED, quorum=ones, settled=ones)

"""The string of class ``start_epoch`` that generation 0 copies.

Python writes a pattern: for each block its number of ones, `UNALIGNED` or `ANY`. Each run draws its
own string from that. If the class has several scores, the string has ``start_score``, or else the
score that lies nearest to that of a random string.
"""

from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...jit import inline
from ...random.streams import below
from ...simd.hints import no_unroll
from ..errors import SettingError
from ..initial import ANY, UNALIGNED, clear_founder, draw_block
from ..landscapes import HIERARCHICAL, LANDSCAPES, ROYAL_ROAD, STAIRCASE, TRAP
from ..population import Population, stream_of
from ..setting import Setting
from .user_landscape import scorer_of

_SEARCH_STEPS = 20_000  # from each start, in the search on a user's landscape


class Pattern(NamedTuple):
    """What each block of the founder holds, in arrays for Python or pointers for a kernel."""

    blocks: Any
    shuffled: bool
    """Whether the blocks are interchangeable, and take their places at random."""
    scratch: Any


def founder_pattern(setting: Setting) -> Pattern:
    """Return the pattern of a setting, or raise `SettingError` if no such string can be made."""
    blocks = np.array([] if setting.start_epoch is None else _blocks(setting), np.int64)
    return Pattern(blocks, setting.landscape in (ROYAL_ROAD, TRAP), blocks.copy())


def scores_of_class(setting: Setting) -> NDArray[np.intp]:
    """Return the scores that the founder can have, but for those known to be impossible."""
    possible = setting.class_of_score == setting.start_epoch
    if setting.start_score is not None:
        possible &= np.arange(len(possible)) == setting.start_score
    if setting.landscape == HIERARCHICAL:
        possible &= _hierarchical_scores(int(setting.N))
    return np.flatnonzero(possible)


def founder_score(setting: Setting) -> int | None:
    """Return the founder's score, or None if there is none or a search chooses among several."""
    N, K, landscape, scores = setting.N, setting.K, setting.landscape, scores_of_class(setting)
    if not len(scores) or (len(scores) > 1 and landscape.name not in LANDSCAPES):
        return None
    aligned = N * 0.5**K
    typical = aligned * (K + 1) + N * (K / 2 - 1) if landscape == TRAP else aligned
    return int(scores[np.abs(scores - (0 if landscape == STAIRCASE else typical)).argmin()])


@lru_cache(64)
def _blocks(setting: Setting) -> list[int]:
    N, K, landscape = int(setting.N), int(setting.K), setting.landscape
    if landscape.function:
        return _search(setting)
    if (score := founder_score(setting)) is None:
        raise _no_string(setting, f"no string has that on the {landscape.name} landscape")
    if landscape == HIERARCHICAL:
        return [K if one else UNALIGNED for one in _hierarchical_blocks(N, score)]
    if landscape == TRAP:  # spread evenly, so that high scores have blocks of all zeros or all ones
        shares = [score // N + (block < score % N) for block in range(N)]
        return [K if share == K else K - 1 - share for share in shares]
    rest = ANY if landscape == STAIRCASE else UNALIGNED
    return ([K] * score + [UNALIGNED] + [rest] * N)[:N]


def _no_string(setting: Setting, reason: str) -> SettingError:
    scores = np.flatnonzero(setting.class_of_score == setting.start_epoch).tolist()
    scores = scores if setting.start_score is None else [setting.start_score]
    return SettingError(
        f"Runs are to start from the score {' or '.join(map(str, scores[:3]))} "
        f"(start_epoch = {setting.start_epoch}), but {reason} at N = {setting.N}, K = {setting.K}."
    )


def reachable_classes(setting: Setting) -> NDArray[np.bool_]:
    """Return whether each class may occur in a run. Where that is not known, it may."""
    possible, first = np.ones(setting.top + 1, bool), founder_score(setting)
    if setting.landscape == HIERARCHICAL:
        possible &= _hierarchical_scores(int(setting.N))
    is_built_in = setting.landscape.name in LANDSCAPES  # so only all ones have the top score
    if setting.start_epoch is not None and setting.allows_shortcuts:
        is_all_ones = is_built_in and first == setting.top
        if not setting.q and (is_all_ones or not setting.back_rate):
            return np.isin(np.arange(setting.classes), setting.first_epoch)
        possible[-1] &= is_all_ones or not is_built_in or setting.back_rate > 0
    return np.isin(np.arange(setting.classes), setting.class_of_score[possible])


@lru_cache(16)
def _hierarchical_scores(N: int) -> NDArray[np.bool_]:
    """Return whether each score from 0 to the top is that of some string of N blocks."""
    if N == 1:
        return np.ones(2, bool)
    halves = np.convolve(_hierarchical_scores(N // 2), _hierarchical_scores(N // 2))
    return np.concatenate([halves[:-1], np.zeros(N, bool), [True]])


def _hierarchical_blocks(N: int, score: int) -> list[bool]:
    """Return which blocks to align for a score that is possible, as early ones as can be."""
    if N == 1 or score == len(_hierarchical_scores(N)) - 1:
        return [score > 0] * N
    half = np.flatnonzero(_hierarchical_scores(N // 2))
    first = int(half[np.isin(score - half, half)].max())
    return _hierarchical_blocks(N // 2, first) + _hierarchical_blocks(N // 2, score - first)


def _search(setting: Setting) -> list[int]:
    """Find a string of the class by local search, from random bits, all ones and all zeros."""
    score, L, random = scorer_of(setting), setting.L, Random(0).random
    wanted = scores_of_class(setting)
    scores = np.arange(setting.top + 1)
    after = np.searchsorted(wanted, scores).clip(max=len(wanted) - 1)
    distance = np.minimum(abs(wanted[after] - scores), abs(wanted[after - 1] - scores)).tolist()
    for ones in (0.5, 1, 0):
        bits = np.array([random() < ones for _ in range(L)], np.int8)
        least = distance[score(bits)]
        for _ in range(_SEARCH_STEPS):
            if not least:
                return bits.tolist()  # type: ignore[no-any-return]
            # One bit, or now and then a row of them, is flipped or made alike.
            start, trial = int(random() * L), bits.copy()
            span = slice(start, start + int(L ** max(2 * random() - 1, 0) + 0.5))
            trial[span] = 1 - (bits[span] if random() < 0.5 else bits[start])
            if (found := distance[score(trial)]) <= least:
                bits, least = trial, found
    raise _no_string(setting, f"a search of the landscape {setting.landscape.name} found none")


@inline
def draw_from_pattern(population: Population, pattern: Pattern) -> None:
    """Draw the first blank genome."""
    no_unroll()
    N, order = population.params.layout.N, pattern.scratch
    for block in range(N):
        place = below(stream_of(population), block + 1) if pattern.shuffled else block
        order[block] = order[place]
        order[place] = pattern.blocks[block]
    clear_founder(population)
    for block in range(N):
        draw_block(population, block, order[block])

"""Try a user's landscape on sample strings, before any run."""

import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ScoreError
from ..setting import Setting
from .python_scores import PythonScores

Bits = NDArray[np.int8]

_SECONDS, _SECONDS_IN_ALL = 0.3, 2.0
"""The CPU time for the first (N, K) and for all. The nth gets 1/n of the first's."""
_LEAST_COMPARED = 2
_SLOWEST_COMPILED = 0.005
"""A function that needs more seconds than this for a string is too slow to run in Python."""
_CLIMBING_STEPS, _RANDOM_STRINGS = 600, 1000


class LandscapeCheck:
    """Checks one function on sample strings, once for each N, K and top score."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._python = PythonScores(function)
        self._passed: set[tuple[int, int, int]] = set()
        self._seconds, self._longest = 0.0, 0

    def run(self, setting: Setting, score: Callable[[Bits], int]) -> None:
        """Raise `ScoreError` unless the compiled ``score`` is in range, repeatable and right."""
        if (shape := (int(setting.N), int(setting.K), int(setting.top))) in self._passed:
            return
        loci, times = np.arange(setting.L), []
        for string in (loci < 0, loci >= 0, loci % 2, loci * loci % 7 < 2):
            bits, began = string.astype(np.int8), time.perf_counter()
            score(bits)
            times.append(time.perf_counter() - began)
        # Integers overflow on long strings, so much longer ones are always tried.
        if self._seconds < _SECONDS_IN_ALL or 2 * self._longest <= setting.L:
            self._compare(
                setting, partial(_valid, score), with_python=min(times) < _SLOWEST_COMPILED
            )
        self._passed.add(shape)

    def _compare(
        self, setting: Setting, score: Callable[[Bits], int], *, with_python: bool
    ) -> None:
        began, allowed = time.thread_time(), _SECONDS / (1 + len(self._passed))
        N, K, disagreement = int(setting.N), int(setting.K), self._python.disagreement
        for count, bits in enumerate(_samples(N * K, K, score), 1):
            if (value := score(bits)) != (again := score(bits)):
                raise _changing(setting, bits, value, again)
            if with_python and value >= 0 and (other := disagreement(value, bits, N, K)):
                raise _differing(setting, bits, value, other)
            if count >= _LEAST_COMPARED and time.thread_time() - began > allowed:
                break
        self._seconds += time.thread_time() - began
        self._longest = max(self._longest, N * K)


def score_error(setting: Setting, bits: Bits, problem: str, advice: str = "") -> ScoreError:
    """Return the error for a string on which a landscape failed."""
    string = "".join(map(str, bits[:64])) + ("..." if len(bits) > 64 else "")
    advice = advice or f"It must give a whole number from 0 to its top, {setting.top:,}."
    return ScoreError(
        f"The landscape {setting.landscape.name} {problem} for the string {string} at "
        f"N = {setting.N}, K = {setting.K}. {advice}"
    )


def _valid(score: Callable[[Bits], int], bits: Bits) -> int:
    """Return a score, or -1 for one out of range. That stops only the runs that meet it."""
    try:
        return score(bits)
    except ScoreError:
        return -1


def _samples(L: int, K: int, score: Callable[[Bits], int]) -> Iterator[Bits]:
    """Yield strings of many kinds, those of a search for extreme scores, and random ones."""
    rng, loci = np.random.default_rng(0), np.arange(L)
    strings = [rng.random(L) < 0.5, loci >= 0, loci < 0, loci % 2]
    yield from (string.astype(np.int8) for string in strings)
    for share in (0.5, 0.1, 0.9, 0.3, 0.7, 1 / L, 1 - 1 / L):
        blocks = np.repeat(rng.random(L // K) < share, K)
        ends = (loci < share * L, loci >= share * L)
        yield from (string.astype(np.int8) for string in (rng.random(L) < share, blocks, *ends))
    climbers = {sign: (rng.random(L) < 0.5).astype(np.int8) for sign in (1, -1)}
    best = {sign: sign * score(bits) for sign, bits in climbers.items()}
    for step, sign in itertools.product(range(_CLIMBING_STEPS), climbers):
        bits = climbers[sign].copy()
        bits[rng.integers(L, size=1 + step % 2)] ^= 1
        if (found := sign * score(bits)) > best[sign] or step % 20 == 0:
            yield bits
        if found >= best[sign]:
            climbers[sign], best[sign] = bits, found
    yield from (rng.integers(2, size=L, dtype=np.int8) for _ in range(_RANDOM_STRINGS))


def _changing(setting: Setting, bits: Bits, first: int, second: int) -> ScoreError:
    advice = "It must always give a string the same score, so it cannot draw random numbers."
    return score_error(setting, bits, f"gave the score {first} and then {second}", advice)


def _differing(setting: Setting, bits: Bits, compiled: int, other: str) -> ScoreError:
    advice = (
        f"Run by Python, it {other}. In compiled code, integers have at most 64 bits, 2 ** -k is "
        "0, unsigned differences are never negative, and fractions add up in another order. Write "
        "2.0 ** -k, reduce large integers with % at each step, give arrays the type int64 or "
        "float64, and make weights whole numbers."
    )
    return score_error(setting, bits, f"gave the score {compiled}, when compiled,", advice)

"""The paper's model of the GA, (6.1): a Markov chain on the counts of each fitness.

It assumes that unaligned blocks are uniformly random, which is true of the GA only for K = 1.
Its cost does not depend on M.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..batch import Arrays, Cost, Slice
from ..epochs.loop import Recording, evolver
from ..jit import inline, kernel, subroutine
from ..random.binomial import system_binomial
from ..random.streams import STREAM_WORDS, seed
from ..simd.memory import Pointer, pointer, pointers
from .batch import BlockBatch
from .setting import Setting


class _Chain(NamedTuple):
    N: int
    M: int
    offspring: Pointer
    stream: Pointer
    counts: Pointer
    weights: Pointer
    weights_below: Pointer


@lru_cache(8)
def _offspring_fitness(N: int, K: int, q: float) -> NDArray[np.float64]:
    """Return the distribution of a child's fitness, with a row for each parent's fitness (5.7).

    A further row has the distribution for a random string.
    """
    broken = -math.expm1(K * math.log1p(-q)) if q < 1 else 1.0
    aligns = broken * 0.5**K / (1 - 0.5**K)
    rows = np.zeros((N + 2, N + 1))
    rows[:, 0] = 1
    for block in range(N):
        chances = np.append(np.where(block < np.arange(N + 1), 1 - broken, aligns), 0.5**K)
        gained = rows[:, : block + 1] * chances[:, None]
        rows[:, : block + 1] *= 1 - chances[:, None]
        rows[:, 1 : block + 2] += gained
    return rows


@subroutine
def _draw_counts(chain: _Chain) -> None:
    """Draw a multinomial from the fittest class down. No subtraction spoils the rare classes."""
    below = 0.0
    for fitness in range(chain.N + 1):
        chain.weights_below[fitness] = below
        below += chain.weights[fitness]
    left = chain.M
    for fitness in range(chain.N, -1, -1):
        weight, count = chain.weights[fitness], 0
        if left and weight > 0:
            count = system_binomial(chain.stream, left, weight, chain.weights_below[fitness])
        chain.counts[fitness] = count
        left -= count


@inline
def _step(chain: _Chain) -> None:
    classes = chain.N + 1
    for child in range(classes):
        chain.weights[child] = chain.offspring[child] if chain.counts[0] == chain.M else 0.0
    for parent in range(1, classes):
        weight = float(parent * chain.counts[parent])
        if weight:
            for child in range(classes):
                chain.weights[child] += weight * chain.offspring[parent * classes + child]
    _draw_counts(chain)


@inline
def _census(chain: _Chain) -> tuple[int, int]:
    total = best = 0
    for fitness in range(chain.N + 1):
        total += fitness * chain.counts[fitness]
        best = fitness if chain.counts[fitness] else best
    return total, best


@inline
def _at_least(chain: _Chain, fitness: int) -> int:
    count = 0
    for fitter in range(fitness, chain.N + 1):
        count += chain.counts[fitter]
    return count


_evolve = evolver(_step, _census, _at_least)


@kernel
def _simulate(
    chains: _Chain,
    key: NDArray[np.uint64],
    replicates: NDArray[np.int64],
    start_epoch: int,
    recording: Recording,
) -> None:
    """Run the chains, whose streams and counts have a row for each workspace."""
    N, M, offspring, streams, counts, weights, weights_below = chains
    for run in range(recording.part.first_run, recording.part.end_run):
        row = run % len(streams)
        chain = pointers(_Chain(N, M, offspring, streams[row], counts[row], weights, weights_below))
        if recording.part.first == 0:
            seed(chain.stream, pointer(key), replicates[run])
            for fitness in range(N + 1):
                chance = offspring[N + 1, fitness] if start_epoch < 0 else fitness == start_epoch
                chain.weights[fitness] = chance
            _draw_counts(chain)
        _evolve(chain, recording, run)


class ClassChain(BlockBatch):
    """Runs of the class chain. It has no genomes, and so no crossover."""

    stream_name = "ClassChain"
    supports = ("start_epoch", "start_score")

    @staticmethod
    def estimate(setting: Setting) -> Cost:
        """Return the rough cost of one run."""
        classes = setting.N + 1
        return Cost(classes * (40 + classes / 8) * 1e-9, 1e-6, 8 * (STREAM_WORDS + classes))

    def _allocate(self, workspaces: int) -> None:
        s, streams = self.setting, np.empty((workspaces, STREAM_WORDS), np.uint64)
        offspring = _offspring_fitness(s.N, s.K, s.q)
        counts, scratch = np.empty((workspaces, s.N + 1), np.int64), np.empty((2, s.N + 1))
        self._chains = _Chain(int(s.N), self.M, offspring, streams, counts, *scratch)

    def _simulate(self, part: Slice, traces: Arrays) -> None:
        recording = self._recording(part, traces)
        _simulate(self._chains, self._key, self.replicates, self.setting.first_epoch, recording)

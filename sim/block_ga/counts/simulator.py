"""Runs of the GA on counts of genotypes."""

import numpy as np
from numpy.typing import NDArray

from ...batch import Arrays, Slice
from ...epochs.loop import Recording, evolver
from ...jit import kernel
from ...random.binomial import binomial
from ...random.streams import STREAM_WORDS, seed, stream_key
from ...simd.hints import no_unroll
from ...simd.memory import pointer, pointers
from ..batch import BlockBatch
from ..general.founders import founder_pattern
from ..initial import UNALIGNED
from . import generation
from .cost import estimate, most_entries
from .generation import COUNTERS, CountedPopulation, SharedTables
from .genotypes import genotypes_of, numbering_of
from .mutation import new_mutation
from .selection import new_selection

_evolve = evolver(generation.step, generation.total_and_best, generation.at_least)


@kernel
def _draw_founders(
    stream: NDArray[np.uint64],
    key: NDArray[np.uint64],
    replicates: NDArray[np.int64],
    pattern: NDArray[np.int64],
    K: int,
    out: NDArray[np.int32],
) -> None:
    """Write the ones in each block of each run's founder, from a `founders.Pattern`."""
    no_unroll()
    for run, replicate in enumerate(replicates):
        seed(pointer(stream), pointer(key), replicate)
        for block, wanted in enumerate(pattern):
            ones = wanted
            while ones < 0 or (wanted == UNALIGNED and ones == K):
                ones = binomial(pointer(stream), K, 1.0, 1.0)
            out[run, block] = ones


@kernel
def _simulate(
    populations: CountedPopulation,
    key: NDArray[np.uint64],
    replicates: NDArray[np.int64],
    founders: NDArray[np.int64],
    recording: Recording,
) -> None:
    """Run the populations, whose own arrays have a row for each workspace."""
    no_unroll()
    (shared, streams, counters, types, counts), part = populations, recording.part
    for run in range(part.first_run, part.end_run):
        row = run % len(streams)
        arrays = CountedPopulation(shared, streams[row], counters[row], types[row], counts[row])
        population = pointers(arrays)
        if part.first == 0:
            seed(population.stream, pointer(key), replicates[run])
            generation.populate(population, founders[run - part.first_run])
        generation.take_census(population)
        _evolve(population, recording, run)


class GenotypeCounts(BlockBatch):
    """Runs of the exact GA without crossover, on any built-in landscape and at any M."""

    stream_name = "GenotypeCounts"
    supports = (
        *("start_epoch", "start_score", "landscape", "fitness", "selection", "pressure", "parents"),
        *("elite", "q_back"),
    )
    estimate = staticmethod(estimate)

    def _allocate(self, workspaces: int) -> None:
        s, table = self.setting, genotypes_of(numbering_of(self.setting))
        entries = most_entries(s, table.types)
        shared = SharedTables(
            table,
            s.class_of_score.astype(np.int64),
            new_selection(s, entries),
            new_mutation(s, table.types),
            np.empty(s.classes, np.int64),
        )
        self._populations = CountedPopulation(
            shared,
            np.empty((workspaces, STREAM_WORDS), np.uint64),
            np.empty((workspaces, COUNTERS), np.int64),
            np.empty((workspaces, entries), np.int32),
            np.empty((workspaces, entries), np.int64),
        )

    def _founders(self, part: Slice) -> NDArray[np.int64]:
        """Return the type that each run of a slice begins with copies of, or else -1."""
        s, replicates = self.setting, self.replicates[part.first_run : part.end_run]
        if part.first or s.start_epoch is None:
            return np.full(len(replicates), -1, np.int64)
        numbering, blocks = numbering_of(s), np.empty((len(replicates), s.N), np.int32)
        stream, key = np.empty(STREAM_WORDS, np.uint64), stream_key("founders", *self._key.tolist())
        _draw_founders(stream, key, replicates, founder_pattern(s).blocks, int(s.K), blocks)
        return numbering.number(numbering.rows_of(blocks)).astype(np.int64)

    def _simulate(self, part: Slice, traces: Arrays) -> None:
        founders, recording = self._founders(part), self._recording(part, traces)
        _simulate(self._populations, self._key, self.replicates, founders, recording)

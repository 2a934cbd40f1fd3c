"""Read the populations out of a batch that was advanced with ``final=False``."""

import numpy as np

from epochal.sim.block_ga.counts.generation import CHILD_ENTRIES, ENTRIES
from epochal.sim.random.streams import STREAM_WORDS


def type_counts(batch):
    """The latest generation of `GenotypeCounts` over (run, children or survivors, type)."""
    shared, _, counters, types, counts = batch._populations
    out = np.zeros((len(counters), 2, shared.table.types), np.int64)
    run, entry = np.nonzero(np.arange(types.shape[1]) < counters[:, [ENTRIES]])
    survives = entry >= counters[run, CHILD_ENTRIES]
    out[run, survives.astype(int), types[run, entry]] = counts[run, entry]
    return out


def strings_of(batch, run):
    """The latest strings of one run of `VariableLengthGA`."""
    M, words = batch._founders.bits.shape
    parity = batch.results()["last_generation"][run] % 2
    half = batch._runs.workspaces[run, STREAM_WORDS + parity * M * (words + 1) :]
    bits = np.unpackbits(half[: M * words].view(np.uint8), bitorder="little").reshape(M, -1)
    lengths = half[M * words :].view(np.uint32)[:M]
    return ["".join(map(str, row[:length])) for row, length in zip(bits, lengths, strict=True)]

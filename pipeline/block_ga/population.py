"""What a replay can tell of the population itself: its genomes, blocks and diversity."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ...errors import InputError
from ...sim.batch import Batch
from ...sim.block_ga.simulator import BitStrings
from ..model import Observer, Point
from ..planning.memory import check_memory

if TYPE_CHECKING:
    import xarray as xr

MAX_BITS_OBSERVED = 10**11
_BITS_PER_CALL = 50_000  # looking at a population at all takes as long as looking at these bits


class PopulationObserver(Observer):
    """Describes the population of one run in every generation, and keeps some whole."""

    def __init__(self, model: Any, point: Point, generations: int, snapshots: list[int]) -> None:
        if model.simulator != "bits":
            raise InputError(
                f'simulator = "{model.simulator}" keeps no genomes, so it cannot show its '
                'population. That needs simulator = "bits".'
            )
        N, L, M = point["N"], point["L"], point["M"]
        if generations > (most := MAX_BITS_OBSERVED // (M * L + _BITS_PER_CALL)):
            raise InputError(
                f"The run has {generations:,} generations, but {M:,} strings of {L:,} bits can be "
                f"followed for {most:,}. Replay it without the population, or run a shorter sweep."
            )
        check_memory(
            16 * generations * N + (len(snapshots) + 2) * M * L, "Ask for fewer generations."
        )
        self._snapshots = {generation: row for row, generation in enumerate(snapshots)}
        self._genomes = np.empty((len(snapshots), M, L), np.int8)
        self._frequency, self._diversity = np.empty((2, generations, N))

    def observe(self, batch: Batch, generation: int) -> None:
        """Count the aligned blocks, and the pairs of strings that differ at each bit."""
        genomes = cast(BitStrings, batch).genomes()
        M, N = len(genomes), self._frequency.shape[1]
        ones = genomes.sum(axis=0, dtype=np.int64).reshape(N, -1)
        self._frequency[generation] = genomes.reshape(M, N, -1).all(axis=2).sum(axis=0) / M
        self._diversity[generation] = (2 * ones * (M - ones)).sum(axis=1) / max(M * (M - 1), 1)
        if generation in self._snapshots:
            self._genomes[self._snapshots[generation]] = genomes

    def result(self) -> "xr.Dataset":
        """Return the blocks' frequencies, the diversity, and any ``genomes`` that were kept."""
        by_block, distance = ("generation", "block"), "mean Hamming distance between two strings"
        variables = {
            "block_frequency": (by_block, self._frequency, "share with the block aligned", "1"),
            "block_diversity": (by_block, self._diversity, f"{distance}, in the block", "bits"),
            "diversity": (("generation",), self._diversity.sum(axis=1), distance, "bits"),
            "block": (("block",), np.arange(self._frequency.shape[1]), "block", "1"),
        }
        if self._snapshots:
            kept = np.array(list(self._snapshots))
            variables |= {
                "genomes": (("snapshot", "string", "bit"), self._genomes, "value of the bit", "1"),
                "snapshot": (("snapshot",), kept, "generation of the genomes", "generations"),
            }
        import xarray as xr  # on use, since workers and dry runs load this module too

        return xr.Dataset(
            {
                name: (dims, values, {"long_name": long_name, "units": units})
                for name, (dims, values, long_name, units) in variables.items()
            }
        )

"""How far a store is, by its ledger."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .ledger import Ledger
from .tiles import NOT_RUN


@dataclass(frozen=True)
class Status:
    """Counts of runs, by the store's number for each point."""

    stored_by_point: NDArray[np.int64]
    asked_by_point: NDArray[np.int64]
    """Those that the current sweep asks for."""
    finished_by_point: NDArray[np.int64]
    """Those of them that the store holds, at the length that is asked or more."""
    lengths: NDArray[np.int64]
    """The greatest length of a stored run."""
    summarised_by_point: NDArray[np.int64]
    """The stored runs of that length, which are those that summaries count."""

    @classmethod
    def of(cls, ledger: Ledger) -> "Status":
        """Count the runs of a store."""
        stored, asked, finished, longest, summarised = np.zeros((5, len(ledger.points)), np.int64)
        asked[ledger.requests[-1].points] = ledger.requests[-1].replicates
        for tile in ledger.tiles():
            points = ledger.points_of(tile.index[0])
            count = points.stop - points.start
            lengths = tile.finished[:count]
            wanted = ledger.asked(tile.index, [len(ledger.requests) - 1])[:count]
            stored[points] += (lengths > NOT_RUN).sum(axis=1)
            finished[points] += ((wanted > NOT_RUN) & (lengths >= wanted)).sum(axis=1)
            summarised[points] *= lengths.max(axis=1) <= longest[points]
            longest[points] = np.maximum(longest[points], lengths.max(axis=1))
            summarised[points] += (lengths == longest[points, None]).sum(axis=1)
        return cls(stored, asked, finished, longest, summarised)

    def sentence(self) -> str:
        """Say how many runs and points are finished."""
        asked, finished = self.asked_by_point, self.finished_by_point
        complete = ((asked > 0) & (finished == asked)).sum()
        text = (
            f"{finished.sum():,} of {asked.sum():,} runs are finished, "
            f"and {complete:,} of {np.count_nonzero(asked):,} grid points are complete."
        )
        if others := self.summarised_by_point.sum() - finished.sum():
            text += f" Summaries also count {others:,} runs from the store's earlier sweeps."
        if shorter := self.stored_by_point.sum() - self.summarised_by_point.sum():
            text += f" Summaries leave out {shorter:,} shorter runs from earlier sweeps."
        return text

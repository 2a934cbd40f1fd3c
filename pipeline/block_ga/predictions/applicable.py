"""Which predictions apply to a setting of the block GA."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from ....sim.block_ga.setting import Setting
from ....theory import refined
from ....theory.royal_road.destabilization import log10_destabilization_time
from ....theory.royal_road.threshold import critical_q
from ...analysis.statistics.intervals import Floats
from ...cancellation import check_cancelled
from ...epochs.predictions import Predictable, PredictedThresholds, Predictions, Theory
from .algorithm import algorithm_of, obstacle
from .values import BlockValues


class BlockPredictions(Predictions):
    """Says which predictions of the paper and of the refined theory apply to one grid point.

    ``follows_q`` says that more than q would change with q, so that no threshold is predicted.
    """

    def __init__(self, ga: Setting, simulator: str = "bits", *, follows_q: bool = False) -> None:
        super().__init__(ga.classes)
        self._ga, self._simulator, self._follows_q = ga, simulator, follows_q

    @cached_property
    def _obstacle(self) -> str:
        return obstacle(self._ga)

    def why_not(self, theory: Theory, quantity: Predictable) -> str:
        """Return a sentence that says why a theory does not predict this, or "" if it does."""
        if self._obstacle:
            return f"No theory covers {self._obstacle}, so no predictions are shown for that GA."
        if theory == "paper" and not self._ga.is_plain:
            return (
                "The paper describes the Royal Road GA, so other GAs have only the refined theory."
            )
        if theory == "paper" and self._ga.crossover and quantity != "level":
            return (
                "With crossover the paper has only levels, and the refined theory gives the times."
            )
        if theory == "refined" and self._simulator == "class-chain":
            return (
                "The refined theory is for the bit-level GA, but these runs are of the class "
                "chain. Like the paper, that takes unaligned blocks to be random, so what differs "
                "from the paper is due to its other approximations."
            )
        if (theory, quantity) == ("refined", "mean_duration") and self._ga.start_epoch is not None:
            return "The refined durations are for a climb from random strings, not for start_epoch."
        return ""

    @property
    def kind(self) -> Hashable:
        """Return which predictions apply, with the blocks and the landscape."""
        return super().kind, self._ga.K, self._ga.landscape.name

    @classmethod
    def values(cls, settings: Sequence[Self]) -> BlockValues:
        """Return the predictions for settings of one `kind`."""
        return BlockValues([each._ga for each in settings], settings[0].why_not)

    @classmethod
    def thresholds(cls, settings: Sequence[Self], horizon: float) -> PredictedThresholds:
        """Return the predicted thresholds. One search of the paper's serves every M."""
        found = super().thresholds(settings, horizon)
        alike: dict[tuple[int, int], list[int]] = defaultdict(list)
        covered = []
        for row, each in enumerate(settings):
            if not each._follows_q and not each.why_not("paper", "mean_time"):
                alike[each._ga.N, each._ga.K].append(row)
            if not each._follows_q and not each.why_not("refined", "mean_time"):
                covered.append(row)
        gas = [settings[row]._ga for row in covered]
        results = refined.thresholds(
            list(map(algorithm_of, gas)), [ga.M for ga in gas], horizon, check_cancelled
        )
        for row, (q, holds) in zip(covered, results, strict=True):
            found.refined[row, : len(q)] = q
            found.refined_in_range[row, : len(q)] = np.where(np.isnan(q), np.nan, holds)
        for (N, K), rows in alike.items():
            sizes, place = np.unique([settings[row]._ga.M for row in rows], return_inverse=True)
            rates = _paper_thresholds(N, K, tuple(map(float, sizes)), horizon)
            found.paper[rows, : N + 1] = rates[place]
        return found


@lru_cache(maxsize=256)
def _paper_thresholds(N: int, K: int, sizes: tuple[float, ...], horizon: float) -> Floats:
    return critical_q(N, K, sizes, horizon, log10_time=_paper_time, rtol=1e-6)


def _paper_time(N: int, K: int, q: float, M: Floats) -> Floats:
    check_cancelled()
    return log10_destabilization_time(N, K, q, M)

"""The levels and the times to loss of GAs' epochs. What does not depend on M is done once."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from ...royal_road.centres import epoch_centres
from ...royal_road.parameters import Floats
from ..algorithm import Algorithm, Algorithms
from ..maps.epoch import epoch_map, with_repair_memory
from .action import loss_action
from .centres import Centres
from .single_blocks import SingleBlock, combined_loss_time, log_drift_time
from .top_class import SteadyState, steady_state


class Epochs:
    """Some epochs, from 1 on, of populations whose GAs are of one kind.

    Arrays are over (population, epoch). Predictions are NaN where the top class would hold less
    than one string.
    """

    @np.errstate(all="ignore")
    def __init__(self, gas: Sequence[Algorithm], M: ArrayLike, numbers: Iterable[int]) -> None:
        self.gas, self.numbers = Algorithms(gas), np.array(list(numbers))
        self.M = np.array(M, dtype=float)[:, None]
        places = {ga: place for place, ga in enumerate(dict.fromkeys(gas))}
        self._distinct, self._rows = Algorithms(places), np.array([places[ga] for ga in gas])
        self._epoch_maps = [epoch_map(self._distinct, n) for n in self.numbers.tolist()]
        self.shares = [np.nan_to_num(epoch.centre)[self._rows] for epoch in self._epoch_maps]
        """The centre of each epoch, over (population, type)."""
        self.maps = [epoch.g.take(self._rows) for epoch in self._epoch_maps]
        self.top_share = np.array([shares[:, -1] for shares in self.shares]).T
        self._blocks = [
            SingleBlock(self._distinct, c) for c in self._epoch_maps if gas[0].crossover
        ]
        self._steady: SteadyState | None = None

    @property
    def effective_share(self) -> Floats:
        """Return `SingleBlock.effective_share`, for GAs with crossover."""
        return np.array([block.effective_share[self._rows] for block in self._blocks]).T

    @property
    def centre_fitness(self) -> Floats:
        """Return the mean fitness of an infinite population."""
        pairs = zip(self.shares, self.maps, strict=True)
        return np.array([np.vecdot(shares, g.fitness) for shares, g in pairs]).T

    def count(self, part: float) -> Floats:
        """Return this part of the top class's size, in whole strings.

        Half of that size is an epoch's quorum, and all of it settles a visit. The epoch rule goes
        by the paper's share (6.5) where that applies.
        """
        gas, share = self._distinct, self.top_share
        if gas.first.is_royal_road and not gas.first.crossover:
            share = epoch_centres(gas.N, gas.K, gas.rates).top_fraction[self._rows][:, self.numbers]
        return np.asarray(np.fmax(np.ceil(np.round(self.M * share * part, 6)), 1))

    @property
    def steady(self) -> SteadyState:
        """Return the times to loss and the levels."""
        # Python 3.11's cached_property would hold one lock for all threads meanwhile.
        if self._steady is None:
            self._steady = self._predict()
        return self._steady

    @np.errstate(all="ignore")
    def _predict(self) -> SteadyState:
        rows, M, possible = self._rows, self.M.T, (self.M * self.top_share >= 1).T
        centres, actions = [], np.full((len(self.numbers), len(self._distinct.each)), np.nan)
        for place, epoch in enumerate(self._epoch_maps):
            centre = Centres.of(epoch.g, epoch.centre)
            if self._blocks:
                centre = centre._replace(push=centre.push + self._blocks[place].push(epoch.centre))
            centres.append(centre.take(rows))
            if len(wanted := np.unique(rows[possible[place]])):
                g, shares = with_repair_memory(self._distinct, epoch)
                actions[place, wanted] = loss_action(
                    g.take(wanted), shares[wanted], centre.relaxation[wanted]
                )
        starts = np.array([self.count(0.5).T, self.count(1).T]) / M
        passage, loss, level, by_one_block = steady_state(centres, M, actions[:, rows], starts)
        if self._blocks:
            drift = log_drift_time(self._blocks, rows, M)
            by_one_block = expit(loss - drift)
            passage, loss = (
                combined_loss_time(self._blocks, rows, t, drift) for t in (passage, loss)
            )
        return SteadyState(*np.where(possible, [passage, loss, level, by_one_block], np.nan).mT)


def after_epoch_0(first: ArrayLike, later: Floats) -> Floats:
    """Return values over (population, epoch) with that of epoch 0 in front."""
    return np.concatenate([np.broadcast_to(first, later[:, :1].shape), later], axis=1)

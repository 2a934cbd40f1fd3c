"""What drift does to each block by itself, which matters only with crossover.

The map of the classes takes the broken blocks to be spread evenly. In a finite population some
blocks are broken more often than others, and crossover cannot restore one that no string has.
"""

from collections.abc import Sequence

import numpy as np

from ...royal_road.parameters import Floats
from ..algorithm import Algorithms
from ..maps import crossover
from ..maps.batch import Maps, Rows
from ..maps.epoch import EpochMap
from .action import loss_action
from .centres import Centres
from .top_class import steady_state


class SingleBlock:
    """One aligned block of epoch n in each GA, as a map with the types broken and whole."""

    def __init__(self, gas: Algorithms, epoch: EpochMap) -> None:
        self.n, (weight, keep, repair, _) = epoch.centre.shape[1] - 1, epoch.block
        mutation = np.moveaxis(np.array([[1 - repair, repair], [1 - keep, keep]]), -1, 0)
        g = Maps.proportional(np.array([weight, np.ones(len(weight))]).T, mutation)
        self.centre = Centres.of(g, g.fixed_point())
        self.action = loss_action(g, self.centre.shares, self.centre.relaxation)
        self.separation = crossover.typical_separation(gas, self.n)
        # Each other block adds its variance in fitness, for the 1 / (r + s) generations in which a
        # lineage keeps it, with s the cost of breaking it and r the chance that the two are parted.
        parted, pairs = crossover.separations(gas)
        cost, whole = 1 - weight[:, None], self.centre.top_share
        lasting = np.vecdot((cost / (cost + parted)) ** 2, pairs)
        self.effective_share = np.exp(-(self.n - 1) * whole * (1 - whole) * lasting)
        """The size of a population with as much drift in one block, over M."""

    def push(self, shares: Floats) -> Floats:
        """Return M times the change that unequal blocks make to the class shares in a generation.

        Crossover makes strings with two broken blocks less often, by the variance between blocks,
        and those with one more often.
        """
        n, variance = self.n, self.centre.covariance[:, 1, 1] / self.effective_share
        two_whole = shares[:, 2:] * np.arange(2, n + 1) * np.arange(1, n)
        padded = np.zeros((len(shares), n + 3))
        padded[:, 2:-2] = two_whole / two_whole.sum(axis=1, keepdims=True)
        return np.asarray(-np.diff(padded, 2) * (self.separation * (n - 1) * variance / 2)[:, None])


def log_drift_time(blocks: Sequence[SingleBlock], rows: Rows, M: Floats) -> Floats:
    """Return, over (epoch, row), the log of the time until one of n blocks has drifted out.

    It is infinite for n = 1, where that is no other way to lose the top class.
    """
    n = np.array([[block.n] for block in blocks])
    each = [(block.effective_share, block.action, block.centre.top_share) for block in blocks]
    share, action, top = np.stack(each, axis=1)[..., rows]
    centres = [block.centre.take(rows) for block in blocks]
    one = steady_state(centres, M * share, action, np.array([top, top]))
    return np.where(n > 1, one.log_loss_time - np.log(n), np.inf)


def combined_loss_time(
    blocks: Sequence[SingleBlock], rows: Rows, first: Floats, second: Floats
) -> Floats:
    """Return the log of the time to loss, from those to lose the top class and to lose a block.

    Without crossover they are the same event. The rarer one counts as far as crossover, and
    not selection, decides what becomes of a pair of broken blocks.
    """
    distinct = np.array([b.separation / (b.separation + 1 / b.n) for b in blocks])[:, rows]
    return np.asarray(np.minimum(first, second) - np.log1p(distinct * np.exp(-abs(first - second))))

"""Mean fitness: its histogram, and each epoch's level and variance."""

import numpy as np

from ....sim.epochs.histogram import bins_of
from ...analysis.statistics.intervals import Floats
from ...analysis.statistics.ratios import PooledMoments, Totals
from ...model import Runs
from ..predictions import PredictedValues
from ..recorded import FITNESS, SQUARED
from .variables import (
    BY_BIN,
    BY_EPOCH,
    TIME,
    Row,
    Values,
    beside,
    in_range_flag,
    with_limits,
    with_ratio,
)

VARIABLES: list[Row] = [
    ("histogram", BY_BIN, "time per run with mean fitness in the bin", TIME),
    ("bin_centre", BY_BIN, "mean fitness at the centre of the bin", FITNESS),
    ("bin_width", (), "width of every bin", FITNESS),
    ("paper_histogram", BY_BIN, "time per run in the bin, by (7.14)", TIME),
    ("refined_histogram", BY_BIN, "time per run in the bin, by the refined theory", TIME),
    ("class_fitness", BY_EPOCH, "fitness of the top class of the epoch", FITNESS),
    *with_limits("level", BY_EPOCH, "time average of mean fitness while steady", FITNESS),
    ("level_generations", BY_EPOCH, "time that level and variance cover, in all runs", TIME),
    *with_ratio("paper", "level", "mean fitness f_n at the epoch centre (6.14)", FITNESS),
    *with_ratio("refined", "level", "level by the refined theory", FITNESS),
    in_range_flag("level"),
    *with_limits("variance", BY_EPOCH, "variance of mean fitness while steady", SQUARED),
    *with_ratio("paper", "variance", "variance to first order in q (6.48)", SQUARED),
    *with_ratio("linear", "variance", "variance to all orders in q, small noise", SQUARED),
    ("climbs", BY_EPOCH, "innovations to the next epoch that were timed", "1"),
    *with_limits("innovation_time", BY_EPOCH, "mean time from founder to settled", TIME),
    *with_ratio("paper", "innovation_time", "time to climb to the next epoch (6.31)", TIME),
]


class Fitness:
    """Keeps the sums over runs from which the group ``fitness`` is made."""

    def __init__(self, class_fitness: Floats, M: list[int]) -> None:
        self._class_fitness, shape, sizes = class_fitness, class_fitness.shape, np.c_[M]
        self._bins = list(map(bins_of, class_fitness, M))
        self._edges = np.full((len(M), max(bins.count for bins in self._bins) + 1), np.nan)
        for edges, bins in zip(self._edges, self._bins, strict=True):
            edges[: bins.count + 1] = bins.edges
        self._runs, self._histogram = 0, 0 * self._edges[:, 1:]
        self._moments, self._climbs = PooledMoments(*shape), Totals(2, *shape)
        # A less fit mutant leaves a family of about 1/s members, which lasts as many generations.
        steps = np.diff(class_fitness, prepend=class_fitness[:, :1])
        with np.errstate(all="ignore"):
            family = np.fmax(np.fmin(np.abs(class_fitness) / steps, sizes / 2), 1)
        self._departure = steps * family / sizes * (sizes > 1), family

    def add(self, runs: Runs) -> None:
        """Add more runs to the sums."""
        self._runs += len(runs["level"])
        self._histogram += runs["fitness_histogram"].sum(axis=0)
        self._moments.add(runs["level_generations"], runs["level"], runs["variance"])
        self._climbs.add(runs["climbs"], runs["climb_generations"])

    def result(self, predicted: PredictedValues) -> Values:
        """Return the values of `VARIABLES`."""
        edges, fitness = self._edges, self._class_fitness
        (level, variance), climb = self._moments.estimates(*self._departure), self._climbs.ratio()
        refined, in_range = predicted.refined("level")
        return {
            "histogram": self._histogram / self._runs,
            "bin_centre": (edges[:, :-1] + edges[:, 1:]) / 2,
            "bin_width": [bins.width for bins in self._bins],
            "paper_histogram": predicted.paper_histogram(edges),
            "refined_histogram": predicted.refined_histogram(edges),
            "class_fitness": fitness,
            **level.clipped(fitness[:, :1], fitness).named("level"),
            "level_generations": self._moments.totals.sums[0],
            **beside("level", level.value, paper=predicted.paper("level"), refined=refined),
            "refined_level_in_range": in_range,
            **variance.named("variance"),
            **beside(
                "variance",
                variance.value,
                paper=predicted.paper("variance"),
                linear=predicted.linear_variance(),
            ),
            "climbs": self._climbs.sums[0],
            **climb.named("innovation_time"),
            **beside("innovation_time", climb.value, paper=predicted.paper("innovation_time")),
        }

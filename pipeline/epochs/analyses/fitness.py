"""Mean fitness: its histogram, and each epoch's level and variance."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ....sim.epochs.histogram import bins_of
from ...analysis.statistics.ratios import PooledMoments, Totals
from ...model import Analysis, Point, Prediction, Quantity, Runs, Statistic
from ..recorded import BY_EPOCH, FITNESS, SQUARED, TIME
from .theory import predictions_for

_BY_BIN = ("bin",)


class Fitness(Analysis):
    """The histogram of mean fitness, its moments within each epoch, and the climbs between them."""

    group = "fitness"
    reads = (
        "fitness_histogram",
        "level",
        "variance",
        "level_generations",
        "climbs",
        "climb_generations",
    )
    padded = _BY_BIN
    variables = (
        Statistic("histogram", "time per run with mean fitness in the bin", TIME, _BY_BIN),
        Statistic("bin_centre", "mean fitness at the centre of the bin", FITNESS, _BY_BIN),
        Statistic("bin_width", "width of every bin", FITNESS),
        *(
            Statistic(name, f"time per run in the bin, by {source}", TIME, _BY_BIN, dtype="float32")
            for name, source in (
                ("paper_histogram", "(7.14)"),
                ("refined_histogram", "the refined theory"),
            )
        ),
        Statistic("class_fitness", "fitness of the top class of the epoch", FITNESS, BY_EPOCH),
        Quantity(
            "level",
            "time average of mean fitness while steady",
            FITNESS,
            BY_EPOCH,
            words="the level",
            predictions=(
                Prediction("paper", "mean fitness f_n at the epoch centre (6.14)"),
                Prediction("refined", "level by the refined theory", has_range=True),
            ),
        ),
        Statistic(
            "level_generations", "time that level and variance cover, in all runs", TIME, BY_EPOCH
        ),
        Quantity(
            "variance",
            "variance of mean fitness while steady",
            SQUARED,
            BY_EPOCH,
            words="the variance",
            predictions=(
                Prediction("paper", "variance to first order in q (6.48)"),
                Prediction("linear", "variance to all orders in q, small noise"),
            ),
        ),
        Statistic("climbs", "innovations to the next epoch that were timed", "1", BY_EPOCH),
        Quantity(
            "innovation_time",
            "mean time from founder to settled",
            TIME,
            BY_EPOCH,
            words="the innovation time",
            predictions=(Prediction("paper", "time to climb to the next epoch (6.31)"),),
        ),
    )
    method = (
        "Levels of mean fitness and times to loss rest on steady generations: those after the top "
        "class had reached its usual size, in the highest epoch that the run had seen."
    )

    def start(self) -> None:
        """Make empty sums."""
        class_fitness = np.array(list(map(self.model.class_fitness, self.points)), float)
        M = list(map(self.model.population_size, self.points))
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

    def result(self) -> Mapping[str, Any]:
        """Return the histogram and the estimates, beside their predictions."""
        edges, fitness, predicted = self._edges, self._class_fitness, predictions_for(self)
        level, variance = self._moments.estimates(*self._departure)
        return {
            "histogram": self._histogram / self._runs,
            "bin_centre": (edges[:, :-1] + edges[:, 1:]) / 2,
            "bin_width": [bins.width for bins in self._bins],
            "paper_histogram": predicted.paper_histogram(edges),
            "refined_histogram": predicted.refined_histogram(edges),
            "class_fitness": fitness,
            "level": level.clipped(fitness[:, :1], fitness),
            "level_generations": self._moments.totals.sums[0],
            "paper_level": predicted.paper("level"),
            "refined_level": predicted.refined("level"),
            "variance": variance,
            "paper_variance": predicted.paper("variance"),
            "linear_variance": predicted.linear_variance(),
            "climbs": self._climbs.sums[0],
            "innovation_time": self._climbs.ratio(),
            "paper_innovation_time": predicted.paper("innovation_time"),
        }

    def obstacle(self, point: Point, quantity: str, epoch: int | None) -> str:
        """Return why no climb from an epoch can be timed."""
        if quantity != "innovation_time":
            return ""
        if "innovation" in self.model.stop:
            return 'runs stop before the next epoch settles. Leave "innovation" out of stop'
        above = self.model.reachable(point)[(epoch or point.get("start_epoch") or 0) + 1 :]
        return "" if above.any() else "no run can reach a higher epoch"

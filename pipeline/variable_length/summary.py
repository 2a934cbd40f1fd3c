"""Fold the runs of one grid point into measurements, each beside its prediction."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...sim.variable_length.simulator import VariableLengthSetting
from ..analysis.statistics.intervals import STRONG_SKEW, Estimate, Floats, missable, symmetric
from ..analysis.statistics.means import RunningMean
from ..analysis.statistics.ratios import Totals
from ..model import Runs, Summary
from . import predictions
from .recorded import RECORDED, SUMMARISED, SUMMARISED_SAMPLES


class VariableLengthSummary(Summary):
    """The means over the runs of one point, with their predictions."""

    reads = tuple(variable.name for variable in RECORDED)

    def __init__(
        self, setting: VariableLengthSetting, schemata: Sequence[str], record_every: int
    ) -> None:
        self._setting, self._M, self._record_every = setting, setting.M, record_every
        self._schemata, self._fixed_point = schemata, predictions.fixed_point(setting, schemata)
        self._counts = {
            "length_share": RunningMean(len(setting.lengths)),
            "proportion": RunningMean(len(schemata)),
            "tracer_share": RunningMean(),
        }
        self._fitness, self._distance, self._diversity = (RunningMean() for _ in range(3))
        self._gaps = Totals(3, setting.lengths[-1])
        self._stopped = 0.0

    def add(self, runs: Runs) -> None:
        """Add more runs to each mean."""
        # Whole individuals come back exactly from float32 shares.
        counts = {name: np.rint(runs[name] * self._M) for name in self._counts}
        for name, mean in self._counts.items():
            mean.add(counts[name])
        self._fitness.add(runs["mean_fitness"])
        self._distance.add(self._from_fixed_point(counts["proportion"] / self._M))
        self._diversity.add(1 - np.square(counts["length_share"]).sum(axis=-1) / self._M**2)
        self._gaps.add(runs["gap_squares"], runs["gap_products"], runs["gap_reach"])
        self._stopped += runs["stopped"].sum()

    def result(self) -> Mapping[str, ArrayLike]:
        """Return the measurements and their predictions, by path."""
        samples = SUMMARISED_SAMPLES[: len(self._fitness.count)]
        generation = np.array(samples, np.int64) * self._record_every
        exact_fitness, exact_lengths, exact = predictions.infinite_population(
            self._setting, [*self._schemata, self._setting.tracer], generation
        )
        exact_shares, exact_tracer = exact[:, :-1], exact[:, -1]
        M, fitness = self._M, [1.0, *self._setting.fitness.values()]
        lineage = self._lineage_share(generation, max(fitness))
        lengths, shares, tracer = (
            self._counts[name].estimate(0, M, M * reach).scaled(1 / M)
            for name, reach in [
                ("length_share", lineage[:, None] * (len(self._setting.lengths) > 1)),
                ("proportion", lineage[:, None] * (exact_shares != 0)),
                ("tracer_share", lineage),
            ]
        )
        farthest = np.linalg.norm(np.maximum(self._fixed_point, 1 - self._fixed_point))
        spread = 0 if predictions.is_flat(self._setting) else np.ptp(fitness)
        mean_fitness = self._fitness.estimate(min(fitness), max(fitness), lineage * spread)
        distance = self._distance.estimate(0, float(farthest), lineage)
        diversity = self._diversity.estimate(0, 1 - 1 / len(self._setting.lengths), lineage)
        rate, with_locus = self._mixing()
        values: dict[str, ArrayLike] = {
            "samples": self._fitness.count,
            "stopped": self._stopped,
            **mean_fitness.named("mean_fitness"),
            **lengths.named("length_share"),
            **shares.named("proportion"),
            "exact_mean_fitness": exact_fitness,
            "exact_length_share": exact_lengths,
            "exact_proportion": exact_shares,
            "fixed_point": self._fixed_point,
            "distance": self._from_fixed_point(shares.value),
            "noise": np.linalg.norm(self._counts["proportion"].error, axis=-1) / M,
            **distance.named("run_distance"),
            "exact_distance": self._from_fixed_point(exact_shares),
            **rate.named("rate"),
            **Estimate(*(part - exact_tracer for part in tracer)).named("bias"),
            **diversity.named("length_diversity"),
            **predictions.mixing_and_drift(self._setting, generation, with_locus),
        }
        return {variable.path: values[variable.name] for variable in SUMMARISED}

    @np.errstate(all="ignore")
    def _lineage_share(self, generation: NDArray[np.int64], best: float) -> Floats:
        """Return the share that the descendants of one string typically reach, if any survive.

        Drift alone adds about one individual a generation. Selection multiplies their number by
        at most the best fitness over the mean.
        """
        growth = np.cumprod(np.append(1, (best / self._fitness.value[:-1]) ** np.diff(generation)))
        return np.asarray(np.fmin(generation * growth / self._M, np.minimum(generation, 1)))

    def _from_fixed_point(self, shares: Floats) -> Floats:
        return np.asarray(np.linalg.norm(shares - self._fixed_point, axis=-1))

    @np.errstate(all="ignore")
    def _mixing(self) -> tuple[Estimate, Floats]:
        """Return each locus's least-squares mixing rate, and the share of strings that have it."""
        squares, products, reach = self._gaps.sums
        rate = products / squares
        runs = self._gaps.effective_runs
        usual = symmetric(rate, self._gaps.error([-rate, 1, 0]), runs - 1, STRONG_SKEW)
        # In a tiny population, chance can close the gap in the same way in every run.
        unseen = missable(runs) / self._M
        return usual.widened(unseen, unseen), reach / squares

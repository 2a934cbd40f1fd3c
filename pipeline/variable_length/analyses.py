"""The means over the runs of a variable-length GA, each beside its prediction."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ..analysis.statistics.intervals import STRONG_SKEW, Estimate, Floats, missable, symmetric
from ..analysis.statistics.means import RunningMean
from ..analysis.statistics.ratios import Totals
from ..model import Analysis, Point, Quantity, Runs, Statistic
from . import predictions
from .recorded import BY_LENGTH, BY_LOCUS, BY_SCHEMA, OVER_TIME, SUMMARISED_SAMPLES, TRACER


class _OfOnePoint(Analysis):
    """An analysis that takes one point at a time, since each has its own exact trajectory."""

    def kind(self, point: Point) -> Hashable:
        """Return what no other point has."""
        return tuple(point.items())

    @cached_property
    def setting(self) -> Any:
        """Return the GA of the point."""
        return self.model.setting(self.points[0])

    @property
    def trajectories(self) -> "Trajectories":
        """Return the means on which the other analyses build."""
        return cast(Trajectories, self.others[Trajectories.group])

    def individuals(self, runs: Runs, name: str) -> Floats:
        """Return a trace of shares in whole individuals, which float32 gives back exactly."""
        return np.asarray(np.rint(runs[name][:, 0] * self.setting.M))

    def with_point_axis(self, **results: Any) -> Mapping[str, Any]:
        """Return the results of the one point, as those over (point, ...)."""
        return {
            each.name: np.expand_dims(results[each.name], 1 if isinstance(each, Quantity) else 0)
            for each in self.variables
        }


def _beside_exact(name: str, dims: tuple[str, ...], what: str) -> tuple[Statistic, ...]:
    return (
        Quantity(name, f"{what}, averaged over runs", dims=dims),
        Statistic(f"exact_{name}", f"{what}, in an infinite population", dims=dims),
    )


class Trajectories(_OfOnePoint):
    """The mean fitness and the shares of lengths and schemata, in each generation."""

    group = "trajectories"
    reads = ("mean_fitness", "length_share", "proportion", "stopped")
    variables = (
        Statistic("samples", "runs that reached this generation", dims=OVER_TIME),
        Statistic("stopped", "runs that ended with all fitness 0"),
        *_beside_exact("mean_fitness", OVER_TIME, "mean fitness"),
        *_beside_exact("length_share", BY_LENGTH, "share of the length class"),
        *_beside_exact("proportion", BY_SCHEMA, "share of the schema"),
    )

    def start(self) -> None:
        """Make empty means."""
        self._fitness, self._lengths = RunningMean(), RunningMean(len(self.setting.lengths))
        self.schemata, self._stopped = RunningMean(self.sizes["schema"]), 0.0
        self._fitness_values = [1.0, *self.setting.fitness.values()]

    def add(self, runs: Runs) -> None:
        """Add more runs to each mean."""
        self._fitness.add(runs["mean_fitness"][:, 0])
        self._lengths.add(self.individuals(runs, "length_share"))
        self.schemata.add(self.individuals(runs, "proportion"))
        self._stopped += runs["stopped"].sum()

    @cached_property
    def generation(self) -> NDArray[np.int64]:
        """Return the generations that the means are of."""
        samples = SUMMARISED_SAMPLES[: len(self._fitness.count)]
        return np.array(samples, np.int64) * self.record_every

    @cached_property
    def exact(self) -> dict[str, Floats]:
        """Return an infinite population's value of each trace."""
        schemata = [*self.model.recorded_schemata, self.setting.tracer]
        fitness, lengths, shares = predictions.infinite_population(
            self.setting, schemata, self.generation
        )
        return {
            "exact_mean_fitness": fitness,
            "exact_length_share": lengths,
            "exact_proportion": shares[:, :-1],
            "exact_tracer_share": shares[:, -1],
        }

    @cached_property
    def lineage(self) -> Floats:
        """Return the share that the descendants of one string typically reach, if any survive.

        Drift alone adds about one individual a generation. Selection multiplies their number by
        at most the best fitness over the mean.
        """
        time, advantage = self.generation, max(self._fitness_values) / self._fitness.value[:-1]
        growth = np.cumprod(np.append(1, advantage ** np.diff(time)))
        return np.asarray(np.fmin(time * growth / self.setting.M, np.minimum(time, 1)))

    def share(self, individuals: RunningMean, reach: Floats) -> Estimate:
        """Return a mean share, from which a rare run can differ by up to ``reach``."""
        M = self.setting.M
        return individuals.estimate(0, M, M * reach).scaled(1 / M)

    def result(self) -> Mapping[str, Any]:
        """Return the means, beside those of an infinite population."""
        values, lineage = self._fitness_values, self.lineage
        spread = 0 if predictions.is_flat(self.setting) else np.ptp(values)
        lengths_vary, can_occur = len(self.setting.lengths) > 1, self.exact["exact_proportion"] != 0
        return self.with_point_axis(
            samples=self._fitness.count,
            stopped=self._stopped,
            mean_fitness=self._fitness.estimate(min(values), max(values), lineage * spread),
            length_share=self.share(self._lengths, lineage[:, None] * lengths_vary),
            proportion=self.share(self.schemata, lineage[:, None] * can_occur),
            **self.exact,
        )


class Convergence(_OfOnePoint):
    """How far the shares of the schemata are from their fixed point."""

    group, reads = "convergence", ("proportion",)
    variables = (
        Statistic("fixed_point", "share at the fixed point (11)", dims=("schema",)),
        Statistic("distance", "distance of the mean of runs from the fixed point", dims=OVER_TIME),
        Statistic("noise", "distance that sampling error alone would give", dims=OVER_TIME),
        Quantity("run_distance", "mean distance of one run from the fixed point", dims=OVER_TIME),
        Statistic("exact_distance", "distance of an infinite population from it", dims=OVER_TIME),
    )

    def start(self) -> None:
        """Find the fixed point, and make an empty mean."""
        self._fixed_point = predictions.fixed_point(self.setting, self.model.recorded_schemata)
        self._of_runs = RunningMean()

    def _distance(self, shares: Floats) -> Floats:
        return np.asarray(np.linalg.norm(shares - self._fixed_point, axis=-1))

    def add(self, runs: Runs) -> None:
        """Add the distances of more runs."""
        self._of_runs.add(self._distance(self.individuals(runs, "proportion") / self.setting.M))

    def result(self) -> Mapping[str, Any]:
        """Return the distances of single runs, of their mean, and of an infinite population."""
        means, M = self.trajectories, self.setting.M
        farthest = np.linalg.norm(np.maximum(self._fixed_point, 1 - self._fixed_point))
        return self.with_point_axis(
            fixed_point=self._fixed_point,
            distance=self._distance(means.schemata.value * (1 / M)),
            noise=np.linalg.norm(means.schemata.error, axis=-1) / M,
            run_distance=self._of_runs.estimate(0, float(farthest), means.lineage),
            exact_distance=self._distance(means.exact["exact_proportion"]),
        )


class Mixing(_OfOnePoint):
    """How fast crossover evens out the bit at each locus among strings of all lengths."""

    group, reads = "mixing", ("gap_squares", "gap_products", "gap_reach")
    variables = (
        Statistic("shortest", "shortest class that has the locus", "bits", BY_LOCUS),
        Quantity("rate", "factor per generation of the allele gap", dims=BY_LOCUS),
        Statistic("exact_rate", "that factor in an infinite population", dims=BY_LOCUS),
        Statistic("finite_rate", "that factor for this M and the runs' lengths", dims=BY_LOCUS),
    )

    def start(self) -> None:
        """Make empty sums."""
        self._gaps = Totals(3, self.sizes["locus"])

    def add(self, runs: Runs) -> None:
        """Add more runs to the sums."""
        self._gaps.add(*(runs[name][:, 0] for name in self.reads))

    def result(self) -> Mapping[str, Any]:
        """Return each locus's least-squares rate, beside its predictions."""
        squares, products, reach = self._gaps.sums
        rate, runs = products / squares, self._gaps.effective_runs
        usual = symmetric(rate, self._gaps.error([-rate, 1, 0]), runs - 1, STRONG_SKEW)
        # In a tiny population, chance can close the gap in the same way in every run.
        unseen = missable(runs) / self.setting.M
        predicted = predictions.mixing(self.setting, reach / squares)
        return self.with_point_axis(rate=usual.widened(unseen, unseen), **predicted)


class Bias(_OfOnePoint):
    """How a finite population departs from an infinite one, on average."""

    group, reads = "bias", ("tracer_share", "length_share")
    variables = (
        Quantity("bias", f"{TRACER}: mean of runs less an infinite population's", dims=OVER_TIME),
        Statistic("predicted_bias", "exact expectation of the bias", dims=OVER_TIME),
        Quantity("length_diversity", "chance that two draws differ in length", dims=OVER_TIME),
        Statistic(
            "predicted_length_diversity", "exact expectation of length diversity", dims=OVER_TIME
        ),
    )

    def start(self) -> None:
        """Make empty means."""
        self._tracer, self._diversity = RunningMean(), RunningMean()

    def add(self, runs: Runs) -> None:
        """Add more runs to each mean."""
        self._tracer.add(self.individuals(runs, "tracer_share"))
        alike = np.square(self.individuals(runs, "length_share")).sum(axis=-1)
        self._diversity.add(1 - alike / self.setting.M**2)

    def result(self) -> Mapping[str, Any]:
        """Return the bias and the diversity of lengths, beside their expectations."""
        means, most_diverse = self.trajectories, 1 - 1 / len(self.setting.lengths)
        tracer = means.share(self._tracer, means.lineage)
        return self.with_point_axis(
            bias=np.subtract(tracer, means.exact["exact_tracer_share"]),
            length_diversity=self._diversity.estimate(0, most_diverse, means.lineage),
            **predictions.drift(self.setting, means.generation),
        )

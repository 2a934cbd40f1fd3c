"""The values that the paper and the refined theory predict for settings of the block GA."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ....sim.block_ga.setting import Setting
from ....theory import refined
from ....theory.refined.start import chance_of_fitter_start
from ....theory.royal_road.durations import histogram_of_peaks
from ....theory.royal_road.dynamics import chance_of_starting_below
from ...analysis.statistics.intervals import Floats
from ...epochs.predictions import Predictable, PredictedValues, Theory
from .algorithm import algorithm_of
from .variables import PREDICTED, REFINED, WITH_CROSSOVER, paper_variables, refined_variables

MOST_RUNS_WITH_A_LOSS = 0.1
_PAPER_NAMES: dict[Predictable, tuple[str, ...]] = {
    "level": WITH_CROSSOVER,
    "variance": ("fitness_variance", "fitness_variance_linear", "top_fraction"),
    "innovation_time": ("innovation_duration",),
    "mean_duration": ("epoch_duration",),
    "mean_time": ("log10_destabilization_time", "restoring_rate"),
}
"""The variable that predicts each quantity, and then those that apply only where it does."""
_REFINED_NAMES: dict[Predictable, str] = {
    "level": "refined_level",
    "mean_duration": "refined_epoch_duration",
    "mean_time": "refined_log10_destabilization_time",
}


class BlockValues(PredictedValues):
    """The predictions for GAs that share their blocks, their landscape and ``why_not``."""

    def __init__(
        self, gas: Sequence[Setting], why_not: Callable[[Theory, Predictable], str]
    ) -> None:
        super().__init__(len(gas), gas[0].classes)
        self._gas, self._why_not, self._N, self._K = gas, why_not, gas[0].N, gas[0].K
        self._is_staircase = gas[0].landscape.name == "staircase"
        self._M = np.array([ga.M for ga in gas], float)
        self._start = np.array([[ga.start_epoch] for ga in gas], float)
        values = dict.fromkeys(PREDICTED | REFINED, self.nothing)
        if quantities := [name for name in _PAPER_NAMES if not why_not("paper", name)]:
            paper = paper_variables(self._N, self._K, [ga.q for ga in gas], self._M)
            values |= {name: paper[name] for each in quantities for name in _PAPER_NAMES[each]}
        if not why_not("refined", "level"):
            found = refined.predict(list(map(algorithm_of, gas)), self._M)
            values, self._curves = values | refined_variables(found), found.durations
        self._theory = {name: np.asarray(value, float) for name, value in values.items()}

    @property
    def theory(self) -> Mapping[str, Floats]:
        """Return the variables of `epochal.predict`, with NaN for those that do not apply."""
        return self._theory

    def paper(self, quantity: Predictable) -> Floats:
        """Return the paper's value for each epoch; for "mean_time", its log10."""
        return self.theory[_PAPER_NAMES[quantity][0]]

    def refined(self, quantity: Predictable) -> tuple[Floats, Floats]:
        """Return the same for the refined theory, and whether it is in its range: 1, 0 or NaN."""
        if self._why_not("refined", quantity):
            return super().refined(quantity)
        name = _REFINED_NAMES[quantity]
        value = self.theory[name]
        return value, np.where(np.isnan(value), np.nan, self.theory[f"{name}_holds"])

    def linear_variance(self) -> Floats:
        """Return each epoch's variance of mean fitness for small noise, to all orders in q."""
        return self.theory["fitness_variance_linear"]

    def visited(self) -> Floats:
        """Return the share of runs that have to wait in each epoch, by the paper (6.25)."""
        if self._is_staircase:
            share = 1 - chance_of_fitter_start(algorithm_of(self._gas[0]), self._M[:, None])
        else:
            share = np.ones(self.nothing.shape)
            share[:, :-1] = chance_of_starting_below(self._N, self._K, self._M)[:, 1:]
        return np.where(np.isnan(self._start), share, np.arange(self._N + 1) >= self._start)

    def paper_histogram(self, edges: Floats) -> Floats:
        """Return the time per run with mean fitness between each two edges, by (7.14)."""
        if self._why_not("paper", "mean_duration"):
            return super().paper_histogram(edges)
        time = np.where(np.arange(self._N + 1) < self._start, np.nan, self.paper("mean_duration"))
        return histogram_of_peaks(time, self.paper("level"), np.sqrt(self.paper("variance")), edges)

    def refined_histogram(self, edges: Floats) -> Floats:
        """Return (7.14) with the refined levels and times, and the variance to all orders in q."""
        if self._why_not("paper", "variance"):
            return super().refined_histogram(edges)
        spread = np.sqrt(np.where(np.arange(self._N + 1) > 0, self.linear_variance(), 0))
        time, level = self.refined("mean_duration")[0], self.refined("level")[0]
        return histogram_of_peaks(time, level, spread, edges)

    def refined_survival(self, times: Floats) -> Floats:
        """Return the share of first visits that outlast these times, over (setting, epoch, any)."""
        if self._why_not("refined", "mean_duration"):
            return super().refined_survival(times)
        return self._curves.survival(times)

    def paper_arrival(self) -> Floats:
        """Return the sum of the waits on the way up. Epoch 0 has none."""
        if self._why_not("paper", "mean_duration") or self._N < 2:
            return super().paper_arrival()
        share, wait = self.visited()[:, 1:-1], self.paper("mean_duration")[:, 1:-1]
        return np.asarray(np.where(share > 0, share * wait, 0).sum(axis=1))

    def refined_arrival(self) -> tuple[Floats, Floats]:
        """Return the sum of the durations: in range if losses are rare, NaN if they are usual."""
        if self._why_not("refined", "mean_duration"):
            return super().refined_arrival()
        times, in_range = (part[:, :-1] for part in self.refined("mean_duration"))
        # Epochs that every run skips have no duration, but one that runs must wait in needs it.
        known, total = np.isfinite(times), np.nansum(times, axis=1)
        is_whole = known.any(axis=1) & (known | (self.visited()[:, :-1] <= 0.5)).all(axis=1)
        losses = np.nansum(times * 10 ** -self.refined("mean_time")[0][:, :-1], axis=1)
        holds = (losses < MOST_RUNS_WITH_A_LOSS) & (np.nansum(times * in_range, 1) >= 0.9 * total)
        if self._is_staircase:
            total *= 1 - 0.5**self._K  # a step is skipped if its block is aligned by chance
        time, holds = np.where(is_whole & (losses <= np.log(2)), [total, holds], np.nan)
        return time, holds

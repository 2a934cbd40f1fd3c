"""How many repeats one time to loss needs, and what they say.

A few small repeats, the *trials*, find the order of magnitude. If plain visits see losses often
enough, the repeats are plain too, and else they are weighted ensembles.

Their number follows Stein's two-stage rule: the scatter of the first `REPEATS` fixes it, and the
interval never uses a smaller scatter than that. Stopping when the interval merely looks narrow
would favour samples that understate it. Repeats that scatter widely are also skewed, and more of
them would mend that only slowly, so they are discarded for larger ones.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from ....errors import InputError
from ....sim.block_ga import genome
from ....sim.block_ga.parameters import packing_of
from ....sim.block_ga.setting import Setting
from ....sim.block_ga.splitting import estimator as splitting
from ....sim.block_ga.splitting.estimator import Effort, Sums
from ...analysis.statistics.intervals import TAIL, poisson_time, student
from ...cancellation import check_cancelled
from ...model import Constants

REPEATS = 16
_TRIALS = 4
_FEWEST_MEMBERS = 64
_MOST_SCATTER = 0.6
_SLIGHT_SCATTER = 0.05
"""Ensembles that seem to scatter less than this may have missed a rare state that matters."""
_PLAIN_TRIALS = (2000, 30_000)
"""The generations of each plain trial, in two rounds."""
_TRIAL_LOSSES = 4
"""If the plain trials see this many losses, plain repeats are cheaper than ensembles."""
_PLAIN_LOSSES = 8
"""The fewest losses that a plain repeat is sized for."""


class Repeat(NamedTuple):
    """One independent measurement, which a worker can run."""

    setting: Setting
    counts: Constants
    effort: Effort
    seed: int
    number: int

    def run(self) -> Sums:
        """Simulate the repeat and return its sums."""
        return splitting.measure(
            *self[:3], seed=self.seed, repeat=self.number, check=check_cancelled
        )


class LossTime(NamedTuple):
    """One entry of the dataset that `loss_time` returns."""

    mean_time: float = math.nan
    mean_time_low: float = math.nan
    mean_time_high: float = math.nan
    converged: bool = False
    repeats: int = 0
    work: float = 0.0


Rounds = Generator[list[Repeat], list[Sums], None]


class Search:
    """Plans the repeats for the epoch ``setting.start_epoch``, from earlier results alone."""

    def __init__(
        self, setting: Setting, counts: Constants, *, seed: int, rtol: float, max_work: float
    ) -> None:
        self._setting, self._counts, self._seed = setting, counts, seed
        self._margin, self._max_work = math.log1p(rtol), max_work
        self._work, self._started = 0.0, 0
        self._sums: list[Sums] = []
        self._scatter = 0.0
        warm_up = splitting.warm_up(setting)
        # A finer tolerance leaves less room for what remains of the start.
        self._effort = Effort(_FEWEST_MEMBERS, warm_up, round(warm_up * max(3, 0.15 / rtol)))
        words = genome.genome_words(*packing_of(setting))
        self._most_members = splitting.MAX_ENSEMBLE_WORDS // (setting.M * words)
        if self._most_members < _FEWEST_MEMBERS:
            largest = splitting.MAX_ENSEMBLE_WORDS // (_FEWEST_MEMBERS * words)
            raise InputError(
                f"M is {setting.M:,}, but loss_time holds many populations at once, and its limit "
                f"at N = {setting.N}, K = {setting.K} is M = {largest:,}."
            )
        if self._affordable(self._effort) < _TRIALS:
            needed = REPEATS * self._effort.most_steps(setting) * setting.M
            raise InputError(
                f"max_work is {max_work:g}, too little for a first estimate of epoch "
                f"{setting.start_epoch} at M = {setting.M:,}. Raise it to {2 * needed:.0e} or more."
            )

    def rounds(self) -> Rounds:
        """Yield lists of repeats to run, and take their sums in return."""
        yield from self._run_trials()
        while not self._sums or self._mean().exposure:
            yield from self._add(REPEATS - len(self._sums))
            least = _SLIGHT_SCATTER if self._effort.members > 1 else 0
            self._scatter = max(self._scatter, self._measured_scatter(), least)
            if self._scatter > _MOST_SCATTER and self._enlarge(4):
                continue
            if not self._mean().losses or self._missing() <= 0:
                return
            if not self._affordable(self._effort):
                return
            yield from self._add(min(self._missing(), 3 * len(self._sums)))

    def result(self) -> LossTime:
        """Return the estimate from the repeats so far."""
        mean, count = self._mean(), len(self._sums)
        if not mean.exposure:
            return LossTime(repeats=count, work=self._work)
        time = mean.exposure / mean.losses if mean.losses else math.inf
        if time < math.inf and self._scatter <= _MOST_SCATTER and count >= self._fewest_repeats():
            factor = math.exp(float(student(REPEATS - 1)) * self._scatter / count**0.5)
            limits = time / factor, time * factor
            return LossTime(time, *limits, self._missing() <= 0, count, self._work)
        # The scatter cannot be trusted. Each repeat holds at least one plain series of visits,
        # and an unbiased rate is seldom 1 / TAIL times too high (Markov's inequality).
        totals = np.array([mean.exposure, mean.losses]) * count
        _, low, high = map(float, poisson_time(*totals))
        time, high = (time, min(high, time / TAIL)) if time < math.inf else (math.nan, math.inf)
        return LossTime(time, low, high, False, count, self._work)

    def _run_trials(self) -> Rounds:
        """Choose between plain visits and ensembles, and size the repeats."""
        ensemble = self._effort
        for generations in _PLAIN_TRIALS:
            generations = min(generations, ensemble.most_steps(self._setting) // 2)
            if self._sums and self._affordable(Effort(1, 0, generations)) < REPEATS:
                break
            self._effort, self._sums = Effort(1, 0, generations), []
            yield from self._add(_TRIALS)
            if self._mean().losses * len(self._sums) >= _TRIAL_LOSSES:
                wanted = (float(student(REPEATS - 1)) / self._margin) ** 2 / REPEATS
                per_loss = self._mean().work / self._setting.M / self._mean().losses
                affordable = (self._max_work - self._work) / self._setting.M / (2 * REPEATS)
                generations = int(min(max(wanted, _PLAIN_LOSSES) * per_loss, affordable))
                if generations >= per_loss:
                    self._effort, self._sums = Effort(1, 0, generations), []
                return
        seen = self._mean()
        if not seen.exposure:
            return
        ensemble = ensemble._replace(overhead=seen.work / self._setting.M / seen.exposure)
        if not self._affordable(ensemble):
            return
        self._effort, self._sums = ensemble, []
        yield from self._add(_TRIALS)
        while not self._mean().losses and self._enlarge(4):
            yield from self._add(_TRIALS)
        if self._mean().losses and self._measured_scatter() > _SLIGHT_SCATTER:
            # Each factor e of rarity needs its share of members, and adds its share of noise.
            share = 0.1 if splitting.is_tilted(self._setting) else 0.75
            self._enlarge(share * self._rarity() ** 2 / self._effort.members)

    def _add(self, count: int) -> Rounds:
        """Run as many of ``count`` repeats as are sure to stay within the cap."""
        count = min(count, self._affordable(self._effort))
        if count > 0:
            numbers = range(self._started, self._started + count)
            self._started += count
            sums = yield [
                Repeat(self._setting, self._counts, self._effort, self._seed, n) for n in numbers
            ]
            self._sums += sums
            self._work += sum(one.work for one in sums)

    def _affordable(self, effort: Effort) -> int:
        each = effort.most_steps(self._setting) * self._setting.M
        return int((self._max_work - self._work) // each)

    def _enlarge(self, factor: float) -> bool:
        """Start again with repeats up to ``factor`` times the size, if enough can be afforded."""
        most_members = 1 if self._effort.members == 1 else self._most_members
        while factor > 1.5 and (self._mean().losses or not splitting.has_exact_rate(self._setting)):
            wanted = factor * self._effort.members
            members = min(round(wanted), most_members)
            generations = round(self._effort.generations * wanted / members)
            effort = self._effort._replace(members=members, generations=generations)
            if self._affordable(effort) >= REPEATS:
                # Passing the limit favours a low scatter, so what was seen before stays as a floor.
                self._scatter = min(self._scatter / math.sqrt(factor), _MOST_SCATTER)
                self._effort, self._sums = effort, []
                return True
            factor /= 1.25
        return False

    def _missing(self) -> int:
        needed = (float(student(REPEATS - 1)) * self._scatter / self._margin) ** 2
        return math.ceil(max(needed, self._fewest_repeats())) - len(self._sums)

    def _fewest_repeats(self) -> float:
        """Return enough to sample the least likely steps that matter. No scatter shows their lack.

        A path to a loss has about 3τ steps, for the response time τ. So each costs μ = log(T) / 3τ
        in log probability, give or take √(2μ) as for a shifted normal. This reaches 3.3 of those.
        """
        plain = self._effort.members == 1
        if plain or splitting.has_exact_rate(self._setting) or splitting.is_tilted(self._setting):
            return REPEATS
        rarity = self._rarity()
        cost = rarity / (3 * splitting.response_time(self._setting))
        steps = rarity * math.exp(cost + 3.3 * math.sqrt(2 * cost))
        return max(steps / (self._effort.members * self._effort.generations), REPEATS)

    def _rarity(self) -> float:
        """Return the logarithm of the time to loss."""
        mean = self._mean()
        return max(math.log(mean.exposure) - math.log(mean.losses), 0)

    def _mean(self) -> Sums:
        return Sums(*np.mean(self._sums, axis=0).tolist())

    def _measured_scatter(self) -> float:
        """Return the relative standard deviation of a repeat's time to loss, to first order."""
        mean, count = self._mean(), len(self._sums)
        if not mean.losses or count < 2:
            return math.sqrt(count)  # as if one repeat held all of them
        residuals = [s.losses / mean.losses - s.exposure / mean.exposure for s in self._sums]
        return float(np.std(residuals, ddof=1))

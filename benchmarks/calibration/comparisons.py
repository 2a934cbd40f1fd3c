"""Limits and tests of `epochal.compare`, between sweeps of one GA and of two.

Two sweeps of one GA have a true ratio of 1, whatever their numbers of runs. For the waits that
holds even if their runs differ in length. The truth for two GAs comes from long sweeps of both.
"""

import itertools

import epochs
import numpy as np
import thresholds
from trials import BlockGA, limits_of, log_uniform, simulate, summarise, trials

from epochal.pipeline.analysis.statistics.comparison import log_rank
from epochal.pipeline.analysis.statistics.crossing import first_crossing
from epochal.pipeline.analysis.statistics.intervals import Estimate
from epochal.pipeline.epochs.compare import compare_estimates, declaration

SIZES = np.repeat([5, 30, 200], [6, 4, 2])
"""The runs of the disjoint sweeps on each side. Every one meets three of the other side."""
TRUTH_RUNS, FEWEST, MOST_CENSORED, WORK = 3000, 300, 0.002, 5e4
PATHS = {
    "fitness/level": "level_generations",
    "fitness/variance": "level_generations",
    "destabilization/mean_time": "steady_losses",
    "durations/mean_duration": "duration",
    "optimum/mean_first_hit": "first_hit",
    "optimum/success_rate": "first_hit",
    "optimum/expected_evaluations": "first_hit",
}
"""The quantities, each with the variable that says which runs bear on it."""


class Side:
    """The disjoint sweeps of one GA, with runs of one length."""

    def __init__(self, model, values, generations, rng):
        self.model, self.point, self.generations = model, model.point(values), generations
        pool = simulate(model, self.point, SIZES.sum(), generations, rng)
        self.runs = [
            {name: v[end - size : end] for name, v in pool.items()}
            for size, end in zip(SIZES, np.cumsum(SIZES), strict=True)
        ]
        self.summaries = [summarise(model, self.point, runs) for runs in self.runs]

    def estimate(self, sweep, path):
        """Return a sweep's estimate, with NaN for a value that is only a bound."""
        summary, (group, name) = self.summaries[sweep], path.split("/")
        is_bound = summary.get(f"{group}/{declaration(name).bound_flag}", 0) == 1
        parts = np.where(is_bound, np.nan, summary[path]), *limits_of(summary, path)
        return Estimate(*np.atleast_1d(*parts))

    def truths(self, longest, rng):
        """Return each quantity from many other runs, where enough of them bear on it."""
        found = {}
        for generations, are_waits in ((self.generations, False), (longest, True)):
            model = BlockGA(stop=[*self.model.stop, "optimum"]) if are_waits else self.model
            runs = simulate(model, self.point, TRUTH_RUNS, generations, rng)
            summary = summarise(model, self.point, runs)
            is_whole = (runs["stopped"] == 0).mean() <= MOST_CENSORED
            for path, basis in PATHS.items():
                if bool(declaration(path.split("/")[1]).waits) == are_waits:
                    known = ((runs[basis] > 0).sum(axis=0) >= FEWEST) & (is_whole or not are_waits)
                    known &= np.isfinite(summary[f"{path}_high"])
                    found[path] = np.where(known, summary[path], np.nan)
        return found


def measure(rng):
    """Simulate a GA twice, again with longer runs, and another GA of the same problem."""
    stop, values = epochs.draw(rng)
    other = values | {"M": round(values["M"] * log_uniform(rng, 0.4, 2.5))}
    other["q"] = values["q"] * log_uniform(rng, 0.6, 1.6)
    model, longest = BlockGA(stop=stop), int(10 * WORK / values["M"])
    pilot = simulate(BlockGA(stop=[*stop, "optimum"]), model.point(values), 30, longest, rng)
    typical = max(np.median(pilot["last_generation"]), 20)
    generations = int(min(typical * log_uniform(rng, 0.3, 6), WORK / values["M"]))
    a, same, second = (Side(model, v, generations, rng) for v in (values, values, other))
    longer = Side(model, values, 3 * generations, rng)
    is_affordable = typical < longest / 15
    truths = [side.truths(longest if is_affordable else 1, rng) for side in (a, second)]
    return a, {"one GA": same, "longer runs": longer, "two GAs": second}, truths, _curves(rng)


def _curves(rng):
    """Return the thresholds that two sets of sweeps give for one GA, on two different grids."""
    design = thresholds.Design(rng)
    low, high = 1e-4, thresholds.HIGHEST_Q
    for _ in range(7):
        q = np.sqrt(low * high)
        time, least, _ = design.times(q, [10])[:, 0]
        low, high = (q, high) if least > 0 and not time < design.horizon else (low, q)
    found = []
    for step in rng.choice([1.1, 1.3, 2], 2):
        grid = np.minimum(q * step ** (np.arange(4) - rng.uniform(0.5, 2.5)), 1)
        times = np.stack([design.times(value, SIZES[:-2]) for value in grid], axis=-1)
        found.append(np.array(first_crossing(grid, Estimate(*times), design.horizon).position))
    return found


def _rows(name, runs, truth, found, is_null, **strata):
    """Yield the trials of the limits and, where the two sides are equal, those of the test."""
    strata["bound"] = np.isnan(found.ratio)
    yield trials(f"ratio of {name}", runs, truth, found.ratio_low, found.ratio_high, **strata)
    if is_null:
        # A test holds its level if 0.05, as a truth, lies between 0 and the p-value.
        level = np.where(np.isnan(found.p_value), np.nan, 0.05)
        yield trials("p_value", runs, level, 0, found.p_value, **strata, test=name)


def judge(a, others, truths, curves):
    """Yield the trials of each pair of sweeps. ``runs`` is that of the smaller one."""
    pairs = [(i, (i + step) % len(SIZES)) for i in range(len(SIZES)) for step in (0, 4, 7)]
    runs = np.array([min(SIZES[i], SIZES[j]) for i, j in pairs])[:, None]
    unequal = np.array([SIZES[i] != SIZES[j] for i, j in pairs])[:, None]
    for (kind, b), path in itertools.product(others.items(), PATHS):
        quantity = declaration(name := path.split("/")[1])
        if kind == "longer runs" and not quantity.waits:
            continue
        sides = (
            Estimate(*np.stack([side.estimate(pair[k], path) for pair in pairs], axis=1))
            for k, side in enumerate((a, b))
        )
        found = compare_estimates(quantity, *sides)
        if quantity.waits and kind != "two GAs":
            for row, epoch in np.argwhere(np.isnan(found.p_value) & ~np.isnan(found.ratio_low)):
                waits = [
                    part[:, epoch] if part.ndim > 1 else part
                    for side, sweep in zip((a, b), pairs[row], strict=True)
                    for part in quantity.waits(side.runs[sweep].__getitem__)
                ]
                found.p_value[row, epoch] = log_rank(*waits)
        with np.errstate(all="ignore"):
            truth = truths[0][path] / truths[1][path] if kind == "two GAs" else 1
        yield from _rows(name, runs, truth, found, kind != "two GAs", sides=kind, unequal=unequal)
    for step in (0, 4):
        order = np.roll(np.arange(len(SIZES) - 2), step)
        found = compare_estimates(
            declaration("critical_q"), Estimate(*curves[0]), Estimate(*curves[1][:, order])
        )
        fewer = np.minimum(SIZES[:-2], SIZES[order])
        yield from _rows("critical_q", fewer, 1, found, True, sides="one GA", unequal=step > 0)

"""Limits of sweeps with `[until]`, which stop when their quantity is precise enough.

The rounds are the product's own, with the runs kept in memory.
"""

import numpy as np
import thresholds
from trials import BlockGA, limits_of, log_uniform, pick, simulate, summarise, trials

from epochal.pipeline.analysis.statistics.crossing import first_crossing
from epochal.pipeline.analysis.statistics.intervals import Estimate
from epochal.pipeline.model.question import Candidates, Measured

GROUPS = {"mean_time": "destabilization", "mean_duration": "durations", "level": "fitness"}
GROUPS |= {"expected_evaluations": "optimum", "success_rate": "optimum"}
THRESHOLDS, REPEATS, POOL, MOST_RUNS = 6, 10, 4000, 3000


def answer(model, grid, generations, draw, seed):
    """Run the rounds, taking runs from ``draw(point, count)``. Return the points as they end."""
    question = model.question(Candidates(grid, model.point, lambda _: generations, seed, MOST_RUNS))
    summaries, measured = {}, {}
    while more := question.plan(list(measured.values()), lambda f, jobs: [*map(f, jobs)]).round:
        for values, runs in more:
            key, point = tuple(values.values()), model.point(values)
            summary = summaries.setdefault(key, question.summary(point))
            summary.add(draw(point, runs - (measured[key].runs if key in measured else 0)))
            measured[key] = Measured(values, runs, summary.result())
    return sorted(measured.values(), key=lambda one: one.values["q"])


def _thresholds(rng):
    while np.isnan(truth := (design := thresholds.Design(rng)).threshold()):
        pass
    for _ in range(THRESHOLDS):
        until = {"quantity": "critical_q", "precision": pick(rng, 0.1, 0.2), "epoch": design.epoch}
        model = BlockGA(stop=design.model.stop, horizon=design.horizon, until=until)
        q = truth * np.geomspace(0.05, 20, pick(rng, 100, 400)) * np.exp(rng.uniform(-1, 1))
        grid = {name: [value] for name, value in design.values.items()}
        grid["q"] = [float(f"{value:.6g}") for value in q[q < 0.5]]

        def draw(point, runs, model=model):
            return simulate(model, point, runs, design.generations, rng)

        points = answer(model, grid, design.generations, draw, int(rng.integers(2**62)))
        time = [
            [p.results[thresholds.TIME], *limits_of(p.results, thresholds.TIME)] for p in points
        ]
        time = Estimate(*np.array(time)[..., design.epoch].T)
        found = first_crossing(np.array([p.values["q"] for p in points]), time, design.horizon)
        yield "critical_q", truth, *found.position[1:], until["precision"]


def _others(rng):
    """Runs are drawn with replacement from a pool, whose own value is then the exact truth."""
    N, K = int(rng.integers(3, 7)), int(rng.integers(2, 5))
    values = {"N": N, "K": K, "q": log_uniform(rng, 0.1, 0.8) / (N * K)}
    values |= {"M": round(log_uniform(rng, 10, 60)), "crossover": pick(rng, 0.0, 1.0)}
    plain, generations = BlockGA(), round(log_uniform(rng, 200, 1000))
    pool = simulate(plain, point := plain.point(values), POOL, generations, rng)
    whole = summarise(plain, point, pool)

    def draw(_, runs):
        chosen = rng.integers(POOL, size=runs)
        return {name: part[chosen] for name, part in pool.items()}

    for quantity in GROUPS:
        path = f"{GROUPS[quantity]}/{quantity}"
        truth, high = np.atleast_1d(whole[path], whole[f"{path}_high"])
        if not len(known := np.flatnonzero(high < 1.2 * truth)):
            continue
        epoch = int(rng.choice(known))
        for _ in range(REPEATS):
            until = {"quantity": quantity, "precision": pick(rng, 0.1, 0.25)}
            until["precision"] /= 20 if quantity == "level" else 1
            until |= {} if GROUPS[quantity] == "optimum" else {"epoch": epoch}
            grid = {name: [value] for name, value in values.items()}
            (end,) = answer(BlockGA(until=until), grid, generations, draw, 0)
            limits = np.atleast_1d(*limits_of(end.results, path))
            yield quantity, truth[epoch], *(limit[epoch] for limit in limits), until["precision"]


def measure(rng):
    """Answer one threshold several times, and each other quantity of another setting."""
    return ([*_thresholds(rng), *_others(rng)],)


def judge(answers):
    """Yield the trial of each answer."""
    for quantity, truth, low, high, precision in answers:
        yield trials(f"{quantity}, by [until]", 0, [truth], low, high, precision=f"{precision:g}")

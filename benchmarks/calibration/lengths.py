"""Intervals of the variable-length model, against a sweep of 8,000 runs."""

import numpy as np
from trials import POOL, limits_of, log_uniform, pick, simulate, summarise, sweeps_of, trials

from epochal.errors import InputError
from epochal.pipeline.variable_length.model import VariableLength

TRUTH_RUNS, SAMPLES = 8000, 5
QUANTITIES = (
    *("trajectories/mean_fitness", "trajectories/length_share", "trajectories/proportion"),
    *("convergence/run_distance", "mixing/rate", "bias/bias", "bias/length_diversity"),
)


def draw(rng):
    """Draw a model with two to four initial strings, and a grid point."""

    def string(letters, length):
        return "".join(rng.choice(list(letters), length))

    longest = int(rng.integers(2, 6))
    lengths = [longest, *rng.integers(1, longest + 1, rng.integers(1, 4))]
    strings = sorted({string("01", length) for length in lengths})
    rules = {
        string("01*", rng.integers(1, longest + 1)) + "#": pick(rng, 0, 0.5, 0.9, 1.1, 1.5, 3)
        for _ in range(pick(rng, 0, 0, 1, 2))
    }
    initial = dict(zip(strings, rng.dirichlet([2] * len(strings)).tolist(), strict=True))
    values = {
        "M": round(log_uniform(rng, 5, 500)),
        "p_c": pick(rng, 0.1, 0.5, 1.0),
        "p_m": pick(rng, 0.0, log_uniform(rng, 1e-4, 0.1)),
        "operator": pick(rng, "one-point", "uniform"),
    }
    try:
        model = VariableLength(max_length=longest, initial=initial, fitness=rules)
        return model, model.point(values)
    except (InputError, ValueError):  # no initial string has any fitness
        return draw(rng)


def measure(rng):
    """Simulate one setting."""
    model, point = draw(rng)
    every = round(log_uniform(rng, 3, 25))
    pool, large = (
        simulate(model, point, runs, every * (SAMPLES - 1), rng, SAMPLES)
        for runs in (POOL, TRUTH_RUNS)
    )
    return model, point, every, pool, large


def judge(model, point, every, pool, large):
    """Yield the trials of one setting. A quantity that never varied is no trial."""
    truths = summarise(model, point, large, every)
    sizes, summaries = zip(
        *((size, summarise(model, point, runs, every)) for size, runs in sweeps_of(pool)),
        strict=True,
    )
    first = summarise(model, point, {name: values[:1] for name, values in large.items()}, every)
    strata = {"selection": bool(model.fitness), "mutation": point["p_m"] > 0}
    strata |= {"stop rule": model.stops_early, "M below 50": point["M"] < 50}
    for path in QUANTITIES:
        truth = np.where(np.abs(truths[path] - first[path]) < 1e-9, np.nan, truths[path])
        low, high = np.stack([limits_of(summary, path) for summary in summaries], axis=-1)
        name, truth = path.split("/")[1], truth[..., None]
        rare = {"rare": truth * point["M"] < 1} if name in ("proportion", "length_share") else {}
        yield trials(name, np.array(sizes), truth, low, high, **strata, **rare)

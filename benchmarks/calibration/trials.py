"""Simulate pools of runs, summarise parts of them as the product does, and compare with a truth."""

import numpy as np
import pandas as pd

from epochal.pipeline.block_ga.model import RoyalRoadModel
from epochal.pipeline.epochs.model import EpochModel
from epochal.pipeline.model.runs import blank_traces

SWEEPS = {5: 30, 30: 20, 200: 10}
"""How many disjoint sweeps of each number of runs are cut from a pool."""
POOL = max(runs * count for runs, count in SWEEPS.items())


class BlockGA(RoyalRoadModel):
    """The Royal Road GA without its predictions, which take long and enter no interval."""

    predictions = EpochModel.predictions


def log_uniform(rng, low, high):
    """Draw a number whose logarithm is uniform, to three digits."""
    return float(f"{low * (high / low) ** rng.random():.3g}")


def pick(rng, *options):
    """Draw one of the options."""
    return options[rng.integers(len(options))]


def simulate(model, point, runs, generations, rng, samples=2):
    """Return fresh runs, in the form in which a summary takes them."""
    batch = model.batch(point, model.constants(point), int(rng.integers(2**62)), np.arange(runs))
    traces = blank_traces(model, point, runs, samples)
    batch.advance(generations, traces, record_every=generations // (samples - 1))
    values = {**traces, **batch.results()}
    return {v.name: v.decode(values[v.name]) for v in model.run_variables()} | {
        "last_generation": values["last_generation"].astype(float),
        "generations": np.full(runs, float(generations)),
    }


def summarise(model, point, runs, record_every=1):
    """Return the product's summary of these runs."""
    summary = model.summary(point, record_every)
    summary.add(runs)
    return summary.result()


def sweeps_of(pool):
    """Yield the number of runs, and the runs, of each small sweep."""
    for size, count in SWEEPS.items():
        for first in range(0, size * count, size):
            yield size, {name: values[first : first + size] for name, values in pool.items()}


def limits_of(summary, path):
    """Return a quantity's lower and upper limits."""
    return summary[f"{path}_low"], summary[f"{path}_high"]


def trials(quantity, runs, truth, low, high, **strata):
    """Return a row for each interval whose truth is known. All arguments broadcast.

    ``runs`` is 0 where a sweep has no one number of runs. Each of ``strata`` is a flag or a label.
    """
    columns = {"runs": runs, "truth": truth, "low": low, "high": high, **strata}
    arrays = np.broadcast_arrays(*columns.values())
    known = np.isfinite(arrays[1])
    table = pd.DataFrame({name: array[known] for name, array in zip(columns, arrays, strict=True)})
    return table.assign(quantity=quantity)

"""What cases and a mostly empty grid cost, beside a full grid of as many points."""

import time
import tracemalloc
from pathlib import Path

import numpy as np
from measure import heading, row
from sweeps import TINY, new_store

import epochal
from epochal.pipeline.run import update

RUNS = {"replicates": 10, "generations": 50}


def _cost(sweeps, store):
    """Return the CPU seconds of the last sweep, the MB that opening takes, and the MB on disk."""
    for table in sweeps[:-1]:
        update(table, store, shard=(0, 1))
    started = time.process_time()
    update(sweeps[-1], store)
    seconds = time.process_time() - started
    tracemalloc.start()
    epochal.open(store)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    files = (file for file in Path(store).rglob("*") if file.is_file())
    return np.array([seconds, peak / 1e6, sum(file.stat().st_size for file in files) / 1e6])


def designs(options):
    """Print each design's cost, and its ratio to that of a full grid."""
    update(TINY, new_store(options))
    side, count = (2, 3) if options.toy else (10, 20)
    values = {"K": range(2, 2 + side), "M": range(10, 10 + side), "crossover": range(side)}
    grid = {name: list(v) for name, v in values.items()}
    grid["crossover"] = [step / side for step in grid["crossover"]]
    cases = [
        {"K": K, "M": M, "crossover": crossover}
        for K in grid["K"]
        for M in grid["M"]
        for crossover in grid["crossover"]
    ]
    fixed = {"N": 4, "q": 0.01}
    own = [{"N": 2 + i, "K": 2 + i, "q": 1e-3 * (1 + i), "M": 20 + i} for i in range(count)]
    pairs = {
        f"{len(cases):,} cases": (
            [RUNS | {"grid": fixed, "case": cases}],
            [RUNS | {"grid": fixed | grid | {"q": 0.0101}}],  # so that it finds no pilots made
        ),
        f"{count} sweeps, each with its own N, K, q and M": (
            [RUNS | {"grid": point} for point in own],
            [RUNS | {"grid": own[count // 2] | {"N": point["N"]}} for point in own],
        ),
    }
    title = "Designs, and in brackets their ratio to a full grid of as many points"
    heading(title, "Design", "CPU s, with the report", "MB to open", "MB on disk")
    for name, (design, full) in pairs.items():
        ours, theirs = (_cost(sweeps, new_store(options)) for sweeps in (design, full))
        row(name, *(f"{a:.3g} ({a / b:.2f}×)" for a, b in zip(ours, theirs, strict=True)))

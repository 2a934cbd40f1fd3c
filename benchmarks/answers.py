"""What a sweep with `[until]` saves: its time on one surface, and its work against even grids.

Run it with ``uv run python benchmarks/answers.py``. It prints the tables of docs/benchmarks.md.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import epochal
from epochal.pipeline.run import update
from epochal.pipeline.sweeps.toml import as_toml

SURFACE = {
    "seed": 1,
    "replicates": 100_000,
    "generations": 5000,
    "record_every": 100,
    "stop": ["loss"],
    "grid": {
        "N": 10,
        "K": 6,
        "q": np.geomspace(1e-4, 0.03, 400).tolist(),
        "M": [25, 50, 100, 200, 400, 800],
        "crossover": [0, 0.5, 1],
        "start_epoch": 10,
    },
    "until": {"quantity": "critical_q", "precision": 0.02},
}
PRECISION, EVEN_STEP = 0.05, 1.15


def work(store):
    """Return the individual-generations of a store's runs."""
    lengths = epochal.open(store)["runs/last_generation"] + 1
    return float((lengths * lengths["M"]).sum())


def surface(folder, seed):
    """Print what the whole command takes, with its kernels compiled."""
    (path := Path(folder, f"surface-{seed}.toml")).write_text(as_toml(SURFACE | {"seed": seed}))
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "epochal.workflows.cli", "run", path.name]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after, seconds = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - started
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    found = epochal.open(store := path.with_suffix(".zarr"))["threshold"]
    counts = f"{found['converged'].sum().item()} of 18 | {found['runs'].sum().item():,}"
    print(f"| {seed} | {counts} | {work(store):.2g} | {cpu:.1f} | {seconds:.1f} |", flush=True)


def drawn(folder, number, rng):
    """Print the work of `[until]`, and of the fewest replicates that do on an even grid."""
    N, K, M = int(rng.integers(4, 13)), int(rng.integers(2, 8)), int(rng.integers(30, 80))
    grid = {"N": N, "K": K, "M": [M, 4 * M], "crossover": [0, 1], "start_epoch": N}
    grid["selection"] = str(rng.choice(["proportional", "tournament", "rank"]))
    low, high = 0.02 / (N * K), 2 / (N * K)
    sweep = {"seed": number, "generations": 600, "record_every": 600, "horizon": 200}
    sweep |= {"stop": ["loss"], "replicates": 100_000}
    candidates = {"from": low, "to": high, "count": 400, "scale": "log"}
    until = {"quantity": "critical_q", "precision": PRECISION}
    store, started = Path(folder, f"until-{number}"), time.process_time()
    changes = update(
        sweep | {"grid": grid | {"q": candidates}, "until": until}, store, report=False
    )
    own_seconds = time.process_time() - started
    own = work(store) + sum(row.work for row in changes.question.trials.values())

    count = round(np.log(high / low) / np.log(EVEN_STEP)) + 1
    even, store = sweep | {"grid": grid | {"q": candidates | {"count": count}}}, f"{store}-even"
    for replicates in (round(12 * 2 ** (step / 2)) for step in range(17)):
        tree = epochal.run(even | {"replicates": replicates}, store, report=False)
        found = tree["threshold"].to_dataset().sel(epoch=N)
        ratios = found.critical_q_high / found.critical_q, found.critical_q / found.critical_q_low
        if (is_precise := np.maximum(*ratios) <= 1 + PRECISION).all():
            break
    started = time.process_time()
    update(even | {"replicates": replicates}, f"{store}-again", report=False)
    seconds = time.process_time() - started
    print(
        f"| {N}, {K}, {M} and {4 * M}, {grid['selection']} "
        f"| {changes.next_round.converged}, {is_precise.sum().item()} | {replicates:,} "
        f"| {work(store) / own:.0f} | {seconds / own_seconds:.1f} |",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="of the first surface, and the draw")
    parser.add_argument("--surfaces", type=int, default=3)
    parser.add_argument("--drawn", type=int, default=4)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print("| Seed | Converged | Runs | Individual-generations | CPU seconds | Seconds |")
        print("| --- " * 6 + "|")
        for seed in range(options.seed, options.seed + options.surfaces):
            surface(folder, seed)
        print("\n| N, K, M, selection | Converged of 4: until, grid | Grid's replicates ", end="")
        print("| Grid's work over until's | Grid's CPU time over until's |\n" + "| --- " * 5 + "|")
        rng = np.random.default_rng(options.seed)
        for number in range(options.drawn):
            drawn(folder, number, rng)

"""Whole commands as a user meets them: their time, files and memory, and the dry run's forecast."""

import json
import re
import shutil
import sys
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measure import command, heading, row, wall_seconds
from sweeps import new_store, q_values, sweep

import epochal
from epochal.pipeline.sweeps.toml import as_toml

# A small process starts each command, since a child's peak memory begins at its parent's.
LAUNCHER = """
import json, resource, subprocess, sys, time
began = time.perf_counter()
printed = subprocess.run(sys.argv[1:], check=True, stdout=subprocess.PIPE, text=True).stdout
wall, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([wall, used.ru_utime + used.ru_stime, peak, printed]))
"""
TRIAL = sweep(2, 100, N=4, K=4, q=0.01, M=50)


class Used(NamedTuple):
    seconds: float
    cpu_seconds: float
    memory: float
    printed: str
    files: int = 0
    bytes: int = 0

    def __str__(self):
        files = f", {self.files:,} files" if self.files else ""
        return (
            f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} CPU), {self.memory / 1e6:.0f} MB{files}"
        )


def used_by(*arguments):
    program = (sys.executable, "-m", "epochal.workflows.cli", *arguments)
    # Without Python's own cache of bytecode, half of a start would go to compiling the libraries.
    printed = command(sys.executable, "-c", LAUNCHER, *program, PYTHONDONTWRITEBYTECODE="")
    return Used(*json.loads(printed))


def run(options, table, *flags, store=None):
    file, store = Path(options.folder) / "sweep.toml", store or new_store(options)
    file.write_text(as_toml(table).replace("[q]", "[grid.q]"))  # it writes flat tables only
    used = used_by("run", file, "-o", store, *flags)
    sizes = [path.stat().st_size for path in store.rglob("*") if path.is_file()]
    return used._replace(files=len(sizes), bytes=sum(sizes))


def mixed(replicates, generations=5000):
    return sweep(
        replicates, generations, N=12, K=5, q=[0.001, 0.003], M=[300, 700], crossover=[0, 1]
    )


def tiny(options):
    table = TRIAL if options.toy else mixed(1)
    for name, flags in {"threads": (), "`--workers 2`": ("--workers", 2)}.items():
        if not (options.toy and flags):
            tries = range(1 if options.toy else 2)  # the first may have to compile
            yield (
                f"A tiny sweep, {name}",
                min(run(options, table, *flags) for _ in tries),
            )


def further_points(options):
    """A report draws at most 500 points, so its own cost is in the first step alone."""
    for name, flags in {"": (), ", no report": ("--no-report",)}.items():
        counts = (200, 2000, 20_000)
        used = {n: run(options, sweep(5, 200, M=100, q=q_values(n)), *flags) for n in counts}
        yield f"{counts[0]:,} grid points{name}", used[counts[0]]
        for few, many in pairwise(counts):
            each = 1000 * (used[many].seconds - used[few].seconds) / (many - few)
            ratio = used[many].memory / used[few].memory
            further = f"{each:.1f} ms a further point, {ratio:.2f}× the memory"
            yield f"{many:,} grid points{name}", f"{used[many]}; {further}"


def early_stops(options):
    for limit in (10**4, 10**8):
        table = sweep(5, limit, N=4, K=4, q=0.01, M=100) | {"stop": ["optimum"]}
        store = new_store(options)
        yield f"Runs that stop early, limit {limit:,}", run(options, table, store=store)
        for ending in ("csv", "nc"):
            file = store.with_suffix(f".{ending}")
            used = used_by("export", store, "-o", file, "--group", "traces")
            yield f"Their traces as .{ending}", f"{used}, {file.stat().st_size / 1e3:.0f} kB"


def growth(options):
    grown = {
        "200 values of q": sweep(20, 500, N=4, K=4, M=50, q=q_values(200)),
        "64 runs at M = 1e6": sweep(64, 20, N=4, K=4, q=0.01, M=[50, 10**6]),
    }
    for name, table in grown.items():
        run(options, TRIAL, "--no-report", store=(store := new_store(options)))
        yield f"A trial store, grown to {name}", run(options, table, "--no-report", store=store)
        yield "The same in a new store", run(options, table, "--no-report")


def variable_length(replicates, generations, M=100, max_length=6):
    initial = {"1" * max_length: 0.5, "0": 0.5}
    lengths = {"replicates": replicates, "generations": generations}
    model = {"model": "variable-length", "max_length": max_length, "initial": initial}
    return {**model, **lengths, "grid": {"M": M, "p_c": 0.5, "p_m": 0.001}}


def long_variable_length(options):
    for generations in (30_000, 300_000):
        table = variable_length(2, generations)
        yield f"Variable-length runs of {generations:,} generations", run(options, table)


def large_populations(options):
    for simulator, M, generations in [
        ("bits", 10**7, 50),
        ("counts", 10**7, 20_000),
        ("counts", 10**9, 20_000),
    ]:
        table = sweep(1, generations, q=1e-5, M=M) | {"simulator": simulator}
        run(options, table | {"generations": 1}, "--no-report")  # it may have to compile
        used = run(options, table, "--no-report")
        each = f"{used.seconds / generations * 1e3:.3g} ms a generation"
        yield f"{simulator} at M = {M:.0e}, {generations:,} generations", f"{used}; {each}"


def share_of_ideal(options):
    def on_one_thread(replicates):
        table = mixed(replicates)
        sizes = {"replicates": replicates, "generations": table["generations"]}
        return wall_seconds(partial(epochal.simulate, **table["grid"], **sizes, threads=1))

    on_one_thread(1)
    replicates = round(50 / (on_one_thread(100) / 100))
    for name, flags in {"threads": (), "`--workers 2`": ("--workers", 2)}.items():
        used = run(options, mixed(replicates), *flags, store=(store := new_store(options)))
        shutil.rmtree(store)
        yield (
            f"A sweep worth 25 s on two cores, {name}",
            f"{used}; {25 / used.seconds:.0%} of ideal",
        )


def commands(options):
    heading("Whole commands", "Command", "Time, peak memory of a process, and files")
    cases = (further_points, early_stops, growth, long_variable_length, large_populations)
    for case in (tiny,) if options.toy else (tiny, *cases, share_of_ideal):
        for name, result in case(options):
            row(name, result)


def drawn_sweep(rng):
    """Return a sweep of a few seconds, and its description."""

    def log_uniform(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    kind = str(
        rng.choice(["plain", "crossover", "stop", "tournament", "counts", "variable-length"])
    )
    points, M, work = int(log_uniform(2, 300)), int(log_uniform(20, 20_000)), log_uniform(1e8, 4e9)
    generations = int(min(log_uniform(100, 20_000), max(work / points / M, 50)))
    replicates = int(np.clip(work / points / M / generations, 1, 3000))
    N, K = int(rng.integers(3, 16)), int(rng.integers(2, 7))
    q = q_values(points) | {"from": 0.01 / N / K, "to": 0.5 / N / K}
    table = sweep(replicates, generations, int(rng.choice([1, 1, 10])), N=N, K=K, q=q, M=M)
    if kind == "variable-length":
        points, replicates, generations = 1, max(2, replicates // 4), min(generations, 2000)
        table = variable_length(replicates, generations, M, int(rng.integers(2, 7)))
    elif kind == "stop":
        table |= {"stop": ["optimum"], "generations": (generations := 10 * generations)}
    elif kind == "counts":
        table["simulator"] = "counts"
        table["replicates"] = replicates = int(np.clip(2e5 / points / generations, 1, 3000))
        table["grid"] |= {"N": min(N, 6), "K": min(K, 4), "M": (M := 1000 * M)}
    elif kind != "plain":
        table["grid"] |= {"crossover": 1} if kind == "crossover" else {"selection": kind}
    return table, f"{kind}, M = {M:,}: {points} × {replicates:,} × {generations:,}"


def forecast_of(label, printed):
    """Return the one or two numbers on a line of a dry run, in seconds or bytes."""
    line = re.search(rf"{label}: +(.*?) (on one|at |here)", printed)[1]
    units = {"s": 1, "bytes": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12}
    numbers = []
    for text in line.removeprefix("about ").split(" to "):
        if ":" in text:
            numbers.append(np.polyval([float(part) for part in text.split()[-1].split(":")], 60))
        else:
            numbers.append(float(text.split()[0].replace(",", "")) * units[text.split()[1]])
    return numbers


def forecast(options):
    run(options, TRIAL)  # it may have to compile
    rng, sound = np.random.default_rng(options.seed), []
    columns = ("Dry run, s", "CPU time", "Bytes", "Peak memory")
    heading("What happened over what was forecast", "Points × runs × generations", *columns)
    for _ in range(1 if options.toy else 20):
        table, name = (TRIAL, "toy") if options.toy else drawn_sweep(rng)
        ahead, used = run(options, table, "--dry-run"), run(options, table)
        cells, fits = [], []
        happened = {"CPU time": used.cpu_seconds, "Store": used.bytes, "Memory": used.memory}
        for label, value in happened.items():
            ratios = [value / number for number in forecast_of(label, ahead.printed)[::-1]]
            fits.append(0.5 <= ratios[0] <= 2 if len(ratios) == 1 else ratios[0] <= 1 <= ratios[1])
            cells.append(" to ".join(f"{ratio:.2f}" for ratio in ratios))
        sound.append(all(fits))
        row(name, ahead.seconds, *cells)
    print(
        f"\nAll three are within 2×, or the stated range, in {sum(sound)} of {len(sound)} sweeps."
    )
    if not options.toy:
        large = run(options, sweep(5, 200, M=100, q=q_values(100_000)), "--dry-run")
        print(f"A dry run of 100,000 points takes {large}.")

"""`epochal.simulate` on one thread against its peers, in CPU ns per individual and generation."""

import hashlib
import importlib.util
import itertools
import platform
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measure import HERE, command, cpu_seconds, heading, in_new_process, row

import epochal

PEERS = HERE / "peers"


class Workload(NamedTuple):
    N: int
    K: int
    qL: float
    M: int
    crossover: int = 0
    generations: int = 2000

    def __str__(self):
        return " | ".join(f"{value:,}" for value in self)

    @property
    def q(self):
        return float(f"{self.qL / (self.N * self.K):.12g}")

    def replicates(self, work):
        """About equal time for each workload. ``work`` counts the cheapest individuals."""
        weight = 1 + 5 * self.qL + self.N * self.K / 200 * (1 + 2 * self.crossover)
        return max(1, round(work / weight / (self.M * self.generations)))


FIXED = [
    Workload(10, 6, 0.06, 10),
    Workload(10, 6, 0.06, 50),
    Workload(10, 6, 0.06, 500),
    Workload(10, 6, 0.06, 5000),
    Workload(10, 6, 0.06, 100_000, generations=300),
    Workload(3, 4, 0.001, 10),
    Workload(3, 4, 0.001, 1000),
    Workload(3, 4, 3, 100),
    Workload(20, 3, 0.06, 300),
    Workload(10, 6, 0.45, 500),
    Workload(10, 6, 3, 500),
    Workload(20, 6, 0.1, 300),
    Workload(100, 10, 0.001, 100),
    Workload(100, 10, 0.1, 1000),
    Workload(125, 8, 3, 1000),
    Workload(125, 8, 0.3, 100_000, generations=100),
    Workload(10, 6, 0.06, 10, 1),
    Workload(10, 6, 0.06, 50, 1),
    Workload(10, 6, 0.001, 500, 1),
    Workload(10, 6, 0.06, 500, 1),
    Workload(10, 6, 3, 500, 1),
    Workload(10, 6, 0.06, 100_000, 1, 300),
    Workload(20, 6, 0.1, 300, 1),
    Workload(125, 8, 0.1, 1000, 1),
    Workload(10, 6, 0.06, 10, generations=100),
    Workload(10, 6, 0.06, 500, generations=100),
    Workload(10, 6, 0.06, 10, generations=10**6),
    Workload(10, 6, 0.06, 100, generations=10**6),
    # A few strings with one block, among thousands with none.
    Workload(4, 12, 0.05, 2000, generations=100),
]


def drawn(seed, count):
    rng = np.random.default_rng(seed)

    def between(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    for _ in range(count):
        K, M = int(rng.integers(3, 13)), round(between(10, 100_000))
        N, qL = max(1, round(between(12, 1000) / K)), float(f"{between(0.001, 3):.2g}")
        generations = round(between(100, min(1e6, 3e7 / M)))
        yield Workload(N, K, qL, M, int(rng.integers(2)), generations)


def simulate(w, replicates):
    grid = {"N": w.N, "K": w.K, "q": w.q, "M": w.M, "crossover": w.crossover}
    return epochal.simulate(**grid, generations=w.generations, replicates=replicates, threads=1)


def ours(w, work):
    replicates = w.replicates(work)
    seconds = cpu_seconds(lambda: simulate(w, replicates))
    return 1e9 * seconds / (replicates * w.M * w.generations)


def peer(program, w, replicates):
    numbers = (w.N, w.K, w.q, w.M, w.generations, replicates)
    return float(command(*program, *numbers, *["one-point"][: w.crossover]).split()[-1])


def against_c(workloads, work, target):
    """The best of three rounds each, taken in turns. Returns (C, epochal) for each workload."""
    simulate(Workload(2, 2, 0.1, 2), 1)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "baseline"
        command("cc", "-O3", f"-march={target}", "-o", program, PEERS / "baseline.c", "-lm")
        return [
            np.min(
                [(peer([program], w, w.replicates(work / 2)), ours(w, work)) for _ in range(3)], 0
            ).tolist()
            for w in map(Workload._make, workloads)
        ]


def digest(workloads):
    traces = (simulate(Workload(*w[:3], min(w[3], 999), w[4], 200), 2) for w in workloads)
    return hashlib.sha256(b"".join(t.mean_fitness.values.tobytes() for t in traces)).hexdigest()


def _workloads(options):
    if options.toy:
        return [Workload(3, 4, 0.1, 10, 1, 10)], 100
    return FIXED + list(drawn(options.seed, 12)), 3e8


def _summary(times):
    ratios = [c / own for c, own in times]
    return f"geometric mean {statistics.geometric_mean(ratios):.2f}×, worst {min(ratios):.2f}×"


def kernel(options):
    if not shutil.which("cc"):
        return print("\nSkipped baseline.c: there is no C compiler.")
    workloads, work = _workloads(options)
    columns = (*Workload._fields, "baseline.c", "epochal", "ratio")
    heading(f"Against tuned C (the last 12 are drawn from seed {options.seed})", *columns)
    times = []
    for w in workloads:
        times += against_c([w], work, "native")
        row(w, *times[-1], f"{times[-1][0] / times[-1][1]:.1f}×")
    print(f"\nAll: {_summary(times)}. Drawn: {_summary(times[-12:])}.")


def small(options):
    """Where a generation's fixed work counts most, and the lead is least."""
    if not shutil.which("cc"):
        return print("\nSkipped small populations: there is no C compiler.")
    sizes, work = ((10,), 100) if options.toy else ((1, 5, 10, 17, 33, 50), 3e7)
    heading(
        "Small populations against tuned C",
        "N",
        "K",
        "qL",
        "crossover",
        *(f"M = {M}" for M in sizes),
    )
    settings = itertools.product(((10, 6), (20, 3)), (0.003, 0.025, 0.15), (0, 1))
    for (N, K), qL, crossover in list(settings)[: 1 if options.toy else None]:
        workloads = [Workload(N, K, qL, M, crossover, 10 if options.toy else 1000) for M in sizes]
        times = against_c(workloads, work, "native")
        row(N, K, qL, crossover, *(f"{c / own:.1f}×" for c, own in times))


def avx2(options):
    if not (shutil.which("cc") and platform.machine() in ("x86_64", "AMD64")):
        return print("\nSkipped AVX2: it needs x86-64 and a C compiler.")
    workloads, work = _workloads(options)
    plain = [tuple(w) for w in workloads]
    held = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"}
    times = in_new_process("kernel", "against_c", plain, work, "haswell", **held)
    same = in_new_process("kernel", "digest", plain, **held) == digest(plain)
    print(f"\nBoth held to AVX2: {_summary(times)}. Same numbers bit for bit: {same}.")


def _slim(w):
    values = {"N": w.N, "K": w.K, "Q": w.q, "M": w.M, "G": w.generations, "R": 1, "X": w.crossover}
    defined = [part for name, value in values.items() for part in ("-d", f"{name}={value}")]
    return float(command("slim", "-l", 0, "-s", 1, *defined, PEERS / "royal_road.slim").split()[-1])


def peers(options):
    """Each peer gets the batch size that suits it: many replicates at once for the array ones."""
    workloads = [Workload(10, 6, 0.06, M, x, 200) for M, x in ((50, 0), (500, 0), (500, 1))]
    workloads, work = (_workloads(options)) if options.toy else (workloads, 3e8)
    simulate(workloads[0], 1)
    own = [min(ours(w, work) for _ in range(3)) for w in workloads]
    names = [f"M = {w.M}{', crossover' * w.crossover}" for w in workloads]
    heading("Other tools, as times slower (N = 10, K = 6, q = 0.001)", "Peer", *names)
    for name, individuals in (("numpy", 20_000), ("jax", 20_000), ("deap", 1), ("slim", 1)):
        if not (shutil.which(name) if name == "slim" else importlib.util.find_spec(name)):
            row(name, *["not installed"] * len(workloads))
            continue
        program = [sys.executable, PEERS / f"royal_road_{name}.py"]
        times = [
            _slim(w) if name == "slim" else peer(program, w, max(1, individuals // w.M))
            for w in workloads
        ]
        row(name, *(f"{theirs / mine:,.0f}×" for theirs, mine in zip(times, own, strict=True)))

"""What the pipeline adds to the kernel: time, memory, start-up, and how they grow."""

import itertools
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import psutil
from measure import cpu_seconds, epochal_command, heading, in_new_process, row, wall_seconds

import epochal
from epochal.pipeline.execution.executors import executor
from epochal.pipeline.report.store_report import report
from epochal.pipeline.run import update
from epochal.pipeline.sweeps.toml import as_toml


def sweep(replicates, generations, record_every=1, **grid):
    grid = {"N": 10, "K": 6, "q": 0.001, "M": 500} | grid
    lengths = {"replicates": replicates, "generations": generations, "record_every": record_every}
    return {**lengths, "grid": grid}


def q_values(count):
    return {"from": 1e-4, "to": 1e-2, "count": count, "scale": "log"}


TINY = sweep(4, 100, M=[20, 50])
_numbers = itertools.count()


def new_store(options):
    return Path(options.folder) / f"{next(_numbers)}.zarr"


def _one_thread_seconds(table):
    """A point at a time, so that the traces fit in memory."""
    lengths = {key: value for key, value in table.items() if key != "grid"}
    calls = (table["grid"] | {"M": M} for M in table["grid"]["M"])
    return sum(wall_seconds(partial(epochal.simulate, **c, **lengths, threads=1)) for c in calls)


def efficiency(options):
    tables = {
        "M = 100 to 1,000": sweep(
            600, 5000, q=[0.001, 0.003], M=[100, 300, 1000], crossover=[0, 1]
        ),
        "M = 50 to 100,000": sweep(45, 2000, q=[0.001, 0.003], M=[50, 200, 2000, 100_000]),
        "M = 100 to 1,000, longer runs": sweep(
            600, 15_000, q=[0.001, 0.003], M=[100, 300, 1000], crossover=[0, 1]
        ),
    }
    title = "A sweep on two cores, as a share of twice the one-thread rate"
    heading(title, "Grid", "One thread, s", "Threads", "dask.distributed")
    with executor(workers=2) as cluster:
        for where in ({}, {"client": cluster}):
            update(sweep(64, 100, M=list(range(20, 36))), new_store(options), **where)
        for name, table in ({"toy": TINY} if options.toy else tables).items():
            alone = _one_thread_seconds(table)
            times = [
                wall_seconds(partial(update, table, new_store(options), **where))
                for where in ({}, {"client": cluster})
            ]
            row(name, alone, *(f"{alone / 2 / seconds:.0%}" for seconds in times))


def overhead(options):
    update(TINY, new_store(options))
    title = "100,000 tiny runs (M = 10, 10 generations): CPU ms per run"
    heading(title, "Grid points", "Stored and analysed", "With the report")
    for points in (2,) if options.toy else (10, 100, 1000):
        runs = 10 if options.toy else 100_000
        table = sweep(runs // points, 10, N=4, K=3, M=10, q=q_values(points))
        calls = (partial(update, table, new_store(options), report=r) for r in (False, True))
        row(points, *(1e3 * cpu_seconds(call) / runs for call in calls))


def peak_megabytes(table, store):
    """Sampled, since the system's own peak starts from that of the parent process."""
    process, peak = psutil.Process(), 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(update, table, store)
        while wait([running], timeout=0.005).not_done:
            peak = max(peak, process.memory_info().rss)
        running.result()
    return peak / 1e6


def memory(options):
    base = {"replicates": 200, "generations": 5000, "points": 20}
    base = dict.fromkeys(base, 2) if options.toy else base

    def peak(replicates, generations, points):
        table = sweep(replicates, generations, M=50, q=q_values(points))
        return in_new_process("sweeps", "peak_megabytes", table, str(new_store(options)))

    heading("Peak memory of a sweep", "Ten times the", "MB before", "MB after", "Ratio")
    before = peak(**base)
    for name in list(base)[: 1 if options.toy else None]:
        after = peak(**base | {name: 10 * base[name]})
        row(name, before, after, after / before)


def start_up(options):
    file = Path(options.folder) / "tiny.toml"
    file.write_text(as_toml(TINY))
    demo, done = file if options.toy else "demo", new_store(options)

    def best(arguments):
        rounds = range(1 if options.toy else 3)
        return min(wall_seconds(partial(epochal_command, *arguments())) for _ in rounds)

    heading("Whole commands", "Command", "Seconds")
    epochal_command("run", demo, "-o", done)
    row("`epochal --help`", best(lambda: ["--help"]))
    row("`epochal run demo`, with nothing to do", best(lambda: ["run", demo, "-o", done]))
    warm = best(lambda: ["run", file, "-o", new_store(options)])
    row("a tiny sweep", warm)
    if not options.toy:
        row("`epochal run demo`", best(lambda: ["run", demo, "-o", new_store(options)]))
        mixed = file.with_stem("mixed")
        mixed.write_text(as_toml(sweep(4, 100, M=[20, 50], crossover=[0, 1])))
        sources = {"a tiny sweep": file, "one that needs all three kernels": mixed}
        for name, source in (sources | {"`epochal run demo`": demo}).items():
            with tempfile.TemporaryDirectory() as cache:
                run = partial(epochal_command, "run", source, "-o", new_store(options))
                row(f"{name}, compiling first", wall_seconds(partial(run, NUMBA_CACHE_DIR=cache)))


def scaling(options):
    def times(replicates, points):
        store = new_store(options)
        update(sweep(replicates, 10 if options.toy else 1000, M=50, q=q_values(points)), store)
        # Other settings take this sweep's place in the theory's caches.
        epochal.predict(N=10, K=5, q=q_values(2 if options.toy else 70), M=50).load()
        page = store.with_suffix(".again.html")
        steps = (epochal.analyse, partial(report, location=page), epochal.verify)
        return [wall_seconds(partial(step, store)) for step in steps]

    heading("Seconds at ten times the size", "Store", "Analysis", "Report", "`verify`")
    replicates, points = (2, 2) if options.toy else (300, 70)
    base = times(replicates, points)
    row(f"{points} points × {replicates} runs", *base)
    for name, size in (("runs", (10 * replicates, points)), ("points", (replicates, 10 * points))):
        pairs = zip(times(*size), base, strict=True)
        row(
            f"10 × the {name}", *(f"{after:.3g} ({after / before:.1f}×)" for after, before in pairs)
        )

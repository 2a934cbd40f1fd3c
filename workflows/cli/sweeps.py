"""Define the commands that start from a sweep."""

import os
import shutil
import textwrap
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...errors import InputError
from ...pipeline.paths import file_in, local_path
from ..bundled import bundled_sweeps, description, find_sweep
from .options import Cluster, Imports, Scheduler, Threads, Workers


def run(
    sweep: Annotated[str, Argument(help="A sweep file, or the name of a bundled sweep.")],
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="STORE", help="The store. By default NAME.zarr, here."),
    ] = None,
    imports: Imports = None,
    threads: Threads = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Simulate only part I of N, counted from 0.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what it would take.")] = False,
    no_report: Annotated[bool, Option("--no-report", help="Do not write NAME.html.")] = False,
) -> None:
    """Simulate what is missing, analyse it, and write the report."""
    path = find_sweep(sweep)
    store = f"{path.stem}.zarr" if output is None else output
    if dry_run:
        return _forecast(path, store, shard, threads, report=not no_report)
    from ...pipeline.report.store_report import report_location
    from ...pipeline.run import update

    changes = update(
        path,
        store,
        shard=shard,
        report=not no_report,
        show_progress=True,
        threads=threads,
        workers=workers,
        scheduler=scheduler,
        cluster=cluster,
    )
    if changes.replayed:
        print(f"Replayed {changes.replayed:,} stored runs.")
    for key in changes.repaired:
        print(f"Repaired {key}")
    print(f"Simulated {changes.runs:,} runs." if changes.runs else "No run was missing.")
    if changes.next_round and not changes.next_round.round:
        print(f"Answer: {changes.next_round.sentence()}")
    print(f"Store:  {store}")
    if shard and changes.question:
        print("This was a part of one round. Repeat the shards for the next, or leave out --shard.")
    elif shard:
        print("When all shards are done, run it without --shard for the summaries.")
    elif not no_report:
        print(f"Report: {report_location(store)}")
        _show_findings(report_location(store))


def _show_findings(report: str) -> None:
    from ...pipeline.report.headlines import headlines

    width = min(shutil.get_terminal_size().columns, 100)
    for text in headlines(report):
        print(
            textwrap.fill(
                text, width, initial_indent="  * ", subsequent_indent="    ", break_on_hyphens=False
            )
        )


def _duration(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 60 else str(timedelta(seconds=round(min(seconds, 1e13))))


def _about(estimates: tuple[float, float], text: Callable[[float], str]) -> str:
    low, high = estimates
    return (
        f"{text(low)} to {text(high)}" if high > 2 * low else f"about {text((low * high) ** 0.5)}"
    )


def _forecast(
    path: Path, store: str, shard: str | None, threads: int | None, *, report: bool
) -> None:
    from ...pipeline.execution.executors import available_threads, using_threads
    from ...pipeline.forecast import forecast
    from ...pipeline.planning.memory import size_text, usable_memory

    ahead = forecast(path, store, shard, report=report)
    with using_threads(threads):
        busy = min(available_threads(), ahead.tiles)
    memory = ahead.process_bytes + busy * ahead.bytes_per_thread
    runs = f"{'about ' if ahead.most else ''}{ahead.runs:,} at {ahead.points:,} grid points"
    print(f"Runs:     {runs}; {ahead.runs_left:,} to do")
    print(f"CPU time: {_about(ahead.cpu_seconds, _duration)} on one core like this one")
    if ahead.most:
        most, seconds = ahead.most
        print(f"At most:  {most:,} runs and about {_duration(seconds)}, if nothing converges")
    print(f"Store:    {_about(ahead.stored_bytes, size_text)} at {store}")
    print(
        f"Memory:   about {size_text(memory)} here: {size_text(ahead.process_bytes)} for the "
        f"process, and {size_text(ahead.bytes_per_thread)} for each thread"
    )
    if memory > usable_memory():
        print("Warning:  That is more memory than this machine can spare. Use fewer --threads.")
    for warning in ahead.warnings:
        print(f"Warning:  {warning}")


def list_() -> None:
    """List the bundled sweeps."""
    sweeps = bundled_sweeps()
    for name, path in sweeps.items():
        print(f"{name:{max(map(len, sweeps))}}  {description(path)}")


def init(
    file: Annotated[str, Argument(help="The file to write.")] = "sweep.toml",
    example: Annotated[
        str, Option("--from", metavar="NAME", help="The bundled sweep to start from.")
    ] = "demo",
) -> None:
    """Write a sweep file to edit."""
    content = local_path(find_sweep(example)).read_bytes()
    file = file_in(file, "sweep.toml")
    path = local_path(file if Path(file).suffix else f"{file}.toml")
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Name another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as new:
        new.write(content)
    shown = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    quoted = f'"{shown}"' if " " in shown else shown
    print(f"Wrote {shown}. Edit it, then: epochal run {quoted} --dry-run")

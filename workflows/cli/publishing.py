"""Define the commands that take results elsewhere, and keep them current."""

from functools import partial
from typing import Annotated, Any

from typer import Argument, Exit, Option

from .options import Cluster, Imports, Scheduler, Store, Threads, Workers, assignments

Folder = Annotated[str | None, Argument(help="The folder of sweep files.", show_default=False)]
Out = Annotated[
    str, Option("--output", "-o", metavar="OUT", help="The folder or s3:// URL for the results.")
]
Bundled = Annotated[
    list[str] | None, Option(metavar="NAME", help="Include a bundled sweep, or all. Repeatable.")
]
Paper = Annotated[
    list[str] | None, Option(metavar="NAME", help="Include a paper, or all. Repeatable.")
]
Check = Annotated[
    bool,
    Option(
        "--check", help="Change nothing: replay runs, recompute summaries, exit 1 if any differ."
    ),
]


def export(
    store: Store,
    output: Annotated[
        str,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Ends in .csv, .parquet, .nc (NetCDF) or .zip (IOHprofiler).",
        ),
    ],
    selection: Annotated[
        list[str] | None,
        Argument(metavar="[NAME=VALUES]...", help="A selection, as M=500 q=0.001,0.002 epoch=3:6."),
    ] = None,
    group: Annotated[
        str | None, Option(metavar="NAME", help="By default epochs, runs or the variable's.")
    ] = None,
    variable: Annotated[
        list[str] | None, Option(metavar="NAME", help="Write only this variable. Repeatable.")
    ] = None,
    over: Annotated[
        str | None, Option(metavar="DIM", help="Write the variables over this dimension, as bin.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE if it exists.")] = False,
) -> None:
    """Write a group as CSV, Parquet or NetCDF, or the runs for IOHanalyzer."""
    from ...pipeline.export import export

    select = assignments(selection)
    written = export(
        store,
        output,
        group,
        select=select,
        variables=[name for names in variable or () for name in names.split(",")],
        over=over,
        overwrite=overwrite,
    )
    print(f"Wrote {written.content} to {output}", *written.notes, sep="\n")


def regenerate(
    output: Out,
    folder: Folder = None,
    bundled: Bundled = None,
    paper: Paper = None,
    check: Check = False,
    sample: Annotated[
        int, Option(metavar="N", help="How many runs of each store --check replays.")
    ] = 20,
    quiet: Annotated[bool, Option("--quiet", help="Print only changes and failures.")] = False,
    skip_if_busy: Annotated[
        bool, Option("--skip-if-busy", help="Do not wait for another regeneration of OUT.")
    ] = False,
    imports: Imports = None,
    threads: Threads = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
) -> None:
    """Bring a folder of sweeps up to date, and say which numbers moved."""
    from ..regenerate.lease import BusyError

    options: dict[str, Any] = {"threads": threads, "workers": workers}
    options |= {"scheduler": scheduler, "cluster": cluster}
    options |= {"bundled": bundled or (), "papers": paper or (), "wait": not skip_if_busy}
    options |= {"quiet": quiet, "say": partial(print, flush=True)}
    try:
        if check:
            from ..regenerate.check import check as differences

            failed = list(differences(folder, output, sample=sample, **options))
        else:
            from ..regenerate.refresh import regenerate

            failed = regenerate(folder, output, **options).failed
            if not quiet:
                print(f"Index: {output.rstrip('/')}/index.html")
    except BusyError as busy:
        if not quiet:
            print(f"{busy} Skipped.")
        return
    if failed:
        raise Exit(1)


def schedule(
    kind: Annotated[
        str, Argument(help="cron, systemd-service, systemd-timer, scrontab or github.")
    ],
    output: Out,
    folder: Folder = None,
    at: Annotated[str, Option(metavar="HH:MM", help="The time of day.")] = "03:17",
    bundled: Bundled = None,
    paper: Paper = None,
    check: Check = False,
    imports: Imports = None,
    threads: Threads = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
) -> None:
    """Print a schedule that calls `regenerate` every day, without installing it."""
    from ...pipeline.execution.executors import chosen_place
    from ..regenerate.items import gather
    from ..schedules import schedule

    # A mistake should show now, and not at night.
    chosen_place(threads=threads, workers=workers, scheduler=scheduler, cluster=cluster)
    gather(folder, bundled or (), paper or (), cluster)
    given = [("bundled", name) for name in bundled or ()] + [("paper", p) for p in paper or ()]
    pairs = [*given, ("threads", threads), ("workers", workers), ("scheduler", scheduler)]
    options = [f"--{name}={value}" for name, value in pairs if value is not None]
    options += ["--check"] * check
    cluster_file, files = str(cluster) if cluster else None, list(map(str, imports or ()))
    print(
        schedule(kind, folder, output, at=at, cluster=cluster_file, imports=files, options=options)
    )

"""Find and run the sweeps that come with epochal."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..pipeline.paths import local_path

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

    from ..pipeline.store.files import Location
    from ..pipeline.sweeps.sweep import SweepSource


def bundled_sweeps() -> dict[str, Path]:
    """Return the file of each bundled sweep, by its name."""
    paths = (Path(__file__).parent / "sweeps").glob("*.toml")
    return dict(sorted((path.stem, path) for path in paths))


def description(sweep: Path) -> str:
    """Return the comment on a sweep file's first line."""
    return sweep.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")


def find_sweep(name: str) -> Path:
    """Return the file of that name, or else the bundled sweep."""
    path, bundled = local_path(name), bundled_sweeps()
    if path.is_file():
        return Path(name)  # as typed, for messages
    if name.lower() in bundled:
        return bundled[name.lower()]
    guess = f" Did you mean {name}.toml?" if Path(f"{path}.toml").is_file() else ""
    raise InputError(
        f"{name} is neither a sweep file nor a bundled sweep.{guess} `epochal list` shows those."
    )


def run(
    sweep: "SweepSource",
    store: "Location",
    client: "Client | None" = None,
    *,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: str | PathLike[str] | None = None,
    shard: tuple[int, int] | str | None = None,
    report: bool = True,
    show_progress: bool = False,
) -> "xr.DataTree":
    """Simulate what a store lacks, analyse it, and write the report beside it.

    Running it again is always safe: it finishes what is missing and repairs what is damaged.

    Parameters
    ----------
    sweep
        A sweep file, its content as a dictionary, or the name of a bundled sweep. The seed, the
        replicates and the grid are all set there.
    store
        A folder or an ``s3://`` URL, usually named NAME.zarr.
    client
        A dask.distributed client to run on, in place of this machine's threads.
    threads
        The number of threads; by default one for each core that the job was given.
    workers
        Run on this many local processes.
    scheduler
        Run on the Dask cluster whose scheduler has this address.
    cluster
        Run on the job queue that this file describes.
    shard
        ``(i, n)`` simulates only the ith of n parts, and neither analyses nor reports.
    report
        Whether to write the report, NAME.html.
    show_progress
        Whether to show the progress of the runs.

    Returns
    -------
    xarray.DataTree
        The store, as from `epochal.open`.
    """
    from ..pipeline.run import update
    from ..pipeline.store import view

    update(
        find_sweep(sweep) if isinstance(sweep, str) else sweep,
        store,
        client=client,
        threads=threads,
        workers=workers,
        scheduler=scheduler,
        cluster=cluster,
        shard=shard,
        report=report,
        show_progress=show_progress,
    )
    return view.open(store)

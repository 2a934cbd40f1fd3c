"""Define the commands that look at a store."""

import inspect
import re
from typing import Annotated, Any

from typer import Argument, Exit, Option

from ...errors import InputError
from .options import Imports, Store, Threads, assignments

_MOST_VALUES = 6


def status(store: Store) -> None:
    """Say how many of a store's runs are finished."""
    from ...pipeline.spelling import format_value
    from ...pipeline.store import summaries
    from ...pipeline.store.ledger import Ledger
    from ...pipeline.store.status import Status

    ledger = Ledger.at(store)
    sweep = ledger.sweep
    dims = {"case": sweep.get("case")} | sweep["grid"]
    grid = " × ".join(f"{len(v)} {name}" for name, v in dims.items() if isinstance(v, list))
    budget = "evaluations" if "evaluations" in sweep else "generations"
    amount = sweep[budget] if isinstance(sweep[budget], str) else f"{sweep[budget]:,}"
    print(f"Model: {sweep['model']}. Grid: {grid}. {budget.title()}: {amount}.")
    for axis in ledger.schema.axes:
        values = list(map(format_value, sorted({point[axis] for point in ledger.points})))
        shown = [*values[:2], "...", values[-1]] if len(values) > _MOST_VALUES else values
        print(f"  {axis}: {', '.join(shown)}")
    print(Status.of(ledger).sentence())
    groups = summaries.listed(ledger).groups
    print(f"Summaries: {', '.join(groups) or 'none yet; `epochal run` writes them at its end'}")
    for notice in ledger.outdated.values():
        print(notice)


def verify(store: Store, threads: Threads = None) -> None:
    """Check every finished chunk, and exit 1 on damage."""
    from ...pipeline.analysis.verify import verify
    from ...pipeline.store.ledger import Ledger
    from ...pipeline.store.status import Status

    if damaged := verify(store, threads=threads):
        print(*(f"Damaged: {key}" for key in damaged), sep="\n")
        print("`epochal run` on the store's sweep repairs it.")
        raise Exit(1)
    print(f"No damage. {Status.of(Ledger.at(store)).sentence()}")


def report(
    store: Store,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Or a folder. By default beside the store."),
    ] = None,
    imports: Imports = None,
    threads: Threads = None,
) -> None:
    """Write the report, from the runs finished so far."""
    from ...pipeline.report.store_report import report

    print(f"Report: {report(store, output, threads=threads)}")


def replay(
    store: Store,
    point: Annotated[
        list[str] | None,
        Argument(metavar="[NAME=VALUE]...", help="The grid point, as M=500 q=0.001."),
    ] = None,
    replicate: Annotated[
        int | None, Option(metavar="N", help="Which run of that point. By default 0.")
    ] = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Save the run as .nc, .csv or .parquet."),
    ] = None,
    population: Annotated[
        bool, Option("--population", help="Also save the blocks' frequencies and the diversity.")
    ] = False,
    genomes: Annotated[
        list[int] | None,
        Option(metavar="GENERATION", help="Also save this generation's strings. Repeatable."),
    ] = None,
    imports: Imports = None,
) -> None:
    """Run one stored run again, and check it against the store."""
    from ...pipeline.export import replayed
    from ...pipeline.simulation.replay import replay

    if output is not None:
        replayed.check_file(output)
    if (population or genomes) and not (output or "").lower().endswith(".nc"):
        raise InputError("the population is saved as NetCDF. Name a file with -o FILE.nc.")
    texts = [re.sub("(?i)^replicate=", "replicate=", text) for text in point or ()]
    texts += [] if replicate is None else [f"replicate={replicate}"]
    values: dict[str, Any] = assignments(texts)
    for name in values.keys() & inspect.signature(replay).parameters.keys() - {"replicate"}:
        raise InputError(f"{name} is no parameter of the grid.")
    run = replay(store, population=population, genomes=genomes or None, **values)
    number, generations = run["replicate"].item(), run.sizes["generation"]
    print(f"Replicate {number} matches the store, over {generations:,} generations.")
    if output is not None:
        print(f"Saved {', '.join(replayed.save(run, output))} to {output}")

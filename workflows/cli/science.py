"""Define the commands that need no sweep of the user's."""

from typing import Annotated

from typer import Argument, Option

from ...pipeline.spelling import TypedText
from ..papers import PAPERS
from .options import Cluster, Scheduler, Threads, Workers


def theory(
    N: Annotated[str, Option("--N", "-N", metavar="N", help="Blocks.")] = "10",
    K: Annotated[str, Option("--K", "-K", metavar="K", help="Bits per block.")] = "6",
    q: Annotated[str, Option("--q", "-q", metavar="Q", help="Mutation per bit.")] = "0.001",
    M: Annotated[str, Option("--M", "-M", metavar="M", help="Population size.")] = "500",
    crossover: Annotated[str, Option(metavar="C", help="Chance that a pair is crossed.")] = "0",
) -> None:
    """Print the predictions for each epoch, with no simulation."""
    from ...pipeline.block_ga.predict.table import theory_table

    print(theory_table(*(TypedText(text).as_number() for text in (N, K, q, M, crossover))))


def paper(
    name: Annotated[str, Argument(help=" or ".join(PAPERS) + ".")],
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FOLDER", help="By default NAME-paper, here."),
    ] = None,
    threads: Threads = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
) -> None:
    """Reproduce a paper's figures, tables and claims on one page."""
    from ..papers.publish import publish

    where = {"threads": threads, "workers": workers, "scheduler": scheduler, "cluster": cluster}
    print(f"Page: {publish(name, output, show_progress=True, say=print, **where)}")

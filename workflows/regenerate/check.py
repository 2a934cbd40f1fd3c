"""Compare stored results with what the installed code and libraries compute, writing nothing."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from os import PathLike
from typing import Any

from ...errors import EpochalError
from ...pipeline.analysis.summarise import summarise
from ...pipeline.analysis.verify import verify
from ...pipeline.axes import Axis
from ...pipeline.execution.executors import Executor, executor
from ...pipeline.model import Point
from ...pipeline.planning.admission import is_last_sweep
from ...pipeline.simulation.replay import replay, sampled_runs
from ...pipeline.store import summaries
from ...pipeline.store.files import Files, Location, files_at
from ...pipeline.store.ledger import Ledger
from ...pipeline.store.status import Status
from ...pipeline.sweeps.sweep import parse_model
from .changes import compare
from .index import change_text
from .items import Item, gather
from .lease import wait_until_free

_SAMPLE = Axis("sample", "number of runs to replay from each store", int, 1, 10**6)


def check(
    folder: str | PathLike[str] | None,
    output: Location,
    *,
    bundled: Sequence[str] = (),
    papers: Sequence[str] = (),
    sample: int = 20,
    wait: bool = True,
    quiet: bool = True,
    say: Callable[[str], None] = lambda line: None,
    **where: Any,
) -> dict[str, list[str]]:
    """Replay ``sample`` runs of each store, recompute its summaries, and read all its checksums.

    Takes the arguments of `refresh.regenerate`. Returns the differences, by the name of each sweep
    or paper that has any. A store that is missing or behind its sweep file counts as one.
    """
    items, out = gather(folder, bundled, papers, where.get("cluster")), files_at(output)
    sample, found = _SAMPLE.value(sample), {}
    wait_until_free(out, wait=wait, say=say)
    with executor(**where) as workers:
        for item in items:
            lines: list[str] = []
            try:
                lines += _item_differences(item, out, sample, workers)
            except Exception as error:
                kind = "" if isinstance(error, EpochalError) else f"{type(error).__name__}: "
                lines.append(f"{kind}{error}")
            if lines:
                found[item.name] = lines
                say("\n  ".join([f"{item.name} differs:", *lines]))
            elif not quiet:
                say(f"{item.name}: no difference")
    return found


def _item_differences(item: Item, out: Files, sample: int, workers: Executor) -> Iterator[str]:
    if out.read(item.page) is None:
        yield f"{item.page} is missing."
    for store, sweep in item.sweeps().items():
        ledger, prefix = Ledger.at(f"{out.location}/{store}"), f"{store}: " if item.paper else ""
        if not is_last_sweep(ledger, sweep):
            yield f"{prefix}The sweep file has changed since the store was last brought up to date."
        yield from (prefix + line for line in _store_differences(ledger, sample, workers))


def _store_differences(ledger: Ledger, sample: int, workers: Executor) -> Iterator[str]:
    if damaged := verify(ledger.files.location):
        yield f"{len(damaged):,} files are missing or corrupt, first {damaged[0]}."
        return
    failures = workers.map(partial(_replay, ledger.files.location), sampled_runs(ledger, sample))
    yield from dict.fromkeys(filter(None, failures))
    if stored := summaries.read(ledger):
        recomputed = summarise(ledger, parse_model(ledger.sweep), workers)
        yield from map(change_text, compare(stored, recomputed))
    else:
        yield f"There are no summaries. {Status.of(ledger).sentence()}"


def _replay(store: str, run: tuple[Point, int]) -> str | None:
    try:
        replay(store, run[1], **run[0])
    except EpochalError as error:
        return str(error)
    return None

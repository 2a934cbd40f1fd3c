"""Bring every item up to date, and record what that changed."""

import re
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import cache
from os import PathLike
from typing import Any
from zipfile import BadZipFile

from ...errors import EpochalError
from ...pipeline.execution.executors import Executor, chosen_place, executor
from ...pipeline.planning.admission import check_sweep, is_last_sweep
from ...pipeline.report.store_report import write_page
from ...pipeline.run import update
from ...pipeline.store import summaries
from ...pipeline.store.arrays import digest
from ...pipeline.store.files import Files, Location, files_at
from ...pipeline.store.ledger import Ledger
from ...pipeline.store.status import Status
from ...pipeline.sweeps.sweep import Sweep
from ...pipeline.versions import code_version, versions
from .. import keeping
from ..papers.publish import PaperFolder
from . import lease
from .changes import compare, pack, unpack
from .index import index_page, news
from .items import INDEX, Item, gather
from .manifest import MANIFEST, Entry, Manifest, ReportedStore, StoreChange, next_manifest

_COPIES = f"{lease.STATE}/summaries"


def regenerate(
    folder: str | PathLike[str] | None,
    output: Location,
    *,
    bundled: Sequence[str] = (),
    papers: Sequence[str] = (),
    wait: bool = True,
    quiet: bool = True,
    say: Callable[[str], None] = lambda line: None,
    **where: Any,
) -> Manifest:
    """Do what is stale for each sweep file in a folder, and write an index and a manifest.

    A sweep that fails is recorded in the result, and the others go on.

    Parameters
    ----------
    output
        A folder or an ``s3://`` URL.
    bundled, papers
        The names of bundled sweeps and papers to include, or "all".
    wait
        Whether to wait for another regeneration of ``output``, or to raise `lease.BusyError`.
    say, quiet
        ``say`` gets lines of text as the work goes on: with ``quiet``, only moved numbers,
        repairs, kept stores and failures, and there is no progress bar.
    where
        Where to run, as for `epochal.run`.
    """
    chosen_place(**where)
    items, out = gather(folder, bundled, papers, where.get("cluster")), files_at(output)
    next_manifest(out, [])  # refuse someone else's folder before the lease is written there
    with lease.held(out, wait=wait, say=say) as check_lease, ExitStack() as stack:
        # A cluster starts when it is first needed, and then serves all that follows.
        workers = cache(lambda: stack.enter_context(executor(**where)))
        manifest = next_manifest(out, [item.name for item in items])
        keeping.finish_move(out)
        for item in items:
            check_lease()
            entry = manifest.entries[item.name]
            try:
                _refresh(item, entry, out, workers, show_progress=not quiet)
            except (EpochalError, OSError) as error:
                entry.status, entry.error = "failed", str(error)
            except Exception as error:
                entry.status, entry.error = "failed", f"{type(error).__name__}: {error}"
                entry.traceback = traceback.format_exc()
            if entry.status != "unchanged":
                check_lease()
                _save(manifest, out)
            for line in news(item.name, entry, quiet=quiet):
                say(line)
        check_lease()
        manifest.finished = datetime.now(UTC)
        _save(manifest, out)
    return manifest


def _refresh(
    item: Item, entry: Entry, out: Files, workers: Callable[[], Executor], *, show_progress: bool
) -> None:
    """Bring one item up to date, and fill in its entry."""
    sweeps, note = item.sweeps(), entry.notes.append
    for store in sorted(sweeps.keys() - entry.stores.keys()):
        with suppress(EpochalError):  # a store that was run by hand has numbers to compare with
            _record(store, entry, out, resummarised=False)
    if item.paper:
        paper = PaperFolder(item.paper, f"{out.location}/{item.name}", note)
        if did_work := paper.is_stale():
            entry.runs_simulated = paper.update(workers(), show_progress=show_progress)
    else:
        [(store, sweep)] = sweeps.items()
        keeping.make_room(out, store, sweep, note)
        location = f"{out.location}/{store}"
        # Looking for damage is not worth a place in a job queue.
        is_stale = _is_stale(location, sweep)
        client = workers() if is_stale else None
        done = update(sweep, location, client=client, show_progress=show_progress and is_stale)
        entry.runs_simulated = done.runs
        if done.replayed:
            note(f"Replayed {done.replayed:,} runs, to record what analyses now need.")
        if done.repaired:
            note(f"Repaired {len(done.repaired):,} damaged files.")
        did_work = bool(done.runs or done.summaries or done.report or entry.notes)
    entry.page = item.page
    for store in sweeps:
        did_work |= _record(store, entry, out, resummarised=did_work)
    entry.status = "updated" if did_work else "unchanged"


def _is_stale(store: str, sweep: Sweep) -> bool:
    """Return whether a store lacks the summaries that are written when this sweep is finished."""
    ledger = check_sweep(files_at(store), sweep)
    return not (ledger.requests and is_last_sweep(ledger, sweep) and summaries.up_to_date(ledger))


def _record(store: str, entry: Entry, out: Files, *, resummarised: bool) -> bool:
    """Compare a store's summaries with those last reported. Return whether its state is new.

    The last ones are a copy of our own, since a sweep that is interrupted, or run by hand, has
    withdrawn or replaced those in the store.
    """
    ledger, old = Ledger.at(f"{out.location}/{store}"), entry.stores.get(store)
    reported = old and (old.fingerprint, old.versions["epochal"])
    if reported == (ledger.fingerprint, code_version()) and not resummarised:
        return False
    if not (groups := summaries.read(ledger)):
        return False
    new = ReportedStore(
        runs=int(Status.of(ledger).stored_by_point.sum()),
        seed=ledger.layout.seed,
        fingerprint=ledger.fingerprint,
        versions=versions() | {"epochal": next(iter(groups.values())).attrs["epochal"]},
        last_change=old.last_change if old else None,
    )
    try:
        before = unpack(out.read(_copy_key(store, old)) or b"") if old else {}
    except (EOFError, BadZipFile, ValueError):
        entry.notes.append(f"The earlier summaries of {store} are lost, so none is compared.")
        before = {}
    if old and before and (changes := compare(before, groups)):
        causes = _causes(old, new)
        new.last_change = StoreChange(time=datetime.now(UTC), causes=causes, changes=changes)
        entry.changed.append(store)
    out.write({_copy_key(store, new): pack(groups)})
    entry.stores[store] = new
    return True


def _copy_key(store: str, state: ReportedStore) -> str:
    """Name a copy of summaries by its state, so that it and the manifest change in one step."""
    return f"{_COPIES}/{digest(f'{store} {state.fingerprint} {state.versions}'.encode())}.npz"


def _causes(old: ReportedStore, new: ReportedStore) -> list[str]:
    before, after = ({"seed": s.seed, "runs": s.runs, **s.versions} for s in (old, new))
    causes = ["the sweep or its runs changed"] if old.fingerprint != new.fingerprint else []
    changed = (name for name in after if name in before and before[name] != after[name])
    return causes + [f"{name} {before[name]} -> {after[name]}" for name in changed]


def _save(manifest: Manifest, out: Files) -> None:
    """Write the manifest and the index, and delete the copies of summaries that are outdated."""
    files = {MANIFEST: manifest.model_dump_json(indent=1).encode() + b"\n"}
    if any(entry.status in ("updated", "failed") for entry in manifest.entries.values()):
        files[f"history/{manifest.started:%Y-%m-%dT%H%M%S.%fZ}.json"] = files[MANIFEST]
    out.write(files)
    write_page(index_page(manifest), f"{out.location}/{INDEX}")
    stores = (pair for entry in manifest.entries.values() for pair in entry.stores.items())
    copies = {key for key in out.keys(_COPIES) if re.search(r"/[0-9a-f]{16}\.npz$", key)}
    out.delete(copies - {_copy_key(*pair) for pair in stores})

"""Put the manifest in words: the index page, and the lines that a schedule mails."""

import math
from collections.abc import Iterator

from ...pipeline.report.page import Cell, Finding, Link, Page, Section, Table
from ...pipeline.spelling import point_text
from .changes import MovedValue, VariableChange
from .manifest import MANIFEST, OVERVIEW, Entry, Manifest, StoreChange

_MOST_LINES, _MOST_ROWS = 5, 20
_TIME = "%Y-%m-%d %H:%M UTC"


def _from_to(move: MovedValue) -> str:
    """Write a move in ASCII, since a schedule's mail or log may take nothing else."""
    texts = ((f"{move.before:.{digits}g}", f"{move.after:.{digits}g}") for digits in range(4, 18))
    text = " -> ".join(next(pair for pair in texts if pair[0] != pair[1]))
    if move.before and math.isfinite(share := (move.after - move.before) / abs(move.before)):
        text += f" ({100 * share:+.3g}%)"
    return text


def change_text(change: VariableChange) -> str:
    """Describe the change of one variable in a line."""
    counts = {
        f"of {change.compared:,} moved": change.moved,
        "outside the earlier 95% interval": change.outside_interval,
        "added": change.added,
        "removed": change.removed,
    }
    text = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
    if change.largest:
        place = f" at {point_text(change.largest.at)}" if change.largest.at else ""
        text += f"; most{place}: {_from_to(change.largest)}"
    return f"{change.variable}: {text}"


def _headline(store: str, last: StoreChange) -> str:
    moved, added, removed = (
        sum(getattr(change, kind) for change in last.changes)
        for kind in ("moved", "added", "removed")
    )
    values = "value" if moved == 1 else "values"
    text = f"{store}: {moved:,} {values} moved, {added:,} added and {removed:,} removed"
    return f"{text} ({'; '.join(last.causes)})." if last.causes else f"{text}."


def _findings(name: str, entry: Entry) -> Iterator[Finding]:
    if entry.error:
        yield Finding(f"{name} failed: {entry.error}", "bad")
    for note in entry.notes:
        yield Finding(f"{name}: {note}", "warning")
    for store in entry.changed:
        if last := entry.stores[store].last_change:
            lines = [change_text(c) for c in last.changes if c.moved or c.removed]
            yield Finding(
                _headline(store, last), "warning" if lines else "info", lines[:_MOST_LINES]
            )


def news(name: str, entry: Entry, *, quiet: bool) -> Iterator[str]:
    """Yield the lines to print for a sweep or a paper."""
    if not quiet and not entry.error:
        runs = f", {entry.runs_simulated:,} runs simulated" if entry.runs_simulated else ""
        yield f"{name}: {entry.status}{runs}"
    for finding in _findings(name, entry):
        yield finding.text
        yield from (f"  {detail}" for detail in finding.details)


def _changes_table(store: str, last: StoreChange) -> Table:
    rows = [change_text(change).split(": ", 1) for change in last.changes]
    more = f" {MANIFEST} has all {len(rows)} variables." if len(rows) > _MOST_ROWS else ""
    title, caption = f"{store}, {last.time:{_TIME}}", _headline(store, last) + more
    return Table(["Variable", "Values"], rows[:_MOST_ROWS], title=title, caption=caption)


def index_page(manifest: Manifest) -> Page:
    """Return the page of failures, changed numbers and links."""
    entries = manifest.entries
    findings = [finding for pair in entries.items() for finding in _findings(*pair)]
    findings.sort(key=lambda finding: finding.tone != "bad")
    if not manifest.finished:
        findings.insert(0, Finding("This regeneration is under way, or was cut off.", "warning"))
    if not findings:
        updated = ", ".join(name for name, entry in entries.items() if entry.status == "updated")
        done = f"Brought up to date: {updated}." if updated else "All was up to date."
        findings.append(Finding(f"{done} No number moved this time.", "good"))
    rows, changes = list[list[Cell]](), dict[str, StoreChange]()
    for name, entry in entries.items():
        last = {store: s.last_change for store, s in entry.stores.items() if s.last_change}
        changes |= last
        link = Link(name, entry.page) if entry.page else name
        state = entry.status + (" (the page is older)" if entry.error and entry.page else "")
        stored = sum(store.runs for store in entry.stores.values())
        time = max((f"{change.time:{_TIME}}" for change in last.values()), default=None)
        rows.append([link, state, entry.runs_simulated, stored, time])
    overview = Table(["Page", "State", "Runs simulated", "Runs stored", "Last change"], rows)
    sections = [Section(OVERVIEW, [overview, Link(MANIFEST, MANIFEST)])]
    newest_first = sorted(changes.items(), key=lambda pair: pair[1].time, reverse=True)
    if tables := [_changes_table(store, last) for store, last in newest_first]:
        sections.append(Section("The last change of each store", tables))
    return Page(
        "Results",
        summary=f"Regenerated on {manifest.finished or manifest.started:{_TIME}}.",
        findings=findings,
        sections=sections,
        versions=manifest.versions,
    )

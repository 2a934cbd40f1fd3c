"""A store's report: the model's findings and charts, under a heading of the pipeline's."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...errors import InputError
from ..execution.executors import using_threads
from ..model import Model
from ..model.analysed import analyses_of, skipped_analyses
from ..model.sources import is_built_in
from ..paths import file_in
from ..spelling import format_value, point_text
from ..store import summaries
from ..store.arrays import digest
from ..store.fence import Fence
from ..store.files import Location, files_at, split
from ..store.ledger import Ledger
from ..store.recipe import recipe, stored_design
from ..store.status import Status
from ..sweeps.sweep import parse_model
from ..sweeps.toml import as_toml
from ..versions import code_version, versions
from .methods import Account
from .page import BESIDE_THE_PAGE, Element, Finding, Page, Remark, Section, Table, Text

if TYPE_CHECKING:
    from ..analysis.summarise import Groups

MAX_REPORTED_POINTS = 500
MAX_LISTED_CASES = 40
_NOT_RUN = Remark("not run yet", "This grid point has not run yet.")
_LEFT_OUT = Remark(
    "not on this page",
    f"This grid point has finished runs, but a page holds only {MAX_REPORTED_POINTS} points. The "
    "functions of epochal.plot draw any other.",
)


def report_location(store: Location) -> str:
    """Return where a store's report goes by default: NAME.html, beside NAME.zarr."""
    path = str(store).rstrip("/\\")
    return (files_at(path).location if path.endswith(".") else path).removesuffix(".zarr") + ".html"


def _title(ledger: Ledger) -> str:
    return split(ledger.files.location)[1].removesuffix(".zarr")


def _stamp(ledger: Ledger, location: Location | None) -> str:
    return digest(f"{ledger.fingerprint} {code_version()} {_path(ledger, location)}".encode())


def _path(ledger: Ledger, location: Location | None) -> str:
    """Return the code by which a page refers to its store. By default the two lie side by side."""
    folder, name = split(ledger.files.location)
    if location is None or split(location)[0].location == folder.location:
        return f"folder + {json.dumps(f'/{name}', ensure_ascii=False)}"
    return json.dumps(ledger.files.location, ensure_ascii=False)


def _preamble(path: str, model: Model, *, has_summaries: bool) -> str:
    """Return the code that gives ``tree``, with the summaries that the page shows."""
    lines = [BESIDE_THE_PAGE if path.startswith("folder") else "import epochal\n"]
    if not is_built_in(model):
        lines.append(f"# Import the file that defines {type(model).__name__} here.")
    lines.append(f"tree = epochal.open({path})")
    if not has_summaries:
        lines.append(f"tree.update(epochal.analyse({path}).children)  # the runs so far")
    return "\n".join(lines)


def _design(ledger: Ledger) -> list[Section]:
    """Return a section that says what the cases and the formulas are, if there are any."""
    (formulas, cases), elements = stored_design(ledger), list[Element]()
    if formulas:
        elements.append(Text(f"At every point, {point_text(formulas)}."))
    if shown := cases[:MAX_LISTED_CASES]:
        keys = list(dict.fromkeys(key for case in shown for key in case))
        rows = [[format_value(case[k]) if k in case else None for k in keys] for case in shown]
        notes = (
            ["A dash is a key that the case leaves out."] if any(None in r for r in rows) else []
        )
        notes += [f"These are {len(shown)} of {len(cases):,} cases."] if cases != shown else []
        elements.append(Table(["case", *keys[1:]], rows, caption=" ".join(notes)))
    return [Section("Cases" if cases else "Formulas", elements)] if elements else []


def page_of(
    ledger: Ledger, groups: "Groups", location: Location | None = None, *, are_stored: bool = True
) -> Page:
    """Return a store's report for this location, from summaries that it may not have stored."""
    from ..store.view import as_tree, run_groups
    from .grid import with_remarks
    from .quantities import quantity_sections

    model, status = ledger.schema.applied_to(parse_model(ledger.sweep)), Status.of(ledger)
    cells = [{dim: point[dim] for dim in ledger.schema.axes} for point in ledger.points]
    started = np.flatnonzero(status.stored_by_point).tolist()
    started.sort(key=lambda number: tuple(cells[number].values()))
    # A fixed random choice, since every nth point could skip whole values of an axis.
    chosen = sorted(np.random.default_rng(0).permutation(len(started))[:MAX_REPORTED_POINTS])
    offered = [started[i] for i in chosen]
    unfinished = np.flatnonzero(status.finished_by_point < status.asked_by_point).tolist()
    page = Page("", summary=f"A sweep of the {model.name} model, with no finished runs.")
    if started:
        tree = as_tree(ledger, run_groups(ledger, point_by_point=True) | groups)
        tree.attrs["unfinished"] = [cells[number] for number in unfinished]
        page = model.report(tree, [cells[number] for number in offered])
        account = Account(ledger, model, status)
        words = Text(f"{account.description.algorithm} {account.parameters()}")
        titled = (each for each in analyses_of(model) if each.title)
        added = [s for each in titled for s in quantity_sections(tree, each.group, each.title)]
        page = replace(
            page,
            sections=[*page.sections, *added],
            notes=[*page.notes, *map(Finding, skipped_analyses(model))],
            summary=f"{account.runs}. {page.summary}".rstrip(),
            opening=[words, *page.opening],
            methods=account.methods(),
        )
    progress = f"This sweep is unfinished, so its numbers will change. {status.sentence()}"
    notes = [] if unfinished else [Finding(status.sentence())]
    if len(offered) < len(started):
        notes.append(Finding(f"The picker offers {len(offered)} of {len(started):,} grid points."))
    remarks = _remarks(status, {*started} - {*offered}, unfinished)
    return replace(
        page,
        title=_title(ledger),
        status=Finding(progress, "warning") if unfinished else None,
        sections=[*_design(ledger), *page.sections],
        notes=[*page.notes, *notes],
        picker=page.picker
        and with_remarks(page.picker, [(cells[n], r) for n, r in remarks.items()]),
        versions={**versions(), "content": _stamp(ledger, location)},
        sweep="\n\n# Then, into the same store:\n".join(map(as_toml, recipe(ledger))),
        preamble=_preamble(_path(ledger, location), model, has_summaries=are_stored),
    )


def _remarks(status: Status, left_out: set[int], unfinished: list[int]) -> dict[int, Remark]:
    """Return, by its number, what to say of each point that lacks runs or is not on the page."""
    remarks = {}
    for number in unfinished:
        done, asked = status.finished_by_point[number], status.asked_by_point[number]
        text = f"Only {done:,} of {asked:,} runs are finished here, so the numbers will change."
        remarks[number] = Remark("unfinished", text) if status.stored_by_point[number] else _NOT_RUN
    return remarks | dict.fromkeys(sorted(left_out), _LEFT_OUT)


def check_replaceable(location: Location) -> None:
    """Refuse to overwrite a file that is not one of epochal's pages."""
    folder, name = split(location)
    if (
        present := folder.read(name)
    ) is not None and b'name="generator" content="epochal"' not in present:
        raise InputError(f"{location} exists and is not a page of epochal's. Move it, or use -o.")


def write_page(page: Page, location: Location) -> None:
    """Write a page so that readers see the old one or the new one, never a part."""
    from .render.html import render

    check_replaceable(location)
    folder, name = split(location)
    folder.update({name: render(page).encode()})


def write_report(
    ledger: Ledger, location: Location, groups: "Groups | None" = None, fence: Fence | None = None
) -> bool:
    """Bring a store's report up to date, and return whether it changed.

    With the ``fence`` of a running command, it never replaces the page of a later one.
    """
    (folder, name), model = split(location), parse_model(ledger.sweep)
    if fence:
        fence = replace(fence, target=folder, staging=f".{name}.")
        fence.discard_staged()
    present = folder.read(name) or b""
    is_whole = present.rstrip().endswith(b"</html>")
    if is_built_in(model) and is_whole and _stamp(ledger, location).encode() in present:
        return False
    if groups is None and is_built_in(model) and summaries.listed(ledger).is_of_this_code:
        groups = summaries.read(ledger)
    are_stored = bool(groups)
    if not groups:
        from ..analysis.selections import summarise_now

        ledger, groups = summarise_now(ledger.files.location)
    from .render.html import render

    page = render(page_of(ledger, groups, location, are_stored=are_stored)).encode()
    check_replaceable(location)
    (fence or folder).update({name: page})
    return page != present


def report(store: Location, location: Location | None = None, *, threads: int | None = None) -> str:
    """Write a store's report, from the runs so far if its sweep is unfinished. Return where."""
    ledger = Ledger.at(store)
    location = (
        report_location(store) if location is None else file_in(location, f"{_title(ledger)}.html")
    )
    check_replaceable(location)
    with using_threads(threads):
        write_report(ledger, location)
    return location

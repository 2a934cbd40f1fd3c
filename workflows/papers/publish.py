"""Bring a paper's folder up to date: its stores, its page, and its figures as PNG and PDF."""

import json
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel, ValidationError

from ...errors import InputError
from ...pipeline.execution.executors import Executor, executor
from ...pipeline.report.page import Page
from ...pipeline.report.store_report import check_replaceable, write_page
from ...pipeline.run import update
from ...pipeline.spelling import match_name
from ...pipeline.store.arrays import digest
from ...pipeline.store.files import PARTIAL, Files, Location, files_at
from ...pipeline.sweeps.sweep import load_sweep
from ...pipeline.versions import versions
from ..bundled import bundled_sweeps
from ..keeping import finish_move, make_room
from . import FIGURES, PAPERS

PAGE, RECORD = "index.html", "epochal-paper.json"
_FIX = "Name another folder with -o."


def publish(
    name: str,
    folder: Location | None = None,
    *,
    show_progress: bool = False,
    say: Callable[[str], None] = lambda line: None,
    **where: Any,
) -> str:
    """Reproduce a paper in a folder or at an ``s3://`` URL, and return where its page is.

    ``folder`` is ./NAME-paper by default. ``where`` says where to simulate, as for `epochal.run`.
    ``say`` is told of each store or figure that is kept under another name. Running it again does
    only what is missing or stale.
    """
    name = match_name(name, PAPERS, "paper")
    location = f"{name}-paper" if folder is None else str(folder)
    if not location:
        raise InputError("the folder's name is empty. Name one with -o, or leave -o out.")
    if (paper := PaperFolder(name, location, say)).is_stale():
        with executor(**where) as workers:
            paper.update(workers, show_progress=show_progress)
    return f"{location.rstrip('/')}/{PAGE}"


def sweep_files(paper: str) -> dict[str, Path]:
    """Return the bundled sweep of each of a paper's stores, by the store's name."""
    sweeps = bundled_sweeps().items()
    return {f"{name}.zarr": path for name, path in sweeps if name.startswith(PAPERS[paper])}


class PaperRecord(BaseModel):
    """Marks a folder as one paper's, and says what was written there and from what."""

    paper: str
    stores: list[str] = []
    """Those that were made here. One that was found here is never renamed."""
    inputs: str = ""
    outputs: dict[str, str] = {}
    """The digest of each file."""


def _read_record(files: Files, name: str) -> PaperRecord:
    """Return the folder's record, or a blank one if nothing there would be overwritten."""
    try:
        present = files.names()
    except InputError:
        raise InputError(f"{files.location} is not a folder. {_FIX}") from None
    if RECORD not in present and (taken := [n for n in present if n.casefold() in (PAGE, FIGURES)]):
        raise InputError(f"{files.location} has {taken[0]}, which is not a paper's. {_FIX}")
    try:
        record = PaperRecord.model_validate_json(files.read(RECORD) or b"")
    except ValidationError:
        return PaperRecord(paper=name)
    if record.paper != name:
        raise InputError(f"{files.location} holds the paper {record.paper}, not {name}. {_FIX}")
    return record


class PaperFolder:
    """Writes one paper into a folder, and refuses a folder in which it would overwrite others."""

    def __init__(self, name: str, location: Location, say: Callable[[str], None]) -> None:
        self._files, self._sweeps, self._say = files_at(location), sweep_files(name), say
        self._record = _read_record(self._files, name)
        check_replaceable(f"{self._files.location}/{PAGE}")
        finish_move(self._files)

    def is_stale(self) -> bool:
        """Return whether the code, a store, the page or a figure has changed since the update."""
        return self._record.inputs != self._inputs() or self._intact() != {*self._record.outputs}

    def update(self, workers: Executor, *, show_progress: bool) -> int:
        """Run the paper's sweeps, and write its page and figures. Return the runs simulated."""
        from .stores import Stores

        files, record, runs = self._files, self._record, 0
        record.stores = sorted({*record.stores, *(self._sweeps.keys() - files.names())})
        files.update({RECORD: record.model_dump_json().encode()})
        for store, path in self._sweeps.items():
            sweep, place = load_sweep(path), f"{files.location}/{store}"
            if store in record.stores:
                make_room(files, store, sweep, self._say)
            done = update(sweep, place, client=workers, report=False, show_progress=show_progress)
            runs += done.runs
        build = import_module(f".{record.paper.replace('-', '_')}", __package__).build
        record.outputs = self._write(build(Stores(files.location, workers)))
        record.inputs = self._inputs()
        files.update({RECORD: record.model_dump_json().encode()})
        return runs

    def _inputs(self) -> str:
        """Return a digest of the code, the sweeps, the libraries and the stores' file names."""
        workflows = Path(__file__).parent.parent
        sources = sorted(path for kind in ("*.py", "*.toml") for path in workflows.rglob(kind))
        texts = [path.read_text(encoding="utf-8") for path in sources]
        stored = sorted(key for store in self._sweeps for key in self._files.keys(store))
        return digest(json.dumps([versions(), texts, stored]).encode())

    def _intact(self) -> set[str]:
        """Return the files that are still as the last update wrote them."""
        found = self._files.read_all(self._record.outputs).items()
        return {key for key, data in found if digest(data or b"") == self._record.outputs[key]}

    def _write(self, page: Page) -> dict[str, str]:
        """Replace the page and the figures, and return the digest of each file."""
        from ...pipeline.report.render.figures import save_figures

        files, intact = self._files, self._intact()
        with TemporaryDirectory() as scratch:
            figures = {f"{FIGURES}/{p.name}": p.read_bytes() for p in save_figures(page, scratch)}
        for key, content in files.read_all(figures.keys() - intact).items():
            if content and content != figures[key]:  # this may be the user's work
                stem, _, kind = key.rpartition(".")
                files.create(kept := f"{stem}.kept-{digest(content)[:8]}.{kind}", content)
                self._say(f"{key} is not as epochal wrote it, and is kept as {kept}.")
        files.update(figures)
        write_page(replace(page, versions=versions()), f"{files.location}/{PAGE}")
        written = figures | {PAGE: files.read(PAGE) or b""}
        ours = files.keys(FIGURES) + files.names(prefix=PAGE) + files.names(prefix=RECORD)
        files.delete([*(intact - written.keys()), *(key for key in ours if key.endswith(PARTIAL))])
        return {key: digest(content) for key, content in written.items()}

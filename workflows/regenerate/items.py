"""List what there is to regenerate: a folder's sweep files, bundled sweeps and papers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from ...errors import InputError
from ...pipeline.paths import local_path
from ...pipeline.spelling import match_name
from ...pipeline.sweeps.sweep import Sweep, load_sweep
from ..bundled import bundled_sweeps
from ..papers import PAPERS
from ..papers.publish import PAGE, sweep_files

INDEX = "index.html"


@dataclass(frozen=True)
class Item:
    """Names a sweep file or a paper. Its page and stores are paths within the results folder."""

    name: str
    page: str
    sweep_files: dict[str, Path]
    """The sweep file of each store."""
    paper: str = ""
    error: str = ""
    """Why its name cannot be used. That fails this item only."""

    def sweeps(self) -> dict[str, Sweep]:
        """Read the sweep of each store."""
        if self.error:
            raise InputError(self.error)
        return {store: load_sweep(file) for store, file in self.sweep_files.items()}


def gather(
    folder: str | PathLike[str] | None,
    bundled: Sequence[str],
    papers: Sequence[str],
    cluster: str | PathLike[str] | None = None,
) -> list[Item]:
    """Return the sweeps in the order of their names, and then the papers."""
    known = bundled_sweeps()
    files = [known[name] for name in _chosen(bundled, known, "bundled sweep")]
    files += [] if folder is None else _toml_files(local_path(folder), cluster)
    paper_items = [_paper(name) for name in _chosen(papers, PAPERS, "paper")]
    if not (files or paper_items):
        lack = "No folder is named" if folder is None else f"{folder} has no .toml file"
        raise InputError(f"{lack}, and there is no --bundled or --paper. Nothing to regenerate.")
    # Without regard to case, as on macOS and Windows.
    owners = {Path(INDEX).stem: "the index page"} | {p.name: "a paper" for p in paper_items}
    items = []
    for file in files:
        if owner := owners.get(file.stem.casefold()):
            error = f"{file}: {owner} has the name {file.stem} already. Rename the file."
            items.append(Item(file.name, f"{file.name}.html", {}, error=error))
        else:
            items.append(Item(file.stem, f"{file.stem}.html", {f"{file.stem}.zarr": file}))
            owners[file.stem.casefold()] = str(file)
    return sorted(items, key=lambda item: item.name) + paper_items


def _paper(name: str) -> Item:
    files = {f"{name}-paper/{store}": file for store, file in sweep_files(name).items()}
    return Item(f"{name}-paper", f"{name}-paper/{PAGE}", files, paper=name)


def _chosen(names: Sequence[str], known: Collection[str], what: str) -> list[str]:
    wanted = {match_name(name, [*known, "all"], what) for name in names}
    return [name for name in known if wanted & {name, "all"}]


def _toml_files(folder: Path, cluster: str | PathLike[str] | None) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the folder that holds the sweep files.")
    others = {(folder / name).resolve() for name in ("pyproject.toml", "uv.toml")}
    others |= {local_path(cluster).resolve()} if cluster else set()
    return sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() == ".toml"
        and not path.name.startswith(".")  # editors' locks and drafts
        and path.resolve() not in others
    )

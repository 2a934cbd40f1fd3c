"""Record what the last regeneration ran, what changed and what failed."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, ValidationError

from ...errors import InputError
from ...pipeline.store.files import Files
from ...pipeline.versions import versions
from .changes import VariableChange
from .items import INDEX

MANIFEST = "manifest.json"
OVERVIEW = "Sweeps and papers"
"""The heading by which an index page is known to be ours."""
_START = b'{\n "epochal_manifest"'


class StoreChange(BaseModel):
    """Records how a store's summaries differ from those that were reported before."""

    time: datetime
    causes: list[str]
    changes: list[VariableChange]


class ReportedStore(BaseModel):
    """Records a store as it was last reported."""

    runs: int
    seed: int
    fingerprint: str
    versions: dict[str, str]
    last_change: StoreChange | None = None
    """Stays until the next one, so that a day with nothing to do does not hide it."""


class Entry(BaseModel):
    """Records one sweep or paper. Only ``stores`` and ``page`` outlast a regeneration."""

    status: Literal["updated", "unchanged", "failed", "pending", "not included"] = "pending"
    page: str | None = None
    runs_simulated: int = 0
    changed: list[str] = []
    """The stores whose summaries differ from those reported before."""
    notes: list[str] = []
    error: str | None = None
    traceback: str | None = None
    stores: dict[str, ReportedStore] = {}


class Manifest(BaseModel):
    """Records one regeneration, with an entry for each sweep and paper."""

    epochal_manifest: Literal[1]
    started: datetime
    finished: datetime | None = None
    versions: dict[str, str]
    entries: dict[str, Entry]

    @property
    def failed(self) -> list[str]:
        """Return the names of the sweeps and papers that failed."""
        return [name for name, entry in self.entries.items() if entry.status == "failed"]


def next_manifest(out: Files, names: Sequence[str]) -> Manifest:
    """Start a manifest for these sweeps and papers, from the last one unless that is cut short.

    Refuse a place where someone else's manifest or index page would be overwritten.
    """
    content, page = out.read(MANIFEST) or b"", out.read(INDEX)
    earlier, taken = {}, []
    if page is not None and f">{OVERVIEW}</h2>".encode() not in page:
        taken.append(INDEX)
    try:
        earlier = Manifest.model_validate_json(content).entries
    except ValidationError:
        if not _START.startswith(content[: len(_START)]):
            taken.append(MANIFEST)
    if taken:
        raise InputError(
            f"{out.location} has {' and '.join(taken)}, which `epochal regenerate` did not write. "
            "Move that away, or name another folder with -o."
        )
    entries = {name: Entry() for name in names}
    for name, old in earlier.items():
        if name in names or old.stores:
            entry = entries.setdefault(name, Entry(status="not included"))
            entry.page, entry.stores = old.page, old.stores
    now = datetime.now(UTC)
    return Manifest(epochal_manifest=1, started=now, versions=versions(), entries=entries)

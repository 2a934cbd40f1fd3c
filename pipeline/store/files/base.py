"""What folders and object stores have in common."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from os import PathLike

Location = str | PathLike[str]

PARTIAL = ".epochal-partial"
"""The ending of epochal's temporary files, and of no one else's."""


def temporary_key(prefix: str) -> str:
    """Return a key that begins with ``prefix`` and that no other writer uses."""
    return f"{prefix}{uuid.uuid4().hex}{PARTIAL}"


class Files(ABC):
    """The files at one location, by relative paths with "/", called keys.

    A file appears whole or not at all, and is on disk when the call returns. Only a file that is
    certainly absent reads as None: every other failure raises.
    """

    location: str

    @abstractmethod
    def read(self, key: str, size: int | None = None) -> bytes | None:
        """Return a file's content, or just its first ``size`` bytes."""

    def read_all(self, keys: Iterable[str]) -> dict[str, bytes | None]:
        """Return the content of several files."""
        return {key: self.read(key) for key in keys}

    @abstractmethod
    def write(self, files: Mapping[str, bytes]) -> None:
        """Add or replace files, in no particular order."""

    @abstractmethod
    def create(self, key: str, content: bytes, staging: str | None = None) -> bool:
        """Write a file unless it exists. Of several writers exactly one gets True.

        If a temporary file is needed, its key begins with ``staging`` where that is possible.
        """

    def stage(self, files: Mapping[str, bytes]) -> None:
        """Write temporary files, which need not appear whole."""
        self.write(files)

    @abstractmethod
    def place(self, staged: Mapping[str, str]) -> list[str]:
        """Give each key the content of its temporary file. Return those for which it was gone."""

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """Delete those of these files that exist."""

    @abstractmethod
    def names(self, folder: str = "", prefix: str = "") -> list[str]:
        """List the files and folders directly in a folder, which need not exist."""

    @abstractmethod
    def keys(self, folder: str = "") -> list[str]:
        """List every file in a folder or below it."""

    def remove_folder(self, folder: str) -> None:  # noqa: B027 (an object store has no folders)
        """Remove a folder if it exists and is empty."""

    def discard_unfinished(self, folder: str) -> None:  # noqa: B027 (nor has it such files)
        """Delete the temporary files that `create` has put into a folder."""

    def local_folder(self, folder: str) -> str | None:
        """Return the path of a folder, or None if these files are not in a file system."""
        return None

    def free_bytes(self) -> float:
        """Return how much more can be stored here."""
        return float("inf")

    def differing(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """Return those of these files that are not stored with this content."""
        present = self.read_all(files)
        return {key: content for key, content in files.items() if present[key] != content}

    def update(self, files: Mapping[str, bytes]) -> None:
        """Write the files that differ, and leave the others untouched."""
        self.write(self.differing(files))

    def write_staged(
        self,
        files: Mapping[str, bytes],
        staging: str | None = None,
        wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        """Write temporary files, ask whether they are still ``wanted``, and then place them.

        Their keys begin with ``staging``, or else with the key that they will get. If another
        command deletes one meanwhile, all three steps are repeated for it.
        """
        pending = list(files)
        while pending:
            staged = {key: temporary_key(staging or f"{key}.") for key in pending}
            try:
                self.stage({staged[key]: files[key] for key in pending})
                pending = self.place(staged) if wanted() else []
            finally:
                self.delete(staged.values())

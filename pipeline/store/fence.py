"""Writes that cannot land once a later request has taken over the store.

A writer stages its files, checks that its request is the last, and renames them. A new command
adds its request, deletes the files that earlier requests have staged, and only then reads the
ledger. So a writer that passed its check either renamed before that reading, or finds its files
gone and has to check again. It does not matter for how long it pauses, or where.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ...errors import EpochalError
from .arrays import METADATA
from .files import PARTIAL, Files
from .request import FOLDER, HEAD_BYTES, request_key

STAGING = f"{FOLDER}/staged/"
_STAGED_NAME = re.compile(rf"(\d+)\.[0-9a-f]{{32}}{re.escape(PARTIAL)}", re.ASCII)


class OvertakenError(EpochalError):
    """A later request has been added to the store."""


@dataclass(frozen=True)
class Fence:
    """The right of one request to write files, in its store or beside it."""

    store: Files
    request: int
    head: str
    target: Files
    staging: str = STAGING

    def check(self) -> None:
        """Raise unless this is the last request of the same store."""
        if self.store.read(request_key(self.request), HEAD_BYTES) != self.head.encode():
            raise EpochalError(
                f"A worker cannot see the store at {self.store.location}. It has been deleted or "
                "replaced, or it is not on a shared file system or in an object store."
            )
        if self.store.read(request_key(self.request + 1), HEAD_BYTES) is not None:
            raise OvertakenError(
                f"A different sweep has been started on {self.store.location}, so this one stops. "
                "Its finished runs are kept."
            )

    def write(self, files: Mapping[str, bytes], wanted: Callable[[], bool] = lambda: True) -> None:
        """Add or replace files, if they are still ``wanted`` once they are staged."""

        def may_place() -> bool:
            self.check()
            return wanted()

        self.target.write_staged(files, f"{self.staging}{self.request}.", may_place)

    def update(self, files: Mapping[str, bytes], wanted: Callable[[], bool] = lambda: True) -> None:
        """Write the files that differ, and leave the others untouched."""
        self.write(self.target.differing(files), wanted)

    def delete(self, keys: list[str]) -> None:
        """Delete files that were listed before this call, and whose keys are not used again."""
        if keys:
            self.check()
            self.target.delete(keys)

    def discard_staged(self, before: float = math.inf) -> None:
        """Delete what requests with lower numbers have staged, so that their writers check again.

        This also clears away the remains of a crash.
        """
        folder, _, prefix = self.staging.rpartition("/")
        names = (name.removeprefix(prefix) for name in self.target.names(folder, prefix))
        self.target.delete(
            self.staging + name
            for name in names
            if (match := _STAGED_NAME.fullmatch(name)) and int(match[1]) < before
        )
        for key in (METADATA, request_key(self.request)):  # the files that are made by `create`
            self.store.discard_unfinished(key.rpartition("/")[0])

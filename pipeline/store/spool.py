"""Bytes that a command needs again later, kept in a temporary file once they are many."""

from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from os import SEEK_END
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import IO

from .files import PARTIAL, Files
from .request import FOLDER

MOST_IN_MEMORY = 2**23


class Spool(MutableMapping[str, bytes]):
    """A dictionary whose values lie in one file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock = file, Lock()
        self._extents: dict[str, tuple[int, int]] = {}

    def __setitem__(self, key: str, content: bytes) -> None:
        with self._lock:
            self._extents[key] = self._file.seek(0, SEEK_END), self._file.write(content)

    def __getitem__(self, key: str) -> bytes:
        offset, size = self._extents[key]
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)

    def __delitem__(self, key: str) -> None:
        del self._extents[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._extents)

    def __len__(self) -> int:
        return len(self._extents)

    def batches(self) -> Iterator[dict[str, bytes]]:
        """Yield all items in order, as many at a time as may be in memory."""
        batch, size = {}, 0
        for key, content in self.items():
            batch[key], size = content, size + len(content)
            if size >= MOST_IN_MEMORY:
                yield batch
                batch, size = {}, 0
        if batch:
            yield batch


@contextmanager
def spool_for(store: Files) -> Iterator[Spool]:
    """Give a spool on a store's own disk, since the system's temporary folder may be in memory."""
    folder = store.local_folder(FOLDER)
    with SpooledTemporaryFile(MOST_IN_MEMORY, suffix=PARTIAL, dir=folder) as file:
        yield Spool(file)

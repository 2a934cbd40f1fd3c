"""Files in a folder of a local or shared file system."""

import errno
import os
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ...errors import EpochalError, InputError
from ...paths import local_path
from .base import Files, Location, temporary_key

Result = TypeVar("Result")

_PAUSES = (0.01, 0.03, 0.1, 0.3, 1, 3)
_IN_USE = (5, 32)  # Windows' errors for a file that a reader or a virus scanner has open
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF, errno.EPERM, errno.EACCES)


def when_free(operation: Callable[..., Result], *paths: Location) -> Result:
    """Call a file operation, and try again for some seconds while Windows has the file in use."""
    for pause in _PAUSES:
        try:
            return operation(*paths)
        except OSError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
        time.sleep(pause)
    return operation(*paths)


class Folder(Files):
    """The files below one folder."""

    def __init__(self, path: Location) -> None:
        self.location = str(local_path(path))

    def _path(self, key: str) -> str:
        return os.path.join(self.location, key)

    def read(self, key: str, size: int | None = None) -> bytes | None:
        """Return a file's content, or just its first ``size`` bytes."""
        try:
            with open(self._path(key), "rb", buffering=0) as file:
                return file.read(-1 if size is None else size)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None

    def write(self, files: Mapping[str, bytes]) -> None:
        """Add or replace files, each by renaming a temporary one."""
        self.write_staged(files)

    def create(self, key: str, content: bytes, staging: str | None = None) -> bool:
        """Write a file unless it exists, by linking it to a temporary one."""
        link = os.rename if os.name == "nt" else os.link  # neither replaces a file there
        while True:
            temporary = temporary_key(staging or f"{key}.")
            try:
                self.stage({temporary: content})
                if not self._name({key: temporary}, link):
                    return True
            except FileExistsError:
                return False
            except OSError as error:
                if error.filename2 and error.errno in (errno.EPERM, errno.ENOTSUP):
                    raise EpochalError(
                        f"{self.location} is on a file system without hard links, such as exFAT. "
                        "Write to another disk, and copy the result."
                    ) from None
                raise
            finally:
                self.delete([temporary])

    def stage(self, files: Mapping[str, bytes]) -> None:
        """Write all, then sync all: after the first, a sync has little left to do."""
        _sync_folders(_make_folders({os.path.dirname(self._path(key)) for key in files}))
        for key, content in files.items():
            with open(self._path(key), "wb") as file:
                file.write(content)
        for key in files:
            with suppress(FileNotFoundError):  # `place` notices
                _sync(self._path(key), os.O_RDWR)

    def place(self, staged: Mapping[str, str]) -> list[str]:
        """Rename temporary files. Return the keys for which that file was gone."""
        return self._name(staged, os.replace)

    def _name(self, staged: Mapping[str, str], rename: Callable[..., None]) -> list[str]:
        folders, gone = {os.path.dirname(self._path(key)) for key in staged}, []
        changed = folders | _make_folders(folders)
        for key, temporary in staged.items():
            try:
                when_free(rename, self._path(temporary), self._path(key))
            except FileNotFoundError:
                gone.append(key)
        _sync_folders(changed)
        return gone

    def delete(self, keys: Iterable[str]) -> None:
        """Delete those of these files that exist."""
        for key in keys:
            with suppress(FileNotFoundError, NotADirectoryError):
                when_free(os.unlink, self._path(key))

    def names(self, folder: str = "", prefix: str = "") -> list[str]:
        """List the files and folders directly in a folder, which need not exist."""
        try:
            return [name for name in os.listdir(self._path(folder)) if name.startswith(prefix)]
        except FileNotFoundError:
            return []
        except NotADirectoryError:
            raise InputError(f"{self.location} is not a folder, so it cannot be a store.") from None

    def keys(self, folder: str = "") -> list[str]:
        """List every file in a folder or below it."""
        found: list[str] = []
        for parent, _, names in os.walk(self._path(folder)):
            prefix = Path(parent).relative_to(self.location).as_posix()
            found += (f"{prefix}/{name}".removeprefix("./") for name in names)
        return found

    def remove_folder(self, folder: str) -> None:
        """Remove a folder if it exists and is empty."""
        with suppress(OSError):
            os.rmdir(self._path(folder))

    def local_folder(self, folder: str) -> str:
        """Return the path of a folder."""
        return self._path(folder)

    def free_bytes(self) -> float:
        """Return the free space of the disk."""
        path = Path(self.location)
        return shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free


def _make_folders(folders: set[str]) -> set[str]:
    """Make the missing ones, and return the folders above them that gain an entry."""
    missing = {folder for folder in folders if not os.path.isdir(folder)}
    parents = {os.path.dirname(folder) for folder in missing}
    above = _make_folders(parents - missing) if missing else set()
    for folder in missing:
        os.makedirs(folder, exist_ok=True)
    return parents | above


def _sync(path: str, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sync_folders(folders: Iterable[str]) -> None:
    for folder in folders:
        try:
            _sync(folder, os.O_RDONLY)
        except OSError as error:
            if error.errno not in _UNSUPPORTED:  # Windows and SMB cannot sync a folder
                raise

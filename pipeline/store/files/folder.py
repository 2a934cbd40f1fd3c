"""Files in a folder of a local or shared file system."""

import errno
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ....errors import EpochalError, InputError
from ...paths import local_path
from .base import Files, Location, temporary_key

Result = TypeVar("Result")

_PAUSES = (0.01, 0.03, 0.1, 0.3, 1, 3)
_IN_USE = (5, 32)  # Windows' errors for a file that a reader or a virus scanner has open
_NO_LINK = (errno.EXDEV, errno.EPERM, errno.ENOTSUP)
_NO_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF, errno.EPERM, errno.EACCES)
_LINKED = ".epochal-link."
"""The beginning of the name of a temporary file that `Folder.create` puts beside its target."""


class Folder(Files):
    """The files below one folder. Reads and listings are current, also on NFS."""

    def __init__(self, path: Location) -> None:
        self.location = str(local_path(path))

    def _path(self, key: str) -> str:
        return os.path.join(self.location, key)

    def _folders(self, keys: Iterable[str]) -> set[str]:
        return {os.path.dirname(self._path(key)) for key in keys}

    def read(self, key: str, size: int | None = None) -> bytes | None:
        """Return a file's content, or just its first ``size`` bytes."""
        folder = os.path.dirname(path := self._path(key))
        _revalidate(os.path.dirname(self.location))  # another store may have this name by now
        # Only a file that seems absent is worth a request for each folder above its own.
        for revalidate in (_revalidate, _revalidate_path):
            revalidate(folder)
            with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                return _retrying(_read, path, size)
        return None

    def write(self, files: Mapping[str, bytes]) -> None:
        """Add or replace files, each by renaming a temporary one."""
        self.write_staged(files)

    def create(self, key: str, content: bytes, staging: str | None = None) -> bool:
        """Write a file unless it exists, by linking it to a temporary one."""
        # AFS and BeeGFS link only within a folder. NFS is safer with a folder that changes once,
        # since a client overlooks a second change that leaves the folder's time the same.
        beside = key[: key.rfind("/") + 1] + _LINKED
        for prefix in filter(None, (staging, beside)):
            try:
                return self._link(key, content, prefix)
            except OSError as error:
                if not error.filename2 or error.errno not in _NO_LINK:
                    raise
        raise EpochalError(
            f"{self.location} is on a file system without hard links, such as exFAT. "
            "Write to another disk, and copy the result."
        )

    def _link(self, key: str, content: bytes, prefix: str) -> bool:
        link = os.rename if os.name == "nt" else os.link  # neither replaces a file there
        while True:
            temporary = temporary_key(prefix)
            try:
                self.stage({temporary: content})
                if not self._rename_all({key: temporary}, link):
                    return True
            except FileExistsError:
                return self.read(key) == content and self._is_at(key, self._stat(temporary))
            finally:
                self.delete([temporary])

    def _stat(self, key: str) -> os.stat_result | None:
        with suppress(FileNotFoundError):
            return os.stat(self._path(key))
        return None

    def _is_at(self, key: str, file: os.stat_result | None) -> bool:
        """Return whether a link or a rename has given a file this key, although it failed.

        NFS repeats a request whose answer is lost, and the second one finds the work done.
        """
        found = self._stat(key)
        return file is not None and found is not None and os.path.samestat(file, found)

    def discard_unfinished(self, folder: str) -> None:
        """Delete the temporary files that `create` has put into a folder."""
        self.delete(os.path.join(folder, name) for name in self.names(folder, _LINKED))

    def stage(self, files: Mapping[str, bytes]) -> None:
        """Write all, then sync all: after the first, a sync has little left to do."""
        _sync_folders(_make_folders(self._folders(files)))
        for key, content in files.items():
            _retrying(_write, self._path(key), content)
        self.sync(files)

    def sync(self, keys: Iterable[str]) -> None:
        """Put the content of those of these files that exist on disk."""
        for key in (keys := list(keys)):
            with suppress(FileNotFoundError):
                _retrying(_with_descriptor, os.fsync, self._path(key), os.O_RDWR)
        _flush_drive(self._folders(keys))

    def rename(self, source: str, target: str) -> None:
        """Give a file or a folder another name."""
        file = os.stat(self._path(source))
        if self.place({target: source}) and not self._is_at(target, file):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self._path(source))

    def place(self, staged: Mapping[str, str]) -> list[str]:
        """Rename temporary files. Return the keys for which that file was gone."""
        return self._rename_all(staged, os.replace)

    def _rename_all(self, staged: Mapping[str, str], rename: Callable[..., None]) -> list[str]:
        folders, gone = self._folders(staged), []
        changed = folders | _make_folders(folders)
        for key, temporary in staged.items():
            try:
                _retrying(rename, self._path(temporary), self._path(key))
            except FileNotFoundError:
                gone.append(key)
        _sync_folders(changed)
        return gone

    def delete(self, keys: Iterable[str]) -> None:
        """Delete those of these files that exist."""
        for key in keys:
            with suppress(FileNotFoundError, NotADirectoryError):
                _retrying(os.unlink, self._path(key))

    def names(self, folder: str = "", prefix: str = "") -> list[str]:
        """List the files and folders directly in a folder, which need not exist."""
        _revalidate_path(self._path(folder))
        try:
            names = _retrying(os.listdir, self._path(folder))
        except FileNotFoundError:
            return []
        except NotADirectoryError:
            raise InputError(f"{self.location} is not a folder, so it cannot be a store.") from None
        # A place in which a store's first file is being created is still empty.
        return [n for n in names if (n.startswith(prefix) if prefix else not n.startswith(_LINKED))]

    def keys(self, folder: str = "") -> list[str]:
        """List every file in a folder or below it."""
        _revalidate_path(self._path(folder))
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


def _retrying(operation: Callable[..., Result], *arguments: object) -> Result:
    """Call a file operation, and try again for some seconds while another program is in the way.

    On Windows that one has the file open. On NFS it has deleted or replaced the file meanwhile.
    """
    for pause in _PAUSES:
        try:
            return operation(*arguments)
        except OSError as error:
            is_denied = os.name == "nt" and error.errno == errno.EACCES  # all that `open` tells
            is_in_use = is_denied or getattr(error, "winerror", None) in _IN_USE
            if not is_in_use and error.errno != errno.ESTALE:
                raise
        time.sleep(pause)
    return operation(*arguments)


def _read(path: str, size: int | None) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read(-1 if size is None else size)


def _write(path: str, content: bytes) -> None:
    with open(path, "wb") as file:
        file.write(content)


def _revalidate(folder: str) -> None:
    """Make an NFS client forget what it knows of a folder's names, if the folder has changed.

    It would go on for up to a minute taking a new file for absent, and a replaced one for current.
    Opening the folder makes it ask the server, and takes no longer for a large one.
    """
    with suppress(OSError):  # it need not exist, or be open to this user
        os.scandir(folder).close()


def _revalidate_path(folder: str) -> None:
    """Revalidate a folder and all above it, any of which may be new, or have been replaced."""
    if (parent := os.path.dirname(folder)) != folder:
        _revalidate_path(parent)
    _revalidate(folder)


def _make_folders(folders: set[str]) -> set[str]:
    """Make the missing ones, and return the folders above them that gain an entry."""
    missing = {folder for folder in folders if not os.path.isdir(folder)}
    parents = {os.path.dirname(folder) for folder in missing}
    above = _make_folders(parents - missing) if missing else set()
    for folder in sorted(missing):
        try:
            os.mkdir(folder)
        except FileExistsError:
            _revalidate(os.path.dirname(folder))
            if not os.path.isdir(folder):
                raise
    return parents | above


def _with_descriptor(call: Callable[[int], object], path: str, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        call(descriptor)
    finally:
        os.close(descriptor)


def _if_supported(sync: Callable[[int], object], folder: str) -> None:
    try:
        _with_descriptor(sync, folder, os.O_RDONLY)
    except OSError as error:
        if error.errno not in (*_NO_SYNC, errno.ENOTTY):  # Windows and SMB cannot sync a folder
            raise


def _sync_folders(folders: set[str]) -> None:
    for folder in folders:
        _if_supported(os.fsync, folder)
    _flush_drive(folders)


def _flush_drive(folders: set[str]) -> None:
    """Empty the cache of these folders' drive, in which fsync leaves the data on macOS."""
    if sys.platform == "darwin" and folders:
        import fcntl

        _if_supported(lambda descriptor: fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC), max(folders))

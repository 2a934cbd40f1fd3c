"""Give a file that is too large for memory its name only once it is whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ...errors import InputError
from ..store.files import Bucket, Folder, Location, split
from ..store.files.base import temporary_key


def refuse_existing(file: Location, fix: str) -> None:
    """Refuse a name that is taken, before any work is done for it."""
    folder, name = split(file)
    if name in folder.names():
        raise InputError(f"{file} exists already. {fix}")


@contextmanager
def staged(file: Location, *, replace: bool) -> Iterator[Path]:
    """Yield a local path to write, and then move it to ``file``, unless that is taken by then."""
    folder, name = split(file)
    taken = InputError(f"{file} exists already, since another program has just made it.")
    if isinstance(folder, Bucket):
        with TemporaryDirectory() as scratch:
            yield (path := Path(scratch, "export"))
            if not folder.upload(name, str(path), replace=replace):
                raise taken
        return
    target = Path(folder.location, name)
    if target.is_dir():
        raise InputError(f"{file} is a folder. Name a file.")
    disk, temporary = Folder(folder.location), temporary_key(f"{name[:100]}.")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield target.with_name(temporary)
        disk.sync([temporary])
        try:
            if not replace:  # this claims the name, where a hard link would not work on exFAT
                target.touch(exist_ok=False)
        except FileExistsError:
            raise taken from None
        disk.rename(temporary, name)
    finally:
        disk.delete([temporary])

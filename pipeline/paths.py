"""Resolve paths as users type them."""

import os
from os import PathLike
from pathlib import Path

from ..errors import InputError
from .spelling import short_repr


def local_path(given: str | PathLike[str]) -> Path:
    """Return the absolute path that a user's path names, with ``~`` expanded.

    Every path passes through here before it is tested, read or written, so that a test and the
    write that it guards always mean the same file.
    """
    text = os.fspath(given) if isinstance(given, str | PathLike) else ""
    if not text or "\0" in text:
        raise InputError(f"{short_repr(given)} is not the name of a file or a folder.")
    return Path(os.path.abspath(os.path.expanduser(text)))


def file_in(given: str | PathLike[str], name: str) -> str:
    """Return the path or URL of a file as given, or of the file ``name`` if a folder is given."""
    text = os.fspath(given)
    if text.endswith(("/", os.sep)):
        return text + name
    return os.path.join(text, name) if local_path(text).is_dir() else text

"""Find how much memory this process may use, and refuse work that needs more."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil
from rich.filesize import decimal

from ..errors import InputError

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}
"""The folder and the file of a limit, by controller: in version 2 of Linux's cgroups, and in 1."""


def _limits() -> Iterator[int]:
    """Yield the limits that a container or a job queue has set, at any level above the process."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, own = line.split(":", 2)
        if controller in _LIMIT_FILES:
            (folder, name), group = _LIMIT_FILES[controller], PurePosixPath(own.lstrip("/"))
            for level in (group, *group.parents):
                with suppress(OSError, ValueError):  # a level without a limit has none, or "max"
                    yield int((_GROUPS / folder / level / name).read_text())


def total_memory() -> int:
    """Return the bytes of this machine's memory, or of the job's or container's share of it."""
    return min([int(psutil.virtual_memory().total), *_limits()])


def usable_memory() -> float:
    """Return how many bytes a command may plan on."""
    return 0.8 * total_memory()


def check_memory(needed: float, fix: str) -> None:
    """Refuse work that needs more memory than can be spared."""
    if needed > usable_memory():
        raise InputError(
            f"This needs {size_text(needed)} of memory, of {size_text(total_memory())}. {fix}"
        )


def size_text(count: float) -> str:
    """Return a number of bytes in words, such as "1.5 GB"."""
    return decimal(int(count))

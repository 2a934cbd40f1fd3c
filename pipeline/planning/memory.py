"""Find how much memory this process may use, and refuse work that needs more."""

import psutil
from rich.filesize import decimal

from ...errors import InputError
from ..execution.cgroups import memory_limits


def total_memory() -> int:
    """Return the bytes of this machine's memory, or of the job's or container's share of it."""
    return min([int(psutil.virtual_memory().total), *memory_limits()])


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

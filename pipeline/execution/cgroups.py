"""Read the limits that a container or a job queue has set through Linux's control groups.

A limit on any group above the process holds for it too. Versions 1 and 2 name their files
differently, and a level without a limit has no file, "max" or -1.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path, PurePosixPath

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _limits(controller: str, *file_sets: tuple[str, ...]) -> Iterator[list[int]]:
    """Yield the numbers in each set of files, at every level at which they set a limit."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, own = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        group = PurePosixPath(own.lstrip("/"))
        # Version 2 has one tree. Version 1 mounts each under its controller's name, or all theirs.
        trees = {controllers, controller} if controllers else {""}
        for tree, level, files in product(trees, (group, *group.parents), file_sets):
            with suppress(OSError, ValueError):
                texts = ((_GROUPS / tree / level / name).read_text() for name in files)
                if min(numbers := [int(word) for word in " ".join(texts).split()]) > 0:
                    yield numbers


def memory_limits() -> list[int]:
    """Return the limits on memory, in bytes."""
    return [size for (size,) in _limits("memory", ("memory.max",), ("memory.limit_in_bytes",))]


def core_limits() -> list[int]:
    """Return the CPU quotas, rounded up to whole cores."""
    found = _limits("cpu", ("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return [math.ceil(quota / period) for quota, period in found]

"""The TOML file that says which jobs to ask of a queue."""

import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import MISSING, dataclass, fields
from os import PathLike
from typing import Any

import psutil

from ...errors import InputError
from ..axes import Axis
from ..paths import local_path
from ..spelling import match_keys, short_repr
from ..sweeps.toml import naming_file, read_toml

_MOST_THREADS = 8  # of a process, since storing a tile holds the GIL


@dataclass(frozen=True)
class ClusterFile:
    """The keys of a cluster file. Sizes are those of one job, in bytes and seconds."""

    system: str
    jobs: int
    cores: int
    memory: int
    walltime: int
    queue: str | None = None
    account: str | None = None
    resources: str | None = None
    directives: tuple[str, ...] = ()
    omit_directives: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    python: str = sys.executable
    interface: str | None = None
    host: str | None = None
    shared_folder: str = "~/.cache/epochal"
    log_folder: str | None = None

    @property
    def processes(self) -> int:
        """Return the fewest processes among which a job's cores divide evenly."""
        threads = max(n for n in range(1, _MOST_THREADS + 1) if self.cores % n == 0)
        return self.cores // threads


# Each of these reads one value. Its ValueError ends the sentence "KEY is VALUE, but ...".


def _line(value: object) -> str:
    if type(value) is int:  # accounts are often numbers
        return str(value)
    if not (isinstance(value, str) and value.strip() and value.isprintable()):
        raise ValueError("it must be one line of text, in quotes")
    return value.strip()


def _word(value: object) -> str:
    if not re.fullmatch(r"\S+", word := _line(value)):
        raise ValueError("a job's header cannot hold spaces there")
    return word


def _lines(value: object) -> tuple[str, ...]:
    lines = value.splitlines() if isinstance(value, str) else value
    with suppress(ValueError):
        if isinstance(lines, list):
            return tuple(_line(line) for line in lines if str(line).strip())
    raise ValueError('it must be a list of lines: ["…", "…"]')


def _memory(value: object) -> int:
    match = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?([MGT])(I?B)?", str(value).strip().upper())
    if not match:
        raise ValueError('it must be a size with a unit, as "16GB"')
    # To every queue, G and GB mean 1024³ bytes.
    if (size := int(float(match[1]) * 1024 ** "BKMGT".index(match[2]))) < 200 * 2**20:
        raise ValueError("a worker needs 200MB or more to start")
    return size


def _walltime(value: object) -> int:
    # Two numbers are refused: they are minutes and seconds to SLURM, but hours and minutes to LSF.
    match = re.fullmatch(r"(?:(\d{1,3})-)?(\d{1,4}):([0-5]\d):([0-5]\d)", str(value))
    parts = zip(match.groups("0") if match else (), (86400, 3600, 60, 1), strict=False)
    if (seconds := sum(int(part) * unit for part, unit in parts)) < 10:
        raise ValueError('it must be hours:minutes:seconds, as "02:00:00", and 10 seconds or more')
    return seconds


def _interface(value: object) -> str:
    if (name := _word(value)) not in (present := psutil.net_if_addrs()):
        raise ValueError(f"this machine has {', '.join(present)}")
    return name


_READERS: Mapping[str, Callable[[object], Any]] = {
    "system": Axis("system", "system", str, choices=("slurm", "pbs", "sge", "lsf")).value,
    "jobs": Axis("jobs", "number of jobs", int, 1, 10_000).value,
    "cores": Axis("cores", "number of cores of a job", int, 1, 4096).value,
    "memory": _memory,
    "walltime": _walltime,
    "interface": _interface,
    **dict.fromkeys(("queue", "host", "resources"), _word),
    **dict.fromkeys(("shared_folder", "log_folder"), lambda v: _word(str(local_path(_line(v))))),
    **dict.fromkeys(("directives", "omit_directives", "setup"), _lines),
}


def _read(key: str, value: object) -> Any:
    try:
        return _READERS.get(key, _line)(value)
    except InputError:
        raise
    except ValueError as problem:
        raise InputError(f"{key} is {short_repr(value)}, but {problem}.") from None


def read_cluster_file(path: str | PathLike[str]) -> ClusterFile:
    """Read and check a cluster file."""
    keys = {field.name: field.default is MISSING for field in fields(ClusterFile)}
    with naming_file(path):
        table = match_keys(read_toml(path), keys, "key")
        if missing := [key for key, required in keys.items() if required and key not in table]:
            raise InputError(
                f"it lacks {' and '.join(missing)}. A cluster file reads like: "
                'system = "slurm", jobs = 10, cores = 16, memory = "16GB", walltime = "02:00:00", '
                "each on a line of its own."
            )
        table = {"shared_folder": ClusterFile.shared_folder} | table
        file = ClusterFile(**{key: _read(key, value) for key, value in table.items()})
        if file.host and file.interface:
            raise InputError("host and interface each say where to listen. Keep one.")
        if file.resources and file.system not in ("pbs", "sge"):
            raise InputError(f"resources is for PBS and SGE. With {file.system}, use directives.")
        if file.system == "sge" and file.cores > 1 and "-pe " not in " ".join(file.directives):
            raise InputError(
                f"SGE gives a job {file.cores} cores only in a parallel environment. "
                f'Name your site\'s, as directives = ["-pe smp {file.cores}"].'
            )
        return file

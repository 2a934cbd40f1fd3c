"""The cache of compiled functions, which `sim` and `theory` share.

numba's own cache has an index that two machines can corrupt, and fails on a damaged file or a
folder that it cannot write. Here each compiled function is one file with a checksum, named for
its source, its libraries and the CPU. Whatever goes wrong, the function is compiled again.

Several installs may share a folder, so a file is removed only when none has loaded it for a month.
"""

import hashlib
import os
import pickle
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_SECONDS_KEPT_UNUSED = 30 * 24 * 3600
_LIBRARIES = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)


def source_digest(folder: Path) -> str:
    """Return a digest of every module below a folder, since a function can inline any of them."""
    sources = (path.read_bytes() for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


def _folders() -> list[Path]:
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "epochal")]
    return [Path(__file__).with_name("__pycache__"), Path(user_cache_dir("epochal", False))]


def _checksum(name: str, payload: bytes) -> bytes:
    return hashlib.sha256(name.encode() + payload).digest()


def _remove_unused(folder: Path) -> None:
    for path in (*folder.glob("*.nbc"), *folder.glob("*.partial")):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _SECONDS_KEPT_UNUSED:
                path.unlink()


class _Cache(NullCache):  # type: ignore[misc]
    def __init__(self, function: Any, sources: str) -> None:
        self._function, self._sources = function, sources

    def _file_name(self, signature: Any, codegen: Any) -> str:
        function, cpu = self._function, codegen.magic_tuple()
        key = (function.__module__, str(signature), self._sources, cpu, _LIBRARIES)
        return f"{function.__name__}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Machine code needs only the runtime. numba would also import all that its compiler uses.
        rtsys.initialize(context)
        name = self._file_name(signature, context.codegen())
        for folder in _folders():
            with suppress(OSError):
                content = (folder / name).read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if checksum == _checksum(name, payload):
                    with suppress(OSError):
                        os.utime(folder / name)  # marks it as in use
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # it holds addresses of this process
            return
        name, payload = self._file_name(signature, compiled.codegen), dumps(compiled._reduce())
        for folder in _folders():
            temporary = folder / f"{uuid.uuid4().hex}.partial"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                _remove_unused(folder)
                temporary.write_bytes(_checksum(name, payload) + payload)
                return os.replace(temporary, folder / name)
            except OSError:
                with suppress(OSError):
                    temporary.unlink()


def cached(dispatcher: Any, sources: str) -> Any:
    """Make a numba function keep its machine code on disk for as long as ``sources`` is the same.

    The function must be defined at the top level of its module, since its name identifies it.
    """
    if not numba.config.DISABLE_JIT:
        dispatcher._cache = _Cache(dispatcher.py_func, sources)
    return dispatcher

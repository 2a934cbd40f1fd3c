"""The numba options of the loops that NumPy cannot vectorise."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from ...kernel_cache import cached, source_digest

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = source_digest(Path(__file__).parent)
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": {"contract"}}


def compiled(function: Function, *, allocates: bool = False) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    Unless it ``allocates``, its arrays go without reference counts, which would take most of the
    time of loops as short as these.
    """
    dispatcher = numba.njit(nogil=True, _nrt=allocates, **_OPTIONS)(function)
    return cast(Function, cached(dispatcher, _SOURCES))


def compiled_allocating(function: Function) -> Function:
    """Compile as `compiled` does a function that makes arrays."""
    return compiled(function, allocates=True)


def inline(function: Function) -> Function:
    """Compile a function into each one that calls it.

    It counts no references, so a caller that allocates must get no array back from it.
    """
    options = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Compile a function that only those of `compiled_allocating` call."""
    return cast(Function, numba.njit(_nrt=True, no_cpython_wrapper=True, **_OPTIONS)(function))

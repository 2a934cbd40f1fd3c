"""A copy of a user's numba function and of all that it uses from outside itself, at one moment.

numba reads global values once, when it compiles. A snapshot makes the same values enter the
compiled code, the store's identity and the workers' copy, whatever the user changes later.
"""

import inspect
import sys
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from enum import Enum
from numbers import Number
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numba
import numpy as np
from numba.extending import is_jitted

from ...errors import InputError
from . import former
from .contents import declared_signatures
from .identity import Identity
from .randomness import global_draw
from .source import ATTRIBUTE_READS, GLOBAL_READS, check_not_edited, names_in

_LIBRARIES = sys.stdlib_module_names - {"__main__"} | {"numba", "numpy", "scipy"}
_NO_MODULE = "<snapshot>"
"""Nothing can be imported under this name, so cloudpickle sends such objects by value."""


@dataclass(frozen=True)
class Snapshot:
    """A copy of a function that needs none of its author's modules."""

    digest: str
    """The digest of the copy's `Identity`."""
    former_digest: str
    """The digest that release 0.2.0 recorded."""
    pickled: bytes = field(compare=False, repr=False)

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Snapshot":
        """Copy a function. Raise `InputError` if it uses random numbers, or what numba cannot."""
        copier = _Copier()
        copier.function(function, function.__name__)
        identity = Identity([(copy, str(types)) for copy, _, types in copier.copies], _NO_MODULE)
        if draw := global_draw(identity.functions):
            raise InputError(
                f"it calls {draw}, but it must always give a string the same score. Draw random "
                "tables outside the function, from np.random.default_rng(seed)."
            )
        pickled = cloudpickle.dumps(copier.copies)
        return cls(identity.digest, former.landscape_digest(copier.seen), pickled)

    def function(self) -> Any:
        """Return the copy, as a Python function whose helpers are numba's."""
        copies = cloudpickle.loads(self.pickled)
        for copy, file, _ in copies:  # cloudpickle drops the file's name, which messages need
            copy.py_func.__code__ = _in_file(copy.py_func.__code__, file)
        for copy, _, signatures in copies:
            if signatures and not copy.signatures:
                for signature in signatures:
                    copy.compile(signature)
                copy.disable_compile()
        return copies[-1][0].py_func


class _Copier:
    """Copies values, and lists each one that it sees, with its name."""

    def __init__(self) -> None:
        self.seen: list[tuple[str, Any]] = []
        self.copies: list[tuple[Any, str, list[Any]]] = []
        """Each function after those that it calls, with its file and its declared types."""
        self._functions: dict[FunctionType, Any] = {}

    def copy(self, value: Any, name: str, attributes: set[str]) -> Any:
        """Return a copy of what a function calls ``name``; of a module, only these attributes."""
        is_array = isinstance(value, np.ndarray) and not value.dtype.hasobject
        if is_array or isinstance(
            value, Enum | Number | np.generic | np.dtype | str | bytes | None
        ):
            self.seen.append((name, value))
            return deepcopy(value)
        if isinstance(value, tuple):
            self.seen.append((name, value))
            items = (self.copy(item, f"{name}[{i}]", set()) for i, item in enumerate(value))
            return tuple.__new__(type(value), items)
        if _home(value).split(".")[0] in _LIBRARIES:
            self.seen.append((name, value))
            return value
        if inspect.isfunction(value) or is_jitted(value):
            return self.function(value, name)
        if inspect.ismodule(value):
            module = ModuleType(_NO_MODULE)
            for key in sorted(attributes & vars(value).keys()):
                setattr(module, key, self.copy(vars(value)[key], key, attributes - {key}))
            return module
        raise InputError(
            f"it uses {name}, a {type(value).__name__}. From outside itself, it can use "
            "numbers, tuples, NumPy arrays and other functions."
        )

    def function(self, given: Any, name: str) -> Any:
        """Return a copy of a function for numba to compile, with copies of all that it uses."""
        original: FunctionType = getattr(given, "py_func", given)
        code, closure = original.__code__, original.__closure__ or ()
        check_not_edited(original)
        self.seen.append((name, code))
        if original in self._functions:
            return self._functions[original]
        cells = tuple(CellType() for _ in closure)
        defaults = deepcopy(original.__defaults__)  # numba.jit reads them at once
        copy = FunctionType(code, {"__name__": _NO_MODULE}, argdefs=defaults, closure=cells)
        options = getattr(given, "targetoptions", {"nopython": True}) | {"boundscheck": True}
        if signatures := declared_signatures(given):
            options["locals"] = given.locals
        jitted = self._functions[original] = numba.jit(**options)(copy)
        attributes = names_in(code, ATTRIBUTE_READS)
        for key in sorted(names_in(code, GLOBAL_READS) & original.__globals__.keys()):
            copy.__globals__[key] = self.copy(original.__globals__[key], key, attributes)
        for key, old, new in zip(code.co_freevars, closure, cells, strict=True):
            new.cell_contents = self.copy(old.cell_contents, key, attributes)
        copy.__defaults__ = self.copy(original.__defaults__, "defaults", set())
        if signatures:
            self.seen.append(("", signatures))
        self.copies.append((jitted, code.co_filename, signatures))
        return jitted


def _in_file(code: CodeType, file: str) -> CodeType:
    constants = (_in_file(c, file) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_filename=file, co_consts=tuple(constants))


def _home(value: Any) -> str:
    """Return the name of the module that a function, a class or a module is from, or else ""."""
    if inspect.ismodule(value):
        return value.__name__
    if inspect.isfunction(function := getattr(value, "py_func", value)):
        return str(function.__globals__.get("__name__", ""))
    return getattr(value, "__module__", type(value).__module__) or "" if callable(value) else ""

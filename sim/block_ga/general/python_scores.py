"""A user's landscape as Python runs it, which is what its compiled code must agree with."""

import math
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted
from numpy.typing import NDArray

_HIDDEN_BY_COMPILING = ("too large to convert", "negative integer powers", "access local variable")


class PythonScores:
    """Runs a function and its helpers uncompiled.

    NumPy's own integers overflow too: ``total += bits[i]`` would end at 127, where numba counts
    on. So the function is run with ever wider numbers, until nothing overflows.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        as_written, wide = _Uncompiler(widen=False), _Uncompiler(widen=True)
        first, second = as_written.copy(function), wide.copy(function)
        self._variants = [(first, np.int64), (second, np.int64), (second, object)]
        if as_written.needs_bytes:
            self._variants = [(first, np.int8), (second, np.int8)]

    def disagreement(self, compiled: float, bits: NDArray[np.int8], N: int, K: int) -> str:
        """Return words for what Python gives if it is not the compiled score, and else ""."""
        other, is_certain = "", False
        for function, dtype in self._variants:
            if dtype is object and is_certain:  # Python's objects would add up in numba's order
                break
            overflows = _Log()
            try:
                with np.errstate(all="ignore", over="log", call=overflows):
                    score = float(function(bits.astype(dtype), N, K))
            except Exception as error:  # most only show that the code is written for numba
                if any(text in str(error) for text in _HIDDEN_BY_COMPILING):
                    other = other or f"raises {error!r}"
                continue
            is_certain = not overflows and math.isfinite(score) and abs(score - compiled) > 1e-9
            if math.isclose(score, compiled, abs_tol=1e-9):
                if not overflows:
                    return ""
            elif all("subtract" in text or "negative" in text for text in overflows):
                other = f"gives {score:.15g}"
        return other


class _Log(list[str]):
    write = list.append


class _Uncompiler:
    """Copies a function with all that it uses, and puts Python's functions in place of numba's."""

    def __init__(self, *, widen: bool) -> None:
        self._widen = widen
        self._copies: dict[Any, Any] = {}
        self.needs_bytes = False
        """Whether the code relies on the type of the bits."""

    def copy(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic) and self._widen:
            is_narrow = value.dtype.kind in "iuf" and value.itemsize < 8
            return (
                value.astype(float if value.dtype.kind == "f" else np.int64) if is_narrow else value
            )
        if isinstance(value, tuple):
            return tuple.__new__(type(value), map(self.copy, value))
        if isinstance(value, ModuleType) and value.__spec__ is None:  # a copy of a user's module
            module = ModuleType(value.__name__)
            vars(module).update({name: self.copy(each) for name, each in vars(value).items()})
            return module
        if is_jitted(value) and not value._can_compile:  # its declared types convert the values
            self.needs_bytes |= any(_takes_array(types) for types in value.signatures)
            return value
        if is_jitted(value) or (isinstance(value, FunctionType) and not self._copies):
            return self._function(getattr(value, "py_func", value))
        return value

    def _function(self, function: FunctionType) -> Any:
        if function not in self._copies:
            code, closure = function.__code__, function.__closure__ or ()
            cells, scope = tuple(CellType() for _ in closure), dict(function.__globals__)
            copy = self._copies[function] = FunctionType(code, scope, closure=cells)
            scope |= {name: self.copy(value) for name, value in scope.items()}
            for old, new in zip(closure, cells, strict=True):
                new.cell_contents = self.copy(old.cell_contents)
            copy.__defaults__ = self.copy(function.__defaults__)
            self.needs_bytes |= not {"view", "tobytes", "frombuffer"}.isdisjoint(code.co_names)
        return self._copies[function]


def _takes_array(types: tuple[Any, ...]) -> bool:
    return any(str(getattr(each, "dtype", "")) == "int8" for each in types)

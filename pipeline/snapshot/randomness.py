"""Find calls of Python's and NumPy's global random generators, which no sweep's seed reaches."""

import inspect
import random
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from .bytecode import names_in

GLOBAL_GENERATORS = (random.random.__self__, np.random.rand.__self__)  # type: ignore[attr-defined]


def global_draw(functions: Iterable[FunctionType]) -> str:
    """Return where some functions draw from such a generator, or "" if they seed it or do not."""
    draws = []
    for function in functions:
        code = function.__code__
        for name in (name for name in names_in(code) if name.is_global):
            value = function.__globals__.get(name.parts[0])
            for part in name.parts[1:]:
                value = vars(value).get(part) if isinstance(value, ModuleType) else None
            if value is np.random.seed or value is random.seed:
                return ""
            if _draws(value):
                draws.append(f"{'.'.join(name.parts)} ({code.co_filename}, line {name.line})")
    return draws[0] if draws else ""


def _draws(value: Any) -> bool:
    owner = getattr(value, "__self__", None) if inspect.isroutine(value) else None
    return any(owner is each for each in GLOBAL_GENERATORS) and "state" not in value.__name__

"""Find calls of Python's and NumPy's global random generators, which no sweep's seed reaches."""

import inspect
import random
from collections.abc import Iterable
from types import FunctionType
from typing import Any

import numpy as np

from .source import ATTRIBUTE_READS, GLOBAL_READS, instructions

GLOBAL_GENERATORS = (random.random.__self__, np.random.rand.__self__)  # type: ignore[attr-defined]


def global_draw(functions: Iterable[FunctionType]) -> str:
    """Return where some functions draw from such a generator, or "" if they seed it or do not."""
    draws, name, value = [], "", None
    for function in functions:
        for step in instructions(code := function.__code__):
            if step.opname in GLOBAL_READS:
                name, value = step.argval, function.__globals__.get(step.argval)
            elif step.opname in ATTRIBUTE_READS and inspect.ismodule(value):
                name, value = f"{name}.{step.argval}", vars(value).get(step.argval)
            elif step.opname != "EXTENDED_ARG":
                value = None
            if value is np.random.seed or value is random.seed:
                return ""
            if _draws(value) and step.positions:
                draws.append(f"{name} ({code.co_filename}, line {step.positions.lineno})")
    return draws[0] if draws else ""


def _draws(value: Any) -> bool:
    owner = getattr(value, "__self__", None) if inspect.isroutine(value) else None
    return any(owner is each for each in GLOBAL_GENERATORS) and "state" not in value.__name__

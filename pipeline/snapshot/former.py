"""The digests that release 0.2.0 gave a user's code, by which its stores still know that code."""

import ast
import inspect
import io
import textwrap
from collections.abc import Iterable
from enum import Enum
from hashlib import sha256
from numbers import Number
from tokenize import TokenError
from types import CodeType
from typing import Any

import numpy as np
from pydantic import BaseModel

from .identity import digest_of
from .source import file_text_of, instructions

_LEFT_OUT = """
    _fault _look_at _observed _states _stepped_runs advice batch blank_traces combine
    constant_variables constants constants_of coordinates cost derive describe dimensions
    faster_ways generations_within grid_axes implied in_full largest_sizes observer on_grid
    parameters question read_grid report run_variables sizes sources summarised_samples summary
    summary_variables with_implied
"""


def model_digest(model: type) -> str:
    """Return the digest of a `StepModel`, which covers its plain methods and nothing else."""
    texts = [
        f"{name}: {_statements(method.__code__)}"
        for name, method in inspect.getmembers(model, inspect.isfunction)
        if not (name in _LEFT_OUT.split() or hasattr(BaseModel, name) or name.startswith("__"))
        and not (method.__module__ or "").startswith("epochal.")
    ]
    return digest_of(str(texts))


def landscape_digest(values: Iterable[tuple[str, Any]]) -> str:
    """Return the digest of a landscape, from the names and values that its copy was made of."""
    return digest_of("\n".join(f"{n}: {_text(value)}" if n else str(value) for n, value in values))


def _text(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape} {sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, Enum):
        return repr(value)
    if isinstance(value, Number | np.generic | np.dtype | str | bytes | None):
        return f"{type(value).__name__} {value!s}"
    if isinstance(value, tuple):
        return getattr(value, "_fields", len(value))
    if isinstance(value, CodeType):
        return _statements(value)
    return getattr(value, "__name__", value)


def _statements(code: CodeType) -> str:
    lines = io.StringIO(file_text_of(code)).readlines()[code.co_firstlineno - 1 :]
    try:
        definition = ast.parse(textwrap.dedent("".join(inspect.getblock(lines)))).body[0]
    except (SyntaxError, TokenError, IndexError):
        definition = None
    if isinstance(definition, ast.FunctionDef) and definition.name == code.co_name:
        statements = definition.body[ast.get_docstring(definition) is not None :]
        return "\n".join([str(code.co_varnames[: code.co_argcount]), *map(ast.unparse, statements)])
    return str([(s.opname, s.argval) for s in instructions(code) if not inspect.iscode(s.argval)])

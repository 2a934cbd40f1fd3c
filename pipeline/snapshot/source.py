"""The source of a function that is running, which its file may no longer hold.

Every text that a file was seen to have is kept. One is a function's source only if it compiles to
the function's code.
"""

import __future__

import ast
import linecache
import tokenize
import warnings
from collections import defaultdict
from functools import cache
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from ..errors import InputError
from .bytecode import nested, steps_of

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_WITHOUT_EFFECT = {"annotation", "returns", "type_comment", "kind", "ctx"}


class Source(NamedTuple):
    """A function's definition, the text of its file, and the line on which it begins."""

    definition: Definition
    file: str
    line: int


_texts: dict[str, dict[str, None]] = defaultdict(dict)
_found: dict[CodeType, Source] = {}


def source_of(function: FunctionType) -> Source | None:
    """Return a function's source, or None if Python keeps none, as at its prompt."""
    code = function.__code__
    if code not in _found:
        _texts[code.co_filename][_read(code.co_filename)] = None
        for text in reversed([*_texts[code.co_filename]]):
            if source := _find(code, text):
                _found[code] = source
                break
    return _found.get(code)


def check_not_edited(function: FunctionType) -> None:
    """Refuse a function whose source was lost to an edit, since no later run could match it."""
    file, scope = function.__code__.co_filename, function.__globals__
    # Other loaders, such as pytest's, may change the code that they load.
    is_plain = type(scope.get("__loader__")) is SourceFileLoader and scope.get("__file__") == file
    if is_plain and source_of(function) is None and _read(file):
        raise InputError(
            f"{file} was edited after Python had loaded {function.__code__.co_qualname} from it. "
            "Restart Python. If that does not help, delete the folder __pycache__ beside the file."
        )


def statements_of(function: FunctionType) -> str:
    """Return a function's parameters and statements, without comments, docstrings or layout.

    The text is the same in every version of Python, unless there is no source.
    """
    source = source_of(function)
    return _statements(source.definition) if source else steps_of(function.__code__)


@cache
def _statements(definition: Definition) -> str:
    given = definition.args
    parameters = [given.posonlyargs + given.args, [given.vararg], given.kwonlyargs, [given.kwarg]]
    return _dump([parameters, definition.body])


def _dump(node: Any) -> str:
    """Return a syntax tree as text. That of `ast.dump` or `ast.unparse` depends on the version."""
    if isinstance(node, list):
        # A constant by itself is a docstring, and some versions put empty ones into f-strings.
        return f"[{', '.join(filter(None, map(_dump, node)))}]"
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return ""
    if isinstance(node, ast.AnnAssign):
        return _dump(ast.Assign([node.target], node.value)) if node.value else ""
    if isinstance(node, ast.JoinedStr):
        return "f" + _dump([part for part in node.values if getattr(part, "value", None) != ""])
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = [(name, value) for name, value in ast.iter_fields(node) if value not in (None, [])]
    texts = (f"{name}={_dump(value)}" for name, value in fields if name not in _WITHOUT_EFFECT)
    return f"{type(node).__name__}({', '.join(texts)})"


def _read(file: str) -> str:
    try:
        with tokenize.open(file) as lines:
            return lines.read()
    except (OSError, SyntaxError, ValueError):
        return "".join(linecache.getlines(file))  # where notebooks keep their cells


def _find(code: CodeType, text: str) -> Source | None:
    codes, definitions = _compiled(text, code.co_flags & __future__.annotations.compiler_flag)
    same = [c for c in codes if c.co_name == code.co_name and steps_of(c) == steps_of(code)]
    if not same:
        return None
    found = min(same, key=lambda other: abs(other.co_firstlineno - code.co_firstlineno))
    # Lambdas can share a line, and lie inside each other. The inner ones come last.
    for definition in reversed(definitions):
        first = [*getattr(definition, "decorator_list", ()), definition][0]
        place = getattr(definition, "name", "<lambda>"), first.lineno
        if place == (found.co_name, found.co_firstlineno) and _encloses(definition, found):
            return Source(definition, text, first.lineno)
    return None


def _encloses(definition: Definition, code: CodeType) -> bool:
    if not isinstance(body := definition.body, ast.expr):
        return True
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = [((a, x), (b, y)) for a, b, x, y in code.co_positions() if y]
    return all(start <= a and b <= end for a, b in spans)


@cache
def _compiled(text: str, flags: int) -> tuple[list[CodeType], list[Definition]]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Python has given them already
            tree = ast.parse(text)
            flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            code = compile(tree, "", "exec", flags, dont_inherit=True)
    except (SyntaxError, ValueError):
        return [], []
    return list(nested(code)), [node for node in ast.walk(tree) if isinstance(node, Definition)]

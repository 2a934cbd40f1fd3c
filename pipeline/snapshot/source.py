"""Read a loaded function: its instructions, and its source, which its file may no longer hold.

Every text that a file was seen to have is kept. One is a function's source only if it compiles to
the function's code.
"""

import ast
import dis
import linecache
import tokenize
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from typing import Any

from ...errors import InputError

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

GLOBAL_READS = ("LOAD_GLOBAL", "LOAD_NAME")
ATTRIBUTE_READS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_WITHOUT_EFFECT = {"annotation", "returns", "type_comment", "kind", "ctx"}

_texts: dict[str, set[str]] = defaultdict(set)


@cache
def instructions(code: CodeType) -> list[dis.Instruction]:
    """Return the instructions of some code, and then those of the functions inside it."""
    return [step for part in _nested(code) for step in dis.get_instructions(part)]


def names_in(code: CodeType, kinds: tuple[str, ...]) -> set[str]:
    """Return the names that some code's instructions of these kinds refer to."""
    return {step.argval for step in instructions(code) if step.opname in kinds}


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def file_text_of(code: CodeType) -> str:
    """Return the text that some code was compiled from, or "" if it is lost, as at the prompt."""
    texts = _texts[file := code.co_filename]
    if not any(code in _parsed(text)[0] for text in tuple(texts)):
        try:
            with tokenize.open(file) as lines:
                texts.add(lines.read())
        except (OSError, SyntaxError, ValueError):  # a notebook's cell, which never changes
            return "".join(linecache.getlines(file))
    return next((text for text in tuple(texts) if code in _parsed(text)[0]), "")


def definition_of(function: FunctionType) -> Definition | None:
    """Return a function's syntax tree, or None if it has no source."""
    definitions = _parsed(file_text_of(code := function.__code__))[1]
    return next((each for each in definitions if _defines(each, code)), None)


@cache
def _parsed(text: str) -> tuple[set[CodeType], list[Definition]]:
    """Return the code objects and the definitions in a text, the inner definitions first."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python has given them already
            tree = ast.parse(text)
            code = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError):
        return set(), []
    return set(_nested(code)), [n for n in ast.walk(tree) if isinstance(n, Definition)][::-1]


def _defines(definition: Definition, code: CodeType) -> bool:
    if not isinstance(definition, ast.Lambda):
        first = [*definition.decorator_list, definition][0]
        return (definition.name, first.lineno) == (code.co_name, code.co_firstlineno)
    body = definition.body  # lambdas can share a line, so their columns decide
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    is_inside = all(start <= (a, x) and (b, y) <= end for a, b, x, y in code.co_positions() if y)
    return is_inside and (code.co_name, code.co_firstlineno) == ("<lambda>", definition.lineno)


def check_not_edited(function: FunctionType) -> None:
    """Refuse a function whose source was lost to an edit, since no later run could match it."""
    file, scope = function.__code__.co_filename, function.__globals__
    # Other loaders, such as pytest's, may change the code that they load.
    is_plain = type(scope.get("__loader__")) is SourceFileLoader and scope.get("__file__") == file
    if is_plain and definition_of(function) is None and _texts[file]:
        raise InputError(
            f"{file} was edited after Python had loaded {function.__code__.co_qualname} from it. "
            "Restart Python. If that does not help, delete the folder __pycache__ beside the file."
        )


def statements_of(function: FunctionType) -> object:
    """Return a function's parameters and statements, without comments, docstrings or layout.

    They are the same in every version of Python, unless there is no source.
    """
    if (definition := definition_of(function)) is None:
        steps = instructions(function.__code__)
        return [(s.opname, s.argval) for s in steps if not isinstance(s.argval, CodeType)]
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

"""Find the variables that a user's code changes as it runs, such as caches and counters.

They enter its identity with the values that they had when they were first seen. Otherwise a run
would change the identity of the code that makes it.
"""

import ast
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from .source import definition_of

_ABSENT = NotImplemented  # which, unlike a new object(), is its own copy
_MUTATING_METHODS = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "fill", "insert", "move_to_end"),
    *("pop", "popitem", "popleft", "put", "remove", "setdefault", "subtract", "update", "write"),
}
_MUTATING_FUNCTIONS = {"at", "copyto", "heappop", "heappush", "insort"}

_first_values: dict[tuple[int, str], tuple[Any, Any]] = {}
"""By the id of an object and a name in it. The object is kept too, so that its id stays its own."""


class Mutations:
    """The names that some functions assign to, and those of the objects that they change in place.

    Names alone are compared, so it errs towards too many. A local variable ``x`` of a function
    ``f`` has the name "f:x".
    """

    def __init__(self, functions: Iterable[FunctionType] = ()) -> None:
        self.variables: set[str] = set()
        self.attributes: set[str] = set()
        self.objects: set[str] = set()
        self._aliases: list[tuple[str, str]] = []
        trees = {f.__code__: tree for f in functions if (tree := definition_of(f))}
        self._functions = {code.co_name: code for code in trees}
        for code, tree in trees.items():
            for node in ast.walk(tree):
                self._read(node, code)
        while more := {b for a, b in self._aliases if a in self.objects} - self.objects:
            self.objects |= more

    def _read(self, node: ast.AST, code: CodeType) -> None:
        match node:
            case ast.Global(names) | ast.Nonlocal(names):
                self.variables.update(names)
            case ast.Attribute(inner, name, ast.Store()) if _name(inner, code) != "__init__:self":
                self.attributes.add(name)
            case ast.Subscript(inner, _, ast.Store() | ast.Del()) | ast.keyword("out", inner):
                self.objects.add(_name(inner, code))
            case ast.Assign([ast.Name() as alias], ast.Name() | ast.Attribute() as value):
                self._aliases.append((_name(alias, code), _name(value, code)))
            case ast.Call(function, [first, *_]) if _name(function, code) in _MUTATING_FUNCTIONS:
                self.objects.add(_name(first, code))
            case ast.Call(ast.Attribute(inner, name)) if name in _MUTATING_METHODS:
                self.objects.add(_name(inner, code))
        if isinstance(node, ast.Call) and (callee := self._functions.get(_name(node.func, code))):
            parameters = (name for name in callee.co_varnames if name not in ("self", "cls"))
            given = [*zip(parameters, node.args, strict=False)]
            given += [(str(word.arg), word.value) for word in node.keywords]
            self._aliases += [(f"{callee.co_name}:{n}", _name(value, code)) for n, value in given]

    def at_first(
        self, holder: object, values: Mapping[str, Any], assigned: Iterable[str] = ()
    ) -> dict[str, Any]:
        """Return the values that an object holds by name, with the first of those that change."""
        found = dict(values)
        for name in self.objects & values.keys():
            is_buffer = isinstance(value := values[name], np.ndarray)  # perhaps from np.empty
            found[name] = first_value(value, "", np.zeros_like(value) if is_buffer else value)
        found |= {name: first_value(holder, name, values.get(name, _ABSENT)) for name in assigned}
        return {name: value for name, value in found.items() if value is not _ABSENT}


def first_value(holder: object, name: str, value: Any) -> Any:
    """Return a copy of the value that the first call with this object and this name had."""
    if (id(holder), name) not in _first_values:
        with suppress(Exception):  # what cannot be copied, such as a file, is not read either
            value = deepcopy(value)
        _first_values[id(holder), name] = holder, value
    return _first_values[id(holder), name][1]


def _name(node: ast.AST, code: CodeType) -> str:
    """Return the name of the object that an expression stands for, or takes an item of."""
    match node:
        case ast.Name(name) if name in code.co_varnames + code.co_cellvars:
            return f"{code.co_name}:{name}"
        case ast.Name(name) | ast.Attribute(_, name):
            return name
        case ast.Subscript(inner) | ast.Call(ast.Attribute(inner, "get" | "setdefault")):
            return _name(inner, code)
    return ""

"""The variables that a user's code changes as it runs, such as caches and counters.

They enter its identity with the values that they had when they were first seen. Otherwise a run
would change the identity of the code that makes it.
"""

import ast
import inspect
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .libraries import OwnCode
from .source import source_of

MISSING: Any = object()

_WHOLE = object()
_CHANGING_METHODS = {"pop", "popitem", "popleft", "setdefault"}
_CHANGING_STATEMENTS = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "fill", "insert"),
    *("move_to_end", "put", "remove", "subtract", "update", "write"),
}
"""These methods count where their result is dropped, since some libraries' return a new object."""
_CHANGING_FUNCTIONS = {"at", "copyto", "heappop", "heappush", "insort"}

_first_values: dict[tuple[int, Any], tuple[Any, Any]] = {}
"""By the id of an object and a key in it. The object is kept too, so that its id stays its own."""


@dataclass
class Instance:
    """Stands for any instance of a class."""

    kind: type


class Memory:
    """What some functions change outside themselves, as far as their source shows it."""

    def __init__(self, own: OwnCode) -> None:
        self._own = own
        self.places: set[tuple[int, Any]] = set()
        self._calls: dict[tuple[Any, ...], Any] = {}

    def value(self, value: Any) -> Any:
        """Return an object as it was at first if the code changes it in place, or else itself."""
        place = id(value), _WHOLE
        return _first_values[place][1] if place in self.places else value

    def entries(self, holder: Any) -> dict[Any, Any]:
        """Return the entries of a mapping, a class or a cell. Assigned ones are as at first."""
        entries = _entries(holder)
        for place in self.places:
            if place[0] == id(holder) and place[1] is not _WHOLE:
                entries[place[1]] = _first_values[place][1]
        return {key: value for key, value in entries.items() if value is not MISSING}

    def search(self, function: FunctionType, arguments: Mapping[str, Any]) -> None:
        """Note what a function changes, if some of its arguments are these objects."""
        call = (function, *((name, id(value)) for name, value in arguments.items()))
        if call in self._calls or function not in self._own or not (source := source_of(function)):
            return
        self._calls[call] = arguments
        scope = _Scope(function, source.definition, arguments)
        for node in scope.nodes:
            for holder, key in scope.changes(node):
                if holder is not MISSING and not isinstance(holder, ModuleType | Instance):
                    self._note(holder, key, source.file)
            if isinstance(node, ast.Call) and (found := scope.call(node)):
                self.search(*found)

    def _note(self, holder: Any, key: Any, file: str) -> None:
        self.places.add(place := (id(holder), key))
        if place not in _first_values:
            value = holder if key is _WHOLE else _entries(holder).get(key, MISSING)
            if isinstance(value, np.ndarray) and re.search(r"^ {0,4}\w.*=.*\bempty\(", file, re.M):
                value = value.shape  # np.empty leaves other numbers in each process
            with suppress(Exception):  # what cannot be copied, such as a file, is not read either
                value = value if value is MISSING else deepcopy(value)
            _first_values[place] = holder, value


def _entries(holder: Any) -> dict[Any, Any]:
    if isinstance(holder, CellType):
        return {} if holder == CellType() else {"": holder.cell_contents}
    return dict(vars(holder) if isinstance(holder, type) else holder)


def defaults_of(function: FunctionType) -> dict[str, Any]:
    """Return the default of each parameter that has one."""
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    last_first = zip(reversed(names), reversed(function.__defaults__ or ()), strict=False)
    return dict(last_first) | (function.__kwdefaults__ or {})


class _Scope:
    """The objects that a function's expressions stand for, where no code need run to tell."""

    def __init__(self, function: FunctionType, definition: Any, given: Mapping[str, Any]) -> None:
        body = definition.body if isinstance(definition.body, list) else [ast.Expr(definition.body)]
        self.nodes = [node for statement in body for node in ast.walk(statement)]
        self._globals, code = function.__globals__, function.__code__
        self._cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        stores = [n for n in self.nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store]
        assigned = Counter(node.id for node in stores)
        parameters = {node.arg for node in ast.walk(definition) if isinstance(node, ast.arg)}
        outer = {*self._cells, *(n for g in self.nodes if type(g) is ast.Global for n in g.names)}
        self._locals = dict.fromkeys(({*assigned} | parameters) - outer, MISSING)
        known = defaults_of(function) | dict(given)
        self._locals |= {name: value for name, value in known.items() if not assigned[name]}
        for node in self.nodes:
            match node:
                case ast.Assign([ast.Name(name)], value) if assigned[name] == 1:
                    if name not in outer | parameters:
                        self._locals[name] = self.find(value)

    def find(self, node: ast.AST) -> Any:
        """Return the object that an expression stands for, or `MISSING`."""
        match node:
            case ast.Name(name) if name in self._cells:
                return _entries(self._cells[name]).get("", MISSING)
            case ast.Name(name):
                return self._locals.get(name, self._globals.get(name, MISSING))
            case ast.Attribute(inner, "__class__") | ast.Call(ast.Name("type"), [inner]):
                owner = self.find(inner)
                kind = owner.kind if isinstance(owner, Instance) else type(owner)
                return MISSING if owner is MISSING else kind
            case ast.Attribute(inner, name) if (owner := self.find(inner)) is not MISSING:
                owner = owner.kind if isinstance(owner, Instance) else owner
                return inspect.getattr_static(owner, name, MISSING)
            case ast.Subscript(inner, ast.Constant(key)) if type(owner := self.find(inner)) is dict:
                return owner.get(key, MISSING)
        return MISSING

    def changes(self, node: ast.AST) -> Iterator[tuple[Any, Any]]:
        """Yield the object that a node changes, with the key that it assigns to or `_WHOLE`."""
        match node:
            case ast.Name(name, ast.Store()) if name not in self._locals:
                yield (self._cells[name], "") if name in self._cells else (self._globals, name)
            case ast.Attribute(inner, name, ast.Store() | ast.Del()):
                owner = self.find(inner)
                if isinstance(owner, type | Instance):
                    yield owner, name
                else:
                    yield (vars(owner), name) if hasattr(owner, "__dict__") else self._whole(inner)
            case ast.Subscript(inner, index, ast.Store() | ast.Del()):
                is_entry = isinstance(index, ast.Constant) and isinstance(self.find(inner), dict)
                yield (
                    (self.find(inner), ast.literal_eval(index)) if is_entry else self._whole(inner)
                )
            case ast.Call(ast.Attribute(inner, "setdefault"), [ast.Constant(key), *_]):
                if isinstance(owner := self.find(inner), dict):
                    yield owner, key
            case ast.Call(ast.Attribute(_, name) | ast.Name(name), [first, *_]) if (
                name in _CHANGING_FUNCTIONS
            ):
                yield self._whole(first)
            case ast.Call(ast.Attribute(inner, name)) if name in _CHANGING_METHODS:
                yield self._whole(inner)
            case ast.Expr(ast.Call(ast.Attribute(inner, name) as method)) if (
                name in _CHANGING_STATEMENTS
            ):
                # What a method in Python changes is found by searching it.
                if isinstance(self.find(inner), dict) or not inspect.isfunction(self.find(method)):
                    yield self._whole(inner)
            case ast.keyword("out", value):
                yield self._whole(value)

    def _whole(self, node: ast.AST) -> tuple[Any, Any]:
        """Return the innermost known object that holds what an expression stands for."""
        while (found := self.find(node)) is MISSING or inspect.ismemberdescriptor(found):
            match node:
                case ast.Subscript(inner) | ast.Attribute(inner):
                    node = inner
                case ast.Call(ast.Attribute(inner, "setdefault" | "get")):
                    node = inner
                case _:
                    return MISSING, _WHOLE
        return MISSING if isinstance(found, type | FunctionType) else found, _WHOLE

    def call(self, node: ast.Call) -> tuple[FunctionType, dict[str, Any]] | None:
        """Return the function that is called and its known arguments, if there are any."""
        function: Any = self.find(node.func)
        values = [*map(self.find, node.args)]
        if isinstance(function, staticmethod):
            function = function.__func__
        elif isinstance(function, MethodType):
            values, function = [function.__self__, *values], function.__func__
        elif inspect.isfunction(call := inspect.getattr_static(type(function), "__call__", None)):
            function, values = call, [function, *values]
        elif isinstance(node.func, ast.Attribute):
            owner, function = self.find(node.func.value), getattr(function, "__func__", function)
            values = values if isinstance(owner, ModuleType) else [owner, *values]
        if inspect.isfunction(function := getattr(function, "py_func", function)):
            names = function.__code__.co_varnames[: function.__code__.co_argcount]
            given = dict(zip(names, values, strict=False))
            given |= {word.arg: self.find(word.value) for word in node.keywords if word.arg}
            if known := {name: value for name, value in given.items() if value is not MISSING}:
                return function, known
        return None

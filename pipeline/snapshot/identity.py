"""The identity of a user's code: its functions and classes, and every value that they reach."""

import inspect
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import MISSING
from enum import Enum
from hashlib import sha256
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import PydanticUndefined

from .contents import contents, decorates
from .libraries import OwnCode, library_name
from .mutations import Mutations
from .source import ATTRIBUTE_READS, GLOBAL_READS, names_in, statements_of

_MAKE_RUNS = {"point", "derive", "sizes", "constants", "batch", "start", "step"}
_MAKE_RUNS |= {"observe", "count", "class_fitness", "population_size", "top_shares"}
"""The methods of a model from which the values of a run come."""
_LOOKUPS = {"getattr", "attrgetter", "methodcaller", "vars", "__dict__"}
"""With one of these, code can read attributes that it does not name."""


def digest_of(text: str) -> str:
    """Return 16 hexadecimal digits that stand for a text."""
    return sha256(text.encode()).hexdigest()[:16]


class Identity:
    """All that a function, a model's class or another value reaches at this moment.

    Libraries count by name. The package of ``module`` is no library, even if it is installed. A
    member of a module or of a class counts if the code names it, or if a library may call it.
    What a function imports when it runs is imported now, if ``may_import``.
    """

    def __init__(self, root: Any, module: str, *, may_import: bool = True) -> None:
        self._root, self._own, self._may_import = root, OwnCode(module), may_import
        self._mutations = Mutations()
        self._walk()
        self._mutations = Mutations(self.functions)
        self.digest = digest_of(self._walk())
        """Changes with the statements and the values, but not with comments or layout."""

    def _walk(self) -> str:
        """Return a text with a line for each object that is reached."""
        self.functions: list[FunctionType] = []
        self.decorated: list[Any] = []
        """What libraries have made of the user's functions, such as the results of numba.njit."""
        self.modules: set[str] = set()
        """The names of the user's modules that hold any of this."""
        self._labels: dict[int, tuple[str, Any]] = {}
        self._waiting: deque[Any] = deque()  # since Python limits the depth of recursion
        self._unread: list[tuple[Any, dict[str, Any], set[str]]] = []
        """Modules and classes, each with the members not yet counted and the names it inherits."""
        self._attributes: set[str] = set()
        lines = [self._text(self._root)]
        while self._waiting:
            lines.append(self._text(tuple(self._parts(self._waiting.popleft()))))
            if not self._waiting:
                lines += map(self._text, self._named_members())
        return "\n".join(lines)

    def _text(self, value: Any) -> str:
        """Return a simple value as text. Any other gets a label, and waits for its own line."""
        if value is None or type(value) in (bool, float, complex, str, bytes):
            return ascii(value)
        if type(value) is int:
            return hex(value)  # Python limits the length of decimal numbers
        if type(value) is tuple:
            return f"({', '.join(map(self._text, value))})"
        if isinstance(value, type | ModuleType) and value not in self._own:
            return library_name(value)
        if id(value) not in self._labels:
            self._labels[id(value)] = f"#{len(self._labels)}", value  # so its id stays its own
            self._waiting.append(value)
        return self._labels[id(value)][0]

    def _named_members(self) -> Iterator[tuple[Any, str, Any]]:
        """Yield, once each, the members of modules and of classes that the code so far names."""
        for holder, unread, inherited in self._unread:
            names = unread.keys() & self._attributes
            if _LOOKUPS & self._attributes:
                names |= unread.keys() - inherited
            yield from ((holder, n, unread.pop(n)) for n in sorted(names) if n[:2] != "__")

    def _parts(self, value: Any) -> Iterator[Any]:
        mutations = self._mutations
        if isinstance(value, type):
            yield from self._class(value)
        elif isinstance(value, ModuleType | Namespace):  # both hold more than the runs need
            assigned = mutations.variables | mutations.attributes
            self._unread.append((value, mutations.at_first(value, vars(value), assigned), set()))
            self.modules.add(getattr(value, "__name__", ""))
        elif value in self._own:
            yield from self._function(value)
        else:
            self.decorated += [value] if decorates(value, self._own) else []
            yield from contents(value, self._own, mutations)

    def _function(self, function: FunctionType) -> Iterator[Any]:
        code, scope, mutations = function.__code__, function.__globals__, self._mutations
        self.functions.append(function)
        self.modules.add(scope.get("__name__", ""))
        used = names_in(code, GLOBAL_READS)
        self._attributes |= names_in(code, ATTRIBUTE_READS) | (used & _LOOKUPS)
        if used & {"globals", "eval"}:
            used |= {name for name, value in scope.items() if inspect.isfunction(value)}
        # Names such as __file__ tell only how the code was loaded.
        values = {name: scope[name] for name in used & scope.keys() if name[:2] != "__"}
        values = mutations.at_first(scope, values, used & mutations.variables)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # the cell is still empty
                content = {name: cell.cell_contents}
                values |= mutations.at_first(cell, content, {name} & mutations.variables)
        last_first = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(last_first, reversed(function.__defaults__ or ()), strict=False))
        defaults |= function.__kwdefaults__ or {}
        values |= mutations.at_first(None, {f"{code.co_name}:{n}": v for n, v in defaults.items()})
        attributes = mutations.at_first(function, vars(function), mutations.attributes)
        self._unread.append((function, attributes, set()))
        yield from (statements_of(function), *sorted(values.items()))
        for name in sorted(names_in(code, ("IMPORT_NAME",))) if self._may_import else ():
            with suppress(Exception):  # the run will say what is wrong, if it gets there
                if self._own.has_package(package := name.partition(".")[0]):
                    yield from (import_module(name), sys.modules[package])

    def _class(self, kind: Any) -> Iterator[Any]:
        self.modules.add(kind.__module__)
        members = self._mutations.at_first(kind, vars(kind), self._mutations.attributes)
        members.pop("class_type", None)  # numba's, of a jitclass
        is_model = kind in getattr(self._root, "__mro__", ())
        bases = (self._root if is_model else kind).__mro__
        inherited = {name for base in bases if base not in self._own for name in vars(base)}
        # A library may call any method that overrides its own, but only some of a model make runs.
        called = {name for name in inherited if name[0] == "_" or not is_model}
        called |= {name for name in members if name[:2] == "__"}
        fields = getattr(kind, "__dataclass_fields__", {})
        if issubclass(kind, BaseModel):
            called |= {"model_post_init", *kind.__pydantic_decorators__.model_validators}
            fields = kind.__private_attributes__ | ({} if is_model else kind.model_fields)
        called = {name for name in called if self._is_method(members.get(name))}
        if is_model:  # its fields are settings, which a store compares by their values
            called |= _MAKE_RUNS & members.keys()
            for name, field in sorted(getattr(kind, "model_fields", {}).items()):
                if name not in self._root.analysis_settings:
                    yield from (each for each in _types_in(field.annotation) if each in self._own)
        yield from (kind.__bases__, *((name, members.pop(name)) for name in sorted(called)))
        for name, field in fields.items():
            defaults = (field.default, field.default_factory)
            yield name, *(d for d in defaults if d is not MISSING and d is not PydanticUndefined)
        yield getattr(kind, "_fields", ()), *getattr(kind, "_field_defaults", {}).items()
        yield from kind.__members__.items() if issubclass(kind, Enum) else ()
        self._unread.append((kind, members, inherited))

    def _is_method(self, member: Any) -> bool:
        """Return whether the user wrote a member as a method, and no library generated it."""
        function = member.fget if isinstance(member, property) else member
        function = inspect.unwrap(function) if inspect.isroutine(function) else None
        if not (inspect.isfunction(function) and function in self._own):
            return False
        return function.__code__.co_filename != "<string>" and function.__name__ != "__annotate__"


def _types_in(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _types_in(argument)

"""The identity of a user's code: its functions and classes, and every value that they reach."""

import importlib.util
import inspect
from argparse import Namespace
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from types import FunctionType, ModuleType
from typing import Any, get_args

from .bytecode import imports_in, names_in
from .contents import contents, members
from .libraries import OwnCode, library_name
from .memory import Instance, Memory, defaults_of
from .source import statements_of

_LOOKUPS = {"getattr", "attrgetter", "methodcaller", "vars", "__dict__", "eval", "globals"}
"""With one of these, code can read names that it does not spell out."""
_MODEL = "model"
_DEEPEST = 30
"""Values that lie deeper inside others wait for their turn, since Python limits recursion."""


def digest_of(text: str) -> str:
    """Return 16 hexadecimal digits that stand for a text."""
    return sha256(text.encode()).hexdigest()[:16]


class Identity:
    """All that a function or a model's class reaches at this moment. Libraries count by name.

    A module's members count if the code names them. So do a model's, and also those that override
    a library's and are not ``optional``. The packages of ``root`` and of ``modules`` are no
    libraries, even if they are installed. A module that a function imports when it runs is
    imported now, if ``may_import``.
    """

    def __init__(
        self,
        root: Any,
        *,
        optional: Collection[str] = (),
        modules: Collection[str] = (),
        may_import: bool = True,
    ) -> None:
        self._root, self._optional, self._may_import = root, optional, may_import
        self._own = OwnCode([root.__module__, *modules])
        self._memory = Memory(self._own)
        self._bases = root.__mro__ if isinstance(root, type) else ()
        self._walk()
        for function in self.functions:
            first = function.__code__.co_varnames[: function in self._selves]
            self._memory.search(function, dict.fromkeys(first, self._selves.get(function)))
        if self._memory.places:
            self._walk()
        self.digest = digest_of("\n".join(self._lines))
        """Changes with the statements and the values, but not with comments or layout."""

    def called(self) -> Iterator[FunctionType]:
        """Yield the `functions`, but for those methods of other classes that no code names."""
        for function in self.functions:
            name, owner = function.__code__.co_name, self._selves.get(function, self._root)
            kind = owner.kind if isinstance(owner, Instance) else owner
            if kind is self._root or name in self._attributes or name.startswith("__"):
                yield function

    def _walk(self) -> None:
        self.functions: list[FunctionType] = []
        self.decorated: list[Any] = []
        """What libraries have made of the user's functions, such as the results of numba.njit."""
        self.modules: set[str] = set()
        """The names of the user's modules that hold any of this."""
        self._lines: list[str] = []
        self._texts: dict[int, tuple[str, Any]] = {}
        self._attributes: set[str] = set()
        self._names: set[str] = set()
        self._selves: dict[FunctionType, Any] = {}
        self._waiting: deque[tuple[str, Any]] = deque()
        self._unread: dict[str, dict[str, Any]] = {}
        self._count = 0
        self._add("", self._model() if self._bases else [("root", self._root)])
        while self._waiting or self._add_named():
            if self._waiting:
                label, value = self._waiting.popleft()
                self._add(label, self._parts(value))

    def _add(self, label: str, parts: Iterable[tuple[str, Any]]) -> None:
        for name, value in parts:
            self._lines.append(f"{label} {name!a}: {self._text(value)}")

    def _add_named(self) -> bool:
        """Add the members of modules and of the model that the code so far names, if any."""
        before, reads_any = len(self._lines), bool(_LOOKUPS & (self._names | self._attributes))
        for label, unread in list(self._unread.items()):
            named = unread.keys() & self._attributes
            if reads_any:
                named |= unread.keys() - {*(self._optional if label == _MODEL else ())}
            self._add(label, [(n, unread.pop(n)) for n in sorted(named) if n[:2] != "__"])
        return len(self._lines) > before

    def _text(self, value: Any, depth: int = 0) -> str:
        """Return a short text for a value. The user's functions and classes wait for their turn."""
        if value is None or type(value) in (bool, float, complex, str, bytes):
            return ascii(value)
        if type(value) is int:
            return hex(value)  # Python limits the length of decimal numbers
        if id(value) not in self._texts:
            self._texts[id(value)] = "itself", value
            self._texts[id(value)] = self._new_text(value, depth), value
        return self._texts[id(value)][0]

    def _new_text(self, value: Any, depth: int) -> str:
        is_own = value in self._own
        if isinstance(value, type | ModuleType) and not is_own:
            return library_name(value)
        if any(value is base for base in self._bases):
            return _MODEL
        if not (is_own or isinstance(value, Namespace) or depth > _DEEPEST):
            return digest_of(
                " ".join(self._text(part, depth + 1) for _, part in self._parts(value))
            )
        self._count += 1
        label = f"#{self._count}"
        if isinstance(value, ModuleType | Namespace):  # both hold more than the runs need
            self._unread[label] = self._memory.entries(vars(value))
            self.modules |= {value.__name__} if is_own else set()
        else:
            self._waiting.append((label, value))
        return label

    def _parts(self, value: Any) -> Iterable[tuple[str, Any]]:
        if value in self._own:
            return self._class(value) if isinstance(value, type) else self._function(value)
        if getattr(value, "__dict__", {}).get("__wrapped__") in self._own:
            self.decorated.append(value)
        return (("", part) for part in contents(self._memory.value(value), self._own, self._memory))

    def _function(self, function: FunctionType) -> Iterator[tuple[str, Any]]:
        code, scope = function.__code__, self._memory.entries(function.__globals__)
        self.functions.append(function)
        self.modules.add(scope.get("__name__", ""))
        yield "", statements_of(function)
        names = names_in(code)
        used = {name.parts[0] for name in names if name.is_global}
        self._names |= used
        self._attributes.update(*(name.parts[1:] for name in names))
        if used & {"globals", "eval"}:
            used |= {name for name, value in scope.items() if isinstance(value, FunctionType)}
        values = {name: scope[name] for name in used & scope.keys()}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            values[name] = self._memory.entries(cell).get("")
        values |= {f"{name} =": value for name, value in defaults_of(function).items()}
        values |= {f"{name} .": v for name, v in self._memory.entries(vars(function)).items()}
        # Names such as __file__ tell only how the code was loaded.
        yield from ((name, values[name]) for name in sorted(values) if not name.startswith("__"))
        for name in imports_in(code) if self._may_import else ():
            with suppress(Exception):  # the run will say what is wrong, if it gets there
                name = importlib.util.resolve_name(name, scope.get("__package__"))
                if self._own.has_package(package := name.partition(".")[0]):
                    yield from (("import", importlib.import_module(n)) for n in (name, package))

    def _members(self, kind: type) -> dict[str, list[Any]]:
        found = members(kind, self._own, self._memory)
        self.modules |= {base.__module__ for base in kind.__mro__ if base in self._own}
        for method in (method for each in found.values() for method in each):
            if isinstance(method, property):
                method = method.fget
            if isinstance(method, FunctionType | classmethod):
                first = kind if isinstance(method, classmethod) else Instance(kind)
                self._selves.setdefault(inspect.unwrap(method), first)  # type: ignore[arg-type]
        return found

    def _class(self, kind: type) -> Iterator[tuple[str, Any]]:
        yield "", [base for base in kind.__bases__ if base not in self._own]
        yield from sorted(self._members(kind).items())

    def _model(self) -> Iterator[tuple[str, Any]]:
        model = self._root
        unread = self._unread[_MODEL] = self._members(model)
        called = {name for base in self._bases if base not in self._own for name in vars(base)}
        called |= {*model.__pydantic_decorators__.model_validators}
        for name, field in sorted(model.model_fields.items()):
            del unread[name]  # it is a setting, which a store compares by its value
            if name not in model.analysis_settings:
                yield from ((name, t) for t in _types_in(field.annotation) if t in self._own)
        for name in sorted(unread.keys() - {*self._optional}):
            if name in called or name.startswith("__"):
                yield name, unread.pop(name)


def _types_in(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _types_in(argument)

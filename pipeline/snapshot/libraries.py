"""Tell a user's own code from the libraries that it uses."""

import os
import sys
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from types import FunctionType, ModuleType
from typing import Any

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


class OwnCode:
    """The user's code: all that is not installed, and these modules' packages even if they are."""

    def __init__(self, modules: Iterable[str | None]) -> None:
        self._packages = set(map(_package, modules))

    def __contains__(self, value: object) -> bool:
        """Return whether a value is a function, a class or a module of the user's."""
        if isinstance(value, FunctionType):
            return self._has_module(value.__globals__)
        if isinstance(value, type):
            module = sys.modules.get(value.__module__)
            return self._has_module(vars(module) if module else {"__name__": value.__module__})
        return isinstance(value, ModuleType) and self._has_module(vars(value))

    def has_package(self, name: str) -> bool:
        """Return whether a module at the top level is the user's, without importing it."""
        if name in sys.modules:
            return sys.modules[name] in self
        if (spec := find_spec(name)) is None:
            return False
        file, path = spec.has_location and spec.origin, spec.submodule_search_locations
        return self._has_module({"__name__": name, "__file__": file, "__path__": path})

    def _has_module(self, scope: Mapping[str, Any]) -> bool:
        """Return whether the module with these globals is the user's."""
        package = _package(scope.get("__name__"))
        if package == "epochal" or package in self._packages:
            return package != "epochal"
        if file := scope.get("__file__") or next(iter(scope.get("__path__") or ()), None):
            return not is_installed(file)
        return package not in sys.stdlib_module_names


def is_installed(file: str) -> bool:
    """Return whether a file is part of Python, or of a package that was copied into it."""
    return file.startswith(_STANDARD_LIBRARY) or "site-packages" in file or "dist-packages" in file


def library_name(value: Any) -> str:
    """Return a name with its package, but without the inner modules, which libraries rearrange."""
    return f"{_package(getattr(value, '__module__', None))}.{getattr(value, '__name__', '')}"


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]

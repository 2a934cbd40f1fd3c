"""Tell a user's own code from the libraries that it uses."""

import os
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from types import FunctionType, ModuleType
from typing import Any

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


class OwnCode:
    """The user's code: all that is not installed, and one module's package even if it is."""

    def __init__(self, module: str) -> None:
        self._package = _package(module)

    def __contains__(self, value: object) -> bool:
        """Return whether a value is a function, a class or a module of the user's."""
        if isinstance(value, type):
            value = sys.modules.get(value.__module__) or ModuleType(value.__module__)
        if not isinstance(value, FunctionType | ModuleType):
            return False
        return self._has(value.__globals__ if isinstance(value, FunctionType) else vars(value))

    def has_package(self, name: str) -> bool:
        """Return whether a module at the top level is the user's, without importing it."""
        if not (spec := find_spec(name)):
            return False
        file, path = spec.has_location and spec.origin, spec.submodule_search_locations
        return self._has({"__name__": name, "__file__": file, "__path__": path})

    def _has(self, scope: Mapping[str, Any]) -> bool:
        """Return whether the module with these globals is the user's."""
        if (package := _package(scope.get("__name__"))) in ("epochal", self._package):
            return package != "epochal"
        file = scope.get("__file__") or next(iter(scope.get("__path__") or ()), None)
        return not is_installed(file) if file else package not in sys.stdlib_module_names


def is_installed(file: str) -> bool:
    """Return whether a file is part of Python, or of a package that was copied into it."""
    return file.startswith(_STANDARD_LIBRARY) or "site-packages" in file or "dist-packages" in file


def library_name(value: Any) -> str:
    """Return a name with its package, but without the inner modules, which libraries rearrange."""
    package = _package(getattr(value, "__module__", None)).lstrip("_")  # as in _collections
    return f"{package}.{getattr(value, '__name__', '')}"


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]

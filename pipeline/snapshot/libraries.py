"""Tell a user's own code from the libraries that it uses."""

import os
import sys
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
        scope = value.__globals__ if isinstance(value, FunctionType) else vars(value)
        return self.has_module(scope.get("__name__"), scope.get("__file__"))

    def has_module(self, name: str | None, file: str | None) -> bool:
        """Return whether the module with this name and this file is the user's."""
        if (package := _package(name)) in ("epochal", self._package):
            return package != "epochal"
        return not is_installed(file) if file else package not in sys.stdlib_module_names


def is_installed(file: str) -> bool:
    """Return whether a file is part of Python, or of a package that was copied into it."""
    return file.startswith(_STANDARD_LIBRARY) or "site-packages" in file or "dist-packages" in file


def library_name(value: Any) -> str:
    """Return a name with its package, but without the inner modules, which libraries rearrange."""
    return f"{_package(getattr(value, '__module__', None))}.{getattr(value, '__name__', '')}"


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]

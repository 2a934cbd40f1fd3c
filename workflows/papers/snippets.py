"""Show under a chart the very function that computed its numbers."""

import ast
import inspect
from collections.abc import Callable
from typing import Any


def program(function: Callable[..., Any], opening: str, *arguments: str) -> str:
    """Return code that defines a function with all that it uses, and calls it to give ``data``.

    The lines of ``opening`` come before the call, whose ``arguments`` are code too. The function
    can use modules, public functions, and the functions and plain constants of its own module.
    """
    imports: set[str] = set()
    definitions: dict[str, str] = {}

    def define(own: Callable[..., Any]) -> None:
        source, scope = inspect.getsource(own), inspect.unwrap(own).__globals__
        names = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
        for name in sorted(names & scope.keys()):
            if inspect.ismodule(value := scope[name]):
                package, _, last = value.__name__.rpartition(".")
                line = f"from {package} import {last}" if package else f"import {last}"
                imports.add(line if last == name else f"{line} as {name}")
            elif not callable(value):
                definitions[name] = f"{name} = {value!r}\n"
            elif value.__module__ == own.__module__:
                define(value)
            else:
                imports.add(f"from {value.__module__} import {name}")
        definitions[own.__name__] = source

    define(function)
    call = f"{opening}\ndata = {function.__name__}({', '.join(arguments)})".lstrip()
    head = "".join(f"{line}\n" for line in sorted(imports, key=lambda line: (line[0] == "f", line)))
    return "\n".join([head, *definitions.values(), call])

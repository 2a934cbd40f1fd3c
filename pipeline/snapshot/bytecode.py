"""What can be read from a function's compiled code, which exists even where its source does not."""

import dis
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from types import CodeType
from typing import NamedTuple

# These depend on the layout, or on whether the same notebook cell imports a name.
_IGNORED = {"NOP", "EXTENDED_ARG", "PUSH_NULL"}
_ATTRIBUTES = {"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"}


class Name(NamedTuple):
    """A name with the attributes that follow it, such as ``np.random.rand``."""

    parts: tuple[str, ...]
    """The first is "" where an attribute is read from the value of another expression."""
    is_global: bool
    line: int | None


def nested(code: CodeType) -> Iterator[CodeType]:
    """Yield some code, and that of the functions, classes and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


@cache
def names_in(code: CodeType) -> list[Name]:
    """Return every name that a function reads."""
    names = []
    for part in nested(code):
        last = None
        for step in _instructions(part):
            line = step.positions and step.positions.lineno
            if step.opname in _ATTRIBUTES:
                before = names.pop() if last else Name(("",), False, line)
                last = before._replace(parts=(*before.parts, step.argval))
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                last = Name((step.argval,), True, line)
            elif "LOAD_FAST" in step.opname or step.opname == "LOAD_DEREF":
                last = Name((step.argrepr.split()[-1],), False, line)  # 3.13 joins two steps
            else:
                last = None
            names += [last] if last else []
    return names


def imports_in(code: CodeType) -> Iterator[str]:
    """Yield the modules that a function imports when it runs, with a dot for each level up."""
    for part in nested(code):
        steps = _instructions(part)
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                yield (module := "." * level.argval + step.argval)
                yield from (module + "." * bool(step.argval) + name for name in names.argval or ())


@cache
def steps_of(code: CodeType) -> str:
    """Return what some code does, without its lines. It differs between versions of Python."""
    steps = _instructions(code)
    offsets = [step.offset for step in steps]
    parts: list[object] = [code.co_argcount, code.co_kwonlyargcount, code.co_varnames]
    for step in steps:
        value = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
        if step.opcode in dis.hasjrel:
            value = bisect_left(offsets, value)
        elif isinstance(value, CodeType):
            value = steps_of(value)
        elif isinstance(value, frozenset):
            value = sorted(map(repr, value))
        parts.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), value))
    for handler in dis.Bytecode(code).exception_entries:  # type: ignore[attr-defined]
        parts.append([bisect_left(offsets, offset) for offset in handler[:3]])
    return repr(parts)


@cache
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname not in _IGNORED]

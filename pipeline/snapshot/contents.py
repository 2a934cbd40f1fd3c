"""What a value or a class consists of, in a form that is the same in every process."""

import gc
import inspect
import os
import sys
from collections.abc import Iterator, Mapping, MutableSequence, Set
from dataclasses import MISSING
from enum import Enum
from functools import cached_property, partial, partialmethod, singledispatchmethod
from hashlib import sha256
from logging import Logger, LoggerAdapter
from numbers import Number
from pathlib import PurePath
from re import Pattern
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np
from pydantic import BaseModel
from pydantic_core import PydanticUndefined

from .libraries import OwnCode, library_name
from .memory import Memory
from .randomness import GLOBAL_GENERATORS

_BOOKKEEPING = {"_abc_impl", "class_type", "model_config", "model_fields", "model_computed_fields"}
_ATTRIBUTES: dict[type, tuple[str, ...]] = {
    property: ("fget", "fset"),
    cached_property: ("func",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    MethodType: ("__func__", "__self__"),
    partial: ("func", "args", "keywords"),
    partialmethod: ("func", "args", "keywords"),
    singledispatchmethod: ("dispatcher",),
    np.vectorize: ("pyfunc", "otypes"),
    Pattern: ("pattern", "flags"),
    Enum: ("__class__", "_name_", "_value_"),
}


def contents(value: Any, own: OwnCode, memory: Memory) -> Iterator[Any]:
    """Yield the parts of a value that is not itself a class, a module or the user's function."""
    kind = type(value)
    if any(value is each for each in (*GLOBAL_GENERATORS, os.environ)):
        return
    for known, names in _ATTRIBUTES.items():
        if isinstance(value, known):
            yield from (known.__name__, *(getattr(value, name) for name in names))
            return
    if kind not in own and (kind is FunctionType or "__wrapped__" in _attributes(value)):
        yield from _library_function(value, own, memory)
        return
    yield kind
    has_attributes = kind in own or kind is SimpleNamespace
    if isinstance(value, np.ndarray | np.generic):
        yield from (str(value.dtype), value.shape, getattr(value, "_mask", None))
        yield value.tolist() if value.dtype.hasobject else sha256(value.tobytes()).digest()
    elif isinstance(value, Number | PurePath | np.dtype | range | str | bytes):
        yield str(value)
    elif isinstance(value, Mapping):
        yield getattr(value, "default_factory", None)
        yield from (part for entry in memory.entries(value).items() for part in entry)
    elif isinstance(value, tuple | MutableSequence):
        yield from value
    elif isinstance(value, Set):
        yield from sorted(value, key=_order)
    elif not (has_attributes or isinstance(value, Iterator | Logger | LoggerAdapter)):
        yield from _library_object(value, own)
    if has_attributes:
        entries = memory.entries(_attributes(value))
        for name, member in inspect.getmembers_static(kind):
            if inspect.ismemberdescriptor(member):
                entries[name] = getattr(value, name, None)
            elif isinstance(member, cached_property):
                entries.pop(name, None)
        yield {name: entries[name] for name in sorted(entries) if not name.startswith("__")}


def members(kind: type, own: OwnCode, memory: Memory) -> dict[str, list[Any]]:
    """Return each name that the user gave a class or its bases, with all of its definitions."""
    found: dict[str, list[Any]] = {}
    for base in (base for base in kind.__mro__ if base in own):
        for name, value in memory.entries(base).items():
            if name == "model_post_init":  # pydantic adds or wraps it for private attributes
                value = inspect.unwrap(value)
            if _is_written(kind, name, value, own):
                found.setdefault(name, []).append(value)
    for name, definitions in found.items():
        if next((base for base in kind.__mro__ if name in vars(base)), kind) not in own:
            definitions.append("after a library's")
    fields = getattr(kind, "__dataclass_fields__", {})
    if issubclass(kind, BaseModel):
        fields = kind.model_fields | kind.__private_attributes__
    for place, (name, field) in enumerate(fields.items()):
        defaults = (field.default, field.default_factory)
        found[name] = [d for d in defaults if d is not MISSING and d is not PydanticUndefined]
        found[name] += [] if issubclass(kind, BaseModel) else [place]
    if issubclass(kind, Enum):
        found |= {
            name: [member, place] for place, (name, member) in enumerate(kind.__members__.items())
        }
    return found


def declared_signatures(function: Any) -> list[Any]:
    """Return the types that a numba function was declared for, if it takes no others."""
    return [] if getattr(function, "_can_compile", True) else list(function.nopython_signatures)


def _is_written(kind: type, name: str, value: Any, own: OwnCode) -> bool:
    """Return whether a member is the user's, and not what Python or a library generates."""
    if name in _BOOKKEEPING or name in getattr(kind, "_fields", ()):
        return False
    function, is_special = getattr(value, "__func__", value), name[0] == "_" == name[-1]
    if not isinstance(function, FunctionType):
        return not is_special
    function = inspect.unwrap(function)
    if function not in own:
        return "<locals>" in function.__qualname__ and not is_special  # it may be a decorator's
    # These are from dataclasses and from named tuples.
    return (
        "__create_fn__" not in function.__code__.co_qualname
        and "_tuple_new" not in function.__globals__
    )


def _attributes(value: Any) -> dict[str, Any]:
    return getattr(value, "__dict__", {})


def _library_function(value: Any, own: OwnCode, memory: Memory) -> Iterator[Any]:
    """Yield the name of a library's function, or else the user's function that it decorates."""
    attributes = _attributes(value)
    if inspect.unwrap(value) in own:
        options = attributes.get("targetoptions", {})  # those of numba
        yield from (attributes["__wrapped__"], attributes.get("registry"))
        yield [options.get(name) or None for name in ("fastmath", "error_model", "parallel")]
        yield str([attributes.get("locals"), declared_signatures(value)])
    else:
        yield library_name(value)
    for cell in getattr(value, "__closure__", None) or ():
        yield from (inner for inner in memory.entries(cell).values() if inner in own)


def _library_object(value: Any, own: OwnCode) -> Iterator[Any]:
    """Yield an object's name, or else what pickle would keep: of a lock or a file, nothing."""
    if inspect.isroutine(value) or isinstance(value, np.ufunc):
        owner = getattr(value, "__self__", None)
        yield from (library_name(value), None if inspect.ismodule(owner) else owner)
        yield from (inner for inner in gc.get_referents(value) if inner in own)  # np.frompyfunc
        return
    home = _attributes(sys.modules.get(type(value).__module__))
    if names := [name for name, each in home.items() if each is value]:  # as scipy.stats.binom
        yield min(names)
        return
    try:
        recipe = value.__reduce_ex__(4)
    except Exception:
        return
    for part in [recipe] if isinstance(recipe, str) else recipe[1:]:
        if isinstance(part, dict):
            part = {name: each for name, each in part.items() if name != "__doc__"}
        yield list(part) if isinstance(part, Iterator) else part


def _order(value: Any) -> str:
    """Return a key for the items of a set, whose own order differs between processes."""
    if isinstance(value, Set | tuple):
        return str((sorted if isinstance(value, Set) else list)(map(_order, value)))
    return getattr(value, "__qualname__", None) or repr(value)

"""Take a value apart into plainer values, which are the same in every process."""

import gc
import inspect
import os
import sys
from collections.abc import Iterator, Mapping, MutableSequence, Set
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial, partialmethod, singledispatchmethod
from hashlib import sha256
from logging import Logger, LoggerAdapter
from numbers import Number
from pathlib import PurePath
from re import Pattern
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np

from .libraries import OwnCode, library_name
from .mutations import Mutations, first_value
from .randomness import GLOBAL_GENERATORS

_ATTRIBUTES: dict[Any, tuple[str, ...]] = {
    property: ("fget", "fset"),
    cached_property: ("func",),
    staticmethod | classmethod: ("__func__",),
    MethodType: ("__func__", "__self__"),
    partial | partialmethod: ("func", "args", "keywords"),
    singledispatchmethod: ("dispatcher",),
    np.vectorize: ("pyfunc", "otypes"),
    Pattern: ("pattern", "flags"),
    Enum: ("__class__", "_name_", "_value_"),
}
"""The attributes that say what an object of each of these types does."""


def contents(value: Any, own: OwnCode, mutations: Mutations) -> Iterator[Any]:
    """Yield the parts of a value that is not itself a class, a module or the user's function."""
    if any(value is each for each in (*GLOBAL_GENERATORS, os.environ)):
        return
    for kinds, names in _ATTRIBUTES.items():
        if isinstance(value, kinds):
            yield from (getattr(value, name) for name in names)
            return
    if decorates(value, own):
        options = getattr(value, "targetoptions", {})  # those of numba
        yield from (value.__wrapped__, getattr(value, "registry", None))
        yield [options.get(name) or None for name in ("fastmath", "error_model", "parallel")]
        yield str([getattr(value, "locals", None), declared_signatures(value)])
        return
    if type(value) not in own and (inspect.isroutine(value) or isinstance(value, np.ufunc)):
        owner = getattr(value, "__self__", None)
        yield from (library_name(value), None if inspect.ismodule(owner) else owner)
        yield from (inner for inner in gc.get_referents(value) if inner in own)  # np.frompyfunc
        return
    yield (kind := type(value))
    if kind in own and any(f"{method}:self" in mutations.objects for method in vars(kind)):
        value = first_value(value, "", value)
    has_attributes = kind in own or kind is SimpleNamespace
    if isinstance(value, np.ndarray | np.generic):
        yield from (str(value.dtype), value.shape, getattr(value, "_mask", None))
        yield value.tolist() if value.dtype.hasobject else sha256(value.tobytes()).digest()
    elif isinstance(value, Number | PurePath | np.dtype | range | str | bytes):
        yield str(value)
    elif isinstance(value, Mapping):
        yield from (getattr(value, "default_factory", None), *value.items())
    elif isinstance(value, tuple | MutableSequence):
        yield from value
    elif isinstance(value, Set):
        yield from sorted(value, key=_order)
    elif not (has_attributes or isinstance(value, Iterator | Logger | LoggerAdapter)):
        yield from _pickled_state(value)
    if has_attributes:
        state: Any = object.__getstate__(value) or {}  # with slots, a pair of dictionaries
        state = (state[0] or {}) | state[1] if isinstance(state, tuple) else state
        for name, part in sorted(mutations.at_first(value, state, mutations.attributes).items()):
            if name[:2] != "__" and not isinstance(getattr(kind, name, None), cached_property):
                yield name, part


def decorates(value: Any, own: OwnCode) -> bool:
    """Return whether a library has made a value from a user's function, as numba.njit does."""
    is_wrapper = "__wrapped__" in getattr(value, "__dict__", ()) and type(value) not in own
    return is_wrapper and inspect.unwrap(value) in own


def declared_signatures(function: Any) -> list[Any]:
    """Return the types that a numba function was declared for, if it takes no others."""
    return [] if getattr(function, "_can_compile", True) else list(function.nopython_signatures)


def _pickled_state(value: Any) -> Iterator[Any]:
    """Yield a library object's name, or else what pickle keeps: of a lock or a file, nothing."""
    home = getattr(sys.modules.get(type(value).__module__), "__dict__", {})
    if names := [name for name, each in home.items() if each is value]:  # as scipy.stats.binom
        yield min(names)
        return
    with suppress(Exception):
        recipe = value.__reduce_ex__(4)
        for part in [recipe] if isinstance(recipe, str) else recipe[1:]:
            yield list(part) if isinstance(part, Iterator) else part


def _order(value: Any) -> str:
    """Return a key for the items of a set, whose own order differs between processes."""
    if isinstance(value, Set | tuple):
        return str((sorted if isinstance(value, Set) else list)(map(_order, value)))
    return getattr(value, "__qualname__", None) or repr(value)

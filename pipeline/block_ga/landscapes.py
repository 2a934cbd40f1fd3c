"""Landscapes that users write as functions, and register by name."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from ...errors import InputError
from ...sim.block_ga.landscapes import LANDSCAPES, Landscape
from ..formula import Formula
from ..model.sources import WHOLE
from ..snapshot.copy import Snapshot
from ..snapshot.identity import Identity
from ..spelling import short_repr
from .axes import TOP

Function = TypeVar("Function", bound=Callable[..., Any])

_registered: dict[str, tuple[Formula, Any]] = {}


@dataclass(frozen=True)
class UserLandscape:
    """A registered landscape as it was when a sweep was read. It can be sent to workers."""

    name: str
    top_formula: Formula
    snapshot: Snapshot

    @property
    def sources(self) -> dict[str, str]:
        """Return the texts by which a store tells this landscape from an edited one."""
        key, top = f"source of {self.name}", f", top = {self.top_formula.text}"
        return {key + WHOLE: self.snapshot.digest + top, key: self.snapshot.former_digest + top}

    def top(self, N: int, K: int) -> int:
        """Return the highest score."""
        try:
            return int(TOP.value(self.top_formula.value({"N": N, "K": K, "L": N * K})))
        except InputError as error:
            raise InputError(f"landscape {self.name} at N = {N}, K = {K}: {error}") from None


@cache
def runnable(landscape: UserLandscape) -> Landscape:
    """Return the landscape for the kernel. A process keeps it, and so compiles it once."""
    return Landscape(landscape.name, landscape.top, landscape.snapshot.function())


def register_landscape(
    function: None = None, *, top: int | str | None = None, name: str | None = None
) -> Callable[[Function], Function]:
    """Return a decorator that makes a function known as a landscape.

    The function is called as ``function(bits, N, K)``, where ``bits`` is a read-only array of
    N * K values 0 or 1, and returns a whole score from 0 to ``top``. numba compiles it, and any
    functions that it calls. It must give a string the same score every time.

    Parameters
    ----------
    top
        The highest score: a whole number, or a formula in N, K and L.
    name
        The value of ``landscape`` that chooses it; by default the function's name.

    Examples
    --------
    >>> @register_landscape(top="N * K - 1")
    ... def equal_neighbours(bits, N, K):
    ...     return (bits[1:] == bits[:-1]).sum()
    """
    if function is not None or top is None:
        raise InputError(
            'register_landscape needs the highest score, as in @register_landscape(top="N * K").'
        )
    formula = Formula.parse(top if isinstance(top, str) else str(TOP.value(top)), "top")
    if others := set(formula.names) - {"N", "K", "L"}:
        raise InputError(f"top is {formula.text!r}, but it can use N, K and L, not {min(others)}.")

    def register(function: Function) -> Function:
        plain = getattr(function, "py_func", function)
        if not inspect.isfunction(plain):
            raise InputError(f"a landscape must be a function, not {short_repr(function)}.")
        own_name = plain.__name__ if name is None else name
        _check_name(own_name)
        try:
            inspect.signature(plain).bind("bits", "N", "K")
        except TypeError:
            raise InputError(f"{own_name} must take three arguments: bits, N and K.") from None
        Identity(plain, plain.__module__, may_import=False)  # reads the source before any edit
        _registered[own_name] = formula, plain
        return function

    return register


def _check_name(name: object) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w-]{0,59}", name)):
        raise InputError(
            f"the landscape's name is {short_repr(name)}, but it must be up to 60 letters, "
            'digits, "_" or "-". Give one with name=.'
        )
    if name.lower().replace("_", "-") in LANDSCAPES:
        raise InputError(f"{name} is a built-in landscape. Give yours another name.")


def registered_landscapes() -> dict[str, UserLandscape | str]:
    """Return each registered landscape as it is now, or else the reason why it cannot be used."""
    landscapes: dict[str, UserLandscape | str] = {}
    for name, (top, function) in _registered.items():
        try:
            landscapes[name] = UserLandscape(name, top, Snapshot.of(function))
        except InputError as error:
            landscapes[name] = f"landscape {name} cannot be used: {error}"
    return landscapes

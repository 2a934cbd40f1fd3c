"""Take the identity of a user's model, and make sure that this is the code that will run.

A model is not copied as a landscape is. So whatever may hold older values is renewed: compiled
helpers, the results that `functools.cache` keeps, and the files that workers would import.
"""

import sys
import threading
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle
from numba.core.caching import NullCache
from numba.extending import is_jitted

from ... import kernel_cache
from ...errors import InputError
from .contents import declared_signatures
from .identity import Identity
from .libraries import is_installed
from .randomness import global_draw
from .source import check_not_edited

_CACHED_FUNCTION = type(cache(len))

_renewed: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
"""The digest that each compiled or cached helper had when it was last renewed."""
_lock = threading.Lock()


def note(model: type, *, may_import: bool) -> None:
    """Keep a model's source and the first values of its caches, before either can change."""
    if not model.__module__.startswith("epochal."):
        Identity(model, model.__module__, may_import=may_import)


def prepare(model: Any) -> str:
    """Return the digest of a model's class, or raise `InputError` if no run could be repeated."""
    with _lock:
        identity = Identity(model, model.__module__)
        for function in identity.functions:
            check_not_edited(function)
        if draw := global_draw(identity.functions):
            raise InputError(
                f"the model {model.name} calls {draw}, so one seed would give other runs each "
                "time. Draw every random number from the run's own generator, rng."
            )
        for helper in identity.decorated:
            _renew(helper, model.__module__)
        _pickle_by_value(model, frozenset(identity.modules))
        return identity.digest


def _renew(helper: Any, module: str) -> None:
    """Make a helper forget what it compiled or computed from other values than it reaches now."""
    if not (is_jitted(helper) or isinstance(helper, _CACHED_FUNCTION)):
        return
    identity = Identity(helper, module)
    if _renewed.get(helper) == identity.digest:
        return
    _renewed[helper] = identity.digest
    for inner in identity.decorated:
        _renew(inner, module)
    if not is_jitted(helper):
        helper.cache_clear()
        return
    if type(helper._cache) is not NullCache:  # numba's own notices no change in a global value
        kernel_cache.cached(helper, identity.digest)
    # Dispatcher.recompile would drop the declared type of the result.
    signatures = declared_signatures(helper)
    helper._make_finalizer()()
    helper._reset_overloads()
    helper._MemoMixin__uuid = None  # by which workers would know it, and keep their old copy
    helper.disable_compile(False)
    for signature in signatures:
        helper.compile(signature)
    helper.disable_compile(bool(signatures))


@lru_cache(16)
def _pickle_by_value(model: type, names: frozenset[str]) -> None:
    """Have the user's modules sent to workers, which would otherwise import them anew."""
    known = cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules.get(name) for name in names - known - {"__main__"}]
    modules = [m for m in modules if m and not is_installed(getattr(m, "__file__", None) or "")]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        if modules:
            cloudpickle.dumps(model)
    except Exception:  # they hold what cannot be pickled, such as a lock
        for module in modules:
            with suppress(ValueError):
                cloudpickle.unregister_pickle_by_value(module)


def _reduce_cached(function: Any) -> Any:
    """Pickle a cached function by value with its module. cloudpickle would send only its name."""
    if function.__module__ not in {"__main__", *cloudpickle.list_registry_pickle_by_value()}:
        return function.__qualname__
    return _cached, (function.__wrapped__, function.cache_parameters())


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


cloudpickle.Pickler.dispatch_table[_CACHED_FUNCTION] = _reduce_cached

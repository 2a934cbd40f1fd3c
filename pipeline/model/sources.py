"""Identify the code of a user's that a model's runs need, so that a store notices an edit."""

from collections.abc import Collection, Mapping
from typing import Any

from ..axes import options_among
from .base import Model

WHOLE = " and all that it uses"
"""Ends the keys of `sources`. A key without it has the digest of release 0.2.0."""


def is_built_in(model: Model) -> bool:
    """Return whether a model is part of epochal, so that epochal's version covers its code.

    Any other model can have been edited, so its summaries and reports are always recomputed.
    """
    return type(model).__module__.startswith("epochal.")


def sources(model: Model, values: Mapping[str, list[Any]]) -> dict[str, str]:
    """Return a digest of the model's class, and of what these values of its options name."""
    found = {}
    if not is_built_in(model):
        from ..snapshot import former, models  # on use, since they import numba

        key, kind = f"source of {model.name}", type(model)
        found = {key + WHOLE: models.prepare(kind), key: former.model_digest(kind)}
    for name, option in options_among(model.axes).items():
        for value in values.get(name, ()):
            found |= option.sources(model, value)
    return found


def comparable(sources: Mapping[str, str], stored: Collection[str]) -> dict[str, str]:
    """Return the digests that a store has keys for, but none that a newer one replaces there."""
    return {k: text for k, text in sources.items() if k in stored and k + WHOLE not in stored}

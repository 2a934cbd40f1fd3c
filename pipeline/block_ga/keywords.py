"""The keywords of calls such as `simulate`, which are the keys of a sweep file and of its grid."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

Numbers = ArrayLike | Mapping[str, Any] | None
"""One number, a list of them, or a range such as ``{"from": 1, "to": 9, "count": 5}``."""
Names = str | Sequence[str] | None
"""One name, or a list of them."""
Fitness = str | ArrayLike | None
"""A formula of the score n, or a list with the fitness of each score."""


def given_keywords(arguments: Mapping[str, Any], *, but: Sequence[str] = ()) -> dict[str, Any]:
    """Return the keywords that a call was given, from its ``locals()`` as it begins.

    Those in its ``**formula_names`` are included, and those that are None or in ``but`` are not.
    """
    named = {
        name: value for name, value in arguments.items() if name not in (*but, "formula_names")
    }
    keywords = named | arguments["formula_names"]
    return {name: value for name, value in keywords.items() if value is not None}

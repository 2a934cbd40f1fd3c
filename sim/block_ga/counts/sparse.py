"""Sparse vectors over the types, whose loops visit only the types with an amount above 0."""

from typing import Any, NamedTuple

import numpy as np

from ...jit import inline


class SparseVector(NamedTuple):
    """An amount for every type, and a list of the types where it is not 0.

    The caller keeps the length of that list, and empties the vector with `take_out` after use.
    """

    by_type: Any
    listed: Any


def new_sparse_vector(types: int) -> SparseVector:
    """Return a vector of zeros."""
    return SparseVector(np.zeros(types), np.empty(types + 1, np.int32))


@inline
def add(vector: SparseVector, length: int, kind: int, amount: float) -> int:
    """Add an amount of 0 or more to a type, and return the new length of the list."""
    before = vector.by_type[kind]
    vector.by_type[kind], vector.listed[length] = before + amount, kind
    return length + int((before == 0) & (amount > 0))


@inline
def take_out(vector: SparseVector, place: int) -> tuple[int, float]:
    """Return the type at a place of the list and its amount, which becomes 0."""
    kind = vector.listed[place]
    amount, vector.by_type[kind] = vector.by_type[kind], 0.0
    return kind, amount

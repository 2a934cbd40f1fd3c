"""One entry of the ledger: a sweep, the runs that it asks for, and how the store holds them."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..model import Constants, Point
from .arrays import sealed

FORMAT = 2
FOLDER = "_ledger"
HEAD_BYTES = 30  # as far as the end of a request's checksum

Spans = NDArray[np.int64]
"""Runs as four rows, sorted by the first: point, first replicate, end of replicates, length."""


def request_key(number: int) -> str:
    """Return the key of a store's nth request."""
    return f"{FOLDER}/requests/{number}.json"


@dataclass(frozen=True)
class Request:
    """The content of a request's file. docs/format.md describes each field."""

    format: int
    sweep: dict[str, Any]
    identity: dict[str, Any]
    versions: dict[str, str]
    schema: dict[str, Any]
    sizes: dict[str, int]
    derived: dict[str, Any]
    extents: dict[str, Any]
    chunks: dict[str, int]
    editions: dict[str, int]
    new_points: list[tuple[Point, Constants]]
    points: list[int]
    replicates: int | list[int]
    generations: int | list[int]
    previous: str = ""
    restated: list[tuple[Point, Constants]] | None = None
    migrating: bool = False
    carried: list[list[int]] | None = None
    stops_early: bool = False

    @cached_property
    def content(self) -> bytes:
        """Return the bytes of the request's file."""
        return sealed({field.name: getattr(self, field.name) for field in fields(self)})

    @property
    def head(self) -> str:
        """Return the beginning of its file, which tells it from every other request."""
        return self.content[:HEAD_BYTES].decode()

    @cached_property
    def spans(self) -> Spans:
        """Return the runs that it asks for."""
        if not self.points:  # it begins a migration, and may still list its sweep's lengths
            return spans_from([])
        columns = np.broadcast_arrays(self.points, 0, self.replicates, self.generations)
        return np.ascontiguousarray(np.array(columns, np.int64)[:, np.argsort(self.points)])


def spans_from(rows: list[list[int]]) -> Spans:
    """Return the spans that have these rows of point, first replicate, end and length."""
    return np.ascontiguousarray(np.array(rows, np.int64).reshape(-1, 4).T)

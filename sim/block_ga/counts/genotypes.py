"""The types of string that a GA without crossover tells apart, and the flips between them.

Bits within a block are interchangeable. So are the blocks on `royal-road` and `trap`, and the two
halves of any group on `hierarchical`. A *type* is all strings that such swaps make of each other.
Type 0 has all zeros, and a string that gains a one gets a higher type.
"""

import math
from abc import ABC, abstractmethod
from decimal import Decimal
from functools import lru_cache
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...jit import kernel
from ..errors import SettingError
from ..landscapes import HIERARCHICAL, STAIRCASE, TRAP, Landscape
from ..setting import Setting

MAX_TYPES = 10**6
"""The most types that a setting may have. Their table then takes under 200 MB."""

Rows = NDArray[np.int32]
_BUILDING = Lock()  # so that threads wait for one table, and do not each build their own


class Genotypes(NamedTuple):
    """The table of all types, in arrays for Python and in pointers for a kernel."""

    types: int
    L: int
    moves: int
    """The number of kinds of flip. In an even move a 1 turns to 0, and in an odd one a 0 to 1."""
    neighbours: Any
    """Over (type, move): the type that a flip leads to."""
    sites: Any
    """Over (type, move): how many of the L bits lead there."""
    complement: Any
    """The type with every bit flipped."""
    score: Any
    chance: Any
    """In proportion to the chance that a random string has the type."""


class Numbering(ABC):
    """The types of one landscape, each described by a row of counts that sums to its ones.

    Unless a subclass says otherwise, the row has the ones of each block.
    """

    def __init__(self, landscape: Landscape, N: int, K: int) -> None:
        self.landscape, self.N, self.K = landscape, N, K
        self.columns, self.largest = N, K

    @abstractmethod
    def count(self) -> int:
        """Return the number of types."""

    @abstractmethod
    def rows(self) -> Rows:
        """Return the row of each type."""

    @abstractmethod
    def number(self, rows: Rows) -> NDArray[np.integer]:
        """Return the type of each row."""

    @abstractmethod
    def scores(self, rows: Rows) -> NDArray[np.integer]:
        """Return the score of each row."""

    def rows_of(self, blocks: Rows) -> Rows:
        """Return the rows of strings, given the ones in each of their blocks."""
        return blocks

    def sites(self, rows: Rows, column: int) -> tuple[Rows, Rows]:
        """Return for each row how many bits lower a column when flipped, and how many raise it."""
        return rows[:, column], self.K - rows[:, column]


def _rising_rows(columns: int, largest: int) -> Rows:
    """Return all non-decreasing rows of values from 0 to ``largest``, in colexicographic order."""
    rows, sizes = np.empty((1, 0), np.int32), np.ones(largest + 1, int)
    for _ in range(columns):
        last = np.repeat(np.arange(largest + 1, dtype=np.int32), sizes)
        rows = np.column_stack([rows[np.arange(len(last)) - (sizes.cumsum() - sizes)[last]], last])
        sizes = sizes.cumsum()
    return rows


class _Staircase(Numbering):
    """The order of the blocks matters, so a row is the digits of its type."""

    def count(self) -> int:
        return int((self.K + 1) ** self.N)

    def rows(self) -> Rows:
        return np.indices((self.K + 1,) * self.N, np.int32).reshape(self.N, -1).T

    def number(self, rows: Rows) -> NDArray[np.integer]:
        return np.asarray(np.ravel_multi_index(tuple(rows.T), (self.K + 1,) * self.N))

    def scores(self, rows: Rows) -> NDArray[np.integer]:
        return np.asarray(np.logical_and.accumulate(rows == self.K, axis=1).sum(axis=1))


class _Hierarchy(Numbering):
    """The type of a group is the unordered pair of the types of its halves."""

    def count(self) -> int:
        types = self.K + 1
        for _ in range(self.N.bit_length() - 1):
            types = math.comb(types + 1, 2)
        return types

    def rows(self) -> Rows:
        rows = _rising_rows(1, self.K)
        while rows.shape[1] < self.N:
            rows = rows[_rising_rows(2, len(rows) - 1)].reshape(-1, 2 * rows.shape[1])
        return rows

    def number(self, rows: Rows) -> NDArray[np.integer]:
        while rows.shape[1] > 1:
            high = np.maximum(rows[:, ::2], rows[:, 1::2])
            rows = high * (high + 1) // 2 + np.minimum(rows[:, ::2], rows[:, 1::2])
        return rows[:, 0]

    def scores(self, rows: Rows) -> NDArray[np.integer]:
        aligned, sizes = rows == self.K, (1 << level for level in range(self.N.bit_length()))
        return np.asarray(sum(g * aligned.reshape(len(rows), -1, g).all(2).sum(1) for g in sizes))


class _FewBlocks(Numbering):
    """Blocks are interchangeable, so a row is in rising order."""

    def count(self) -> int:
        return math.comb(self.N + self.K, self.N)

    def rows(self) -> Rows:
        return _rising_rows(self.columns, self.largest)

    def number(self, rows: Rows) -> NDArray[np.integer]:
        numbers, before = np.zeros(len(rows), int), np.arange(self.largest + 1)
        for column in np.sort(rows).T:
            numbers, before = numbers + before[column], before.cumsum()
        return numbers

    def scores(self, rows: Rows) -> NDArray[np.integer]:
        N, K, aligned = self.N, self.K, self._aligned(rows)
        return aligned * (K + 1) + N * (K - 1) - rows.sum(1) if self.landscape == TRAP else aligned

    def _aligned(self, rows: Rows) -> NDArray[Any]:
        return np.asarray((rows == self.K).sum(axis=1))


class _ManyBlocks(_FewBlocks):
    """Blocks are interchangeable and N > K, so column j counts those with j zeros or fewer."""

    def __init__(self, landscape: Landscape, N: int, K: int) -> None:
        super().__init__(landscape, N, K)
        self.columns, self.largest = K, N

    def rows_of(self, blocks: Rows) -> Rows:
        return np.column_stack([(self.K - blocks <= j).sum(axis=1) for j in range(self.K)])

    def sites(self, rows: Rows, column: int) -> tuple[Rows, Rows]:
        here, before = rows[:, column], rows[:, column - 1] if column else 0
        after = rows[:, column + 1] if column + 1 < self.K else self.N
        return (here - before) * (self.K - column), (after - here) * (column + 1)

    def _aligned(self, rows: Rows) -> NDArray[Any]:
        return rows[:, 0]


def numbering_of(setting: Setting) -> Numbering:
    """Return the types of a setting, or raise `SettingError` if counts of them cannot serve it."""
    s = setting
    if s.landscape.function:
        raise SettingError(f"counts need a built-in landscape, not {s.landscape.name}.")
    numbering = _numbering(s.landscape, int(s.N), int(s.K))
    if (types := numbering.count()) > MAX_TYPES:
        shown = f"{types:,}" if types < 10**12 else f"{Decimal(types):.0e}"
        raise SettingError(
            f"{s.landscape.name} has {shown} types of string at N = {s.N}, K = {s.K}, but counts "
            f"of genotypes serve at most {MAX_TYPES:,}. Use fewer or shorter blocks."
        )
    return numbering


@lru_cache(256)
def _numbering(landscape: Landscape, N: int, K: int) -> Numbering:
    unordered = _FewBlocks if N <= K else _ManyBlocks
    kinds: dict[Landscape, type[Numbering]] = {STAIRCASE: _Staircase, HIERARCHICAL: _Hierarchy}
    return kinds.get(landscape, unordered)(landscape, N, K)


def genotypes_of(numbering: Numbering) -> Genotypes:
    """Return the table of all types. It is shared by all settings of a landscape, N and K."""
    with _BUILDING:
        return _table(numbering)


@lru_cache(4)
def _table(numbering: Numbering) -> Genotypes:
    rows, L = numbering.rows(), numbering.N * numbering.K
    neighbours, sites = np.empty((2, len(rows), 2 * numbering.columns), np.int32)
    for column in range(numbering.columns):
        for gains, flips in enumerate(numbering.sites(rows, column)):
            changed, move = rows.copy(order="K"), 2 * column + gains
            changed[:, column] += (2 * gains - 1) * (flips > 0)
            neighbours[:, move], sites[:, move] = numbering.number(changed), flips
    ones, chance = rows.sum(axis=1), np.zeros(len(rows))
    _chances_given_ones(neighbours, sites, L - ones, chance)
    upper = np.arange((L + 1) // 2, L)
    falling = np.cumprod(np.append(1, (L - upper) / (upper + 1)))  # C(L, ones), from its middle
    chance *= falling[np.abs(2 * ones - L) // 2]
    complement = numbering.number(numbering.largest - rows).astype(np.int32)
    score = numbering.scores(rows).astype(np.int32)
    return Genotypes(len(rows), L, sites.shape[1], neighbours, sites, complement, score, chance)


@kernel
def _chances_given_ones(
    neighbours: Rows, sites: Rows, zeros: NDArray[np.int64], chance: NDArray[np.float64]
) -> None:
    """Write each type's share of the strings with as many ones, by setting one bit at a time."""
    chance[0] = 1
    for kind in range(len(chance) - 1):
        for move in range(1, sites.shape[1], 2):
            chance[neighbours[kind, move]] += chance[kind] * sites[kind, move] / zeros[kind]

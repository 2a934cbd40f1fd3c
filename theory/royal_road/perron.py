"""The principal eigenvector of every leading block of G̃, accurate in its smallest components.

A general eigensolver promises absolute accuracy only, but the top class of an epoch can hold a
share of 1e-28 or less. Small blocks are squared repeatedly, which subtracts nothing. That costs
N⁴ in all, so larger ones use banded inverse iteration, each starting from the block before.
Without row exchanges, that subtracts only on the diagonal of its LU factors.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .operators import log_random_shares
from .parameters import Floats, triangle

SQUARED_BLOCKS = 24
LARGEST_SQUARED_BLOCK = 128  # as a last resort
TOLERANCE = 1e-13
# Products of numbers below this underflow, so they have no relative accuracy.
UNDERFLOW = 1e-280
# Steps of mutation this unlikely lie outside the band; a few full steps restore their effect.
NEGLIGIBLE = 1e-40


@np.errstate(all="ignore")
def principal_vectors(generation: Floats, K: int) -> Floats:
    """Return the principal eigenvectors, each summing to 1, and NaN where none was found.

    Column n - 1 is the one on classes 1..n. Any leading axes run over several operators.
    """
    matrix = generation[..., 1:, 1:]
    N = matrix.shape[-1]
    small = min(N, SQUARED_BLOCKS)
    vectors = np.zeros(matrix.shape)
    vectors[..., :small, :small] = _by_squaring(matrix[..., :small, :small], triangle(small).T).mT
    if small < N:
        for index in np.ndindex(matrix.shape[:-2]):
            _continue_by_inverse_iteration(matrix[index], K, vectors[index])
        for _ in range(4):
            image = matrix @ vectors * triangle(N)
            total = image.sum(axis=-2, keepdims=True)
            np.divide(image, total, out=vectors, where=total > UNDERFLOW)
    return vectors


def _by_squaring(matrix: Floats, inside: Floats) -> Floats:
    """Return the eigenvector of each block of the matrix that a row of ``inside`` marks."""
    power = np.multiply(matrix[..., None, :, :], inside[:, :, None] * inside[:, None, :], order="C")
    entries = power.reshape(*power.shape[:-2], -1)
    largest = entries.max(axis=-1)
    vanishes = largest < UNDERFLOW
    entries /= largest[..., None]
    if vanishes.any():  # in a block of zeros every vector is an eigenvector
        power[vanishes] = np.eye(power.shape[-1]) * inside[vanishes.nonzero()[-1], :, None]
    found, settled = np.full(power.shape[:-1], np.nan), np.zeros(vanishes.shape, bool)
    for squarings in range(2, 65, 2):
        # The fourth power of this sum still fits a float, and small entries have room below it.
        entries *= 1e70 / entries.sum(axis=-1, keepdims=True)
        square = power @ power
        np.matmul(square, square, out=power)
        if squarings >= 12:
            vectors = power.sum(axis=-1)
            vectors /= vectors.sum(axis=-1, keepdims=True)
            image = vectors @ matrix.mT * inside
            agrees = vanishes | _agree(image / image.sum(axis=-1, keepdims=True), vectors)
            # Keeping the first answer makes each independent of the other operators.
            found[agrees & ~settled] = vectors[agrees & ~settled]
            if (settled := settled | agrees).all():
                break
    return found


def _agree(new: Floats, old: Floats) -> NDArray[np.bool_]:
    return np.asarray((np.abs(new - old) <= TOLERANCE * new + UNDERFLOW).all(axis=-1))


def _continue_by_inverse_iteration(matrix: Floats, K: int, vectors: Floats) -> None:
    N = len(matrix)
    band = _Band.of(matrix)
    # Mutation is reversible, so these turn a right eigenvector into the left one.
    log_weights = np.log(np.arange(1, N + 1)) - log_random_shares(N, K)[1:]

    def eigenvalue(n: int) -> np.float64:
        return np.float64((matrix[:n, :n] @ vectors[:n, n - 1]).sum())

    older, last = eigenvalue(SQUARED_BLOCKS - 1), eigenvalue(SQUARED_BLOCKS)
    for n in range(SQUARED_BLOCKS + 1, N + 1):
        before = vectors[: n - 1, n - 2]
        if before[-1] < UNDERFLOW:
            # The top class is out of range. That is harmless only once it has ceased to matter.
            ceased = last <= older * (1 + TOLERANCE)
            vectors[:, n - 1 :] = vectors[:, [n - 2]] if ceased else np.nan
            return
        if not last > UNDERFLOW and matrix[:n, :n].max() < UNDERFLOW:
            vectors[:n, n - 1] = 1 / n
            continue
        start = np.append(0.0, before) if before[-1] > 0.5 else np.append(before, before[-1])
        # log e_n is concave in n as a rule, which puts this shift just above e_n.
        shift = last * (last / older)
        log_left = np.log(before) + log_weights[: n - 1]
        found = band.inverse_iteration(shift, start, log_left)
        if found is None:
            root = np.sqrt(matrix[:n, :n])  # root × rootᵀ is symmetric, with the same spectrum
            shift = np.linalg.eigvalsh(root * root.T)[-1]
            found = band.inverse_iteration(shift, np.ones(n), log_left)
        if found is None and n <= LARGEST_SQUARED_BLOCK:
            found = _by_squaring(matrix[:n, :n], np.ones((1, n)))[0]
        vectors[:n, n - 1] = np.nan if found is None else found
        older, last = last, eigenvalue(n)


@dataclass(frozen=True)
class _Band:
    """A matrix in LAPACK's layout for a banded LU, with its widths below and above the diagonal."""

    diagonals: Floats
    below: int
    above: int

    @classmethod
    def of(cls, matrix: Floats) -> "_Band":
        rows, columns = np.nonzero(matrix > NEGLIGIBLE)
        below = int((rows - columns).max(initial=SQUARED_BLOCKS))
        above = int((columns - rows).max(initial=SQUARED_BLOCKS))
        diagonals = np.zeros((2 * below + above + 1, len(matrix)), order="F")
        for offset in range(-below, above + 1):
            diagonal = matrix.diagonal(offset)
            diagonals[below + above - offset, max(offset, 0) :][: len(diagonal)] = diagonal
        return cls(diagonals, below, above)

    def inverse_iteration(
        self, shift: np.float64, vector: Floats, log_left: Floats
    ) -> Floats | None:
        """Return the positive eigenvector of the block as long as ``vector``, or None on failure.

        ``log_left`` is the log of the left eigenvector of the block before.
        """
        from scipy.linalg.lapack import dgbtrf, dgbtrs

        if not UNDERFLOW < shift < np.inf:
            return None
        main = self.below + self.above
        system = self.diagonals[:, : len(vector)] / -shift
        system[main] += 1 + 1e-11  # never exactly singular
        # LAPACK exchanges no rows if they are scaled down wherever the left eigenvector falls.
        falls = np.fmin(np.diff(log_left), 0)
        rows = np.exp(np.cumsum(np.concatenate([[0], falls, falls[-1:]])))
        if rows[-1] < 1:
            rows /= np.sqrt(rows[-1])
            system *= sliding_window_view(np.pad(rows, (main, self.below)), len(vector))
        factors, pivots, _ = dgbtrf(system, self.below, self.above, overwrite_ab=True)
        for _ in range(80):
            image, _ = dgbtrs(factors, self.below, self.above, rows * vector, pivots)
            image /= image.sum()
            if _agree(image, vector):
                return np.asarray(np.maximum(image, 0))
            vector = image
        return None

"""Eigenvalues and fixed points of the generation operator, and their stability (5.21 to 6.22)."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from .operators import (
    alignment_upper_bound,
    block_chances,
    generation_matrix,
    generation_operator,
    random_shares,
)
from .parameters import Floats, Rates, check_count, check_epoch, read_only


@lru_cache(maxsize=256, typed=True)
def eigenvalues(N: int, K: int, q: Rates, *, A: float | None = None) -> Floats:
    """Return g_0 = 0 and then the other eigenvalues of G̃ in ascending order (5.21), read-only.

    In the eigenbasis of mutation (Krawtchouk polynomials, eigenvalues ρ^k with ρ = 1 - A - D)
    selection is BᵀB with B bidiagonal. So the g_n are the squared singular values of the
    bidiagonal B ρ^(k/2), which LAPACK finds to full relative accuracy however small they are.
    Above q = 1/2, ρ is negative and so are some of the eigenvalues.
    """
    check_count("N", N)
    survives, breaks, aligns = np.array(block_chances(K, q, A)).T[:, :, None]
    memory, changes, k = survives - aligns, aligns + breaks, np.arange(N + 1)
    aligned = aligns / np.where(changes > 0, changes, 1)
    unaligned = np.divide(breaks, changes, out=np.ones_like(breaks), where=changes > 0)
    factors = np.zeros((len(memory), N + 1, N + 1))
    factors[:, k, k] = np.sqrt(aligned * (N - k))
    factors[:, k[:-1], k[1:]] = np.sqrt(unaligned * k[1:])
    graded = factors * (np.abs(memory) ** (k / 2))[:, None]
    values = np.linalg.svd(graded, compute_uv=False)[:, ::-1] ** 2
    values[:, 0] = 0
    for row in np.flatnonzero(memory < 0):
        from scipy.linalg import eigvalsh_tridiagonal

        square = (factors[row, :N] * memory[row] ** k) @ factors[row, :N].T
        values[row, 1:] = eigvalsh_tridiagonal(
            square.diagonal(), square.diagonal(1), tol=1e-300, lapack_driver="stebz"
        )
    return read_only(values.reshape(*np.shape(q), N + 1))


def level_bounds(N: int, K: int, q: float) -> tuple[Floats, Floats]:
    """Return lower and upper bounds on the levels g_n at high q <= 1/2 (5.4, 5.5, section 6.2).

    A block that has just broken is easier to repair than the random one that (5.3) assumes.
    """
    return eigenvalues(N, K, q), eigenvalues(N, K, q, A=alignment_upper_bound(K, q))


@np.errstate(all="ignore")
def fixed_points(N: int, K: int, q: float) -> Floats:
    """Return the eigenvectors V^k of G̃ as columns that sum to 1 (5.22). V^N is the quasispecies.

    The others have negative components. Past the threshold their sum is lost to rounding: a
    column is NaN unless its mean fitness reproduces g_k (5.36) to six digits.
    """
    generation = generation_matrix(N, K, q)
    values, vectors = np.linalg.eig(generation[1:, 1:])
    points = np.eye(N + 1)
    points[:, 1:] = generation[:, 1:] @ vectors.real[:, np.argsort(values.real)]
    points /= points.sum(axis=0)
    sound = np.isclose(np.arange(N + 1) @ points, eigenvalues(N, K, q), rtol=1e-6, atol=0)
    return np.where(sound, points, np.nan)


@np.errstate(all="ignore")
def mode_weights(N: int, K: int, q: float, generations: int) -> Floats:
    """Return α_k(t) over (t, k), where P(t) = Σ α_k(t) V^k from the random start (5.27, 5.29).

    NaN where the V^k are too near parallel to serve as a basis; ``trajectory`` needs none.
    """
    check_count("generations", generations, least=0)
    points, levels = fixed_points(N, K, q), eigenvalues(N, K, q)
    if np.isnan(points).any() or np.linalg.cond(points) > 1e9:
        return np.full((generations + 1, N + 1), np.nan)
    growth = (levels / levels[-1]) ** np.arange(generations + 1)[:, None]
    weights = np.linalg.solve(points, random_shares(N, K)) * growth
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@np.errstate(all="ignore")
def jacobian(N: int, K: int, q: float, shares: ArrayLike) -> Floats:
    """Return DG[i, j] = (G̃_ij - j G(P)_i) / <f> at one point P. At P = V^n this is (6.19)."""
    classes = np.arange(N + 1)
    image = generation_operator(N, K, q, shares)
    mean = classes @ np.asarray(shares, dtype=float)
    return np.asarray((generation_matrix(N, K, q) - np.outer(image, classes)) / (mean or np.nan))


@np.errstate(all="ignore")
def stability(N: int, K: int, q: float, n: int) -> Floats:
    """Return the growth factors g_i / g_n along V^i - V^n (6.20, 6.22), and NaN at i = n."""
    levels = eigenvalues(N, K, q)
    check_epoch(n, N)
    return np.where(np.arange(N + 1) == n, np.nan, levels / (levels[n] or np.nan))

"""Mutation, selection and the generation operator on fitness classes (section 5).

All rest on one assumption: an unaligned block is uniform over its 2^K - 1 states.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from .parameters import Floats, Rates, check_count, check_probability, each_rate, read_only


def log_survival_probability(K: int, q: float) -> float:
    """Return the log of the chance that an aligned block survives mutation, K log(1 - q)."""
    check_count("K", K)
    check_probability("q", q)
    return K * math.log1p(-q) if q < 1 else -math.inf


def destruction_probability(K: int, q: float) -> float:
    """Return the chance D = 1 - (1 - q)^K that mutation breaks an aligned block (5.6)."""
    return abs(math.expm1(log_survival_probability(K, q)))


def alignment_probability(K: int, q: float) -> float:
    """Return the chance A = D / (2^K - 1) that mutation aligns a random unaligned block (5.3)."""
    return destruction_probability(K, q) * _one_unaligned_state(K)


def alignment_slope(K: int) -> float:
    """Return A_1 = K / (2^K - 1) (6.7), for which A ≈ A_1 q at small q."""
    check_count("K", K)
    return K * _one_unaligned_state(K)


def alignment_upper_bound(K: int, q: float) -> float:
    """Return the chance q (1 - q)^(K-1) of aligning a block with one wrong bit (5.4).

    No unaligned block is easier to align, as long as q <= 1/2.
    """
    check_count("K", K)
    check_probability("q", q)
    return q * math.exp(log_survival_probability(K - 1, q)) if K > 1 else q


def mutation_matrix(N: int, K: int, q: Rates, *, A: float | None = None) -> Floats:
    """Return the chances Mut[i, j] that mutation takes fitness j to i (5.7), read-only.

    Column j is Binomial(j, 1 - D) convolved with Binomial(N - j, A). ``A`` replaces (5.3).
    """
    check_count("N", N)
    return _mutation_matrices(N, block_chances(K, q, A)).reshape(*np.shape(q), N + 1, N + 1)


def block_chances(K: int, q: Rates, A: float | None) -> tuple[tuple[float, float, float], ...]:
    """Return 1 - D, D and A for each rate. An ``A`` that is given replaces (5.3)."""
    if A is not None:
        check_probability("A", A)
    return tuple(
        (
            math.exp(log_survival_probability(K, rate)),
            destruction_probability(K, rate),
            alignment_probability(K, rate) if A is None else A,
        )
        for rate in each_rate(q)
    )


def generation_matrix(N: int, K: int, q: Rates, *, A: float | None = None) -> Floats:
    """Return the linearised generation operator G̃[i, j] = j Mut[i, j] (5.16)."""
    return mutation_matrix(N, K, q, A=A) * np.arange(N + 1)


def selection(shares: ArrayLike) -> Floats:
    """Return the class shares among the parents, i P_i / <f> (5.13), along the last axis.

    Where every fitness is 0, parents are drawn uniformly and the shares stay as they are.
    """
    before = np.array(shares, dtype=float)
    weighted = before * np.arange(before.shape[-1])
    mean = weighted.sum(axis=-1, keepdims=True)
    return np.asarray(np.divide(weighted, mean, out=before, where=mean != 0))


def generation_operator(
    N: int, K: int, q: float, shares: ArrayLike, *, A: float | None = None
) -> Floats:
    """Return the next generation's shares G(P) = G̃P / <f> (5.1, 5.32), along the last axis."""
    mutation = mutation_matrix(N, K, q, A=A)
    if np.shape(shares)[-1:] != (N + 1,):
        raise ValueError(
            f"shares has shape {np.shape(shares)}, but its last axis must hold classes 0..{N}."
        )
    return selection(shares) @ mutation.T


def random_shares(N: int, K: int) -> Floats:
    """Return the class shares of random genomes, P(0) = Binomial(N, 2^-K) (5.20)."""
    return np.exp(log_random_shares(N, K))


@lru_cache(maxsize=16, typed=True)
def log_random_shares(N: int, K: int) -> Floats:
    """Return log P(0), read-only. It holds shares that are too small for a float."""
    check_count("N", N)
    check_count("K", K)
    aligned = np.arange(N + 1.0)
    log_factorial = np.array([math.lgamma(count + 1) for count in range(N + 1)])
    ways = log_factorial[-1] - log_factorial - log_factorial[::-1]
    log_unaligned = math.log1p(-math.ldexp(1.0, -int(K)))
    return read_only(ways - aligned * K * math.log(2) + (N - aligned) * log_unaligned)


def _one_unaligned_state(K: int) -> float:
    """Return 1 / (2^K - 1), which underflows to 0 where 2^K would overflow."""
    state = math.ldexp(1.0, -int(K))
    return state / (1 - state)


@lru_cache(maxsize=4)
def _mutation_matrices(N: int, chances: tuple[tuple[float, float, float], ...]) -> Floats:
    survives, breaks, aligns = np.array(chances).T
    tables = _binomial_tables(N, np.array([survives, aligns]), np.array([breaks, 1 - aligns]))
    columns = [
        [np.convolve(kept[j, : j + 1], gained[N - j, : N - j + 1]) for j in range(N + 1)]
        for kept, gained in zip(*tables, strict=True)
    ]
    return read_only(np.array(columns).mT)


def _binomial_tables(N: int, success: Floats, failure: Floats) -> Floats:
    """Return Binomial(n, success) in row n. Pascal's rule neither subtracts nor overflows."""
    tables = np.zeros((*success.shape, N + 1, N + 1))
    tables[..., 0, 0] = 1
    success, failure = success[..., None], failure[..., None]
    for n in range(1, N + 1):
        tables[..., n, :n] = failure * tables[..., n - 1, :n]
        tables[..., n, 1 : n + 1] += success * tables[..., n - 1, :n]
    return tables

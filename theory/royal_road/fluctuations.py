"""Sampling noise around an epoch centre (section 6.8).

In epoch n the population is P^n + Σ_{i<n} ε_i (P^i - P^n) (6.35). Mode i relaxes at the rate
μ_i = 1 - f_i/f_n (6.39), and W, the inverse of the matrix of centres, turns classes into modes.
M adds its shape in front of n.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .centres import FADED_TOP_FRACTION, LEAST_TOP_FRACTION, epoch_centres
from .parameters import (
    Floats,
    Rates,
    check_epoch,
    epoch_numbers,
    population_sizes,
    read_only,
    triangle,
)
from .perron import UNDERFLOW

EPOCHS_AT_ONCE = 16


@dataclass(frozen=True)
class _Modes:
    """Square arrays over the leading epochs, as far as their top classes are not empty.

    The first axis runs over the mutation rates that have equally many such epochs.
    """

    rows: NDArray[np.intp]
    """The places of these among all the rates."""
    fitness: Floats
    centres: Floats
    inverse: Floats
    """W."""
    rates: Floats
    """μ_i in epoch n, over (i, n); 0 for i >= n."""


def fitness_variance(N: int, K: int, q: Rates, M: ArrayLike) -> Floats:
    """Return the variance over time of mean fitness, to first order in q: Kn³q / (2M) (6.48)."""
    rates: Floats = np.expand_dims(q, -1)
    return epoch_numbers(N, K, q) ** 3 * K * rates / (2 * population_sizes(M))


def fitness_variance_linear(N: int, K: int, q: Rates, M: ArrayLike) -> Floats:
    """Return that variance to all orders in q, for small noise and discrete generations.

    (1/M) Σ_{i,j<n} (f_n - f_i)(f_n - f_j) B'_ij / (1 - f_i f_j / f_n²), where
    B'_ij = Σ_{k<=n} W_ik W_jk P_k^n keeps the class n that (6.43) drops. The terms cancel ever
    more as the top class empties, so the result is NaN below p_n = 1e-6 whatever M is.
    """
    return _scaled_linear_variance(N, K, q) / population_sizes(M)


def restoring_rate(N: int, K: int, q: Rates, M: ArrayLike) -> Floats:
    """Return the top class's rate of return to its centre, Σ μ_i C_ii / Σ C_ii (6.54, 6.55).

    C is that of (6.43, 6.46) as printed. M cancels, and only decides which epochs are possible.
    """
    return np.where(epoch_centres(N, K, q).possible(M), _restoring_rate(N, K, q), np.nan)


def mode_covariance(N: int, K: int, q: float, M: float, n: int) -> Floats:
    """Return the covariance B_ij / (M(μ_i + μ_j)) of the modes i, j < n, as in (6.43, 6.46).

    The printed sums stop at class n - 1, which is right only to first order in q.
    """
    (modes,) = _modes(N, K, q)
    check_epoch(n, N)
    if n >= modes.centres.shape[-1]:
        return np.full((n, n), np.nan)
    W, shares, rates = modes.inverse[0, :n, :n], modes.centres[0, :n, n], modes.rates[0, :n, n]
    noise = W @ (np.diag(shares) - np.outer(shares, shares)) @ W.T
    return np.asarray(noise / (population_sizes(M) * (rates[:, None] + rates)))


@lru_cache(maxsize=2, typed=True)
@np.errstate(all="ignore")
def _modes(N: int, K: int, q: Rates) -> list[_Modes]:
    epochs, found = epoch_centres(N, K, q), []
    top, step, fitness = np.atleast_2d(epochs.top_fraction, epochs.step, epochs.fitness)
    counts = np.logical_and.accumulate(top >= LEAST_TOP_FRACTION, axis=1).sum(axis=1)
    for count in set(counts.tolist()):
        rows = np.flatnonzero(counts == count)
        centres = epochs.centres.reshape(-1, N + 1, N + 1)[rows, :count, :count]
        # f_n - f_i as a sum of steps, taken from n downwards so that nothing is subtracted.
        steps = np.where(triangle(count, strict=True), step[rows, :count, None], 0.0)
        rates = steps[:, ::-1].cumsum(axis=1)[:, ::-1] / fitness[rows, None, :count]
        rates[:, :, 0] = 0
        rates[rates < 0] = np.nan  # above q = 1/2 a lower epoch can be the fitter one
        # A triangular matrix needs no pivoting, so this is back substitution.
        inverse = np.asarray(np.linalg.inv(centres), dtype=float)
        found.append(_Modes(rows, fitness[rows, :count], centres, inverse, rates))
    return found


@lru_cache(maxsize=256, typed=True)
@np.errstate(all="ignore")
def _restoring_rate(N: int, K: int, q: Rates) -> Floats:
    rate = np.full((np.size(q), N + 1), np.nan)
    for modes in _modes(N, K, q):
        lower = triangle(count := modes.centres.shape[-1], strict=True) > 0
        # W R = 1 gives Σ_{k<n} W_ik P_k^n = -W_in p_n.
        mean = modes.inverse * np.linalg.diagonal(modes.centres)[:, None]
        noise = modes.inverse**2 @ (modes.centres * lower) - mean**2
        variance = (noise / modes.rates).sum(1, where=lower)
        rate[modes.rows, :count] = noise.sum(1, where=lower) / variance
    return read_only(rate.reshape(*np.shape(q), N + 1))


@lru_cache(maxsize=16, typed=True)
@np.errstate(all="ignore")
def _scaled_linear_variance(N: int, K: int, q: Rates) -> Floats:
    variance = np.full((np.size(q), N + 1), np.nan)
    for modes in _modes(N, K, q):
        count, noise = modes.centres.shape[-1], modes.inverse**2 @ modes.centres
        strongest = (noise * (modes.rates > 0)).max(axis=1, keepdims=True)
        excited = noise >= 1e-40 * strongest + UNDERFLOW
        for first in range(1, count, EPOCHS_AT_ONCE):
            n = slice(first, min(first + EPOCHS_AT_ONCE, count))
            # Leaving out the modes that noise never reaches saves a power of N.
            lowest = excited[:, :, n].argmax(axis=1).min(axis=1)
            for start in set(lowest.tolist()):
                rows, i = lowest == start, slice(start, n.stop)
                rates = modes.rates[rows, i, n].mT[:, :, None, :]
                response = (_cauchy_factor(rates) * rates) @ modes.inverse[rows, None, i, i]
                total = np.vecdot((response**2).sum(axis=2), modes.centres[rows, i, n].mT)
                variance[modes.rows[rows], n] = total * modes.fitness[rows, n] ** 2
    top = epoch_centres(N, K, q).top_fraction
    return read_only(np.where(top >= FADED_TOP_FRACTION, variance.reshape(top.shape), np.nan))


def _cauchy_factor(rates: Floats) -> Floats:
    """Return F with FᵀF = 1 / (1 - λ_i λ_j) for each row λ = 1 - ``rates``, by Blaschke products.

    It turns the variance into a sum of squares, which loses half as many digits to cancellation.
    """
    pivots = rates.mT
    decay = pivots + rates * (1 - pivots)
    decay[decay == 0] = 1  # two modes beyond the epoch, which carry no weight
    factor = np.sqrt(pivots * (2 - pivots)) / decay
    factor[..., 1:, :] *= ((pivots - rates) / decay)[..., :-1, :].cumprod(axis=-2)
    return np.asarray(factor)

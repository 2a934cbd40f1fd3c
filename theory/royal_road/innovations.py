"""The climb from epoch n to epoch n + 1, without noise (section 6.7).

The population is (1 - α)P^n + αP^(n+1), starting from α = 1/M (6.26).
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from .centres import epoch_centres
from .parameters import Floats, Rates, check_epoch, population_sizes


def advantage(N: int, K: int, q: Rates) -> Floats:
    """Return the next epoch's advantage γ_n = (f_{n+1} - f_n) / f_n (6.29).

    It is NaN at n = 0 and N, and where n + 1 is no fitter.
    """
    epochs = epoch_centres(N, K, q)
    defined = (epochs.fitness > 0) & (epochs.step > 0)
    return np.where(defined, epochs.step, np.nan) / epochs.fitness


@np.errstate(all="ignore")
def innovation_duration(N: int, K: int, q: Rates, M: ArrayLike) -> Floats:
    """Return the time t_n until the next epoch's share α is 1 - 1/M, over (*M.shape, n).

    It is ((2 + γ_n)/γ_n) log(M - 1) (6.31).
    """
    gamma, sizes = advantage(N, K, q), population_sizes(M)
    defined = epoch_centres(N, K, q).possible(M) & (sizes >= 2)
    return np.where(defined, (2 + gamma) / gamma * np.log(sizes - 1), np.nan)


def next_share(share: ArrayLike, *, gamma: float) -> Floats:
    """Return the next epoch's share α one generation later (6.27)."""
    alpha = np.asarray(share, dtype=float)
    return np.asarray(alpha * (1 + gamma) / (1 + gamma * alpha))


def share_growth(share: ArrayLike, *, gamma: float) -> Floats:
    """Return the growth of that share, dα/dt = γα(1 - α) / (1 + γα) (6.28)."""
    alpha = np.asarray(share, dtype=float)
    return np.asarray(gamma * alpha * (1 - alpha) / (1 + gamma * alpha))


@np.errstate(all="ignore")
def time_to_share(share: ArrayLike, *, gamma: float, M: float) -> Floats:
    """Return the generation at which the solution of (6.28) reaches α (6.30)."""
    alpha, size = np.asarray(share, dtype=float), population_sizes(M)[0]
    remainder = np.log(size * (1 - alpha) / (size - 1))
    return np.asarray((np.log(size * alpha) - (1 + gamma) * remainder) / gamma)


@np.errstate(all="ignore")
def logistic_share(t: ArrayLike, *, gamma: float, M: float) -> Floats:
    """Return α(t) = e^(γt) / (e^(γt) + M - 1) (6.33), which solves (6.28) for small γ."""
    return np.asarray(expit(gamma * np.asarray(t) - np.log(population_sizes(M)[0] - 1)))


def innovation_curve(N: int, K: int, q: float, M: float, n: int, t: ArrayLike) -> Floats:
    """Return mean fitness t generations after the first genome of fitness n + 1 (6.33, 6.34)."""
    epochs = epoch_centres(N, K, q)
    check_epoch(n, N)
    share = logistic_share(t, gamma=advantage(N, K, q)[n], M=M)
    return np.asarray(epochs.fitness[n] + epochs.step[n] * share)

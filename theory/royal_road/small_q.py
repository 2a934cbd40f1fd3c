"""The paper's closed forms for small q (its table 3), over the epoch n = 0..N.

They need n²Kq << 1, and are returned as printed even where that fails and they turn negative.
The variance (6.48) is ``fluctuations.fitness_variance``. M adds its shape in front of n.
"""

import numpy as np
from numpy.typing import ArrayLike

from .operators import alignment_probability, alignment_slope
from .parameters import Floats, check_epoch, epoch_numbers, population_sizes


def generation_matrix(N: int, K: int, q: float) -> Floats:
    """Return G̃ to first order in q: the tridiagonal (6.6), with its missing factor q restored."""
    j = epoch_numbers(N, K, q)
    up, down = j * (N - j) * alignment_slope(K) * q, j**2 * K * q
    return np.asarray(np.diag(j - up - down) + np.diag(up[:-1], -1) + np.diag(down[1:], 1))


def top_fraction(N: int, K: int, q: float) -> Floats:
    """Return the top class's share p_n = 1 - n²Kq (6.12). The rest is in class n - 1."""
    return 1 - epoch_numbers(N, K, q) ** 2 * K * q


def epoch_eigenvalue(N: int, K: int, q: float) -> Floats:
    """Return the eigenvalue e_n = n - [n²K + n(N - n)A_1] q (6.13)."""
    return generation_matrix(N, K, q).diagonal().copy()


def epoch_fitness(N: int, K: int, q: float) -> Floats:
    """Return the level f_n = n - n²Kq (6.15)."""
    n = epoch_numbers(N, K, q)
    return n - n**2 * K * q


@np.errstate(all="ignore")
def epoch_fitness_without_alignment(N: int, K: int, q: float) -> Floats:
    """Return f_n = n(1 - q)^(nK) (6.17). It falls beyond n = 1/(Kq), unlike the true level."""
    n = epoch_numbers(N, K, q)
    return np.where(n > 0, n * np.exp(n * K * np.log1p(-q)), 0.0)


@np.errstate(all="ignore")
def stability(N: int, K: int, q: float, n: int) -> Floats:
    """Return the growth factors λ_i^n = (i/n)(1 - q)^((i-n)K) over i (6.23), and NaN at i = n."""
    levels = epoch_fitness_without_alignment(N, K, q)
    check_epoch(n, N)
    return np.where(np.arange(N + 1) == n, np.nan, levels / (levels[n] or np.nan))


def innovation_duration(N: int, K: int, q: float, M: ArrayLike) -> Floats:
    """Return the time to climb, t_n = [1 + 2n + 2Kn(n + 1)q] log M (6.32)."""
    n = _inner_epochs(N, K, q)
    return np.asarray((1 + 2 * n + 2 * K * n * (n + 1) * q) * np.log(population_sizes(M)))


def fitness_variance_linear(N: int, K: int, q: float, M: ArrayLike) -> Floats:
    """Return the variance Kn⁴q / ((2n - 1)M), which is (6.48) for discrete generations."""
    n = epoch_numbers(N, K, q)
    return np.where(n > 0, K * n**4 * q / ((2 * n - 1) * population_sizes(M)), np.nan)


def loss_probability(N: int, K: int, q: float, M: ArrayLike) -> Floats:
    """Return a crude chance per generation of losing class n: (n²Kq)^M (6.50), or at most 1."""
    return np.minimum(epoch_numbers(N, K, q) ** 2 * K * q, 1) ** population_sizes(M)


@np.errstate(all="ignore")
def creation_time(N: int, K: int, q: float, M: ArrayLike) -> Floats:
    """Return the wait for a fitter genome, τ_n = 1 / (M(N - n)A) (7.4)."""
    unaligned = N - _inner_epochs(N, K, q)
    return 1 / (population_sizes(M) * unaligned * alignment_probability(K, q))


@np.errstate(all="ignore")
def epoch_duration(N: int, K: int, q: float, M: ArrayLike) -> Floats:
    """Return T_n = 1 / (M(N - n)A[1 - e^(-2/n)]) (7.12), which nears (7.11) only if n²Kq << 1."""
    return np.asarray(creation_time(N, K, q, M) / -np.expm1(-2 / _inner_epochs(N, K, q)))


def _inner_epochs(N: int, K: int, q: float) -> Floats:
    """Return n, with NaN at 0, which has no selection, and at N, which never ends."""
    n = epoch_numbers(N, K, q)
    n[[0, N]] = np.nan
    return n

"""How long an epoch lasts before sampling removes its top class (section 6.9)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import dawsn, erf

from .centres import epoch_centres
from .fluctuations import fitness_variance, restoring_rate
from .parameters import Floats, Rates, check_epoch, population_sizes


@np.errstate(all="ignore")
def log10_destabilization_time(
    N: int, K: int, q: Rates, M: ArrayLike, *, shift: bool = False
) -> Floats:
    """Return log10 of the mean time T_n(0) until class n is empty (6.57), over (*M.shape, n).

    T_n(0) = Mp/(1-p) + (π/2μ) erfi(√(Mμp/(1-p))) erf(√(Mμ(1-p)/p)), with p = p_n. It is good
    for short-lived epochs only, and for stable ones too long by orders of magnitude. It is
    infinite at q = 0. ``shift`` puts p - 1/M for p, as the paper's table 1 does without saying.
    """
    epochs, sizes, rate = epoch_centres(N, K, q), population_sizes(M), restoring_rate(N, K, q, M)
    moved = shift / sizes
    odds = (epochs.top_fraction - moved) / (epochs.lower_fraction + moved)
    barrier = sizes * rate * odds
    # erfi(x) = (2/√π) e^(x²) dawsn(x), and x² runs into the millions.
    prefactor = np.sqrt(np.pi) / rate * dawsn(np.sqrt(barrier)) * erf(np.sqrt(sizes * rate / odds))
    log_time = np.logaddexp(np.log(sizes * odds), barrier + np.log(prefactor))
    endless = epochs.possible(M) & (np.isinf(odds) | np.isinf(barrier))
    return np.where(endless, np.inf, log_time / np.log(10))


def loss_probability(N: int, K: int, q: float, M: ArrayLike) -> Floats:
    """Return the chance (1 - p_n)^M that one draw from the centre misses class n (6.50)."""
    return np.minimum(epoch_centres(N, K, q).lower_fraction, 1) ** population_sizes(M)


def fitness_band(N: int, K: int, q: float, M: float, low: int, high: int) -> tuple[float, float]:
    """Return the range of a run that wanders over these epochs: f_low - 2σ to f_high + 2σ."""
    fitness, spread = epoch_centres(N, K, q).fitness, 2 * np.sqrt(fitness_variance(N, K, q, M))
    check_epoch(low, N)
    check_epoch(high, N)
    return float(fitness[low] - spread[low]), float(fitness[high] + spread[high])

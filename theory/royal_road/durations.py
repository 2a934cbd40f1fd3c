"""How long an epoch lasts before an innovation ends it, and the histogram that follows (section 7).

The real GA waits several times longer, because its unaligned blocks are correlated. Times are in
generations, over (*M.shape, n), and infinite where nothing fitter can arise.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from .centres import epoch_centres
from .fluctuations import fitness_variance
from .innovations import advantage
from .parameters import Floats, Rates, check_epoch, population_sizes

# Beyond so many standard deviations, a normal distribution has less than the rounding of its sum.
_REACH = 8.3


@np.errstate(all="ignore")
def creation_probability(N: int, K: int, q: Rates, M: ArrayLike) -> Floats:
    """Return the chance per generation of a genome fitter than n, 1 - (e_n/f_n)^M (7.2)."""
    epochs = epoch_centres(N, K, q)
    chance = np.abs(np.expm1(population_sizes(M) * np.log1p(-epochs.leak)))
    return np.where(epochs.possible(M) & (np.arange(N + 1) < N), chance, np.nan)


@np.errstate(all="ignore")
def creation_time(N: int, K: int, q: Rates, M: ArrayLike) -> Floats:
    """Return the mean wait τ_n for a genome fitter than n (7.3)."""
    return 1 / creation_probability(N, K, q, M)


@np.errstate(all="ignore")
def spreading_probability(N: int, K: int, q: float, M: ArrayLike) -> Floats:
    """Return the chance π_n that one genome of fitness n + 1 founds the next epoch (7.10).

    Kimura's diffusion in full, [1 - (1 - 1/M)^(2Mγ+1)] / [1 - (1 - p_{n+1})^(2Mγ+1)]. NaN where
    the next centre holds less than one such genome, so that there is nothing to spread to.
    """
    sizes, target = population_sizes(M), np.append(epoch_centres(N, K, q).top_fraction[1:], np.nan)
    power = 2 * sizes * advantage(N, K, q) + 1
    chance = np.expm1(power * np.log1p(-1 / sizes)) / np.expm1(power * np.log1p(-target))
    return np.where(sizes * target >= 1, chance, np.nan)


@np.errstate(all="ignore")
def epoch_duration(N: int, K: int, q: Rates, M: ArrayLike) -> Floats:
    """Return the mean duration T_n = τ_n / (1 - e^(-2γ_n)) (7.11), with π_n for large M."""
    return np.asarray(creation_time(N, K, q, M) / -np.expm1(-2 * advantage(N, K, q)))


def fitness_density(
    N: int, K: int, q: float, M: float, fitness: ArrayLike, *, epochs: Iterable[int] | None = None
) -> Floats:
    """Return the generations per run and unit of mean fitness, Σ T_n Normal(f_n, σ_n) (7.14).

    The sum is over ``epochs``, by default all with a finite duration, and NaN if there is none.
    Innovations are left out, and so is epoch N, which never ends.
    """
    duration, level, spread = _peaks(N, K, q, M, epochs)
    z = (np.asarray(fitness, dtype=float)[..., None] - level) / spread
    return np.asarray(np.exp(-(z**2) / 2) @ (duration / (spread * np.sqrt(2 * np.pi))))


def fitness_histogram(
    N: int, K: int, q: float, M: float, edges: ArrayLike, *, epochs: Iterable[int] | None = None
) -> Floats:
    """Return the generations per run in each bin: (7.14) integrated, so narrow peaks count."""
    duration, level, spread = _peaks(N, K, q, M, epochs)
    return histogram_of_peaks(duration, level, spread, np.asarray(edges, dtype=float))


@np.errstate(all="ignore")
def histogram_of_peaks(duration: Floats, level: Floats, spread: Floats, edges: Floats) -> Floats:
    """Return the time between each two edges, from a normal peak for each epoch.

    Leading axes run over settings. Peaks that are not finite are left out, and none gives NaN.
    """
    known = np.isfinite([duration, level, spread]).all(axis=0)
    total = np.zeros(edges.shape)[..., 1:]
    for n in range(known.shape[-1]):
        distance = edges - np.where(known, level, np.inf)[..., n, None]
        below = 1.0 * (distance > 0)
        near = np.abs(distance) < _REACH * spread[..., n, None]
        below[near] = ndtr((distance / spread[..., n, None])[near])
        total += np.diff(below) * np.where(known, duration, 0)[..., n, None]
    return np.where(known.any(axis=-1, keepdims=True) & ~np.isnan(edges[..., 1:]), total, np.nan)


def _peaks(N: int, K: int, q: float, M: float, epochs: Iterable[int] | None) -> Floats:
    """Return the rows T_n, f_n and σ_n for the chosen epochs."""
    spread = np.sqrt(fitness_variance(N, K, q, M))
    peaks = np.array([epoch_duration(N, K, q, M), epoch_centres(N, K, q).fitness, spread])
    if epochs is not None:
        chosen = list(epochs)
        for n in chosen:
            check_epoch(n, N)
        peaks = peaks[:, sorted(set(chosen))]
    finite = np.isfinite(peaks[0])
    return peaks[:, finite] if finite.any() else np.full((3, 1), np.nan)

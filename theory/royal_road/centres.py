"""Epoch centres: where the population rests while fitness n is the best it has (section 6.3)."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .operators import generation_matrix, log_random_shares
from .parameters import Floats, Rates, population_sizes, read_only, triangle
from .perron import principal_vectors

FADED_TOP_FRACTION = 1e-6
LEAST_TOP_FRACTION = 1e-12


@dataclass(frozen=True)
class EpochCentres:
    """Read-only arrays over the epoch n = 0..N. None of them depends on M."""

    centres: Floats
    """Column n is P^n, the principal eigenvector of G̃ on classes 0..n, summing to 1 (6.5)."""
    fitness: Floats
    """f_n = Σ i P_i^n (6.14)."""
    top_fraction: Floats
    """p_n = P_n^n."""
    lower_fraction: Floats
    """1 - p_n, summed over the lower classes so that it stays accurate when small."""
    eigenvalue: Floats
    """e_n, the eigenvalue of P^n (6.5)."""
    leak: Floats
    """1 - e_n / f_n: the chance that a child is fitter than n (7.1). NaN at n = 0."""
    step: Floats
    """f_{n+1} - f_n, accurate even where the two agree in every digit. NaN at n = N."""

    def possible(self, M: ArrayLike) -> NDArray[np.bool_]:
        """Return which epochs have defined dynamics, over (*M.shape, n).

        An epoch needs about one genome of its top class, M p_n >= 1. The formulas are followed
        beyond that, to p_n = 1e-6, to show how an epoch fades. Epoch 0 has no selection.
        """
        least = np.maximum(1 / population_sizes(M), LEAST_TOP_FRACTION)
        possible = self.top_fraction >= np.minimum(least, FADED_TOP_FRACTION)
        possible[..., 0] = False
        return possible


@lru_cache(maxsize=16, typed=True)
@np.errstate(all="ignore")
def epoch_centres(N: int, K: int, q: Rates) -> EpochCentres:
    """Return the centre of every epoch, and what follows from it alone.

    NaN for K = 1 with q = 1, where the population alternates with its complement, and for the
    few epochs of very long genomes whose top class, or whole operator, underflows a float.
    """
    generation = generation_matrix(N, K, q)
    inside = triangle(N + 1)
    centres = np.zeros(generation.shape)
    centres[..., 1:, 1:] = principal_vectors(generation, K)
    centres[np.equal(q, 1) & (K == 1)] = np.nan
    # One more generation fills in class 0, which has no offspring and so no say in the vector.
    centres = generation @ centres * inside
    centres /= centres.sum(axis=-2, keepdims=True)
    centres[..., 0] = inside[:, 0]

    fitness = np.arange(N + 1.0) @ centres
    offspring = generation @ centres
    escaping = (offspring * (1 - inside)).sum(axis=-2)
    step = np.diff(fitness)
    if (step < 0.01).any():
        # f_n = e_n + escaping, and past the threshold both changes are small in their own right.
        small_step = _eigenvalue_steps(K, centres, offspring) + np.diff(escaping)
        step = np.where((step < 0.01) & np.isfinite(small_step), small_step, step)
    return EpochCentres(
        centres=read_only(centres),
        fitness=read_only(fitness),
        top_fraction=read_only(np.linalg.diagonal(centres)),
        lower_fraction=read_only((centres * triangle(N + 1, strict=True)).sum(axis=-2)),
        eigenvalue=read_only((offspring * inside).sum(axis=-2)),
        leak=read_only(np.minimum(escaping / fitness, 1)),
        step=read_only(np.insert(step, N, np.nan, axis=-1)),
    )


def _eigenvalue_steps(K: int, centres: Floats, offspring: Floats) -> Floats:
    """Return e_{n+1} - e_n without a subtraction: y_{n+1} (G̃P^n)_{n+1} / (y · P^n).

    y is the left eigenvector of epoch n + 1. Mutation is reversible about the random shares π,
    so y_j = j P_j^{n+1} / π_j.
    """
    N = centres.shape[-1] - 1
    log_centres = np.log(centres)
    log_left = log_centres[..., 1:] + (np.log(np.arange(N + 1)) - log_random_shares(N, K))[:, None]
    of_top = np.linalg.diagonal(log_left, offset=-1)[..., None, :]
    overlap = np.exp(log_left - of_top + log_centres[..., :-1]).sum(axis=-2)
    return np.asarray(np.linalg.diagonal(offspring, offset=-1) / overlap)

"""How one locus mixes between length classes, for flat fitness and strings of any length.

Arrays over classes hold length N at index N - 1. With x_N the share of strings that have length N
and a given allele at locus i, equation (36) reads

    x_N(t+1) = x_N + p_c Σ_{j ≥ i} w_min(j,N) (L_N x_j - L_j x_N).

The paper stops at its matrix, equation (37). The eigenvalues and the solution are added here.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from .building_blocks import schema_matrix
from .checks import (
    SUM_TOLERANCE,
    Floats,
    as_generations,
    as_population,
    as_shares,
    check_operator,
    check_probability,
)


def length_shares(population: Mapping[str, float], max_length: int) -> Floats:
    """Return the share L_N of each length, from a mapping of strings to shares."""
    shares = np.zeros(max_length)
    for string, share in as_population(population).items():
        if len(string) > max_length:
            raise ValueError(f"{string!r} has {len(string)} loci, but max_length is {max_length}.")
        shares[len(string) - 1] += share
    return shares


def allele_shares(population: Mapping[str, float], max_length: int, locus: int) -> Floats:
    """Return each length's share x_N of strings with 1 at ``locus``, from such a mapping."""
    shares = np.zeros_like(length_shares(population, max_length))
    _check_locus(locus, max_length)
    for string, share in as_population(population).items():
        if string[locus - 1 : locus] == "1":
            shares[len(string) - 1] += share
    return shares


def donor_chance(locus: ArrayLike, common_length: ArrayLike, operator: str) -> Floats:
    """Return the chance w_c that a locus comes from the donor, if the common region has c loci."""
    check_operator(operator)
    i, c = np.asarray(locus), np.asarray(common_length)
    return np.where(c >= i, (c - i + 1) / (c + 1) if operator == "one-point" else 0.5, 0.0)


def one_locus_matrix(
    length_shares: ArrayLike, locus: int, *, p_c: float, operator: str = "one-point"
) -> Floats:
    """Return the matrix of x(t+1) = A x(t), equation (37). The paper's omits p_c."""
    return schema_matrix(length_shares, [locus], p_c=p_c, operator=operator)


def mixing_rates(
    length_shares: ArrayLike, locus: int, *, p_c: float, operator: str = "one-point"
) -> Floats:
    """Return the eigenvalues λ_k = 1 - p_c Σ_{j ≥ i} L_j w_min(j,k), as factors per generation.

    Mode k is the difference between class k and the longer classes. It exists if k ≥ i, and both
    are occupied; other entries are NaN. The one remaining eigenvalue, of the conserved sum, is 1.

    >>> mixing_rates([0.5, 0.5], 1, p_c=1).tolist()
    [0.5, nan]
    """
    L = as_shares("length_shares", length_shares)
    check_probability("p_c", p_c)
    _check_locus(locus, len(L))
    k = np.arange(1, len(L) + 1)
    w, longer = donor_chance(locus, k, operator), _beyond(L)
    rates = 1 - p_c * (np.cumsum(L * w) + w * longer)
    return np.where((k >= locus) & (L > 0) & (longer > 0), rates, np.nan)


def slowest_mixing_rates(
    length_shares: ArrayLike, *, p_c: float, operator: str = "one-point"
) -> Floats:
    """Return each locus's largest λ_k, which is that of the shortest occupied class with it.

    With one-point crossover and L_i > 0 it is 1 - p_c T_i / (i + 1), where T_i is the share of
    strings that have locus i. So early loci mix faster. NaN where under two classes have the locus.
    """
    L = as_shares("length_shares", length_shares)
    return np.array(
        [
            np.fmax.reduce(mixing_rates(L, locus, p_c=p_c, operator=operator))
            for locus in range(1, len(L) + 1)
        ]
    )


def one_locus_solution(
    length_shares: ArrayLike,
    allele_shares: ArrayLike,
    locus: int,
    *,
    p_c: float,
    p_m: float = 0,
    operator: str = "one-point",
    generation: ArrayLike,
) -> Floats:
    """Return x_N(t) over (..., class) in closed form, from x_N(0) = ``allele_shares``.

    x_N(t) = L_N q_i + d_N λ_N^t - L_N Σ_{k < N} d_k λ_k^t / T_(k+1), where
    d_k = x_k(0) - (L_k / T_k) Σ_{j ≥ k} x_j(0). Equations (26), (29), (31) and (38) are special
    cases. Mutation commutes with crossover, and shrinks x_N - L_N / 2 by 1 - 2 p_m a generation.
    """
    L, x = as_shares("length_shares", length_shares), np.asarray(allele_shares, dtype=float)
    check_probability("p_m", p_m)
    rates = mixing_rates(L, locus, p_c=p_c, operator=operator)
    L = np.where(np.arange(1, len(L) + 1) >= locus, L, 0)
    if x.shape != L.shape or not np.all((x >= 0) & (x <= L + SUM_TOLERANCE)):
        raise ValueError(
            "allele_shares needs one value for each length, from 0 to that length's share, "
            "and 0 for lengths that lack the locus."
        )
    t = as_generations(generation)[..., None]
    longer = _beyond(L)
    amplitude = np.where(np.isnan(rates), 0, x - L * _ratio(x + _beyond(x), L + longer))
    modes = amplitude * np.nan_to_num(rates) ** t
    given = _ratio(modes, longer)
    received = np.cumsum(given, axis=-1) - given
    solution = L * (_ratio(x.sum(), L.sum()) - received) + modes
    return np.asarray(solution + (1 - (1 - 2 * p_m) ** t) * (L / 2 - solution))


def _beyond(values: Floats) -> Floats:
    """Return the sums over the strictly longer classes."""
    return np.append(np.cumsum(values[:0:-1])[::-1], 0)


def _ratio(part: ArrayLike, whole: ArrayLike) -> Floats:
    return np.asarray(np.divide(part, np.where(np.greater(whole, 0), whole, np.inf)))


def _check_locus(locus: int, max_length: int) -> None:
    if not 1 <= locus <= max_length:
        raise ValueError(f"locus is {locus}, but loci run from 1 to {max_length}.")

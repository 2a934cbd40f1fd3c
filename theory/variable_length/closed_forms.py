"""Explicit solutions for strings of up to two and three loci.

They hold for flat fitness, one-point crossover and no mutation. Vectors of shares are in the order
of ``all_strings``, and results have the shape of ``generation`` followed by that axis.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import exprel

from .checks import Floats, as_generations, as_shares, check_probability
from .equilibrium import allele_frequencies, centred_moment
from .schemata import all_strings
from .space import Space


def solve_max_length_2(shares: ArrayLike, *, p_c: float, generation: ArrayLike) -> Floats:
    """Return the shares over time of the strings of up to 2 bits, by equations (26) and (27).

    With α = 1 - p_c/2, δ = 1 - p_c (L1/2 + L2/3), y = P(*h2) and a = P(h1, 0) - L1 q1:

        P(h1, t) = L1 q1 + a α^t,    P(h1h2, t) = q1 y + Δ δ^t + (y/L2) a (δ^t - α^t).
    """
    space, P, t = _arguments(2, shares, p_c, generation)
    L1, L2 = space.length_shares(P)
    alpha, delta = 1 - p_c / 2, 1 - p_c * (L1 / 2 + L2 / 3)
    solution = {}
    for h1 in "01":
        q1 = space.share(P, h1 + "#")
        a = space.share(P, h1) - L1 * q1
        solution[h1] = L1 * q1 + a * alpha**t
        for h2 in "01":
            y = space.share(P, "*" + h2)
            linkage = space.share(P, h1 + h2) - q1 * y
            exchange = y / L2 * a * (delta**t - alpha**t) if L2 > 0 else 0
            solution[h1 + h2] = q1 * y + linkage * delta**t + exchange
    return np.stack([solution[string] for string in all_strings(2)], axis=-1)


def solve_max_length_3(shares: ArrayLike, *, p_c: float, generation: ArrayLike) -> Floats:
    """Solve equations (28) to (34), which the paper leaves coupled, for strings of up to 3 bits.

    In the centred moments of each class the system is triangular, but for one 2 × 2 block, whose
    eigenvalues are μ±. Each moment is then a sum of a few exponentials in t.
    """
    space, P, t = _arguments(3, shares, p_c, generation)
    if space.length_shares(P)[2] == 0:
        shorter = solve_max_length_2(P[:6], p_c=p_c, generation=t)
        return np.concatenate([shorter, np.zeros((*t.shape, 8))], axis=-1)
    solution: dict[str, Floats] = {}
    for target in all_strings(3)[6:]:
        prefixes = target[:1], target[:2], target
        solution.update(zip(prefixes, _solve_prefixes(space, P, target, p_c, t), strict=True))
    return np.stack([solution[string] for string in all_strings(3)], axis=-1)


def _solve_prefixes(
    space: Space, P: Floats, target: str, p: float, t: NDArray[np.int64]
) -> tuple[Floats, Floats, Floats]:
    """Return P(h1, t), P(h1h2, t) and P(h1h2h3, t).

    A name such as M3_12 is the centred moment of the loci 1 and 2 in the class of length 3.
    """

    def moment(length: int, loci: str) -> float:
        schema = "".join(h if str(i) in loci else "*" for i, h in enumerate(target[:length], 1))
        return centred_moment(space, P, schema)

    def E(u: float, v: float) -> Floats:
        """Return Σ_n u^(t-1-n) v^n over n < t, accurate when u and v are close or equal."""
        log_ratio = np.log(min(u, v) / max(u, v))
        return np.asarray(max(u, v) ** (t - 1.0) * t * exprel(t * log_ratio) / exprel(log_ratio))

    L1, L2, L3 = space.length_shares(P)
    T2 = L2 + L3
    ones = allele_frequencies(space, P)
    q1, q2, q3 = (q if h == "1" else 1 - q for h, q in zip(target, ones, strict=True))
    alpha = 1 - p / 2
    beta = 1 - p * (L1 / 2 + 2 * T2 / 3)
    gamma = 1 - p * T2 / 3
    kappa = 1 - p * (L2 / 3 + L3 / 4)
    omega = 1 - p * (L1 / 2 + 2 * L2 / 3 + L3 / 2)

    a, b = moment(1, "1"), moment(2, "2")
    e = moment(2, "1") + a * L2 / T2
    g = a * (2 + L3 / T2) / 12
    M2_1 = -a * L2 / T2 * alpha**t + e * beta**t
    M3_1 = -a * L3 / T2 * alpha**t - e * beta**t
    M2_2, M3_2 = b * gamma**t, -b * gamma**t
    M3_13, M3_23 = omega**t * moment(3, "13"), kappa**t * moment(3, "23")
    M3_123 = omega**t * moment(3, "123") + p * moment(3, "23") * (
        g * E(omega, alpha * kappa) + e / 12 * E(omega, beta * kappa)
    )

    # The block is I - p (k I + traceless), and ±r are the eigenvalues of its traceless part.
    k = L1 / 2 + L2 / 2 + 11 * L3 / 24
    half_gap = 5 * L3 / 24 - L2 / 6
    traceless = np.array([[half_gap, -L2 / 3], [-L3 / 3, -half_gap]])
    r = np.hypot(half_gap, np.sqrt(L2) * np.sqrt(L3) / 3)
    pair = np.zeros((2, *t.shape))
    for sign in (1, -1):
        mu = 1 - p * (k + sign * r)
        driven = [
            mu**t * moment(2, "12") + p * b * a / 6 * E(mu, alpha * gamma),
            mu**t * moment(3, "12")
            - p * b * (g * E(mu, alpha * gamma) + e / 12 * E(mu, beta * gamma)),
        ]
        pair += np.tensordot((np.eye(2) + sign * traceless / r) / 2, driven, axes=1)
    M2_12, M3_12 = pair

    return (
        L1 * q1 + a * alpha**t,
        L2 * q1 * q2 + q2 * M2_1 + q1 * M2_2 + M2_12,
        q3 * (L3 * q1 * q2 + q2 * M3_1 + q1 * M3_2 + M3_12) + q2 * M3_13 + q1 * M3_23 + M3_123,
    )


def _arguments(
    max_length: int, shares: ArrayLike, p_c: float, generation: ArrayLike
) -> tuple[Space, Floats, NDArray[np.int64]]:
    check_probability("p_c", p_c)
    return Space.of_strings(max_length), as_shares("shares", shares), as_generations(generation)

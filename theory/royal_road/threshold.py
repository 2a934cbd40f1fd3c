"""The error threshold: where the time to lose an epoch falls to a chosen horizon.

The paper infers a critical surface (section 6.9) but gives no criterion, so this one is ours.
"""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .destabilization import log10_destabilization_time
from .parameters import Floats, check_count, check_horizon, population_sizes

Log10Time = Callable[[int, int, float, Floats], Floats]
"""(N, K, q, a 1-d array of M) -> log10 of the time to loss over (M, n); NaN where undefined.

An epoch has a threshold only if its time is defined at small q, from 0.1 / (N²K) downwards.
"""

LOWEST_Q, HIGHEST_Q = 1e-100, 0.5
SCAN_STEP = math.log(10) / 8
# How closely, in log q, a crossing is sought next to the q at which the time becomes undefined.
EDGE_WIDTH = 1e-3


def critical_epoch(
    N: int,
    K: int,
    q: float,
    M: ArrayLike,
    horizon: float,
    *,
    log10_time: Log10Time = log10_destabilization_time,
) -> NDArray[np.int64]:
    """Return for each M the last epoch n_c before the time to loss drops below the horizon.

    An epoch that is not possible counts as lost, and n_c is 0 if epoch 1 is.
    """
    check_horizon(horizon)
    holds = log10_time(N, K, q, population_sizes(M).ravel())[:, 1:] >= math.log10(horizon)
    return np.asarray(np.logical_and.accumulate(holds, axis=1).sum(axis=1)).reshape(np.shape(M))


def critical_q(
    N: int,
    K: int,
    M: ArrayLike,
    horizon: float,
    *,
    log10_time: Log10Time = log10_destabilization_time,
    rtol: float = 1e-8,
) -> Floats:
    """Return the least q at which the time to loss equals the horizon, over (*M.shape, n).

    The time is not monotone in q, so q is scanned upward and the first crossing refined to
    ``rtol``; a larger one saves calls of ``log10_time``. No result depends on the other M.
    NaN where there is no crossing up to q = 1/2, or none before the time becomes undefined.
    """
    check_count("N", N)
    check_count("K", K)
    check_horizon(horizon)
    if not 1e-12 <= rtol < 1:
        raise ValueError(f"rtol is {rtol!r}, but it must be at least 1e-12 and less than 1.")
    sizes, target = population_sizes(M).ravel(), math.log10(horizon)

    def margins(log_q: float, sizes: Floats) -> Floats:
        # log T grows in proportion to M; arcsinh tames that for interpolation.
        return np.arcsinh(log10_time(N, K, math.exp(log_q), sizes) - target)

    scanned = cache(partial(margins, sizes=sizes))

    def roots(row: int) -> Floats:
        # Here about nine genomes in ten are still in the top class of epoch N (6.12).
        samples = _scan(lambda log_q: scanned(log_q)[row], start=math.log(0.1 / (N * N * K)))
        return _refine(lambda log_q: margins(log_q, sizes[[row]])[0], samples, rtol)

    return np.exp([roots(row) for row in range(len(sizes))]).reshape(*np.shape(M), N + 1)


def _scan(margin: Callable[[float], Floats], start: float) -> dict[float, Floats]:
    """Return the margins by log q, from below every crossing to above each epoch's first."""
    samples = {start: margin(start)}
    log_q = start
    while (samples[log_q] < 0).any() and log_q > math.log(LOWEST_Q):
        log_q -= math.log(10)
        samples[log_q] = margin(log_q)
    holding = np.all([values >= 0 for values in samples.values()], axis=0)
    log_q = start
    while holding.any() and log_q < math.log(HIGHEST_Q):
        log_q = min(log_q + SCAN_STEP, math.log(HIGHEST_Q))
        samples[log_q] = margin(log_q)
        holding &= samples[log_q] >= 0
    return samples


@np.errstate(all="ignore")
def _refine(margin: Callable[[float], Floats], samples: dict[float, Floats], rtol: float) -> Floats:
    """Return log q of each first crossing, from samples that all the crossings share."""
    roots = np.full_like(next(iter(samples.values())), np.nan)
    pending = np.arange(len(roots))
    rounds = 0
    while len(pending):
        rounds += 1
        x = np.array(sorted(samples))
        y = np.array([samples[log_q][pending] for log_q in x])
        upper = (y >= 0).argmin(axis=0)
        pending, y, upper = pending[upper > 0], y[:, upper > 0], upper[upper > 0]
        low, high = x[upper - 1], x[upper]
        crosses = y[upper, np.arange(len(upper))] < 0

        estimate, error = _interpolate_root(x, y, upper)
        inside = (low <= estimate) & (estimate <= high)
        estimate = np.where(inside, estimate, (low + high) / 2)
        found = crosses & ((high - low < rtol) | (inside & (error < rtol)))
        roots[pending[found]] = estimate[found]
        unsettled = ~found & (crosses | (high - low > EDGE_WIDTH))
        pending = pending[unsettled]

        for interval in np.unique(upper[unsettled]):
            log_q = float(np.median(estimate[unsettled & (upper == interval)]))
            # An occasional bisection guarantees progress where the time is not smooth.
            if rounds % 4 == 0 or log_q in samples:
                log_q = float(x[interval - 1] + x[interval]) / 2
            samples[log_q] = margin(log_q)
    return roots


def _interpolate_root(x: Floats, y: Floats, upper: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Return each root and its error, by Neville's inverse interpolation through six samples.

    The root is the estimate that the next two orders move least, and the error is that move.
    """
    nodes = upper + np.array([-1, 0, -2, 1, -3, 2])[:, None]
    clipped = nodes.clip(0, len(x) - 1)
    values = np.where(nodes == clipped, np.take_along_axis(y, clipped, axis=0), np.nan)
    order = np.argsort(~np.isfinite(values), axis=0, kind="stable")
    values, table = np.take_along_axis(values, order, 0), np.take_along_axis(x[clipped], order, 0)
    estimates = []
    for degree in range(1, len(nodes)):
        left, right = values[:-degree], values[degree:]
        table = table[:-1] + (table[1:] - table[:-1]) * left / (left - right)
        estimates.append(table[0])
    change = np.abs(np.diff(estimates, axis=0))
    errors = np.nan_to_num(np.maximum(change[:-1], change[1:]), nan=np.inf)
    best, columns = errors.argmin(axis=0), np.arange(len(upper))
    estimate = np.array(estimates)[best + 2, columns]
    return np.where(np.isfinite(estimate), estimate, estimates[0]), errors[best, columns]

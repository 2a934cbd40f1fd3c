"""Where each prediction was tested and found right. docs/refined.md has the evidence."""

import numpy as np
from numpy.typing import NDArray

from ..royal_road.parameters import Floats
from .start import chance_of_fitter_start
from .steady.epochs import Epochs

Flags = NDArray[np.bool_]
"""Over (population, epoch), as are all arrays here."""

# With fewer strings the expansion in 1/M fails, and the time to loss can be far too long.
SMALLEST_TOP_CLASS = 5


def loss_time_holds(epochs: Epochs, log10_time: Floats | float) -> Flags:
    """Return whether these times to loss of the epochs can be trusted."""
    gas, n, M = epochs.gas, epochs.numbers, epochs.M
    fitter = _fitter_children(epochs, n)
    # Long times were measured only in small populations, and fitter children lengthen them.
    longest = np.minimum(np.where(M <= 500, 6, np.log10(2e7 / M)), np.where(fitter <= 0.1, 6, 5))
    if gas.first.crossover:
        # Paths between the two ways to a loss are left out, and count in long times.
        share = epochs.steady.by_one_block
        longest = np.minimum(longest, np.where(share > 0.9, 6, np.where(share > 0.02, 3.5, 4)))
    in_window = (log10_time >= _shortest_loss(n)) & (log10_time <= longest)
    is_rare = (gas.crossover[:, None] > 0) & (gas.crossover[:, None] < 0.5)
    trusted = _is_tested(epochs)[:, 1:] & _is_past_corner(epochs, 0.5) & in_window
    return np.asarray(trusted & (fitter <= 2) & ~(is_rare & (gas.first.operator == "uniform")))


def level_holds(epochs: Epochs, log10_loss: Floats, duration: Floats) -> Flags:
    """Return whether the levels of epochs 0..N can be trusted: each must have time to relax."""
    n = np.arange(epochs.gas.N + 1)
    lasts = ((duration >= 20 * n) | (n == n[-1])) & (n <= 25)
    lasts &= log10_loss >= np.log10(np.maximum(1000, 50 * n * n))
    lasts[:, 1:] &= _is_past_corner(epochs, 3)
    return np.asarray(_is_tested(epochs) & (lasts | (n == 0)))


def duration_holds(epochs: Epochs, log10_loss: Floats, duration: Floats) -> Flags:
    """Return whether the durations of epochs 0..N can be trusted."""
    ga, n, M = epochs.gas.first, np.arange(epochs.gas.N + 1), epochs.M
    is_wait = duration >= 3 * np.maximum(n, 1)
    is_wait[:, 1:] |= chance_of_fitter_start(ga, M)[:, :-1] <= 0.01
    if not _is_plain(epochs):
        # With crossover, no range was found in which nine durations in ten are right.
        is_wait &= (duration >= 20) & (not ga.crossover)
    in_window = (duration <= np.minimum(1e4, 6e5 / M)) & ~(log10_loss < _shortest_loss(n))
    return np.asarray(
        _is_tested(epochs) & is_wait & in_window & (_fitter_children(epochs, n) <= 10)
    )


def _is_plain(epochs: Epochs) -> bool:
    return epochs.gas.first.is_royal_road and not epochs.gas.first.crossover


def _is_tested(epochs: Epochs) -> Flags:
    """Return whether epoch 0, and then each of the epochs, is in the ranges of the benchmarks."""
    gas, M = epochs.gas, epochs.M
    q, crossover = gas.q[:, None], gas.crossover[:, None]
    if _is_plain(epochs):
        in_ranges = (gas.N >= 3) & (q >= 1e-4) & (M <= 10_000)
    else:
        in_ranges = (4 <= gas.N <= 20) & (q >= 1e-5) & (M <= 2000)
        in_ranges &= (crossover == 0) | (crossover >= 0.05)
    # The staircase's map leaves out that two broken bits are both repaired.
    in_ranges &= (gas.K <= 10) & (gas.K * q <= 0.1) & (M >= 25)
    in_ranges &= (q <= 0.01) | (not gas.first.is_staircase)
    return np.asarray((np.hstack([M, M * epochs.top_share]) >= SMALLEST_TOP_CLASS) & in_ranges)


def _is_past_corner(epochs: Epochs, deviations: float) -> Flags:
    """Return whether the top class exceeds truncation's parents by so many standard deviations."""
    share, corner = epochs.top_share, epochs.maps[0].full_share[:, None]
    margin = deviations * np.sqrt(share * (1 - share) / epochs.M)
    return np.asarray(np.isinf(corner) | (share - corner >= margin))


def _shortest_loss(n: NDArray[np.intp]) -> Floats:
    """Return log10 of the least time to loss that is not mostly the path to the loss."""
    return np.asarray(np.log10(np.maximum(100, 20 * n)))


def _fitter_children(epochs: Epochs, n: NDArray[np.intp]) -> Floats:
    """Return about how many children in a generation align a further block: M (N - n) A."""
    gas = epochs.gas
    unaligned = np.minimum(gas.N - n, 1) if gas.first.is_staircase else gas.N - n
    return np.asarray(epochs.M * unaligned * gas.alignment[:, None])

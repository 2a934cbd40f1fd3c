"""The error threshold: the mutation rate at which an epoch's time to loss falls to a horizon."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace

import numpy as np

from ..royal_road.parameters import Floats
from . import flags
from .algorithm import HIGHEST_Q, LOWEST_Q, Algorithm
from .steady.epochs import Epochs

# Every search tries the same rates, q = exp(STEP × an integer), so that sizes share their work.
STEP, STRIDE = 0.025, 16
LOWEST, HIGHEST = (int(np.log(q) / STEP) for q in (LOWEST_Q, HIGHEST_Q))

Search = Generator[list[int], None, float]
"""Yields the steps whose margins it needs next, and returns the threshold."""


def critical_rates(
    gas: Sequence[Algorithm], sizes: Floats, horizon: float, check: Callable[[], None]
) -> tuple[Floats, flags.Flags]:
    """Return thresholds to about 1%, or NaN, and their flags. Both are over (GA, epoch).

    The GAs are of one kind, and their own q plays no part. An epoch whose top class is under one
    string counts as lost.
    """
    N, K = gas[0].N, gas[0].K
    rates, trusted = np.full((len(gas), N + 1), np.nan), np.zeros((len(gas), N + 1), bool)
    # Here most strings are still in the top class of epoch N (6.12). Lower epochs bear more.
    guesses = np.full(len(gas), min(0.5 / (N * N * K), HIGHEST_Q))
    for n in range(N, 0, -1):
        check()
        rates[:, n] = _of_epoch(gas, sizes, n, horizon, guesses)
        if len(rows := np.flatnonzero(rates[:, n] > 0)):
            at = [replace(gas[row], q=float(rates[row, n])) for row in rows.tolist()]
            there = Epochs(at, sizes[rows], [n])
            trusted[rows, n] = flags.loss_time_holds(there, np.log10(horizon))[:, 0]
            guesses[rows] = rates[rows, n]
    return rates, trusted


def _of_epoch(
    gas: Sequence[Algorithm], sizes: Floats, n: int, horizon: float, guesses: Floats
) -> Floats:
    """Run the searches of all GAs side by side, so that each round is one call of the theory."""
    rates, margins = np.full(len(gas), np.nan), [dict[int, float]() for _ in gas]
    searches = dict(enumerate(map(_search, margins, guesses)))
    while searches:
        asked: list[tuple[int, int]] = []
        for row, search in list(searches.items()):
            try:
                asked += [(row, step) for step in next(search) if step not in margins[row]]
            except StopIteration as end:
                rates[row] = end.value
                del searches[row]
        if asked:
            rows, steps = np.array(asked).T
            tried = np.exp(STEP * steps.clip(LOWEST + 1, HIGHEST - 1)).tolist()
            at = [replace(gas[row], q=q) for row, q in zip(rows, tried, strict=True)]
            log_times = Epochs(at, sizes[rows], [n]).steady.log_loss_time[:, 0]
            # log T grows in proportion to M; arcsinh tames that for interpolation.
            for (row, step), margin in zip(
                asked, np.arcsinh(log_times - np.log(horizon)), strict=True
            ):
                margins[row][step] = margin
    return rates


def _search(margin: dict[int, float], guess: float) -> Search:
    """Find the crossing next to ``guess``: halve its bracket until the curve is nearly straight."""
    low, width = STRIDE * int(np.floor(np.log(guess) / (STEP * STRIDE))), STRIDE
    while True:
        yield [low, low + width // 2, low + width]
        if margin[low] >= 0 and not margin[low + width] >= 0:
            break
        low += width if margin[low] >= 0 else -width
        if not LOWEST - STRIDE < low < HIGHEST:
            return np.nan
    while width > 1:
        yield [middle := low + (width := width // 2)]
        a, b, c = margin[low], margin[middle], margin[middle + width]
        if abs(a - 2 * b + c) < 0.15 * (a - c):
            # The parabola through the three, with the step as a function of the margin.
            offset = a * b / ((c - a) * (c - b)) - b * c / ((a - b) * (a - c))
            return float(np.exp(STEP * (middle + width * offset)))
        low = middle if b >= 0 else low
    below, above = margin[low], margin[low + 1]
    return float(np.exp(STEP * (low + (below / (below - above) if above < 0 else 0.5))))

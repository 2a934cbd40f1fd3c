"""The share x of the top class as a diffusion: its time to reach 0, and the level meanwhile.

Given x, the other classes lie at their mean under the stationary Gaussian, and the next generation
has on average a share y(x) in the top class. That gives the force 2 log(y / x) / (1 - x). It is
then bent so that the barrier equals the action of the whole population, and tilted so that the
mean of x is right to first order in 1/M.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import exprel

from ...royal_road.parameters import Floats
from .centres import Centres

# The centre is resolved this many standard deviations to either side.
REACH = 9
# Above this barrier M S, the second order of the level is below the error of the quadrature.
HIGH_BARRIER = 200


class SteadyState(NamedTuple):
    """The times to loss and the levels of some epochs in some populations."""

    log_passage_time: Floats
    """The log of the time from the quorum to a loss.

    Fitter strings count as ordinary members of the top class.
    """
    log_loss_time: Floats
    """The log of the time from the count that settles a visit: steady generations per loss."""
    level: Floats
    """The mean fitness until the loss."""
    by_one_block: Floats
    """The share of losses in which one block drifts out, which is 0 without crossover."""


def steady_state(
    centres: Sequence[Centres], M: Floats, action: Floats, starts: Floats
) -> SteadyState:
    """Return the times to loss, and the level until then.

    The size ``M`` and the ``action`` are over the centres and their rows. So are the two parts of
    ``starts``: the top shares that enter and that settle a visit.
    """
    p, top_shift, variance, level, shift, slope = np.stack(list(map(_moments, centres)), axis=1)
    M, action = M[..., None], action[..., None]
    x = _grid(p, np.sqrt(variance / M), M)
    potential, slowness = _potential(centres, x, p, M, action, top_shift)
    occupations = _log_occupation(x, potential, slowness, starts[..., None])
    largest = occupations.max(axis=-1, keepdims=True)
    weights = np.exp(occupations - largest)
    totals = weights.sum(axis=-1, keepdims=True)
    beyond_first_order = (
        np.vecdot(x[..., 1:] - p - top_shift / M, weights[1])[..., None] / totals[1]
    )
    is_high = potential.max(axis=-1, keepdims=True) > HIGH_BARRIER
    level += shift / M + slope * np.where(is_high | np.isnan(action), 0, beyond_first_order)
    # Without a memory, each generation loses the top class with the chance exp(-M S).
    has_no_memory = np.array([centre.g.has_no_memory for centre in centres])[..., None]
    passage, loss = np.where(has_no_memory, M * action, largest + np.log(totals))[..., 0]
    return SteadyState(passage, loss, level[..., 0], np.zeros(loss.shape))


def _moments(centre: Centres) -> Floats:
    """Return the top share, M times its shift, and M times its variance, each over (row, 1).

    Then come the mean fitness, M times its shift, and its regression on the top share.
    """
    shifts = np.vecdot(centre.response, centre.push[:, None])
    vectors = np.array([centre.shares, shifts, centre.regression])
    of_top = [centre.top_share, shifts[:, -1], centre.covariance[:, -1, -1]]
    return np.array([*of_top, *np.vecdot(vectors, centre.g.fitness)])[..., None]


def _potential(
    centres: Sequence[Centres], x: Floats, p: Floats, M: Floats, action: Floats, top_shift: Floats
) -> tuple[Floats, Floats]:
    """Return the potential Φ on the grid of x, and log(dx / D). The density is exp(Φ) / D."""
    step = 0.002 * p
    both = _force_and_diffusion(centres, np.concatenate([x, p - step * [1, 2]], axis=-1))
    (force, near_force), (diffusion, near_diffusion) = ((v[..., :-2], v[..., -2:]) for v in both)
    straight = _integral(force, x)
    bent_force = force * np.maximum(1 - x / p, -1)
    bent = _integral(bent_force, x)
    peak = straight.argmax(axis=-1, keepdims=True)
    height, bent_height = (np.take_along_axis(each, peak, -1) for each in (straight, bent))
    straight_only = np.isnan(action)
    action = np.where(straight_only, height, action)
    # Beyond these bounds the force would change sign; what they cut off is made up by scaling.
    bend = np.clip((action - height) / bent_height, -0.9, 0.9)
    scale = action / (height + bend * bent_height)

    # The mean drift b vanishes, so to first order the mean of x is p + σ² (tilt - b″ / 2b′) / M.
    drift = scale * (1 + bend * step / p * [1, 2]) * near_force * near_diffusion
    near, far = drift[..., :1], drift[..., 1:]
    slope, curvature = (far / 2 - 2 * near) / step, (far - 2 * near) / step**2
    variance = p * (1 - p) / (-2 * slope)
    tilt = np.where(straight_only, 0, top_shift / variance + curvature / (2 * slope))
    potential = M * scale * (straight + bend * bent) + tilt * x

    # Next to x = 1 the density is (1 - x)^(θ - 1), whose integral the last point stands for.
    widths = np.gradient(x, axis=-1)
    theta = np.diff(potential[..., -2:]) / np.diff(np.log1p(-x[..., -2:]))
    widths[..., -1:] = widths[..., -1:] / 2 + (1 - x[..., -1:]) / np.abs(theta)
    return potential, np.log(M * widths / diffusion)


def _grid(p: Floats, deviation: Floats, M: Floats) -> Floats:
    """Return values of x: evenly spaced around the centre, and geometric towards 0 and 1."""
    low = np.maximum(p - REACH * deviation - 8 / M, p / 8)
    high = np.minimum(p + REACH * deviation + 8 / M, 1 - (1 - low) / 32)
    last = 1e-2 * np.minimum((1 - p) / (1 - high), 1)
    parts = (
        low * (1e-3 / (M * low)) ** np.linspace(1, 0, 64, endpoint=False) ** 2,
        low + (high - low) * np.linspace(0, 1, 96, endpoint=False),
        1 - (1 - high) * last ** np.linspace(0, 1, 48),
    )
    return np.concatenate(parts, axis=-1)


def _drift(centre: Centres, x: Floats) -> Floats:
    """Return y - x. The children outside the top class are summed, so that a few stay accurate."""
    offset = (x - centre.top_share[:, None])[..., None]
    states = np.maximum(centre.shares[:, None] + offset * centre.regression[:, None], 0)
    mutation = centre.g.mutation
    two_types = np.stack([mutation[..., :-1].sum(axis=-1), mutation[..., -1]], axis=-1)
    others, top = np.moveaxis(centre.g._replace(mutation=two_types)(states), -1, 0)
    return np.asarray((top * (1 - x) - x * others) / (top + others))


def _force_and_diffusion(centres: Sequence[Centres], x: Floats) -> tuple[Floats, Floats]:
    """Return the force 2 log(y / x) / (1 - x), and M times the diffusion, (y - x) / force."""
    drift = np.array([_drift(*pair) for pair in zip(centres, x, strict=True)])
    rise = np.log1p(drift / x)
    force = 2 * rise / (1 - x)
    # Where truncation takes only top strings, a generation forgets x: its law is one binomial.
    forgets = x >= centres[0].g.full_share[:, None]
    force[forgets] = rise[forgets] - np.log1p(-drift[forgets] / (1 - x[forgets]))
    return force, np.where(force == 0, x * (1 - x) / 2, drift / force)


def _integral(values: Floats, x: Floats) -> Floats:
    total = np.zeros_like(x)
    np.cumsum(np.diff(x) * (values[..., 1:] + values[..., :-1]) / 2, axis=-1, out=total[..., 1:])
    return total


def _log_occupation(x: Floats, potential: Floats, slowness: Floats, start: Floats) -> Floats:
    """Return the log of the time that is spent near each of x[1:] before 0 is reached."""
    steps = np.diff(x)
    below = np.clip(start - x[..., :-1], 0, steps)
    rise = np.diff(potential) * below / steps
    cells = np.log(below * exprel(-np.abs(rise))) - potential[..., :-1] - np.minimum(rise, 0)
    escape = np.logaddexp.accumulate(cells, axis=-1)
    return np.asarray(potential[..., 1:] + escape + slowness[..., 1:])

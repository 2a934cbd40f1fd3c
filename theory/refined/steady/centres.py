"""The centres of maps, and the fluctuations of a finite population around them."""

from typing import NamedTuple, Self

import numpy as np

from ...royal_road.parameters import Floats
from ..maps.batch import Maps, Rows
from ..maps.step import TRUNCATION

# 2^40 generations: longer than any relaxation that a float can tell from none.
DOUBLINGS = 40
# The step of the finite differences for g″, in standard deviations at M = 1.
STEP = 1e-3


class Centres(NamedTuple):
    """The fixed points of `Maps` and their fluctuations, over (row, type). None depends on M."""

    g: Maps
    shares: Floats
    """P, the fixed point, or 0 if there is none."""
    response: Floats
    """(1 - J)⁻¹, the lasting effect of a steady push. J is the derivative of g at P."""
    covariance: Floats
    """C, which is M times the covariance of the shares."""
    relaxation: Floats
    """The generations in which the slowest disturbance shrinks by a factor e."""
    push: Floats
    """M times the amount by which the curvature of g moves the mean in a generation."""

    @classmethod
    def of(cls, g: Maps, centres: Floats) -> Self:
        """Return what follows from these maps and their fixed points."""
        exists = np.isfinite(centres.sum(axis=1, keepdims=True))
        shares = np.where(exists, centres, 0)
        jacobian = np.where(exists[..., None], g.jacobian(centres), 0)
        noise = shares[:, :, None] * (np.eye(shares.shape[1]) - shares[:, None, :])
        response, covariance = _sums_over_time(jacobian, noise)
        relaxation = 1 / (1 - np.abs(np.linalg.eigvals(jacobian)).max(axis=1))
        return cls(g, shares, response, covariance, relaxation, _push(g, shares, covariance))

    def take(self, rows: Rows) -> "Centres":
        """Return the centres of these rows."""
        return Centres(self.g.take(rows), *(values[rows] for values in self[1:]))

    @property
    def top_share(self) -> Floats:
        """Return P_n."""
        return self.shares[:, -1]

    @property
    def regression(self) -> Floats:
        """Return how each share moves, on average, with that of the top class: C_nj / C_nn."""
        return self.covariance[:, -1] / self.covariance[:, -1, -1:]


def _push(g: Maps, shares: Floats, covariance: Floats) -> Floats:
    """Return g″ : C / 2, by central differences along the principal axes of C."""
    if g.rule == TRUNCATION:  # it is linear but for one corner, where a derivative means nothing
        return np.zeros(shares.shape)
    variances, axes = np.linalg.eigh(np.where(np.isfinite(covariance), covariance, 0))
    steps = STEP * (axes * np.sqrt(np.maximum(variances, 0))[:, None, :]).mT
    moved = g(shares[:, None] + np.concatenate([0 * steps[:, :1], steps, -steps], axis=1))
    return np.asarray((moved - moved[:, :1]).sum(axis=1) / (2 * STEP**2))


def _sums_over_time(jacobian: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Return Σ J^t and Σ J^t noise (Jᵀ)^t, doubling the number of terms at each step."""
    response, covariance, power = np.eye(jacobian.shape[1]), noise, jacobian
    for _ in range(DOUBLINGS):
        response = response + power @ response
        covariance = covariance + power @ covariance @ power.mT
        power = power @ power
        has_ended = ~(np.abs(power).max(axis=(1, 2)) > 1e-20)
        if has_ended.all():
            break
        power[has_ended] = 0  # so that no row depends on how long the others take
    return response, covariance

"""Average traces over runs, with intervals from the scatter between runs."""

import numpy as np

from .intervals import SKEW, Estimate, Floats, missable, symmetric


class RunningMean:
    """A mean over runs that come in batches, merged by the rule of Chan, Golub and LeVeque.

    A batch is over (run, point) or (run, generation), and then any dimensions of ``shape``. A run
    does not count where it is NaN. Batches may differ in the length of their second dimension.
    """

    def __init__(self, *shape: int) -> None:
        self._state = np.zeros((3, 0, *shape))

    def add(self, values: Floats) -> None:
        """Add the values of a batch of runs."""
        samples = values.shape[1]
        if (more := samples - self._state.shape[1]) > 0:
            blank = np.zeros((3, more, *values.shape[2:]))
            self._state = np.concatenate([self._state, blank], axis=1)
        count, mean, squares = self._state[:, :samples]
        known = ~np.isnan(values)
        added = known.sum(axis=0)
        batch_mean = values.sum(axis=0, where=known) / np.maximum(added, 1)
        squares += np.square(values - batch_mean).sum(axis=0, where=known)
        shift, weight = batch_mean - mean, added / np.maximum(count + added, 1)
        squares += shift**2 * count * weight
        mean += shift * weight
        count += added

    @property
    def count(self) -> Floats:
        """Return the number of runs that count in each mean."""
        return np.asarray(self._state[0])

    @property
    @np.errstate(all="ignore")
    def error(self) -> Floats:
        """Return the standard error of the mean."""
        return np.asarray(np.sqrt(self._state[2] / self.count / (self.count - 1)))

    @property
    def value(self) -> Floats:
        """Return the mean, or NaN where no run counts."""
        return np.where(self.count > 0, self._state[1], np.nan)

    @np.errstate(all="ignore")
    def estimate(
        self, least: Floats | float, most: Floats | float, reach: Floats | float = np.inf
    ) -> Estimate:
        """Return the mean of a quantity that lies between ``least`` and ``most`` in every run.

        Student's interval fails where most runs lie at one end of the range and a few far from
        it, as for the share of a rare string. There the limits also allow for runs too rare to
        have been seen, which differ from the mean by up to ``reach``. A reach of 0 says that the
        quantity is certain.
        """
        count, mean = self.count, self.value
        below, above = np.maximum(mean - least, 0), np.maximum(most - mean, 0)
        # The scatter between runs reaches the nearer end when the runs crowd there.
        scatter = self.error * np.sqrt(count)
        crowding = np.fmin(scatter / np.minimum(below, above), 1) ** 4
        is_alike = scatter <= 1e-9 * (below + above)
        share = missable(count) * np.where(is_alike, 1, crowding)
        usual = symmetric(mean, self.error, count - 1, SKEW)
        wide = usual.widened(share * np.minimum(below, reach), share * np.minimum(above, reach))
        certain = np.equal(reach, 0) | (below + above == 0)
        return wide.clipped(mean - below, mean + above).otherwise(
            Estimate(mean, mean, mean), where=certain
        )

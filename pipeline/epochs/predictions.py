"""Which predictions apply to one setting of a GA, why the others do not, and their values."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import product
from typing import Literal, NamedTuple, Self, get_args

import numpy as np

from ..analysis.statistics.intervals import Floats

Theory = Literal["paper", "refined"]
Predictable = Literal["level", "variance", "innovation_time", "mean_duration", "mean_time"]
"""A measurement of each epoch. The histogram of mean fitness, the survival curves and the time to
the last epoch go with "mean_duration", and the error threshold goes with "mean_time"."""

_CASES = list(product(get_args(Theory), get_args(Predictable)))


class PredictedThresholds(NamedTuple):
    """The predicted error thresholds, each over (setting, epoch) and NaN where there is none."""

    paper: Floats
    refined: Floats
    refined_in_range: Floats


class PredictedValues:
    """The predictions for some settings, over (setting, ...). This class has only NaN."""

    def __init__(self, settings: int, epochs: int) -> None:
        self.nothing = np.full((settings, epochs), np.nan)

    @property
    def theory(self) -> Mapping[str, Floats]:
        """Return the values of `EpochModel.theory_variables`."""
        return {}

    def paper(self, quantity: Predictable) -> Floats:
        """Return the paper's value for each epoch; for "mean_time", its log10."""
        return self.nothing

    def refined(self, quantity: Predictable) -> tuple[Floats, Floats]:
        """Return the same for the refined theory, and whether it is in its range: 1, 0 or NaN."""
        return self.nothing, self.nothing

    def linear_variance(self) -> Floats:
        """Return each epoch's variance of mean fitness for small noise, to all orders in q."""
        return self.nothing

    def paper_histogram(self, edges: Floats) -> Floats:
        """Return the paper's time per run with mean fitness between each two edges."""
        return edges[:, 1:] * np.nan

    def refined_histogram(self, edges: Floats) -> Floats:
        """Return the refined time per run with mean fitness between each two edges."""
        return edges[:, 1:] * np.nan

    def refined_survival(self, times: Floats) -> Floats:
        """Return the share of first visits that outlast these times, over (setting, epoch, any)."""
        return times * np.nan

    def paper_arrival(self) -> Floats:
        """Return the paper's mean time until the last epoch is entered."""
        return self.nothing[:, 0]

    def refined_arrival(self) -> tuple[Floats, Floats]:
        """Return the refined mean time until the last epoch, and whether it is in range."""
        return self.nothing[:, 0], self.nothing[:, 0]


class Predictions:
    """Says which predictions apply to one grid point. This class has none, and so serves any GA.

    A subclass decides in `why_not` alone what applies, and its `values` are NaN for all else.
    Making one must be cheap.
    """

    def __init__(self, epochs: int) -> None:
        self.epochs = epochs

    def why_not(self, theory: Theory, quantity: Predictable) -> str:
        """Return a sentence that says why a theory does not predict this, or "" if it does."""
        return "No theory describes this GA, so no predictions are shown."

    def reasons(self) -> list[str]:
        """Return the distinct sentences of `why_not`."""
        return list(dict.fromkeys(filter(None, (self.why_not(*case) for case in _CASES))))

    @property
    def kind(self) -> Hashable:
        """Return what settings must share for their `values` to be computed together."""
        return type(self), self.epochs, *(self.why_not(*case) for case in _CASES)

    @classmethod
    def values(cls, settings: Sequence[Self]) -> PredictedValues:
        """Return the predictions for settings of one `kind`."""
        return PredictedValues(len(settings), settings[0].epochs)

    @classmethod
    def thresholds(cls, settings: Sequence[Self], horizon: float) -> PredictedThresholds:
        """Return the mutation rates at which each epoch's time to loss falls to the horizon.

        The settings' own mutation rates play no part. They come together so that they can share
        their searches.
        """
        epochs = max((setting.epochs for setting in settings), default=0)
        return PredictedThresholds(*np.full((3, len(settings), epochs), np.nan))

"""What the pipeline folds a grid point's runs into."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Runs = Mapping[str, NDArray[np.float64]]
"""Variables of some finished runs, over (run, ...). What does not exist is NaN."""


class Summary(ABC):
    """Folds the runs of one grid point, a batch at a time, in memory that does not grow."""

    reads: tuple[str, ...]
    """The per-run variables that `add` needs, besides ``generations`` and ``last_generation``."""

    @abstractmethod
    def add(self, runs: Runs) -> None:
        """Take in at least one more run.

        Traces are NaN after a run's last generation, and their number of samples can differ from
        one call to the next.
        """

    @abstractmethod
    def result(self) -> Mapping[str, ArrayLike]:
        """Return values by `Variable.path`, over their ``dims``. The pipeline pads with NaN."""

    @property
    def kind(self) -> Hashable:
        """Return what summaries must share to be `joined`. By default, no two do."""
        return id(self)

    @classmethod
    def joined(cls, summaries: Sequence[Self]) -> "Summary":
        """Return one summary for several empty ones of a `kind`, which saves calls of NumPy.

        Its runs are over (run, point, ...), padded with NaN, and its results over (point, ...).
        """
        (only,) = summaries
        return _OfOnePoint(only)


class _OfOnePoint(Summary):
    def __init__(self, summary: Summary) -> None:
        self._summary = summary

    def add(self, runs: Runs) -> None:
        self._summary.add({name: values[:, 0] for name, values in runs.items()})

    def result(self) -> Mapping[str, ArrayLike]:
        return {path: np.expand_dims(values, 0) for path, values in self._summary.result().items()}

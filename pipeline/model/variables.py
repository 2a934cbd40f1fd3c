"""Describe the variables that a store holds, and their dimensions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Variable:
    """A stored variable. ``dims`` leaves out those of the grid, and ``replicate``.

    A trace has "generation" first. Integers are signed, since -1 marks a missing one.
    """

    group: str
    name: str
    dims: tuple[str, ...]
    long_name: str
    units: str = "1"
    dtype: str = "float64"
    extra_attrs: Mapping[str, Any] = field(default_factory=dict, hash=False)
    version: int = 1
    """Raised when the values of a per-run variable or a constant change, though the traces stay."""

    @property
    def path(self) -> str:
        """Return its place in a store, as in "traces/mean_fitness"."""
        return f"{self.group}/{self.name}"

    @cached_property
    def is_trace(self) -> bool:
        """Return whether it is recorded over the generations."""
        return self.dims[:1] == ("generation",)

    @property
    def missing(self) -> float:
        """Return the stored value that stands for a missing one."""
        return np.nan if self.dtype.startswith("float") else -1

    @property
    def attrs(self) -> dict[str, Any]:
        """Return its attributes in a store."""
        return {"long_name": self.long_name, "units": self.units, **self.extra_attrs}

    def decode(self, stored: NDArray[Any]) -> NDArray[np.float64]:
        """Return stored values as float64, with NaN for what is missing."""
        values = stored.astype(np.float64)
        if self.missing == -1:
            values[stored == -1] = np.nan
        return values


@dataclass(frozen=True)
class Dimension:
    """A dimension of a model's variables. Without ``labels`` it counts up from ``first``."""

    name: str
    long_name: str
    units: str = "1"
    first: int = 0
    labels: tuple[Any, ...] | None = None

    def coordinate(self, size: int) -> NDArray[Any]:
        """Return the labels of the dimension, where it has this size."""
        if self.labels is None:
            return np.arange(self.first, self.first + size)
        return np.array(self.labels, object if isinstance(self.labels[0], str) else None)

    @property
    def attrs(self) -> dict[str, str]:
        """Return the attributes of its coordinate."""
        return {"long_name": self.long_name, "units": self.units}


GENERATIONS = Variable(
    "runs", "generations", (), "length that was asked of the run", "generations", "int32"
)
LAST_GENERATION = Variable(
    "runs", "last_generation", (), "generation at which the run ended", "generations", "int32"
)
STOPPED = Variable("runs", "stopped", (), "whether a stop rule ended the run", dtype="int8")
"""A model whose runs can stop in their very last generation records this too."""

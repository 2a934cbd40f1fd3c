"""What the analyses share in declaring and filling their variables.

Each analysis is of several grid points. Its runs are over (run, point, ...), and its values over
(point, ...).
"""

import numpy as np
from numpy.typing import ArrayLike

from ...analysis.statistics.intervals import Floats

BY_EPOCH, BY_BIN, BY_DURATION = ("epoch",), ("bin",), ("epoch", "duration_bin")
TIME, LOG_TIME = "generations", "log10(generations)"

Row = tuple[str, tuple[str, ...], str, str]


def with_limits(name: str, dims: tuple[str, ...], long_name: str, units: str) -> list[Row]:
    """Return the rows of an estimate and its 95% limits."""
    return [
        (name, dims, long_name, units),
        (f"{name}_low", dims, f"lower 95% limit of {name}", units),
        (f"{name}_high", dims, f"upper 95% limit of {name}", units),
    ]


def with_ratio(
    theory: str, name: str, long_name: str, units: str, dims: tuple[str, ...] = BY_EPOCH
) -> list[Row]:
    """Return the rows of a prediction, and of the measured value over it."""
    stored = f"{theory}_log10_{name}" if units == LOG_TIME else f"{theory}_{name}"
    return [
        (stored, dims, long_name, units),
        (f"{name}_over_{theory}", dims, f"measured {name} over the {theory} value", "1"),
    ]


def in_range_flag(name: str, dims: tuple[str, ...] = BY_EPOCH) -> Row:
    """Return the row of the flag that says where a refined prediction holds."""
    return (f"refined_{name}_in_range", dims, "1 where the refined theory is in its range", "1")


Values = dict[str, ArrayLike]


def beside(name: str, measured: ArrayLike, **predictions: Floats) -> Values:
    """Return each theory's prediction, and the measured value over it."""
    values: Values = {}
    for theory, predicted in predictions.items():
        values[f"{theory}_{name}"] = predicted
        values[f"{name}_over_{theory}"] = measured / np.where(predicted > 0, predicted, np.nan)
    return values

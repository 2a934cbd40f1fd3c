"""The table `[until]` of a sweep file, and what it means to have converged."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict

from ....errors import InputError
from ...axes import Axis
from ...model import Analysis, Model, Quantity
from ...model.analysed import analysis_classes
from ...spelling import match_keys, match_name, short_repr

PRECISION = Axis("precision", "relative precision", float, 1e-4, 1, hint="For ±2%, write 0.02.")
_EPOCH = Axis("epoch", "epoch", int, 0, 10**6)
_STEPS_PER_DOUBLING = 6


def askable(model: type[Model]) -> dict[str, tuple[type[Analysis], Quantity]]:
    """Return the quantities of whole runs or of epochs by name, each with its analysis."""
    pairs = [(a, each) for a in analysis_classes(model) for each in a.variables]
    pairs = [(a, q) for a, q in pairs if isinstance(q, Quantity) and q.dims in ((), ("epoch",))]
    names = Counter(quantity.name for _, quantity in pairs)
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(f"two analyses have the quantity {twice[0]}. For [until], rename one.")
    return {quantity.name: (analysis, cast(Quantity, quantity)) for analysis, quantity in pairs}


class Goal(BaseModel):
    """A quantity whose 95% limits are to lie within a factor 1 + ``precision`` of it."""

    model_config = ConfigDict(frozen=True)

    quantity: str
    precision: float
    epoch: int | None = None

    @classmethod
    def read(cls, given: Any, model: type[Model]) -> "Goal":
        """Check the table as a user wrote it, for a model of this class."""
        if not isinstance(given, Mapping):
            raise InputError(
                f"until is {short_repr(given)}, but it must be a table [until], with a quantity "
                "and a precision."
            )
        table = match_keys(given, cls.model_fields, "key in [until]")
        if missing := [key for key in ("quantity", "precision") if key not in table]:
            raise InputError(f"[until] lacks {' and '.join(missing)}.")
        known = askable(model)
        quantity = match_name(table["quantity"], known, "quantity")
        epoch = None if table.get("epoch") is None else _EPOCH.value(table["epoch"])
        if epoch is not None and not known[quantity][1].dims:
            raise InputError(
                f"[until] has an epoch, but {quantity} is of whole runs. Leave it out."
            )
        return cls(quantity=quantity, precision=PRECISION.value(table["precision"]), epoch=epoch)

    @property
    def is_threshold(self) -> bool:
        """Return whether the quantity lies between points, so that a search must choose them."""
        return self.quantity == "critical_q"

    def declared(self, model: Model) -> tuple[Analysis, Quantity]:
        """Return the analysis of a model that gives the quantity, and its declaration there."""
        analysis, quantity = askable(type(model))[self.quantity]
        return analysis(model), quantity

    def describe(self, model: Model) -> str:
        """Return how the runs were chosen, as a sentence that begins in lower case."""
        rates = ", at mutation rates chosen from the results so far," * self.is_threshold
        epoch = "" if self.epoch is None else f" for epoch {self.epoch}"
        return (
            f"runs were added in rounds{rates} until the limits of "
            f"{self.declared(model)[1].in_words}{epoch} were within ±{100 * self.precision:g}% or "
            "no more runs could be added."
        )

    @property
    def margin(self) -> float:
        """Return the precision as a distance in logarithms."""
        return math.log1p(self.precision)

    def epoch_at(self, point: Mapping[Any, Any]) -> Any:
        """Return the epoch that is asked for at a point, or None for the highest with a value."""
        return point.get("start_epoch") if self.epoch is None else self.epoch


@np.errstate(all="ignore")
def margins(value: ArrayLike, low: ArrayLike, high: ArrayLike) -> NDArray[np.float64]:
    """Return how far the farther limit lies from each value, in logarithms, or else infinity."""
    distance = np.abs(np.log(np.array([low, high]) / np.asarray(value))).max(axis=0)
    is_certain = np.equal(low, high) & np.equal(low, value)
    return np.where(is_certain, 0, np.where(np.isnan(distance), np.inf, distance))


def highest_with_value(value: ArrayLike, high: ArrayLike) -> Any:
    """Return the last position along the last axis with a value that is no mere bound, or -1."""
    has_value = np.isfinite(value) & np.isfinite(high)
    return np.where(has_value, np.arange(has_value.shape[-1]), -1).max(axis=-1)


def coarsely(runs: float, most: int) -> int:
    """Round a number of runs up, so coarsely that a summary's last digits hardly ever matter."""
    steps = math.ceil(_STEPS_PER_DOUBLING * math.log2(min(max(runs, 1), most)) - 1e-3)
    return min(math.ceil(2 ** (steps / _STEPS_PER_DOUBLING) - 1e-6), most)

"""Store the predictions of a model's theory, and give them to the other analyses."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ...model import Analysis, Point, Statistic
from ..predictions import PredictedValues
from ..recorded import BY_EPOCH


class Theory(Analysis):
    """The variables of `EpochModel.theory_variables`."""

    group = "theory"

    def declared(self) -> tuple[Statistic, ...]:
        """Return a variable over the epochs for each that the model's theory has."""
        meanings = self.model.theory_variables().items()
        return tuple(Statistic(name, text, units, BY_EPOCH) for name, (text, units) in meanings)

    def kind(self, point: Point) -> Hashable:
        """Return which predictions apply."""
        return self.model.predictions(point).kind  # type: ignore[no-any-return]

    @cached_property
    def values(self) -> PredictedValues:
        """Return the predictions at the points."""
        each = list(map(self.model.predictions, self.points))
        return type(each[0]).values(each)  # type: ignore[no-any-return]

    def result(self) -> Mapping[str, Any]:
        """Return the theory's own variables, with NaN for those that it does not give here."""
        nothing = np.full((len(self.points), self.sizes["epoch"]), np.nan)
        return {each.name: nothing for each in self.declared()} | dict(self.values.theory)

    def describe(self, points: list[Point]) -> str:
        """Return a sentence on the refined theory, if that applies anywhere."""
        applies = any(not self.model.predictions(p).why_not("refined", "level") for p in points)
        return "Predictions called “refined” are those of epochal's own theory." * applies


def predictions_for(analysis: Analysis) -> PredictedValues:
    """Return the predictions at an analysis's points. They are NaN if it is made by itself."""
    if isinstance(theory := analysis.others.get(Theory.group), Theory):
        return theory.values
    return PredictedValues(len(analysis.points), analysis.sizes["epoch"])

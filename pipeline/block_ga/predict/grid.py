"""The grids of GAs that the theory can be asked about."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ....errors import InputError
from ....sim.block_ga.setting import Setting
from ...model import Point
from ...sweeps.reading import names_in_formulas
from ..calls import STARTS, points_of, refuse
from ..model import RoyalRoadModel
from ..predictions.algorithm import obstacle

FINITE = ("M", "parents")
"""The axes that an infinite population lacks."""
_INFINITE = 10**18


class _Unsimulated(RoyalRoadModel):
    """The model without the limits of its simulators."""

    def point(self, values: Mapping[str, Any]) -> Point:
        """Return a combination of values, with the parameters derived from them."""
        return self.family.point(values)


class TheoryGrid:
    """The values of each dimension that a call of the theory names, and the GA at each point."""

    def __init__(self, keywords: Mapping[str, Any], *, infinite: bool = False) -> None:
        if infinite:
            refuse(keywords, FINITE, "this population is infinite")
            keywords = {**keywords, "M": _INFINITE}
        refuse(keywords, STARTS, "the theory is for a random start")
        self.sweep = points_of(keywords, ["fitness"], _Unsimulated)
        self.family = self.sweep.model.family  # type: ignore[attr-defined]
        if infinite and "M" in names_in_formulas([keywords]):
            raise InputError("a formula uses M, but this population is infinite. Give a number.")
        self._first = {name: values[0] for name, values in self.sweep.grid.items()}
        self.values = {
            name: values
            for name, values in self.sweep.grid.items()
            if (name, values) != ("crossover", [0]) and not (infinite and name == "M")
        }
        self.shape = tuple(map(len, self.values.values()))

    def setting(self, index: tuple[int, ...]) -> Setting:
        """Return the GA at an index of the grid, or refuse it if no theory describes it."""
        at = {name: values[i] for (name, values), i in zip(self.values.items(), index, strict=True)}
        setting: Setting = self.family.setting(self.sweep.point(self._first | at))
        if words := obstacle(setting):
            raise InputError(
                f"The theory does not cover {words}. Leave that out, or measure this GA with "
                "epochal.simulate or epochal.run."
            )
        return setting

    @cached_property
    def epochs(self) -> int:
        """Return the largest number of epochs at any point."""
        return int(max(self.values.get("N") or (point["N"] for point in self.sweep.points))) + 1

"""The GAs, and the grids of them, that the theory can be asked about."""

from collections.abc import Mapping
from typing import Any

from ....sim.block_ga.setting import Setting
from ....theory.refined.algorithm import Algorithm
from ...errors import InputError
from ..family import Family, Grid, split_keywords
from ..fitness import read_fitness


def refined_options(setting: Setting) -> dict[str, Any]:
    """Return the keywords that describe a GA to the refined theory, each in one spelling."""
    options: dict[str, Any] = {"landscape": setting.landscape.name, "selection": setting.selection}
    if setting.fitness is not None:
        options["fitness"] = tuple(setting.score_fitness.tolist())
    if setting.selection != "proportional":
        is_count = setting.selection == "truncation"
        options["pressure"] = setting.M / setting.strength if is_count else setting.strength
    if setting.crossover:
        options |= {"crossover": setting.crossover, "operator": setting.operator}
    return options


def algorithm_of(setting: Setting) -> Algorithm:
    """Return a GA as the refined theory describes it."""
    return Algorithm(setting.N, setting.K, setting.q, **refined_options(setting))


def obstacle(setting: Setting) -> str:
    """Return the words for what the refined theory does not cover in a GA, or else ""."""
    if setting.elite:
        return "an elite"
    if setting.back_rate != setting.q:
        return "a q_back other than q"
    return algorithm_of(setting).obstacle


class TheoryGrid:
    """The values of each dimension that a call of the theory names, and the GA at each point."""

    def __init__(self, keywords: Mapping[str, Any], *, infinite: bool = False) -> None:
        settings, table = split_keywords(keywords, ("fitness",))
        for name in ("M", "parents"):
            if infinite and name in table:
                raise InputError(f"{name} is given, but this population is infinite. Leave it out.")
        self.family = Family(read_fitness(settings.get("fitness")))
        self.values: Grid = self.family.read_grid({"M": 10**18} | table)
        if not infinite and "M" not in table:
            raise InputError("M (population size) is missing.")
        if "start_epoch" in self.values:
            raise InputError("The theory is for a random start, so leave start_epoch out.")
        self._fixed = {"M": self.values.pop("M")[0]} if infinite else {}
        if self.values["crossover"] == [0]:
            del self.values["crossover"]
        self.shape = tuple(map(len, self.values.values()))

    def setting(self, index: tuple[int, ...]) -> Setting:
        """Return the GA at an index of the grid, or refuse it if no theory describes it."""
        at = {name: values[i] for (name, values), i in zip(self.values.items(), index, strict=True)}
        setting = self.family.setting(self.family.point(at | self._fixed))
        if words := obstacle(setting):
            raise InputError(
                f"The theory does not cover {words}. Leave that out, or measure this GA with "
                "epochal.simulate, run or loss_time."
            )
        return setting

    @property
    def epochs(self) -> int:
        """Return the largest number of epochs at any point."""
        values = self.values
        return int(values["N"][-1] if "N" in values else values["L"][-1] // values["K"][0]) + 1

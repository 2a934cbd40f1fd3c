"""Describe a GA to the refined theory, and say what in it that theory does not cover."""

from typing import Any

from ....sim.block_ga.setting import Setting
from ....theory.refined.algorithm import Algorithm

SUPPORTED = (
    *("crossover", "operator", "landscape", "fitness", "selection", "pressure", "parents"),
    *("start_epoch", "start_score"),
)
"""The options that the refined theory knows. `Algorithm.obstacle` says which values it covers."""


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
    if beyond := setting.options_beyond(SUPPORTED):
        return f"the option {beyond[0]}"
    return algorithm_of(setting).obstacle

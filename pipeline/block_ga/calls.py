"""Read the keywords of a call as a sweep, so that every call means the same GA by them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..errors import InputError
from ..spelling import match_keys
from ..store.grid import Grid
from ..sweeps.reading import names_in_formulas, read_design
from ..sweeps.sweep import Sweep, parse_settings
from .family import Family
from .fitness import read_fitness
from .model import RoyalRoadModel

_WITH_FORMULAS = ("generations", "evaluations")


def sweep_table(keywords: Mapping[str, Any], settings: Sequence[str]) -> dict[str, Any]:
    """Return keywords as a sweep file has them: the settings, and a grid of the rest."""
    fitness = next((value for key, value in keywords.items() if key.lower() == "fitness"), None)
    axes = [axis.name for axis in Family(read_fitness(fitness), {}).axes]
    numbers = {k: v for k, v in keywords.items() if k not in settings or k in _WITH_FORMULAS}
    cases = listed if isinstance(listed := keywords.get("case"), Sequence) else ()
    axes += sorted(names_in_formulas([numbers, *cases]) & keywords.keys() - {*axes, *settings})
    given = match_keys(keywords, [*axes, *settings], "keyword")
    grid = {name: given.pop(name) for name in axes if name in given}
    return given | {"grid": grid}


def sweep_of_keywords(
    keywords: Mapping[str, Any],
    settings: Sequence[str],
    kind: type[RoyalRoadModel] = RoyalRoadModel,
) -> Sweep:
    """Return the points that a call names, as a sweep whose runs are of no account."""
    table = sweep_table(keywords, settings)
    model = parse_settings(kind, table)
    grid, design = read_design(model, table["grid"], None)
    return Sweep(model, seed=0, replicates=1, record_every=1, grid=grid, design=design)


def refuse_start(keywords: Mapping[str, Any], reason: str) -> None:
    """Refuse the keywords that choose generation 0, in a call that has no use for them."""
    for name in keywords:
        if name.lower() in ("start_epoch", "start_score"):
            raise InputError(f"{name} is given, but {reason}. Leave it out.")


def coordinates(
    sweep: Sweep, dims: Mapping[str, list[Any]], derived: Collection[str] = ()
) -> dict[str, Any]:
    """Return the coordinates of some dimensions, of the formulas, and of these derived parameters.

    A dimension that ``dims`` leaves out must have one value.
    """
    point = sweep.point({name: values[0] for name, values in sweep.grid.items()})
    others = {*sweep.design.formulas, *derived}.union(*sweep.design.cases.values())
    axes = sweep.model.coordinates(point, sweep.grid)
    attrs = {axis.name: axis.attrs for axis in axes if axis.name in {*dims, *others}}
    grid = Grid(dims, sweep.points if others else [point])
    return grid.coordinates(attrs, grid.derived(attrs, sweep.point) if others else {})

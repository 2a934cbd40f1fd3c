"""Read the keywords of a call as a sweep, so that every call means the same GA by them."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from inspect import Parameter
from typing import Any, TypeVar

from ...errors import InputError
from ..axes import parameters_of
from ..model import Model
from ..spelling import match_keys
from ..store.grid import Grid
from ..sweeps.reading import names_in_formulas
from ..sweeps.sweep import Sweep, parse_sweep
from .axes import AXES
from .family import Family
from .fitness import read_fitness
from .model import RoyalRoadModel

Call = TypeVar("Call", bound=Callable[..., Any])

STARTS = ("start_epoch", "start_score")
_WITH_FORMULAS = ("generations", "evaluations")


def takes(settings: Sequence[str], but: Collection[str] = ()) -> Callable[[Call], Call]:
    """Return a decorator that shows what a call's ``**keywords`` are, in its signature and help.

    They are these settings of a sweep, and the axes ``but`` some.
    """
    axes = [axis for axis in AXES if axis.name not in but]

    def decorate(call: Any) -> Any:
        signature, names = inspect.signature(call), [*(axis.name for axis in axes), *settings]
        added = [Parameter(n, Parameter.KEYWORD_ONLY, default=None, annotation=Any) for n in names]
        call.__signature__ = signature.replace(parameters=[*added, *signature.parameters.values()])
        entries = "".join(f"{axis.name}\n    {axis.help}\n" for axis in axes)
        entries += f"{', '.join(settings)}\n    As in a sweep file.\n**keywords"
        call.__doc__ = inspect.cleandoc(call.__doc__ or "").replace("**keywords", entries, 1)
        return call

    return decorate


def refuse(keywords: Mapping[str, Any], names: Collection[str], reason: str) -> None:
    """Refuse those keywords for which a call has no use."""
    for name, value in keywords.items():
        if value is not None and name.lower() in map(str.lower, names):
            raise InputError(f"{name} is given, but {reason}. Leave it out.")


def sweep_table(keywords: Mapping[str, Any], settings: Sequence[str]) -> dict[str, Any]:
    """Return keywords as a sweep file has them: the settings, and a grid of the rest.

    A keyword that is None counts as left out.
    """
    keywords = {name: value for name, value in keywords.items() if value is not None}
    fitness = next((value for key, value in keywords.items() if key.lower() == "fitness"), None)
    axes = [axis.name for axis in Family(read_fitness(fitness), {}).axes]
    numbers = {k: v for k, v in keywords.items() if k not in settings or k in _WITH_FORMULAS}
    cases = listed if isinstance(listed := keywords.get("case"), Sequence) else ()
    axes += sorted(names_in_formulas([numbers, *cases]) & keywords.keys() - {*axes, *settings})
    given = match_keys(keywords, [*axes, *settings], "keyword")
    grid = {name: given.pop(name) for name in axes if name in given}
    return given | {"grid": grid}


def points_of(
    keywords: Mapping[str, Any], settings: Sequence[str], kind: type[Model] = RoyalRoadModel
) -> Sweep:
    """Return the points that a call names, as a sweep whose runs are of no account."""
    table = sweep_table(keywords, settings) | {"replicates": 1, "generations": 0}
    return parse_sweep(table, kind=kind, check_points=False)


def coordinates(
    sweep: Sweep, dims: Mapping[str, list[Any]], derived: Collection[str] = ()
) -> dict[str, Any]:
    """Return the coordinates of some dimensions, of the formulas, and of these derived parameters.

    A dimension that ``dims`` leaves out must have one value.
    """
    point = sweep.point({name: values[0] for name, values in sweep.grid.items()})
    others = {*sweep.design.formulas, *derived}.union(*sweep.design.cases.values())
    axes = parameters_of(sweep.model.axes, point, sweep.grid)
    attrs = {axis.name: axis.attrs for axis in axes if axis.name in {*dims, *others}}
    grid = Grid(dims, sweep.points if others else [point])
    return grid.coordinates(attrs, grid.derived(attrs, sweep.point) if others else {})

"""The exact variable-length dynamics, as a labelled dataset."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...errors import InputError
from ...theory import variable_length as theory
from ..axes import Axis
from . import inputs
from .recorded import LENGTH, MEAN_FITNESS, SCHEMA

_GENERATIONS = Axis("generations", "number of generations", int, 0, 10**7)
_RECORD_EVERY = Axis("record_every", "spacing of the recorded generations", int, 1, 10**7)


def variable_length_dynamics(
    *,
    max_length: int,
    initial: Mapping[str, float],
    fitness: Mapping[str, float] | None = None,
    p_c: float,
    p_m: float = 0,
    operator: str = "one-point",
    generations: int,
    schemata: Sequence[str] | None = None,
    record_every: int = 1,
) -> xr.Dataset:
    """Return the exact shares in an infinite population of strings that differ in length.

    Iterates equations (1) to (4) of Stephens, Poli, Wright and Rowe: proportional selection,
    crossover with chance ``p_c``, then mutation with chance ``p_m`` per bit.

    Parameters
    ----------
    max_length
        Up to 20 for ``operator="one-point"`` and 14 for ``"uniform"``. With ``schemata`` it may be
        1,024, and those limits are on the loci that a schema and ``fitness`` define together.
    initial
        From string to its share in generation 0.
    fitness
        From string or schema to fitness. A later entry wins, and the rest have 1.
    schemata
        Follow these in place of every string. Far cheaper for long strings: at
        ``max_length=20`` each generation of all strings takes 17 MB.

    Returns
    -------
    xarray.Dataset
        ``proportion`` over (``generation``, ``string``), or over (``generation``, ``schema``);
        ``length_share`` over (``generation``, ``length``); and ``mean_fitness``.

    Examples
    --------
    >>> exact = variable_length_dynamics(
    ...     max_length=2, initial={"0": 0.5, "11": 0.5}, p_c=1, generations=3
    ... )
    >>> exact["proportion"].sel(string="1").values.round(5).tolist()
    [0.0, 0.125, 0.1875, 0.21875]
    """
    max_length = inputs.LENGTH_LIMIT.value(max_length)
    shares, rules = inputs.read_initial(initial), dict(inputs.read_fitness(fitness))
    followed = inputs.read_schemata(schemata)
    inputs.check_lengths(max_length, initial=shares, fitness=rules, schemata=followed or ())
    given = {inputs.CROSSOVER: p_c, inputs.MUTATION: p_m, inputs.OPERATOR: operator}
    parameters = {axis.name: axis.value(value) for axis, value in given.items()}
    # Axes round to 12 digits, to make keys of their values. Exact results need all of them.
    parameters |= {"p_c": float(p_c), "p_m": float(p_m)}
    generation = np.arange(
        0, _GENERATIONS.value(generations) + 1, _RECORD_EVERY.value(record_every)
    )
    options: dict[str, Any] = {"max_length": max_length, "fitness": rules, "generation": generation}
    try:
        if followed is None:
            exact = theory.string_trajectory(inputs.normalised(shares), **options, **parameters)
        else:
            exact = theory.schema_trajectory(
                inputs.normalised(shares), followed, **options, **parameters
            )
    except ValueError as error:
        raise InputError(str(error)) from None

    dim, attrs = ("schema", SCHEMA.attrs) if followed else ("string", _attrs("string"))
    # As objects the labels exist once; fixed-width text would be copied into the index.
    labels = pd.Index(followed or theory.all_strings(max_length), dtype=object)
    share = _attrs("share of an infinite population")
    return xr.Dataset(
        {
            "proportion": (("generation", dim), exact.proportion, share),
            "length_share": (("generation", "length"), exact.length_share, share),
            "mean_fitness": ("generation", exact.mean_fitness, MEAN_FITNESS.attrs),
        },
        {
            "generation": ("generation", generation, _attrs("generation", "generations")),
            dim: (dim, labels, attrs),
            "length": ("length", np.arange(1, max_length + 1), LENGTH.attrs),
            **{axis.name: ((), parameters[axis.name], axis.attrs) for axis in given},
        },
    )


def _attrs(long_name: str, units: str = "1") -> dict[str, str]:
    return {"long_name": long_name, "units": units}

"""Whole trajectories of an infinite population, from mappings of strings and schemata."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .checks import Floats, as_generations, as_population, check_probability
from .crossover import Operator, is_tractable, max_loci
from .dynamics import check_tractable, select, step
from .space import Space

MAX_VALUES = 2**29  # 4 GiB
_ROUNDING = 2 * np.finfo(float).eps  # a step that moves no share further is a fixed point
_FEW_LOCI = 8  # up to here a step costs about the same whatever the loci


@dataclass(frozen=True)
class Trajectory:
    """The shares and the mean fitness of a population, with a first axis for the generation."""

    proportion: Floats
    length_share: Floats
    """Over the lengths 1 to ``max_length``."""
    mean_fitness: Floats


def string_trajectory(
    initial: Mapping[str, float],
    *,
    max_length: int,
    fitness: Mapping[str, float] | None = None,
    p_c: float,
    p_m: float = 0,
    operator: Operator = "one-point",
    generation: ArrayLike,
) -> Trajectory:
    """Return every string's share, in the order of `all_strings`, at ascending generations."""
    if max_length > max_loci(operator):
        raise ValueError(
            f"max_length is {max_length}, but with this crossover every string can be followed up "
            f"to {max_loci(operator)} only. Longer strings can be followed through schemata."
        )
    space = Space.of_strings(max_length)
    return _follow(
        space, lambda shares: shares, space.size, initial, max_length, fitness, p_c, p_m,
        operator, generation,
    )  # fmt: skip


def schema_trajectory(
    initial: Mapping[str, float],
    schemata: Sequence[str],
    *,
    max_length: int,
    fitness: Mapping[str, float] | None = None,
    p_c: float,
    p_m: float = 0,
    operator: Operator = "one-point",
    generation: ArrayLike,
) -> Trajectory:
    """Return each schema's share at ascending generations, for strings of any length.

    Equations (3) and (4) close over the loci that a schema and the fitness rules define. So the
    limit is on the number of those loci, not on the length.
    """
    groups = _group(Space.of_schemata(map(len, as_population(initial)), fitness or {}), schemata)
    for space in groups:
        check_tractable(space, operator)
    _check_size(np.size(generation), len(schemata) + max_length)
    proportion = np.empty((np.size(generation), len(schemata)))
    for space, columns in groups.items():
        observe = _schema_observer(space, [schemata[column] for column in columns])
        part = _follow(
            space, observe, len(columns), initial, max_length, fitness, p_c, p_m,
            operator, generation,
        )  # fmt: skip
        proportion[:, columns] = part.proportion
    return Trajectory(proportion, part.length_share, part.mean_fitness)


def within_reach(
    initial: Mapping[str, float],
    schemata: Sequence[str],
    *,
    fitness: Mapping[str, float] | None = None,
    operator: Operator = "one-point",
) -> list[bool]:
    """Return whether `schema_trajectory` can follow each of these schemata."""
    base = Space.of_schemata(map(len, as_population(initial)), fitness or {})
    return [is_tractable(base.refined([schema]), operator) for schema in schemata]


def _group(base: Space, schemata: Sequence[str]) -> dict[Space, list[int]]:
    """Return a few small spaces that cover the schemata, with the indices that each serves."""
    needs = [set(base.refined([schema]).loci) for schema in schemata]
    groups: list[tuple[set[int], list[int]]] = []
    for column in sorted(range(len(schemata)), key=lambda column: -len(needs[column])):
        for loci, columns in groups:
            if len(loci | needs[column]) <= max(len(loci), _FEW_LOCI):
                loci |= needs[column]
                columns.append(column)
                break
        else:
            groups.append((needs[column], [column]))
    spaces = {Space(base.lengths, tuple(sorted(loci))): columns for loci, columns in groups}
    return spaces or {base: []}


def _schema_observer(space: Space, schemata: list[str]) -> Callable[[Floats], Floats]:
    if space.size * len(schemata) > 2**20:
        return lambda shares: np.array([space.share(shares, schema) for schema in schemata])
    membership = np.array([space.indicator(schema) for schema in schemata])
    return lambda shares: membership.reshape(-1, space.size) @ shares


def _check_size(generations: int, columns: int) -> None:
    if generations * columns > MAX_VALUES:
        raise ValueError(
            f"{generations:,} generations of {columns:,} shares take "
            f"{generations * columns * 8 / 2**30:,.1f} GiB, and the limit is "
            f"{MAX_VALUES * 8 / 2**30:.0f} GiB. Record fewer generations, or a few schemata."
        )


def _follow(
    space: Space,
    observe: Callable[[Floats], Floats],
    columns: int,
    initial: Mapping[str, float],
    max_length: int,
    rules: Mapping[str, float] | None,
    p_c: float,
    p_m: float,
    operator: Operator,
    generation: ArrayLike,
) -> Trajectory:
    check_probability("p_c", p_c)
    check_probability("p_m", p_m)
    times = as_generations(generation)
    if times.ndim != 1 or np.any(np.diff(times) < 0):
        raise ValueError("generation must be a list in ascending order, such as range(11).")
    if space.lengths[-1] > max_length:
        raise ValueError(f"A string has {space.lengths[-1]} loci, but max_length is {max_length}.")
    _check_size(len(times), columns)
    shares = space.vector(initial)
    fitness = space.fitness(rules) if rules else None
    select(shares, fitness)  # refuses a population without fitness, even for generation 0 alone
    result = Trajectory(
        np.empty((len(times), columns)), np.zeros((len(times), max_length)), np.ones(len(times))
    )
    occupied = np.array(space.lengths) - 1
    now, settled = 0, False
    for row, time in enumerate(times):
        while now < time and not settled:
            before = shares
            shares = step(space, shares, fitness=fitness, p_c=p_c, p_m=p_m, operator=operator)
            now += 1
            settled = now % 16 == 0 and np.allclose(shares, before, rtol=_ROUNDING, atol=0)
        result.proportion[row] = observe(shares)
        result.length_share[row, occupied] = space.length_shares(shares)
        if fitness is not None:
            result.mean_fitness[row] = fitness @ shares
    return result

"""Predict the summaries of one grid point, from generation 0 as rounded to M individuals."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from math import inf

import numpy as np
from numpy.typing import NDArray

from ...sim.variable_length.simulator import VariableLengthSetting
from ...theory import variable_length as theory
from ..analysis.statistics.intervals import Floats
from .inputs import normalised


def is_flat(setting: VariableLengthSetting) -> bool:
    """Return whether all strings of the occupied lengths are equally fit."""
    initial, fitness = normalised(setting.counts), setting.fitness
    if set(fitness.values()) <= {1}:
        return True
    space = theory.Space.of_schemata(map(len, initial), fitness)
    is_in_reach = all(theory.within_reach(initial, ["#"], fitness=fitness))
    return is_in_reach and not np.ptp(space.fitness(fitness))


def fixed_point(setting: VariableLengthSetting, schemata: Sequence[str]) -> Floats:
    """Return each schema's share at the fixed point (11), or NaN if that does not hold."""
    if setting.p_m == 1 or not is_flat(setting):
        return np.full(len(schemata), np.nan)
    return theory.limit_shares(normalised(setting.counts), schemata, p_m=setting.p_m)


def infinite_population(
    s: VariableLengthSetting, schemata: Sequence[str], generation: NDArray[np.int64]
) -> tuple[Floats, Floats, Floats]:
    """Return the exact mean fitness, shares of lengths and shares of schemata, or else NaN."""
    initial, mean = normalised(s.counts), np.full(len(generation), np.nan)
    lengths, shares = (np.full((len(mean), len(n)), np.nan) for n in (s.lengths, schemata))
    *reached, any_reached = theory.within_reach(
        initial, [*schemata, "#"], fitness=s.fitness, operator=s.operator
    )
    if any_reached:
        with suppress(theory.NoFitnessError):  # certain mutation can kill every string
            found = theory.schema_trajectory(
                initial,
                list(compress(schemata, reached)),
                max_length=s.lengths[-1],
                fitness=s.fitness,
                p_c=s.p_c,
                p_m=s.p_m,
                operator=s.operator,
                generation=generation,
            )
            mean, lengths = found.mean_fitness, found.length_share[:, np.array(s.lengths) - 1]
            shares[:, reached] = found.proportion
    return mean, lengths, shares


def mixing(s: VariableLengthSetting, with_locus: Floats) -> dict[str, Floats]:
    """Return the predictions in the group `mixing`, which need flat fitness.

    ``with_locus`` is the measured share of strings that have each locus.
    """
    initial, if_flat = normalised(s.counts), 1.0 if is_flat(s) else np.nan
    lengths, loci = theory.length_shares(initial, s.lengths[-1]), np.arange(1, s.lengths[-1] + 1)
    # A locus has a gap only if some class is longer than the shortest one that has it.
    classes = np.flatnonzero(lengths)[:-1] + 1
    shortest = np.append(classes, np.nan)[np.searchsorted(classes, loci)]
    exact_rate = theory.slowest_mixing_rates(lengths, p_c=s.p_c, operator=s.operator)
    finite_rate = 1 - s.p_c * with_locus * theory.donor_chance(loci, shortest, s.operator)
    return {
        "shortest": shortest,
        "exact_rate": if_flat * (1 - 2 * s.p_m) * exact_rate,
        "finite_rate": if_flat * (1 - 1 / s.M) * (1 - 2 * s.p_m) * finite_rate,
    }


def drift(s: VariableLengthSetting, generation: NDArray[np.int64]) -> dict[str, Floats]:
    """Return the predictions in the group `bias`, which need flat fitness."""
    initial, if_flat = normalised(s.counts), 1.0 if is_flat(s) else np.nan
    tracer = partial(theory.expected_shortest_class_share, initial, generation=generation)
    finite, infinite = (tracer(M=M, p_c=s.p_c, p_m=s.p_m, operator=s.operator) for M in (s.M, inf))
    lengths = theory.length_shares(initial, s.lengths[-1])
    diversity = theory.expected_length_diversity(lengths, M=s.M, generation=generation)
    return {
        "predicted_bias": if_flat * (finite - infinite),
        "predicted_length_diversity": if_flat * diversity,
    }

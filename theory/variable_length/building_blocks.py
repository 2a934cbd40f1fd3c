"""The paper's building-block form of the dynamics, and its formal solution."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .checks import Floats, as_shares, check_operator, check_probability, check_schema
from .crossover import Operator, crossed, mask_distribution
from .dynamics import check_tractable, mutate, select
from .space import Space


def building_blocks(schema: str, donor_length: int, mask: str) -> tuple[str, str]:
    """Return the schemata that donor and base must match for their child to match ``schema``.

    >>> building_blocks("101", donor_length=2, mask="10")
    ('1*', '*01')
    """
    _check_one_class(schema)
    common = min(donor_length, len(schema))
    if len(mask) != common or mask.strip("01"):
        raise ValueError(f"mask is {mask!r}, but the common region needs {common} 0s and 1s.")
    pairs = list(zip(schema, mask, strict=False))
    donor = "".join(symbol if bit == "1" else "*" for symbol, bit in pairs)
    base = "".join("*" if bit == "1" else symbol for symbol, bit in pairs)
    return donor.ljust(donor_length, "*"), base + schema[common:]


def schema_after_crossover(
    space: Space, selected: Floats, schema: str, *, p_c: float, operator: Operator = "one-point"
) -> float:
    """Return a schema's share after crossover, by equation (2).

    It is (1 - p_c) P'(ξ) + p_c Σ_j Σ_m π(m) P'(donor's schema) P'(base's schema).

    ``selected`` is the population after selection by any rule. The sum runs over all masks; the
    paper's, over even masks only, holds at fixed length alone.
    """
    check_probability("p_c", p_c)
    built = sum(
        chance * space.share(selected, donor) * space.share(selected, base)
        for chance, donor, base in _constructions(space, schema, operator)
    )
    return float((1 - p_c) * space.share(selected, schema) + p_c * built)


def survival_factor(
    space: Space, selected: Floats, schema: str, *, p_c: float, operator: Operator = "one-point"
) -> float:
    """Return 1 - p_c A(ξ) of equation (4), which is the coefficient of P'(ξ) in equation (2).

    It depends on the length shares only. At fixed length, A is the chance that a mask splits the
    defined loci.
    """
    check_probability("p_c", p_c)
    intact = sum(
        chance * space.share(selected, donor if base == schema else base)
        for chance, donor, base in _constructions(space, schema, operator)
        if schema in (donor, base)
    )
    return float(1 - p_c * (1 - intact))


def schema_matrix(
    length_shares: ArrayLike, loci: Sequence[int], *, p_c: float, operator: str = "one-point"
) -> Floats:
    """Return the linear part of equation (2), across classes, for a schema with these loci.

    Row and column N - 1 belong to length N, and are 0 for classes too short to hold the schema.
    The remaining terms are products of lower-order schemata. So with flat fitness and no
    mutation, shares decay by these matrices' eigenvalues and their products.
    """
    L = as_shares("length_shares", length_shares)
    check_probability("p_c", p_c)
    check_operator(operator)
    if not loci or not 1 <= min(loci) <= max(loci) <= len(L):
        raise ValueError(f"loci is {list(loci)}, but it must list loci from 1 to {len(L)}.")
    c = np.arange(1, len(L) + 1)
    holds = c >= max(loci)
    if operator == "one-point":
        takes_any = np.maximum(c - min(loci) + 1, 0) / (c + 1)
        takes_all = holds * (c - max(loci) + 1) / (c + 1)
    else:
        takes_any = np.array([1 - 0.5 ** sum(i <= n for i in set(loci)) for n in c.tolist()])
        takes_all = np.where(holds, 0.5 ** len(set(loci)), 0.0)
    common = np.minimum.outer(c, c) - 1
    kept = holds * (1 - p_c * takes_any[common] @ L)
    return np.asarray(np.diag(kept) + p_c * L[:, None] * takes_all[common])


def propagate(
    space: Space,
    shares: Floats,
    mean_fitness: Sequence[float],
    *,
    fitness: Floats | None = None,
    p_c: float,
    p_m: float = 0,
) -> Floats:
    """Apply the propagator D(t, n) of equation (7): descent without crossover.

    ``mean_fitness`` holds the population's, in generations n to t - 1. Each generation multiplies
    by F = (1 - p_c) f / f̄, and mutates.
    """
    check_probability("p_c", p_c)
    for mean in mean_fitness:
        shares = mutate(space, shares * (1 - p_c) * (1 if fitness is None else fitness) / mean, p_m)
    return shares


def propagator_terms(
    space: Space,
    shares: Floats,
    *,
    fitness: Floats | None = None,
    p_c: float,
    p_m: float = 0,
    operator: Operator = "one-point",
    generations: int,
) -> Floats:
    """Return the terms of P(t) = D(t, 0) P(0) + Σ_n D(t, n+1) W J(n) (8), one to a row.

    Row 0 is the part of generation t whose line of bases was never crossed. Row n + 1 is the part
    whose last crossover was between generations n and n + 1. The paper prints D(t, n) in the sum.
    """
    check_tractable(space, operator)
    terms = [shares]
    for _ in range(generations):
        shares = np.sum(terms, axis=0)
        mean = float(shares.sum() if fitness is None else fitness @ shares)
        built = mutate(space, p_c * crossed(space, select(shares, fitness), operator), p_m)
        terms = [propagate(space, v, [mean], fitness=fitness, p_c=p_c, p_m=p_m) for v in terms]
        terms.append(built)
    return np.array(terms)


def _check_one_class(schema: str) -> None:
    check_schema(schema)
    if schema.endswith("#"):
        raise ValueError(f"{schema!r} spans several lengths; sum over a schema for each instead.")


def _constructions(
    space: Space, schema: str, operator: Operator
) -> Iterator[tuple[float, str, str]]:
    """Yield the chance of each mask and its two building blocks, for each length of the donor."""
    _check_one_class(schema)
    for j in space.lengths:
        for mask, chance in mask_distribution(operator, min(j, len(schema))).items():
            yield chance, *building_blocks(schema, j, mask)

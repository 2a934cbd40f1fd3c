"""The distribution of a crossed child: the double sum of equations (2) and (4).

A donor of length j and a base of length N are aligned at locus 1. A mask over their common
region, the first c = min(j, N) loci, says which bits come from the donor. The child has the
base's length and tail. Everything is computed from marginals, never from pairs of parents.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import product

import numpy as np

from .checks import Floats, as_shares, check_operator
from .space import MAX_TYPES, Space

MaskDistribution = Callable[[int], Mapping[str, float]]
"""From the length c of the common region to the chance of each mask ("1": from the donor)."""
Operator = str | MaskDistribution

MAX_LOCI = {"one-point": 20, "uniform": 14}
MAX_LOCI_WITH_MASKS = 10


def mask_distribution(operator: Operator, common_length: int) -> Mapping[str, float]:
    """Return the chance of each mask. One-point crossover has c + 1 cuts, since both ends count.

    >>> mask_distribution("one-point", 1)
    {'0': 0.5, '1': 0.5}
    """
    c = common_length
    if callable(operator):
        masks = operator(c)
        if any(len(mask) != c or mask.strip("01") for mask in masks):
            raise ValueError(f"Masks for a common region of {c} loci must be {c} 0s and 1s.")
        as_shares(f"The mask distribution for {c} loci", list(masks.values()))
        return masks
    check_operator(operator)
    if operator == "one-point":
        return {"1" * cut + "0" * (c - cut): 1 / (c + 1) for cut in range(c + 1)}
    if c > MAX_LOCI["uniform"]:
        raise ValueError(f"Uniform masks are listed up to {MAX_LOCI['uniform']} loci, not {c}.")
    return {"".join(mask): 0.5**c for mask in product("01", repeat=c)}


def max_loci(operator: Operator) -> int:
    """Return the most loci whose exact dynamics can be followed with this operator."""
    if callable(operator):
        return MAX_LOCI_WITH_MASKS
    check_operator(operator)
    return MAX_LOCI[operator]


def is_tractable(space: Space, operator: Operator) -> bool:
    """Return whether a step costs no more than one over all strings of `max_loci` bits."""
    limit = max_loci(operator)
    if len(space.loci) > limit or space.size > MAX_TYPES:
        return False
    return operator != "uniform" or sum(3**width for width in space.widths) <= 1.5 * 3**limit


def crossed(space: Space, parents: Floats, operator: Operator) -> Floats:
    """Return the distribution of the crossed child of two parents drawn from ``parents``."""
    children = np.zeros(space.size)
    if callable(operator):
        _add_masked(space, space.classes(parents), space.classes(children), operator)
    elif operator == "one-point":
        _add_one_point(space, space.classes(parents), space.classes(children))
    else:
        _add_uniform(space, space.classes(parents), space.classes(children))
    return children


def _prefixes(shares: Floats) -> list[Floats]:
    """Return the marginals of the first 0, 1, 2, ... loci."""
    marginals = [shares]
    while len(shares) > 1:
        shares = shares[::2] + shares[1::2]
        marginals.append(shares)
    return marginals[::-1]


@lru_cache(maxsize=4)
def _cut_chances(space: Space) -> list[Floats]:
    """Return for each r the chance that a cut takes just the first r of ``space.loci``.

    It runs over (base, donor). Only the classes that have r loci appear as donors or bases.
    """
    cuts = np.minimum.outer(space.lengths, space.lengths) + 1
    edges = (0, *space.loci, space.lengths[-1] + 1)
    chances = []
    for r in range(space.widths[-1] + 1):
        first = sum(width < r for width in space.widths)
        among = cuts[first:, first:]
        chances.append((np.minimum(among, edges[r + 1]) - edges[r]) / among)
    return chances


def _add_one_point(space: Space, parents: list[Floats], children: list[Floats]) -> None:
    """Add a donor's prefix times a base's suffix for each cut: equations (12) to (15)."""
    prefixes = [_prefixes(shares) for shares in parents]
    suffixes = list(parents)
    for r, chances in enumerate(_cut_chances(space)):
        first = len(parents) - len(chances)
        heads = chances @ np.array([marginals[r] for marginals in prefixes[first:]])
        for k, head in enumerate(heads, first):
            tail = suffixes[k]
            _add_outer(children[k].reshape(len(head), len(tail)), head, tail)
            half = len(tail) // 2
            suffixes[k] = tail[:half] + tail[half:] if half else tail


def _add_outer(total: Floats, head: Floats, tail: Floats) -> None:
    block = 2**15  # products stay in the cache until they are added
    if total.size <= block:
        total += head[:, None] * tail
        return
    rows = max(1, block // len(tail))
    for row in range(0, len(head), rows):
        part, factors = total[row : row + rows], head[row : row + rows]
        if len(tail) <= 8:  # NumPy is slow along so short an axis
            for column, value in enumerate(tail):
                part[:, column] += factors * value
        else:
            for start in range(0, len(tail), block):
                part[:, start : start + block] += factors[:, None] * tail[start : start + block]


# At one locus, with h the rarer allele, the child has h with chance (d(h) b(*) + d(*) b(h)) / 2
# and the other allele with d(*) b(*) less that: three products of a donor's and a base's
# marginals. The first index of each table is h. As only the commoner allele comes from a
# subtraction, very rare strings keep their relative accuracy, which selection would expose.
_DONOR_FACTORS = np.array([[[1.0, 1, 1], [0, 1, 1]], [[0, 1, 1], [1, 1, 1]]])
_BASE_FACTORS = np.array([[[1.0, 1, 1], [1, 0, 1]], [[1, 0, 1], [1, 1, 1]]])
_FROM_PRODUCTS = np.array([[[0.5, 0.5, 0], [-0.5, -0.5, 1]], [[-0.5, -0.5, 1], [0.5, 0.5, 0]]])


def _expansions(shares: Floats, factors: Floats) -> list[Floats]:
    """Return for each r the shares with r loci expanded to three factors, and moved to the end."""
    stages = [shares]
    for matrix in factors:
        stages.append((stages[-1].reshape(2, -1).T @ matrix).ravel())
    return stages


def _add_uniform(space: Space, parents: list[Floats], children: list[Floats]) -> None:
    widest = space.widths[-1]
    # Donors by the number of loci that they have: exactly r, or r and more.
    exactly = [np.zeros(1 << r) for r in range(widest + 1)]
    for width, shares in zip(space.widths, parents, strict=True):
        exactly[width] += shares
    at_least = list(exactly)
    for r in reversed(range(widest)):
        at_least[r] = exactly[r] + at_least[r + 1][::2] + at_least[r + 1][1::2]
    rarer = np.array([part[1::2].sum() < part[::2].sum() for part in at_least[1:]], dtype=int)

    def as_donor(shares: Floats, width: int) -> Floats:
        return _expansions(shares, _DONOR_FACTORS[rarer[:width]])[-1]

    shorter_donors = [as_donor(exactly[r], r) for r in range(widest)]
    for width, base, child in zip(space.widths, parents, children, strict=True):
        stages = _expansions(base, _BASE_FACTORS[rarer[:width]])
        total = as_donor(at_least[width], width) * stages.pop()
        for r in reversed(range(width)):
            total = (_FROM_PRODUCTS[rarer[r]] @ total.reshape(-1, 3).T).reshape(-1, 3**r)
            total += stages.pop().reshape(-1, 3**r) * shorter_donors[r]
        np.maximum(total.ravel(), 0, out=child)


def _add_masked(
    space: Space, parents: list[Floats], children: list[Floats], masks: MaskDistribution
) -> None:
    """Add the children of any mask distribution, one mask at a time."""
    classes = list(zip(space.lengths, space.widths, parents, strict=True))
    for (N, width, base), child in zip(classes, children, strict=True):
        cube, total = base.reshape([2] * width), child.reshape([2] * width)
        for j, donor_width, donor in classes:
            shared = min(width, donor_width)
            head = _prefixes(donor)[shared].reshape([2] * shared + [1] * (width - shared))
            for mask, chance in mask_distribution(masks, min(j, N)).items():
                taken = tuple(r for r in range(shared) if mask[space.loci[r] - 1] == "1")
                kept = tuple(r for r in range(shared) if r not in taken)
                total += chance * head.sum(kept, keepdims=True) * cube.sum(taken, keepdims=True)

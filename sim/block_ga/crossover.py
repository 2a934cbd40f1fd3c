"""What the kernels share of crossover: the draw of cuts, and the swap between one-word genomes.

Parents are independent picks, so neighbours in the list can be paired. If their number is odd, the
last is paired with itself, which leaves it whole.
"""

from typing import Any

from ..jit import inline
from ..random.streams import eight_gaps
from ..simd.vectors import rearrangement
from .population import Population, stream_of

_partners = rearrangement(1, 0, 3, 2)
even_twice, odd_twice = rearrangement(0, 0, 2, 2), rearrangement(1, 1, 3, 3)


@inline
def eight_cuts(population: Population) -> tuple[Any, Any]:
    """Draw for eight pairs the locus after a cut, or 0 if the pair is not crossed."""
    params = population.params
    return eight_gaps(stream_of(population), params.layout.N * params.layout.K, params.cross_limit)


@inline
def cross_four(parents: Any, masks: Any) -> Any:
    """Return the children of two pairs of one-word genomes, which swap the bits under the masks."""
    return parents ^ (parents ^ _partners(parents)) & masks

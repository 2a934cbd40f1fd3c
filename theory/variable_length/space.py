"""The layout of a population as one vector of shares."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from .checks import Floats, as_population
from .schemata import admits_length, defined_loci

MAX_TYPES = 2**21


@dataclass(frozen=True)
class Space:
    """The types that a vector of shares tells apart: a length, and the alleles at ``loci``.

    ``Space.of_strings(n)`` tells all strings apart, in the order of ``all_strings(n)``. A space
    with fewer loci is the paper's coarse graining. Its dynamics is still exact, provided that
    fitness depends on nothing but the length and those loci.
    """

    lengths: tuple[int, ...]
    loci: tuple[int, ...]

    @classmethod
    def of_strings(cls, max_length: int) -> Self:
        """Return the space that tells apart all strings of up to this length."""
        if not 1 <= max_length < math.log2(MAX_TYPES):
            raise ValueError(
                f"max_length is {max_length}, but strings can be listed for 1 to "
                f"{math.log2(MAX_TYPES) - 1:.0f} loci only. Ask for schemata instead."
            )
        every = tuple(range(1, max_length + 1))
        return cls(every, every)

    @classmethod
    def of_schemata(cls, lengths: Iterable[int], schemata: Iterable[str]) -> Self:
        """Return the smallest space over ``lengths`` in which each schema is a union of types."""
        return cls(tuple(sorted(set(lengths))), ()).refined(schemata)

    def refined(self, schemata: Iterable[str]) -> Self:
        """Return this space with the loci of those schemata that some class can match."""
        loci = set(self.loci)
        for schema in schemata:
            alleles = defined_loci(schema)
            if any(admits_length(schema, length) for length in self.lengths):
                loci.update(alleles)
        return replace(self, loci=tuple(sorted(loci)))

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """Return how many of the loci each length class has."""
        return tuple(bisect_right(self.loci, length) for length in self.lengths)

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """Return where each length class begins in a vector, and last where the vector ends."""
        return tuple(accumulate((1 << width for width in self.widths), initial=0))

    @property
    def size(self) -> int:
        """Return the number of types."""
        return self.offsets[-1]

    def classes(self, shares: Floats) -> list[Floats]:
        """Return a view of each length class, along the last axis."""
        if shares.shape[-1] != self.size:
            raise ValueError(f"Got {shares.shape[-1]} shares for a space of {self.size} types.")
        return [shares[..., start:end] for start, end in pairwise(self.offsets)]

    def length_shares(self, shares: Floats) -> Floats:
        """Return the share L_N of each of ``lengths``."""
        return np.stack([part.sum(axis=-1) for part in self.classes(shares)], axis=-1)

    def share(self, shares: Floats, schema: str) -> Floats:
        """Return the share of a string or schema. Leading axes of ``shares`` are kept."""
        total = np.zeros(shares.shape[:-1])
        for part in self._instances(shares, schema):
            total += part.sum(axis=tuple(range(total.ndim, part.ndim)))
        return total[()]

    def vector(self, population: Mapping[str, float]) -> Floats:
        """Return the vector for a mapping from string to share."""
        shares = self._filled(0.0)
        for string, share in as_population(population).items():
            if len(string) not in self.lengths:
                raise ValueError(
                    f"{string!r} has length {len(string)}, which this space lacks "
                    f"(its longest strings have {self.lengths[-1]} loci)."
                )
            k = self.lengths.index(len(string))
            alleles = "".join(string[locus - 1] for locus in self.loci[: self.widths[k]])
            shares[self.offsets[k] + int("0" + alleles, 2)] += share
        return shares

    def fitness(self, rules: Mapping[str, float] | None) -> Floats:
        """Return each type's fitness: that of the last schema in ``rules`` to match it, or 1."""
        fitness = self._filled(1.0)
        for schema, value in (rules or {}).items():
            if not 0 <= value < math.inf:
                raise ValueError(
                    f"The fitness of {schema!r} is {value}, but it must be finite and not negative."
                )
            for part in self._instances(fitness, schema):
                part[...] = value
        return fitness

    def indicator(self, schema: str) -> Floats:
        """Return 1 for the types that match a schema, and 0 for the rest."""
        return self.fitness({"#": 0.0} | {schema: 1.0})

    def _filled(self, value: float) -> Floats:
        if self.size > MAX_TYPES:
            raise ValueError(f"A space may have {MAX_TYPES:,} types; use fewer loci.")
        return np.full(self.size, value)

    def _instances(self, values: Floats, schema: str) -> Iterator[Floats]:
        """Yield views of the entries that match, one for each length class."""
        alleles = defined_loci(schema)
        for length, width, part in zip(
            self.lengths, self.widths, self.classes(values), strict=True
        ):
            if not admits_length(schema, length):
                continue
            if not alleles.keys() <= set(self.loci):
                raise ValueError(f"{schema!r} defines a locus that is not among {self.loci}.")
            index = [alleles.get(locus, slice(None)) for locus in self.loci[:width]]
            yield part.reshape(part.shape[:-1] + (2,) * width)[(..., *index)]

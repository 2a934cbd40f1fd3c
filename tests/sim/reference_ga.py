"""The family of GAs in plain Python: slow, obvious, and meant for checking.

It shares no code with the kernels, and reads only the fields of a `Setting`. A genome is a list of
bits. A population lists the children of its generation, and then the survivors.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from random import Random
from statistics import fmean, pstdev

import numpy as np

from epochal.sim.block_ga.setting import Setting

Genome = list[int]


def _groups(genome: Genome, size: int) -> list[Genome]:
    return [genome[start : start + size] for start in range(0, len(genome), size)]


def royal_road(genome: Genome, K: int) -> int:
    """Count the blocks that are all ones (2.1)."""
    return sum(map(all, _groups(genome, K)))


def staircase(genome: Genome, K: int) -> int:
    """Count the blocks before the first that has a 0."""
    return [*genome, 0].index(0) // K


def hierarchical(genome: Genome, K: int) -> int:
    """Add up the sizes of the groups of 1, 2, 4, ... blocks that are all ones."""
    sizes = [2**level for level in range((len(genome) // K).bit_length())]
    return sum(size * royal_road(genome, size * K) for size in sizes)


def trap(genome: Genome, K: int) -> int:
    """Add up K for each block of all ones, and for any other K - 1 less its ones."""
    return sum(K if all(block) else K - 1 - sum(block) for block in _groups(genome, K))


_SCORES = {
    each.__name__.replace("_", "-"): each for each in (royal_road, staircase, hierarchical, trap)
}


@dataclass(frozen=True)
class GA:
    """The GA of one setting."""

    setting: Setting

    def score(self, genome: Genome) -> int:
        """Return what the landscape gives a string."""
        s = self.setting
        if s.landscape.function:
            return int(s.landscape.function(np.array(genome), s.N, s.K))
        return _SCORES[s.landscape.name](genome, s.K)

    def fitness(self, genome: Genome) -> float:
        """Return the fitness of a string."""
        table = self.setting.fitness
        return table[self.score(genome)] if table else self.score(genome)

    def first_generation(self, rng: Random) -> list[Genome]:
        """Draw generation 0. Only the Royal Road GA can have a ``start_epoch`` here."""
        s = self.setting
        if s.start_epoch is None:
            return [[rng.randrange(2) for _ in range(s.N * s.K)] for _ in range(s.M)]
        aligned, founder = rng.sample(range(s.N), s.start_epoch), []
        for block in range(s.N):
            bits = [1] * s.K
            while block not in aligned and all(bits):
                bits = [rng.randrange(2) for _ in bits]
            founder += bits
        return [list(founder) for _ in range(s.M)]

    def weights(self, fitness: list[float]) -> list[float]:
        """Return the weights as parents of strings that are in order, the fittest first."""
        s, M = self.setting, self.setting.M
        below = [sum(other < f for other in fitness) for f in fitness]
        equal = [fitness.count(f) for f in fitness]
        if s.selection == "truncation":
            share = M / Fraction(str(s.pressure or 2))
            breeders = s.parents or max(1, math.floor(share + Fraction(1, 2)))
            return [float(place < breeders) for place in range(M)]
        if equal[0] == M:
            return [1.0] * M
        if s.selection == "tournament":  # all draws fall in its class or below, but not all below
            t = s.pressure or 2
            return [
                (((b + e) / M) ** t - (b / M) ** t) / e for b, e in zip(below, equal, strict=True)
            ]
        if s.selection == "rank":
            p, ranks = s.pressure or 2, [b + (e - 1) / 2 for b, e in zip(below, equal, strict=True)]
            return [2 - p + 2 * (p - 1) * rank / (M - 1) for rank in ranks]
        if s.selection == "sigma":
            mean, spread = fmean(fitness), pstdev(fitness)
            return [min(max(1 + (f - mean) / (2 * spread), 0), s.pressure or 1.5) for f in fitness]
        return fitness

    def swapped_loci(self, rng: Random) -> list[bool]:
        """Draw for each locus whether a pair that is crossed swaps it."""
        L, operator = self.setting.N * self.setting.K, self.setting.operator
        if operator == "uniform":
            return [rng.random() < 0.5 for _ in range(L)]
        cuts = (
            [rng.randint(1, L - 1), L]
            if operator == "one-point"
            else rng.sample(range(1, L + 1), 2)
        )
        return [min(cuts) <= locus < max(cuts) for locus in range(L)]

    def next_generation(self, population: list[Genome], rng: Random) -> list[Genome]:
        """Order the strings, draw parents, cross and mutate them, and keep the elite."""
        s, fitness = self.setting, list(map(self.fitness, population))
        count = s.M - s.elite
        order = sorted(range(s.M), key=lambda i: (-fitness[i], i >= count, rng.random()))
        ordered = [population[i] for i in order]
        children = rng.choices(ordered, self.weights([fitness[i] for i in order]), k=count)
        for i in range(0, count - 1, 2):
            if s.N * s.K > 1 and rng.random() < s.crossover:
                loci = list(zip(children[i], children[i + 1], self.swapped_loci(rng), strict=True))
                children[i] = [b if swapped else a for a, b, swapped in loci]
                children[i + 1] = [a if swapped else b for a, b, swapped in loci]
        chances = s.q if s.q_back is None else s.q_back, s.q
        mutants = [[bit ^ (rng.random() < chances[bit]) for bit in child] for child in children]
        return mutants + ordered[: s.elite]

    def census(self, population: list[Genome]) -> list[int]:
        """Count the strings of each class."""
        s, fitness = self.setting, list(map(self.fitness, population))
        table = s.fitness or range(s.landscape.top(s.N, s.K) + 1)
        return [fitness.count(value) for value in sorted(set(table))]

    def run(self, generations: int, rng: Random) -> list[list[int]]:
        """Return the census of generations 0 to ``generations``."""
        population = self.first_generation(rng)
        history = [self.census(population)]
        for _ in range(generations):
            population = self.next_generation(population, rng)
            history.append(self.census(population))
        return history

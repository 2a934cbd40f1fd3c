"""A user's landscape and model. Stores of format 2 hold their digests, so they must not change."""

import numpy as np

import epochal

WEIGHTS = np.array([1, 2, 1, 3])


def weight(locus):
    return WEIGHTS[locus % 4]


def weighted_ones(bits, N, K):
    score = 0
    for locus in range(N * K):
        score += weight(locus) * bits[locus]
    return score


def leading_ones(genomes):
    return genomes.cumprod(axis=1).sum(axis=1)


class Climbing(epochal.CountModel):
    name = "climbing"
    axes = (
        epochal.Axis("q", "mutation probability per bit", float, 0, 1),
        epochal.Axis("M", "population size", int, 1, 1000),
    )

    def class_fitness(self, point):
        return 1 + np.arange(4)

    def start(self, point, rng):
        return rng.random((point["M"], 3)) < 0.5

    def step(self, genomes, point, rng):
        wheel = np.cumsum(1 + leading_ones(genomes))
        parents = genomes[np.searchsorted(wheel, rng.random(point["M"]) * wheel[-1])]
        return parents ^ (rng.random(parents.shape) < point["q"])

    def count(self, genomes, point):
        return np.bincount(leading_ones(genomes))


def register():
    epochal.register_landscape(top="7 * L // 4")(weighted_ones)
    epochal.register_model(Climbing)

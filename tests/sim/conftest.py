"""Ways to run the kernel, and tests of its samples.

Every statistical check here raises a false alarm with chance ALARM = 1e-7. This folder makes
under 2,000 of them, so a correct kernel fails it for at most 1 random stream in 5,000.
"""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special

from epochal.sim.block_ga import genome, population
from epochal.sim.block_ga.breeding import populate, prepare
from epochal.sim.block_ga.parameters import Method
from epochal.sim.block_ga.plain import large, small, small_crossover, small_population
from epochal.sim.block_ga.simulator import BitStrings
from epochal.sim.jit import kernel
from epochal.sim.random import streams
from epochal.sim.simd.memory import pointer, pointers, stack_reals

from . import reference_ga

ALARM = 1e-7


def _pool(expected, least=50):
    """Labels that join neighbouring cells until each group expects ``least``."""
    labels, label, gathered = np.empty(len(expected), int), 0, 0.0
    for cell, count in enumerate(expected):
        labels[cell], gathered = label, gathered + count
        if gathered >= least:
            label, gathered = label + 1, 0.0
    return np.minimum(labels, max(label - 1, 0))


def _fits(samples, chances):
    """Whether independent samples from 0..len(chances)-1 pass Pearson's test."""
    chances = np.ravel(chances)
    assert chances.sum() == pytest.approx(1)
    counts = np.bincount(np.ravel(samples), minlength=len(chances))
    if len(counts) > len(chances) or counts[chances == 0].any():
        return False
    if np.count_nonzero(chances) == 1:
        return True
    labels = _pool(chances * counts.sum())
    assert labels.max() > 0, "too few samples to test anything"
    seen, expected = np.bincount(labels, counts), np.bincount(labels, chances * counts.sum())
    return special.chdtrc(labels.max(), np.sum((seen - expected) ** 2 / expected)) > ALARM


def _has_mean(samples, mean):
    error = np.std(samples) / np.sqrt(np.size(samples))
    return abs(np.mean(samples) - mean) <= -special.ndtri(ALARM / 2) * error + 1e-12


def _alike(few, many):
    """Whether two samples of whole numbers pass a test of homogeneity, and one of their means."""
    size = max(few.max(), many.max()) + 1
    table = np.array([np.bincount(few, minlength=size), np.bincount(many, minlength=size)])
    labels = _pool(table.sum(0) * len(few) / table.sum(), least=30)
    assert labels.max() > 0, "too few samples to test anything"
    table = np.array([np.bincount(labels, row) for row in table])
    expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
    homogeneous = special.chdtrc(labels.max(), np.sum((table - expected) ** 2 / expected)) > ALARM
    error = np.std(many) * np.sqrt(1 / len(few) + 1 / len(many))
    return homogeneous and abs(few.mean() - many.mean()) < -special.ndtri(ALARM / 2) * error


@pytest.fixture(scope="session")
def check():
    return SimpleNamespace(fits=_fits, has_mean=_has_mean, alike=_alike)


def _simulate(
    setting,
    replicates,
    generations,
    *,
    simulator=BitStrings,
    seed=1,
    record_every=1,
    pauses=(),
    quorum=None,
    settled=None,
    stop=(),
):
    """The traces, class ``counts`` and results of a batch. Unwritten cells are negative."""
    replicates = np.arange(replicates) if np.isscalar(replicates) else np.array(replicates)
    ones = np.ones(setting.classes, int)
    rule = {"quorum": ones if quorum is None else quorum}
    rule["settled"] = ones if settled is None else settled
    batch = simulator(setting, replicates, seed=seed, stop=stop, **rule)
    parts, recorded = [], 0
    for until in (*pauses, generations):
        shape = len(replicates), until // record_every + 1 - recorded
        traces = {
            "mean_fitness": np.full(shape, -1, float if setting.fitness else np.float32),
            "best_fitness": np.full(shape, -1, float if setting.fitness else np.int16),
            "class_share": np.full((*shape, setting.classes), -1, np.float32),
        }
        batch.advance(until, traces, record_every=record_every, final=until == generations)
        parts.append(traces)
        recorded += shape[1]
        results = batch.results()  # asking early must not disturb the run
    traces = {name: np.concatenate([part[name] for part in parts], 1) for name in traces}
    counts = np.rint(traces["class_share"].astype(float) * setting.M).astype(int)
    return {**traces, "counts": counts, **results}


@pytest.fixture(scope="session")
def simulate():
    return _simulate


def _populations(setting, runs, generations, seed=1):
    """The bits of generations 0 to ``generations``, over (generation, run, individual, locus).

    Also checks that the fitness which the kernel has on record is that of the bits.
    """
    ones, history = np.ones(setting.classes), []
    batch = BitStrings(setting, range(runs), seed=seed, quorum=ones, settled=ones)
    for generation in range(generations + 1):
        traces = {name: np.empty((runs, 1)) for name in ("mean_fitness", "best_fitness")}
        batch.advance(generation, traces, final=False)
        history.append(batch.genomes(slice(None)))
        fitness = [reference_ga.GA(setting).fitness(bits) for bits in history[-1][0].tolist()]
        assert traces["mean_fitness"][0, 0] == pytest.approx(np.mean(fitness), rel=1e-12, abs=0)
        assert traces["best_fitness"][0, 0] == max(fitness)
    return np.array(history)


@pytest.fixture(scope="session")
def populations():
    return _populations


@kernel
def _breed_words(
    method, params, tables, workspace, key, parents, start, generations, children, counts
):
    strings, room = pointers(population.Population(params, tables, workspace)), stack_reals()
    streams.seed(population.stream_of(strings), pointer(key), 0)
    M, words = children.shape[1:]
    for repeat in range(len(children)):
        if len(parents):
            blank = population.blank_genomes(strings)
            for i in range(M * words):
                blank[i] = parents[i]
            large.adopt(strings)
        else:
            populate(strings, tables.options, start)
        if method == Method.LARGE:
            for _ in range(generations):
                large.step(strings)
            for fitness in range(counts.shape[1] - 2):
                counts[repeat, fitness] = population.at_least(strings, fitness)
            counts[repeat, -2], counts[repeat, -1] = population.total_and_best(strings)
        else:
            few = small_population.load_state(strings, room, True)
            for _ in range(generations):
                if method == Method.SMALL:
                    small.step(few)
                else:
                    small_crossover.step(few)
            small_population.store_state(few)
            for fitness in range(counts.shape[1] - 2):
                counts[repeat, fitness] = small_population.at_least(few, fitness)
            counts[repeat, -2], counts[repeat, -1] = small_population.total_and_best(few)
        for i in range(M):
            for word in range(words):
                children[repeat, i, word] = population.genome_of(strings, i)[word]


def _breed(method, setting, parents, repeats, generations=1):
    """Bits over (repeat, individual, locus), bred from ``parents`` or from the setting's start.

    Also checks that the fitness which the kernel has on record is that of the bits.
    """
    N, K, M = setting.N, setting.K, setting.M
    positions, words = genome.pack(N, K)[1], genome.genome_words(N, K)
    padded = np.zeros((0 if parents is None else M, 64 * words), np.uint8)
    if parents is not None:
        padded[:, positions] = parents
    children = np.empty((repeats, M, words), np.uint64)
    counts = np.empty((repeats, N + 3), np.int64)
    _breed_words(
        method,
        *prepare(setting, method),
        population.workspaces(1, setting)[0],
        setting.key("test"),
        np.packbits(padded, bitorder="little").view(np.uint64),
        setting.first_epoch,
        generations,
        children,
        counts,
    )
    bits = np.unpackbits(children.view(np.uint8), axis=-1, bitorder="little")[..., positions]
    assert np.bitwise_count(children).sum() == np.count_nonzero(bits), "an unused bit is set"
    fitness = bits.reshape(repeats, M, N, K).all(-1).sum(-1)
    at_least = [(fitness >= n).sum(1) for n in range(N + 1)]
    assert np.array_equal(counts.T, [*at_least, fitness.sum(1), fitness.max(1)])
    return bits


@pytest.fixture
def breed(request):
    """`_breed` for the method that the test is parametrised with."""
    return partial(_breed, request.param)

"""The parts of splitting. Its estimates are tested with `loss_time`, in tests/pipeline."""

import math
from functools import reduce

import numpy as np
import pytest

from epochal.sim.block_ga import genome, population
from epochal.sim.block_ga.breeding import prepare
from epochal.sim.block_ga.setting import Setting
from epochal.sim.block_ga.splitting import estimator as splitting
from epochal.sim.block_ga.splitting import resampling, tilting
from epochal.sim.jit import kernel
from epochal.sim.random import streams
from epochal.sim.simd.memory import pointer, pointers


@kernel
def _resample(resampler, stream, key, weights, clones):
    streams.seed(pointer(stream), pointer(key), 0)
    for repeat in range(len(weights)):
        resampling.resample(resampler, pointer(stream), pointer(weights[repeat]), weights.shape[1])
        for i in range(weights.shape[1]):
            clones[repeat, i] = resampler.clones[i]


@pytest.mark.parametrize("measures", [1, 2])
def test_resampling_keeps_each_expected_weight_through_ties_and_gaps(measures, check):
    levels = np.repeat([0, 1, 2, 90, 91, 500], 4)
    weights = np.repeat([1e-40, 1e-41, 1e-9, 1e-3, 1e-3, 0.1], 4) * np.tile([1, 2, 3, 4], 6)
    resampler = resampling.new_resampler(16, measures, 24)
    resampler.levels[:, :24] = [levels, np.roll(levels, 2)][:measures]
    after, clones = np.tile(weights, (50_000, 1)), np.empty((50_000, 24), np.int64)
    stream = np.empty(streams.STREAM_WORDS, np.uint64)
    _resample(resampler, stream, streams.stream_key("resample"), after, clones)
    assert np.allclose((after * clones).sum(1), weights.sum(), rtol=1e-12, atol=0)
    assert clones.sum(1).max() < resampling.capacity(16)
    assert clones[:, :8].sum(1).min() > 0, "the members closest to the event are kept"
    for member, weight in enumerate(weights):
        assert check.has_mean(after[:, member] * clones[:, member] / weight, 1)


@kernel
def _breed_twice(params, tables, workspace, key, tilt, parents, children, shares):
    strings = pointers(population.Population(params, tables, workspace))
    stream = population.stream_of(strings)
    streams.seed(stream, pointer(key), 0)
    chance = tilting.weigh_parents(strings, tilt, pointer(parents))
    for i in range(len(shares)):
        typical, tilted, shares[i] = tilting.draw_counts(stream, tilt, params.M, chance)
        tilting.breed(strings, tilt, pointer(parents), typical, pointer(children[i, 0]))
        tilting.breed(strings, tilt, pointer(parents), tilted, pointer(children[i, 1]))


@pytest.mark.parametrize(("K", "q"), [(2, 0.15), (3, 0.03), (70, 0.004)])
def test_a_tilted_generation_has_the_true_law_once_weighted(K, q, check):
    """The ones in each block, and the size of the top class, against their exact laws."""
    N, M, trials = 3, 5, 40_000
    bits = np.ones((M, N, K), bool)
    bits[[1, 2, 3, 3, 4, 4, 4], [0, 2, 0, 1, 0, 1, 2], [0, 1, 0, 1, 0, 0, 1]] = False
    layout, positions, _ = genome.pack(N, K)
    loci, flat = positions[: N * K].astype(int), np.zeros((M, 64 * layout.words), bool)
    flat[:, loci] = bits.reshape(M, -1)
    parents = np.packbits(flat, bitorder="little").view(np.uint64)
    children, shares = np.empty((trials, 2, len(parents)), np.uint64), np.empty(trials)
    breeder = *prepare(Setting(N, K, q, M)), population.workspaces(1, Setting(N, K, q, M))[0]
    tilt = tilting.new_tilt(N, K, q, M, epoch=2)
    _breed_twice(*breeder, streams.stream_key("tilt"), tilt, parents, children, shares)

    packed = children.view(np.uint8).reshape(trials, 2, M, -1)
    bred = (packed[..., loci >> 3] >> (loci & 7).astype(np.uint8) & 1).reshape(trials, 2, M, N, K)
    weights = np.stack([1 - shares, shares], 1)
    chosen, ones = bits.all(2).sum(1) / bits.all(2).sum(), np.where(bits, 1 - q, q)
    for block in range(N):
        seen = (weights * bred[..., block, :].sum((2, 3))).sum(1)
        assert check.has_mean(seen, M * chosen @ ones[:, block].sum(1))
    laws = [reduce(np.convolve, np.stack([1 - aligned, aligned], 1)) for aligned in ones.prod(2)]
    top, fitness = (chosen @ laws)[2:].sum(), bred.all(4).sum(3)
    for count in range(M + 1):
        seen = (weights * ((fitness >= 2).sum(2) == count)).sum(1)
        assert check.has_mean(seen, math.comb(M, count) * top**count * (1 - top) ** (M - count))


@pytest.mark.parametrize("crossover", [0, 1])
@pytest.mark.parametrize("members", [1, 16])
def test_a_repeat_does_not_depend_on_its_slices(crossover, members, monkeypatch):
    setting, effort = Setting(2, 70, 0.002, 9, crossover, 2), splitting.Effort(members, 20, 300, 3)
    given = setting, {"quorum": [1, 2, 2], "settled": [9, 4, 4]}, effort
    whole = splitting.measure(*given, seed=0, repeat=0)
    assert whole.losses > 0
    assert whole.work <= effort.most_steps(setting) * setting.M
    assert whole != splitting.measure(*given, seed=0, repeat=1)
    monkeypatch.setattr(splitting, "_SLICE_SECONDS", 1e-5)
    assert whole == splitting.measure(*given, seed=0, repeat=0)

"""Selection in a small population is exact, over every random number that it can be given."""

import numpy as np
import pytest

from epochal.sim.block_ga.parameters import Method, method_for
from epochal.sim.block_ga.plain.small_population import _sixteen_proposals, _surplus
from epochal.sim.block_ga.setting import Setting
from epochal.sim.jit import kernel
from epochal.sim.simd.memory import load, pointer, store


@kernel
def _propose(randoms, M, best, parents, needs):
    for i in range(0, len(randoms), 16):
        proposals = _sixteen_proposals(load(pointer(randoms), i), M, best, _surplus(M, best))
        store(pointer(parents), i, proposals[0])
        store(pointer(needs), i, proposals[1])


@pytest.mark.parametrize("M", [1, 3, 10, 17, 31, 32])
@pytest.mark.parametrize("best", [0, 1, 7, 64, 254])
def test_every_parent_and_need_is_equally_likely(M, best):
    randoms = np.arange(2**16, dtype=np.uint16)
    parents, needs = np.empty((2, 2**16), np.uint16)
    _propose(randoms, M, best, parents, needs)
    counts = np.zeros((M, 256), int)
    np.add.at(counts, (parents, needs), 1)
    usable = counts[:, min(best, 1) : best + 1]
    assert (usable == 2**16 // usable.size).all()
    assert usable.sum() + counts[:, 255].sum() == 2**16


@pytest.mark.parametrize(("N", "method"), [(254, Method.SMALL), (255, Method.LARGE)])
def test_the_highest_fitness_fits(N, method, simulate):
    assert method_for(Setting(N, 1, 0.001, 32)) == method
    runs = simulate(Setting(N, 1, 0.001, 32, start_epoch=N), 20, 30)
    assert runs["best_fitness"][:, :2].min() == N
    assert runs["mean_fitness"] == pytest.approx(runs["counts"] @ np.arange(N + 1) / 32)
    assert runs["mean_fitness"][:, -1].max() < N

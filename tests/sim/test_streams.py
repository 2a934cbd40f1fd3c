"""A seed gives the numbers that stores of its stream version hold.

The other tests say that the numbers are right. If one of these digests changes, raise the model's
stream version, and record the new digest under it.
"""

import hashlib
from itertools import product

import numpy as np
import pytest

from epochal.pipeline.simulation.in_memory import traces_of
from epochal.pipeline.sweeps.sweep import parse_sweep
from epochal.sim.block_ga.class_chain import ClassChain
from epochal.sim.block_ga.counts.simulator import GenotypeCounts
from epochal.sim.block_ga.landscapes import LANDSCAPES, Landscape
from epochal.sim.block_ga.setting import OPERATORS, Setting
from epochal.sim.block_ga.simulator import BitStrings

ROYAL_ROAD = {"N": [3, 30], "K": [4, 70], "q": [1e-4, 0.01, 0.3], "M": [1, 9, 25, 70]}
SWEEPS = {
    "bits": {"grid": ROYAL_ROAD | {"crossover": [0, 0.5, 1]}},
    "large": {"grid": {**ROYAL_ROAD, "K": [4, 9], "M": [71, 257, 3000], "crossover": [0, 0.5]}},
    "start_epoch": {"grid": ROYAL_ROAD | {"start_epoch": 2}},
    "class-chain": {"simulator": "class-chain", "grid": ROYAL_ROAD | {"M": [9, 10**5]}},
    "variable-length": {
        "model": "variable-length",
        "max_length": 70,
        "initial": {"0": 0.25, "011": 0.25, "1" * 70: 0.5},
        "fitness": {"11#": 1.5},
        "grid": {"M": 20, "p_c": [0.5, 1], "p_m": [0, 0.01], "operator": ["one-point", "uniform"]},
    },
    "variable-length, flat": {
        "model": "variable-length",
        "max_length": 3,
        "initial": {"0": 0.25, "10": 0.25, "111": 0.5},
        "grid": {"M": [4, 20], "p_c": [0, 1], "p_m": 0.01},
    },
}
DIGESTS = {
    ("bits", 2): "741656e00416",
    ("large", 2): "3b5a6f62612c",
    ("start_epoch", 2): "93551b55532f",
    ("class-chain", 2): "9d52c776553b",
    ("variable-length", 2): "03d1f87f900b",
    ("variable-length, flat", 2): "303132559fa8",
}


@pytest.mark.parametrize("name", SWEEPS)
def test_the_numbers_belong_to_their_stream_version(name):
    sweep = parse_sweep({"seed": 1, "replicates": 2, "generations": 150, **SWEEPS[name]})
    trace = traces_of(sweep)["length_share" if name.endswith("flat") else "mean_fitness"]
    digest = hashlib.sha256(trace.values.tobytes()).hexdigest()[:12]
    assert digest == DIGESTS[name, sweep.model.stream_version]


def runs_of_ones(bits, N, K):
    score = bits[0] * 1
    for i in range(1, N * K):
        score += bits[i] > bits[i - 1]
    return score


FAMILY_DIGESTS = {
    "proportional": "892468aa7094",
    "tournament": "c49b7a1ff996",
    "truncation": "035a5f76a56f",
    "rank": "ab7b92504f27",
    "sigma": "cafaffc98eb4",
}


@pytest.mark.parametrize("selection", FAMILY_DIGESTS)
def test_the_numbers_of_the_general_kernel_are_those_that_stores_hold(selection):
    """Every landscape, layout, operator and kind of mutation, in a fixed mixture."""
    landscapes = [*LANDSCAPES.values(), Landscape("runs", lambda N, K: N * K, runs_of_ones)]
    shapes, digest = [(8, 3), (64, 1), (64, 5), (2, 70)], hashlib.sha256()
    rates = [(1e-5, None), (0.002, None), (0.002, 0), (0.01, 0.03), (0.3, None), (0.6, 0.1)]
    for i, (landscape, (N, K), (q, q_back)) in enumerate(product(landscapes, shapes, rates)):
        M, top = (2, 9, 70, 301, 1000, 33, 120)[i % 7], landscape.top(N, K)
        options = {"operator": OPERATORS[i // 7 % 3], "elite": (0, 1, M // 2)[i // 5 % 3]}
        options |= {"landscape": landscape, "selection": selection, "q_back": q_back}
        options |= (
            {"fitness": tuple((n % 50) * n / 3 for n in range(top + 1))} if i % 11 < 5 else {}
        )
        setting = Setting(N, K, q, M, (0, 0.5, 0, 1)[i // 9 % 4], None if i % 13 else 0, **options)
        if not setting.is_plain:
            traces = {name: np.empty((2, 31)) for name in ("mean_fitness", "best_fitness")}
            ones = np.ones(setting.classes)
            BitStrings(setting, range(2), seed=1, quorum=ones, settled=ones).advance(30, traces)
            digest.update(traces["mean_fitness"].tobytes())
    assert digest.hexdigest()[:12] == FAMILY_DIGESTS[selection]


def test_the_numbers_of_counts_are_those_that_stores_hold():
    """Every landscape, rule and kind of mutation, in a fixed mixture."""
    rates = [(1e-7, None), (0.002, None), (0.002, 0), (0.01, 0.03), (0.2, None), (0.9, 0.8)]
    digest, mixture = hashlib.sha256(), product(LANDSCAPES.values(), FAMILY_DIGESTS, rates)
    for i, (landscape, selection, (q, q_back)) in enumerate(mixture):
        (N, K), M = [(4, 2), (2, 7)][i // 6 % 2], (1, 9, 300, 10**4, 10**7, 10**9, 10**11)[i % 7]
        options = {"landscape": landscape, "selection": selection, "q_back": q_back}
        options |= {"elite": min((0, 1, M // 3)[i // 5 % 3], M - 1)}
        fitness = tuple(1 + (n % 5) * n / 3 for n in range(landscape.top(N, K) + 1))
        setting = Setting(N, K, q, M, 0, 0 if i % 11 < 3 else None, fitness=fitness, **options)
        traces = {name: np.empty((2, 31)) for name in ("mean_fitness", "best_fitness")}
        ones = np.ones(setting.classes)
        GenotypeCounts(setting, range(2), seed=1, quorum=ones, settled=ones).advance(30, traces)
        digest.update(traces["mean_fitness"].tobytes())
    assert digest.hexdigest()[:12] == "6467d2423c2f"


TALLIED = [
    (BitStrings, Setting(6, 3, 0.012, 20), ()),
    (BitStrings, Setting(6, 3, 0.02, 24, crossover=1), ()),
    (BitStrings, Setting(10, 4, 0.008, 150, crossover=0.5), ("optimum",)),
    (BitStrings, Setting(20, 4, 0.004, 90, start_epoch=18), ("loss",)),
    (BitStrings, Setting(8, 5, 0.002, 1000), ("innovation",)),
    (ClassChain, Setting(6, 4, 0.015, 200), ()),
]
TALLY_DIGESTS = {
    "last_generation": "60fae32f9a17",
    "stopped": "bf4bf5649e5a",
    "first_hit": "6058a1bd2afb",
    "fitness_histogram": "4830b479d12a",
    "start": "c58cbdbd18ad",
    "duration": "121d55bc17e5",
    "outcome": "6a0eb36e4dab",
    "exposure": "7ee69017310f",
    "losses": "efd16a0deb81",
    "drops": "3ddc11d32a0e",
    "level_generations": "d171cbfabc51",
    "level": "057425e71fa8",
    "variance": "3a4c504a7115",
    "climbs": "6d32be5f40c0",
    "climb_generations": "57f49de6c638",
    "steady_exposure": "64198cb3c7e1",
    "steady_losses": "07d3a3cbfa04",
    "recoveries": "faac628547aa",
    "recovery_generations": "36edd201b54c",
    "unrecovered_generations": "38d33ded7355",
}


def tally_digests():
    """With counts of the test's own, so that no theory enters."""
    hashes = {}
    for simulator, setting, stop in TALLIED:
        settled = np.linspace(setting.M, setting.M / 5, setting.N + 1).astype(int)
        runs = simulator(setting, range(5), seed=1, quorum=settled // 2, settled=settled, stop=stop)
        traces = {
            "mean_fitness": np.zeros((5, 1), np.float32),
            "best_fitness": np.zeros((5, 1), np.int16),
        }
        runs.advance(1500, traces, record_every=2000)
        for name, values in runs.results().items():
            # The sign of a NaN differs between CPUs.
            numbers = np.nan_to_num(values.astype(float), nan=-1)
            hashes.setdefault(name, hashlib.sha256()).update(numbers.tobytes())
    return {name: found.hexdigest()[:12] for name, found in hashes.items()}


def test_the_epoch_tallies_are_those_that_stores_hold():
    assert tally_digests() == TALLY_DIGESTS

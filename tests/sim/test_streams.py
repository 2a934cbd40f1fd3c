"""A seed gives the numbers that stores of its stream version hold.

The other tests say that the numbers are right. If one of these digests changes, raise the model's
stream version, and record the new digest under it.
"""

import hashlib

import pytest

from epochal.pipeline.simulate import traces_of
from epochal.pipeline.sweep import parse_sweep

ROYAL_ROAD = {"N": [3, 30], "K": [4, 70], "q": [1e-4, 0.01, 0.3], "M": [1, 9, 25, 70]}
SWEEPS = {
    "bits": {"grid": ROYAL_ROAD | {"crossover": [0, 0.5, 1]}},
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

"""Write the stores that the tests of a released format open.

Run it with the released commit installed, and give it the archive to make:

    python tests/released/write.py tests/released/format-2.tar.xz

Beside each store, ``NAME.json`` lists its sweeps, and ``NAME.npz`` holds every variable as that
release's `epochal.open` showed it. A store that the release left unreadable has no such file.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

import epochal

GRID = {"N": 3, "K": 3, "q": [0.004, 0.03], "M": [12, 80]}
SWEEP = {"seed": 5, "replicates": 4, "generations": 120, "grid": GRID}
FORMAT_1 = {
    "bits": [SWEEP | {"class_shares": True, "grid": GRID | {"crossover": [0, 1]}}],
    "grown": [
        SWEEP | {"record_every": 3},
        SWEEP | {"record_every": 3, "replicates": 70, "grid": GRID | {"q": 0.01, "N": 5}},
        SWEEP | {"record_every": 3, "generations": 200, "grid": GRID | {"M": 12}},
    ],
    "stopped": [
        SWEEP | {"stop": ["loss"], "grid": GRID | {"crossover": [0, 1], "start_epoch": [2, 3]}}
    ],
    "class-chain": [SWEEP | {"simulator": "class-chain", "grid": GRID | {"M": [12, 10**6]}}],
    "variable-length": [
        {
            **SWEEP,
            "model": "variable-length",
            "generations": 12,
            "max_length": 2,
            "initial": {"0": 0.5, "11": 0.5},
            "fitness": {"11#": 1.5},
            "grid": {"M": [4, 30], "p_c": 0.5, "p_m": [0, 0.01]},
        }
    ],
    "unfinished": [SWEEP | {"replicates": 2, "record_every": 500, "grid": GRID | {"M": 10**6}}],
}

BUDGET = {"seed": 5, "replicates": 4, "evaluations": 2000, "grid": GRID}
TRIAL = {"replicates": 2, "evaluations": 200, "grid": {"N": 3, "K": 3, "q": 0.01, "M": 10}}
QUESTION = {"replicates": 500, "record_every": 50, "horizon": 40, "stop": ["loss"]}
FORMAT_2 = {
    "cases": [
        SWEEP
        | {
            "grid": {"K": 3, "q": "c / L", "c": [0.1, 1]},
            "case": [
                {"name": "plain", "N": 3, "M": 12},
                {"name": "small, elitist", "N": 2, "M": "2 * L", "elite": 2, "selection": "rank"},
            ],
        }
    ],
    "budget": [BUDGET | {"evaluations": 500}, BUDGET | {"grid": GRID | {"elite": [0, 2]}}],
    "until": [
        SWEEP
        | QUESTION
        | {
            "until": {"quantity": "critical_q", "precision": 0.3},
            "grid": GRID
            | {"q": {"from": 0.003, "to": 0.3, "count": 30, "scale": "log"}, "start_epoch": 3},
        }
    ],
    "continued": [
        SWEEP,
        SWEEP
        | {
            "replicates": 64,
            "until": {"quantity": "success_rate", "precision": 0.2},
            "grid": GRID | {"M": 80},
        },
    ],
    "counts": [
        SWEEP
        | {
            "simulator": "counts",
            "fitness": "(1 + s) ** n",
            "grid": GRID | {"M": [12, 10**9], "s": 0.5, "q_back": 0.001},
        }
    ],
    "landscape": [SWEEP | {"grid": GRID | {"N": 4, "K": 1, "landscape": "weighted_ones"}}],
    "model": [SWEEP | {"model": "climbing", "quorum": 0.2, "grid": {"q": [0.02, 0.1], "M": 12}}],
    "variable-length": FORMAT_1["variable-length"],
    "plateau": [SWEEP | {"fitness": "1 + n // 2", "grid": GRID | {"start_epoch": 1}}],
    "uneven": [SWEEP, SWEEP | {"replicates": 2, "generations": 200}],
    "unfinished": [
        SWEEP | {"record_every": 500, "generations": 2000, "grid": GRID | {"M": 20_000}}
    ],
    "unreadable": [
        TRIAL,
        TRIAL | {"grid": TRIAL["grid"] | {"q": {"from": 0.01, "to": 0.04, "count": 31}}},
    ],
    "unreadable-1": [BUDGET | {"class_shares": True, "grid": GRID | {"crossover": [0, 1]}}],
}
FROM_FORMAT_1 = {"unreadable-1": "bits"}


def write(store, sweeps):
    for sweep in sweeps:
        shard = (0, 2) if store.stem == "unfinished" else None
        tree = epochal.run(sweep, store, report=False, shard=shard)
    values = {
        f"{group}/{key}": np.asarray(variable.values.tolist())
        for group, node in tree.children.items()
        for key, variable in node.variables.items()
    }
    np.savez(store.with_suffix(".npz"), **values)


def main(archive):
    histories = {"format-1.tar.xz": FORMAT_1, "format-2.tar.xz": FORMAT_2}[Path(archive).name]
    if histories is FORMAT_2:
        import own_code

        own_code.register()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as earlier:
        for name, sweeps in histories.items():
            store = Path(folder, f"{name}.zarr")
            if name in FROM_FORMAT_1:
                with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as stores:
                    stores.extractall(earlier, filter="data")
                shutil.copytree(Path(earlier, f"{FROM_FORMAT_1[name]}.zarr"), store)
            try:
                write(store, sweeps)
            except ValueError as error:
                if "broadcast" not in str(error):
                    raise
                print(f"{name} is unreadable.")
            store.with_suffix(".json").write_text(json.dumps(sweeps))
        shutil.make_archive(archive.removesuffix(".tar.xz"), "xztar", folder)


if __name__ == "__main__":
    main(sys.argv[1])

"""Check by simulating that a user's code makes the same runs as before, and on every worker.

A digest cannot see all that Python code depends on, such as a module that it imports by a computed
name, or a file that it reads.
"""

import hashlib
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from ...errors import DamageError, InputError
from ..model import Constants, Model, Point
from ..model.runs import make_runs
from ..model.sources import is_built_in
from ..planning.admission import MismatchError, is_last_sweep
from ..store import summaries
from ..store.ledger import Ledger
from ..sweeps.sweep import Sweep
from .writer import ReplayError

_MOST_RUNS, _SECONDS = 8, 2.0
_SAMPLE_SECONDS, _SAMPLE_GENERATIONS = 0.05, 200


def check_stored_runs(ledger: Ledger, sweep: Sweep) -> None:
    """Replay one to eight runs of a user's code, as time allows. Raise if any differs."""
    if not (ledger.requests and sweep.sources()):
        return
    is_finished = is_last_sweep(ledger, sweep) and summaries.listed(ledger).nodes
    if is_finished and is_built_in(sweep.model):  # the digest of a landscape sees all that it uses
        return
    from .replay import replay, sampled_runs  # on use, since it imports xarray

    own, seconds = sorted(sweep.among(ledger.points, ledger.schema.axes)), 0.0
    # At other points the store may have landscapes that this process does not know.
    numbers = own if is_built_in(sweep.model) else range(len(ledger.points))
    for point, replicate in sampled_runs(ledger, _MOST_RUNS, numbers):
        began = time.perf_counter()
        try:
            replay(ledger.files.location, replicate, **point)
        except ReplayError as error:
            raise MismatchError(
                f"{ledger.files.location} holds other data than your code makes now: {error} Undo "
                "your edits of it, or give the sweep a new store with -o."
            ) from None
        except (DamageError, InputError):  # it awaits repair, or another command is replacing it
            continue
        if (seconds := seconds + time.perf_counter() - began) > _SECONDS:
            return


def worker_check(ledger: Ledger, sweep: Sweep) -> Callable[[], None]:
    """Return what raises in a process whose copy of a user's code makes other runs than this."""
    number, model = ledger.requests[-1].points[0], sweep.model
    point, constants = ledger.points[number], ledger.constants[number]
    affordable = int(_SAMPLE_SECONDS / model.cost(point).seconds_per_generation) + 1
    generations = min(sweep.generations_at(point), affordable, _SAMPLE_GENERATIONS)
    sample = partial(_digest_of_a_run, model, point, constants, generations)
    return partial(_check_same, sample, sample())


def _digest_of_a_run(model: Model, point: Point, constants: Constants, generations: int) -> str:
    traces = make_runs(model, point, constants, 0, np.arange(1), generations, 1)
    # Single precision, since machines can differ in the last digits of a function such as exp.
    values = b"".join(traces[name].astype(np.float32).tobytes() for name in sorted(traces))
    return hashlib.sha256(values).hexdigest()


def _check_same(sample: Callable[[], str], expected: str) -> None:
    if sample() != expected:
        raise InputError(
            "your code makes other runs on a worker than here. One of the two has other values, "
            "as after an edit or an assignment that follows the import. Restart Python, and import "
            "your modules at the top of their files."
        )

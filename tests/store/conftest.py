"""A model with few files, and commands that take turns at every file operation."""

import os
import random
import threading
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
import pytest
import xarray as xr

import epochal
from epochal.pipeline import registry
from epochal.pipeline.axes import Axis
from epochal.pipeline.execution.base import Executor
from epochal.pipeline.model import Model, Summary, Variable
from epochal.pipeline.planning import migration, sizing
from epochal.pipeline.planning.admission import MismatchError
from epochal.pipeline.report.page import Page
from epochal.pipeline.run import update
from epochal.pipeline.store.fence import OvertakenError
from epochal.pipeline.store.files import Bucket, files_at, folder, split
from epochal.pipeline.store.ledger import Ledger
from epochal.sim.batch import Batch, Cost


def true_height(M, replicate, generation):
    return 10_000 * M + 100 * replicate + generation


class Counting(Batch):
    def __init__(self, M, replicates, cost):
        super().__init__(replicates, cost)
        self.M = M

    def _allocate(self, workspaces):
        pass

    def _simulate(self, part, traces):
        runs = slice(part.first_run, part.end_run)
        for t in range(part.first, part.end):
            if t % part.record_every == 0:
                column = t // part.record_every - part.first_sample
                traces["height"][runs, column] = true_height(self.M, self.replicates[runs], t)

    def results(self):
        end = true_height(self.M, self.replicates, self._next_generation - 1)
        return {"end": end, "twice": 2 * end}


class Total(Summary):
    reads = ("end",)
    total = 0

    def add(self, runs):
        self.total += runs["end"].sum()

    def result(self):
        return {"sums/total": self.total}


class Counter(Model):
    """Its runs count upwards, so the right value of every cell is known."""

    name: ClassVar = "counter"
    stream_version: ClassVar = 1
    axes: ClassVar = (Axis("M", "population size", int, 1, 1000),)

    def run_variables(self):
        trace = Variable("runs", "height", ("generation",), "height", dtype="int32")
        return (trace, Variable("runs", "end", (), "last height"))

    def cost(self, point):
        return Cost(1e-6, 1e-6, 100)

    def batch(self, point, constants, seed, replicates):
        return Counting(point["M"], replicates, self.cost(point))

    def summary_variables(self):
        return (Variable("sums", "total", (), "sum of the last heights"),)

    def summary(self, point, record_every):
        return Total()

    def report(self, store, points):
        return Page("", summary=f"{store['sums/total'].sum().item()} in all")


@pytest.fixture
def counter(monkeypatch):
    """The registered model. A sweep of 8 replicates or more would rather have larger chunks."""

    def chunks(workload):
        large = workload.sweep.replicates >= 8
        return {"point": 2, "replicate": 8 if large else 3, "generation": 16 if large else 4}

    monkeypatch.setattr(registry, "_registered", {"counter": Counter})
    monkeypatch.setattr(sizing.Workload, "chunks", chunks)
    monkeypatch.setattr(migration, "_TOLERATED_FILES", (1.5, 0))
    return Counter


class Serial(Executor):
    threads = 1

    def each(self, function, jobs, done):
        for job in jobs:
            done(function(job))


class Killed(BaseException):
    pass


class Command(threading.Thread):
    """An `epochal run` that makes only as many file operations as it is allowed."""

    def __init__(self, store, sweep):
        super().__init__(daemon=True)
        self.store, self.sweep = store, dict(sweep)
        self.shard = self.sweep.pop("shard", None)
        self.allowed, self.operations, self.is_killed, self.has_ended = 0, 0, False, False
        self.result = None
        self._resume, self._paused = threading.Semaphore(0), threading.Semaphore(0)

    def run(self):
        try:
            self.result = update(self.sweep, self.store, shard=self.shard, client=Serial())
        except BaseException as error:
            self.result = error
        self.has_ended = True
        self._paused.release()

    def before_operation(self):
        if self.allowed < 1 and not self.is_killed:
            self._paused.release()
            self._resume.acquire()
        if self.is_killed:  # in its clean-up too, as after kill -9
            raise Killed
        self.allowed, self.operations = self.allowed - 1, self.operations + 1

    def proceed(self, operations=np.inf, *, kill=False):
        self.allowed, self.is_killed = operations, kill
        self._resume.release() if self.ident else self.start()
        assert self._paused.acquire(timeout=300)


def gated(function):
    def operation(*arguments, **options):
        if isinstance(command := threading.current_thread(), Command):
            command.before_operation()
        return function(*arguments, **options)

    return operation


def sweep(replicates, generations, M=(1, 2), **more):
    numbers = {"replicates": replicates, "generations": generations}
    return {"model": "counter", **numbers, "grid": {"M": list(M)}, **more}


SMALL, LONGER = sweep(2, 2), sweep(2, 6)
SCENARIOS = {
    # name: the sweep that the store holds, and the commands
    "the same new sweep": (None, [sweep(4, 5)] * 3),
    "other new sweeps": (None, [SMALL, sweep(4, 1, [2, 3]), LONGER]),
    "shards": (SMALL, [sweep(5, 2, shard=(0, 2)), sweep(5, 2), sweep(5, 2, shard=(1, 2))]),
    "the same longer runs": (SMALL, [sweep(3, 6)] * 3),
    "longer, then more": (SMALL, [LONGER, sweep(4, 6), sweep(5, 2)]),
    "longer, then more of the short": (SMALL, [LONGER, sweep(4, 2), sweep(1, 9, [1])]),
    "the same new chunks": (sweep(4, 5), [sweep(8, 9)] * 3),
    "new chunks, then another sweep": (sweep(4, 5), [sweep(8, 9), sweep(5, 5), sweep(8, 5, [3])]),
    "a new version": (sweep(4, 5), [sweep(4, 5), sweep(5, 6), sweep(4, 5)]),
    "a repair": (sweep(2, 5), [sweep(2, 5), sweep(3, 6), sweep(2, 5)]),
}


@dataclass
class Stage:
    """One scenario, which can be played many times, each in a store of its own."""

    name: str
    parent: str
    plays: int = 0
    initial: dict = field(default_factory=dict)
    undisturbed: dict | None = None

    def new_store(self):
        self.plays += 1
        store = f"{self.parent}/{self.plays}/s.zarr"
        split(store)[0].write(self.initial)
        return store

    @staticmethod
    def files(store):
        parent = split(store)[0]
        return parent.read_all(key for key in parent.keys() if "partial" not in key)  # noqa: SIM118

    def check_runs(self, store):
        """Return how many runs the store shows, each of which must be right."""
        if not Ledger.read(files_at(store)).entries:
            return 0
        damaged = epochal.verify(store)
        assert damaged == [] or (self.name == "a repair" and damaged == ["runs/end/c.0.0"])
        tree = xr.open_datatree(store, engine="epochal")
        runs = tree["runs"].to_dataset().drop_vars(["end"] if damaged else []).load()
        lengths, replicates = runs["generations"].values, runs["replicate"].values
        M, generations = runs["M"].values[:, None], runs["generation"].values
        heights = true_height(M[..., None], replicates[:, None], generations)
        expected = np.where(generations <= lengths[..., None], heights, np.nan)
        np.testing.assert_array_equal(runs["height"], expected)
        ends = true_height(M, replicates, lengths)
        for name, values in {"end": ends, "twice": 2 * ends}.items():
            if name in runs:
                np.testing.assert_array_equal(runs[name], values)
        if "sums" in tree.children:
            assert (
                tree["sums/total"].sum()
                == ends[lengths == np.fmax.reduce(lengths, 1)[:, None]].sum()
            )
        return np.isfinite(lengths).sum()

    def play(self, turns, count=2):
        """Give the commands their turns, as (command, operations, kill), then let all finish."""
        store, sweeps = self.new_store(), SCENARIOS[self.name][1][:count]
        commands = [Command(store, table) for table in sweeps]
        finished, most_runs = None, 0
        for number, operations, kill in [*turns, *((n, np.inf, False) for n in range(count))]:
            if (command := commands[number]).has_ended:
                continue
            command.proceed(operations, kill=kill)
            if isinstance(command.result, BaseException):
                if not isinstance(command.result, Killed | OvertakenError | MismatchError):
                    raise command.result
            elif command.has_ended and self.name != "a repair":
                assert command.result.repaired == []
            runs, ledger = self.check_runs(store), Ledger.read(files_at(store))
            if not ledger.begun:
                assert runs >= most_runs, "finished runs were lost"
            most_runs = max(most_runs, runs)
            if finished and finished[0] == len(ledger.entries):
                assert self.files(store) == finished[1], "a finished store was changed"
            elif getattr(command.result, "report", False):
                is_last = ledger.sweep.items() >= command.sweep.items() and not ledger.migration
                finished = (len(ledger.entries), self.files(store)) if is_last else None
        try:
            again = update(self._whole(sweeps[-1]), store, client=Serial())
        except MismatchError:  # another command has begun longer runs
            longest = max(table["generations"] for table in sweeps)
            again = update(
                self._whole(sweeps[-1]) | {"generations": longest}, store, client=Serial()
            )
        assert again.repaired == [] or self.name == "a repair"
        assert self.check_runs(store) >= most_runs
        assert epochal.verify(store) == []
        assert not [key for key in split(store)[0].keys() if "partial" in key]  # noqa: SIM118
        if all(self._whole(table) == self._whole(sweeps[0]) for table in sweeps):
            if self.undisturbed is None:
                update(self._whole(sweeps[0]), other := self.new_store(), client=Serial())
                self.undisturbed = self.files(other)
            assert self.files(store) == self.undisturbed
        return commands

    @staticmethod
    def _whole(table):
        return {key: value for key, value in table.items() if key != "shard"}

    def operations(self):
        """Return how many file operations the first command makes when it is alone."""
        (command := Command(self.new_store(), SCENARIOS[self.name][1][0])).proceed()
        return command.operations

    def overtake_at(self, pauses, *, kill=False):
        """Pause the first command before each of these operations, while the second runs."""
        for pause in pauses:
            self.play([(0, pause, False), (1, np.inf, False), (0, np.inf, kill)])

    def shuffle(self, seeds):
        """Three commands take turns of random lengths, and some are killed."""
        whole = self.operations()
        for seed in seeds:
            chance = random.Random(f"{self.name} {seed}")
            turns = [
                (chance.randrange(3), chance.randint(1, whole // chance.choice([1, 3, 20])), kill)
                for kill in (chance.random() < 0.1 for _ in range(chance.randint(3, 12)))
            ]
            self.play(turns, count=3)


@pytest.fixture(params=SCENARIOS)
def stage(request, counter, monkeypatch):
    """``stage(parent)`` sets each scenario up below a folder or an s3:// URL."""
    names = ("replace", "rename", "link", "unlink", "listdir", "walk")
    operations = {name: gated(getattr(os, name)) for name in names} | {"fsync": lambda _: None}
    monkeypatch.setattr(folder, "os", SimpleNamespace(**vars(os) | operations))
    monkeypatch.setattr(folder, "open", gated(open), raising=False)
    each = Bucket._each

    def one_by_one(bucket, verb, call, keys):
        if not isinstance(threading.current_thread(), Command):
            return each(bucket, verb, call, keys)
        return {key: each(bucket, verb, call, [key])[key] for key in keys}

    monkeypatch.setattr(Bucket, "_each", one_by_one)
    monkeypatch.setattr(Bucket, "_wait", gated(Bucket._wait))
    monkeypatch.setattr(counter, "__module__", "epochal.counter")  # as if it were built in

    def set_up(parent):
        made = Stage(request.param, f"{parent}/{list(SCENARIOS).index(request.param)}")
        if first := SCENARIOS[made.name][0]:
            update(first, store := made.new_store(), client=Serial())
            made.initial = made.files(store)
        if made.name == "a repair":
            made.initial["s.zarr/runs/end/c.0.0"] = b"damaged"
        if made.name == "a new version":
            trace, end = counter().run_variables()
            variables = trace, replace(end, version=2), Variable("runs", "twice", (), "twice that")
            monkeypatch.setattr(counter, "run_variables", lambda self: variables)
        return made

    return set_up

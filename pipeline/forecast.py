"""What running a sweep would take, found from a few short runs and without writing anything."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..sim.batch import Arrays
from .analysis.fold import Analyser, Row
from .analysis.rounds import joined, measure, stored_round
from .compiling import working_seconds
from .execution.executors import Threads
from .model import Point, Variable
from .model.question import Question, Round
from .model.variables import GENERATIONS, LAST_GENERATION
from .planning.admission import check_sweep, is_last_sweep, prepare_request
from .planning.migration import MigrationPlan
from .planning.plan import Plan, read_shard
from .planning.sizing import PROCESS_BYTES, REST_COMPRESSED, TRACES_COMPRESSED, Workload, check_view
from .planning.trials import at_every_point, trial
from .report.store_report import MAX_REPORTED_POINTS
from .store.arrays import Array
from .store.files import Location, files_at
from .store.layout import recorded_by
from .store.ledger import Ledger
from .store.tiles import Lengths, Picks
from .sweeps.sweep import Sweep, SweepSource, load_sweep

_MOST_POINTS = 1000
_LENGTHS_ADVISED = 3
_TRIAL_SECONDS, _TRIAL_RUNS, _ALL_TRIALS_SECONDS, _SLOWEST_START = 0.03, 200, 1.5, 1.0
_SUMMARISED_TOGETHER = 12
_FEWEST_VALUES = 256
"""Fewer say nothing of how well they compress."""

# What a command adds to the parts that a trial measures.
_REPORTED_POINT_SECONDS, _FILE_SECONDS, _SECONDS_PER_BYTE = 6e-3, 3e-4, 1e-8
_LONGEST_START_SECONDS, _LATER_IMPORTS = 3.0, 1.4
_ARRAY_BYTES, _FILE_BYTES = 2000, 100


class Range(NamedTuple):
    """A low and a high estimate. They differ where a stop rule decides the length of runs."""

    low: float
    high: float


@dataclass(frozen=True)
class Forecast:
    """The size of a sweep, and estimates of what is left to do."""

    points: int
    runs: int
    runs_left: int
    cpu_seconds: Range
    """Of the whole command, with its start, the analyses and the report."""
    stored_bytes: Range
    process_bytes: float
    bytes_per_thread: float
    tiles: int
    """No more threads than this have anything to do."""
    warnings: list[str]
    most: tuple[int, float] | None = None
    """With a question, the runs and CPU seconds that it cannot exceed. The rest is then a guess."""


class _Measured(NamedTuple):
    """What a trial says of one point. The defaults stand for a point too costly to try."""

    shortest: float
    longest: float
    slowness: float = 1
    traces_compressed: float = TRACES_COMPRESSED
    rest_compressed: float = REST_COMPRESSED
    constants_seconds: float = 0
    summary_seconds: float = 0


class _TrialRuns(NamedTuple):
    """The runs of a trial, as if several points had made them. Its traces repeat if need be."""

    values: Arrays
    finished: Lengths
    replicates: NDArray[np.int64]

    def read(self, variable: Variable, picks: Sequence[Picks]) -> NDArray[Any]:
        values = self.values[variable.name][None]
        for axis, some in enumerate(picks):
            values = values.take(some, axis, mode="wrap")
        return values


def _compression(arrays: list[NDArray[Any]], otherwise: float) -> float:
    """Return the share of their bytes that these arrays would take as chunks."""
    if sum(values.size for values in arrays) < _FEWEST_VALUES:
        return otherwise
    chunks = (Array("", (), v.shape, v.shape, v.dtype.name, {}).encode(v) for v in arrays)
    return sum(map(len, chunks)) / sum(values.nbytes for values in arrays)


def _measure(sweep: Sweep, analyser: Analyser, number: int) -> _Measured:
    """Compute a point's constants, make a trial of its runs and summarise it, timing each step."""
    model, point = sweep.model, sweep.points[number]
    shortest = longest = float(sweep.generations_at(point))
    if sweep.costs[number].seconds_to_start > _SLOWEST_START:
        return _Measured(0 if model.stops_early else shortest, longest)
    began, constants = working_seconds(), model.constants(point)
    constants_seconds = working_seconds() - began
    found = trial(sweep, point, constants, _TRIAL_SECONDS, min(sweep.replicates, _TRIAL_RUNS))
    if found.ended:
        doubt = 1 + 2 / math.sqrt(found.ended)
        shortest, longest = found.mean_length / doubt, found.mean_length * doubt
    elif model.stops_early:
        shortest = found.generations / found.runs

    stored = {v: found.values[v.name].astype(v.dtype) for v in model.run_variables()}
    samples = found.values[LAST_GENERATION.name] // sweep.record_every + 1
    traces = [a[np.arange(a.shape[1]) < samples[:, None]] for v, a in stored.items() if v.is_trace]
    rest = [values for variable, values in stored.items() if not variable.is_trace]
    shares = _compression(traces, TRACES_COMPRESSED), _compression(rest, REST_COMPRESSED)

    # A command summarises neighbours of one kind together, which is cheaper.
    neighbours = sweep.points[number:][:_SUMMARISED_TOGETHER]
    each = [model.summary(other, sweep.record_every) for other in neighbours]
    points = [p for p, its in zip(neighbours, each, strict=True) if its.kind == each[0].kind]
    finished = np.tile(found.values[GENERATIONS.name], (len(points), 1))
    runs, began = _TrialRuns(found.values, finished, np.arange(found.runs)), working_seconds()
    list(analyser.summarise(Row(range(len(points)), points, [], [runs])))
    seconds = (working_seconds() - began) / len(points)
    return _Measured(shortest, longest, found.slowness, *shares, constants_seconds, seconds)


def _warnings(sweep: Sweep) -> list[str]:
    """Return the model's advice, from the shortest runs on if their lengths differ."""
    by_length: dict[int, list[Point]] = {}
    for point in sweep.points:
        by_length.setdefault(sweep.generations_at(point), []).append(point)
    shortest = sorted(by_length)[:_LENGTHS_ADVISED]
    advice = (sweep.model.advice(by_length[length], length) for length in shortest)
    return list(dict.fromkeys(warning for warnings in advice for warning in warnings))


def _thinned(sweep: Sweep) -> Sweep:
    """Return the sweep with evenly spaced values of its longest axes, so that it has few points."""
    counts = {name: len(values) for name, values in sweep.grid.items()}
    while math.prod(counts.values()) > _MOST_POINTS:
        longest = max(counts, key=counts.__getitem__)
        counts[longest] = counts[longest] * 3 // 4
    grid = {
        name: [values[i] for i in np.linspace(0, len(values) - 1, counts[name]).round().astype(int)]
        for name, values in sweep.grid.items()
    }
    return replace(sweep, grid=grid)


def _totals(workload: Workload, slowness: Any, lengths: Any) -> tuple[float, float]:
    """Return the CPU seconds and the bytes of all runs, if they have these lengths."""
    sweep, model = workload.sweep, workload.sweep.model
    workload = replace(workload, generations=np.minimum(lengths, sweep.lengths))
    per_generation, to_start, *_ = np.array(sweep.costs).T
    each = slowness * (to_start + per_generation * workload.generations)
    each += _SECONDS_PER_BYTE * np.add(*workload.bytes_of_a_run(sweep.record_every))
    files, arrays = (
        workload.files(workload.chunks()),
        model.run_variables() + model.summary_variables(),
    )
    seconds = workload.scale * np.sum(each * sweep.counts) + _FILE_SECONDS * files
    stored = workload.stored_bytes(sweep.record_every, copies_of_summaries=1)
    return float(seconds), stored + _FILE_BYTES * files + _ARRAY_BYTES * len(arrays)


def _rounds(sweep: Sweep, question: Question, ledger: Ledger) -> tuple[Round, Round]:
    """Return the runs that a question will likely end with, and the most, unless it is answered."""
    is_last = bool(ledger.requests) and is_last_sweep(ledger, sweep)
    reached = stored_round(ledger, sweep, is_last=is_last)
    if reached:
        so_far = sweep.round(reached)
        if not Plan(prepare_request(ledger.files, so_far).ledger, so_far).remaining[0]:
            threads = Threads()
            more = question.plan(measure(ledger, sweep, question, threads, {}), threads.map).round
            if not more:
                return reached, []
            reached = joined(reached, more)
    likely, most = question.expected()
    return joined(reached, likely), joined(reached, most)


def forecast(
    source: SweepSource,
    store: Location,
    shard: tuple[int, int] | str | None = None,
    *,
    report: bool = True,
) -> Forecast:
    """Estimate the time, space and memory of running a sweep into a store.

    Of a large grid for a new store, only some points are checked and examined.
    """
    sweep, shard, files = load_sweep(source, check_points=False), read_shard(shard), files_at(store)
    cap, scale, all_runs = None, 1.0, sweep.runs
    if question := sweep.question():
        likely, most = _rounds(sweep, question, check_sweep(files, sweep))
        if most:
            largest = replace(sweep, asked=most)
            each = Workload.of(largest, with_trials=False).seconds
            cap = largest.runs, float(each @ largest.counts)
        sweep = sweep.round(likely)
        all_runs = sweep.runs
    elif not Ledger.read(files).requests:
        sweep = _thinned(sweep)
        scale = all_runs / sweep.runs
    proposal = prepare_request(files, sweep)
    ledger, warnings = proposal.ledger, [] if question else _warnings(sweep)
    whole = replace(Workload.of(sweep, with_trials=False), scale=scale)
    if scale > 1:
        check_view(sweep, whole.sizes, whole.points, whole.points)
        whole.check_space(files)
        warnings.append(f"Only {len(sweep.points):,} of the grid points were checked.")
    runs, seconds = Plan(ledger, sweep, shard).remaining
    if proposal.migrates and (plan := MigrationPlan(ledger, sweep, before=proposal.stored)).replays:
        warnings.append(
            f"{plan.remaining[0]:,} stored runs are replayed, to bring them up to date."
        )
        runs, seconds = runs + plan.remaining[0], seconds + plan.remaining[1]
    left = seconds / np.sum(whole.seconds * sweep.counts)

    schema = replace(ledger.schema, variables=recorded_by(sweep.model))
    at_point = partial(_measure, sweep, Analyser.of(sweep.model, ledger.sweep, schema))
    at_point(-1)  # so that the trials which count need not load any code
    # This process has started as a run would, unless it had done other work before.
    start = _LATER_IMPORTS * min(working_seconds(), _LONGEST_START_SECONDS)
    measured: Any = _Measured(*at_every_point(sweep, at_point, _ALL_TRIALS_SECONDS).T)
    typical = np.minimum(np.sqrt(measured.shortest * measured.longest), whole.generations)
    compression = measured.traces_compressed, measured.rest_compressed
    workload = replace(whole, generations=typical, compression=compression)
    least, smallest = _totals(workload, measured.slowness, measured.shortest)
    longest, most_bytes = _totals(workload, measured.slowness, measured.longest)
    points = max(whole.points, len(ledger.points))
    new = scale * len(proposal.request.new_points) if proposal.request else 0
    fixed = start + new * measured.constants_seconds.mean()
    if not shard and (runs or proposal.request):
        fixed += points * measured.summary_seconds.mean()
        fixed += report * min(points, MAX_REPORTED_POINTS) * _REPORTED_POINT_SECONDS
    chunks = workload.chunks() if scale > 1 else ledger.layout.chunks
    return Forecast(
        points=whole.points,
        runs=all_runs,
        runs_left=round(runs * scale),
        cpu_seconds=Range(fixed + left * least, fixed + left * longest),
        stored_bytes=Range(smallest, most_bytes),
        process_bytes=PROCESS_BYTES + (0 if shard else workload.summary_bytes(points)),
        bytes_per_thread=workload.thread_bytes(chunks),
        tiles=workload.tiles(chunks),
        warnings=warnings,
        most=cap and (cap[0], fixed + max(cap[1], left * longest)),
    )

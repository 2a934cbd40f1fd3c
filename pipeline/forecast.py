"""What running a sweep would take, found from a few short runs and without writing anything."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..sim.batch import Arrays
from .analysis.fold import Fold
from .analysis.rounds import joined, measure, stored_round
from .analysis.tables import stored_dtype
from .compiling import working_seconds
from .execution.executors import Threads
from .model import Point
from .planning.admission import check_sweep, is_last_sweep, prepare_request
from .planning.migration import as_spans
from .planning.plan import Plan, read_shard
from .planning.sizing import PROCESS_BYTES, Workload, check_view, run_bytes
from .planning.trials import check_space, nearest, points_to_try, try_point
from .question import Question, Round
from .report.store_report import MAX_REPORTED_POINTS
from .simulation.runs import RunGroup
from .store.arrays import Array
from .store.files import Location, files_at
from .store.layout import GENERATIONS, LAST_GENERATION
from .store.ledger import Ledger
from .sweeps.sweep import Sweep, SweepSource, load_sweep

_MOST_POINTS = 1000
_LENGTHS_ADVISED = 3
_TRIAL_SECONDS, _ALL_TRIALS_SECONDS = 0.04, 1.5
_COMPANY_SECONDS, _MOST_COMPANY = 0.08, 24
_FEWEST_SAMPLES = 64
"""Fewer say nothing of how well traces compress."""

# What the pipeline adds to the parts that are measured.
_POINT_SECONDS, _REPORTED_POINT_SECONDS, _FILE_SECONDS = 1e-3, 6e-3, 3e-4
_LONGEST_START_SECONDS, _LATER_IMPORTS = 3.0, 1.4
_SECONDS_PER_BYTE, _SECONDS_PER_SUMMARISED_BYTE = 4e-9, 1e-8
_ARRAY_BYTES, _POINT_BYTES, _FILE_BYTES = 2000, 300, 100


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
    """What a trial says of one point."""

    shortest: float
    longest: float
    slowness: float
    """This machine's time over the model's estimate."""
    sample_bytes: float
    run_bytes: float
    constants_seconds: float
    summary_seconds: float
    summary_bytes: float


def _compressed(arrays: Iterable[NDArray[Any]]) -> int:
    """Return the bytes that these arrays would take as chunks."""
    flat = (np.ravel(values) for values in arrays)
    return sum(len(Array("", ("",), v.shape, v.shape, v.dtype.name, {}).encode(v)) for v in flat)


def _measure(sweep: Sweep, point: Point, row: list[Point]) -> _Measured:
    """Do at one point a little of all that a command does, and time it.

    The points of its ``row`` of tiles share files and summaries with it, which makes both cheaper.
    """
    model, every, limit = sweep.model, sweep.record_every, sweep.generations_at(point)
    cost, began = model.cost(point), working_seconds()
    constants = model.constants(point)
    constants_seconds = working_seconds() - began
    trial = try_point(sweep, point, constants, _TRIAL_SECONDS, every)
    lengths = trial.lengths(limit, stops_early=model.stops_early)
    sample_bytes = run_bytes(model, model.sizes(point), traces=True) / 2
    if not trial.runs:
        return _Measured(*lengths, 1, sample_bytes, 0, constants_seconds, 0, 0)
    estimate = trial.runs * cost.seconds_to_start + trial.generations * cost.seconds_per_generation
    batches = [trial.values]
    seconds, summary_bytes = _summarised(sweep, [point], batches, lengths[1])

    own, sizes = model.summary(point, every), model.sizes(point)
    others = (other for other in row if other is not point and model.sizes(other) == sizes)
    alike = (other for other in others if model.summary(other, every).kind == own.kind)
    affordable = int(_COMPANY_SECONDS / (trial.seconds + seconds / 4 + 1e-3))
    if company := list(islice(alike, min(affordable, _MOST_COMPANY))):
        runs, length = len(trial.values[GENERATIONS.name]), trial.values[GENERATIONS.name][0]
        for other in company:
            group = RunGroup(model, other, constants, sweep.seed, np.arange(runs), length, every)
            batches.append(group.advance(length + 1) | group.results())
        seconds, summary_bytes = _summarised(sweep, [point, *company], batches, lengths[1])

    values = {v: np.array([b[v.name] for b in batches], v.dtype) for v in model.run_variables()}
    recorded = np.array([batch[LAST_GENERATION.name] for batch in batches]) // every + 1
    if recorded.sum() >= _FEWEST_SAMPLES:
        traces = (part[:, :, : recorded.max()] for v, part in values.items() if v.is_trace)
        sample_bytes = _compressed(traces) / recorded.sum()
    rest = _compressed(part for v, part in values.items() if not v.is_trace) / recorded.size
    slowness = (trial.seconds + 1e-3) / (estimate + 1e-3)
    return _Measured(
        *lengths, slowness, sample_bytes, rest, constants_seconds, seconds, summary_bytes
    )


def _summarised(
    sweep: Sweep, points: list[Point], batches: list[Arrays], length: float
) -> tuple[float, float]:
    """Return the seconds and the bytes for each of these points' summaries, of runs this long."""
    model, every = sweep.model, sweep.record_every
    last = max(int(batch[LAST_GENERATION.name].max()) for batch in batches)
    kept, fold = model.summarised_samples(last // every + 1), Fold(model, points, every)
    fold.add(fold.of_whole_runs(batches, kept))
    began = working_seconds()
    summary = fold.result().values
    seconds, share = working_seconds() - began, 1 / len(points)
    if any(variable.is_trace for variable in fold.variables):
        share *= max(len(model.summarised_samples(int(length) // every + 1)) / len(kept), 1)
    kinds = {v.path: stored_dtype(v) for v in model.summary_variables()}
    size = _compressed(values.astype(kinds[path]) for path, values in summary.items())
    return seconds * share, size * share


def _measure_all(workload: Workload) -> Any:
    """Return a `_Measured` of arrays over the points. Each is like the nearest that was tried."""
    sweep, found = workload.sweep, {}
    deadline, together = math.inf, workload.chunks()["point"]
    for number in points_to_try(workload):
        if working_seconds() < deadline:
            row = sweep.points[number - number % together :][:together]
            found[number] = _measure(sweep, sweep.points[number], row)
            deadline = min(deadline, working_seconds() + _ALL_TRIALS_SECONDS)
    first, *rest = found.values()
    if rest:  # the first has also paid for imports
        usual = float(np.median([each.summary_seconds for each in rest]))
        first = first._replace(summary_seconds=min(first.summary_seconds, 2 * usual))
    return _Measured(*np.array([first, *rest])[nearest(sweep, list(found))].T)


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


def _totals(workload: Workload, measured: Any, lengths: Any, left: float) -> tuple[float, float]:
    """Return the CPU seconds of a share of the runs, and the bytes of all, at these lengths."""
    sweep, model = workload.sweep, workload.sweep.model
    lengths = np.minimum(lengths, sweep.lengths)
    samples, runs = lengths // sweep.record_every + 1, np.multiply(sweep.counts, workload.scale)
    per_generation, to_start, *_ = np.array(sweep.costs).T
    sample, rest = (run_bytes(model, workload.sizes, traces=traces) for traces in (True, False))
    each = measured.slowness * (to_start + per_generation * lengths)
    each += _SECONDS_PER_BYTE * samples * sample + _SECONDS_PER_SUMMARISED_BYTE * rest
    if any("generation" in variable.dims for variable in model.summary_variables()):
        summarised = len(model.summarised_samples(int(samples.mean())))
        each += _SECONDS_PER_SUMMARISED_BYTE * summarised * sample
    files = replace(workload, generations=lengths).files(workload.chunks())
    seconds = left * (np.sum(runs * each) + _FILE_SECONDS * files)
    stored = np.sum(runs * (samples * measured.sample_bytes + measured.run_bytes))
    stored += workload.scale * np.sum(measured.summary_bytes + _POINT_BYTES) + _FILE_BYTES * files
    arrays = len(model.run_variables()) + len(model.summary_variables())
    return float(seconds), float(stored + _ARRAY_BYTES * arrays)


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
        check_space(whole, files)
        warnings.append(f"Only {len(sweep.points):,} of the grid points were checked.")
    runs, seconds = Plan(ledger, sweep, shard).remaining
    if proposal.replays:
        stored = as_spans(proposal.stored, proposal.stored.owed)
        replayed = sum(end - first for _, first, end, _ in stored)
        warnings.append(f"{replayed:,} stored runs are replayed, to record what analyses now need.")
        runs += replayed
        for point, first, end, length in stored:
            rate = sweep.model.cost(ledger.points[point]).seconds_per_generation
            seconds += (end - first) * length * rate
    left = seconds / np.sum(whole.seconds * sweep.counts)

    # This process has started as a run would, unless it had done other work before.
    start = _LATER_IMPORTS * min(working_seconds(), _LONGEST_START_SECONDS)
    measured = _measure_all(whole)
    typical = np.minimum(np.sqrt(measured.shortest * measured.longest), whole.generations)
    workload = replace(whole, generations=typical)
    (least, smallest), (longest, most_bytes) = (
        _totals(workload, measured, lengths, left)
        for lengths in (measured.shortest, measured.longest)
    )
    points = max(whole.points, len(ledger.points))
    new = scale * len(proposal.request.new_points) if proposal.request else 0
    fixed = start + new * measured.constants_seconds.mean()
    if not shard and (runs or proposal.request):
        fixed += points * (measured.summary_seconds.mean() + _POINT_SECONDS)
        fixed += report * min(points, MAX_REPORTED_POINTS) * _REPORTED_POINT_SECONDS
    chunks = workload.chunks() if scale > 1 else ledger.layout.chunks
    return Forecast(
        points=whole.points,
        runs=all_runs,
        runs_left=round(runs * scale),
        cpu_seconds=Range(fixed + least, fixed + longest),
        stored_bytes=Range(smallest, most_bytes),
        process_bytes=PROCESS_BYTES + (0 if shard else workload.summary_bytes(points)),
        bytes_per_thread=workload.thread_bytes(chunks),
        tiles=workload.tiles(chunks),
        warnings=warnings,
        most=cap and (cap[0], fixed + max(cap[1], longest)),
    )

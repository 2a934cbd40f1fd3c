"""Bring a store, its summaries and its report up to date with a sweep."""

import sys
from dataclasses import dataclass, field, replace
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING, Any

from ..errors import DamageError, InputError
from .analysis.rounds import joined, measure, stored_round
from .execution.executors import (
    Executor,
    Threads,
    available_threads,
    chosen_place,
    executor,
    using_threads,
)
from .execution.progress import progress
from .model.question import NextRound, Question
from .model.sources import is_built_in
from .planning.admission import (
    Proposal,
    check_sweep,
    commit_request,
    is_last_sweep,
    prepare_request,
)
from .planning.migration import MigrationPlan, superseded_files
from .planning.plan import Plan, read_shard
from .planning.sizing import Workload
from .planning.trials import trial
from .report.store_report import check_replaceable, report_location, write_report
from .simulation.same_code import check_stored_runs, worker_check
from .simulation.tasks import Progress, simulate_tiles
from .store import summaries
from .store.arrays import METADATA
from .store.fence import OvertakenError
from .store.files import PARTIAL, Location, files_at
from .store.ledger import Ledger
from .store.metadata import ZarrMetadata
from .store.request import FOLDER
from .sweeps.sweep import Sweep, SweepSource, load_sweep

if TYPE_CHECKING:
    from .analysis.summarise import Groups

_SUMMARY_BYTES_IN_MEMORY = 2**23


@dataclass
class Changes:
    """What a command did to a store."""

    runs: int = 0
    replayed: int = 0
    repaired: list[str] = field(default_factory=list)
    summaries: bool = False
    report: bool = False
    question: Question | None = None
    next_round: NextRound | None = None
    """How far the question is answered, if the sweep states one."""


def update(
    sweep: SweepSource,
    store: Location,
    *,
    shard: tuple[int, int] | str | None = None,
    report: bool = True,
    show_progress: bool = False,
    **where: Any,
) -> Changes:
    """Do as `epochal.run` does, but return what was done. ``where`` is for `executor`."""
    sweep, files, changes = load_sweep(sweep), files_at(store), Changes()
    shard = read_shard(shard)
    if report and not shard:
        check_replaceable(report_location(store))
    question = changes.question = sweep.question()
    with using_threads(where.get("threads")):  # before any cluster starts
        proposal = prepare_request(files, sweep) if question is None else None
        stored = check_sweep(files, sweep) if proposal is None else proposal.stored
        if question and stored.requests:  # refuse one about an analysis that the store goes without
            replace(sweep, model=stored.schema.applied_to(sweep.model)).question()
        check_stored_runs(stored, sweep)
        threads = _threads_here(where)
    if show_progress and not stored.requests:  # later, a change would cost the runs so far
        likely = sweep if question is None else sweep.round(question.expected()[0])
        for advice in sweep.model.advice(likely.points, sweep.generations, quick=True):
            print(advice, file=sys.stderr)
    folder = files.local_folder(FOLDER)  # since the system's temporary folder may be in memory
    with SpooledTemporaryFile(_SUMMARY_BYTES_IN_MEMORY, suffix=PARTIAL, dir=folder) as file:
        with executor(**where) as workers:
            command = _Command(workers, threads, shard, show_progress, changes)
            if question is not None:
                plan = command.answer(question, sweep, stored)
            elif proposal is not None:
                plan = command.fulfil(proposal)
            if shard:
                return changes
            ledger = plan.ledger.reread()
            # Every run is finished, so a command of the same sweep has nothing left to withdraw.
            ledger.fence.discard_staged()
            groups = _summarise(ledger, sweep, workers, file)
            metadata = ZarrMetadata(ledger)
            if groups is None:
                ledger.fence.update({METADATA: summaries.listed(ledger).root(metadata)})
            else:
                changes.summaries = summaries.write(metadata, groups)
        ledger.fence.delete(superseded_files(ledger))
        if report:
            changes.report = write_report(ledger, report_location(store), groups, ledger.fence)
    return changes


def _threads_here(where: dict[str, Any]) -> int:
    """Return how many threads will simulate on this machine, as far as that is known."""
    if (place := chosen_place(**where)) == "workers":
        return int(where["workers"]) * int(where.get("threads") or 1)
    return 0 if place else available_threads()


def _show_unfinished(plan: Plan) -> None:
    """Bring the metadata up to date, and withdraw the summaries if runs are about to be added."""
    metadata, files = ZarrMetadata(plan.ledger), plan.ledger.files
    metadata.write()
    if plan.remaining[0]:
        first = next(a.result.record for a in plan.assignments() if not a.is_only_a_check)
        # Once that tile is recorded, another command has done this, and may have gone further.
        summaries.withdraw(metadata, lambda: files.read(first.key) is None)


@dataclass
class _Command:
    """The simulations of one call of `update`."""

    workers: Executor
    threads_here: int
    shard: tuple[int, int] | None
    show_progress: bool
    changes: Changes
    label: str = ""

    def fulfil(self, proposal: Proposal) -> Plan:
        """Enter a request, and make its runs."""
        sweep = proposal.sweep
        try:
            workload = Workload.of(sweep, with_trials=False)
            workload.check_threads_fit(proposal.ledger.layout.chunks, self.threads_here)
        except InputError:
            if Plan(proposal.ledger, sweep, self.shard).remaining[0]:
                raise
        plan = Plan(commit_request(proposal, partial(self._migrate, sweep)), sweep, self.shard)
        _show_unfinished(plan)
        self.changes.runs += self._simulate(plan)
        return plan

    def answer(self, question: Question, sweep: Sweep, stored: Ledger) -> Plan:
        """Run rounds until the question wants no more. A shard does its part of one round."""
        is_last = bool(stored.requests) and is_last_sweep(stored, sweep)
        asked = stored_round(stored, sweep, is_last=is_last)
        if not asked:
            _compile(sweep.round(question.expected()[0]))
            asked = question.plan([], self.workers.map).round
        known: dict[str, Any] = {}
        while True:
            try:
                plan = self.fulfil(prepare_request(stored.files, sweep.round(asked)))
                if self.shard and Plan(plan.ledger, sweep).remaining[0]:
                    return plan
                ledger = plan.ledger.reread()
                measured = measure(ledger, sweep, question, self.workers, known)
            except (OvertakenError, DamageError):
                now = Ledger.read(stored.files)
                if len(now.entries) == len(stored.entries) or not is_last_sweep(now, sweep):
                    raise
                stored = now  # the same command, which is a round ahead
                continue
            next_round = self.changes.next_round = question.plan(measured, self.workers.map)
            if not next_round.round:
                return plan
            asked = joined(stored_round(ledger, sweep, is_last=True), next_round.round)
            self.label = f"{next_round.sentence()}; "

    def _migrate(self, sweep: Sweep, before: Ledger, after: Ledger) -> None:
        plan = MigrationPlan(after, sweep, self.shard, before=before)
        if plan.replays:
            print(
                f"Bringing {after.files.location} up to date: its {plan.remaining[0]:,} runs are "
                "replayed to record what the analyses now need. Their traces stay as they are.",
                file=sys.stderr,
            )
        self.changes.replayed += self._simulate(plan)

    def _simulate(self, plan: Plan) -> int:
        """Carry out a plan, and return how many runs that made."""
        workers, (runs, seconds), made = self.workers, plan.remaining, list[int]()
        if runs:
            _compile(plan.sweep)
        workers.on_every_worker(plan.fence.check)
        if runs and not isinstance(workers, Threads) and plan.sweep.sources():
            workers.on_every_worker(worker_check(plan.ledger, plan.sweep))
        with progress(runs, seconds, show=self.show_progress, label=self.label) as advance:

            def done(result: Progress) -> None:
                made.append(result.runs)
                self.changes.repaired += result.repaired
                advance(result.runs, result.seconds)

            simulate = partial(simulate_tiles, plan.fence, plan.sweep.model)
            workers.each(simulate, plan.tasks(lambda: workers.threads), done)
        return sum(made)


def _compile(sweep: Sweep) -> None:
    """Compile the kernels here: once for all workers, and where Ctrl-C can reach it."""
    costs = zip(sweep.costs, sweep.points, strict=True)
    largest_first = sorted(costs, key=lambda pair: -pair[0].bytes)
    for point in {cost.kernel: point for cost, point in largest_first}.values():
        trial(sweep, point, sweep.model.constants(point), 0, 1)


def _summarise(ledger: Ledger, sweep: Sweep, workers: Executor, file: IO[bytes]) -> "Groups | None":
    """Compute the summaries, unless the stored ones are certain to be the same."""
    if is_built_in(sweep.model) and summaries.up_to_date(ledger):
        return None
    from .analysis.summarise import summarise

    try:
        return summarise(ledger, sweep.model, workers, file)
    except DamageError:
        ledger.fence.check()  # a later sweep is the likelier cause
        raise

"""The epoch rule and its sums in plain Python: slow, obvious, and meant for checking.

It shares no code with `sim`. A *census* lists how many strings are in each class, lowest first.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from statistics import fmean, pvariance

Census = Sequence[int]


def best_class(counts: Census) -> int:
    """Return the highest class that holds a string."""
    return max(n for n, count in enumerate(counts) if count)


def total_fitness(counts: Census, fitness: Sequence[float] | None = None) -> float:
    """Return the sum of all strings' fitness. By default, class n has the fitness n."""
    return sum((n if fitness is None else fitness[n]) * count for n, count in enumerate(counts))


@dataclass
class Visit:
    """A stay in one epoch. The generation ``end`` is the next visit's first, or the run's last."""

    epoch: int
    start: int
    end: int = -1
    outcome: str = "censored"
    """Or "innovation", "loss", "stopped"."""
    generations: list[int] = field(default_factory=list)


def visits(
    history: Sequence[Census], quorum: Sequence[int], stop: Collection[str] = ()
) -> list[Visit]:
    """Cut a run into visits, up to where a rule of ``stop`` ends it."""
    found: list[Visit] = []
    for generation, counts in enumerate(history):
        established = max(n for n in range(len(counts)) if sum(counts[n:]) >= quorum[n])
        events = set()
        if found and established > found[-1].epoch:
            events = {"innovation"}
        elif found and best_class(counts) < found[-1].epoch:
            events = {"loss"}
        if events:
            found[-1].end, (found[-1].outcome,) = generation, events
        if events or not found:
            found.append(Visit(established, generation))
        visit = found[-1]
        visit.end = generation
        visit.generations.append(generation)
        if visit.epoch == len(counts) - 1:
            events.add("optimum")
        if events.intersection(stop):
            visit.outcome = "stopped"
            break
    return found


def settled_generations(
    history: Sequence[Census], visit: Visit, wanted: int, from_above: bool
) -> list[int]:
    """Return the generations of a visit from the one in which it settles."""
    gaps: list[int] = []
    for i, generation in enumerate(visit.generations):
        count = sum(history[generation][visit.epoch :])
        gaps.append(count - wanted if from_above else wanted - count)
        stalled = i - gaps.index(min(gaps)) >= 100 and count >= wanted / 2
        moves_on = wanted > 10**5 and gaps.index(min(gaps)) == i
        if (gaps[-1] <= 0 and not moves_on) or stalled:
            return visit.generations[i:]
    return []


@dataclass
class EpochSums:
    """What one run says of one epoch."""

    first_visit: Visit | None = None
    exposure: int = 0
    drops: list[int] = field(default_factory=list)
    """How many epochs each loss fell."""
    steady_exposure: int = 0
    steady_losses: int = 0
    recoveries: list[int] = field(default_factory=list)
    """Generations from a steady loss until this epoch or a higher one was entered."""
    unrecovered: int = 0
    """Generations from the steady loss that had no recovery until the end of the run."""
    levels: list[float] = field(default_factory=list)
    """Mean fitness in each steady generation whose best class is the epoch's."""
    climbs: list[int] = field(default_factory=list)
    """Generations from the founder of the next epoch until that one reached its full count."""

    @property
    def level(self) -> float:
        """Return the mean of `levels`."""
        return fmean(self.levels) if self.levels else float("nan")

    @property
    def variance(self) -> float:
        """Return the variance of `levels`."""
        return pvariance(self.levels) if self.levels else float("nan")


def epoch_sums(
    history: Sequence[Census],
    stays: Sequence[Visit],
    settled: Sequence[int],
    *,
    from_above: bool = False,
    fitness: Sequence[float] | None = None,
) -> list[EpochSums]:
    """Return the sums of every epoch, from a run and its `visits`.

    ``from_above`` says that the run started from copies of one string.
    """
    sums, highest = [EpochSums() for _ in history[0]], -1
    for i, visit in enumerate(stays):
        own, later, wanted = sums[visit.epoch], stays[i + 1 :], settled[visit.epoch]
        settled_part = settled_generations(history, visit, wanted, from_above and i == 0)
        if visit.epoch > highest:
            own.first_visit, highest = visit, visit.epoch
        own.exposure += visit.end - visit.start
        if visit.outcome == "loss":
            own.drops.append(visit.epoch - later[0].epoch)
        unchallenged = [t for t in settled_part if best_class(history[t]) == visit.epoch]
        if unchallenged and later and later[0].epoch == visit.epoch + 1:
            n, following = later[0].epoch, later[0].generations
            climbed = [t for t in following if sum(history[t][n:]) >= settled[n]]
            own.climbs += [t - (unchallenged[-1] + 1) for t in climbed[:1]]
        if not settled_part or visit.epoch < highest:
            continue
        own.steady_exposure += visit.end - settled_part[0]
        own.levels += [total_fitness(history[t], fitness) / sum(history[t]) for t in unchallenged]
        if visit.outcome == "loss":
            own.steady_losses += 1
            if returns := [stay.start for stay in later if stay.epoch >= visit.epoch]:
                own.recoveries.append(returns[0] - visit.end)
            else:
                own.unrecovered = stays[-1].end - visit.end
    return sums

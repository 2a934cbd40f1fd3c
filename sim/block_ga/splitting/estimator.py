"""The rate at which the bit-level GA loses a steady epoch, however rarely it does.

The process measured is an endless series of visits that each start afresh (see `visits`). The time
to loss is its steady exposure over its steady losses.

An ensemble of weighted populations stands for that series (Huber and Kim's weighted ensemble, a
form of multilevel splitting). After each generation, those close to a loss are cloned and share
their weight, while safe ones are thinned and gain weight. The weight that is lost per generation
is an unbiased estimate of the chance of a loss. Weight that leaves the epoch starts a new visit.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...jit import inline, kernel, subroutine
from ...random.streams import seed, uniform
from ...simd.memory import Pointer, offset, pointer, pointers
from .. import genome, population
from ..breeding import adopt, check_scores, prepare
from ..landscapes import ROYAL_ROAD
from ..population import Population, stream_of
from ..setting import Setting
from ..simulator import BitStrings
from . import progress, resampling, tilting, visits
from .resampling import LEVELS, Resampler
from .tilting import Tilt
from .visits import Visits

SUPPORTS = (
    *("start_epoch", "landscape", "fitness", "selection", "pressure", "parents", "q_back"),
    *("crossover", "operator"),
)
"""The `Setting.options` with which a time to loss can be estimated."""
MAX_ENSEMBLE_WORDS = 2**22
"""Bounds the memory of a repeat, and the time that one of its generations takes."""

_LAST_TILTED_EPOCH = 4
_LIGHTEST = 1e-290
_SLICE_SECONDS = 0.02
_MEMBERS_PER_NEWCOMER = 4
"""A new visit starts with this many times the mean weight of a member."""
_STATE = np.dtype([("side", "i8"), ("size", "i8"), ("departed", "f8")])


class Effort(NamedTuple):
    """The size of one repeat: ``members`` populations, for ``warm_up`` + ``generations``.

    With one member, the visits are simulated directly and need no warm-up.
    """

    members: int
    warm_up: int
    generations: int
    overhead: float = 1.0
    """The generations that a series of visits takes for each steady one."""

    @property
    def spacing(self) -> int:
        """The steady generations between the moments of one series that become the members."""
        return max(self.warm_up // 4, 1)

    def most_steps(self, setting: Setting) -> int:
        """Return a bound on the generations that a repeat breeds, over all of its populations."""
        if self.members == 1:
            return 2 * self.generations
        length = self.warm_up + self.generations
        bred = branches(setting) * resampling.capacity(self.members) * length
        first = 2 * self.members * self.spacing * self.overhead
        later = length * self.members / _MEMBERS_PER_NEWCOMER * (self.overhead - 1)
        return bred + math.ceil(3 * (first + later)) + 1000


class Sums(NamedTuple):
    """What one repeat saw after its warm-up. ``work`` is all of its individual-generations."""

    exposure: float
    losses: float
    work: float


class _Ensemble(NamedTuple):
    visits: Visits
    exact_rate: bool
    portion: float
    """The weight with which a new visit starts."""
    state: Any
    genomes: Any
    """Over (side, member, word): parents on one side, children on the other."""
    weights: Any
    resampler: Resampler
    future_weight: Any
    unaligned: Any
    block_counts: Any
    tilted: bool
    tilt: Tilt
    children: Any


def response_time(setting: Setting) -> float:
    """Return 1/s, where the top class has 1/(1 - s) times the children of the class below it.

    It is n in epoch n of the Royal Road GA. Other rules than the proportional go by their pressure.
    """
    if setting.selection == "proportional":
        lower, top = setting.class_fitness[setting.first_epoch - 1 :][:2]
        advantage = top - lower
    else:
        top = setting.strength
        top = setting.M / top if setting.selection == "truncation" else top
        advantage = top - 1
    return float(min(top / advantage if advantage else math.inf, max(setting.M, 2)))


def warm_up(setting: Setting) -> int:
    """Return the generations that the ensemble needs to reach a loss: three times the path there.

    That path takes about log(M) / s under selection s, or M under drift alone.
    """
    return 40 + round(3 * min(response_time(setting) * math.log(setting.M), setting.M))


def has_exact_rate(setting: Setting) -> bool:
    """Return whether the epoch is lost in one jump whose chance is known, as epoch 1 can be."""
    crosses = setting.crossover and setting.L > 1
    return setting.is_plain and setting.first_epoch == 1 and not crosses


def is_tilted(setting: Setting) -> bool:
    """Return whether `tilting` looks for the few large jumps in which low epochs are lost."""
    is_low = 2 <= setting.first_epoch <= _LAST_TILTED_EPOCH
    return setting.is_plain and is_low and not setting.crossover


def branches(setting: Setting) -> int:
    """Return how many next generations are bred from each clone."""
    return 2 if is_tilted(setting) else 1


@subroutine
def _load(strings: Population, genomes: Pointer) -> None:
    blank = population.blank_genomes(strings)
    for i in range(strings.params.M * strings.params.layout.words):
        blank[i] = genomes[i]
    adopt(strings, strings.tables.options)


@subroutine
def _save(strings: Population, genomes: Pointer) -> None:
    layout = strings.params.layout
    for i in range(strings.params.M):
        genome.copy(layout, population.genome_of(strings, i), offset(genomes, i * layout.words))


@inline
def _level(share: float) -> int:
    """Bin a share on the scale on which drift is the same everywhere."""
    return int(math.asin(math.sqrt(share)) * (2 / math.pi) * (LEVELS - 1))


@subroutine
def _admit(strings: Population, ensemble: _Ensemble, weight: float) -> None:
    state, levels, epoch = ensemble.state[0], ensemble.resampler.levels, ensemble.visits.epoch
    if weight < _LIGHTEST:
        return
    genomes = pointer(ensemble.genomes[state.side, state.size])
    _save(strings, genomes)
    ensemble.weights[state.side, state.size] = weight
    levels[0, state.size] = _level(progress.top_share(strings, epoch, ensemble.future_weight))
    if len(levels) > 1:
        scarcest = progress.scarcest_block(strings, genomes, epoch, ensemble.block_counts)
        levels[1, state.size] = _level(scarcest)
    state.size += 1


@subroutine
def _place(strings: Population, ensemble: _Ensemble, epoch: int, weight: float) -> None:
    """Keep a generation that was just bred in the ensemble, unless it has left the epoch."""
    if epoch == ensemble.visits.epoch:
        _admit(strings, ensemble, weight)
        return
    ensemble.state[0].departed += weight
    if epoch < ensemble.visits.epoch and not ensemble.exact_rate:
        ensemble.visits.state[0].losses += weight


@inline
def _breed_tilted(
    strings: Population, ensemble: _Ensemble, parents: Pointer, weight: float
) -> None:
    tilt, children = ensemble.tilt, pointer(ensemble.children)
    chance = tilting.weigh_parents(strings, tilt, parents)
    typical, tilted, share = tilting.draw_counts(stream_of(strings), tilt, strings.params.M, chance)
    for intact, part in ((typical, 1 - share), (tilted, share)):
        tilting.breed(strings, tilt, parents, intact, children)
        _load(strings, children)
        _place(strings, ensemble, visits.epoch_after(strings, ensemble.visits), weight * part)


@inline
def _start_visits(strings: Population, ensemble: _Ensemble) -> None:
    """Give the weight that has departed to new visits, in equal portions."""
    state, sums = ensemble.state[0], ensemble.visits.state[0]
    portion = ensemble.portion
    while state.departed >= portion and sums.steps < ensemble.visits.most_steps:
        if visits.start(strings, ensemble.visits):
            state.departed -= portion
            _admit(strings, ensemble, portion)


@inline
def _generation(strings: Population, ensemble: _Ensemble) -> None:
    state, sums = ensemble.state[0], ensemble.visits.state[0]
    parents, weights, size = ensemble.genomes[state.side], ensemble.weights[state.side], state.size
    resampling.resample(ensemble.resampler, stream_of(strings), pointer(weights), size)
    state.side, state.size = 1 - state.side, 0
    for member in range(size):
        clones, weight = ensemble.resampler.clones[member], weights[member]
        genomes = pointer(parents[member])
        sums.exposure += clones * weight
        if ensemble.exact_rate and clones:
            chance = progress.chance_of_all_unfit(strings, genomes, ensemble.unaligned)
            sums.losses += clones * weight * chance
        for _ in range(clones):
            if ensemble.tilted:
                _breed_tilted(strings, ensemble, genomes, weight)
            else:
                _load(strings, genomes)
                _place(strings, ensemble, visits.breed(strings, ensemble.visits), weight)
    _start_visits(strings, ensemble)


@kernel
def _seed(arrays: Population, key: NDArray[np.uint64], repeat: int) -> float:
    """Start the stream of a repeat, and return its first uniform number."""
    stream = stream_of(pointers(arrays))
    seed(stream, pointer(key), repeat)
    return uniform(stream)


@kernel
def _join(arrays: Population, ensemble: _Ensemble, weight: float) -> None:
    _admit(pointers(arrays), ensemble, weight)


@kernel
def _advance(arrays: Population, ensemble: _Ensemble, generations: int) -> None:
    strings, sums = pointers(arrays), ensemble.visits.state[0]
    for _ in range(generations):
        if sums.steps + len(ensemble.resampler.clones) < ensemble.visits.most_steps:
            _generation(strings, ensemble)


def _future_weights(setting: Setting) -> NDArray[np.float64]:
    """Weigh each class by selection over half the response time: weak rivals are less danger."""
    if setting.selection != "proportional":
        return np.ones(setting.classes)
    relative = setting.class_fitness / setting.class_fitness[setting.first_epoch]
    return np.asarray(np.minimum(relative, 1) ** (response_time(setting) / 2))


def _new_ensemble(setting: Setting, series: Visits, members: int, words: int) -> _Ensemble:
    N, K, q = setting.N, setting.K, setting.q
    counts_blocks = setting.landscape == ROYAL_ROAD and (np.diff(setting.score_fitness) > 0).all()
    measures = 2 if setting.crossover and setting.L > 1 and counts_blocks else 1
    newcomers = members // _MEMBERS_PER_NEWCOMER + 6
    room = branches(setting) * resampling.capacity(members) + newcomers
    zeros = np.arange(K + 1)
    unaligned = 1 - q**zeros * (1 - q) ** (K - zeros)
    unaligned[0] = q * np.sum((1 - q) ** zeros[:-1])  # accurate for tiny q
    return _Ensemble(
        series,
        has_exact_rate(setting),
        min(_MEMBERS_PER_NEWCOMER / members, 0.25),
        np.zeros(1, _STATE),
        np.empty((2, room, words), np.uint64),
        np.empty((2, room)),
        resampling.new_resampler(members, measures, room),
        _future_weights(setting),
        unaligned=unaligned,
        block_counts=np.empty(N, np.int64),
        tilted=is_tilted(setting),
        tilt=tilting.new_tilt(N, K, q, setting.M, series.epoch),
        children=np.empty(words, np.uint64),
    )


def measure(
    setting: Setting,
    counts: Mapping[str, ArrayLike],
    effort: Effort,
    *,
    seed: int,
    repeat: int,
    check: Callable[[], None] = lambda: None,
) -> Sums:
    """Run one independent repeat, for the epoch ``setting.start_epoch``.

    ``counts`` holds ``quorum`` and ``settled`` for the epoch rule. ``check`` is called many times
    a second, and may raise to interrupt.
    """
    if setting.first_epoch < 1 or setting.elite:
        raise ValueError(f"{setting} needs start_epoch >= 1 and no elite, or nothing can be lost.")
    s, most_steps = setting, effort.most_steps(setting)
    params, tables = prepare(setting)
    strings = Population(params, tables, population.workspaces(1, setting)[0])
    series = visits.new_visits(s.first_epoch, counts["quorum"], counts["settled"], most_steps)
    state = series.state[0]
    steps = max(1, int(_SLICE_SECONDS / BitStrings.estimate(s).seconds_per_generation))

    def follow(until: int, exposure: float = math.inf, again: bool = True) -> None:
        while state["steps"] < until:
            check()
            end = min(state["steps"] + steps, until)
            visits.follow(strings, series, end, exposure, again)
            check_scores(setting, tables)
            if state["steps"] < end:
                return

    phase = _seed(strings, s.key("splitting", int(seed)), repeat)
    if effort.members == 1:
        # Seeing the last visit to its end leaves the ratio of the means exact (Wald's identity).
        follow(effort.generations)
        follow(most_steps, again=False)
    else:
        ensemble = _new_ensemble(s, series, effort.members, s.M * params.layout.words)
        # Members are moments from the later half of one series, so that they have every age of a
        # visit in its due share: unaligned blocks change more slowly than any warm-up could follow.
        for moment in range(effort.members, 2 * effort.members):
            follow(most_steps, float(moment * effort.spacing))
            if state["steady"]:
                _join(strings, ensemble, 1 / effort.members)
        # With a random start, new visits take on average just the weight that has departed.
        ensemble.state[0]["departed"] = phase * ensemble.portion
        for generations in (effort.warm_up, effort.generations):
            state["exposure"] = state["losses"] = 0.0
            each = max(1, steps // effort.members)
            for done in range(0, generations, each):
                check()
                _advance(strings, ensemble, min(each, generations - done))
                check_scores(setting, tables)
    return Sums(float(state["exposure"]), float(state["losses"]), float(state["steps"]) * s.M)

"""Runs of the block GA, bit by bit: the four kernels, and the choice between them.

The Royal Road GA is that of van Nimwegen, Crutchfield and Mitchell, section 2.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..batch import Arrays, Cost, Slice
from ..epochs.loop import Recording, evolver
from ..jit import inline_only, kernel
from ..random.streams import seed
from ..simd.hints import no_unroll
from ..simd.memory import pointer, pointers, stack_reals
from . import genome, population
from .batch import BlockBatch
from .breeding import check_scores, populate, prepare
from .general import generation as general
from .general.founders import founder_pattern
from .general.user_landscape import try_function
from .parameters import Method, Parameters, Tables, flips, method_for, mutates_most, packing_of
from .plain import large, small, small_crossover, small_population
from .population import Population, at_least, one_word, stream_of, total_and_best
from .setting import DEFAULTS, Setting

STREAM_VERSION = 2
"""Raised whenever the same seed and setting give other numbers."""

_SCRATCH_BYTES = 72  # for each string in the general kernel, at most
_FIRST_USER_SLICE = 1e-4  # a user's function may be far slower than its estimate

_evolve_large = evolver(large.step, total_and_best, at_least)
_small_census = small_population.total_and_best, small_population.at_least
_evolve_small = evolver(small.step, *_small_census)
_evolve_small_crossover = evolver(small_crossover.step, *_small_census)
_evolve_general = evolver(general.step, general.total_and_best, at_least)


class _Runs(NamedTuple):
    params: Parameters
    tables: Tables
    workspaces: NDArray[np.uint64]
    key: NDArray[np.uint64]
    replicates: NDArray[np.int64]
    start_epoch: int


@inline_only
def _population(runs: _Runs, part: Slice, run: int) -> Population:
    workspace = runs.workspaces[run % len(runs.workspaces)]
    strings: Population = pointers(Population(runs.params, runs.tables, workspace))
    if part.first == 0:
        seed(stream_of(strings), pointer(runs.key), runs.replicates[run])
        populate(strings, strings.tables.options, runs.start_epoch)
    return strings


@kernel
def _large(runs: _Runs, recording: Recording) -> None:
    no_unroll()
    for run in range(recording.part.first_run, recording.part.end_run):
        strings = _population(runs, recording.part, run)
        if runs.params.layout.words == 1:  # compiled apart, since it then needs far less
            _evolve_large(one_word(strings), recording, run)
        else:
            _evolve_large(strings, recording, run)


@inline_only
def _run_small(strings: Population, recording: Recording, run: int) -> None:
    in_vectors = small_population.load_state(strings, stack_reals(), recording.part.first == 0)
    _evolve_small(in_vectors, recording, run)
    small_population.store_state(in_vectors)


@kernel
def _small(runs: _Runs, recording: Recording) -> None:
    no_unroll()
    for run in range(recording.part.first_run, recording.part.end_run):
        strings = _population(runs, recording.part, run)
        if runs.params.layout.words == 1:
            _run_small(one_word(strings), recording, run)
        else:
            _run_small(strings, recording, run)


@kernel
def _small_crossover(runs: _Runs, recording: Recording) -> None:
    no_unroll()
    for run in range(recording.part.first_run, recording.part.end_run):
        strings = one_word(_population(runs, recording.part, run))
        in_vectors = small_population.load_state(strings, stack_reals(), recording.part.first == 0)
        _evolve_small_crossover(in_vectors, recording, run)
        small_population.store_state(in_vectors)


@kernel
def _general(runs: _Runs, recording: Recording) -> None:
    no_unroll()
    for run in range(recording.part.first_run, recording.part.end_run):
        strings = _population(runs, recording.part, run)
        general.take_census(strings)
        _evolve_general(strings, recording, run)


_KERNELS = {
    Method.LARGE: _large,
    Method.SMALL: _small,
    Method.SMALL_CROSSOVER: _small_crossover,
    Method.GENERAL: _general,
}


def check(setting: Setting) -> None:
    """Raise `SettingError` if a user's landscape cannot be run, or no founder can be made."""
    if setting.landscape.function:
        try_function(setting)
    founder_pattern(setting)


class BitStrings(BlockBatch):
    """Runs of the exact GA, for any setting of the family."""

    stream_name = "RoyalRoad"
    supports = tuple(DEFAULTS)

    @staticmethod
    def estimate(setting: Setting) -> Cost:
        """Return the rough cost of one run, and its kernel."""
        s, M, method = setting, setting.M, method_for(setting)
        words, sites = genome.genome_words(*packing_of(s)), min(flips(s), s.L / 6)
        if s.crossover > 0 or mutates_most(s, Method.LARGE):
            each = sites * 2.2 + (0.7 if words == 1 else 1 + words / 2)
        else:
            each = sites * (3 + words / 2)
        fixed = 30 if method == Method.LARGE else 10
        memory = 8 * population.workspace_words(s) + 8 * M
        if method == Method.GENERAL:
            fixed, memory = 70, memory + _SCRATCH_BYTES * M
            each += 0.4 * (min(s.strength, 8 + M) if s.selection == "tournament" else 2)
        if s.landscape.function:  # taken to be one simple loop over the bits
            each, memory = each + min(1, sites + s.crossover) * (10 + s.L / 12), memory + 2**19
        return Cost((fixed + M * (0.9 + each)) * 1e-9, 1e-6 + M * words * 3e-9, memory, method)

    def genomes(self, run: int | slice = 0) -> NDArray[np.uint8]:
        """Return the strings of a run's latest generation as bits, over (individual, locus).

        A slice of runs adds a first dimension. The survivors of an elite come last. Runs have
        populations of their own only if `advance` began with ``final=False``.
        """
        runs = self._runs
        if len(runs.workspaces) < len(self.replicates):
            raise ValueError("These runs shared their memory. Advance with final=False.")
        rows = runs.workspaces[run]
        bits = population.read_bits(runs.params, runs.tables, np.atleast_2d(rows))
        return bits.reshape(*rows.shape[:-1], *bits.shape[1:])

    def _allocate(self, workspaces: int) -> None:
        if self.setting.landscape.function:
            self._slice_cost = _FIRST_USER_SLICE
        self._runs = _Runs(
            *prepare(self.setting, Method(self.cost.kernel)),
            population.workspaces(workspaces, self.setting),
            self._key,
            self.replicates,
            self.setting.first_epoch,
        )

    def _simulate(self, part: Slice, traces: Arrays) -> None:
        _KERNELS[Method(self.cost.kernel)](self._runs, self._recording(part, traces))
        check_scores(self.setting, self._runs.tables)

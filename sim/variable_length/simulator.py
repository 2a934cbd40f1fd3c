"""The finite GA whose expected step is the exact dynamics of Stephens, Poli, Wright and Rowe.

All M individuals are replaced in each generation, and each child is made on its own: a base drawn
in proportion to fitness; with chance p_c, a crossover with a donor drawn likewise; then mutation.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..batch import Arrays, Batch, Cost, Slice
from ..jit import inline, kernel
from ..random.streams import STREAM_WORDS, seed, stream_key
from ..simd.memory import Pointer, halves, offset, pointer
from . import breeding, census
from .breeding import Breeding, breed
from .census import Census, Mixing, SchemaFitness
from .strings import Strings, pack, word_count

STREAM_VERSION = 2
"""Raised whenever the same seed and setting give other numbers."""

OPERATORS = ("one-point", "uniform")
MIXING_GENERATIONS = 10
"""Mixing is measured over this many first generations, before drift has moved the lengths far."""
FITNESS_RANGE = (1e-100, 1e100)
"""The range of a positive fitness, within which no sum or ratio overflows."""

_SLACK = 4  # words that a vector may read beyond a workspace's strings


@dataclass(frozen=True)
class VariableLengthSetting:
    """Generation 0 as a count for each string, the operators, and the landscape.

    A string's fitness is that of the last schema in ``fitness`` that it matches, or else 1. The
    caller checks the values against `MAX_M`, `MAX_LENGTH`, `OPERATORS` and `FITNESS_RANGE`.
    """

    counts: Mapping[str, int]
    p_c: float
    p_m: float = 0.0
    operator: str = "one-point"
    fitness: Mapping[str, float] = field(default_factory=dict)

    @property
    def M(self) -> int:
        """The number of strings."""
        return int(sum(self.counts.values()))

    @property
    def lengths(self) -> list[int]:
        """The lengths of the strings in ``counts``, even those with a count of 0."""
        return sorted(set(map(len, self.counts)))

    @property
    def founders(self) -> list[tuple[str, int]]:
        """The strings of generation 0 with their counts, in a fixed order."""
        return sorted((str(s), int(count)) for s, count in self.counts.items() if count)

    @property
    def tracer(self) -> str:
        """The schema of the shortest founders' class with a 1 at locus 1."""
        return "1".ljust(min(len(string) for string, _ in self.founders), "*")

    def key(self, seed: int) -> NDArray[np.uint64]:
        """Return the key of the random streams for a seed."""
        rules = [(str(schema), float(value)) for schema, value in self.fitness.items()]
        rates = float(self.p_c), float(self.p_m)
        return stream_key("variable-length", seed, self.founders, rules, *rates, str(self.operator))


class _Founders(NamedTuple):
    bits: NDArray[np.uint64]
    lengths: NDArray[np.uint32]


class _RunStates(NamedTuple):
    key: NDArray[np.uint64]
    replicates: NDArray[np.int64]
    workspaces: NDArray[np.uint64]
    """Each holds a stream, then the even generations' strings, then the odd ones'."""
    stopped_at: NDArray[np.int64]
    gap_sums: NDArray[np.float64]


class _LengthTraces(NamedTuple):
    mean_fitness: NDArray[np.float64]
    length_share: NDArray[np.float32]
    proportion: NDArray[np.float32]
    tracer_share: NDArray[np.float32]


@inline
def _strings(workspace: Pointer, founders: _Founders, generation: int) -> Strings:
    M, words = founders.bits.shape
    bits = offset(workspace, STREAM_WORDS + (generation & 1) * M * (words + 1))
    return Strings(bits, halves(offset(bits, M * words)), M, words)


@inline
def _record(strings: Strings, counted: Census, traces: _LengthTraces, cell: int) -> None:
    census.count_schemata(strings, counted)
    counts, requested = pointer(counted.by_schema), traces.proportion.shape[2]
    shares = offset(pointer(traces.proportion), cell * requested)
    for index in range(requested):
        shares[index] = np.float32(counts[index]) / np.float32(strings.size)
    pointer(traces.tracer_share)[cell] = np.float32(counts[requested]) / np.float32(strings.size)
    shares = offset(pointer(traces.length_share), cell * len(counted.lengths))
    for index in range(len(counted.lengths)):
        count = pointer(counted.by_length)[pointer(counted.lengths)[index]]
        shares[index] = np.float32(count) / np.float32(strings.size)


@kernel
def _simulate(
    founders: _Founders,
    operators: Breeding,
    landscape: SchemaFitness,
    counted: Census,
    mixing: Mixing,
    runs: _RunStates,
    traces: _LengthTraces,
    part: Slice,
) -> None:
    for run in range(part.first_run, part.end_run):
        if runs.stopped_at[run] >= 0:
            continue
        stream = pointer(runs.workspaces[run % len(runs.workspaces)])
        strings = _strings(stream, founders, max(part.first - 1, 0))
        if part.first == 0:
            seed(stream, pointer(runs.key), runs.replicates[run])
            for i in range(founders.bits.size):
                strings.bits[i] = pointer(founders.bits)[i]
            for i in range(strings.size):
                strings.lengths[i] = pointer(founders.lengths)[i]
        total = census.evaluate(strings, landscape)
        sample = (part.first + part.record_every - 1) // part.record_every
        due = sample * part.record_every
        cell = run * traces.mean_fitness.shape[1] + sample - part.first_sample
        for generation in range(part.first, part.end):
            if generation:
                parents, strings = strings, _strings(stream, founders, generation)
                breed(stream, operators, parents, pointer(landscape.fitness), total, strings)
                total = census.evaluate(strings, landscape)
            if generation == due or generation <= MIXING_GENERATIONS:
                census.count_lengths(strings, counted)
            if generation <= MIXING_GENERATIONS:
                census.follow_gaps(
                    strings, mixing, pointer(counted.by_length), pointer(runs.gap_sums[run])
                )
            if generation == due:
                pointer(traces.mean_fitness)[cell] = total / strings.size
                _record(strings, counted, traces, cell)
                due, cell = due + part.record_every, cell + 1
            if total == 0:
                runs.stopped_at[run] = generation
                break


class VariableLengthGA(Batch):
    """Runs of one `VariableLengthSetting`. A run stops at a generation whose fitness is all 0.

    `advance` fills the traces ``mean_fitness`` (float64) and, in float32, ``length_share`` (over
    `VariableLengthSetting.lengths`), ``proportion`` (over ``schemata``) and ``tracer_share`` (of
    `VariableLengthSetting.tracer`, whose expectation is known at every M).
    """

    def __init__(
        self,
        setting: VariableLengthSetting,
        replicates: ArrayLike,
        *,
        seed: int,
        schemata: Sequence[str] = (),
    ) -> None:
        super().__init__(np.asarray(replicates), self.estimate(setting, schemata))
        self.setting, self.schemata = setting, schemata
        self._key = setting.key(int(seed))
        self._stopped_at = np.full(len(self.replicates), -1, np.int64)
        self._gap_sums = np.zeros((len(self.replicates), setting.lengths[-1], census.GAP_SUMS))

    @staticmethod
    def estimate(setting: VariableLengthSetting, schemata: Sequence[str] = ()) -> Cost:
        """Return the rough cost of one run."""
        M, longest = setting.M, setting.lengths[-1]
        words = word_count(longest)
        each = 5 + words + 6 * bool(setting.fitness) + 2 * min(setting.p_m * longest, 12 * words)
        if longest > census.MAX_TABLED_LENGTH:
            each += sum(1 + len(schema) / 64 for schema in [*schemata, *setting.fitness]) / 2
        nanoseconds = 80 + len(schemata) + len(setting.lengths) + M * each
        to_start = MIXING_GENERATIONS * (2 * M * words + 4 * longest)
        return Cost(
            nanoseconds * 1e-9, to_start * 1e-9, M * (24 * words + 76) + 40 * longest + 4096
        )

    def empty_traces(self, samples: int) -> Arrays:
        """Return the traces that `advance` can fill, all NaN."""
        shape = len(self.replicates), samples
        return {
            "mean_fitness": np.full(shape, np.nan),
            "length_share": np.full((*shape, len(self.setting.lengths)), np.nan, np.float32),
            "proportion": np.full((*shape, len(self.schemata)), np.nan, np.float32),
            "tracer_share": np.full(shape, np.nan, np.float32),
        }

    def _allocate(self, workspaces: int) -> None:
        s = self.setting
        strings, counts = zip(*s.founders, strict=True)
        occupied = sorted(set(map(len, strings)))
        M, longest, words = s.M, occupied[-1], word_count(occupied[-1])
        self._founders = _Founders(
            np.repeat([pack(string, words) for string in strings], counts, axis=0),
            np.repeat(np.array(list(map(len, strings)), np.uint32), counts),
        )
        uniform, flat = s.operator == "uniform", not s.fitness
        self._tables = (
            breeding.prepare(M, longest, float(s.p_c), float(s.p_m), uniform, flat),
            census.prepare_landscape(list(s.fitness.items()), M, longest),
            census.prepare_census([*self.schemata, s.tracer], M, s.lengths, longest),
            census.prepare_mixing(occupied),
        )
        memory = np.empty((workspaces, STREAM_WORDS + 2 * M * (words + 1) + _SLACK), np.uint64)
        self._runs = _RunStates(
            self._key, self.replicates, memory, self._stopped_at, self._gap_sums
        )

    def _simulate(self, part: Slice, traces: Arrays) -> None:
        arrays = _LengthTraces(*(traces[name] for name in _LengthTraces._fields))
        _simulate(self._founders, *self._tables, self._runs, arrays, part)

    def stopped(self, runs: slice = slice(None)) -> bool:
        """Return whether all of these runs have lost all fitness."""
        return bool((self._stopped_at[runs] >= 0).all())

    def results(self) -> Arrays:
        """Return how each run ended, and by locus the sums of `census.follow_gaps`."""
        stopped = self._stopped_at >= 0
        return {
            "last_generation": np.where(stopped, self._stopped_at, self._next_generation - 1),
            "stopped": stopped,
            "gap_squares": self._gap_sums[..., census.SQUARES],
            "gap_products": self._gap_sums[..., census.PRODUCTS],
            "gap_reach": self._gap_sums[..., census.REACH],
        }

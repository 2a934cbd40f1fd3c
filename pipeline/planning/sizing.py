"""How much work and space a sweep needs, and the chunk lengths that suit it.

The chunk lengths depend on neither a clock nor the machine, so one sweep always gets the same.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ..model import Model, Point
from ..store.files import Files
from ..store.grid import is_mostly_empty
from ..sweeps.sweep import Sweep
from .memory import check_memory, size_text, usable_memory
from .trials import mean_lengths

PROCESS_BYTES = 300e6  # Python, numba, Dask and xarray

_TILE_SECONDS = 0.3, 1.0
_SHORTEST_TILE_SECONDS = 0.08
_TILE_BYTES = 2**24
_TILE_POPULATION_BYTES = 2**28
_WINDOW_BYTES = 2**20  # of one run's traces
_TRIAL_SECONDS = 0.02
_TRIAL_BEFORE_A_REFUSAL = 0.15, 1000  # seconds and runs
_POINT_BYTES = 5000  # the objects that describe a point
_ROUND_GROWTH = 8
TRACES_COMPRESSED, REST_COMPRESSED = 0.5, 0.2  # of the rest, most values are zeros
_SUMMARIES_COMPRESSED = 0.25
_WHOLE_SUMMARIES = 500
_SUMMARY_IN_MEMORY = 0.15  # the values by epoch, by which points are compared


def run_bytes(model: Model, sizes: Mapping[str, int], *, traces: bool) -> int:
    """Return the uncompressed bytes of one sample of a run's traces, or of all else it stores."""
    sizes = {**sizes, "generation": 1}
    return sum(
        np.dtype(v.dtype).itemsize * math.prod(sizes[dim] for dim in v.dims)
        for v in model.run_variables()
        if v.is_trace == traces
    )


def runs_in_turn(model: Model, point: Point, runs: int, samples: int) -> bool:
    """Return whether a tile of so many runs should hold their whole traces, not their populations.

    That is for a store whose tiles were chosen for far smaller populations.
    """
    population = model.cost(point).bytes
    traces = samples * run_bytes(model, model.sizes(point), traces=True)
    is_larger = traces < population or (model.stops_early and population > _WINDOW_BYTES)
    return runs * population > _TILE_POPULATION_BYTES and is_larger


@dataclass(frozen=True)
class Workload:
    """Estimates for a typical run at each point of a sweep."""

    sweep: Sweep
    seconds: NDArray[np.float64]
    generations: NDArray[np.float64]
    population_bytes: int
    sizes: dict[str, int]
    scale: float = 1
    """How many points each stands for, if the sweep is a sample of a larger one."""
    compression: tuple[Any, Any] = TRACES_COMPRESSED, REST_COMPRESSED
    """The share of their bytes that traces and other variables take, at all points or at each."""

    @classmethod
    def of(cls, sweep: Sweep, *, with_trials: bool) -> "Workload":
        """Estimate a sweep. Where stop rules end runs early, a few short trials say how early."""
        per_generation, to_start, memory, _ = np.array(sweep.costs).T
        generations = np.full(len(sweep.points), sweep.lengths, float)
        if with_trials and sweep.model.stops_early:
            # A run that outlasts its trial is given ten times the trial.
            lengths, guess = (
                mean_lengths(sweep, _TRIAL_SECONDS, 1),
                10 * _TRIAL_SECONDS / per_generation,
            )
            generations = np.minimum(generations, np.where(np.isinf(lengths), guess, lengths))
        seconds = to_start + per_generation * generations
        return cls(sweep, seconds, generations, int(memory.max()), sweep.sizes)

    @property
    def points(self) -> int:
        """Return the number of grid points."""
        return round(len(self.seconds) * self.scale)

    @property
    def replicates(self) -> int:
        """Return the replicates of a typical point. Those of a round are expected to grow."""
        sweep = self.sweep
        typical = np.mean(sweep.counts) * (1 if sweep.asked is None else _ROUND_GROWTH)
        return min(int(typical), sweep.replicates)

    def bytes_of_a_run(self, record_every: int) -> tuple[NDArray[np.float64], int]:
        """Return the uncompressed bytes of a run's traces at each point, and of all else it has."""
        sample, rest = (run_bytes(self.sweep.model, self.sizes, traces=t) for t in (True, False))
        return sample * (self.generations // record_every + 1), rest

    def stored_bytes(self, record_every: int, copies_of_summaries: int = 2) -> float:
        """Return the space that is needed. At most, the summaries are in a temporary file too."""
        sweep, samples = self.sweep, int(self.generations.mean()) // record_every + 1
        traces, rest = self.bytes_of_a_run(record_every)
        each = traces * self.compression[0] + rest * self.compression[1]
        summary = _summary_bytes(sweep.model, self.sizes, samples) * _SUMMARIES_COMPRESSED
        runs = self.scale * np.sum(np.multiply(sweep.counts, each))
        return float(runs + copies_of_summaries * self.points * summary)

    def summary_bytes(self, points: int) -> float:
        """Return the memory for the summaries of so many points."""
        samples = int(self.generations.max()) // self.sweep.record_every + 1
        each = _summary_bytes(self.sweep.model, self.sizes, samples)
        whole = min(points, _WHOLE_SUMMARIES) * each  # those that are being computed or drawn
        return points * (_SUMMARY_IN_MEMORY * each + _POINT_BYTES) + whole

    def tiles(self, chunks: Mapping[str, int]) -> int:
        """Return about how many tiles of these lengths the sweep fills."""
        return -(-self.points // chunks["point"]) * -(-self.replicates // chunks["replicate"])

    def thread_bytes(self, chunks: Mapping[str, int]) -> float:
        """Return the memory that a thread needs for one tile of these lengths."""
        sweep, model = self.sweep, self.sweep.model
        tile = chunks["point"] * chunks["replicate"]
        runs = min(chunks["point"], self.points) * min(chunks["replicate"], sweep.replicates)
        largest = sweep.points[int(np.argmax([cost.bytes for cost in sweep.costs]))]
        window = chunks["generation"]
        if sweep.samples <= window or runs_in_turn(model, largest, runs, sweep.samples):
            runs = 1
        traces, rest = (run_bytes(model, self.sizes, traces=traces) for traces in (True, False))
        return 3 * tile * (window * traces + rest) + runs * self.population_bytes

    def check_threads_fit(self, chunks: Mapping[str, int], threads: int) -> None:
        """Refuse a sweep whose tiles would not fit in this machine's memory on so many threads."""
        each, busy = self.thread_bytes(chunks), min(threads, self.tiles(chunks))
        fitting = int((usable_memory() - PROCESS_BYTES) // each)
        fix = f"Run it with --threads {fitting}" if fitting > 0 else "Use smaller populations"
        check_memory(PROCESS_BYTES + busy * each, f"Each thread takes {size_text(each)}. {fix}.")

    def check_space(self, files: Files, stored: float = 0) -> None:
        """Refuse a sweep that the disk cannot hold. ``stored`` is the share that it has already.

        A stop rule counts only as far as trial runs show that it acts.
        """
        every, free, workload, doubt = self.sweep.record_every, files.free_bytes(), self, ""
        if self.sweep.model.stops_early and self.stored_bytes(every) * (1 - stored) > free:
            lengths = mean_lengths(self.sweep, *_TRIAL_BEFORE_A_REFUSAL)
            workload = replace(self, generations=np.minimum(self.generations, lengths))
            if np.isinf(lengths).any():
                doubt = (
                    " No stop rule acted in a short trial, so runs may last to the end. If they "
                    "will not, lower generations."
                )
        if (needed := workload.stored_bytes(every) * (1 - stored)) <= free:
            return
        spacings = (step * 10**power for power in range(10) for step in (1, 2, 5))
        fitting = [n for n in spacings if n > every and workload.stored_bytes(n) < 0.9 * free]
        fix = (
            f"record_every = {fitting[0]} would fit"
            if fitting
            else "Use fewer replicates or points"
        )
        raise InputError(
            f"This sweep needs about {size_text(needed)}, but {files.location} has "
            f"{size_text(free)} free. {fix}{', in a new store' if stored else ''}.{doubt}"
        )

    def chunks(self) -> dict[str, int]:
        """Return chunk lengths for tiles that are worth their files, yet fit in memory."""
        sweep, points = self.sweep, self.points
        sample_bytes = max(run_bytes(sweep.model, self.sizes, traces=True), 1)
        samples = min(sweep.samples, 2 * int(self.generations.mean()) // sweep.record_every + 64)
        window = _even_part(samples, _WINDOW_BYTES // sample_bytes)
        total = self.seconds.sum() * self.scale * self.replicates
        # Storing a tile costs about 0.01 s, and half a tile is idle at the end: balance the two.
        seconds = np.clip(math.sqrt(total) / 9, *_TILE_SECONDS)
        # In rounds, the costliest points need the fewest runs, and seldom fill a tile.
        costly = self.seconds.max() if sweep.asked is None else self.seconds.mean()
        runs = min(
            seconds / self.seconds.mean(),
            max(total / 12, _SHORTEST_TILE_SECONDS) / costly,
            _TILE_BYTES
            / (window * sample_bytes + run_bytes(sweep.model, self.sizes, traces=False)),
            _TILE_POPULATION_BYTES / self.population_bytes,
        )
        runs = max(1, int(runs))
        # A small first sweep leaves room to grow in, rather than fixing tiny chunks for ever.
        replicates = _even_part(max(self.replicates, min(64, 1024 // points)), runs)
        together = _even_part(points, runs // replicates)
        window = max(window, min(4096, 2**19 // (together * replicates * sample_bytes)))
        return {"point": together, "replicate": replicates, "generation": window, **self.sizes}

    def files(self, chunks: Mapping[str, int]) -> int:
        """Return about how many chunks of these lengths the sweep fills."""
        sweep = self.sweep
        samples = self.generations.mean() // sweep.record_every + 1
        sizes = {"point": self.points, "replicate": self.replicates, "generation": samples}
        counts = {dim: math.ceil(size / chunks[dim]) for dim, size in (sizes | self.sizes).items()}
        return sum(
            math.prod(counts[dim] for dim in ("point", "replicate", *variable.dims))
            for variable in sweep.model.run_variables()
        )

    def overloads(self, chunks: Mapping[str, int], suitable: Mapping[str, int]) -> bool:
        """Return whether a tile would take far more time or memory than a ``suitable`` one."""
        runs, enough = (
            min(c["point"], self.points) * min(c["replicate"], self.replicates)
            for c in (chunks, suitable)
        )
        is_slow = runs * self.seconds.max() > 2 * _TILE_SECONDS[1]
        is_large = runs * self.population_bytes > _TILE_POPULATION_BYTES
        return runs > 2 * enough and bool(is_slow or is_large)


def _even_part(whole: int, most: int) -> int:
    """Return the size of the fewest equal parts, of at most ``most``, that cover ``whole``."""
    return math.ceil(whole / math.ceil(whole / max(most, 1)))


def _summary_bytes(model: Model, sizes: Mapping[str, int], samples: int) -> int:
    lengths = {dim.name: len(dim.labels) for dim in model.dimensions() if dim.labels}
    lengths |= {**sizes, "generation": len(model.summarised_samples(samples))}
    return sum(
        np.dtype(v.dtype).itemsize * math.prod(lengths.get(dim, 1) for dim in v.dims)
        for v in model.summary_variables()
    )


def check_view(sweep: Sweep, sizes: Mapping[str, int], points: int, cells: int) -> None:
    """Refuse a store whose summaries would not fit in memory, by point and again over its cells."""
    copies = points + (points if is_mostly_empty(cells, points) else cells)
    each = _summary_bytes(sweep.model, sizes, sweep.samples)
    check_memory(
        copies * each,
        f"The summaries of {points:,} points take that, as each is padded to the size of the "
        "largest. Divide the sweep among several stores.",
    )

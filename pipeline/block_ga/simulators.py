"""The simulators of the block GA: what each can run, and when another would serve better."""

from collections.abc import Callable, Iterator, Sequence

from ...errors import InputError
from ...sim.block_ga.batch import BlockBatch
from ...sim.block_ga.class_chain import ClassChain
from ...sim.block_ga.counts.genotypes import numbering_of
from ...sim.block_ga.counts.simulator import GenotypeCounts
from ...sim.block_ga.errors import SettingError
from ...sim.block_ga.setting import Setting
from ...sim.block_ga.simulator import BitStrings, check
from ..axes import Point
from ..spelling import in_words, match_name

_MAX_M_IN_BITS, _MAX_M_IN_COUNTS = 10**7, 10**11
_MAX_BITS_IN_POPULATION = 10**10
_WORTH_A_CHANGE = 10
"""How many times as fast counts must be, by the estimates, before a sweep is pointed to them."""
_LEAST_SECONDS = 0.1
"""For one run at each point. A quicker sweep is not worth the advice."""
_LEAST_M_FOR_COUNTS = 1000
_MOST_COMPARED = 200


SIMULATORS: dict[str, type[BlockBatch]] = {
    "bits": BitStrings,
    "counts": GenotypeCounts,
    "class-chain": ClassChain,
}
SENTENCES = {
    "counts": "The GA was simulated exactly, on the counts of each type of string.",
    "class-chain": "In place of the strings, only the number in each fitness class was simulated, "
    "as if unaligned blocks were random in every generation. This “class chain” is an "
    "approximation to the GA.",
}
"""What the methods paragraph says of each simulator but the usual one."""


def read_simulator(given: object) -> str:
    """Return the simulator that a sweep names, in its own spelling."""
    return match_name(given, SIMULATORS, "simulator")


def _obstacle(simulator: str, setting: Setting) -> str:
    """Return why a simulator cannot run a setting, or else ""."""
    if beyond := setting.options_beyond(SIMULATORS[simulator].supports):
        return f"it does not support the option {in_words(beyond)}."
    largest = _MAX_M_IN_COUNTS
    if simulator == "bits":
        largest = min(_MAX_M_IN_BITS, setting.largest_M, _MAX_BITS_IN_POPULATION // setting.L)
    elif simulator == "counts":
        try:
            numbering_of(setting)
        except SettingError as error:
            return str(error)
    return (
        f"M is {setting.M:,}, above the limit of {largest:,} at N = {setting.N}, L = {setting.L}."
    ) * (largest < setting.M)


def check_setting(simulator: str, setting: Setting) -> None:
    """Raise `InputError` unless a simulator can run a setting, and say which one could."""
    if problem := _obstacle(simulator, setting):
        other = "counts" if simulator == "bits" else "bits"
        fix = f"cannot either: {also}" if (also := _obstacle(other, setting)) else "can."
        raise InputError(
            f'simulator = "{simulator}" cannot run this GA: {problem} simulator = "{other}" {fix}'
        )
    if setting.crossover and setting.elite and setting.children == 1:
        raise InputError(
            f"crossover is {setting.crossover:g}, but M = {setting.M:,} and elite = "
            f"{setting.elite:,} leave one child in a generation, and only pairs are crossed. For "
            f"a (μ + 2) GA with crossover, set M = {setting.M + 1:,}. For a (μ + 1) EA, set "
            "crossover = 0."
        )
    if not setting.is_plain:
        check(setting)


def faster_on_counts(
    points: Sequence[Point], setting: Callable[[Point], Setting], generations: int
) -> Iterator[str]:
    """Yield advice to use counts, if they can run this grid and would be much faster than bits.

    Of a large grid, some evenly spaced points are examined, and one of each kind of string.
    """
    if max(point["M"] for point in points) < _LEAST_M_FOR_COUNTS:
        return
    kinds = {(p["N"], p["K"], p["crossover"], p.get("landscape")): p for p in points}
    by_size = sorted(points, key=lambda point: -point["M"])
    settings = [setting(point) for point in by_size[:: 1 + len(points) // _MOST_COMPARED]]
    if any(_obstacle("counts", each) for each in (*settings, *map(setting, kinds.values()))):
        return
    bits, counts = (
        sum(c.seconds_to_start + generations * c.seconds_per_generation for c in costs)
        for costs in (map(runs.estimate, settings) for runs in (BitStrings, GenotypeCounts))
    )
    if bits >= max(_WORTH_A_CHANGE * counts, _LEAST_SECONDS):
        yield (
            f'With simulator = "counts", runs of the same GA would be roughly '
            f"{float(f'{bits / counts:.0e}'):,.0f} times as fast. They need a new store."
        )

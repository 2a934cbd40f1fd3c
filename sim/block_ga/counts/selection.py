"""The five rules of selection and the elite, for a population that is a list of counts."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...jit import inline, subroutine
from ...random.multivariate import add_sample
from ...selection.rules import PROPORTIONAL, SELECTIONS, SIGMA, TOURNAMENT, TRUNCATION
from ...simd.hints import never_inline, no_unroll
from ...simd.memory import Pointer
from ..setting import Setting


class Selection(NamedTuple):
    """A rule and its scratch space, in arrays for Python and in pointers for a kernel."""

    rule: int
    pressure: float
    M: int
    elite: int
    breeders: int
    """How many strings breed under truncation, and otherwise 0."""
    # By class. Only those from the worst present to the best are kept up to date.
    fitness: Any
    in_class: Any
    weights: Any
    in_tier: Any
    # By entry.
    tiers: Any
    """Twice the entry's class, plus 1 for children. The order begins with the highest tier."""
    surviving: Any
    breeding: Any
    pool: Any
    trial: Any


def new_selection(setting: Setting, entries: int) -> Selection:
    """Return the selection of a setting, with scratch space for this many entries."""
    s, classes = setting, setting.classes
    breeders = int(s.strength) if s.selection == "truncation" else 0
    numbers = SELECTIONS.index(s.selection), s.strength, int(s.M), int(s.elite), breeders
    by_class = s.class_fitness, np.empty(classes, np.int64), np.empty(classes)
    by_entry = np.empty((5, entries), np.int64)
    return Selection(*numbers, *by_class, np.empty(2 * classes, np.int64), *by_entry)


@inline
def _power_gap(low: float, gap: float, exponent: int) -> float:
    """Return (low + gap) ** exponent - low ** exponent, with no subtraction to spoil a tiny gap."""
    no_unroll()
    result_low, result_gap = 1.0, 0.0
    while exponent:
        if exponent & 1:
            result_low, result_gap = result_low * low, result_gap * (low + gap) + result_low * gap
        low, gap, exponent = low * low, gap * (2 * low + gap), exponent >> 1
    return result_gap


@inline
def _weigh_by_sigma(selection: Selection, worst: int, best: int) -> None:
    """Weigh by fitness as its distance from the best over the range, so no square underflows."""
    no_unroll()
    fitness, weights, M = selection.fitness, selection.weights, selection.M
    total = squares = 0.0
    for n in range(worst, best + 1):
        weights[n] = (fitness[n] - fitness[best]) / (fitness[best] - fitness[worst])
        total += selection.in_class[n] * weights[n]
    for n in range(worst, best + 1):
        weights[n] -= total / M
        squares += selection.in_class[n] * weights[n] * weights[n]
    spread = math.sqrt(squares / M)
    for n in range(worst, best + 1):
        weights[n] = min(max(1 + weights[n] / (2 * spread), 0.0), selection.pressure)


@inline
def _weigh_classes(selection: Selection, worst: int, best: int) -> None:
    """Write the weight of one string of each class."""
    no_unroll()
    rule, p, M, below = selection.rule, selection.pressure, selection.M, 0
    if rule == SIGMA and worst < best:
        _weigh_by_sigma(selection, worst, best)
        return
    for n in range(worst, best + 1):
        count = selection.in_class[n]
        if worst == best or rule == TRUNCATION or not count:
            selection.weights[n] = 1.0
        elif rule == PROPORTIONAL:
            selection.weights[n] = selection.fitness[n] / selection.fitness[best]
        elif rule == TOURNAMENT:  # all draws fall in this class or below, but not all below
            selection.weights[n] = _power_gap(below / M, count / M, int(p)) / count
        else:
            selection.weights[n] = 2 - p + (p - 1) * (2 * below + count - 1) / (M - 1)
        below += count


@subroutine
def _take_first(
    stream: Pointer,
    selection: Selection,
    counts: Pointer,
    entries: int,
    classes: tuple[int, int],
    wanted: int,
    out: Pointer,
) -> None:
    """Write how many of the first ``wanted`` strings of the order are in each entry."""
    no_unroll()
    never_inline()
    tiers, in_tier, last = selection.tiers, selection.in_tier, 2 * classes[1] + 1
    for tier in range(2 * classes[0], last + 1):
        in_tier[tier] = 0
    for i in range(entries):
        in_tier[tiers[i]] += counts[i]
    while in_tier[last] < wanted:
        wanted, last = wanted - in_tier[last], last - 1
    for i in range(entries):
        out[i] = counts[i] if tiers[i] > last else 0
        selection.pool[i] = counts[i] if tiers[i] == last else 0
    add_sample(stream, wanted, selection.pool, entries, out, selection.trial)


@inline
def select(
    stream: Pointer, selection: Selection, counts: Pointer, entries: int, worst: int, best: int
) -> Pointer:
    """Write ``selection.surviving`` and the classes' weights, and return the counts that breed."""
    no_unroll()
    _weigh_classes(selection, worst, best)
    more, fewer = (selection.elite, selection.surviving), (selection.breeders, selection.breeding)
    if more[0] < fewer[0]:
        more, fewer = fewer, more
    if more[0]:
        _take_first(stream, selection, counts, entries, (worst, best), more[0], more[1])
    if fewer[0]:  # one order decides both, so the smaller group is part of the larger
        _take_first(stream, selection, more[1], entries, (worst, best), fewer[0], fewer[1])
    return selection.breeding if selection.breeders else counts

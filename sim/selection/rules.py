"""The five rules of selection and the elite, for entries that hold a class.

A string's *class* gives its place in the order, its *fitness* is that of its class, and its
*weight* is what a rule makes of the two.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit import inline
from ..random.streams import chance_limit
from ..simd.hints import no_unroll
from ..simd.memory import Pointer, gather_shifted, halves, load, offset, store
from ..simd.vectors import lane_min, lanes, maximum, minimum, real_sum, recast
from .class_weights import FEW_CLASSES, select_by_class
from .order import take_first
from .proportional import LANES, SLACK, census, new_scratch, select
from .real_weights import Sampler, new_sampler, select_by_weight
from .tournament import select_by_rank, select_by_tournament

SELECTIONS = ("proportional", "tournament", "truncation", "rank", "sigma")
PROPORTIONAL, TOURNAMENT, TRUNCATION, RANK, SIGMA = range(len(SELECTIONS))
_REALS = 4  # in a vector
_TINY = 1e-300  # the least number whose reciprocal is taken
_MOST_PROPOSALS = 4
"""With more proposals for each pick, `real_weights` is quicker. It decides the streams."""


class Selector(NamedTuple):
    """A rule and its scratch space, in arrays for Python and in pointers for a kernel."""

    rule: int
    pressure: float
    contest_limit: np.uint64
    elite: int
    breeders: int
    """How many strings breed under truncation, and otherwise 0."""
    related: bool
    """Whether neighbouring children can be siblings."""
    reads_fitness: bool
    """Whether the census looks up each string's fitness, or fitness equals class."""
    fitness: Any
    """By class, with room for whatever the class bits of an entry can hold."""
    weights: Any
    """By individual: its fitness after the census, and its weight during selection."""
    longer: Any
    """The entries of the elite or of truncation's parents, whichever are more."""
    shorter: Any
    """The entries of the smaller of these two groups."""
    survivors: Any
    """The elite: the same array as ``longer`` or as ``shorter``."""
    breeding: Any
    """Truncation's parents: the same array as ``longer`` or as ``shorter``."""
    guesses: Any
    """The lowest class in ``longer`` and in ``shorter`` last time, where the next search begins."""
    scratch: Any
    integer_scratch: Any
    sampler: Sampler


def new_selector(
    rule: str, strength: float, elite: int, fitness: NDArray[np.float64], M: int, related: bool
) -> Selector:
    """Return the selector for M strings whose classes have these values of fitness.

    ``strength`` is the rule's pressure, or under truncation the number of strings that breed.
    """
    breeders = int(strength) if rule == "truncation" else 0
    reads_fitness = rule == "sigma" or bool((fitness != np.arange(len(fitness))).any())
    weighed = M if reads_fitness and rule in ("proportional", "sigma") else 0
    longer, shorter = (
        np.zeros(size + SLACK, np.uint32) for size in (max(elite, breeders), min(elite, breeders))
    )
    return Selector(
        SELECTIONS.index(rule),
        float(strength),
        chance_limit(strength - 1 if rule == "rank" else 0),
        elite,
        breeders,
        related,
        reads_fitness,
        np.resize(fitness, 2 * len(fitness) + _REALS),
        np.zeros(M * reads_fitness + FEW_CLASSES),
        longer,
        shorter,
        survivors=longer if elite >= breeders else shorter,
        breeding=longer if breeders >= elite else shorter,
        guesses=np.zeros(2, np.uint32),
        scratch=np.zeros(M + FEW_CLASSES, np.uint32),
        integer_scratch=new_scratch(M if rule == "proportional" and not weighed else 0),
        sampler=new_sampler(weighed, weighed),
    )


@inline
def _first_lanes(reals: Any, count: int, weights: Pointer) -> Any:
    """Return a vector of reals with 0 beyond its first ``count`` lanes."""
    present = recast(lanes(halves(weights)) >> 1 < count, np.uint64)
    return recast(recast(reals, np.uint64) & present, np.float64)


@inline
def fitness_census(
    selector: Selector, entries: Pointer, size: int, shift: int
) -> tuple[float, int]:
    """Return the sum of fitness and the best class. `select_parents` must come after it."""
    no_unroll()
    total, best = census(entries, size, shift)
    if not selector.reads_fitness:
        return float(total), best
    fitness, weights, last = selector.fitness, selector.weights, (size - 1) & -_REALS
    sums = _first_lanes(gather_shifted(fitness, offset(entries, last), shift), size - last, weights)
    store(weights, last, sums)
    for i in range(0, last, _REALS):
        some = gather_shifted(fitness, offset(entries, i), shift)
        store(weights, i, some)
        sums = sums + some
    return real_sum(sums), best


@inline
def _worst_class(entries: Pointer, size: int, shift: int) -> int:
    no_unroll()
    last = (size - 1) & -LANES
    least = load(entries, last) | (lanes(entries) < size - last) ^ -1
    for i in range(0, last, LANES):
        least = minimum(least, load(entries, i))
    return lane_min(least) >> shift  # type: ignore[no-any-return]


class _Scaling(NamedTuple):
    """The weight of fitness f is (f - base) * unit * slope + intercept, held between 0 and cap."""

    base: float
    unit: float
    slope: float
    intercept: float
    cap: float


@inline
def _sigma_scaling(fitness: Pointer, size: int, best: float, worst: float, cap: float) -> _Scaling:
    """Return the sigma scaling of a population whose values of fitness are not all equal.

    Fitness is taken as its distance from the best, over the range in the population. So no square
    underflows, and the variance loses few digits.
    """
    no_unroll()
    unit, last = 1 / max(best - worst, _TINY), (size - 1) & -_REALS
    sums = _first_lanes((load(fitness, last) - best) * unit, size - last, fitness)
    squares = sums * sums
    for i in range(0, last, _REALS):
        some = (load(fitness, i) - best) * unit
        sums, squares = sums + some, squares + some * some
    total = real_sum(sums)
    half_inverse = 0.5 / math.sqrt(real_sum(squares) * size - total * total)
    return _Scaling(best, unit, half_inverse * size, 1 - total * half_inverse, cap)


@inline
def _weigh(scaling: _Scaling, fitness: Pointer, count: int, weights: Pointer) -> float:
    """Write the weights of ``count`` values of fitness, and return their sum."""
    no_unroll()
    base, unit, slope, intercept, cap = scaling
    sums = _first_lanes(load(fitness, 0), 0, weights)
    for i in range(0, count, _REALS):
        some = minimum(maximum((load(fitness, i) - base) * unit * slope + intercept, 0.0), cap)
        store(weights, i, some)
        sums = sums + (some if i + _REALS < count else _first_lanes(some, count - i, weights))
    return real_sum(sums)  # type: ignore[no-any-return]


@inline
def _select_by_fitness(
    stream: Pointer,
    selector: Selector,
    entries: Pointer,
    size: int,
    shift: int,
    total: float,
    classes: tuple[int, int],
    out: Pointer,
) -> None:
    """Draw in proportion to real fitness, or by sigma scaling, among the ``classes`` present."""
    no_unroll()
    (worst, best), weights, picks = classes, selector.weights, size - selector.elite
    top, span = selector.fitness[best], best - worst + 1
    if selector.rule == SIGMA:
        scaling = _sigma_scaling(weights, size, top, selector.fitness[worst], selector.pressure)
        accepts_enough = min(scaling.intercept, scaling.cap) <= _MOST_PROPOSALS
    else:
        scaling = _Scaling(0.0, 1 / max(top, _TINY), 1.0, 0.0, math.inf)
        accepts_enough = top * size <= _MOST_PROPOSALS * total
    if accepts_enough and span <= max(size, FEW_CLASSES):
        _weigh(scaling, offset(selector.fitness, worst), span, weights)
        limits = selector.scratch
        select_by_class(stream, entries, size, shift, worst, span, weights, out, picks, limits)
    else:
        total = _weigh(scaling, weights, size, weights)
        select_by_weight(stream, selector.sampler, weights, size, total, out, picks)
        for i in range(picks):
            out[i] = entries[out[i]]


@inline
def _take_first_of_order(
    stream: Pointer, selector: Selector, entries: Pointer, size: int, shift: int, best: int
) -> None:
    """Find the elite and truncation's parents. The smaller group is taken from the larger."""
    no_unroll()
    elite, breeders = selector.elite, selector.breeders
    children, wanted, fewer = size - elite, max(elite, breeders), min(elite, breeders)
    out, guess, related = selector.longer, selector.guesses, selector.related
    while wanted:
        children = take_first(
            stream,
            entries,
            size,
            children,
            shift,
            best,
            related,
            out,
            wanted,
            selector.scratch,
            guess,
        )
        entries, size, out, guess = out, wanted, selector.shorter, offset(guess, 1)
        wanted = fewer if fewer < wanted else 0


@inline
def select_parents(
    stream: Pointer,
    selector: Selector,
    entries: Pointer,
    size: int,
    shift: int,
    total: float,
    best: int,
    out: Pointer,
) -> None:
    """Write the elite to ``selector.survivors``, and a parent for each other place to ``out``."""
    no_unroll()
    rule, picks, scratch = selector.rule, size - selector.elite, selector.scratch
    _take_first_of_order(stream, selector, entries, size, shift, best)
    weighs = selector.reads_fitness and rule in (PROPORTIONAL, SIGMA)
    worst = _worst_class(entries, size, shift) if weighs else best
    if worst < best:
        _select_by_fitness(stream, selector, entries, size, shift, total, (worst, best), out)
    elif rule == PROPORTIONAL and not weighs:
        select(stream, entries, size, shift, int(total), best, out, picks, selector.integer_scratch)
    elif rule == RANK and size > 1:
        select_by_rank(stream, entries, size, shift, selector.contest_limit, out, picks, scratch)
    else:  # one draw is a uniform pick, which any rule makes among equals
        if rule == TRUNCATION:
            entries, size = selector.breeding, selector.breeders
        draws = int(selector.pressure) if rule == TOURNAMENT else 1
        select_by_tournament(stream, entries, size, shift, best, draws, out, picks)

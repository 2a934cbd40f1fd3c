"""The GAs on strings of blocks, in words."""

from collections.abc import Iterator
from typing import Any

from ..model import Point
from ..spelling import format_value, in_words
from .axes import default_of
from .fitness import Fitness

_SCORES = {
    "royal-road": "the number of aligned blocks (the Royal Road)",
    "staircase": "the number of aligned blocks before the first unaligned one (the Royal "
    "Staircase)",
    "hierarchical": "1 for each aligned block, 2 more for each aligned pair, 4 more for each "
    "aligned four, and so on (the hierarchical Royal Road)",
    "trap": "K for each aligned block, plus K − 1 less its number of ones for each other block "
    "(deceptive traps)",
}
_SELECTIONS = {
    "proportional": "in proportion to fitness",
    "tournament": "as the fittest in a tournament of {} strings, drawn with replacement",
    "truncation": "uniformly from the fittest {} strings (truncation)",
    "rank": "by linear ranking, in which the best string expects {} children",
    "sigma": "by sigma scaling, with the weight 1 + (fitness − mean) / (2 s.d.) held between 0 "
    "and {}",
}
_SIMULATORS = {
    "bits": "",
    "counts": " The GA was simulated exactly, on the counts of each type of string.",
    "class-chain": " In place of the strings, only the number in each fitness class was "
    "simulated, as if unaligned blocks were random in every generation. This “class chain” is "
    "an approximation to the GA.",
}


def algorithm(points: list[Point], fitness: Fitness | None, simulator: str) -> str:
    """Return what the GAs at these points do, with the meaning of each symbol."""
    scores = [
        _SCORES.get(name, f"given by the function {name}") for name in _used(points, "landscape")
    ]
    if isinstance(fitness, str):
        value = f"Its fitness was {fitness}, for the score n."
    elif fitness:
        value = f"Its fitness was {in_words(list(map(format_value, fitness)))}, for scores from 0."
    else:
        value = ""
    start = "random strings"
    if "start_score" in points[0]:
        start = "copies of one string of the score start_score"
    elif "start_epoch" in points[0]:
        start = "copies of one string of the fitness class start_epoch"
    flips = "each bit flipped with the chance q"
    if "q_back" in points[0]:
        flips = "each 1 turned to 0 with the chance q, and each 0 to 1 with the chance q_back"
    sentences = [
        "A genetic algorithm (GA) evolved a population of M strings, each of N blocks of K bits, "
        f"starting from {start}. A block is aligned if all its bits are 1, and a string's "
        f"{'score' if value else 'fitness'} was {'; or '.join(scores)}.",
        value,
        f"In each generation, parents were drawn {'; or '.join(_selections(points))}.",
        _crossover(points),
        f"Then {flips}, and the children replaced {_replaced(points)}.",
    ]
    return " ".join(filter(None, sentences)) + _SIMULATORS[simulator]


def _used(points: list[Point], name: str) -> list[Any]:
    """Return the values of an option, which may be at its default."""
    return sorted({point[name] if name in point else default_of(name, point) for point in points})


def _either(points: list[Point], name: str) -> str:
    return in_words(list(map(format_value, _used(points, name))), "or")


def _selections(points: list[Point]) -> Iterator[str]:
    for rule in _used(points, "selection"):
        own = [point for point in points if point.get("selection", rule) == rule]
        strength = _either(own, "pressure")
        if rule == "truncation":
            shares = in_words([f"M/{format_value(p)}" for p in _used(own, "pressure")], "or")
            strength = _either(own, "parents") if "parents" in own[0] else shares
        yield _SELECTIONS[rule].format(strength)


def _crossover(points: list[Point]) -> str:
    asked = [point for point in points if point["crossover"]]
    if not (crossing := [point for point in asked if point["M"] - point.get("elite", 0) > 1]):
        return "There was no crossover."
    return (
        f"They were paired, and each pair underwent {_either(crossing, 'operator')} crossover "
        f"with the chance {_either(points, 'crossover')}."
        + " Where a generation had one child, there was no pair."
        * (len(crossing) < len(asked))
    )


def _replaced(points: list[Point]) -> str:
    if _used(points, "elite") == [0]:
        return "the whole population"
    return f"all but the fittest {_either(points, 'elite')} (the elite)"

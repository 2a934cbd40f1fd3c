"""The parameters of the GAs on strings of blocks, each with its range, its default and its words.

The checks, the calls' keywords and help, the methods paragraph and the manual's table all follow
from `AXES`. `Setting` has a field of the same name for each, unless it is a form of another.
"""

from collections.abc import Iterator
from typing import Any

from ...sim.block_ga.landscapes import LANDSCAPES
from ...sim.block_ga.setting import (
    DEFAULT_PRESSURE,
    MAX_CLASSES,
    MAX_TOP,
    OPERATORS,
    SELECTIONS,
    Setting,
    parents_at,
)
from ..axes import Axis, Option, Point
from ..spelling import format_value, in_words
from .sizes import MAX_BITS, MAX_BLOCKS

HOW_TO_REGISTER = (
    "For a landscape of your own, call epochal.register_landscape first, or give the file that "
    "does with --import FILE."
)
_SCORES = {
    "royal-road": "the number of aligned blocks (the Royal Road)",
    "staircase": "the number of aligned blocks before the first unaligned one (the Royal "
    "Staircase)",
    "hierarchical": "1 for each aligned block, 2 more for each aligned pair, 4 more for each "
    "aligned four, and so on (the hierarchical Royal Road)",
    "trap": "K for each aligned block, plus K − 1 less its number of ones for each other block "
    "(deceptive traps)",
}
_DRAWS = {
    "proportional": "in proportion to fitness",
    "tournament": "as the fittest in a tournament of {} strings, drawn with replacement",
    "truncation": "uniformly from the fittest {} strings (truncation)",
    "rank": "by linear ranking, in which the best string expects {} children",
    "sigma": "by sigma scaling, with the weight 1 + (fitness − mean) / (2 s.d.) held between 0 "
    "and {}",
}


def _used(points: list[Point], option: Option) -> list[Any]:
    return sorted({option.value_at(point) for point in points})


def _either(values: Any, before: str = "") -> str:
    return in_words([before + format_value(value) for value in values], "or")


def _start(points: list[Point]) -> str:
    start = "random strings"
    if "start_score" in points[0]:
        start = "copies of one string of the score start_score"
    elif "start_epoch" in points[0]:
        start = "copies of one string of the fitness class start_epoch"
    return f"Runs started from {start}."


def _scores(points: list[Point]) -> str:
    names = _used(points, LANDSCAPE)
    scores = "; or ".join(_SCORES.get(name, f"given by the function {name}") for name in names)
    return f"A block is aligned if all its bits are 1, and a string's score was {scores}."


def _draws(points: list[Point]) -> Iterator[str]:
    for rule in _used(points, SELECTION):
        own = [point for point in points if SELECTION.value_at(point) == rule]
        strength = _either(_used(own, PRESSURE), "M/" if rule == "truncation" else "")
        if PARENTS.applies(own[0]) and "parents" in own[0]:
            strength = _either(_used(own, PARENTS))
        yield _DRAWS[rule].format(strength)


def _replacement(points: list[Point]) -> str:
    if (elites := _used(points, ELITE)) == [0]:
        return "Their children replaced the whole population."
    return f"Their children replaced all but the fittest {_either(elites)} (the elite)."


def _crossover(points: list[Point]) -> str:
    asked = [point for point in points if point["crossover"]]
    if not (crossing := [point for point in asked if point["M"] - ELITE.value_at(point) > 1]):
        return "There was no crossover."
    return (
        f"The parents were paired, and each pair underwent {_either(_used(crossing, OPERATOR))} "
        f"crossover with the chance {_either(sorted({point['crossover'] for point in points}))}."
    ) + " Where a generation had one child, there was no pair." * (len(crossing) < len(asked))


def _mutation(points: list[Point]) -> str:
    if "q_back" in points[0]:
        return "In a child, a 1 turned to 0 with the chance q, and a 0 to 1 with the chance q_back."
    return "In a child, each bit flipped with the chance q."


def _usual_parents(point: Point) -> int:
    M: int = point["M"]  # under the other rules, any string can breed
    return parents_at(M, PRESSURE.value_at(point)) if PARENTS.applies(point) else M


def _takes_pressure(point: Point) -> bool:
    has_parents = "parents" in point and PARENTS.applies(point)
    return SELECTION.value_at(point) in DEFAULT_PRESSURE and not has_parents


TOP = Option("top", "highest score", int, 0, MAX_TOP, usual=lambda point: point["N"])
LANDSCAPE = Option(
    "landscape",
    "landscape",
    str,
    choices=tuple(LANDSCAPES),
    usual=Setting.landscape.name,
    brings=(TOP,),
    sources=lambda model, name: (
        {} if name in LANDSCAPES else model.family.own_landscape(name).sources
    ),
    hint=HOW_TO_REGISTER,
    meaning="What gives a string its score.",
    sentence=_scores,
)
SELECTION = Option(
    "selection",
    "selection rule",
    str,
    choices=SELECTIONS,
    usual=Setting.selection,
    meaning="How a parent is drawn.",
    sentence=lambda points: (
        f"In each generation, parents were drawn {'; or '.join(_draws(points))}."
    ),
)
PRESSURE = Option(
    "pressure",
    "selection pressure",
    float,
    1,
    1e18,
    usual=lambda point: DEFAULT_PRESSURE.get(SELECTION.value_at(point), 2.0),
    applies=_takes_pressure,
    if_unused="truncation with parents and proportional selection cannot use it. Leave it "
    f"out, or set selection to one of {', '.join(DEFAULT_PRESSURE)}.",
    meaning="About the number of children that the best string expects. Each rule has its default.",
)
PARENTS = Option(
    "parents",
    "number of strings that breed",
    int,
    1,
    10**18,
    usual=_usual_parents,
    always_shown=True,
    applies=lambda point: point.get("selection") == "truncation",
    if_unused='only truncation can use it. Leave it out, or set selection = "truncation".',
    meaning="Under truncation, how many strings breed, in place of `pressure`.",
)
ELITE = Option(
    "elite",
    "number of strings that survive",
    int,
    0,
    10**18,
    usual=Setting.elite,
    meaning="How many of the fittest strings survive unchanged, up to M − 1.",
    sentence=_replacement,
)
OPERATOR = Option(
    "operator",
    "crossover operator",
    str,
    choices=OPERATORS,
    usual=Setting.operator,
    applies=lambda point: "crossover" in point or point["operator"] == Setting.operator,
    if_unused="no pair is crossed. Set crossover to the chance that one is, as in crossover = 1.",
    meaning="What a crossover swaps.",
    sentence=_crossover,
)
AXES = (
    Axis("N", "number of blocks", int, 1, MAX_BLOCKS),
    Axis("L", "genome length", int, 1, MAX_BITS, units="bits", instead_of="N"),
    Axis("K", "block length", int, 1, MAX_BITS, units="bits"),
    Axis(
        "q",
        "mutation probability per bit",
        float,
        0,
        1,
        hint="If you meant flips per genome, write qL instead.",
    ),
    Axis("qL", "mean number of flips per genome", float, 0, MAX_BITS, instead_of="q"),
    Axis("M", "population size", int, 1, 10**18),
    Axis("crossover", "chance that a pair is crossed", float, 0, 1, default=0, booleans=True),
    Option(
        "start_epoch",
        "class of the founding string",
        int,
        0,
        MAX_CLASSES - 1,
        check=lambda model, points: model.check_starts(points),
        meaning="Runs start from M copies of one string of this fitness class, and not at random.",
        sentence=_start,
    ),
    Option(
        "start_score",
        "score of the founding string",
        int,
        0,
        MAX_TOP,
        instead_of="start_epoch",
        meaning="Runs start from M copies of one string of this score.",
    ),
    LANDSCAPE,
    SELECTION,
    PRESSURE,
    PARENTS,
    ELITE,
    OPERATOR,
    Option(
        "q_back",
        "chance that a 0 turns to 1",
        float,
        0,
        1,
        usual=lambda point: point["q"],
        meaning="The chance that a 0 turns to 1, by default q. Then q is that of a 1 alone.",
        sentence=_mutation,
    ),
)

"""All that the general kernel needs to know beyond the parameters of the Royal Road GA."""

from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np

from ...mutation import MutationDraws, hit_rate, is_dense, plan_mutation
from ...selection.proportional import SLACK
from ...selection.rules import Selector, new_selector
from ..mutation import TO_ONE, TO_ZERO
from ..parameters import MOST_SITES_PER_WORD, Parameters, split_mutation
from ..setting import DEFAULTS, OPERATORS, Setting
from .founders import Pattern, founder_pattern
from .scores import Scorer, new_scorer

_NUMBERS = {name: type(value) for name, value in DEFAULTS.items() if isinstance(value, int | float)}
Numbers = namedtuple("Numbers", _NUMBERS)  # type: ignore[misc]


class Options(NamedTuple):
    """The options of a setting, in arrays for Python and in pointers for a `Population`."""

    numbers: Any
    """Each field of the setting whose default is a number, such as ``numbers.elite``."""
    children: int
    selector: Selector
    scorer: Scorer
    founder: Pattern
    operator: int
    one_way: MutationDraws
    """The draws of the second step of `split_mutation`, which sets bits to one value."""
    one_way_effect: int
    # Scratch space for the individuals that mutate, and for their new entries.
    mutants: Any
    new_entries: Any


def new_options(setting: Setting, params: Parameters) -> Options:
    """Return the options of a setting, with scratch space for one thread."""
    s, chance = setting, split_mutation(setting)[1]
    dense = is_dense(hit_rate(chance), s.L, MOST_SITES_PER_WORD)
    room = 0 if params.rewrites else params.half_slots - params.M + SLACK
    return Options(
        Numbers(*(kind(getattr(s, name)) for name, kind in _NUMBERS.items())),
        s.children,
        new_selector(
            s.selection, s.strength, int(s.elite), s.class_fitness, params.M, params.crosses
        ),
        new_scorer(s, max(room, params.M)),
        founder_pattern(s),
        OPERATORS.index(s.operator),
        plan_mutation(chance, hit_rate(chance), dense, s.L, s.children),
        TO_ZERO if s.q > s.back_rate else TO_ONE,
        np.empty(room, np.uint32),
        np.empty(room, np.uint32),
    )

"""Random sweeps and edits of them, drawn from what the models declare.

A new axis, choice, simulator, stop rule or quantity of `[until]` is drawn without a change here.
So is a new setting that is true or false. Any other setting needs its values in `SETTINGS`, and
drawing fails until it has them.
"""

import itertools
import os
from copy import deepcopy
from importlib.metadata import entry_points

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

import epochal
from epochal.pipeline.axes import with_usual
from epochal.pipeline.block_ga.simulators import SIMULATORS
from epochal.pipeline.epochs.until.goal import askable
from epochal.pipeline.registry import model_class
from epochal.pipeline.sweeps.sweep import parse_sweep
from epochal.sim.epochs.rule import STOP_RULES

from ..released import own_code

BLOCKS = "royal-road"
MODELS = [*sorted(entry_points(group="epochal.models").names), own_code.Climbing.name]
LONG = int(os.environ.get("EPOCHAL_LONG", 40))
"""How many times as many examples the long tests draw."""

VALUES = {
    "N": [4, 2, 3, 1],
    "K": [2, 1, 3],
    "M": [12, 6, 21, 2, 1],
    "q": [0.05, 0.1, 0.02, 0.25, 0],
    "elite": [1, 2, 5, 0],
    "s": [0.5, 0.1, -0.1],
}
"""Values that keep runs short and eventful. Other axes get theirs from their declared ranges."""
SETTINGS = {
    "seed": [1, 2**63],
    "record_every": [3, 50],
    "stop": [list(rules) for n in (1, 2) for rules in itertools.combinations(STOP_RULES, n)],
    "horizon": [5, 30],
    "quorum": [0.2, 0.5],
    "simulator": list(SIMULATORS),
    "until": [{"quantity": quantity, "precision": 0.5} for quantity in askable(epochal.EpochModel)],
    (BLOCKS, "fitness"): [
        "(1 + s) ** n",
        "1 + n // 2",
        "n + 2 if n <= N - 2 or n == N else abs(N - n)",
        "1 + n / M",
        [1, 0.9, 0.9, 2, 3],
    ],
    "max_length": [3, 4],
    "initial": [{"0": 0.5, "11": 0.5}, {"010": 0.25, "1": 0.25, "10": 0.5}],
    "schemata": [["1#", "0*"]],
    ("variable-length", "fitness"): [{"11#": 1.5}, {"0#": 0, "1": 2}],
}
FORMULAS = {int: ["M // 3", "1 + M // 6", "K"], float: ["1 / M", "1 / L", "q / 2", "M // 6 + 1"]}
BUDGETS = [("generations", n) for n in (25, 8, 60, 0)] + [("evaluations", n) for n in (300, 90)]
BUDGETS += [("evaluations", "20 * M"), ("generations", "M + 3")]
CASE_NAMES = ["a", "small, plain", "None", "1.50", "(1+1)", "b: 2"]


def examples(count):
    """Run a property on this many draws, and on `LONG` times as many other ones when asked."""

    def decorate(rule):
        @pytest.mark.parametrize("more", [1, pytest.param(LONG, marks=pytest.mark.long, id="long")])
        def test(more, tmp_path_factory):
            @seed(more)
            @settings(
                max_examples=count * more,
                suppress_health_check=list(HealthCheck),
                phases=[Phase.generate],  # each draw runs whole sweeps, so shrinking takes hours
            )
            @given(st.randoms(use_true_random=True))  # evenly, and not the simplest sweeps first
            def drawn(random):
                rule(random, tmp_path_factory.mktemp("drawn"))

            drawn()

        test.__name__, test.__doc__ = rule.__name__, rule.__doc__
        return test

    return decorate


def pick(random, items):
    return deepcopy(random.choice(list(items)))


def one_in(random, count):
    return random.randrange(count) == 0


def axes_of(sweep):
    return {axis.name: axis for axis in model_class(sweep["model"]).axes}


def values_of(axis):
    if axis.kind is str:
        return [*axis.choices, *(["weighted_ones"] if axis.name == "landscape" else [])]
    if axis.name in VALUES:
        return VALUES[axis.name]
    if axis.high <= 1:
        return [axis.high, (axis.low + axis.high) / 2, axis.low]
    return [axis.low + step for step in (1, 2, 3, 0, *([0.5] if axis.kind is float else []))]


def settings_of(model):
    """Return the values to draw for each top-level key."""
    found = {name: SETTINGS[name] for name in ("seed", "record_every")}
    for name, field in model_class(model).model_fields.items():
        is_flag = field.annotation is bool
        found[name] = [True] if is_flag else SETTINGS.get((model, name)) or SETTINGS[name]
    return found


def refusal(sweep):
    try:
        parse_sweep(sweep)
    except epochal.InputError as error:
        return str(error)
    return None


def with_setting(random, sweep, name):
    sweep = deepcopy(sweep) | {name: pick(random, settings_of(sweep["model"])[name])}
    if name == "fitness":
        sweep["grid"].pop("s", None)
        if "s)" in str(sweep[name]):
            sweep["grid"]["s"] = some_of(random, VALUES["s"])
    if name == "until":
        sweep["replicates"] = 40
        if sweep[name]["quantity"] == "critical_q":
            sweep = without(sweep, "q") | {"horizon": 10}
            sweep["grid"]["q"] = [0.01, 0.02, 0.03, 0.05, 0.08, 0.15, 0.25, 0.4]
    return sweep


def some_of(random, values):
    return random.sample(values, random.randint(1, 2))


def without(sweep, name):
    sweep = deepcopy(sweep)
    for table in (sweep["grid"], *sweep.get("case", ())):
        table.pop(name, None)
    return sweep


def with_axis(random, sweep, axis, *, plain=False):
    """Give an axis one value, two, a formula, or a value in some cases."""
    sweep, values = without(sweep, axis.name), values_of(axis)
    formulas = [] if plain else FORMULAS.get(axis.kind, [])
    if "case" in sweep and not one_in(random, 3):
        shared = pick(random, values) if one_in(random, 3) else None
        for case in sweep["case"]:
            if not (axis.optional and one_in(random, 4)):
                case[axis.name] = shared or pick(random, values + formulas[:2])
    elif formulas and one_in(random, 4):
        sweep["grid"][axis.name] = (
            some_of(random, formulas) if one_in(random, 4) else pick(random, formulas)
        )
    else:
        sweep["grid"][axis.name] = some_of(random, values)[: 1 if size(sweep) > 3 else 2]
    return sweep


def size(sweep):
    count = len(sweep.get("case", [0]))
    for values in sweep["grid"].values():
        count *= len(values) if isinstance(values, list) else 1
    return count


def with_budget(random, sweep):
    rest = {key: value for key, value in sweep.items() if key not in ("generations", "evaluations")}
    return rest | dict([pick(random, BUDGETS)])


def sweeps(random, *, models=MODELS, plain=False, leave_out=(), valid=True):
    """Draw a sweep one key at a time, and keep each key that the product accepts.

    A ``plain`` one is a grid of values. One that need not be ``valid`` sometimes keeps a key that
    is refused.
    """
    model = BLOCKS if not one_in(random, 3) else pick(random, models)
    sweep = {"model": model, "replicates": 3, "generations": 25, "grid": {}}
    choices, axes = settings_of(model), axes_of(sweep).values()
    fields = model_class(model).model_fields
    sweep |= {name: choices[name][0] for name in fields if fields[name].is_required()}
    needed = [a for a in axes if not (a.optional or a.instead_of) and a.default is None]
    sweep["grid"] = {axis.name: values_of(axis)[:1] for axis in needed}
    if not plain and one_in(random, 2):
        sweep["case"] = [{"name": name} for name in some_of(random, CASE_NAMES)]
        sweep["case"] += [{"name": "z"}] * (len(sweep["case"]) == 1 and one_in(random, 2))
    steps = [(with_axis, axis, {"plain": plain}) for axis in axes if not axis.instead_of]
    steps += [(with_setting, name, {}) for name in sorted(choices, key="until".__eq__)]
    for change, key, options in steps:
        if getattr(key, "name", key) not in leave_out and one_in(random, 2):
            changed = change(random, sweep, key, **options)
            if not refusal(changed):
                sweep = changed
            elif not valid and one_in(random, 15):
                return changed
    changed = with_budget(random, sweep)
    is_formula = any(isinstance(changed.get(key), str) for key in ("generations", "evaluations"))
    return sweep if refusal(changed) or (plain and is_formula) else changed


def edited(random, sweep):
    """Return a sweep with an edit or two of the kind that users make between two runs."""
    sweep, axes = edited(random, sweep) if one_in(random, 4) else deepcopy(sweep), axes_of(sweep)
    kinds = ["axis", "budget", "replicates", "drop", "widen", "until", "case", "axis", "setting"]
    match pick(random, kinds):
        case "budget":
            return with_budget(random, sweep) | {"replicates": pick(random, [3, 2, 5])}
        case "replicates":
            return sweep | {"replicates": pick(random, [5, 1, 70])}
        case "setting":
            return with_setting(random, sweep, pick(random, settings_of(sweep["model"])))
        case "until" if "until" in sweep:
            return {key: value for key, value in sweep.items() if key != "until"} | {
                "replicates": 2
            }
        case "until" if "until" in settings_of(sweep["model"]):
            return with_setting(random, sweep, "until")
        case "drop":
            given = [*sweep["grid"], *(key for case in sweep.get("case", ()) for key in case)]
            return without(sweep, pick(random, [key for key in given if key in axes]))
        # Far enough for the store to need other chunks. A model in Python would take too long.
        case "widen" if size(sweep) < 3 and sweep["model"] != own_code.Climbing.name:
            rate = "q" if "q" in axes else "p_m"
            sweep["grid"][rate] = {"from": 0.01, "to": 0.3, "count": 30}
            return sweep
        case "case" if "case" in sweep:
            sweep["case"] = [sweep["case"][-1] | {"name": pick(random, ["new", "newer"])}]
    return with_axis(random, sweep, pick(random, [a for a in axes.values() if not a.instead_of]))


def respelled(random, sweep):
    """Write the points of a plain sweep in another way: by formulas, cases and defaults."""
    parsed, other, axes = parse_sweep(sweep), deepcopy(sweep), axes_of(sweep)
    grid = other["grid"]
    for name, axis in axes.items():
        if name not in grid and (axis.optional or axis.default is not None) and one_in(random, 3):
            implied = {with_usual(parsed.model.axes, p, [name])[name] for p in parsed.points}
            if len(implied) == 1 and not refusal(other | {"grid": grid | {name: [*implied]}}):
                grid[name] = [*implied]
    ways = {name: pick(random, ["case", "formula", "value", "other form"]) for name in grid}
    in_cases = [name for name, way in ways.items() if way == "case"]
    combinations = itertools.product(*(grid.pop(name) for name in in_cases))
    if in_cases:
        other["case"] = [
            {"name": f"case {number}", **dict(zip(in_cases, values, strict=True))}
            for number, values in enumerate(combinations)
        ]
    for number, name in enumerate(list(grid)):
        if name not in axes or axes[name].kind is str:
            continue
        if ways[name] == "formula":
            grid[f"x{number}"], grid[name] = [3 * v for v in grid[name]], f"x{number} / 3"
        elif ways[name] == "other form" and {"N": "K", "q": "K"}.get(name) in axes:
            form, factor = ("L", "K") if name == "N" else ("qL", "L")
            grid[f"x{number}"], grid[form] = grid.pop(name), f"x{number} * {factor}"
    return other

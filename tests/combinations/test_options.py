"""Every option that is accepted changes something, or the manual says why not."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import event, note

import epochal
from epochal.pipeline.simulation.in_memory import traces_of
from epochal.pipeline.sweeps.sweep import parse_sweep

from .drawing import BLOCKS, axes_of, examples, pick, refusal, sweeps, values_of

WITHOUT_EFFECT = {
    "pressure": (
        "Proportional selection ignores `pressure`",
        lambda a, b: a.get("selection", "proportional") == "proportional" or "parents" in a,
    ),
    "pressure, rounded": (
        "M / p rounded half up",
        lambda a, b: a.get("selection") == "truncation" and breeding(a) == breeding(b),
    ),
    "operator": (
        "`operator` matters only where `crossover` is above 0",
        lambda a, b: not a.get("crossover", a.get("p_c")),
    ),
}
"""For an option, the manual's words on where it changes nothing, and a test for such points."""


def breeding(point):
    return max(int(point["M"] / point["pressure"] + 0.5), 1)


@pytest.mark.parametrize("option", WITHOUT_EFFECT)
def test_the_manual_says_why_an_option_has_no_effect(option):
    manual = (Path(__file__).parents[2] / "docs/family.md").read_text(encoding="utf-8")
    assert WITHOUT_EFFECT[option][0] in " ".join(manual.split())


def eventful(random, **options):
    """Draw one point whose runs differ from each other, so that equal runs mean an equal GA."""
    fixed = ["until", "stop", "record_every", "q", "N", "K"]
    sweep = sweeps(random, plain=True, leave_out=fixed, **options)
    sweep.pop("evaluations", None)
    sweep["grid"] = {name: values[-1] for name, values in sweep["grid"].items()}
    sweep["grid"] |= {"p_m": 0.1} if "p_m" in axes_of(sweep) else {}
    return sweep | {"replicates": 20, "generations": 30}


@examples(150)
def test_another_value_of_an_option_gives_other_runs(random, folder):
    sweep = eventful(random)
    axis = pick(random, [axis for axis in axes_of(sweep).values() if not axis.instead_of])
    values = values_of(axis)
    one = pick(random, values)
    other = pick(random, [value for value in values if value != one])
    note(pair := [sweep | {"grid": sweep["grid"] | {axis.name: v}} for v in (one, other)])
    if any(map(refusal, pair)):
        event("refused")
        return
    a, b = (traces_of(parse_sweep(each))["mean_fitness"].squeeze().values for each in pair)
    if np.array_equal(a, b) and np.ptp(a) > 0:
        reasons = (r for name, r in WITHOUT_EFFECT.items() if name.split(",")[0] == axis.name)
        assert any(applies(*(each["grid"] for each in pair)) for _, applies in reasons)


@examples(60)
def test_crossover_makes_new_strings_wherever_it_is_accepted(random, folder):
    """Streams differ with `crossover` even if no pair is crossed, so this looks at its effect.

    Without mutation, only crossover can better the first generation. Each of 200 runs does so with
    a chance of over 1 in 10, so false alarms are rarer than 1 in 10⁹.
    """
    sweep = eventful(random, models=[BLOCKS])
    breeding_options = ("M", "selection", "pressure", "parents", "elite", "operator")
    ga = {name: value for name, value in sweep["grid"].items() if name in breeding_options}
    if "elite" in ga:
        ga["elite"] = max(ga["M"] - pick(random, [1, 2, 3]), 0)
    note(ga)
    try:
        runs = epochal.simulate(N=30, K=1, q=0, crossover=1, **ga, generations=30, replicates=200)
    except epochal.InputError:
        event("refused")
        return
    best = runs["best_fitness"].squeeze()
    is_alone = ga["M"] == 1 or (
        ga.get("selection") == "truncation"
        and ga.get("parents", breeding({"pressure": 2} | ga)) == 1
    )
    assert bool((best.max("generation") > best[:, 0]).any()) != is_alone

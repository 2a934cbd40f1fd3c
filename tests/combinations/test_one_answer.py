"""One GA has one answer, however it is written and whichever call asks."""

import json

import numpy as np
import xarray as xr
from hypothesis import event, note

import epochal

from .comparing import assert_same, cells, loaded, places_of, values_at
from .drawing import BLOCKS, axes_of, examples, pick, refusal, respelled, sweeps

NO_START = ("start_epoch", "start_score")
OF_A_STORE = ("until", "horizon", "stop", "record_every", "class_shares")


def stored(sweep, store):
    epochal.run(sweep, store, report=False)
    return loaded(store)


def keywords(sweep, *settings):
    return {name: sweep[name] for name in settings if name in sweep} | sweep["grid"]


def without_cases(random, sweep):
    """Move one case into the grid, for the calls that take no cases."""
    case = pick(random, sweep.pop("case", [{}]))
    sweep["grid"] |= {name: value for name, value in case.items() if name != "name"}
    return sweep


@examples(15)
def test_spelling_does_not_matter(random, folder):
    note(sweep := sweeps(random, plain=True, leave_out=["until"]))
    note(other := respelled(random, sweep))
    assert not refusal(other)
    plain, tree = stored(sweep, folder / "plain.zarr"), stored(other, folder / "other.zarr")
    for point, place in cells(plain):
        for there in places_of(tree, point):
            assert_same(values_at(plain, place), values_at(tree, there), point)


@examples(15)
def test_simulate_and_predict_describe_the_stored_runs(random, folder):
    note(sweep := sweeps(random, models=[BLOCKS], leave_out=["until", "horizon"]))
    tree = stored(sweep, folder / "s.zarr")
    settings = {key: value for key, value in sweep.items() if key not in ("model", "grid")}
    traces = epochal.simulate(**settings, **sweep["grid"])
    xr.testing.assert_identical(traces, tree["traces"].to_dataset())
    if "case" in sweep or sweep.get("simulator") == "class-chain":
        return
    try:
        theory = epochal.predict(**keywords(sweep, "fitness"))
    except epochal.InputError as error:
        event("no theory")
        assert "theory" in str(error)
        return
    for point, place in cells(tree):
        own = theory.sel({dim: point[dim] for dim in theory.dims if dim != "epoch"})
        predicted = {
            f"theory/{name}": own[name].values for name in ("refined_level", "epoch_fitness")
        }
        assert_same(values_at(tree, place, ["theory"]), predicted, point)


def drawn_ga(random):
    """Return the keywords of one GA, which may be formulas, and its last epoch."""
    while True:
        sweep = sweeps(
            random, models=[BLOCKS], leave_out=[*NO_START, *OF_A_STORE, "simulator", "q"]
        )
        sweep = without_cases(random, sweep)
        sweep["grid"] = {n: v[0] if isinstance(v, list) else v for n, v in sweep["grid"].items()}
        if not refusal(sweep):
            return keywords(sweep, "fitness", "quorum", "seed")


def last_epoch(ga, folder):
    """Return a GA's last epoch, and its keywords with each formula that q is not in as a value."""
    settings = {name: ga[name] for name in ("fitness",) if name in ga}
    grid = {name: value for name, value in ga.items() if name not in ("fitness", "quorum", "seed")}
    sweep = {"model": BLOCKS, "replicates": 1, "generations": 0, **settings, "grid": grid}
    tree = stored(sweep, folder / "one.zarr")
    ((point, _),) = cells(tree)
    values = {n: point[n] for n in grid if n in point and "q" not in str(grid[n])}
    return int(tree["epochs/outcome"].count()) - 1, ga | values


@examples(5)
def test_critical_q_runs_the_ga_that_it_is_given(random, folder):
    note(ga := drawn_ga(random))
    epoch, as_values = last_epoch(ga, folder)
    del ga["q"], as_values["q"]
    question, store = {"epoch": epoch, "horizon": 20, "rtol": 0.5}, folder / "s.zarr"
    found = epochal.critical_q(**ga, **question, store=store)
    plain = epochal.critical_q(**as_values, **question)
    np.testing.assert_array_equal(found["critical_q"].squeeze(), plain["critical_q"].squeeze())

    # The same store then serves the GA without one of its options.
    options = [name for name, axis in axes_of({"model": BLOCKS}).items() if axis.optional]
    if given := [name for name in options if name in ga and name != "selection"]:
        del ga[pick(random, given)]
        try:
            question["epoch"] = last_epoch(ga | {"q": 0.1}, folder / "fewer")[0]
            again = epochal.critical_q(**ga, **question, store=store)
        except epochal.InputError:
            event("refused")
            return
        new = epochal.critical_q(**ga, **question)
        assert again.sizes == new.sizes
        if again["converged"].all() and new["converged"].all():
            # Each has limits within a factor 1.5, so a factor 2.5 is over 3 standard errors.
            assert abs(np.log(again["critical_q"].item() / new["critical_q"].item())) < np.log(2.5)
        assert epochal.verify(store) == []
        assert not any(map(refusal, json.loads(epochal.open(store).attrs["recipe"])))


@examples(5)
def test_loss_time_runs_the_ga_that_it_is_given(random, folder):
    note(ga := drawn_ga(random) | {"q": 0.15})
    epoch, as_values = last_epoch(ga, folder)
    question = {"epoch": epoch, "rtol": 0.5, "max_work": 1e8}
    found, plain = (epochal.loss_time(**each, **question) for each in (ga, as_values))
    np.testing.assert_array_equal(found["mean_time"].squeeze(), plain["mean_time"].squeeze())

"""A drawn sweep runs through every command, or is refused before anything is written."""

import inspect
import re
import zipfile
from contextlib import suppress

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import event, note

import epochal
from epochal.pipeline.forecast import forecast
from epochal.pipeline.sweeps.toml import as_toml
from epochal.workflows.cli import app

from .comparing import assert_same, cells, loaded, values_at
from .drawing import BLOCKS, MODELS, examples, pick, refusal, settings_of, sweeps

PLOTS = [name for name in epochal.plot.__all__ if name not in ("Style", "curves", "hitchhiking")]


def command(*words):
    assert not app([str(word) for word in words], standalone_mode=False)


@pytest.mark.parametrize("model", MODELS)
def test_every_setting_has_values_to_draw(model):
    assert all(settings_of(model).values())


@examples(10)
def test_a_sweep_runs_through_every_command_or_is_refused_at_once(random, folder):
    note(sweep := sweeps(random, valid=False))
    file, store = folder / "s.toml", folder / "s.zarr"
    file.write_text(as_toml(sweep), encoding="utf-8")
    try:
        command("run", file, "-o", store)
    except epochal.InputError as error:
        event("refused")
        assert refusal(sweep) and "\n" not in str(error), error
        assert list(folder.iterdir()) == [file]
        return
    tree = loaded(store)
    point, place = pick(random, cells(tree))
    at = [f"{name}={point[name]}" for name in place]
    assert epochal.verify(store) == []
    assert "runs are finished" in (folder / "s.html").read_text(encoding="utf-8")
    assert forecast(file, store).runs_left == 0
    command("status", store)
    command("replay", store, *at)

    again = epochal.analyse(epochal.open(store))
    assert_same(values_at(tree, place), values_at(again, place), point)

    command("export", store, *at, "--group", "runs", "-o", folder / "runs.csv")
    table = pd.read_csv(folder / "runs.csv").drop_duplicates("replicate")
    np.testing.assert_array_equal(table["generations"], tree["runs/generations"][place])
    if "case" in point:
        assert {str(name).removeprefix("'") for name in table["case"]} == {point["case"]}
    for suffix in ("nc", "parquet"):
        epochal.export(store, folder / f"group.{suffix}", pick(random, tree.children))
    if sweep["model"] == BLOCKS:
        epochal.export(store, folder / "runs.zip")
        assert zipfile.ZipFile(folder / "runs.zip").testzip() is None
    if "optimum" in tree.children:
        check_plots(random, tree, place)


def check_plots(random, tree, place):
    for name in {pick(random, PLOTS) for _ in range(3)}:
        plot = getattr(epochal.plot, name)
        if "x" in inspect.signature(plot).parameters and name != "critical_q":
            plot(tree, x=pick(random, tree["optimum"].coords))
        elif name in ("critical_q", "threshold_map"):
            with suppress(epochal.InputError):  # these need several values of q, and one of others
                plot(tree)
        else:
            plot(tree.isel(place))
        plt.close("all")


def first_time(tree, event):
    """Return the generation in which each run first did what the methods call this."""
    epochs = tree["epochs"].to_dataset()
    last = epochs["epoch"] == epochs["outcome"].count("epoch") - 1
    ends = epochs["start"] + epochs["duration"]
    return {
        "the optimum appeared": lambda: tree["runs/first_hit"],
        "it entered the last epoch": lambda: epochs["start"].where(last).min("epoch"),
        "an epoch was lost": lambda: ends.where(epochs["outcome"] == 2).min("epoch"),
        "a higher epoch began": lambda: ends.where(epochs["outcome"] == 1).min("epoch"),
    }[event]()


@examples(20)
def test_the_methods_agree_with_the_runs(random, folder):
    note(sweep := sweeps(random))
    epochal.run(sweep, folder / "s.zarr", report=False)
    tree, text = loaded(folder / "s.zarr"), epochal.methods(folder / "s.zarr")
    lengths, ends = tree["runs/generations"], tree["runs/last_generation"]
    text = re.sub(r"(?<=\d),(?=\d{3})", "", text)
    stated = re.search(r"rest on (\d+) runs? of (up to )?(?:(\d+) to )?(\d+) generations", text)
    runs, can_stop, shortest, longest = stated.groups()
    assert (int(runs), int(longest)) == (lengths.count(), lengths.max())
    assert can_stop or int(shortest or longest) == ends.min()
    assert ("Runs were added in rounds" in text) == ("until" in sweep)
    assert "threshold" in tree.children or "error threshold is" not in text
    budget = re.search(r"budget of (.+?) evaluations", text)
    assert (budget and budget[1]) == (str(sweep["evaluations"]) if "evaluations" in sweep else None)
    if "epochs" in tree.children:
        events = re.search(r"A run ended as soon as (.+?)\.", text)
        for words in re.split(", | or ", events[1]) if events else ():
            lengths = np.fmin(lengths, first_time(tree, words))
        # Only first visits are dated, so a rise after a loss can have ended a run sooner.
        has_returned = (tree["epochs/losses"].sum("epoch") > 0) & ("a higher epoch" in text)
        np.testing.assert_array_equal(ends, lengths.where(~has_returned | (ends > lengths), ends))

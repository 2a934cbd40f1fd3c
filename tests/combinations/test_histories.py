"""After any edits that a store accepts, it opens, and its answer is that of a new store."""

import json

import numpy as np
from hypothesis import event, note

import epochal

from .comparing import assert_same, cells, loaded, places_of, values_at
from .drawing import edited, examples, one_in, refusal, sweeps

PER_RUN = ("traces", "runs")


def files(store):
    return {path: path.read_bytes() for path in store.rglob("*") if path.is_file()}


def run_history(random, store):
    """Run a sweep and some edits of it, of which some are interrupted. Return the last accepted."""
    note(sweep := sweeps(random))
    epochal.run(sweep, store, report=False)
    is_whole = True
    for _ in range(5):
        if refusal(changed := edited(random, sweep)):
            continue
        shard, before = (0, 2) if one_in(random, 6) else None, files(store)
        note((changed, shard))
        try:
            epochal.run(changed, store, report=False, shard=shard)
        except epochal.InputError:
            event("an edit was refused")
            assert files(store) == before
        else:
            event("an edit was accepted")
            sweep, is_whole = changed, is_whole and not shard
            assert epochal.verify(store) == []
    epochal.run(sweep, store)
    return sweep, is_whole


@examples(8)
def test_history_does_not_matter(random, folder):
    sweep, is_whole = run_history(random, folder / "s.zarr")
    tree = loaded(folder / "s.zarr")

    if "until" not in sweep:  # which goes on from whatever runs there are
        epochal.run(sweep, folder / "new.zarr", report=False)
        new = loaded(folder / "new.zarr")
        # The store may have more replicates of the same length, which its summaries count.
        first = epochal.analyse(tree.isel(replicate=slice(sweep["replicates"])))
        for point, place in cells(new):
            own, places = values_at(new, place), places_of(tree, point)
            there = places[closest(own, (values_at(tree, there, PER_RUN) for there in places))]
            alike = tree["runs/generations"][there] == own["runs/generations"][0]
            summaries = tree if alike.sum() == sweep["replicates"] else first
            assert_same(values_at(summaries, there, first.children), own, point)

    epochal.run(json.loads(tree.attrs["sweep"]), folder / "whole.zarr", report=False)
    whole = loaded(folder / "whole.zarr")
    for point, place in cells(tree):
        own = values_at(tree, place, ["traces"])
        point.pop("case", None)
        others = [values_at(whole, there, ["traces"]) for there in places_of(whole, point)]
        assert_same(others[closest(own, others)], own, point, a_has_more=True)

    for step in json.loads(tree.attrs["recipe"]):
        epochal.run(step, folder / "again.zarr", report=False)
    if is_whole:
        again = loaded(folder / "again.zarr")
        assert again["runs/generations"].count() == tree["runs/generations"].count()
        for point, place in cells(again):
            own = values_at(again, place)
            others = [values_at(tree, there) for there in places_of(tree, point)]
            assert_same(others[closest(own, others)], own, point)


def closest(own, others):
    """Choose among points that differ in an option which one store leaves at its default."""

    def differences(other):
        ours, theirs = own["traces/mean_fitness"], other["traces/mean_fitness"]
        common = tuple(map(slice, np.minimum(ours.shape, theirs.shape)))
        unlike = np.nansum(np.abs(ours[common] - theirs[common]))
        return unlike, -np.count_nonzero(ours[common] == theirs[common])

    scores = list(map(differences, others))
    return scores.index(min(scores))

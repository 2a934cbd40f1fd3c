"""Stores of other GAs than the Royal Road GA, from the runs to the report."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import epochal
from epochal import InputError
from epochal.pipeline.block_ga import family
from epochal.pipeline.run import update

GRID = {"N": 4, "K": 2, "q": 0.03, "M": 20}
PLAIN = {"replicates": 5, "generations": 80, "grid": GRID}
OPTIONS = {"landscape": ["royal-road", "trap"], "selection": ["proportional", "truncation"]}
MIXED = PLAIN | {"grid": GRID | OPTIONS | {"parents": 20, "elite": [0, 4]}}
AT_DEFAULTS = {"landscape": "royal-road", "selection": "proportional", "parents": 20, "elite": 0}
JUMP = PLAIN | {
    "fitness": "(n + k if n <= N - k or n == N else N - n) * 1e-60",
    "grid": {"N": 6, "K": 1, "k": [2, 3], "q": 0.1, "M": 20, "selection": "sigma"},
}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    store = tmp_path_factory.mktemp("family") / "mixed.zarr"
    update(MIXED, store)
    return store


def test_a_plain_store_grows_into_one_with_options_and_keeps_its_runs(mixed, tmp_path):
    store = tmp_path / "s.zarr"
    plain = epochal.run(PLAIN, store, report=False).compute()
    assert sum(update(MIXED, store, shard=(i, 2)).runs for i in range(2)) == 7 * 5
    grown, direct = epochal.run(MIXED, store, report=False), epochal.open(mixed)
    for group in ("traces", "epochs", "runs"):
        xr.testing.assert_equal(grown[group].to_dataset(), direct[group].to_dataset())
    same = direct["traces/mean_fitness"].sel(AT_DEFAULTS, drop=True)
    xr.testing.assert_equal(same, plain["traces/mean_fitness"])
    assert (plain["traces/best_fitness"].units, same.units) == ("blocks", "score")


def test_predictions_stand_beside_the_royal_road_ga_alone(mixed):
    for group in epochal.open(mixed).children.values():
        for name, values in group.data_vars.items():
            if (group.name == "theory" and name != "runs") or "paper" in name or "refined" in name:
                assert values.count() == values.sel(AT_DEFAULTS).count(), name
    assert epochal.open(mixed)["fitness/paper_level"].count() > 0
    assert "No theory covers" in mixed.with_suffix(".html").read_text("utf-8")


def test_no_threshold_is_predicted_where_only_one_q_makes_the_royal_road_ga(tmp_path):
    sweep = PLAIN | {"grid": GRID | {"q": [0.01, 0.1], "q_back": [0.01, 0.1]}}
    tree = epochal.run(sweep, tmp_path / "s.zarr", report=False)
    has_level = tree["fitness/paper_level"].squeeze().notnull().any("epoch")
    assert has_level.values.tolist() == [[True, False], [False, True]]
    assert tree["threshold/paper_critical_q"].count() == 0


def test_an_elite_is_never_lost_and_is_evaluated_once(mixed):
    tree = epochal.open(mixed).sel(elite=4, landscape="royal-road", selection="proportional")
    assert tree["epochs/losses"].sum() == 0
    hits = tree["runs/first_hit"].values
    assert np.isfinite(hits).all()
    assert tree["optimum/expected_evaluations"].item() == pytest.approx(20 + 16 * hits.mean())


def test_epochs_follow_fitness_and_not_the_score(tmp_path, monkeypatch):
    store = tmp_path / "jump.zarr"
    tree = epochal.run(JUMP, store, report=False).sel(k=3)
    table = tree["epochs/score_fitness"].squeeze()
    assert table.values == pytest.approx(np.array([3, 4, 5, 6, 2, 1, 9]) * 1e-60, rel=1e-15, abs=0)
    classes = tree["fitness/class_fitness"].values.ravel()
    assert classes.tolist() == sorted(table.values)
    best = tree["traces/best_fitness"].squeeze()
    assert np.isin(best, classes).all()
    at_top = best == classes[-1]
    first = at_top.argmax("generation").where(at_top.any("generation"))
    np.testing.assert_array_equal(tree["runs/first_hit"].squeeze(), first)

    # Were the formula to come out otherwise one day, replays would still use the stored table.
    table_of = family.fitness_table
    monkeypatch.setattr(family, "fitness_table", lambda *a: tuple(2 * f for f in table_of(*a)))
    run = epochal.replay(store, 2, k=3, K=1, genomes=range(81))
    fitness = table.values[run["genomes"].sum("bit")]
    assert run["mean_fitness"].values == pytest.approx(fitness.mean(axis=1), rel=1e-12, abs=0)


@pytest.mark.parametrize("point", [AT_DEFAULTS, AT_DEFAULTS | {"elite": 4, "landscape": "trap"}])
def test_a_replay_describes_the_population(mixed, point):
    run = epochal.replay(mixed, 3, genomes=[80, 0, 7], **point)
    assert run["snapshot"].values.tolist() == [0, 7, 80]
    for generation in run["snapshot"].values:
        genomes, now = (
            run["genomes"].sel(snapshot=generation).values,
            run.sel(generation=generation),
        )
        aligned = genomes.reshape(20, 4, 2).all(axis=2)
        assert now["block_frequency"].values == pytest.approx(aligned.mean(axis=0))
        assert now["diversity"] == pytest.approx((genomes[:, None] != genomes).sum() / (20 * 19))
    if point == AT_DEFAULTS:
        np.testing.assert_allclose(run["block_frequency"].sum("block"), run["mean_fitness"], 1e-6)
    plain = epochal.replay(mixed, 3, **point)
    xr.testing.assert_identical(run[list(plain.data_vars)], plain)
    with pytest.raises(InputError, match=r"genomes is 81, .* from 0 to 80"):
        epochal.replay(mixed, 3, genomes=81, **point)


def test_the_command_saves_the_population(mixed, main, tmp_path):
    point = [f"{name}={value}" for name, value in AT_DEFAULTS.items()]
    assert main("replay", mixed, *point, "--population").returncode == 2
    main("replay", mixed, *point, "--genomes", 5, "-o", tmp_path / "run.nc", check=True)
    with xr.open_dataset(tmp_path / "run.nc", engine="scipy") as run:
        assert run["genomes"].shape == (1, 20, 8)


def test_the_plot_shows_an_innovation_sweep_the_diversity_away(tmp_path):
    grid = {"N": 4, "K": 8, "q": 0.002, "M": 400, "landscape": "staircase"}
    sweep = {"seed": 1, "replicates": 1, "generations": 400, "fitness": "n + 1", "grid": grid}
    update(sweep, tmp_path / "s.zarr", report=False)  # the run of the manual's picture
    run = epochal.replay(tmp_path / "s.zarr", population=True)
    lines = {line.get_label(): line.get_data() for line in epochal.plot.hitchhiking(run).lines}
    (shown, new), (_, per_bit) = lines["block 1 aligned"], list(lines.values())[-1]
    run_shown = run.sel(generation=shown.astype(int))
    np.testing.assert_array_equal(new, run_shown["block_frequency"].sel(block=1))
    np.testing.assert_allclose(per_bit, run_shown["block_diversity"][:, 2:].sum("block") / 16)
    assert new[0] < 0.1 < 0.9 < new[-1]
    assert per_bit[-1] < per_bit[0] / 2
    with pytest.raises(InputError, match="population=True"):
        epochal.plot.hitchhiking(epochal.replay(tmp_path / "s.zarr"))
    with pytest.raises(InputError, match="innovations lead to"):
        epochal.plot.hitchhiking(run, epoch=0)
    plt.close("all")


def test_without_differences_of_fitness_there_is_one_epoch(tmp_path):
    tree = epochal.run(PLAIN | {"fitness": "1"}, tmp_path / "drift.zarr")
    assert tree["epochs/exposure"].values.ravel().tolist() == [80] * 5
    assert tree["fitness/level"].item() == 1


def test_a_store_of_options_that_exclude_each_other_describes_its_runs(tmp_path):
    grid = {"N": 3, "K": 2, "q": 0.05, "M": 10, "selection": "truncation"}
    for own in ({"parents": 3}, {"pressure": 5}, {"selection": "rank"}):
        sweep = {"replicates": 3, "generations": 10, "grid": grid | own}
        tree = epochal.run(sweep, tmp_path / "s.zarr")
        again = epochal.run(json.loads(tree.attrs["sweep"]), tmp_path / f"{min(own)}.zarr")
        sums = (each["traces/best_fitness"].sum().values for each in (tree, again))
        np.testing.assert_array_equal(*sums)
    assert "parents = 2 and 3" in epochal.methods(tmp_path / "s.zarr")

"""Sweeps on counts of genotypes: their results, their refusals, and the advice to use them."""

import numpy as np
import pytest

import epochal
from epochal import InputError
from epochal.pipeline.sweeps.sweep import parse_sweep
from epochal.pipeline.sweeps.toml import as_toml

GRID = {"N": 3, "K": 2, "q": 0.01, "M": 10**11}


def sweep(simulator="counts", generations=200, replicates=3, fitness="n", **grid):
    settings = {"simulator": simulator, "fitness": fitness, "generations": generations}
    return {**settings, "replicates": replicates, "grid": GRID | grid}


def test_a_grown_store_replays_and_has_the_predictions_of_the_real_ga(tmp_path):
    store = tmp_path / "counts.zarr"
    epochal.run(sweep(generations=50, replicates=2), store, report=False)
    tree = epochal.run(sweep(), store, report=False)
    traces = epochal.simulate(**GRID, simulator="counts", generations=200, replicates=3)
    stored = tree["traces/mean_fitness"].squeeze().values
    assert stored.dtype == np.float64
    assert np.array_equal(stored, traces.mean_fitness.squeeze())
    replayed = epochal.replay(store, replicate=2)
    assert replayed.class_share.values @ np.arange(4) == pytest.approx(stored[2], rel=1e-6)
    top = tree["fitness"].to_dataset().sel(epoch=3).squeeze()
    assert float(top.level) == pytest.approx(float(top.refined_level), rel=1e-5)
    with pytest.raises(InputError, match="keeps no genomes"):
        epochal.replay(store, replicate=0, population=True)


@pytest.mark.parametrize("start", [{}, {"start_epoch": 10}])
def test_the_level_and_variance_of_a_huge_population_leave_out_its_approach(start, tmp_path):
    """They are those of the late generations. The margins are over five standard errors."""
    table = sweep(generations=1500, replicates=4, N=10, K=6, q=0.001, **start)
    tree = epochal.run(table, tmp_path / "huge.zarr", report=False)
    late = tree["traces/mean_fitness"].squeeze().values[:, 750:]
    top = tree["fitness"].to_dataset().sel(epoch=10).squeeze()
    assert float(top.level) == pytest.approx(late.mean(), abs=late.std())
    assert float(top.variance) == pytest.approx(late.var(), rel=0.5)


def test_the_pilot_finds_a_top_class_that_is_a_tiny_share():
    """On a sharp peak without a way back, the share is (2 (1 - q)^K - 1) / (2 - 1)."""
    share = 0.004
    q = 1 - ((1 + share) / 2) ** (1 / 10)
    parsed = parse_sweep(sweep(fitness="1 + n", N=1, K=10, q=q, q_back=0))
    settled = parsed.model.constants(parsed.points[0])["settled"]
    assert settled[1] == pytest.approx(share * GRID["M"], rel=0.2)
    # With multiplicative fitness, each bit is a 1 with the chance 1 - q / s, independently.
    parsed = parse_sweep(sweep(fitness="0.9 ** (N - n)", N=20, K=1, q=0.05, q_back=0))
    settled = parsed.model.constants(parsed.points[0])["settled"]
    assert settled == pytest.approx(0.5 ** np.arange(21) * GRID["M"], rel=0.2)
    parsed = parse_sweep(sweep(fitness="1 + n", N=1, K=10, q=0.5, q_back=0, elite=1))
    assert parsed.model.constants(parsed.points[0])["quorum"][1] == 1  # the elite alone


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (sweep(crossover=[0, 0.5]), "not support the option crossover"),
        (sweep(N=20, K=8), 'has 3,108,105 types.*simulator = "bits"'),
        (sweep(N=1000, K=100, landscape="staircase"), r"has 2e\+2004 types"),
        (sweep(M=10**11 + 1), "above the limit of 100,000,000,000"),
        (sweep(N=4, landscape="hierarchical", start_epoch=11), "no string has that"),
        (sweep("bits", elite=1), 'above the limit.*simulator = "counts" can'),
        (
            sweep("bits", crossover=1),
            "limit.*either: .* the option crossover",
        ),
    ],
)
def test_what_cannot_run_is_refused_with_what_to_use(table, message):
    with pytest.raises(InputError, match=message):
        parse_sweep(table)


def test_a_users_landscape_is_refused():
    epochal.register_landscape(top=1, name="first")(lambda bits, N, K: bits[0])
    with pytest.raises(InputError, match=r'built-in landscape, not first.*simulator = "bits"'):
        parse_sweep(sweep(landscape="first"))


@pytest.mark.parametrize(
    ("table", "advised"),
    [
        (sweep("bits", M=[100, 10**6]), True),
        (sweep("bits", M=10**6, crossover=[0, 1]), False),
        (sweep("bits", M=10**6, N=[3, 30], K=8), False),
        (sweep("bits", M=2000, N=10, K=6, generations=10**6), False),
        (sweep(), False),
    ],
)
def test_counts_are_advised_where_they_serve_and_are_much_faster(table, advised):
    parsed = parse_sweep(table)
    assert len(parsed.model.advice(parsed.points, parsed.generations, quick=True)) == advised


def test_run_and_dry_run_give_the_advice(tmp_path, main):
    (tmp_path / "large.toml").write_text(as_toml(sweep("bits", 1000, 1, M=10**5)))
    for options in (["--dry-run"], ["--no-report"]):
        done = main("run", "large.toml", *options, cwd=tmp_path, check=True)
        assert (done.stdout + done.stderr).count('With simulator = "counts"') == 1

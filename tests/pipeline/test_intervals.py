"""The limits of the Royal Road's summaries, at settings where simpler estimators fail.

Where a test counts intervals, 95% ones fall short of its count less than once in 10,000 tries.
"""

import numpy as np
import pytest

import epochal
from epochal.pipeline.block_ga.model import RoyalRoadModel
from epochal.pipeline.epochs.analyses.threshold import Bracket
from epochal.pipeline.model.runs import blank_traces
from epochal.pipeline.variable_length.model import VariableLength


def simulate(runs, generations, stop=(), **values):
    model = RoyalRoadModel(stop=stop)
    point = model.point({"crossover": 0} | values)
    batch = model.batch(point, model.constants(point), 11, np.arange(runs))
    traces = blank_traces(model, point, runs, 2)
    batch.advance(generations, traces, record_every=generations)
    results = batch.results() | traces
    pool = {v.name: v.decode(results[v.name]) for v in model.run_variables()}
    return model, point, pool | {"last_generation": results["last_generation"].astype(float)}


def estimates(model, point, pool, size, path, epoch):
    """Return the value and the limits of one quantity, over disjoint sweeps of this size."""
    found = []
    for first in range(0, len(pool["start"]), size):
        summary = model.summary(point, 1)
        summary.add({name: values[first : first + size] for name, values in pool.items()})
        result = summary.result()
        found.append([result[path + end][epoch] for end in ("", "_low", "_high")])
    return np.transpose(found)


@pytest.mark.parametrize("stop", [[], ["innovation"]])
def test_a_first_epoch_that_few_runs_wait_in_has_limits_that_cover(stop):
    """Only 2% of initial populations lack a block, but their waits are half of the mean."""
    values = {"N": 8, "K": 8, "q": 0.001, "M": 128}
    durations = simulate(50_000, 10**6, ["innovation"], **values)[2]["duration"][:, 0]
    truth = np.nanmean(durations)
    assert truth == pytest.approx(2.2, rel=0.15)
    pool = simulate(40 * 30, 400, stop, **values)
    value, low, high = estimates(*pool, 30, "durations/mean_duration", 0)
    assert np.count_nonzero(value < 1.1) > 10
    assert np.count_nonzero((low <= truth) & (truth <= high)) >= 31
    # Only the next epoch can show how long the missed waits are.
    assert np.median(high) == np.inf if stop else np.median(high) < 100


def test_a_mean_duration_covers_when_runs_end_too_soon(reference):
    """A tenth of the visits are censored, and the curve's own tail is too short."""
    values = {"N": 10, "K": 6, "q": 0.001, "M": 500, "crossover": 0}
    (setting,) = (s for s in reference("epochs")["first_visits"] if s.items() >= values.items())
    (truth,) = (epoch["mean_duration"] for epoch in setting["epochs"] if epoch["n"] == 5)
    pool = simulate(3000, 300, **values)
    value, low, high = estimates(*pool, 3000, "durations/mean_duration", 5)
    assert low < value < 0.95 * truth < truth < high


def test_limits_are_empty_only_where_the_quantity_is_certain():
    """Mutations are so rare that these runs see none."""
    pool = simulate(5, 20, N=3, K=4, q=1e-8, M=20, start_epoch=2)
    for path, truth in [("fitness/level", 2), ("fitness/variance", 0)]:
        value, low, high = estimates(*pool, 5, path, 2)
        assert value == truth and 0 < high - low < 0.1
    assert not estimates(*simulate(5, 20, N=3, K=12, q=1e-8, M=2), 5, "fitness/level", 0).any()


def test_a_rare_variable_length_string_has_limits_that_cover():
    """Few of 30 runs have the mutant 1, whose mean share is known exactly without selection."""
    model = VariableLength(max_length=1, initial={"0": 1})
    point = model.point({"M": 20, "p_c": 0, "p_m": 5e-4, "operator": "one-point"})
    batch, traces = model.batch(point, {}, 11, np.arange(3000)), blank_traces(model, point, 3000, 2)
    batch.advance(20, traces, record_every=20)
    pool, truth, covered = traces | batch.results(), (1 - (1 - 1e-3) ** 20) / 2, 0
    for first in range(0, 3000, 30):
        summary = model.summary(point, 20)
        summary.add({name: pool[name][first : first + 30].astype(float) for name in summary.reads})
        result = summary.result()
        low, high = (result[f"trajectories/proportion_{end}"] for end in ("low", "high"))
        covered += low[1, 1] <= truth <= high[1, 1] < 0.2
    assert covered >= 85


def sweep(q, M, replicates, generations, **more):
    grid = {"N": 10, "K": 6, "q": q, "M": M, "crossover": 1, "start_epoch": 10}
    sizes = {"replicates": replicates, "generations": generations, "record_every": generations}
    return {"seed": 1, "grid": grid, **sizes, **more}


@pytest.mark.slow
def test_a_coarse_grid_holds_the_threshold_that_a_fine_one_finds(tmp_path):
    q = [0.0009, 0.0045, 0.006, 0.0063, 0.0066, 0.0069, 0.009]
    tree = epochal.run(sweep(q, 400, 100, 5000, stop=["loss"]), tmp_path / "s.zarr")
    fine = tree["threshold"].to_dataset().sel(epoch=10).squeeze()
    assert fine["critical_q"] == pytest.approx(0.00663, rel=0.03)
    assert fine["critical_q_high"] < 1.04 * fine["critical_q_low"]
    for coarse in ([0.006, 0.009], [0.0045, 0.009], [0.0009, 0.009]):
        found = epochal.analyse(tree.sel(q=coarse))["threshold"].sel(epoch=10)
        low, high, to_add = (
            found[n].item() for n in ("critical_q_low", "critical_q_high", "next_q")
        )
        assert coarse[0] * 0.999 < low < fine["critical_q"] < high < coarse[1] * 1.001
        assert low < to_add < high


@pytest.mark.slow
def test_an_epoch_that_is_seen_only_at_high_q_has_too_little_exposure(tmp_path):
    tree = epochal.run(sweep([0.001, 0.002, 0.006, 0.0085], 100, 10, 1000), tmp_path / "s.zarr")
    assert tree["destabilization/exposure"].sel(epoch=8, q=0.001) == 0
    assert tree["threshold/bracket"].sel(epoch=8) == Bracket.LITTLE_EXPOSURE

import doctest
import pickle
from itertools import product

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import epochal
from epochal.errors import InputError
from epochal.pipeline.block_ga.predict import datasets as prediction
from epochal.pipeline.block_ga.predict.datasets import infinite_population, predict
from epochal.pipeline.block_ga.predictions.variables import (
    PREDICTED,
    REFINED,
    paper_variables,
    refined_variables,
)
from epochal.theory import refined


def test_every_reference_value(reference):
    for name, case in reference("royal-road")["cases"].items():
        landscape = {axis: case[axis] for axis in "NKq"}
        theory = predict(**landscape, M=case["M"])
        for key in case.keys() - {*"NKqM", "mean_fitness_at_generation"} & theory.keys():
            expected = np.array(case[key], dtype=float)
            assert_allclose(theory[key].values.ravel(), expected, rtol=1e-8, err_msg=name + key)
        assert {key for key, value in case.items() if isinstance(value, list)} <= theory.keys()
        means = infinite_population(**landscape, generations=1000)["mean_fitness"].squeeze()
        for t, expected in case["mean_fitness_at_generation"].items():
            assert means.sel(generation=int(t)).item() == pytest.approx(expected, rel=1e-8, abs=0)


def test_a_grid_is_its_points_sorted_and_padded():
    theory = predict(N=[5, 3, 5], K=4, q=[0.01, 0.001], M=[100, 10])
    assert theory.sizes == {"N": 2, "K": 1, "q": 2, "M": 2, "epoch": 6}
    assert theory["M"].values.tolist() == [10, 100]
    for N, q, M in product([3, 5], [0.001, 0.01], [10, 100]):
        for name, (values,) in paper_variables(N, 4, [q], [M]).items():
            assert theory[name].dims == ("N", "K", "q", "M", "epoch")
            found = theory[name].sel(N=N, K=4, q=q, M=M).values
            assert_array_equal(found, np.append(values, [np.nan] * (5 - N)))


@pytest.mark.parametrize("N", [1, 10, 30])
def test_the_papers_values_are_the_same_to_the_last_digit_alone_and_among_others(N):
    q, M = zip(*product([0.3, 0.0, 1e-7, 0.001, 0.02, 0.7], [5, 1e9, 200]), strict=True)
    together = paper_variables(N, 3, q[1:], M[1:])
    for row, case in enumerate(zip(q[1:], M[1:], strict=True)):
        for name, (alone,) in paper_variables(N, 3, *np.c_[list(case)]).items():
            assert_array_equal(together[name][row], alone, f"{name} at {case}")


def test_trajectories_over_a_grid():
    path = infinite_population(N=[2, 4], K=[3, 1], q=0.01, generations=0)
    assert path["class_share"].dims == ("N", "K", "q", "generation", "fitness")
    assert path["class_share"].sel(N=2, fitness=[3, 4]).isnull().all()
    assert_allclose(path["class_share"].sum("fitness"), 1)
    assert_allclose(path["mean_fitness"].squeeze(), np.outer([2, 4], [1 / 2, 1 / 8]))


def test_everything_is_labelled():
    for dataset in (
        predict(N=2, K=2, q=0.1, M=5),
        infinite_population(N=2, K=2, q=0.1, generations=2),
    ):
        for variable in dataset.variables.values():
            assert variable.attrs["long_name"] and variable.attrs["units"]


@pytest.mark.parametrize("N", [1, 2, 30])
@pytest.mark.parametrize("K", [1, 6, 55, 1030, 100_000])
def test_extremes_give_numbers_or_nan(N, K):
    for q in [0.0, 1e-300, 1e-11, 0.01, 0.5, 0.999, 1.0]:
        values = paper_variables(N, K, [q] * 3, [1, 2, 1e12])
        assert values.keys() == PREDICTED.keys()
        assert not np.isinf(list(values.values())).any()
        for name in values.keys() - {"eigenvalues", "log10_destabilization_time"}:
            assert not (values[name] < 0).any(), (name, q)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"q": 2}, "q"),
        ({"N": []}, "N"),
        ({"generations": -1}, "generations is -1"),
        ({"generations": [5]}, "generations is"),
        ({"generations": 10**12}, "fewer generations"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        infinite_population(**{"N": 3, "K": 4, "q": 0.01, "generations": 5} | change)


def test_docstring_examples():
    result = doctest.testmod(prediction)
    assert result.attempted and not result.failed


@pytest.fixture
def computed(monkeypatch):
    """The points for which the refined theory has been evaluated."""
    points, original = [], refined.predict

    def recording(gas, sizes):
        points.extend((ga.N, ga.K, ga.q, M) for ga, M in zip(gas, sizes, strict=True))
        return original(gas, sizes)

    monkeypatch.setattr(refined, "predict", recording)
    return points


def test_refined_variables_are_computed_only_when_and_where_they_are_read(computed):
    theory = predict(N=[3, 5], K=4, q=[0.001, 0.01], M=[50, 100])
    repr(theory)
    theory["epoch_duration"].mean()
    chosen = theory.sel(N=5, q=0.01, M=[100, 50])
    assert computed == []
    chosen["refined_level"].to_numpy()
    assert sorted(computed) == [(5, 4, 0.01, 50), (5, 4, 0.01, 100)]
    theory.load()
    assert len(computed) == len(set(computed)) == 8


def test_a_refined_grid_is_its_points_padded():
    theory = predict(N=[5, 3], K=4, q=0.01, M=[100, 30])
    for N, M in product([3, 5], [30, 100]):
        values = refined_variables(refined.predict([refined.Algorithm(N, 4, 0.01)], [M]))
        assert values.keys() == REFINED.keys()
        for name in REFINED:
            padding = [False if name.endswith("_holds") else np.nan] * (5 - N)
            found = theory[name].sel(N=N, K=4, q=0.01, M=M).values
            assert_array_equal(found, np.append(values[name][0], padding))
            assert found.dtype == values[name].dtype


@pytest.mark.parametrize(
    "use",
    [
        lambda theory: theory.isel(N=0, K=0, q=1, M=0, epoch=2),
        lambda theory: theory.isel(M=[1, 1, 0], epoch=slice(None, None, -2)),
        lambda theory: theory.isel(M=[]),
        lambda theory: theory.isel(q=xr.Variable("pair", [0, 1]), M=xr.Variable("pair", [1, 0])),
        lambda theory: theory.squeeze().transpose("epoch", ...),
        lambda theory: theory.chunk(M=1),
        lambda theory: pickle.loads(pickle.dumps(theory)),
        lambda theory: theory.copy(deep=True),
    ],
)
def test_lazy_variables_behave_like_arrays(use):
    grid = {"N": [2, 3], "K": 3, "q": [0.001, 0.01], "M": [30, 60]}
    xr.testing.assert_identical(use(predict(**grid)).load(), use(predict(**grid).load()).load())


def test_writing_to_a_refined_variable_changes_no_later_prediction():
    setting = {"N": 3, "K": 3, "q": 0.01, "M": 30}
    theory, before = predict(**setting), predict(**setting).load()
    theory["refined_epoch_duration"][..., 1] = 0
    assert theory["refined_epoch_duration"].sel(epoch=1).item() == 0
    xr.testing.assert_identical(predict(**setting), before)


def test_options_are_dimensions_and_the_paper_keeps_to_its_own_ga():
    setting = {"N": 4, "K": 3, "q": 0.01, "M": 45}
    plain = predict(**setting).squeeze(drop=True)
    crossed = predict(**setting, crossover=[0, 1]).squeeze(drop=True)
    xr.testing.assert_identical(crossed.sel(crossover=0, drop=True), plain)
    crossed = crossed.sel(crossover=1)
    assert_array_equal(crossed["epoch_fitness"], plain["epoch_fitness"])
    assert crossed["epoch_duration"].isnull().all()
    assert_array_equal(crossed["refined_level"], refined.level(*setting.values(), crossover=1))

    family = predict(**setting, selection="truncation", pressure=2, fitness="s ** n", s=[2, 3])
    assert family["epoch_fitness"].isnull().all()
    options = {"selection": "truncation", "pressure": 45 / 23, "fitness": (1, 3, 9, 27, 81)}
    level = family["refined_level"].sel(s=3).squeeze()
    assert_array_equal(level, refined.level(*setting.values(), **options))
    assert level.attrs["units"] == "fitness"


def test_a_store_holds_the_refined_predictions_and_thresholds_of_its_ga(tmp_path):
    grid = {"N": 4, "K": 3, "q": [0.02, 0.04], "M": 30, "selection": "tournament"}
    for name, extra in (("a", {}), ("b", {"q_back": 0.02})):
        sweep = {"generations": 20, "replicates": 2, "grid": grid | extra}
        tree = epochal.run(sweep, tmp_path / f"{name}.zarr")
        found = tree["theory/refined_level"].sel(q=0.02).squeeze()
        assert_array_equal(found, predict(**grid)["refined_level"].sel(q=0.02).squeeze())
        rates, _ = refined.critical_q(4, 3, 30, 1000, selection="tournament")
        # With q_back fixed, the GA at any other q is one that the theory does not cover.
        expected = rates * np.nan if extra else rates
        assert np.isfinite(rates[4])
        assert_array_equal(tree["threshold/refined_critical_q"].squeeze(), expected)

"""Options that work alone, where they meet."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot as plt

import epochal
from epochal import InputError
from epochal.pipeline.forecast import forecast
from epochal.pipeline.sweeps.sweep import load_sweep, parse_sweep

GRID = {"N": 3, "K": 3, "q": 0.02, "M": 20}
VALLEY = "1 if n == 0 else (1 + s if n == N else 1 - d)"


def table(grid=None, **more):
    given = {name: v for name, v in (GRID | (grid or {})).items() if v is not None}
    budget = {} if "evaluations" in more else {"generations": 20}
    return {"replicates": 3, **budget, "grid": given} | more


def points(grid=None, **more):
    return parse_sweep(table(grid, **more)).points


def until(quantity, **more):
    return {"until": {"quantity": quantity, "precision": 0.3, **more}, "replicates": 20_000}


def test_cases_that_share_a_text_are_stored(tmp_path):
    cases = [{"M": M, "selection": "tournament"} for M in (10, 20)]
    epochal.run(table({"M": None}, case=cases), tmp_path / "s.zarr")
    for engine in ("epochal", "zarr"):
        tree = xr.open_datatree(tmp_path / "s.zarr", engine=engine)
        assert tree["optimum"]["selection"].item() == "tournament"


@pytest.mark.parametrize(
    ("formulas", "values"),
    [
        ({"pressure": "M // 2", "selection": "tournament"}, {"pressure": 10}),
        ({"crossover": "M / 20"}, {"crossover": 1}),
        ({"q_back": "c / L", "c": 0}, {"q_back": 0}),
        ({"elite": "M // 10"}, {"elite": 2}),
        ({"M": "2 * L + 2", "epoch": "N"}, {"M": 20, "epoch": 3}),
    ],
)
def test_critical_q_takes_formulas(formulas, values):
    common = {"N": 3, "K": 3, "M": 20, "epoch": 3, "horizon": 50, "rtol": 0.2}
    plain = {name: v for name, v in (formulas | values).items() if name != "c"}
    a, b = (epochal.critical_q(**common | each).squeeze() for each in (formulas, plain))
    np.testing.assert_array_equal(a.to_array(), b.to_array())
    assert all(a[name] == value for name, value in values.items())


@pytest.mark.slow
def test_critical_q_by_splitting_takes_formulas():
    common = {"N": 3, "K": 6, "epoch": 3, "horizon": 2e7, "rtol": 0.2}
    a, b = (epochal.critical_q(**common, M=M)["critical_q"].item() for M in ("3 * L", 54))
    assert a == b > 0


@pytest.mark.parametrize(
    "option", [{"selection": "tournament", "pressure": "M // 5"}, {"q_back": 0}, {"elite": 1}]
)
def test_critical_q_gives_its_own_ga_from_a_store_that_holds_others(option, tmp_path):
    common = {"N": 3, "K": 3, "M": 20, "epoch": 3, "horizon": 50, "rtol": 0.2}
    alone = [epochal.critical_q(**common, **each) for each in (option, {})]
    for first, second in ((0, 1), (1, 0)):
        store = tmp_path / f"{first}.zarr"
        for number in (first, second):
            found = epochal.critical_q(**common, **(option, {})[number], store=store)
            xr.testing.assert_allclose(found, alone[number])
    assert epochal.critical_q(**common | {"horizon": 20}, store=store)["converged"].all()


def test_predict_and_loss_time_take_formulas():
    tied, plain = (epochal.predict(N=[2, 4], K=5, q=q, M=50) for q in ("0.1 / L", [0.01, 0.005]))
    assert tied["q"].values.tolist() == [0.01, 0.005]
    xr.testing.assert_equal(
        tied["refined_level"].sel(N=4).variable, plain["refined_level"].sel(N=4, q=0.005).variable
    )
    times = [epochal.loss_time(**GRID | {"q": q}, epoch=3, rtol=0.5) for q in ("0.9 / L", 0.1)]
    assert times[0]["mean_time"].item() == times[1]["mean_time"].item()
    with pytest.raises(InputError, match="infinite"):
        epochal.infinite_population(N=2, K=2, q="1 / M", generations=1)


def test_crossover_is_refused_where_no_pair_is_bred():
    steady = {"selection": "truncation", "M": 21, "parents": 20, "elite": 20, "crossover": 1}
    with pytest.raises(InputError, match=r"one child .* M = 22"):
        points(steady)
    assert points(steady | {"M": 22}) and points(steady | {"crossover": 0})


@pytest.mark.parametrize("simulator", ["bits", "counts"])
def test_start_score_is_the_score_whatever_the_order_of_fitness(simulator):
    depths = [-0.003, 0, 0.003]
    ga = {"fitness": VALLEY, "N": 2, "K": 1, "s": 0.1, "d": depths, "M": 9, "simulator": simulator}
    first = epochal.simulate(**ga, q=0, start_score=[0, 1, 2], generations=0).squeeze()
    expected = [[1, 1, 1], [1 - d for d in depths], [1.1] * 3]
    np.testing.assert_allclose(first["mean_fitness"].transpose("start_score", "d"), expected)
    assert first["start_epoch"].sel(start_score=0).values.tolist() == [0, 0, 1]

    # Scores 0 and 1 have one fitness. With every bit flipped, only the first becomes the optimum.
    flipped = epochal.simulate(**ga | {"d": 0}, q=1, start_score=[0, 1], generations=1).squeeze()
    np.testing.assert_allclose(flipped["mean_fitness"].sel(generation=1), [1.1, 1])


@pytest.mark.parametrize("landscape", ["royal-road", "staircase", "hierarchical", "trap"])
def test_start_score_makes_a_string_of_that_score(landscape, tmp_path):
    scores = {"hierarchical": [0, 1, 2, 4, 5, 12], "trap": [0, 3, 7, 8]}.get(landscape, range(5))
    grid = {"N": 4, "K": 2, "landscape": landscape, "start_score": list(scores)}
    epochal.run(table(grid, fitness="1 + n % 2", generations=0), tmp_path / "s.zarr", report=False)
    for score in scores:
        run = epochal.replay(tmp_path / "s.zarr", 1, start_score=score, genomes=0)
        blocks = run["genomes"].values[0, 0].reshape(4, 2).sum(axis=1)
        aligned = blocks == 2
        assert score == {
            "royal-road": aligned.sum(),
            "staircase": aligned.cumprod().sum(),
            "hierarchical": sum(g * aligned.reshape(-1, g).all(axis=1).sum() for g in (1, 2, 4)),
            "trap": np.where(aligned, 2, 1 - blocks).sum(),
        }[landscape]  # fmt: skip
    assert "of the score start_score" in epochal.methods(tmp_path / "s.zarr")


def test_a_start_gives_the_same_runs_as_a_score_and_as_a_class():
    a, b = (
        epochal.simulate(**GRID, **{key: 2}, generations=9)
        for key in ("start_score", "start_epoch")
    )
    np.testing.assert_array_equal(a["mean_fitness"], b["mean_fitness"])


def test_a_start_epoch_that_means_several_scores_is_refused(tmp_path):
    valley = {"N": 2, "K": 1, "s": 0.1, "start_epoch": 1}
    for change, message in [
        ({"d": [-0.003, 0, 0.003]}, "score 1 at d = -0.003 and the score 2 at d = 0"),
        ({"d": 0, "start_epoch": 0}, "score 0 and the score 1. .*start_score"),
        ({"d": 0, "start_score": 1}, "both start_epoch and start_score"),
        ({"d": 0, "start_epoch": None, "start_score": 3}, "from 0 to 2"),
    ]:
        with pytest.raises(InputError, match=message):
            points(valley | change, fitness=VALLEY)
    epochal.run(table(valley | {"d": 0.003}, fitness=VALLEY), tmp_path / "s.zarr", report=False)
    with pytest.raises(InputError, match="start_score"):
        epochal.run(table(valley | {"d": -0.003}, fitness=VALLEY), tmp_path / "s.zarr")


def test_a_threshold_of_a_plateau_needs_no_start_score():
    found = epochal.critical_q(N=4, K=2, M=20, fitness="min(n, 3)", epoch=3, horizon=50, rtol=0.3)
    assert found["converged"].all()


@pytest.mark.parametrize("q", [{"q": "1 / L"}, {"q": None, "qL": 1}])
def test_the_rounding_of_q_does_not_show_in_formulas(q):
    others = {"M": "1 // q", "elite": "1 / q - ceil(1 / q) + (qL < 1) + (q * L > 1) + 1 % q"}
    others["elite"] += " + round(q * L * 2.5) + round(q * L * 1.5) - 4"
    others |= {"selection": "tournament", "pressure": "1 / q"}
    for point in points({"N": list(range(1, 1001)), "K": 1} | q | others):
        assert (point["M"], point["pressure"]) == (point["L"], point["L"])
        assert (point["qL"], point["elite"]) == (1, 0)


def test_a_rate_per_genome_is_one_number_at_every_length():
    rates = {"from": 0.1, "to": 3, "count": 7, "scale": "log"}
    found = points({"N": list(range(3, 200)), "q": "c / L", "c": rates})
    assert all(point["qL"] == point["c"] for point in found)
    assert points({"N": 10, "q": 1 / 30})[0]["qL"] == 1


def test_rounding_is_exact_for_whole_numbers_of_any_size():
    (point,) = points({"M": "(3 * 10 ** 10 * K - 1) // K"}, simulator="counts")
    assert point["M"] == 3 * 10**10 - 1


@pytest.mark.parametrize(
    ("grid", "more", "message"),
    [
        ({"M": "1.000 * K"}, {}, "no thousands separator. Write 1000"),
        ({"M": "2.500 // K"}, {}, "no thousands separator. Write 2500"),
        ({"q": "1 / (1.000 * L)"}, {}, "no thousands separator"),
        ({}, {"evaluations": "1.000 * M"}, "no thousands separator"),
        ({"q": "min(0,5, c / L)", "c": 1}, {}, "0,5 in it is two numbers. Write decimals with"),
        ({"q": "0,5 / L"}, {}, "decimals with a point"),
        ({"M": "max(1,000, L)"}, {}, "thousands plainly"),
        ({}, {"fitness": "max(n, 0,1)"}, "decimals with a point"),
        ({"elite": "10%"}, {}, "no percentage"),
        ({"q": {"from": "1 / L", "to": 0.5, "count": 3}}, {}, "no formula"),
        ({}, {"replicates": "10 * M"}, "no formula"),
        ({}, {"fitness": "1 + n * (t % 20 < 10)"}, "cannot follow the time.* phases"),
        ({}, {"fitness": "n + generation"}, "phases"),
        ({"q": "0.1 / t"}, {}, "phases"),
        ({"q": "0.1 / M"}, {"fitness": "n + time"}, "phases"),
        ({"pressure": 3}, {"case": [{"name": "a"}, {"name": "b"}]}, "^pressure is given, but"),
        (
            {},
            {"case": [{"name": "a", "pressure": 3}, {"name": "b", "selection": "rank"}]},
            "in case 'a', pressure is given",
        ),
        ({"elite": 2}, until("mean_time"), "best individual always survives"),
        ({"elite": [0, 2]}, until("mean_duration", epoch=3), "elite = 2.*always survives"),
        ({"start_epoch": 3}, until("mean_time", epoch=2), "say nothing of epoch 2"),
        ({"start_score": 3}, until("level", epoch=2), "say nothing of epoch 2"),
        ({"start_epoch": 3, "q": [0.01, 0.1]}, until("critical_q", epoch=1), "say nothing"),
        ({"start_epoch": 0}, until("mean_time"), "epoch 0 cannot be lost"),
        ({"start_epoch": 1, "q": 0}, until("expected_evaluations"), "reach the optimum"),
        ({"start_score": 1, "q_back": 0}, until("success_rate"), "reach the optimum"),
        ({"start_score": 3, "q": 0, "q_back": 0.1}, until("mean_time"), "stay in the epoch"),
        ({"N": 4, "landscape": "hierarchical"}, until("level", epoch=3), "reach epoch 3"),
        ({"q": "5% + 1 / L"}, {}, "no percentages"),
        ({"elite": "M * 20 % - 1"}, {}, "no percentages"),
        ({"q": "0.1 / start_epoch"}, {}, "start_epoch has no value"),
        ({}, until("mean_time", epoch=3) | {"stop": "optimum"}, "stop on entering"),
        ({"start_epoch": 1}, until("level", epoch=2) | {"stop": "innovation"}, "stop on leaving"),
    ],
)
def test_refusals_name_the_cause(grid, more, message):
    with pytest.raises(InputError, match=message):
        parse_sweep(table(grid, **more))


def test_commas_and_points_that_can_mean_one_thing_are_accepted():
    (point,) = points({"M": "max(1,2*L)", "elite": "0.125 * 8", "q": "min(0, 5, L)"})
    assert (point["M"], point["elite"], point["q"]) == (18, 1, 0)


@pytest.mark.parametrize(
    ("option", "user", "other"),
    [
        ({"pressure": [2, 4]}, {"selection": "tournament"}, {}),
        ({"parents": [2, 4]}, {"selection": "truncation"}, {"selection": "rank"}),
        ({"operator": ["two-point", "uniform"]}, {"crossover": 1}, {}),
    ],
)
def test_an_option_of_the_grid_needs_only_one_case_that_uses_it(option, user, other):
    cases, common = (
        [{"name": "user", **user}, {"name": "other", **other}],
        GRID | {"generations": 30},
    )
    both = epochal.simulate(**common, **option, case=cases)["mean_fitness"]
    alone = epochal.simulate(**common, **option, **user)["mean_fitness"]
    np.testing.assert_array_equal(both.sel(case="user").squeeze(), alone.squeeze())
    plain = epochal.simulate(**common, **other)["mean_fitness"].squeeze()
    np.testing.assert_array_equal(both.sel(case="other").squeeze(), [plain, plain])


def test_a_list_of_formulas_makes_cases():
    found = points({"q": ["c/L", "2*c/L", 0.5], "c": 0.9})
    assert {p["case"]: p["q"] for p in found} == {
        "q = c / L": 0.1,
        "q = 2 * c / L": 0.2,
        "q = 0.5": 0.5,
    }
    found = points({"M": ["L", "2 * L"]}, case=[{"name": "a"}, {"name": "b", "elite": 1}])
    assert [(p["case"], p["M"], p["elite"]) for p in found][1:3] == [
        ("a, M = L", 9, 0),
        ("b, M = 2 * L", 18, 1),
    ]
    assert parse_sweep(table({"q": ["1/4", "1/2"]})).grid["q"] == [0.25, 0.5]


def test_formulas_round_and_take_logarithms():
    grid = {"N": "log2(8)", "M": "ceil(L * log(L))", "elite": "floor(M / 7) + round(log10(K + 7))"}
    assert [points(grid)[0][name] for name in grid] == [3, 20, 3]
    assert points({"floor": 1}, fitness="max(floor, floor(n / 2))")[0]["floor"] == 1


@pytest.mark.parametrize("written", ["5%", '"5%"', "5 %  # or 10%", "0.05"])
def test_a_share_can_be_a_percentage(written, tmp_path):
    lines = ["replicates = 9", "generations = 9", 'fitness = """n\n+ 5 % 2"""', "[grid]"]
    lines += ["N = 3", "K = 3", "M = 9", "q = [0.1%, 2.5%]", "[until]", 'quantity = "level"']
    (tmp_path / "s.toml").write_text("\n".join([*lines, f"precision = {written}"]))
    sweep = load_sweep(tmp_path / "s.toml")
    assert (sweep.model.until.precision, sweep.grid["q"]) == (0.05, [0.001, 0.025])


def test_a_decimal_comma_in_a_percentage_is_refused(tmp_path):
    (tmp_path / "s.toml").write_text("[grid]\nq = [1,5%]")
    with pytest.raises(InputError, match="decimals with a point"):
        load_sweep(tmp_path / "s.toml")


def test_a_budget_can_be_a_formula(tmp_path, main):
    store, grid = tmp_path / "s.zarr", {"N": [2, 4], "M": 10}
    lengths = epochal.run(table(grid, evaluations="100 * N"), store)["runs/generations"]
    assert lengths.max("replicate").squeeze().values.tolist() == [19, 39]
    assert "a budget of 100 * N evaluations" in epochal.methods(store)
    assert "Evaluations: 100 * N." in main("status", store).stdout
    assert parse_sweep(table({"b": [1, 2.5]}, generations="b * L")).lengths == [9, 22]
    assert parse_sweep(table(generations="b * L", case=[{"b": 2}, {"b": "K"}])).lengths == [18, 27]


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    names = ["small, elitist", "small", "None", "1.50", "a: b", "true"]
    cases = [{"name": name, "M": 10 + number} for number, name in enumerate(names)]
    store = tmp_path_factory.mktemp("named") / "s.zarr"
    epochal.run(table({"M": None, "q": "c / L", "c": [0.5, 1]}, case=cases), store, report=False)
    return store


@pytest.mark.parametrize(
    ("typed", "sizes"),
    [
        ("small, elitist", [10]),
        ("small,small, elitist", [10, 11]),
        ("None, 1.50", [12, 13]),
        ("a: b", [14]),
        ("true", [15]),
    ],
)
def test_commands_take_the_names_of_cases_as_text(named, typed, sizes, main, tmp_path):
    main("export", named, f"case={typed}", "-o", tmp_path / "a.csv", check=True)
    rows = pd.read_csv(tmp_path / "a.csv")
    assert sorted(set(rows["M"])) == sizes
    assert all(isinstance(name, str) for name in rows["case"])
    if len(sizes) == 1:
        main("replay", named, f"case={typed}", "c=1", check=True)


@pytest.mark.parametrize("name", ["expected_evaluations", "success_rate", "mean_arrival"])
def test_plots_go_along_a_tied_parameter(named, name):
    tree = epochal.open(named)
    for selection, x in ((tree.sel(c=1), "M"), (tree.sel(case="small"), "q")):
        ax = getattr(epochal.plot, name)(selection, x=x)
        drawn = {float(value) for line in ax.lines for value in line.get_xdata()}
        assert drawn and drawn <= set(selection["optimum"][x].values.tolist())
        plt.close("all")


@pytest.mark.parametrize("quantity", ["success_rate", "critical_q"])
def test_a_dry_run_knows_how_far_a_question_is(quantity, tmp_path, main):
    rates = {"from": 0.01, "to": 0.3, "count": 30, "scale": "log"}
    grid = {"q": rates, "start_epoch": 3} if quantity == "critical_q" else {}
    sweep, store = table(grid, horizon=20, **until(quantity)), tmp_path / "s.zarr"
    assert forecast(sweep, store).runs_left > 0
    runs = epochal.run(sweep, store, report=False)["runs/generations"].count()
    ahead = forecast(sweep, store)
    assert (ahead.runs, ahead.runs_left, ahead.most) == (runs, 0, None)
    sweep["until"]["precision"] = 0.01
    assert forecast(sweep, store).runs_left > 0

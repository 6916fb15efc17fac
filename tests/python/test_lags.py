"""The target's own past as features, and the seasonal_growth baseline."""

import io

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, run_program

BY_WEEK = ["--target", "sales", "--time", "week", "--group", "store", "--horizon", "4w"]
RIDGE = ["--model", "ridge:alpha=1"]


def make_random_walks(week_count=80, store_count=4, seed=0):
    """Each step has a standard deviation of 10."""
    random = np.random.default_rng(seed)
    sales = 1000 + 10 * random.normal(size=(store_count, week_count)).cumsum(axis=1)
    return pd.DataFrame(
        {
            "store": np.repeat([f"s{index}" for index in range(store_count)], week_count),
            "week": np.tile(pd.date_range("2022-01-03", periods=week_count, freq="7D"), store_count),
            "sales": sales.ravel().round(2),
        }
    )


def read_output(*arguments):
    process = run_program(*arguments)
    assert process.returncode == 0, process.stderr
    return pd.read_csv(io.StringIO(process.stdout))


def test_lags_forecast_a_random_walk_as_well_as_theory_allows_and_no_better(foldwise_json, write_table):
    path = write_table(make_random_walks(store_count=12))
    scores = {
        name: foldwise_json("compare", path, *BY_WEEK, *RIDGE, *flags)["winner"]
        for name, flags in {"lags": [], "gap": ["--gap", "6w"], "none": ["--lags", "none"]}.items()
    }
    # The error's variance is 100 for each step ahead: 1 to 4 steps, or 7 to 10.
    assert 0.9 < scores["lags"]["score"] / np.sqrt(250) < 1.25
    assert 0.9 < scores["gap"]["score"] / np.sqrt(850) < 1.4
    assert scores["none"]["score"] > 2 * scores["lags"]["score"]
    assert (scores["lags"]["variant"], scores["none"].get("variant")) == ("lags", None)


@pytest.mark.parametrize("flags", [[], ["--gap", "2w"], ["--window", "30w"]])
def test_a_forecast_reads_no_target_after_its_origin(write_table, flags):
    table = make_random_walks()
    origin = table["week"].max() - pd.Timedelta(weeks=8 + (2 if "--gap" in flags else 0))
    changed = table.assign(sales=table["sales"].where(table["week"] <= origin, 5000 - table["sales"]))
    before, after = (
        read_output("compare", write_table(rows), *BY_WEEK, *RIDGE, *flags, "--out-of-fold", "-")
        for rows in (table, changed)
    )
    weeks = table["week"].to_numpy()[before["row"] - 1]
    is_last_split = weeks > table["week"].max() - pd.Timedelta(weeks=4)
    changes = (before["prediction"] - after["prediction"]).abs()
    assert changes[~is_last_split].max() < 1e-8
    assert changes[is_last_split].min() > 10


def test_the_holdout_test_set_is_forecast_without_its_own_targets(foldwise_json, write_table, tmp_path):
    table, model = make_random_walks(), tmp_path / "saved.model"
    start = table["week"].max() - pd.Timedelta(weeks=3)
    is_test = table["week"] >= start
    table.loc[is_test, "sales"] += 500
    result = foldwise_json(
        "compare", write_table(table), *BY_WEEK, *RIDGE, "--test-from", start.date(), "--save", model
    )
    predicted = read_output("predict", model, write_table(table[is_test].drop(columns="sales")))["prediction"]
    errors = predicted.to_numpy() - table["sales"][is_test].to_numpy()
    assert errors == pytest.approx(-500, abs=80)
    assert result["test"]["score"] == pytest.approx(np.sqrt(np.mean(errors**2)))


@pytest.mark.parametrize("models", [RIDGE, [*RIDGE, "--model", "knn:n_neighbors=20", "--model", "ensemble"]])
def test_predict_accepts_the_horizon_and_a_new_series_and_refuses_a_later_date(
    foldwise_json, write_table, tmp_path, models
):
    table, model = make_random_walks(), tmp_path / "saved.model"
    foldwise_json("compare", write_table(table), *BY_WEEK, *models, "--save", model)
    last = table["week"].max()
    new = pd.DataFrame({"store": ["s0", "s1", "new"], "week": last + pd.Timedelta(weeks=4)})
    expected = [*table[table["week"] == last]["sales"][:2], table["sales"].mean()]
    assert read_output("predict", model, write_table(new))["prediction"].to_numpy() == pytest.approx(
        expected, abs=30
    )

    new.loc[1, "week"] += pd.Timedelta(weeks=1)
    process = run_program("predict", model, write_table(new))
    assert process.returncode == 2
    assert f'line 3: "week" is {new["week"][1].date()}' in process.stderr
    assert f"history ends at {last.date()}" in process.stderr


@pytest.mark.parametrize("flags", [BY_WEEK[:-2], [*BY_WEEK, "--test", 0.2]], ids=["no horizon", "test set"])
def test_predict_reaches_any_date_unless_a_horizon_from_the_last_row_limits_it(
    foldwise_json, write_table, tmp_path, flags
):
    table, model = make_random_walks(), tmp_path / "saved.model"
    result = foldwise_json("compare", write_table(table), *flags, *RIDGE, "--save", model)
    assert any("test rows are up to 16 weeks ahead" in note for note in result["notes"]) == (
        "--test" in flags
    )
    new = pd.DataFrame({"store": "s0", "week": table["week"].max() + pd.to_timedelta([1, 100], unit="W")})
    process = run_program("predict", model, write_table(new))
    assert process.returncode == 0 and "further ahead than cross-validation measured" in process.stderr
    assert np.isfinite(pd.read_csv(io.StringIO(process.stdout))["prediction"]).sum() == 2


def test_a_season_of_a_numeric_time_is_detected(foldwise_json, write_table):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"t": range(300), "y": np.tile(random.normal(0, 10, 15), 20) + random.normal(size=300)}
    )
    result = foldwise_json(
        "compare", write_table(table), "--target", "y", "--time", "t", "--horizon", 15, *RIDGE
    )
    assert result["winner"]["score"] < 1.4


def test_a_target_without_memory_gets_no_lags(foldwise_json, write_table):
    table = make_random_walks()
    table["sales"] = np.random.default_rng(0).normal(size=len(table)) + 5 * (table["store"] == "s0")
    path = write_table(table)
    automatic, plain = (
        foldwise_json("compare", path, *BY_WEEK, *RIDGE, "--lags", lags) for lags in ("auto", "none")
    )
    assert automatic["winner"] == plain["winner"]
    assert any("Added no lags" in note for note in automatic["notes"])


@pytest.mark.parametrize("shape", ["repeated times", "missing periods", "irregular times", "late series"])
def test_lags_help_on_an_untidy_table(foldwise_json, write_table, shape):
    random, table = np.random.default_rng(1), make_random_walks(store_count=8)
    table = {
        "repeated times": lambda: pd.concat(
            [table, table.assign(sales=table["sales"] + random.normal(size=640))]
        ),
        "missing periods": lambda: table.sample(frac=0.7, random_state=0),
        "irregular times": lambda: table.assign(
            week=table["week"] + pd.to_timedelta(random.integers(0, 160, len(table)), unit="h")
        ),
        "late series": lambda: table[(table["store"] != "s0") | (table["week"] > "2023-01-01")],
    }[shape]()
    path = write_table(table)
    lagged, plain = (
        foldwise_json("compare", path, *BY_WEEK, *RIDGE, "--lags", lags)["winner"]["score"]
        for lags in ("auto", "none")
    )
    assert lagged < 0.7 * plain


@pytest.mark.parametrize("class_count", [2, 3])
def test_lags_follow_classes_that_persist(foldwise_json, write_table, class_count):
    table = make_random_walks(store_count=8)
    changes = np.random.default_rng(0).random(len(table)) < 0.05
    table["sales"] = np.array(list("abc"))[changes.cumsum() % class_count]
    result = foldwise_json(
        "compare", write_table(table), *BY_WEEK, "--model", "logistic", "--metric", "accuracy"
    )
    # A class lasts for 2.5 steps with probability 0.88.
    assert 0.8 < result["winner"]["score"] < 0.95


def test_a_poisson_loss_and_feature_selection_work_with_lags(foldwise_json, write_table):
    models = ["--model", "boosting:loss=poisson:max_iter=5", "--model", "linear:n_features=1..2"]
    result = foldwise_json("compare", write_table(make_random_walks()), *BY_WEEK, *models)
    assert [model["variant"] for model in result["models"] if "variant" in model] == ["lags", "subset+lags"]


def test_seasonal_growth_is_last_season_times_recent_growth(write_table):
    table = make_random_walks(week_count=40, store_count=1)
    arguments = [
        *BY_WEEK,
        "--folds",
        2,
        "--model",
        "seasonal_growth:period=70:window=3",
        "--out-of-fold",
        "-",
    ]
    sales = table["sales"].to_numpy()
    expected = sales[26:30] * sales[33:36].mean() / sales[23:26].mean()
    assert read_output("compare", write_table(table), *arguments)["prediction"].to_numpy()[
        4:
    ] == pytest.approx(expected)


def test_walmart_is_forecast_better_than_by_last_year_times_growth(foldwise_json, shared_table):
    arguments = ["--target", "Weekly_Sales", "--time", "Date", "--group", "Store", "--horizon", "13w"]
    result = foldwise_json("compare", shared_table("walmart.csv"), *arguments, "--model", "ridge")
    assert result["winner"]["score"] < 74_000


@pytest.mark.parametrize("name", ["subset", "lags", "seasonal_growth"])
def test_a_stored_model_still_predicts_what_it_did(name):
    directory = ROOT / "tests" / "serialization" / "format_2"
    predicted = read_output("predict", directory / f"{name}.model", directory / "series_rows.csv")
    expected = pd.read_csv(directory / f"{name}_predictions.csv")
    assert predicted["prediction"].to_numpy() == pytest.approx(expected["prediction"].to_numpy(), rel=1e-9)

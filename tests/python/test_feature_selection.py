"""The n_features parameter of any model."""

import io

import numpy as np
import pandas as pd
import pytest
from conftest import run_program
from sklearn.linear_model import LinearRegression

import foldwise


def make_table(row_count=300, seed=0):
    """y depends on x0, x1, x2 and colour. The other columns are noise."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(row_count, 8)).round(3)).add_prefix("x")
    table["colour"] = random.choice(["red", "green", "blue", "grey"], row_count)
    table["shop"] = random.choice([f"s{index}" for index in range(25)], row_count)
    effects = table["colour"].map({"red": 3, "green": -3, "blue": 0, "grey": 0})
    table["y"] = 4 * table["x0"] + table["x1"] - 0.6 * table["x2"] + effects + random.normal(size=row_count)
    return table


def get_selected_columns(result):
    return [entry["column"] for entry in result["winner"]["selected_features"]]


def select_by_refits(x, y, count):
    selected = []
    for _ in range(count):
        scores = {
            column: LinearRegression().fit(x[:, [*selected, column]], y).score(x[:, [*selected, column]], y)
            for column in range(x.shape[1])
            if column not in selected
        }
        selected.append(max(scores, key=scores.get))
    return selected


def test_forward_selection_on_hitters_has_the_textbook_order(foldwise_json, shared_table):
    result = foldwise_json(
        "compare", shared_table("hitters.csv"), "--target", "Salary", "--model", "linear:n_features=7"
    )
    expected = ["CRBI", "Hits", "PutOuts", "Division", "AtBat", "Walks", "CWalks"]
    assert get_selected_columns(result)[:7] == expected


@pytest.mark.parametrize(("row_count", "column_count"), [(90, 8), (30, 70)])
def test_scores_and_frequencies_are_those_of_refits_in_each_split(row_count, column_count):
    random = np.random.default_rng(1)
    x = random.normal(size=(row_count, column_count)) + random.normal(size=(row_count, 1))
    y = x[:, :4] @ [1, -1, 0.4, 0.3] + random.normal(size=row_count)
    folds = np.arange(row_count) % 3
    table = pd.DataFrame(x).add_prefix("x").assign(y=y, fold=folds)
    result = foldwise.compare(
        table, target="y", models=["linear:n_features=3"], fold_column="fold", metric="mse", checks=False
    ).to_dict()
    errors, counts = [], np.zeros(column_count)
    for fold in range(3):
        training = folds != fold
        columns = select_by_refits(x[training], y[training], 3)
        model = LinearRegression().fit(x[training][:, columns], y[training])
        errors.append(np.mean((model.predict(x[~training][:, columns]) - y[~training]) ** 2))
        counts[columns] += 1
    assert result["models"][0]["candidates"][0]["split_scores"] == pytest.approx(errors, rel=1e-8)
    frequencies = {entry["column"]: entry["frequency"] for entry in result["winner"]["selected_features"]}
    for column in range(column_count):
        assert frequencies.get(f"x{column}", 0) == pytest.approx(counts[column] / 3)


def test_selection_among_noise_columns_scores_chance():
    random = np.random.default_rng(0)
    scores = []
    for _ in range(4):
        x, y = random.normal(size=(50, 5000)), random.permutation(np.arange(50) % 2)
        models = ["knn:n_neighbors=1:n_features=100"]
        result = foldwise.compare(x, y, models=models, metric="accuracy", folds=5, checks=False)
        scores.append(result.to_dict()["winner"]["score"])
    # Selecting on all rows would score above 0.95.
    assert np.mean(scores) == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("flags", [[], ["--search", "grow"]])
def test_one_standard_error_picks_the_true_columns_and_a_category_is_one(foldwise_json, write_table, flags):
    arguments = ["--target", "y", "--model", "linear:n_features=1..20", "--pick", "one-se", *flags]
    result = foldwise_json("tune", write_table(make_table()), *arguments)
    assert result["winner"]["params"] == {"n_features": 4}
    assert result["winner"]["selected_features"] == [
        {"column": column, "frequency": 1} for column in ["x0", "colour", "x1", "x2"]
    ]


def test_the_text_names_the_columns_and_their_frequencies(foldwise_cli, write_table):
    process = foldwise_cli(
        "tune", write_table(make_table()), "--target", "y", "--model", "linear:n_features=1..2"
    )
    assert '"x0" (100%) and "colour" (100%)' in " ".join(process.stdout.split())


@pytest.mark.parametrize("model", ["knn", "forest:n_estimators=5"])
def test_a_nonlinear_model_finds_a_curved_column_and_skips_a_copy(foldwise_json, write_table, model):
    table = make_table()
    table["y"] = 3 * table["x0"] + 2 * table["x5"] ** 2
    table["x1"] = table["x0"]
    result = foldwise_json("compare", write_table(table), "--target", "y", "--model", f"{model}:n_features=2")
    assert get_selected_columns(result) == ["x0", "x5"]


def test_a_date_a_text_and_a_category_of_many_levels_are_one_column_each(foldwise_json, write_table):
    random = np.random.default_rng(0)
    table = make_table(1500).drop(columns=["colour", "shop"])
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, len(table)), unit="D")
    codes, is_good = random.integers(0, 300, len(table)), random.random(len(table)) < 0.5
    words = [" ".join(f"word{index}" for index in random.integers(0, 200, 6)) for _ in table.index]
    table["day"], table["code"] = days, [f"c{code}" for code in codes]
    table["review"] = [
        f"{text} {'good' if good else 'bad'}" for text, good in zip(words, is_good, strict=True)
    ]
    table["y"] = days.month + 8 * (codes % 2) + 8 * is_good + table["x0"]
    arguments = [
        "--target",
        "y",
        "--model",
        "ridge:n_features=3",
        "--text",
        "review",
        "--shuffle",
        "--folds",
        3,
    ]
    result = foldwise_json("compare", write_table(table), *arguments)
    assert sorted(get_selected_columns(result)) == ["code", "day", "review"]


@pytest.mark.parametrize("flags", [[], ["--target-transform", "log"]])
def test_a_saved_model_needs_only_its_columns(foldwise_json, write_table, tmp_path, flags):
    table, new, model = make_table(), make_table(20, seed=1), tmp_path / "saved.model"
    for rows in (table, new):
        rows["y"] += 30
    foldwise_json(
        "compare",
        write_table(table),
        "--target",
        "y",
        "--model",
        "linear:n_features=2",
        "--save",
        model,
        *flags,
    )
    path = write_table(new[["colour", "x0", "y"]], "new.csv")
    predicted = pd.read_csv(io.StringIO(run_program("predict", model, path).stdout))["prediction"]
    transform, invert = (np.log, np.exp) if flags else (np.asarray, np.asarray)
    reference = LinearRegression().fit(pd.get_dummies(table[["x0", "colour"]]), transform(table["y"]))
    expected = invert(reference.predict(pd.get_dummies(new[["x0", "colour"]])))
    assert predicted.to_numpy() == pytest.approx(expected)
    assert foldwise_json("test", model, path)["test"]["score"] == pytest.approx(
        np.sqrt(np.mean((expected - new["y"]) ** 2))
    )
    assert "lower" in run_program("predict", model, path, "--interval", 0.9).stdout
    assert "x0" in run_program("predict", model, write_table(new.drop(columns="x0"), "new.csv")).stderr


def test_a_fitted_model_takes_the_array_that_it_was_trained_on():
    table = make_table()
    x, y = table.filter(like="x").to_numpy()[:, ::-1], table["y"].to_numpy()
    model = foldwise.tune(x, y, model="linear:n_features=1").model
    assert model.predict(x) == pytest.approx(LinearRegression().fit(x[:, -1:], y).predict(x[:, -1:]))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("linear:n_features=0", "a whole number from 1"),
        ("linear:n_feature=3", 'Did you mean "n_features"?'),
        ("baseline:n_features=3", "baseline has no parameters"),
    ],
)
def test_an_invalid_feature_count_is_refused(spec, message):
    assert message in run_program("compare", "-", "--model", spec).stderr


def test_a_recalibrated_model_is_saved_with_only_its_columns(foldwise_json, write_table, tmp_path):
    table, model = make_table(1000), tmp_path / "saved.model"
    table["y"] = table["y"] > 0
    # The strong penalty keeps every probability near one half, so they are recalibrated.
    arguments = ["--target", "y", "--model", "logistic:n_features=2:C=0.001", "--threshold", "f1"]
    result = foldwise_json("compare", write_table(table), *arguments, "--save", model)
    assert result["winner"]["threshold_goal"]["calibrated"]
    tested = foldwise_json("test", model, write_table(table[["x0", "colour", "y"]], "new.csv"))
    assert tested["features"] == ["x0", "colour"]


def test_levels_that_only_held_out_rows_have_do_not_change_the_ranking():
    random = np.random.default_rng(0)
    codes = np.arange(1200) % 200
    table = pd.DataFrame({"x": random.normal(size=1200), "shop": [f"s{code}" for code in codes]})
    table["y"] = 0.6 * table["x"] + 0.5 * random.normal(size=200)[codes] + random.normal(size=1200)
    changed = table.copy()
    changed.loc[1100:, "shop"] = [f"new{index}" for index in range(100)]
    options = {"target": "y", "holdout": 0.25, "in_order": True, "categorical": "shop", "checks": False}
    for strength in (0.2, 0.3, 0.4, 0.5, 0.6, 0.8):
        expected, actual = (
            foldwise.compare(
                frame.assign(y=table["y"] + (strength - 0.6) * table["x"]),
                models="linear:n_features=1",
                **options,
            ).out_of_fold()["prediction"][:200]
            for frame in (table, changed)
        )
        np.testing.assert_allclose(actual, expected, atol=1e-8)

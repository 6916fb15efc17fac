"""The holdout test set: which rows it has, and that nothing is learned from them."""

import numpy as np
import pandas as pd
import pytest
from reference import make_random_table, preprocess_split
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error


def test_the_winner_alone_is_scored_on_the_holdout_rows(foldwise_json, run_split, write_table):
    table = make_random_table(row_count=200)
    run = [write_table(table), "--target", "y", "--test", 0.2, "--metric", "mse"]
    result = foldwise_json("compare", *run, "--model", "ridge:alpha=0.1,3,100")
    is_test = run_split(*run[:-2])["test"] == 1
    x_training, x_test = preprocess_split(table[~is_test], table[is_test])
    model = Ridge(**result["winner"]["params"]).fit(x_training, table["y"][~is_test])
    assert (result["rows"], result["test"]["rows"]) == (160, 40)
    assert result["test"]["score"] == pytest.approx(
        mean_squared_error(table["y"][is_test], model.predict(x_test))
    )


@pytest.mark.parametrize("source", ["file", "date"])
def test_nothing_in_the_test_rows_changes_what_is_learned(source, foldwise_json, write_table):
    table = make_random_table(row_count=200).assign(day=pd.date_range("2024-01-01", periods=200))
    corrupted = table.copy()
    corrupted.loc[160:, ["x0", "x1", "y"]] *= -1000
    corrupted.loc[160:, "c0"] = "a new level"
    results = []
    for rows in (table, corrupted):
        test_arguments = [write_table(rows), "--test-from", "2024-06-09"]
        if source == "file":
            test_arguments = [write_table(rows[:160]), "--test-file", write_table(rows[160:], "test.csv")]
        results.append(
            foldwise_json(
                "tune",
                *test_arguments,
                "--target",
                "y",
                "--model",
                "lasso",
                "--model",
                "svm",
                "--model",
                "tree",
            )
        )
    assert results[0]["rows"] == 160
    assert results[0]["models"] == results[1]["models"]
    assert results[0]["winner"] == results[1]["winner"]
    assert results[1]["test"]["score"] > 100 * results[0]["test"]["score"]


def test_the_test_rows_do_not_decide_which_class_is_positive(foldwise_json, write_table):
    table = make_random_table(row_count=100).assign(day=pd.date_range("2024-01-01", periods=100))
    table["y"] = ["fraud", "legal", "legal"] * 20 + ["fraud"] * 40
    run = ["compare", write_table(table), "--target", "y", "--model", "baseline"]
    assert foldwise_json(*run, "--no-checks")["positive"] == "legal"
    assert foldwise_json(*run, "--test-from", "2024-03-01")["positive"] == "fraud"


def test_levels_and_parts_of_dates_that_only_test_rows_show_change_nothing(foldwise_json, write_table):
    table = make_random_table(row_count=200, numeric_count=2).assign(
        day=pd.date_range("2024-01-01", periods=200)
    )
    table.loc[160:, "c0"] = [f"a new level {i // 2}" for i in range(40)]
    table.loc[160:, "day"] += pd.Timedelta(hours=5)
    table["late"] = [None] * 160 + ["a", "b"] * 20
    run = ["--target", "y", "--time", "day", "--categorical", "late", "--no-checks", "--model", "svm"]
    run += ["--model", "forest:n_estimators=5:max_features=0.5", "--model", "ridge"]
    from_date = foldwise_json("compare", write_table(table), "--test-from", "2024-06-09", *run)
    from_file = foldwise_json(
        "compare", write_table(table[:160]), "--test-file", write_table(table[160:], "test.csv"), *run
    )
    assert "day (hour)" not in from_date["features"]
    for part in ("features", "models", "winner", "test"):
        assert from_date[part] == from_file[part]


@pytest.mark.parametrize("model", ["ridge", "tree", "knn", "svm", "forest", "boosting", "last_value"])
def test_a_model_is_saved_though_only_test_rows_fill_a_category_or_a_series(
    model, foldwise_json, write_table, tmp_path
):
    table = make_random_table(row_count=100).assign(t=range(100), shop=["old"] * 90 + ["new"] * 10)
    table["late"] = [None] * 80 + ["a", "b"] * 10
    run = ["compare", write_table(table), "--target", "y", "--time", "t", "--group", "shop", "--test", 0.2]
    test_result = foldwise_json(*run, "--model", model, "--no-checks", "--save", tmp_path / "m")["test"]
    assert (
        foldwise_json("test", tmp_path / "m", write_table(table[80:]))["test"].items() >= test_result.items()
    )


def test_a_gap_lies_before_the_test_rows_too(foldwise_json, run_split, write_table):
    table = make_random_table(row_count=100, level_counts=(), missing=0).assign(t=range(100))
    run = [write_table(table), "--target", "y", "--time", "t", "--drop", "t", "--gap", 7, "--test", 0.2]
    result = foldwise_json("compare", *run, "--model", "ridge:alpha=1", "--metric", "mse")
    table = table.drop(columns="t")
    x_training, x_test = preprocess_split(table[:73], table[80:])
    predicted = Ridge(1).fit(x_training, table["y"][:73]).predict(x_test)
    assert (result["rows"], result["test"]["rows"]) == (73, 20)
    assert result["test"]["score"] == pytest.approx(mean_squared_error(table["y"][80:], predicted))
    assert "Left out 7 rows in the --gap before the test rows." in result["notes"]
    plan = run_split(*run)
    assert plan["test"].eq(1).sum() == 20 and plan.filter(like="split_")[73:].isna().all(axis=None)


@pytest.mark.parametrize("later", [["yes", "no"] * 10, np.linspace(1, 2, 20)])
def test_a_target_that_varies_only_in_the_test_rows_is_rejected(later, foldwise_cli, write_table):
    table = make_random_table(row_count=100).assign(t=range(100), y=[later[1]] * 80 + list(later))
    process = foldwise_cli("compare", write_table(table), "--target", "y", "--time", "t", "--test", 0.2)
    assert process.returncode == 2 and 'leaves only rows with the same "y"' in process.stderr


def test_a_test_file_is_read_with_the_tables_order_of_dates(foldwise_json, write_table):
    days = pd.date_range("2024-01-01", periods=70)

    def score_with_format(date_format):
        table = pd.DataFrame({"day": days.strftime(date_format), "y": np.arange(70) / 2})
        run = [
            "compare",
            write_table(table[:60]),
            "--test-file",
            write_table(table[60:], "test.csv"),
            "--target",
            "y",
        ]
        return foldwise_json(*run, "--model", "ridge", "--no-checks")["test"]["score"]

    # 01/03/2024 to 10/03/2024 could be read either way.
    assert score_with_format("%d/%m/%Y") == score_with_format("%Y-%m-%d")


def test_a_test_files_weights_are_found_by_name_and_their_absence_is_reported(foldwise_json, write_table):
    table = make_random_table(row_count=100, level_counts=(), missing=0, weights=True).drop(columns="fold")
    training, test = table[:80], table[80:]
    mean = np.average(training["y"], weights=training["weight"])

    def run_with_test_rows(rows):
        run = [
            "compare",
            write_table(training),
            "--target",
            "y",
            "--test-file",
            write_table(rows, "test.csv"),
        ]
        return foldwise_json(*run, "--weight", 7, "--model", "baseline", "--metric", "mse")

    moved = run_with_test_rows(test[["weight", *test.columns[:-1]]])
    assert moved["test"]["score"] == pytest.approx(
        np.average((test["y"] - mean) ** 2, weights=test["weight"])
    )
    without = run_with_test_rows(test.drop(columns="weight"))
    assert without["test"]["score"] == pytest.approx(np.mean((test["y"] - mean) ** 2))
    assert any(note.startswith("Scored without weights") for note in without["notes"])

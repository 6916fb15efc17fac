"""Common pitfalls of cross-validation, and the estimates that foldwise gives in each."""

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from reference import make_random_table, preprocess_split, write_table_arguments
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error

SALES = ROOT / "examples" / "synthetic-sales.csv"


def test_r2_under_leave_one_out_is_over_all_predictions(foldwise_json, write_table):
    run = ["compare", write_table(make_random_table(row_count=20)), "--target", "y", "--model", "baseline"]
    result = foldwise_json(*run, "--metric", "r2", "--folds", "loo")
    assert result["winner"]["score"] == pytest.approx(1 - (20 / 19) ** 2, abs=1e-12)
    assert "split_scores" not in result["models"][0]["candidates"][0]


def test_roc_auc_under_leave_one_out_is_rejected(foldwise_cli, write_table):
    process = foldwise_cli(
        "compare",
        write_table(make_random_table(class_count=2)),
        "--target",
        "y",
        "--metric",
        "roc_auc",
        "--folds",
        "loo",
    )
    assert process.returncode == 2
    assert "repeated stratified folds" in process.stderr


def test_a_class_that_some_training_sets_lack_keeps_its_column_and_a_finite_log_loss(
    foldwise_json, write_table, tmp_path
):
    table = make_random_table(class_count=3)
    table.loc[9, "y"] = "rare"
    run = ["compare", write_table(table), "--target", "y", "--model", "logistic:C=1", "--metric", "log_loss"]
    result = foldwise_json(*run, "--out-of-fold", tmp_path / "o.csv")
    probabilities = pd.read_csv(tmp_path / "o.csv").filter(like="probability_")
    assert probabilities.shape[1] == 4
    assert probabilities.sum(axis=1).to_numpy() == pytest.approx(1)
    assert np.isfinite(result["models"][0]["candidates"][0]["split_scores"]).all()


@pytest.mark.parametrize(
    ("model", "classes", "metric"),
    [("ridge:alpha=3", 0, "mse"), ("logistic:C=1", 2, "log_loss"), ("svm:C=1", 0, "mse")],
)
def test_weight_two_equals_the_row_written_twice(model, classes, metric, foldwise_json, tmp_path):
    table = make_random_table(row_count=80, class_count=classes)
    weights = np.random.default_rng(0).integers(1, 3, len(table))
    scores = [
        foldwise_json(
            "compare", *write_table_arguments(rows, tmp_path), "--model", model, "--metric", metric
        )["winner"]["score"]
        for rows in (table.assign(weight=weights), table.loc[table.index.repeat(weights)])
    ]
    assert scores[0] == pytest.approx(scores[1], rel=1e-4)


def test_with_few_groups_the_default_folds_shrink_and_a_given_count_is_rejected(
    foldwise_cli, foldwise_json, write_table
):
    table = make_random_table().assign(clinic=["huge"] * 141 + ["a", "b", "c"] * 3)
    run = ["compare", write_table(table), "--target", "y", "--model", "ridge", "--group", "clinic"]
    result = foldwise_json(*run)
    assert (result["plan"]["kind"], result["plan"]["splits"]) == ("group", 4)
    assert None not in result["models"][0]["candidates"][0]["split_scores"]
    assert "Used 4 folds" in result["notes"][0]
    assert "clinic" not in result["features"]
    assert (
        foldwise_cli(*run, "--folds", 10).stderr
        == 'error: 10 folds need 10 groups, but "clinic" has 4. Use --folds 4.\n'
    )


def test_a_file_sorted_by_its_target_scores_as_the_unsorted_one(foldwise_json, write_table):
    table = make_random_table(row_count=400)
    ordered = table.sort_values("y").assign(line=range(1, 401))
    plain, result = (
        foldwise_json("compare", write_table(t), "--target", "y", "--model", "ridge")
        for t in (table, ordered)
    )
    assert result["winner"]["score"] == pytest.approx(plain["winner"]["score"], rel=0.02)
    assert {"kind": "identifier", "column": "line"}.items() <= result["findings"][0].items()
    assert "line" not in result["features"]


def test_hundreds_of_candidates_on_noise_look_good_but_the_interval_covers_chance(
    foldwise_json, foldwise_cli, write_table
):
    models = [
        "--model",
        "knn:n_neighbors=1..40:weights=uniform,distance",
        "--model",
        "tree:max_leaf_nodes=2..25:min_samples_leaf=1..6",
    ]
    winners = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        noise = pd.DataFrame(random.normal(size=(80, 6)), columns=list("abcdef")).assign(
            y=random.permutation(80) % 2
        )
        run = ["compare", write_table(noise), "--target", "y", *models]
        winners.append(foldwise_json(*run)["winner"])
    assert np.mean([winner["score"] for winner in winners]) > 0.56
    assert sum(low <= 0.5 <= high for low, high in (winner["interval"] for winner in winners)) >= 9
    assert "beats the baseline" in foldwise_cli(*run).stdout.splitlines()[0]


def test_default_grids_follow_a_target_in_the_hundreds_of_thousands(foldwise_json):
    run = ["compare", ROOT / "examples" / "synthetic-houses.csv", "--target", "price", "--folds", 3]
    result = foldwise_json(*run, "--model", "svm", "--model", "lasso")
    assert {model["name"] for model in result["models"]} == {"svm", "lasso"}
    for model in result["models"]:
        assert (
            model["candidates"][model["best"]]["score"]
            < 0.5 * result["baselines"][0]["candidates"][0]["score"]
        )


def test_every_training_time_is_earlier_than_every_held_out_time(run_split, write_table):
    table = pd.read_csv(SALES).sample(frac=1, random_state=0).reset_index(drop=True)
    plan = run_split(write_table(table), "--time", "week", "--horizon", "13w", "--test", 0.1)
    roles = plan.filter(like="split_")
    assert roles.shape[1] == 5
    for _, role in roles.items():
        assert table["week"][role == "train"].max() < table["week"][role == "validate"].min()
        assert table["week"][role == "validate"].nunique() == 13
    assert table["week"][plan["test"] == 0].max() < table["week"][plan["test"] == 1].min()


def test_a_time_plan_states_its_horizon_and_has_baselines_for_each_series(foldwise_json, foldwise_cli):
    run = ["compare", SALES, "--target", "units", "--time", "week", "--group", "store", "--model", "ridge"]
    result = foldwise_json(*run, "--horizon", "13w", "--folds", 2, "--metric", "mae")
    assert {"store", "week (days)", "week (month)"} <= set(result["features"])
    assert "up to 13 weeks ahead" in foldwise_cli(*run, "--horizon", "13w").stdout

    units = pd.read_csv(SALES).pivot(index="week", columns="store", values="units")
    last_value, same_season = result["baselines"][1:3]
    a_year = next(c for c in same_season["candidates"] if c["params"]["period"] == 364)
    assert a_year["split_scores"][-1] == pytest.approx((units - units.shift(52))[-13:].abs().mean(axis=None))
    assert last_value["candidates"][0]["split_scores"][-1] == pytest.approx(
        (units[-13:] - units.iloc[-14]).abs().mean(axis=None)
    )


def test_split_writes_the_folds_that_compare_uses(foldwise_json, run_split, write_table):
    table = make_random_table()
    run = ["--target", "y", "--folds", 5, "--seed", 4]
    assigned = foldwise_json("compare", write_table(table), *run, "--model", "ridge:alpha=1")
    table["given"] = run_split(write_table(table), *run)["fold"]
    given = foldwise_json(
        "compare", write_table(table), "--target", "y", "--fold-column", "given", "--model", "ridge:alpha=1"
    )
    assert given["winner"]["score"] == pytest.approx(assigned["winner"]["score"], rel=1e-12)


def test_nested_cross_validation_selects_again_inside_each_split(foldwise_json, tmp_path):
    table = make_random_table(row_count=60, numeric_count=20)
    alphas = [0.01, 3, 30]

    def compute_error(alpha, training, held_out):
        x_training, x_held_out = preprocess_split(training, held_out)
        return mean_squared_error(
            held_out["y"], Ridge(alpha).fit(x_training, training["y"]).predict(x_held_out)
        )

    def list_splits(rows):
        return [
            (rows[rows["fold"] != fold], rows[rows["fold"] == fold]) for fold in sorted(set(rows["fold"]))
        ]

    expected = [
        compute_error(
            min(alphas, key=lambda a: np.mean([compute_error(a, *inner) for inner in list_splits(training)])),
            training,
            held_out,
        )
        for training, held_out in list_splits(table)
    ]
    run = [
        "compare",
        *write_table_arguments(table, tmp_path),
        "--model",
        "ridge:alpha=0.01,3,30",
        "--metric",
        "mse",
    ]
    result = foldwise_json(*run, "--nested")
    assert result["nested"]["split_scores"] == pytest.approx(expected, rel=1e-8)
    assert result["winner"]["estimate"] == pytest.approx(np.mean(expected), rel=1e-8)


@pytest.mark.parametrize(
    "plan", ["--folds loo", "--holdout 0.3", "--group c0", "--time x0 --folds 3", "--folds 3 --repeats 2"]
)
def test_nesting_works_with_any_plan(plan, foldwise_json, write_table):
    run = [
        "compare",
        write_table(make_random_table(row_count=60, level_counts=(8,), class_count=2, missing=0)),
        "--target",
        "y",
        *plan.split(),
    ]
    # With one candidate there is nothing to select, so nesting must change nothing.
    result = foldwise_json(*run, "--model", "svm:C=1", "--nested")
    assert result["nested"]["score"] == pytest.approx(result["winner"]["score"])


def test_on_auto_growing_stops_at_the_local_minimum_and_the_grid_finds_the_global_one(
    foldwise_json, shared_table
):
    run = ["tune", shared_table("auto.csv"), "--target", "mpg", "--features", "horsepower"]
    loo = [*run, "--drop-incomplete", "--folds", "loo", "--metric", "mse"]
    assert (
        foldwise_json(*loo, "--model", "polynomial", "--search", "grow", "--patience", 1)["winner"]["params"][
            "degree"
        ]
        == 2
    )
    assert foldwise_json(*loo, "--model", "polynomial:degree=1..10")["winner"]["params"] == {"degree": 7}
    for seed in range(10):
        result = foldwise_json(*run, "--model", "polynomial:degree=1..10", "--folds", 4, "--seed", seed)
        assert result["one_se"]["params"] == {"degree": 2}

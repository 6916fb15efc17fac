"""`compare` through the command line: metrics, outputs, real tables and bad input."""

import filecmp
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, needs_two_cores
from reference import compute_split_scores, make_random_table, write_table_arguments
from sklearn import metrics
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge

PATIENTS = ROOT / "examples" / "synthetic-patients.csv"


def make_label_metric(function, **options):
    return lambda rows, w: function(rows["actual"], rows["prediction"], sample_weight=w, **options)


def make_one_vs_rest_metric(function, classes):
    """The mean of a two-class metric over these classes."""
    return lambda rows, w: np.mean(
        [
            function(rows["actual"] == label, rows[f"probability_{label}"], sample_weight=w)
            for label in classes
        ]
    )


def make_specificity_metric(classes):
    return lambda rows, w: np.mean(
        [metrics.recall_score(rows["actual"] != c, rows["prediction"] != c, sample_weight=w) for c in classes]
    )


def make_classification_metrics(count):
    classes = [f"k{label}" for label in range(count)]
    scored_classes = classes[1:] if count == 2 else classes
    average = {"pos_label": "k1"} if count == 2 else {"average": "macro"}
    columns = [f"probability_{label}" for label in classes]
    return {
        "accuracy": make_label_metric(metrics.accuracy_score),
        "error_rate": make_label_metric(metrics.zero_one_loss),
        "balanced_accuracy": make_label_metric(metrics.balanced_accuracy_score),
        "precision": make_label_metric(metrics.precision_score, zero_division=0, **average),
        "recall": make_label_metric(metrics.recall_score, **average),
        "specificity": make_specificity_metric(scored_classes),
        "f1": make_label_metric(metrics.f1_score, **average),
        "mcc": make_label_metric(metrics.matthews_corrcoef),
        "roc_auc": make_one_vs_rest_metric(metrics.roc_auc_score, scored_classes),
        "average_precision": make_one_vs_rest_metric(metrics.average_precision_score, scored_classes),
        "log_loss": lambda rows, w: metrics.log_loss(rows["actual"], rows[columns], sample_weight=w),
        "brier": lambda rows, w: metrics.brier_score_loss(
            rows["actual"], rows[columns], sample_weight=w, pos_label="k1"
        ),
    }


REGRESSION_METRICS = {
    "mse": make_label_metric(metrics.mean_squared_error),
    "rmse": make_label_metric(metrics.root_mean_squared_error),
    "rmsle": make_label_metric(metrics.root_mean_squared_log_error),
    "mae": make_label_metric(metrics.mean_absolute_error),
    "mape": make_label_metric(metrics.mean_absolute_percentage_error),
    "r2": make_label_metric(metrics.r2_score),
}


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_every_metric_on_every_split_is_scikit_learns(classes, foldwise_json, tmp_path):
    table = make_random_table(row_count=400, class_count=classes, weights=True)
    if not classes:
        table["y"] += 20
    expected = make_classification_metrics(classes) if classes else REGRESSION_METRICS
    # A shallow tree's probabilities tie, which is the hard case for the ranking metrics.
    arguments = [
        "--model",
        "tree:max_depth=3",
        "--metric",
        ",".join(expected),
        "--out-of-fold",
        tmp_path / "o.csv",
    ]
    positive = ["--positive", "k1"] if classes == 2 else []
    result = foldwise_json("compare", *write_table_arguments(table, tmp_path), *arguments, *positive)

    folds = pd.read_csv(tmp_path / "o.csv").groupby("fold")
    for name, metric in expected.items():
        scores = [metric(rows, table["weight"].to_numpy()[rows["row"] - 1]) for _, rows in folds]
        actual = result["models"][0]["candidates"][0]["metrics"][name]
        assert actual["split_scores"] == pytest.approx(scores, rel=1e-10), name
        assert actual["score"] == pytest.approx(np.mean(scores), rel=1e-10), name


def test_a_metric_that_needs_probabilities_leaves_out_only_the_model_without_them(foldwise_json):
    run = ["compare", PATIENTS, "--target", "disease", "--model", "svm:C=1", "--model", "logistic:C=1"]
    as_primary = foldwise_json(*run, "--metric", "log_loss")
    assert "needs probabilities" in as_primary["models"][0]["error"]
    assert as_primary["winner"]["model"] == "logistic"

    svm = foldwise_json(*run, "--metric", "roc_auc,log_loss")["models"][0]
    assert svm["candidates"][0]["score"] > 0.7
    assert svm["candidates"][0]["metrics"]["log_loss"]["score"] is None
    assert "log_loss needs probabilities" in svm["notes"][0]


@needs_two_cores
@pytest.mark.parametrize(
    ("table", "target"), [("patients", "disease"), ("houses", "price"), ("sales", "units")]
)
def test_one_thread_and_many_give_the_same_json(table, target, foldwise_json):
    path = ROOT / "examples" / f"synthetic-{table}.csv"
    metric = "roc_auc,log_loss" if table == "patients" else "rmse,r2"
    run = ["compare", path, "--target", target, "--metric", metric, "--folds", 4]
    one, many = foldwise_json(*run, "--threads", 1), foldwise_json(*run, "--threads", 8)
    del one["seconds"], many["seconds"]
    assert one == many


def test_the_log_target_is_scored_in_the_targets_own_units(foldwise_json, tmp_path):
    table = make_random_table()
    table["y"] = np.exp(table["y"] / 2)
    run = [
        "compare",
        *write_table_arguments(table, tmp_path),
        "--model",
        "ridge:alpha=2",
        "--target-transform",
        "log",
    ]
    reference = TransformedTargetRegressor(Ridge(alpha=2), func=np.log, inverse_func=np.exp)
    assert foldwise_json(*run)["models"][0]["candidates"][0]["split_scores"] == pytest.approx(
        compute_split_scores(reference, table, "neg_root_mean_squared_error"), rel=1e-8
    )


def test_a_skewed_target_is_tried_both_ways_by_default(foldwise_json):
    result = foldwise_json(
        "compare", ROOT / "examples" / "synthetic-houses.csv", "--target", "price", "--folds", 3
    )
    linear = {
        model.get("variant"): model["candidates"][0]["score"]
        for model in result["models"]
        if model["name"] == "linear"
    }
    assert linear["log"] < linear[None], "the prices were made from a linear model of their log"
    assert result["winner"]["importance"][0]["column"] == "area"


def test_costs_set_the_metric_the_threshold_and_the_baseline(foldwise_json, tmp_path):
    run = [
        "compare",
        PATIENTS,
        "--target",
        "disease",
        "--cost",
        "fn=5,fp=1",
        "--folds",
        5,
        "--model",
        "svm:C=1",
    ]
    result = foldwise_json(*run, "--out-of-fold", tmp_path / "o.csv")
    rows = pd.read_csv(tmp_path / "o.csv")
    is_positive, is_predicted_positive = rows["actual"] == "yes", rows["probability_yes"] > 1 / 6
    assert result["metric"] == "cost"
    assert result["winner"]["threshold"] == pytest.approx(1 / 6)
    assert (rows["prediction"] == "yes").equals(is_predicted_positive)
    assert result["winner"]["score"] == pytest.approx(
        (5 * (is_positive & ~is_predicted_positive) + (~is_positive & is_predicted_positive)).mean()
    )
    assert result["winner"]["sensitivity"] == pytest.approx(is_predicted_positive[is_positive].mean())
    assert result["winner"]["specificity"] == pytest.approx(1 - is_predicted_positive[~is_positive].mean())
    cheapest_constant = min(5 * is_positive.mean(), (~is_positive).mean())
    assert result["baselines"][0]["candidates"][0]["score"] == pytest.approx(cheapest_constant)


def test_score_evaluates_predictions_from_elsewhere(foldwise_json, tmp_path):
    random = np.random.default_rng(0)
    probability = random.random(500)
    actual = np.where(random.random(500) < probability, "yes", "no")
    table = pd.DataFrame(
        {
            "actual": actual,
            "good": probability,
            "near_good": np.clip(probability + 0.01, 0, 1),
            "coin": random.random(500),
        }
    )
    table.to_csv(tmp_path / "p.csv", index=False)
    run = ["score", tmp_path / "p.csv", "--target", "actual", "--predictions", "good,near_good,coin"]
    models = foldwise_json(*run, "--metric", "brier")["models"]
    for model in models:
        expected = metrics.brier_score_loss(actual == "yes", table[model["name"]])
        assert model["candidates"][0]["score"] == pytest.approx(expected, rel=1e-12)
    assert [model["tied_with_winner"] for model in models] == [True, True, False]


def test_tune_shows_the_validation_curve_and_the_refitted_winner(foldwise_cli, tmp_path):
    random = np.random.default_rng(3)
    x = random.uniform(-2, 2, 40)
    pd.DataFrame({"x": x, "y": 3 + 2 * x**2 + random.normal(0, 0.3, 40)}).to_csv(
        tmp_path / "t.csv", index=False
    )
    run = [
        "tune",
        tmp_path / "t.csv",
        "--target",
        "y",
        "--model",
        "polynomial:degree=1..14",
        "--pick",
        "one-se",
    ]
    text = foldwise_cli(*run).stdout
    assert text.startswith("Use polynomial (degree=2).")
    rows = {
        line.split()[0]: line.split()
        for line in text.splitlines()
        if line.startswith("  ") and "|" not in line
    }
    assert rows["degree"] == ["degree", "training", "validation"]
    assert "underfits" in text
    assert "overfits" in text
    assert float(rows["x^2"][1]) == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize(
    ("name", "target", "min_gain"),
    [("heart.csv", "AHD", 0.25), ("titanic.csv", "Survived", 0.15), ("penguins.csv", "species", 0.5)],
)
def test_real_tables_beat_their_baseline(name, target, min_gain, foldwise_json, shared_table):
    result = foldwise_json("compare", shared_table(name), "--target", target, "--folds", 5)
    assert result["winner"]["score"] > result["models"][0]["candidates"][0]["score"] + min_gain


def test_rows_and_columns_that_cannot_be_used_are_left_out_and_named(foldwise_json, shared_table):
    result = foldwise_json("tune", shared_table("hitters.csv"), "--target", "Salary", "--model", "ridge")
    kinds = {finding["kind"]: finding["message"] for finding in result["findings"]}
    assert result["rows"] == 263
    assert "59 rows" in kinds["missing_target"]
    assert "column 1" in kinds["identifier"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv --target y", "absent.csv"),
        ("t.csv", "needs --target"),
        ("t.csv --target Prize", 'no column "Prize". Did you mean "price"?'),
        ("t.csv --target same", '"same" is constant'),
        ("t.csv --target price --folds 7", "7 folds need 7 rows"),
        ("t.csv --target price --folds 1", "--folds must be"),
        ("t.csv --target price --model ridge:alpha=big", "alpha must be"),
        ("t.csv --target price --model logistic", "logistic predicts classes"),
        ("t.csv --target kind --metric rmse", "rmse scores numbers"),
        ("t.csv --target price --metric rsme", 'Did you mean "rmse"?'),
        ("t.csv --target price --fold 3", 'Did you mean "--folds"?'),
        ("t.csv --target price --folds 3 --holdout 0.2", "cannot be used together"),
        ("t.csv --target price --features price", "cannot be a feature"),
        ("t.csv --target price --weight x", "line 2: the weight -1.5 is negative"),
        ("t.csv --target price --time kind", '"kind" holds the text'),
        ("t.csv --target price --horizon 3", "--time"),
        ("t.csv --target price --cost fn=2", "two classes"),
        ("t.csv --target kind --positive c", "not a class"),
        ("t.csv --target x --target-transform log", "reaches -1.5"),
        ("t.csv --target price --model knn:n_neighbors=50", "no model could be scored"),
    ],
)
def test_bad_input_gets_one_message_and_status_two(arguments, cause, foldwise_cli, tmp_path):
    lines = [
        "x,kind,same,price",
        "-1.5,a,1,10.5",
        "2,b,1,12",
        "3.5,a,1,15",
        "4,b,1,11",
        "7,a,1,19",
        "8,b,1,22",
    ]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    process = foldwise_cli("compare", *arguments.split(), cwd=tmp_path)
    assert (process.returncode, process.stdout) == (2, "")
    assert process.stderr.startswith("error: ")
    assert process.stderr.count("\n") == 1
    assert cause in process.stderr


def test_the_bundled_tables_are_what_their_generator_makes(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples" / "generate.py", tmp_path], check=True)
    names = [path.name for path in (ROOT / "examples").glob("*.csv")]
    assert filecmp.cmpfiles(ROOT / "examples", tmp_path, names, shallow=False) == (names, [], [])

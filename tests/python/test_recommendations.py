"""Recommendations on difficult tables: rare classes, noise, erratic models and thresholds."""

import numpy as np
import pandas as pd
import pytest
from reference import make_random_table
from sklearn.metrics import average_precision_score

import foldwise


def make_noise(seed, row_count, positive_count):
    random = np.random.default_rng(seed)
    return random.normal(size=(row_count, 4)), (random.permutation(row_count) < positive_count).astype(int)


@pytest.mark.parametrize(("positive_count", "fold_count"), [(3, 3), (7, 5), (14, 7), (20, 10)])
def test_the_default_folds_follow_the_rarest_class(positive_count, fold_count):
    result = foldwise.compare(*make_noise(0, 200, positive_count), models="lda").to_dict()
    assert result["plan"]["description"].startswith(f"{fold_count} stratified folds")
    assert None not in result["models"][0]["candidates"][0]["split_scores"]


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "recall", "f1"])
def test_noise_with_rare_positives_is_not_recommended(metric):
    results = [
        foldwise.compare(*make_noise(seed, 120, 12), models=["knn:n_neighbors=1..5", "tree"], metric=metric)
        for seed in range(12)
    ]
    assert sum(str(result).startswith("Use ") for result in results) <= 1
    assert sum(result.to_dict()["winner"]["recommended"] for result in results) <= 1


def test_a_strong_signal_in_rare_positives_is_recommended():
    X, y = make_noise(0, 200, 10)
    X[:, 0] += 3 * y
    assert str(foldwise.compare(X, y, models=["lda", "knn"])).startswith("Use ")


def test_candidates_that_all_score_alike_are_not_nested_and_nesting_would_change_little():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 2000)), random.normal(size=100)
    options = {"models": "ridge:alpha=1..1e5/6", "folds": 5}
    plain, nested = foldwise.compare(X, y, **options), foldwise.compare(X, y, nested=True, **options)
    assert "nested" not in plain.to_dict()
    assert plain.winner.estimate == pytest.approx(nested.winner.estimate, abs=0.02)


def test_nested_cv_runs_automatically_on_noise_and_not_on_clear_signal():
    results = [foldwise.compare(*make_noise(seed, 60, 30), models=["knn", "tree"]) for seed in range(40)]
    assert all("nested" in result.to_dict() for result in results)
    assert np.mean([result.winner.score for result in results]) > 0.55
    assert np.mean([result.winner.estimate for result in results]) == pytest.approx(0.5, abs=0.035)
    X, y = make_noise(0, 200, 100)
    X[:, 0] += 4 * y
    assert "nested" not in foldwise.compare(X, y, models=["knn", "tree"]).to_dict()


@pytest.mark.parametrize("positive", [0, 1])
def test_average_precision_on_noise_is_estimated_at_the_prevalence(positive):
    estimates = []
    for seed in range(30):
        X, y = make_noise(seed, 200, 20)
        y = y if positive else 1 - y
        result = foldwise.compare(X, y, models="lda", metric="average_precision", positive=positive)
        estimates.append(result.winner.estimate)
    assert np.mean(estimates) == pytest.approx(0.1, abs=0.02)

    rows = result.out_of_fold()
    expected = [
        average_precision_score(split["actual"] == positive, split[f"probability_{positive}"])
        for _, split in rows.groupby(["repeat", "fold"])
    ]
    assert result.to_dict()["models"][0]["candidates"][0]["split_scores"] == pytest.approx(expected)


def test_a_model_with_one_extreme_prediction_is_not_tied():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, 500)
    table = pd.DataFrame({"x": x, "y": x + random.normal(scale=0.3, size=500)})
    table.loc[0] = [25, 1]
    result = foldwise.compare(table, target="y", models=["linear", "knn"])
    linear = result.to_dict()["models"][0]
    assert (linear["tied_with_winner"], linear["behind_winner"]["outcome"]) == (False, "inconclusive")
    assert "too erratic to judge" in str(result) and "simplest" not in str(result)


@pytest.mark.parametrize(("options", "expected"), [({}, "log_loss"), ({"metric": "recall"}, "recall")])
def test_a_threshold_selects_by_a_proper_score_unless_a_metric_is_named(options, expected):
    X, y = make_noise(0, 100, 40)
    result = foldwise.compare(X, y, models="lda", threshold=0.3, **options)
    assert result.to_dict()["metric"] == expected
    assert list(result.predict(X)) == list(result.predict_proba(X)[:, 1] > 0.3)


@pytest.mark.parametrize("class_count", [2, 3])
def test_a_default_runs_svm_gives_probabilities(class_count, tmp_path):
    # Concentric shells in skewed coordinates suit a Gaussian kernel alone.
    X = np.random.default_rng(0).normal(size=(300, 4))
    y = pd.qcut((X**2).sum(axis=1), class_count, labels=False)
    result = foldwise.compare(X + X[:, :1], y, folds=3)
    assert (result.winner.model, result.winner.variant) == ("svm", "calibrated")
    result.save(tmp_path / "svm.model")
    probabilities = foldwise.load(tmp_path / "svm.model").predict_proba(X + X[:, :1])
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert np.mean(probabilities.argmax(axis=1) == y) > 0.85


def test_a_baseline_that_wins_is_not_followed_by_use():
    table = make_random_table().assign(y=np.random.default_rng(0).normal(size=150))
    text = str(foldwise.compare(table, target="y", models=["baseline", "knn:n_neighbors=1"]))
    assert text.startswith("No model beats the baseline") and "Use " not in text


def test_an_estimate_that_differs_from_the_table_is_explained():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=500)})
    table["y"] = 50 * table["x"] + random.standard_t(2, size=500)
    result = foldwise.compare(table, target="y", models="linear")
    assert result.winner.estimate > 1.05 * result.winner.score
    assert "scores all held-out rows together, where the table averages the splits" in str(result)


def test_no_size_as_good_as_the_recommended_one_underfits(foldwise_cli, write_table):
    run = ["tune", write_table(make_random_table()), "--target", "y", "--model", "ridge:alpha=1e-1..1e3/16"]
    lines = [line.split(maxsplit=3) for line in foldwise_cli(*run, "--pick", "one-se").stdout.splitlines()]
    scores = {
        float(line[2]): line[3]
        for line in lines
        if len(line) == 4 and line[0][0].isdigit() and line[1][0].isdigit()
    }
    (recommended,) = (score for score, label in scores.items() if label.startswith("simplest"))
    assert min(score for score, label in scores.items() if label == "underfits") > recommended


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "f1"])
def test_one_row_of_a_rare_class_does_not_hide_a_clear_signal(metric):
    y = np.arange(600) % 3
    X = np.random.default_rng(0).normal(size=(600, 2)) + 3 * np.eye(3)[y, :2]
    y[0] = 3
    assert str(foldwise.compare(X, y, models="lda", metric=metric)).startswith("Use lda")


def test_labels_can_be_scored_beside_a_threshold(foldwise_json, write_table):
    table = pd.DataFrame({"y": [0, 1] * 10, "label": [0, 1, 0, 0] * 5})
    result = foldwise_json(
        "score", write_table(table), "--target", "y", "--predictions", "label", "--threshold", 0.2
    )
    assert (result["metric"], result["winner"]["score"]) == ("accuracy", 0.75)

"""--threshold with a goal."""

import io
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss, precision_recall_curve, precision_score, recall_score

import foldwise


def make_table(row_count, seed=0, offset=-1.5):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(row_count, 2)), columns=["a", "b"])
    table["y"] = np.where(2 * table.a + table.b + offset + random.logistic(size=row_count) > 0, "yes", "no")
    return table


def fit_model(table, threshold, **options):
    options = {"model": "logistic:C=1", "positive": "yes"} | options
    return foldwise.compare(table, target="y", threshold=threshold, quiet=True, **options)


FRESH = make_table(20_000, seed=1)


@pytest.mark.parametrize("positive", ["yes", "no"])
@pytest.mark.parametrize(
    ("threshold", "metric", "expected"),
    [("recall=0.8", recall_score, 0.8), ("precision=90%", precision_score, 0.9)],
)
def test_a_goal_is_reached_on_fresh_rows(threshold, metric, expected, positive):
    result = fit_model(make_table(6000), threshold, positive=positive)
    assert metric(FRESH.y, result.predict(FRESH), pos_label=positive) == pytest.approx(expected, abs=0.03)


def test_f1_is_the_maximum_of_the_out_of_fold_curve():
    held_out = fit_model(make_table(2000), "f1").out_of_fold()
    precision, recall, _ = precision_recall_curve(held_out.actual == "yes", held_out.probability_yes)
    expected = np.max(2 * precision * recall / (precision + recall + 1e-300))
    assert f1_score(held_out.actual, held_out.prediction, pos_label="yes") == pytest.approx(expected)


def count_recalled_rows(fold, sources):
    """The positive rows of `fold` above the threshold that has recall 0.8 on `sources`."""
    ranked = sources.sort_values("probability_yes", ascending=False)
    true_positives = (ranked.actual == "yes").cumsum().to_numpy()
    last = np.searchsorted(true_positives, 0.8 * (true_positives[-1] + 1) - 1e-6)
    threshold = ranked.probability_yes.iloc[last : last + 2].mean()
    return ((fold.actual == "yes") & (fold.probability_yes > threshold)).sum()


def test_the_reported_recall_uses_a_threshold_from_the_other_folds():
    result = fit_model(make_table(1000), "recall=0.8")
    held_out = result.out_of_fold()
    recalled = sum(
        count_recalled_rows(fold, held_out.drop(fold.index)) for _, fold in held_out.groupby("fold")
    )
    assert result.to_dict()["winner"]["sensitivity"] == pytest.approx(
        recalled / (held_out.actual == "yes").sum()
    )


@pytest.mark.parametrize("gap", [0, 30])
def test_under_a_time_plan_only_rows_before_a_fold_and_its_gap_set_its_threshold(gap):
    table = make_table(1000).assign(t=np.arange(1000))
    options = {"time": "t", "features": ["a", "b"], "lags": "none"} | ({"gap": gap} if gap else {})
    held_out = fit_model(table, 0.5, **options).out_of_fold()
    first, *later = (fold for _, fold in held_out.groupby("fold"))
    recalled = sum(
        count_recalled_rows(fold, held_out[held_out.index < fold.index.min() - gap]) for fold in later
    )
    result = fit_model(table, "recall=0.8", **options).to_dict()
    assert result["winner"]["recall"] == pytest.approx(recalled / (pd.concat(later).actual == "yes").sum())
    assert any(f"leave out {len(first)} rows" in note for note in result["notes"])


def test_under_a_time_plan_each_fold_is_calibrated_on_earlier_folds():
    table = make_table(3000).assign(t=np.arange(3000))
    options = {"time": "t", "features": ["a", "b"], "lags": "none", "model": "logistic:C=0.001"}
    held_out = fit_model(table, 0.5, **options).out_of_fold()
    logits = np.log(held_out[["probability_yes"]].to_numpy() / held_out[["probability_no"]].to_numpy())
    probabilities = held_out.probability_yes.to_numpy().copy()
    for fold in sorted(set(held_out.fold))[1:]:
        is_earlier, is_current = (held_out.fold < fold).to_numpy(), (held_out.fold == fold).to_numpy()
        sigmoid = LogisticRegression(C=1e6).fit(logits[is_earlier], held_out.actual[is_earlier])
        probabilities[is_current] = sigmoid.predict_proba(logits[is_current])[:, 1]
    result = fit_model(table, "recall=0.8", **options)
    np.testing.assert_allclose(result.out_of_fold().probability_yes, probabilities, atol=0.02)
    estimate = result.to_dict()["winner"]["estimate"]
    is_scored = (held_out.fold > held_out.fold.min()).to_numpy()
    assert estimate == pytest.approx(
        log_loss(held_out.actual[is_scored], probabilities[is_scored]), abs=0.003
    )


def test_rates_that_no_earlier_positive_row_supports_are_not_reported():
    table = pd.DataFrame({"t": np.arange(100), "y": [0] * 96 + [1] * 4, "p": np.linspace(0.01, 0.9, 100)})
    result = foldwise.score(table, target="y", predictions="p", time="t", threshold="recall=0.5")
    assert result.to_dict()["winner"]["recall"] is None
    assert "Too few rows" in str(result) and "nan" not in str(result)


@pytest.mark.parametrize(
    ("goal", "name"), [("recall=0.8", "recall"), ("precision=0.8", "precision"), ("f1", "f1")]
)
def test_the_first_line_gives_the_threshold_and_the_goals_rate(goal, name):
    result = fit_model(make_table(1000), goal)
    winner = result.to_dict()["winner"]
    match = re.match(rf"Use logistic.* threshold of ([\d.]+)\. Expect {name} ([\d.]+) ", str(result))
    assert float(match[1]) == pytest.approx(winner["threshold"], abs=0.001)
    assert float(match[2]) == pytest.approx(winner["threshold_goal"][name]["estimate"], abs=0.006)


def test_weights_count_in_the_goal():
    table = make_table(3000).assign(w=lambda rows: np.exp(-rows.a))
    held_out = fit_model(table, "recall=0.8", weight="w").out_of_fold()
    recall = recall_score(held_out.actual, held_out.prediction, pos_label="yes", sample_weight=table.w)
    assert recall == pytest.approx(0.8, abs=0.02)


def test_every_output_uses_the_chosen_threshold(foldwise_cli, foldwise_json, write_table, tmp_path):
    training, fresh = write_table(make_table(1500)), write_table(FRESH[:1500], "fresh.csv")
    model, held_out = tmp_path / "m.model", tmp_path / "held-out.csv"
    result = foldwise_json(
        *("compare", training, "--target", "y", "--model", "logistic:C=0.001", "--metric", "f1"),
        *("--threshold", "recall=0.95", "--test-file", fresh, "--save", model, "--out-of-fold", held_out),
    )
    threshold = result["winner"]["threshold"]
    assert threshold < 0.3
    predicted = pd.read_csv(io.StringIO(foldwise_cli("predict", model, fresh).stdout))
    for rows in (predicted, pd.read_csv(held_out)):
        assert list(rows.prediction == "yes") == list(rows.probability_yes > threshold)
    expected = f1_score(FRESH.y[:1500], predicted.prediction, pos_label="yes")
    recall = recall_score(FRESH.y[:1500], predicted.prediction, pos_label="yes")
    assert any(f"at the chosen threshold, recall is {recall:.3g}" in note for note in result["notes"])
    assert result["test"]["score"] == pytest.approx(expected)
    assert foldwise_json("test", model, fresh)["test"]["score"] == pytest.approx(expected)
    assert result["winner"]["estimate"] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(
    "model", ["logistic:C=0.001", LogisticRegression(C=0.001)], ids=["built-in", "external"]
)
def test_underconfident_probabilities_are_calibrated(model):
    table = make_table(2000)
    fitted = pickle.loads(pickle.dumps(fit_model(table, "recall=0.8", model=model).model))
    best = log_loss(FRESH.y, 1 / (1 + np.exp(1.5 - 2 * FRESH.a - FRESH.b)))
    assert log_loss(FRESH.y, fit_model(table, 0.5, model=model).predict_proba(FRESH)) > best + 0.05
    assert log_loss(FRESH.y, fitted.predict_proba(FRESH)) < best + 0.01
    assert recall_score(FRESH.y, fitted.predict(FRESH), pos_label="yes") == pytest.approx(0.8, abs=0.04)


def test_an_overconfident_model_that_beats_the_baseline_once_calibrated_is_recommended():
    table = make_table(1000)
    assert not fit_model(table, 0.5, model="tree:max_depth=none").to_dict()["winner"]["recommended"]
    result = fit_model(table, "recall=0.5", model="tree:max_depth=none").to_dict()
    assert result["winner"]["estimate"] < result["baselines"][0]["candidates"][0]["score"] - 0.05
    assert result["winner"]["recommended"]


def test_a_metric_of_predicted_classes_compares_models_of_a_rare_class_at_its_prevalence():
    table = make_table(1500, offset=-5.5)
    options = {"metric": "f1", "model": "logistic:C=0.001"}
    assert fit_model(table, 0.5, **options).winner.score == 0
    result = fit_model(table, "f1", **options)
    assert result.winner.score == fit_model(table, (table.y == "yes").mean(), **options).winner.score
    assert result.to_dict()["winner"]["recommended"]


def test_calibrated_probabilities_are_left_as_they_are():
    table = make_table(2000)
    np.testing.assert_array_equal(
        fit_model(table, "f1").predict_proba(FRESH), fit_model(table, 0.5).predict_proba(FRESH)
    )


def test_an_unreachable_precision_is_refused_with_one_that_is_reachable():
    table = make_table(2000).drop(columns="a")
    with pytest.raises(foldwise.InputError, match=r"no threshold reaches a precision of 0\.99") as error:
        fit_model(table, "precision=0.99")
    best = float(re.search(r"reaches is (0\.\d+)", str(error.value))[1])
    assert 0.4 < best < 0.9
    assert fit_model(table, f"precision={best}").winner is not None
    with pytest.raises(foldwise.InputError, match="no threshold reaches"):
        fit_model(table, f"precision={best + 0.002}")


def test_positive_rows_of_probability_zero_limit_the_recall():
    table = pd.DataFrame({"y": [1] * 50 + [0] * 50, "p": [0.9] * 35 + [0] * 15 + [0.1] * 50})
    with pytest.raises(foldwise.InputError, match=r"reaches is 0\.7\."):
        foldwise.score(table, target="y", predictions="p", threshold="recall=0.8")
    result = foldwise.score(table, target="y", predictions="p", threshold="recall=0.6")
    assert result.to_dict()["winner"]["threshold"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    "options",
    [{"folds": "loo"}, {"holdout": 0.5}, {"repeats": 3}, {"time": "t"}, {"group": "g"}, {"model": "svm:C=1"}],
)
def test_a_goal_works_under_every_plan(options):
    table = make_table(900)
    extra = {"t": np.arange(900), "g": np.arange(900) // 10}
    table = table.assign(**{name: values for name, values in extra.items() if name in options.values()})
    result = fit_model(table, "recall=0.8", features=["a", "b"], **options)
    assert result.to_dict()["winner"]["sensitivity"] == pytest.approx(0.8, abs=0.08)
    assert recall_score(FRESH.y, result.predict(FRESH), pos_label="yes") == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize(
    ("threshold", "options", "message"),
    [
        ("recall", {}, "or a goal: recall=0.8"),
        ("recall=1.5", {}, "or a goal: recall=0.8"),
        ("accuracy=0.9", {}, "or a goal: recall=0.8"),
        ("=", {}, "or a goal: recall=0.8"),
        ("f1", {"cost": "fn=5,fp=1"}, "each set the threshold"),
    ],
)
def test_an_invalid_goal_is_refused(threshold, options, message):
    with pytest.raises(foldwise.InputError, match=message):
        fit_model(make_table(100), threshold, **options)


def test_a_goal_needs_two_classes():
    with pytest.raises(foldwise.InputError, match="need a target of two classes"):
        foldwise.compare(make_table(100), target="a", model="linear", threshold="f1")

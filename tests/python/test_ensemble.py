"""The ensemble and the presets, through the program and the package."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.svm import LinearSVC

import foldwise

MODELS = ["linear", "tree:max_depth=3", "ensemble"]


def make_table(row_count=600, seed=0):
    """A linear part and a step, so that neither a line nor a tree is enough."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(row_count, 4)), columns=list("abcd"))
    return X, X.a + X.b + 3 * (X.c * X.c > 1) + 0.3 * random.normal(size=row_count)


def test_the_ensemble_predicts_the_weighted_mean_of_its_members_refits():
    X, y = make_table()
    result = foldwise.compare(X, y, models=MODELS)
    assert result.winner.model == "ensemble"
    weights = {member["model"]: member["weight"] for member in result.winner.members}
    assert sum(weights.values()) == pytest.approx(1)

    new_rows, _ = make_table(seed=1)
    tree = foldwise.compare(X, y, models="tree:max_depth=3").predict(new_rows)
    expected = weights["linear"] * LinearRegression().fit(X, y).predict(new_rows) + weights["tree"] * tree
    np.testing.assert_allclose(result.predict(new_rows), expected, atol=1e-8)


def test_the_output_names_the_best_single_model_and_its_gap():
    X, y = make_table()
    single = foldwise.compare(X, y, models=MODELS[:2]).winner
    result = foldwise.compare(X, y, models=MODELS)
    best_single = result.to_dict()["best_single"]
    assert (best_single["model"], best_single["score"]) == (single.model, single.score)
    assert best_single["behind_winner"] == pytest.approx(single.score - result.winner.score)
    assert f"The best single model is {single.model}" in " ".join(str(result).split())


def test_the_ensembles_score_is_that_of_its_out_of_fold_predictions():
    result = foldwise.compare(*make_table(), models=MODELS, folds=4)
    folds = result.out_of_fold().groupby("fold")
    expected = np.mean([root_mean_squared_error(fold.actual, fold.prediction) for _, fold in folds])
    assert result.winner.score == pytest.approx(expected)


def test_an_ensemble_does_not_win_where_one_model_is_exact():
    X, _ = make_table()
    result = foldwise.compare(X, X.a - X.b + X.c / 2 + X.d, models=MODELS, checks=False)
    assert result.winner.model == "linear"


@pytest.mark.parametrize("is_classification", [False, True])
def test_an_ensemble_of_external_estimators_predicts_and_pickles(is_classification):
    X, y = make_table()
    y = (y > 1).astype(int) if is_classification else y
    trees = (ExtraTreesClassifier if is_classification else ExtraTreesRegressor)(
        10, max_depth=4, random_state=0
    )
    line = LogisticRegression() if is_classification else LinearRegression()
    metric = "log_loss" if is_classification else "rmse"
    result = foldwise.compare(X, y, models=[trees, line, "knn:n_neighbors=2", "ensemble"], metric=metric)
    assert result.winner.model == "ensemble"

    new_rows, _ = make_table(seed=1)
    method = "predict_proba" if is_classification else "predict"
    fitted = {type(model).__name__: model.fit(X, y) for model in (trees, line)}
    fitted["knn"] = foldwise.compare(X, y, models="knn:n_neighbors=2").model
    members = result.winner.members
    expected = sum(item["weight"] * getattr(fitted[item["model"]], method)(new_rows) for item in members)
    restored = pickle.loads(pickle.dumps(result.model))
    np.testing.assert_allclose(getattr(restored, method)(new_rows), expected, atol=1e-8)


def test_an_ensemble_leaves_an_external_estimators_accuracy_unchanged():
    X, y = make_table()
    y = (y > 1).astype(int)
    models = [LogisticRegression(), LinearSVC(), "tree:max_depth=3"]
    alone = foldwise.compare(X, y, models=models[0]).winner.score
    result = foldwise.compare(X, y, models=models, ensemble=True)
    assert result.to_dict()["models"][0]["candidates"][0]["score"] == alone
    assert result.winner.model == "ensemble"
    assert np.mean(result.predict(X) == y) > alone


def test_a_default_ensemble_is_the_same_saved_resumed_and_on_any_thread_count(foldwise_cli, tmp_path):
    X, y = make_table(900)
    X.assign(y=y).to_csv(tmp_path / "t.csv", index=False)

    def run_and_predict(*flags):
        process = foldwise_cli(
            "compare", tmp_path / "t.csv", "--target", "y", "--save", tmp_path / "m", "--json", "-", *flags
        )
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)["winner"], foldwise.load(tmp_path / "m").predict(X)

    winner, predictions = run_and_predict("--threads", 1, "--resume", tmp_path / "journal")
    assert winner["model"] == "ensemble"
    assert root_mean_squared_error(y, predictions) < winner["score"]
    for flags in (["--threads", 3], ["--resume", tmp_path / "journal"]):
        other_winner, other_predictions = run_and_predict(*flags)
        assert other_winner["score"] == pytest.approx(winner["score"], rel=1e-6)
        np.testing.assert_allclose(other_predictions, predictions, atol=1e-4)


def test_no_ensemble_leaves_it_out():
    record = foldwise.compare(*make_table(), preset="fast", ensemble=False).to_dict()
    assert "ensemble" not in [model["name"] for model in record["models"]]
    assert record["plan"]["splits"] == 3


def test_split_with_a_preset_gives_the_folds_of_a_default_compare():
    X, y = make_table()
    folds = foldwise.compare(X, y, preset="fast").out_of_fold().fold
    assert foldwise.split(X, y, preset="fast").fold.tolist() == folds.tolist()


@pytest.mark.parametrize(
    ("study", "options", "cause"),
    [
        (foldwise.compare, {"models": "ridge", "preset": "fast"}, "chooses the models"),
        (foldwise.compare, {"models": MODELS, "ensemble": False}, "cannot be used together"),
        (foldwise.tune, {"model": "ensemble"}, "only compare takes it"),
        (foldwise.curve, {"model": "ensemble"}, "only compare takes it"),
    ],
)
def test_contradictory_options_are_rejected(study, options, cause):
    with pytest.raises(foldwise.InputError, match=cause):
        study(*make_table(60), **options)

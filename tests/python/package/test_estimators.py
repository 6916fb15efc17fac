"""AutoClassifier, AutoRegressor and Result.to_estimator, used as scikit-learn estimators."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import foldwise
from foldwise import AutoClassifier, AutoRegressor
from foldwise.estimators import WinnerClassifier, WinnerRegressor

ROW_COUNT = 150
OPINIONS = ("is good", "works well", "is not good", "does not work")


@pytest.fixture(scope="module")
def numbers():
    """A matrix, and a target that is partly nonlinear."""
    random = np.random.default_rng(0)
    X = random.normal(size=(ROW_COUNT, 3))
    return X, 2 * X[:, 0] - X[:, 1] + X[:, 2] ** 2 + random.normal(size=ROW_COUNT)


@pytest.fixture(scope="module")
def customers():
    """A frame with missing values, categories, strings and an identifier; and string labels."""
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "customer_id": [f"C{index:04}" for index in range(ROW_COUNT)],
            "tenure": random.uniform(0, 60, ROW_COUNT),
            "plan": pd.Categorical(random.choice(["monthly", "annual"], ROW_COUNT)),
            "region": random.choice(["north", "south", None], ROW_COUNT),
        },
        index=random.permutation(ROW_COUNT),
    )
    risk = 1.5 * (frame.plan == "monthly") - frame.tenure / 30 + random.logistic(size=ROW_COUNT) / 2
    frame.iloc[::10, 1] = np.nan
    return frame, pd.Series(np.where(risk > 0, "left", "stayed"), frame.index, name="outcome")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        AutoClassifier(models="lda"),
        AutoRegressor(models="linear"),
        WinnerClassifier([{"model": "naive_bayes"}]),
        WinnerRegressor([{"model": "ridge", "weight": 3}, {"model": "linear"}]),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learns_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 50
    assert [(item["check_name"], item["exception"]) for item in results if item["status"] == "failed"] == []


def test_importing_the_package_does_not_import_scikit_learn():
    program = """
import sys
from foldwise import *
import foldwise
assert "sklearn" not in sys.modules and "AutoClassifier" in dir(foldwise)
sys.modules["sklearn"] = None
compare([1, 2, 4, 3, 6, 5], [1, 2, 3, 4, 5, 6.5], models="linear").predict([1])
assert "AutoClassifier" not in dir(foldwise)
foldwise.AutoClassifier
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "ImportError: foldwise.AutoClassifier needs scikit-learn" in process.stderr


def test_the_parameters_are_compares_keywords():
    keywords = set(foldwise.compare.__signature__.parameters) - {"data", "y", "target", "task"}
    assert set(AutoRegressor().get_params()) == keywords
    assert repr(clone(AutoClassifier(metric="roc_auc"))) == "AutoClassifier(metric='roc_auc')"
    with pytest.raises(TypeError, match=r'AutoClassifier\(\) has no option .random_state.*"seed"'):
        AutoClassifier(random_state=0)


def test_a_default_fit_is_compare_and_survives_a_pickle(customers):
    X, y = customers
    expected = foldwise.compare(X, y, preset="fast")
    fitted = AutoClassifier(preset="fast").fit(X, y)
    for model in (fitted, pickle.loads(pickle.dumps(fitted))):
        assert model.result_.winner == expected.winner
        assert model.result_.to_dict()["target"] == "outcome"
        assert_array_equal(model.classes_, ["left", "stayed"])
        assert_array_equal(model.feature_names_in_, X.columns)
        assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
        assert_array_equal(model.predict(X), expected.predict(X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False]),
        np.array([10, -3, 2], np.int8),
        np.array([2**60 + 1, 2**60, 5]),
        np.array([3.0, 1e15, -1.0]),
        np.array([7, 1, 12], object),
        np.array(["yes", "Yes", "no"]),
        np.array(["10", "9", "1.0", "1"], object),
        np.array(["NA", "", " a", "a", "nan"], object),
        np.array([b"b", b"a"]),
        np.array(["2021-03-01", "2020-01-01"], "datetime64[D]"),
        pd.Categorical(["low", "high"], categories=["low", "unused", "high"]),
    ],
    ids=lambda labels: ",".join(map(str, labels)),
)
def test_labels_of_any_type_come_back_unchanged(labels):
    random = np.random.default_rng(0)
    codes = random.permutation(60) % len(labels)
    X, y = codes[:, None] + random.normal(0, 0.01, (60, 2)), labels[codes]
    model = AutoClassifier(models="lda", checks=False).fit(X, y)
    assert_array_equal(model.classes_, np.unique(y))
    assert model.predict(X).tolist() == np.asarray(y).tolist()
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], y)


def test_a_regressor_takes_small_integers_as_numbers(numbers):
    X, y = numbers[0], (numbers[1] > 1).astype(int)
    assert_allclose(
        AutoRegressor(models="linear").fit(X, y).predict(X), LinearRegression().fit(X, y).predict(X)
    )


def test_rows_are_matched_by_position_and_weighted_as_in_scikit_learn(numbers):
    X, y = pd.DataFrame(numbers[0], columns=list("abc")), pd.Series(numbers[1], np.arange(ROW_COUNT)[::-1])
    weights = pd.Series(np.arange(ROW_COUNT) % 4, y.index)
    expected = LinearRegression().fit(X, y, weights).predict(X)
    assert_allclose(AutoRegressor(models="linear").fit(X, y.rename("y"), weights).predict(X), expected)
    frame = pl.from_pandas(X)
    assert_allclose(AutoRegressor(models="linear").fit(frame, y, weights).predict(frame), expected)


def test_a_class_of_weight_zero_keeps_its_column(numbers):
    X, y = numbers[0], np.digitize(numbers[1], [0, 2])
    probabilities = AutoClassifier(models="lda").fit(X, y, sample_weight=1.0 * (y != 1)).predict_proba(X)
    expected = AutoClassifier(models="lda").fit(X[y != 1], y[y != 1]).predict_proba(X)
    assert_allclose(probabilities, np.insert(expected, 1, 0, axis=1))


def test_groups_reach_the_inner_splits_of_a_nested_cross_validation(numbers):
    X, y = numbers
    groups = np.arange(ROW_COUNT) // 5
    model = AutoRegressor(models="linear")
    assert model.fit(X, y, groups=groups).result_.to_dict()["plan"]["kind"] == "group"
    scores = cross_val_score(model, X, y, groups=groups, cv=GroupKFold(3), params={"groups": groups})
    assert_allclose(scores, cross_val_score(LinearRegression(), X, y, groups=groups, cv=GroupKFold(3)))


def test_a_pipeline_may_pass_a_sparse_matrix_and_be_searched(customers):
    X, y = customers[0][["plan", "region"]], customers[1]
    pipeline = make_pipeline(OneHotEncoder(), AutoClassifier(checks=False, folds=3))
    search = GridSearchCV(pipeline, {"autoclassifier__models": ["baseline", "logistic:C=1"]}, cv=3).fit(X, y)
    assert search.best_params_ == {"autoclassifier__models": "logistic:C=1"}


def test_partial_dependence_is_that_of_the_same_model_in_scikit_learn(numbers, customers):
    X, y = numbers
    expected = partial_dependence(LinearRegression().fit(X, y), X, [0], grid_resolution=4)
    for model in (
        AutoRegressor(models="linear").fit(X, y),
        foldwise.compare(X, y, models="linear").to_estimator(),
    ):
        assert_allclose(partial_dependence(model, X, [0], grid_resolution=4).average, expected.average)
    model = AutoClassifier(models="logistic").fit(*customers)
    effect = partial_dependence(model, customers[0], ["plan"], categorical_features=["plan"])
    assert effect.grid_values[0].tolist() == ["annual", "monthly"]
    assert effect.average[0, 0] > effect.average[0, 1] + 0.2


@pytest.mark.parametrize("positive", [0, 1])
def test_a_model_without_probabilities_has_scikit_learns_margin(numbers, positive):
    X, y = numbers[0], (numbers[1] > 1).astype(int)
    model = AutoClassifier(models="svm:C=1:gamma=0.3", positive=positive).fit(X, y)
    expected = make_pipeline(StandardScaler(), SVC(gamma=0.3, tol=1e-6)).fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=0.01)


def test_a_leak_is_a_warning(numbers):
    X, y = numbers
    with pytest.warns(UserWarning, match='Leak: "x3" gives away.*drop='):
        AutoRegressor(models="linear").fit(np.column_stack([X, 2 * y]), y)


def test_a_clone_of_the_winner_fits_its_parameters_and_variant_on_other_rows(numbers):
    X, y = numbers[0], np.exp(numbers[1] / 3)
    result = foldwise.compare(X[:100], y[:100], models="ridge:alpha=20,30", target_transform="log")
    winner = pickle.loads(pickle.dumps(result)).to_estimator()
    assert_array_equal(winner.predict(X), result.predict(X))
    assert not hasattr(clone(winner), "model_")
    ridge = make_pipeline(StandardScaler(), Ridge(result.winner.params["alpha"]))
    expected = TransformedTargetRegressor(ridge, func=np.log, inverse_func=np.exp).fit(X[100:], y[100:])
    assert_allclose(clone(winner).fit(X[100:], y[100:]).predict(X), expected.predict(X))


def test_a_clone_of_the_winner_leaves_out_the_same_columns_of_an_array(numbers):
    X, y = numbers
    table = pd.DataFrame(X).add_prefix("feature_").assign(copy=y)
    winner = foldwise.compare(table, y, models="linear", drop="copy").to_estimator()
    predictions = clone(winner).fit(table.to_numpy(), y).predict(table.to_numpy())
    assert_allclose(predictions, LinearRegression().fit(X, y).predict(X))


def test_a_clone_of_the_winner_keeps_a_narrow_matrix_sparse():
    y = np.arange(200) % 2
    X = sparse.csr_matrix(np.random.default_rng(5).poisson(0.3 + 0.5 * np.eye(2, 20)[y]))
    winner = foldwise.compare(X, y, models="naive_bayes:alpha=2").to_estimator()
    expected = MultinomialNB(alpha=2).fit(X, y).predict_proba(X)
    assert_allclose(clone(winner).fit(X, y).predict_proba(X), expected)


class CountingNeighbors(KNeighborsRegressor):
    fit_count = 0

    def fit(self, X, y):
        CountingNeighbors.fit_count += 1
        return super().fit(X, y)


def test_a_clone_of_an_ensemble_keeps_its_weights_and_fits_each_member_once(numbers):
    X, y = numbers
    models = [
        "linear",
        (make_pipeline(StandardScaler(), CountingNeighbors()), {"countingneighbors__n_neighbors": [3]}),
    ]
    result = foldwise.compare(X, y, models=models, ensemble=True, folds=5)
    weights = {member["model"]: member["weight"] for member in result.winner.members}
    winner = result.to_estimator()
    CountingNeighbors.fit_count = 0
    refitted = pickle.loads(pickle.dumps(clone(winner).fit(X[50:], y[50:])))
    assert CountingNeighbors.fit_count == 1
    neighbors = make_pipeline(StandardScaler(), KNeighborsRegressor(3)).fit(X[50:], y[50:])
    expected = weights["linear"] * LinearRegression().fit(X[50:], y[50:]).predict(X)
    assert_allclose(refitted.predict(X), expected + weights["CountingNeighbors"] * neighbors.predict(X))


def test_a_clone_of_an_external_winner_is_that_estimator(numbers):
    X, y = numbers[0], np.where(numbers[1] > 1, "b", "a")
    result = foldwise.compare(X, y, models=[(LogisticRegression(), {"C": [1e-4, 0.5]})], folds=3)
    expected = cross_val_score(LogisticRegression(C=0.5), X, y, scoring="neg_log_loss")
    assert_allclose(cross_val_score(result.to_estimator(), X, y, scoring="neg_log_loss"), expected)


def test_a_clone_of_the_winner_keeps_the_columns_and_the_threshold(customers):
    X, y = customers
    table = X.assign(outcome=y, refund=1.0 * (y == "left"), count=np.arange(ROW_COUNT) % 3 + 1)
    result = foldwise.compare(
        table,
        target="outcome",
        models="logistic",
        drop="refund",
        weight="count",
        threshold=0.3,
        positive="left",
    )
    winner = result.to_estimator()
    refitted = clone(winner).fit(table, y.to_numpy())
    assert_allclose(refitted.predict_proba(X), result.predict_proba(X))
    assert_array_equal(refitted.predict(X) == "left", result.predict_proba(X)[:, 0] > 0.3)
    without_roles = clone(winner).fit(X.drop(columns="customer_id"), y, sample_weight=table["count"])
    assert_allclose(without_roles.predict_proba(X), winner.predict_proba(X))


@pytest.mark.parametrize(
    ("members", "message"),
    [("ridge", "members must be a list"), ([{"model": "ridge", "weight": 0}], "must be a positive number")],
)
def test_invalid_members_are_rejected(numbers, members, message):
    with pytest.raises(foldwise.InputError, match=message):
        WinnerRegressor(members).fit(*numbers)


def test_a_missing_label_and_a_second_source_of_weights_are_rejected(customers):
    X, y = customers
    with pytest.raises(ValueError, match="y contains NaN or None, first at index 3"):
        AutoClassifier().fit(X, y.mask(np.arange(ROW_COUNT) == 3))
    with pytest.raises(ValueError, match="sample_weight and the weight parameter are both set"):
        AutoClassifier(weight="tenure").fit(X, y, sample_weight=np.ones(ROW_COUNT))


def test_prediction_intervals_cover_new_rows():
    random = np.random.default_rng(2)
    X = random.normal(size=(4000, 2))
    y = X[:, 0] + random.normal(size=4000)
    labels = np.where(y > 0, "10", "9")
    regressor = AutoRegressor(models="linear").fit(X[:1000], y[:1000])
    classifier = AutoClassifier(models="lda").fit(X[:1000], labels[:1000])

    def list_estimators(model, target):
        winner = model.result_.to_estimator()
        with pytest.raises(foldwise.InputError, match=r"set_params\(intervals=True\)"):
            clone(winner).fit(X, target).predict_interval(X)
        refitted = clone(winner).set_params(intervals=True).fit(X[:1000], target[:1000])
        return model, winner, pickle.loads(pickle.dumps(refitted))

    for model in list_estimators(regressor, y):
        lower, upper = model.predict_interval(X[1000:], level=0.8).T
        assert np.mean((lower <= y[1000:]) & (y[1000:] <= upper)) == pytest.approx(0.8, abs=0.04)
    for model in list_estimators(classifier, labels):
        has_label = model.predict_interval(X[1000:])[model.classes_ == labels[1000:, None]]
        assert has_label.mean() == pytest.approx(0.9, abs=0.04)


def test_a_clone_of_the_winner_reaches_the_threshold_goal_on_its_own_rows():
    random = np.random.default_rng(3)
    X = random.normal(size=(6000, 2))
    y = X[:, 0] + random.logistic(size=6000) > 1
    winner = foldwise.compare(X[:300], ~y[:300], models="lda", threshold="recall=0.8").to_estimator()
    predictions = clone(winner).fit(X[:3000], y[:3000]).predict(X[3000:])
    assert predictions[y[3000:]].mean() == pytest.approx(0.8, abs=0.05)


def test_a_clone_of_a_forecaster_keeps_its_lags_and_selected_columns():
    random = np.random.default_rng(4)
    level = np.cumsum(random.normal(size=(120, 3)), axis=0)
    table = pd.DataFrame({"week": np.repeat(np.arange(120), 3), "store": np.tile(list("abc"), 120)})
    table = table.assign(price=random.normal(size=360), units=level.reshape(-1))
    past, future = table[:-3], table[-3:]
    for spec, wrapper in (("ridge:alpha=1,2", "lags"), ("linear:n_features=1,2", "subset")):
        result = foldwise.compare(past, target="units", time="week", group="store", horizon=1, models=spec)
        assert wrapper in result.winner.variant
        refitted = clone(result.to_estimator()).fit(past.drop(columns="units"), past["units"])
        assert_allclose(refitted.predict(future), result.predict(future))


def test_texts_and_wide_sparse_matrices_are_taken_as_they_are():
    texts = [
        f"the {thing} {opinion}"
        for thing in ("lamp", "desk", "radio", "chair", "kettle")
        for opinion in OPINIONS
    ]
    y = ["not" not in text for text in texts]
    model = AutoClassifier(models="logistic:C=100", text="x0", checks=False).fit(texts, y)
    assert model.predict(["the fan is not good", "the fan is good"]).tolist() == [False, True]
    X = HashingVectorizer(n_features=5000).transform(texts)
    model = AutoClassifier(models="logistic:C=100", checks=False).fit(X, y)
    winner = model.result_.to_estimator()
    for estimator in (model, winner, clone(winner).fit(X, y)):
        assert estimator.predict(X).tolist() == y

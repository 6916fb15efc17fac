"""An external estimator scores exactly as in cross_val_score on the same splits."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostClassifier
from sklearn import config_context, metrics
from sklearn import model_selection as selection
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils import all_estimators
from xgboost import XGBClassifier, XGBRegressor

import foldwise

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(0.1, 3, size=(60, 3))
NUMERIC_TARGET = 6 + X @ [1, -1, 0.5] + RANDOM.normal(size=60) / 2
BINARY_TARGET = (np.median(NUMERIC_TARGET) < NUMERIC_TARGET).astype(int)
MULTICLASS_TARGET = np.array(["low", "mid", "high"])[pd.qcut(NUMERIC_TARGET, 3, labels=False)]
FOLDS = selection.KFold(3, shuffle=True, random_state=0)
# Its rows are in random order, which a seeded fit depends on.
SHUFFLED = selection.ShuffleSplit(2, test_size=0.4, random_state=0)


def get_candidate(result, model=0):
    return result.to_dict()["models"][model]["candidates"][0]


def assert_same_scores(estimator, x, y, scoring, cv=FOLDS, **options):
    expected = np.abs(selection.cross_val_score(estimator, x, y, cv=cv, scoring=scoring, error_score="raise"))
    result = foldwise.compare(x, y, models=[estimator], cv=cv, metric=scoring, **options)
    np.testing.assert_allclose(np.abs(get_candidate(result)["split_scores"]), expected, rtol=1e-9)
    return result


def make_default_estimators():
    for _, estimator_type in all_estimators(["classifier", "regressor"]):
        try:
            estimator = estimator_type()
            is_classifier(estimator)
        except (TypeError, AttributeError):
            # It wraps another estimator, which has no default.
            continue
        # The study's seed would otherwise fill in `random_state`.
        yield estimator.set_params(**{name: 0 for name in estimator.get_params() if name == "random_state"})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", list(make_default_estimators()), ids=lambda estimator: type(estimator).__name__
)
def test_every_scikit_learn_estimator_scores_as_in_cross_validate(estimator):
    problems = [(NUMERIC_TARGET, ["r2"])]
    if is_classifier(estimator):
        with_probabilities = ["neg_log_loss"] * hasattr(estimator, "predict_proba")
        ranks = with_probabilities or hasattr(estimator, "decision_function")
        problems = [
            (BINARY_TARGET, ["roc_auc"] * bool(ranks) + ["accuracy"]),
            (MULTICLASS_TARGET, ["accuracy", *with_probabilities]),
        ]
    for y, scorings in problems:
        try:
            expected = selection.cross_validate(
                estimator, X, y, cv=SHUFFLED, scoring=scorings, error_score="raise"
            )
        except (ValueError, IndexError):
            pytest.skip("it does not fit this table with its defaults")
        result = foldwise.compare(X, y, models=[estimator], cv=SHUFFLED, metric=scorings, checks=False)
        candidate = get_candidate(result)
        np.testing.assert_allclose(candidate["split_scores"], expected[f"test_{scorings[0]}"], rtol=1e-9)
        for scoring in scorings[1:]:
            actual = candidate["metrics"][scoring.removeprefix("neg_")]["score"]
            assert actual == pytest.approx(abs(expected[f"test_{scoring}"].mean()), rel=1e-6)


class Inconsistent(LogisticRegression):
    """Its three response methods contradict one another."""

    def predict(self, x):
        return self.classes_[(x[:, 0] > 1.2).astype(int)]

    def decision_function(self, x):
        return -x[:, 1] + 1

    def predict_proba(self, x):
        return np.column_stack([1 - x[:, 2] / 4, x[:, 2] / 4])


HINGE = metrics.make_scorer(metrics.hinge_loss, greater_is_better=False, response_method="decision_function")
SCORERS = {
    "accuracy": "accuracy",
    "f1": "f1",
    "f1_weighted": "f1_weighted",
    "roc_auc": "roc_auc",
    "average_precision": "average_precision",
    "log_loss": "neg_log_loss",
    "hinge": HINGE,
    "function": lambda model, x, y: np.mean(
        model.predict(x) * model.decision_function(x) + model.predict_proba(x)[:, 1]
    ),
}


@pytest.mark.parametrize("primary", SCORERS)
def test_each_metric_reads_the_method_that_scikit_learn_calls(primary):
    scorers = {primary: SCORERS[primary]} | SCORERS
    expected = selection.cross_validate(Inconsistent(), X, BINARY_TARGET, cv=FOLDS, scoring=scorers)
    result = foldwise.compare(
        X, BINARY_TARGET, models=[Inconsistent(), "lda"], cv=FOLDS, metric=scorers, checks=False
    )
    built_in = foldwise.compare(X, BINARY_TARGET, models="lda", cv=FOLDS, metric=scorers, checks=False)
    for name in scorers:
        actual = get_candidate(result)["metrics"][name]["score"]
        assert abs(actual) == pytest.approx(abs(expected[f"test_{name}"].mean())), name
        combined, separate = get_candidate(result, 1), get_candidate(built_in)
        assert combined["metrics"][name]["score"] == pytest.approx(separate["metrics"][name]["score"]), name


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "neg_log_loss", HINGE], ids=str)
def test_the_test_score_and_the_predictions_are_the_estimators_own(scoring):
    result = foldwise.compare(
        X[:40],
        BINARY_TARGET[:40],
        models=Inconsistent(),
        metric=scoring,
        test=(X[40:], BINARY_TARGET[40:]),
        folds=3,
        repeats=2,
    )
    fitted = Inconsistent().fit(X[:40], BINARY_TARGET[:40])
    expected = metrics.get_scorer(scoring)(fitted, X[40:], BINARY_TARGET[40:])
    assert result.to_dict()["test"]["score"] == pytest.approx(abs(expected))
    np.testing.assert_array_equal(result.predict(X), fitted.predict(X))
    np.testing.assert_allclose(result.predict_proba(X), fitted.predict_proba(X))
    frame = result.out_of_fold()
    np.testing.assert_array_equal(frame["prediction"], fitted.predict(X[frame.index]))
    np.testing.assert_allclose(
        frame[["probability_0", "probability_1"]], fitted.predict_proba(X[frame.index])
    )


@pytest.mark.parametrize("scorings", [["neg_log_loss", "accuracy"], ["accuracy", "neg_log_loss"]])
def test_log_loss_clips_single_precision_probabilities_as_scikit_learn_does(scorings):
    estimator = XGBClassifier(n_estimators=2, learning_rate=30, n_jobs=1)
    expected = selection.cross_val_score(estimator, X, BINARY_TARGET, cv=FOLDS, scoring="neg_log_loss")
    result = foldwise.compare(X, BINARY_TARGET, models=estimator, cv=FOLDS, metric=scorings, checks=False)
    assert expected.mean() < -1
    np.testing.assert_allclose(
        get_candidate(result)["metrics"]["log_loss"]["split_scores"], -expected, rtol=1e-5
    )


def test_the_default_metric_reads_predict():
    x, y = load_wine(return_X_y=True)
    result = foldwise.compare(x, y, models=NearestCentroid(), cv=FOLDS, checks=False)
    assert result.winner.score == pytest.approx(
        selection.cross_val_score(NearestCentroid(), x, y, cv=FOLDS).mean()
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "y", "scoring"),
    [
        (SGDClassifier(loss="modified_huber", random_state=0), BINARY_TARGET, "roc_auc"),
        (SVC(probability=True, random_state=0), BINARY_TARGET, "neg_log_loss"),
        (LinearSVC(), MULTICLASS_TARGET, "top_k_accuracy"),
        (LogisticRegression(), MULTICLASS_TARGET, metrics.get_scorer("average_precision")),
        (LogisticRegression(), MULTICLASS_TARGET, HINGE),
    ],
)
def test_margins_and_probabilities_are_not_derived_from_each_other(estimator, y, scoring):
    assert_same_scores(estimator, X, y, scoring)


@pytest.mark.parametrize("y", [BINARY_TARGET, MULTICLASS_TARGET])
def test_a_grid_of_rounds_serves_every_response_method(y):
    estimator, grid = GradientBoostingClassifier(random_state=0), {"n_estimators": [2, 5]}
    scorings = ["accuracy", "neg_log_loss", "average_precision" if y is BINARY_TARGET else "top_k_accuracy"]
    expected = selection.GridSearchCV(estimator, grid, scoring=scorings, cv=FOLDS, refit=False).fit(X, y)
    frame = foldwise.compare(X, y, models=(estimator, grid), cv=FOLDS, metric=scorings).to_frame()
    for scoring in scorings:
        actual = frame[scoring.removeprefix("neg_")][:2]
        np.testing.assert_allclose(actual, np.abs(expected.cv_results_[f"mean_test_{scoring}"]))


RECORDED_INPUTS = []


class Spy(RegressorMixin, BaseEstimator):
    """Records its inputs."""

    def fit(self, x, y):
        RECORDED_INPUTS.append((x, y))
        self.mean_ = np.mean(y)
        return self

    def predict(self, x):
        RECORDED_INPUTS.append((x, None))
        return np.full(len(x), self.mean_)


def make_edge_case_frame():
    rows = np.arange(60)
    columns = {
        "note": [f"remark number {row} of many" for row in rows],
        "zip": np.array(["007", "7", "010", "NA", " 7"])[rows % 5],
        "id": rows + 1000,
        "small": (rows % 2).astype(np.float32) / 3,
        "large": 2**60 + rows % 3,
        "level": pd.Categorical(np.array(["b", "a"])[rows % 2], ["b", "z", "a"], ordered=True),
        "when": pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(rows % 2 * 1001, unit="ns"),
        "tags": [["x"] * (row % 2) for row in rows],
        7: pd.array([None, 1] * 30, "Int64"),
    }
    return pd.DataFrame(columns).set_axis([f"r{row}" for row in rows])


@pytest.mark.filterwarnings("ignore:Spy gets the columns")
@pytest.mark.parametrize("estimator", [Spy(), make_pipeline(Spy())], ids=["bare", "pipeline"])
@pytest.mark.parametrize("options", [{}, {"test": 0.3}, {"nested": True}, {"test": "frame"}], ids=str)
def test_an_estimator_sees_the_users_own_rows(estimator, options):
    frame = make_edge_case_frame()
    y = pd.Series(NUMERIC_TARGET, frame.index).mask(frame.index.isin(["r3", "r50"]))
    end = 60
    if options.get("test") == "frame":
        end, options = 40, {"test": (frame[40:], y[40:])}
    RECORDED_INPUTS.clear()
    result = foldwise.compare(frame[:end], y[:end], models=estimator, folds=3, checks=False, **options)
    result.predict(frame[::-1][frame.columns[::-1]])
    assert len(RECORDED_INPUTS) >= 8
    for x, target in RECORDED_INPUTS:
        pd.testing.assert_frame_equal(x, frame.loc[x.index])
        if target is not None:
            pd.testing.assert_series_equal(target, y[x.index])
    if "test" in options:
        (training, _), (test, _) = RECORDED_INPUTS[-3:-1]
        assert set(training.index).isdisjoint(test.index)
        assert len(training) + len(test) == 58


def test_an_array_keeps_its_identifier_and_its_type():
    x = np.column_stack([np.arange(60), X]).astype(np.float32)
    with pytest.warns(UserWarning, match=r"gets the columns \['x0'\].*drop="):
        assert_same_scores(RandomForestRegressor(3, random_state=0), x, NUMERIC_TARGET, "r2")


def test_excluded_columns_are_withheld():
    frame = pd.DataFrame(X, columns=list("abc")).assign(site=np.arange(60) % 6, y=NUMERIC_TARGET)
    RECORDED_INPUTS.clear()
    foldwise.compare(frame, target="y", models=Spy(), drop="b", group="site", folds=3, checks=False)
    assert list(RECORDED_INPUTS[0][0]) == ["a", "c"]
    RECORDED_INPUTS.clear()
    foldwise.compare(frame, frame["y"], models=Spy(), group=frame["site"], folds=3, checks=False)
    assert list(RECORDED_INPUTS[0][0]) == ["a", "b", "c", "site"]
    RECORDED_INPUTS.clear()
    foldwise.compare(
        np.where(X > 2, -9, X), NUMERIC_TARGET, models=make_pipeline(Spy()), drop="x0", missing=-9, cv=FOLDS
    )
    expected = np.where(X > 2, np.nan, X)
    expected[:, 0] = 0
    np.testing.assert_array_equal(RECORDED_INPUTS[0][0], expected[next(FOLDS.split(X))[0]])


TEXTS = [
    f"{['awful', 'great'][label ^ (row % 7 == 0)]} film number{row}"
    for row, label in enumerate(BINARY_TARGET)
]
TEXT_PIPELINE = make_pipeline(CountVectorizer(), MultinomialNB())


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        np.array,
        pd.Series,
        lambda texts: pd.DataFrame({"text": texts}),
        lambda texts: pl.DataFrame({"text": texts}),
    ],
    ids=["list", "array", "series", "frame", "polars"],
)
def test_a_pipeline_takes_a_single_text_column(wrap):
    result = foldwise.compare(
        wrap(TEXTS), BINARY_TARGET, models=TEXT_PIPELINE, cv=FOLDS, metric="neg_log_loss"
    )
    expected = selection.cross_val_score(
        TEXT_PIPELINE, TEXTS, BINARY_TARGET, cv=FOLDS, scoring="neg_log_loss"
    )
    np.testing.assert_allclose(get_candidate(result)["split_scores"], -expected)
    assert pickle.loads(pickle.dumps(result)).predict(wrap(["so great", "just awful"])).tolist() == [1, 0]


def test_free_text_reaches_a_pipeline_from_a_file_and_in_the_test_set(tmp_path):
    frame = pd.DataFrame({"text": TEXTS, "flag": np.arange(60) // 30, "y": BINARY_TARGET})
    frame.to_csv(tmp_path / "t.csv", index=False)
    pipeline = make_pipeline(make_column_transformer((CountVectorizer(), "text")), MultinomialNB())
    options = {"target": "y", "test": 0.3, "folds": 3, "checks": False}
    result = foldwise.compare(tmp_path / "t.csv", models=[pipeline, "lda"], metric="log_loss", **options)
    is_test = foldwise.split(frame, **options)["test"].to_numpy(bool)
    fitted = clone(pipeline).fit(frame[~is_test], BINARY_TARGET[~is_test])
    expected = metrics.log_loss(BINARY_TARGET[is_test], fitted.predict_proba(frame[is_test]))
    assert result.to_dict()["test"]["score"] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:Spy gets the columns")
def test_permutation_importance_permutes_the_users_column():
    frame = pd.DataFrame({"text": TEXTS, "noise": X[:, 0], "level": np.array(list("ab"))[BINARY_TARGET]})
    RECORDED_INPUTS.clear()
    foldwise.compare(frame, NUMERIC_TARGET, models=make_pipeline(Spy()), folds=3, checks=False).to_html()
    permuted = [x for x, _ in RECORDED_INPUTS if not x.equals(frame.loc[x.index])]
    assert len(permuted) >= 6
    for x in permuted:
        original = frame.loc[x.index]
        assert sorted(x[name].equals(original[name]) for name in x) == [False, True, True]
        assert all(sorted(x[name]) == sorted(original[name]) for name in x)


def test_a_pipeline_may_repair_values_that_the_engine_rejects():
    x = np.where(X > 2.8, np.inf, X)
    assert_same_scores(make_pipeline(FunctionTransformer(np.arctan), Ridge()), x, NUMERIC_TARGET, "r2")


def test_a_precomputed_kernel_is_split_by_rows_and_columns():
    result = assert_same_scores(SVC(kernel="precomputed"), X @ X.T, BINARY_TARGET, "roc_auc", checks=False)
    np.testing.assert_array_equal(
        result.predict(X[:9] @ X.T), SVC(kernel="linear").fit(X, BINARY_TARGET).predict(X[:9])
    )


class RecordingSplitter:
    def split(self, x, y, groups):
        self.inputs = x, y, groups
        return FOLDS.split(x)


def test_a_splitter_gets_the_users_features_labels_and_groups():
    frame = make_edge_case_frame().assign(a=X[:, 0], y=MULTICLASS_TARGET)
    splitter = RecordingSplitter()
    foldwise.compare(frame, target="y", group="id", features="a", models="lda", cv=splitter, checks=False)
    pd.testing.assert_frame_equal(splitter.inputs[0], frame.drop(columns="y"))
    assert (list(splitter.inputs[1]), list(splitter.inputs[2])) == (
        list(MULTICLASS_TARGET),
        list(frame["id"]),
    )


def test_a_splitter_gets_series_in_the_order_of_the_table():
    frame, splitter = pd.DataFrame(X), RecordingSplitter()
    y, groups = pd.Series(MULTICLASS_TARGET), pd.Series(np.arange(60) % 7)
    foldwise.compare(frame, y[::-1], group=groups[::-1], models="lda", cv=splitter, checks=False)
    assert (list(splitter.inputs[1]), list(splitter.inputs[2])) == (list(y), list(groups))


def test_group_labels_decide_a_splitters_folds_as_in_scikit_learn():
    groups = np.array(["10", "9", "B", "a", "08", "c"])[np.arange(60) % 6]
    expected = selection.cross_val_score(
        Ridge(), X, NUMERIC_TARGET, cv=selection.GroupKFold(3), groups=groups
    )
    result = foldwise.compare(
        X, NUMERIC_TARGET, models=Ridge(), cv=selection.GroupKFold(3), group=groups, metric="r2"
    )
    np.testing.assert_allclose(get_candidate(result)["split_scores"], expected)


def make_mixed_frame(level_count=3):
    rows = np.arange(240)
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"level": [f"v{row % level_count}" for row in rows], "a": random.integers(-1, 2, 240)}
    )
    return frame, frame["a"] + (rows % level_count == 1) + random.normal(size=240) / 10


def test_xgboost_gets_the_same_representation_in_splits_and_refit():
    frame, y = make_mixed_frame(level_count=80)
    estimator = XGBRegressor(n_estimators=5, max_depth=1, n_jobs=1)
    result = foldwise.compare(frame, y, models=estimator, cv=FOLDS, metric="r2", checks=False)
    dense = pd.get_dummies(frame, dtype=float).iloc[:, [*range(1, 81), 0]].to_numpy()
    expected = selection.cross_val_score(estimator, dense, y, cv=FOLDS)
    np.testing.assert_allclose(get_candidate(result)["split_scores"], expected, rtol=1e-6)
    np.testing.assert_allclose(
        result.predict(frame), clone(estimator).fit(dense, y).predict(dense), rtol=1e-6
    )


@pytest.mark.parametrize("cat_features", [["level"], [0], ("level", "a")], ids=str)
def test_catboost_takes_its_cat_features(cat_features):
    frame, y = make_mixed_frame()
    y = (y > 0.5).to_numpy(int)
    settings = {"iterations": 3, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
    reference = CatBoostClassifier(cat_features=tuple(cat_features), **settings)
    expected = selection.cross_val_score(reference, frame, y, cv=FOLDS, scoring="neg_log_loss")
    estimator = CatBoostClassifier(cat_features=cat_features, **settings)
    result = foldwise.compare(frame, y, models=estimator, cv=FOLDS, metric="log_loss", checks=False)
    np.testing.assert_allclose(get_candidate(result)["split_scores"], -expected)
    np.testing.assert_array_equal(
        result.model.estimator.predict(frame), reference.fit(frame, y).predict(frame)
    )


@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(),
        HistGradientBoostingRegressor(max_iter=3),
        make_pipeline(make_column_transformer((StandardScaler(), [1])), Ridge()),
    ],
    ids=["one-hot", "categories", "pipeline"],
)
def test_the_refitted_estimator_accepts_the_users_rows(estimator):
    frame, y = make_mixed_frame()
    frame = frame.assign(
        b=np.where(frame.index % 9, 1.0 * (frame.index % 4), np.nan),
        day=pd.date_range("2024-01-01", periods=240),
    )
    with config_context(transform_output="pandas"):
        result = foldwise.compare(frame, y, models=estimator, cv=FOLDS, checks=False)
        new_rows = frame[:20].assign(level=["v1", "unseen"] * 10)
        fitted = pickle.loads(pickle.dumps(result.model.estimator))
        np.testing.assert_allclose(fitted.predict(new_rows), result.predict(new_rows))
        assert np.corrcoef(fitted.predict(frame), y)[0, 1] > 0.8


def test_an_estimator_that_needs_no_encoding_stays_bare_and_new_rows_are_imputed():
    result = foldwise.compare(X, NUMERIC_TARGET, models=Ridge(), cv=FOLDS, checks=False)
    expected = Ridge().fit(X, NUMERIC_TARGET)
    np.testing.assert_allclose(result.model.estimator.coef_, expected.coef_)
    np.testing.assert_allclose(result.predict([[np.nan, 1, 2]]), expected.predict([[X[:, 0].mean(), 1, 2]]))

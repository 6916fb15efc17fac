"""External estimators get scikit-learn's own scores, from fewer fits."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from reference import compute_split_scores, make_random_table
from sklearn import ensemble, metrics
from sklearn import model_selection as selection
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification, make_regression
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import HuberRegressor, LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import foldwise

X, NUMERIC_TARGET = make_regression(90, 4, noise=20, random_state=0)
_, BINARY_TARGET = make_classification(90, random_state=0)
BINARY_TARGET = ((NUMERIC_TARGET > 0) ^ (BINARY_TARGET & (X[:, 0] > 0.8)).astype(bool)).astype(int)
MULTICLASS_TARGET = np.array(["low", "mid", "top"])[np.digitize(NUMERIC_TARGET, [-40, 40])]
FOLDS = selection.KFold(3, shuffle=True, random_state=0)


def get_split_scores(result, model=0):
    return np.array(
        [candidate["split_scores"] for candidate in result.to_dict()["models"][model]["candidates"]],
        dtype=float,
    )


def compute_reference_scores(estimator, grid, x, y, scoring, cv=FOLDS):
    """In the metric's natural sign. Grids here are in sorted order, as scikit-learn's candidates are."""
    search = selection.GridSearchCV(estimator, grid, scoring=scoring, cv=cv, refit=False).fit(x, y)
    scores = [search.cv_results_[f"split{split}_test_score"] for split in range(search.n_splits_)]
    return np.transpose(scores) * (-1 if scoring.startswith("neg_") else 1)


def assert_scores_agree(estimator, grid, x, y, scoring, **options):
    result = foldwise.compare(
        x, y, models=(estimator, grid), cv=FOLDS, metric=scoring, checks=False, **options
    )
    np.testing.assert_allclose(
        get_split_scores(result), compute_reference_scores(estimator, grid, x, y, scoring), rtol=1e-6
    )
    return result


THRESHOLDED = selection.FixedThresholdClassifier(LogisticRegression(), threshold=0.8)


@pytest.mark.parametrize(
    ("estimator", "grid", "y", "scoring"),
    [
        (HuberRegressor(), {"epsilon": [1.1, 2.0]}, NUMERIC_TARGET, "neg_mean_absolute_error"),
        (
            LogisticRegression(),
            {"C": [0.1, 1], "class_weight": [None, {"low": 5}]},
            MULTICLASS_TARGET,
            "neg_log_loss",
        ),
        (SVC(), {"kernel": ["rbf", "linear"]}, BINARY_TARGET, "roc_auc"),
        (SVC(), {}, MULTICLASS_TARGET, "f1_macro"),
        (RidgeClassifier(), {}, BINARY_TARGET, "precision"),
        (THRESHOLDED, {}, BINARY_TARGET, "recall"),
        (THRESHOLDED, {}, BINARY_TARGET, "roc_auc"),
        (ensemble.RandomForestRegressor(5, random_state=1), {"max_features": [1, 1.0]}, NUMERIC_TARGET, "r2"),
        (
            Pipeline([("scale", StandardScaler()), ("model", Ridge())]),
            {"model": [Ridge(), KNeighborsRegressor()], "scale": ["passthrough", MinMaxScaler()]},
            NUMERIC_TARGET,
            "r2",
        ),
    ],
)
def test_scores_are_scikit_learns(estimator, grid, y, scoring):
    assert_scores_agree(estimator, grid, X, y, scoring)


LIGHTGBM_PARAMS = {"verbose": -1, "min_child_samples": 5, "n_jobs": 1, "random_state": 0}


@pytest.mark.parametrize(
    ("estimator", "rounds", "y", "scoring", "fits_per_split"),
    [
        (
            ensemble.GradientBoostingRegressor(subsample=0.7, random_state=0),
            "n_estimators",
            NUMERIC_TARGET,
            "r2",
            1,
        ),
        (ensemble.AdaBoostClassifier(random_state=0), "n_estimators", MULTICLASS_TARGET, "neg_log_loss", 1),
        (
            ensemble.HistGradientBoostingClassifier(min_samples_leaf=5),
            "max_iter",
            BINARY_TARGET,
            "neg_log_loss",
            1,
        ),
        (LGBMClassifier(**LIGHTGBM_PARAMS), "n_estimators", MULTICLASS_TARGET, "neg_log_loss", 1),
        (
            LGBMRegressor(boosting_type="dart", drop_rate=0.5, **LIGHTGBM_PARAMS),
            "n_estimators",
            NUMERIC_TARGET,
            "r2",
            3,
        ),
        ("XGBClassifier", "n_estimators", BINARY_TARGET, "neg_log_loss", 1),
    ],
)
def test_a_grid_of_rounds_is_one_fit_where_that_is_exact(
    estimator, rounds, y, scoring, fits_per_split, monkeypatch
):
    if estimator == "XGBClassifier":
        estimator = pytest.importorskip("xgboost").XGBClassifier(n_jobs=1)
    grid = {rounds: [7, 1, 3]}
    expected = compute_reference_scores(estimator, grid, X, y, scoring)
    fits, fit = [], type(estimator).fit
    monkeypatch.setattr(type(estimator), "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    result = foldwise.compare(X, y, models=(estimator, grid), cv=FOLDS, metric=scoring, checks=False)
    np.testing.assert_allclose(get_split_scores(result), expected, rtol=1e-5)
    assert len(fits) == 3 * fits_per_split


FITS = Counter()


class Shift(TransformerMixin, BaseEstimator):
    """Writes on its input, as a step with copy=False does."""

    def __init__(self, label, by=1):
        self.label = label
        self.by = by

    def fit(self, x, y):
        FITS[self.label] += 1
        self.fitted_ = True
        return self

    def transform(self, x):
        x += self.by
        return x**2


def test_unchanged_steps_are_fitted_once_a_split():
    pipeline = Pipeline([("a", Shift("a")), ("b", Shift("b")), ("model", Ridge())])
    grid = {"b__by": [1, 5], "model__alpha": [1, 10, 100]}
    expected = compute_reference_scores(pipeline, grid, X, NUMERIC_TARGET, "r2")
    FITS.clear()
    result = foldwise.compare(X, NUMERIC_TARGET, models=(pipeline, grid), cv=FOLDS, metric="r2", checks=False)
    assert FITS == {"a": 3, "b": 6}
    np.testing.assert_allclose(get_split_scores(result), expected, rtol=1e-9)


def test_several_jobs_give_the_same_scores():
    from joblib import parallel_config

    with parallel_config(backend="threading"):
        assert_scores_agree(
            make_pipeline(StandardScaler(), Ridge()),
            {"ridge__alpha": [1, 9]},
            X,
            NUMERIC_TARGET,
            "r2",
            n_jobs=2,
        )


def test_a_pipeline_gets_the_frames_own_names_and_types():
    table = make_random_table().drop(columns="fold").astype({"c1": "category", "c0": object})
    table["whole"] = np.arange(len(table)) % 7
    table["day"] = pd.Timestamp("2024-01-01", tz="Europe/Paris") + pd.to_timedelta(table.index % 50, unit="h")
    y = table.pop("y")
    seen = []

    class Spy(RegressorMixin, BaseEstimator):
        def fit(self, x, y):
            seen.append(x)
            return self

        def predict(self, x):
            return np.zeros(len(x))

    foldwise.compare(table, y, models=make_pipeline(Spy()), cv=FOLDS, checks=False)
    pd.testing.assert_frame_equal(seen[0], table.iloc[next(FOLDS.split(table))[0]])

    columns = make_column_transformer(
        (SimpleImputer(strategy="median"), ["x0", "x1", "whole"]),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include=[object, "category"])),
    )
    assert_scores_agree(make_pipeline(columns, Ridge(solver="lsqr", tol=1e-12)), {}, table, y, "r2")


def test_a_text_pipeline_reads_sentences_that_training_lacked():
    random = np.random.default_rng(0)
    y = random.integers(2, size=60)
    frame = pd.DataFrame(
        {"text": [f"{['awful', 'great'][label]} film number{i}" for i, label in enumerate(y)]}
    )
    pipeline = make_pipeline(make_column_transformer((CountVectorizer(), "text")), MultinomialNB())
    result = foldwise.compare(frame, y, models=pipeline, keep="text", cv=FOLDS, checks=False)
    new = pd.DataFrame({"text": ["so great", "just awful", "great"]})
    for model in (result, pickle.loads(pickle.dumps(result))):
        assert model.predict(new).tolist() == [1, 0, 1]


def test_a_bare_estimator_is_given_imputed_and_encoded_rows_and_weights():
    table = make_random_table(weights=True, missing=0)
    options = {"target": "y", "fold_column": "fold", "checks": False}
    result = foldwise.compare(table, models=[Ridge(), KNeighborsRegressor()], weight="weight", **options)
    expected = compute_split_scores(Ridge(), table, "neg_root_mean_squared_error", scale=False)
    np.testing.assert_allclose(get_split_scores(result)[0], expected, rtol=1e-8)
    assert "sample_weight" in result.to_dict()["models"][1]["error"]

    table = make_random_table()
    result = foldwise.compare(table, models=[Ridge(), "ridge:alpha=1"], scale="none", **options)
    np.testing.assert_allclose(get_split_scores(result, 0), get_split_scores(result, 1), rtol=1e-8)


def test_lightgbm_takes_categories_as_categories():
    table = make_random_table().drop(columns="fold")
    y = table.pop("y")
    estimator = LGBMRegressor(n_estimators=5, min_data_per_group=5, **LIGHTGBM_PARAMS)
    result = foldwise.compare(table, y, models=estimator, cv=FOLDS, metric="r2", checks=False)
    expected = compute_reference_scores(
        estimator, {}, table.astype({"c0": "category", "c1": "category"}), y, "r2"
    )
    np.testing.assert_allclose(get_split_scores(result), expected, rtol=1e-9)


def test_a_class_that_training_lacks_keeps_its_column():
    y = MULTICLASS_TARGET.copy()
    y[0] = "a"
    result = foldwise.compare(X, y, models=LogisticRegression(), cv=FOLDS, metric="accuracy", checks=False)
    np.testing.assert_allclose(
        get_split_scores(result), compute_reference_scores(LogisticRegression(), {}, X, y, "accuracy")
    )


def test_a_failing_candidate_is_listed_and_the_others_run():
    result = foldwise.compare(
        X, NUMERIC_TARGET, models={"near": (KNeighborsRegressor(), {"n_neighbors": [500, 3]})}, cv=FOLDS
    )
    assert "n_neighbors" in result.to_frame()["error"][0]
    assert (result.winner.model, result.winner.params) == ("near", {"n_neighbors": 3})


def test_an_external_model_gets_the_same_inference_as_its_built_in_equivalent():
    equivalent = (make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [0.1, 30, 300]})
    options = {"test": 0.2, "nested": True, "folds": 3}
    external, built_in = (
        foldwise.tune(X, NUMERIC_TARGET, model=model, **options)
        for model in (equivalent, "ridge:alpha=0.1,30,300")
    )
    np.testing.assert_allclose(external.winner.interval, built_in.winner.interval, rtol=1e-6)
    assert external.to_dict()["test"]["score"] == pytest.approx(built_in.to_dict()["test"]["score"])
    np.testing.assert_allclose(
        external.to_frame()["train_score"], built_in.to_frame()["train_score"], rtol=1e-8
    )
    np.testing.assert_allclose(external.predict(X), built_in.predict(X), rtol=1e-8)
    assert external.model.estimator[-1].alpha == built_in.winner.params["alpha"]
    assert "Ridge" in external.to_html()

    curves = [
        foldwise.curve(X, NUMERIC_TARGET, model=model, folds=3, sizes=[0.5, 1], goal=1)
        for model in (equivalent, "ridge:alpha=0.1,30,300")
    ]
    np.testing.assert_allclose(*(curve.to_frame()[["train", "validation"]] for curve in curves), rtol=1e-8)


def test_an_external_model_of_the_log_target_pickles_but_is_not_saved(tmp_path):
    y = np.exp(NUMERIC_TARGET / 100)
    result = foldwise.compare(X, y, models=Ridge(), target_transform="log", folds=3, checks=False)
    expected = np.exp(Ridge().fit(X, np.log(y)).predict(X))
    np.testing.assert_allclose(pickle.loads(pickle.dumps(result.model)).predict(X), expected)
    with pytest.raises(foldwise.InputError, match="pickle"):
        result.save(tmp_path / "model")


def test_ctrl_c_inside_an_external_fit_ends_the_run():
    class Stopped(RegressorMixin, BaseEstimator):
        def fit(self, x, y):
            FITS["stopped"] += 1
            raise KeyboardInterrupt

        def predict(self, x):
            return x

    with pytest.raises(KeyboardInterrupt):
        foldwise.compare(X, NUMERIC_TARGET, models=Stopped())
    assert FITS["stopped"] == 1


def test_a_resumed_run_repeats_no_fit_and_takes_no_other_estimators_work(tmp_path):
    def run_resumed(by):
        pipeline = make_pipeline(Shift("resumed", by), Ridge())
        return foldwise.compare(
            X, NUMERIC_TARGET, models=[pipeline, "ridge"], folds=3, resume=tmp_path / "journal"
        )

    first = run_resumed(1)
    assert FITS.pop("resumed") == 3
    assert run_resumed(1).winner == first.winner
    assert FITS["resumed"] == 0
    with pytest.raises(foldwise.InputError, match="other options"):
        run_resumed(2)


GROUPS = np.arange(90) // 6


@pytest.mark.parametrize(
    "cv",
    [
        selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
        selection.ShuffleSplit(4, train_size=0.5, test_size=0.2, random_state=0),
        selection.TimeSeriesSplit(4, gap=3, max_train_size=40),
        selection.GroupKFold(3),
        selection.LeavePGroupsOut(2),
        selection.PredefinedSplit(np.arange(90) % 4 - 1),
        [(np.arange(50), np.arange(50, 90))],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_any_splitter_gives_its_own_splits(cv):
    groups = GROUPS if "Group" in type(cv).__name__ else None
    reference = LogisticRegression(solver="newton-cholesky", tol=1e-10)
    scorer = metrics.make_scorer(metrics.accuracy_score)
    expected = selection.cross_val_score(reference, X, BINARY_TARGET, cv=cv, groups=groups, scoring=scorer)
    result = foldwise.compare(
        X,
        BINARY_TARGET,
        models="logistic:C=1",
        scale="none",
        cv=cv,
        group=groups,
        metric=scorer,
        checks=False,
    )
    np.testing.assert_allclose(get_split_scores(result)[0], expected)


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        ([(np.arange(60), np.arange(50, 90))], "trains on a held-out row"),
        ([([0, 1, 2], [90])], "from 0 to 89"),
        (iter([]), "no splits"),
        (selection.GroupKFold(), "Give them with group="),
    ],
)
def test_a_split_that_would_mislead_is_rejected(cv, message):
    with pytest.raises(foldwise.InputError, match=message):
        foldwise.compare(X, NUMERIC_TARGET, models="linear", cv=cv)

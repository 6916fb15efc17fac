"""Sparse matrices and text pipelines in the drop-ins."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble, linear_model
from sklearn import model_selection as reference
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from foldwise import model_selection
from foldwise.model_selection import _batches
from foldwise.model_selection._vectorizers import VectorizerCompiler

RANDOM = np.random.default_rng(0)
WORDS = np.array([f"w{index}" for index in range(600)])
CLASSES = RANDOM.integers(0, 3, 240)
# Half of each text's words are drawn from a range that depends on its class.
TEXTS = [
    " ".join(WORDS[np.append(RANDOM.zipf(1.3, 5) % 600, 10 * label + RANDOM.integers(0, 40, 5))])
    for label in CLASSES
]
BINARY = (CLASSES == 2).astype(int)
COUNTS = CountVectorizer().fit_transform(TEXTS)
FOLDS = reference.KFold(3)


@pytest.fixture(autouse=True)
def forbid_dense_copies(monkeypatch):
    monkeypatch.setattr(_batches, "MAX_DENSE_ELEMENTS", 0)


def assert_same_search(estimator, grid, X, y, scoring, tolerance=1e-4, **fit_params):
    actual, expected = (
        module.GridSearchCV(estimator, grid, cv=FOLDS, scoring=scoring, return_train_score=True).fit(
            X, y, **fit_params
        )
        for module in (model_selection, reference)
    )
    assert actual.route_.library_candidate_count == 0, actual.route_.reason
    for key in ("mean_test_score", "mean_train_score"):
        np.testing.assert_allclose(actual.cv_results_[key], expected.cv_results_[key], rtol=tolerance)


@pytest.mark.parametrize(
    "steps",
    [
        [CountVectorizer()],
        [CountVectorizer(binary=True, max_features=30, ngram_range=(1, 2))],
        [CountVectorizer(min_df=3, max_df=0.3), TfidfTransformer(norm="l1", smooth_idf=False)],
        [TfidfVectorizer(sublinear_tf=True, max_features=50, stop_words=["w1"])],
        [TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3), min_df=0.02, use_idf=False, norm=None)],
    ],
)
def test_a_split_of_the_shared_counts_equals_a_vectorizer_fitted_on_its_training_rows(steps):
    rows = np.random.default_rng(1).permutation(len(TEXTS))
    texts = np.array(TEXTS)[rows]
    actual = VectorizerCompiler(TEXTS).compile_steps(steps)(rows, 150).values
    expected = clone(make_pipeline(*steps)).fit(texts[:150]).transform(texts)
    np.testing.assert_allclose(actual.toarray(), expected.toarray(), atol=1e-14)


@pytest.mark.parametrize("y", [BINARY, CLASSES])
@pytest.mark.parametrize("vectorizer", [CountVectorizer(), TfidfVectorizer()])
def test_lbfgs_on_text_stops_where_scikit_learns_does(vectorizer, y):
    grid = {"logisticregression__C": [0.001, 1, 30], "logisticregression__class_weight": [None, "balanced"]}
    assert_same_search(make_pipeline(vectorizer, LogisticRegression()), grid, TEXTS, y, "neg_log_loss")


def test_lbfgs_that_reaches_max_iter_is_left_to_scikit_learn():
    with pytest.warns(ConvergenceWarning):
        model_selection.cross_val_score(LogisticRegression(max_iter=2), COUNTS, BINARY, cv=FOLDS, n_jobs=1)
    assert model_selection.last_route().library_candidate_count == 1


@pytest.mark.parametrize(
    ("estimator", "grid", "y", "scoring"),
    [
        (MultinomialNB(), {"alpha": [0.1, 1]}, CLASSES, "neg_log_loss"),
        (LinearSVC(), {"C": [0.1, 1]}, CLASSES, "accuracy"),
        (LinearSVC(), {"class_weight": [None, "balanced"]}, BINARY, "roc_auc"),
        (LogisticRegression(solver="liblinear", tol=1e-7), {"C": [1, 10]}, BINARY, "neg_log_loss"),
        (LogisticRegression(), {"fit_intercept": [False]}, BINARY, "roc_auc"),
        (linear_model.Ridge(tol=1e-8), {"alpha": [0.1, 10]}, CLASSES, "r2"),
        (linear_model.Lasso(tol=1e-8), {"alpha": [0.003]}, CLASSES, "r2"),
    ],
)
def test_a_weighted_sparse_matrix_and_a_text_pipeline_get_scikit_learns_scores(estimator, grid, y, scoring):
    weights = 1 + np.arange(len(y)) % 3
    pipeline = make_pipeline(TfidfVectorizer(), estimator)
    name = pipeline.steps[-1][0]
    assert_same_search(
        pipeline, {f"{name}__{key}": values for key, values in grid.items()}, TEXTS, y, scoring
    )
    X = TfidfTransformer().fit_transform(COUNTS).tocsc()
    assert_same_search(estimator, grid, X, y, scoring, sample_weight=weights)


def test_other_transformers_with_sparse_output_reach_the_engine():
    frame = pd.DataFrame({"text": TEXTS, "length": np.arange(len(TEXTS)) % 2})
    columns = make_column_transformer((TfidfVectorizer(), "text"), remainder="passthrough")
    grid = {"logisticregression__C": [1, 10]}
    assert_same_search(make_pipeline(columns, LogisticRegression()), grid, frame, BINARY, "neg_log_loss")


def test_negative_counts_get_scikit_learns_error():
    with pytest.raises(ValueError, match="Negative values"):
        model_selection.cross_val_score(MultinomialNB(), -COUNTS, BINARY, error_score="raise")


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_a_forest_without_random_draws_predicts_as_scikit_learns(criterion):
    random = np.random.default_rng(2)
    X = sparse.csr_array(random.normal(size=(600, 6)) * (random.random((600, 6)) < [1, *[0.4] * 5]))
    y = X @ np.arange(1, 7) + random.normal(size=600)
    kind = ensemble.RandomForestRegressor if criterion == "squared_error" else ensemble.RandomForestClassifier
    y = y if criterion == "squared_error" else np.digitize(y, [-2, 2])
    forest = kind(
        1, criterion=criterion, bootstrap=False, max_features=None, min_samples_leaf=15, random_state=0
    )
    grid = {"max_depth": [1, 3], "min_samples_split": [2, 150], "min_impurity_decrease": [0, 0.03]}
    scoring = "r2" if criterion == "squared_error" else "neg_log_loss"
    assert_same_search(forest, grid, X, y, scoring, tolerance=1e-9)


@pytest.mark.parametrize("kind", [ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier])
def test_a_forest_on_text_is_as_close_to_scikit_learns_as_another_seed(kind):
    def predict(module, seed):
        pipeline = make_pipeline(TfidfVectorizer(), kind(60, random_state=seed))
        return module.cross_val_predict(pipeline, TEXTS, BINARY, cv=2, method="predict_proba")[:, 1]

    actual = predict(model_selection, 0)
    assert "sparse columns" in model_selection.last_route().reason
    expected = predict(reference, 0)
    assert np.std(actual - expected) < 1.25 * np.std(predict(reference, 1) - expected)

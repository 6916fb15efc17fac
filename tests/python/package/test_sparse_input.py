"""SciPy matrices and texts in `compare`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import foldwise

FOLDS = KFold(3)


def make_counts(row_count=150, column_count=300):
    random = np.random.default_rng(0)
    y = random.integers(0, 2, row_count)
    rates = np.full((2, column_count), 0.02)
    rates[0, :3] = rates[1, 3:6] = 0.8
    return sparse.csr_array(random.poisson(rates[y])), y


X, Y = make_counts()


def get_score(X, model, **options):
    return foldwise.compare(X, Y, models=[model], cv=FOLDS, metric="log_loss", **options).winner.score


def compute_expected_score(estimator, X=X):
    return -cross_val_score(estimator, X, Y, cv=FOLDS, scoring="neg_log_loss").mean()


@pytest.mark.parametrize(
    "convert", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_matrix]
)
def test_a_matrix_of_any_format_scores_as_in_scikit_learn(convert):
    expected = compute_expected_score(make_pipeline(MaxAbsScaler(), LogisticRegression(tol=1e-10)))
    assert get_score(convert(X), "logistic:C=1") == pytest.approx(expected, rel=1e-4)


def test_unscaled_columns_score_as_their_dense_copy():
    expected = get_score(X.toarray(), "logistic:C=1", scale="none")
    assert get_score(X, "logistic:C=1", scale="none") == pytest.approx(expected, rel=1e-4)


def test_naive_bayes_is_multinomial():
    assert get_score(X, "naive_bayes:alpha=0.5") == pytest.approx(
        compute_expected_score(MultinomialNB(alpha=0.5))
    )


def test_duplicate_entries_are_summed_and_the_input_is_unchanged():
    halves = sparse.csr_array((np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr), X.shape)
    assert get_score(halves, "naive_bayes:alpha=1") == get_score(X, "naive_bayes:alpha=1")
    assert halves.nnz == 2 * X.nnz


def test_a_billion_columns_need_no_memory_of_their_own():
    wide = sparse.csr_array((X.data, X.indices.astype(np.int64) * 3_000_000, X.indptr), (X.shape[0], 10**9))
    for model in ("logistic:C=1", "lda"):
        assert get_score(wide, model) == pytest.approx(get_score(X, model))


def test_the_model_of_a_default_run_predicts_sparse_and_dense_rows(tmp_path):
    model = foldwise.compare(X[:120], Y[:120], preset="fast").model
    predicted = model.predict(X[120:])
    assert np.mean(predicted == Y[120:]) > 0.8
    model.save(tmp_path / "m.model")
    np.testing.assert_array_equal(foldwise.load(tmp_path / "m.model").predict(X[120:]), predicted)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X[120:].toarray()), predicted)
    with pytest.raises(
        foldwise.InputError, match="has 299 columns, but the model learned from a sparse matrix of 300"
    ):
        model.predict(X[:, 1:])


def test_a_value_that_is_not_finite_is_located():
    broken = sparse.lil_array(X, dtype=float)
    broken[4, 7] = np.nan
    with pytest.raises(foldwise.InputError, match="nan in row 4, column 7"):
        foldwise.compare(broken, Y)


def test_an_external_estimator_gets_the_sparse_rows_of_each_split_and_the_test_set():
    assert get_score(X, MultinomialNB()) == pytest.approx(compute_expected_score(MultinomialNB()))
    result = foldwise.compare(
        X[:100], Y[:100], models=[MultinomialNB()], metric="accuracy", test=(X[100:], Y[100:])
    )
    reference = MultinomialNB().fit(X[:100], Y[:100])
    assert result.to_dict()["test"]["score"] == pytest.approx(reference.score(X[100:], Y[100:]))
    np.testing.assert_allclose(
        result.model.predict_proba(X[100:]), reference.predict_proba(X[100:]), atol=1e-12
    )


def test_an_external_estimator_that_needs_dense_rows_is_told_so():
    with pytest.raises(foldwise.InputError, match="GaussianNB cannot read a sparse matrix"):
        foldwise.compare(X, Y, models=[GaussianNB()])


def test_a_list_of_texts_goes_to_built_in_models_and_pipelines_alike():
    names = np.array([f"word{chr(97 + index % 26)}{chr(97 + index // 26)}" for index in range(X.shape[1])])
    texts = [" ".join(np.repeat(names, row)) for row in X.toarray()]
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    assert get_score(texts, pipeline) == pytest.approx(compute_expected_score(pipeline, texts))
    assert (
        get_score(texts, "logistic:C=10")
        == get_score(pd.DataFrame({"a": texts}), "logistic:C=10", text="a")
        < 0.5
    )

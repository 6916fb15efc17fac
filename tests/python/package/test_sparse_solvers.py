"""The solvers of sparse rows on nested categories, whose Hessians are ill conditioned."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold
from sklearn.preprocessing import OneHotEncoder

import foldwise

ROW_COUNT = 900
SPLITS = list(KFold(2).split(np.arange(ROW_COUNT)))


def make_nested_table():
    random = np.random.default_rng(0)
    team = (250 * random.random(ROW_COUNT) ** 2).astype(int)
    codes = {"team": team, "division": team // 10, "role": random.integers(0, 200, ROW_COUNT)}
    codes["resource"] = random.integers(0, 400, ROW_COUNT)
    signal = sum(random.normal(size=400)[values] for values in codes.values())
    frame = pd.DataFrame({name: [f"level{code}" for code in values] for name, values in codes.items()})
    return frame, signal + random.normal(size=ROW_COUNT)


FRAME, TARGET = make_nested_table()
ONE_HOT = OneHotEncoder().fit_transform(FRAME).tocsr()


def get_split_scores(result):
    return [candidate["split_scores"] for candidate in result.to_dict()["models"][0]["candidates"]]


@pytest.mark.parametrize("alphas", [[0.01], [0.01, 0.3, 10, 1000]])
@pytest.mark.parametrize("column_scale", [1, 1e4])
def test_sparse_ridge_matches_a_direct_solver(alphas, column_scale):
    random = np.random.default_rng(1)
    weights = random.uniform(0.5, 2, ROW_COUNT)
    numbers = column_scale * (3 + random.normal(size=(ROW_COUNT, 2)))
    X = sparse.hstack([ONE_HOT, numbers], format="csr")
    models = [("ridge", {"alpha": alphas})]
    result = foldwise.compare(X, TARGET, models=models, cv=SPLITS, weight=weights, scale="none", checks=False)

    def compute_expected_score(alpha, training, held_out):
        model = Ridge(alpha, solver="svd").fit(X[training].toarray(), TARGET[training], weights[training])
        predictions = model.predict(X[held_out].toarray())
        return root_mean_squared_error(TARGET[held_out], predictions, sample_weight=weights[held_out])

    expected = [compute_expected_score(alpha, *SPLITS[0]) for alpha in alphas]
    assert [scores[0] for scores in get_split_scores(result)] == pytest.approx(expected, rel=1e-8)


def test_logistic_regression_on_many_levels_matches_scikit_learn_and_can_be_saved(tmp_path):
    y = (TARGET > 0).astype(int)
    penalties = [0.1, 300]
    options = {"cv": SPLITS, "metric": "log_loss", "checks": False}
    result = foldwise.compare(FRAME, y, models=[("logistic", {"C": penalties})], **options)
    assert "sparse rows" in result.to_dict()["models"][0]["shortcut"]

    def fit_reference(c, rows):
        return LogisticRegression(C=c, solver="newton-cg", tol=1e-10).fit(ONE_HOT[rows], y[rows])

    training, held_out = SPLITS[0]
    expected = [
        log_loss(y[held_out], fit_reference(c, training).predict_proba(ONE_HOT[held_out])) for c in penalties
    ]
    assert [scores[0] for scores in get_split_scores(result)] == pytest.approx(expected, rel=1e-4)

    result.save(tmp_path / "model")
    reference = fit_reference(result.winner.params["C"], slice(None))
    probabilities = foldwise.load(tmp_path / "model").predict_proba(FRAME)
    np.testing.assert_allclose(probabilities, reference.predict_proba(ONE_HOT), atol=1e-4)

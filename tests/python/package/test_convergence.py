"""A drop-in's score is true of the estimator that scikit-learn fits, also where its solver stops short."""

import numpy as np
import pytest
from sklearn import model_selection as reference
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from foldwise import model_selection as drop_ins

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 4))
SIGNAL = X @ [1, -2, 0.5, 0]
Y = SIGNAL + RANDOM.normal(size=200)
TIMESTAMPED = np.column_stack([X, 1.6e9 + 3600 * RANDOM.permutation(200)])
# The target is the small difference between two columns.
COLLINEAR = np.column_stack([X[:, 3], X[:, 3] + Y / 500])
CANCER_X, CANCER_Y = load_breast_cancer(return_X_y=True)
SCALED_LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression())
UNCONVERGED = {
    "timestamps": (LogisticRegression(), "C", 1, TIMESTAMPED, Y > 0, None),
    "unscaled": (LogisticRegression(), "C", 100, CANCER_X, CANCER_Y, None),
    "small features": (LogisticRegression(), "C", 1e10, X / 1e5, Y > 0, "neg_log_loss"),
    "separable": (SCALED_LOGISTIC, "logisticregression__C", 1e6, CANCER_X, CANCER_Y, "neg_log_loss"),
    "collinear": (Lasso(), "alpha", 1e-6, COLLINEAR, Y, None),
    "lsqr": (Ridge(solver="lsqr"), "alpha", 1, TIMESTAMPED, Y, None),
    "small target": (SVR(epsilon=0), "C", 1, X, Y / 1e4, None),
}


@pytest.mark.parametrize("case", UNCONVERGED)
def test_scikit_learn_runs_where_its_solver_stops_short(case):
    estimator, name, value, x, y, scoring = UNCONVERGED[case]
    search = drop_ins.GridSearchCV(estimator, {name: [value]}, scoring=scoring).fit(x, y)
    expected = reference.cross_val_score(search.best_estimator_, x, y, scoring=scoring)
    assert "stops short" in search.route_.reason
    assert search.best_score_ == pytest.approx(expected.mean())
    np.testing.assert_array_equal(
        drop_ins.cross_val_score(search.best_estimator_, x, y, scoring=scoring), expected
    )


def test_predictions_and_curves_fall_back_too():
    arguments = LogisticRegression(), TIMESTAMPED, Y > 0
    np.testing.assert_array_equal(
        drop_ins.cross_val_predict(*arguments), reference.cross_val_predict(*arguments)
    )
    options = {"param_name": "C", "param_range": [1e-3, 1]}
    np.testing.assert_array_equal(
        drop_ins.validation_curve(*arguments, **options), reference.validation_curve(*arguments, **options)
    )


@pytest.mark.parametrize(
    ("estimator", "grid", "x", "y"),
    [
        (SCALED_LOGISTIC, {"logisticregression__C": np.logspace(-4, 0, 5)}, CANCER_X, CANCER_Y),
        (SCALED_LOGISTIC, {}, TIMESTAMPED, Y > 0),
        (LogisticRegression(), {"C": [1e6]}, X, Y > 0),
        (Lasso(), {"alpha": [1e-6, 0.1]}, TIMESTAMPED, Y),
        (Ridge(), {}, TIMESTAMPED, Y),
        (SVR(), {}, X, Y),
    ],
)
def test_a_well_conditioned_search_fits_only_its_best_estimator(estimator, grid, x, y, monkeypatch):
    expected = reference.GridSearchCV(estimator, grid).fit(x, y).best_score_
    fits, fit = [], type(estimator).fit
    monkeypatch.setattr(type(estimator), "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    search = drop_ins.GridSearchCV(estimator, grid).fit(x, y)
    assert (search.route_.library_candidate_count, len(fits)) == (0, 1)
    assert search.best_score_ == pytest.approx(expected, abs=0.003)


def test_a_candidate_that_is_not_the_best_also_gets_scikit_learns_score():
    arguments = SCALED_LOGISTIC, {"logisticregression__C": np.logspace(-2, 6, 5)}
    search, expected = (
        module.GridSearchCV(*arguments, scoring="neg_log_loss").fit(CANCER_X, CANCER_Y)
        for module in (drop_ins, reference)
    )
    assert search.route_.engine_candidate_count >= 2
    np.testing.assert_allclose(
        search.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"], atol=0.005
    )


def test_an_ill_conditioned_problem_on_which_scikit_learn_converges_keeps_the_engine():
    x = X * [1, 1, 1, 300]
    actual = drop_ins.cross_val_score(LogisticRegression(), x, Y > 0, scoring="neg_log_loss")
    assert drop_ins.last_route().engine_candidate_count == 1
    expected = reference.cross_val_score(LogisticRegression(), x, Y > 0, scoring="neg_log_loss")
    np.testing.assert_allclose(actual, expected, atol=0.002)

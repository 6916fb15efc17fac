"""Logistic regression, the SVMs and neighbours as people configure them, against scikit-learn."""

import numpy as np
import pytest
from sklearn import model_selection as reference
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

from foldwise import model_selection as drop_ins

pytestmark = pytest.mark.filterwarnings("ignore")

X, CLASSES = make_classification(
    240, 6, n_informative=4, n_redundant=0, n_classes=3, weights=[0.55, 0.3], flip_y=0.1, random_state=0
)
# The offset separates a penalised intercept from a free one.
X = X / 2 + [1, 0, -0.5, 0, 0, 0]
LABELS = CLASSES == 1
TARGET = X @ [1, -2, 0.5, 0, 0, 1] + np.random.default_rng(0).normal(size=len(X))


def make_logistic(C=0.3, **params):
    has_alpha = "alpha" in LogisticRegression().get_params()
    strength = {"alpha": 1 / C} if has_alpha else {"C": C}
    return LogisticRegression(tol=1e-9, max_iter=5000, random_state=0, **strength, **params)


def make_linear_svc(**params):
    return LinearSVC(C=0.1, tol=1e-9, max_iter=100_000, random_state=0, **params)


CASES = {
    "liblinear": (make_logistic(solver="liblinear"), LABELS),
    "liblinear l1": (make_logistic(solver="liblinear", l1_ratio=1, intercept_scaling=3), LABELS),
    "liblinear balanced": (make_logistic(solver="liblinear", class_weight="balanced"), LABELS),
    "sag": (make_logistic(solver="sag"), CLASSES),
    "multinomial l1": (make_logistic(solver="saga", l1_ratio=1), CLASSES),
    "elastic net": (make_logistic(solver="saga", l1_ratio=0.4, class_weight="balanced"), CLASSES),
    "l1 without intercept": (make_logistic(solver="saga", l1_ratio=1, fit_intercept=False), LABELS),
    "no penalty": (make_logistic(np.inf, solver="newton-cg"), CLASSES),
    "no intercept": (make_logistic(solver="newton-cg", fit_intercept=False), CLASSES),
    "balanced": (make_logistic(solver="newton-cg", class_weight="balanced"), CLASSES),
    "two class weights": (make_logistic(solver="newton-cg", class_weight={False: 2, True: 7}), LABELS),
    "three class weights": (make_logistic(solver="newton-cg", class_weight={2: 4}), CLASSES),
    "squared hinge": (make_linear_svc(class_weight={True: 3}), LABELS),
    "one-vs-rest": (make_linear_svc(class_weight="balanced"), CLASSES),
    "squared hinge l1": (make_linear_svc(penalty="l1", intercept_scaling=2), CLASSES),
    "hinge": (make_linear_svc(loss="hinge", intercept_scaling=2), CLASSES),
    "hinge without intercept": (make_linear_svc(loss="hinge", fit_intercept=False), LABELS),
    "ridge classifier": (RidgeClassifier(5, class_weight="balanced"), CLASSES),
    "svc balanced": (SVC(class_weight="balanced", tol=1e-8), LABELS),
    "svc class weights": (SVC(kernel="linear", class_weight={False: 0.5, True: 2}, tol=1e-8), LABELS),
    "sigmoid": (SVC(kernel="sigmoid", C=3, coef0=0.3), LABELS),
    "sigmoid balanced": (SVC(kernel="sigmoid", class_weight="balanced"), CLASSES),
    "sigmoid regression": (SVR(kernel="sigmoid"), TARGET),
    "sigmoid with shrinking": (SVR(kernel="sigmoid", gamma=0.01, C=300), TARGET),
    "manhattan": (KNeighborsClassifier(7, p=1, weights="distance"), CLASSES),
    "manhattan regression": (KNeighborsRegressor(metric="manhattan"), TARGET),
}


@pytest.mark.parametrize("is_scaled", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_the_engine_predicts_what_scikit_learn_does(case, is_scaled):
    estimator, y = CASES[case]
    methods = ["predict_proba", "decision_function", "predict"]
    if isinstance(estimator, SVC) and y is CLASSES:
        methods.remove("decision_function")
    method = next(name for name in methods if hasattr(estimator, name))
    model = make_pipeline(StandardScaler(), estimator) if is_scaled else estimator
    actual = drop_ins.cross_val_predict(model, X, y, cv=3, method=method)
    assert drop_ins.last_route().library_candidate_count == 0, drop_ins.last_route().reason
    np.testing.assert_allclose(
        actual, reference.cross_val_predict(model, X, y, cv=3, method=method), atol=1e-4
    )


def run_both_searches(estimator, grid, x, y, **options):
    search, expected = (
        module.GridSearchCV(estimator, grid, cv=3, **options).fit(x, y) for module in (drop_ins, reference)
    )
    return search.route_, search.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"]


@pytest.mark.parametrize("solver", ["lbfgs", "newton-cg", "liblinear", "saga"])
def test_only_the_candidates_that_stop_early_leave_the_engine(solver):
    estimator = LogisticRegression(solver=solver, random_state=0)
    grid = [{"max_iter": [1, 500, 1000]}, {"tol": [0.5]}]
    route, actual, expected = run_both_searches(estimator, grid, X, LABELS, scoring="neg_log_loss")
    assert (route.engine_candidate_count, route.library_candidate_count) == (2, 2)
    np.testing.assert_allclose(actual, expected, atol=2e-4)


def test_a_combination_that_scikit_learn_refuses_gets_the_error_score():
    grid = {"solver": ["lbfgs", "liblinear", "saga"], "l1_ratio": [0, 0.5, 1]}
    for y, valid_count in ((LABELS, 6), (CLASSES, 4)):
        route, actual, expected = run_both_searches(LogisticRegression(random_state=0), grid, X, y)
        assert route.engine_candidate_count == np.isfinite(expected).sum() == valid_count
        np.testing.assert_allclose(actual, expected, atol=0.005)


def test_svc_with_probabilities_leaves_the_engine_only_for_a_scorer_that_reads_them():
    estimator = SVC(probability=True, random_state=0)
    for scoring, engine_count in (("roc_auc", 1), ("accuracy", 1), ("neg_log_loss", 0)):
        route, actual, expected = run_both_searches(estimator, {}, X, LABELS, scoring=scoring)
        assert route.engine_candidate_count == engine_count
        np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("estimator", "y", "scoring"),
    [
        (KNeighborsClassifier(), LABELS, "accuracy"),
        (KNeighborsClassifier(), CLASSES, "accuracy"),
        (KNeighborsClassifier(), LABELS, "roc_auc"),
        (KNeighborsRegressor(), TARGET, "r2"),
    ],
)
def test_tied_neighbors_give_scikit_learns_scores(estimator, y, scoring):
    grid = {"n_neighbors": [1, 2, 5, 12], "p": [1, 2], "weights": ["uniform", "distance"]}
    for x in (np.round(X * 10), np.round(X[:, :2])):
        _, actual, expected = run_both_searches(clone(estimator), grid, x, y, scoring=scoring)
        np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_duplicate_rows_with_one_target_stay_on_the_engine():
    x, y = np.tile(X, (2, 1)), np.tile(TARGET, 2)
    cv = reference.KFold(3, shuffle=True, random_state=0)
    actual = drop_ins.cross_val_score(KNeighborsRegressor(3), x, y, cv=cv)
    assert drop_ins.last_route().engine_candidate_count == 1
    np.testing.assert_allclose(actual, reference.cross_val_score(KNeighborsRegressor(3), x, y, cv=cv))

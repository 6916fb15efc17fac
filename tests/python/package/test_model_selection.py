"""The drop-ins give a converged scikit-learn's results, and fall back to it otherwise."""

import inspect
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn import linear_model as linear
from sklearn import metrics, preprocessing
from sklearn import model_selection as reference_module
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import check_estimator

from foldwise import model_selection as drop_ins

DIRECT_TOLERANCE, ITERATIVE_TOLERANCE = 1e-8, 1e-4
CONVERGED_DESCENT = {"tol": 1e-12, "max_iter": 10**6}
# The estimator, its grid, how near the scores must be, and what makes scikit-learn's solver converge.
ESTIMATORS = [
    (linear.LinearRegression(), {}, DIRECT_TOLERANCE, {}),
    (linear.Ridge(), {"alpha": [0.1, 30]}, DIRECT_TOLERANCE, {}),
    (linear.Lasso(), {"alpha": [0.02, 0.3]}, ITERATIVE_TOLERANCE, CONVERGED_DESCENT),
    (linear.ElasticNet(), {"alpha": [0.05], "l1_ratio": [0.2, 0.9]}, ITERATIVE_TOLERANCE, CONVERGED_DESCENT),
    (
        KNeighborsRegressor(),
        {"n_neighbors": [1, 4], "weights": ["uniform", "distance"]},
        DIRECT_TOLERANCE,
        {"algorithm": "kd_tree"},
    ),
    (SVR(), {"C": [0.5, 3], "gamma": ["scale", 0.1]}, ITERATIVE_TOLERANCE, {"tol": 1e-9}),
    (
        linear.LogisticRegression(),
        {"C": [0.05, 2]},
        ITERATIVE_TOLERANCE,
        {"tol": 1e-11, "solver": "newton-cholesky"},
    ),
    (LinearDiscriminantAnalysis(), {}, DIRECT_TOLERANCE, {}),
    (GaussianNB(), {"var_smoothing": [1e-9, 0.1]}, DIRECT_TOLERANCE, {}),
    (KNeighborsClassifier(), {"n_neighbors": [2, 7]}, DIRECT_TOLERANCE, {"algorithm": "kd_tree"}),
    (SVC(), {"C": [0.5, 3], "kernel": ["rbf", "poly", "linear"]}, ITERATIVE_TOLERANCE, {"tol": 1e-9}),
]
if "alpha" in linear.LogisticRegression().get_params():
    ESTIMATORS.append(
        (linear.LogisticRegression(), {"alpha": [0.5, 20]}, ITERATIVE_TOLERANCE, {"tol": 1e-11})
    )
SPLITTERS = [
    3,
    reference_module.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    reference_module.ShuffleSplit(3, train_size=0.6, test_size=0.3, random_state=0),
    reference_module.TimeSeriesSplit(2, gap=2),
    reference_module.GroupKFold(3),
]
REGRESSION_SCORERS = [
    None,
    "neg_root_mean_squared_error",
    "neg_mean_absolute_percentage_error",
    "explained_variance",
]
LABEL_SCORERS = [None, "balanced_accuracy", "f1_macro", "matthews_corrcoef", "recall_weighted"]


def make_rows(random, classes=0, rows=90):
    x = random.normal(size=(rows, 4)) * [1, 2, 0.5, 1] + [0, 1, -1, 0.5]
    signal = x @ [1, -0.5, 1, 0] + random.normal(size=rows)
    return x, pd.qcut(signal, classes, labels=False) if classes else 10 + signal


def draw_preprocessing(random, x):
    """Steps, and the rows that call for them."""
    scaler, kind = preprocessing.StandardScaler(), random.integers(5)
    with_missing = np.where(np.arange(x.size).reshape(x.shape) % 23 == 0, np.nan, x)
    if kind == 4:
        frame = pd.DataFrame(with_missing, columns=list("abcd")).assign(e=random.choice(list("uvw"), len(x)))
        numbers = make_pipeline(SimpleImputer(strategy="median"), scaler)
        return [
            make_column_transformer((numbers, list("abcd")), (preprocessing.OneHotEncoder(), ["e"]))
        ], frame
    steps = [
        [],
        [scaler],
        [SimpleImputer(), scaler],
        [preprocessing.PolynomialFeatures(2, include_bias=False), scaler],
    ]
    return steps[kind], with_missing if kind == 2 else x


def list_scorers(estimator, classes):
    if not classes:
        return REGRESSION_SCORERS
    of_probabilities = (
        ["neg_log_loss", "neg_brier_score", "roc_auc_ovr"] if hasattr(estimator, "predict_proba") else []
    )
    return (
        LABEL_SCORERS
        + of_probabilities
        + (["roc_auc", "average_precision", "f1", "precision"] if classes == 2 else [])
    )


def assert_same_results(actual, expected, tolerance):
    assert list(actual) == list(expected)
    assert actual["params"] == expected["params"]
    for key in expected:
        if key.startswith(("split", "mean_t")):
            np.testing.assert_allclose(
                actual[key], expected[key], rtol=tolerance, atol=tolerance, err_msg=key
            )


@pytest.mark.parametrize("seed", range(66))
def test_a_random_search_problem_gives_scikit_learns_results(seed):
    random = np.random.default_rng(seed)
    final, grid, tolerance, converged = ESTIMATORS[seed % len(ESTIMATORS)]
    classes = int(random.choice([2, 3])) if is_classifier(final) else 0
    x, y = make_rows(random, classes)
    steps, x = draw_preprocessing(random, x)
    estimator = Pipeline([*zip("ab", steps, strict=False), ("model", final)]) if steps else final
    prefix = "model__" if steps else ""
    cv = SPLITTERS[random.integers(len(SPLITTERS))]
    fit_params = {"groups": np.arange(len(y)) % 9} if isinstance(cv, reference_module.GroupKFold) else {}
    available = list_scorers(final, classes)
    first, second = random.choice(available, 2, replace=False)
    scoring = {"first": first, "second": second} if first and second else first
    options = {"scoring": scoring, "cv": cv, "return_train_score": seed % 2 == 0, "refit": False}
    grid = {prefix + name: values for name, values in grid.items()}

    search = drop_ins.GridSearchCV(estimator, grid, **options).fit(x, y, **fit_params)
    reference = reference_module.GridSearchCV(pickle.loads(pickle.dumps(estimator)), grid, **options)
    reference.estimator.set_params(**{prefix + name: value for name, value in converged.items()})
    assert search.route_.library_candidate_count == 0, search.route_.reason
    assert_same_results(search.cv_results_, reference.fit(x, y, **fit_params).cv_results_, tolerance)


X, Y = make_rows(np.random.default_rng(0))
_, LABELS = make_rows(np.random.default_rng(0), 3)
SCALED_RIDGE = make_pipeline(preprocessing.StandardScaler(), linear.Ridge())


def test_a_search_has_scikit_learns_attributes_and_a_real_best_estimator():
    frame = pd.DataFrame(X, columns=list("abcd"))
    grid = [{"ridge__alpha": [1, 50], "standardscaler": ["passthrough", preprocessing.MinMaxScaler()]}, {}]
    actual, expected = (
        module.GridSearchCV(SCALED_RIDGE, grid).fit(frame, Y) for module in (drop_ins, reference_module)
    )
    assert actual.route_.library_candidate_count == 0
    assert {name for name in vars(expected) if not name.startswith("_")} == {
        name for name in vars(actual) if not name.startswith("_")
    } - {"route_"}
    assert_same_results(actual.cv_results_, expected.cv_results_, DIRECT_TOLERANCE)
    assert (actual.best_index_, actual.best_score_) == (
        expected.best_index_,
        pytest.approx(expected.best_score_),
    )
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(actual)).predict(frame), expected.predict(frame))


@pytest.mark.parametrize(("n_neighbors", "uses_library"), [(20, False), (200, True)])
def test_random_draws_are_scikit_learns_on_either_path(n_neighbors, uses_library):
    def make_search(module):
        cv = reference_module.ShuffleSplit(3, random_state=np.random.RandomState(1)).split(X)
        distributions = {"n_neighbors": stats.randint(1, n_neighbors)}
        return module.RandomizedSearchCV(
            KNeighborsRegressor(), distributions, cv=cv, random_state=np.random.RandomState(0)
        )

    with warnings.catch_warnings(action="ignore"):
        actual, expected = (make_search(module).fit(X, Y) for module in (drop_ins, reference_module))
    assert actual.route_.engine_candidate_count > 0
    assert bool(actual.route_.library_candidate_count) == uses_library
    assert_same_results(actual.cv_results_, expected.cv_results_, DIRECT_TOLERANCE)


def test_weights_reach_what_they_reach_in_scikit_learn():
    weights = {"sample_weight": np.random.default_rng(0).uniform(0.2, 3, len(Y))}
    scoring = ["r2", "explained_variance"]
    actual, expected = (
        module.GridSearchCV(linear.Ridge(), {"alpha": [1, 50]}, scoring=scoring, refit="r2").fit(
            X, Y, **weights
        )
        for module in (drop_ins, reference_module)
    )
    assert actual.route_.library_candidate_count == 0
    assert_same_results(actual.cv_results_, expected.cv_results_, DIRECT_TOLERANCE)
    scores = [
        module.cross_val_score(linear.Ridge(), X, Y, params=weights)
        for module in (drop_ins, reference_module)
    ]
    np.testing.assert_allclose(*scores, rtol=DIRECT_TOLERANCE)


def test_a_scorer_that_does_not_name_the_weights_is_not_given_them():
    def compute_error(truth, predicted, **others):
        return np.average(np.abs(truth - predicted), weights=others.get("sample_weight"))

    def fit_search(module):
        search = module.GridSearchCV(
            linear.Ridge(), {"alpha": [1, 50]}, scoring=metrics.make_scorer(compute_error)
        )
        with pytest.warns(UserWarning, match="does not support sample_weight"):
            return search.fit(X, Y, sample_weight=np.arange(1, 91)).cv_results_

    assert_same_results(fit_search(drop_ins), fit_search(reference_module), DIRECT_TOLERANCE)


@pytest.mark.parametrize("final", [entry[0] for entry in ESTIMATORS], ids=repr)
@pytest.mark.parametrize(
    ("steps", "x_type", "y_type"),
    [
        ([], np.float32, np.float64),
        ([], np.float64, np.float32),
        ([preprocessing.StandardScaler()], np.float32, np.float32),
        ([preprocessing.MinMaxScaler()], np.float32, np.float32),
    ],
)
def test_predictions_are_of_scikit_learns_type(final, steps, x_type, y_type):
    y = LABELS > 0 if is_classifier(final) else Y.astype(y_type)
    method = next(name for name in ("predict_proba", "decision_function", "predict") if hasattr(final, name))
    method = "predict" if not is_classifier(final) else method
    actual, expected = (
        module.cross_val_predict(make_pipeline(*steps, final), X.astype(x_type), y, cv=2, method=method)
        for module in (drop_ins, reference_module)
    )
    assert drop_ins.last_route().library_candidate_count == 0, drop_ins.last_route().reason
    assert actual.dtype == expected.dtype
    np.testing.assert_allclose(actual, expected, atol=0.01)


@pytest.mark.parametrize(("levels", "is_sparse"), [(4, False), (1000, True)])
def test_many_one_hot_columns_are_left_sparse(levels, is_sparse):
    codes = np.arange(3000).reshape(-1, 1) % levels
    estimator = make_pipeline(preprocessing.OneHotEncoder(), linear.Ridge(tol=1e-10))
    actual, expected = (
        module.cross_val_score(estimator, codes, np.sin(codes[:, 0]))
        for module in (drop_ins, reference_module)
    )
    assert drop_ins.last_route().engine_candidate_count == 1
    assert ("sparse rows" in drop_ins.last_route().reason) == is_sparse
    np.testing.assert_allclose(actual, expected, rtol=1e-5 if is_sparse else DIRECT_TOLERANCE)


NEARLY_CONSTANT = np.column_stack([X, np.arange(len(X)) == 0])
RANGED_RIDGE = make_pipeline(preprocessing.MinMaxScaler(), linear.Ridge())
LOO = reference_module.LeaveOneOut()
CALLS = [
    ("cross_val_score", (SCALED_RIDGE, X, Y), {"cv": LOO, "scoring": "neg_mean_squared_error"}),
    ("cross_val_score", (KNeighborsClassifier(), X, LABELS), {"cv": LOO}),
    (
        "cross_val_score",
        (
            make_pipeline(preprocessing.StandardScaler(), KNeighborsRegressor(weights="distance")),
            NEARLY_CONSTANT,
            Y,
        ),
        {},
    ),
    ("cross_val_score", (make_pipeline(PCA(2), linear.Ridge()), X, Y), {}),
    ("cross_val_predict", (SCALED_RIDGE, X, Y), {"cv": LOO}),
    ("cross_val_predict", (RANGED_RIDGE, X[:12], Y[:12]), {"cv": LOO}),
    (
        "cross_val_predict",
        (RANGED_RIDGE, X, Y),
        {"cv": reference_module.KFold(3, shuffle=True, random_state=0)},
    ),
    ("cross_val_score", (RANGED_RIDGE, X[:12], Y[:12]), {"cv": LOO, "scoring": "neg_max_error"}),
    ("cross_val_predict", (GaussianNB(), X, LABELS), {"method": "predict_proba"}),
    ("cross_val_predict", (GaussianNB(), X, np.array(list("cab"))[LABELS]), {}),
    ("cross_val_predict", (GaussianNB(), X, LABELS > 0), {"method": "predict_proba"}),
    (
        "validation_curve",
        (SCALED_RIDGE, X, Y),
        {"param_name": "ridge__alpha", "param_range": np.logspace(-1, 2, 4)},
    ),
    (
        "validation_curve",
        (linear.Ridge(), X[:20], Y[:20]),
        {"param_name": "alpha", "param_range": [1, 2], "cv": LOO, "scoring": "neg_mean_absolute_error"},
    ),
    ("learning_curve", (SCALED_RIDGE, X, Y), {}),
    (
        "learning_curve",
        (GaussianNB(), X, LABELS),
        {"shuffle": True, "random_state": 0, "train_sizes": [30, 45, 72]},
    ),
]


@pytest.mark.parametrize(("name", "arguments", "options"), CALLS)
def test_a_function_gives_scikit_learns_result(name, arguments, options):
    actual, expected = (
        getattr(module, name)(*arguments, **options) for module in (drop_ins, reference_module)
    )
    assert drop_ins.last_route().library_candidate_count == 0, drop_ins.last_route().reason
    for actual_part, expected_part in (
        zip(actual, expected, strict=True) if isinstance(expected, tuple) else [(actual, expected)]
    ):
        assert (actual_part.shape, actual_part.dtype) == (expected_part.shape, expected_part.dtype)
        if expected_part.dtype.kind == "f":
            np.testing.assert_allclose(actual_part, expected_part, rtol=DIRECT_TOLERANCE, atol=1e-12)
        else:
            np.testing.assert_array_equal(actual_part, expected_part)


def test_cross_validate_has_the_same_keys_and_any_scorer():
    worst = metrics.make_scorer(
        lambda truth, predicted: (truth - predicted).abs().iloc[:5].max(), greater_is_better=False
    )
    options = {"scoring": {"worst": worst, "r2": "r2"}, "return_train_score": True, "return_indices": True}
    cv = reference_module.ShuffleSplit(3, random_state=0)
    actual, expected = (
        module.cross_validate(SCALED_RIDGE, X, pd.Series(Y), cv=cv, **options)
        for module in (drop_ins, reference_module)
    )
    assert drop_ins.last_route().library_candidate_count == 0
    assert list(actual) == list(expected)
    np.testing.assert_equal(actual["indices"], expected["indices"])
    for key in ("test_worst", "train_worst", "test_r2"):
        np.testing.assert_allclose(actual[key], expected[key], rtol=DIRECT_TOLERANCE)


NEARLY_COLLINEAR = np.column_stack([X, X[:, 0] + 1e-8 * Y])
OVERCONFIDENT = X + 30 * ((LABELS > 0) | (np.arange(90) == LABELS.argmin()))[:, None]
BOOTSTRAP = [(np.arange(120) % 60, np.arange(60, 90))]
FALLBACK_CASES = [
    (linear.HuberRegressor(), X, Y, {}, "does not implement"),
    (type("Mine", (linear.Ridge,), {})(), X, Y, {}, "does not implement Mine"),
    (linear.Ridge(fit_intercept=False), X, Y, {}, "fit_intercept"),
    (linear.Lasso(max_iter=2), X, Y, {}, "stops short"),
    (linear.Lasso(0.1, tol=0.5), X, Y, {}, "short of the optimum"),
    (KNeighborsRegressor(p=3), X, Y, {}, "Manhattan"),
    (KNeighborsClassifier(), X.round(), LABELS, {}, "tie"),
    (linear.LinearRegression(), NEARLY_COLLINEAR, Y, {}, "collinear"),
    (KNeighborsClassifier(), sparse.eye_array(len(X), 10**6, format="csr"), LABELS, {}, "sparse"),
    (linear.Ridge(), X, np.column_stack([Y, Y]), {}, "one column"),
    (linear.Ridge(), X, Y, {"scoring": lambda model, x, y: model.intercept_}, "fitted estimator"),
    (linear.Ridge(), X, Y, {"cv": BOOTSTRAP}, "twice"),
    (GaussianNB(), X, np.sort(LABELS), {"cv": reference_module.KFold(3)}, "lacks a class"),
    (GaussianNB(), OVERCONFIDENT, LABELS > 0, {"scoring": "neg_log_loss"}, "rounding"),
    (LinearDiscriminantAnalysis(), OVERCONFIDENT, LABELS > 0, {"scoring": "roc_auc"}, "near to 1"),
    (SVC(), X, LABELS, {"scoring": "neg_log_loss"}, "lacks the method"),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "x", "y", "options", "reason"), FALLBACK_CASES, ids=[case[-1] for case in FALLBACK_CASES]
)
def test_an_unsupported_candidate_is_fitted_by_scikit_learn(estimator, x, y, options, reason):
    actual, expected = (
        module.cross_val_score(estimator, x, y, **options) for module in (drop_ins, reference_module)
    )
    assert drop_ins.last_route().library_candidate_count == 1
    assert reason in drop_ins.last_route().reason
    np.testing.assert_array_equal(actual, expected)


def test_bad_input_gets_scikit_learns_own_error():
    with pytest.raises(ValueError, match="Input X contains NaN"):
        drop_ins.cross_val_score(linear.Ridge(), np.where(X > 2, np.nan, X), Y, error_score="raise")
    with pytest.raises(ValueError, match="'n_neighbors' parameter"):
        drop_ins.GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [3.0]}, error_score="raise").fit(X, Y)
    with pytest.raises(ValueError, match="only works for partitions"):
        drop_ins.cross_val_predict(linear.Ridge(), X, Y, cv=reference_module.ShuffleSplit(2))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cross_val_score", {"error_score": "ignore"}),
        ("cross_val_score", {"scoring": ["r2"]}),
        ("cross_val_score", {"n_jobs": 0}),
        ("cross_validate", {"return_train_score": "yes"}),
        ("cross_val_predict", {"verbose": -1}),
        ("learning_curve", {"verbose": "loud"}),
        ("validation_curve", {"pre_dispatch": 0.5, "param_name": "alpha", "param_range": [1]}),
    ],
)
def test_a_bad_argument_is_rejected_as_in_scikit_learn(name, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        getattr(drop_ins, name)(linear.Ridge(), X, Y, **options)


@pytest.mark.parametrize("name", [name for name in drop_ins.__all__ if hasattr(reference_module, name)])
def test_signatures_are_scikit_learns(name):
    actual, expected = (
        inspect.signature(getattr(module, name)).parameters.values()
        for module in (drop_ins, reference_module)
    )
    assert [(item.name, item.kind, repr(item.default)) for item in actual] == [
        (item.name, item.kind, repr(item.default)) for item in expected
    ]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("search", "estimator", "grid"),
    [
        (drop_ins.GridSearchCV, SVR(), {"C": [0.1, 1.0]}),
        (drop_ins.RandomizedSearchCV, linear.LogisticRegression(), {"C": [0.1, 1.0]}),
    ],
)
def test_the_searches_pass_scikit_learns_estimator_checks(search, estimator, grid):
    results = check_estimator(search(estimator, grid, cv=2, error_score="raise"), on_fail=None)
    assert [(item["check_name"], item["exception"]) for item in results if item["status"] == "failed"] == []

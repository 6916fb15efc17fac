"""Each candidate of a drop-in takes its own route, and a library's shared fits give scikit-learn's scores."""

import io
import re
import sys
import threading
import warnings
from collections import Counter

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import ensemble, linear_model, preprocessing
from sklearn import model_selection as reference
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.exceptions import FitFailedWarning
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.impute import SimpleImputer
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import NuSVC

from foldwise import model_selection as drop_ins
from foldwise._runtime import progress
from foldwise.model_selection import _families, _sweeps
from foldwise.model_selection._mapping import EngineCandidate, EstimatorMapping, translate_class_weight
from foldwise.model_selection._preprocessing import compile_transformers

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(91, 4))
Y = X @ [1, -2, 0.5, 0] + RANDOM.normal(size=91)
BINARY, LABELS = (Y > 1).astype(int), np.digitize(Y, [-1, 1])
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(
    gaps=np.where(np.arange(91) % 7 == 0, np.nan, Y),
    constant=0.1,
    color=pd.Categorical(RANDOM.choice(["red", "blue", "green"], 91), ["red", "green", "blue", "unused"]),
    shop=RANDOM.choice(["x", "y"], 91),
    rare=np.where(np.arange(91) == 90, "new", "old"),
)
FIT_COUNTS = Counter()


class CountingShift(TransformerMixin, BaseEstimator):
    def fit(self, x, y):
        FIT_COUNTS["shift"] += 1
        self.mean_ = x.mean(axis=0)
        return self

    def transform(self, x):
        x -= self.mean_
        return x


def count_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(
        owner, name, lambda *arguments, **options: calls.append(1) or function(*arguments, **options)
    )
    return calls


def get_split_scores(search):
    return np.array([values for name, values in search.cv_results_.items() if name.startswith("split")])


def fit_search(module, estimator, grid, x=X, y=Y, **options):
    return module.GridSearchCV(estimator, grid, **{"cv": 3, "refit": False} | options).fit(x, y)


def test_only_the_unsupported_candidates_leave_the_engine(monkeypatch):
    grid = {"alpha": [0.1, 1, 10], "positive": [False, True]}
    expected = fit_search(reference, linear_model.Ridge(), grid)
    fits = count_calls(monkeypatch, linear_model.Ridge, "fit")
    actual = fit_search(drop_ins, linear_model.Ridge(), grid, n_jobs=1)
    assert (actual.route_.engine_candidate_count, actual.route_.library_candidate_count, len(fits)) == (
        3,
        3,
        9,
    )
    assert "positive=True" in actual.route_.reason
    np.testing.assert_allclose(get_split_scores(actual), get_split_scores(expected), rtol=1e-8)


def test_any_transformer_is_fitted_once_a_split_for_both_routes():
    pipeline = make_pipeline(CountingShift(), SelectKBest(f_regression), linear_model.Ridge())
    grid = {"selectkbest__k": [1, 3], "ridge__alpha": [1, 9], "ridge__positive": [False, True]}
    expected = fit_search(reference, pipeline, grid)
    FIT_COUNTS.clear()
    actual = fit_search(drop_ins, pipeline, grid)
    assert (FIT_COUNTS["shift"], actual.route_.engine_candidate_count) == (3, 4)
    np.testing.assert_allclose(get_split_scores(actual), get_split_scores(expected), rtol=1e-8)


def test_a_cross_fitted_encoder_keeps_scikit_learns_training_scores():
    encoder = preprocessing.TargetEncoder(cv=reference.KFold(3))
    pipeline = make_pipeline(encoder, linear_model.Ridge())
    for with_training in (False, True):
        actual, expected = (
            fit_search(module, pipeline, {}, FRAME[["color", "shop"]], return_train_score=with_training)
            for module in (drop_ins, reference)
        )
        assert actual.route_.engine_candidate_count == (not with_training)
        np.testing.assert_allclose(get_split_scores(actual), get_split_scores(expected), rtol=1e-8)


def test_a_split_that_lacks_a_class_leaves_the_others_on_the_engine(monkeypatch):
    labels = np.where(np.arange(91) < 3, 2, BINARY)
    expected = reference.cross_val_score(GaussianNB(), X, labels, cv=reference.KFold(3))
    fits = count_calls(monkeypatch, GaussianNB, "fit")
    actual = drop_ins.cross_val_score(GaussianNB(), X, labels, cv=reference.KFold(3), n_jobs=1)
    assert len(fits) == 1
    np.testing.assert_allclose(actual, expected, rtol=1e-12)


SHARED_FITS = {
    "forest": (ensemble.ExtraTreesRegressor(random_state=0), {"n_estimators": [2, 5, 3]}, Y, 1),
    "bagging": (
        ensemble.BaggingClassifier(max_features=2, random_state=0),
        {"n_estimators": [1, 4]},
        LABELS,
        1,
    ),
    "boosting": (ensemble.GradientBoostingRegressor(random_state=0), {"n_estimators": [1, 6, 3]}, Y, 1),
    "kernel": (
        NuSVC(nu=0.3, random_state=0),
        {"kernel": ["linear", "rbf"], "degree": [2, 3], "gamma": [0.1, 1]},
        BINARY,
        3,
    ),
    "max_iter": (linear_model.SGDRegressor(tol=0.1, random_state=0), {"max_iter": [2, 500, 1000]}, Y, 2),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("case", SHARED_FITS)
def test_candidates_share_a_librarys_fit_and_keep_their_scores(case, monkeypatch):
    estimator, grid, y, fits_per_split = SHARED_FITS[case]
    expected = fit_search(reference, estimator, grid, y=y, return_train_score=True)
    fits = count_calls(monkeypatch, type(estimator), "fit")
    with drop_ins.config_context(exact_random_state=True):
        actual = fit_search(drop_ins, estimator, grid, y=y, return_train_score=True, n_jobs=1)
    assert len(fits) == 3 * fits_per_split
    np.testing.assert_array_equal(get_split_scores(actual), get_split_scores(expected))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_gaussian_process_optimizes_once_from_each_start(monkeypatch):
    arguments = (
        GaussianProcessRegressor(alpha=0.5, random_state=0),
        {"n_restarts_optimizer": [0, 2, 1]},
        X[:30],
        Y[:30],
    )
    expected = fit_search(reference, *arguments)
    runs = count_calls(monkeypatch, GaussianProcessRegressor, "_constrained_optimization")
    actual = fit_search(drop_ins, *arguments, n_jobs=1)
    assert len(runs) == 3 * 3
    np.testing.assert_array_equal(get_split_scores(actual), get_split_scores(expected))


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosting_libraries_bin_each_split_once(library, monkeypatch):
    module = pytest.importorskip(library)
    grid = {"n_estimators": [3, 8], "max_depth": [1, 3], "subsample": [0.7, 1.0]}
    if library == "xgboost":
        estimator, binning = module.XGBClassifier(n_jobs=1), (module.QuantileDMatrix, "_init")
        grid["max_bin"] = [4, 256]
    else:
        options = {"subsample_freq": 1, "colsample_bytree": 0.7, "class_weight": "balanced", "verbose": -1}
        estimator, binning = module.LGBMClassifier(n_jobs=1, **options), (module.Dataset, "_lazy_init")
        grid["min_child_samples"] = [2, 12]
    options = {"x": FRAME[["a", "b", "gaps"]], "y": LABELS, "scoring": ["neg_log_loss", "accuracy"], "cv": 2}
    expected = get_split_scores(fit_search(reference, estimator, grid, **options))
    calls = count_calls(monkeypatch, *binning)
    np.testing.assert_array_equal(
        get_split_scores(fit_search(drop_ins, estimator, grid, n_jobs=1, **options)), expected
    )
    assert len(calls) == 2 * 2
    np.testing.assert_array_equal(
        get_split_scores(fit_search(drop_ins, estimator, grid, n_jobs=2, **options)), expected
    )


def test_lightgbm_fits_once_for_the_leaf_counts_that_its_depth_cannot_reach(monkeypatch):
    lightgbm = pytest.importorskip("lightgbm")
    estimator = lightgbm.LGBMRegressor(
        n_estimators=4, max_depth=2, num_leaves=3, min_child_samples=2, n_jobs=1, verbose=-1
    )
    grid = [{}, {"num_leaves": [4, 30], "subsample": [0.5, 1.0]}]
    expected = get_split_scores(fit_search(reference, estimator, grid))
    boosters = count_calls(monkeypatch, lightgbm.Booster, "model_to_string")
    np.testing.assert_array_equal(get_split_scores(fit_search(drop_ins, estimator, grid, n_jobs=1)), expected)
    assert len(boosters) == 3 * 2


def test_a_scorer_gets_the_whole_fitted_pipeline_and_its_own_parameters():
    def score_pipeline(pipeline, x, y):
        return pipeline[-1].n_estimators + pipeline[0].mean_[0] + x[0, 0]

    pipeline = make_pipeline(preprocessing.StandardScaler(), ensemble.BaggingRegressor())
    actual, expected = (
        fit_search(module, pipeline, {"baggingregressor__n_estimators": [1, 2]}, scoring=score_pipeline)
        for module in (drop_ins, reference)
    )
    np.testing.assert_array_equal(get_split_scores(actual), get_split_scores(expected))


def test_text_and_sparse_rows_get_scikit_learns_results():
    texts = [" ".join(f"w{index}" for index in np.flatnonzero(row > 0)) + " all" for row in X]
    for estimator, x in (
        (make_pipeline(TfidfVectorizer(), MultinomialNB()), texts),
        (MultinomialNB(), sparse.csr_array(X > 0)),
    ):
        actual, expected = (
            module.cross_val_predict(estimator, x, LABELS, method="predict_log_proba", n_jobs=1)
            for module in (drop_ins, reference)
        )
        np.testing.assert_array_equal(actual, expected)


NUMBERS = make_column_selector(dtype_include="number")
ONE_HOT = preprocessing.OneHotEncoder
COMMON_STEPS = [
    (
        make_pipeline(SimpleImputer(strategy="median"), preprocessing.StandardScaler()),
        ["a", "gaps", "constant"],
    ),
    (make_pipeline(preprocessing.MinMaxScaler(), SimpleImputer()), ["a", "gaps", "constant"]),
    (preprocessing.StandardScaler(), ["a", "gaps"]),
    (ONE_HOT(handle_unknown="ignore"), ["color", "rare"]),
    (make_pipeline(SimpleImputer(strategy="most_frequent"), ONE_HOT(drop="if_binary")), ["color", "shop"]),
    (
        make_column_transformer((ONE_HOT(drop="first"), ["shop", "color"]), remainder="passthrough"),
        ["a", "color", "b", "shop"],
    ),
    (
        make_column_transformer(
            (preprocessing.StandardScaler(), NUMBERS), (ONE_HOT(), ["color"]), sparse_threshold=0.6
        ),
        ["a", "color", "shop"],
    ),
]


@pytest.mark.parametrize(("step", "columns"), COMMON_STEPS)
def test_common_transformers_as_array_operations_equal_scikit_learns(step, columns):
    frame, rows = FRAME[columns], np.r_[RANDOM.permutation(90), 90]
    actual = compile_transformers([step], frame)(rows, 60)
    expected = clone(step).fit(frame.iloc[rows[:60]]).transform(frame.iloc[rows])
    assert actual.is_sparse == sparse.issparse(expected)
    np.testing.assert_allclose(
        actual.values, expected.toarray() if actual.is_sparse else expected, atol=1e-12
    )


def test_an_unknown_category_gets_scikit_learns_error():
    with pytest.raises(ValueError, match="unknown categories"):
        drop_ins.cross_val_score(
            make_pipeline(ONE_HOT(), linear_model.Ridge()), FRAME[["rare", "shop"]], Y, error_score="raise"
        )


def test_averaged_class_scores_need_no_scorer_call(monkeypatch):
    scoring = {name: name for name in ("f1_weighted", "precision_weighted", "recall_micro", "jaccard_macro")}
    scoring["f2"] = make_scorer(
        fbeta_score, beta=2, average="macro", zero_division=0, greater_is_better=False
    )
    arguments = GaussianNB(), {"var_smoothing": [1e-9, 3]}, X, LABELS
    with warnings.catch_warnings(action="ignore"):
        expected = fit_search(reference, *arguments, scoring=scoring, return_train_score=True)
    calls = count_calls(monkeypatch, type(scoring["f2"]), "_score")
    actual = fit_search(drop_ins, *arguments, scoring=scoring, return_train_score=True)
    assert not calls
    np.testing.assert_allclose(get_split_scores(actual), get_split_scores(expected), rtol=1e-12)


def test_predictions_in_small_chunks_give_the_same_scores(monkeypatch):
    monkeypatch.setattr(_sweeps, "MAX_BUFFERED_VALUES", 200)
    actual, expected = (
        fit_search(
            module,
            linear_model.Ridge(),
            {"alpha": [1, 5, 25]},
            scoring="neg_max_error",
            return_train_score=True,
        )
        for module in (drop_ins, reference)
    )
    np.testing.assert_allclose(get_split_scores(actual), get_split_scores(expected), rtol=1e-8)


class WeightedLogisticMapping(EstimatorMapping):
    accepts_weights = True

    def translate(self, settings, data):
        weights = translate_class_weight(settings["class_weight"], data)
        return EngineCandidate("logistic", {"C": float(settings["C"])}, class_weights=weights)


def test_class_weights_reach_the_fit_but_neither_the_scaler_nor_the_scores(monkeypatch):
    monkeypatch.setitem(_families.MAPPINGS, linear_model.LogisticRegression, WeightedLogisticMapping())
    final = linear_model.LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-12)
    grid = {"logisticregression__class_weight": [None, "balanced", {0: 5}]}
    for steps in ([], [preprocessing.StandardScaler()]):
        actual, expected = (
            fit_search(module, make_pipeline(*steps, final), grid, y=LABELS, scoring="neg_log_loss")
            for module in (drop_ins, reference)
        )
        assert actual.route_.engine_candidate_count == 3
        np.testing.assert_allclose(get_split_scores(actual), get_split_scores(expected), rtol=1e-4)


@pytest.mark.parametrize("error_score", [np.nan, -7])
def test_invalid_candidates_get_error_score_and_scikit_learns_warnings(error_score):
    def fit_invalid(module):
        with warnings.catch_warnings(record=True, action="always") as records:
            search = fit_search(
                module, KNeighborsRegressor(), {"n_neighbors": [0, 3, 80]}, error_score=error_score
            )
        return search, Counter((record.category, str(record.message)[:60]) for record in records)

    (actual, actual_warnings), (expected, expected_warnings) = map(fit_invalid, (drop_ins, reference))
    assert actual.route_.engine_candidate_count == 1
    assert actual_warnings.keys() == expected_warnings.keys()
    assert FitFailedWarning in dict(actual_warnings.keys())
    np.testing.assert_allclose(get_split_scores(actual), get_split_scores(expected), rtol=1e-8)


def test_a_grid_without_a_valid_candidate_gets_scikit_learns_error():
    with pytest.raises(ValueError, match="(?s)All the 3 fits failed.*'alpha' parameter of Ridge"):
        fit_search(drop_ins, linear_model.Ridge(), {"alpha": [-1]})
    with pytest.raises(ValueError, match="Invalid parameter 'alpah'"):
        fit_search(drop_ins, linear_model.Ridge(), {"alpah": [1]})


@pytest.mark.parametrize(
    ("verbose", "scoring"), [(1, None), (2, None), (3, ["r2", "neg_max_error"]), (10, None)]
)
def test_verbose_prints_scikit_learns_lines(verbose, scoring, capsys):
    def get_lines(module):
        options = {"verbose": verbose, "scoring": scoring, "return_train_score": True}
        fit_search(module, linear_model.Ridge(), {"positive": [False, True]}, n_jobs=1, **options)
        lines = capsys.readouterr().out.splitlines()
        return sorted(re.sub(r"time=.*", "", line) for line in lines if not line.startswith("[Parallel"))

    assert get_lines(drop_ins) == get_lines(reference)


def test_a_long_search_draws_a_bar_in_a_terminal(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(progress, "SECONDS_BEFORE_SHOWING", 0)
    fit_search(drop_ins, linear_model.Ridge(), {"positive": [False, True]}, n_jobs=1)
    percentages = [int(value) for value in re.findall(r"(\d+)%", terminal.getvalue())]
    assert percentages == sorted(percentages)
    assert {50, 67, 100} <= set(percentages)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize(
    ("estimator", "y"),
    [(linear_model.LinearRegression(), Y), (linear_model.Lasso(0.1, tol=1e-12), Y), (GaussianNB(), LABELS)],
)
def test_a_one_column_target_runs_on_the_engine(estimator, y):
    for name in ("cross_val_score", "cross_val_predict"):
        actual, expected = (
            getattr(module, name)(estimator, X, pd.DataFrame({"y": y}), cv=3)
            for module in (drop_ins, reference)
        )
        assert drop_ins.last_route().engine_candidate_count == 1
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_a_halving_search_keeps_the_same_candidates():
    actual, expected = (
        module.HalvingGridSearchCV(
            linear_model.Ridge(), {"alpha": np.logspace(-1, 3, 6)}, factor=2, cv=2, random_state=0
        ).fit(X, Y)
        for module in (drop_ins, reference)
    )
    assert actual.route_.engine_candidate_count == sum(expected.n_candidates_)
    assert list(actual.cv_results_) == list(expected.cv_results_)
    assert (actual.cv_results_["params"], actual.best_params_) == (
        expected.cv_results_["params"],
        expected.best_params_,
    )
    np.testing.assert_allclose(get_split_scores(actual), get_split_scores(expected), rtol=1e-8)


@pytest.mark.parametrize(("estimator", "engine_count"), [(GaussianNB(), 1), (NuSVC(nu=0.2), 0)])
def test_a_permutation_test_has_scikit_learns_permutations(estimator, engine_count):
    actual, expected = (
        module.permutation_test_score(estimator, X, BINARY, cv=2, n_permutations=5, random_state=3)
        for module in (drop_ins, reference)
    )
    assert drop_ins.last_route().engine_candidate_count == engine_count
    np.testing.assert_allclose(np.hstack(actual), np.hstack(expected), rtol=1e-12)


def score_with_global_seed(module, **options):
    np.random.seed(1)
    estimator = linear_model.RANSACRegressor(max_trials=2)
    return get_split_scores(fit_search(module, estimator, {"min_samples": [5, 6]}, **options))


def test_unseeded_fits_follow_the_global_seed():
    with drop_ins.config_context(exact_random_state=True):
        np.testing.assert_array_equal(score_with_global_seed(drop_ins), score_with_global_seed(reference))
    with joblib.parallel_config(backend="threading"):
        concurrent = score_with_global_seed(drop_ins, n_jobs=2)
    np.testing.assert_array_equal(concurrent, score_with_global_seed(drop_ins, n_jobs=1))


def test_a_configuration_ends_with_its_context_and_stays_in_its_thread():
    seen = []
    with drop_ins.config_context(exact_random_state=True):
        thread = threading.Thread(target=lambda: seen.append(drop_ins.get_config()))
        thread.start()
        thread.join()
        seen.append(drop_ins.get_config())
    drop_ins.set_config(exact_random_state=True)
    seen.append(drop_ins.get_config())
    drop_ins.set_config(exact_random_state=False)
    assert [config["exact_random_state"] for config in seen] == [False, True, True]
    with pytest.raises(TypeError, match="exact_random_state"):
        drop_ins.set_config(exact_random_state="yes")


def test_the_users_own_code_stays_on_the_calling_thread_by_default():
    threads = set()
    scorer = make_scorer(lambda truth, predicted: threads.add(threading.get_ident()) or 0.0)
    drop_ins.cross_val_score(NuSVC(nu=0.2), X, BINARY, scoring=scorer)
    assert threads == {threading.get_ident()}


def test_a_call_with_metadata_routing_runs_unchanged():
    with sklearn.config_context(enable_metadata_routing=True):
        drop_ins.cross_val_score(linear_model.Ridge(), X, Y)
    assert drop_ins.last_route() == drop_ins.Route("scikit-learn", "metadata routing is on")

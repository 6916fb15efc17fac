"""scikit-learn's trees and tree ensembles in the drop-ins, against scikit-learn itself."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, model_selection, tree
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import hinge_loss, make_scorer
from threadpoolctl import threadpool_limits

from foldwise import model_selection as drop_ins

TRAINING_ROWS = 200
SEED_COUNT = 30
# In standard errors of the difference between two means over the seeds.
MAX_NOISE = 4


def make_table():
    """A count, two unbalanced classes and three unbalanced classes, from 3 of 8 features."""
    random = np.random.default_rng(0)
    features = random.normal(size=(800, 8))
    signal = features[:, 0] + np.sin(2 * features[:, 1]) + 0.5 * features[:, 2]
    noisy = signal + 0.5 * random.normal(size=len(signal))
    targets = {0: np.exp(0.7 * noisy), 2: (noisy > 1).astype(int), 3: np.digitize(noisy, [0.5, 1.5])}
    return features, targets, 0.2 + random.random(len(signal))


FEATURES, TARGETS, WEIGHTS = make_table()
SPLIT = [(np.arange(TRAINING_ROWS), np.arange(TRAINING_ROWS, len(FEATURES)))]


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def search_grid(module, estimator, grid, class_count, features=FEATURES, scoring=None, **fit_params):
    scoring = scoring or ("neg_brier_score" if is_classifier(estimator) else "neg_mean_squared_error")
    search = module.GridSearchCV(estimator, grid, scoring=scoring, cv=SPLIT, refit=False, error_score="raise")
    return search.fit(features, TARGETS[class_count], **fit_params)


def score_on_engine(*arguments, **options):
    search = search_grid(drop_ins, *arguments, **options)
    assert search.route_.library_candidate_count == 0, search.route_.reason
    assert search.route_.is_randomized
    return search.cv_results_["mean_test_score"]


def score_in_scikit_learn(*arguments, **options):
    return search_grid(model_selection, *arguments, **options).cv_results_["mean_test_score"]


# A base estimator, its class count, and changes that each move the mean score far beyond seed noise.
FAMILIES = {
    "tree": (
        tree.DecisionTreeClassifier(max_depth=3),
        3,
        [{"max_features": 1}, {"min_samples_split": 0.9}],
    ),
    "stump": (tree.DecisionTreeClassifier(max_depth=1), 3, [{"splitter": "random"}]),
    "extra_tree": (tree.ExtraTreeRegressor(max_depth=3), 0, [{"max_features": "log2"}]),
    "forest_classifier": (
        ensemble.RandomForestClassifier(3),
        2,
        [
            {"n_estimators": 1},
            {"max_features": 1},
            {"min_samples_leaf": 0.04},
            {"max_samples": 12},
        ],
    ),
    "shallow_forest_classifier": (
        ensemble.RandomForestClassifier(3, max_depth=2, max_features=None),
        3,
        [
            {"class_weight": "balanced"},
            {"class_weight": "balanced_subsample"},
            {"class_weight": {2: 8}},
            {"bootstrap": False},
            {"criterion": "entropy", "min_impurity_decrease": 0.3},
        ],
    ),
    "forest_regressor": (
        ensemble.RandomForestRegressor(3),
        0,
        [
            {"max_depth": 1},
            {"min_samples_split": 100},
            {"max_leaf_nodes": 2},
            {"ccp_alpha": 0.5},
            {"min_weight_fraction_leaf": 0.4},
        ],
    ),
    "extra_trees_classifier": (
        ensemble.ExtraTreesClassifier(3, min_samples_leaf=5),
        3,
        [{"max_features": 0.9}, {"class_weight": "balanced"}, {"min_samples_leaf": 30}],
    ),
    "extra_trees_regressor": (
        ensemble.ExtraTreesRegressor(3),
        0,
        [{"max_depth": 2}, {"bootstrap": True, "max_samples": 0.1}],
    ),
    "gradient_boosting_classifier": (
        ensemble.GradientBoostingClassifier(n_estimators=4, learning_rate=0.4, subsample=0.7),
        2,
        [{"subsample": 0.1}, {"max_features": 1}, {"learning_rate": 0.1}, {"max_depth": 10}],
    ),
    "gradient_boosting_regressor": (
        ensemble.GradientBoostingRegressor(n_estimators=3, learning_rate=0.4, subsample=0.7),
        0,
        [{"loss": "absolute_error"}, {"loss": "quantile", "alpha": 0.2}, {"loss": "huber", "alpha": 0.3}],
    ),
    "adaboost_classifier": (
        ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=2, max_features=2), n_estimators=4),
        3,
        [{"estimator__max_depth": 8}, {"estimator__max_features": None}],
    ),
    "adaboost_regressor": (
        ensemble.AdaBoostRegressor(n_estimators=5),
        0,
        [
            {"n_estimators": 1},
            {"learning_rate": 8},
            {"learning_rate": 8, "loss": "square"},
            {"estimator": tree.DecisionTreeRegressor(min_samples_leaf=60)},
        ],
    ),
}
SEED_GRID = {"random_state": range(SEED_COUNT)}


def count_standard_errors(first, second):
    standard_error = np.sqrt((first.var(ddof=1) + second.var(ddof=1)) / SEED_COUNT)
    return abs(first.mean() - second.mean()) / max(standard_error, 1e-9)


@cache
def score_base_estimator(family):
    estimator, class_count, _ = FAMILIES[family]
    return score_on_engine(estimator, SEED_GRID, class_count)


@pytest.mark.parametrize(
    ("family", "changes"),
    [(family, changes) for family, (_, _, cases) in FAMILIES.items() for changes in [{}, *cases]],
    ids=str,
)
def test_mean_score_over_seeds_equals_that_of_scikit_learn(family, changes):
    base, class_count, _ = FAMILIES[family]
    estimator = clone(base).set_params(**changes)
    expected = score_in_scikit_learn(estimator, SEED_GRID, class_count)
    actual = score_on_engine(estimator, SEED_GRID, class_count) if changes else score_base_estimator(family)
    assert count_standard_errors(actual, expected) < MAX_NOISE
    if changes:
        # The assertion above would fail if the engine ignored the changes.
        assert count_standard_errors(score_base_estimator(family), expected) > MAX_NOISE


# Random weights and leaves of many rows leave no ties.
LEAF = {"min_samples_leaf": 15}
TREE_LIMITS = [
    {"max_depth": [2, None], "min_samples_split": [2, 50, 0.4]},
    {"min_impurity_decrease": [0.03]},
    {"ccp_alpha": [0.03]},
    {"max_leaf_nodes": [4]},
    {"min_samples_leaf": [0.11]},
    {"min_weight_fraction_leaf": [0.2]},
]
STAGES = {"n_estimators": [1, 6], "learning_rate": [0.3, 1.0]}
DETERMINISTIC_CASES = [
    (tree.DecisionTreeClassifier(**LEAF), 3, TREE_LIMITS),
    (tree.DecisionTreeClassifier(criterion="log_loss", **LEAF), 3, TREE_LIMITS),
    (tree.DecisionTreeClassifier(max_depth=2, **LEAF), 3, {"class_weight": ["balanced", {0: 0.2}]}),
    (tree.DecisionTreeRegressor(**LEAF), 0, TREE_LIMITS),
    (tree.DecisionTreeRegressor(criterion="poisson", **LEAF), 0, TREE_LIMITS),
    (
        ensemble.RandomForestClassifier(2, bootstrap=False, max_features=None, max_depth=2, **LEAF),
        3,
        {"criterion": ["gini", "entropy"], "class_weight": [None, "balanced", "balanced_subsample"]},
    ),
    (
        ensemble.GradientBoostingClassifier(max_depth=2, **LEAF),
        2,
        STAGES | {"loss": ["log_loss", "exponential"]},
    ),
    (ensemble.GradientBoostingClassifier(max_depth=2, **LEAF), 3, STAGES),
    (
        ensemble.GradientBoostingRegressor(max_depth=2, alpha=0.7, **LEAF),
        0,
        STAGES | {"loss": ["squared_error", "huber"]},
    ),
    (ensemble.GradientBoostingRegressor(n_estimators=3, **LEAF), 0, TREE_LIMITS),
    (
        ensemble.GradientBoostingRegressor(max_depth=1, alpha=0.7, **LEAF),
        0,
        STAGES | {"loss": ["absolute_error", "quantile"]},
    ),
    (ensemble.AdaBoostClassifier(), 2, STAGES),
    (
        ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=2, **LEAF)),
        3,
        STAGES | {"estimator__class_weight": [None, "balanced"]},
    ),
]


@pytest.mark.parametrize(("estimator", "class_count", "grid"), DETERMINISTIC_CASES)
def test_scores_equal_those_of_scikit_learn_where_no_splits_tie(estimator, class_count, grid):
    expected = score_in_scikit_learn(estimator, grid, class_count, sample_weight=WEIGHTS)
    assert score_on_engine(estimator, grid, class_count, sample_weight=WEIGHTS) == pytest.approx(
        expected, rel=1e-9
    )


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.GradientBoostingClassifier(max_depth=1),
        ensemble.GradientBoostingClassifier(max_depth=1, loss="exponential"),
        ensemble.AdaBoostClassifier(),
    ],
)
def test_decision_function_equals_that_of_scikit_learn(estimator):
    options = {
        "scoring": make_scorer(hinge_loss, response_method="decision_function"),
        "sample_weight": WEIGHTS,
    }
    expected = score_in_scikit_learn(estimator, {"n_estimators": [5]}, 2, **options)
    assert score_on_engine(estimator, {"n_estimators": [5]}, 2, **options) == pytest.approx(
        expected, rel=1e-9
    )


def test_mostly_zero_features_give_the_mean_score_of_scikit_learn():
    noise = np.random.default_rng(1).normal(size=(len(FEATURES), 40))
    features = np.hstack([FEATURES * (abs(FEATURES) > 1.6), noise * (noise > 2.3)])
    arguments = (
        ensemble.RandomForestClassifier(3, max_features=2, max_depth=6),
        SEED_GRID,
        2,
        features,
    )
    assert count_standard_errors(score_on_engine(*arguments), score_in_scikit_learn(*arguments)) < MAX_NOISE


@pytest.mark.parametrize("kind", [ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor])
def test_missing_values_give_the_mean_score_of_scikit_learn(kind):
    arguments = kind(3, max_depth=4), SEED_GRID, 0, np.where(FEATURES > 0.8, np.nan, FEATURES)
    assert count_standard_errors(score_on_engine(*arguments), score_in_scikit_learn(*arguments)) < MAX_NOISE


def test_features_are_rounded_to_single_precision():
    features = 1 + 1e-9 * FEATURES
    arguments = tree.DecisionTreeRegressor(), {"max_depth": [3]}, 0, features
    assert score_on_engine(*arguments) == pytest.approx(score_in_scikit_learn(*arguments))


@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_histogram_boosting_equals_scikit_learn_when_every_value_has_a_bin(class_count):
    kind = ensemble.HistGradientBoostingClassifier if class_count else ensemble.HistGradientBoostingRegressor
    grid = {"max_iter": [1, 5], "max_depth": [1, 2], "l2_regularization": [0.5, 5.0]}
    features = np.clip(np.round(2 * FEATURES), -3, 3)
    arguments = kind(learning_rate=0.3, min_samples_leaf=25), grid, class_count, features
    assert score_on_engine(*arguments) == pytest.approx(score_in_scikit_learn(*arguments), rel=1e-5)


def test_random_state_fixes_the_scores():
    grid = {"random_state": [1, 2], "n_jobs": [None, 2]}
    scores = score_on_engine(ensemble.ExtraTreesRegressor(3), grid, 0)
    assert scores[0] == scores[2] != scores[1] == scores[3]


@pytest.mark.parametrize(
    ("estimator", "class_count", "features"),
    [
        (tree.DecisionTreeRegressor(criterion="absolute_error", max_depth=2), 0, FEATURES),
        (tree.DecisionTreeRegressor(monotonic_cst=[1] + [0] * 7), 0, FEATURES),
        (ensemble.RandomForestRegressor(2, max_samples=1.5), 0, FEATURES),
        (ensemble.GradientBoostingRegressor(n_estimators=3, n_iter_no_change=1), 0, FEATURES),
        (ensemble.GradientBoostingRegressor(n_estimators=3, init="zero"), 0, FEATURES),
        (ensemble.HistGradientBoostingRegressor(max_iter=3, early_stopping=True), 0, FEATURES),
        (
            ensemble.HistGradientBoostingRegressor(max_iter=3),
            0,
            pd.DataFrame({"level": pd.Categorical(np.round(3 * FEATURES[:, 1]).astype(int) % 7)}),
        ),
        (ensemble.AdaBoostClassifier(LogisticRegression(), n_estimators=2), 2, FEATURES),
    ],
)
def test_settings_that_the_engine_lacks_run_in_scikit_learn(estimator, class_count, features):
    arguments = estimator, {"random_state": [0]}, class_count, features
    search = search_grid(drop_ins, *arguments)
    assert search.route_.engine_candidate_count == 0
    assert search.cv_results_["mean_test_score"] == pytest.approx(
        score_in_scikit_learn(*arguments), rel=1e-12
    )

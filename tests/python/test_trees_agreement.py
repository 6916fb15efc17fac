"""The tree learners against scikit-learn and LightGBM, on the same folds."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from reference import NON_FEATURE_COLUMNS, get_candidates, make_random_table, write_table_arguments
from sklearn import metrics
from sklearn.base import clone
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True)
def one_thread():
    """OpenMP's threads only wait for each other on tables this small."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def run_model(foldwise_json, tmp_path):
    """Each candidate's parameters and split scores: squared error, or for classes the Brier score."""

    def run_spec(table, spec):
        numeric = pd.api.types.is_numeric_dtype(table["y"])
        task = ["--task", "regression", "--metric", "mse"] if numeric else ["--metric", "brier"]
        result = foldwise_json("compare", *write_table_arguments(table, tmp_path), "--model", spec, *task)
        return [
            (
                {name: None if value == "none" else value for name, value in c["params"].items()},
                c["split_scores"],
            )
            for c in get_candidates(result, spec)
        ]

    return run_spec


def compute_raw_split_scores(estimator, table):
    """The same scores for an estimator that takes categories and missing values unencoded."""
    features = table.drop(columns=list(NON_FEATURE_COLUMNS), errors="ignore")
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    target = table["y"].to_numpy()
    weight = table["weight"].to_numpy() if "weight" in table else None
    scores = []
    for fold in sorted(table["fold"].unique()):
        is_held_out = (table["fold"] == fold).to_numpy()
        weights = [None, None] if weight is None else [weight[~is_held_out], weight[is_held_out]]
        model = clone(estimator).fit(features[~is_held_out], target[~is_held_out], sample_weight=weights[0])
        if hasattr(model, "classes_"):
            probabilities = model.predict_proba(features[is_held_out])
            score = metrics.brier_score_loss(
                target[is_held_out], probabilities, sample_weight=weights[1], labels=model.classes_
            )
        else:
            score = metrics.mean_squared_error(
                target[is_held_out], model.predict(features[is_held_out]), sample_weight=weights[1]
            )
        scores.append(score)
    return scores


def make_numeric_table(**shape):
    """Values that scikit-learn's trees, which work in float32, hold exactly."""
    table = make_random_table(level_counts=(), fold_count=3, **shape)
    columns = table.filter(like="x").columns
    table[columns] = np.round(table[columns] * 4096) / 4096
    return table


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_tree_agrees_with_scikit_learn_where_no_splits_tie(run_model, classes, missing):
    # Random weights and leaves of many rows leave no ties.
    table = make_numeric_table(row_count=900, class_count=classes, missing=missing, weights=True)
    estimator = DecisionTreeClassifier if classes else DecisionTreeRegressor
    spec = "tree:max_leaf_nodes=2,7,none:max_depth=3,none:min_samples_leaf=40:ccp_alpha=0,0.01"
    for params, scores in run_model(table, spec):
        assert scores == pytest.approx(compute_raw_split_scores(estimator(**params), table), rel=1e-9), params


@pytest.mark.parametrize("classes", [0, 3])
def test_unpruned_tree_agrees_with_scikit_learn_on_one_column(run_model, classes):
    table = make_numeric_table(row_count=300, numeric_count=1, class_count=classes, missing=0, weights=True)
    estimator = DecisionTreeClassifier if classes else DecisionTreeRegressor
    for params, scores in run_model(table, "tree:max_depth=none:ccp_alpha=0,0.003,0.02"):
        assert scores == pytest.approx(compute_raw_split_scores(estimator(**params), table), rel=1e-9), params


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_boosting_agrees_with_scikit_learn_when_every_value_has_a_bin(run_model, classes):
    table = make_numeric_table(row_count=600, class_count=classes, missing=0)
    columns = table.filter(like="x").columns
    table[columns] = np.ceil(table[columns].rank() / 20)
    estimator = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    spec = (
        "boosting:max_iter=1,15:max_leaf_nodes=5:min_samples_leaf=30:l2_regularization=0,3:learning_rate=0.3"
    )
    for params, scores in run_model(table, spec):
        # scikit-learn keeps gradients in float32.
        assert scores == pytest.approx(compute_raw_split_scores(estimator(**params), table), rel=1e-5), params


def read_real_table(path, target, drop=(), rows=1500, **options):
    table = pd.read_csv(path, **options).drop(columns=list(drop)).rename(columns={target: "y"})
    table = table.dropna(subset="y").sample(frac=1, random_state=0).head(rows)
    table.columns = [name if name == "y" else f"x{i}" for i, name in enumerate(table)]
    return table.assign(fold=np.arange(len(table)) % 3)


REAL_TABLES = {
    "heart.csv": {"target": "AHD", "index_col": 0},
    "hitters.csv": {"target": "Salary", "index_col": 0},
    "housing.csv": {"target": "median_house_value"},
    "adult.csv": {"target": 14, "header": None, "skipinitialspace": True},
    "letter.csv": {"target": "letter"},
}


@pytest.fixture(params=["generated regression", "generated classes", *REAL_TABLES])
def table(request, shared_table):
    if request.param in REAL_TABLES:
        return read_real_table(shared_table(request.param), **REAL_TABLES[request.param])
    return make_random_table(
        row_count=900, class_count=3 if "classes" in request.param else 0, weights=True, fold_count=3
    )


def assert_no_worse(actual, expected):
    """Within the few percent by which another seed or other bins move these losses."""
    assert 0.85 < np.mean(actual) / np.mean(expected) < 1.06


def test_boosting_is_within_noise_of_lightgbm(run_model, table):
    ((_, scores),) = run_model(table, "boosting:max_iter=30:max_leaf_nodes=8")
    estimator = LGBMRegressor if pd.api.types.is_numeric_dtype(table["y"]) else LGBMClassifier
    peer = estimator(n_estimators=30, num_leaves=8, n_jobs=1, verbose=-1)
    assert_no_worse(scores, compute_raw_split_scores(peer, table))


def test_forest_is_within_noise_of_scikit_learn(run_model, table):
    ((_, scores),) = run_model(table, "forest:n_estimators=40")
    estimator = RandomForestRegressor if pd.api.types.is_numeric_dtype(table["y"]) else RandomForestClassifier
    categories = table.drop(columns="y").select_dtypes(exclude="number").columns
    encoded = pd.get_dummies(table, columns=categories, dummy_na=False, dtype=float)
    assert_no_worse(scores, compute_raw_split_scores(estimator(n_estimators=40, random_state=0), encoded))

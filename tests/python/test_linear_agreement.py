"""On given folds, every candidate's score on every split is that of a converged scikit-learn pipeline."""

import numpy as np
import pytest
from reference import (
    compute_split_scores,
    get_candidates,
    make_random_table,
    preprocess_split,
    write_table_arguments,
)
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import PolynomialFeatures

DIRECT_TOLERANCE = 1e-8
ITERATIVE_TOLERANCE = 1e-4
CONVERGED = {"tol": 1e-10, "max_iter": 200_000}

TABLES = {
    "missing values": {"fold_count": 3},
    "weights": {"fold_count": 3, "weights": True, "seed": 1},
    "wide": {"fold_count": 3, "row_count": 45, "numeric_count": 90, "level_counts": (3,), "seed": 2},
}


@pytest.fixture
def score_candidates(foldwise_json, tmp_path):
    """Runs one model spec on the table's own folds, and returns its candidates."""

    def run_spec(table, spec, metric, scale=True):
        options = ["--model", spec, "--metric", metric, "--scale", "standard" if scale else "none"]
        result = foldwise_json("compare", *write_table_arguments(table, tmp_path), *options)
        return get_candidates(result, spec)

    return run_spec


def assert_regression_scores(candidates, table, estimator, tolerance, scale=True):
    assert candidates
    for candidate in candidates:
        expected = compute_split_scores(
            estimator(**candidate["params"]), table, "neg_mean_squared_error", scale
        )
        np.testing.assert_allclose(candidate["split_scores"], expected, rtol=tolerance)


def make_exact_ridge(alpha=0):
    return Ridge(alpha, solver="svd") if alpha else LinearRegression(tol=1e-11)


def list_splits(table):
    return [
        (table[table["fold"] != fold], table[table["fold"] == fold]) for fold in sorted(set(table["fold"]))
    ]


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("shape", TABLES)
def test_least_squares_and_ridge_agree(score_candidates, shape, scale):
    table = make_random_table(**TABLES[shape])
    for spec in ("linear", "ridge:alpha=0.01,1,300"):
        assert_regression_scores(
            score_candidates(table, spec, "mse", scale), table, make_exact_ridge, DIRECT_TOLERANCE, scale
        )


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("row", ["repeated", "empty"])
def test_dependent_rows_of_a_wide_table_may_lie_far_from_zero(score_candidates, row, scale):
    near = make_random_table(
        row_count=30, numeric_count=400, level_counts=(), missing=0, fold_count=3, weights=True
    )
    numeric_columns = near.columns[:400]
    near[numeric_columns] = (near[numeric_columns] / near[numeric_columns].std() * 1024).round() / 1024
    near.loc[1, numeric_columns] = near.loc[0, numeric_columns] if row == "repeated" else np.nan
    far = near.copy()
    far[numeric_columns] += 35_000
    assert_regression_scores(
        score_candidates(far, "linear", "mse", scale), near, make_exact_ridge, DIRECT_TOLERANCE, scale
    )


def test_ridge_agrees_on_many_alphas_and_on_many_levels(score_candidates):
    table = make_random_table(fold_count=2)
    assert_regression_scores(
        score_candidates(table, "ridge:alpha=1e-3..1e3/13", "mse"), table, make_exact_ridge, DIRECT_TOLERANCE
    )
    table = make_random_table(row_count=1500, level_counts=(600, 4), weights=True, fold_count=2)
    assert_regression_scores(
        score_candidates(table, "ridge:alpha=0,2", "mse"), table, make_exact_ridge, DIRECT_TOLERANCE
    )


def test_ridge_agrees_by_lanczos_iteration(foldwise_json, tmp_path):
    table = make_random_table(
        row_count=200, numeric_count=2000, level_counts=(3,), missing=0.01, fold_count=10
    )
    options = ["--model", "ridge:alpha=500", "--metric", "mse", "--no-checks"]
    result = foldwise_json("compare", *write_table_arguments(table, tmp_path), *options)
    ridge = next(model for model in result["models"] if model["name"] == "ridge")
    assert ridge["shortcut"] == "dual form, by Lanczos"
    assert_regression_scores(ridge["candidates"], table, Ridge, DIRECT_TOLERANCE)


def test_leave_one_out_ridge_agrees_with_scaling_learned_in_each_split(foldwise_json, tmp_path):
    table = make_random_table(row_count=30, numeric_count=3, level_counts=(3,))
    path = tmp_path / "table.csv"
    table.drop(columns="fold").to_csv(path, index=False)
    options = ["--folds", "loo", "--model", "ridge:alpha=10", "--metric", "mse", "--no-checks"]
    result = foldwise_json("compare", path, "--target", "y", *options)
    ridge = next(model for model in result["models"] if model["name"] == "ridge")
    expected = compute_split_scores(
        make_exact_ridge(10), table.assign(fold=range(30)), "neg_mean_squared_error"
    )
    assert ridge["candidates"][0]["score"] == pytest.approx(np.mean(expected), rel=DIRECT_TOLERANCE)


@pytest.mark.parametrize("shape", TABLES)
def test_elastic_net_agrees(score_candidates, shape):
    table = make_random_table(**TABLES[shape])
    candidates = score_candidates(table, "elastic_net:alpha=0.02,0.5:l1_ratio=0.2,0.9", "mse")
    assert_regression_scores(
        candidates, table, lambda **params: ElasticNet(**params, **CONVERGED), ITERATIVE_TOLERANCE
    )


@pytest.mark.parametrize("shape", TABLES)
def test_lasso_agrees(score_candidates, shape):
    # The lasso may have many solutions, which differ on a level that training lacked.
    table = make_random_table(**TABLES[shape])
    for name in table.filter(regex="^c"):
        counts = table.groupby(name, dropna=False)["fold"].transform("nunique")
        table.loc[counts < 2, name] = "level 0"
    candidates = score_candidates(table, "lasso:alpha=0.005,0.05,0.5", "mse")
    assert_regression_scores(candidates, table, lambda alpha: Lasso(alpha, **CONVERGED), ITERATIVE_TOLERANCE)


@pytest.mark.parametrize("missing", [0, 0.08])
@pytest.mark.parametrize("rows", [24, 150])
def test_polynomial_agrees(score_candidates, rows, missing):
    table = make_random_table(
        row_count=rows, numeric_count=3, level_counts=(3,), missing=missing, weights=True, fold_count=3
    )
    for candidate in score_candidates(table, "polynomial:degree=1,3:alpha=0,0.5", "mse"):
        expand = PolynomialFeatures(int(candidate["params"]["degree"]), include_bias=False).fit_transform
        expected = []
        for training, held_out in list_splits(table):
            x_training, x_held_out = (
                np.hstack([expand(x[:, :3]), x[:, 3:]]) for x in preprocess_split(training, held_out)
            )
            model = make_exact_ridge(candidate["params"]["alpha"]).fit(
                x_training, training["y"], training["weight"]
            )
            errors = model.predict(x_held_out) - held_out["y"]
            expected.append(np.average(errors**2, weights=held_out["weight"]))
        np.testing.assert_allclose(candidate["split_scores"], expected, rtol=DIRECT_TOLERANCE)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("shape", TABLES)
@pytest.mark.parametrize(
    ("spec", "estimator"),
    [("lda", LinearDiscriminantAnalysis), ("naive_bayes:var_smoothing=1e-9,0.01", GaussianNB)],
)
def test_gaussian_classifiers_agree(score_candidates, spec, estimator, shape, classes):
    # scikit-learn's LDA takes no weights, and GaussianNB's smoothing ignores them: so rows are repeated.
    table = make_random_table(**TABLES[shape], class_count=classes)
    if "weight" in table:
        table["weight"] = np.ceil(table["weight"])
    repeated = table.loc[table.index.repeat(table.get("weight", 1))].drop(columns="weight", errors="ignore")
    repeated["y"] = repeated["y"].str[1:].astype(int)
    for candidate in score_candidates(table, spec, "brier"):
        expected = compute_split_scores(estimator(**candidate["params"]), repeated, "neg_brier_score")
        np.testing.assert_allclose(candidate["split_scores"], expected, rtol=DIRECT_TOLERANCE)

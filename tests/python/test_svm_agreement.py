"""Every candidate's score on every split, against scikit-learn run to convergence."""

import numpy as np
import pytest
from reference import compute_split_scores, make_random_table, write_table_arguments
from sklearn.svm import SVC, SVR

SPECS = {
    "rbf": "svm:C=0.1,3,50:gamma=scale,0.02",
    "poly": "svm:kernel=poly:C=0.3,5:gamma=auto:degree=2,3:coef0=1",
    "linear": "svm:kernel=linear:C=0.003,2",
}

# The table, our metric and scikit-learn's scorer. Without probabilities, classes have no smooth one.
CASES = {
    "regression": ({}, "mse", "neg_mean_squared_error"),
    "weighted regression": ({"weights": True}, "mse", "neg_mean_squared_error"),
    "two weighted classes": ({"class_count": 2, "weights": True}, "roc_auc", "roc_auc"),
    "four classes": ({"class_count": 4}, "accuracy", "accuracy"),
    "wide": ({"row_count": 45, "numeric_count": 220, "missing": 0.02}, "mse", "neg_mean_squared_error"),
}


def assert_agreement(foldwise_json, directory, table, spec, metric, scorer, scale="standard"):
    options = ["--model", spec, "--metric", metric, "--scale", scale]
    candidates = foldwise_json("compare", *write_table_arguments(table, directory), *options)["models"][0][
        "candidates"
    ]
    assert candidates
    for candidate in candidates:
        kind = SVR if metric == "mse" else SVC
        converged = kind(**candidate["params"], tol=1e-8)
        expected = compute_split_scores(converged, table, scorer, scale=scale == "standard")
        np.testing.assert_allclose(candidate["split_scores"], expected, rtol=1e-4, err_msg=str(converged))


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
@pytest.mark.parametrize(("shape", "metric", "scorer"), CASES.values(), ids=CASES)
def test_scores_agree_with_converged_refits(foldwise_json, tmp_path, shape, metric, scorer, spec):
    if "weights" in shape:
        # scikit-learn leaves the weights out of gamma=scale, so that there weight 2 is not the row twice.
        spec = spec.replace("scale", "auto")
    assert_agreement(foldwise_json, tmp_path, make_random_table(fold_count=3, **shape), spec, metric, scorer)


def test_unscaled_columns_agree(foldwise_json, tmp_path):
    spec = "svm:C=1,30:gamma=scale:epsilon=0,0.5"
    assert_agreement(
        foldwise_json,
        tmp_path,
        make_random_table(fold_count=3),
        spec,
        "mse",
        "neg_mean_squared_error",
        "none",
    )


def test_a_bias_that_is_not_unique_agrees(foldwise_json, tmp_path):
    # So flat a kernel leaves every coefficient at an end, and the bias anywhere in a range.
    spec = "svm:C=1e-3..10/9:gamma=1e-6,1e-4:epsilon=0,0.3"
    table = make_random_table(row_count=40, fold_count=5)
    assert_agreement(foldwise_json, tmp_path, table, spec, "mse", "neg_mean_squared_error")


def test_a_table_large_enough_for_the_loosest_tolerance_agrees(foldwise_json, tmp_path):
    table = make_random_table(row_count=4200, fold_count=2)
    assert_agreement(foldwise_json, tmp_path, table, "svm:C=3:gamma=0.1", "mse", "neg_mean_squared_error")


def test_the_default_grid_beats_the_mean_by_far_on_house_prices(foldwise_json, shared_table, tmp_path):
    lines = shared_table("housing.csv").read_text().splitlines()
    (tmp_path / "sample.csv").write_text("\n".join(lines[::25]))
    options = ["--target", "median_house_value", "--model", "svm", "--metric", "r2", "--holdout", "0.3"]
    result = foldwise_json("compare", tmp_path / "sample.csv", *options, "--shuffle", "--no-checks")
    assert result["winner"]["score"] > 0.55

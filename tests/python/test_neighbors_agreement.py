"""Every candidate's score on every split, against scikit-learn's refits. No two distances tie."""

import numpy as np
import pytest
from reference import (
    compute_split_scores,
    get_candidates,
    make_random_table,
    preprocess_split,
    write_table_arguments,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

SPEC = "knn:n_neighbors=1,4,15:weights=uniform,distance"

# The table, our metric and scikit-learn's scorer. An even k ties some votes, which go to the first class.
CASES = {
    "regression": ({}, "mse", "neg_mean_squared_error"),
    "two classes": ({"class_count": 2}, "accuracy", "accuracy"),
    "two classes by probability": ({"class_count": 2}, "brier", "neg_brier_score"),
    "five classes": ({"class_count": 5}, "accuracy", "accuracy"),
    "many levels": ({"row_count": 400, "level_counts": (4, 150)}, "mse", "neg_mean_squared_error"),
    "wide": ({"row_count": 60, "numeric_count": 150}, "mse", "neg_mean_squared_error"),
    "tall and narrow": (
        {"row_count": 6300, "numeric_count": 2, "level_counts": (), "missing": 0},
        "mse",
        "neg_mean_squared_error",
    ),
}


@pytest.mark.parametrize("scale", ["standard", "none"])
@pytest.mark.parametrize(("shape", "metric", "scorer"), CASES.values(), ids=CASES)
def test_scores_equal_those_of_refits(foldwise_json, tmp_path, shape, metric, scorer, scale):
    table = make_random_table(fold_count=3, **shape)
    if "class_count" in shape:
        # scikit-learn's Brier score asks which label is positive unless they are 0 and 1.
        table["y"] = table["y"].str.removeprefix("k").astype(int)
    task = "classification" if "class_count" in shape else "regression"
    options = ["--model", SPEC, "--metric", metric, "--scale", scale, "--task", task]
    result = foldwise_json("compare", *write_table_arguments(table, tmp_path), *options)

    candidates = result["models"][0]["candidates"]
    assert len(candidates) == 6
    kind = KNeighborsClassifier if "class_count" in shape else KNeighborsRegressor
    for candidate in candidates:
        # Its brute-force search takes distances from a matrix product, and loses digits.
        estimator = kind(**candidate["params"], algorithm="ball_tree")
        expected = compute_split_scores(estimator, table, scorer, scale=scale == "standard")
        np.testing.assert_allclose(candidate["split_scores"], expected, rtol=1e-9)


def test_leave_one_out_equals_a_refit_for_each_row(foldwise_json, tmp_path):
    table = make_random_table(row_count=70).drop(columns="fold")
    table.to_csv(tmp_path / "table.csv", index=False)
    options = ["--target", "y", "--folds", "loo", "--model", SPEC, "--metric", "mse", "--no-checks"]
    candidates = get_candidates(foldwise_json("compare", tmp_path / "table.csv", *options), SPEC)

    errors = []
    for row in table.index:
        training = table.drop(index=row)
        x_training, x_held_out = preprocess_split(training, table.loc[[row]])
        models = [
            KNeighborsRegressor(**candidate["params"], algorithm="ball_tree") for candidate in candidates
        ]
        predictions = [model.fit(x_training, training["y"]).predict(x_held_out)[0] for model in models]
        errors.append((np.array(predictions) - table["y"][row]) ** 2)
    np.testing.assert_allclose(
        [candidate["score"] for candidate in candidates], np.mean(errors, axis=0), rtol=1e-9
    )

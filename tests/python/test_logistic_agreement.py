"""Every candidate's log loss on every split, against scikit-learn run to convergence."""

import numpy as np
import pytest
from reference import compute_split_scores, make_random_table, write_table_arguments
from sklearn.linear_model import LogisticRegression

TABLES = {
    "two classes": {"class_count": 2},
    "two weighted classes": {"class_count": 2, "weights": True},
    "four weighted classes": {"class_count": 4, "weights": True},
    "nearly separable": {"class_count": 2, "row_count": 60, "numeric_count": 20},
    "wide": {"class_count": 3, "row_count": 48, "numeric_count": 70, "missing": 0.02},
    "many levels": {"class_count": 2, "row_count": 900, "level_counts": (4, 150)},
    "many levels and classes": {"class_count": 3, "row_count": 700, "level_counts": (4, 100)},
}


@pytest.mark.parametrize("scale", ["standard", "none"])
@pytest.mark.parametrize("shape", TABLES.values(), ids=TABLES)
def test_log_loss_agrees_with_converged_refits(foldwise_json, tmp_path, shape, scale):
    table = make_random_table(fold_count=3, **shape)
    options = ["--model", "logistic:C=1e-3,0.3,100", "--metric", "log_loss", "--scale", scale]
    result = foldwise_json("compare", *write_table_arguments(table, tmp_path), *options)

    candidates = result["models"][0]["candidates"]
    assert len(candidates) == 3
    for candidate in candidates:
        converged = LogisticRegression(C=candidate["params"]["C"], solver="newton-cholesky", tol=1e-12)
        expected = compute_split_scores(converged, table, "neg_log_loss", scale=scale == "standard")
        np.testing.assert_allclose(candidate["split_scores"], expected, rtol=1e-4)


def test_weight_two_equals_the_row_written_twice(foldwise_json, tmp_path):
    table = make_random_table(class_count=3)
    counts = 1 + np.arange(len(table)) % 2

    def compute_scores(rows):
        options = ["--model", "logistic:C=1", "--metric", "log_loss"]
        result = foldwise_json("compare", *write_table_arguments(rows, tmp_path), *options)
        return result["models"][0]["candidates"][0]["split_scores"]

    twice = table.loc[table.index.repeat(counts)]
    np.testing.assert_allclose(compute_scores(table.assign(weight=counts)), compute_scores(twice), rtol=1e-4)

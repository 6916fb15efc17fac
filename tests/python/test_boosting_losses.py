"""Boosting's losses and their metrics against scikit-learn, and a stored model with every kind of part."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference import get_candidates, write_table_arguments
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import foldwise

SERIALIZATION_DIRECTORY = Path(__file__).resolve().parents[1] / "serialization"
TREE_PARAMS = {"max_iter": 8, "max_leaf_nodes": 4, "min_samples_leaf": 40, "learning_rate": 0.3}


def make_positive_table():
    """Every feature value has a bin of its own, so that both libraries search the same thresholds."""
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.integers(0, 10, (900, 3)) / 2, columns=["x0", "x1", "x2"])
    mean = np.exp(0.4 * table["x0"] - 0.3 * table["x1"])
    return table.assign(y=mean * generator.gamma(4, 0.25, len(table)), fold=np.arange(len(table)) % 3)


def compute_split_scores(estimator, table, compute_metric):
    features, scores = table.filter(like="x"), []
    for fold in range(3):
        is_held_out = table["fold"] == fold
        with threadpool_limits(1):
            estimator.fit(features[~is_held_out], table["y"][~is_held_out])
            predict = getattr(estimator, "predict_proba", estimator.predict)
            scores.append(compute_metric(table["y"][is_held_out], predict(features[is_held_out])))
    return scores


@pytest.mark.parametrize(
    ("params", "metric", "compute_metric", "tolerance"),
    [
        ({"loss": "poisson"}, "poisson_deviance", metrics.mean_poisson_deviance, 1e-5),
        ({"loss": "gamma"}, "pinball_0.975", partial(metrics.mean_pinball_loss, alpha=0.975), 1e-5),
        # These gradients take two values, so splits tie.
        ({"loss": "absolute_error"}, "pinball", metrics.mean_pinball_loss, 0.02),
        (
            {"loss": "quantile", "quantile": 0.8},
            "pinball_0.80",
            partial(metrics.mean_pinball_loss, alpha=0.8),
            0.02,
        ),
        ({"class_weight": "balanced"}, "log_loss", metrics.log_loss, 1e-5),
    ],
)
def test_a_loss_and_its_metric_agree_with_scikit_learn(
    foldwise_json, tmp_path, params, metric, compute_metric, tolerance
):
    table, estimator_type, params = make_positive_table(), HistGradientBoostingRegressor, TREE_PARAMS | params
    if "class_weight" in params:
        table["y"] = np.select([table["y"] < 0.6, table["y"] < 3], ["a", "b"], "c")
        estimator_type = HistGradientBoostingClassifier
    spec = ":".join(["boosting", *(f"{name}={value}" for name, value in params.items())])
    result = foldwise_json(
        "compare", *write_table_arguments(table, tmp_path), "--model", spec, "--metric", metric
    )
    (candidate,) = get_candidates(result, spec)
    expected = compute_split_scores(estimator_type(**params), table, compute_metric)
    assert candidate["split_scores"] == pytest.approx(expected, rel=tolerance)


def test_python_accepts_the_pinball_loss_of_any_valid_quantile():
    table = make_positive_table().drop(columns="fold")
    options = {"target": "y", "models": ["boosting:max_iter=5:loss=quantile:quantile=0.9"], "quiet": True}
    winner = foldwise.compare(table, metric="pinball_0.9", **options).winner
    assert winner.interval[0] < winner.score < winner.interval[1]
    with pytest.raises(foldwise.InputError, match="needs a quantile from"):
        foldwise.compare(table, metric="pinball_90", **options)


def test_a_stored_model_with_symmetric_trees_and_target_encoding_still_predicts_what_it_did():
    directory = SERIALIZATION_DIRECTORY / "format_2"
    rows = pd.read_csv(SERIALIZATION_DIRECTORY / "format_1/rows.csv")
    predicted = foldwise.load(directory / "boosting.model").predict(rows)
    expected = pd.read_csv(directory / "boosting_predictions.csv").iloc[:, -1]
    np.testing.assert_allclose(predicted, expected, rtol=1e-9)

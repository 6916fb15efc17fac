"""A converged refit of one candidate, with imputing, scaling and encoding learned inside the split."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.preprocessing import TargetEncoder

from benchmarks.speed.tables import Indices
from benchmarks.speed.workloads import DIRECT_TOLERANCE, ITERATIVE_TOLERANCE, RANDOMIZED_TOLERANCE
from benchmarks.wide.cases import Case
from benchmarks.wide.data import Dataset, read_splits
from benchmarks.wide.estimators import get_case_scorer, make_estimator, translate_params
from benchmarks.wide.shapes import RealShape

COORDINATE_DESCENT = {"tol": 1e-9, "max_iter": 100_000}
CONVERGED: dict[str, dict[str, Any]] = {
    "linear": {"tol": 1e-12},
    "ridge": {"tol": 1e-12},
    "lasso": COORDINATE_DESCENT,
    "elastic_net": COORDINATE_DESCENT,
    "logistic": {"solver": "newton-cg", "tol": 1e-10, "max_iter": 1000},
    "svm": {"tol": 1e-7},
    "tree": {"random_state": 0},
    "forest": {"random_state": 0, "n_jobs": -1},
}
TREES = ("tree", "forest", "boosting")
# On fewer held-out rows, chance alone moves a randomised model's score by more than its tolerance.
MIN_ROWS_FOR_RANDOMIZED = 1000


def is_randomized(case: Case) -> bool:
    """Whether the score depends on a library's sampling, binning or tie-breaking."""
    return case.learner in TREES or (case.learner == "knn" and isinstance(case.shape, RealShape))


def get_tolerance(case: Case, data: Dataset) -> float:
    if is_randomized(case):
        return RANDOMIZED_TOLERANCE
    # scikit-learn solves sparse least squares by iteration.
    return (
        ITERATIVE_TOLERANCE
        if case.learner in ("lasso", "elastic_net", "logistic", "svm") or data.codes.size
        else DIRECT_TOLERANCE
    )


def score_refit(
    case: Case, data: Dataset, candidate: dict[str, Any], training: Indices, held_out: Indices
) -> float:
    estimator = make_estimator(case).set_params(
        **translate_params(case, candidate), **CONVERGED.get(case.learner, {})
    )
    x = data.get_tree_features() if case.learner in TREES else data.encode_features(case.scaled, training)
    if case.learner in ("tree", "forest") and data.codes.size:
        # scikit-learn splits a category as a number. Ordering levels by target mean gives our splits.
        by_mean = TargetEncoder(smooth=0, target_type="continuous").fit(
            data.codes[training], data.y[training]
        )
        x = np.hstack([data.numeric_features, by_mean.transform(data.codes)])
    options: dict[str, Any] = data.get_weight_params(training)
    if case.learner == "boosting":
        options["categorical_feature"] = list(range(data.numeric_features.shape[1], x.shape[1]))
    estimator.fit(x[training], data.y[training], **options)
    return abs(
        float(
            get_case_scorer(case)(
                estimator, x[held_out], data.y[held_out], **data.get_weight_params(held_out)
            )
        )
    )


def compute_reference(
    case: Case, table: Path, folds: Path, candidate: dict[str, Any]
) -> tuple[float, float] | None:
    """The first split's score, or under leave-one-out the whole score; and its tolerance."""
    data = Dataset.read(table)
    splits, _ = read_splits(folds, None if case.folds == "loo" else 1)
    if is_randomized(case) and len(splits[0][1]) < MIN_ROWS_FOR_RANDOMIZED:
        return None
    scores = np.array([score_refit(case, data, candidate, *split) for split in splits])
    pooled = np.sqrt(np.mean(scores**2)) if case.primary_metric == "rmse" else scores.mean()
    return float(pooled), get_tolerance(case, data)

"""A small sample of the first split's training rows, from which a solver's convergence is estimated."""

from dataclasses import dataclass

import numpy as np

from foldwise import _engine
from foldwise._types import Array, Floats, Params
from foldwise.model_selection._problem import EMPTY, SplitBatch
from foldwise.model_selection._route import require_or_fall_back

MAX_SAMPLED_ROWS = 1000
MAX_SAMPLED_COLUMNS = 64
# An eigenvalue below this fraction of the largest belongs to a null direction, which changes no prediction.
NULL_EIGENVALUE = 1e-13


@dataclass(frozen=True)
class TrainingSample:
    """Some rows and columns of the first split's training set, as the final step gets them."""

    X: Floats
    y: Floats
    # Scaled to the total weight of the whole training set.
    weights: Floats
    # Of the whole training set.
    row_count: int
    column_count: int
    class_count: int

    @property
    def is_wide(self) -> bool:
        return 2 * self.column_count > self.row_count

    def predict_optima(self, model: str, candidates: list[Params]) -> Floats:
        """Candidates by rows by outputs: the engine's predictions for the rows, after a fit on them."""
        # A split must hold out a row.
        indices = np.arange(len(self.y) + 1, dtype=np.uint32)
        rows = indices % len(self.y)
        X, codes = np.ascontiguousarray(self.X[rows]), np.empty((len(rows), 0), np.int32)
        data = _engine.Dataset(X, codes, [], EMPTY, self.y[rows], self.class_count, self.weights[rows])
        plan = _engine.SplitPlan.from_splits([(indices[:-1], indices[-1:])], len(rows))
        return _predict_split(data, plan, False, model, candidates)[1][:, :-1]


def _make_evenly_spaced_indices(count: int, max_count: int) -> Array:
    selected_count = min(count, max_count)
    return np.arange(selected_count) * (count - 1) // max(1, selected_count - 1)


def standardize_columns(X: Floats) -> Floats:
    centered = X - X.mean(axis=0)
    deviations = np.sqrt(np.einsum("ij,ij->j", centered, centered) / len(X))
    return np.asarray(centered / np.where(deviations > 0, deviations, 1))


def draw_sample(batch: SplitBatch) -> TrainingSample:
    data, training = batch.data, batch.plan.get_training_rows(0)
    rows = training[_make_evenly_spaced_indices(len(training), MAX_SAMPLED_ROWS)]
    X = data.numeric_features[rows]
    if (is_missing := np.isnan(X)).any():
        X = np.where(is_missing, np.nansum(X, axis=0) / np.maximum(1, (~is_missing).sum(axis=0)), X)
    if X.shape[1] > MAX_SAMPLED_COLUMNS:
        # They include the columns of the smallest and of the largest scale.
        order = np.argsort(np.einsum("ij,ij->j", X, X))
        X = X[:, order[_make_evenly_spaced_indices(len(order), MAX_SAMPLED_COLUMNS)]]
    if data.weights.size:
        weights = data.weights[rows] * (data.weights[training].sum() / data.weights[rows].sum())
    else:
        weights = np.full(len(rows), len(training) / len(rows))
    return TrainingSample(
        standardize_columns(X) if batch.is_scaled else X,
        data.target[rows],
        weights,
        len(training),
        data.numeric_features.shape[1],
        len(data.schema.classes),
    )


def compute_eigenvalue_range(X: Floats) -> tuple[float, float]:
    """Of the covariance matrix, apart from its null directions."""
    centered = X - X.mean(axis=0)
    values = np.linalg.eigvalsh(centered.T @ centered / len(X))
    return values[values >= NULL_EIGENVALUE * values[-1]].min(initial=values[-1]), values[-1]


def _predict_split(
    data: _engine.Dataset, plan: _engine.SplitPlan, is_scaled: bool, model: str, candidates: list[Params]
) -> tuple[Array, Floats]:
    run = _engine.Run()
    run.set("scale", "standard" if is_scaled else "none")
    run.set("threads", "1")
    blocks, failures = _engine.Sweep(run, model, "", data, plan, candidates).predict([0], MAX_SAMPLED_ROWS)
    rows = np.unique(np.concatenate([block[3] for block in blocks])) if blocks else np.empty(0, np.intp)
    require_or_fall_back(rows.size, f"a candidate failed: {failures and failures[0][1]}")
    class_count = len(data.schema.classes)
    values = np.full((len(candidates), len(rows), class_count if class_count > 2 else 1), np.nan)
    for _, _, indices, block_rows, block_values in blocks:
        values[np.array(indices)[:, None], np.searchsorted(rows, block_rows)] = block_values.reshape(
            len(indices), len(block_rows), -1
        )
    return rows, values


def predict_first_split(batch: SplitBatch, model: str, candidates: list[Params]) -> tuple[Array, Floats]:
    """The held-out rows and some training rows, and the engine's candidates by rows by outputs.

    The outputs of a candidate that fails are NaN.
    """
    return _predict_split(batch.data, batch.plan, batch.is_scaled, model, candidates)

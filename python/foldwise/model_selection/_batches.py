"""A family's features as the engine's datasets: one for all splits, or one for each."""

from typing import Any

import numpy as np
from scipy import sparse

from foldwise import _engine
from foldwise._sklearn.step_tree import Stage
from foldwise._sparse import to_canonical_rows
from foldwise._types import Array, Floats
from foldwise.model_selection._families import Family
from foldwise.model_selection._mapping import EstimatorMapping
from foldwise.model_selection._preprocessing import (
    MAX_DENSE_ELEMENTS,
    Transform,
    is_plain_imputer,
    is_plain_scaler,
)
from foldwise.model_selection._problem import Problem, SplitBatch, to_matrix
from foldwise.model_selection._route import FallbackRequired, require_or_fall_back

NOT_FINITE = "X has values that are not finite"
# A larger and sparser matrix gets no dense copy where the engine can do without one.
MAX_SMALL_ELEMENTS, MIN_DENSE_FRACTION = 2_000_000, 0.02


def _to_engine_values(matrix: Array, mapping: EstimatorMapping) -> Floats:
    if mapping.rounds_to_float32:
        with np.errstate(over="ignore"):
            matrix = matrix.astype(np.float32, copy=False)
    return np.require(matrix, np.float64, ("C", "A"))


def _to_engine_rows(matrix: Any, mapping: EstimatorMapping) -> Any:
    """As a sparse matrix, whether or not it is one."""
    rows = to_canonical_rows(matrix)
    rows = sparse.csr_array((_to_engine_values(rows.data, mapping), rows.indices, rows.indptr), rows.shape)
    require_or_fall_back(np.isfinite(rows.data).all(), NOT_FINITE)
    return rows


def _should_stay_sparse(family: Family, shape: tuple[int, ...], nonzero_count: int) -> bool:
    """For a sparse training set. Raises FallbackRequired if neither it nor a dense copy suits the engine."""
    require_or_fall_back(
        family.final.__sklearn_tags__().input_tags.sparse, "the final step rejects sparse rows"
    )
    row_count, column_count = map(int, shape)
    element_count = row_count * column_count
    is_dense_faster = element_count <= MAX_DENSE_ELEMENTS and family.mapping.is_dense_faster(
        row_count, column_count, nonzero_count, len(family.settings)
    )
    if family.sparse_mapping is None:
        require_or_fall_back(is_dense_faster, "the rows are large and sparse")
        return False
    is_wasteful = element_count > max(MAX_SMALL_ELEMENTS, nonzero_count / MIN_DENSE_FRACTION)
    return family.mapping.requires_sparse or is_wasteful or not is_dense_faster


def _make_whole_sparse_batch(problem: Problem, family: Family) -> SplitBatch:
    """For a final step without transformers, whose X is sparse or must become so."""
    is_sparse = sparse.issparse(problem.X)
    X = problem.X if is_sparse else to_matrix(problem.X)
    if X is None or X.ndim != 2:
        raise FallbackRequired("X is not a matrix of numbers")
    rows = _to_engine_rows(X, family.mapping)
    stays_sparse = _should_stay_sparse(family, rows.shape, rows.nnz)
    data = problem.make_dataset(rows if stays_sparse else rows.toarray(), slice(None))
    splits = range(len(problem.splits))
    return SplitBatch(
        data,
        problem.plan,
        False,
        splits,
        None,
        X.dtype,
        is_sparse,
        sparse_rows=rows if stays_sparse else None,
    )


def make_whole_batch(problem: Problem, family: Family, run: _engine.Run) -> SplitBatch | None:
    """All splits together. None if the family's transformers must be fitted for each split."""
    steps, mapping = list(family.transformers), family.mapping
    if sparse.issparse(problem.X) or mapping.requires_sparse:
        return None if steps else _make_whole_sparse_batch(problem, family)
    imputer = steps.pop(0) if steps and is_plain_imputer(steps[0]) else None
    is_scaled = bool(steps) and is_plain_scaler(steps[0])
    # The engine's scaler would count the weights.
    if steps[is_scaled:] or (is_scaled and (problem.weights.size or not mapping.uses_encoder)):
        return None
    matrix = to_matrix(problem.X)
    if matrix is None:
        require_or_fall_back(family.transformers, "X is not a matrix of numbers")
        return None
    data = problem.make_dataset(_to_engine_values(matrix, mapping), slice(None))
    has_missing, has_infinite = data.detect_non_finite(run)
    require_or_fall_back(
        not has_infinite and (imputer or mapping.accepts_missing or not has_missing), NOT_FINITE
    )
    imputes = has_missing and imputer is not None
    if imputes and (
        problem.weights.size or not (mapping.uses_encoder and is_plain_imputer(imputer, ("mean",)))
    ):
        return None
    if (
        (imputes or is_scaled)
        and mapping.is_sensitive_to_constants
        and data.has_constant_column(problem.plan)
    ):
        return None
    splits = range(len(problem.splits))
    return SplitBatch(data, problem.plan, is_scaled, splits, None, matrix.dtype, has_missing=has_missing)


def _make_split_batch(
    problem: Problem, family: Family, split: int, matrix: Any, is_sparse: bool
) -> SplitBatch:
    """`matrix` has the training rows, and then the held-out rows. The engine's copy is sparse if it is."""
    training, held_out = problem.splits[split]
    rows = np.concatenate([training, held_out])
    require_or_fall_back(
        matrix.shape[0] == len(rows) and all(matrix.shape), "the preprocessing changes the number of rows"
    )
    stays_sparse = sparse.issparse(matrix) or family.mapping.requires_sparse
    values = (_to_engine_rows if stays_sparse else _to_engine_values)(matrix, family.mapping)
    has_missing = not stays_sparse and not np.isfinite(values).all()
    if has_missing:
        require_or_fall_back(
            family.mapping.accepts_missing and not is_sparse and not np.isinf(values).any(), NOT_FINITE
        )
    order = np.arange(len(rows), dtype=np.uint32)
    plan = _engine.SplitPlan.from_splits([(order[: len(training)], order[len(training) :])], len(rows))
    data, splits = problem.make_dataset(values, rows), range(split, split + 1)
    sparse_rows = values if stays_sparse else None
    return SplitBatch(data, plan, False, splits, rows, matrix.dtype, is_sparse, has_missing, sparse_rows)


def transform_split(problem: Problem, family: Family, split: int, transform: Transform) -> SplitBatch:
    training, held_out = problem.splits[split]
    values, is_sparse = transform(np.concatenate([training, held_out]), len(training))
    if is_sparse:
        count = (
            values.indptr[len(training)]
            if sparse.issparse(values)
            else np.count_nonzero(values[: len(training)])
        )
        stays_sparse = _should_stay_sparse(family, (len(training), values.shape[1]), int(count))
        values = sparse.csr_array(values) if stays_sparse else _densify(values)
    return _make_split_batch(problem, family, split, values, is_sparse)


def _densify(features: Any) -> Array:
    matrix = to_matrix(features.toarray() if sparse.issparse(features) else features)
    if matrix is None:
        raise FallbackRequired("the preprocessing does not give a matrix of numbers")
    return matrix


def _are_rows_close(training: Any, other: Any) -> bool:
    """Both are dense, or both sparse."""
    if sparse.issparse(training):
        training, other = training.astype(np.float64), other.astype(np.float64)
        return bool(abs(training - other).max() <= 1e-9 * abs(training).max())
    tolerance = 1e-9 * np.nanmax(np.abs(training.astype(np.float64)), initial=0)
    return np.allclose(training, other, rtol=0, atol=tolerance, equal_nan=True)


def convert_stage(problem: Problem, family: Family, split: int, stage: Stage) -> SplitBatch:
    """From the output of scikit-learn's transformers."""
    is_sparse = sparse.issparse(stage.training)
    stays_sparse = is_sparse and _should_stay_sparse(family, stage.training.shape, int(stage.training.nnz))
    convert = sparse.csr_array if stays_sparse else _densify
    training, held_out, *transformed = map(convert, (stage.training, *stage.scored))
    # A cross-fitted encoder is scored on other values than it was fitted on.
    require_or_fall_back(
        all(_are_rows_close(training, other) for other in transformed),
        "a step's fit_transform and transform differ on the training rows",
    )
    matrix = (
        sparse.vstack([training, held_out], "csr") if stays_sparse else np.concatenate([training, held_out])
    )
    return _make_split_batch(problem, family, split, matrix, is_sparse)

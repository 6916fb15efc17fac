"""A call's target and splits, checked for everything on which the engine and scikit-learn could differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import type_of_target

from foldwise import _engine
from foldwise._sklearn.splitters import to_row_indices
from foldwise._sparse import SPARSE_COLUMN_NAME, add_sparse_matrix
from foldwise._types import Array, Floats
from foldwise.model_selection._route import require_or_fall_back
from foldwise.model_selection._splits import LeaveOneOutSplits, Split, to_array

EMPTY: Floats = np.empty(0)


def make_dataset(features: Any, target: Floats, class_count: int, weights: Floats) -> _engine.Dataset:
    """`features` are a matrix of doubles, dense or sparse."""
    if sparse.issparse(features):
        table = _engine.Table(SPARSE_COLUMN_NAME)
        add_sparse_matrix(table, SPARSE_COLUMN_NAME, features)
        return make_dataset(np.empty((len(target), 0)), target, class_count, weights).add_sparse_feature(
            table
        )
    codes = np.empty((len(features), 0), np.int32)
    return _engine.Dataset(features, codes, [], EMPTY, target, class_count, weights)


@dataclass(frozen=True)
class SplitBatch:
    """Some of the splits, as one dataset and plan of the engine."""

    data: _engine.Dataset
    plan: _engine.SplitPlan
    is_scaled: bool
    # Into the problem's splits.
    splits: range
    # Which of the problem's rows each row of `data` is. None if they are the same.
    rows: Array | None
    # What the final step would be given.
    dtype: np.dtype[Any]
    is_sparse: bool = False
    has_missing: bool = False
    # The features, if the engine has them as a sparse matrix. `data` then has no numeric ones.
    sparse_rows: Any = None

    @property
    def features(self) -> Any:
        return self.data.numeric_features if self.sparse_rows is None else self.sparse_rows

    def to_problem_rows(self, batch_rows: Array) -> Array:
        return batch_rows if self.rows is None else self.rows[batch_rows]

    def divide_by_split(self) -> Iterator["SplitBatch"]:
        row_count = len(self.data.numeric_features)
        for index in range(len(self.splits)):
            split = self.plan.get_training_rows(index), self.plan.get_held_out_rows(index)
            plan = _engine.SplitPlan.from_splits([split], row_count)
            yield replace(self, plan=plan, splits=self.splits[index : index + 1])

    def apply_class_weights(self, class_weights: Sequence[float] | Literal["balanced"]) -> "SplitBatch":
        """ "balanced" needs a batch of one split."""
        target, weights = self.data.target, self.data.weights
        codes, class_count = target.astype(np.intp), len(self.data.schema.classes)
        weights = weights if weights.size else np.ones(len(target))
        if isinstance(class_weights, str):
            training = self.plan.get_training_rows(0)
            totals = np.bincount(codes[training], weights[training], class_count)
            factors = totals.sum() / (class_count * totals)
        else:
            factors = np.array(class_weights)
        data = make_dataset(self.features, target, class_count, weights * factors[codes])
        return replace(self, data=data)


def to_matrix(X: Any) -> Array | None:
    """None unless scikit-learn would take X as a plain matrix of numbers."""
    if sparse.issparse(X) or isinstance(X, np.matrix | np.ma.MaskedArray):
        return None
    labels = getattr(X, "columns", ())
    if (
        len({isinstance(label, str) for label in (labels.tolist() if hasattr(labels, "tolist") else labels)})
        > 1
    ):
        return None
    # HistGradientBoosting treats such a column as categorical, even if its levels are numbers.
    if hasattr(X, "iloc") and X.ndim == 2 and any(dtype.name == "category" for dtype in X.dtypes):
        return None
    try:
        matrix = to_array(X)
    except ValueError:
        return None
    if matrix.dtype == object and hasattr(X, "iloc") and matrix.ndim == 2:
        # A frame that mixes Boolean and numeric columns.
        dtypes = set(X.dtypes)
        if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes):
            matrix = X.to_numpy(np.result_type(*dtypes))
    return matrix if matrix.ndim == 2 and matrix.size > 0 and matrix.dtype.kind in "fiub" else None


class Problem:
    """It has only the splits that the engine can run: those whose training rows have every class."""

    def __init__(self, X: Any, y: Any, splits: Sequence[Split], weights: Any, classifies: bool) -> None:
        require_or_fall_back(y is not None and not sparse.issparse(y), "y is not one column")
        values = to_array(y)
        self.X, self.y, self.row_count = X, y, len(values)
        self.is_column_target = values.shape[1:] == (1,)
        require_or_fall_back(values.ndim == 1 or self.is_column_target, "y is not one column")
        self.target_dtype = values.dtype
        self.weights = EMPTY if weights is None else np.asarray(weights, dtype=np.float64)
        is_positive = self.weights.shape == (self.row_count,) and np.all(
            (self.weights > 0) & np.isfinite(self.weights)
        )
        require_or_fall_back(
            weights is None or is_positive, "sample_weight is not a positive number for each row"
        )
        self.classes: Array
        self.classes, self.target = (
            _read_classes(values.ravel()) if classifies else _read_numbers(values.ravel())
        )

        self.is_leave_one_out = isinstance(splits, LeaveOneOutSplits)
        self.splits = splits
        # The index of each among the call's splits.
        self.split_indices: Array = np.arange(len(splits))
        if self.is_leave_one_out:
            require_or_fall_back(self._has_every_class(slice(None), 2), "a training set lacks a class")
            self.plan = _engine.SplitPlan.make_leave_one_out(self.row_count)
            return
        listed = [
            (to_row_indices(training, self.row_count), to_row_indices(held_out, self.row_count))
            for training, held_out in splits
        ]
        self.split_indices = np.flatnonzero([self._has_every_class(training) for training, _ in listed])
        require_or_fall_back(self.split_indices.size, "a training set lacks a class")
        self.splits = [listed[index] for index in self.split_indices]
        self.plan = _engine.SplitPlan.from_splits(self.splits, self.row_count)

    def _has_every_class(self, rows: Array | slice, min_count: int = 1) -> bool:
        if not self.classes.size:
            return True
        return bool(
            np.bincount(self.target[rows].astype(np.intp), minlength=len(self.classes)).min() >= min_count
        )

    @cached_property
    def holds_out_every_class(self) -> bool:
        return all(self._has_every_class(rows) for _, rows in self.splits)

    def count_training_rows(self, splits: range) -> list[int]:
        if self.is_leave_one_out:
            return [self.row_count - 1]
        return [len(self.splits[split][0]) for split in splits]

    def make_dataset(self, features: Any, rows: Array | slice) -> _engine.Dataset:
        weights = self.weights[rows] if self.weights.size else EMPTY
        return make_dataset(features, self.target[rows], len(self.classes), weights)


def _read_numbers(values: Array) -> tuple[Array, Floats]:
    require_or_fall_back(
        values.dtype.kind in "fiub" and np.isfinite(values).all(), "y is not all finite numbers"
    )
    return EMPTY, np.ascontiguousarray(values, dtype=np.float64)


def _read_classes(values: Array) -> tuple[Array, Floats]:
    require_or_fall_back(
        values.dtype.kind in "iub" or type_of_target(values) in ("binary", "multiclass"),
        "y does not hold classes",
    )
    classes, codes = np.unique(values, return_inverse=True)
    require_or_fall_back(1 < len(classes) < len(values) - 1, "y has too few classes, or too many")
    return classes, codes.astype(np.float64)

"""Checks the X and y of foldwise's own estimators by scikit-learn's conventions."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d

from foldwise._engine import InputError
from foldwise._indexes import is_pandas
from foldwise._sparse import is_sparse
from foldwise._tables import format_value
from foldwise._types import Array

# A narrower sparse matrix, such as a one-hot encoder's, is made dense: every model and check then reads it.
MAX_DENSIFIED_COLUMNS = 100


def is_frame(X: Any) -> bool:
    return is_pandas(X, "DataFrame") or (hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns"))


def get_column_names(X: Any) -> list[str]:
    """The names by which options can refer to the columns of `X`, and to the levels of its index."""
    if is_pandas(X, "DataFrame"):
        return [str(label) for label in [*X.columns, *X.index.names]]
    if is_frame(X):
        return list(getattr(X, "column_names", X.columns))
    return [f"x{index}" for index in range(X.shape[1])]


def validate_features(X: Any, estimator: Any, keeps_sparse: bool, min_row_count: int = 1) -> Any:
    """A data frame unchanged, and anything else as a matrix. Values keep their types, and may be missing."""
    if is_frame(X) or (np.ma.isMaskedArray(X) and X.ndim == 2):
        return X
    if _is_text_vector(X):
        return X.to_frame() if is_pandas(X, "Series") else np.array(X, dtype=object).reshape(-1, 1)
    X = check_array(
        X,
        accept_sparse="csr",
        dtype=None,
        ensure_all_finite=False,
        ensure_min_samples=min_row_count,
        estimator=estimator,
        input_name="X",
    )
    if is_sparse(X):
        return X if keeps_sparse or X.shape[1] > MAX_DENSIFIED_COLUMNS else X.toarray()
    for kind in set(map(type, X.flat)) if X.dtype == object else ():
        if issubclass(kind, Collection) and not issubclass(kind, str | bytes):
            raise TypeError(
                f"each element of the X argument must be a string, a number or a date, not {kind.__name__}."
            )
    return X


def _is_text_vector(X: Any) -> bool:
    """Whether `X` has one document for each row, as a text vectorizer takes them."""
    is_vector = isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1
    return is_vector and isinstance(next((item for item in X if format_value(item)), None), str)


def validate_numeric_target(y: Any) -> Array:
    values: Array = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=np.float64, input_name="y")
    return values


@dataclass(frozen=True)
class EncodedLabels:
    # Sorted, and of the user's own type.
    classes: Array
    # For each class, the value that the engine gets: the label itself if it is a number, or else a string.
    keys: Array
    # Each row's key.
    values: Array


def encode_labels(y: Any) -> EncodedLabels:
    labels = column_or_1d(y, warn=True)
    if labels.dtype == object and not isinstance(next(iter(labels), ""), str):
        labels = _infer_dtype(labels)
    _require_present_labels(labels)
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise InputError(f"Unknown label type: the labels in y cannot be sorted ({error}).") from None
    if classes.dtype.kind == "f" and not (np.isfinite(classes) & (classes == np.floor(classes))).all():
        raise InputError("Unknown label type: y is continuous. Use a regressor, or convert y to strings.")
    keys = classes
    if classes.dtype.kind not in "biuf":
        # The engine would read a blank label as missing.
        keys = np.array([text if text.strip() else repr(text) for text in map(format_value, classes)], object)
    return EncodedLabels(classes, keys, keys[codes])


def _infer_dtype(objects: Array) -> Array:
    """`objects` with a numeric dtype, if all of them are numbers."""
    converted = np.array(objects.tolist())
    return converted if converted.dtype.kind in "biuf" and converted.ndim == 1 else objects


def _require_present_labels(labels: Array) -> None:
    if labels.dtype == object:
        is_missing = [not isinstance(label, str | bytes) and not format_value(label) for label in labels]
        rows = np.flatnonzero(is_missing)
    else:
        rows = np.flatnonzero(labels != labels)
    if rows.size:
        raise InputError(f"y contains NaN or None, first at index {rows[0]}. Remove the rows with no label.")

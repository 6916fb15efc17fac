"""The most common transformers as array operations, for the engine's input.

scikit-learn's validation takes several times as long as the engine's fit on a small table. Here X is read and
validated once for all splits. Any other transformer or setting is fitted by scikit-learn.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from foldwise._sklearn.pipelines import is_plain_pipeline
from foldwise._types import Array, Floats
from foldwise.model_selection._mapping import has_defaults
from foldwise.model_selection._problem import to_matrix
from foldwise.model_selection._route import REJECTION_ERRORS, FallbackRequired, require_or_fall_back

# Sparse rows are converted to a dense matrix for the engine, up to this size.
MAX_DENSE_ELEMENTS = 50_000_000
EPSILON = float(np.finfo(np.float64).eps)


class Features(NamedTuple):
    # A NumPy array, or a sparse matrix.
    values: Any
    # Whether scikit-learn's output would be a sparse matrix.
    is_sparse: bool = False


# Called with some rows of X, and how many of the first ones are the training rows. Raises FallbackRequired
# where scikit-learn would warn, fail or drop a column.
Transform = Callable[[Array, int], Features]


def _standardize(values: Floats, training: Floats) -> Floats:
    if np.isnan(training).any():
        _require_observed_columns(training)
        mean, variance = np.nanmean(training, axis=0), np.nanvar(training, axis=0)
    else:
        mean, variance = training.mean(axis=0), training.var(axis=0)
    # The variance of a constant column is within the rounding error of its computation.
    is_constant = variance <= len(training) * EPSILON * variance + (len(training) * EPSILON * mean) ** 2
    return np.asarray((values - mean) / np.where(is_constant, 1, np.sqrt(variance)))


def _rescale(values: Floats, training: Floats) -> Floats:
    _require_observed_columns(training)
    low = np.nanmin(training, axis=0)
    extent = np.nanmax(training, axis=0) - low
    scale = 1 / np.where(extent < 10 * EPSILON, 1, extent)
    return np.asarray(values * scale - low * scale)


def _impute(compute_statistic: Callable[..., Any], values: Floats, training: Floats) -> Floats:
    is_missing = np.isnan(values)
    columns = np.flatnonzero(is_missing.any(axis=0))
    _require_observed_columns(training[:, columns])
    for column in columns:
        observed = training[:, column]
        values[is_missing[:, column], column] = compute_statistic(observed[~np.isnan(observed)])
    return values


def _require_observed_columns(training: Floats) -> None:
    require_or_fall_back(not np.isnan(training).all(axis=0).any(), "a column has no training values")


def is_plain_imputer(step: Any, strategies: Sequence[str] = ("mean", "median", "most_frequent")) -> bool:
    """Whether it changes nothing but missing values."""
    return (
        type(step) is SimpleImputer
        and step.strategy in strategies
        and has_defaults(step, {"copy", "strategy"})
    )


def is_plain_scaler(step: Any) -> bool:
    return type(step) is StandardScaler and has_defaults(step, {"copy"})


def _find_operation(step: Any) -> Callable[[Floats, Floats], Floats]:
    if is_plain_scaler(step):
        return _standardize
    if type(step) is MinMaxScaler and vars(step) == vars(MinMaxScaler()):
        return _rescale
    if is_plain_imputer(step, ("mean", "median")):
        return partial(_impute, np.mean if step.strategy == "mean" else np.median)
    raise FallbackRequired("the step is not one of the common transformers")


def _compile_numbers(X: Any) -> Transform:
    matrix = to_matrix(X)
    if (
        matrix is None
        or not (matrix.dtype == np.float64 or matrix.dtype.kind == "i")
        or np.isinf(matrix).any()
    ):
        raise FallbackRequired("X is not a matrix of doubles or integers")
    values = np.ascontiguousarray(matrix, np.float64)
    return lambda rows, _: Features(values[rows])


def _factorize_column(column: Any) -> tuple[Array, int]:
    """Codes into the sorted levels, and the number of levels."""
    codes, levels = column.factorize()
    require_or_fall_back(codes.min() >= 0, "a category is missing")
    return np.argsort(np.argsort(np.asarray(levels)))[codes], len(levels)


def _compile_one_hot(encoder: Any, X: Any) -> Transform:
    require_or_fall_back(
        hasattr(X, "iloc")
        and has_defaults(encoder, {"drop", "handle_unknown", "sparse_output"})
        and (encoder.drop is None or isinstance(encoder.drop, str)),
        "the encoder has other settings",
    )
    encoder._validate_params()
    columns = [_factorize_column(column) for _, column in X.items()]
    require_or_fall_back(len(X) * sum(count for _, count in columns) <= MAX_DENSE_ELEMENTS, "too many levels")
    ignores_unknown = encoder.handle_unknown == "ignore" and encoder.drop is None

    def encode(rows: Array, training_count: int) -> Features:
        parts = []
        for codes, level_count in columns:
            selected = codes[rows]
            is_known = np.bincount(selected[:training_count], minlength=level_count) > 0
            require_or_fall_back(
                ignores_unknown or is_known[selected].all(), "a held-out category is unknown"
            )
            levels = np.flatnonzero(is_known)
            drops_first = encoder.drop == "first" or (encoder.drop == "if_binary" and len(levels) == 2)
            parts.append(np.equal.outer(selected, levels[int(drops_first) :]))
        return Features(np.hstack(parts, dtype=np.float64), bool(encoder.sparse_output))

    return encode


def _select_columns(frame: Any, columns: Any) -> list[int]:
    columns = columns(frame) if type(columns) is make_column_selector else columns
    is_list = isinstance(columns, list | np.ndarray | type(frame.columns))
    require_or_fall_back(is_list and all(isinstance(name, str) for name in columns), "columns are not names")
    positions = {name: index for index, name in enumerate(frame.columns)}
    require_or_fall_back(
        len(positions) == frame.shape[1] and positions.keys() >= set(columns), "a column name is not unique"
    )
    return [positions[name] for name in columns]


def _compile_columns(step: Any, X: Any) -> Transform:
    require_or_fall_back(
        hasattr(X, "iloc")
        and all(isinstance(name, str) for name in X.columns)
        and step.transformer_weights is None
        and not step.verbose,
        "the transformer has other settings",
    )
    step._validate_params()
    step._validate_transformers()
    selections = [(part, _select_columns(X, columns)) for _, part, columns in step.transformers]
    selected = {index for _, indices in selections for index in indices}
    selections.append((step.remainder, [index for index in range(X.shape[1]) if index not in selected]))
    parts = [
        _compile_steps([part], X.iloc[:, indices])
        for part, indices in selections
        if indices and part != "drop"
    ]
    require_or_fall_back(parts, "no column is selected")

    def concatenate(rows: Array, training_count: int) -> Features:
        outputs = [part(rows, training_count) for part in parts]
        values = np.hstack([output.values for output in outputs])
        if not any(output.is_sparse for output in outputs):
            return Features(values)
        stored_count = sum(
            np.count_nonzero(block[:training_count]) if is_sparse else block[:training_count].size
            for block, is_sparse in outputs
        )
        return Features(values, stored_count < step.sparse_threshold * values[:training_count].size)

    return concatenate


def flatten_steps(steps: Sequence[Any]) -> list[Any]:
    flat = []
    for step in steps:
        require_or_fall_back(not hasattr(step, "_sklearn_output_config"), "set_output was called")
        if is_plain_pipeline(step):
            flat += flatten_steps([part for _, part in step.steps])
        elif step is not None and not (isinstance(step, str) and step == "passthrough"):
            flat.append(step)
    return flat


def _compile_steps(steps: Sequence[Any], X: Any) -> Transform:
    steps = flatten_steps(steps)
    if len(steps) > 1 and type(steps[1]) is OneHotEncoder and is_plain_imputer(steps[0], ("most_frequent",)):
        # The encoder's columns are accepted only without missing values.
        del steps[0]
    if steps and type(steps[0]) is ColumnTransformer:
        read_rows = _compile_columns(steps.pop(0), X)
    elif steps and type(steps[0]) is OneHotEncoder:
        read_rows = _compile_one_hot(steps.pop(0), X)
    else:
        read_rows = _compile_numbers(X)
    operations = list(map(_find_operation, steps))

    def transform(rows: Array, training_count: int) -> Features:
        values, is_sparse = read_rows(rows, training_count)
        require_or_fall_back(not (is_sparse and operations), "a transformer gets sparse rows")
        for operation in operations:
            values = operation(values, values[:training_count])
        return Features(values, is_sparse)

    return transform


def compile_transformers(steps: Sequence[Any], X: Any) -> Transform | None:
    """None unless every step, with every one of its settings, is understood."""
    if get_config()["transform_output"] != "default":
        return None
    try:
        return _compile_steps(steps, X)
    except REJECTION_ERRORS:
        return None

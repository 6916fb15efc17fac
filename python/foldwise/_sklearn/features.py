"""The representation of the features that an external estimator gets, the same in every split and the refit.

It is the user's own columns. Only a bare estimator that rejects those gets the engine's features instead.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from foldwise import _engine, _settings, _tables
from foldwise._sklearn import traits
from foldwise._sklearn.context import StudyContext
from foldwise._sklearn.source import ColumnLayout, take_columns
from foldwise._sparse import is_sparse
from foldwise._tables import InputMetadata
from foldwise._types import FeatureArrays, Floats

MAX_SPARSE_DENSITY = 0.05
# XGBoost reads an absent element of a sparse matrix as missing, so it gets one only beyond this size.
MAX_DENSE_ELEMENTS = 50_000_000
PARSING_OPTIONS = ("decimal", "date_order", "missing")


class FeatureReader(TransformerMixin, BaseEstimator):
    """Parses the user's rows into the engine's features: numbers, parts of dates, and categories.

    With `as_frame`, the result is a pandas frame with categorical columns in the user's order. Otherwise
    it is a matrix of the numbers and then each category's code.
    """

    def __init__(
        self, schema: _engine.Schema, metadata: InputMetadata, options: dict[str, Any], as_frame: bool
    ) -> None:
        self.schema = schema
        self.metadata = metadata
        self.options = options
        self.as_frame = as_frame

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def transform(self, X: Any) -> Any:
        run = _engine.Run()
        for keyword, value in self.options.items():
            _settings.apply_setting(run, keyword, value)
        table, _ = _tables.read_table(X, run, training_metadata=self.metadata)
        rows = np.arange(table.row_count, dtype=np.uint32)
        return self.convert_arrays(FeatureArrays(*_engine.gather_features(run, table, self.schema, rows)))

    def compute_column_order(self) -> list[int]:
        """The indices of the engine's features, in the order of the user's columns."""
        positions = {name: position for position, name in enumerate(self.metadata.names)}
        columns = [column for _, column in self.schema.numeric_features] + [
            name for name, _ in self.schema.categorical_features
        ]
        return sorted(range(len(columns)), key=lambda index: positions.get(columns[index], len(positions)))

    def convert_arrays(self, arrays: FeatureArrays) -> Any:
        if not self.as_frame:
            return (
                np.hstack([arrays.numeric_features, arrays.codes])
                if arrays.codes.size
                else arrays.numeric_features
            )
        import pandas as pd

        columns = [
            (name, values)
            for (name, _), values in zip(self.schema.numeric_features, arrays.numeric_features.T, strict=True)
        ]
        for (name, levels), codes in zip(self.schema.categorical_features, arrays.codes.T, strict=True):
            # The codes after the levels stand for a missing value and for an unknown level.
            known_codes = np.where(codes < len(levels), codes, -1)
            columns.append((name, pd.Categorical.from_codes(known_codes, _tables.parse_levels(levels))))
        ordered = (columns[index] for index in self.compute_column_order())
        return pd.DataFrame({self.metadata.labels.get(name, name): values for name, values in ordered})


@dataclass(frozen=True)
class UserColumns:
    layout: ColumnLayout
    # Whether the only column is passed as a one-dimensional array or a Series, as a text vectorizer needs.
    is_vector: bool = False
    # Whether the estimator rejects missing values, which the table lacks but later rows may have.
    imputes_new_rows: bool = False
    encoder = None

    def shape_input(self, X: Any) -> Any:
        return take_columns(X, 0) if self.is_vector else X


@dataclass(frozen=True)
class EngineFeatures:
    reader: FeatureReader
    # Imputation and one-hot encoding of the reader's matrix, to be fitted on training rows; or None.
    encoder: Any
    imputes_new_rows = False


Representation = UserColumns | EngineFeatures


def fill_missing_values(X: Any, means: Floats) -> Any:
    """Returns X itself if it has no missing value."""
    values = X.astype(np.float64)
    is_missing = np.isnan(np.asarray(values))
    if not is_missing.any():
        return X
    filled = np.where(is_missing, means, values)
    return type(X)(filled, X.index, X.columns) if hasattr(X, "columns") else filled


def choose_representation(
    estimator: Any,
    context: StudyContext,
    layout: ColumnLayout,
    data: _engine.Dataset,
    is_accepted: Callable[[UserColumns], bool],
) -> Representation:
    """`is_accepted` tries a fit. It is called only where the dtypes and estimator tags are inconclusive."""
    source = context.source
    if is_sparse(source.values) and (
        not traits.is_bare(estimator) or traits.get_input_tag(estimator, "sparse")
    ):
        return UserColumns(layout)
    dtypes = layout.dtypes or [source.values.dtype]
    is_numeric = all(dtype.kind in "fiub" for dtype in dtypes)
    is_vector = len(layout.names) == 1 and traits.accepts_vector(
        estimator, source.is_vector and not is_numeric
    )
    if not traits.is_bare(estimator) or traits.has_category_parameter(estimator):
        return UserColumns(layout, is_vector)

    has_missing = bool(np.isnan(data.numeric_features.sum()))
    allows_missing = traits.get_input_tag(estimator, "allow_nan")
    columns = UserColumns(
        layout,
        is_vector,
        is_numeric and not is_sparse(source.values) and not has_missing and not allows_missing,
    )
    accepts_categories = traits.accepts_categories(estimator)
    has_known_types = all(
        dtype.kind in "fiub" or (accepts_categories and dtype.name == "category") for dtype in dtypes
    )
    is_plain = has_known_types and not data.schema.sparse_features and (allows_missing or not has_missing)
    if "categorical" not in context.arguments and (is_plain or is_accepted(columns)):
        return columns

    options = {keyword: value for keyword, value in context.arguments.items() if keyword in PARSING_OPTIONS}
    reader = FeatureReader(data.schema, context.metadata, options, accepts_categories)
    return EngineFeatures(
        reader, None if reader.as_frame else _make_encoder(estimator, reader, data, has_missing)
    )


def _make_encoder(estimator: Any, reader: FeatureReader, data: _engine.Dataset, has_missing: bool) -> Any:
    row_count, number_count = data.numeric_features.shape
    width = number_count + sum(len(levels) for _, levels in reader.schema.categorical_features)
    allows_missing = traits.get_input_tag(estimator, "allow_nan")
    has_sparse_output = (
        traits.get_input_tag(estimator, "sparse")
        and number_count + data.codes.shape[1] < MAX_SPARSE_DENSITY * width
        and not (allows_missing and has_missing)
        and (traits.get_library_name(estimator) != "xgboost" or row_count * width > MAX_DENSE_ELEMENTS)
    )
    imputer = (
        "passthrough" if allows_missing and not has_sparse_output else SimpleImputer(keep_empty_features=True)
    )
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=has_sparse_output)
    runs = groupby(reader.compute_column_order(), lambda index: index < number_count)
    transformers = [
        (f"columns_{position}", imputer if is_number else one_hot, list(indices))
        for position, (is_number, indices) in enumerate(runs)
    ]
    return ColumnTransformer(transformers, sparse_threshold=float(has_sparse_output)).set_output(
        transform="default"
    )

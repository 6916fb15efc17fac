"""The user's own table, with its values as they were before the engine inferred their types."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np

from foldwise import _engine, _tables
from foldwise._engine import InputError
from foldwise._indexes import align_values, get_index, is_pandas
from foldwise._sparse import is_sparse
from foldwise._types import Array, Rows

MICROSECONDS_PER_DAY = 86_400e6


def take_rows(values: Any, rows: Array) -> Any:
    return values.iloc[rows] if hasattr(values, "iloc") else values[rows]


def take_columns(values: Any, indices: Any) -> Any:
    return values.iloc[:, indices] if hasattr(values, "iloc") else values[:, indices]


def take_input_rows(X: Any, rows: Rows, kernel_columns: Rows | None) -> Any:
    """A precomputed kernel keeps only the columns of the training rows, `kernel_columns`."""
    X = take_rows(X, rows)
    return X if kernel_columns is None else take_columns(X, kernel_columns)


def find_missing_rows(table: _engine.Table, name: str) -> Array:
    """A mask of the rows in which the engine read the column `name` as missing."""
    values, levels = table.get_column(name)
    return np.isnan(values) if levels is None else values < 0


def _read_column(table: _engine.Table, name: str, is_date: bool) -> Array:
    values, levels = table.get_column(name)
    if levels is not None:
        labels = _tables.parse_levels(levels)
        return np.append(labels.astype(object), np.nan)[values] if (values < 0).any() else labels[values]
    if is_date:
        return np.round(values * MICROSECONDS_PER_DAY).astype("datetime64[us]")
    is_integer = (np.abs(values) < _tables.MAX_EXACT_INTEGER).all() and not (values % 1).any()
    return values.astype(np.int64) if is_integer else values


class SourceTable:
    """`table` must be the engine's reading of `data`, before any column is added to it."""

    def __init__(self, data: Any, table: _engine.Table) -> None:
        self.table = table
        self.index = get_index(data)
        self._data = data
        self._table_names = table.names

    @cached_property
    def is_vector(self) -> bool:
        return self._array is not None and self._array.ndim == 1

    @property
    def names(self) -> list[str]:
        """The engine's name for each column of `values`, or for the whole of a sparse matrix."""
        return self._table_names[: 1 if is_sparse(self.values) else self.values.shape[1]]

    @cached_property
    def _array(self) -> Array | None:
        """None for data with named columns."""
        data = self._data
        if is_pandas(data, "Series"):
            return np.asarray(data)
        has_names = hasattr(data, "columns") or getattr(getattr(data, "dtype", None), "names", None)
        if has_names or hasattr(data, "__arrow_c_stream__") or isinstance(data, Mapping):
            return None
        if _tables.is_path(data) or is_sparse(data):
            return None
        array = _tables.fill_masked_values(data)
        # NumPy would turn the numbers of a mixed list into strings.
        return np.array(data, dtype=object) if array.dtype.kind == "U" and isinstance(data, list) else array

    @cached_property
    def values(self) -> Any:
        """A pandas frame, or a two-dimensional array if the user gave an array or pandas is not installed.

        A sparse matrix stays one.
        """
        data = self._data
        if is_sparse(data):
            return data.tocsr()
        if isinstance(data, Mapping) and any(map(is_sparse, data.values())):
            raise InputError(
                "only the built-in models take a sparse matrix beside other columns."
                " Join them with scipy.sparse.hstack."
            )
        if is_pandas(data, "DataFrame", "Series"):
            return data.to_frame() if data.ndim == 1 else data
        if self._array is not None:
            return self._array.reshape(len(self._array), -1)
        if find_spec("pandas") is None:
            return np.column_stack(list(self._read_columns().values()))
        import pandas as pd

        if isinstance(data, np.ndarray):
            return pd.DataFrame(data)
        if isinstance(data, Mapping):
            index = get_index(next(iter(data.values())))
            columns = {label: align_values(column, index, str(label)) for label, column in data.items()}
            return pd.DataFrame({label: _to_column(column) for label, column in columns.items()})
        if hasattr(data, "to_pandas") and hasattr(data, "columns") and find_spec("pyarrow"):
            return data.to_pandas()
        return pd.DataFrame(self._read_columns())

    def _read_columns(self) -> dict[str, Array]:
        dates = set(_engine.find_date_columns(self.table))
        return {name: _read_column(self.table, name, name in dates) for name in self._table_names}

    def get_column(self, name: str) -> Any:
        if not _tables.is_path(self._data) and name in self.names:
            return take_columns(self.values, self.names.index(name))
        return _read_column(self.table, name, name in _engine.find_date_columns(self.table))

    def find_columns(self, names: list[str]) -> list[int]:
        """Indices into `values`. As in the engine, a name may differ in letter case."""
        indices = {name.lower(): index for index, name in enumerate(self.names)}
        indices |= {name: index for index, name in enumerate(self.names)}
        if absent := [name for name in names if name not in indices and name.lower() not in indices]:
            raise InputError(
                f"the table lacks columns that the estimator was fitted on: {', '.join(map(repr, absent))}."
                " Add them, or leave them out of the study with drop=."
            )
        return [indices[name if name in indices else name.lower()] for name in names]


def _to_column(values: Any) -> Any:
    if is_pandas(values, "Series"):
        return values.reset_index(drop=True)
    return np.ravel(values) if getattr(values, "ndim", 1) > 1 else values


@dataclass(frozen=True)
class ColumnLayout:
    """The columns of an estimator's X. It builds the same X from any table that has them."""

    names: list[str]
    # Of a pandas frame; None for an array.
    labels: list[Any] | None
    dtypes: list[Any]
    # Indices of the columns of an array that are filled with zeros, so that the others keep their positions.
    zeroed: list[int]
    # Whether `missing=` named more values to treat as missing.
    masks_missing: bool

    def select_columns(self, source: SourceTable) -> Any:
        indices = source.find_columns(self.names)
        X = source.values
        if is_sparse(X):
            return X
        if hasattr(X, "iloc") or indices != list(range(X.shape[1])) or X.dtype != np.float64:
            # Only the float64 array that the engine borrows too is guarded against later changes.
            X = take_columns(X, indices)
        if self.labels is not None:
            X = self._to_frame(X)
        elif hasattr(X, "iloc"):
            X = X.to_numpy()
        if self.masks_missing:
            mask = np.column_stack([find_missing_rows(source.table, source.names[i]) for i in indices])
            X = X.mask(mask) if self.labels is not None else np.where(mask, np.nan, X)
        return np.where(np.isin(np.arange(X.shape[1]), self.zeroed), 0, X) if self.zeroed else X

    def _to_frame(self, X: Any) -> Any:
        import pandas as pd

        frame = (X if hasattr(X, "iloc") else pd.DataFrame(X).infer_objects()).set_axis(self.labels, axis=1)
        for index, (actual, expected) in enumerate(zip(frame.dtypes, self.dtypes, strict=True)):
            if expected.name == "category" and actual != expected:
                column = frame.iloc[:, index]
                has_new_levels = not column.dropna().isin(expected.categories).all()
                frame.isetitem(index, column.astype("category" if has_new_levels else expected))
            elif getattr(expected, "tz", None) and actual.kind == "M" and not hasattr(actual, "tz"):
                frame.isetitem(index, frame.iloc[:, index].dt.tz_localize("UTC").astype(expected))
        return frame

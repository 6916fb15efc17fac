"""Paths, arrays and data frames to the engine's tables, and its tables back to data frames."""

import os
import sys
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import count, groupby
from types import NoneType
from typing import Any

import numpy as np

from foldwise import _engine
from foldwise._engine import InputError
from foldwise._indexes import align_values, get_index, is_pandas
from foldwise._sparse import SPARSE_COLUMN_NAME, add_sparse_matrix, is_sparse
from foldwise._types import Array, Codes, Floats

# Above this column count, reading a data frame column by column costs more than one copy of all of them.
MAX_SEPARATE_COLUMNS = 500
MAX_EXACT_INTEGER = 2**53
SECONDS_PER_DAY = 86_400
INDEX_SAMPLE_SIZE = 200
NUMERIC_TYPES = {float, int, np.float64, NoneType}


@dataclass(frozen=True)
class InputMetadata:
    """The input table's labels and dtypes, from which an external estimator's input is restored."""

    names: list[str]
    is_array: bool = False
    # Of a pandas frame, by name: each column's own label and dtype.
    labels: dict[str, Any] = field(default_factory=dict)
    dtypes: dict[str, Any] = field(default_factory=dict)
    # Whether the target's values were strings, even if they parse as numbers.
    has_text_target: bool = False
    # Whether the input was a sparse matrix, which is one column of the engine's table.
    is_sparse: bool = False

    def get_class_labels(self, levels: Sequence[str]) -> Array:
        return np.array(levels, dtype=object) if self.has_text_target else parse_levels(levels)

    def get_sklearn_labels(self, levels: Sequence[str]) -> Array:
        """Non-integer labels stay strings: scikit-learn would read them as a regression target."""
        labels = self.get_class_labels(levels)
        return np.array(levels) if labels.dtype.kind in "fO" else labels


# Pickles from release 0.2.0 refer to the class by this name.
Origin = InputMetadata


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def read_table(
    data: Any,
    run: _engine.Run,
    name: str = "the table",
    training_metadata: InputMetadata | None = None,
    used_names: Set[str] | None = None,
) -> tuple[_engine.Table, InputMetadata]:
    """Borrows the memory of float64 columns where their layout allows.

    An array takes its column names from `training_metadata`. A pandas frame's column is left unread
    unless `used_names` is None or has its name in lower case.
    """
    table, metadata = _read_columns(data, run, name, training_metadata, used_names)
    add_index(table, get_index(data), run)
    return table, metadata


def _read_columns(
    data: Any,
    run: _engine.Run,
    name: str,
    training_metadata: InputMetadata | None,
    used_names: Set[str] | None,
) -> tuple[_engine.Table, InputMetadata]:
    if training_metadata is not None and training_metadata.is_array and hasattr(data, "columns"):
        data = np.asarray(data)
    if is_path(data):
        table = _engine.read_file(os.fsencode(data), run)
        return table, InputMetadata(table.names)
    if is_pandas(data, "DataFrame"):
        return _read_pandas(data, run, name, used_names)
    if hasattr(data, "__arrow_c_stream__") and not is_pandas(data, "Series"):
        table = _engine.read_arrow(data.__arrow_c_stream__(), name, run)
        return table, InputMetadata(table.names)
    table = _engine.Table(name)
    if training_metadata.is_sparse if training_metadata is not None else is_sparse(data):
        add_sparse_matrix(table, SPARSE_COLUMN_NAME, data)
        return table, InputMetadata(table.names, is_array=True, is_sparse=True)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {label: data[label] for label in data.dtype.names}
    if isinstance(data, Mapping):
        index = get_index(next(iter(data.values()), None))
        for label, values in data.items():
            add_column(table, str(label), align_values(values, index, str(label)), run)
        table.make_names_unique()
        return table, InputMetadata(table.names)
    _add_array(table, data, run, training_metadata)
    return table, InputMetadata(table.names, is_array=True)


def _add_array(
    table: _engine.Table, data: Any, run: _engine.Run, training_metadata: InputMetadata | None
) -> None:
    # A sparse matrix comes here only as the new rows of a model that learned from dense ones.
    array = fill_masked_values(data.toarray() if is_sparse(data) else data)
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(
            "the table must be a path, a data frame or an array of rows by columns,"
            f" not {type(data).__name__} of shape {array.shape}."
        )
    array = array.reshape(len(array), -1)
    names = (
        [f"x{index}" for index in range(array.shape[1])]
        if training_metadata is None
        else training_metadata.names
    )
    if len(names) != array.shape[1]:
        hint = " Pass a table of rows, such as frame.iloc[[0]], X[:1] or pandas.DataFrame(records)."
        raise InputError(
            f"the array has {array.shape[1]} column{'s' * (array.shape[1] > 1)}, but the model learned from"
            f" {len(names)}.{hint * (array.shape[1] == 1)}"
        )
    if array.dtype.kind in "fiub":
        table.add_numeric_columns(names, _to_strided_float64(array), run)
        return
    for name, column in zip(names, array.T, strict=True):
        add_column(table, name, column, run)


def _read_pandas(
    frame: Any, run: _engine.Run, name: str, used_names: Set[str] | None
) -> tuple[_engine.Table, InputMetadata]:
    table = _engine.Table(name)
    labels = frame.columns.tolist()
    dtypes = frame.dtypes.tolist()
    names = list(map(str, labels))
    # The engine renames a column whose name is empty or repeated.
    if used_names is None or len({*names, ""}) <= len(names):
        is_used = [True] * len(names)
    else:
        is_used = [name.lower() in used_names for name in names]
    first = 0
    for (is_read, dtype), group in groupby(zip(is_used, dtypes, strict=True)):
        last = first + len(list(group))
        is_numeric = isinstance(dtype, np.dtype) and dtype.kind in "fiu"
        if not is_read:
            table.add_unread_columns(names[first:last], len(frame))
        elif not (is_numeric and _try_add_numbers(table, frame, names, range(first, last), run)):
            for index in range(first, last):
                _add_frame_column(table, names[index], frame, index, run)
        first = last
    table.make_names_unique()
    names = table.names
    return table, InputMetadata(
        names, False, dict(zip(names, labels, strict=True)), dict(zip(names, dtypes, strict=True))
    )


def _get_column_array(frame: Any, index: int) -> Any:
    """A column's NumPy or extension array. Making its Series takes longer than predicting a row."""
    if hasattr(frame, "_get_column_array"):
        return frame._get_column_array(index)
    column = frame.iloc[:, index]
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _try_add_numbers(
    table: _engine.Table, frame: Any, names: list[str], indices: range, run: _engine.Run
) -> bool:
    """Adds columns of one NumPy dtype. Returns False, with no effect, if a double cannot hold an integer."""
    names = names[indices.start : indices.stop]
    if len(indices) > MAX_SEPARATE_COLUMNS:
        matrix = frame.iloc[:, indices.start : indices.stop].to_numpy()
        kind = matrix.dtype.kind
    else:
        arrays = [_get_column_array(frame, index) for index in indices]
        if arrays[0].dtype == np.float64 and all(
            array.strides[0] > 0 and array.flags.aligned for array in arrays
        ):
            table.add_numeric_vectors(names, arrays, run)
            return True
        matrix, kind = np.array(arrays, np.float64).T, arrays[0].dtype.kind
    if kind != "f" and not _is_exact(matrix):
        return False
    table.add_numeric_columns(names, _to_strided_float64(matrix), run)
    return True


def _add_frame_column(table: _engine.Table, name: str, frame: Any, index: int, run: _engine.Run) -> None:
    array = _get_column_array(frame, index)
    if is_pandas(array.dtype, "StringDtype"):
        codes, distinct = array.factorize()
        _add_factorized(table, name, codes, distinct, run)
    elif is_pandas(array, "Categorical"):
        _add_categorical(table, name, array)
    elif isinstance(array, np.ndarray) and array.dtype.kind == "b":
        _add_vector(table, name, array, run)
    else:
        _add_series(table, name, frame.iloc[:, index], run)


def add_index(table: _engine.Table, index: Any, run: _engine.Run) -> None:
    """Adds the index levels that may identify groups or times, as columns that are not features."""
    if index is None or (is_pandas(index, "RangeIndex") and index.name is None):
        return
    names = table.names
    column_count = len(names)
    for position, label in enumerate(index.names):
        name = str(label) if label is not None else "index" if index.nlevels == 1 else f"level_{position}"
        while label is None and name in names:
            name += "_"
        level = index.get_level_values(position)
        is_named_by_option = label is not None and _engine.has_declared_role(run, name)
        if name not in names and (index.nlevels > 1 or is_named_by_option or _contains_times(level)):
            add_column(table, name, level, run)
            names.append(name)
    table.mark_index(column_count)


def _contains_times(level: Any) -> bool:
    if level.dtype.kind not in "OU":
        return bool(level.dtype.kind == "M")
    sample = _engine.Table("the index")
    add_column(sample, "index", level[:: len(level) // INDEX_SAMPLE_SIZE + 1], _engine.Run())
    return sample.is_date_column("index")


def add_target(table: _engine.Table, name: str, values: Any, data: Any, run: _engine.Run) -> None:
    """Adds a target that was passed separately from `data`, which `table` was read from."""
    add_column(table, name, align_values(values, get_index(data), name), run)
    add_target_index(table, values, data, run)


def add_target_index(table: _engine.Table, target: Any, data: Any, run: _engine.Run) -> None:
    """If `data` is an array, only the index of `target` can hold the rows' times."""
    if isinstance(data, np.ndarray) or is_sparse(data):
        add_index(table, get_index(target), run)


def fill_masked_values(values: Any) -> Array:
    if np.ma.isMaskedArray(values) and values.dtype.kind in "fiub":
        return np.ma.filled(values.astype(float), np.nan)
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data.astype(object))
    if isinstance(values, list | tuple) and values and all(type(value) is str for value in values):
        # An array of strings would pad each text to the length of the longest.
        return np.array(values, dtype=object)
    return np.asarray(values)


def _to_strided_float64(array: Array) -> Array:
    elements = np.asarray(array, dtype=np.float64)
    has_unit_stride = elements.shape[1] == 1 or elements.itemsize in elements.strides
    if elements.flags.aligned and has_unit_stride and all(stride > 0 for stride in elements.strides):
        return elements
    return np.array(elements, order="C")


def add_column(table: _engine.Table, name: str, values: Any, run: _engine.Run) -> None:
    if is_pandas(values, "Series", "Index", "Categorical"):
        _add_series(table, name, sys.modules["pandas"].Series(values, copy=False), run)
    elif hasattr(values, "__arrow_c_stream__") and not hasattr(values, "columns"):
        table.add_table(_engine.read_arrow(values.__arrow_c_stream__(), name, run), name)
    elif is_sparse(values) and values.shape[1:] not in ((), (1,)):
        add_sparse_matrix(table, name, values)
    else:
        array = fill_masked_values(values.toarray() if is_sparse(values) else values)
        if array.ndim != 1 and array.shape[1:] != (1,):
            raise InputError(f'"{name}" must have one value for each row, but its shape is {array.shape}.')
        _add_vector(table, name, array.reshape(-1), run)


def _add_series(table: _engine.Table, name: str, series: Any, run: _engine.Run) -> None:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        _add_vector(table, name, series.to_numpy(), run)
    elif is_pandas(dtype, "ArrowDtype"):
        add_column(table, name, series.array.__arrow_array__(), run)
    elif is_pandas(dtype, "PeriodDtype"):
        _add_vector(table, name, series.dt.to_timestamp(how="start").to_numpy(), run)
    elif is_pandas(dtype, "DatetimeTZDtype"):
        _add_zoned_times(table, name, series, run)
    elif dtype.name == "category":
        _add_categorical(table, name, series.array)
    elif dtype.kind == "M":
        _add_vector(table, name, series.to_numpy("datetime64[us]", na_value=np.datetime64("NaT", "us")), run)
    elif dtype.kind == "f":
        _add_vector(table, name, series.to_numpy(np.float64, na_value=np.nan), run)
    elif dtype.kind in "iu" and _is_exact(numbers := series.to_numpy(np.float64, na_value=np.nan)):
        _add_vector(table, name, numbers, run)
    elif dtype.name == "object" and (floats := _try_convert_to_floats(series.to_numpy())) is not None:
        _add_vector(table, name, floats, run)
    else:
        try:
            codes, distinct = series.factorize()
        except TypeError:
            codes, distinct = series.map(str, na_action="ignore").factorize()
        _add_factorized(table, name, codes, distinct, run)


def _add_categorical(table: _engine.Table, name: str, values: Any) -> None:
    categories = values.categories
    levels = categories.tolist()
    order = np.argsort(levels) if categories.dtype.kind in "fiu" else np.argsort(list(map(str, levels)))
    codes = np.append(np.argsort(order), -1).astype(np.int32)[values.codes]
    table.add_category(name, codes, [format_value(levels[index]) for index in order])


def _add_factorized(table: _engine.Table, name: str, codes: Array, distinct: Any, run: _engine.Run) -> None:
    values = distinct.tolist()
    texts = [value if type(value) is str else format_value(value) for value in values]
    is_string_column = isinstance(
        next((value for value, text in zip(values, texts, strict=True) if text), None), str
    )
    table.add_texts(name, codes.astype(np.int32), texts, is_string_column, run)


def _add_zoned_times(table: _engine.Table, name: str, series: Any, run: _engine.Run) -> None:
    instants = series.dt.tz_convert(None).to_numpy()
    offsets = (series.dt.tz_localize(None).to_numpy() - instants) / np.timedelta64(1, "s")
    # zoneinfo and pytz each have an attribute for the IANA name.
    zone = getattr(series.dtype.tz, "key", None) or getattr(series.dtype.tz, "zone", None) or ""
    _add_vector(table, name, instants, run)
    table.set_time_zone(zone, np.nan_to_num(offsets).astype(np.int32))


def _is_exact(values: Array) -> bool:
    """Whether all `values` are in the range where float64 represents every integer exactly."""
    minimum, maximum = (float(end.reduce(values, axis=None, initial=0)) for end in (np.fmin, np.fmax))
    return max(-minimum, maximum) < MAX_EXACT_INTEGER


def _try_convert_to_floats(objects: Array) -> Floats | None:
    """None unless every object is a number that a double holds, or None."""
    if not all(map(NUMERIC_TYPES.__contains__, map(type, objects))):
        return None
    try:
        numbers = objects.astype(np.float64)
    except OverflowError:
        return None
    return numbers if _is_exact(numbers) and not np.isnan(numbers).all() else None


def _add_vector(table: _engine.Table, name: str, values: Array, run: _engine.Run) -> None:
    if values.dtype == object and (floats := _try_convert_to_floats(values)) is not None:
        values = floats
    kind = values.dtype.kind
    if kind == "f" or (kind in "iu" and _is_exact(values)):
        table.add_numeric_columns([name], _to_strided_float64(values.reshape(-1, 1)), run)
    elif kind == "b":
        table.add_category(name, values.astype(np.int32), ["False", "True"])
    elif kind == "M":
        # Convert days and seconds separately, as the engine does, so all containers give the same double.
        dates = values.astype("datetime64[D]")
        days = (dates - np.datetime64(0, "D")) / np.timedelta64(1, "D")
        table.add_dates(name, days + (values - dates) / np.timedelta64(1, "s") / SECONDS_PER_DAY)
    elif kind == "m":
        table.add_durations(name, values / np.timedelta64(1, "s"))
    else:
        table.add_texts(name, *_factorize(values), contains_text(values), run)


def _factorize(values: Array) -> tuple[Codes, list[str]]:
    if values.dtype.kind in "SUiu" and values.itemsize > 0:
        codes, first_rows = _engine.factorize_rows(np.ascontiguousarray(values).reshape(-1, 1).view(np.uint8))
        return codes, list(map(format_value, values[first_rows].tolist()))
    elements = values.tolist()
    # Other objects may compare equal but format differently (1 and True), or be unhashable.
    if not set(map(type, elements)) <= {str, float, NoneType}:
        elements = map(format_value, elements)
    code_by_value: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(code_by_value.__getitem__, elements), np.int32, len(values))
    return codes, list(map(format_value, code_by_value))


def format_value(value: Any) -> str:
    """`value` as a string. A missing value gives an empty string."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else repr(float(value)).removesuffix(".0")
    return "" if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)


def parse_levels(levels: Sequence[str]) -> Array:
    """`levels` as booleans or numbers, if they all round-trip; otherwise as strings."""
    if set(levels) <= {"False", "True"}:
        return np.array([level == "True" for level in levels])
    for kind in (int, float):
        try:
            values = [kind(level) for level in levels]
        except ValueError:
            continue
        if list(map(format_value, values)) == list(levels):
            return np.array(values)
    return np.array(levels, dtype=object)


def contains_text(values: Any) -> bool:
    elements = values if is_pandas(values, "Series", "Index") else np.asarray(values).reshape(-1)
    return isinstance(next((element for element in elements if format_value(element)), None), str)


def to_frame(table: _engine.Table, classes: Mapping[str, Any] | None = None) -> Any:
    """One of the engine's tables of output, indexed by each row's position in the input, from 0."""
    import pandas as pd

    columns: dict[str, Any] = {}
    for name in table.names:
        elements, levels = table.get_column(name)
        if levels is not None:
            labels = (classes or {}) if name in ("actual", "prediction") else {}
            labels_by_code = [labels.get(level, level) for level in levels]
            columns[name] = pd.Series(pd.Index(labels_by_code).array.take(elements, allow_fill=True))
        elif name in ("row", "repeat", "test") or name.startswith("fold"):
            columns[name] = _to_nullable_integers(elements)
        else:
            columns[name] = elements
    positions = pd.Index(columns.pop("row") - 1, name="row")
    return pd.DataFrame(columns, copy=False).set_axis(positions)


def _to_nullable_integers(values: Floats) -> Any:
    import pandas as pd

    return pd.array(values, "Int64") if np.isnan(values).any() else values.astype(np.int64)


def warn_about_parsing(table: _engine.Table, stacklevel: int) -> None:
    """Warns of skipped lines, for calls that return only rows and so have no report to list them in."""
    # The first line only gives the format and the size.
    if "\n" in table.read_summary:
        warnings.warn(table.read_summary.strip(), stacklevel=stacklevel + 1)

"""A scikit-learn splitter's splits, passed to the engine."""

from collections.abc import Callable
from typing import Any

import numpy as np

from foldwise import _engine
from foldwise._engine import InputError
from foldwise._sklearn.source import find_missing_rows, take_rows
from foldwise._types import Rows

SPLIT_OPTIONS = ("folds", "repeats", "holdout", "in_order", "shuffle", "fold_column", "time")


def to_row_indices(indices: Any, row_count: int) -> Rows:
    """`indices` is a list of row indices, or a mask."""
    rows = np.asarray(indices)
    if rows.dtype == bool and rows.shape == (row_count,):
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or (
        rows.size and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= row_count)
    ):
        raise InputError(f"each side of a split must list row indices, from 0 to {row_count - 1}.")
    return rows.astype(np.uint32)


def apply_splitter(
    cv: Any,
    table: _engine.Table,
    run: _engine.Run,
    options: dict[str, Any],
    get_inputs: Callable[[bool], tuple[Any, Any, Any]],
) -> list[tuple[Rows, Rows]]:
    """`cv` is a splitter, pairs of training and held-out rows, or a number of folds.

    `get_inputs(reads_features)` gives the splitter's X, y and groups. Returns the splits, or an empty list if
    the engine assigns the folds.
    """
    for keyword in SPLIT_OPTIONS:
        if options.get(keyword):
            raise InputError(f"cv and {keyword} each say how to split. Choose one.")
    if isinstance(cv, int | np.integer | str) or type(cv).__name__ == "LeaveOneOut":
        options["folds"] = cv if np.isscalar(cv) else "loo"
        return []

    rows = np.arange(table.row_count, dtype=np.uint32)
    name, splits = "cv", cv
    if hasattr(cv, "split"):
        name = type(cv).__name__
        # scikit-learn's own splitters read only the length of X, and converting a file to a frame takes time.
        X, y, groups = get_inputs(type(cv).__module__ != "sklearn.model_selection._split")
        if y is not None and name != "PredefinedSplit":
            rows = rows[~find_missing_rows(table, options["target"])]
        if len(rows) < table.row_count:
            X, y, groups = (None if values is None else take_rows(values, rows) for values in (X, y, groups))
        if y is not None and y.dtype == object:
            # scikit-learn cannot tell the type of a target of numbers that are stored as objects.
            y = y.infer_objects() if hasattr(y, "iloc") else np.array(y.tolist())
        try:
            splits = list(cv.split(X, y, groups))
        except ValueError as error:
            hint = " Give them with group=." if groups is None and "groups" in str(error) else ""
            raise InputError(f"{name} cannot split this table: {error}{hint}") from error

    splits = [tuple(rows[to_row_indices(side, len(rows))] for side in split) for split in splits]
    # The splits replace the folds of a fold column, which nested cross-validation still reads.
    folds = np.full(table.row_count, -1.0)
    for index, (training, held_out) in enumerate(splits):
        run.add_split(training, held_out)
        folds[held_out] = index
    if folds.max(initial=-1) < 0:
        raise InputError("cv gave no splits. If it is a generator, it may be exhausted.")
    while name in table.names:
        name += "_"
    table.add_numeric_columns([name], folds.reshape(-1, 1), run)
    options["fold_column"] = name
    return list(splits)

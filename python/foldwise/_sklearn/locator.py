"""Finds the rows of the user's table behind the features that the engine passes to a learner.

The engine's datasets carry no row indices. Each one is a row set that the study's options determine, though:
the cross-validated rows, a split's training rows (nested cross-validation), the test set, or a split's
held-out rows with one column permuted (permutation importance). So it is compared with those row sets.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from foldwise import _engine
from foldwise._engine import InputError
from foldwise._sklearn.context import StudyContext
from foldwise._sklearn.source import ColumnLayout, SourceTable, take_columns, take_rows
from foldwise._sparse import is_sparse
from foldwise._types import Array, FeatureArrays, Floats, Rows


class RowSet(NamedTuple):
    source: SourceTable
    rows: Rows
    features: Floats


def _stack_features(numeric_features: Floats, codes: Array, sparse_keys: tuple[Floats, ...]) -> Floats:
    """One matrix, in which missing values compare equal."""
    features: Floats = np.hstack([numeric_features, codes, *sparse_keys])
    features[np.isnan(features)] = np.inf
    return features


class RowLocator:
    def __init__(self, context: StudyContext, layout: ColumnLayout) -> None:
        self._context = context
        self.layout = layout
        self._row_sets: dict[int, list[RowSet]] = {}
        # The features of the cross-validated rows, which identify them by address.
        self._main_features: FeatureArrays | None = None

    @cached_property
    def X(self) -> Any:
        """Every row of the user's table."""
        return self.layout.select_columns(self._context.source)

    @cached_property
    def _selection(self) -> tuple[RowSet, Floats, _engine.SplitPlan, Rows]:
        """The cross-validated rows, their target and plan, and the test rows of the same table."""
        source = self._context.source
        data, plan, rows, test_rows = _engine.select_rows(self._context.run, source.table)
        return (
            RowSet(source, rows, _stack_features(*FeatureArrays.from_dataset(data))),
            data.target,
            plan,
            test_rows,
        )

    def locate_rows(self, data: _engine.Dataset) -> Rows:
        """The index in the user's table of each row of a dataset that is fitted on."""
        row_count, table_row_count = len(data.numeric_features), self._context.source.table.row_count
        if row_count == table_row_count or row_count == len(self._selection[0].rows):
            self._main_features = FeatureArrays.from_dataset(data)
            return (
                np.arange(row_count, dtype=np.uint32)
                if row_count == table_row_count
                else self._selection[0].rows
            )
        main, target, plan, _ = self._selection
        features = _stack_features(*FeatureArrays.from_dataset(data))
        subsets = map(plan.get_training_rows, range(len(plan)))
        matches = [
            rows
            for rows in subsets
            if len(rows) == row_count and np.array_equal(main.features[rows], features)
        ]
        if len(matches) > 1:
            # A log transform keeps the order of the targets.
            order = np.argsort(data.target, kind="stable")
            matches = [
                rows for rows in matches if np.array_equal(np.argsort(target[rows], kind="stable"), order)
            ]
        identifiers = self._context.identifiers
        if not matches or (identifiers and any(not np.array_equal(rows, matches[0]) for rows in matches)):
            raise InputError(
                f"the training sets of two splits differ only in the columns {identifiers}, which the engine"
                " leaves out. Name those columns in keep= or in drop=."
            )
        return main.rows[matches[0]]

    def restore_rows(self, schema: _engine.Schema, arrays: FeatureArrays) -> Any:
        """The X that the engine's features stand for."""
        if self._main_features is not None and arrays.address == self._main_features.address:
            is_whole = len(arrays.numeric_features) == self.X.shape[0]
            return self.X if is_whole else take_rows(self.X, self._selection[0].rows)
        features = _stack_features(*arrays)
        if len(features) not in self._row_sets:
            self._row_sets[len(features)] = list(self._list_row_sets(schema, len(features)))
        match = self._find_closest_row_set(self._row_sets[len(features)], features)
        if match.source is not self._context.source:
            return take_rows(self.layout.select_columns(match.source), match.rows)

        X = take_rows(self.X, match.rows)
        columns = [column for _, column in schema.numeric_features] + [
            name for name, _ in (*schema.categorical_features, *schema.sparse_features)
        ]
        changed = {columns[index] for index in np.flatnonzero((match.features != features).any(axis=0))}
        for name in changed.intersection(self.layout.names):
            # A date's first feature determines its other parts.
            index = columns.index(name)
            X = self._replace_column(X, self.layout.names.index(name), index, features[:, index])
        return X

    def _list_row_sets(self, schema: _engine.Schema, row_count: int) -> Iterator[RowSet]:
        context = self._context
        main, _, plan, test_rows = self._selection
        test_source = context.test_source or context.source
        if context.test_source is not None:
            test_rows = _engine.select_test_rows(context.run, test_source.table, schema)
        if len(test_rows) == row_count:
            arrays = _engine.gather_features(context.run, test_source.table, schema, test_rows)
            yield RowSet(test_source, test_rows, _stack_features(*arrays))
        all_rows = np.arange(len(main.rows), dtype=np.uint32)
        for rows in [*map(plan.get_held_out_rows, range(len(plan))), all_rows]:
            if len(rows) == row_count:
                yield RowSet(main.source, main.rows[rows], main.features[rows])
        # For a sample of rows or a plotted curve, one row supplies the columns that the engine leaves out.
        rows = np.zeros(row_count, np.uint32)
        yield RowSet(main.source, main.rows[rows], main.features[rows])

    @staticmethod
    def _find_closest_row_set(row_sets: list[RowSet], features: Floats) -> RowSet:
        counts = [np.count_nonzero((row_set.features == features).all(axis=0)) for row_set in row_sets]
        closest = [row_set for row_set, count in zip(row_sets, counts, strict=True) if count == max(counts)]
        if len(closest) == 1:
            return closest[0]
        values = np.sort(features, axis=0)
        return max(closest, key=lambda row_set: np.array_equal(np.sort(row_set.features, axis=0), values))

    def _replace_column(self, X: Any, position: int, feature_index: int, values: Floats) -> Any:
        """Gives column `position` of X the user's values for the engine's `values` of that feature."""
        main = self._selection[0]
        known, first_rows = np.unique(main.features[:, feature_index], return_index=True)
        indices = np.searchsorted(known, values).clip(max=len(known) - 1)
        if is_sparse(X):
            return take_rows(self.X, main.rows[first_rows[indices]])
        is_known = np.array_equal(known[indices], values)
        column = (
            take_rows(take_columns(self.X, position), main.rows[first_rows[indices]]) if is_known else values
        )
        if hasattr(X, "iloc"):
            X.isetitem(position, getattr(column, "array", column))
            return X
        X = X.astype(np.result_type(X, column), copy=False)
        X[:, position] = column
        return X

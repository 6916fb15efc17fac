"""An external estimator's X and y for each of the engine's datasets."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from foldwise import _engine
from foldwise._sklearn import traits
from foldwise._sklearn.context import StudyContext
from foldwise._sklearn.features import EngineFeatures, Representation, UserColumns, choose_representation
from foldwise._sklearn.locator import RowLocator
from foldwise._sklearn.source import take_rows
from foldwise._types import Array, FeatureArrays, Rows


class EstimatorInputs:
    def __init__(self, name: str, estimator: Any, context: StudyContext) -> None:
        self._name = name
        self._estimator = estimator
        self._context = context
        self._representation: Representation | None = None
        # The latest dataset and its X, so that a cluster recognises an X that it already has.
        self._latest: tuple[FeatureArrays, Any] | None = None

    @cached_property
    def locator(self) -> RowLocator:
        return RowLocator(self._context, self._context.make_layout(not traits.is_bare(self._estimator)))

    def choose_representation(self, data: _engine.Dataset, can_fit: Callable[[Any], bool]) -> Representation:
        """The first call decides for the whole study. `can_fit` tries the estimator on an X for `data`."""
        if self._representation is not None:
            return self._representation
        context = self._context
        self._representation = choose_representation(
            self._estimator,
            context,
            self.locator.layout,
            data,
            lambda columns: can_fit(self._take_user_rows(columns, data)),
        )
        if isinstance(self._representation, EngineFeatures) and data.schema.sparse_features:
            self._report_unread_columns(data)
        gets_identifiers = isinstance(self._representation, UserColumns) and context.identifiers
        if gets_identifiers and not traits.selects_columns(self._estimator):
            warnings.warn(
                f"{self._name} gets the columns {context.identifiers}, which the built-in models leave out as"
                " identifiers. Name them in drop= if it must not learn from them, or else in keep=.",
                stacklevel=1,
            )
        return self._representation

    def _report_unread_columns(self, data: _engine.Dataset) -> None:
        names, are_texts = zip(*data.schema.sparse_features, strict=True)
        kind, step = (
            ("free text", "TfidfVectorizer") if any(are_texts) else ("a sparse matrix", "TruncatedSVD")
        )
        message = (
            f"{self._name} cannot read {kind}, as in {list(names)}. Put it in a Pipeline after a {step},"
            " or name such columns in drop=."
        )
        if not data.numeric_features.size and not data.codes.size:
            raise _engine.InputError(message)
        warnings.warn(f"{message} It gets the other columns.", stacklevel=1)

    def make_features(self, representation: Representation, data: _engine.Dataset) -> Any:
        arrays = FeatureArrays.from_dataset(data)
        if self._latest is None or self._latest[0].address != arrays.address:
            if isinstance(representation, EngineFeatures):
                self._latest = arrays, representation.reader.convert_arrays(arrays)
            else:
                self._latest = arrays, self._take_user_rows(representation, data)
        return self._latest[1]

    def _take_user_rows(self, columns: UserColumns, data: _engine.Dataset) -> Any:
        X, rows = self.locator.X, self.locator.locate_rows(data)
        return columns.shape_input(X if len(rows) == X.shape[0] else take_rows(X, rows))

    def make_target(self, data: _engine.Dataset, labels: Array, X: Any) -> Any:
        y = labels[data.target.astype(np.intp)] if labels.size else data.target
        if not self._context.has_series_target:
            return y
        import pandas as pd

        return pd.Series(y, X.index if hasattr(X, "iloc") else None, name=self._context.target_name)

    def find_kernel_columns(self, data: _engine.Dataset) -> Rows | None:
        """If X is a precomputed kernel or distance matrix, the column that belongs to each row of `data`."""
        return self.locator.locate_rows(data) if traits.get_input_tag(self._estimator, "pairwise") else None

    def find_row_orders(
        self, data: _engine.Dataset, plan: _engine.SplitPlan, splits: list[int]
    ) -> dict[int, list[Rows]]:
        """The splitter's order of each side, where that is not ascending: a seeded fit depends on it."""
        listed = self._context.splits
        if len(listed) != len(plan):
            return {}
        unsorted = [split for split in splits if any((side[1:] < side[:-1]).any() for side in listed[split])]
        if not unsorted:
            return {}
        dataset_rows = np.full(self._context.source.table.row_count, -1)
        dataset_rows[self.locator.locate_rows(data)] = np.arange(len(data.numeric_features))
        orders = {}
        for split in unsorted:
            sides = [rows[rows >= 0].astype(np.uint32) for rows in map(dataset_rows.take, listed[split])]
            planned = plan.get_training_rows(split), plan.get_held_out_rows(split)
            if all(np.array_equal(np.sort(a), np.sort(b)) for a, b in zip(sides, planned, strict=True)):
                orders[split] = sides
        return orders

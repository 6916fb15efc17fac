"""What the splitter, the scorers and the external estimators of one study share."""

import weakref
from functools import cached_property
from typing import Any

import numpy as np

from foldwise import _engine, _tables
from foldwise._indexes import align_values, is_pandas
from foldwise._runtime.session import Session
from foldwise._sklearn.metrics import StudyMetrics
from foldwise._sklearn.source import ColumnLayout, SourceTable, take_columns
from foldwise._sklearn.splitters import apply_splitter
from foldwise._tables import InputMetadata
from foldwise._types import Rows


class StudyContext:
    """`arguments` are the user's keyword arguments. `options` are the same, with names for all columns."""

    def __init__(
        self,
        session: Session,
        source: SourceTable,
        metadata: InputMetadata,
        arguments: dict[str, Any],
        options: dict[str, Any],
    ) -> None:
        # The run owns the learners that refer to this object, and a cycle through it cannot be collected.
        self._run = weakref.ref(session.run)
        self.dispatcher = session.dispatcher
        self.source = source
        self.metadata = metadata
        self.arguments = arguments
        self._options = options
        self.metrics = StudyMetrics(session, metadata, options)
        # In rows of the table, in the splitter's order. Empty unless `cv` listed them.
        self.splits: list[tuple[Rows, Rows]] = []
        # Set once every candidate is scored. Later sweeps are for out-of-fold predictions.
        self.is_finished = False
        self.has_built_in_model = False
        self.has_ensemble = bool(arguments.get("ensemble"))
        # The columns that the built-in models learn from, and those that they leave out as identifiers.
        self._features: list[str] = []
        self.identifiers: list[str] = []
        if "cv" in options:
            self.splits = apply_splitter(
                options.pop("cv"), source.table, session.run, options, self._get_splitter_inputs
            )

    @property
    def run(self) -> _engine.Run:
        run = self._run()
        assert run is not None
        return run

    def _get_splitter_inputs(self, reads_features: bool) -> tuple[Any, Any, Any]:
        """X, y and groups. X has every column but the target."""
        source = self.source
        X = source.values if reads_features else np.empty((source.table.row_count, 1))
        if reads_features and source.is_vector:
            X = take_columns(X, 0)
        elif reads_features and _is_label(self.arguments.get("target")):
            X = take_columns(X, np.flatnonzero(np.array(source.names) != self._get_name("target")))
        return X, self._get_values("target"), self._get_values("group")

    def _get_name(self, keyword: str) -> str:
        return _engine.get_column_name(self.source.table, self._options[keyword])

    def _get_values(self, keyword: str) -> Any:
        """The user's values of a column that an option names or gives; None if the option is not set."""
        values = self.arguments.get(keyword)
        if _is_label(values):
            return self.source.get_column(self._get_name(keyword))
        if not is_pandas(values, "Series"):
            return None if values is None else np.asarray(values).reshape(-1)
        return align_values(values, self.source.index, keyword)

    @property
    def target_name(self) -> Any:
        target = self.arguments["target"]
        return getattr(target, "name", target)

    @property
    def has_series_target(self) -> bool:
        target = self.arguments.get("target")
        return is_pandas(target, "Series") or (_is_label(target) and hasattr(self.source.values, "iloc"))

    @cached_property
    def test_source(self) -> SourceTable | None:
        """The separate test table, if there is one."""
        for keyword in ("test", "test_file"):
            value = self.arguments.get(keyword)
            if value is not None and not isinstance(value, float | int):
                data, target = value if isinstance(value, tuple) else (value, None)
                source = SourceTable(
                    data, _tables.read_table(data, self.run, "the test table", self.metadata)[0]
                )
                if target is not None:
                    _tables.add_target(source.table, self._options["target"], target, data, self.run)
                return source
        return None

    def register_learners(self, learners: list[Any]) -> None:
        """Adapts the run, which has every option by now, to its external `learners`."""
        if not learners:
            return
        run, table = self.run, self.source.table
        if not self.has_built_in_model and not any(learner.is_bare for learner in learners):
            # Only the pipelines read the values, so the engine need not be sure of a column's type.
            for name in _engine.find_columns_with_type_errors(table):
                run.set("categorical", name)
        self._features, self.identifiers = _engine.select_columns(run, table)
        if not self._features:
            # The engine requires a feature, and free text looks like an identifier.
            self._features, self.identifiers = self.identifiers, []
            for name in self._features:
                run.set("keep", name)
        folds = str(self._options.get("folds", 0))
        has_single_row_splits = (
            not folds.isdigit()
            or 2 * int(folds) > table.row_count
            or (bool(self.splits) and all(len(held_out) == 1 for _, held_out in self.splits))
        )
        if any(learner.classification for learner in learners):
            self.metrics.register_classifiers(run, has_single_row_splits)

    def make_layout(self, keeps_positions: bool) -> ColumnLayout:
        """Every column of the user's table but those that an option excludes or names for another role."""
        source = self.source
        names = {*self._features, *self.identifiers}
        # In `group=X["site"]`, the column stays a part of X.
        names.update(
            self._options[keyword]
            for keyword in ("weight", "group", "fold_column")
            if keyword in self.arguments
            and not _is_label(self.arguments[keyword])
            and "features" not in self._options
            and self._options[keyword] not in self._options.get("drop", ())
        )
        is_frame = hasattr(source.values, "iloc")
        included_names = set(self.metadata.names) if keeps_positions and self.metadata.is_array else names
        table_names = source.names
        indices = [index for index, name in enumerate(table_names) if name in included_names]
        X = source.values
        return ColumnLayout(
            names=[table_names[index] for index in indices],
            labels=X.columns[indices].tolist() if is_frame else None,
            dtypes=X.dtypes.iloc[indices].tolist() if is_frame else [],
            zeroed=[position for position, index in enumerate(indices) if table_names[index] not in names],
            masks_missing="missing" in self.arguments,
        )


def _is_label(value: Any) -> bool:
    return isinstance(value, str | int | np.integer)

"""The selected model, refitted on all the rows that were cross-validated."""

import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import numpy as np

from foldwise import _engine, _settings, _tables
from foldwise._arguments import READ_OPTIONS, StudyInputs, prepare_inputs, read_data
from foldwise._engine import InputError
from foldwise._indexes import get_index
from foldwise._options import Columns, RunOptions
from foldwise._runtime.session import Session
from foldwise._sparse import SPARSE_COLUMN_NAME
from foldwise._tables import InputMetadata
from foldwise._types import Array, Floats

if TYPE_CHECKING:
    from foldwise._sklearn.learner import ExternalLearner
    from foldwise._sklearn.members import ExternalMembers

T = TypeVar("T")

# Up to this row count, a built-in model predicts on the calling thread, where Ctrl-C cannot interrupt it.
MAX_DIRECT_ROW_COUNT = 256


class Model:
    """The selected model, refitted. It preprocesses rows, finds columns by name, and can be pickled."""

    def __init__(
        self,
        engine_model: _engine.Model,
        metadata: InputMetadata | None = None,
        external_learner: "ExternalLearner | ExternalMembers | None" = None,
        calibrate_intervals: Callable[[], _engine.Model | None] | None = None,
    ) -> None:
        self._engine_model = engine_model
        self._metadata = metadata
        self._external_learner = external_learner
        # Runs the fits that prediction intervals need. It keeps the training table alive until then.
        self._calibrate_intervals = None if engine_model.has_intervals else calibrate_intervals

    def __repr__(self) -> str:
        return f"<foldwise.Model: {self._engine_model.name} for {self._engine_model.target!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._encode_with_intervals(), self._metadata, self._external_learner)

    @property
    def classes(self) -> Array:
        """The classes, in the order of `predict_proba`'s columns. Empty for a regression."""
        return self._class_labels.copy()

    @cached_property
    def _class_labels(self) -> Array:
        return (self._metadata or InputMetadata([])).get_class_labels(self._engine_model.classes)

    @cached_property
    def _used_names(self) -> frozenset[str] | None:
        """The columns that the model may read, in lower case. None if that is not known."""
        names = self._engine_model.known_columns
        return (
            None if names is None or self._external_learner is not None else frozenset(map(str.lower, names))
        )

    @property
    def estimator(self) -> Any:
        """The fitted estimator, if the selected model is scikit-learn-compatible; otherwise None."""
        if self._external_learner is None:
            return None
        self._engine_model.encode()
        return self._external_learner.final_estimator

    def predict(self, data: Any, **options: Unpack[RunOptions]) -> Array:
        """A number or a class for each row. `options` say how to read a file."""
        settings = _validate_run_options(options)
        if not self._class_labels.size:
            return self._predict_array(data, settings, "predict", "values")
        return self._class_labels[self._predict_array(data, settings, "predict", "classes")]

    def predict_proba(self, data: Any, **options: Unpack[RunOptions]) -> Floats:
        """Each row's probabilities, with a column for each of `classes`."""
        return self._predict_array(data, _validate_run_options(options), "predict_proba", "probabilities")

    def predict_interval(self, data: Any, level: float = 0.9, **options: Unpack[RunOptions]) -> Array:
        """Each row's lower and upper bound, which hold its true value with probability `level`.

        For classes it is a boolean array of prediction sets, with a column for each of `classes`.
        """
        if not 0 < level < 1:
            raise InputError(f"level must be between 0 and 1, such as 0.9, not {level!r}.")
        settings = _validate_run_options(options) | {"interval": level}
        values = self._predict_array(data, settings, self._choose_response_method(), "intervals")
        return values.astype(bool) if self._class_labels.size else values

    def predict_frame(
        self,
        data: Any,
        *,
        interval: float | None = None,
        id: Columns | None = None,
        **options: Unpack[RunOptions],
    ) -> Any:
        """The output of the command line's `predict` as a pandas frame, with any index that `data` has.

        It has the model's identifiers, or those that `id` names, and with `interval` the bounds or sets.
        """
        named = {"interval": interval, "id": id}
        settings = _validate_run_options(options) | {
            key: item for key, item in named.items() if item is not None
        }
        table = self._run_prediction(
            data, settings, self._choose_response_method(), _engine.Model.predict_with_keys
        )
        _tables.warn_about_parsing(table, stacklevel=2)
        frame = _tables.to_frame(
            table, dict(zip(self._engine_model.classes, self.classes.tolist(), strict=True))
        )
        index = get_index(data)
        return frame if index is None else frame.set_axis(index)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file for `foldwise.load`, and for the command line's `predict` and `test`."""
        _engine.OutputFile(os.fsdecode(path), []).write(self._encode_file())

    def _encode_file(self) -> bytes:
        self._require_built_in("Save it with pickle.")
        return self._encode_with_intervals()

    def _complete_intervals(self) -> None:
        if self._calibrate_intervals is not None:
            self._engine_model = self._calibrate_intervals() or self._engine_model
            self._calibrate_intervals = None

    def _encode_with_intervals(self) -> bytes:
        # If the training array has changed since, the model is still worth saving.
        with suppress(InputError, _engine.FitError):
            self._complete_intervals()
        return self._engine_model.encode()

    def _choose_response_method(self) -> str:
        """The method of an external estimator that gave its out-of-fold predictions."""
        if not self._engine_model.classes:
            return "predict"
        return "predict_proba" if self._engine_model.has_probabilities else "decision_function"

    def _require_built_in(self, hint: str) -> None:
        if self._external_learner is not None:
            raise InputError(f"{self._engine_model.name} is not one of foldwise's own models. {hint}")

    def _predict_array(self, data: Any, options: dict[str, Any], method: str, output: str) -> Array:
        """`output` is "values", "classes" for their indices, "probabilities" or "intervals"."""

        def predict(model: _engine.Model, run: _engine.Run, table: _engine.Table) -> tuple[Array, list[str]]:
            if output == "probabilities" and not (self._class_labels.size and model.has_probabilities):
                raise InputError(f"{model.name} gives no probabilities for this target. Use predict.")
            return model.predict(run, table, output)

        values, notes = self._run_prediction(data, options, method, predict)
        if notes:
            warnings.warn("\n".join(notes), stacklevel=3)
        return values

    def _read_new_rows(self, session: Session, data: Any, options: dict[str, Any]) -> _engine.Table:
        self._engine_model.apply_parse_format(session.run, True)
        metadata = self._metadata or self._infer_metadata(data)
        if not options.keys() <= {"interval", *READ_OPTIONS}:
            return prepare_inputs(session, data, options, metadata, used_names=self._used_names).table
        for keyword, value in options.items():
            _settings.apply_setting(session.run, keyword, value)
        return read_data(session, data, metadata, self._used_names)[0]

    def _infer_metadata(self, data: Any) -> InputMetadata | None:
        """A model that was loaded from a file takes a dense array in place of its sparse matrix."""
        if isinstance(data, np.ndarray) and self._engine_model.sparse_columns == [SPARSE_COLUMN_NAME]:
            return InputMetadata([SPARSE_COLUMN_NAME], is_array=True, is_sparse=True)
        return None

    def _run_prediction(
        self,
        data: Any,
        options: dict[str, Any],
        method: str,
        predict: Callable[[_engine.Model, _engine.Run, _engine.Table], T],
    ) -> T:
        """`method` is the one to call on an external estimator."""
        if "interval" in options:
            self._complete_intervals()
        session = Session(quiet=True)
        with _settings.translate_error_flags():
            table = self._read_new_rows(session, data, options)
            _tables.warn_about_parsing(table, stacklevel=4)
            engine_model = self._engine_model
            if self._external_learner is not None:
                contents = engine_model.encode()
                engine_model = _engine.Model.decode(
                    contents,
                    engine_model.name,
                    self._external_learner.bind_rows(data, table, session, method),
                )
                if not self._external_learner.is_bare:
                    engine_model.accept_unseen_levels()
            elif table.row_count <= MAX_DIRECT_ROW_COUNT:
                return predict(engine_model, session.run, table)
            return session.run_interruptibly(lambda: predict(engine_model, session.run, table))

    def _prepare_test_inputs(
        self, session: Session, data: Any, y: Any, options: dict[str, Any]
    ) -> tuple[StudyInputs, _engine.Model]:
        self._require_built_in("Score its predictions with foldwise.score.")
        self._engine_model.apply_parse_format(session.run, False)
        inputs = prepare_inputs(
            session, data, options, self._metadata or self._infer_metadata(data), used_names=self._used_names
        )
        if y is not None:
            if self._engine_model.target in inputs.table.names:
                raise InputError(
                    f"the table already has the target {self._engine_model.target!r}. Leave out y."
                )
            _tables.add_target(inputs.table, self._engine_model.target, y, data, session.run)
        return inputs, self._engine_model


def _validate_run_options(options: RunOptions) -> dict[str, Any]:
    if not options:
        return {}
    _settings.validate_keywords("predict", options, [])
    for keyword in options.keys() & {"interval", "id"}:
        raise TypeError(
            f"only predict_frame() takes {keyword!r}. For an array of bounds, use predict_interval()."
        )
    return {keyword: value for keyword, value in options.items() if value is not None}


def _unpickle(
    contents: bytes,
    metadata: InputMetadata | None,
    external_learner: "ExternalLearner | ExternalMembers | None",
) -> Model:
    return Model(_engine.Model.decode(contents, "the pickle", external_learner), metadata, external_learner)


def load(path: str | os.PathLike[str]) -> Model:
    """A model that `save` or the command line's `--save` wrote. Loading runs no code from the file."""
    return Model(_engine.Model.decode(Path(path).read_bytes(), os.fsdecode(path), None))

"""The result of a study."""

import html
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise import _engine, _frames, _tables
from foldwise._arguments import StudyInputs
from foldwise._engine import InputError
from foldwise._refit import capture_refit_arguments
from foldwise._runtime.session import Session
from foldwise._settings import translate_error_flags
from foldwise._types import Array, Floats
from foldwise.model import Model

if TYPE_CHECKING:
    from foldwise._sklearn.learner import ExternalLearner
    from foldwise._sklearn.members import ExternalMembers

# A report's plots need more fits. Without `to_html`, they are made only after a run shorter than this.
MAX_SECONDS_FOR_PLOTS = 10
FINGERPRINT_SIZE = 4096


@dataclass(frozen=True)
class Winner:
    """The candidate that a study selected."""

    # Its model's name, such as "ridge".
    model: str
    # The parameters that its grid set.
    params: dict[str, Any]
    # The mean over the splits, which is optimistic because of selecting the best candidate.
    score: float
    # The selection bias in that score.
    optimism: float
    # The score to expect on new rows.
    estimate: float
    # The estimate's 95% interval, or None with too few rows.
    interval: tuple[float, float] | None
    # How the model was changed, such as "log" for one that learns the log of the target.
    variant: str | None = None
    # Of an ensemble: each member's "model", "params", "score" and "weight".
    members: tuple[dict[str, Any], ...] = ()


class _EngineState:
    """The engine's result and session, from which the expensive parts are computed on demand."""

    def __init__(self, engine_result: _engine.Result, session: Session, inputs: StudyInputs) -> None:
        self.engine_result = engine_result
        self.inputs = inputs
        self._session = session
        self._fingerprint = self._sample_features()

    def _sample_features(self) -> Floats:
        numeric_features = self.engine_result.numeric_features
        indices = np.linspace(
            0, numeric_features.size - 1, min(numeric_features.size, FINGERPRINT_SIZE)
        ).astype(np.intp)
        return np.asarray(numeric_features.flat[indices])

    def complete(self, model: bool = False, out_of_fold: bool = False, importance: bool = False) -> None:
        if not np.array_equal(self._fingerprint, self._sample_features(), equal_nan=True):
            raise InputError(
                "the array has been changed since the study, which borrowed it. Run it again on a copy."
            )
        with translate_error_flags():
            self._session.run_interruptibly(
                lambda: self.engine_result.complete(self._session.run, model, out_of_fold, importance)
            )

    def calibrate_intervals(self) -> _engine.Model | None:
        self.complete(model=True, out_of_fold=True)
        return self.engine_result.get_model(self.inputs.table)


class Result:
    """The result of a study. It prints as the command line's text, and shows as the report in a notebook.

    The selected model is refitted on demand. A pickle holds the reports and the fitted
    model, and not the table.
    """

    _json_with_effects: str | None = None

    def __init__(
        self, engine_result: _engine.Result, session: Session, inputs: StudyInputs, call: str
    ) -> None:
        # These attribute names are the keys of stored pickles.
        self._call = call
        self._live: _EngineState | None = _EngineState(engine_result, session, inputs)
        self._json = engine_result.to_json()
        self._text = engine_result.to_text().decode(errors="replace")
        self._html: str | None = None
        self._model: Model | None = None
        self._refit_arguments = capture_refit_arguments(engine_result, self.to_dict(), inputs)
        self._refusal_to_save = ""
        try:
            with translate_error_flags():
                engine_result.require_no_leak()
        except InputError as error:
            self._refusal_to_save = str(error)
        # For an external estimator: the original parameter objects, which JSON holds only as strings.
        self._own_params: dict[str, Any] | None = None
        if inputs.external_learners and (
            learner := inputs.external_learners.get(self.to_dict()["winner"]["model"])
        ):
            self._own_params = learner.get_user_params(engine_result.get_best_params() or {})

    def __repr__(self) -> str:
        return self._text.rstrip()

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 44em; border: 0; resize: vertical"
        page = html.escape(self._render_page())
        return f'<iframe sandbox title="foldwise report" style="{style}" srcdoc="{page}"></iframe>'

    def __getstate__(self) -> dict[str, Any]:
        has_model = self.winner is not None and self.to_dict()["command"] != "score"
        return vars(self) | {
            "_model": self.model if has_model else None,
            "_html": self._render_page(),
            "_live": None,
        }

    def to_json(self) -> str:
        """The command line's JSON, as text."""
        return self._json

    def to_dict(self) -> dict[str, Any]:
        """The command line's JSON, parsed."""
        parsed: dict[str, Any] = json.loads(self._json)
        return parsed

    @property
    def winner(self) -> Winner | None:
        """The `Winner`, or None for `check` and `test`."""
        record = self.to_dict().get("winner")
        if record is None:
            return None
        return Winner(
            model=record["model"],
            params=record["params"] if self._own_params is None else dict(self._own_params),
            score=record["score"],
            optimism=record["optimism"],
            estimate=record["estimate"],
            interval=record["interval"] and tuple(record["interval"]),
            variant=record.get("variant"),
            members=tuple(record.get("members", ())),
        )

    @property
    def findings(self) -> list[dict[str, Any]]:
        """The diagnostics, such as data leakage: each has a kind, a column and a message."""
        return list(self.to_dict()["findings"])

    @property
    def segments(self) -> list[dict[str, Any]]:
        """The winner's score for each value of the `by` columns, each series and each weak segment.

        Each has a column, a value, its rows, a score and an interval.
        """
        return list(self.to_dict().get("segments", []))

    @property
    def selected_features(self) -> list[dict[str, Any]]:
        """With `n_features`: each chosen column, and its frequency over the splits."""
        return list(self.to_dict().get("winner", {}).get("selected_features", []))

    @property
    def effects(self) -> list[dict[str, Any]]:
        """The partial dependence of the most important columns: each a column, values and predictions.

        With named models it is computed on first use.
        """
        return list(self._compute_effects().get("winner", {}).get("effects", []))

    def to_frame(self) -> Any:
        """A pandas frame with a row for each candidate; for each size of a curve; or for each finding."""
        return _frames.make_frame(self.to_dict())

    def plot(self, ax: Any = None) -> Any:
        """Draws the study's main plot with matplotlib, and returns its axes."""
        from foldwise._plots import plot_result

        return plot_result(self.to_dict(), ax)

    def plot_effects(self, axes: Any = None) -> Any:
        """Draws each of `effects` with matplotlib, or as many as `axes` has. Returns an array of axes."""
        from foldwise._plots import plot_effects

        return plot_effects(self._compute_effects(), axes)

    def plot_segments(self, ax: Any = None) -> Any:
        """Draws each of `segments` with its interval, and returns the matplotlib axes."""
        from foldwise._plots import plot_segments

        return plot_segments(self.to_dict(), ax)

    def out_of_fold(self) -> Any:
        """A pandas frame of the selected model's out-of-fold predictions, indexed by row position."""
        table = self._compute_out_of_fold()
        levels = self.to_dict().get("classes", [])
        classes = self._require_engine_state().inputs.metadata.get_class_labels(levels)
        return _tables.to_frame(table, dict(zip(levels, classes.tolist(), strict=True)))

    @property
    def model(self) -> Model:
        """The selected model as a `Model`. It is refitted on first use."""
        if self._model is None and self._live is not None:
            self._live.complete(model=True)
            inputs = self._live.inputs
            if (engine_model := self._live.engine_result.get_model(inputs.table)) is not None:
                learners = self._find_external_learners(inputs)
                calibrate = None if self.winner is None else self._live.calibrate_intervals
                self._model = Model(engine_model, inputs.metadata, learners, calibrate)
        if self._model is None:
            raise InputError(f"{self.to_dict()['command']} fits no model. Use compare or tune.")
        return self._model

    def predict(self, data: Any, **options: Any) -> Array:
        """The refitted model's number or class for each row."""
        return self.model.predict(data, **options)

    def predict_proba(self, data: Any, **options: Any) -> Floats:
        """The refitted model's probabilities, with a column for each of `model.classes`."""
        return self.model.predict_proba(data, **options)

    def to_estimator(self) -> Any:
        """The refitted model as a fitted scikit-learn estimator. A clone of it refits that one candidate."""
        from foldwise.estimators import make_winner_estimator

        return make_winner_estimator(self.model, getattr(self, "_refit_arguments", None))

    def predict_interval(self, data: Any, level: float = 0.9, **options: Any) -> Array:
        """The refitted model's lower and upper bound for each row, or its prediction sets."""
        return self.model.predict_interval(data, level, **options)

    def predict_frame(self, data: Any, **options: Any) -> Any:
        """The refitted model's predictions as a pandas frame, with identifiers and any `interval`."""
        return self.model.predict_frame(data, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the refitted model, for `foldwise.load`. Raises `InputError` on serious data leakage."""
        _engine.OutputFile(os.fsdecode(path), []).write(self._encode_model())

    def to_html(self) -> str:
        """The report, as one page that needs no network."""
        if self._live is not None and self._html is None:
            self._live.complete(model=True, out_of_fold=True, importance=True)
            self._html = self._live.engine_result.to_html(self._call).decode(errors="replace")
        return self._render_page()

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Writes the page of `to_html`."""
        _engine.OutputFile(os.fsdecode(path), []).write(self.to_html().encode())

    def _render_page(self) -> str:
        """The HTML report. After a long run, it omits plots that need more fits and are not yet made."""
        if self._html is not None:
            return self._html
        if self.to_dict()["seconds"]["validate"] < MAX_SECONDS_FOR_PLOTS:
            with suppress(_engine.FitError, InputError):
                return self.to_html()
        return self._require_engine_state().engine_result.to_html(self._call).decode(errors="replace")

    def _find_external_learners(self, inputs: StudyInputs) -> "ExternalLearner | ExternalMembers | None":
        """Those that the selected model consists of."""
        record = self.to_dict()
        learners = inputs.external_learners
        if "members" not in record.get("winner", {}):
            return learners.get(record.get("winner", {}).get("model"))
        names = learners.keys() & {member["model"] for member in record["winner"]["members"]}
        if not names:
            return None
        from foldwise._sklearn.members import ExternalMembers

        return ExternalMembers({name: learners[name] for name in names}, "classes" in record)

    def _require_engine_state(self) -> _EngineState:
        if self._live is None:
            raise InputError("a pickled result does not keep its table. Ask for this before pickling.")
        return self._live

    def _compute_effects(self) -> dict[str, Any]:
        """The JSON with the winner's effects, if it has any."""
        record = self.to_dict()
        if "winner" not in record or "importance" in record["winner"]:
            return record
        if self._json_with_effects is None:
            state = self._require_engine_state()
            state.complete(importance=True)
            self._json_with_effects = state.engine_result.to_json()
        completed: dict[str, Any] = json.loads(self._json_with_effects)
        return completed

    def _compute_out_of_fold(self) -> _engine.Table:
        state = self._require_engine_state()
        state.complete(out_of_fold=True)
        if (table := state.engine_result.get_out_of_fold()) is None:
            raise InputError("check predicts nothing. Use compare or tune.")
        learner = (
            state.inputs.external_learners.get(self.to_dict()["winner"]["model"])
            if state.inputs.external_learners
            else None
        )
        return learner.restore_probabilities(table) if learner else table

    def _encode_out_of_fold(self) -> bytes:
        return self._compute_out_of_fold().to_csv().encode()

    def _encode_model(self) -> bytes:
        if self._refusal_to_save:
            raise InputError(self._refusal_to_save)
        return self.model._encode_file()

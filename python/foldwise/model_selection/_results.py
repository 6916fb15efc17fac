"""A call's scores or predictions, by candidate and split, as the engine and the libraries deliver them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.model_selection._validation import _warn_or_raise_about_fit_failures

from foldwise._sklearn.scored_fits import FitResult, FitSettings
from foldwise._types import Array, Floats


class Results:
    def __init__(self, settings: FitSettings, candidate_count: int, split_count: int) -> None:
        self._settings = settings
        self.is_done = np.zeros((candidate_count, split_count), bool)
        # Fits that share work have equal shares of its time.
        self.fit_seconds = np.zeros(self.is_done.shape)
        self.score_seconds = np.zeros(self.is_done.shape)
        self.estimators: list[Any] = [None] * split_count
        # By candidate and split.
        self.fit_errors: dict[tuple[int, int], str] = {}
        # Without a scorer: some splits, their held-out rows, and the method's output for those.
        self.outputs: list[tuple[Sequence[int], Array, Any]] = []
        # Sides by candidates by splits. The key is None for a scorer that returns one number.
        self._scores: dict[str | None, Floats] = {}
        for name in getattr(settings.scorer, "_scorers", ()):
            self._get_table(name)

    @property
    def is_multimetric(self) -> bool:
        return any(name is not None for name in self._scores)

    @property
    def scores(self) -> dict[str, Floats]:
        """By scorer: sides (held-out first) by candidates by splits. A failed fit has `error_score`."""
        if not self.is_multimetric:
            return {"score": self._get_table(None)}
        return {name: table for name, table in self._scores.items() if name is not None}

    def _get_table(self, name: str | None) -> Floats:
        if name not in self._scores:
            error_score = self._settings.error_score
            shape = (1 + self._settings.with_training, *self.is_done.shape)
            self._scores[name] = np.full(
                shape, np.nan if isinstance(error_score, str) else error_score, np.float64
            )
        return self._scores[name]

    def get_scorer_table(self, name: str) -> Floats:
        """For one of FitSettings.scorers."""
        return self._get_table(name if hasattr(self._settings.scorer, "_scorers") else None)

    def get_fit_scores(self, candidate: int, split: int) -> list[Any]:
        """For each side, a score or a dict of scores."""
        scores = self.scores
        return [
            {name: table[side, candidate, split] for name, table in scores.items()}
            if self.is_multimetric
            else scores["score"][side, candidate, split]
            for side in range(1 + self._settings.with_training)
        ]

    def add_fit(self, result: FitResult, held_out: Array) -> None:
        candidates, split = result.candidates, result.key[1]
        self.is_done[candidates, split] = True
        self.fit_seconds[candidates, split] = result.fit_seconds
        self.score_seconds[candidates, split] = result.score_seconds
        self.estimators[split] = result.estimator
        if self._settings.method is not None:
            self.outputs.append(([split], held_out, result.sides[0]))
            return
        if result.fit_error is not None:
            self.fit_errors |= {(candidate, split): result.fit_error for candidate in candidates}
        for side, scores in enumerate(result.sides):
            for name, score in scores.items() if isinstance(scores, dict) else [(None, scores)]:
                self._get_table(name)[side, candidates, split] = score

    def add_invalid_candidate(self, candidate: int, traceback: str) -> None:
        self.is_done[candidate] = True
        self.fit_errors |= {(candidate, split): traceback for split in range(self.is_done.shape[1])}

    def discard_fits(self, candidate: int, splits: Array) -> None:
        self.is_done[candidate, splits] = False
        discarded = set(splits.tolist())
        self.outputs = [output for output in self.outputs if output[0][0] not in discarded]

    def report_fit_errors(self) -> None:
        """Warns as scikit-learn does, or raises its error if every fit failed."""
        if self.fit_errors:
            errors = [error for _, error in sorted(self.fit_errors.items())]
            records = [{"fit_error": error} for error in errors + [None] * (self.is_done.size - len(errors))]
            _warn_or_raise_about_fit_failures(records, self._settings.error_score)

    def gather_outputs(self) -> Array:
        """In the order of the rows, which the splits hold out once each."""
        rows = np.concatenate([rows for _, rows, _ in self.outputs])
        return np.asarray(np.concatenate([output for _, _, output in self.outputs])[np.argsort(rows)])

"""A drop-in's task: fits some candidates on one split with their own library, and scores them.

A candidate whose shared fit fails is run again by scikit-learn's own function, so that errors, warnings and
`error_score` are scikit-learn's.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import _validation
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import _check_method_params

from foldwise._runtime.parallel import get_thread_limit
from foldwise._sklearn.components import override_settings
from foldwise._sklearn.metric_mapping import get_response_methods
from foldwise._sklearn.pipelines import (
    CandidatePipeline,
    Step,
    clone_estimator,
    is_plain_pipeline,
    make_candidate,
)
from foldwise._sklearn.scorers import make_precomputed_inputs
from foldwise._sklearn.step_tree import FailedBranch, FittedFinal, Leaf, Stage, StepTree
from foldwise._types import Array


@dataclass(frozen=True)
class FitSettings:
    """What every fit of one call shares."""

    estimator: Any
    fit_params: Mapping[str, Any]
    # Either `scorer` is set, or the `method` whose output is the result.
    scorer: Any = None
    method: str | None = None
    score_params: Mapping[str, Any] | None = None
    with_training: bool = False
    error_score: Any = "raise"
    return_estimator: bool = False

    @property
    def scorers(self) -> dict[str, Any]:
        """By the name in the results."""
        return {} if self.scorer is None else dict(getattr(self.scorer, "_scorers", {"score": self.scorer}))

    @property
    def reads_only_predictions(self) -> bool:
        """Whether the result depends on nothing but the final step's predictions, or its `score`."""
        return not self.return_estimator and all(
            is_default_scorer(scorer) or get_response_methods(scorer) for scorer in self.scorers.values()
        )


def is_default_scorer(scorer: Any) -> bool:
    """Whether it calls the estimator's own `score`."""
    return type(scorer).__name__ == "_PassthroughScorer"


@dataclass(frozen=True)
class SplitTask:
    # Identifies the split in the results.
    key: tuple[int, int]
    y: Any
    # The training and held-out rows. Leave-one-out computes them only when they are needed.
    get_rows: Callable[[], tuple[Array, Array]]
    # Each candidate's parameters.
    params: Mapping[int, Mapping[str, Any]]
    # Of the candidates that can share work. scikit-learn's own function runs the others.
    pipelines: Mapping[int, CandidatePipeline]
    # Replaces random_state=None.
    seed: int | None
    # The output of the transformers, if they are already fitted.
    stage: Stage | None = None


class FitResult(NamedTuple):
    key: tuple[int, int]
    candidates: list[int]
    # A score, a dict of scores or the method's output: for the held-out rows, and for the training rows.
    sides: list[Any]
    # For each candidate.
    fit_seconds: float = 0
    score_seconds: float = 0
    # The traceback of a failed fit.
    fit_error: str | None = None
    estimator: Any = None


class TransformResult(NamedTuple):
    key: tuple[int, int]
    candidates: list[int]
    # None if a transformer failed.
    stage: Stage | None


class SplitFitter:
    """It can be pickled, for another process to call its public methods."""

    def __init__(self, X: Any, settings: FitSettings, task: SplitTask) -> None:
        self._X, self._settings, self._task = X, settings, task

    @property
    def _training(self) -> Array:
        return self._task.get_rows()[0]

    @property
    def _scored(self) -> list[Array]:
        return [self._task.get_rows()[1], self._training][: 1 + self._settings.with_training]

    def transform_features(self) -> Iterator[TransformResult]:
        root = Leaf(list(self._task.pipelines), self._take_rows())
        for leaf in self._make_tree().fit_transformers(root):
            yield TransformResult(
                self._task.key, leaf.candidates, leaf.stage if isinstance(leaf, Leaf) else None
            )

    def score_candidates(self) -> Iterator[FitResult]:
        task = self._task
        unshared = [candidate for candidate in task.params if candidate not in task.pipelines]
        start = time.perf_counter()
        for fit in self._fit_shared() if task.pipelines else ():
            results = (
                None
                if isinstance(fit, FailedBranch)
                else self._evaluate_fit(fit, time.perf_counter() - start)
            )
            yield from map(self._fit_candidate_separately, fit.candidates) if results is None else results
            start = time.perf_counter()
        yield from map(self._fit_candidate_separately, unshared)

    def _take_rows(self) -> Stage:
        """As in scikit-learn, the training score is computed on the object that was fitted."""
        training, held_out = (_safe_indexing(self._X, rows) for rows in self._task.get_rows())
        return Stage(training, [held_out, training][: 1 + self._settings.with_training])

    def _take_target(self, rows: Array) -> Any:
        return None if self._task.y is None else _safe_indexing(self._task.y, rows)

    def _make_tree(self) -> StepTree:
        task, settings = self._task, self._settings
        params = _check_method_params(self._X, settings.fit_params, self._training)
        # Each step gets another seed.
        seed_offsets = {
            id(step.estimator): 1000 * depth
            for pipeline in task.pipelines.values()
            for depth, step in enumerate((*pipeline.transformers, pipeline.final))
        }

        def make_unfitted(estimator: Any) -> Any:
            unfitted = clone_estimator(estimator)
            seed = None if task.seed is None else task.seed + seed_offsets[id(estimator)]
            override_settings(unfitted, seed, get_thread_limit())
            return unfitted

        def get_fit_params(step: Step, is_final: bool) -> dict[str, Any]:
            prefix = f"{step.name}__" if is_plain_pipeline(settings.estimator) else ""
            return {
                name.removeprefix(prefix): value for name, value in params.items() if name.startswith(prefix)
            }

        return StepTree(task.pipelines, self._take_target(self._training), make_unfitted, get_fit_params)

    def _fit_shared(self) -> Iterator[FittedFinal | FailedBranch]:
        tree, stage = self._make_tree(), self._task.stage
        if stage is None:
            return tree.fit_candidates(self._take_rows())
        # Other tasks may have the same stage.
        return tree.fit_final_steps(Leaf(list(self._task.pipelines), stage.copy()))

    def _evaluate_fit(self, fit: FittedFinal, fit_seconds: float) -> list[FitResult] | None:
        """None if the staged predictions fail."""
        start = time.perf_counter()
        if len(fit.groups) == 1:
            by_side = [[self._evaluate_estimator(fit, side)] for side in range(len(self._scored))]
        else:
            try:
                by_side = [list(self._score_stages(fit, side)) for side in range(len(self._scored))]
            except Exception:
                return None
        count = len(fit.candidates)
        seconds = fit_seconds / count, (time.perf_counter() - start) / count
        return [
            FitResult(self._task.key, group, sides, *seconds)
            for group, *sides in zip(fit.groups, *by_side, strict=True)
        ]

    def _make_score_arguments(self, side: int) -> tuple[Any, ...]:
        settings, rows = self._settings, self._scored[side]
        params = _check_method_params(self._X, settings.score_params or {}, rows)
        return self._take_target(rows), settings.scorer, params, settings.error_score

    def _evaluate_estimator(self, fit: FittedFinal, side: int) -> Any:
        settings, estimator, X = self._settings, fit.estimator, fit.stage.scored[side]
        if settings.method is not None:
            output = getattr(estimator, settings.method)(X)
            if settings.method == "predict" or self._task.y is None:
                return output
            class_count = len(np.unique(self._task.y))
            return _validation._enforce_prediction_order(
                estimator.classes_, output, class_count, settings.method
            )
        if not settings.reads_only_predictions and is_plain_pipeline(settings.estimator):
            final_name = self._task.pipelines[fit.candidates[0]].final.name
            estimator = Pipeline([*fit.transformers, (final_name, estimator)])
            X = _safe_indexing(self._X, self._scored[side])
        return _validation._score(estimator, X, *self._make_score_arguments(side))

    def _score_stages(self, fit: FittedFinal, side: int) -> Iterator[Any]:
        preferences = [
            get_response_methods(scorer) or ("predict",) for scorer in self._settings.scorers.values()
        ]
        methods = list(
            {next(name for name in names if hasattr(fit.estimator, name)) for names in preferences}
        )
        classes = fit.estimator.classes_ if is_classifier(fit.estimator) else None
        arguments = self._make_score_arguments(side)
        for outputs in fit.predict_groups(methods, fit.stage.scored[side]):
            get_output = dict(zip(methods, outputs, strict=True)).__getitem__
            inputs = make_precomputed_inputs(classes, methods, get_output, len(self._scored[side]))
            yield _validation._score(*inputs, *arguments)

    def _fit_candidate_separately(self, candidate: int) -> FitResult:
        task, settings = self._task, self._settings
        estimator = make_candidate(settings.estimator, task.params[candidate])
        changes = override_settings(estimator, task.seed, get_thread_limit())
        if settings.method is not None:
            output = _validation._fit_and_predict(
                estimator,
                self._X,
                task.y,
                self._training,
                self._scored[0],
                settings.fit_params,
                settings.method,
            )
            return FitResult(task.key, [candidate], [output])
        record = _validation._fit_and_score(
            estimator,
            self._X,
            task.y,
            scorer=settings.scorer,
            train=self._training,
            test=self._scored[0],
            verbose=0,
            parameters=None,
            fit_params=settings.fit_params,
            score_params=settings.score_params,
            return_train_score=settings.with_training,
            return_times=True,
            error_score=settings.error_score,
        )
        for component, name, value in changes:
            setattr(component, name, value)
        return FitResult(
            task.key,
            [candidate],
            [record[name] for name in ("test_scores", "train_scores")[: len(self._scored)]],
            record["fit_time"],
            record["score_time"],
            record["fit_error"],
            estimator if settings.return_estimator else None,
        )

"""The results of the engine's sweeps: by its metrics, by the scorers on its predictions, or as outputs."""

import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing

from foldwise import _engine
from foldwise._sklearn.metric_mapping import (
    ClassAverage,
    EngineMetric,
    find_class_average,
    find_engine_metric,
    get_response_methods,
)
from foldwise._sklearn.pipelines import make_candidate
from foldwise._sklearn.responses import to_sklearn_output
from foldwise._sklearn.scored_fits import FitSettings, is_default_scorer
from foldwise._sklearn.scorers import call_scorer
from foldwise._types import Array, Floats
from foldwise.model_selection._mapping import Rejections, Settings
from foldwise.model_selection._problem import Problem
from foldwise.model_selection._results import Results
from foldwise.model_selection._route import FallbackRequired, require_or_fall_back
from foldwise.model_selection._sweeps import (
    PredictionChunk,
    SweepGroup,
    list_failures,
    predict_groups,
    run_tasks,
)

# scikit-learn rejects some predictions or labels for these metrics, so its scorer computes them.
SCORER_ONLY_METRICS = ("rmsle", "brier")
REGRESSION_METRICS = ("mse", "rmse", "mae", "mape", "r2")
DEFAULT_SCORERS = {True: get_scorer("accuracy"), False: get_scorer("r2")}


class SweepOutcome(NamedTuple):
    """The results of the group's other candidates, on these splits, are stored."""

    group: SweepGroup
    # Into the problem's splits.
    splits: range
    rejections: Rejections
    algorithm: str
    # Spent outside the engine.
    score_seconds: float


@dataclass(frozen=True)
class ResolvedScorer:
    name: str
    scorer: Any
    # The engine's equal of the scorer, if it has one.
    metric: EngineMetric | None
    class_average: ClassAverage | None


def _find_equal_metric(scorer: Any, problem: Problem) -> EngineMetric | None:
    metric = find_engine_metric(scorer)
    classes = problem.classes.tolist()
    if (
        metric is None
        or metric.name in SCORER_ONLY_METRICS
        or (metric.name in REGRESSION_METRICS) == bool(classes)
    ):
        return None
    if not metric.applies_to(classes, 1):
        return None
    needs_every_class = classes and metric.name not in ("accuracy", "error_rate")
    return None if needs_every_class and not problem.holds_out_every_class else metric


def _resolve_scorer(name: str, scorer: Any, problem: Problem, is_weighted: bool) -> ResolvedScorer:
    scorer = DEFAULT_SCORERS[bool(problem.classes.size)] if is_default_scorer(scorer) else scorer
    require_or_fall_back(
        not is_weighted or scorer._accept_sample_weight(), "a scorer has no sample_weight parameter"
    )
    # The shape of `predict`'s output depends on the estimator then.
    require_or_fall_back(
        not problem.is_column_target
        or getattr(scorer._score_func, "__module__", "").startswith("sklearn.metrics."),
        "y is a matrix, and the scorer is not one of scikit-learn's",
    )
    metric = _find_equal_metric(scorer, problem)
    average = None if metric or is_weighted else find_class_average(scorer, problem.classes.tolist())
    return ResolvedScorer(name, scorer, metric, average)


class EngineScorer:
    """Runs the sweeps of one problem, and stores their scores or outputs."""

    def __init__(self, settings: FitSettings, problem: Problem, results: Results) -> None:
        require_or_fall_back(not settings.return_estimator, "the fitted estimators are asked for")
        require_or_fall_back(settings.reads_only_predictions, "the scorer needs the fitted estimator itself")
        self._settings, self._problem, self._results = settings, problem, results
        self._is_weighted = bool(settings.score_params)
        self._scorers = [
            _resolve_scorer(name, scorer, problem, self._is_weighted)
            for name, scorer in settings.scorers.items()
        ]
        self._metrics = [scorer.metric.name for scorer in self._scorers if scorer.metric]
        self._preferences = [get_response_methods(scorer.scorer) for scorer in self._scorers] or [
            (str(settings.method),)
        ]

    def select_methods(self, kind: Any, settings: Settings) -> tuple[str, ...]:
        """The method that each scorer would call on the estimator."""
        if all(methods == ("predict",) for methods in self._preferences):
            return ("predict",) * len(self._preferences)
        estimator = object.__new__(kind)
        vars(estimator).update(settings)
        methods = tuple(
            next((name for name in names if hasattr(estimator, name)), "") for names in self._preferences
        )
        require_or_fall_back(all(methods), "the estimator lacks the method that the scorer needs")
        return methods

    def run_groups(self, groups: Sequence[SweepGroup]) -> Iterator[SweepOutcome]:
        scored = [group for group in groups if self._can_engine_score(group)]
        remaining = [group for group in groups if group not in scored]
        sweeps = [group.open_sweep() for group in scored]
        tasks = [self._make_score_task(group, sweep) for group, sweep in zip(scored, sweeps, strict=True)]
        if tasks:
            run_tasks(scored[0].context, tasks)
        for group, sweep, task in zip(scored, sweeps, tasks, strict=True):
            start, rejections = time.perf_counter(), list_failures(task)
            if self._store_engine_scores(group, task, rejections):
                yield SweepOutcome(
                    group, group.batch.splits, rejections, sweep.algorithm, time.perf_counter() - start
                )
            else:
                remaining.append(group)
        for chunk in predict_groups(remaining):
            start = time.perf_counter()
            rejections = self._score_chunk(chunk) if self._scorers else self._store_outputs(chunk)
            yield SweepOutcome(
                chunk.group, chunk.splits, rejections, chunk.algorithm, time.perf_counter() - start
            )

    def _can_engine_score(self, group: SweepGroup) -> bool:
        return (
            bool(self._scorers)
            and all(scorer.metric or scorer.class_average for scorer in self._scorers)
            and group.family.mapping.has_standard_responses
            # With two classes, a margin and a probability rank the rows alike.
            and ("decision_function" not in group.methods or len(self._problem.classes) == 2)
            # The dataset's weights are those of the fit.
            and not (self._is_weighted and group.candidates[0].class_weights is not None)
        )

    def _make_score_task(self, group: SweepGroup, sweep: _engine.Sweep) -> _engine.ScoreTask:
        is_binary = len(self._problem.classes) == 2
        return _engine.ScoreTask(
            sweep,
            self._metrics or ["accuracy"],
            group.with_training,
            self._is_weighted,
            group.family.mapping.get_min_probability(self._metrics) if is_binary else 0,
            len(self._metrics) < len(self._scorers),
        )

    def _store_engine_scores(
        self, group: SweepGroup, task: _engine.ScoreTask, rejections: Rejections
    ) -> bool:
        """False if a metric is not defined somewhere: the scorer has its own value and warning for that."""
        shape = 1 + group.with_training, len(group.candidates)
        split_count = len(group.batch.splits)
        kept = [index for index in range(len(group.candidates)) if index not in rejections]
        scores = task.release_scores().reshape(*shape, -1, split_count)
        if not np.isfinite(scores[:, kept]).all():
            return False
        counts = task.release_counts()
        sources = [index for index in kept for _ in group.members[index]]
        members = np.array([member for index in kept for member in group.members[index]], np.intp)
        splits = self._problem.split_indices[group.batch.splits.start : group.batch.splits.stop]
        by_metric = iter(scores.transpose(2, 0, 1, 3))
        for scorer in self._scorers:
            if scorer.metric:
                values = scorer.metric.sign * next(by_metric)[:, sources]
            elif scorer.class_average:
                sums = counts.reshape(*shape, split_count, -1)[:, sources]
                values = scorer.scorer._sign * scorer.class_average.compute_from_sums(sums)
            self._results.get_scorer_table(scorer.name)[:, members[:, None], splits] = values
        return True

    def _compute_response(self, group: SweepGroup, index: int, method: str, values: Floats) -> Array:
        return group.family.mapping.compute_response(
            group.candidates[index], method, values, len(self._problem.classes)
        )

    def _score_chunk(self, chunk: PredictionChunk) -> Rejections:
        group, problem, rejections = chunk.group, self._problem, dict(chunk.failures)
        is_binary = len(problem.classes) == 2
        min_probability = group.family.mapping.get_min_probability(self._metrics) if is_binary else 0
        for split, side, rows, values in chunk.iterate_splits():
            truth = _safe_indexing(problem.y, rows)
            weights = problem.weights[rows] if self._is_weighted else None
            for index, members in enumerate(group.members):
                if index in rejections:
                    continue
                try:
                    if min_probability:
                        _require_no_rounding(values[index, :, 0], problem.target[rows], min_probability)
                    for scorer, method in zip(self._scorers, group.methods, strict=True):
                        responses = {method: self._compute_response(group, index, method, values[index])}
                        score = call_scorer(
                            scorer.scorer, problem.classes, responses, responses.__getitem__, truth, weights
                        )
                        self._results.get_scorer_table(scorer.name)[
                            side, members, problem.split_indices[split]
                        ] = score
                except Exception as error:
                    rejections[index] = (
                        str(error) if isinstance(error, FallbackRequired) else f"the scorer failed: {error}"
                    )
        return rejections

    def _store_outputs(self, chunk: PredictionChunk) -> Rejections:
        if chunk.failures:
            return chunk.failures
        group, problem = chunk.group, self._problem
        (method,), ((_, rows, values),) = group.methods, chunk.sides
        output = to_sklearn_output(
            method, self._compute_response(group, 0, method, values[0]), problem.classes
        )
        if method != "predict" or not problem.classes.size:
            output = _match_output_format(output, group, method)
        splits = problem.split_indices[chunk.splits.start : chunk.splits.stop].tolist()
        self._results.outputs.append((splits, rows, output))
        return {}


def _require_no_rounding(second: Floats, truth: Floats, min_probability: float) -> None:
    """As the engine's metrics do, on the probabilities of the second of two classes."""
    require_or_fall_back(
        np.where(truth == 1, second > 0, 1 - second >= min_probability).all(),
        "some probabilities are so near to 1 that their rounding would change the score",
    )


def _match_output_format(output: Array, group: SweepGroup, method: str) -> Array:
    """Each estimator has its own rule for keeping a narrow float or a column, so it fits a few rows."""
    problem, dtype, settings = group.problem, group.batch.dtype, group.settings[0]
    is_double = all(given.kind != "f" or given == np.float64 for given in (dtype, problem.target_dtype))
    if is_double and (problem.classes.size or not problem.is_column_target):
        return output
    class_count = max(2, len(problem.classes))
    row_count = max(2 * class_count, settings.get("n_neighbors", 0))
    X = (
        np.linspace(0, 1, row_count * max(1, group.batch.data.numeric_features.shape[1]))
        .reshape(row_count, -1)
        .astype(dtype)
    )
    codes = np.arange(row_count) % class_count
    y = problem.classes[codes] if problem.classes.size else codes.astype(problem.target_dtype)
    with warnings.catch_warnings(action="ignore"):
        fitted = make_candidate(group.family.final, settings).fit(
            X, y[:, None] if problem.is_column_target else y
        )
        sample = np.asarray(getattr(fitted, method)(X))
    return output.astype(sample.dtype).reshape(-1, *sample.shape[1:])

"""scikit-learn's searches, with another way to fill in their results."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Self

import joblib
import numpy as np
from sklearn import model_selection
from sklearn.base import _fit_context
from sklearn.model_selection import _search_successive_halving
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils.validation import _check_method_params, _num_samples

from foldwise._runtime.parallel import get_thread_limit
from foldwise._sklearn.pipelines import make_candidate
from foldwise._sklearn.scored_fits import FitSettings
from foldwise._sklearn.traits import get_family_name, get_final_step
from foldwise.model_selection._context import CallContext, find_unsupported_setting
from foldwise.model_selection._evaluation import Evaluation
from foldwise.model_selection._results import Results
from foldwise.model_selection._route import Route, record_route
from foldwise.model_selection._splits import draw_splits, make_indexable, make_splitter

# With fewer rows, most of a tree's fit holds the GIL.
MIN_ROWS_FOR_THREADED_REFIT = 1000


class _SearchRun:
    """One `fit` of a search. The search's `_run_search` calls `evaluate_candidates`, once or repeatedly."""

    def __init__(
        self, search: Any, context: CallContext, y: Any, groups: Any, best_metric: str | None
    ) -> None:
        self._search, self._context, self._y, self._groups = search, context, y, groups
        self._best_metric = best_metric
        self._candidates: list[dict[str, Any]] = []
        self._more_results: dict[str, list[Any]] = defaultdict(list)
        self.batches: list[Results] = []
        self.cv_results: dict[str, Any] = {}
        # The latest refit: the candidate's index, the estimator and the seconds that it took.
        self._refit: tuple[int, Any, float] | None = None

    def evaluate_candidates(
        self,
        candidate_params: Iterable[dict[str, Any]],
        cv: Any = None,
        more_results: Mapping[str, Any] | None = None,
        callback_ctx: Any = None,
    ) -> dict[str, Any]:
        search, candidates = self._search, list(candidate_params)
        splits = draw_splits(cv or search._checked_cv_orig, self._context.X, self._y, self._groups)
        if len(splits) != search.n_splits_:
            raise ValueError(
                "cv.split and cv.get_n_splits return inconsistent results."
                f" Expected {search.n_splits_} splits, got {len(splits)}"
            )
        fit_count = len(splits) * len(candidates)
        if search.verbose > 0:
            self._context.reporter.print_line(
                f"Fitting {len(splits)} folds for each of {len(candidates)} candidates,"
                f" totalling {fit_count} fits"
            )
        if not fit_count:
            raise ValueError("No fits were performed. Was the CV iterator empty? Were there no candidates?")
        first_index = len(self._candidates)
        self._candidates += candidates
        # In a halving search, the best of a round is not the one that is refitted.
        refit = (
            partial(self._try_refit, first_index)
            if search.refit and self._best_metric and not more_results
            else None
        )
        results = Evaluation(self._context, candidates, self._y, splits, is_search=True).run(
            self._best_metric, refit
        )
        results.report_fit_errors()
        self.batches.append(results)
        for name, values in (more_results or {}).items():
            self._more_results[name].extend(values)
        self.cv_results = search._format_results(
            self._candidates, len(splits), [self._make_record()], self._more_results
        )
        return dict(self.cv_results)

    def _make_record(self) -> dict[str, Any]:
        """The search's own formatting takes a record for each fit, or else one record of arrays."""
        tables = [batch.scores for batch in self.batches]
        record: dict[str, Any] = {
            "fit_time": np.vstack([batch.fit_seconds for batch in self.batches]),
            "score_time": np.vstack([batch.score_seconds for batch in self.batches]),
        }
        for side, label in enumerate(("test_scores", "train_scores")[: 1 + self._search.return_train_score]):
            record[label] = {name: np.vstack([table[name][side] for table in tables]) for name in tables[0]}
        return record

    def _try_refit(self, first_index: int, index: int) -> Any:
        # The error is raised again if this candidate stays the best.
        with suppress(Exception):
            return get_final_step(self.refit_candidate(first_index + index)[0])
        return None

    def refit_candidate(self, index: int) -> tuple[Any, float]:
        """The estimator, fitted by its own library on all rows, and the seconds that took."""
        if self._refit is None or self._refit[0] != index:
            estimator = make_candidate(self._search.estimator, self._candidates[index])
            start = time.perf_counter()
            _fit_on_every_core(estimator, self._context, self._y)
            self._refit = index, estimator, time.perf_counter() - start
        return self._refit[1:]


def _fit_on_every_core(estimator: Any, context: CallContext, y: Any) -> None:
    """A forest is the same for any `n_jobs`, which is restored afterwards."""
    final, X = get_final_step(estimator), context.X
    is_threaded = (
        get_family_name(final) in ("RandomForest", "ExtraTrees")
        and final.n_jobs is None
        and joblib.parallel.get_active_backend()[1] is None
        and _num_samples(X) >= MIN_ROWS_FOR_THREADED_REFIT
    )
    if is_threaded:
        final.n_jobs = get_thread_limit() or context.n_jobs or -1
    try:
        estimator.fit(X, *([] if y is None else [y]), **context.settings.fit_params)
    finally:
        if is_threaded:
            final.n_jobs = None


class _SweptSearch(BaseSearchCV):
    """`route_` says what scored the candidates, and why."""

    route_: Route

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Scores every candidate as scikit-learn's `fit` does, and refits the best with its own library."""
        has_callbacks = getattr(self, "_skl_callbacks", None) or hasattr(self, "_parent_callback_ctx")
        reason = "callbacks are set" if has_callbacks else find_unsupported_setting(self.n_jobs)
        if reason:
            super().fit(X, y, **params)
        route = Route("scikit-learn", reason) if reason else self._fit_candidates(X, y, params)
        self.route_ = record_route(route)
        return self

    @_fit_context(prefer_skip_nested_validation=False)  # type: ignore[untyped-decorator]
    def _fit_candidates(self, X: Any, y: Any, params: dict[str, Any]) -> Route:
        scorer, metric = self._get_scorers()
        X, y = make_indexable(X, y)
        routed = self._get_routed_params_for_fit(_check_method_params(X, params=params))
        split_params = routed.splitter.split
        self._checked_cv_orig = make_splitter(self.cv, y, self.estimator)
        self._check_input_parameters(X=X, y=y, split_params=split_params)
        self.n_splits_ = self._checked_cv_orig.get_n_splits(X, y, **split_params)
        settings = FitSettings(
            self.estimator,
            routed.estimator.fit,
            scorer,
            score_params=routed.scorer.score,
            with_training=bool(self.return_train_score),
            error_score=self.error_score,
        )
        # Under a callable `refit`, or with several metrics and no refit, any candidate may be chosen.
        has_best = settings.reads_only_predictions and not callable(self.refit) and metric in settings.scorers
        with CallContext(X, settings, self.n_jobs, self.verbose) as context:
            run = _SearchRun(self, context, y, split_params["groups"], metric if has_best else None)
            code = self._run_search.__code__
            if "callback_ctx" in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
                callback_context = self._init_callback_context(max_subtasks=1 + (self.refit is not False))
                self._run_search(run.evaluate_candidates, callback_ctx=callback_context)
            else:
                self._run_search(run.evaluate_candidates)
            self._store_results(run, scorer, metric)
        return context.log.make_route()

    def _store_results(self, run: _SearchRun, scorer: Any, metric: Any) -> None:
        self.multimetric_ = run.batches[0].is_multimetric
        if callable(self.scoring) and self.multimetric_:
            self._check_refit_for_multimetric(run.batches[0].scores)
            metric = self.refit
        if self.refit or not self.multimetric_:
            self.best_index_ = self._select_best_index(self.refit, metric, run.cv_results)
            if not callable(self.refit):
                self.best_score_ = run.cv_results[f"mean_test_{metric}"][self.best_index_]
            self.best_params_ = run.cv_results["params"][self.best_index_]
        if self.refit:
            self.best_estimator_, self.refit_time_ = run.refit_candidate(int(self.best_index_))
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
        self.scorer_ = getattr(scorer, "_scorers", scorer)
        self.cv_results_ = run.cv_results


class GridSearchCV(model_selection.GridSearchCV, _SweptSearch):
    """sklearn.model_selection.GridSearchCV, with work shared between candidates and splits."""


class RandomizedSearchCV(model_selection.RandomizedSearchCV, _SweptSearch):
    """sklearn.model_selection.RandomizedSearchCV, with work shared between candidates and splits."""


class HalvingGridSearchCV(_search_successive_halving.HalvingGridSearchCV, _SweptSearch):
    """sklearn.model_selection.HalvingGridSearchCV, with work shared in each round. It needs no enabling."""


class HalvingRandomSearchCV(_search_successive_halving.HalvingRandomSearchCV, _SweptSearch):
    """sklearn.model_selection.HalvingRandomSearchCV, with work shared in each round. It needs no enabling."""

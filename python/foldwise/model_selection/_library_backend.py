"""Schedules the fits that the engine does not run: by the estimator's own library, on every core."""

import math
import multiprocessing
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import joblib

from foldwise._runtime.parallel import ProcessRun, Work, get_thread_limit, run_on_backend, run_on_threads
from foldwise._sklearn import components
from foldwise._sklearn.equivalence import make_value_key
from foldwise._sklearn.fit_caches import make_binning_key
from foldwise._sklearn.pipelines import CandidatePipeline, is_plain_pipeline, make_candidate
from foldwise._sklearn.scored_fits import (
    FitResult,
    SplitFitter,
    SplitTask,
    TransformResult,
    is_default_scorer,
)
from foldwise._sklearn.step_tree import Stage, describe_shared_work, partition_candidates
from foldwise._sklearn.traits import get_final_step, get_input_tag
from foldwise.model_selection._context import CallContext
from foldwise.model_selection._families import Candidates
from foldwise.model_selection._splits import Split, defer_split

# The estimated remaining work for which processes are started: if `n_jobs` asks for them, and otherwise.
# They take seconds to start, and the interpreter cannot exit until they have.
MIN_SECONDS_WITH_N_JOBS, MIN_SECONDS_BY_DEFAULT = 0.5, 5.0
# A worker's memory: this much, and this many copies of X.
WORKER_BYTES, WORKER_COPIES = 200_000_000, 4


class SplitRequest(NamedTuple):
    """The candidates to fit on one split."""

    # The index of the target, and of the split.
    key: tuple[int, int]
    y: Any
    splits: Sequence[Split]
    candidates: Sequence[int]
    stage: Stage | None = None


def estimate_bytes(X: Any) -> int:
    return 8 * int(getattr(X, "nnz", math.prod(getattr(X, "shape", None) or (0,))))


def _count_default_workers(X: Any) -> int:
    """Every core, as far as half of the memory allows. A child process leaves the cores to its siblings."""
    if multiprocessing.parent_process() is not None:
        return 1
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    affordable_count = memory_bytes // (2 * (WORKER_BYTES + WORKER_COPIES * estimate_bytes(X)))
    return max(1, min(int(joblib.cpu_count()), affordable_count))


class LibraryBackend:
    def __init__(self, context: CallContext, candidates: Candidates) -> None:
        self._context, self._candidates = context, candidates
        self._settings = context.settings
        self._pipelines: dict[int, CandidatePipeline | None] = {}

    @cached_property
    def _estimators(self) -> list[Any]:
        """With the candidates' distinct values, which may be estimators too."""
        values = {id(value): value for params in self._candidates for value in params.values()}
        return [self._settings.estimator, *values.values()]

    @cached_property
    def _components(self) -> list[Any]:
        return list(components.list_components(self._estimators))

    @cached_property
    def _is_library_code(self) -> bool:
        """The user's own code may have side effects, so it runs in parallel only if `n_jobs` says so."""
        scorers = [scorer for scorer in self._settings.scorers.values() if not is_default_scorer(scorer)]
        functions = [getattr(scorer, "_score_func", scorer) for scorer in scorers]
        extras = components.list_components([functions, dict(self._settings.fit_params)])
        return all(map(components.is_library_code, [*self._components, *extras]))

    @cached_property
    def _uses_default_backend(self) -> bool:
        backend, _ = joblib.parallel.get_active_backend()
        return type(backend).__name__ == "LokyBackend" and not backend.nesting_level

    @cached_property
    def worker_count(self) -> int:
        n_jobs = self._context.n_jobs
        if get_thread_limit() is not None:
            return 1
        is_unset = n_jobs is None and joblib.parallel.get_active_backend()[1] is None
        is_on_cpu = not any(map(components.uses_gpu, self._components))
        if is_unset and self._uses_default_backend and self._is_library_code and is_on_cpu:
            return _count_default_workers(self._context.X)
        return int(joblib.effective_n_jobs(n_jobs))

    def uses_global_random_state(self, candidates: Iterable[int]) -> bool:
        """Whether exact results need scikit-learn's own fits in its own order, for numpy.random.seed."""
        if not self._context.is_exact or self._context.n_jobs not in (None, 1):
            return False
        estimators = (
            make_candidate(self._settings.estimator, self._candidates[index]) for index in candidates
        )
        return any(map(components.has_unseeded_component, estimators))

    def get_pipeline(self, candidate: int) -> CandidatePipeline | None:
        """None if the candidate can share no work. An unknown parameter raises scikit-learn's error."""
        if candidate not in self._pipelines:
            self._pipelines[candidate] = self._make_pipeline(self._candidates[candidate])
        return self._pipelines[candidate]

    def _make_pipeline(self, params: Mapping[str, Any]) -> CandidatePipeline | None:
        settings, estimator = self._settings, self._settings.estimator
        names = list(settings.fit_params)
        if is_plain_pipeline(estimator):
            prefixes = tuple(f"{name}__" for name, _ in estimator.steps)
            if not all(name.startswith(prefixes) for name in names) or params.keys() & {
                "steps",
                "verbose",
                "transform_input",
            }:
                return None
        if settings.return_estimator:
            return None
        shares_fits = settings.reads_only_predictions and all(
            name.endswith("sample_weight") for name in names
        )
        keys = {name: make_value_key(value) for name, value in params.items()}
        pipeline = CandidatePipeline.from_template(estimator, keys, params, shares_fits)
        steps = [step for step in (*pipeline.transformers, pipeline.final) if not step.is_skipped]
        if pipeline.final.is_skipped or get_input_tag(steps[0].estimator, "pairwise"):
            return None
        return pipeline

    def fit_transformers(self, requests: Sequence[SplitRequest]) -> Iterator[TransformResult]:
        return self._run_tasks(
            [fitter.transform_features for fitter in self._make_fitters(requests, False)], False
        )

    def score_candidates(self, requests: Sequence[SplitRequest]) -> Iterator[FitResult]:
        candidates = sorted({candidate for request in requests for candidate in request.candidates})
        pipelines = [pipeline for pipeline in map(self.get_pipeline, candidates) if pipeline]
        self._context.log.add_library_notes(describe_shared_work(pipelines))
        finals = [pipeline.final.estimator for pipeline in pipelines] or [
            get_final_step(self._settings.estimator)
        ]
        uses_threads = all(map(components.releases_gil, finals)) and self._can_use_threads(finals, requests)
        return self._run_tasks(
            [fitter.score_candidates for fitter in self._make_fitters(requests, True)], uses_threads
        )

    def score_in_order(self, requests: Iterable[SplitRequest]) -> Iterator[FitResult]:
        """One fit after another, by scikit-learn's own function."""
        for request in requests:
            yield from self._make_fitter(request, request.candidates, {}, None).score_candidates()

    def _can_use_threads(self, finals: list[Any], requests: Sequence[SplitRequest]) -> bool:
        """Transformers hold the GIL, so they must be few beside the final fits."""
        is_transformed = is_plain_pipeline(self._settings.estimator) and requests[0].stage is None
        return (
            self._is_library_code
            and all(map(components.is_thread_safe, [*self._components, *finals]))
            and not (is_transformed and len(finals) < 4)
        )

    def _make_fitter(
        self,
        request: SplitRequest,
        candidates: Sequence[int],
        pipelines: Mapping[int, CandidatePipeline],
        seed: int | None,
    ) -> SplitFitter:
        params = {candidate: self._candidates[candidate] for candidate in candidates}
        shared = {candidate: pipelines[candidate] for candidate in candidates if candidate in pipelines}
        task = SplitTask(
            request.key,
            request.y,
            defer_split(request.splits, request.key[1]),
            params,
            shared,
            seed,
            request.stage,
        )
        return SplitFitter(self._context.X, self._settings, task)

    def _make_fitters(self, requests: Sequence[SplitRequest], divides_splits: bool) -> Iterator[SplitFitter]:
        seed = None
        if self._is_library_code and components.has_unseeded_component(self._estimators):
            # The results must not depend on the process that a fit runs in.
            seed = self._context.get_default_seed()
        for index, request in enumerate(requests):
            pipelines = {
                candidate: pipeline
                for candidate in request.candidates
                if (pipeline := self.get_pipeline(candidate))
            }
            parts = [list(request.candidates)]
            if divides_splits and pipelines:
                parts = self._partition_request(pipelines, index, len(requests))
                parts += [[candidate] for candidate in request.candidates if candidate not in pipelines]
            elif divides_splits:
                parts = [[candidate] for candidate in request.candidates]
            split_seed = None if seed is None else seed + 100_003 * (request.key[1] + 7919 * request.key[0])
            yield from (self._make_fitter(request, part, pipelines, split_seed) for part in parts)

    def _partition_request(
        self, pipelines: Mapping[int, CandidatePipeline], index: int, request_count: int
    ) -> list[list[int]]:
        if not _shares_inputs(pipelines):
            return partition_candidates(pipelines, request_count, self.worker_count)
        # Whole splits share the most, so only those that would leave workers idle at the end are divided.
        last_count = request_count % self.worker_count
        if index < request_count - last_count:
            return [list(pipelines)]
        return partition_candidates(pipelines, last_count, self.worker_count)

    def _run_tasks(self, works: Sequence[Work], uses_threads: bool) -> Iterator[Any]:
        if self.worker_count == 1 or len(works) == 1:
            return (item for work in works for item in work())
        self._context.log.add_library_notes([f"up to {self.worker_count} fits at a time"])
        n_jobs = self._context.n_jobs
        if not self._uses_default_backend:
            return run_on_backend(works, n_jobs)
        if uses_threads:
            return run_on_threads(works, self.worker_count)
        return iter(
            ProcessRun(
                works,
                self.worker_count,
                MIN_SECONDS_BY_DEFAULT if n_jobs is None else MIN_SECONDS_WITH_N_JOBS,
            )
        )


def _shares_inputs(pipelines: Mapping[int, CandidatePipeline]) -> bool:
    """Whether the candidates' fits on one split share transformers or binned rows."""
    first = next(iter(pipelines.values()))
    return bool(first.transformers) or make_binning_key(first.final.estimator) is not None

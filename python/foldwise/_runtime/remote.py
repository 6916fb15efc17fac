"""Built-in sweeps on a cluster: each worker sweeps a batch of splits, and the engine here scores them."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from foldwise import _engine
from foldwise._runtime.executors import Executor, LocalExecutor
from foldwise._runtime.session import MainThreadDispatcher, Session
from foldwise._types import Array, Block, Failure, FeatureArrays, Floats, Item, Params, Request

# More batches balance the load and lose less if a worker dies. Fewer repeat less shared computation.
BATCHES_PER_WORKER = 2
# A Failure with this candidate index reports, in `cause`, the name of the algorithm that a worker ran.
ALGORITHM_SENTINEL = -1


@dataclass(frozen=True)
class Job:
    model: str
    variant: str
    level_counts: list[int]
    times: Floats
    target: Floats
    class_count: int
    weights: Floats
    plan: _engine.SplitPlan
    candidates: list[Params]
    max_training_rows: int
    seed: int
    is_scaled: bool


def _align_array(array: Array) -> Array:
    """Unpickling may leave an array at any address."""
    return np.require(array, requirements=("C", "A"))


def sweep_batch(
    arrays: FeatureArrays, job: Job, splits: list[int], candidate_indices: list[int]
) -> Iterator[Item]:
    run = _engine.Run()
    # Dask runs one task on each of a worker's threads.
    run.set("threads", "1")
    run.set("seed", str(job.seed))
    run.set("scale", "standard" if job.is_scaled else "none")
    numeric_features, codes, times, target, weights = (
        _align_array(array)
        for array in (arrays.numeric_features, arrays.codes, job.times, job.target, job.weights)
    )
    data = _engine.Dataset(numeric_features, codes, job.level_counts, times, target, job.class_count, weights)
    sweep = _engine.Sweep(
        run, job.model, job.variant, data, job.plan, [job.candidates[index] for index in candidate_indices]
    )
    blocks, failures = sweep.predict(splits, job.max_training_rows)
    for split, is_training, candidates, rows, values in blocks:
        yield Block(split, is_training, [candidate_indices[index] for index in candidates], rows, values)
    for candidate, cause in failures:
        yield Failure(candidate_indices[candidate], cause)
    yield Failure(ALGORITHM_SENTINEL, sweep.algorithm)


def _split_batches(items: list[int], count: int) -> list[list[int]]:
    return [batch.tolist() for batch in np.array_split(items, max(1, min(count, len(items))))]


class RemoteSweep:
    def __init__(self, dispatcher: MainThreadDispatcher, model: str, variant: str) -> None:
        self._dispatcher = dispatcher
        self._model = model
        self._variant = variant
        self.algorithm = ""

    def predict_splits(self, request: Request) -> Iterator[Item]:
        data = request.data
        job = Job(
            model=self._model,
            variant=self._variant,
            level_counts=[len(levels) for _, levels in data.schema.categorical_features],
            times=data.times,
            target=data.target,
            class_count=len(data.schema.classes),
            weights=data.weights,
            plan=request.plan,
            candidates=request.candidates,
            max_training_rows=request.max_training_rows,
            seed=request.seed,
            is_scaled=request.is_scaled,
        )
        return self._dispatcher.stream_items(
            self._distribute_tasks(FeatureArrays(data.numeric_features, data.codes), job, request.splits)
        )

    def _distribute_tasks(self, arrays: FeatureArrays, job: Job, splits: list[int]) -> Iterator[Item]:
        executor = self._dispatcher.executor
        worker_count = executor.get_worker_count()
        # Candidates share more than splits do, so they are separated only to occupy idle workers.
        tasks = [
            (batch, candidate_indices)
            for batch in _split_batches(splits, BATCHES_PER_WORKER * worker_count)
            for candidate_indices in _split_batches(
                list(range(len(job.candidates))), worker_count // len(splits)
            )
        ]
        for item in executor.map(sweep_batch, arrays, job, tasks):
            if isinstance(item, Failure) and item.candidate == ALGORITHM_SENTINEL:
                self.algorithm = f"{item.cause}, on a Dask cluster"
            else:
                yield item


def _make_remote_sweep(dispatcher: MainThreadDispatcher, model: str, variant: str) -> RemoteSweep | None:
    return RemoteSweep(dispatcher, model, variant) if dispatcher.executor.is_remote else None


def choose_executor(client: Any = None, n_jobs: int | None = None) -> Executor:
    """The given client; or else that of joblib's Dask backend, if it is active; or else this machine."""
    if client is None and "distributed" in sys.modules and "joblib" in sys.modules:
        backend, _ = sys.modules["joblib"].parallel.get_active_backend()
        client = backend.client if type(backend).__name__ == "DaskDistributedBackend" else None
    if client is None:
        return LocalExecutor(n_jobs)
    from foldwise._runtime.cluster import DaskExecutor

    return DaskExecutor(client)


def open_session(client: Any = None, n_jobs: int | None = None, quiet: bool = False) -> Session:
    """A session whose built-in sweeps go to the cluster, if there is one."""
    session = Session(choose_executor(client, n_jobs), quiet)
    if session.dispatcher.executor.is_remote:
        session.run.set_sweep_factory(partial(_make_remote_sweep, session.dispatcher))
    return session

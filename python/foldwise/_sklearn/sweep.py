"""A study's task: fits some candidates on one split, and passes their predictions to the engine."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from foldwise import _engine
from foldwise._sklearn.pipelines import CandidatePipeline, clone_with_seed, make_weight_params
from foldwise._sklearn.responses import ResponseSpec
from foldwise._sklearn.source import take_input_rows, take_rows
from foldwise._sklearn.step_tree import FailedBranch, FittedFinal, Stage, StepTree
from foldwise._types import Block, Failure, Floats, Item, Rows


@dataclass(frozen=True)
class Job:
    pipelines: list[CandidatePipeline]
    spec: ResponseSpec
    y: Any
    weights: Floats
    plan: _engine.SplitPlan
    # The training and held-out rows of the splits that the splitter did not list in ascending order.
    row_orders: dict[int, list[Rows]]
    # If X is a precomputed kernel, the column that belongs to each row.
    kernel_columns: Rows | None
    max_training_rows: int
    seed: int


def format_error(error: Exception) -> str:
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0].rstrip('.')}" if lines else type(error).__name__


def _predict_fitted(fit: FittedFinal, job: Job, split: int, scored: list[Rows]) -> Iterator[Block]:
    spec, estimator = job.spec, fit.estimator
    methods = spec.select_methods(estimator)
    for side, (rows, features) in enumerate(zip(scored, fit.stage.scored, strict=True)):
        # The engine passes a metric the rows in ascending order, which the responses must match.
        order = np.argsort(rows)
        for candidates, outputs in zip(fit.groups, fit.predict_groups(methods, features), strict=True):
            responses = spec.to_responses(estimator, zip(methods, outputs, strict=True), len(rows))
            responses = {method: response[order] for method, response in responses.items()}
            values = spec.encode_responses(responses).reshape(1, -1)
            for candidate in candidates:
                yield Block(split, side == 1, [candidate], rows[order], values, responses)


def sweep_split(X: Any, job: Job, split: int, candidates: list[int]) -> Iterator[Item]:
    training, held_out = job.row_orders.get(split) or (
        job.plan.get_training_rows(split),
        np.sort(job.plan.get_held_out_rows(split)),
    )
    scored = [held_out]
    if job.max_training_rows:
        scored.append(job.plan.sample_training_rows(split, job.max_training_rows))
    columns = None if job.kernel_columns is None else job.kernel_columns[training]
    stage = Stage(
        take_input_rows(X, training, columns), [take_input_rows(X, rows, columns) for rows in scored]
    )
    weights = job.weights[training] if job.weights.size else None
    tree = StepTree(
        {candidate: job.pipelines[candidate] for candidate in candidates},
        take_rows(job.y, training),
        partial(clone_with_seed, seed=job.seed),
        lambda step, is_final: make_weight_params(step.estimator, weights, is_final),
    )
    for fit in tree.fit_candidates(stage):
        if isinstance(fit, FittedFinal):
            try:
                yield from _predict_fitted(fit, job, split, scored)
                continue
            except Exception as error:
                fit = FailedBranch(fit.candidates, error)
        yield from (Failure(candidate, format_error(fit.error)) for candidate in fit.candidates)

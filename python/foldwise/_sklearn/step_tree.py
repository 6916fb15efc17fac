"""Fits some candidates on one split. Their steps form a tree, and each node of it is fitted once."""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from foldwise._sklearn.equivalence import has_converged, has_restarts
from foldwise._sklearn.fit_caches import (
    BinnedData,
    FitCache,
    RestartCache,
    can_omit_column_names,
    make_binning_key,
)
from foldwise._sklearn.pipelines import CandidatePipeline, Step, fit_transformer
from foldwise._sklearn.rounds import predict_staged
from foldwise._types import Array

# Enough that no worker is idle for long while the last task runs.
TASKS_PER_WORKER = 4


class Stage(NamedTuple):
    """A split's features after some steps: the training rows, and each set of rows to predict."""

    training: Any
    scored: list[Any]

    def copy(self) -> "Stage":
        training = _copy_values(self.training)
        return Stage(
            training, [training if rows is self.training else _copy_values(rows) for rows in self.scored]
        )


class Leaf(NamedTuple):
    """Candidates with the same transformers, and the input of their final steps."""

    candidates: list[int]
    stage: Stage
    # The name and the fitted estimator of each.
    transformers: tuple[tuple[str, Any], ...] = ()


class FailedBranch(NamedTuple):
    candidates: list[int]
    error: Exception


@dataclass(frozen=True)
class FittedFinal:
    """One fit of a final step, and the candidates that it serves."""

    estimator: Any
    # The candidates of a group define the same model.
    groups: list[list[int]]
    # Of each group, ascending. The last is the estimator's own.
    rounds: list[int]
    stage: Stage
    transformers: tuple[tuple[str, Any], ...]

    @property
    def candidates(self) -> list[int]:
        return [candidate for group in self.groups for candidate in group]

    def predict_groups(self, methods: Sequence[str], X: Any) -> Iterator[tuple[Array, ...]]:
        """For each group, the output of each method."""
        if len(self.groups) == 1:
            return iter([call_methods(self.estimator, methods, X)])
        return zip(*(predict_staged(self.estimator, name, X, self.rounds) for name in methods), strict=True)


def _copy_values(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return values.copy(order="K")
    return values.copy() if hasattr(values, "copy") else values


def call_methods(estimator: Any, methods: Sequence[str], X: Any) -> tuple[Array, ...]:
    """Only the last method gets X itself, since an estimator may modify its input."""
    inputs = [*(_copy_values(X) for _ in methods[1:]), X]
    return tuple(
        getattr(estimator, method)(features) for method, features in zip(methods, inputs, strict=True)
    )


def group_candidates(candidates: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for candidate in candidates:
        groups.setdefault(key(candidate), []).append(candidate)
    return list(groups.values())


@dataclass(frozen=True)
class StepTree:
    pipelines: Mapping[int, CandidatePipeline]
    # Of the training rows.
    y: Any
    make_unfitted: Callable[[Any], Any]
    # The keyword arguments of a step's `fit`, given whether it is the final step.
    get_fit_params: Callable[[Step, bool], Mapping[str, Any]]

    def fit_candidates(self, stage: Stage) -> Iterator[FittedFinal | FailedBranch]:
        for leaf in self.fit_transformers(Leaf(list(self.pipelines), stage)):
            yield from self.fit_final_steps(leaf) if isinstance(leaf, Leaf) else [leaf]

    def fit_transformers(self, node: Leaf) -> Iterator[Leaf | FailedBranch]:
        """Fits the transformers that follow those of `node`."""
        depth = len(node.transformers)

        def get_next_key(candidate: int) -> Hashable:
            return tuple(step.key for step in self.pipelines[candidate].transformers[depth : depth + 1])

        branches = group_candidates(node.candidates, get_next_key)
        for branch in branches:
            # A step may modify its input.
            stage = node.stage if branch is branches[-1] else node.stage.copy()
            steps = self.pipelines[branch[0]].transformers
            if depth == len(steps):
                yield Leaf(branch, stage, node.transformers)
                continue
            try:
                transformer, stage = self._fit_transformer(steps[depth], stage)
            except Exception as error:
                yield FailedBranch(branch, error)
            else:
                fitted = (*node.transformers, (steps[depth].name, transformer))
                yield from self.fit_transformers(Leaf(branch, stage, fitted))

    def fit_final_steps(self, leaf: Leaf) -> Iterator[FittedFinal | FailedBranch]:
        branches = group_candidates(leaf.candidates, lambda candidate: self.pipelines[candidate].final.key)
        pipelines = [self.pipelines[branch[0]] for branch in branches]
        # A pipeline has `rounds` only if nothing but its predictions is read.
        if all(
            item.rounds and can_omit_column_names(item.final.estimator, leaf.stage.training)
            for item in pipelines
        ):
            training, *scored = (
                frame.to_numpy(np.float64) for frame in (leaf.stage.training, *leaf.stage.scored)
            )
            leaf = leaf._replace(stage=Stage(training, scored))
        keys = [make_binning_key(pipeline.final.estimator) for pipeline in pipelines]
        for indices in group_candidates(range(len(branches)), keys.__getitem__):
            binned = BinnedData() if keys[indices[0]] is not None and len(indices) > 1 else None
            for index in indices:
                yield from self._fit_branch(branches[index], leaf, binned, is_only_branch=len(branches) == 1)

    def _fit_transformer(self, step: Step, stage: Stage) -> tuple[Any, Stage]:
        if step.is_skipped:
            return step.estimator, stage
        transformer = self.make_unfitted(step.estimator)
        params = self.get_fit_params(step, False)
        training = fit_transformer(transformer, stage.training, _copy_values(self.y), params)
        return transformer, Stage(training, [transformer.transform(features) for features in stage.scored])

    def _fit_branch(
        self, branch: list[int], leaf: Leaf, cache: FitCache | None, is_only_branch: bool
    ) -> Iterator[FittedFinal | FailedBranch]:
        """The candidates differ at most in their rounds, or in their iteration limit."""

        def get_limit(candidate: int) -> int:
            return self.pipelines[candidate].rounds or self.pipelines[candidate].max_iterations or 0

        groups = group_candidates(sorted(branch, key=get_limit), get_limit)
        is_staged = self.pipelines[branch[0]].rounds is not None
        if len(groups) > 1 and has_restarts(self.pipelines[branch[0]].final.estimator):
            cache = RestartCache()
        while groups:
            served, groups = (groups, []) if is_staged else (groups[:1], groups[1:])
            stage = leaf.stage if is_only_branch and not groups else leaf.stage.copy()
            try:
                estimator = self._fit_final(self.pipelines[served[-1][0]].final, stage.training, cache)
            except Exception as error:
                yield FailedBranch(sum(served, []), error)
                continue
            if groups and has_converged(estimator):
                served, groups = [sum(groups, served[0])], []
            rounds = [get_limit(group[0]) for group in served]
            yield FittedFinal(estimator, served, rounds, stage, leaf.transformers)

    def _fit_final(self, step: Step, X: Any, cache: FitCache | None) -> Any:
        estimator, params = self.make_unfitted(step.estimator), self.get_fit_params(step, True)
        if cache is not None and params.keys() <= {"sample_weight"}:
            return cache.fit(estimator, X, _copy_values(self.y), params)
        estimator.fit(X, *([] if self.y is None else [_copy_values(self.y)]), **params)
        return estimator


def partition_candidates(
    pipelines: Mapping[int, CandidatePipeline], split_count: int, worker_count: int
) -> list[list[int]]:
    """The candidates of each task. Those that share work are separated only where workers would be idle."""
    if worker_count == 1:
        return [list(pipelines)]
    families = group_candidates(
        pipelines, lambda candidate: tuple(step.key for step in pipelines[candidate].transformers[:1])
    )
    part_count = math.ceil(TASKS_PER_WORKER * worker_count / (split_count * len(families)))
    parts: list[list[int]] = []
    for family in families:
        fits = group_candidates(family, lambda candidate: pipelines[candidate].fit_key)
        parts += [sum(fits[first::part_count], []) for first in range(min(part_count, len(fits)))]
    return parts


def describe_shared_work(pipelines: Collection[CandidatePipeline]) -> list[str]:
    fit_count = len({pipeline.fit_key for pipeline in pipelines})
    first_steps = [pipeline.transformers[0].key for pipeline in pipelines if pipeline.transformers]
    model_count = len({(pipeline.fit_key, pipeline.rounds) for pipeline in pipelines})
    is_binned = fit_count > 1 and make_binning_key(next(iter(pipelines)).final.estimator) is not None
    descriptions = {
        "unchanged steps fitted once a split": len(set(first_steps)) < len(first_steps),
        "one fit a split for every number of rounds": fit_count < model_count,
        "work shared between equivalent candidates": model_count < len(pipelines),
        "rows binned once a split": is_binned,
    }
    return [description for description, applies in descriptions.items() if applies]

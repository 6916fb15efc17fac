"""The engine's sweep of some candidates on one batch of splits."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foldwise import _engine
from foldwise._sklearn.pipelines import make_candidate
from foldwise._types import Array, Floats, Params
from foldwise.model_selection._context import CallContext
from foldwise.model_selection._families import Candidates, Family
from foldwise.model_selection._mapping import EngineCandidate, Rejections, Settings
from foldwise.model_selection._problem import Problem, SplitBatch
from foldwise.model_selection._route import FallbackRequired

# Predictions that are held at once.
MAX_BUFFERED_VALUES = 10_000_000
# Sweeps run side by side while their datasets together have at most this many values.
MAX_CONCURRENT_VALUES = 20_000_000


@dataclass(frozen=True, eq=False)
class SweepGroup:
    """Distinct candidates that differ only in their engine parameters, on one batch of splits."""

    context: CallContext
    problem: Problem
    family: Family
    batch: SplitBatch
    candidates: list[EngineCandidate]
    # For each, the equivalent ones among `call_candidates`.
    members: list[list[int]]
    call_candidates: Candidates
    # The response method that each scorer reads.
    methods: tuple[str, ...]
    # Gives a search's refitted final step, by index into `call_candidates`.
    refit: Callable[[int], Any] | None = None

    @property
    def settings(self) -> list[Settings]:
        return [self.family.settings[members[0]] for members in self.members]

    @property
    def prefix(self) -> str:
        return self.family.prefix

    @property
    def with_training(self) -> bool:
        return self.context.settings.with_training

    @property
    def fit_count(self) -> int:
        return len(self.batch.splits) * sum(map(len, self.members))

    def list_settings(self, index: int) -> list[Settings]:
        return [self.family.settings[member] for member in self.members[index]]

    def make_estimator(self, index: int) -> Any:
        """The user's whole estimator, unfitted."""
        return make_candidate(self.context.settings.estimator, self.call_candidates[self.members[index][0]])

    def get_refit(self, index: int) -> Any:
        """The final step as scikit-learn fits it on all rows, if the call needs that anyway. Else None."""
        return self.refit(self.members[index][0]) if self.refit else None

    def select(self, indices: Collection[int]) -> "SweepGroup":
        return replace(
            self,
            candidates=[self.candidates[index] for index in indices],
            members=[self.members[index] for index in indices],
        )

    def remove(self, indices: Collection[int]) -> "SweepGroup":
        return self.select([index for index in range(len(self.members)) if index not in indices])

    def expand_members(self) -> "SweepGroup":
        """With one entry for each of the call's candidates."""
        pairs = [
            (candidate, member)
            for candidate, members in zip(self.candidates, self.members, strict=True)
            for member in members
        ]
        return replace(
            self, candidates=[candidate for candidate, _ in pairs], members=[[member] for _, member in pairs]
        )

    def open_sweep(self) -> _engine.Sweep:
        """Raises InputError if the learner does not accept some candidate."""
        run, batch, first = self.context.session.run, self.batch, self.candidates[0]
        run.set("scale", "standard" if batch.is_scaled else "none")
        run.set("seed", str(first.seed or 0))
        params = [candidate.params for candidate in self.candidates]
        return _engine.Sweep(run, first.model, first.variant, batch.data, batch.plan, params)

    def predict_splits(
        self, candidates: Sequence[Params], data: _engine.Dataset | None = None, model: str | None = None
    ) -> Iterator[tuple[int, int, Array, Floats]]:
        """An auxiliary sweep: each split and side, with its rows and candidates by rows by outputs."""
        first = self.candidates[0]
        group = replace(
            self,
            batch=self.batch if data is None else replace(self.batch, data=data),
            candidates=[
                EngineCandidate(model, params) if model else replace(first, params=params)
                for params in candidates
            ],
            members=[[] for _ in candidates],
        )
        for chunk in predict_groups([group], divides_candidates=False):
            for cause in chunk.failures.values():
                raise FallbackRequired(cause)
            yield from chunk.iterate_splits()


def run_tasks(context: CallContext, tasks: Sequence[_engine.SweepTask]) -> None:
    session = context.session
    # A cluster's sweeps are driven by the calling thread, one at a time.
    bundles = [[task] for task in tasks] if session.dispatcher.executor.is_remote else [tasks]
    for bundle in bundles:
        context.run_engine(partial(_engine.run_tasks, session.run, bundle))


def list_failures(task: _engine.SweepTask) -> Rejections:
    return {index: f"a candidate failed: {cause.rstrip('.')}" for index, cause in task.failures.items()}


class PredictionChunk(NamedTuple):
    """The predictions of a group's candidates on some consecutive splits."""

    group: SweepGroup
    # Into the problem's splits.
    splits: range
    # For the held-out and training rows: each split's offset, the problem's rows, and candidates by rows by
    # outputs.
    sides: list[tuple[Array, Array, Floats]]
    failures: Rejections
    algorithm: str

    def iterate_splits(self) -> Iterator[tuple[int, int, Array, Floats]]:
        """Each split and side, with its rows in the splitter's order and their values."""
        problem = self.group.problem
        for side, (offsets, rows, values) in enumerate(self.sides):
            for split, begin, end in zip(self.splits, offsets[:-1], offsets[1:], strict=True):
                if end - begin == 1 or self.group.batch.rows is not None:
                    yield split, side, rows[begin:end], values[:, begin:end]
                else:
                    split_rows = problem.splits[split][1 - side]
                    yield (
                        split,
                        side,
                        split_rows,
                        values[:, begin + np.searchsorted(rows[begin:end], split_rows)],
                    )


def _divide_group(group: SweepGroup, divides_candidates: bool) -> Iterator[tuple[SweepGroup, range, int]]:
    """Parts whose predictions fit the buffer: the candidates, the batch's splits and the value count."""
    batch = group.batch
    class_count = len(batch.data.schema.classes)
    rows = len(batch.data.numeric_features) if group.with_training else len(batch.plan.get_held_out_rows(0))
    width = rows * (class_count if class_count > 2 else 1)
    candidates, splits = range(len(group.candidates)), range(len(batch.splits))
    candidate_step = max(1, MAX_BUFFERED_VALUES // width) if divides_candidates else len(candidates)
    for first in candidates[::candidate_step]:
        part = group.select(candidates[first : first + candidate_step])
        split_step = max(1, MAX_BUFFERED_VALUES // (width * len(part.candidates)))
        for split in splits[::split_step]:
            span = splits[split : split + split_step]
            yield part, span, width * len(part.candidates) * len(span)


def _predict_parts(parts: Sequence[tuple[SweepGroup, range]]) -> Iterator[PredictionChunk]:
    sweeps = [group.open_sweep() for group, _ in parts]
    tasks = [
        _engine.PredictionTask(sweep, span.start, len(span), group.with_training)
        for sweep, (group, span) in zip(sweeps, parts, strict=True)
    ]
    run_tasks(parts[0][0].context, tasks)
    for (group, span), sweep, task in zip(parts, sweeps, tasks, strict=True):
        sides = [
            (
                offsets.astype(np.intp),
                group.batch.to_problem_rows(rows),
                values.reshape(len(values), len(rows), -1),
            )
            for offsets, rows, values in map(
                task.release_prediction_arrays, (False, True)[: 1 + group.with_training]
            )
        ]
        splits = group.batch.splits[span.start : span.stop]
        yield PredictionChunk(group, splits, sides, list_failures(task), sweep.algorithm)


def predict_groups(
    groups: Sequence[SweepGroup], divides_candidates: bool = True
) -> Iterator[PredictionChunk]:
    parts: list[tuple[SweepGroup, range]] = []
    buffered_count = 0
    for group in groups:
        for part, span, value_count in _divide_group(group, divides_candidates):
            if parts and buffered_count + value_count > MAX_BUFFERED_VALUES:
                yield from _predict_parts(parts)
                parts, buffered_count = [], 0
            parts.append((part, span))
            buffered_count += value_count
    if parts:
        yield from _predict_parts(parts)

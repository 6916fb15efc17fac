"""Translates each candidate for the engine, and groups those that it can run into sweeps."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

from sklearn.base import is_classifier

from foldwise import _engine
from foldwise._sklearn.components import has_unseeded_component
from foldwise._sklearn.step_tree import Stage
from foldwise.model_selection._batches import convert_stage, make_whole_batch, transform_split
from foldwise.model_selection._context import CallContext
from foldwise.model_selection._families import Candidates, Family
from foldwise.model_selection._library_backend import LibraryBackend, SplitRequest, estimate_bytes
from foldwise.model_selection._mapping import DataTraits, EngineCandidate, Rejections, SplitSizesDiffer
from foldwise.model_selection._preprocessing import Transform, compile_transformers
from foldwise.model_selection._problem import Problem, SplitBatch
from foldwise.model_selection._results import Results
from foldwise.model_selection._route import REJECTION_ERRORS, require_or_fall_back
from foldwise.model_selection._scoring import EngineScorer
from foldwise.model_selection._splits import Split
from foldwise.model_selection._sweeps import SweepGroup
from foldwise.model_selection._vectorizers import VectorizerCompiler

# The transformed splits that are held at once: their estimated size, and their number.
MAX_TRANSFORMED_BYTES, MAX_TRANSFORMED_SPLITS = 200_000_000, 64


class TransformedSplit(NamedTuple):
    """The output of scikit-learn's transformers, for the candidates that the engine leaves undone."""

    # Into the call's splits.
    split: int
    candidates: list[int]
    stage: Stage


class Translation(NamedTuple):
    candidate: EngineCandidate
    methods: tuple[str, ...]
    # Equal for candidates that share a sweep, and for equivalent ones.
    sweep_key: Hashable
    model_key: Hashable


@dataclass
class FamilyState:
    family: Family
    problem: Problem
    scorer: EngineScorer
    # By the traits of the data, and then by candidate. None for a rejected one.
    translations: dict[Hashable, dict[int, Translation | None]] = field(default_factory=dict)


class EngineBackend:
    def __init__(
        self,
        context: CallContext,
        library: LibraryBackend,
        candidates: Candidates,
        y: Any,
        splits: Sequence[Split],
        results: Results,
    ) -> None:
        self._context, self._library, self._candidates = context, library, candidates
        self._y, self._splits, self._results = y, splits, results
        # By whether the final step is a classifier.
        self._problems: dict[bool, tuple[Problem, EngineScorer]] = {}
        self._vectorizers = VectorizerCompiler(context.X)
        # Why a candidate was rejected on some split.
        self.reasons: dict[int, str] = {}

    def get_scorer(self, group: SweepGroup) -> EngineScorer:
        return self._problems[bool(group.problem.classes.size)][1]

    def reject_candidates(self, candidates: Iterable[int], reason: object) -> None:
        for candidate in candidates:
            self.reasons.setdefault(candidate, str(reason))

    def reject_members(self, group: SweepGroup, rejections: Rejections) -> SweepGroup:
        """Returns the rest of the group."""
        for index, reason in rejections.items():
            self.reject_candidates(group.members[index], reason)
        return group.remove(rejections) if rejections else group

    def generate_groups(self, families: Sequence[Family]) -> Iterator[SweepGroup | list[TransformedSplit]]:
        """A list follows the groups that were made from its splits."""
        transformed: dict[Problem, list[tuple[FamilyState, list[int]]]] = {}
        for family in families:
            members = list(family.settings)
            try:
                state = self._make_state(family)
                batch = make_whole_batch(state.problem, family, self._context.session.run)
            except REJECTION_ERRORS as error:
                self.reject_candidates(members, error)
                continue
            if batch is not None:
                deferred: list[int] = []
                yield from self._group_candidates(state, batch, members, deferred)
                members = deferred
            if not members:
                continue
            if transform := self._compile_transformers(family):
                yield from self._transform_by_arrays(state, members, transform)
            elif self._library.get_pipeline(members[0]) is None or (
                self._context.is_exact and has_unseeded_component(family.transformers)
            ):
                self.reject_candidates(members, "the transformers must be fitted with the final step")
            else:
                transformed.setdefault(state.problem, []).append((state, members))
        for problem, entries in transformed.items():
            yield from self._transform_by_library(problem, entries)

    def _compile_transformers(self, family: Family) -> Transform | None:
        transform = compile_transformers(family.transformers, self._context.X)
        if transform is None and family.sparse_mapping is not None:
            return self._vectorizers.compile_steps(family.transformers)
        return transform

    def _make_state(self, family: Family) -> FamilyState:
        settings = self._context.settings
        params = {name: value for name, value in settings.fit_params.items() if value is not None}
        weights = params.pop(f"{family.prefix}sample_weight", None)
        require_or_fall_back(
            not params, f"the engine does not take the fit parameter {next(iter(params), '')}"
        )
        require_or_fall_back(
            weights is None or family.mapping.accepts_weights, "this estimator's weights are not reproduced"
        )
        classifies = is_classifier(family.final)
        if classifies not in self._problems:
            problem = Problem(self._context.X, self._y, self._splits, weights, classifies)
            self._problems[classifies] = problem, EngineScorer(settings, problem, self._results)
        return FamilyState(family, *self._problems[classifies])

    def _transform_by_arrays(
        self, state: FamilyState, members: list[int], transform: Transform
    ) -> Iterator[SweepGroup]:
        for split in range(len(state.problem.splits)):
            try:
                batch = transform_split(state.problem, state.family, split, transform)
            except REJECTION_ERRORS as error:
                self.reject_candidates(members, error)
            else:
                yield from self._group_candidates(state, batch, members)

    def _transform_by_library(
        self, problem: Problem, entries: list[tuple[FamilyState, list[int]]]
    ) -> Iterator[SweepGroup | list[TransformedSplit]]:
        # One member stands for each family.
        by_member = {members[0]: (state, members) for state, members in entries}
        affordable_count = MAX_TRANSFORMED_BYTES // (1 + len(entries) * estimate_bytes(self._context.X))
        step = max(self._library.worker_count, min(MAX_TRANSFORMED_SPLITS, affordable_count))
        indices = problem.split_indices.tolist()
        for first in range(0, len(indices), step):
            positions = {index: first + offset for offset, index in enumerate(indices[first : first + step])}
            requests = [
                SplitRequest((0, index), self._y, self._splits, list(by_member)) for index in positions
            ]
            outputs = []
            for (_, index), candidates, stage in sorted(
                self._library.fit_transformers(requests), key=lambda item: item[:2]
            ):
                for state, members in map(by_member.__getitem__, candidates):
                    if stage is None:
                        self.reject_candidates(members, "a transformer failed")
                        continue
                    outputs.append(TransformedSplit(index, members, stage))
                    try:
                        batch = convert_stage(problem, state.family, positions[index], stage)
                    except REJECTION_ERRORS as error:
                        self.reject_candidates(members, error)
                    else:
                        yield from self._group_candidates(state, batch, members)
            yield outputs

    def _translate_candidate(
        self, state: FamilyState, member: int, make_traits: Callable[[frozenset[str]], DataTraits]
    ) -> Translation | None:
        family, settings = state.family, state.family.settings[member]
        kind = type(family.final)
        try:
            methods = state.scorer.select_methods(kind, settings)
            traits = make_traits(frozenset(methods))
            candidate = family.mapping.translate(settings, traits)
            require_or_fall_back(
                candidate.seed is None or not self._context.is_exact,
                f"exact_random_state is set, and {kind.__name__} depends on random draws",
            )
            for method in methods:
                is_given = method in candidate.methods and (method == "predict" or traits.classes.size)
                require_or_fall_back(is_given, f"the engine does not give {kind.__name__}.{method}")
        except REJECTION_ERRORS as error:
            self.reject_candidates([member], error)
            return None
        sweep_key = candidate.model, candidate.variant, candidate.seed, candidate.class_weights, methods
        return Translation(
            candidate, methods, sweep_key, (frozenset(candidate.params.items()), candidate.response_options)
        )

    def _translate_members(
        self, state: FamilyState, batch: SplitBatch, members: Iterable[int]
    ) -> tuple[dict[int, Translation], list[int]]:
        """The accepted candidates, and those that need a batch of one split."""
        problem, row_counts = state.problem, state.problem.count_training_rows(batch.splits)
        key = (
            batch.features.shape[1],
            min(row_counts),
            max(row_counts),
            batch.dtype,
            batch.is_sparse,
            batch.has_missing,
        )

        @cache
        def make_traits(methods: frozenset[str]) -> DataTraits:
            has_weights, get_seed = bool(problem.weights.size), self._context.get_default_seed
            return DataTraits(key[0], problem.classes, *key[1:], has_weights, methods, get_seed)

        known = state.translations.setdefault((key, batch.sparse_rows is None), {})
        accepted, divided = {}, []
        for member in members:
            try:
                if member not in known:
                    known[member] = self._translate_candidate(state, member, make_traits)
            except SplitSizesDiffer:
                divided.append(member)
                continue
            if translation := known[member]:
                accepted[member] = translation
        return accepted, divided

    def _group_candidates(
        self, state: FamilyState, batch: SplitBatch, members: Iterable[int], deferred: list[int] | None = None
    ) -> Iterator[SweepGroup]:
        """Adds to `deferred` the candidates whose class weights would reach the engine's own scaler."""
        if batch.sparse_rows is not None and state.family.sparse_mapping is not None:
            state = replace(state, family=replace(state.family, mapping=state.family.sparse_mapping))
        translations, divided = self._translate_members(state, batch, members)
        is_preprocessed = batch.is_scaled or (batch.has_missing and bool(state.family.transformers))
        sweeps: dict[Hashable, dict[Hashable, list[int]]] = {}
        for member, (candidate, _, sweep_key, model_key) in translations.items():
            if deferred is not None and is_preprocessed and candidate.class_weights is not None:
                deferred.append(member)
            elif candidate.class_weights == "balanced" and len(batch.splits) > 1:
                divided.append(member)
            else:
                sweeps.setdefault(sweep_key, {}).setdefault(model_key, []).append(member)
        for models in sweeps.values():
            equivalents = list(models.values())
            first = translations[equivalents[0][0]]
            weights = first.candidate.class_weights
            group = SweepGroup(
                self._context,
                state.problem,
                state.family,
                batch if weights is None else batch.apply_class_weights(weights),
                [translations[same[0]].candidate for same in equivalents],
                equivalents,
                self._candidates,
                first.methods,
            )
            if (group := self._check_group(group)).candidates:
                yield group
        if deferred is not None and is_preprocessed:
            deferred += divided
        elif divided:
            for part in batch.divide_by_split():
                yield from self._group_candidates(state, part, divided)

    def _check_group(self, group: SweepGroup) -> SweepGroup:
        """Removes the candidates that the learner does not accept, or the mapping rejects on the data."""
        if _find_input_error(group):
            errors = {
                index: _find_input_error(group.select([index])) for index in range(len(group.candidates))
            }
            group = self.reject_members(group, {index: error for index, error in errors.items() if error})
        try:
            return (
                self.reject_members(group, group.family.mapping.check_data(group))
                if group.candidates
                else group
            )
        except REJECTION_ERRORS as error:
            return self.reject_members(group, dict.fromkeys(range(len(group.candidates)), str(error)))


def _find_input_error(group: SweepGroup) -> str | None:
    try:
        group.open_sweep()
    except (_engine.InputError, _engine.FitError) as error:
        return str(error).rstrip(".")
    return None

"""Evaluates candidates on splits. Each fit goes to the engine if it can, and else to its own library."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._sklearn.scored_fits import FitResult
from foldwise.model_selection._context import CallContext
from foldwise.model_selection._engine_backend import EngineBackend, TransformedSplit
from foldwise.model_selection._families import Candidates, group_families
from foldwise.model_selection._library_backend import LibraryBackend, SplitRequest
from foldwise.model_selection._results import Results
from foldwise.model_selection._route import REJECTION_ERRORS
from foldwise.model_selection._scoring import SweepOutcome
from foldwise.model_selection._splits import Split
from foldwise.model_selection._sweeps import MAX_CONCURRENT_VALUES, SweepGroup


class Evaluation:
    """One target and one list of candidates. `is_search` orders and labels the fits as a search does."""

    def __init__(
        self,
        context: CallContext,
        candidates: Candidates,
        y: Any,
        splits: Sequence[Split],
        is_search: bool = False,
    ) -> None:
        self._context, self._candidates, self._y, self._splits = context, candidates, y, splits
        self._is_search = is_search
        self.results = Results(context.settings, len(candidates), len(splits))
        self.library = LibraryBackend(context, candidates)
        self._engine = EngineBackend(context, self.library, candidates, y, splits, self.results)
        # The fits whose stored results are the engine's.
        self._is_on_engine = np.zeros_like(self.results.is_done)
        # For each candidate, the group with the first split that the engine ran, and its notes for the route.
        self._first_groups: dict[int, SweepGroup] = {}
        self._notes: list[tuple[SweepGroup, str]] = []
        context.reporter.add_expected_fits(self.results.is_done.size)

    @property
    def is_on_engine(self) -> bool:
        return bool(self._is_on_engine.all())

    def run(self, best_metric: str | None = None, refit: Callable[[int], Any] | None = None) -> Results:
        """With `best_metric`, only the candidate that is best by it decides the call's result."""
        self.run_engine()
        self._run_library()
        self._check_results(None if best_metric is None else self._find_best_candidate(best_metric), refit)
        self._run_library()
        self._report_engine_fits()
        return self.results

    def run_engine(self) -> None:
        grouping = group_families(self._context.settings.estimator, self._candidates)
        self._engine.reasons |= grouping.reasons
        if not isinstance(self._context.settings.error_score, str):
            for candidate, traceback in grouping.tracebacks.items():
                self.results.add_invalid_candidate(candidate, traceback)
                self._context.reporter.add_completed_fits(len(self._splits))
                self._print_fits((candidate, split) for split in range(len(self._splits)))
        queued: list[SweepGroup] = []
        value_count = 0
        for item in self._engine.generate_groups(grouping.families):
            if isinstance(item, SweepGroup):
                queued.append(item)
                value_count += item.batch.features.size
                if value_count < MAX_CONCURRENT_VALUES:
                    continue
            self._run_sweeps(queued)
            queued, value_count = [], 0
            if isinstance(item, list):
                self._run_transformed(item)
        self._run_sweeps(queued)

    def list_requests(self, target_index: int = 0) -> list[SplitRequest]:
        """The fits that are not done, with the largest training sets first."""
        pending = ~self.results.is_done
        splits = np.flatnonzero(pending.any(axis=0)).tolist()
        # The first error must be scikit-learn's first.
        if isinstance(self._splits, list) and self._context.settings.error_score != "raise":
            splits.sort(key=lambda split: -round(np.log2(1 + len(self._splits[split][0])) * 8))
        return [
            SplitRequest(
                (target_index, split), self._y, self._splits, np.flatnonzero(pending[:, split]).tolist()
            )
            for split in splits
        ]

    def add_library_fit(self, fit: FitResult) -> None:
        split = fit.key[1]
        self.results.add_fit(fit, self._splits[split][1])
        self._context.reporter.add_completed_fits(len(fit.candidates))
        self._print_fits((candidate, split) for candidate in fit.candidates)

    def _run_sweeps(self, groups: list[SweepGroup]) -> None:
        reporter = self._context.reporter
        for scorer in dict.fromkeys(map(self._engine.get_scorer, groups)):
            selected = [group for group in groups if self._engine.get_scorer(group) is scorer]
            fit_count = reporter.running_count = sum(group.fit_count for group in selected)
            start, outcomes = time.perf_counter(), []
            for outcome in scorer.run_groups(selected):
                outcomes.append(outcome)
                completed_count = len(outcome.splits) * sum(
                    map(len, outcome.group.remove(outcome.rejections).members)
                )
                reporter.running_count -= completed_count
                reporter.add_completed_fits(completed_count)
            reporter.running_count = 0
            score_seconds = sum(outcome.score_seconds for outcome in outcomes)
            fit_seconds = time.perf_counter() - start - score_seconds
            for outcome in outcomes:
                self._store_outcome(outcome, fit_seconds / fit_count, score_seconds / fit_count)

    def _store_outcome(self, outcome: SweepOutcome, fit_seconds: float, score_seconds: float) -> None:
        group = self._engine.reject_members(outcome.group, outcome.rejections)
        members = [member for same in group.members for member in same]
        if not members:
            return
        fits = np.ix_(
            np.array(members), group.problem.split_indices[outcome.splits.start : outcome.splits.stop]
        )
        self.results.is_done[fits] = self._is_on_engine[fits] = True
        self.results.fit_seconds[fits], self.results.score_seconds[fits] = fit_seconds, score_seconds
        unseen = [member for member in members if member not in self._first_groups]
        if unseen:
            self._first_groups |= dict.fromkeys(unseen, group)
            suffix = "" if group.batch.rows is None else ", after preprocessing once a split"
            self._notes.append((group, f"{group.candidates[0].model}: {outcome.algorithm}{suffix}"))

    def _run_transformed(self, outputs: list[TransformedSplit]) -> None:
        """The library fits what the engine left of these splits, without fitting the transformers again."""
        requests = []
        for split, members, stage in outputs:
            pending = [member for member in members if not self.results.is_done[member, split]]
            if pending and not self.library.uses_global_random_state(pending):
                requests.append(SplitRequest((0, split), self._y, self._splits, pending, stage))
        for fit in self.library.score_candidates(requests) if requests else ():
            self.add_library_fit(fit)

    def _run_library(self) -> None:
        if self.results.is_done.all():
            return
        fits = np.argwhere(~self.results.is_done).tolist()
        if self.library.uses_global_random_state({candidate for candidate, _ in fits}):
            fits.sort(key=lambda fit: fit if self._is_search else fit[::-1])
            requests = (
                SplitRequest((0, split), self._y, self._splits, [candidate]) for candidate, split in fits
            )
            results = self.library.score_in_order(requests)
        else:
            results = self.library.score_candidates(self.list_requests())
        for fit in results:
            self.add_library_fit(fit)

    def _find_best_candidate(self, metric: str) -> int:
        means = self.results.scores[metric][0].mean(axis=1)
        return int(np.argmax(np.where(np.isnan(means), -np.inf, means)))

    def _check_results(self, best: int | None, refit: Callable[[int], Any] | None) -> None:
        """Discards the engine's results for the candidates that their mappings reject."""

        def refit_best(candidate: int) -> Any:
            return refit(candidate) if refit and candidate == best else None

        for first_group in dict.fromkeys(self._first_groups.values()):
            group = replace(first_group.expand_members(), refit=refit_best)
            members = [member for (member,) in group.members]
            indices = [index for index, member in enumerate(members) if best in (None, member)]
            try:
                rejections = group.family.mapping.check_results(group, indices)
            except REJECTION_ERRORS as error:
                rejections = dict.fromkeys(range(len(members)), str(error))
            self._engine.reject_members(group, rejections)
            for member in map(members.__getitem__, rejections):
                splits = np.flatnonzero(self._is_on_engine[member])
                self.results.discard_fits(member, splits)
                self._context.reporter.add_expected_fits(len(splits))
                self._is_on_engine[member] = False

    def _report_engine_fits(self) -> None:
        log = self._context.log
        is_used = np.asarray(self._is_on_engine.any(axis=1))
        for group, note in self._notes:
            used = [
                candidate
                for candidate, same in zip(group.candidates, group.members, strict=True)
                if is_used[same].any()
            ]
            log.engine_notes |= dict.fromkeys(
                [note] * bool(used) + [candidate.note for candidate in used if candidate.note]
            )
            log.is_randomized |= any(candidate.seed is not None for candidate in used)
        others = np.flatnonzero(~self._is_on_engine.all(axis=1)).tolist()
        log.reasons |= dict.fromkeys(
            self._engine.reasons.get(index, "a training set lacks a class") for index in others
        )
        log.engine_candidate_count += len(self._candidates) - len(others)
        log.library_candidate_count += len(others)
        if self._context.reporter.verbose > 1:
            self._print_fits(np.argwhere(self._is_on_engine).tolist())

    def _print_fits(self, fits: Iterable[Sequence[int]]) -> None:
        reporter, results = self._context.reporter, self.results
        if reporter.verbose <= 1 or self._context.settings.scorer is None:
            return
        for candidate, split in fits:
            position = (
                (split, len(self._splits), candidate, len(self._candidates)) if self._is_search else None
            )
            seconds = results.fit_seconds[candidate, split] + results.score_seconds[candidate, split]
            reporter.print_fit(
                self._candidates[candidate], position, results.get_fit_scores(candidate, split), seconds
            )

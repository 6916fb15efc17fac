"""Finds the candidates on which scikit-learn's solver would stop short of the optimum that the engine finds.

A score of the optimum is then not a score of the estimator that the user gets. A mapping first estimates each
candidate's risk from a small sample of the rows, which clears most of them. The others are ordered by their
penalty, and a bisection with reference fits on the first split finds where scikit-learn starts to agree.
"""

import warnings
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing

from foldwise._sklearn.responses import ResponseSpec
from foldwise._sklearn.traits import get_final_step
from foldwise._types import Array, Floats, Params
from foldwise.model_selection._mapping import EstimatorMapping, Rejections, get_defaults
from foldwise.model_selection._training_sample import predict_first_split

if TYPE_CHECKING:
    from foldwise.model_selection._sweeps import SweepGroup

# The mean difference between two probabilities, or the fraction of differing labels, that is immaterial.
MAX_PROBABILITY_ERROR = 0.005
# The same for a margin or a numeric prediction, relative to its spread.
MAX_RELATIVE_ERROR = 0.05
SOLVER_PARAMETERS = ("solver", "tol", "max_iter", "dual", "selection")
PENALTY_STRENGTH_PARAMETERS = ("C", "alpha")


class Risk(NamedTuple):
    # The estimated error of scikit-learn's solution, over the largest immaterial error.
    ratio: float
    # Whether a stronger penalty would raise the risk. Usually a weaker one does.
    is_from_strong_penalty: bool = False


class IterativeMapping(EstimatorMapping):
    """For an estimator whose solver can stop early. It checks every candidate, not only a search's best."""

    def estimate_risks(self, group: "SweepGroup") -> list[Risk]:
        """One for each of the group's candidates."""
        raise NotImplementedError

    def fit_reference(self, group: "SweepGroup", index: int, X: Any, y: Any, params: dict[str, Any]) -> Any:
        """scikit-learn's fit of a candidate. None if it is too slow: the engine's result then stands."""
        return group.make_estimator(index).fit(X, y, **params)

    def check_results(self, group: "SweepGroup", indices: Sequence[int]) -> Rejections:
        risks = self.estimate_risks(group)
        rejected: list[int] = []
        for is_reversed in (False, True):
            doubtful = [
                index
                for index, risk in enumerate(risks)
                if not risk.ratio <= 1 and risk.is_from_strong_penalty == is_reversed
            ]
            for path in list_paths(group, doubtful):
                rejected += self._find_unconverged_candidates(group, path[::-1] if is_reversed else path)
        reason = (
            f"scikit-learn's solver stops short of the optimum of {type(group.family.final).__name__}"
            " on these features. Scaling them may help"
        )
        return dict.fromkeys(rejected, reason)

    def _find_unconverged_candidates(self, group: "SweepGroup", path: list[int]) -> list[int]:
        """`path` starts with its hardest candidate."""
        steps = [list(step) for _, step in groupby(path, lambda index: group.candidates[index].params)]
        if self._agrees_with_engine(group, path[0]):
            return []
        end = bisect_left(steps, True, lo=1, key=lambda step: self._agrees_with_engine(group, step[0]))
        return [index for step in steps[:end] for index in step]

    def _agrees_with_engine(self, group: "SweepGroup", index: int) -> bool:
        problem, candidate = group.problem, group.candidates[index]
        training, class_count = problem.splits[group.batch.splits[0]][0], len(problem.classes)
        params = {f"{group.prefix}sample_weight": problem.weights[training]} if problem.weights.size else {}
        rows, (values,) = predict_first_split(group.batch, candidate.model, [candidate.params])
        rows = group.batch.to_problem_rows(rows)
        method = next(
            name for name in ("predict_proba", "decision_function", "predict") if name in candidate.methods
        )
        X, y = _safe_indexing(problem.X, training), _safe_indexing(problem.y, training)
        with warnings.catch_warnings(action="ignore"):
            try:
                estimator = self.fit_reference(group, index, X, y, params)
            except ValueError:
                return False
            if estimator is None:
                return True
            if _is_truncated(get_final_step(estimator)):
                return False
            output = getattr(estimator, method)(_safe_indexing(problem.X, rows))
        actual = ResponseSpec(problem.classes, True).to_responses(estimator, [(method, output)], len(rows))[
            method
        ]
        expected = self.compute_response(candidate, method, values, class_count)
        if class_count and method != "predict" and set(group.methods) == {"predict"}:
            method, actual, expected = "predict", _to_labels(actual), _to_labels(expected)
        return _are_responses_close(
            method, actual, expected, problem.target[rows], "predict_proba" in group.methods
        )


def list_paths(group: "SweepGroup", indices: Sequence[int]) -> list[list[int]]:
    """Groups the candidates that differ only in the strength of their penalty, weakest first."""
    paths: dict[Hashable, list[int]] = defaultdict(list)
    settings = group.settings if indices else []
    for index in sorted(indices, key=lambda index: get_penalty_strength(group.candidates[index].params)):
        params = group.candidates[index].params
        model_key = frozenset(item for item in params.items() if item[0] not in PENALTY_STRENGTH_PARAMETERS)
        paths[model_key, *map(settings[index].get, SOLVER_PARAMETERS)].append(index)
    return list(paths.values())


def get_penalty_strength(params: Params) -> float:
    if "alpha" in params:
        return float(params["alpha"])
    return 0 if params["C"] == "none" else 1 / float(params["C"])


def _is_truncated(fitted: Any) -> bool:
    """Whether it reached a `max_iter` below the default, which asks for an early stop."""
    is_lowered = 0 <= (fitted.max_iter or 0) < (get_defaults(fitted.__class__)["max_iter"] or 0)
    return is_lowered and bool(np.max(fitted.n_iter_) >= fitted.max_iter)


def _to_labels(response: Array) -> Array:
    return np.asarray(response.argmax(axis=1) if response.ndim == 2 else response > 0)


def _are_responses_close(
    method: str, actual: Array, expected: Array, truth: Floats, reads_probabilities: bool
) -> bool:
    """Whether two responses differ by less than matters to a score. `truth` is the engine's target."""
    if method == "predict_proba":
        rows, classes = np.arange(len(truth)), truth.astype(np.intp)
        losses = [
            -np.log(np.maximum(probabilities[rows, classes], np.finfo(float).eps)).mean()
            for probabilities in (actual, expected)
        ]
        if reads_probabilities and abs(losses[0] - losses[1]) > 0.005 + 0.01 * losses[1]:
            return False
        max_error = min(MAX_PROBABILITY_ERROR, MAX_RELATIVE_ERROR * expected.std(axis=0).max() + 1e-12)
        return bool(np.abs(actual - expected).max(axis=1).mean() <= max_error)
    if actual.dtype.kind != "f":
        return bool(np.mean(actual != expected) < MAX_PROBABILITY_ERROR)
    scale = (
        expected.std() if method == "decision_function" else max(np.std(truth - expected), 0.02 * truth.std())
    )
    return bool(np.sqrt(np.mean((actual - expected) ** 2)) <= MAX_RELATIVE_ERROR * scale)

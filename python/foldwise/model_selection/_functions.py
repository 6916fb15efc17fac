"""scikit-learn's cross-validation functions. Its documentation describes their arguments and results."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import model_selection
from sklearn.metrics._scorer import _MultimetricScorer
from sklearn.model_selection import _validation
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import check_random_state
from sklearn.utils.validation import _num_samples

from foldwise._types import Array
from foldwise.model_selection._calls import Call, replace_sklearn_function
from foldwise.model_selection._context import CallContext
from foldwise.model_selection._evaluation import Evaluation
from foldwise.model_selection._splits import LeaveOneOutSplits

# Enough permutations at a time to keep the workers busy, and few enough to hold their targets and splits.
PERMUTATIONS_PER_BATCH = 50


@replace_sklearn_function(model_selection.cross_validate)
def cross_validate(
    call: Call, scoring: Any, return_train_score: bool, return_estimator: bool, return_indices: bool
) -> dict[str, Any]:
    """A dict of each split's scores and times."""
    scorer = call.get_scorer(scoring)
    splits = call.draw_splits(call.y)
    results = call.evaluate(
        splits, scorer=scorer, with_training=return_train_score, return_estimator=return_estimator
    )
    results.report_fit_errors()
    summary: dict[str, Any] = {"fit_time": results.fit_seconds[0], "score_time": results.score_seconds[0]}
    if return_estimator:
        summary["estimator"] = results.estimators
    if return_indices:
        summary["indices"] = dict(zip(("train", "test"), zip(*splits, strict=True), strict=True))
    for name, sides in results.scores.items():
        summary |= {f"{label}_{name}": side[0] for label, side in zip(("test", "train"), sides, strict=False)}
    return summary


@replace_sklearn_function(model_selection.cross_val_score)
def cross_val_score(call: Call, scoring: Any) -> Array:
    """Each split's score."""
    scorer = _MultimetricScorer(
        scorers={"score": call.get_scorer(scoring)}, raise_exc=call.error_score == "raise"
    )
    results = call.evaluate(call.draw_splits(call.y), scorer=scorer)
    results.report_fit_errors()
    return np.asarray(results.scores["score"][0, 0])


def _find_unsupported_output(arguments: dict[str, Any]) -> str | None:
    y = arguments["y"]
    if sparse.issparse(y):
        return "y is sparse"
    is_vector = y is None or np.asarray(y).ndim == 1
    return None if is_vector or arguments["method"] == "predict" else "y is not a vector"


@replace_sklearn_function(model_selection.cross_val_predict, _find_unsupported_output)
def cross_val_predict(call: Call, method: str) -> Array:
    """Each row's prediction, by the split that holds it out."""
    splits = call.draw_splits(call.y)
    if not isinstance(splits, LeaveOneOutSplits):
        held_out = np.concatenate([rows for _, rows in splits])
        if not _validation._check_is_permutation(held_out, _num_samples(call.X)):
            raise ValueError("cross_val_predict only works for partitions")
    if method != "predict" and call.y is not None:
        call.y = LabelEncoder().fit_transform(call.y)
    return call.evaluate(splits, method=method).gather_outputs()


@replace_sklearn_function(model_selection.validation_curve)
def validation_curve(call: Call, param_name: str, param_range: Any, scoring: Any) -> tuple[Array, Array]:
    """Training and held-out scores: values by splits."""
    candidates = [{param_name: value} for value in param_range]
    scorer = call.get_scorer(scoring)
    results = call.evaluate(call.draw_splits(call.y), candidates, scorer=scorer, with_training=True)
    held_out, training = results.scores["score"]
    return training, held_out


def _find_incremental_learning(arguments: dict[str, Any]) -> str | None:
    return "incremental learning is asked for" if arguments["exploit_incremental_learning"] else None


@replace_sklearn_function(model_selection.learning_curve, _find_incremental_learning)
def learning_curve(
    call: Call,
    train_sizes: Any,
    scoring: Any,
    exploit_incremental_learning: bool,
    shuffle: bool,
    random_state: Any,
    return_times: bool,
) -> tuple[Array, ...]:
    """The sizes in rows, and training and held-out scores: sizes by splits."""
    scorer = call.get_scorer(scoring)
    splits = list(call.draw_splits(call.y))
    sizes = _validation._translate_train_sizes(train_sizes, len(splits[0][0]))
    if call.verbose:
        print(f"[learning_curve] Training set sizes: {sizes}")
    if shuffle:
        random = check_random_state(random_state)
        splits = [(random.permutation(training), held_out) for training, held_out in splits]
    subsets = [(training[:size], held_out) for training, held_out in splits for size in sizes]
    results = call.evaluate(subsets, scorer=scorer, with_training=True)
    results.report_fit_errors()
    held_out, training = results.scores["score"]
    tables = [training, held_out, *([results.fit_seconds, results.score_seconds] if return_times else [])]
    return sizes, *(table.reshape(-1, len(sizes)).T for table in tables)


def _score_permutations(
    context: CallContext, evaluations: list[Evaluation], uses_engine: bool
) -> Iterator[float]:
    """The library's fits of all the permutations run side by side."""
    for evaluation in evaluations if uses_engine else ():
        evaluation.run_engine()
    requests = [
        request for index, evaluation in enumerate(evaluations) for request in evaluation.list_requests(index)
    ]
    library = evaluations[0].library
    score_requests = (
        library.score_in_order if library.uses_global_random_state([0]) else library.score_candidates
    )
    for fit in score_requests(requests) if requests else ():
        evaluations[fit.key[0]].add_library_fit(fit)
    return (evaluation.results.scores["score"][0].mean() for evaluation in evaluations)


def _find_constant_groups(arguments: dict[str, Any]) -> str | None:
    """From release 1.10, scikit-learn warns that such permutations change nothing."""
    is_constant = getattr(_validation, "_y_constant_within_groups", None)
    if is_constant and arguments["groups"] is not None and is_constant(arguments["y"], arguments["groups"]):
        return "each group has one value of y"
    return None


@replace_sklearn_function(model_selection.permutation_test_score, _find_constant_groups)
def permutation_test_score(
    call: Call, n_permutations: int, random_state: Any, scoring: Any
) -> tuple[float, Array, float]:
    """The mean score, the mean score under each permutation of the target, and the p-value."""
    random = check_random_state(random_state)
    with call.open_context(prints_fits=False, scorer=call.get_scorer(scoring)) as context:
        original = Evaluation(context, [{}], call.y, call.draw_splits(call.y))
        split_count = original.results.is_done.size
        context.reporter.add_expected_fits(n_permutations * split_count)
        score = original.run().scores["score"][0].mean()
        targets = (_validation._shuffle(call.y, call.groups, random) for _ in range(n_permutations))
        evaluations = (Evaluation(context, [{}], y, call.draw_splits(y)) for y in targets)
        scores: list[float] = []
        while batch := list(islice(evaluations, PERMUTATIONS_PER_BATCH)):
            # These were counted in advance.
            context.reporter.add_expected_fits(-len(batch) * split_count)
            scores += _score_permutations(context, batch, original.is_on_engine)
    permutation_scores = np.array(scores)
    return score, permutation_scores, (np.sum(permutation_scores >= score) + 1.0) / (n_permutations + 1)

"""Ensembles: a model of fewer rounds is a prefix of one of more, so one fit serves a whole grid of rounds."""

import copy
from collections.abc import Iterator
from typing import Any

from foldwise._sklearn.traits import get_family_name, get_library_name
from foldwise._types import Array

# The parameter that counts rounds, for the scikit-learn ensembles with staged_predict.
STAGED = {"AdaBoost": "n_estimators", "GradientBoosting": "n_estimators", "HistGradientBoosting": "max_iter"}
# Their members are independent, and take their seeds in order from one generator.
AVERAGED = ("RandomForest", "ExtraTrees", "Bagging")
# LightGBM lets any of these override n_estimators.
ROUNDS_ALIASES = {
    *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round", "num_rounds"),
    *("nrounds", "num_boost_round", "max_iter"),
}


def get_rounds_parameter(estimator: Any) -> str | None:
    """None unless later rounds leave earlier ones as they were, which DART and linear boosters do not."""
    family = get_family_name(estimator)
    if family in STAGED:
        return STAGED[family]
    if family in AVERAGED:
        return "n_estimators"
    if family not in ("LGBM", "XGB"):
        return None
    params = vars(estimator) | (getattr(estimator, "kwargs", None) or {})
    boosters = {params.get(name) for name in ("boosting_type", "boosting", "boost", "booster")}
    is_plain = boosters <= {None, "gbdt", "goss", "gbtree"} and not ROUNDS_ALIASES & params.keys()
    drops_trees = params.get("rate_drop") or params.get("one_drop")
    return "n_estimators" if is_plain and not drops_trees and not params.get("callbacks") else None


def _truncate_ensemble(estimator: Any, count: int) -> Any:
    truncated = copy.copy(estimator)
    truncated.n_estimators = count
    for name in vars(estimator).keys() & {"estimators_", "estimators_features_"}:
        setattr(truncated, name, getattr(estimator, name)[:count])
    return truncated


def predict_staged(estimator: Any, method: str, features: Any, rounds: list[int]) -> Iterator[Array]:
    """The method's output after each number of `rounds`, which ascend. A fit may have stopped sooner."""
    if get_library_name(estimator) == "lightgbm":
        yield from (getattr(estimator, method)(features, num_iteration=count) for count in rounds)
    elif get_library_name(estimator) == "xgboost":
        yield from (getattr(estimator, method)(features, iteration_range=(0, count)) for count in rounds)
    elif get_family_name(estimator) in AVERAGED:
        yield from (getattr(_truncate_ensemble(estimator, count), method)(features) for count in rounds)
    else:
        stages = getattr(estimator, f"staged_{method}")(features)
        output, reached = next(stages), 1
        for count in rounds:
            for _ in range(count - reached):
                output = next(stages, output)
            reached = count
            # Some estimators update one array in place.
            yield output.copy()

"""Which candidates of an external estimator define the same model."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from foldwise._sklearn.traits import get_family_name

# They change how a fit runs, and not its result.
RUNTIME_PARAMETERS = {"n_jobs", "cache_size", "copy_X"}
MAX_LIGHTGBM_LEAVES = 131_072
# `max_iter` only ends their solver's loop, and `n_iter_` counts that loop's passes.
ITERATIVE_FAMILIES = {"LogisticRegression", "MLP", "SGD", "LinearSVC", "LinearSVR", "Lasso", "ElasticNet"}


def make_value_key(value: Any) -> Any:
    """Hashable, and equal for equal values of one type. Other objects are identified by address."""
    if value is None or isinstance(value, str | int | float | np.generic):
        return type(value), value
    if type(value) in (tuple, list):
        return type(value), tuple(map(make_value_key, value))
    if type(value) is dict:
        return dict, tuple((name, make_value_key(item)) for name, item in value.items())
    return id(value)


def _find_unused_by_kernel(svm: Any) -> set[str]:
    by_kernel = {"linear": {"degree", "coef0", "gamma"}, "rbf": {"degree", "coef0"}, "sigmoid": {"degree"}}
    return by_kernel.get(svm.kernel, set()) if isinstance(svm.kernel, str) else set()


def _find_unused_by_gaussian_process(process: Any) -> set[str]:
    is_fixed = process.optimizer is None or (process.kernel is not None and process.kernel.n_dims == 0)
    return {"n_restarts_optimizer"} if is_fixed else set()


def _find_unused_by_logistic(model: Any) -> set[str]:
    penalty = getattr(model, "penalty", "deprecated")
    return {"C", "l1_ratio"} if penalty is None else {"l1_ratio"} if penalty in ("l1", "l2") else set()


def _find_unused_by_mlp(network: Any) -> set[str]:
    sgd = {"learning_rate", "momentum", "nesterovs_momentum", "power_t"}
    adam = {"beta_1", "beta_2", "epsilon"}
    return {"sgd": adam, "adam": sgd, "lbfgs": sgd | adam | {"learning_rate_init"}}[network.solver]


def _find_unused_by_sgd(model: Any) -> set[str]:
    is_mixed = model.penalty == "elasticnet" or model.l1_ratio is None
    return set() if is_mixed else {"l1_ratio"}


def _find_unused_by_lightgbm(model: Any) -> set[str]:
    """Rows are sampled only if subsample_freq is positive, and max_depth bounds the number of leaves."""
    unused = set()
    is_valid = isinstance(model.subsample, Real) and 0 < float(model.subsample) <= 1
    samples_rows = model.subsample_freq != 0 or hasattr(model, "bagging_freq")
    if is_valid and not samples_rows and model.boosting_type == "gbdt":
        unused.add("subsample")
    depth, leaf_count = model.max_depth, model.num_leaves
    are_integers = isinstance(depth, int | np.integer) and isinstance(leaf_count, int | np.integer)
    if are_integers and depth > 0 and 2 ** int(depth) <= leaf_count <= MAX_LIGHTGBM_LEAVES:
        unused.add("num_leaves")
    return unused


UNUSED_PARAMETER_RULES: dict[str, Callable[[Any], set[str]]] = {
    **dict.fromkeys(("SVC", "SVR", "NuSVC", "NuSVR"), _find_unused_by_kernel),
    "GaussianProcess": _find_unused_by_gaussian_process,
    "LogisticRegression": _find_unused_by_logistic,
    "MLP": _find_unused_by_mlp,
    "SGD": _find_unused_by_sgd,
    "KNeighbors": lambda model: set() if model.metric == "minkowski" else {"p"},
    "LGBM": _find_unused_by_lightgbm,
    "XGB": lambda model: set(),
}


def find_unused_parameters(estimator: Any) -> set[str]:
    """Candidates with the same such set, which differ only in it, predict alike. Empty for an invalid one."""
    rule = UNUSED_PARAMETER_RULES.get(get_family_name(estimator))
    if rule is None:
        return set()
    try:
        if hasattr(estimator, "_parameter_constraints"):
            estimator._validate_params()
    except ValueError:
        return set()
    return rule(estimator) | RUNTIME_PARAMETERS


def get_iteration_parameter(estimator: Any) -> str | None:
    """The parameter under whose greater values a fit first repeats its work under the smaller ones."""
    if has_restarts(estimator):
        return "n_restarts_optimizer"
    return "max_iter" if get_family_name(estimator) in ITERATIVE_FAMILIES else None


def has_restarts(estimator: Any) -> bool:
    return get_family_name(estimator) == "GaussianProcess" and hasattr(estimator, "_constrained_optimization")


def has_converged(estimator: Any) -> bool:
    """Whether a greater value of its iteration parameter would give the same fit."""
    return not has_restarts(estimator) and bool(np.max(estimator.n_iter_) < estimator.max_iter)

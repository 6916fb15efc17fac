"""The estimators and functions inside an estimator, and how its fits may run side by side."""

from collections.abc import Iterator
from typing import Any

from foldwise._sklearn.traits import get_family_name, get_library_name

# Their functions have no side effects.
PURE_LIBRARIES = ("sklearn", "numpy", "scipy", "builtins")
# Nearly all of their fit runs without the GIL.
GIL_FREE_FAMILIES = {"XGB", "XGBRF", "LGBM", "SVC", "SVR", "NuSVC", "NuSVR"}
# liblinear has one random generator for the process. So has libsvm, which uses it for probabilities.
THREAD_UNSAFE_FAMILIES = {"LinearSVC", "LinearSVR", "LogisticRegression", "LogisticRegressionCV"}


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _is_known_estimator(value: Any) -> bool:
    # A frozen estimator is its own clone, so it must not be modified.
    return get_family_name(value) not in ("", "FrozenEstimator")


def list_components(value: Any, enters_ensembles: bool = True) -> Iterator[Any]:
    """The estimators and callables in `value`. An estimator of an unknown library is not looked into."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            if item is not None and not isinstance(item, str | int | float):
                yield from list_components(item, enters_ensembles)
    elif _is_estimator(value):
        yield value
        if _is_known_estimator(value) and (enters_ensembles or not hasattr(value, "_make_estimator")):
            yield from list_components(vars(value), enters_ensembles)
    elif callable(value) or hasattr(value, "fit"):
        yield value


def is_library_code(component: Any) -> bool:
    """Whether it is known to have no side effects, so that it may run in any process."""
    if _is_estimator(component):
        return _is_known_estimator(component)
    module = getattr(component, "__module__", None) or type(component).__module__
    return module.partition(".")[0] in PURE_LIBRARIES and ".tests." not in module


def releases_gil(estimator: Any) -> bool:
    return get_family_name(estimator) in GIL_FREE_FAMILIES


def uses_gpu(component: Any) -> bool:
    return any(getattr(component, name, None) not in (None, "cpu") for name in ("device", "device_type"))


def is_thread_safe(component: Any) -> bool:
    has_probabilities = getattr(component, "probability", None) is True
    return get_family_name(component) not in THREAD_UNSAFE_FAMILIES and not has_probabilities


def is_unseeded(component: Any) -> bool:
    """Whether it may draw from NumPy's global generator. XGBoost and LightGBM have a default seed."""
    has_no_seed = getattr(component, "random_state", 0) is None
    return has_no_seed and get_library_name(component) not in ("xgboost", "lightgbm")


def has_unseeded_component(estimators: Any) -> bool:
    """A bagged or boosted ensemble seeds its members itself."""
    return any(map(is_unseeded, list_components(estimators, enters_ensembles=False)))


def override_settings(
    estimator: Any, seed: int | None, thread_limit: int | None
) -> list[tuple[Any, str, Any]]:
    """Seeds the unseeded components of an unfitted copy, and limits their threads.

    Returns the component, name and previous value of each changed parameter.
    """
    changes = []
    for index, component in enumerate(filter(_is_known_estimator, list_components(estimator))):
        values = {}
        if seed is not None and is_unseeded(component):
            values["random_state"] = (seed + index) % 2**31
        # In these libraries, None means every core.
        is_threaded = get_library_name(component) in ("xgboost", "lightgbm")
        if thread_limit is not None and (is_threaded or getattr(component, "n_jobs", None) not in (None, 1)):
            values["n_jobs"] = thread_limit
        changes += [(component, name, getattr(component, name)) for name in values]
        vars(component).update(values)
    return changes

"""Calls a scikit-learn scorer on predictions. python/binding/scorers.cpp is the engine's side."""

import inspect
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NoReturn

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from foldwise import _engine
from foldwise._engine import InputError
from foldwise._runtime.session import MainThreadDispatcher
from foldwise._sklearn.metric_mapping import (
    ClassAverage,
    find_class_average,
    find_engine_metric,
    get_response_methods,
)
from foldwise._sklearn.responses import METHODS, current_block, decode_response, to_sklearn_output
from foldwise._sklearn.sweep import format_error
from foldwise._tables import InputMetadata
from foldwise._types import Array, Floats, Rows

# Of sklearn.metrics. Its other scores have a maximum of 1, and its losses a minimum of 0.
PROPORTIONS = ("accuracy", "precision", "recall", "f1_", "fbeta", "jaccard", "roc_auc")
UNBOUNDED = ("mutual_info_score", "positive_likelihood_ratio", "class_likelihood_ratios")


class UnsupportedScorerError(Exception):
    """The scorer accessed more than predictions. The message names what."""


class _PlaceholderFeatures:
    def __init__(self, row_count: int) -> None:
        self._row_count = row_count

    def __len__(self) -> int:
        return self._row_count

    def __getattr__(self, *_: Any, **__: Any) -> NoReturn:
        raise UnsupportedScorerError("the features")

    __getitem__ = __array__ = __getattr__


class _PrecomputedEstimator(BaseEstimator):
    def __getattr__(self, name: str) -> NoReturn:
        if name in METHODS or name.startswith("_"):
            raise AttributeError(f"it gives no {name}")
        raise UnsupportedScorerError(f"the fitted estimator's {name}")

    def __getitem__(self, _: Any) -> NoReturn:
        raise UnsupportedScorerError("the fitted pipeline's steps")


class _PrecomputedClassifier(ClassifierMixin, _PrecomputedEstimator):
    pass


class _PrecomputedRegressor(RegressorMixin, _PrecomputedEstimator):
    pass


def make_precomputed_inputs(
    classes: Any, methods: Iterable[str], get_output: Callable[[str], Any], row_count: int
) -> tuple[Any, Any]:
    """A scorer's estimator and X, for known outputs of `methods`. `classes` is None for a regressor."""

    def make_method(name: str) -> Callable[[Any], Any]:
        def return_output(X: Any) -> Any:
            if not isinstance(X, _PlaceholderFeatures):
                raise UnsupportedScorerError("predictions for other rows")
            return get_output(name)

        return_output.__name__ = name
        return return_output

    estimator: Any = _PrecomputedRegressor() if classes is None else _PrecomputedClassifier()
    vars(estimator).update({name: make_method(name) for name in methods}, classes_=classes)
    return estimator, _PlaceholderFeatures(row_count)


def call_scorer(
    scorer: Any,
    labels: Array,
    methods: Iterable[str],
    get_response: Callable[[str], Array],
    truth: Any,
    weights: Array | None,
) -> float:
    """Scores an estimator that has `methods`. `labels` are in the engine's order; none for regression."""
    estimator, X = make_precomputed_inputs(
        np.sort(labels) if labels.size else None,
        methods,
        lambda name: to_sklearn_output(name, get_response(name), labels),
        len(truth),
    )
    extra = {} if weights is None else {"sample_weight": weights}
    return float(scorer(estimator, X, truth, **extra))


def _require_scorer(scorer: Any) -> None:
    if not callable(scorer):
        raise InputError(f'{scorer!r} is not a metric. Give a name such as "mae", or a scikit-learn scorer.')
    try:
        inspect.signature(scorer).bind("estimator", "X", "y")
    except TypeError:
        name = getattr(scorer, "__name__", "metric")
        raise InputError(
            f"{name} is not a scorer, so it does not say whether greater is better. Give make_scorer({name}),"
            " with greater_is_better=False for a loss."
        ) from None


def _format_scorer_name(scorer: Any) -> str:
    function = getattr(scorer, "_score_func", scorer)
    name = getattr(getattr(function, "func", function), "__name__", "scorer").replace("<lambda>", "scorer")
    settings = [
        f"{key}={value!s}" for key, value in getattr(scorer, "_kwargs", {}).items() if np.isscalar(value)
    ]
    return f"{name}({', '.join(settings)})" if settings else name


class SklearnScorerAdapter:
    """A study's scorer. It runs as one of the engine's metrics if that is the same on this target."""

    def __init__(
        self,
        metric: Any,
        name: str | None,
        is_primary: bool,
        is_weighted: bool,
        dispatcher: MainThreadDispatcher,
    ) -> None:
        self.scorer = get_scorer(metric) if isinstance(metric, str) else metric
        _require_scorer(self.scorer)
        self.name = name or (
            metric.removeprefix("neg_") if isinstance(metric, str) else _format_scorer_name(metric)
        )
        self.methods = get_response_methods(self.scorer) or METHODS
        self.sign = getattr(self.scorer, "_sign", 1)
        self.takes_any_output = "predict" in self.methods
        self.takes_margins = "decision_function" in self.methods
        self.classifies = None if self.takes_any_output else True
        self.range = "unknown"
        function = getattr(self.scorer, "_score_func", None)
        if (getattr(function, "__module__", None) or "").startswith("sklearn.metrics."):
            self._infer_task_and_range(function)
        self._is_primary, self._is_weighted, self._dispatcher = is_primary, is_weighted, dispatcher
        self._labels: Array = np.empty(0)
        self._class_average: ClassAverage | None = None
        self._has_warned = False

    def _infer_task_and_range(self, function: Any) -> None:
        name = function.__name__
        self.classifies = not function.__module__.endswith("_regression")
        is_score = name.endswith(("_score", "_corrcoef"))
        if name in UNBOUNDED or is_score != (self.sign > 0) or self.scorer._kwargs.get("normalize") is False:
            return
        is_fraction = any(word in name for word in PROPORTIONS) and not self.scorer._kwargs.get("adjusted")
        self.range = "proportion" if is_fraction else "at_most_one" if is_score else "positive"

    def bind_target(
        self, metadata: InputMetadata, classes: list[str], positive: int
    ) -> "str | SklearnScorerAdapter":
        """Returns the name of the equal metric of the engine, or else this adapter."""
        self._labels = metadata.get_sklearn_labels(classes)
        self._class_average = find_class_average(self.scorer, self._labels.tolist())
        metric = find_engine_metric(self.scorer)
        is_equal = metric is not None and (not classes or metric.applies_to(self._labels.tolist(), positive))
        return metric.name if metric and is_equal else self

    def score(
        self, truth: Floats, weights: Floats, values: Floats, classes: Rows, has_probabilities: bool
    ) -> float:
        """In the metric's natural sign. `values` is rows by outputs, and `classes` the predicted classes."""
        labels = self._labels
        # The engine also scores subsets of a split, for which only `values` are known.
        responses = {
            name: response
            for name, response in current_block.responses.items()
            if len(response) == len(truth)
        }
        methods = list(responses) or self._list_decoded_methods(has_probabilities)
        if labels.size:
            responses.setdefault("predict", classes)
        if self._class_average is not None:
            return self._class_average.compute_score(truth, responses["predict"].astype(np.uint32), weights)

        def get_response(method: str) -> Array:
            if method in responses:
                return responses[method]
            return decode_response(method, values, len(labels), has_probabilities)

        target = labels[truth.astype(np.intp)] if labels.size else truth
        sample_weight = weights if self._is_weighted else None
        call = partial(call_scorer, self.scorer, labels, methods, get_response, target, sample_weight)
        return self._dispatcher.call(partial(self._try_scorer, call))

    def _list_decoded_methods(self, has_probabilities: bool) -> list[str]:
        if not self._labels.size:
            return ["predict"]
        if not has_probabilities:
            has_margins = len(self._labels) == 2 or "predict" not in self.methods
            return ["predict", "decision_function"] if has_margins else ["predict"]
        # Probabilities rank the rows as their log-odds do, and are preferred where the scorer takes either.
        needs_margins = self.methods == ("decision_function",) or (
            self.methods == METHODS and len(self._labels) == 2
        )
        return list(METHODS if needs_margins else METHODS[:2])

    def _try_scorer(self, call: Callable[[], float]) -> float:
        try:
            # It also scores baselines and subsets of splits, so its warnings would mislead.
            with warnings.catch_warnings(action="ignore"), config_context(skip_parameter_validation=True):
                return float(self.sign * call())
        except UnsupportedScorerError as error:
            raise InputError(
                f"{self.name} asks for {error}, but a study keeps only predictions. Write it with"
                " make_scorer, or use foldwise.model_selection."
            ) from None
        except Exception as error:
            cause = f"{self.name} failed with {format_error(error)}"
        if self._is_primary:
            raise _engine.FitError(cause)
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"{cause}. Such splits are left out of its mean.", stacklevel=1)
        return np.nan

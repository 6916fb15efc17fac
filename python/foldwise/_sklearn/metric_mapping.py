"""Which of scikit-learn's scorers are metrics of the engine, or follow from them."""

from typing import Any, NamedTuple

import numpy as np

from foldwise import _engine
from foldwise._types import Floats, Rows

# By the name of the function in sklearn.metrics: the engine's metric, and the scorer's sign.
FUNCTIONS = {
    "accuracy_score": ("accuracy", 1),
    "zero_one_loss": ("error_rate", -1),
    "balanced_accuracy_score": ("balanced_accuracy", 1),
    "precision_score": ("precision", 1),
    "recall_score": ("recall", 1),
    "f1_score": ("f1", 1),
    "matthews_corrcoef": ("mcc", 1),
    "roc_auc_score": ("roc_auc", 1),
    "average_precision_score": ("average_precision", 1),
    "log_loss": ("log_loss", -1),
    "brier_score_loss": ("brier", -1),
    "mean_squared_error": ("mse", -1),
    "root_mean_squared_error": ("rmse", -1),
    "root_mean_squared_log_error": ("rmsle", -1),
    "mean_absolute_error": ("mae", -1),
    "mean_absolute_percentage_error": ("mape", -1),
    "r2_score": ("r2", 1),
}
PROBABILITY_METRICS = ("log_loss", "brier")
RANKING_METRICS = ("roc_auc", "average_precision")
POSITIVE_CLASS_METRICS = ("precision", "recall", "f1")
# The beta of F-beta that each function follows from.
BETAS = {"precision_score": 0, "recall_score": np.inf, "f1_score": 1, "jaccard_score": 1}


class EngineMetric(NamedTuple):
    name: str
    # The scorer's value is the metric times this.
    sign: int
    # The class that it is about, if any.
    positive: Any = None
    # The engine's metric is the same only for two classes (True), or only for more (False).
    for_two_classes: bool | None = None

    def applies_to(self, classes: list[Any], positive: int) -> bool:
        """Whether the engine's metric is the scorer on these classes, given which is positive."""
        is_about_positive = self.positive is None or self.positive in classes[positive : positive + 1]
        return is_about_positive and self.for_two_classes in (None, len(classes) == 2)


def get_response_methods(scorer: Any) -> tuple[str, ...]:
    """What a scorer from make_scorer asks of an estimator, best first. Empty for other callables."""
    if type(scorer).__module__ != "sklearn.metrics._scorer" or not hasattr(scorer, "_score_func"):
        return ()
    methods = scorer._response_method
    return (methods,) if isinstance(methods, str) else tuple(methods)


def find_engine_metric(scorer: Any) -> EngineMetric | None:
    """None unless the function and every one of its arguments are understood."""
    methods = get_response_methods(scorer)
    if not methods or not getattr(scorer._score_func, "__module__", "").startswith("sklearn.metrics."):
        return None
    name, sign = FUNCTIONS.get(scorer._score_func.__name__, ("", 0))
    if name in RANKING_METRICS:
        has_expected_method = "predict" not in methods
    else:
        has_expected_method = methods == (("predict_proba",) if name in PROBABILITY_METRICS else ("predict",))
    if sign != scorer._sign or not has_expected_method:
        return None

    arguments = dict(scorer._kwargs)
    metric = EngineMetric(name, sign)
    if name in POSITIVE_CLASS_METRICS and arguments.get("average") == "macro":
        metric = EngineMetric(name, sign, for_two_classes=False)
        arguments = {key: value for key, value in arguments.items() if key not in ("average", "pos_label")}
    elif name in (*POSITIVE_CLASS_METRICS, "average_precision"):
        metric = EngineMetric(name, sign, arguments.pop("pos_label", 1), for_two_classes=True)
        if arguments.get("average") == "binary":
            del arguments["average"]
    elif name == "roc_auc" and arguments.get("multi_class") == "ovr":
        del arguments["multi_class"]
    elif name == "roc_auc":
        metric = EngineMetric(name, sign, for_two_classes=True)
    return None if arguments else metric


class ClassAverage(NamedTuple):
    """Precision, recall, F-beta or Jaccard under any average, from the engine's sums for each class.

    A study calls a scorer thousands of times, and scikit-learn's validation takes a millisecond each time.
    """

    # The weight of recall in a harmonic mean with precision.
    recall_weight: float
    is_jaccard: bool
    # "macro", "weighted", "micro", or the index of the positive class.
    average: str | int
    class_count: int

    def compute_score(self, truth: Floats, classes: Rows, weights: Floats) -> float:
        return float(self.compute_from_sums(_engine.sum_confusion(truth, classes, weights, self.class_count)))

    def compute_from_sums(self, sums: Floats) -> Floats:
        """The last axis has the engine's confusion sums. A class whose ratio is 0 / 0 scores 0."""
        correct, predicted, actual = sums[..., 1::3], sums[..., 2::3], sums[..., 3::3]
        if self.average == "micro":
            correct, predicted, actual = (
                part.sum(-1, keepdims=True) for part in (correct, predicted, actual)
            )
        if self.is_jaccard:
            denominator = actual + predicted - correct
        else:
            denominator = self.recall_weight * actual + (1 - self.recall_weight) * predicted
        scores = correct / np.where(denominator > 0, denominator, 1)
        if isinstance(self.average, int):
            return np.asarray(scores[..., self.average])
        class_weights = actual + predicted > 0 if self.average == "macro" else actual
        return np.asarray((scores * class_weights).sum(-1) / class_weights.sum(-1))


def find_class_average(scorer: Any, labels: list[Any]) -> ClassAverage | None:
    """None unless the function and every one of its arguments are understood."""
    if not labels or get_response_methods(scorer) != ("predict",):
        return None
    function, arguments = scorer._score_func, dict(scorer._kwargs)
    if not getattr(function, "__module__", "").startswith("sklearn."):
        return None
    name = function.__name__
    average, positive = arguments.pop("average", "binary"), arguments.pop("pos_label", 1)
    if arguments.get("zero_division") in (0, "warn"):
        del arguments["zero_division"]
    beta = arguments.pop("beta", None) if name == "fbeta_score" else BETAS.get(name)
    if average == "binary" and len(labels) == 2 and positive in labels:
        average = labels.index(positive)
    elif average not in ("macro", "weighted", "micro"):
        return None
    if arguments or not isinstance(beta, int | float) or not beta >= 0:
        return None
    return ClassAverage(1 - 1 / (1 + beta**2), name == "jaccard_score", average, len(labels))

"""Conversions between the outputs of scikit-learn's response methods and the engine's predictions.

The engine holds one prediction for each row: a number; for two classes the second one's probability or
margin; for more, a value for each class. A *response* is a method's output in the engine's order of classes:
class indices for `predict`, a column for each class for `predict_proba`, and for `decision_function` the
same or, with two classes, the second one's margin.
"""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise._types import Array, Floats

METHODS = ("predict", "predict_proba", "decision_function")


class _CurrentBlock(threading.local):
    """The responses behind the external estimator's predictions that this thread is scoring, if any."""

    responses: Mapping[str, Array] = {}
    has_probabilities = False


current_block = _CurrentBlock()


def encode_response(method: str, response: Array, class_count: int, has_probabilities: bool) -> Floats:
    """The engine's predictions, with the response's labels, probabilities or ranking."""
    if class_count > 2:
        values = np.equal.outer(response, np.arange(class_count)) if method == "predict" else response
    elif method == "predict_proba":
        values = response[:, 1]
    elif method == "decision_function":
        # Positive margins must exceed the threshold of 0.5 for probabilities. Unlike adding 0.5, scaling by a
        # power of two creates no ties.
        values = response * 2.0**64 if has_probabilities else response
    else:
        values = response if has_probabilities or not class_count else 2 * response - 1
    return np.ascontiguousarray(values, dtype=np.float64).reshape(-1)


def decode_response(method: str, values: Floats, class_count: int, has_probabilities: bool) -> Array:
    """The response for the engine's `values`, which are rows by outputs."""
    if not class_count:
        return values[:, 0]
    if class_count > 2:
        return values.argmax(axis=1) if method == "predict" else values
    if method == "predict":
        return (values[:, 0] > 0.5 * has_probabilities).astype(np.intp)
    if method == "predict_proba":
        return np.hstack([1 - values, values])
    if not has_probabilities:
        return values[:, 0]
    clipped = np.clip(values[:, 0], np.finfo(float).tiny, 1 - np.finfo(float).epsneg)
    return np.asarray(np.log(clipped) - np.log1p(-clipped))


def to_sklearn_output(method: str, response: Array, labels: Array) -> Array:
    """What the method returns. `labels` are in the engine's order, and scikit-learn sorts them."""
    if not labels.size:
        return response
    if method == "predict":
        return np.asarray(labels[response])
    order = np.argsort(labels)
    return response[:, order] if response.ndim == 2 else response if order[1] == 1 else -response


def clip_probabilities(response: Array) -> Array:
    """As scikit-learn's log loss does, to the precision of their own type. The engine assumes double."""
    epsilon = np.finfo(response.dtype).eps
    return np.asarray(np.clip(response, epsilon, 1 - epsilon))


def _align_labels(values: Floats, labels: Array, class_count: int, has_probabilities: bool) -> Floats:
    """Changes the predictions from which the engine would derive another class than `labels` has."""
    matrix = values.reshape(len(labels), -1)
    rows = np.flatnonzero(decode_response("predict", matrix, class_count, has_probabilities) != labels)
    if not rows.size:
        return values
    if class_count == 2 and not has_probabilities:
        # This keeps the ranking within each predicted class.
        return np.asarray(np.where(labels == 1, 2, -2) + np.arctan(values))
    matrix = matrix.copy()
    if class_count == 2:
        matrix[rows, 0] = np.where(labels[rows] == 1, np.nextafter(0.5, 1), 0.5)
    else:
        matrix[rows, labels[rows]] = np.nextafter(matrix[rows].max(axis=1), np.inf)
    return matrix.reshape(-1)


@dataclass(frozen=True)
class ResponseSpec:
    """Which methods of a fitted estimator to call, and how their outputs become the engine's predictions."""

    # The label that the estimator is given for each of the engine's classes. Empty for regression.
    labels: Array
    has_probabilities: bool
    # Methods in order of preference. The first that the estimator has gives the engine's predictions.
    primary: tuple[str, ...] = ("predict",)
    # The same for each other response that a metric reads.
    secondary: tuple[tuple[str, ...], ...] = ()
    # Whether the predictions must also imply the classes that `predict` gives.
    aligns_labels: bool = False
    # Whether a scorer reads the predictions, and takes the log-odds of probabilities for the margins.
    is_for_scorer: bool = False
    is_for_log_loss: bool = False

    def select_methods(self, estimator: Any) -> list[str]:
        """The primary method comes first."""
        if not self.labels.size:
            return ["predict"]
        preferences = (self.primary, *self.secondary, *[("predict",)] * self.aligns_labels)
        methods = (
            next((name for name in names if hasattr(estimator, name)), "predict") for names in preferences
        )
        return list(dict.fromkeys(methods))

    def to_responses(
        self, estimator: Any, outputs: Iterable[tuple[str, Any]], row_count: int
    ) -> dict[str, Array]:
        return {
            method: self._to_response(estimator, method, np.asarray(output), row_count)
            for method, output in outputs
        }

    def encode_responses(self, responses: Mapping[str, Array]) -> Floats:
        class_count = len(self.labels)
        method, response = next(iter(responses.items()))
        if (
            method == "decision_function"
            and class_count == 2
            and self.is_for_scorer
            and self.has_probabilities
        ):
            return np.asarray(np.exp(-np.logaddexp(0, -response)))
        if method == "predict_proba" and self.is_for_log_loss:
            response = clip_probabilities(response)
        values = encode_response(method, response, class_count, self.has_probabilities)
        if not (self.aligns_labels and class_count):
            return values
        return _align_labels(values, responses["predict"], class_count, self.has_probabilities)

    def _to_response(self, estimator: Any, method: str, output: Array, row_count: int) -> Array:
        class_count = len(self.labels)
        if method == "predict" or (method == "decision_function" and class_count == 2):
            if output.size != row_count:
                raise ValueError(f"{method} gave an array of shape {output.shape} for {row_count} rows")
            output = output.reshape(row_count)
        if not class_count:
            return output.astype(np.float64)
        if method == "predict":
            distinct, inverse = np.unique(output, return_inverse=True)
            return np.asarray(self._find_classes(distinct)[inverse])
        indices = self._find_classes(getattr(estimator, "classes_", np.sort(self.labels)))
        if method == "decision_function" and class_count == 2:
            return output.astype(np.float64) * (1 if indices[-1] == 1 else -1)
        output = output.reshape(row_count, -1)
        if method == "decision_function" and output.shape[1] == 1:
            output = np.hstack([-output, output])
        if method == "decision_function" and output.shape[1] != len(indices):
            raise ValueError(f"{method} gave {output.shape[1]} columns for {len(indices)} classes")
        # A class that the training rows lack keeps its column.
        absent = 0.0 if method == "predict_proba" else float(output.min()) - 1
        response = np.full((row_count, class_count), absent, np.result_type(output, np.float32))
        response[:, indices] = output[:, : len(indices)]
        return response

    def _find_classes(self, labels: Any) -> Array:
        indices = {label: index for index, label in enumerate(self.labels.tolist())}
        try:
            return np.array([indices[label] for label in np.asarray(labels).tolist()])
        except KeyError as label:
            raise ValueError(f"it predicts {label}, which is not a class of the target") from None

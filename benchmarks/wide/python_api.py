"""Whole calls of the Python package, on a pandas frame that is already in memory."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from sklearn.linear_model import LogisticRegression, Ridge

import foldwise
from benchmarks.speed.peers import time_call
from benchmarks.wide.data import Dataset, read_table
from benchmarks.wide.features import Feature

LATENCY_RUN_COUNT = 50


@lru_cache(maxsize=1)
def read_frame(path: Path) -> Any:
    return read_table(path).to_pandas()


def time_compare(table: Path, options: dict[str, Any]) -> tuple[float, dict[str, Any]]:
    frame = read_frame(table)
    seconds, result = time_call(lambda: foldwise.compare(frame, quiet=True, **options))
    return seconds, result.to_dict()


def time_command(command: str, table: Path, options: dict[str, Any], model: Path | None) -> float:
    frame = read_frame(table)
    if command == "predict":
        assert model is not None
        return time_call(lambda: foldwise.load(model).predict(frame))[0]
    inputs = (frame,) if model is None else (model, frame)
    return time_call(lambda: getattr(foldwise, command)(*inputs, quiet=True, **options))[0]


def time_feature(feature: Feature, table: Path) -> float:
    frame = read_frame(table)
    options = feature.get_options()
    if feature.call == "compare":
        return time_compare(table, options)[0]
    if feature.call == "interval":
        model = foldwise.compare(frame, quiet=True, **options).model
        # The first call computes the held-out residuals.
        model.predict_interval(frame[:1])
        return time_call(lambda: model.predict_interval(frame))[0]
    X, y = frame.drop(columns=options.pop("target")), frame["y"]
    if feature.call == "sparse":
        matrix = Dataset.read(table).encode_features(scaled=True)
        return time_call(lambda: foldwise.compare(matrix, y, quiet=True, **options))[0]
    estimator = foldwise.AutoRegressor(models=options.pop("model"), **options)
    return time_call(lambda: estimator.fit(X, y).predict(X))[0]


def time_predictions(table: Path, container: str, row_count: int) -> tuple[float, float, float]:
    """The seconds of one prediction by a Model, by an Auto estimator and by scikit-learn's linear model."""
    frame = read_frame(table)
    X, y = frame.drop(columns="y"), frame["y"].to_numpy()
    X = X if container == "frame" else X.to_numpy().copy(order="C")
    options: dict[str, Any] = {"folds": 2, "checks": False}
    if y.dtype.kind == "f":
        estimator: Any = foldwise.AutoRegressor(models="ridge:alpha=1", **options).fit(X, y)
        methods = (estimator.model_.predict, estimator.predict, Ridge().fit(X, y).predict)
    else:
        estimator = foldwise.AutoClassifier(models="logistic:C=1", **options).fit(X, y)
        peer = LogisticRegression(solver="newton-cholesky").fit(X, y)
        methods = (estimator.model_.predict_proba, estimator.predict_proba, peer.predict_proba)
    rows = X[:row_count]
    model_seconds, estimator_seconds, peer_seconds = (
        min(time_call(partial(method, rows))[0] for _ in range(LATENCY_RUN_COUNT)) for method in methods
    )
    return model_seconds, estimator_seconds, peer_seconds

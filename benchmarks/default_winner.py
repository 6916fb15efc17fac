"""The test error and CPU time of a default `compare`, as multiples of those of default CatBoost."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn import metrics
from threadpoolctl import threadpool_limits

import foldwise
from benchmarks.real_tables import RealTable, parse_table_arguments, read_frame

PRESETS = ("fast", "balanced", "best")
# A table with fewer rows is tested on each third in turn, and a larger one on its first third.
SMALL_TABLE_ROWS = 3000


Fit = Callable[[pd.DataFrame, np.ndarray, str], Any]


def load_table(table: RealTable) -> tuple[pd.DataFrame, np.ndarray, str]:
    """The features, with text as categories; the target; and the metric."""
    frame = read_frame(table.path).drop(columns=list(filter(None, table.dropped.split(","))))
    name = table.target if table.target in frame else f"column {table.target}"
    frame = frame[frame[name].notna()].reset_index(drop=True)
    target = frame.pop(name)
    # Row numbers would leak the target of a sorted file.
    frame = frame.loc[:, ~frame.columns.str.match(r"Unnamed|rownames|instant|PassengerId|id$")]
    for column in frame.select_dtypes(exclude="number"):
        frame[column] = ("level " + frame[column].astype(object).fillna("").astype(str)).astype("category")
    if target.dtype.kind in "if" and target.nunique() > 2:
        return frame, target.to_numpy(float), "rmse"
    return frame, pd.factorize(target, sort=True)[0], "roc_auc" if target.nunique() == 2 else "log_loss"


def fit_catboost(X: pd.DataFrame, y: np.ndarray, metric: str) -> Any:
    import catboost

    kind = catboost.CatBoostRegressor if metric == "rmse" else catboost.CatBoostClassifier
    categories = list(X.select_dtypes("category"))
    return kind(thread_count=1, verbose=False, allow_writing_files=False, cat_features=categories).fit(X, y)


def fit_foldwise(preset: Any, X: pd.DataFrame, y: np.ndarray, metric: str) -> Any:
    return foldwise.compare(
        X,
        y,
        task="regression" if metric == "rmse" else "classification",
        metric=metric,
        preset=preset,
        keep=list(X),
        shuffle=True,
        threads=1,
        quiet=True,
    ).model


def compute_error(model: Any, X: pd.DataFrame, y: np.ndarray, metric: str) -> float:
    if metric == "rmse":
        return float(metrics.root_mean_squared_error(y, model.predict(X)))
    probabilities = model.predict_proba(X)
    if metric == "roc_auc":
        return 1 - float(metrics.roc_auc_score(y, probabilities[:, 1]))
    return float(metrics.log_loss(y, probabilities))


def measure_method(fit: Fit, X: pd.DataFrame, y: np.ndarray, metric: str) -> np.ndarray:
    """The mean test error, and the mean CPU seconds to fit and predict."""
    thirds = np.random.default_rng(0).permutation(len(y)) % 3
    measurements = []
    for third in range(3 if len(y) < SMALL_TABLE_ROWS else 1):
        is_test = thirds == third
        start = time.process_time()
        model = fit(X[~is_test].reset_index(drop=True), y[~is_test], metric)
        error = compute_error(model, X[is_test].reset_index(drop=True), y[is_test], metric)
        measurements.append((error, time.process_time() - start))
    return np.asarray(np.mean(measurements, axis=0))


def print_row(label: str, ratios: np.ndarray) -> None:
    fields = [f"{error:.3f} | {seconds:.2f}" for error, seconds in ratios]
    print(f"| {label} | {' | '.join(fields)} |", flush=True)


def main() -> None:
    tables = parse_table_arguments(__doc__)
    print(f"| Table | Metric | {' | '.join(f'{preset}: error | time' for preset in PRESETS)} |")
    print("|---|---|" + "--:|--:|" * len(PRESETS))
    all_ratios = []
    for table in tables:
        X, y, metric = load_table(table)
        peer = measure_method(fit_catboost, X, y, metric)
        ratios = [measure_method(partial(fit_foldwise, preset), X, y, metric) / peer for preset in PRESETS]
        print_row(f"{table.path.name} | {metric}", np.array(ratios))
        all_ratios.append(ratios)
    if len(tables) > 1:
        print_row("Geometric mean |", gmean(all_ratios, axis=0))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

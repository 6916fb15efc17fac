"""The drop-ins against scikit-learn, on the kinds of calls that people write.

    .venv/bin/python -m benchmarks.drop_ins [NAME ...] [--rows 200 1500 50000] [--sample 6] [--jobs 2]

Both sides get the same `n_jobs`, and their worker processes are started beforehand. scikit-learn is timed on
a sample of a grid's candidates, and that time, apart from the refit, is scaled to the whole grid. The score
difference is the largest one between the mean scores of the sampled candidates.
"""

import argparse
import importlib
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import sklearn.model_selection
from scipy import stats
from sklearn import ensemble, linear_model, svm, tree
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFECV
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import foldwise.model_selection

COLUMN_COUNT, WORD_COUNT, WORDS_PER_TEXT = 16, 2000, 12
# A kernel machine's time grows with the square of the rows.
MAX_KERNEL_ROWS = 10_000


@dataclass(frozen=True)
class Call:
    make_estimator: Callable[[], Any]
    # "binary", "multiclass", "regression", "mixed" or "text".
    table: str
    # For GridSearchCV. Without one, `function` runs.
    grid: dict[str, list[Any]] | None = None
    function: str = "cross_val_score"
    options: dict[str, Any] = field(default_factory=dict)
    max_rows: float = np.inf


def make_pipeline(*steps: Any) -> Any:
    """The final step is called "model"."""
    return Pipeline(
        [*((f"step{index}", step) for index, step in enumerate(steps[:-1])), ("model", steps[-1])]
    )


def make_encoder() -> Any:
    return make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
    )


def make_external(library: str, name: str, **params: Any) -> Any:
    return getattr(importlib.import_module(library), name)(**params)


TREE_GRID: dict[str, list[Any]] = {
    "max_depth": [None, 5, 10, 20],
    "min_samples_split": [2, 10],
    "min_samples_leaf": [1, 4],
}
ROUNDS_GRID: dict[str, list[Any]] = {
    "n_estimators": [50, 100, 200],
    "learning_rate": [0.05, 0.2],
    "max_depth": [2, 4],
}
CALLS = {
    "linear": Call(linear_model.LinearRegression, "regression", options={"cv": 10}),
    "logistic": Call(
        lambda: linear_model.LogisticRegression(max_iter=1000),
        "binary",
        {"C": [0.01, 0.1, 1, 10], "solver": ["liblinear", "lbfgs"]},
    ),
    "logistic-pipeline": Call(
        lambda: make_pipeline(
            SimpleImputer(strategy="median"),
            StandardScaler(),
            linear_model.LogisticRegression(class_weight="balanced"),
        ),
        "binary",
        {"model__C": [0.01, 0.1, 1, 10]},
        options={"scoring": "roc_auc"},
    ),
    "pca-ridge": Call(
        lambda: make_pipeline(PCA(), linear_model.Ridge()),
        "regression",
        {"step0__n_components": [4, 12], "model__alpha": [0.1, 1, 10, 100]},
    ),
    "permutation": Call(
        linear_model.Ridge, "regression", function="permutation_test_score", options={"n_permutations": 20}
    ),
    "neighbors": Call(KNeighborsClassifier, "binary", {"n_neighbors": list(range(1, 16)), "p": [1, 2]}),
    "svm": Call(
        svm.SVC,
        "multiclass",
        {"C": [0.1, 1, 10], "kernel": ["rbf", "poly", "sigmoid"]},
        max_rows=MAX_KERNEL_ROWS,
    ),
    "svm-curve": Call(lambda: svm.SVC(C=10), "binary", function="learning_curve", max_rows=MAX_KERNEL_ROWS),
    "linear-svm": Call(svm.LinearSVC, "binary", {"C": [0.01, 0.1, 1]}),
    "tree": Call(
        lambda: tree.DecisionTreeClassifier(random_state=0),
        "multiclass",
        TREE_GRID | {"criterion": ["gini", "entropy"]},
        options={"scoring": "f1_weighted"},
    ),
    "tree-encoded": Call(
        lambda: make_pipeline(make_encoder(), tree.DecisionTreeClassifier(class_weight="balanced")),
        "mixed",
        options={"scoring": "f1"},
    ),
    "forest": Call(
        lambda: ensemble.RandomForestClassifier(random_state=0),
        "binary",
        TREE_GRID | {"n_estimators": [50, 100]},
    ),
    "forest-text": Call(
        lambda: make_pipeline(TfidfVectorizer(max_features=500), ensemble.RandomForestClassifier(50)),
        "text",
        {"model__max_depth": [10, 20, 40]},
    ),
    "extra-trees": Call(ensemble.ExtraTreesRegressor, "regression"),
    "gradient-boosting": Call(ensemble.GradientBoostingRegressor, "regression", ROUNDS_GRID),
    "histogram-boosting": Call(
        lambda: ensemble.HistGradientBoostingClassifier(early_stopping=False),
        "binary",
        {"max_iter": [50, 100, 200], "learning_rate": [0.05, 0.2]},
    ),
    "adaboost": Call(
        ensemble.AdaBoostClassifier, "binary", {"n_estimators": [25, 50, 100], "learning_rate": [0.5, 1]}
    ),
    "xgboost": Call(lambda: make_external("xgboost", "XGBClassifier"), "binary", ROUNDS_GRID),
    "lightgbm": Call(
        lambda: make_external("lightgbm", "LGBMRegressor", verbose=-1), "regression", ROUNDS_GRID
    ),
    "rfecv": Call(lambda: RFECV(linear_model.LogisticRegression(), cv=3), "binary"),
}


def make_table(kind: str, row_count: int) -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    values = random.normal(size=(row_count, COLUMN_COUNT))
    signal = values[:, 0] * values[:, 1] + values[:, 2:6].sum(axis=1) + random.normal(size=row_count)
    X = pd.DataFrame(values).add_prefix("x")
    if kind == "mixed":
        X["level"] = pd.Categorical(np.digitize(signal + random.normal(0, 4, row_count), [-3, 0, 3]))
    if kind == "text":
        words = random.zipf(1.3, (row_count, WORDS_PER_TEXT)) % WORD_COUNT
        words[:, 0] = WORD_COUNT + np.digitize(signal + random.normal(size=row_count), [-1, 0, 1])
        X = pd.Series([" ".join(f"w{word}" for word in text) for text in words])
    thresholds = [-2.0, 0.0, 2.0] if kind == "multiclass" else [0.5]
    return X, pd.Series(signal if kind == "regression" else np.digitize(signal, thresholds))


def time_call(
    module: Any, call: Call, grid: Any, table: tuple[Any, Any], n_jobs: int
) -> tuple[float, float, Any]:
    """The seconds of the whole call and of its refit, and the mean scores."""
    estimator, start = call.make_estimator(), time.perf_counter()
    if grid is not None:
        search = module.GridSearchCV(estimator, grid, n_jobs=n_jobs, **call.options).fit(*table)
        return time.perf_counter() - start, search.refit_time_, search.cv_results_["mean_test_score"]
    result = getattr(module, call.function)(estimator, *table, n_jobs=n_jobs, **call.options)
    scores = {"learning_curve": result[2], "permutation_test_score": result[1]}.get(call.function, result)
    return time.perf_counter() - start, 0, np.mean(scores, axis=-1)


def measure_call(name: str, row_count: int, sample_size: int, n_jobs: int) -> float:
    """Prints a row of the table, and returns the ratio of the times."""
    call = CALLS[name]
    table = make_table(call.table, row_count)
    candidates = list(sklearn.model_selection.ParameterGrid(call.grid or {}))
    indices = np.sort(np.random.default_rng(0).permutation(len(candidates))[:sample_size])
    sample = [{name: [value] for name, value in candidates[index].items()} for index in indices]
    peer_seconds, refit_seconds, expected = time_call(
        sklearn.model_selection, call, call.grid and sample, table, n_jobs
    )
    peer_seconds = refit_seconds + (peer_seconds - refit_seconds) * len(candidates) / len(indices)
    seconds, _, actual = time_call(foldwise.model_selection, call, call.grid, table, n_jobs)
    difference = np.abs((actual[indices] if call.grid else actual) - expected).max()
    route = foldwise.model_selection.last_route()
    engine_count = route.engine_candidate_count if route else 0
    print(
        f"| {name} | {row_count:,} | {peer_seconds:.3f} s | {seconds:.3f} s | {peer_seconds / seconds:.1f}× |"
        f" {engine_count} of {len(candidates)} | {difference:.0e} |",
        flush=True,
    )
    return float(peer_seconds / seconds)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CALLS))
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 1500, 50_000])
    parser.add_argument("--sample", type=int, default=6, help="how many candidates scikit-learn is timed on")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    if unknown := set(options.names) - CALLS.keys():
        parser.error(f"there is no call {min(unknown)}")
    warnings.simplefilter("ignore")
    for module in (sklearn.model_selection, foldwise.model_selection):
        time_call(module, CALLS["linear"], None, make_table("regression", 200), options.jobs)
    print("| Call | Rows | scikit-learn | foldwise | Ratio | Candidates on the engine | Score difference |")
    print("|---|---|---|---|---|---|---|")
    for row_count in options.rows:
        names = [name for name in options.names or CALLS if row_count <= CALLS[name].max_rows]
        if ratios := [measure_call(name, row_count, options.sample, options.jobs) for name in names]:
            print(f"| Geometric mean | {row_count:,} | | | {stats.gmean(ratios):.1f}× | | |")


if __name__ == "__main__":
    main()

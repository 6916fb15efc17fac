"""The fastest way to do each workload with the usual packages, on every core.

Reading the table and starting worker processes are not timed. Peers that cannot scale inside a split get
scaled columns, which favours them.
"""

import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.csv
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LassoCV, LinearRegression, LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.model_selection import GridSearchCV, cross_val_score, learning_curve
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.speed.messages import Job, JobResult, Score
from benchmarks.speed.tables import Dataset
from benchmarks.speed.workloads import FOLD_COUNT


def time_call(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def make_scaled_pipeline(estimator: Any) -> Pipeline:
    return Pipeline([("scale", StandardScaler()), ("model", estimator)])


def time_scaled_fit(estimator: Any, data: Dataset) -> JobResult:
    x = data.get_scaled_features()
    return JobResult(time_call(lambda: estimator.fit(x, data.y))[0])


def time_ridge(job: Job, data: Dataset) -> JobResult:
    return time_scaled_fit(RidgeCV(alphas=job.get_values("alpha")), data)


def time_leave_one_out(job: Job, data: Dataset) -> JobResult:
    search = RidgeCV(alphas=job.get_values("alpha"), store_cv_results=True)
    seconds, _ = time_call(lambda: search.fit(data.x, data.y))
    errors = np.sqrt(search.cv_results_.mean(axis=0))
    return JobResult(seconds, scores=[Score(float(error), index) for index, error in enumerate(errors)])


def time_lasso(job: Job, data: Dataset) -> JobResult:
    return time_scaled_fit(LassoCV(alphas=job.get_values("alpha"), cv=data.get_splits(), n_jobs=-1), data)


def time_logistic(job: Job, data: Dataset) -> JobResult:
    search = LogisticRegressionCV(
        Cs=job.get_values("C"),
        l1_ratios=(0,),
        cv=data.get_splits(),
        scoring="neg_log_loss",
        refit=False,
        n_jobs=-1,
        use_legacy_attributes=False,
    )
    return time_scaled_fit(search, data)


def time_grid_search(estimator: Any, grid: list[dict[str, Any]], job: Job, data: Dataset, folds: int) -> Any:
    points = [{f"model__{name}": [value] for name, value in point.items()} for point in grid]
    search = GridSearchCV(
        make_scaled_pipeline(estimator),
        points,
        scoring=job.workload.metric,
        cv=data.get_splits(folds),
        refit=False,
        n_jobs=-1,
    )
    return time_call(lambda: search.fit(data.x, data.y).cv_results_)


def time_knn(job: Job, data: Dataset) -> JobResult:
    counts = job.get_values("n_neighbors")
    selected = range(4, len(counts), 10)
    grid = [{"n_neighbors": int(counts[index])} for index in selected]
    seconds, results = time_grid_search(KNeighborsClassifier(), grid, job, data, FOLD_COUNT)
    scores = [
        Score(float(results[f"split{split}_test_score"][position]), index, (split,))
        for position, index in enumerate(selected)
        for split in range(FOLD_COUNT)
    ]
    return JobResult(
        seconds * len(counts) / len(selected), f"{len(selected)} of {len(counts)} candidates", scores
    )


def time_svm(job: Job, data: Dataset) -> JobResult:
    folds = 2
    grid = [{"C": point["C"], "gamma": point["gamma"]} for point in job.candidates]
    seconds, _ = time_grid_search(SVC(), grid, job, data, folds)
    return JobResult(seconds * FOLD_COUNT / folds, f"{folds} of {FOLD_COUNT} folds")


def time_forest(job: Job, data: Dataset) -> JobResult:
    folds = 4
    model = RandomForestClassifier(int(job.get_values("n_estimators")[0]), random_state=0, n_jobs=-1)
    splits = data.get_splits(folds)
    seconds, scores = time_call(lambda: cross_val_score(model, data.x, data.y, cv=splits))
    mean = Score(float(scores.mean()), splits=tuple(range(folds)))
    return JobResult(seconds * FOLD_COUNT / folds, f"{folds} of {FOLD_COUNT} folds", [mean])


def time_boosting(job: Job, data: Dataset) -> JobResult:
    # The specialists' virtual environments import this module, and have no LightGBM.
    import lightgbm

    rounds = int(max(job.get_values("max_iter")))
    settings = {"objective": "binary", "metric": "binary_error", "num_leaves": 31, "verbose": -1}
    splits = data.get_splits()
    seconds, history = time_call(
        lambda: lightgbm.cv(settings, lightgbm.Dataset(data.x, data.y), rounds, folds=splits)
    )
    errors = history["valid binary_error-mean"]
    return JobResult(seconds, scores=[Score(1 - errors[index], index) for index in (rounds // 2, rounds - 1)])


def time_selection(job: Job, data: Dataset) -> JobResult:
    """SequentialFeatureSelector calls cross_val_score once for each remaining column of each step.

    That takes many minutes, so one such call is timed for each size, serial or parallel, whichever is faster.
    It selects once, on the folds that score it; selecting inside each split would take ten times as long.
    """
    splits = data.get_splits()

    def time_subset(size: int, n_jobs: int) -> float:
        is_selected = np.arange(data.x.shape[1]) < size
        return time_call(
            lambda: cross_val_score(
                LinearRegression(), data.x[:, is_selected], data.y, cv=splits, n_jobs=n_jobs
            )
        )[0]

    sizes = [int(size) for size in job.get_values("n_features")]
    n_jobs = min((1, -1), key=lambda count: min(time_subset(sizes[len(sizes) // 2], count) for _ in range(2)))
    call_counts = [data.x.shape[1] - size + 1 for size in sizes]
    seconds = sum(count * time_subset(size, n_jobs) for size, count in zip(sizes, call_counts, strict=True))
    return JobResult(seconds, f"{len(sizes)} of {sum(call_counts):,} subsets")


def time_curve(_job: Job, data: Dataset) -> JobResult:
    options = {"train_sizes": np.linspace(0.1, 1, 10), "cv": data.get_splits(), "scoring": "neg_log_loss"}
    model = make_scaled_pipeline(LogisticRegression())
    return JobResult(time_call(lambda: learning_curve(model, data.x, data.y, n_jobs=-1, **options))[0])


def time_r_peer(job: Job, data: Dataset) -> JobResult:
    penalties = job.get_values("alpha") if job.workload.peer == "glmnet" else []
    with tempfile.NamedTemporaryFile() as data_file:
        np.column_stack([data.y, data.folds + 1, data.x]).tofile(data_file.name)
        arguments = [Path(__file__).with_name("peers.R"), job.workload.peer, data_file.name, *data.x.shape]
        command = ["Rscript", *map(str, arguments + penalties)]
        return JobResult(float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


PEERS: dict[str, Callable[[Job, Dataset], JobResult]] = {
    "ridge": time_ridge,
    "loo": time_leave_one_out,
    "lasso": time_lasso,
    "lasso-wide": time_r_peer,
    "logistic": time_logistic,
    "knn": time_knn,
    "svm": time_svm,
    "tree": time_r_peer,
    "forest": time_forest,
    "boosting": time_boosting,
    "selection": time_selection,
    "curve": time_curve,
}


def start_worker_processes() -> None:
    cross_val_score(
        make_scaled_pipeline(LogisticRegression()), np.eye(40), np.arange(40) % 2, cv=20, n_jobs=-1
    )


def time_peer(job: Job) -> JobResult:
    if job.workload.name == "read":
        return JobResult(time_call(lambda: pyarrow.csv.read_csv(job.path))[0])
    peer = PEERS[job.workload.name]
    if peer in (time_logistic, time_knn, time_svm, time_selection, time_curve):
        start_worker_processes()
    return peer(job, Dataset.read(job.path))

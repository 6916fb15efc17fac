"""The fastest packaged way to do each case, on foldwise's own splits and grid, on every core.

Reading, encoding and starting worker processes are not timed, and peers stop at their default tolerances.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV

from benchmarks.speed.peers import start_worker_processes, time_call
from benchmarks.wide.cases import Case
from benchmarks.wide.data import ALL_ROWS, Dataset, Splits, read_splits
from benchmarks.wide.estimators import get_case_scorer, make_estimator, translate_params

LIGHTGBM_METRICS = {"accuracy": "binary_error", "roc_auc": "auc", "log_loss": "multi_logloss"}


@dataclass(frozen=True)
class PeerJob:
    case: Case
    data: Dataset
    splits: Splits
    # As foldwise reported them.
    candidates: list[dict[str, Any]]

    def get_values(self, parameter: str) -> list[Any]:
        return [candidate[parameter] for candidate in self.candidates]

    def encode_features(self) -> Any:
        return self.data.encode_features(self.case.scaled)

    def time_fit(self, search: Any, x: Any) -> tuple[str, float]:
        weights = self.data.get_weight_params(ALL_ROWS)
        start_worker_processes()
        return type(search).__name__, time_call(lambda: search.fit(x, self.data.y, **weights))[0]


def time_grid_search(job: PeerJob) -> tuple[str, float]:
    stride = job.case.peer_stride
    # From the middle of each stride, where a candidate costs about the mean.
    selected = job.candidates[(stride - 1) // 2 :: stride]
    grid = [
        {name: [value] for name, value in translate_params(job.case, candidate).items()}
        for candidate in selected
    ]
    search = GridSearchCV(
        make_estimator(job.case),
        grid,
        scoring=get_case_scorer(job.case),
        cv=job.splits,
        refit=False,
        n_jobs=-1,
        error_score="raise",
    )
    x = job.data.get_tree_features() if job.case.learner in ("tree", "forest") else job.encode_features()
    name, seconds = job.time_fit(search, x)
    return name, seconds * len(job.candidates) / len(selected)


def time_ridge(job: PeerJob) -> tuple[str, float]:
    """RidgeCV's own leave-one-out is far quicker than any folds, where it applies."""
    x = job.encode_features()
    if sparse.issparse(x) or job.case.shape.extra in ("group", "time"):
        return time_grid_search(job)
    scoring = get_case_scorer(job.case) if job.case.primary_metric not in ("mse", "rmse") else None
    return job.time_fit(linear_model.RidgeCV(alphas=job.get_values("alpha"), scoring=scoring), x)


def time_coordinate_descent(job: PeerJob) -> tuple[str, float]:
    """Subtracts the time of the final refit, which these searches cannot skip."""
    kind = linear_model.LassoCV if job.case.learner == "lasso" else linear_model.ElasticNetCV
    search, x = kind(alphas=job.get_values("alpha"), cv=job.splits, n_jobs=-1), job.encode_features()
    name, seconds = job.time_fit(search, x)
    refit = linear_model.ElasticNet(search.alpha_, l1_ratio=getattr(search, "l1_ratio_", 1))
    return name, seconds - job.time_fit(refit, x)[1]


def time_logistic(job: PeerJob) -> tuple[str, float]:
    if len(job.candidates) == 1:
        return time_grid_search(job)
    search = linear_model.LogisticRegressionCV(
        Cs=job.get_values("C"),
        l1_ratios=(0,),
        cv=job.splits,
        scoring=get_case_scorer(job.case),
        refit=False,
        n_jobs=-1,
        use_legacy_attributes=False,
    )
    return job.time_fit(search, job.encode_features())


def time_boosting(job: PeerJob) -> tuple[str, float]:
    data, classes, metric = job.data, job.case.shape.class_count, job.case.primary_metric
    settings = {
        "objective": {0: "regression", 2: "binary"}.get(classes, "multiclass"),
        "num_class": classes if classes > 2 else 1,
        "metric": LIGHTGBM_METRICS.get(metric, metric),
        "verbose": -1,
    }
    x = data.get_tree_features()
    categories = list(range(data.numeric_features.shape[1], x.shape[1]))
    table = lightgbm.Dataset(x, data.y, weight=data.weights, categorical_feature=categories, params=settings)
    # Binning is done once however many folds there are, so it is not scaled up with them: it is left out.
    table.construct()
    rounds = max(job.get_values("max_iter"))
    return "LightGBM", time_call(lambda: lightgbm.cv(settings, table, rounds, folds=job.splits))[0]


PEERS: dict[str, Callable[[PeerJob], tuple[str, float]]] = {
    "ridge": time_ridge,
    "lasso": time_coordinate_descent,
    "elastic_net": time_coordinate_descent,
    "logistic": time_logistic,
    "boosting": time_boosting,
}


def time_peer(case: Case, table: Path, folds: Path, candidates: list[dict[str, Any]]) -> tuple[str, float]:
    """The peer's name and seconds. The name ends in * if the time is extrapolated from a subset."""
    splits, split_count = read_splits(folds, case.peer_splits)
    job = PeerJob(case, Dataset.read(table), splits, candidates)
    name, seconds = PEERS.get(case.learner, time_grid_search)(job)
    if name == "RidgeCV":
        return name, seconds
    # A nested run searches again inside every split, on as many folds.
    searches = 1 + split_count / case.repeats if case.nested else 1
    factor = searches * split_count / len(splits)
    return name + ("*" if factor > 1 or case.peer_stride > 1 else ""), seconds * factor

"""Converged scikit-learn refits of a few candidates, for workloads whose peer's scores are not comparable.

A fast peer scales outside the splits, stops early, or prunes in its own way, so its scores prove nothing.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.speed.messages import Job, Score
from benchmarks.speed.peers import make_scaled_pipeline
from benchmarks.speed.tables import Dataset, Floats

SCORING = {"rmse": "neg_root_mean_squared_error", "log_loss": "neg_log_loss"}


def make_converged_logistic(c: float) -> Any:
    return LogisticRegression(C=c, solver="newton-cholesky", tol=1e-10)


# The other workloads' peers give comparable scores themselves.
REFITS: dict[str, Callable[[dict[str, Any]], Any]] = {
    "ridge": lambda params: Ridge(params["alpha"]),
    "read": lambda params: Ridge(params["alpha"]),
    "lasso": lambda params: Lasso(params["alpha"], precompute=True, tol=1e-10, max_iter=100_000),
    "lasso-wide": lambda params: Lasso(params["alpha"], tol=1e-9, max_iter=100_000),
    "logistic": lambda params: make_converged_logistic(params["C"]),
    "knn": lambda params: KNeighborsClassifier(int(params["n_neighbors"])),
    "svm": lambda params: SVC(C=params["C"], gamma=params["gamma"], tol=1e-7),
    "tree": lambda params: DecisionTreeClassifier(
        max_leaf_nodes=int(params["max_leaf_nodes"]), random_state=0
    ),
}


def score_refit(estimator: Any, job: Job, data: Dataset, splits: list[Any]) -> tuple[float, float]:
    """The mean held-out and training scores."""
    scoring = SCORING.get(job.workload.metric, job.workload.metric)
    result = cross_validate(
        make_scaled_pipeline(estimator), data.x, data.y, cv=splits, scoring=scoring, return_train_score=True
    )
    return abs(float(result["test_score"].mean())), abs(float(result["train_score"].mean()))


def select_forward(x: Floats, y: Floats, count: int) -> list[int]:
    """Forward selection by Gram-Schmidt on the rows."""
    x, y = x - x.mean(axis=0), y - y.mean()
    selected: list[int] = []
    for _ in range(count):
        squares = np.einsum("ij,ij->j", x, x)
        squares[selected] = np.inf
        selected.append(int(np.argmax((y @ x) ** 2 / squares)))
        direction = x[:, selected[-1]] / np.sqrt(squares[selected[-1]])
        x -= np.outer(direction, direction @ x)
    return selected


def score_forward_selection(job: Job) -> list[Score]:
    """Every size, on the first split."""
    data = Dataset.read(job.path)
    training, held_out = data.get_splits()[0]
    sizes = [int(size) for size in job.get_values("n_features")]
    ranking = select_forward(data.x[training], data.y[training], max(sizes))
    scores = []
    for index, size in enumerate(sizes):
        x = data.x[:, ranking[:size]]
        errors = LinearRegression().fit(x[training], data.y[training]).predict(x[held_out]) - data.y[held_out]
        scores.append(Score(float(np.sqrt(np.mean(errors**2))), index, (0,)))
    return scores


def compute_reference_scores(job: Job) -> list[Score]:
    if job.workload.name == "selection":
        return score_forward_selection(job)
    if job.workload.name == "curve":
        # Smaller sizes train on random subsets, which differ between the tools. The largest is every row.
        data = Dataset.read(job.path)
        held_out, training = score_refit(make_converged_logistic(1), job, data, data.get_splits())
        return [Score(held_out), Score(training, on_training_rows=True)]
    if job.workload.name not in REFITS:
        return []
    data = Dataset.read(job.path)
    last = len(job.candidates) - 1
    if job.workload.name == "tree":
        # Small leaves have tied splits, which scikit-learn breaks at random.
        last = min(last, len(data.y) // 300)
    scores = []
    for split, index in enumerate(sorted({0, last // 2, last})):
        estimator = REFITS[job.workload.name](job.candidates[index])
        held_out, _ = score_refit(estimator, job, data, [data.get_splits()[split]])
        scores.append(Score(held_out, index, (split,)))
    return scores

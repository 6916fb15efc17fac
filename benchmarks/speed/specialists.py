"""The packages that an expert would pick for one workload. They run in separate virtual environments."""

import os
from collections.abc import Callable

import numpy as np
from sklearn.model_selection import cross_val_score

from benchmarks.speed.messages import Job, JobResult, Score
from benchmarks.speed.peers import time_call
from benchmarks.speed.tables import Dataset, Floats


def list_scores(table: Floats) -> list[Score]:
    """`table` has a row for each split, and a column for each candidate."""
    return [Score(float(value), candidate, (split,)) for (split, candidate), value in np.ndenumerate(table)]


def compute_rmse(predictions: Floats, y: Floats) -> Floats:
    """`predictions` has a column for each candidate."""
    return np.asarray(np.sqrt(np.mean((predictions - y[:, None]) ** 2, axis=0)))


def time_intelex_forest(job: Job, data: Dataset) -> JobResult:
    from sklearnex.ensemble import RandomForestClassifier

    model = RandomForestClassifier(int(job.get_values("n_estimators")[0]), random_state=0, n_jobs=-1)
    splits = data.get_splits()
    seconds, scores = time_call(lambda: cross_val_score(model, data.x, data.y, cv=splits))
    return JobResult(seconds, scores=[Score(float(scores.mean()))])


def time_intelex_knn(job: Job, data: Dataset) -> JobResult:
    """One query a fold, then cumulative votes. The columns are scaled once, so the scores are not checked."""
    from sklearnex.neighbors import NearestNeighbors

    counts = np.array(job.get_values("n_neighbors"), int)
    x, splits = data.get_scaled_features(), data.get_splits()

    def score_splits() -> list[Floats]:
        scores = []
        for training, held_out in splits:
            index = NearestNeighbors(n_neighbors=int(counts.max()), algorithm="brute", n_jobs=-1)
            neighbors = index.fit(x[training]).kneighbors(x[held_out], return_distance=False)
            votes = data.y[training][neighbors].cumsum(axis=1)[:, counts - 1]
            scores.append(((2 * votes > counts) == data.y[held_out, None]).mean(axis=0))
        return scores

    return JobResult(time_call(score_splits)[0])


def time_adelie(job: Job, data: Dataset) -> JobResult:
    """The columns are scaled once, so the scores are not checked."""
    import adelie

    penalties = np.sort(job.get_values("alpha"))[::-1].copy()
    x, splits = np.asfortranarray(data.get_scaled_features()), data.get_splits()
    options = {"early_exit": False, "progress_bar": False, "n_threads": len(os.sched_getaffinity(0))}

    def score_splits() -> list[Floats]:
        scores = []
        for training, held_out in splits:
            weights = np.zeros(len(data.y))
            weights[training] = 1 / len(training)
            state = adelie.grpnet(
                x, adelie.glm.gaussian(data.y, weights=weights), lmda_path=penalties, **options
            )
            scores.append(compute_rmse((state.betas @ x[held_out].T).T + state.intercepts, data.y[held_out]))
        return scores

    return JobResult(time_call(score_splits)[0])


def time_cvmatrix(job: Job, data: Dataset) -> JobResult:
    """Each fold's scaled Gram matrix from that of all rows, then one eigendecomposition a fold."""
    from cvmatrix import CVMatrix

    penalties, splits = np.array(job.get_values("alpha")), data.get_splits()

    def score_splits() -> Floats:
        products = CVMatrix(scale_Y=False, ddof=0, copy=False)
        products.fit(data.x, data.y)
        scores = []
        for _, held_out in splits:
            (gram, moments), (x_mean, x_deviation, y_mean, _) = products.training_XTX_XTY(held_out)
            values, vectors = np.linalg.eigh(gram)
            coefficients = vectors @ (vectors.T @ moments / (values[:, None] + penalties)) / x_deviation.T
            predictions = data.x[held_out] @ coefficients + (y_mean - x_mean @ coefficients)
            scores.append(compute_rmse(predictions, data.y[held_out]))
        return np.array(scores)

    seconds, scores = time_call(score_splits)
    return JobResult(seconds, scores=list_scores(scores))


SPECIALISTS: dict[str, Callable[[Job, Dataset], JobResult]] = {
    "forest": time_intelex_forest,
    "knn": time_intelex_knn,
    "lasso-wide": time_adelie,
    "ridge": time_cvmatrix,
}


def time_specialist(job: Job) -> JobResult:
    return SPECIALISTS[job.workload.name](job, Dataset.read(job.path))

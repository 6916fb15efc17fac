"""LinearRegression, Ridge, Lasso and ElasticNet on the engine."""

from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge

from foldwise._types import Floats, Params
from foldwise.model_selection._convergence import IterativeMapping, Risk
from foldwise.model_selection._mapping import (
    DataTraits,
    EngineCandidate,
    Rejections,
    Settings,
    require_defaults,
)
from foldwise.model_selection._route import require_or_fall_back
from foldwise.model_selection._training_sample import (
    compute_eigenvalue_range,
    draw_sample,
    standardize_columns,
)

if TYPE_CHECKING:
    from foldwise.model_selection._sweeps import SweepGroup

# LinearRegression ignores directions whose singular value is under `tol` of the largest, and the engine only
# those that are null. Past this margin over `tol`, no training set comes near it.
RANK_MARGIN = 30
RIDGE_PARAMETERS = {"alpha", "solver", "tol", "max_iter", "copy_X", "random_state"}
LASSO_PARAMETERS = RIDGE_PARAMETERS | {"l1_ratio", "precompute", "selection", "warm_start"}


class LinearModelMapping(IterativeMapping):
    accepts_weights = True
    is_sensitive_to_constants = False

    def is_dense_faster(self, row_count: int, column_count: int, nonzero_count: int, fit_count: int) -> bool:
        # In nanoseconds: copies, a Gram matrix and its factors, against scikit-learn's checks and iterations.
        dense_time = row_count * column_count * (8 + column_count / 100) + column_count**3 / 5
        return dense_time <= fit_count * (4e6 + 50 * nonzero_count)


class LeastSquaresMapping(LinearModelMapping):
    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        require_defaults(LinearRegression, settings, {"copy_X", "n_jobs", "tol"})
        require_or_fall_back(settings["tol"] <= 1e-6, "the engine does not reproduce a looser tol")
        return EngineCandidate("linear", {}, methods=("predict",))

    def estimate_risks(self, group: "SweepGroup") -> list[Risk]:
        return []

    def check_data(self, group: "SweepGroup") -> Rejections:
        batch, limit = group.batch, RANK_MARGIN * 1e-6
        X = batch.data.numeric_features
        X = X if len(batch.splits) > 1 else X[batch.plan.get_training_rows(0)]
        means = np.full(len(X), 1 / len(X)) @ X
        centered = X - means if np.isfinite(means).all() else np.nan_to_num(X - np.nanmean(X, axis=0))
        if batch.is_scaled:
            centered = standardize_columns(centered)
        eigenvalues = np.linalg.eigvalsh(
            centered.T @ centered if len(X) > X.shape[1] else centered @ centered.T
        )
        if eigenvalues[0] < limit**2 * eigenvalues[-1]:
            # A Gram matrix cannot tell a small direction from a null one.
            singular = np.linalg.svd(centered, compute_uv=False)
            require_or_fall_back(
                not np.any((singular < limit * singular[0]) & (singular > 1e-14 * singular[0])),
                "X is so near to collinear that LinearRegression's tol matters",
            )
        return {}


def require_ridge_solver(settings: Settings, data: DataTraits) -> None:
    """For Ridge and RidgeClassifier."""
    alpha, solver = settings["alpha"], settings["solver"]
    require_or_fall_back(np.ndim(alpha) == 0, "alpha is not one number")
    require_or_fall_back(alpha > 0, "at alpha=0, the solution depends on the solver")
    solvers = ("auto", "lsqr", "sparse_cg", *(() if data.is_sparse else ("cholesky", "svd", "sag", "saga")))
    require_or_fall_back(solver in solvers, f"the engine does not reproduce solver={solver!r} on this input")


def estimate_ridge_risks(group: "SweepGroup") -> list[Risk]:
    """A residual of `tol`, or of single precision, leaves an error that grows with the condition number."""

    @cache
    def compute_scatter_range() -> Floats:
        sample = draw_sample(group.batch)
        return np.asarray(np.multiply(compute_eigenvalue_range(sample.X), sample.weights.sum()))

    def estimate_risk(settings: Settings) -> Risk:
        is_iterative = group.batch.is_sparse or settings["solver"] not in ("auto", "cholesky", "svd")
        if not is_iterative and group.batch.dtype != np.float32:
            return Risk(0)
        if is_iterative and (settings["solver"] in ("sag", "saga") or settings["max_iter"] is not None):
            return Risk(np.inf)
        (smallest, largest), alpha = compute_scatter_range(), float(settings["alpha"])
        residual = max(1e-4, settings["tol"] * is_iterative)
        return Risk(max(residual * (largest + alpha) / (smallest + alpha), 1e-12 * largest / alpha))

    return list(map(estimate_risk, group.settings))


class RidgeMapping(LinearModelMapping):
    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        require_defaults(Ridge, settings, RIDGE_PARAMETERS)
        require_ridge_solver(settings, data)
        return EngineCandidate("ridge", {"alpha": float(settings["alpha"])}, methods=("predict",))

    def estimate_risks(self, group: "SweepGroup") -> list[Risk]:
        return estimate_ridge_risks(group)


class LassoMapping(LinearModelMapping):
    def __init__(self, kind: Any, model: str) -> None:
        self._kind, self._model = kind, model

    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        require_defaults(self._kind, settings, LASSO_PARAMETERS)
        require_or_fall_back(isinstance(settings["precompute"], bool), "precompute is a Gram matrix")
        require_or_fall_back(settings["alpha"] > 0, "at alpha=0, the solution depends on the solver")
        params: Params = {name: float(settings[name]) for name in ("alpha", "l1_ratio") if name in settings}
        return EngineCandidate(self._model, params, methods=("predict",))

    def estimate_risks(self, group: "SweepGroup") -> list[Risk]:
        """Coordinate descent leaves a direction of small variance unresolved, unless it is penalized."""
        sample = draw_sample(group.batch)
        scale, deviation = sample.X.std(axis=0).max(), sample.y.std()
        smallest, largest = compute_eigenvalue_range(standardize_columns(sample.X))
        is_ill_conditioned = sample.is_wide or smallest < max(0.01, 0.002 * largest)

        def estimate_risk(settings: Settings) -> Risk:
            if settings["max_iter"] < 1000 or settings["tol"] > 1e-4:
                return Risk(np.inf)
            alpha, l1_ratio = float(settings["alpha"]), float(settings.get("l1_ratio", 1))
            is_suppressed = (
                alpha * l1_ratio >= 0.02 * scale * deviation or alpha * (1 - l1_ratio) >= 0.01 * scale**2
            )
            return Risk(np.inf if is_ill_conditioned and not is_suppressed else 0)

        return list(map(estimate_risk, group.settings))

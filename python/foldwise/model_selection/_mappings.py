"""The scikit-learn estimators that the engine implements, apart from trees.

A parameter that a mapping does not handle must have its default value, so one that a later release adds is
safe. The estimators whose solvers can stop early have modules of their own.
"""

from collections.abc import Sequence
from typing import Any

from sklearn import linear_model, svm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from foldwise._types import Params
from foldwise.model_selection._classifier_mappings import (
    LinearSvcMapping,
    LogisticMapping,
    RidgeClassifierMapping,
    get_min_ranking_probability,
)
from foldwise.model_selection._mapping import (
    DataTraits,
    EngineCandidate,
    EstimatorMapping,
    Settings,
    require_defaults,
)
from foldwise.model_selection._regression_mappings import LassoMapping, LeastSquaresMapping, RidgeMapping
from foldwise.model_selection._route import require_or_fall_back
from foldwise.model_selection._svm_mappings import SvcMapping, SvrMapping, is_dense_kernel_faster

MINKOWSKI_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1}
NEIGHBOR_PARAMETERS = {"n_neighbors", "weights", "metric", "p", "algorithm", "leaf_size", "n_jobs"}


class LdaMapping(EstimatorMapping):
    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        require_defaults(LinearDiscriminantAnalysis, settings, {"store_covariance"})
        methods = ("predict", "predict_proba", *(("decision_function",) if len(data.classes) == 2 else ()))
        return EngineCandidate("lda", {}, methods=methods)

    def get_min_probability(self, metrics: Sequence[str]) -> float:
        return get_min_ranking_probability(metrics)


class NaiveBayesMapping(EstimatorMapping):
    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        require_defaults(GaussianNB, settings, {"var_smoothing"})
        return EngineCandidate("naive_bayes", {"var_smoothing": float(settings["var_smoothing"])})

    def get_min_probability(self, metrics: Sequence[str]) -> float:
        return 1e-9 if "log_loss" in metrics else 0


class NeighborsMapping(EstimatorMapping):
    """scikit-learn takes whichever tied neighbours its search meets first.

    The engine fails a candidate, which scikit-learn then runs, only if that choice could change a response.
    """

    def __init__(self, kind: Any) -> None:
        self._kind = kind

    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        require_defaults(self._kind, settings, NEIGHBOR_PARAMETERS)
        metric, weights = settings["metric"], settings["weights"] or "uniform"
        power = settings["p"] if metric == "minkowski" else MINKOWSKI_POWERS.get(str(metric), 0)
        require_or_fall_back(power in (1, 2), "the engine has only the Euclidean and Manhattan distances")
        require_or_fall_back(isinstance(weights, str), "the engine does not call a function for weights")
        params: Params = {
            "n_neighbors": float(settings["n_neighbors"]),
            "weights": weights,
            "p": float(power),
            "ties": "fail_on_value" if "predict_proba" in data.methods else "fail_on_class",
        }
        return EngineCandidate(
            "knn", params, methods=("predict", "predict_proba") if data.classes.size else ("predict",)
        )

    def is_dense_faster(self, row_count: int, column_count: int, nonzero_count: int, fit_count: int) -> bool:
        return is_dense_kernel_faster(row_count, column_count, nonzero_count, fit_count)


MAPPINGS: dict[type, EstimatorMapping] = {
    linear_model.LinearRegression: LeastSquaresMapping(),
    linear_model.Ridge: RidgeMapping(),
    linear_model.Lasso: LassoMapping(linear_model.Lasso, "lasso"),
    linear_model.ElasticNet: LassoMapping(linear_model.ElasticNet, "elastic_net"),
    linear_model.LogisticRegression: LogisticMapping(),
    linear_model.RidgeClassifier: RidgeClassifierMapping(),
    LinearDiscriminantAnalysis: LdaMapping(),
    GaussianNB: NaiveBayesMapping(),
    KNeighborsClassifier: NeighborsMapping(KNeighborsClassifier),
    KNeighborsRegressor: NeighborsMapping(KNeighborsRegressor),
    svm.LinearSVC: LinearSvcMapping(),
    svm.SVC: SvcMapping(),
    svm.SVR: SvrMapping(),
}

"""The scikit-learn estimators that the engine runs on a sparse matrix, without a dense copy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from sklearn import ensemble, linear_model
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

from foldwise.model_selection._classifier_mappings import (
    LinearSvcMapping,
    LogisticMapping,
    RidgeClassifierMapping,
)
from foldwise.model_selection._convergence import IterativeMapping, Risk
from foldwise.model_selection._mapping import (
    DataTraits,
    EngineCandidate,
    EstimatorMapping,
    Settings,
    require_defaults,
)
from foldwise.model_selection._regression_mappings import LassoMapping, RidgeMapping
from foldwise.model_selection._route import require_or_fall_back
from foldwise.model_selection._tree_mappings import ForestMapping

if TYPE_CHECKING:
    from foldwise.model_selection._sweeps import SweepGroup

LBFGS_MODEL = "logistic_lbfgs"
# scikit-learn may raise a smaller alpha to this.
MIN_NAIVE_BAYES_ALPHA = 1e-10


class MultinomialMapping(EstimatorMapping):
    uses_encoder = False
    accepts_weights = True
    requires_sparse = True

    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        require_defaults(MultinomialNB, settings, {"alpha", "force_alpha"})
        alpha = settings["alpha"]
        require_or_fall_back(
            np.ndim(alpha) == 0 and alpha >= MIN_NAIVE_BAYES_ALPHA, "alpha is not one positive number"
        )
        return EngineCandidate("naive_bayes", {"alpha": float(alpha)})

    def get_min_probability(self, metrics: Sequence[str]) -> float:
        return 1e-9 if "log_loss" in metrics else 0


class ReferenceFitMapping(IterativeMapping):
    """The estimates of a solver's error need a dense sample, so a reference fit decides instead."""

    def estimate_risks(self, group: "SweepGroup") -> list[Risk]:
        return [Risk(np.inf)] * len(group.candidates)


class SparseLogisticMapping(ReferenceFitMapping, LogisticMapping):
    """For lbfgs the engine takes the same steps, and fails a candidate on which scikit-learn would warn."""

    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        candidate = super().translate(settings, data)
        if settings["solver"] != "lbfgs":
            return candidate
        limits = {name: float(settings[name]) for name in ("tol", "max_iter")}
        return replace(candidate, model=LBFGS_MODEL, params=candidate.params | limits)

    def estimate_risks(self, group: "SweepGroup") -> list[Risk]:
        return [Risk(0 if candidate.model == LBFGS_MODEL else np.inf) for candidate in group.candidates]


class SparseLinearSvcMapping(LinearSvcMapping):
    def get_max_features(self, loss: str) -> float:
        return np.inf

    def estimate_risks(self, group: "SweepGroup") -> list[Risk]:
        """An epoch of dual coordinate descent divides the error by about exp(1 / (1 + 2 C |x|²))."""
        rows, weights = group.batch.sparse_rows, group.batch.data.weights
        squared_norm = rows.multiply(rows).sum(axis=1).max()
        is_wide = rows.shape[1] > len(group.batch.plan.get_training_rows(0))

        def estimate_risk(settings: Settings) -> Risk:
            is_dual = is_wide if settings["dual"] == "auto" else settings["dual"]
            is_plain = (settings["penalty"], settings["loss"], settings["class_weight"]) == (
                "l2",
                "squared_hinge",
                None,
            )
            if not is_dual or not is_plain or settings["tol"] > 1e-3:
                return Risk(np.inf)
            cost = settings["C"] * (weights.max() if weights.size else 1)
            epoch_count = 10 * (1 + 2 * cost * (squared_norm + settings["intercept_scaling"] ** 2))
            return Risk(epoch_count / max(settings["max_iter"], 1))

        return list(map(estimate_risk, group.settings))


class SparseRidgeMapping(ReferenceFitMapping, RidgeMapping):
    pass


class SparseRidgeClassifierMapping(ReferenceFitMapping, RidgeClassifierMapping):
    pass


class SparseLassoMapping(ReferenceFitMapping, LassoMapping):
    pass


SPARSE_MAPPINGS: dict[type, EstimatorMapping] = {
    MultinomialNB: MultinomialMapping(),
    linear_model.LogisticRegression: SparseLogisticMapping(),
    LinearSVC: SparseLinearSvcMapping(),
    linear_model.Ridge: SparseRidgeMapping(),
    linear_model.RidgeClassifier: SparseRidgeClassifierMapping(),
    linear_model.Lasso: SparseLassoMapping(linear_model.Lasso, "lasso"),
    linear_model.ElasticNet: SparseLassoMapping(linear_model.ElasticNet, "elastic_net"),
    **{
        kind: ForestMapping(kind, model)
        for model, kinds in {
            "sparse_forest": (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
            "sparse_extra_trees": (ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
        }.items()
        for kind in kinds
    },
}

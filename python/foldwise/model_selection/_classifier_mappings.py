"""LogisticRegression, LinearSVC and RidgeClassifier on the engine."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import LinearSVC

from foldwise._sklearn.metric_mapping import RANKING_METRICS
from foldwise._types import Params
from foldwise.model_selection._convergence import Risk, get_penalty_strength, list_paths
from foldwise.model_selection._mapping import (
    DataTraits,
    EngineCandidate,
    Settings,
    require_defaults,
    translate_class_weight,
)
from foldwise.model_selection._regression_mappings import (
    LinearModelMapping,
    estimate_ridge_risks,
    require_ridge_solver,
)
from foldwise.model_selection._route import require_or_fall_back
from foldwise.model_selection._solver_errors import Optimum, analyze_optimum, estimate_solver_risk
from foldwise.model_selection._training_sample import draw_sample

if TYPE_CHECKING:
    from foldwise.model_selection._sweeps import SweepGroup

# The distinct candidates whose optima on the sample are held at once.
OPTIMUM_BATCH_SIZE = 64
# A probability nearer than this to 0 or 1 no longer ranks the rows as its margin does.
MIN_RANKING_PROBABILITY = 1e-13
# On more features, liblinear's coordinate descent is faster than the engine's Newton steps.
MAX_LINEAR_SVC_FEATURES = {"hinge": 200, "squared_hinge": 1000}
COMMON_PARAMETERS = {"class_weight", "fit_intercept", "tol", "max_iter", "random_state", "verbose"}
LOGISTIC_PARAMETERS = COMMON_PARAMETERS | {
    *("C", "alpha", "penalty", "l1_ratio", "solver", "dual", "intercept_scaling", "warm_start", "n_jobs")
}
LINEAR_SVC_PARAMETERS = COMMON_PARAMETERS | {"C", "penalty", "loss", "dual", "intercept_scaling"}
RIDGE_PARAMETERS = COMMON_PARAMETERS | {"alpha", "solver", "copy_X"}


def make_weighted_candidate(
    model: str, params: Params, settings: Settings, data: DataTraits, methods: tuple[str, ...]
) -> EngineCandidate:
    """Adds `class_weight`, as the learner's own parameter where that can express it, so sweeps are shared."""
    factors = translate_class_weight(settings["class_weight"], data)
    if not isinstance(factors, tuple):
        return EngineCandidate(model, params | {"class_weight": factors or "none"}, methods=methods)
    if len(factors) > 2:
        return EngineCandidate(
            model, params | {"class_weight": "none"}, class_weights=factors, methods=methods
        )
    C = params["C"] if params["C"] == "none" else float(params["C"]) * factors[0]
    return EngineCandidate(model, params | {"C": C, "class_weight": factors[1] / factors[0]}, methods=methods)


def get_min_ranking_probability(metrics: Sequence[str]) -> float:
    return MIN_RANKING_PROBABILITY if set(metrics) & set(RANKING_METRICS) else 0


def _translate_intercept(settings: Settings, is_penalized: bool) -> Params:
    if not settings["fit_intercept"]:
        return {"fit_intercept": "false", "intercept_scaling": "none"}
    return {
        "fit_intercept": "true",
        "intercept_scaling": float(settings["intercept_scaling"]) if is_penalized else "none",
    }


class PrimalSolverMapping(LinearModelMapping):
    def has_error_model(self, settings: Settings, group: "SweepGroup") -> bool:
        """Whether estimate_solver_risk describes the solver. If not, a reference fit decides."""
        raise NotImplementedError

    def estimate_risks(self, group: "SweepGroup") -> list[Risk]:
        """A whole path is estimated only if its weakest penalty, or a dominant one, is at risk."""
        sample, settings = draw_sample(group.batch), group.settings
        keys = [tuple(candidate.params.items()) for candidate in group.candidates]
        strengths = [get_penalty_strength(candidate.params) for candidate in group.candidates]
        optima: dict[Any, Optimum | None] = {}
        risks = [Risk(0 if self.has_error_model(entry, group) else np.inf) for entry in settings]

        def update_risks(indices: list[int]) -> None:
            new_keys = [key for key in dict.fromkeys(keys[index] for index in indices) if key not in optima]
            for first in range(0, len(new_keys), OPTIMUM_BATCH_SIZE):
                batch = new_keys[first : first + OPTIMUM_BATCH_SIZE]
                outputs = sample.predict_optima(group.candidates[0].model, [dict(key) for key in batch])
                for key, values in zip(batch, outputs, strict=True):
                    optima[key] = analyze_optimum(sample, dict(key), values, self.has_probabilities)
            for index in indices:
                risks[index] = estimate_solver_risk(
                    optima[keys[index]], settings[index], "predict_proba" in group.methods
                )

        paths = list_paths(group, [index for index, risk in enumerate(risks) if not risk.ratio])
        total_weight = sample.weights.sum()
        update_risks(
            [path[0] for path in paths] + [path[-1] for path in paths if strengths[path[-1]] > total_weight]
        )
        doubtful_paths = [path for path in paths if not all(risks[index].ratio <= 1 for index in path)]
        update_risks([index for path in doubtful_paths for index in path])
        return risks


def _get_inverse_strength(settings: Settings) -> float:
    """From release 1.10, LogisticRegression has alpha = 1 / C, and C counts only if it is given."""
    alpha = float(settings.get("alpha", 1))
    if settings.get("C", "deprecated") == "deprecated":
        return 1 / alpha if alpha else np.inf
    require_or_fall_back(alpha == 1, "LogisticRegression has both alpha and C")
    return float(settings["C"])


def _translate_penalty(settings: Settings) -> Params:
    """Rejects what LogisticRegression.fit refuses."""
    C, penalty, solver = (
        _get_inverse_strength(settings),
        settings.get("penalty", "deprecated"),
        settings["solver"],
    )
    l1_ratio = settings["l1_ratio"]
    if penalty == "deprecated":
        penalty = None if np.isinf(C) else "l2" if not l1_ratio else "l1" if l1_ratio == 1 else "elasticnet"
    has_penalty = penalty is not None and not np.isinf(C)
    solvers = {"l1": ("liblinear", "saga"), "elasticnet": ("saga",)}.get(penalty, (solver,))
    require_or_fall_back(
        solver in solvers
        and (has_penalty or solver != "liblinear")
        and (l1_ratio is not None or penalty != "elasticnet")
        and (not settings["dual"] or (solver, penalty) == ("liblinear", "l2")),
        f"solver={solver!r} does not take penalty={penalty!r} with this l1_ratio and dual",
    )
    if not has_penalty:
        return {"C": "none", "l1_ratio": 0.0}
    return {"C": C, "l1_ratio": float(l1_ratio if penalty == "elasticnet" else penalty == "l1")}


class LogisticMapping(PrimalSolverMapping):
    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        require_defaults(LogisticRegression, settings, LOGISTIC_PARAMETERS)
        is_liblinear, is_binary = settings["solver"] == "liblinear", len(data.classes) == 2
        require_or_fall_back(is_binary or not is_liblinear, "solver='liblinear' takes only two classes")
        params = _translate_penalty(settings) | _translate_intercept(settings, is_liblinear)
        methods = ("predict", "predict_proba", *(("decision_function",) if is_binary else ()))
        return make_weighted_candidate("logistic", params, settings, data, methods)

    def has_error_model(self, settings: Settings, group: "SweepGroup") -> bool:
        # On sparse input, SAG moves the intercept a hundred times more slowly.
        return not settings["dual"] and not (group.batch.is_sparse and settings["solver"] in ("sag", "saga"))

    def get_min_probability(self, metrics: Sequence[str]) -> float:
        return get_min_ranking_probability(metrics)


class LinearSvcMapping(PrimalSolverMapping):
    has_probabilities = False

    def get_max_features(self, loss: str) -> float:
        return MAX_LINEAR_SVC_FEATURES[loss]

    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        require_defaults(LinearSVC, settings, LINEAR_SVC_PARAMETERS)
        penalty, loss, dual = settings["penalty"], settings["loss"], settings["dual"]
        # The hinge has only a dual solver, and the L1 penalty only a primal one.
        require_or_fall_back(
            not (loss == "hinge" and (penalty == "l1" or not dual))
            and not (penalty == "l1" and dual not in ("auto", False)),
            f"LinearSVC does not take penalty={penalty!r} with loss={loss!r} and dual={dual!r}",
        )
        require_or_fall_back(
            data.feature_count <= self.get_max_features(loss),
            f"liblinear is faster on more than {MAX_LINEAR_SVC_FEATURES[loss]} features with loss={loss!r}",
        )
        params: Params = {"C": float(settings["C"]), "penalty": penalty, "loss": loss}
        params |= _translate_intercept(settings, is_penalized=True)
        candidate = make_weighted_candidate(
            "linear_svm", params, settings, data, ("predict", "decision_function")
        )
        require_or_fall_back(
            candidate.class_weights is None, "the engine does not reproduce one-vs-rest class weights"
        )
        return candidate

    def has_error_model(self, settings: Settings, group: "SweepGroup") -> bool:
        if settings["dual"] != "auto":
            return not settings["dual"]
        is_tall = group.batch.data.numeric_features.shape[1] <= len(group.batch.plan.get_training_rows(0))
        return bool(settings["loss"] != "hinge" and (is_tall or settings["penalty"] == "l1"))


class RidgeClassifierMapping(LinearModelMapping):
    has_probabilities = False

    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        require_defaults(RidgeClassifier, settings, RIDGE_PARAMETERS)
        require_ridge_solver(settings, data)
        # RidgeClassifier balances the classes' row counts, and the engine their weights.
        require_or_fall_back(
            not (data.has_sample_weights and settings["class_weight"] == "balanced"),
            "the engine does not reproduce class_weight='balanced' with sample_weight",
        )
        params: Params = {"C": 0.5 / float(settings["alpha"]), "loss": "squared_error"}
        params |= _translate_intercept(settings, is_penalized=False)
        return make_weighted_candidate("linear_svm", params, settings, data, ("predict", "decision_function"))

    def estimate_risks(self, group: "SweepGroup") -> list[Risk]:
        return estimate_ridge_risks(group)

"""SVC and SVR on the engine."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.svm import SVC, SVR

from foldwise._sklearn.traits import get_final_step
from foldwise._types import Params
from foldwise.model_selection._classifier_mappings import make_weighted_candidate
from foldwise.model_selection._convergence import IterativeMapping, Risk
from foldwise.model_selection._mapping import DataTraits, EngineCandidate, Settings, require_defaults
from foldwise.model_selection._route import require_or_fall_back
from foldwise.model_selection._training_sample import draw_sample

if TYPE_CHECKING:
    from foldwise.model_selection._sweeps import SweepGroup

# libsvm has no limit of its own, and can take hours on unscaled features.
MAX_REFERENCE_ITERATIONS = 1_000_000
USED_PARAMETERS = {
    "linear": (),
    "rbf": ("gamma",),
    "poly": ("gamma", "degree", "coef0"),
    "sigmoid": ("gamma", "coef0"),
}
SVR_PARAMETERS = {
    *("C", "kernel", "gamma", "degree", "coef0", "epsilon"),
    *("tol", "max_iter", "shrinking", "cache_size", "verbose"),
}
# `probability` changes neither `predict` nor `decision_function`, and `random_state` only the probabilities.
SVC_PARAMETERS = SVR_PARAMETERS | {
    *("class_weight", "probability", "random_state", "decision_function_shape", "break_ties")
}


def is_dense_kernel_faster(row_count: int, column_count: int, nonzero_count: int, fit_count: int) -> bool:
    """Both sides take a product for each pair of rows, and a dense element is about 100 times faster."""
    return row_count * column_count <= 100 * nonzero_count * fit_count


def _translate_kernel(settings: Settings, data: DataTraits) -> Params:
    kernel = settings["kernel"]
    require_or_fall_back(
        isinstance(kernel, str) and kernel in USED_PARAMETERS, f"the engine does not have kernel={kernel!r}"
    )
    require_or_fall_back(
        kernel != "poly" or settings["coef0"] >= 0,
        "with a negative coef0, the solution depends on the solver",
    )
    if kernel == "sigmoid":
        # The engine takes the steps that libsvm takes by default, and any rounding of X may change them.
        require_or_fall_back(
            (settings["tol"], settings["max_iter"], settings["shrinking"]) == (1e-3, -1, True)
            and data.dtype != np.float32,
            "the sigmoid kernel's solution depends on tol, max_iter, shrinking and single precision",
        )
    return {
        name: settings[name] if isinstance(settings[name], str) else float(settings[name])
        for name in ("C", "kernel", *USED_PARAMETERS[kernel])
    }


class SvmMapping(IterativeMapping):
    has_probabilities = False

    def is_dense_faster(self, row_count: int, column_count: int, nonzero_count: int, fit_count: int) -> bool:
        return is_dense_kernel_faster(row_count, column_count, nonzero_count, fit_count)

    def fit_reference(self, group: "SweepGroup", index: int, X: Any, y: Any, params: dict[str, Any]) -> Any:
        estimator = group.make_estimator(index)
        final = get_final_step(estimator)
        is_unlimited = final.max_iter < 0
        if is_unlimited:
            final.set_params(max_iter=MAX_REFERENCE_ITERATIONS)
        if getattr(final, "probability", None) is True:
            final.set_params(probability=False)
        estimator.fit(X, y, **params)
        return None if is_unlimited and final.fit_status_ else estimator

    def estimate_risks(self, group: "SweepGroup") -> list[Risk]:
        """libsvm's `tol` is in the units of the margins, and it holds the kernel in single precision."""
        sample = draw_sample(group.batch)
        means = sample.X.mean(axis=0)
        centered = sample.X - means
        # The mean squared distance of a row from the centre and from the origin.
        variance = sample.column_count * np.vdot(centered, centered) / centered.size
        squared_norm = variance + sample.column_count * np.mean(means**2)
        gammas = {
            "scale": 1 / (variance + sample.column_count * means.var() or 1),
            "auto": 1 / sample.column_count,
        }
        spread = 1 if sample.class_count else sample.y.std()
        totals = (
            np.sort(np.bincount(sample.y.astype(np.intp), sample.weights)) if sample.class_count else None
        )
        # Where the margins hardly vary, the heaviest class is predicted, and only their ranking is uncertain.
        has_majority = (
            totals is not None and totals[-1] > 1.1 * totals[-2] and set(group.methods) == {"predict"}
        )

        def estimate_risk(params: Params, settings: Settings) -> Risk:
            kernel, C = params["kernel"], float(params["C"])
            if kernel == "sigmoid":
                return Risk(0)
            if settings["max_iter"] >= 0:
                return Risk(np.inf)
            gamma = float(gammas.get(str(params.get("gamma")), params.get("gamma", 1)))
            # Bounds on how much the kernel varies between rows, and on its size.
            variation, magnitude = gamma * variance, gamma * squared_norm
            if kernel == "poly":
                base, degree = magnitude + float(params["coef0"]), float(params["degree"])
                variation, magnitude = variation * base ** (degree - 1), base**degree
            elif kernel == "rbf":
                variation, magnitude = min(variation, 1), 1
            weak_ratio = max(100 * settings["tol"], 1e-5 * C * magnitude) / max(spread, 1e-100)
            if not sample.class_count or (has_majority and params["class_weight"] == "none"):
                return Risk(weak_ratio)
            strong_ratio = 1000 * settings["tol"] / max(C * sample.row_count * variation, 1e-100)
            return Risk(max(weak_ratio, strong_ratio), strong_ratio > weak_ratio)

        return [
            estimate_risk(candidate.params, settings)
            for candidate, settings in zip(group.candidates, group.settings, strict=True)
        ]


class SvrMapping(SvmMapping):
    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        require_defaults(SVR, settings, SVR_PARAMETERS)
        params = _translate_kernel(settings, data) | {"epsilon": float(settings["epsilon"])}
        return EngineCandidate("svm", params, methods=("predict",))


class SvcMapping(SvmMapping):
    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        require_defaults(SVC, settings, SVC_PARAMETERS)
        is_binary = len(data.classes) == 2
        require_or_fall_back(
            not settings["break_ties"] or (is_binary and settings["decision_function_shape"] == "ovr"),
            "the engine does not reproduce SVC(break_ties=True)",
        )
        methods = ("predict", "decision_function") if is_binary else ("predict",)
        candidate = make_weighted_candidate("svm", _translate_kernel(settings, data), settings, data, methods)
        require_or_fall_back(
            candidate.class_weights is None or candidate.params.get("gamma") != "scale",
            "the engine's gamma='scale' would include the class weights",
        )
        return candidate

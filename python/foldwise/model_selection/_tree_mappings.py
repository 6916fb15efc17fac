"""The scikit-learn trees and tree ensembles that the engine implements.

Each has a seed: even a single tree breaks ties between features at random.
"""

from numbers import Integral
from typing import Any

from sklearn import ensemble, tree

from foldwise._types import Array, Floats, Params
from foldwise.model_selection._mapping import (
    DataTraits,
    EngineCandidate,
    EstimatorMapping,
    Settings,
    get_valid_settings,
    require_defaults,
    translate_class_weight,
)
from foldwise.model_selection._route import require_or_fall_back

TREE_PARAMETERS = frozenset(
    {
        "criterion",
        "max_depth",
        "max_features",
        "max_leaf_nodes",
        "min_samples_leaf",
        "min_samples_split",
        "min_weight_fraction_leaf",
        "min_impurity_decrease",
        "ccp_alpha",
    }
)
# The seed, and what has no effect on the fit of a fresh clone.
RUN_PARAMETERS = frozenset({"random_state", "n_jobs", "verbose", "warm_start"})
# They have no effect without early stopping.
EARLY_STOPPING_PARAMETERS = frozenset({"validation_fraction", "n_iter_no_change", "tol"})
CRITERIA = {
    "gini": "gini",
    "entropy": "entropy",
    "log_loss": "entropy",
    "squared_error": "squared_error",
    "friedman_mse": "squared_error",
    "poisson": "poisson",
}
# The engine reads 1 as the fraction 1.0, and rounds any fraction up to a count of at least 1.
FRACTION_FOR_ONE = 1e-12
# Above this many training rows, HistGradientBoosting's early_stopping="auto" is on.
MAX_ROWS_WITHOUT_EARLY_STOPPING = 10_000
SECONDS_PER_DENSE_VALUE = 1e-8


def _translate_limit(value: Any) -> float | str:
    return "none" if value is None else float(value)


def _translate_count_or_fraction(value: Any) -> float | str:
    if isinstance(value, str):
        return value
    return FRACTION_FOR_ONE if isinstance(value, Integral) and value == 1 else _translate_limit(value)


def _translate_tree_limits(settings: Settings) -> Params:
    """All of TREE_PARAMETERS but `criterion`."""
    params: Params = {"max_features": _translate_count_or_fraction(settings["max_features"])}
    for name in ("max_depth", "max_leaf_nodes"):
        params[name] = _translate_limit(settings[name])
    for name in ("min_weight_fraction_leaf", "min_impurity_decrease", "ccp_alpha"):
        params[name] = float(settings[name])
    for name in ("min_samples_leaf", "min_samples_split"):
        params[name if isinstance(settings[name], Integral) else f"{name}_fraction"] = float(settings[name])
    return params


def _translate_tree_params(settings: Settings) -> Params:
    criterion = settings["criterion"]
    require_or_fall_back(criterion in CRITERIA, f"the engine does not implement criterion={criterion!r}")
    return _translate_tree_limits(settings) | {"criterion": CRITERIA[criterion]}


def _list_boosting_methods(data: DataTraits) -> tuple[str, ...]:
    """The engine's probabilities determine the decision function only for two classes."""
    return ("predict", "predict_proba", *(["decision_function"] if len(data.classes) == 2 else []))


class TreeFamilyMapping(EstimatorMapping):
    uses_encoder = False
    rounds_to_float32 = True
    accepts_weights = True
    # The parameters that `translate` reads, beyond RUN_PARAMETERS. The others must have their defaults.
    handled_parameters: frozenset[str]
    # The least that scikit-learn's fit on a sparse matrix takes for each nonzero value.
    seconds_per_nonzero = 1e-5

    def __init__(self, kind: type) -> None:
        self.kind = kind
        self._handled = self.handled_parameters | RUN_PARAMETERS

    def is_dense_faster(self, row_count: int, column_count: int, nonzero_count: int, fit_count: int) -> bool:
        dense_seconds = SECONDS_PER_DENSE_VALUE * row_count * column_count
        return dense_seconds < self.seconds_per_nonzero * nonzero_count * fit_count

    def _require_supported(self, settings: Settings, data: DataTraits) -> None:
        require_defaults(self.kind, settings, self._handled)
        require_or_fall_back(not (data.is_sparse and data.has_missing), "a sparse matrix has missing values")

    def _make_candidate(
        self, model: str, params: Params, settings: Settings, data: DataTraits, **options: Any
    ) -> EngineCandidate:
        """A class_weight keyword becomes the learner's parameter, so that all splits share one sweep."""
        class_weight = settings.get("class_weight")
        if isinstance(class_weight, str):
            params["class_weight"] = class_weight
        else:
            options["class_weights"] = translate_class_weight(class_weight, data)
        return EngineCandidate(model, params, seed=data.get_seed(settings["random_state"]), **options)


class DecisionTreeMapping(TreeFamilyMapping):
    accepts_missing = True
    handled_parameters = TREE_PARAMETERS | {"splitter", "class_weight"}
    seconds_per_nonzero = 1e-6

    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        self._require_supported(settings, data)
        is_extra = self.kind in (tree.ExtraTreeClassifier, tree.ExtraTreeRegressor)
        require_or_fall_back(
            not (is_extra and data.has_missing and settings["splitter"] == "best"),
            "ExtraTree accepts missing values only with splitter='random'",
        )
        params = _translate_tree_params(settings) | {"splitter": settings["splitter"], "tie_break": "random"}
        return self._make_candidate("tree", params, settings, data)


class ForestMapping(TreeFamilyMapping):
    accepts_missing = True
    handled_parameters = TREE_PARAMETERS | {
        "n_estimators",
        "bootstrap",
        "max_samples",
        "class_weight",
        "oob_score",
    }

    def __init__(self, kind: type, model: str) -> None:
        super().__init__(kind)
        self._model = model

    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        self._require_supported(settings, data)
        max_samples = settings["max_samples"]
        require_or_fall_back(
            settings["bootstrap"] or (max_samples is None and not settings["oob_score"]),
            "max_samples and oob_score need bootstrap=True",
        )
        if not isinstance(max_samples, Integral | None):
            has_weights = data.has_sample_weights or isinstance(settings.get("class_weight"), dict)
            require_or_fall_back(
                max_samples <= 1 and not has_weights,
                f"max_samples={max_samples} is not a fraction of the training rows",
            )
        params = _translate_tree_params(settings) | {
            "n_estimators": float(settings["n_estimators"]),
            "bootstrap": "true" if settings["bootstrap"] else "false",
            "max_samples": _translate_count_or_fraction(max_samples),
        }
        return self._make_candidate(self._model, params, settings, data)


class GradientBoostingMapping(TreeFamilyMapping):
    handled_parameters = (
        TREE_PARAMETERS
        | EARLY_STOPPING_PARAMETERS
        | {"n_estimators", "learning_rate", "subsample", "loss", "alpha"}
    )

    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        self._require_supported(settings, data)
        require_or_fall_back(
            settings["n_iter_no_change"] is None, "the engine does not reproduce early stopping"
        )
        loss = settings["loss"]
        params = _translate_tree_limits(settings) | {"loss": loss}
        for name in ("n_estimators", "learning_rate", "subsample"):
            params[name] = float(settings[name])
        if loss in ("huber", "quantile"):
            params["alpha"] = float(settings["alpha"])
        methods = _list_boosting_methods(data)
        return self._make_candidate("gradient_boosting", params, settings, data, methods=methods)

    def compute_response(
        self, candidate: EngineCandidate, method: str, values: Floats, class_count: int
    ) -> Array:
        response = super().compute_response(candidate, method, values, class_count)
        is_half_log_odds = method == "decision_function" and candidate.params["loss"] == "exponential"
        return response / 2 if is_half_log_odds else response


class AdaBoostMapping(TreeFamilyMapping):
    handled_parameters = frozenset({"estimator", "n_estimators", "learning_rate", "loss"})

    def __init__(self, kind: type, *base_kinds: type) -> None:
        super().__init__(kind)
        self._base_kinds = base_kinds

    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        self._require_supported(settings, data)
        params = self._translate_base_estimator(settings["estimator"]) | {
            "n_estimators": float(settings["n_estimators"]),
            "learning_rate": float(settings["learning_rate"]),
            "loss": settings.get("loss", "linear"),
        }
        return self._make_candidate("adaboost", params, settings, data, methods=_list_boosting_methods(data))

    def _translate_base_estimator(self, base: Any) -> Params:
        if base is None:
            return {}
        require_or_fall_back(
            type(base) in self._base_kinds, f"the engine does not boost {type(base).__name__}"
        )
        settings = get_valid_settings(base)
        require_defaults(type(base), settings, DecisionTreeMapping.handled_parameters | RUN_PARAMETERS)
        class_weight = settings.get("class_weight") or "none"
        require_or_fall_back(
            isinstance(class_weight, str), "the engine does not boost trees with class weights"
        )
        return _translate_tree_params(settings) | {
            "splitter": settings["splitter"],
            "class_weight": class_weight,
        }


class HistGradientBoostingMapping(TreeFamilyMapping):
    rounds_to_float32 = False
    accepts_missing = True
    handled_parameters = EARLY_STOPPING_PARAMETERS | {
        "max_iter",
        "learning_rate",
        "max_leaf_nodes",
        "max_depth",
        "min_samples_leaf",
        "l2_regularization",
        "max_bins",
        "max_features",
        "loss",
        "quantile",
        "class_weight",
        "early_stopping",
        "scoring",
    }

    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        self._require_supported(settings, data)
        require_or_fall_back(not data.is_sparse, "HistGradientBoosting does not accept a sparse matrix")
        stops_early = settings["early_stopping"]
        if stops_early == "auto":
            stops_early = data.max_training_rows > MAX_ROWS_WITHOUT_EARLY_STOPPING
        require_or_fall_back(not stops_early, "the engine does not reproduce early stopping")
        loss = settings["loss"]
        require_or_fall_back(isinstance(loss, str), "the engine does not run a loss object")

        params: Params = {name: _translate_limit(settings[name]) for name in ("max_leaf_nodes", "max_depth")}
        for name in ("max_iter", "learning_rate", "min_samples_leaf", "l2_regularization", "max_bins"):
            params[name] = float(settings[name])
        if settings["max_features"] != 1:
            params["max_features"] = float(settings["max_features"])
        if loss not in ("squared_error", "log_loss"):
            params["loss"] = loss
        if loss == "quantile":
            params["quantile"] = float(settings["quantile"])
        return self._make_candidate("boosting", params, settings, data, methods=_list_boosting_methods(data))


CLASSIFICATION_TREES = (tree.DecisionTreeClassifier, tree.ExtraTreeClassifier)
REGRESSION_TREES = (tree.DecisionTreeRegressor, tree.ExtraTreeRegressor)
MAPPINGS: dict[type, EstimatorMapping] = {
    mapping.kind: mapping
    for mapping in (
        *map(DecisionTreeMapping, CLASSIFICATION_TREES + REGRESSION_TREES),
        ForestMapping(ensemble.RandomForestClassifier, "forest"),
        ForestMapping(ensemble.RandomForestRegressor, "forest"),
        ForestMapping(ensemble.ExtraTreesClassifier, "extra_trees"),
        ForestMapping(ensemble.ExtraTreesRegressor, "extra_trees"),
        GradientBoostingMapping(ensemble.GradientBoostingClassifier),
        GradientBoostingMapping(ensemble.GradientBoostingRegressor),
        HistGradientBoostingMapping(ensemble.HistGradientBoostingClassifier),
        HistGradientBoostingMapping(ensemble.HistGradientBoostingRegressor),
        AdaBoostMapping(ensemble.AdaBoostClassifier, *CLASSIFICATION_TREES),
        AdaBoostMapping(ensemble.AdaBoostRegressor, *REGRESSION_TREES),
    )
}

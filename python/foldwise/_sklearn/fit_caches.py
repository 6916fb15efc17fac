"""Work that a library repeats in every fit, and that the fits on one split can share."""

import copy
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from foldwise._sklearn.equivalence import make_value_key
from foldwise._sklearn.rounds import get_rounds_parameter
from foldwise._sklearn.traits import get_family_name

# The parameters that XGBoost's training matrix depends on.
XGBOOST_DATA_PARAMETERS = (
    *("tree_method", "device", "booster", "max_bin", "missing"),
    *("enable_categorical", "feature_types", "feature_weights"),
)
# The parameters that LightGBM's Dataset does not depend on. It does on min_child_samples.
LIGHTGBM_TRAINING_PARAMETERS = (
    *("n_estimators", "learning_rate", "num_leaves", "max_depth", "min_split_gain", "min_child_weight"),
    *("subsample", "subsample_freq", "colsample_bytree", "reg_alpha", "reg_lambda"),
)


def make_binning_key(estimator: Any) -> Hashable:
    """Estimators with equal keys bin the same rows alike. None for one that cannot share them."""
    family = get_family_name(estimator)
    if family == "XGB" and hasattr(estimator, "_create_dmatrix"):
        values = [getattr(estimator, name, None) for name in XGBOOST_DATA_PARAMETERS]
    elif family == "LGBM" and get_rounds_parameter(estimator):
        params = estimator.get_params()
        values = [(name, params[name]) for name in sorted(params.keys() - LIGHTGBM_TRAINING_PARAMETERS)]
    else:
        return None
    # NaN, the default of `missing`, is not equal to itself, but its representation is.
    return type(estimator).__name__, make_value_key(
        [repr(value) if isinstance(value, float) else value for value in values]
    )


def can_omit_column_names(estimator: Any, X: Any) -> bool:
    """Whether the frame's values give the same model. XGBoost compares the column names in every round."""
    if get_family_name(estimator) != "XGB" or not hasattr(X, "iloc") or X.ndim != 2:
        return False
    reads_names = estimator.monotone_constraints is not None or estimator.interaction_constraints is not None
    has_valid_names = X.columns.is_unique and not set("[]<") & set("".join(map(str, X.columns)))
    is_numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in set(X.dtypes))
    return not reads_names and has_valid_names and is_numeric


class BinnedData:
    """Fits XGBoost or LightGBM estimators that have the same binning key, rows and fit parameters."""

    def __init__(self) -> None:
        self._data: Any = None
        self._first_fit: Any = None

    def fit(self, estimator: Any, X: Any, y: Any, params: Mapping[str, Any]) -> Any:
        """Returns the fitted estimator, which may be another object."""
        if get_family_name(estimator) == "XGB":
            return self._fit_xgboost(estimator, X, y, params)
        return self._fit_lightgbm(estimator, X, y, params)

    def _fit_xgboost(self, estimator: Any, X: Any, y: Any, params: Mapping[str, Any]) -> Any:
        create_matrix = estimator._create_dmatrix

        def get_matrix(**arguments: Any) -> Any:
            if self._data is None:
                self._data = create_matrix(**arguments)
            return self._data

        estimator._create_dmatrix = get_matrix
        try:
            return estimator.fit(X, y, **params)
        finally:
            del estimator._create_dmatrix

    def _fit_lightgbm(self, estimator: Any, X: Any, y: Any, params: Mapping[str, Any]) -> Any:
        """The first fit runs unchanged. Later ones replace the booster of a copy of it."""
        import lightgbm

        def keep_dataset(environment: Any) -> None:
            self._data = environment.model.train_set

        if self._first_fit is None:
            self._first_fit = estimator.fit(X, y, callbacks=[keep_dataset], **params)
            return estimator
        fitted = copy.copy(self._first_fit)
        vars(fitted).update({name: getattr(estimator, name) for name in LIGHTGBM_TRAINING_PARAMETERS})
        fitted._Booster = lightgbm.train(fitted._process_params("fit"), self._data, fitted.n_estimators)
        return fitted


class RestartCache:
    """Fits Gaussian processes that differ only in n_restarts_optimizer, with one run from each start."""

    def __init__(self) -> None:
        self._optima: dict[bytes, Any] = {}

    def fit(self, estimator: Any, X: Any, y: Any, params: Mapping[str, Any]) -> Any:
        optimize = estimator._constrained_optimization

        def get_optimum(objective: Any, start: Any, bounds: Any) -> Any:
            key = start.tobytes()
            if key not in self._optima:
                self._optima[key] = optimize(objective, start, bounds)
            return copy.deepcopy(self._optima[key])

        estimator._constrained_optimization = get_optimum
        try:
            return estimator.fit(X, y, **params)
        finally:
            del estimator._constrained_optimization


FitCache = BinnedData | RestartCache

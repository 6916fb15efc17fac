"""scikit-learn estimators: the whole model selection, and one selected candidate.

`AutoClassifier` and `AutoRegressor` are also attributes of `foldwise`.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from foldwise import _engine, _settings
from foldwise._arguments import is_label
from foldwise._engine import InputError
from foldwise._indexes import is_pandas
from foldwise._options import RefitOptions, SelectionOptions, expand_signature
from foldwise._refit import Member, refit_members, rename_columns
from foldwise._sklearn import validation
from foldwise._types import Array, Floats
from foldwise.model import Model
from foldwise.studies import _run_study

__all__ = ["AutoClassifier", "AutoRegressor", "WinnerClassifier", "WinnerRegressor"]


class _Estimator(BaseEstimator):
    """The steps of `fit` and `predict` that every task and every way to choose the model share."""

    model_: Model
    _task: str
    # Whether a data frame needs exactly the training columns, in their order.
    _requires_same_columns = True

    @property
    def _keeps_sparse(self) -> bool:
        """Whether a sparse matrix stays sparse however few columns it has."""
        return False

    def _set_options(self, options: Mapping[str, Any], declaration: type) -> None:
        keywords = list(declaration.__annotations__)
        _settings.reject_unknown_keywords(type(self).__name__, options, keywords)
        for keyword in keywords:
            setattr(self, keyword, options.get(keyword))

    def _get_options(self, declaration: type) -> dict[str, Any]:
        options = {keyword: getattr(self, keyword) for keyword in declaration.__annotations__}
        return {keyword: value for keyword, value in options.items() if value is not None}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows with the same value in `groups` are held out together."""
        if hasattr(self, "model_"):
            del self.model_
        X = validation.validate_features(X, self, self._keeps_sparse, min_row_count=2)
        validate_data(self, X, y, skip_check_array=True)
        target = self._encode_target(y)
        check_consistent_length(X, target, sample_weight, groups)
        if isinstance(name := getattr(y, "name", None), str) and is_pandas(X, "DataFrame"):
            import pandas as pd

            # As in scikit-learn, rows are matched by position, and not by index.
            target = pd.Series(target, index=X.index, name=name)
        options: dict[str, Any] = self._make_options(X) | {"task": self._task}
        for keyword, parameter, values in (
            ("weight", "sample_weight", sample_weight),
            ("group", "groups", groups),
        ):
            if values is not None and keyword in options:
                raise InputError(f"{parameter} and the {keyword} parameter are both set. Choose one.")
            if values is not None:
                options[keyword] = check_array(values, ensure_2d=False, dtype=None, input_name=parameter)
        self._validate_target(target, None if sample_weight is None else options["weight"])
        self._set_model(self._fit_model(X, target, options))
        return self

    def _has_training_columns(self, X: Any) -> bool:
        """Whether `X` is sure to pass scikit-learn's validation, which takes longer than predicting a row."""
        names = getattr(self, "feature_names_in_", None)
        if names is not None:
            return is_pandas(X, "DataFrame") and X.columns.tolist() == names.tolist()
        is_numeric_matrix = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.size > 0
        return is_numeric_matrix and X.shape[1] == getattr(self, "n_features_in_", None)

    def _validate_new_rows(self, X: Any) -> Any:
        if hasattr(self, "model_") and self._has_training_columns(X):
            return X
        check_is_fitted(self)
        X = validation.validate_features(X, self, self._keeps_sparse)
        has_names = validation.is_frame(X) and hasattr(self, "feature_names_in_")
        if self._requires_same_columns or not has_names:
            validate_data(self, X, reset=False, skip_check_array=True)
        return X

    def _predict_model_interval(self, X: Any, level: float) -> Array:
        X = self._validate_new_rows(X)
        return self.model_.predict_interval(X, level=level)

    def _set_model(self, model: Model) -> None:
        self.model_ = model

    def _validate_target(self, target: Any, weights: Array | None) -> None:
        pass

    def _encode_target(self, y: Any) -> Array:
        raise NotImplementedError

    def _make_options(self, X: Any) -> dict[str, Any]:
        raise NotImplementedError

    def _fit_model(self, X: Any, target: Any, options: dict[str, Any]) -> Model:
        raise NotImplementedError


class _Regressor(RegressorMixin, _Estimator):
    _task = "regression"

    def predict(self, X: Any) -> Array:
        """A number for each row."""
        X = self._validate_new_rows(X)
        return self.model_.predict(X)

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """Each row's prediction interval: a lower and an upper bound."""
        return self._predict_model_interval(X, level)

    def _encode_target(self, y: Any) -> Array:
        return validation.validate_numeric_target(y)


def _has_probabilities(classifier: "_Classifier") -> bool:
    """True before `fit`, as only a model that `models` names can lack them."""
    if not hasattr(classifier, "model_"):
        return True
    model = classifier.model_
    return model._engine_model.has_probabilities or hasattr(model.estimator, "predict_proba")


def _has_margin(classifier: "_Classifier") -> bool:
    return not _has_probabilities(classifier) and len(classifier.classes_) == 2


class _Classifier(ClassifierMixin, _Estimator):
    classes_: Array
    _task = "classification"

    def predict(self, X: Any) -> Array:
        """A class for each row. A threshold or costs, if set, decide it."""
        indices = self._predict_class_indices(self._validate_new_rows(X))
        return self.classes_[indices]

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Each row's probabilities, with a column for each of `classes_`."""
        X = self._validate_new_rows(X)
        return self._reorder_columns(self.model_.predict_proba(X))

    @available_if(_has_margin)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        """Of a binary model without probabilities: its margin, which is positive for `classes_[1]`."""
        X = self._validate_new_rows(X)
        margins = np.abs(self.model_._predict_array(X, {}, "decision_function", "values"))
        return np.where(self._predict_class_indices(X) == 1, margins, -margins)

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """Each row's prediction set: a boolean column for each of `classes_`."""
        return self._reorder_columns(self._predict_model_interval(X, level))

    def _predict_class_indices(self, X: Any) -> Array:
        return self._class_indices[self.model_._predict_array(X, {}, "predict", "classes")]

    def _reorder_columns(self, values: Array) -> Array:
        """A class that has no training row with a positive weight gets zeros."""
        reordered = np.zeros((len(values), len(self.classes_)), values.dtype)
        reordered[:, self._class_indices] = values
        return reordered

    def _encode_target(self, y: Any) -> Array:
        labels = validation.encode_labels(y)
        self.classes_, self._class_keys = labels.classes, labels.keys
        return labels.values

    def _validate_target(self, target: Any, weights: Array | None) -> None:
        labels = np.asarray(target)
        if weights is not None and weights.ndim == 1:
            labels = labels[weights != 0]
        if labels.size and (labels == labels[0]).all():
            qualifier = "" if weights is None else " with a nonzero sample_weight"
            raise InputError(f"y has only one class{qualifier}, and a classifier needs at least two.")

    def _set_model(self, model: Model) -> None:
        index_by_key = {key: index for index, key in enumerate(self._class_keys.tolist())}
        keys = model.classes.astype(self._class_keys.dtype).tolist()
        # For each class of the model, its index in `classes_`.
        self._class_indices: Array = np.array([index_by_key[key] for key in keys])
        super()._set_model(model)


class _AutoEstimator(_Estimator):
    @expand_signature
    def __init__(self, **options: Unpack[SelectionOptions]) -> None:
        self._set_options(options, SelectionOptions)

    def _make_options(self, X: Any) -> dict[str, Any]:
        return self._get_options(SelectionOptions)

    def _fit_model(self, X: Any, target: Any, options: dict[str, Any]) -> Model:
        self.result_ = _run_study(
            "compare", X, target, options, has_exact_labels=self._task == "classification"
        )
        for finding in self.result_.findings:
            if finding["kind"] == "leak" and finding["serious"]:
                # Nothing else shows the result of a fit inside a pipeline or a cross-validation.
                warnings.warn(_engine.replace_flags(finding["message"], []), stacklevel=3)
                break
        return self.result_.model


class _WinnerEstimator(_Estimator):
    _requires_same_columns = False

    @expand_signature
    def __init__(
        self,
        members: Sequence[Member],
        intervals: bool = False,
        column_names: Sequence[str] = (),
        sparse: bool = False,
        **options: Unpack[RefitOptions],
    ) -> None:
        self.members = members
        self.intervals = intervals
        self.column_names = column_names
        self.sparse = sparse
        self._set_options(options, RefitOptions)

    @property
    def _keeps_sparse(self) -> bool:
        return self.sparse

    def _make_options(self, X: Any) -> dict[str, Any]:
        """`X` may lack the columns that the study did not learn from."""
        options = self._get_options(RefitOptions)
        names = validation.get_column_names(X)
        if not validation.is_frame(X) and len(names) == len(self.column_names):
            options = rename_columns(options, dict(zip(self.column_names, names, strict=True)))
        if isinstance(options.get("drop"), list):
            present = set(names)
            absent = {name for name in options["drop"] if str(name) not in present}
            options["drop"] = [name for name in options["drop"] if name not in absent]
            for keyword in ("weight", "group"):
                if is_label(options.get(keyword)) and options[keyword] in absent:
                    del options[keyword]
        return options

    def _fit_model(self, X: Any, target: Any, options: dict[str, Any]) -> Model:
        return refit_members(self.members, X, options | {"target": target}, self.intervals)

    def _predict_model_interval(self, X: Any, level: float) -> Array:
        check_is_fitted(self)
        if not (self.model_._engine_model.has_intervals or self.model_._calibrate_intervals):
            raise InputError(
                "predict_interval needs held-out residuals, and fit computed none. Call"
                " set_params(intervals=True), and fit again."
            )
        return super()._predict_model_interval(X, level)


class AutoClassifier(_Classifier, _AutoEstimator):
    """A scikit-learn classifier whose `fit` runs `compare`, and whose `predict` uses the winner.

    Its parameters are the keywords of `compare`. After `fit`, `result_` is the `Result`.
    """


class AutoRegressor(_Regressor, _AutoEstimator):
    """A scikit-learn regressor whose `fit` runs `compare`, and whose `predict` uses the winner.

    Its parameters are the keywords of `compare`. After `fit`, `result_` is the `Result`.
    """


class WinnerClassifier(_Classifier, _WinnerEstimator):
    """One fixed classifier or ensemble, as `Result.to_estimator` returns it.

    With `intervals=True`, `fit` also cross-validates it, which `predict_interval` needs. `column_names` are
    the study's, by which an array's columns are identified. `sparse` says that it read a sparse matrix.
    """


class WinnerRegressor(_Regressor, _WinnerEstimator):
    """One fixed regressor or ensemble, as `Result.to_estimator` returns it.

    With `intervals=True`, `fit` also cross-validates it, which `predict_interval` needs. `column_names` are
    the study's, by which an array's columns are identified. `sparse` says that it read a sparse matrix.
    """


def make_winner_estimator(
    model: Model, arguments: Mapping[str, Any] | None
) -> WinnerClassifier | WinnerRegressor:
    """An estimator with the constructor `arguments`, whose fitted state is `model`."""
    if arguments is None:
        raise InputError("this result was pickled by a release without to_estimator. Run the study again.")
    estimator_type = WinnerClassifier if model.classes.size else WinnerRegressor
    estimator = estimator_type(**clone(dict(arguments), safe=False))
    metadata = model._metadata
    assert metadata is not None
    # The engine checks the width of a sparse matrix, which it holds as one column.
    if not metadata.is_sparse:
        estimator.n_features_in_ = len(metadata.names)
    labels = [metadata.labels.get(name, name) for name in metadata.names]
    if not metadata.is_array and all(isinstance(label, str) for label in labels):
        estimator.feature_names_in_ = np.array(labels, dtype=object)
    if isinstance(estimator, WinnerClassifier):
        estimator.classes_ = estimator._class_keys = np.sort(model.classes)
    estimator._set_model(model)
    return estimator

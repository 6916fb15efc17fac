"""What an external estimator accepts and predicts."""

from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags

KNOWN_LIBRARIES = ("sklearn", "xgboost", "lightgbm")
TWO_DIMENSIONAL_MODULES = (
    "sklearn.preprocessing._encoders",
    "sklearn.preprocessing._target",
    "sklearn.compose",
    "sklearn.impute",
)


def get_library_name(estimator: Any) -> str:
    return type(estimator).__module__.partition(".")[0]


def get_family_name(estimator: Any) -> str:
    """The class's name without its task, as in "RandomForest". Empty unless it is of KNOWN_LIBRARIES."""
    if get_library_name(estimator) not in KNOWN_LIBRARIES or ".tests." in type(estimator).__module__:
        return ""
    return type(estimator).__name__.removesuffix("Classifier").removesuffix("Regressor")


def get_final_step(estimator: Any) -> Any:
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    return estimator


def _get_tags(estimator: Any) -> Any:
    try:
        return get_tags(estimator)
    except AttributeError:
        return None


def get_input_tag(estimator: Any, name: str, default: bool = False) -> bool:
    tags = _get_tags(estimator)
    return bool(getattr(tags.input_tags, name)) if tags else default


def get_estimator_type(estimator: Any) -> str | None:
    """Such as "classifier" or "regressor"; None if the estimator does not declare one."""
    tags = _get_tags(get_final_step(estimator))
    estimator_type: str | None = tags.estimator_type if tags else getattr(estimator, "_estimator_type", None)
    return estimator_type


def _contains(estimator: Any, step_type: type) -> bool:
    return any(isinstance(part, step_type) for part in [estimator, *estimator.get_params().values()])


def is_bare(estimator: Any) -> bool:
    """Whether it contains no pipeline, at any depth."""
    return not _contains(estimator, Pipeline)


def selects_columns(estimator: Any) -> bool:
    return _contains(estimator, ColumnTransformer)


def accepts_vector(estimator: Any, is_text_vector: bool) -> bool:
    """Whether a single column is passed in one dimension. `is_text_vector`: the user gave it so."""
    while isinstance(estimator, Pipeline | FeatureUnion):
        estimator = (estimator.steps if isinstance(estimator, Pipeline) else estimator.transformer_list)[0][1]
    if is_text_vector:
        return not type(estimator).__module__.startswith(TWO_DIMENSIONAL_MODULES)
    return not get_input_tag(estimator, "two_d_array", default=True)


def has_category_parameter(estimator: Any) -> bool:
    """Whether a parameter lists columns as categories or text, so that they must not be encoded or moved."""
    params = estimator.get_params(deep=False)
    values = map(params.get, ("cat_features", "text_features", "categorical_features"))
    return any(value is not None and not isinstance(value, str) for value in values)


def accepts_categories(estimator: Any) -> bool:
    """Whether it treats the categorical columns of a pandas frame as categories."""
    params = estimator.get_params(deep=False)
    return (
        get_library_name(estimator) == "lightgbm"
        or bool(params.get("enable_categorical"))
        or params.get("categorical_features") is not None
    )


def has_own_threshold(estimator: Any) -> bool:
    return isinstance(get_final_step(estimator), FixedThresholdClassifier | TunedThresholdClassifierCV)

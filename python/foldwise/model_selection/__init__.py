"""scikit-learn's searches and cross-validation functions, with its signatures, defaults, signs and results.

Each candidate runs in the engine's shared sweep if the engine implements it, and otherwise as fits of its own
library, which share what they can. A search's `route_`, and `last_route()`, say which ran and why.

Every other name of sklearn.model_selection, such as KFold, can be imported from here too.
"""

from typing import Any

import sklearn.model_selection

from foldwise._runtime.config import config_context, get_config, set_config
from foldwise.model_selection._functions import (
    cross_val_predict,
    cross_val_score,
    cross_validate,
    learning_curve,
    permutation_test_score,
    validation_curve,
)
from foldwise.model_selection._route import Route, last_route
from foldwise.model_selection._searches import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    RandomizedSearchCV,
)

__all__ = [
    "GridSearchCV",
    "HalvingGridSearchCV",
    "HalvingRandomSearchCV",
    "RandomizedSearchCV",
    "Route",
    "config_context",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "get_config",
    "last_route",
    "learning_curve",
    "permutation_test_score",
    "set_config",
    "validation_curve",
]


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(sklearn.model_selection, name)

"""Which model should I use, how well will it do on new rows, and can I trust that number?

>>> result = foldwise.compare(frame, target="disease")
>>> result.winner, result.to_frame(), result.predict(new_rows)

`AutoClassifier` and `AutoRegressor` run the same selection as scikit-learn estimators.
`foldwise.model_selection` has replacements for scikit-learn's searches and cross-validation functions.
"""

import importlib.util
from typing import TYPE_CHECKING

from foldwise._engine import InputError
from foldwise._engine import version as __version__
from foldwise.model import Model, load
from foldwise.result import Result, Winner
from foldwise.studies import check, compare, curve, score, split, test, tune

InputError.__doc__ = "Bad input or options. It is a `ValueError` that names the location, cause and fix."

# These need scikit-learn, so they are imported on first use, and `import *` omits them.
_SKLEARN_NAMES = ("AutoClassifier", "AutoRegressor", "estimators", "model_selection")

if TYPE_CHECKING:
    from foldwise.estimators import AutoClassifier as AutoClassifier
    from foldwise.estimators import AutoRegressor as AutoRegressor
else:

    def __getattr__(name: str) -> object:
        if name not in _SKLEARN_NAMES:
            raise AttributeError(f"module 'foldwise' has no attribute {name!r}")
        if importlib.util.find_spec("sklearn") is None:
            raise ImportError(f"foldwise.{name} needs scikit-learn. Run: pip install 'foldwise[sklearn]'")
        if name.islower():
            return importlib.import_module(f"foldwise.{name}")
        return getattr(importlib.import_module("foldwise.estimators"), name)


def __dir__() -> list[str]:
    has_sklearn = importlib.util.find_spec("sklearn") is not None
    return sorted({*globals(), *(_SKLEARN_NAMES if has_sklearn else ())})


__all__ = [
    "InputError",
    "Model",
    "Result",
    "Winner",
    "__version__",
    "check",
    "compare",
    "curve",
    "load",
    "score",
    "split",
    "test",
    "tune",
]

"""Each feature on a table and on one of ten times the rows. No large imports here, as in cases.py."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from benchmarks.wide.shapes import Shape

NUMBERS = Shape(10_000, 20)
CLASSES = replace(NUMBERS, class_count=2)
MIXED = Shape(10_000, 10, level_counts=(4, 12, 40))
MANY_LEVELS = Shape(3000, 2, class_count=2, level_counts=(60, 300, 300, 2000, 4000))
TEXTS = Shape(2000, 2, class_count=2, mean_word_count=20)
SERIES = Shape(5000, 5, extra="series")
RIDGE = "ridge:alpha=1"
BOOSTING = "boosting:max_iter=20"
BY_TIME = {"time": "time", "group": "series"}


@dataclass(frozen=True)
class Feature:
    name: str
    shape: Shape
    model: str
    options: dict[str, Any] = field(default_factory=dict)
    # `interval` times `predict` with the saved model. The last two exist only in Python: `sparse` passes the
    # one-hot encoded table, and `estimator` fits and predicts with an Auto estimator.
    call: Literal["compare", "interval", "sparse", "estimator"] = "compare"

    def get_options(self) -> dict[str, Any]:
        return {"target": "y", "model": self.model, "folds": 5} | self.options


FEATURES = (
    Feature("text-logistic", TEXTS, "logistic"),
    Feature("text-ridge", replace(TEXTS, class_count=0), "ridge"),
    Feature("text-bayes", TEXTS, "naive_bayes"),
    Feature("text-boosting", TEXTS, BOOSTING),
    Feature("sparse-logistic", MANY_LEVELS, "logistic", call="sparse"),
    Feature("sparse-ridge", replace(MANY_LEVELS, class_count=0), "ridge", call="sparse"),
    Feature("levels-logistic", MANY_LEVELS, "logistic"),
    Feature("selection-linear", MIXED, "linear:n_features=1..10"),
    Feature("selection-logistic", CLASSES, "logistic:C=1:n_features=1..10"),
    Feature("selection-tree", MIXED, "tree:max_depth=4:n_features=2,4"),
    Feature("lags-ridge", SERIES, RIDGE, BY_TIME),
    Feature("no-lags-ridge", SERIES, RIDGE, BY_TIME | {"lags": "none"}),
    Feature("lags-boosting", SERIES, BOOSTING, BY_TIME),
    Feature("threshold", CLASSES, "logistic:C=1", {"threshold": "recall=0.8"}),
    Feature("intervals", MIXED, RIDGE, call="interval"),
    Feature("segments", MIXED, RIDGE, {"by": "c1,c2,x0"}),
    Feature("mlp", replace(CLASSES, row_count=2000), "mlp:max_iter=10"),
    Feature("estimator", MIXED, RIDGE, call="estimator"),
)

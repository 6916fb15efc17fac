"""What is measured. No large imports here: a child process inherits its parent's peak memory."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from benchmarks.wide.shapes import RealShape, Shape


@dataclass(frozen=True)
class Case:
    name: str
    shape: Shape | RealShape
    model: str
    metric: str = ""
    folds: int | Literal["loo"] = 10
    repeats: int = 1
    nested: bool = False
    scaled: bool = True
    # A slow peer is timed on this many splits, and on every `peer_stride`th candidate, and scaled up.
    peer_splits: int | None = None
    peer_stride: int = 1

    @property
    def learner(self) -> str:
        return self.model.partition(":")[0]

    @property
    def primary_metric(self) -> str:
        return self.metric or ("accuracy" if self.shape.class_count else "rmse")

    @property
    def details(self) -> str:
        """The settings that differ from the defaults: ten folds, scaling, and accuracy or rmse."""
        parts = (
            {10: "", "loo": "leave-one-out"}.get(self.folds, f"{self.folds} folds"),
            f"{self.repeats} repeats" if self.repeats > 1 else "",
            "nested" if self.nested else "",
            "" if self.scaled else "unscaled",
            self.metric,
        )
        return ", ".join(part for part in parts if part)

    def get_split_options(self) -> dict[str, Any]:
        """What `split` and `compare` share."""
        extra = self.shape.extra
        return {
            "target": "y",
            "folds": self.folds,
            "repeats": None if self.folds == "loo" or extra == "time" else self.repeats,
            "group": extra if extra == "group" else None,
            "time": extra if extra == "time" else None,
            "checks": False,
        }

    def get_options(self) -> dict[str, Any]:
        return self.get_split_options() | {
            "model": self.model,
            "metric": self.primary_metric,
            "weight": "weight" if self.shape.extra == "weight" else None,
            "nested": self.nested or None,
            "scale": None if self.scaled else "none",
            "positive": "class1" if self.shape.class_count == 2 else None,
            "cost": "fn=1,fp=1" if self.metric == "cost" else None,
        }


TINY = Shape(100, 10, class_count=2)
TALL = Shape(2_000_000, 2)
TALL_BINARY = replace(TALL, class_count=2)
WIDE = Shape(300, 20_000)
WIDE_BINARY = replace(WIDE, class_count=2)
MULTICLASS = Shape(20_000, 16, class_count=26)
HIGH_CARDINALITY = Shape(50_000, 10, level_counts=(3000, 2000, 20))
HIGH_CARDINALITY_BINARY = replace(HIGH_CARDINALITY, class_count=2)
MANY_CATEGORICAL = Shape(20_000, 2, level_counts=(5,) * 100)
MISSING = Shape(50_000, 50, missing_percent=10)
MISSING_BINARY = replace(MISSING, class_count=2)
SMALL = Shape(2000, 20, class_count=2)

RIDGE = "ridge:alpha=1e-1..1e5/30"
LASSO = "lasso:alpha=1e-2..1/30"
LOGISTIC = "logistic:C=1e-3..1e2/10"
KNN = "knn:n_neighbors=1..20"
SVM = "svm:C=0.1,1,10:gamma=0.01,0.1"
TREE = "tree:max_depth=1..8"
FOREST = "forest:n_estimators=50"
BOOSTING = "boosting:max_iter=1..50"

SHAPES = (
    Case("linear-tall", TALL, "linear"),
    Case("linear-levels", HIGH_CARDINALITY, "linear", peer_splits=2),
    Case("ridge-wide", WIDE, RIDGE),
    Case("ridge-wide-unscaled", WIDE, RIDGE, scaled=False),
    Case("ridge-wide-loo", WIDE, RIDGE, folds="loo", peer_splits=1),
    Case("ridge-wide-loo-unscaled", WIDE, RIDGE, folds="loo", scaled=False, peer_splits=1),
    Case("ridge-levels", HIGH_CARDINALITY, RIDGE, peer_splits=2, peer_stride=5),
    Case("ridge-time", replace(MISSING, extra="time"), RIDGE, folds=5, peer_stride=5),
    Case("ridge-loo", Shape(50_000, 20), RIDGE, folds="loo", peer_splits=1),
    Case("lasso-tall", TALL, LASSO, peer_splits=2),
    Case("lasso-gaps", MISSING, LASSO),
    Case("lasso-levels", replace(HIGH_CARDINALITY, row_count=20_000), LASSO, peer_splits=2),
    Case("lasso-survey", MANY_CATEGORICAL, LASSO, peer_splits=2),
    Case("elastic-wide", WIDE, "elastic_net:alpha=5e-2..2/30", peer_splits=2),
    Case("polynomial-tall", TALL, "polynomial:degree=1..3", peer_splits=2),
    Case("logistic-tiny", TINY, LOGISTIC, repeats=10, nested=True, peer_splits=100),
    Case("logistic-tall", TALL_BINARY, "logistic:C=1", "roc_auc", peer_splits=2),
    Case("logistic-wide", WIDE_BINARY, LOGISTIC),
    Case("logistic-wide-one", WIDE_BINARY, "logistic:C=1"),
    Case("logistic-letters", MULTICLASS, LOGISTIC, "log_loss", peer_splits=2),
    Case("logistic-levels", HIGH_CARDINALITY_BINARY, LOGISTIC, peer_splits=4),
    Case("logistic-levels-one", HIGH_CARDINALITY_BINARY, "logistic:C=1"),
    Case(
        "logistic-gaps",
        replace(MISSING_BINARY, extra="weight"),
        "logistic:C=1e-4..1e2/200",
        "roc_auc",
        peer_splits=2,
    ),
    Case("logistic-survey", replace(MANY_CATEGORICAL, class_count=2), LOGISTIC, peer_splits=2),
    Case("logistic-loo", SMALL, LOGISTIC, folds="loo", peer_splits=40),
    Case("lda-wide", WIDE_BINARY, "lda", peer_splits=2),
    Case("lda-letters", MULTICLASS, "lda", "roc_auc"),
    Case("bayes-tall", TALL_BINARY, "naive_bayes:var_smoothing=1e-9", "log_loss", peer_splits=2),
    Case("knn-tall", TALL, "knn:n_neighbors=5", peer_splits=2),
    Case("knn-wide", WIDE_BINARY, "knn:n_neighbors=5"),
    Case("knn-letters", MULTICLASS, KNN, "roc_auc", peer_splits=2, peer_stride=5),
    Case(
        "knn-levels", replace(HIGH_CARDINALITY_BINARY, row_count=10_000), "knn:n_neighbors=5", peer_splits=2
    ),
    Case("svm-wide", WIDE_BINARY, "svm:C=1", peer_splits=2),
    Case("svm-letters", replace(MULTICLASS, row_count=5000), SVM, peer_splits=2, peer_stride=2),
    Case("svm-regression", Shape(5000, 10, extra="group"), "svm:C=10", peer_splits=2),
    Case("svm-loo", replace(SMALL, row_count=1000), SVM, folds="loo", peer_splits=10),
    Case("tree-tall", TALL_BINARY, TREE, peer_splits=2, peer_stride=8),
    Case("tree-wide", WIDE_BINARY, "tree:max_depth=4", peer_splits=2),
    Case("forest-tiny", TINY, FOREST, repeats=10, peer_splits=20),
    Case("forest-wide", WIDE_BINARY, FOREST, peer_splits=2),
    Case("forest-letters", MULTICLASS, FOREST, peer_splits=2),
    Case("boosting-tall", TALL, "boosting:max_iter=1..20", peer_splits=2),
    Case("boosting-wide", WIDE_BINARY, "boosting:max_iter=1..10", peer_splits=1),
    Case("boosting-letters", MULTICLASS, "boosting:max_iter=1..10", "log_loss", peer_splits=2),
    Case(
        "boosting-levels",
        replace(HIGH_CARDINALITY_BINARY, extra="weight"),
        BOOSTING,
        "roc_auc",
        peer_splits=4,
    ),
)


REAL = (
    Case("heart-svm", RealShape("heart.csv", 2), SVM, repeats=3),
    Case("titanic-tree", RealShape("titanic.csv", 2), TREE, repeats=3),
    Case("hitters-lasso", RealShape("hitters.csv"), "lasso:alpha=1e-1..1e2/30", repeats=3),
    Case("spambase-logistic", RealShape("spambase.csv", 2), LOGISTIC, "roc_auc"),
    Case("wine-svm", RealShape("wine-white.csv"), SVM, peer_splits=2),
    Case("bike-boosting", RealShape("bike-hour.csv"), BOOSTING),
    Case("letter-knn", RealShape("letter.csv", 26), KNN, peer_splits=2, peer_stride=5),
    Case("housing-ridge", RealShape("housing.csv"), RIDGE),
    Case("housing-forest", RealShape("housing.csv"), FOREST, peer_splits=2),
    Case("adult-logistic", RealShape("adult.csv", 2), LOGISTIC),
    Case("adult-boosting", RealShape("adult.csv", 2), BOOSTING),
)

# With few columns, scoring is as much of the work as it can be.
SCORED = Shape(200_000, 5)
REGRESSION_METRICS = "mse rmse rmsle mae mape r2"
CLASSIFICATION_METRICS = (
    "accuracy error_rate balanced_accuracy precision recall specificity f1 mcc roc_auc average_precision "
    "log_loss brier cost"
)
METRICS = (
    *(Case(metric, SCORED, RIDGE, metric) for metric in REGRESSION_METRICS.split()),
    *(
        Case(metric, replace(SCORED, class_count=2), LOGISTIC, metric)
        for metric in CLASSIFICATION_METRICS.split()
    ),
)


def scale_case_tenfold(case: Case) -> tuple[Case, Case, Case]:
    """With ten times the rows, the columns, and the folds."""
    assert case.folds != "loo" and isinstance(case.shape, Shape)
    return (
        replace(case, shape=replace(case.shape, row_count=10 * case.shape.row_count)),
        replace(case, shape=replace(case.shape, numeric_count=10 * case.shape.numeric_count)),
        replace(case, folds=10 * case.folds),
    )


def make_growth_case(model: str, finer_grid: str, row_count: int, class_count: int = 2) -> tuple[Case, str]:
    return Case(model.partition(":")[0], Shape(row_count, 20, class_count), model, folds=5), finer_grid


# Each case, and its model with ten times the candidates.
GROWTH = (
    make_growth_case(RIDGE, "ridge:alpha=1e-1..1e5/300", 50_000, class_count=0),
    make_growth_case(LASSO, "lasso:alpha=1e-2..1/300", 50_000, class_count=0),
    make_growth_case(LOGISTIC, "logistic:C=1e-3..1e2/100", 50_000),
    make_growth_case(KNN, "knn:n_neighbors=1..200", 5000),
    make_growth_case("svm:C=0.1..10/3", "svm:C=0.1..10/30", 1000),
    make_growth_case("tree:max_leaf_nodes=2..21", "tree:max_leaf_nodes=2..201", 50_000),
    make_growth_case("forest:n_estimators=1..20", "forest:n_estimators=1..200", 5000),
    make_growth_case("boosting:max_iter=1..20", "boosting:max_iter=1..200", 5000),
)

"""What is measured. No large imports here: a child process inherits its parent's peak memory."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

FOLD_COUNT = 10
MEGABYTE = 1e6


@dataclass(frozen=True)
class Table:
    kind: Literal["linear", "logit", "curved"]
    row_count: int
    column_count: int

    def get_path(self, directory: Path) -> Path:
        return directory / f"{self.kind}-{self.row_count}x{self.column_count}.csv"

    def shrink(self, factor: int) -> "Table":
        """Its longer side divided by `factor`."""
        if self.column_count > self.row_count:
            return replace(self, column_count=max(20, self.column_count // factor))
        return replace(self, row_count=max(500, self.row_count // factor))


@dataclass(frozen=True)
class Specialist:
    """A faster peer than the usual package."""

    # As on PyPI.
    name: str
    # How many times as fast as it foldwise should be.
    target: float
    # The list in requirements/ that its virtual environment is made from.
    environment: str = "specialists"


@dataclass(frozen=True)
class Workload:
    name: str
    table: Table
    model: str
    metric: str
    peer: str
    # How many times as fast as the peer foldwise should be.
    target: float
    # How far a score may be from its reference, relative to the reference.
    tolerance: float
    command: str = "compare"
    options: tuple[str, ...] = ("--fold-column", "fold")
    # The key of the result's "seconds" that is compared with the peer.
    timer: str = "validate"
    cache_megabytes: float = 0
    specialist: Specialist | None = None

    def get_arguments(self, directory: Path) -> list[str]:
        run = [self.command, str(self.table.get_path(directory)), "--target", "y", "--model", self.model]
        return [*run, "--metric", self.metric, *self.options, "--no-checks", "--json", "-"]

    @property
    def max_megabytes(self) -> float:
        """Three times the table as doubles, plus 200 MB, plus any stated cache."""
        return 3 * 8 * self.table.row_count * self.table.column_count / MEGABYTE + 200 + self.cache_megabytes


DIRECT_TOLERANCE = 1e-8
ITERATIVE_TOLERANCE = 1e-4
EXACT_TOLERANCE = 1e-12
# scikit-learn's trees round every value to float32, and break tied splits at random.
FLOAT32_TOLERANCE = 1e-3
# Ensembles sample different rows and columns, or use different bin edges.
RANDOMIZED_TOLERANCE = 0.015

TALL = Table("linear", 200_000, 200)
LOGIT = Table("logit", 100_000, 100)
CURVED = Table("curved", 100_000, 20)
RIDGE_GRID = "ridge:alpha=1e-1..1e6/100"

# fmt: off
WORKLOADS = (
    Workload("ridge", TALL, RIDGE_GRID, "rmse", "RidgeCV (leave-one-out)", 100, DIRECT_TOLERANCE,
             specialist=Specialist("cvmatrix", 7)),
    Workload("loo", TALL, RIDGE_GRID, "rmse", "RidgeCV", 40, DIRECT_TOLERANCE,
             options=("--folds", "loo", "--scale", "none", "--drop", "fold")),
    Workload("lasso", Table("linear", 100_000, 200), "lasso:alpha=1e-3..1/100", "rmse",
             "LassoCV", 20, ITERATIVE_TOLERANCE),
    Workload("lasso-wide", Table("linear", 500, 10_000), "lasso:alpha=1e-2..1/100", "rmse",
             "glmnet", 5, ITERATIVE_TOLERANCE, specialist=Specialist("adelie", 6, "adelie")),
    Workload("logistic", LOGIT, "logistic:C=1e-4..1e2/20", "log_loss",
             "LogisticRegressionCV", 10, ITERATIVE_TOLERANCE),
    Workload("knn", Table("curved", 30_000, 20), "knn:n_neighbors=1..50", "accuracy",
             "GridSearchCV", 300, EXACT_TOLERANCE, specialist=Specialist("scikit-learn-intelex", 5)),
    Workload("svm", Table("curved", 5_000, 20), "svm:C=0.1..100/6:gamma=1e-3..0.3/6", "roc_auc",
             "GridSearchCV", 20, ITERATIVE_TOLERANCE, cache_megabytes=256),
    Workload("tree", CURVED, "tree:max_leaf_nodes=2..256", "accuracy", "rpart", 10, FLOAT32_TOLERANCE),
    Workload("forest", Table("curved", 20_000, 20), "forest:n_estimators=100", "accuracy",
             "RandomForestClassifier", 5, RANDOMIZED_TOLERANCE,
             specialist=Specialist("scikit-learn-intelex", 5)),
    Workload("boosting", CURVED, "boosting:max_iter=1..200", "accuracy", "LightGBM", 6, RANDOMIZED_TOLERANCE),
    Workload("selection", Table("linear", 50_000, 200), "linear:n_features=1..20", "rmse",
             "SequentialFeatureSelector", 100, DIRECT_TOLERANCE),
    Workload("curve", LOGIT, "logistic:C=1", "log_loss", "learning_curve", 10, ITERATIVE_TOLERANCE,
             command="curve", options=("--fold-column", "fold", "--goal", "0.4")),
    # The fit depends on every value, so its score verifies the parser.
    Workload("read", TALL, "ridge:alpha=1", "rmse", "pyarrow", 3, DIRECT_TOLERANCE, timer="read"),
)
# fmt: on

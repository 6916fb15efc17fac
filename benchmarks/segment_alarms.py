"""How often a run reports a weak segment or a forecast bias, on simulated tables with a known truth."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import foldwise

# A table, and the keywords of `compare`.
Study = tuple[pd.DataFrame, dict[str, Any]]
Random = np.random.Generator
LEVEL_COUNTS = (2, 3, 5, 8, 20, 40)
ALARM_KINDS = ("segment", "forecast_bias")


def draw_categories(random: Random, count: int) -> pd.DataFrame:
    """Columns of unequally frequent levels, which are independent of everything else."""
    columns = {}
    for level_count in LEVEL_COUNTS:
        codes = random.choice(level_count, count, p=random.dirichlet(np.full(level_count, 2.0)))
        columns[f"c{level_count}"] = np.char.add("v", codes.astype(str))
    return pd.DataFrame(columns)


def draw_labels(random: Random, logits: np.ndarray) -> np.ndarray:
    return np.where(logits + random.logistic(size=len(logits)) > 0, "yes", "no")


def make_binary(random: Random, row_count: int, slope: float, intercept: float = -0.5) -> Study:
    x = random.normal(size=row_count)
    table = draw_categories(random, row_count).assign(x=x, y=draw_labels(random, slope * x + intercept))
    return table, {"models": "logistic:C=1", "shuffle": True}


def make_multiclass(random: Random) -> Study:
    x = random.normal(size=1000)
    labels = np.digitize(x + random.normal(0, 0.4, len(x)), [-0.8, 0, 0.8])
    table = draw_categories(random, len(x)).assign(x=x, y=np.char.add("k", labels.astype(str)))
    return table, {"models": "lda", "shuffle": True}


def make_regression(random: Random, degrees_of_freedom: float, noise_ratio: float = 1) -> Study:
    table = draw_categories(random, 1000).assign(x=random.normal(size=1000))
    scale = np.where(table.c5 == table.c5.mode()[0], noise_ratio, 1)
    table["y"] = 3 * table.x + scale * random.standard_t(degrees_of_freedom, len(table))
    return table, {"models": "ridge:alpha=1", "shuffle": True}


def make_grouped(random: Random, is_binary: bool) -> Study:
    """The categories belong to 60 groups of 25 rows, each of which has an unpredictable offset."""
    groups = np.repeat(np.arange(60), 25)
    table = draw_categories(random, 60).iloc[groups].reset_index(drop=True)
    table = table.assign(group=groups, x=random.normal(size=len(groups)))
    signal = 3 * table.x.to_numpy() + random.normal(size=60)[groups]
    table["y"] = draw_labels(random, signal) if is_binary else signal + random.normal(size=len(groups))
    return table, {"models": "logistic:C=0.1" if is_binary else "ridge:alpha=100", "group": "group"}


def make_series(random: Random, trend: float = 0) -> Study:
    """Twelve series of 150 weeks. Their errors are autocorrelated, and have a part in common."""
    errors = random.normal(size=(150, 12)) + 0.5 * random.normal(size=(150, 1))
    for week in range(1, len(errors)):
        errors[week] += 0.7 * errors[week - 1]
    weeks, stores = np.indices(errors.shape).reshape(2, -1)
    table = draw_categories(random, errors.size).iloc[:, :3]
    table = table.assign(week=weeks, store=np.char.add("s", stores.astype(str)))
    table["x"] = random.normal(size=len(table))
    table["y"] = 3 * table.x + errors.ravel() + trend * weeks
    features = [name for name in table if name not in ("week", "y")]
    options = {"time": "week", "group": "store", "features": features, "lags": "none"}
    return table, {"models": "ridge:alpha=1"} | options


def make_churn(random: Random) -> Study:
    """Few customers on two-year contracts leave, so a correct model flags almost none of them."""
    table = draw_categories(random, 3000).assign(x=random.normal(size=3000))
    table["contract"] = random.choice(["monthly", "one-year", "two-year"], len(table), p=[0.55, 0.2, 0.25])
    offsets = table.contract.map({"monthly": 0.7, "one-year": -1.5, "two-year": -4.0})
    table["y"] = draw_labels(random, (offsets + 1.2 * table.x).to_numpy())
    return table, {"models": "logistic:C=1", "shuffle": True}


# Each has its name, its generator, and the kind and column of the finding that is true, if any.
SCENARIOS: list[tuple[str, Callable[[Random], Study], tuple[str, str | None] | None]] = [
    ("Two classes, 300 rows", partial(make_binary, row_count=300, slope=2), None),
    ("Two classes, 2,000 rows", partial(make_binary, row_count=2000, slope=2), None),
    ("Two classes, weak signal", partial(make_binary, row_count=1000, slope=0.8), None),
    ("Two classes, 7% positive", partial(make_binary, row_count=3000, slope=2, intercept=-4), None),
    ("Four classes", make_multiclass, None),
    ("Regression", partial(make_regression, degrees_of_freedom=100), None),
    ("Regression, heavy tails", partial(make_regression, degrees_of_freedom=2), None),
    ("Groups, two classes", partial(make_grouped, is_binary=True), None),
    ("Groups, regression", partial(make_grouped, is_binary=False), None),
    ("Autocorrelated series", make_series, None),
    ("Churn by contract", make_churn, ("segment", "contract")),
    (
        "One level with 2.5 times the noise",
        partial(make_regression, degrees_of_freedom=100, noise_ratio=2.5),
        ("segment", "c5"),
    ),
    ("A trend that the model lacks", partial(make_series, trend=0.02), ("forecast_bias", None)),
]


def list_alarms(study: Study) -> list[tuple[str, str | None]]:
    table, options = study
    findings = foldwise.compare(table, target="y", folds=5, threads=1, quiet=True, **options).findings
    return [(finding["kind"], finding["column"]) for finding in findings if finding["kind"] in ALARM_KINDS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="tables for each scenario")
    parser.add_argument("--only", default="", help="run the scenarios whose name contains this")
    arguments = parser.parse_args()
    print("| Table | Runs with a false alarm | Runs that find the true one |\n|---|--:|--:|")
    for index, (name, make_study, truth) in enumerate(SCENARIOS):
        if arguments.only not in name:
            continue
        runs = [list_alarms(make_study(np.random.default_rng([index, run]))) for run in range(arguments.runs)]
        false_rate = np.mean([any(alarm != truth for alarm in alarms) for alarms in runs])
        true_rate = f"{np.mean([truth in alarms for alarms in runs]):.1%}" if truth else ""
        print(f"| {name} | {false_rate:.1%} | {true_rate} |", flush=True)


if __name__ == "__main__":
    main()

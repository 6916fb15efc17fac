"""Coverage of 90% prediction intervals, and the recall of threshold="recall=0.8", on fresh rows.

python -m benchmarks.prediction_coverage [--replicates N] [--tables DIRECTORY] [NAME ...]

Without --tables it runs the simulations. Each line pools the fresh rows of all its replicates.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import foldwise
from benchmarks.real_tables import read_frame

LEVEL = 0.9
RECALL = 0.8
FRESH_ROW_COUNT = 2000


@dataclass(frozen=True)
class Trial:
    """The target of both tables is "y"."""

    training: pd.DataFrame
    fresh: pd.DataFrame
    options: dict[str, Any] = field(default_factory=dict)


def draw_features(random: np.random.Generator, row_count: int) -> pd.DataFrame:
    return pd.DataFrame(random.uniform(-1, 1, (row_count, 4)), columns=list("abcd"))


def divide_rows(table: pd.DataFrame, training_count: int, **options: Any) -> Trial:
    return Trial(table[:training_count], table[training_count:], {"model": "linear"} | options)


def simulate_constant_noise(random: np.random.Generator, row_count: int, **options: Any) -> Trial:
    table = draw_features(random, row_count + FRESH_ROW_COUNT)
    table["y"] = 3 * table.a + table.b + random.normal(size=len(table))
    return divide_rows(table, row_count, **options)


def simulate_heteroscedastic(random: np.random.Generator, row_count: int) -> Trial:
    """The noise grows with the mean, and with a column that does not move the mean."""
    table = draw_features(random, row_count + FRESH_ROW_COUNT)
    table["y"] = 5 * table.a + np.exp(table.a + table.c) * random.normal(size=len(table))
    return divide_rows(table, row_count)


def simulate_skewed(random: np.random.Generator, row_count: int) -> Trial:
    table = draw_features(random, row_count + FRESH_ROW_COUNT)
    table["y"] = np.exp(1.5 * table.a + 0.5 * table.b + 0.7 * random.normal(size=len(table)))
    return divide_rows(table, row_count, model="forest:n_estimators=20:min_samples_leaf=10")


def simulate_groups(random: np.random.Generator) -> Trial:
    """Column d identifies a group, whose effect a forest memorizes. Fresh rows are of new groups."""
    group_count, group_size = 50, 20
    table = draw_features(random, 3 * group_count * group_size)
    groups = table["group"] = np.arange(len(table)) // group_size
    table["d"] = random.normal(size=3 * group_count)[groups]
    table["y"] = (
        3 * table.a + random.normal(size=3 * group_count)[groups] + 0.5 * random.normal(size=len(table))
    )
    return divide_rows(table, group_count * group_size, model="forest:n_estimators=20", group="group")


def simulate_random_walks(random: np.random.Generator, series_count: int) -> Trial:
    """Series of unequal volatility, whose errors grow with the lead time."""
    week_count, horizon = 120, 8
    volatility = np.exp(random.uniform(0, 2, series_count))
    values = 500 + np.cumsum(volatility * random.normal(size=(week_count + horizon, series_count)), axis=0)
    weeks, series = np.indices(values.shape).reshape(2, -1)
    table = pd.DataFrame({"week": weeks, "series": series, "y": values.reshape(-1)})
    options = {"model": "last_value", "time": "week", "group": "series", "horizon": horizon}
    return divide_rows(table, week_count * series_count, **options)


def simulate_classes(random: np.random.Generator, row_count: int, offset: float, model: str) -> Trial:
    table = draw_features(random, row_count + FRESH_ROW_COUNT)
    table["y"] = (2.5 * table.a + table.b + offset + random.logistic(size=len(table)) > 0).astype(int)
    return divide_rows(table, row_count, model=model)


SIMULATIONS: dict[str, Callable[[np.random.Generator], Trial]] = {
    "constant noise, 60 rows": partial(simulate_constant_noise, row_count=60),
    "leave-one-out mean, 1,000 rows": partial(
        simulate_constant_noise, row_count=1000, model="baseline", folds="loo"
    ),
    "heteroscedastic, 200 rows": partial(simulate_heteroscedastic, row_count=200),
    "heteroscedastic, 2,000 rows": partial(simulate_heteroscedastic, row_count=2000),
    "skewed, 200 rows": partial(simulate_skewed, row_count=200),
    "skewed, 2,000 rows": partial(simulate_skewed, row_count=2000),
    "50 groups": simulate_groups,
    "1 random walk": partial(simulate_random_walks, series_count=1),
    "30 random walks": partial(simulate_random_walks, series_count=30),
    "two classes, 300 rows": partial(simulate_classes, row_count=300, offset=0, model="logistic:C=1"),
    "rare class, 3,000 rows": partial(simulate_classes, row_count=3000, offset=-3, model="logistic:C=1"),
    "two classes, forest": partial(
        simulate_classes, row_count=1000, offset=0, model="forest:n_estimators=40"
    ),
}

# The file, its target, and other options.
REAL_TABLES: list[tuple[str, str, dict[str, Any]]] = [
    ("auto.csv", "mpg", {"drop": "name"}),
    ("hitters.csv", "Salary", {}),
    ("wine-white.csv", "quality", {}),
    ("housing.csv", "median_house_value", {}),
    ("quality/diamond.csv", "Price", {}),
    ("parkinsons.data", "total_UPDRS", {"drop": "motor_UPDRS", "group": "subject#"}),
    ("walmart.csv", "Weekly_Sales", {"time": "Date", "group": "Store", "horizon": "8w"}),
    ("bike-day.csv", "cnt", {"drop": "casual,registered", "time": "dteday", "horizon": "28d"}),
    ("heart.csv", "AHD", {}),
    ("titanic.csv", "Survived", {"drop": "Name,Ticket,Cabin"}),
    ("default.xlsx", "default", {}),
    ("quality/phoneme.csv", "Class", {}),
    ("adult.csv", "column 15", {}),
]


def iterate_real_trials(path: Path, target: str, options: dict[str, Any]) -> Iterator[Trial]:
    """Each of four folds is fresh in turn; or under a time plan, each of the last six horizons."""
    table = read_frame(path).rename(columns={target: "y"}).dropna(subset="y")
    options = {"preset": "fast"} | options
    if "time" in options:
        periods = table[options["time"]].rank(method="dense", ascending=False) - 1
        blocks = periods // int(options["horizon"][:-1])
        yield from (Trial(table[blocks > block], table[blocks == block], options) for block in range(6))
        return
    units = table[options["group"]].factorize()[0] if "group" in options else np.arange(len(table))
    folds = np.random.default_rng(0).permutation(units.max() + 1)[units] % 4
    for fold in range(4 if len(table) < 10_000 or "group" in options else 1):
        yield Trial(table[folds != fold], table[folds == fold], options)


def measure_trial(trial: Trial) -> pd.DataFrame:
    """A row for each fresh row."""
    run_compare = partial(foldwise.compare, trial.training, target="y", quiet=True, **trial.options)
    model, actual = run_compare().model, trial.fresh["y"].to_numpy()
    bounds = model.predict_interval(trial.fresh, LEVEL)
    if not model.classes.size:
        is_covered = (bounds[:, 0] <= actual) & (actual <= bounds[:, 1])
        return pd.DataFrame({"is_covered": is_covered, "fifth": assign_fifths(model.predict(trial.fresh))})
    result = run_compare(threshold=f"recall={RECALL}")
    positive = model.classes[list(map(str, model.classes)).index(result.to_dict()["positive"])]
    return pd.DataFrame(
        {
            "is_covered": bounds[model.classes == actual[:, None]],
            "fifth": assign_fifths(model.predict_proba(trial.fresh)[:, 1]),
            "is_recalled": np.where(actual == positive, result.predict(trial.fresh) == positive, np.nan),
        }
    )


def assign_fifths(values: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """Ties are broken at random."""
    order = np.lexsort((np.random.default_rng(0).random(len(values)), values))
    return np.argsort(order) * 5 // len(values)


def print_summary(name: str, trials: Iterator[Trial]) -> None:
    rows = pd.concat(map(measure_trial, trials))
    lowest = rows.groupby("fifth")["is_covered"].mean().min()
    recall = (
        f"{rows['is_recalled'].mean():.3f} of {rows['is_recalled'].count():,}"
        if "is_recalled" in rows
        else ""
    )
    print(
        f"| {name} | {len(rows):,} | {rows['is_covered'].mean():.1%} | {lowest:.1%} | {recall} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=30, help="of each simulation")
    parser.add_argument("--tables", type=Path, metavar="DIRECTORY", help="run on the public tables there")
    parser.add_argument("names", nargs="*", help="run only the cases whose name contains one of these")
    arguments = parser.parse_args()
    if arguments.tables:
        cases = {
            name: iterate_real_trials(arguments.tables / name, target, options)
            for name, target, options in REAL_TABLES
        }
    else:
        seeds = range(arguments.replicates)
        cases = {
            name: map(simulate, map(np.random.default_rng, seeds)) for name, simulate in SIMULATIONS.items()
        }
    print("| Case | Fresh rows | Coverage | Lowest fifth | Recall |\n|---|---|---|---|---|")
    for name, trials in cases.items():
        if not arguments.names or any(part in name for part in arguments.names):
            print_summary(name, trials)


if __name__ == "__main__":
    main()

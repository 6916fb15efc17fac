"""What Python adds to the engine's time, and what foldwise adds to an external estimator's.

    .venv/bin/python -m benchmarks.python_overhead [NAME ...] [--shrink N] [--repeats N]

For each workload of benchmarks/speed, the whole call on an array and on a pandas frame is timed against the
program's `seconds.validate` on the same table. Runs alternate, and the best of each counts.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import foldwise
from benchmarks.speed.tables import Dataset, write_table
from benchmarks.speed.workloads import WORKLOADS, Table, Workload

ROOT = Path(__file__).resolve().parents[1]
MAX_OVERHEAD_FRACTION, MAX_OVERHEAD_SECONDS, MAX_EXTERNAL_FRACTION = 0.10, 0.020, 0.05
EXTERNAL_TABLE = Table("curved", 5_000, 20)
EXTERNAL_ESTIMATORS: dict[str, tuple[Any, dict[str, Any]]] = {
    "external-one": (DecisionTreeClassifier(max_depth=6, random_state=0), {}),
    "external-quick": (LogisticRegression(solver="newton-cholesky"), {"C": [0.01, 0.1, 1]}),
    "external-pipeline": (
        make_pipeline(StandardScaler(), LogisticRegression()),
        {"logisticregression__C": [0.01, 0.1, 1]},
    ),
    "external-rounds": (HistGradientBoostingClassifier(), {"max_iter": [5, 10, 15]}),
}


def time_call(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def select_fastest_runs(runs: int, *timers: Callable[[], float]) -> list[float]:
    rounds = [[timer() for timer in timers] for _ in range(runs)]
    return [min(seconds) for seconds in zip(*rounds, strict=True)]


def load_dataset(table: Table, directory: Path) -> Dataset:
    if not table.get_path(directory).exists():
        write_table(table, table.get_path(directory))
    return Dataset.read(table.get_path(directory))


def measure_workload(workload: Workload, arguments: argparse.Namespace) -> tuple[str, bool]:
    table = workload.table.shrink(arguments.shrink) if arguments.shrink > 1 else workload.table
    data = load_dataset(table, arguments.tables)
    command = [str(ROOT / "build" / "bin" / "foldwise"), *workload.get_arguments(arguments.tables)]
    command[2] = str(table.get_path(arguments.tables))
    flags = dict(zip(workload.options[::2], workload.options[1::2], strict=True))
    options: dict[str, Any] = {flag[2:].replace("-", "_"): value for flag, value in flags.items()}
    options |= {
        "model": workload.model,
        "metric": workload.metric,
        "checks": False,
        "quiet": True,
        "drop": None,
    }
    if "fold_column" in options:
        options["fold_column"] = data.folds
    study = partial(getattr(foldwise, workload.command), y=data.y, **options)

    def time_program() -> float:
        return float(
            json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["seconds"]["validate"]
        )

    timers = [partial(time_call, partial(study, rows)) for rows in (data.x, pd.DataFrame(data.x))]
    engine, array, frame = select_fastest_runs(arguments.repeats, time_program, *timers)
    is_met = max(array, frame) - engine <= max(MAX_OVERHEAD_FRACTION * engine, MAX_OVERHEAD_SECONDS)
    return f"program {engine:7.3f} s   array {array:7.3f} s   frame {frame:7.3f} s", is_met


def measure_external(estimator: Any, grid: dict[str, Any], arguments: argparse.Namespace) -> tuple[str, bool]:
    data = load_dataset(EXTERNAL_TABLE, arguments.tables)
    search = GridSearchCV(estimator, grid, cv=PredefinedSplit(data.folds), refit=False)
    compare = partial(
        foldwise.compare, models=(estimator, grid), fold_column=data.folds, checks=False, quiet=True
    )
    sklearn_seconds, foldwise_seconds = select_fastest_runs(
        arguments.repeats,
        *(partial(time_call, partial(call, data.x, data.y)) for call in (search.fit, compare)),
    )
    return (
        f"scikit-learn {sklearn_seconds:7.3f} s   foldwise {foldwise_seconds:7.3f} s",
        foldwise_seconds <= (1 + MAX_EXTERNAL_FRACTION) * sklearn_seconds,
    )


def main() -> None:
    measures: dict[str, Callable[[argparse.Namespace], tuple[str, bool]]] = {
        workload.name: partial(measure_workload, workload)
        for workload in WORKLOADS
        if workload.timer == "validate"
    }
    measures |= {name: partial(measure_external, *model) for name, model in EXTERNAL_ESTIMATORS.items()}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(measures)}")
    parser.add_argument(
        "--tables", type=Path, default=ROOT / "build" / "tables", help="where tables are kept"
    )
    parser.add_argument("--shrink", type=int, default=1, help="divide each workload's table by this")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - measures.keys():
        parser.error(f"there is no measurement {', '.join(sorted(unknown))}")
    for name in arguments.names or measures:
        times, is_met = measures[name](arguments)
        print(f"{name:17} {times}   {'met' if is_met else 'MISSED'}", flush=True)


if __name__ == "__main__":
    main()

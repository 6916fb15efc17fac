"""Runs foldwise on a case, through the program or Python, and its peer and reference."""

import math
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks.speed.measure import run_program
from benchmarks.wide.cases import Case
from benchmarks.wide.commands import TABLE, TRAINING_TABLE, Command
from benchmarks.wide.features import Feature
from benchmarks.wide.shapes import RealShape, Shape
from benchmarks.wide.worker import Worker

# A run is not repeated once its runs add up to this.
TIME_BUDGET_SECONDS = 1
MAX_RUNS = 3
# The reference refits every row's split, so leave-one-out is checked on a table of this many.
ROWS_FOR_LEAVE_ONE_OUT = 60


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float = 0
    name: str = ""
    candidates: tuple[dict[str, Any], ...] = ()

    @property
    def params(self) -> list[dict[str, Any]]:
        return [candidate["params"] for candidate in self.candidates]


def select_fastest_runs(run_once: Callable[[], Run]) -> Run:
    runs: list[Run] = []
    while len(runs) < MAX_RUNS and sum(run.seconds for run in runs) < TIME_BUDGET_SECONDS:
        runs.append(run_once())
    return min(runs, key=lambda run: run.seconds)


def to_flags(options: dict[str, Any]) -> list[str]:
    """Python's keywords as the program's flags."""
    arguments = []
    for keyword, value in options.items():
        if isinstance(value, bool):
            arguments.append(f"--{keyword}" if value else f"--no-{keyword}")
        elif value is not None:
            arguments += [f"--{keyword}", str(value)]
    return arguments


def get_candidates(result: dict[str, Any]) -> tuple[dict[str, Any], ...]:
    return tuple(result["models"][0]["candidates"])


@dataclass(frozen=True)
class Runner:
    program: Path
    tables: Path
    real_tables: Path | None
    scratch: Path
    shrink: int
    peers: Worker
    python: Worker

    def ensure_table(self, shape: Shape | RealShape) -> Path:
        path = shape.get_path(self.tables)
        if isinstance(shape, RealShape) and not path.exists():
            self.peers.call("wide.tables.convert_table", shape, self.real_tables, path)
        elif not path.exists():
            self.peers.call("wide.tables.write_table", shape, path)
        return path

    def shrink_case(self, case: Case) -> Case:
        return replace(case, shape=case.shape.shrink(self.shrink))

    def run(self, arguments: list[str]) -> Run:
        def run_once() -> Run:
            result, megabytes = run_program([str(self.program), *arguments])
            return Run(result["seconds"]["validate"], megabytes, candidates=get_candidates(result))

        return select_fastest_runs(run_once)

    def run_compare(self, case: Case) -> Run:
        return self.run(
            ["compare", str(self.ensure_table(case.shape)), *to_flags(case.get_options()), "--json", "-"]
        )

    def run_in_python(self, case: Case) -> Run:
        def run_once() -> Run:
            seconds, result = self.python.call(
                "wide.python_api.time_compare", self.ensure_table(case.shape), case.get_options()
            )
            return Run(seconds, candidates=get_candidates(result))

        return select_fastest_runs(run_once)

    def run_peer(self, case: Case, foldwise_run: Run) -> Run:
        arguments = (case, self.ensure_table(case.shape), self._write_folds(case), foldwise_run.params)

        def run_once() -> Run:
            name, seconds = self.peers.call("wide.peers.time_peer", *arguments)
            return Run(seconds, name=name)

        return select_fastest_runs(run_once)

    def compute_disagreement(self, case: Case, runs: tuple[Run, ...]) -> tuple[float, float] | None:
        """How far the middle candidate's score is from a refit's, relative to that; and the tolerance."""
        if case.folds == "loo":
            assert isinstance(case.shape, Shape)
            case = replace(case, shape=replace(case.shape, row_count=ROWS_FOR_LEAVE_ONE_OUT))
            runs = (self.run_compare(case), self.run_in_python(case))
        middle_candidates = [run.candidates[len(run.candidates) // 2] for run in runs]
        arguments = (
            case,
            self.ensure_table(case.shape),
            self._write_folds(case),
            middle_candidates[0]["params"],
        )
        reference = self.peers.call("wide.references.compute_reference", *arguments)
        if reference is None:
            return None
        expected, tolerance = reference
        scores = [middle.get("split_scores", [middle["score"]])[0] for middle in middle_candidates]
        return max(math.inf if score is None else abs(score / expected - 1) for score in scores), tolerance

    def run_command(self, command: Command) -> tuple[Run, Run]:
        """The program from start to finish, and the Python call."""
        table, model = self.ensure_table(TABLE.shrink(self.shrink)), None
        if command.saved:
            model = self.scratch / "model"
            saving = {"target": "y", "model": command.saved, "folds": 2, "checks": False, "save": model}
            self._time_program("compare", self.ensure_table(TRAINING_TABLE), *to_flags(saving))
        inputs = [model, table] if model else [table]
        arguments = [command.name, *map(str, inputs), *to_flags(command.options)]
        python_call = ("wide.python_api.time_command", command.name, table, command.options, model)
        return select_fastest_runs(lambda: self._time_program(*arguments)), select_fastest_runs(
            lambda: Run(self.python.call(*python_call))
        )

    def run_command_peer(self, command: Command) -> tuple[str, float, float]:
        """Its name, and its seconds with files and in memory."""
        tables = (self.ensure_table(TABLE.shrink(self.shrink)), self.ensure_table(TRAINING_TABLE))
        name, seconds, io_seconds = self.peers.call("wide.command_peers.time_peer", command, *tables)
        return name, seconds + io_seconds, seconds

    def run_feature(self, feature: Feature) -> tuple[Run | None, Run]:
        """The program from start to finish, if it has the feature, and the Python call."""
        table = self.ensure_table(feature.shape)
        in_python = select_fastest_runs(
            lambda: Run(self.python.call("wide.python_api.time_feature", feature, table))
        )
        arguments: list[str | Path] = ["compare", table, *to_flags(feature.get_options())]
        if feature.call == "interval":
            self._time_program(*arguments, "--save", self.scratch / "model")
            arguments = ["predict", self.scratch / "model", table, "--interval", "0.9"]
        elif feature.call != "compare":
            return None, in_python
        return select_fastest_runs(lambda: self._time_program(*arguments)), in_python

    def _write_folds(self, case: Case) -> Path:
        path = self.scratch / "folds.csv"
        self._time_program(
            "split", self.ensure_table(case.shape), *to_flags(case.get_split_options()), "--output", path
        )
        return path

    def _time_program(self, *arguments: str | Path) -> Run:
        with (self.scratch / "output").open("w") as output:
            start = time.perf_counter()
            subprocess.run([self.program, *arguments, "--quiet"], stdout=output, check=True)
            return Run(time.perf_counter() - start)

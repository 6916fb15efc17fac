"""Runs foldwise and a peer in turn, and compares their times and scores."""

import json
import math
import os
import statistics
import subprocess
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

from benchmarks.speed.messages import Job, JobResult, PeerTask, Score
from benchmarks.speed.worker import run_in_subprocess
from benchmarks.speed.workloads import MEGABYTE, Workload

# A slow peer's time varies little, so it is not run again once its runs add up to this.
PEER_TIME_BUDGET_SECONDS = 15


@dataclass
class Measurement:
    workload: Workload
    seconds: float = math.inf
    megabytes: float = 0
    # The fastest run of each.
    peers: dict[PeerTask, JobResult] = field(default_factory=dict)
    # Of each checked score from its reference, relative to the reference.
    differences: list[float] = field(default_factory=list)

    @property
    def agrees(self) -> bool:
        return all(difference <= self.workload.tolerance for difference in self.differences)


def run_program(command: list[str]) -> tuple[dict[str, Any], float]:
    """The JSON result, and the peak megabytes."""
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return json.loads(output), usage.ru_maxrss * 1024 / MEGABYTE


def compute_relative_error(reference: Score, result: dict[str, Any]) -> float:
    if "curve" in result:
        scores = [result["curve"]["train" if reference.on_training_rows else "validation"][-1]]
    else:
        candidate = result["models"][0]["candidates"][reference.candidate]
        scores = [candidate["split_scores"][split] for split in reference.splits] or [candidate["score"]]
    return math.inf if None in scores else abs(statistics.fmean(scores) / reference.value - 1)


def measure_workload(
    workload: Workload, program: Path, directory: Path, repeats: int, peer_tasks: list[PeerTask]
) -> Measurement:
    path = workload.table.get_path(directory)
    if not path.exists():
        run_in_subprocess(Job("table", workload, path))

    measurement = Measurement(workload)
    runs: dict[PeerTask, list[JobResult]] = {task: [] for task in peer_tasks}
    for _ in range(repeats):
        result, megabytes = run_program([str(program), *workload.get_arguments(directory)])
        measurement.seconds = min(measurement.seconds, result["seconds"][workload.timer])
        measurement.megabytes = max(measurement.megabytes, megabytes)
        grid = [] if "curve" in result else [item["params"] for item in result["models"][0]["candidates"]]
        for task, results in runs.items():
            if sum(run.seconds for run in results) < PEER_TIME_BUDGET_SECONDS:
                results.append(run_in_subprocess(Job(task, workload, path, grid)))

    if runs:
        measurement.peers = {task: min(results, key=attrgetter("seconds")) for task, results in runs.items()}
        references = [*measurement.peers.values(), run_in_subprocess(Job("reference", workload, path, grid))]
        measurement.differences = [
            compute_relative_error(score, result) for reference in references for score in reference.scores
        ]
    return measurement

"""The messages between the driver and its worker process."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from benchmarks.speed.workloads import Workload

PeerTask = Literal["peer", "specialist"]


@dataclass(frozen=True)
class Job:
    task: Literal["table", "reference"] | PeerTask
    workload: Workload
    path: Path
    # The parameters of each candidate as foldwise reported them, so that both sides search one grid.
    candidates: list[dict[str, Any]] = field(default_factory=list)

    def get_values(self, parameter: str) -> list[Any]:
        return [candidate[parameter] for candidate in self.candidates]


@dataclass(frozen=True)
class Score:
    value: float
    candidate: int = 0
    # The mean over these splits; with none, the candidate's whole score.
    splits: tuple[int, ...] = ()
    on_training_rows: bool = False


@dataclass(frozen=True)
class JobResult:
    seconds: float = 0
    # Describes the timed subset, if `seconds` is extrapolated from one.
    timed_subset: str = ""
    # Only those that foldwise should reproduce.
    scores: list[Score] = field(default_factory=list)

"""The commands other than `compare`. No large imports here, as in cases.py."""

from dataclasses import dataclass, field
from typing import Any

from benchmarks.wide.cases import RIDGE
from benchmarks.wide.shapes import Shape

TABLE = Shape(200_000, 20)
# Saved models are fitted to a table of the same columns.
TRAINING_TABLE = Shape(5000, 20)


@dataclass(frozen=True)
class Command:
    name: str
    options: dict[str, Any] = field(default_factory=dict)
    # What `predict` and `test` apply.
    saved: str = ""
    is_grid: bool = False

    @property
    def model(self) -> str:
        return str(self.saved or self.options.get("model", ""))


PLAIN = {"target": "y", "checks": False}
COMMANDS = (
    Command("tune", PLAIN | {"model": RIDGE}, is_grid=True),
    # Without a goal, every default model would run first to set one, which the peer does not do.
    Command("curve", PLAIN | {"model": "ridge:alpha=1", "goal": 1}, is_grid=True),
    Command("split", PLAIN),
    Command("score", PLAIN | {"predictions": "x0"}),
    Command("predict", saved="ridge:alpha=1"),
    Command("predict", saved="knn:n_neighbors=5"),
    Command("predict", saved="forest:n_estimators=100"),
    Command("predict", saved="boosting:max_iter=100"),
    Command("test", {"checks": False}, saved="ridge:alpha=1"),
    Command("check", {"target": "y"}),
)

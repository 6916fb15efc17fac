"""What a scikit-learn user does in place of each command. The peers give no intervals."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, learning_curve, validation_curve

from benchmarks.speed.peers import start_worker_processes, time_call
from benchmarks.speed.tables import Floats
from benchmarks.wide.cases import Case
from benchmarks.wide.commands import TRAINING_TABLE, Command
from benchmarks.wide.data import Dataset
from benchmarks.wide.estimators import make_estimator, translate_params

SPLITTER = KFold(10, shuffle=True, random_state=0)
CURVES = {"cv": SPLITTER, "scoring": "neg_root_mean_squared_error", "n_jobs": -1}


def fit_estimator(spec: str, data: Dataset) -> Any:
    case = Case("", TRAINING_TABLE, spec)
    name, _, value = spec.partition(":")[2].partition("=")
    estimator = make_estimator(case).set_params(**translate_params(case, {name: int(value)}))
    if "n_jobs" in estimator.get_params():
        estimator.set_params(n_jobs=-1)
    return estimator.fit(data.encode_features(scaled=True), data.y)


def assign_folds(x: Floats) -> Any:
    folds = np.empty(len(x), int)
    for fold, (_, held_out) in enumerate(SPLITTER.split(x)):
        folds[held_out] = fold
    return folds


def make_peer_task(command: Command, model: Any) -> tuple[str, Callable[[Floats, Floats], Any]]:
    alphas = np.geomspace(1e-1, 1e5, 30)
    peers: dict[str, tuple[str, Callable[[Floats, Floats], Any]]] = {
        "tune": (
            "validation_curve",
            lambda x, y: validation_curve(Ridge(), x, y, param_name="alpha", param_range=alphas, **CURVES),
        ),
        "curve": (
            "learning_curve",
            lambda x, y: learning_curve(Ridge(), x, y, train_sizes=np.linspace(0.1, 1, 10), **CURVES),
        ),
        "split": ("KFold", lambda x, _: assign_folds(x)),
        "score": ("root_mean_squared_error", lambda x, y: root_mean_squared_error(y, x[:, 0])),
        "predict": (type(model).__name__, lambda x, _: model.predict(x)),
        "test": (type(model).__name__, lambda x, y: root_mean_squared_error(y, model.predict(x))),
    }
    return peers[command.name]


def time_peer(command: Command, table: Path, training: Path) -> tuple[str, float, float]:
    """The peer's name, its seconds, and those that pyarrow adds to read the table and write any rows."""
    name, task = make_peer_task(
        command, fit_estimator(command.saved, Dataset.read(training)) if command.saved else None
    )
    data = Dataset.read(table)
    x = data.encode_features(scaled=True)
    start_worker_processes()
    seconds, output = time_call(lambda: task(x, data.y))
    io_seconds = min(time_call(lambda: pyarrow.csv.read_csv(table))[0] for _ in range(3))
    if command.name in ("split", "predict"):
        with tempfile.NamedTemporaryFile() as file:
            io_seconds += time_call(lambda: pyarrow.csv.write_csv(pa.table({"answer": output}), file.name))[0]
    return name, seconds, io_seconds

"""The benchmark's synthetic tables: columns x0, x1, ..., then the target `y` and each row's `fold`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from benchmarks.speed.workloads import FOLD_COUNT, Table

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

CORRELATION = 0.5
ACTIVE_COLUMNS = 20
DIGITS = 8


def draw_correlated_normals(table: Table, random: np.random.Generator) -> Floats:
    """One row for each column: standard normal, and correlated with the one before."""
    z = random.standard_normal((table.column_count, table.row_count))
    for column in range(1, table.column_count):
        z[column] = CORRELATION * z[column - 1] + np.sqrt(1 - CORRELATION**2) * z[column]
    return z


def make_target(table: Table, z: Floats, random: np.random.Generator) -> Floats:
    if table.kind == "curved":
        signal = z[0] * z[5] + np.sin(2 * z[2]) + z[8] ** 2 - 1 + z[11]
        return np.where(signal + random.normal(0, 0.5, table.row_count) > 0, 1.0, 0.0)
    active = random.choice(table.column_count, ACTIVE_COLUMNS, replace=False)
    signal = random.normal(0, 0.5, ACTIVE_COLUMNS) @ z[active]
    if table.kind == "logit":
        return np.where(signal + random.logistic(size=table.row_count) > 0, 1.0, 0.0)
    return round_to_digits(signal + random.standard_normal(table.row_count))


def round_to_digits(values: Floats) -> Floats:
    unit = 10.0 ** (DIGITS - 1 - np.floor(np.log10(np.abs(values))))
    return np.asarray(np.round(values * unit) / unit)


def write_table(table: Table, path: Path) -> None:
    random = np.random.default_rng([table.row_count, table.column_count])
    z = draw_correlated_normals(table, random)
    scales = 10 ** random.uniform(-1, 2, table.column_count)
    offsets = random.uniform(-50, 50, table.column_count)
    columns = {f"x{i}": round_to_digits(z[i] * scales[i] + offsets[i]) for i in range(table.column_count)}
    labels = {"y": make_target(table, z, random), "fold": random.permutation(table.row_count) % FOLD_COUNT}
    write_csv_atomically(columns | labels, path)


def write_csv_atomically(columns: dict[str, Any], path: Path) -> None:
    """Renames a temporary file, so that a partial write is never mistaken for a cached table."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}.partial")
    pyarrow.csv.write_csv(pa.table(columns), partial)
    partial.replace(path)


@dataclass(frozen=True)
class Dataset:
    x: Floats
    y: Floats
    folds: Indices

    @staticmethod
    def read(path: Path) -> "Dataset":
        *features, y, folds = (column.to_numpy() for column in pyarrow.csv.read_csv(path).columns)
        return Dataset(np.column_stack(features), y, folds)

    def get_splits(self, count: int = FOLD_COUNT) -> list[tuple[Indices, Indices]]:
        """The training and held-out rows of the first `count` folds."""
        return [(np.flatnonzero(self.folds != k), np.flatnonzero(self.folds == k)) for k in range(count)]

    def get_scaled_features(self) -> Floats:
        return np.asarray((self.x - self.x.mean(axis=0)) / self.x.std(axis=0))

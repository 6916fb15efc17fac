"""A table and its splits, as the peers take them."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute
import pyarrow.csv
from scipy import sparse
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.speed.tables import Floats, Indices

Splits = list[tuple[Indices, Indices]]

ALL_ROWS = slice(None)
# Up to here, the peers are quicker on a dense matrix.
MAX_DENSE_LEVELS = 50


def read_table(path: Path) -> Any:
    # In one block: a wide table would otherwise come in millions of chunks.
    return pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(block_size=path.stat().st_size))


def convert_column(column: Any) -> Any:
    """Numbers with NaN for the missing ones, or each level's index in sorted order."""
    if column.type == "string":
        return pyarrow.compute.rank(column, tiebreaker="dense").to_numpy().astype(int) - 1
    return column.to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Dataset:
    numeric_features: Floats
    codes: Indices
    y: Any
    weights: Floats | None

    @staticmethod
    @lru_cache(maxsize=1)
    def read(path: Path) -> "Dataset":
        table = read_table(path)
        values = {
            name: convert_column(column.combine_chunks())
            for name, column in zip(table.column_names, table.columns, strict=True)
        }

        def stack_columns(*prefixes: str) -> Any:
            selected = [column for name, column in values.items() if name.startswith(prefixes)]
            return np.array(selected, float).reshape(-1, len(table)).T.copy()

        numeric_features, codes = stack_columns("x", "time"), stack_columns("c").astype(int)
        return Dataset(numeric_features, codes, values["y"], values.get("weight"))

    def get_weight_params(self, rows: Indices | slice) -> dict[str, Floats]:
        return {} if self.weights is None else {"sample_weight": self.weights[rows]}

    def get_tree_features(self) -> Floats:
        return np.hstack([self.numeric_features, self.codes])

    def encode_features(self, scaled: bool, training: Indices | slice = ALL_ROWS) -> Any:
        """Imputed, scaled and one-hot encoded. Doing that once for every row favours a peer."""
        weights = self.get_weight_params(training)
        means = StandardScaler().fit(self.numeric_features[training], **weights).mean_
        numeric_features = np.where(np.isnan(self.numeric_features), means, self.numeric_features)
        if scaled:
            numeric_features = (
                StandardScaler().fit(numeric_features[training], **weights).transform(numeric_features)
            )
        if self.codes.size == 0:
            return numeric_features
        one_hot = OneHotEncoder(handle_unknown="ignore").fit(self.codes[training]).transform(self.codes)
        matrix = sparse.hstack([numeric_features, one_hot], format="csr")
        return matrix.toarray() if one_hot.shape[1] <= MAX_DENSE_LEVELS else matrix


def read_splits(path: Path, max_split_count: int | None) -> tuple[Splits, int]:
    """The first few of the splits that `foldwise split` wrote, and how many there are in all."""
    frame = pd.read_csv(path)
    by_time = [frame[name] for name in frame.filter(regex="^split_")]
    if by_time:
        splits = [
            (np.flatnonzero(roles == "train"), np.flatnonzero(roles == "validate")) for roles in by_time
        ]
        return splits[:max_split_count], len(splits)
    named = [(folds, fold) for folds in frame.filter(regex="^fold").to_numpy().T for fold in np.unique(folds)]
    return [
        (np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for folds, k in named[:max_split_count]
    ], len(named)

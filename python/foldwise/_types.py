"""Names for the values that pass between Python and the engine."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from foldwise._engine import Dataset, SplitPlan

Array = NDArray[Any]
Floats = NDArray[np.float64]
Codes = NDArray[np.int32]
Rows = NDArray[np.uint32]

# A parameter's value as the engine holds it: a number or a string.
Value = float | str
Params = dict[str, Value]


class Request(NamedTuple):
    """The engine's request to a prediction source: the candidates and splits to evaluate."""

    data: "Dataset"
    plan: "SplitPlan"
    candidates: list[Params]
    splits: list[int]
    # How many training rows to predict in each split.
    max_training_rows: int
    seed: int
    is_scaled: bool


class Block(NamedTuple):
    """Some candidates' predictions for some rows of one split."""

    # None under leave-one-out, for rows that were each predicted by the split that holds them out.
    split: int | None
    is_training: bool
    candidates: list[int]
    rows: Rows
    # For each candidate, one value a row; or with more than two classes, one for each row and class.
    values: Floats
    # Of an external estimator: the output of each response method that was called.
    responses: dict[str, Array] | None = None


class Failure(NamedTuple):
    candidate: int
    cause: str


Item = Block | Failure


class FeatureArrays(NamedTuple):
    """The large part of a dataset, which every model of a run shares."""

    numeric_features: Floats
    codes: Codes
    # For each text or sparse matrix, a column of its rows' hashes.
    sparse_keys: tuple[Floats, ...] = ()

    @classmethod
    def from_dataset(cls, data: "Dataset") -> "FeatureArrays":
        return cls(data.numeric_features, data.codes, data.sparse_keys)

    @property
    def address(self) -> tuple[Any, ...]:
        """It identifies the arrays for as long as they are alive."""
        arrays: list[Array] = [self.numeric_features, self.codes, *self.sparse_keys]
        return tuple((array.ctypes.data if array.size else 0, array.shape) for array in arrays)

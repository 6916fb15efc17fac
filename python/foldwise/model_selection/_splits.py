"""A call's inputs and splits: scikit-learn's, without its repeated validation of the usual inputs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedKFold, check_cv
from sklearn.utils import indexable
from sklearn.utils.validation import _num_samples

from foldwise._types import Array

Split = tuple[Array, Array]


class LeaveOneOutSplits(Sequence[Split]):
    """Leave-one-out's splits, which as a list would take rows × rows of memory."""

    def __init__(self, row_count: int) -> None:
        self._row_count = row_count

    def __len__(self) -> int:
        return self._row_count

    def __getitem__(self, index: Any) -> Any:
        held_out = range(self._row_count)[index]
        return np.delete(np.arange(self._row_count), held_out), np.array([held_out])


def to_array(values: Any) -> Array:
    """As numpy.asarray, which is slow to probe a pandas object."""
    return np.asarray(values.to_numpy() if hasattr(type(values), "iloc") else values)


def make_indexable(X: Any, *columns: Any) -> list[Any]:
    """As scikit-learn's `indexable`, which is slow to accept the usual inputs."""
    given = [values for values in (X, *columns) if values is not None]
    are_plain = all(type(values) is np.ndarray or hasattr(type(values), "iloc") for values in given)
    if are_plain and all(values.ndim for values in given) and len(set(map(len, given))) == 1:
        return [X, *columns]
    return list(indexable(X, *columns))


def _is_integer_vector(y: Any) -> bool:
    return isinstance(getattr(y, "dtype", None), np.dtype) and y.dtype.kind in "iub" and y.ndim == 1


def make_splitter(cv: Any, y: Any, estimator: Any) -> Any:
    if hasattr(cv, "split") and not isinstance(cv, str):
        return cv
    classifies = is_classifier(estimator)
    if isinstance(cv, int | None) and _is_integer_vector(y):
        return (StratifiedKFold if classifies else KFold)(5 if cv is None else cv)
    return check_cv(cv, y, classifier=classifies)


def draw_splits(splitter: Any, X: Any, y: Any, groups: Any) -> Sequence[Split]:
    if type(splitter) in (LeaveOneOut, KFold, StratifiedKFold) and groups is None and X is not None:
        row_count = X.shape[0] if getattr(X, "shape", None) else _num_samples(X)
        if type(splitter) is LeaveOneOut and row_count > 1:
            return LeaveOneOutSplits(row_count)
        # These splitters read only the length of X. Their `split` takes longer than the engine's fits.
        rows = np.arange(row_count)
        if type(splitter) is KFold and splitter.n_splits <= row_count:
            return [(rows[~mask], rows[mask]) for mask in splitter._iter_test_masks(rows)]
        if type(splitter) is StratifiedKFold and splitter.n_splits <= row_count and _is_integer_vector(y):
            folds = splitter._make_test_folds(rows, to_array(y))
            return [(rows[folds != fold], rows[folds == fold]) for fold in range(splitter.n_splits)]
    return [
        (np.asarray(training), np.asarray(held_out))
        for training, held_out in splitter.split(X, y, groups=groups)
    ]


def _make_split(training: Array, held_out: Array) -> Split:
    return training, held_out


def defer_split(splits: Sequence[Split], index: int) -> Callable[[], Split]:
    """A function that gives the split. Its pickle holds no other split."""
    if isinstance(splits, LeaveOneOutSplits):
        return partial(splits.__getitem__, index)
    return partial(_make_split, *splits[index])

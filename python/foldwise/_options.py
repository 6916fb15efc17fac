"""The keyword arguments of each study, for type checkers and editors.

The groups follow src/api/settings.cpp. tests/python/package/test_keywords.py checks that the two agree.
"""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import Any, Literal, TypedDict, TypeVar, get_args

from numpy.typing import ArrayLike

Function = TypeVar("Function", bound=Callable[..., Any])

FilePath = str | os.PathLike[str]
Column = str | int
Columns = Column | Iterable[Column]
ColumnOrValues = Column | ArrayLike
TimePoint = str | float | date
TimeSpan = str | float


class RunOptions(TypedDict, total=False):
    """Taken by every study, and by the `predict` methods."""

    encoding: str | None
    sheet: str | int | None
    separator: str | None
    decimal: Literal[".", ",", "point", "comma"] | None
    header: bool | None
    no_header: bool | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    missing: str | float | Iterable[str | float] | None
    seed: int | None
    threads: int | None
    checks: bool | None
    no_checks: bool | None


class _RowOptions(RunOptions, total=False):
    weight: ColumnOrValues | None
    group: ColumnOrValues | None
    time: ColumnOrValues | None
    quiet: bool | None


class _TargetOptions(TypedDict, total=False):
    target: ColumnOrValues | None
    task: Literal["regression", "classification"] | None


class _LabelOptions(TypedDict, total=False):
    positive: object


class _ColumnOptions(_RowOptions, _LabelOptions, total=False):
    features: Columns | None
    drop: Columns | None
    keep: Columns | None
    categorical: Columns | None
    # Column names, or a Series of values.
    id: Columns | None
    text: Columns | None
    lags: Literal["auto", "none"] | None
    drop_incomplete: bool | None
    train_from: TimePoint | None


class _PlanOptions(TypedDict, total=False):
    folds: int | Literal["loo"] | None
    repeats: int | None
    holdout: float | None
    in_order: bool | None
    shuffle: bool | None
    fold_column: ColumnOrValues | None
    horizon: TimeSpan | None
    gap: TimeSpan | None
    window: TimeSpan | None
    # A scikit-learn splitter, pairs of training and held-out rows, or a number of folds.
    cv: Any


class _TestSetOptions(TypedDict, total=False):
    # A fraction, a table, or a pair (X, y).
    test: Any
    test_from: TimePoint | None
    test_file: FilePath | None


class _ScoringOptions(TypedDict, total=False):
    # Metric names or scikit-learn scorers: one, a list or a dict.
    metric: Any
    cost: str | Mapping[str, float] | None
    # A probability, or a goal: "recall=0.8", "precision=0.9" or "f1".
    threshold: float | str | None


class _FitOptions(TypedDict, total=False):
    scale: Literal["standard", "none"] | None
    # A Dask client.
    client: Any
    n_jobs: int | None


class _ModelOptions(_FitOptions, total=False):
    # Specs, estimators, or pairs of either with a grid.
    model: Any
    models: Any
    target_transform: Literal["log", "none"] | None
    resume: FilePath | None
    out_of_fold: FilePath | None
    save: FilePath | None


class _SearchOptions(TypedDict, total=False):
    search: Literal["grid", "grow", "race", "random"] | None
    patience: int | None
    candidates: int | None
    pick: Literal["best", "one-se"] | None
    nested: bool | None


class _PresetOptions(TypedDict, total=False):
    preset: Literal["fast", "balanced", "best"] | None


class _SegmentOptions(TypedDict, total=False):
    # Column names, or a Series of values.
    by: Columns | None


class _ReportOptions(TypedDict, total=False):
    json: FilePath | None
    report: FilePath | None


class _CrossValidationOptions(
    _ColumnOptions, _PlanOptions, _TestSetOptions, _ScoringOptions, _ReportOptions, total=False
):
    pass


class SelectionOptions(
    _PresetOptions, _ModelOptions, _SearchOptions, _SegmentOptions, _CrossValidationOptions, total=False
):
    """Those of `compare`, less the target and the task."""

    ensemble: bool | None
    no_ensemble: bool | None


class RefitOptions(_FitOptions, _ColumnOptions, _PlanOptions, _ScoringOptions, total=False):
    """Those that apply to one fixed candidate."""


class CompareOptions(_TargetOptions, SelectionOptions, total=False):
    pass


class TuneOptions(
    _TargetOptions, _ModelOptions, _SearchOptions, _SegmentOptions, _CrossValidationOptions, total=False
):
    pass


class CurveOptions(_TargetOptions, _ModelOptions, _CrossValidationOptions, total=False):
    goal: float | None
    sizes: str | Iterable[float] | None


class CheckOptions(_TargetOptions, _PresetOptions, _CrossValidationOptions, total=False):
    pass


class SplitOptions(
    _TargetOptions, _PresetOptions, _ColumnOptions, _PlanOptions, _TestSetOptions, total=False
):
    pass


class ScoreOptions(
    _TargetOptions, _LabelOptions, _ScoringOptions, _SegmentOptions, _RowOptions, _ReportOptions, total=False
):
    predictions: Columns | Mapping[str, ArrayLike] | None


class TestOptions(_RowOptions, _SegmentOptions, _ReportOptions, total=False):
    pass


def expand_signature(function: Function) -> Function:
    """Lists each key of `**options: Unpack[...]` as a keyword-only parameter in the run-time signature.

    `help`, notebooks and scikit-learn's `get_params` read that signature, and do not follow `Unpack`.
    """
    signature = inspect.signature(function)
    *parameters, options = signature.parameters.values()
    (declaration,) = get_args(options.annotation)
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
        for name in declaration.__annotations__
    ]
    function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return function

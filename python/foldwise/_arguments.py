"""A study's arguments, turned into the engine's table and options."""

import os
import pickle
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise import _engine, _settings, _tables
from foldwise._distributions import DRAWN_AXIS_MARKER, Draws, is_long_range, sample_distributions
from foldwise._engine import InputError
from foldwise._indexes import align_values, get_index, is_pandas
from foldwise._runtime.session import Session
from foldwise._sklearn.context import StudyContext
from foldwise._sklearn.source import SourceTable
from foldwise._sparse import is_sparse
from foldwise._tables import InputMetadata

if TYPE_CHECKING:
    from foldwise._sklearn.learner import ExternalLearner

# These name one column, or else give its values.
ROLES = {"target": "y", "weight": "weight", "group": "group", "time": "time", "fold_column": "fold"}
# These name columns whose role can change how they are parsed.
DECLARED_COLUMN_LISTS = ("categorical", "predictions", "id", "text", "by")
COLUMN_LISTS = ("features", "drop", "keep", *DECLARED_COLUMN_LISTS)
ALL_COLUMNS = object()
MAX_DECLARED_LABELS = 20
READ_OPTIONS = (
    "encoding",
    "sheet",
    "separator",
    "decimal",
    "header",
    "no_header",
    "date_order",
    "missing",
    "threads",
)


@dataclass(frozen=True)
class StudyInputs:
    table: _engine.Table
    metadata: InputMetadata
    external_learners: dict[str, "ExternalLearner"]
    seconds_read: float
    context: StudyContext


def prepare_inputs(
    session: Session,
    data: Any,
    options: dict[str, Any],
    training_metadata: InputMetadata | None = None,
    has_exact_labels: bool = False,
    used_names: Set[str] | None = None,
) -> StudyInputs:
    """Reads the table, and sets every option on `session.run`.

    With `has_exact_labels`, labels of the target that differ only in case or spacing are different classes.
    If `used_names` is given, the call reads only those columns, in lower case, and any that `options` name.
    """
    run = session.run
    arguments_as_given = dict(options)
    start = time.perf_counter()
    for keyword in READ_OPTIONS:
        if keyword in options:
            _settings.apply_setting(run, keyword, options.pop(keyword))
    _declare_roles(run, options)
    if used_names is not None:
        used_names = _add_named_columns(used_names, data, options)
    table, metadata = read_data(session, data, training_metadata, used_names)
    seconds_read = time.perf_counter() - start

    source = SourceTable(data, table)
    metadata = _resolve_columns(table, metadata, data, run, options)
    _set_test_table(run, table, metadata, options)
    context = StudyContext(session, source, metadata, arguments_as_given, options)
    scorers = context.metrics.scorers
    checkpoint_path = options.pop("resume", None)
    external_learners = _add_models(session, context, options)
    for keyword, value in options.items():
        _settings.apply_setting(run, keyword, value)
    if has_exact_labels:
        run.set("categorical", options["target"])
    context.register_learners(list(external_learners.values()))
    if checkpoint_path is not None:
        arguments = [f"{keyword}={value}" for keyword, value in sorted(options.items())]
        arguments += [
            _format_fingerprint(name, learner.get_settings()) for name, learner in external_learners.items()
        ]
        run.resume(
            os.fsdecode(checkpoint_path),
            arguments + [_format_fingerprint(*scorer) for scorer in scorers.items()],
        )
    return StudyInputs(table, metadata, external_learners, seconds_read, context)


def read_data(
    session: Session, data: Any, training_metadata: InputMetadata | None, used_names: Set[str] | None
) -> tuple[_engine.Table, InputMetadata]:
    if _tables.is_path(data):
        return session.run_interruptibly(lambda: _tables.read_table(data, session.run))
    return _tables.read_table(data, session.run, training_metadata=training_metadata, used_names=used_names)


def _add_named_columns(used_names: Set[str], data: Any, options: dict[str, Any]) -> Set[str] | None:
    """None if an option may refer to a column by anything but its exact name, such as its position."""
    if not is_pandas(data, "DataFrame") or options.keys() & {
        "time",
        "train_from",
        "test_from",
        "test",
        "test_file",
        "cv",
    }:
        return None
    labels: list[Any] = []
    for keyword in options.keys() & {*ROLES, *COLUMN_LISTS}:
        value = options[keyword]
        if is_label(value):
            labels.append(value)
        elif keyword in ROLES or isinstance(value, Mapping):
            # Values may be a copy of the column that has their name.
            used_names = used_names | {str(getattr(value, "name", "")).lower()}
        elif isinstance(value, list | tuple):
            labels += value
        else:
            return None
    names = set(map(str, labels))
    return (
        used_names | {name.lower() for name in names}
        if names <= set(map(str, data.columns.tolist()))
        else None
    )


def is_label(value: Any) -> bool:
    return isinstance(value, str | int | np.integer)


def has_row_values(value: Any) -> bool:
    """Whether `id` or `by` is a Series, and so holds values and not column names."""
    return type(value).__name__ == "Series"


def _declare_roles(run: _engine.Run, options: dict[str, Any]) -> None:
    """Tells the engine what each named column is for, before it parses the column."""
    settings = [("task", options["task"])] if isinstance(options.get("task"), str) else []
    for keyword in ROLES.keys() & options.keys():
        value = options[keyword]
        settings.append((keyword, value if is_label(value) else getattr(value, "name", None)))
    for keyword in (*DECLARED_COLUMN_LISTS, "models", "model"):
        if isinstance(options.get(keyword), Iterator):
            options[keyword] = list(options[keyword])
    for keyword in DECLARED_COLUMN_LISTS:
        labels = options.get(keyword)
        if keyword in ("id", "by") and has_row_values(labels):
            labels = options[keyword].name
        elif keyword in ("id", "by") and getattr(labels, "size", 0) > MAX_DECLARED_LABELS:
            # These are each row's values, which _add_row_keys declares once they have a name.
            continue
        is_list = isinstance(labels, Iterable) and not is_label(labels)
        settings += [(keyword, label) for label in (options[keyword] if is_list else [labels])]
    for keyword in ("models", "model"):
        specs = [spec for _, spec, _ in _iterate_models(options.get(keyword, ())) if isinstance(spec, str)]
        settings += [("model", spec.partition(":")[0]) for spec in specs]
    flags = [(keyword.replace("_", "-"), str(label)) for keyword, label in settings if is_label(label)]
    _engine.declare_roles(run, [(flag, value) for flag, value in flags if value])


def _get_column_name(table: _engine.Table, keyword: str, label: Any) -> str:
    """An integer `label` is never read as a position, which could be 0-based or 1-based."""
    if not isinstance(label, str) and str(label) not in table.names:
        raise InputError(
            f"{keyword}={label!r} is not a column's name. Give a name, such as {table.names[0]!r}."
        )
    return str(label)


def _make_unused_name(table: _engine.Table, name: str) -> str:
    used_names = {other.lower() for other in table.names}
    while name.lower() in used_names:
        name += "_"
    return name


def _is_copy(table: _engine.Table, name: str, values: Any, run: _engine.Run) -> bool:
    other = _engine.Table(name)
    _tables.add_column(other, name, values, run)
    (column, levels), (other_column, other_levels) = table.get_column(name), other.get_column(name)
    return levels == other_levels and np.array_equal(column, other_column, equal_nan=True)


def _choose_column_name(
    table: _engine.Table, metadata: InputMetadata, values: Any, default_name: str, run: _engine.Run
) -> str:
    """The name of the column of `table` that `values` are a copy of, or else an unused name."""
    name = getattr(values, "name", None)
    if name is not None and str(name) in metadata.names and _is_copy(table, str(name), values, run):
        # As a feature, the identical column would leak a target.
        return str(name)
    return _make_unused_name(table, name if name and isinstance(name, str) else default_name)


def _is_row_array(values: Any, table: _engine.Table) -> bool:
    """Whether `id` or `by` is an array with a value for each row, and not one of column names."""
    is_array = isinstance(values, np.ndarray) or is_pandas(values, "Index", "Categorical")
    if not is_array or values.shape != (table.row_count,):
        return False
    names = set(table.names)
    return not all(str(value) in names for value in values)


def _add_row_keys(
    table: _engine.Table, metadata: InputMetadata, index: Any, run: _engine.Run, options: dict[str, Any]
) -> None:
    """Where `id` or `by` has a value for each row, adds those as a column that is no feature."""
    for keyword, default_name in (("id", "id"), ("by", "segment")):
        values = options.get(keyword)
        if not has_row_values(values) and not _is_row_array(values, table):
            continue
        values = align_values(values, index, keyword)
        name = _choose_column_name(table, metadata, values, default_name, run)
        options[keyword] = [name]
        if name not in table.names:
            _declare_roles(run, options)
            _tables.add_column(table, name, values, run)
            if keyword == "by":
                run.set("drop", name)


def _resolve_columns(
    table: _engine.Table, metadata: InputMetadata, data: Any, run: _engine.Run, options: dict[str, Any]
) -> InputMetadata:
    """Replaces column-valued `options` with column names, adding arrays to `table` as new columns."""
    index = get_index(data)
    target = options.get("target")
    if target is not None and not is_label(target):
        metadata = replace(metadata, has_text_target=_tables.contains_text(target))
        _tables.add_target_index(table, target, data, run)
    elif target in metadata.labels.values():
        metadata = replace(metadata, has_text_target=_tables.contains_text(data[target]))
    elif target in metadata.names and not _tables.is_path(data):
        metadata = replace(metadata, has_text_target=table.is_string_column(target))

    if options.get("predictions") is ALL_COLUMNS:
        roles = [options.get(keyword) for keyword in ROLES]
        used_names = [role if is_label(role) else getattr(role, "name", None) for role in roles]
        options["predictions"] = [name for name in metadata.names if name not in used_names]
    elif isinstance(options.get("predictions"), Mapping):
        predictions, options["predictions"] = options["predictions"], []
        for label, values in predictions.items():
            name = _make_unused_name(table, str(label))
            _tables.add_column(table, name, align_values(values, index, name), run)
            options["predictions"].append(name)
    _add_row_keys(table, metadata, index, run, options)
    for keyword in COLUMN_LISTS:
        if keyword in options:
            labels = [options[keyword]] if is_label(options[keyword]) else options[keyword]
            options[keyword] = [_get_column_name(table, keyword, label) for label in labels]
    _join_time_components(table, options)
    added_roles = set()
    for keyword, name in ROLES.items():
        if keyword not in options:
            continue
        value = options[keyword]
        if is_label(value):
            options[keyword] = _get_column_name(table, keyword, value)
            continue
        if is_sparse(value) and value.shape[1:] not in ((), (1,)):
            raise InputError(f'"{name}" must have one value for each row, but its shape is {value.shape}.')
        value = align_values(value, index, name)
        options[keyword] = _choose_column_name(table, metadata, value, name, run)
        if options[keyword] not in table.names:
            _declare_roles(run, options)
            _tables.add_column(table, options[keyword], value, run)
            added_roles.add(keyword)
    names = [name for name in metadata.names if name != options.get("target")]
    if "time" in options and "lags" not in options and names:
        _exclude_separate_keys(run, options, added_roles & {"time", "group"})
    return replace(metadata, names=names)


def _exclude_separate_keys(run: _engine.Run, options: dict[str, Any], keywords: Set[str]) -> None:
    """New rows lack a time or series that was passed beside the table, so the model must not read it."""
    for keyword in sorted(keywords):
        if options[keyword] not in options.get("features", ()):
            run.set("drop", options[keyword])
        run.set("lags", "none")


def _join_time_components(table: _engine.Table, options: dict[str, Any]) -> None:
    """A list of column names, such as year, month and day, is the engine's comma-separated name."""
    value = options.get("time")
    if (
        isinstance(value, list | tuple)
        and value
        and isinstance(value[0], str)
        and set(value) <= set(table.names)
    ):
        options["time"] = ",".join(value)


def _set_test_table(
    run: _engine.Run, training: _engine.Table, metadata: InputMetadata, options: dict[str, Any]
) -> None:
    for keyword in ("test", "test_file"):
        value = options.get(keyword)
        if value is None or isinstance(value, float | int):
            continue
        del options[keyword]
        if _tables.is_path(value):
            options["test_file"] = value
            continue
        features, target = value if isinstance(value, tuple) else (value, None)
        _engine.copy_parse_format(run, training)
        table, _ = _tables.read_table(features, run, "the test table", metadata)
        if target is not None:
            _tables.add_target(table, options["target"], target, features, run)
        run.set_test_table(table)


def _format_fingerprint(name: str, settings: Any) -> str:
    """`name` and a hash of `settings`, which identify an estimator or scorer in a checkpoint."""
    import joblib

    try:
        return f"{name} ({joblib.hash(settings)})"
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"resume must recognise {name} in a later run, but it does not pickle. Replace any"
            " lambda or local class in it with a named one."
        ) from error


def _iterate_models(models: Any) -> Iterator[tuple[str | None, Any, Mapping[str, Any]]]:
    """Each model's name if it was given one, its estimator or spec, and its grid."""
    if (
        isinstance(models, str)
        or hasattr(models, "fit")
        or not isinstance(models, Iterable)
        or _get_grids(models)
    ):
        models = [models]
    for name, model in models.items() if isinstance(models, Mapping) else ((None, item) for item in models):
        grids = _get_grids(model)
        yield from [(name, model[0], grid) for grid in grids] or [(name, model, {})]


def _get_grids(model: Any) -> list[Mapping[str, Any]]:
    """Empty unless `model` is a pair (model, grid) or (model, list of grids)."""
    if not isinstance(model, tuple) or len(model) != 2:
        return []
    grids = list(model[1]) if isinstance(model[1], list | tuple) else [model[1]]
    return grids if all(isinstance(grid, Mapping) for grid in grids) else []


def _format_values(values: Any) -> str:
    if isinstance(values, Draws):
        values = [*values.values, DRAWN_AXIS_MARKER]
    elif values is None or np.isscalar(values):
        values = [values]
    # A tuple among the values is a list of sizes, as in hidden_layer_sizes.
    return ",".join(
        "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value) for value in values
    )


def _format_spec(name: str, grid: Mapping[str, Any], options: Mapping[str, Any]) -> str:
    # The engine samples a long range of consecutive integers without listing it.
    grid = {
        key: f"{values[0]}..{values[-1]}" if is_long_range(values) and values.step == 1 else values
        for key, values in grid.items()
    }
    grid = sample_distributions(name, grid, options)
    return name + "".join(f":{key}={_format_values(values)}" for key, values in grid.items())


def _add_models(
    session: Session, context: StudyContext, options: dict[str, Any]
) -> dict[str, "ExternalLearner"]:
    external_learners: dict[str, ExternalLearner] = {}
    name_counts: Counter[str] = Counter()
    entries = [
        entry for keyword in ("models", "model") for entry in _iterate_models(options.pop(keyword, ()))
    ]
    context.has_ensemble |= any(isinstance(spec, str) and spec == "ensemble" for _, spec, _ in entries)
    for name, estimator, grid in entries:
        if isinstance(estimator, str):
            session.run.set("model", _format_spec(estimator, grid, options))
            context.has_built_in_model = True
            continue
        if isinstance(estimator, type) or not (
            hasattr(estimator, "fit") and hasattr(estimator, "get_params")
        ):
            raise InputError(
                f'{estimator!r} is not a model. Give a name such as "ridge", an estimator such as SVC(),'
                ' or a pair such as (SVC(), {"C": [1, 10]}).'
            )
        if name in _engine.get_model_names():
            raise InputError(f"{name!r} is the name of a built-in model. Give this estimator another.")
        from foldwise._sklearn import learner, traits

        name = str(name or type(traits.get_final_step(estimator)).__name__)
        name_counts[name] += 1
        name += f" {name_counts[name]}" if name_counts[name] > 1 else ""
        external_learners[name] = learner.ExternalLearner(
            name, estimator, sample_distributions(name, grid, options), context
        )
        session.run.add_external_learner(external_learners[name])
    return external_learners

"""The studies: a table and options in, a result out.

`data` is a path, a pandas, Polars or PyArrow table, a dict of columns, or an array. The target is `y`, or the
column that `target` names. Options are the command line's flags, with underscores: `fold_column="fold"`.
"""

import os
from collections.abc import Callable, Mapping, Sized
from contextlib import closing
from typing import Any, Unpack

from foldwise import _engine, _options, _settings, _tables
from foldwise._arguments import ALL_COLUMNS, prepare_inputs
from foldwise._calls import format_call
from foldwise._engine import InputError
from foldwise._options import expand_signature
from foldwise._runtime.remote import open_session
from foldwise._settings import translate_error_flags
from foldwise.model import Model, load
from foldwise.result import Result

OUTPUTS: dict[str, Callable[[Result], bytes]] = {
    "json": lambda result: result.to_json().encode(),
    "report": lambda result: result.to_html().encode(),
    "out_of_fold": Result._encode_out_of_fold,
    "save": Result._encode_model,
}
OPTION_TYPES: dict[str, type] = {
    "compare": _options.CompareOptions,
    "tune": _options.TuneOptions,
    "curve": _options.CurveOptions,
    "check": _options.CheckOptions,
    "score": _options.ScoreOptions,
    "test": _options.TestOptions,
    "split": _options.SplitOptions,
}
# For each study, the keywords that are not among the engine's settings.
KEYWORDS = {
    command: sorted(options.__annotations__.keys() - {*_settings.SETTINGS, "checks", "quiet"})
    for command, options in OPTION_TYPES.items()
}


def _validate_options(command: str, y: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    _settings.validate_keywords(command, arguments, [*KEYWORDS[command], "quiet"])
    options = {keyword: value for keyword, value in arguments.items() if value is not None}
    if y is not None and "target" in options:
        raise InputError("y and target each give the target. Choose one.")
    if (
        isinstance(options.get("models"), Sized)
        and not hasattr(options["models"], "fit")
        and not options["models"]
    ):
        raise InputError("models is empty. Name at least one, or leave it out to compare them all.")
    return options if y is None else options | {"target": y}


def _get_paths(data: Any, options: dict[str, Any], model: Any = None) -> dict[str, str]:
    test_source = options.get("test_file", options.get("test"))
    sources = {"data": data, "model": model, "test": test_source, "resume": options.get("resume")}
    return {name: os.fsdecode(source) for name, source in sources.items() if _tables.is_path(source)}


def _run_study(
    command: str,
    data: Any,
    y: Any,
    arguments: Mapping[str, Any],
    model: Any = None,
    has_exact_labels: bool = False,
) -> Result:
    """`model` is the Model that `test` scores, or its path."""
    options = _validate_options(command, None if command == "test" else y, arguments)
    outputs = {keyword: os.fsdecode(options.pop(keyword)) for keyword in OUTPUTS if keyword in options}
    paths = _get_paths(data, options, model) | outputs
    session = open_session(
        options.pop("client", None), options.pop("n_jobs", None), options.pop("quiet", False)
    )
    with translate_error_flags(*paths.values()), closing(session):
        _engine.validate_outputs(paths)
        files = {keyword: _engine.OutputFile(path, []) for keyword, path in outputs.items()}
        if command == "compare" and not options.keys() & {"model", "models"}:
            session.run.enable_importance()
        if command == "score" and y is not None:
            options.setdefault("predictions", ALL_COLUMNS)
        if command != "test":
            used_names = frozenset[str]() if command == "score" else None
            inputs = prepare_inputs(session, data, options, None, has_exact_labels, used_names)
            engine_result = session.run_interruptibly(
                lambda: getattr(_engine, command)(session.run, inputs.table)
            )
        else:
            fitted = model if isinstance(model, Model) else load(model)
            inputs, engine_model = fitted._prepare_test_inputs(session, data, y, options)
            engine_result = session.run_interruptibly(
                lambda: _engine.test(session.run, inputs.table, engine_model)
            )
        inputs.context.is_finished = True
        engine_result.set_seconds_read(inputs.seconds_read)
        result = Result(engine_result, session, inputs, format_call(command, data, y, arguments))
        for keyword, file in files.items():
            file.write(OUTPUTS[keyword](result))
    return result


@expand_signature
def compare(data: Any, y: Any = None, **options: Unpack[_options.CompareOptions]) -> Result:
    """Which model is best, and how well will it do on new rows?

    `models` lists specs such as "knn:n_neighbors=1..50", scikit-learn-compatible estimators, and pairs of
    either with a grid. Without it, every built-in model that suits the table runs.
    """
    return _run_study("compare", data, y, options)


@expand_signature
def tune(data: Any, y: Any = None, **options: Unpack[_options.TuneOptions]) -> Result:
    """The validation curve of `model`: training and validation scores, and the selected candidate."""
    return _run_study("tune", data, y, options)


@expand_signature
def curve(data: Any, y: Any = None, **options: Unpack[_options.CurveOptions]) -> Result:
    """The learning curve of `model`: does it have high variance or high bias?"""
    return _run_study("curve", data, y, options)


@expand_signature
def check(data: Any, y: Any = None, **options: Unpack[_options.CheckOptions]) -> Result:
    """Can cross-validation be trusted on this table? The answer is in the result's `findings`."""
    return _run_study("check", data, y, options)


@expand_signature
def score(data: Any, y: Any = None, **options: Unpack[_options.ScoreOptions]) -> Result:
    """Scores predictions that were made elsewhere.

    `predictions` names their columns, or maps names to arrays. With `y`, the default is every column.
    """
    return _run_study("score", data, y, options)


@expand_signature
def test(
    model: Model | str | os.PathLike[str], data: Any, y: Any = None, **options: Unpack[_options.TestOptions]
) -> Result:
    """Scores a fitted or saved model on new rows, and checks them for drift."""
    return _run_study("test", data, y, options, model)


# pytest would otherwise collect it from any test module that imports it.
test.__test__ = False  # type: ignore[attr-defined]


@expand_signature
def split(data: Any, y: Any = None, **options: Unpack[_options.SplitOptions]) -> Any:
    """A pandas frame of each row's fold, as `compare` would assign them, for use in any other tool."""
    settings = _validate_options("split", y, options)
    session = open_session(quiet=settings.pop("quiet", False))
    with translate_error_flags(*_get_paths(data, settings).values()), closing(session):
        reads_features = settings.get("checks") is not False or settings.get("drop_incomplete")
        table = prepare_inputs(
            session, data, settings, used_names=None if reads_features else frozenset()
        ).table
        _tables.warn_about_parsing(table, stacklevel=2)
        return _tables.to_frame(session.run_interruptibly(lambda: _engine.split(session.run, table)))

"""Converts keyword arguments to engine settings. The engine's settings table defines and validates them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from foldwise import _engine
from foldwise._engine import InputError


class Setting(NamedTuple):
    flag: str
    is_switch: bool
    is_repeatable: bool
    commands: list[str]


SETTINGS = {entry[0].replace("-", "_"): Setting(*entry) for entry in _engine.list_settings()}
# The keyword for each of scikit-learn's names that is too different for a spelling suggestion.
SKLEARN_KEYWORDS = {
    "scoring": "metric",
    "sample_weight": "weight",
    "random_state": "seed",
    "groups": "group",
    "n_splits": "folds",
    "n_repeats": "repeats",
    "test_size": "test",
    "pos_label": "positive",
    "estimator": "model",
    "estimators": "models",
}


def validate_keywords(command: str, names: Iterable[str], others: Iterable[str]) -> None:
    """Raises TypeError if any of `names` is neither a setting of `command` nor in `others`."""
    known = [keyword for keyword, setting in SETTINGS.items() if command in setting.commands]
    known += [keyword.removeprefix("no_") for keyword in known if keyword.startswith("no_")]
    reject_unknown_keywords(command, names, [*known, *others])


def reject_unknown_keywords(function_name: str, names: Iterable[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise TypeError(f"{function_name}() has no option {name!r}.{_format_hint(name, known)}")


def _format_hint(name: str, known: list[str]) -> str:
    if name in ("param_grid", "param_distributions") and "models" in known:
        return ' Pair the grid with its model, as in model=(SVC(), {"C": [1, 10]}).'
    keyword = SKLEARN_KEYWORDS.get(name)
    return f' Did you mean "{keyword}"?' if keyword in known else _engine.format_suggestion(name, known)


def apply_setting(run: _engine.Run, keyword: str, value: Any) -> None:
    setting = SETTINGS.get(keyword)
    if setting is None or setting.is_switch:
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{keyword} must be True or False, not {value!r}.")
        switch = setting if value else SETTINGS.get(f"no_{keyword}")
        if switch is not None:
            run.set(switch.flag, "")
        return
    if isinstance(value, Mapping):
        texts = [f"{name}={_format_value(item)}" for name, item in value.items()]
    elif isinstance(value, Iterable) and not isinstance(value, str):
        texts = [_format_value(item) for item in value]
    else:
        texts = [_format_value(value)]
    if not texts and keyword == "features":
        raise InputError("features is empty. Name at least one column, or leave it out to use them all.")
    for text in texts if setting.is_repeatable else [",".join(texts)]:
        run.set(setting.flag, text)


def _format_value(value: Any) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    return str(value).removesuffix(" 00:00:00")


@contextmanager
def translate_error_flags(*paths: str) -> Iterator[None]:
    """Rewrites the flags in an InputError's message as keywords, except in quoted text and in `paths`."""
    try:
        yield
    except InputError as error:
        ambiguous_paths = [path for path in paths if "--" in path and path in str(error)]
        error.args = (_engine.replace_flags(str(error), ambiguous_paths),)
        raise

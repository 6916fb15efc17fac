"""The keywords in the studies' signatures are the engine's settings, and those that only Python has."""

import inspect
from typing import Literal, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
import pytest

import foldwise
from foldwise import _engine, _options

REPORT_KEYWORDS = {"json", "report"}
FITTING_KEYWORDS = {"models", "cv", "client", "n_jobs", "resume", "out_of_fold", "save", *REPORT_KEYWORDS}
PYTHON_KEYWORDS = {
    "compare": FITTING_KEYWORDS,
    "tune": FITTING_KEYWORDS,
    "curve": FITTING_KEYWORDS,
    "check": {"cv", *REPORT_KEYWORDS},
    "score": REPORT_KEYWORDS,
    "test": REPORT_KEYWORDS,
    "split": {"cv"},
}
SETTINGS = {flag.replace("-", "_"): (flag, *rest) for flag, *rest in _engine.list_settings()}


def list_engine_keywords(command):
    return {keyword for keyword, (*_, commands) in SETTINGS.items() if command in commands} | {"checks"}


def get_declared_types(command):
    (declaration,) = get_args(get_type_hints(getattr(foldwise, command))["options"])
    return get_type_hints(declaration)


@pytest.mark.parametrize("command", PYTHON_KEYWORDS)
def test_a_study_declares_exactly_the_keywords_that_it_takes(command):
    expected = list_engine_keywords(command) | PYTHON_KEYWORDS[command] | {"quiet"}
    assert set(get_declared_types(command)) == expected, "update python/foldwise/_options.py"
    parameters = inspect.signature(getattr(foldwise, command)).parameters.values()
    assert {item.name for item in parameters if item.kind == item.KEYWORD_ONLY} == expected


def test_the_options_of_predict_are_the_engines():
    assert set(_options.RunOptions.__annotations__) == list_engine_keywords("predict") - {"interval", "id"}


@pytest.mark.parametrize("command", PYTHON_KEYWORDS)
def test_exactly_the_switches_are_declared_as_booleans(command):
    types = {keyword: hint for keyword, hint in get_declared_types(command).items() if keyword in SETTINGS}
    switches = {keyword for keyword in types if SETTINGS[keyword][1]}
    assert switches == {keyword for keyword, hint in types.items() if hint == bool | None}


def test_the_engine_accepts_every_declared_choice():
    choices = [
        (keyword, choice)
        for keyword, hint in get_declared_types("compare").items()
        for alternative in get_args(hint)
        if get_origin(alternative) is Literal
        for choice in get_args(alternative)
    ]
    assert {("preset", "fast"), ("lags", "none"), ("folds", "loo")} <= set(choices)
    for keyword, choice in choices:
        _engine.Run().set(SETTINGS[keyword][0], choice)


def test_by_and_id_take_a_series_as_a_column_that_is_no_feature():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=90)})
    y = X.x + random.normal(size=90)
    region = pd.Series(random.choice(["east", "west"], 90), name="region")
    code = pd.Series([f"{index % 40:03}" for index in range(90)], name="code")
    table = X.assign(y=y, region=region, code=code)
    expected = foldwise.compare(table, target="y", models="linear", by="region", id="code", drop="region")
    result = foldwise.compare(X, y.rename("y"), models="linear", by=region[::-1], id=code)
    assert result.to_dict()["features"] == ["x"]
    assert len(result.to_dict()["segments"]) == 2
    assert result.to_dict()["segments"] == expected.to_dict()["segments"]
    pd.testing.assert_frame_equal(result.out_of_fold(), expected.out_of_fold())

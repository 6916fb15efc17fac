"""Errors name keywords where the command line's name flags, and outputs get the command line's checks."""

import numpy as np
import pandas as pd
import pytest

import foldwise

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(30, 2)), columns=["x", "y"])
OPTIONS = {"target": "y", "models": "linear", "folds": 3, "checks": False}


def get_error_message(data=TABLE, **options):
    with pytest.raises(foldwise.InputError) as caught:
        foldwise.compare(data, **OPTIONS | options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"folds": 31}, "Use folds=30."),
        ({"folds": 31, "json": "-"}, "Use folds=30."),
        ({"test": 0.2, "test_from": 1, "time": "x"}, "test, test_from= and test_file= each give"),
        ({"shuffle": True, "time": "x"}, "shuffle=True"),
        ({"fold_column": "constant", "folds": None}, 'fold_column="constant" has only one value'),
    ],
)
def test_flags_become_keywords(options, expected):
    message = get_error_message(TABLE.assign(constant=1), **options)
    assert expected in message and "--" not in message


@pytest.mark.parametrize("text", ["--seed", "a --drop b", "--folds 3", "x--test"])
def test_a_column_name_or_value_that_looks_like_a_flag_is_unchanged(text):
    assert f'no column "{text}"' in get_error_message(target=text)
    assert get_error_message(pick=text).startswith(f'pick must be best or one-se, not "{text}"')
    assert repr(text) in get_error_message(nested=text)


@pytest.mark.parametrize("name", ["run--seed.csv", "run --seed 1.csv"])
def test_a_path_that_looks_like_a_flag_is_unchanged(tmp_path, name):
    TABLE.to_csv(tmp_path / name, index=False)
    assert get_error_message(tmp_path / name, target="z").startswith(f"{tmp_path / name} has no column")


@pytest.mark.parametrize("output", ["json", "report", "out_of_fold", "save", "resume"])
def test_no_output_overwrites_an_input_or_another_output(tmp_path, output):
    path = tmp_path / "rows.csv"
    TABLE.to_csv(path, index=False)
    contents = path.read_bytes()
    other_output = "report" if output == "json" else "json"
    for options in ({"data": path}, {"test": path}, {"test_file": path}, {other_output: path}):
        assert "would overwrite" in get_error_message(**options, **{output: path})
    assert path.read_bytes() == contents


def test_only_one_output_goes_to_standard_output():
    assert "only one output" in get_error_message(json="-", report="-")


def test_testing_a_saved_model_does_not_overwrite_it(tmp_path):
    path = tmp_path / "saved.model"
    foldwise.compare(TABLE, **OPTIONS, save=path)
    contents = path.read_bytes()
    with pytest.raises(foldwise.InputError, match="would overwrite"):
        foldwise.test(path, TABLE, json=path)
    assert path.read_bytes() == contents

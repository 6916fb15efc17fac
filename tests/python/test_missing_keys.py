"""A few missing values in a detected time or group column do not leave the folds shuffled."""

import numpy as np
import pandas as pd
from conftest import get_findings

FLAGS = ["--target", "y", "--model", "ridge:alpha=1"]


def make_series(missing_step):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=400), "x": random.normal(size=400)})
    table["y"] = table.x + random.normal(size=400).cumsum()
    table.loc[7::missing_step, "day"] = None
    return table


def test_rows_without_the_detected_time_are_left_out(foldwise_json, write_table, tmp_path):
    table, model = make_series(missing_step=100), tmp_path / "m.model"
    result = foldwise_json("compare", write_table(table), *FLAGS, "--save", model)
    expected = foldwise_json("compare", write_table(table.dropna(), "dated.csv"), *FLAGS, "--time", "day")
    assert (result["plan"]["kind"], result["rows"]) == ("time", 396)
    assert result["winner"]["score"] == expected["winner"]["score"]
    assert 'Left out 4 rows with no "day".' in result["notes"]
    assert foldwise_json("test", model, write_table(table))["test"]["rows"] == 396


def test_a_named_time_must_be_complete(foldwise_cli, write_table):
    process = foldwise_cli("compare", write_table(make_series(missing_step=100)), *FLAGS, "--time", "day")
    assert process.returncode == 2 and "every row needs its time" in process.stderr


def test_a_third_of_the_rows_is_not_left_out(foldwise_json, write_table):
    result = foldwise_json("compare", write_table(make_series(missing_step=3)), *FLAGS)
    assert result["rows"] == 400 and get_findings(result, "time")[0]["serious"]


def test_rows_without_the_detected_group_share_a_fold(foldwise_json, write_table, tmp_path):
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(50), 8)
    table = pd.DataFrame({"patient": [f"p{index}" for index in patients], "x": random.normal(size=400)})
    table["y"] = table.x + 3 * random.normal(size=50)[patients] + random.normal(size=400)
    table.loc[::50, "patient"] = None
    path, model, held_out = write_table(table), tmp_path / "m.model", tmp_path / "held-out.csv"
    result = foldwise_json("compare", path, *FLAGS, "--out-of-fold", held_out, "--save", model)
    assert (result["plan"]["kind"], result["rows"]) == ("group", 400)
    folds = pd.read_csv(held_out).drop_duplicates("row").fold
    assert set(folds.groupby(table.patient.fillna("none")).nunique()) == {1}
    assert foldwise_json("test", model, path)["test"]["rows"] == 400

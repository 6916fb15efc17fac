"""The package and its command read Parquet files, with pyarrow if the build has no Arrow."""

import gzip
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import run_program

import foldwise

OPTIONS = {"target": "price", "model": "linear", "time": "day", "folds": 3}
FLAGS = [text for keyword, value in OPTIONS.items() for text in (f"--{keyword}", str(value))]


def run_package_command(*arguments, **options):
    command = [sys.executable, "-m", "foldwise", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=False, **options)


def get_split_scores(record):
    return record["models"][0]["candidates"][0]["split_scores"]


@pytest.fixture
def sales(tmp_path):
    """A frame, which is also in sales.csv and sales.parquet."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(random.permutation(60), unit="D"),
            "area": random.uniform(500, 3000, 60).round(1),
            "town": random.choice(["Århus", "Rome, NY", 'The "Old" Town'], 60),
        }
    )
    frame["price"] = (3 * frame.area + 500 * (frame.town == "Århus") + random.normal(0, 90, 60)).round(2)
    frame.loc[5, "area"] = np.nan
    frame.to_csv(tmp_path / "sales.csv", index=False)
    frame.astype({"town": "category"}).to_parquet(tmp_path / "sales.parquet", row_group_size=25)
    return frame


def test_a_parquet_file_scores_and_predicts_as_its_csv(sales, tmp_path):
    expected = foldwise.compare(tmp_path / "sales.csv", **OPTIONS)
    result = foldwise.compare(tmp_path / "sales.parquet", **OPTIONS)
    assert get_split_scores(result.to_dict()) == get_split_scores(expected.to_dict())
    assert "as Parquet: 60 rows" in str(result)
    np.testing.assert_array_equal(result.predict(tmp_path / "sales.parquet"), expected.predict(sales))


def test_the_command_reads_parquet_from_a_file_and_from_gzipped_standard_input(sales, tmp_path):
    path = tmp_path / "sales.parquet"
    expected = get_split_scores(foldwise.compare(tmp_path / "sales.csv", **OPTIONS).to_dict())
    for source, contents in ((path, b""), ("-", gzip.compress(path.read_bytes()))):
        process = run_package_command("compare", source, *FLAGS, "--json", "-", input=contents)
        assert process.returncode == 0, process.stderr
        assert get_split_scores(json.loads(process.stdout)) == expected


def test_the_standalone_program_reads_parquet_or_names_the_command_that_does(sales, tmp_path):
    process = run_program("compare", tmp_path / "sales.parquet", *FLAGS)
    assert "as Parquet: 60 rows" in process.stdout or "Python package's foldwise command" in process.stderr


def test_a_truncated_or_empty_file_gets_one_error(sales, tmp_path):
    path = tmp_path / "sales.parquet"
    path.write_bytes(path.read_bytes()[:-20])
    process = run_package_command("compare", path, *FLAGS, text=True)
    assert process.returncode == run_package_command("compare", tmp_path / "absent", *FLAGS).returncode
    assert process.stderr.startswith(f"error: cannot read {path} as Parquet: ")
    assert process.stderr.count("\n") == 1
    sales.head(0).to_parquet(path)
    with pytest.raises(foldwise.InputError, match="has no rows"):
        foldwise.compare(path, **OPTIONS)


def test_without_pyarrow_the_error_says_to_install_it(sales, tmp_path, monkeypatch):
    if run_program("compare", tmp_path / "sales.parquet", *FLAGS).returncode == 0:
        pytest.skip("this build has Arrow, and does not use pyarrow")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(foldwise.InputError, match="pip install pyarrow"):
        foldwise.compare(tmp_path / "sales.parquet", **OPTIONS)

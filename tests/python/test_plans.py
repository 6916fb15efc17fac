"""Split plans satisfy their flags, or report that they cannot."""

import numpy as np
import pandas as pd
import pytest
from reference import make_random_table


@pytest.mark.parametrize("plan", ["--folds 5", "--holdout 0.25", "--horizon 20"])
def test_microseconds_since_1970_split_as_small_numbers_do(plan, foldwise_json, write_table):
    table = make_random_table(row_count=200)
    run = ["--target", "y", "--time", "t", "--drop", "t", "--model", "knn:n_neighbors=1", *plan.split()]
    small, large = (
        foldwise_json("compare", write_table(table.assign(t=start + np.arange(200))), *run)["models"]
        for start in (0, 1_700_000_000_000_000)
    )
    assert large == small


def test_the_winner_is_refitted_on_the_latest_window(foldwise_cli, foldwise_json, write_table, tmp_path):
    x = np.random.default_rng(0).normal(size=200)
    table = pd.DataFrame({"t": range(200), "x": x, "y": np.where(np.arange(200) < 170, -x, 3 * x)})
    run = ["tune", write_table(table), "--target", "y", "--time", "t", "--features", "x", "--window", 30]
    printed = foldwise_cli(*run, "--model", "linear", "--no-checks", "--save", tmp_path / "m").stdout
    assert "refitted on the latest 30 rows" in printed
    later = pd.DataFrame({"t": range(200, 210), "x": x[:10], "y": 3 * x[:10]})
    assert foldwise_json("test", tmp_path / "m", write_table(later))["test"]["score"] == pytest.approx(
        0, abs=1e-9
    )


@pytest.mark.parametrize("flags", ["--time y", "--time t --group y"])
def test_the_target_cannot_be_the_time_or_the_series(flags, foldwise_cli, write_table):
    table = make_random_table().assign(t=range(150), y=np.arange(150) % 15 + 0.5)
    process = foldwise_cli("compare", write_table(table), "--target", "y", *flags.split())
    assert process.returncode == 2 and '"y" cannot be both --target and' in process.stderr


def test_given_folds_that_divide_a_group_are_a_serious_finding(foldwise_json, write_table):
    table = make_random_table(row_count=100).assign(patient=np.arange(100) // 5, part=np.arange(100) // 25)

    def get_group_findings():
        run = ["compare", write_table(table), "--target", "y", "--fold-column", "part", "--group", "patient"]
        return [f for f in foldwise_json(*run, "--model", "linear")["findings"] if f["kind"] == "group"]

    assert get_group_findings() == []
    table.loc[[0, 5], "part"] = 3
    (finding,) = get_group_findings()
    assert finding["serious"] and 'divide 2 of the 20 groups of "patient"' in finding["message"]

"""Files written by other libraries give the result of the plain CSV file, through the program."""

import gzip

import numpy as np
import pandas as pd
import pytest

RUN = ("--target", "price", "--model", "linear", "--time", "day", "--folds", "3", "--no-checks")


@pytest.fixture
def sales():
    random = np.random.default_rng(0)
    rows = 60
    frame = pd.DataFrame(
        {
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(random.permutation(rows), unit="D"),
            "area": random.uniform(500, 3000, rows).round(1),
            "town": random.choice(["Århus", "Rome, NY", 'The "Old" Town'], rows),
        }
    )
    frame["price"] = (
        3 * frame["area"] + 500 * (frame["town"] == "Århus") + random.normal(0, 90, rows)
    ).round(2)
    frame.loc[5, "area"] = np.nan
    return frame


@pytest.fixture
def plain_file(sales, tmp_path):
    sales.to_csv(tmp_path / "plain.csv", index=False)
    return tmp_path / "plain.csv"


@pytest.fixture
def compute_scores(foldwise_json):
    def run_compare(path, *flags):
        result = foldwise_json("compare", path, *RUN, *flags)
        return [model["candidates"][0]["split_scores"] for model in result["models"]]

    return run_compare


@pytest.mark.parametrize(
    ("saved_with", "flags"),
    [
        ({"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y", "lineterminator": "\r\n"}, ()),
        ({"sep": "\t", "date_format": "%m/%d/%y", "encoding": "utf-8-sig", "na_rep": "N/A"}, ()),
        ({"sep": " ", "date_format": "%d %b %Y", "na_rep": "?"}, ()),
        ({"float_format": "${:,.2f}".format}, ()),
        ({"compression": "gzip"}, ()),
        ({"encoding": "utf-16"}, ("--encoding", "UTF-16")),
        ({"encoding": "cp1252"}, ("--encoding", "windows-1252")),
        ({"sep": "^", "na_rep": "-1"}, ("--separator", "^", "--missing", "-1")),
        ({"date_format": "%y/%m/%d"}, ("--date-order", "ymd")),
    ],
)
def test_text_saved_another_way_scores_the_same(
    sales, plain_file, compute_scores, tmp_path, saved_with, flags
):
    sales.to_csv(tmp_path / "other", index=False, **saved_with)
    assert compute_scores(tmp_path / "other", *flags) == compute_scores(plain_file)


def test_a_workbook_scores_the_same(sales, plain_file, compute_scores, tmp_path):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(tmp_path / "sales.xlsx") as workbook:
        sales.head(30).to_excel(workbook, sheet_name="Draft", index=False)
        sales.to_excel(workbook, sheet_name="Final", index=False, startrow=2, startcol=1)
    assert compute_scores(tmp_path / "sales.xlsx", "--sheet", "Final") == compute_scores(plain_file)


def test_standard_input_is_read_even_when_gzipped(plain_file, foldwise_cli, tmp_path):
    packed = tmp_path / "sales.gz"
    packed.write_bytes(gzip.compress(plain_file.read_bytes()))
    with packed.open("rb") as stream:
        process = foldwise_cli("compare", "-", *RUN, stdin=stream)
    assert process.returncode == 0, process.stderr
    assert "Read standard input as comma-separated text with a header: 60 rows" in process.stdout


def test_a_non_numeric_field_stops_only_a_run_that_uses_its_column(sales, foldwise_cli, tmp_path):
    path = tmp_path / "sales.csv"
    sales = sales.astype({"area": object})
    sales.loc[9, "area"] = "ask"
    sales.to_csv(path, index=False)

    process = foldwise_cli("compare", path, *RUN)
    assert process.returncode == 2
    assert 'sales.csv, line 11: "ask" in column "area"' in process.stderr
    for fix_flags in (("--missing", "ask"), ("--drop", "area"), ("--categorical", "area")):
        assert foldwise_cli("compare", path, *RUN, *fix_flags).returncode == 0

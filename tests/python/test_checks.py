"""The diagnostics on real tables, with default options."""

import pytest
from conftest import get_findings

SERIOUS_KINDS = {"duplicates", "group", "time", "drift", "leak"}


def test_recordings_are_grouped_by_subject_and_shuffling_inflates_the_score(foldwise_json, shared_table):
    result = foldwise_json(
        "compare",
        shared_table("parkinsons.data"),
        "--target=total_UPDRS",
        "--drop=motor_UPDRS",
        "--model=ridge",
        "--model=tree",
    )
    assert (result["plan"]["kind"], result["plan"]["column"]) == ("group", "subject#")
    assert get_findings(result, "group")[0]["shuffled_score"] < 0.5 * result["winner"]["score"]


@pytest.mark.parametrize(
    ("table", "flags", "column"),
    [
        ("walmart.csv", ["--target=Weekly_Sales"], "Date"),
        ("bike-day.csv", ["--target=cnt", "--drop=casual,registered"], "dteday"),
        ("bike-day.csv", ["--target=cnt"], "dteday"),
    ],
)
def test_series_are_split_by_date(foldwise_json, shared_table, table, flags, column):
    plan = foldwise_json("compare", shared_table(table), *flags, "--model=ridge")["plan"]
    assert (plan["kind"], plan["column"]) == ("time", column)
    assert "--shuffle" in plan["reason"]


@pytest.mark.parametrize(
    ("table", "target", "columns"),
    [("smarket.csv", "Direction", {"Today"}), ("bike-day.csv", "cnt", {"casual", "registered"})],
)
def test_a_leak_is_the_first_line(foldwise_cli, foldwise_json, shared_table, table, target, columns):
    arguments = [shared_table(table), "--target", target]
    result = foldwise_json("compare", *arguments, "--model=tree")
    assert {finding["column"] for finding in get_findings(result, "leak")} == columns
    assert foldwise_cli("compare", *arguments, "--model=tree").stdout.startswith("Leak: ")
    assert foldwise_cli("check", *arguments).returncode == 3


def test_without_its_leak_the_market_scores_at_chance(foldwise_json, shared_table):
    result = foldwise_json("compare", shared_table("smarket.csv"), "--target=Direction", "--model=lda")
    assert get_findings(result, "leak")[0]["score_without"] == pytest.approx(0.5, abs=0.06)


def test_duplicate_rows_stay_in_one_fold(foldwise_cli, shared_table):
    table = shared_table("wine-white.csv")
    wines = table.read_text().splitlines()[1:]
    folds = foldwise_cli("split", table, "--target=quality").stdout.splitlines()[1:]
    assignments = {(wine, fold.split(",")[-1]) for wine, fold in zip(wines, folds, strict=True)}
    assert len(assignments) == len(set(wines)) < len(wines)
    assert len({fold for _, fold in assignments}) == 10


@pytest.mark.parametrize(
    ("table", "target"),
    [
        ("heart.csv", "AHD"),
        ("penguins.csv", "species"),
        ("penguins.csv", "body_mass_g"),
        ("hitters.csv", "Salary"),
        ("housing.csv", "median_house_value"),
    ],
)
def test_ordinary_tables_have_no_serious_finding(foldwise_json, shared_table, table, target):
    result = foldwise_json("check", shared_table(table), "--target", target)
    assert result["plan"]["kind"] == "stratified"
    assert not SERIOUS_KINDS & {finding["kind"] for finding in result["findings"]}

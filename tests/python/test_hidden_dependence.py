"""Leaks and dependence in indirect forms, and ordinary tables that resemble them."""

import calendar

import numpy as np
import pandas as pd
import pytest
from conftest import get_findings

import foldwise


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def run_check(frame, **options):
    return foldwise.check(frame, target="y", quiet=True, **options).to_dict()


def get_columns(result, kind):
    return {finding["column"] for finding in get_findings(result, kind)}


def make_noise(rng, row_count, columns="abcy"):
    return pd.DataFrame(rng.normal(size=(row_count, len(columns))), columns=list(columns))


def make_sentences(rng, count):
    words = ["late", "parcel", "refund", "thanks", "broken", "quick", "again", "never", "box", "call"]
    return [" ".join(rng.choice(words, 9)) for _ in range(count)]


@pytest.mark.parametrize(
    ("name", "make_value"),
    [("line", float), ("account_no", lambda index: 5000.0 + 13 * index), ("ref", "R{}".format)],
)
@pytest.mark.parametrize("row_count", [20, 300])
def test_an_identifier_may_have_a_few_missing_and_repeated_values(rng, name, make_value, row_count):
    frame = make_noise(rng, row_count)
    frame[name] = [make_value(index) for index in rng.permutation(row_count)]
    frame.loc[3::100, name] = None
    frame.loc[7::100, name] = frame.loc[8, name]
    assert get_columns(run_check(frame), "identifier") == {name}


def test_duplicated_rows_do_not_make_their_row_numbers_a_feature(rng):
    frame = make_noise(rng, 300).assign(line=np.arange(300))
    assert get_columns(run_check(pd.concat([frame, frame[:60]])), "identifier") == {"line"}


def test_integer_quantities_are_not_identifiers(rng):
    frame = make_noise(rng, 300)
    frame["visits"] = rng.integers(0, 300, 300)
    frame["room_number"] = rng.integers(100, 400, 300)
    frame["income"] = rng.integers(10_000, 900_000, 300)
    assert get_columns(run_check(frame), "identifier") == set()


@pytest.mark.parametrize(
    "transform", [np.log, np.sqrt, lambda y: -0.2 * y, lambda y: y.where(y.index % 8 > 0)]
)
def test_an_exact_leak_is_reported_beside_columns_that_predict_as_well(rng, transform):
    frame = make_noise(rng, 400, "abcd")
    frame["y"] = 50 + frame.sum(axis=1) * 3 + 0.05 * rng.normal(size=400)
    frame["derived"] = transform(frame.y).round(4)
    assert get_columns(run_check(frame), "leak") == {"derived"}
    assert get_columns(run_check(frame, keep="derived"), "leak") == set()


@pytest.mark.parametrize(
    ("formula", "decimals", "expected"),
    [("1.2 * a * b", 2, '"a" * "b"'), ("b / a", 2, '"b" / "a"'), ("9000 * a / b ** 2", 1, '"a" / "b"^2')],
)
def test_an_exact_product_or_ratio_is_a_leak(rng, formula, decimals, expected):
    frame = (np.exp(0.4 * make_noise(rng, 400, "abc")) * 30).round(1)
    frame["y"] = frame.eval(formula).round(decimals)
    assert expected in get_findings(run_check(frame), "leak")[0]["message"]
    frame["y"] *= np.exp(0.02 * rng.normal(size=400))
    assert get_findings(run_check(frame), "leak") == []


def test_a_difference_of_correlated_columns_is_a_leak(rng):
    frame = make_noise(rng, 400, "abcd")
    frame["start"] = 1000 * rng.uniform(size=400)
    frame["y"] = rng.exponential(20, 400)
    frame["end"] = frame.start + frame.y
    assert get_columns(run_check(frame), "leak") == {"start", "end"}


def test_a_thresholded_column_is_a_leak_and_separated_clusters_are_not(rng):
    frame = make_noise(rng, 600, "abc")
    frame["change"] = frame.a - frame.b
    frame["y"] = np.where(frame.change > 0, "up", "down")
    assert get_columns(run_check(frame), "leak") == {"change"}

    clusters = make_noise(rng, 600, "abcdef")
    clusters["y"] = rng.integers(0, 2, 600)
    clusters += np.outer(clusters.y, [9, 3, 3, 3, 3, 3, 0])
    assert get_columns(run_check(clusters), "leak") == set()


def interpolate_rows(rng, sources, count):
    distances = np.linalg.norm(sources[:, None] - sources[None], axis=2)
    starts = rng.integers(0, len(sources), count)
    ends = np.argsort(distances, axis=1)[starts, rng.integers(1, 6, count)]
    positions = rng.uniform(size=(count, 1))
    return (1 - positions) * sources[starts] + positions * sources[ends]


@pytest.mark.parametrize("feature_count", [2, 6, 40])
@pytest.mark.parametrize("variant", ["plain", "rounded", "scaled", "categorical", "regression"])
def test_interpolated_rows_are_a_serious_finding(rng, feature_count, variant):
    original = rng.normal(size=(400, feature_count))
    frame = pd.DataFrame(np.vstack([original, interpolate_rows(rng, original[:60], 280)])).add_prefix("x")
    if variant == "rounded":
        frame = frame.round(2 if feature_count > 2 else 6)
    if variant == "scaled":
        frame = (frame * rng.uniform(0.01, 100, feature_count) + 5).astype("float32")
    if variant == "categorical":
        frame["colour"] = rng.choice(["red", "green"], 680)
        frame["grade"] = rng.integers(0, 4, 680)
    frame["y"] = rng.normal(size=680) if variant == "regression" else np.repeat([1, 0, 1], [60, 340, 280])
    assert get_findings(run_check(frame[:400]), "oversampling") == []
    if (feature_count, variant) != (2, "regression"):
        assert get_findings(run_check(frame.sample(frac=1, random_state=1)), "oversampling")[0]["serious"]


@pytest.mark.parametrize(("name", "slope"), [("x", 0.05), ("tank_size", 0)])
def test_a_repeated_quantity_stays_a_feature_and_a_code_is_a_group(rng, name, slope):
    levels = rng.integers(0, 40, 400)
    quantities = rng.choice(np.arange(50, 400), 40, replace=False)[levels]
    frame = make_noise(rng, 40, "aby").iloc[levels].reset_index(drop=True)
    frame["c"] = rng.normal(size=400)
    frame["y"] = 2 * frame.y + slope * quantities + 0.5 * rng.normal(size=400)
    result = run_check(frame.assign(**{name: quantities}))
    assert name in result["features"]
    assert get_findings(result, "group") == []
    for codes in (levels + 1, rng.choice(900_000, 40)[levels]):
        assert run_check(frame.assign(unit=codes))["plan"]["column"] == "unit"


def test_rows_that_differ_in_unused_text_are_not_duplicates(rng):
    frame = make_noise(rng, 150).iloc[rng.integers(0, 150, 450)].reset_index(drop=True)
    frame["y"] = rng.normal(size=450)
    assert get_findings(run_check(frame), "duplicates") != []
    assert get_findings(run_check(frame.assign(review=make_sentences(rng, 450))), "duplicates") == []


@pytest.mark.parametrize("make_key", [int, "K{}".format, "entered on sheet number {}".format])
def test_a_differing_key_does_not_hide_duplicates(rng, make_key):
    frame = make_noise(rng, 200).iloc[np.r_[0:200, 0:50]].reset_index(drop=True)
    frame["key"] = [make_key(index) for index in range(250)]
    assert get_findings(run_check(frame), "duplicates")[0]["copies"] == 50


@pytest.mark.parametrize("features", [None, "text"])
def test_repeated_free_text_marks_duplicates(rng, features):
    frame = pd.DataFrame({"text": make_sentences(rng, 300), "flag": rng.integers(0, 2, 300)})
    frame["y"] = rng.integers(0, 2, 300)
    options = {"features": features} if features else {}
    assert get_findings(run_check(frame, **options), "duplicates") == []
    result = run_check(pd.concat([frame, frame[:40]], ignore_index=True), **options)
    assert get_findings(result, "duplicates")[0]["copies"] == 40
    assert result["plan"]["kind"] == "group"


def test_a_table_of_codes_is_not_advised_to_use_them_as_a_category(rng, write_table, foldwise_cli):
    frame = pd.DataFrame({"code": [f"k{index}" for index in range(100)], "y": rng.integers(0, 2, 100)})
    message = foldwise_cli("compare", write_table(frame), "--target=y").stderr
    assert "--text" in message
    assert "--features" not in message


def make_random_walks(rng, dates, components):
    frame = make_noise(rng, len(dates)).cumsum()
    return frame.assign(**{name: get_values(dates) for name, get_values in components.items()})


COMPONENTS = {
    "year,month,day": ("D", {"day": lambda d: d.day, "month": lambda d: d.month, "year": lambda d: d.year}),
    "YrSold,MoSold": (
        "MS",
        {"YrSold": lambda d: d.year, "MoSold": lambda d: [calendar.month_abbr[month] for month in d.month]},
    ),
    "year,week": (
        "W",
        {"year": lambda d: d.isocalendar().year.values, "week": lambda d: d.isocalendar().week.values},
    ),
    "year,quarter": ("QS", {"year": lambda d: d.year, "quarter": lambda d: [f"Q{q}" for q in d.quarter]}),
    "year,day_of_year,hour": (
        "h",
        {"year": lambda d: d.year, "day_of_year": lambda d: d.day_of_year, "hour": lambda d: d.hour},
    ),
}


@pytest.mark.parametrize("name", COMPONENTS)
@pytest.mark.parametrize("series_count", [1, 3])
def test_date_components_give_the_plan_of_a_date_column(rng, write_table, run_split, name, series_count):
    frequency, components = COMPONENTS[name]
    dates = pd.date_range("1970-01-01", periods=200, freq=frequency)
    series = [
        make_random_walks(rng, dates, components).assign(shop=f"s{index}", date=dates)
        for index in range(series_count)
    ]
    frame = pd.concat(series).sample(frac=1, random_state=1)
    assert run_check(frame.drop(columns="date"))["plan"]["column"] == name
    actual = run_split(write_table(frame.drop(columns="date")), "--target=y")
    expected = run_split(write_table(frame.drop(columns=list(components))), "--target=y", "--time=date")
    pd.testing.assert_frame_equal(actual.drop(columns=list(components)), expected.drop(columns="date"))


@pytest.mark.parametrize("model", ["ridge", "last_value"])
def test_a_model_of_date_components_applies_to_new_files(
    rng, write_table, tmp_path, foldwise_cli, foldwise_json, model
):
    frame = make_random_walks(rng, pd.date_range("2020-01-01", periods=330), COMPONENTS["year,month,day"][1])
    training, later, model_path = (
        write_table(frame[:300]),
        write_table(frame[300:], "later.csv"),
        tmp_path / "model",
    )
    result = foldwise_json(
        "compare", training, "--target=y", "--model", model, "--save", model_path, "--test-file", later
    )
    assert result["plan"]["kind"] == "time"
    assert not get_columns(result, "drift") & {"year", "month", "day"}
    assert len(foldwise_cli("predict", model_path, later).stdout.splitlines()) == 31
    assert foldwise_json("test", model_path, later)["test"]["score"] == result["test"]["score"]
    invalid = write_table(frame[300:].assign(month=13), "invalid.csv")
    assert 'line 2: "month" holds "13"' in foldwise_cli("test", model_path, invalid).stderr


@pytest.mark.parametrize("names", [("year", "month"), ("model_year", "month")])
def test_a_year_that_describes_each_row_gives_no_time_plan(rng, names):
    frame = make_noise(rng, 1500)
    ages = rng.integers(0, 20, 1500)
    frame["y"] += 20 * np.exp(-ages / 4)
    result = run_check(frame.assign(**{names[0]: 2024 - ages, names[1]: rng.integers(1, 13, 1500)}))
    assert result["plan"]["kind"] == "stratified"
    assert result["findings"] == []


@pytest.mark.parametrize(("seen_count", "new_count"), [(300, 0), (20, 200), (0, 200)])
def test_test_counts_the_rows_that_the_model_was_trained_on(
    rng, write_table, tmp_path, foldwise_cli, foldwise_json, seen_count, new_count
):
    frame, model_path = make_noise(rng, 500), tmp_path / "model"
    foldwise_json("compare", write_table(frame[:300]), "--target=y", "--model=ridge", "--save", model_path)
    later = write_table(frame[300 - seen_count : 300 + new_count].iloc[::-1, ::-1], "later.csv")
    findings = get_findings(foldwise_json("test", model_path, later), "duplicates")
    assert [finding["copies"] for finding in findings] == ([seen_count] if seen_count else [])
    assert ("new row" in foldwise_cli("test", model_path, later).stdout) == (seen_count == 0)


def test_rows_equal_by_chance_are_new(rng, write_table, tmp_path, foldwise_json):
    frame, model_path = (make_noise(rng, 1000) > 0).astype(int), tmp_path / "model"
    training, later = write_table(frame[:500]), write_table(frame[500:], "later.csv")
    foldwise_json("compare", training, "--target=y", "--model=lda", "--save", model_path)
    assert get_findings(foldwise_json("test", model_path, later), "duplicates") == []
    assert get_findings(foldwise_json("test", model_path, training), "duplicates")[0]["copies"] == 500


def test_a_large_training_table_is_recognised_by_a_small_model(rng, tmp_path):
    frame = make_noise(rng, 200_000, "ay")
    model = foldwise.compare(frame, target="y", models="linear", folds=2, quiet=True).model
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 220_000
    later = pd.concat([frame[:1000], make_noise(rng, 1000, "ay")], ignore_index=True)
    result = foldwise.test(model, later, quiet=True).to_dict()
    assert get_findings(result, "duplicates")[0]["copies"] == pytest.approx(1000, rel=0.15)


def test_a_shuffled_score_is_printed_only_if_it_is_better(rng, write_table, foldwise_cli, foldwise_json):
    # The noise shrinks over time, so the later rows that a time plan scores are the easier ones.
    noise = pd.Series(rng.normal(size=400)).ewm(alpha=0.3).mean() * np.repeat([10, 1], 200)
    frame = make_noise(rng, 400).assign(y=noise, date=pd.date_range("2020-01-01", periods=400))
    arguments = ["compare", write_table(frame), "--target=y", "--features=a,b", "--model=ridge"]
    result = foldwise_json(*arguments)
    assert result["plan"]["shuffled_score"] > result["winner"]["score"]
    assert "On shuffled folds" not in foldwise_cli(*arguments).stdout


def test_a_change_that_no_flag_helps_with_is_not_reported(rng):
    frame = make_noise(rng, 600).assign(date=pd.date_range("2020-01-01", periods=600))
    frame.loc[300:, "a"] += 3
    assert get_findings(run_check(frame), "drift") == []

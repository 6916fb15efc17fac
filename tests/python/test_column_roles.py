"""Labels keep their text, times keep their zone, and pandas rows keep their identity."""

import datetime as dt
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import foldwise

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
X = np.random.default_rng(0).normal(size=60).round(2)


@pytest.fixture(params=["CSV", "workbook", "pandas", "pyarrow"])
def store(request, tmp_path):
    """Puts a frame into one kind of container. Its strings become text cells."""

    def store_frame(frame):
        if request.param == "CSV":
            frame.to_csv(tmp_path / "table", index=False)
        elif request.param == "workbook":
            workbook = openpyxl.Workbook()
            for row in [list(frame), *frame.to_numpy(object).tolist()]:
                workbook.active.append(row)
            workbook.save(tmp_path / "table")
        else:
            return frame if request.param == "pandas" else pa.Table.from_pandas(frame)
        return tmp_path / "table"

    store_frame.has_text_cells = request.param != "CSV"
    return store_frame


def make_labelled_frame(labels):
    return pd.DataFrame({"x": X, "y": np.resize(labels, len(X))})


def run_compare(data, *y, **options):
    return foldwise.compare(data, *y, **{"models": "tree:max_depth=2", "checks": False, "folds": 2} | options)


LABELS = [
    ["0042", "042", "42"],
    ["1.1", "1.10", "1.2"],
    ["1.50", "2.25", "10.00"],
    ["AS", "EU", "NA"],
    ["0.12345678901234567891", "0.12345678901234567892", "0.5"],
    ["2020-03", "2020-04", "2020-05"],
]


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("options", [{"categorical": "y"}, {"task": "classification"}, {"models": "lda"}])
def test_classes_keep_their_text(store, labels, options):
    assert (
        run_compare(store(make_labelled_frame(labels)), target="y", **options).to_dict()["classes"] == labels
    )


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("role", ["group", "fold_column"])
def test_groups_and_folds_keep_their_text(store, labels, role):
    folds = foldwise.split(store(make_labelled_frame(labels)), target="x", **{role: "y"})["fold"].to_numpy()
    assert sorted(folds[:3]) == [1, 2, 3]
    assert folds.tolist() == folds[:3].tolist() * 20


def test_numbered_folds_keep_their_order(store):
    folds = foldwise.split(store(make_labelled_frame(["10", "9", "2"])), target="x", fold_column="y")
    assert folds["fold"].tolist()[:3] == [3, 2, 1]


@pytest.mark.parametrize("scale", [0, 10])
def test_long_arrow_decimals_stay_distinct(scale):
    identifiers = [Decimal(-(10**22) - index % 3).scaleb(-scale) for index in range(len(X))]
    table = pa.table({"x": X, "y": pa.array(identifiers, pa.decimal128(38, scale))})
    classes = run_compare(table, target="y", categorical="y").to_dict()["classes"]
    assert set(map(Decimal, classes)) == set(identifiers)


@pytest.mark.parametrize("labels", [["0", "1", "NA"], ["no", "yes", "NA"]])
def test_na_beside_numbers_or_answers_is_a_missing_target(labels, write_table):
    result = run_compare(
        write_table(make_labelled_frame(labels)), target="y", task="classification"
    ).to_dict()
    assert (result["rows"], result["classes"]) == (40, labels[:2])


def test_zero_padded_codes_are_categories(store):
    frame = make_labelled_frame(["00501", "10001", "02134"]).assign(x=[1.5, 20.5, 3.5] * 20)
    result = run_compare(store(frame), target="x", models="linear")
    assert result.predict(store(frame.head(3))) == pytest.approx([1.5, 20.5, 3.5])
    assert run_compare(store(frame), target="y").to_dict()["classes"] == ["00501", "02134", "10001"]


def test_text_cells_are_classes_unless_they_are_measurements(store):
    task = run_compare(store(make_labelled_frame(["10", "20", "30"])), target="y").to_dict()["task"]
    assert task == ("classification" if store.has_text_cells else "regression")
    assert (
        run_compare(store(make_labelled_frame(X.astype(str))), target="y").to_dict()["task"] == "regression"
    )
    assert (
        run_compare(store(make_labelled_frame(["10", "20", "30"])), target="y", models="ridge").to_dict()[
            "task"
        ]
        == "regression"
    )


def test_a_named_classifier_means_classification():
    assert run_compare(X, np.resize([10, 20, 35], len(X)), models="logistic:C=1").model.classes.tolist() == [
        10,
        20,
        35,
    ]


@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        ("Disease", "No Disease"),
        ("Heart disease", "No disease"),
        ("fraud", "not_fraud"),
        ("spam", "not spam"),
        ("Smoker", "Non-smoker"),
        ("toxic", "nontoxic"),
    ],
)
def test_the_label_that_the_other_negates_is_positive(positive, negative):
    assert (
        run_compare(make_labelled_frame([positive, positive, negative]), target="y").to_dict()["positive"]
        == positive
    )


def test_series_are_aligned_with_the_tables_index():
    frame = pd.DataFrame({"x": X, "y": X**2, "weight": np.arange(60) % 4 + 1, "group": np.arange(60) // 6})
    frame.index = [f"row {index}" for index in range(60)]
    expected = run_compare(frame, target="y", weight="weight", group="group")
    shuffled = frame.sample(frac=1, random_state=0)
    actual = run_compare(frame[["x"]], shuffled["y"], weight=shuffled["weight"], group=shuffled["group"])
    assert actual.winner.score == expected.winner.score
    tested = [
        foldwise.test(actual.model, frame[["x"]], rows["y"]).to_dict()["test"] for rows in (frame, shuffled)
    ]
    assert tested[0] == tested[1]


def test_other_indexes_go_by_position_and_duplicates_are_rejected():
    features = pd.DataFrame({"x": X})
    assert run_compare(
        features, pd.Series(X, range(100, 160)), models="linear"
    ).winner.score == pytest.approx(0)
    features.index = np.arange(60) // 2
    with pytest.raises(foldwise.InputError, match="index"):
        run_compare(features, features["x"].rename("y")[::-1])


@pytest.mark.parametrize("form", ["pandas", "pyarrow", "CSV"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Los_Angeles"])
def test_calendar_parts_and_cutoffs_follow_the_time_zone(form, zone, write_table):
    days = pd.date_range("2022-01-01", periods=400, tz=zone) + pd.Timedelta(hours=0 if "Eu" in zone else 20)
    frame = pd.DataFrame({"day": days, "y": days.day_of_week * 1.5})
    table = {"pandas": lambda: frame, "pyarrow": lambda: pa.table(frame), "CSV": lambda: write_table(frame)}[
        form
    ]()
    folds = foldwise.split(table, target="y", train_from="2022-02-01", test_from="2022-07-01", time="day")
    assert folds["test"].tolist() == (days.tz_localize(None) >= "2022-07-01").tolist()
    assert folds["split_1"].first_valid_index() == 31
    model = run_compare(table, target="y", models="linear").model
    later = days[-1] + pd.to_timedelta([100, 101, 250], "D")
    for times in (later, later.tz_convert("UTC"), later.tz_convert("Asia/Tokyo"), later.tz_localize(None)):
        assert model.predict(pd.DataFrame({"day": times})) == pytest.approx(later.day_of_week * 1.5, abs=1e-5)


def test_milliseconds_distinguish_groups():
    times = [
        dt.datetime(2024, 1, 1) + dt.timedelta(milliseconds=250 * (index % 3)) for index in range(len(X))
    ]
    classes = run_compare(pd.DataFrame({"x": X, "y": times}), target="y", categorical="y").to_dict()[
        "classes"
    ]
    assert classes == ["2024-01-01", "2024-01-01 00:00:00.250", "2024-01-01 00:00:00.500"]


MONTHS = pd.period_range("1990-01", periods=300, freq="M")
TIME_FORMS = {
    "DatetimeIndex": lambda frame: frame.set_axis(MONTHS.to_timestamp()),
    "named PeriodIndex": lambda frame: frame.set_axis(MONTHS.rename("month")),
    "index of text": lambda frame: frame.set_axis(MONTHS.astype(str)),
    "MultiIndex": lambda frame: frame.set_axis(pd.MultiIndex.from_product([["a", "b"], MONTHS[:150]])),
    "Period column": lambda frame: frame.assign(month=MONTHS),
    "text quarters": lambda frame: frame.assign(
        quarter=pd.period_range("1940", periods=300, freq="Q").astype(str)
    ),
    "text weeks": lambda frame: frame.assign(week=pd.period_range("2015", periods=300, freq="W").astype(str)),
}


@pytest.mark.parametrize("form", TIME_FORMS)
def test_time_in_an_index_or_in_periods_gets_a_time_plan(form):
    walks = np.random.default_rng(0).normal(size=(300, 3)).cumsum(axis=0)
    frame = TIME_FORMS[form](pd.DataFrame(walks, columns=["a", "b", "y"]))
    features = frame.drop(columns="y")
    for result in (
        foldwise.compare(frame, target="y", models="knn:n_neighbors=5"),
        foldwise.compare(features, frame["y"], models="knn:n_neighbors=5"),
    ):
        assert result.to_dict()["plan"]["kind"] == "time"
        assert (
            result.predict(features.tail(2)).shape
            == result.predict(features.reset_index(drop=True)[:2]).shape
        )


def test_a_model_that_reads_no_time_is_tested_without_the_index():
    frame = pd.DataFrame({"x": X, "y": X + 1}, index=MONTHS[:60].rename("month"))
    model = run_compare(frame, target="y", time="month", models="linear", lags="none").model
    tested = foldwise.test(model, frame.reset_index(drop=True)).to_dict()
    assert tested["test"]["score"] == pytest.approx(0, abs=1e-9)
    assert "without times" in tested["notes"][0]


def test_a_time_baseline_reads_the_index_of_new_rows():
    frame = pd.DataFrame({"x": X, "y": X + 1}, index=MONTHS[:60].rename("month"))
    model = run_compare(frame, target="y", time="month", models="last_value").model
    new = pd.DataFrame({"x": [0.0]}, index=MONTHS[60:61].to_timestamp())
    assert model.predict(new) == pytest.approx([X[-1] + 1])

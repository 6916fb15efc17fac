"""--id, and a time plan's series and time, in the outputs that have a row for each row."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

import foldwise

IDENTIFIERS = ["007", "7", "1.50", "1.5", "1e3", "NA", "12345678901234567890", "a,b", "TRUE", "true", ""]
IDENTIFIERS += [f"{number:04}" for number in range(49)]


def make_table():
    random = np.random.default_rng(0)
    x = random.normal(size=len(IDENTIFIERS))
    return pd.DataFrame({"code": IDENTIFIERS, "x": x, "y": x + random.normal(size=len(x))})


def make_sales():
    weeks = pd.date_range("2020-01-06", periods=60, freq="7D").strftime("%d/%m/%Y")
    table = pd.DataFrame({"store": np.tile(["01", "02", "10"], 60), "week": np.repeat(weeks, 3)})
    steps = np.random.default_rng(0).normal(size=(60, 3))
    return table.assign(units=100 + steps.cumsum(axis=0).reshape(-1))


def parse_columns(text):
    header, *rows = csv.reader(io.StringIO(text))
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


@pytest.fixture
def read_output(foldwise_cli):
    def run_for_columns(*arguments):
        process = foldwise_cli(*arguments)
        assert process.returncode == 0, process.stderr
        return parse_columns(process.stdout)

    return run_for_columns


def test_identifiers_are_copied_as_written(read_output, write_table, tmp_path):
    path, model = write_table(make_table()), tmp_path / "m.model"
    study = (path, "--target", "y", "--id", "code", "--folds", "3", "--repeats", "2")
    held_out = read_output("compare", *study, "--model", "linear", "--save", model, "--out-of-fold", "-")
    assert list(held_out) == ["row", "code", "repeat", "fold", "actual", "prediction"]
    assert held_out["code"] == 2 * IDENTIFIERS
    assert read_output("split", *study)["code"] == IDENTIFIERS
    predicted = read_output("predict", model, path)
    assert list(predicted) == ["row", "code", "prediction"]
    assert predicted["code"] == IDENTIFIERS
    assert foldwise.load(model).predict_frame(path)["code"].fillna("").tolist() == IDENTIFIERS


def test_identifiers_follow_their_rows_past_skipped_ones(read_output, tmp_path):
    lines = [f"{row}.0,{row % 7},{'' if row == 3 else row % 5}" for row in range(1, 41)]
    lines[9] = ",,"
    path = tmp_path / "t.csv"
    path.write_text("\n".join(["code,x,y", *lines]))
    study = (path, "--target", "y", "--task", "regression", "--id", "code", "--test", "0.2")
    held_out = read_output("compare", *study, "--model", "linear", "--out-of-fold", "-")
    assert held_out["code"] == [f"{row}.0" for row in held_out["row"]]
    assert not {"3", "10"} & set(held_out["row"])
    assert read_output("split", *study)["code"] == [line.split(",")[0] for line in lines]


def test_an_identifier_is_no_feature():
    table = make_table().assign(code=lambda rows: rows.y)
    scores = [
        foldwise.compare(table, target="y", model="linear", **{keyword: "code"}).winner.score
        for keyword in ("id", "drop")
    ]
    assert scores[0] == scores[1] > 0.5


@pytest.mark.parametrize("plan", [("--time", "week", "--group", "store"), ()], ids=["named", "detected"])
def test_a_time_plan_carries_its_series_and_date(plan, read_output, write_table, tmp_path):
    table = make_sales()
    path, model = write_table(table), tmp_path / "m.model"
    study = (path, "--target", "units", *plan)
    for output in (
        read_output("compare", *study, "--model", "ridge:alpha=1", "--save", model, "--out-of-fold", "-"),
        read_output("split", *study),
        read_output("predict", model, path),
    ):
        source = table.iloc[[int(row) - 1 for row in output["row"]]]
        assert list(output)[-2:] == ["store", "week"]
        assert (output["store"], output["week"]) == (list(source.store), list(source.week))


def test_predict_takes_other_identifiers_and_reports_absent_ones(foldwise_cli, write_table, tmp_path):
    model = tmp_path / "m.model"
    foldwise.compare(make_table(), target="y", model="linear", id="code", save=model)
    path = write_table(pd.DataFrame({"x": [1, 2], "prediction": ["=1+1", "-05"]}))
    process = foldwise_cli("predict", model, path)
    assert list(parse_columns(process.stdout)) == ["row", "prediction"]
    assert 'no identifier "code"' in process.stderr
    columns = parse_columns(foldwise_cli("predict", model, path, "--id", "prediction").stdout)
    assert list(columns) == ["row", "prediction (2)", "prediction"]
    assert columns["prediction (2)"] == ["'=1+1", "-05"]
    assert 'no column "name"' in foldwise_cli("predict", model, path, "--id", "name").stderr


def test_a_data_frames_identifiers_stay_text_beside_numeric_classes():
    table = make_table().assign(number=np.arange(60) * 10**9 + 1, y=lambda rows: (rows.y > 0).astype(int))
    table = table.assign(code=[f"{row}.50" for row in range(60)]).set_index("code")
    options = {"target": "y", "id": ["code", "number"], "repeats": 1}
    result = foldwise.compare(table, model="logistic:C=1", **options)
    for frame in (result.out_of_fold(), foldwise.split(table, **options), result.predict_frame(table)):
        assert frame["code"].tolist() == table.index.tolist()
        assert frame["number"].tolist() == table.number.astype(str).tolist()
    assert result.predict_frame(table)["prediction"].tolist() == result.predict(table).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id": "y"}, "cannot be both"),
        ({"id": "x", "features": "x"}, "cannot be a feature"),
        ({"id": "z"}, "no column"),
    ],
)
def test_an_identifier_with_another_role_is_refused(options, message):
    with pytest.raises(foldwise.InputError, match=message):
        foldwise.compare(make_table(), target="y", model="linear", **options)


def test_the_read_summary_has_no_format_note_for_an_identifier(foldwise_cli, write_table):
    table = make_table().assign(code=[f"{row:05}" for row in range(60)], district=["007", "012"] * 30)
    printed = foldwise_cli("check", write_table(table), "--target", "y", "--id", "code").stdout
    assert 'Read zero-padded codes as text in "district".' in printed

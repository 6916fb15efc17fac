"""New rows are read as the training rows were, and each record has its row of output."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, run_program

import foldwise

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
# They do not count from 1, as a row number does.
VALUES = np.arange(2, 42)


@pytest.fixture
def write_file(tmp_path):
    def write_text(text, name="new.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write_text


@pytest.fixture
def fit_model(write_file, tmp_path):
    """Least squares for `y` on columns of text, written as CSV. Returns the saved and reloaded model."""

    def train_model(y, separator=",", options=None, **columns):
        path = write_file(pd.DataFrame(columns | {"y": y}).to_csv(index=False, sep=separator), "training.csv")
        fixed = {"target": "y", "task": "regression", "models": "linear", "checks": False, "folds": 2}
        foldwise.compare(path, **fixed | (options or {})).save(tmp_path / "model")
        return foldwise.load(tmp_path / "model")

    return train_model


def format_values(template, values=VALUES):
    return [template.format(value) for value in values]


def test_each_column_keeps_its_decimal_mark(fit_model, write_file, tmp_path):
    points, commas = VALUES**2 % 17 + 0.25, VALUES + 0.5
    model = fit_model(points + commas, point=points, comma=[f"{value}".replace(".", ",") for value in commas])
    new = write_file('point,comma,y\n1.500,"2,500",4\n')
    assert model.predict(new) == pytest.approx([4])
    assert foldwise.test(model, new).to_dict()["test"]["score"] == pytest.approx(0, abs=1e-9)
    result = foldwise.compare(tmp_path / "training.csv", target="y", models="linear", checks=False, test=new)
    assert result.to_dict()["test"]["score"] == pytest.approx(0, abs=1e-9)


def test_thousands_points_are_kept_and_a_single_column_may_have_decimal_commas(fit_model, write_file):
    model = fit_model(VALUES * 1000 + 1, ";", x=format_values("{}.001,0"))
    assert model.predict(write_file("x\n2.500\n")) == pytest.approx([2500])
    assert model.predict(write_file("x\n2,5\n")) == pytest.approx([2.5])


def test_a_mark_that_neither_table_determines_is_rejected(fit_model, write_file):
    model = fit_model(VALUES * 100.5, x=VALUES * 100.5)
    with pytest.raises(foldwise.InputError, match=r"line 2.*could be 2500 or 2\.5"):
        model.predict(write_file("x;other\n2,500;a\n"))


def test_each_column_keeps_its_date_order(fit_model, write_file):
    first, second = (
        pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D") for days in (VALUES * 7, VALUES**2)
    )
    model = fit_model(
        first.month + 10 * second.month, a=first.strftime("%d/%m/%Y"), b=second.strftime("%m/%d/%Y")
    )
    assert model.predict(write_file("a,b\n03/04/2024,03/04/2024\n")) == pytest.approx([4 + 10 * 3])


@pytest.mark.parametrize(
    ("template", "fields", "message"),
    [
        ("{} kg", ["5 lb"], 'line 2: "5 lb" in column "x" is in "lb".*"kg"'),
        ("{} kg", ["5 kg", "6 lb", "7 lb"], 'line 3: "6 lb" in column "x"'),
        ("${}", ["5", "€6"], 'line 3: "€6" in column "x"'),
        ("{}%", ["$5"], 'line 2: "\\$5" in column "x"'),
        ("0:{:02}", ["14.5"], 'line 2: "14.5" in column "x" has no unit'),
        ("{}", ["3", "many"], 'line 3: "many" in column "x" is not a number'),
        ("{}", ["2024-01-31"], 'line 2: "2024-01-31" in column "x"'),
    ],
)
def test_another_unit_or_kind_is_rejected_by_line_and_column(
    fit_model, write_file, template, fields, message
):
    model = fit_model(VALUES, x=format_values(template))
    with pytest.raises(foldwise.InputError, match=message):
        model.predict(write_file("\n".join(["x", *fields])))


def test_a_bare_number_is_in_the_training_unit(fit_model, write_file):
    assert fit_model(VALUES, x=format_values("{} kg")).predict(write_file("x\n5\n6 kg\n")) == pytest.approx(
        [5, 6]
    )


@pytest.mark.parametrize("field", ["25%", "0.25", "25"])
def test_percentages_take_the_training_scale(fit_model, write_file, field):
    new = write_file(f"x\n{field}\n")
    assert fit_model(VALUES, x=format_values("{}%")).predict(new) == pytest.approx([25])


@pytest.mark.parametrize("scale", [1, 100])
def test_a_percentage_matches_training_fractions_or_points(fit_model, write_file, scale):
    model = fit_model(VALUES, x=VALUES / scale)
    with pytest.warns(UserWarning, match="training rows' scale"):
        assert model.predict(write_file("x\n25%\n")) == pytest.approx([25])


def test_a_percent_scale_that_fits_both_ways_is_rejected(fit_model, write_file):
    model = fit_model(VALUES, x=format_values("{}%", VALUES**2 / 40))
    with pytest.raises(foldwise.InputError, match=r"line 2.*ambiguous"):
        model.predict(write_file("x\n0.5\n"))


@pytest.mark.parametrize("training", [["False", "True"], ["0", "1"]])
@pytest.mark.parametrize("new", [[0, 1], [False, True], ["FALSE", "true"], ["0.0", "1.0"]])
def test_one_and_zero_mean_true_and_false(fit_model, write_file, training, new):
    model = fit_model([2, 9] * 10, flag=training * 10)
    frame = pd.DataFrame({"flag": new})
    for table in (frame, write_file(frame.to_csv(index=False))):
        assert model.predict(table) == pytest.approx([2, 9])


def test_a_boolean_target_is_tested_against_ones_and_zeros():
    frame = pd.DataFrame({"x": VALUES, "y": VALUES > 20})
    model = foldwise.compare(frame, target="y", models="tree", checks=False).model
    assert foldwise.test(model, frame.astype(int)).to_dict()["test"]["score"] == 1


def test_a_column_of_only_unseen_levels_is_rejected(fit_model, write_file):
    model = fit_model([2, 9] * 10, sex=["female", "male"] * 10)
    with pytest.raises(foldwise.InputError, match=r'line 3: "F" in column "sex".*"female" and "male"'):
        model.predict(write_file("sex,id\n,1\nF,2\nM,3\n"))
    assert model.predict(write_file("sex\nmale\nother\n"))[0] == pytest.approx(9)
    assert len(model.predict(write_file("sex,id\n,1\nNA,2\n"))) == 2


def test_test_rows_may_all_have_unseen_levels_which_is_reported():
    frame = pd.DataFrame({"site": ["a", "b"] * 20, "y": VALUES})
    result = foldwise.compare(frame, target="y", models="ridge", checks=False, test=frame.assign(site="c"))
    assert any('Every value of "site"' in note for note in result.to_dict()["notes"])


def test_levels_that_seldom_repeated_may_all_be_new(fit_model, write_file):
    model = fit_model(
        VALUES, options={"models": "ridge", "keep": "name"}, name=format_values("user {}x"), x=VALUES
    )
    assert len(model.predict(write_file("name,x\nnew,1\nnewer,2\n"))) == 2


def test_codes_match_as_text_unless_a_container_has_lost_it(fit_model, write_file):
    model = fit_model([1, 2, 3] * 10, code=["042", "0042", "007"] * 10)
    assert model.predict(write_file("code\n0042\n042\n7\n")) == pytest.approx([2, 1, 3])
    with pytest.raises(foldwise.InputError, match="more than one"):
        model.predict(pd.DataFrame({"code": [7, 42]}))
    with pytest.raises(foldwise.InputError, match="unseen level"):
        model.predict(write_file("code\n0007\n00007\n"))
    with pytest.warns(UserWarning, match="training rows lack"):
        assert len(model.predict(write_file("code\n0007\n"))) == 1


def test_a_numeric_feature_stays_numeric_when_it_is_zero_padded(fit_model, write_file):
    assert fit_model(VALUES, x=VALUES).predict(write_file("x\n007\n012\n")) == pytest.approx([7, 12])


def test_one_column_never_matches_two_features(fit_model, write_file):
    model = fit_model(VALUES + VALUES**2, t=VALUES, T=VALUES**2)
    assert model.predict(write_file("T,t\n4,2\n")) == pytest.approx([6])
    with pytest.raises(foldwise.InputError, match='needs: "T"'):
        model.predict(write_file("t\n2\n"))
    with pytest.raises(foldwise.InputError, match='needs: "Y"'):
        fit_model(VALUES, Y=VALUES).predict(write_file("y\n2\n"))


def test_empty_and_constant_columns_are_not_needed(fit_model, write_file):
    model = fit_model(VALUES, x=VALUES, note=[""] * 40, year=[2024] * 40, site=["a"] * 40)
    for text in ("x\n3\n", "x,note,year,site\n3,late,2024,b\n"):
        assert model.predict(write_file(text)) == pytest.approx([3])


def test_a_column_that_only_the_test_rows_fill_is_no_feature():
    frame = pd.DataFrame({"t": VALUES, "late": np.where(VALUES > 35, 1.5, np.nan), "y": VALUES % 7})
    result = foldwise.compare(frame, target="y", models="ridge", time="t", test_from=30, checks=False)
    assert result.to_dict()["features"] == ["t"]


def test_a_time_baseline_needs_only_the_time(fit_model, write_file):
    model = fit_model(VALUES, options={"models": "last_value", "time": "t"}, t=VALUES, x=VALUES % 3)
    assert model.predict(write_file("t,other\n50,a\n,\n")) == pytest.approx([41, 41])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,z\n,\n1,a\n,\n\n2,b\n,\n\n", [21.5, 1, 21.5, 2, 21.5]),
        ("x,z\n,\n", [21.5]),
        ('x\n1\n\n2\n""\n\n', [1, 21.5, 2, 21.5]),
        ("x\tz\n1\ta\n\t\nNA\tNA\n", [1, 21.5, 21.5]),
    ],
)
def test_predict_has_a_row_for_each_record(fit_model, write_file, tmp_path, text, expected):
    assert fit_model(VALUES, x=VALUES).predict(write_file(text)) == pytest.approx(expected)
    printed = pd.read_csv(io.StringIO(run_program("predict", tmp_path / "model", write_file(text)).stdout))
    assert printed["row"].tolist() == list(range(1, len(expected) + 1))


def test_split_and_out_of_fold_number_rows_as_records(write_file, run_split):
    frame = (
        pd.DataFrame({"x": VALUES, "y": VALUES * 2.5}).reindex(range(-1, 42)).sample(frac=1, random_state=0)
    )
    path = write_file(frame.to_csv(index=False))
    is_empty = frame["y"].isna().tolist()
    assert run_split(path, "--target", "y", "--folds", 4)["fold"].isna().tolist() == is_empty
    held_out = foldwise.compare(path, target="y", models="ridge", folds=4, checks=False).out_of_fold()
    assert held_out["actual"].tolist() == frame["y"].iloc[held_out.index].tolist()


def test_a_level_called_total_is_a_row(fit_model, write_file):
    model = fit_model([1, 5] * 10, part=["Men", "Total"] * 10)
    assert model.predict(write_file("part\nMen\nMen\nTotal\n")) == pytest.approx([1, 1, 5])


def test_a_surveys_second_header_is_skipped_above_a_single_new_row(write_file):
    header = "smokes,drinks,,y\nResponse,Tea,Coffee,Response\n"
    path = write_file(header + "Yes,Tea,,high\nNo,,Coffee,low\nNo,Tea,,low\n" * 10, "training.csv")
    result = foldwise.compare(path, target="y", models="tree", checks=False)
    assert result.to_dict()["rows"] == 30
    assert result.predict(write_file(header + "Yes,Tea,,\n")).tolist() == ["high"]


def test_new_rows_have_a_header_if_training_had_one(fit_model, write_file):
    model = fit_model(VALUES, **{"2020": VALUES})
    assert model.predict(write_file("2020\n3\n")) == pytest.approx([3])


def test_new_rows_without_a_header_keep_an_empty_first_column(write_file):
    path = write_file(
        "".join(f"{value % 2},{value % 9},{value % 9 + 0.5}\n" for value in VALUES), "training.csv"
    )
    model = foldwise.compare(path, target="3", models="linear", header=False, checks=False).model
    assert model.predict(write_file(",7\n")) == pytest.approx([7.5])


def test_models_of_format_1_read_new_kinds_of_field_as_they_did(write_file):
    model = foldwise.load(ROOT / "tests" / "serialization" / "format_1" / "ridge.model")
    plain = model.predict(write_file("day,x,z,colour\n2024-02-09 23:00,7,50,violet\n"))
    assert model.predict(write_file("DAY,x,z,colour\n2024-02-10 00:00+01:00,007,50%,grey\n")) == plain


def test_files_of_format_2_still_predict_what_they_did():
    directory = ROOT / "tests" / "serialization" / "format_2"
    expected = json.loads((directory / "predictions.json").read_text())
    predicted = foldwise.load(directory / "linear.model").predict(directory / "rows.csv")
    assert predicted == pytest.approx(expected, abs=1e-6)

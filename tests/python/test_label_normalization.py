"""Labels that vary in case or padding give the result of normalized ones, or an error."""

import io

import numpy as np
import pandas as pd
import pytest

RUN = ("--target", "y", "--model", "logistic:C=1")


@pytest.fixture
def clean():
    random = np.random.default_rng(0)
    x = random.normal(size=80)
    return pd.DataFrame({"x": x, "y": np.where(x + random.normal(size=80) > 0, "Yes", "No")})


def replace_labels(table, yes, no):
    labels = table["y"].copy()
    labels[::5] = labels[::5].map({"Yes": yes, "No": no})
    return table.assign(y=labels)


@pytest.mark.parametrize(("yes", "no"), [("yes", "No"), ("YES", "no"), ("Yes.", " No "), ("\uff39es", "NO")])
def test_case_variants_of_a_label_are_one_class(clean, yes, no, foldwise_json, write_table):
    expected = foldwise_json("compare", write_table(clean), *RUN, "--test", 0.2)
    path = write_table(replace_labels(clean, yes, no))
    result = foldwise_json("compare", path, *RUN, "--test", 0.2, "--positive", yes)
    for part in ("models", "winner", "test", "positive"):
        assert result[part] == expected[part]
    assert f'"{yes}" as "Yes"' in result["notes"][0]
    assert "different values" not in str(result)


def test_categorical_keeps_every_variant(clean, foldwise_json, write_table):
    result = foldwise_json(
        "compare", write_table(replace_labels(clean, "yes", "No")), *RUN, "--categorical", "y"
    )
    assert result["classes"] == ["No", "Yes", "yes"]


@pytest.mark.parametrize("labels", [["AA", "Aa", "aa"], ["AaBb", "aabb"], ["A", "Y", "a", "y"]])
def test_case_that_may_be_a_code_is_rejected_as_ambiguous(
    clean, labels, foldwise_cli, foldwise_json, write_table
):
    path = write_table(clean.assign(y=np.resize(labels, len(clean))))
    process = foldwise_cli("compare", path, *RUN)
    assert process.returncode == 2
    assert f'"y" has both "{labels[0]}" and' in process.stderr
    assert foldwise_json("compare", path, *RUN, "--task", "classification")["classes"] == labels


def test_one_label_in_two_cases_is_a_constant_target(clean, foldwise_cli, write_table):
    process = foldwise_cli("compare", write_table(clean.assign(y=["Yes", "yes"] * 40)), *RUN)
    assert (process.returncode, "is constant" in process.stderr) == (2, True)


def test_other_tables_may_have_classes_in_another_case(clean, foldwise_json, write_table, tmp_path):
    foldwise_json("compare", write_table(clean), *RUN, "--save", tmp_path / "m")
    tested = [
        foldwise_json("test", tmp_path / "m", write_table(rows))["test"]
        for rows in (clean, clean.assign(y=clean["y"].str.upper()))
    ]
    assert tested[0] == tested[1]
    predictions = clean.assign(guess=np.where(clean["x"] > 0, "yes", "no"))
    scored = foldwise_json("score", write_table(predictions), "--target", "y", "--predictions", "guess")
    assert scored["winner"]["score"] == pytest.approx(np.mean((clean["x"] > 0) == (clean["y"] == "Yes")))


def test_case_variants_in_a_feature_are_reported(clean, foldwise_json, write_table):
    result = foldwise_json("compare", write_table(clean.assign(town=["Rome", "rome"] * 40)), *RUN)
    assert 'Read "Rome" and "rome" as different values in "town".' in result["notes"]


@pytest.fixture
def predict(foldwise_json, foldwise_cli, write_table, tmp_path):
    """Fits least squares to a table, and returns the predictions and warnings for the rows in a text."""

    def fit_and_predict(table, text):
        model = ("--model", "linear", "--no-checks", "--save", tmp_path / "m")
        foldwise_json("compare", write_table(table), "--target", "y", "--task", "regression", *model)
        process = foldwise_cli("predict", tmp_path / "m", "-", input=text)
        assert process.returncode == 0, process.stderr
        return pd.read_csv(io.StringIO(process.stdout))["prediction"].tolist(), process.stderr

    return fit_and_predict


def test_new_rows_may_format_booleans_differently(predict):
    table = pd.DataFrame({"flag": ["TRUE", "FALSE"] * 10, "y": [5, 1] * 10})
    assert predict(table, "flag,id\nTrue,1\nfalse,2\n") == (pytest.approx([5, 1]), "")


def test_a_first_row_of_words_among_codes_is_predicted(predict):
    table = pd.DataFrame({"doors": ["2", "5more"] * 12, "seats": ["4", "4", "more", "more"] * 6})
    table["y"] = 1 + 2 * (table["doors"] == "5more") + 4 * (table["seats"] == "more")
    assert predict(table, "doors,seats\n5more,more\n2,4\n2,4\n") == (pytest.approx([7, 1, 1]), "")


def test_predict_says_that_it_skipped_a_row_of_units(predict):
    table = pd.DataFrame({"a": np.arange(20.0) % 7, "b": np.arange(20.0) ** 2}).eval("y = a + b")
    values, diagnostics = predict(table, "a,b\nkg,cm\n1.5,2\n3,4\n")
    assert values == pytest.approx([3.5, 7])
    assert "Skipped the units or descriptions on line 2." in diagnostics

"""New rows in every layout, and columns that are passed beside the table."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise
from foldwise import _engine

RANDOM = np.random.default_rng(0)
# More than two blocks of rows, and a partial vector of columns.
X = RANDOM.integers(-50, 50, (2101, 7)).astype(float)
Y = X @ RANDOM.normal(size=7) + RANDOM.normal(size=len(X))
FRAME = pd.DataFrame(X, columns=list("abcdefg"))
OPTIONS = {"models": "ridge:alpha=1", "folds": 2, "checks": False}
EXPECTED = make_pipeline(StandardScaler(), Ridge()).fit(X, Y).predict(X)


@pytest.fixture(scope="module")
def model():
    return foldwise.compare(FRAME, Y, **OPTIONS).model


@pytest.mark.parametrize(
    "new_rows",
    [
        X,
        np.asfortranarray(X),
        FRAME,
        pd.DataFrame(X, columns=FRAME.columns, copy=False),
        FRAME[::-1].copy()[::-1],
        FRAME.astype({"a": "int8", "b": "int64", "c": "int64", "d": "float32", "e": "Float64"}),
        FRAME.rename(columns=str.upper).iloc[:, ::-1].assign(comment="unused", ratio=np.inf),
    ],
)
def test_every_layout_of_the_same_rows_gets_the_same_predictions(model, new_rows):
    np.testing.assert_allclose(model.predict(new_rows), EXPECTED, atol=1e-9)
    np.testing.assert_array_equal(model.predict(new_rows[:1]), model.predict(X)[:1])


@pytest.mark.parametrize(
    "convert", [np.asarray, np.asfortranarray, lambda X: pd.DataFrame(X, columns=FRAME.columns)]
)
@pytest.mark.parametrize("method", ["predict", "predict_interval"])
def test_an_infinite_value_in_new_rows_is_located(model, convert, method):
    values = X.copy()
    values[2050, 5] = values[3, 6] = -np.inf
    with pytest.raises(foldwise.InputError, match=r'row 2,?051.*"f".*not a finite number'):
        getattr(model, method)(convert(values))


def test_score_finds_a_column_by_any_reference_and_ignores_the_others():
    frame = FRAME.assign(y=Y, comment="unused", ratio=np.inf)
    expected = root_mean_squared_error(Y, X[:, 1])
    for reference in ("b", "B", "2"):
        assert foldwise.score(frame, target="y", predictions=reference).winner.score == pytest.approx(
            expected
        )
    with pytest.raises(foldwise.InputError, match="not a finite number"):
        foldwise.score(frame, target="y", predictions="ratio")


def test_split_assigns_the_same_folds_without_the_checks():
    frame = FRAME.assign(y=Y)
    pd.testing.assert_frame_equal(
        foldwise.split(frame, target="y", checks=False), foldwise.split(frame, target="y")
    )


def test_predict_frame_keeps_the_index_of_a_frame(model):
    predictions = model.predict_frame(FRAME.iloc[[102, 100]])["prediction"]
    assert predictions.to_dict() == pytest.approx({102: EXPECTED[102], 100: EXPECTED[100]})


def test_a_time_and_series_beside_the_table_are_not_needed_to_predict():
    times, series = np.divmod(np.arange(len(X)), 3)
    target = Y + 100 * np.sin(times / 20)
    expected = make_pipeline(StandardScaler(), Ridge()).fit(X, target).predict(X[:2])
    result = foldwise.compare(X, target, time=times, group=series, **OPTIONS)
    np.testing.assert_allclose(result.predict(X[:2]), expected, atol=1e-9)
    assert foldwise.compare(X, target, time=times, lags="auto", **OPTIONS).winner.variant == "lags"


def test_time_takes_a_list_of_date_components():
    days = pd.date_range("2020-01-01", periods=200)
    frame = FRAME[:200].assign(year=days.year, month=days.month, day=days.day, y=Y[:200])
    result = foldwise.compare(frame, target="y", time=["year", "month", "day"], **OPTIONS)
    assert result.to_dict()["plan"]["column"] == "year,month,day"


@pytest.mark.parametrize("convert", [np.asarray, pd.Index])
def test_by_takes_an_array_of_values(convert):
    labels = np.where(np.arange(len(X)) < 700, "early", "late")
    segments = foldwise.compare(X, Y, by=convert(labels), **OPTIONS).to_dict()["segments"]
    assert {segment["value"]: segment["rows"] for segment in segments} == {"early": 700, "late": 1401}


def test_a_loaded_sparse_model_takes_a_dense_array(tmp_path):
    result = foldwise.compare(sparse.csr_array(X), Y, **OPTIONS)
    result.save(tmp_path / "model")
    expected = result.predict(sparse.csr_array(X[:3]))
    np.testing.assert_array_equal(foldwise.load(tmp_path / "model").predict(X[:3]), expected)


def test_inputs_of_the_wrong_shape_get_a_hint(model):
    with pytest.raises(foldwise.InputError, match=r"has 1 column, but .* frame\.iloc\[\[0\]\]"):
        model.predict(FRAME.iloc[0])
    with pytest.raises(foldwise.InputError, match="one value for each row"):
        foldwise.compare(X, sparse.csr_array(X[:, :2]), **OPTIONS)


def test_a_message_quotes_the_choice_that_follows_a_flag():
    message = "Use a longer --horizon, --drop for a column, or --lags none."
    assert _engine.replace_flags(message, []) == 'Use a longer horizon=, drop= for a column, or lags="none".'

"""Every kind of input gives the command line's result."""

import gc
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reference import make_random_table
from sklearn.linear_model import LinearRegression, Ridge

import foldwise

MODELS = ["logistic:C=0.1,1", "tree:max_leaf_nodes=4"]


def get_split_scores(result):
    result = result if isinstance(result, dict) else result.to_dict()
    return np.array(
        [candidate["split_scores"] for model in result["models"] for candidate in model["candidates"]]
    )


@pytest.fixture
def table():
    table = make_random_table(class_count=3)
    table["flag"] = table["x0"] > table["x0"].median()
    table["count"] = (table["x1"] * 3).round().astype("Int64")
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.index * 7 % 90, unit="D")
    return table


def make_masked_strings(series):
    return np.ma.array(series.fillna("hidden").to_numpy(str), mask=series.isna().to_numpy())


FORMS = {
    "pandas": lambda table: table,
    "pandas with categories": lambda table: table.astype({"c0": "category", "y": "category"}),
    "pandas with objects": lambda table: table.astype({"c0": object, "x2": object, "flag": object}),
    "pandas with another index": lambda table: table.set_axis(table.index[::-1] * 3),
    "polars": pl.from_pandas,
    "pyarrow": pa.Table.from_pandas,
    "dict": lambda table: {name: table[name].tolist() for name in table},
    "record array": lambda table: table.to_records(index=False),
    "masked strings": lambda table: dict(table) | {"c0": make_masked_strings(table["c0"])},
    "strings": lambda table: dict(table) | {"c0": table["c0"].fillna("").to_numpy(str)},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_frame_scores_as_its_file_does(form, table, tmp_path, foldwise_json):
    path = tmp_path / "table.csv"
    table.to_csv(path, index=False)
    flags = ["--target", "y", "--fold-column", "fold", "--metric", "log_loss", "--no-checks"]
    expected = foldwise_json("compare", path, *flags, "--model", MODELS[0], "--model", MODELS[1])
    options = {"target": "y", "fold_column": "fold", "metric": "log_loss", "checks": False, "models": MODELS}
    result = foldwise.compare(FORMS[form](table), **options)
    assert result.to_dict()["features"] == expected["features"]
    np.testing.assert_allclose(get_split_scores(result), get_split_scores(expected), rtol=1e-9)


def test_a_path_gives_the_command_lines_json(table, tmp_path, foldwise_json):
    path = tmp_path / "table.csv"
    table.to_csv(path, index=False, sep=";")
    expected = foldwise_json(
        "compare", path, "--target", "y", "--drop", "fold,day", "--test", "0.2", "--seed", 3
    )
    result = foldwise.compare(path, target="y", drop=["fold", "day"], test=0.2, seed=3).to_dict()
    assert result | {"seconds": 0} == expected | {"seconds": 0}


LAYOUTS = {
    "rows": lambda x: x,
    "columns": np.asfortranarray,
    "some columns of a wider array": lambda x: np.hstack([x, x])[:, :3],
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "backwards": lambda x: x[::-1].copy()[::-1],
    "float32": lambda x: x.astype(np.float32),
    "integers": lambda x: x.astype(int),
    "lists": lambda x: x.tolist(),
    "objects": lambda x: x.astype(object),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_array_of_any_layout_gives_least_squares(layout):
    random = np.random.default_rng(0)
    x = random.integers(-50, 50, size=(60, 3)).astype(float)
    y = x @ [1, -2, 0.5] + random.normal(size=60)
    given = LAYOUTS[layout](x)
    predicted = foldwise.compare(given, y, models="linear", checks=False).predict(given)
    np.testing.assert_allclose(predicted, LinearRegression().fit(x, y).predict(x), rtol=1e-9)


def test_a_row_major_array_is_borrowed_and_released():
    x = np.random.default_rng(0).normal(size=(50, 4))
    result = foldwise.compare(x, x[:, 0] ** 2, models="ridge", checks=False)
    assert np.shares_memory(result._live.engine_result.numeric_features, x)
    alive = weakref.ref(x)
    del x, result
    gc.collect()
    assert alive() is None


def test_a_refit_on_an_array_that_has_changed_is_rejected():
    x = np.random.default_rng(0).normal(size=(50, 4))
    result = foldwise.compare(x, x[:, 0] ** 2, models="ridge", checks=False)
    x *= 2
    with pytest.raises(foldwise.InputError, match="changed since"):
        result.predict(x)


def test_a_wide_frame_scores_as_its_array_does():
    x = np.random.default_rng(0).normal(size=(30, 700))
    results = [
        foldwise.compare(data, x[:, 0], models="ridge:alpha=5", checks=False) for data in (x, pd.DataFrame(x))
    ]
    np.testing.assert_allclose(*map(get_split_scores, results), rtol=1e-12)


@pytest.mark.parametrize("form", ["pandas", "polars"])
def test_a_target_taken_from_the_frame_is_no_feature(table, form):
    table = FORMS[form](table)
    result = foldwise.compare(table, table["y"], models="tree", checks=False)
    assert "y" not in result.to_dict()["features"]


def test_roles_can_be_given_as_arrays():
    table = make_random_table(weights=True)
    options = {"models": "ridge:alpha=1", "checks": False}
    named = foldwise.compare(table, target="y", weight="weight", fold_column="fold", **options)
    y, weight, fold = (table.pop(name).to_numpy() for name in ("y", "weight", "fold"))
    given = foldwise.compare(table, y, weight=weight, fold_column=fold, **options)
    np.testing.assert_array_equal(get_split_scores(given), get_split_scores(named))


@pytest.mark.parametrize("labels", [[3, 7], ["3", "7"], [False, True], ["no", "yes"], [0.5, 2.5]])
def test_classes_come_back_as_they_were_given(labels):
    x = np.linspace(-1, 1, 40) ** 3
    y = np.array(labels)[(x > 0).astype(int)]
    predicted = foldwise.compare(x, y, models="tree", checks=False).predict([-5.0, 5.0]).tolist()
    assert predicted == labels
    assert type(predicted[0]) is type(labels[0])


def test_padding_and_case_do_not_make_more_classes():
    x = np.linspace(-1, 1, 40) ** 3
    y = np.where(x > 0, "yes", "no").astype(object)
    y[[0, 1, -1]] = "no ", "No", " yes"
    result = foldwise.compare(x, y, models="tree", checks=False)
    assert result.model.classes.tolist() == ["no", "yes"]
    assert result.predict(x).tolist() == [label.strip().lower() for label in y]


@pytest.mark.parametrize("dtype", ["Int64", "UInt64", "int64[pyarrow]", object, np.int64])
def test_identifiers_that_a_double_cannot_distinguish_stay_distinct(dtype):
    groups = pd.Series(2**60 + np.arange(30) // 5, dtype=dtype)
    folds = foldwise.split(X, X[:, 0], group=groups, folds=6)["fold"].to_numpy().reshape(6, 5)
    assert sorted(map(tuple, folds)) == [(fold,) * 5 for fold in np.unique(folds)]


@pytest.mark.parametrize("dtype", ["U3", "U40", "S3", np.dtypes.StringDType(), object])
def test_strings_of_any_type_are_the_same_classes(dtype):
    x = np.arange(45) % 3
    names = ["b", "ab", "abc"]
    y = np.repeat(np.array(names, dtype)[x], 2)[::2]
    assert foldwise.compare(x, y, models="tree", checks=False).predict([0, 1, 2]).tolist() == names


def insert_infinity(x):
    x = x.copy()
    x[4, 1] = np.inf
    return x


X = np.random.default_rng(0).normal(size=(30, 3))
INVALID_INPUTS = [
    ((insert_infinity(X), X[:, 0]), {}, 'row 5.*"x1".*not a finite number'),
    ((np.asfortranarray(insert_infinity(X)), X[:, 0]), {}, "not a finite number"),
    ((X, X[:29, 0]), {}, "30 rows, but .* 29 values"),
    ((X, X), {}, "one value for each row"),
    ((X[None], X[:, 0]), {}, "rows by columns"),
    ((X,), {}, "needs target="),
    ((X, X[:, 0]), {"target": "x0"}, "Choose one"),
    ((X, X[:, 0]), {"drop": [1]}, "not a column's name"),
    ((X, X[:, 0]), {"folds": 31}, "Use folds=30"),
    ((X, X[:, 0]), {"folds": 2.5}, "^folds "),
    ((X, X[:, 0]), {"nested": "no"}, "True or False"),
    ((X, X[:, 0]), {"models": [LinearRegression]}, "is not a model"),
    ((X, X[:, 0]), {"models": []}, "models is empty"),
    (("no-such-file.csv",), {"target": "y"}, "no-such-file.csv"),
]


@pytest.mark.parametrize(("arguments", "options", "message"), INVALID_INPUTS)
def test_invalid_input_gets_one_clear_message(arguments, options, message):
    with pytest.raises(foldwise.InputError, match=message):
        foldwise.compare(*arguments, **options)


def test_an_unknown_keyword_suggests_the_nearest():
    with pytest.raises(TypeError, match='Did you mean "folds"'):
        foldwise.compare(X, X[:, 0], fols=3)
    with pytest.raises(TypeError, match="no option 'goal'"):
        foldwise.compare(X, X[:, 0], goal=3)


@pytest.mark.parametrize(
    ("keyword", "hint"),
    [
        ("scoring", '"metric"'),
        ("sample_weight", '"weight"'),
        ("random_state", '"seed"'),
        ("param_grid", "Pair"),
    ],
)
def test_scikit_learns_keywords_get_a_suggestion(keyword, hint):
    with pytest.raises(TypeError, match=hint):
        foldwise.tune(X, X[:, 0], **{keyword: 1})


@pytest.mark.parametrize("model", ["ridge", Ridge()])
def test_each_of_a_list_of_grids_is_a_model(model):
    grids = [{"alpha": [1, 2]}, {"alpha": [30]}]
    result = foldwise.compare(X, X[:, 0], models=(model, grids), checks=False).to_dict()
    tried = [
        [candidate["params"]["alpha"] for candidate in entry["candidates"]] for entry in result["models"]
    ]
    assert sorted(map(sorted, tried)) == [[1, 2], [30]]


def test_calls_that_return_bare_rows_warn_of_a_skipped_line(tmp_path):
    x = np.linspace(0.5, 9.5, 40)
    frame = pd.DataFrame({"length": x, "mass": 2 * x})
    model = foldwise.compare(frame, target="mass", models="linear").model
    header, *rows = frame.to_csv(index=False).splitlines()
    path = tmp_path / "units.csv"
    path.write_text("\n".join([header, "cm,kg", *rows]))
    with pytest.warns(UserWarning, match="line 2") as caught:
        np.testing.assert_allclose(model.predict(path), 2 * x)
        assert len(foldwise.split(path, target="mass")) == len(x)
    assert [warning.filename for warning in caught] == [__file__, __file__]

"""predict --interval, and predict_interval."""

import csv
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, needs_two_cores, run_benchmark
from sklearn.linear_model import LinearRegression, LogisticRegression

import foldwise


def make_features(row_count, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.uniform(-1, 1, (row_count, 3)), columns=list("abc")), random


def make_heteroscedastic(row_count, seed=0):
    table, random = make_features(row_count, seed)
    return table.assign(y=5 * table.a + np.exp(table.c) * random.normal(size=row_count))


def make_classes(row_count, class_count, seed=0):
    table, random = make_features(row_count, seed)
    utilities = 2 * table.to_numpy()[:, :class_count] + random.gumbel(size=(row_count, class_count))
    return table.assign(y=np.array(["p", "q", "r"])[utilities.argmax(axis=1)])


def fit_model(table, model="linear", **options):
    return foldwise.compare(table, target="y", model=model, quiet=True, **options).model


def compute_coverage(bounds, actual):
    return np.mean((bounds[:, 0] <= actual) & (actual <= bounds[:, 1]))


def test_constant_noise_gives_the_ranked_residuals():
    table, random = make_features(199, 0)
    table["y"] = table.a + random.normal(size=199)
    result = foldwise.compare(table, target="y", model="linear", repeats=1)
    held_out = result.out_of_fold()
    residuals = np.sort(held_out.actual - held_out.prediction)
    offsets = result.predict_interval(table) - result.predict(table)[:, None]
    # Ranks 200 * 0.05 and 200 * 0.95.
    np.testing.assert_allclose(offsets, np.tile(residuals[[9, 189]], (199, 1)), atol=0.05)


@pytest.mark.parametrize("model", ["linear", LinearRegression()], ids=["built-in", "external"])
def test_the_width_follows_a_column_that_moves_only_the_noise(model):
    fresh = make_heteroscedastic(10_000, seed=1)
    bounds = pickle.loads(pickle.dumps(fit_model(make_heteroscedastic(3000), model))).predict_interval(fresh)
    for rows in (fresh.c < -0.6, fresh.c > 0.6):
        assert compute_coverage(bounds[rows], fresh.y[rows]) == pytest.approx(0.9, abs=0.04)
        expected = 2 * 1.645 * np.exp(fresh.c[rows]).mean()
        assert np.diff(bounds[rows]).mean() == pytest.approx(expected, rel=0.15)


def test_skewed_errors_give_asymmetric_nested_intervals():
    table, random = make_features(3000, 0)
    model = fit_model(table.assign(y=table.a + random.exponential(size=3000)))
    offsets = model.predict_interval(table) - model.predict(table)[:, None]
    np.testing.assert_allclose(offsets.mean(axis=0), -np.log([0.95, 0.05]) - 1, atol=0.15)
    bounds = np.array([model.predict_interval(table, level) for level in (0.5, 0.9, 0.99, 0.995, 0.999)])
    assert (np.diff(bounds[:, :, 0], axis=0) <= 0).all() and (np.diff(bounds[:, :, 1], axis=0) >= 0).all()


@pytest.mark.parametrize("case", ["50 groups", "30 random walks", "leave-one-out"])
def test_coverage_follows_the_plan(case):
    process = run_benchmark("prediction_coverage", "--replicates", 4, case)
    assert process.returncode == 0, process.stderr
    (line,) = process.stdout.splitlines()[2:]
    assert 85 <= float(line.split("|")[3].strip(" %")) <= 95


def test_a_random_walks_interval_widens_with_the_lead_time():
    values = 500 + np.random.default_rng(0).normal(size=(200, 40)).cumsum(axis=0)
    weeks, series = np.indices(values.shape).reshape(2, -1)
    table = pd.DataFrame({"week": weeks, "series": series, "y": values.reshape(-1)})
    model = fit_model(table, "last_value", time="week", group="series", horizon=9)
    widths = np.diff(model.predict_interval(pd.DataFrame({"week": [200, 203, 208], "series": 0})))
    np.testing.assert_allclose(widths[:, 0], 2 * 1.645 * np.sqrt([1, 4, 9]), rtol=0.15)
    with pytest.warns(UserWarning, match="1 row further ahead than cross-validation measured"):
        model.predict_interval(pd.DataFrame({"week": [200, 230], "series": 0}))


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("model", ["logistic:C=1", "linear_svm:C=1", LogisticRegression()], ids=str)
def test_a_prediction_set_covers_and_holds_the_predicted_class(model, class_count):
    fitted, fresh = fit_model(make_classes(3000, class_count), model), make_classes(5000, class_count, seed=1)
    sets = fitted.predict_interval(fresh)
    assert sets.dtype == bool
    assert sets[fitted.classes == fresh.y.to_numpy(object)[:, None]].mean() == pytest.approx(0.9, abs=0.02)
    assert sets[fitted.classes == fitted.predict(fresh)[:, None]].all()


def test_a_set_holds_the_most_probable_class_under_a_low_threshold():
    table = make_classes(1000, 2)
    model = fit_model(table, "logistic:C=1", threshold=0.1, positive="q")
    probabilities = model.predict_proba(table)[:, 1]
    expected = np.column_stack([probabilities <= 0.5, probabilities > 0.1])
    np.testing.assert_array_equal(model.predict_interval(table, 0.8), expected)


def test_the_command_line_agrees_with_python(foldwise_cli, write_table, tmp_path):
    def predict_with_program(table, model):
        path, saved = write_table(table), tmp_path / "m.model"
        assert (
            foldwise_cli("compare", path, "--target", "y", "--model", model, "--save", saved).returncode == 0
        )
        return pd.read_csv(io.StringIO(foldwise_cli("predict", saved, path, "--interval", "80%").stdout))

    table = make_heteroscedastic(500)
    output = predict_with_program(table, "linear")
    assert list(output) == ["row", "prediction", "lower", "upper"]
    np.testing.assert_allclose(output[["lower", "upper"]], fit_model(table).predict_interval(table, 0.8))
    table = make_classes(500, 3)
    sets = fit_model(table, "lda").predict_interval(table, 0.8)
    expected = ["|".join(np.array(["p", "q", "r"])[members]) for members in sets]
    assert predict_with_program(table, "lda")["prediction_set"].tolist() == expected


def test_a_prediction_set_is_a_csv_record_whatever_the_class_names():
    table = make_classes(600, 3)
    table["y"] = table.y.map({"p": "left", "q": "left|right", "r": 'right "x"'})
    model = fit_model(table, "lda")
    expected = [list(model.classes[members]) for members in model.predict_interval(table, 0.95)]
    assert len({tuple(names) for names in expected}) > 3
    assert (
        list(csv.reader(model.predict_frame(table, interval=0.95).prediction_set, delimiter="|")) == expected
    )


def test_the_holdout_test_set_does_not_calibrate_the_intervals():
    table = make_heteroscedastic(400)
    changed = table.assign(t=np.arange(400), y=np.where(np.arange(400) >= 300, 100 * table.y, table.y))
    first, second = (
        fit_model(
            rows.assign(t=np.arange(400)), time="t", test_from=300, features=["a", "c"]
        ).predict_interval(changed[295:305])
        for rows in (table, changed)
    )
    np.testing.assert_array_equal(first, second)


def test_the_stored_size_does_not_grow_with_the_rows():
    result = foldwise.compare(make_heteroscedastic(50_000), target="y", model="linear", checks=False)
    size_without_intervals = len(result.model._engine_model.encode())
    assert 1000 < len(result.model._encode_file()) - size_without_intervals < 12_000


@needs_two_cores
def test_intervals_are_the_same_for_any_thread_count():
    table = make_heteroscedastic(5000)
    first, second = (fit_model(table, threads=count).predict_interval(table) for count in (1, 2))
    np.testing.assert_array_equal(first, second)


def test_exact_predictions_and_missing_features_give_finite_bounds():
    table = pd.DataFrame({"a": np.arange(200) % 2, "y": 2.5 * (np.arange(200) % 2)})
    model = fit_model(table, "tree", task="regression", checks=False)
    np.testing.assert_array_equal(model.predict_interval(table[:2]), [[0, 0], [2.5, 2.5]])
    bounds = fit_model(make_heteroscedastic(1000)).predict_interval({"a": [0], "b": [0], "c": [np.nan]})
    assert -5 < bounds[0, 0] < 0 < bounds[0, 1] < 5


def test_a_level_beyond_the_residuals_is_refused():
    table = make_heteroscedastic(39)
    model = fit_model(table)
    assert model.predict_interval(table, 0.95).shape == (39, 2)
    with pytest.raises(foldwise.InputError, match=r"at least 199 held-out rows.* on 39\..* is 0\.95\."):
        model.predict_interval(table, 0.99)
    with pytest.raises(foldwise.InputError, match="level must be between 0 and 1"):
        model.predict_interval(table, 90)


def test_a_model_without_residuals_says_so(foldwise_cli):
    samples = ROOT / "tests" / "serialization" / "format_1"
    process = foldwise_cli("predict", samples / "ridge.model", samples / "rows.csv", "--interval", "0.9")
    assert (process.returncode, process.stdout) == (2, "")
    assert "holds no held-out residuals" in process.stderr

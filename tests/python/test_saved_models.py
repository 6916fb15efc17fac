"""--save, predict and test."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, run_program
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import mean_absolute_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FORMAT_1 = ROOT / "tests" / "serialization" / "format_1"

AMOUNT = ["--target", "amount", "--drop", "answer,grade", "--metric", "mae"]
ANSWER = ["--target", "answer", "--drop", "amount,grade"]
GRADE = ["--target", "grade", "--drop", "amount,answer"]
BY_TIME = [*AMOUNT, "--time", "day", "--group", "colour"]
MODELS = {
    "baseline": ["baseline", *GRADE],
    "last_value": ["last_value", *BY_TIME],
    "same_season": ["same_season:period=7", *BY_TIME],
    "linear": ["linear", *AMOUNT],
    "ridge": ["ridge:alpha=2", *AMOUNT],
    "ridge_log": ["ridge:alpha=2", *AMOUNT, "--target-transform", "log"],
    "lasso": ["lasso:alpha=0.1", *AMOUNT],
    "elastic_net": ["elastic_net:alpha=0.1", *AMOUNT],
    "logistic": ["logistic:C=1", *GRADE],
    "lda": ["lda", *ANSWER],
    "naive_bayes": ["naive_bayes:var_smoothing=1e-3", *GRADE],
    "polynomial": ["polynomial:degree=2:alpha=1", *AMOUNT],
    "tree": ["tree:max_leaf_nodes=6", *GRADE],
    "knn": ["knn:n_neighbors=3", *GRADE],
    "svm": ["svm:C=1", *GRADE],
    "svm_linear": ["svm:kernel=linear", *AMOUNT],
    "svm_calibrated": ["svm:C=1", *ANSWER, "--cost", "fn=3,fp=1"],
    "forest": ["forest:n_estimators=3", *AMOUNT],
    "boosting": ["boosting:max_iter=3:min_samples_leaf=5", *ANSWER],
}
FORMAT_1_MODELS = list(MODELS)
MODELS["linear_svm"] = ["linear_svm:C=1", *GRADE]
EXACT_TREE_MODELS = {
    "extra_trees": ["extra_trees:n_estimators=2:min_samples_leaf=4", *GRADE],
    "gradient_boosting": ["gradient_boosting:n_estimators=3:loss=exponential", *ANSWER],
    "adaboost": ["adaboost:n_estimators=4", *GRADE],
    "adaboost_regression": ["adaboost:n_estimators=4", *AMOUNT],
}
MODELS |= EXACT_TREE_MODELS
MODELS["ensemble"] = ["ensemble", *AMOUNT, "--model", "knn:n_neighbors=2", "--model", "tree:max_depth=3"]
MODELS["seasonal_growth"] = ["seasonal_growth:period=7:window=4", *BY_TIME]
MODELS["mlp"] = ["mlp:max_iter=20:hidden_layer_sizes=6x4:solver=muon:learning_rate_init=0.03", *GRADE]


def make_random_rows(count, seed=0, first_day="2024-01-01"):
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(2, count)).round(2)
    colour = random.choice(["red", "green", "blue"], count)
    signal = x - z + (colour == "red")
    noisy = signal + random.normal(size=(3, count))
    return pd.DataFrame(
        {
            "day": pd.date_range(first_day, periods=count),
            "x": x,
            "z": np.where(random.random(count) < 0.1, np.nan, z),
            "colour": colour,
            "amount": (20 + noisy[0]).round(2),
            "answer": np.where(noisy[1] > 0.3, "yes", "no"),
            "grade": np.array(list("abc"))[np.digitize(noisy[2], [-0.5, 1])],
        }
    )


class ModelWorkspace:
    """Runs the program on data frames, in its own directory."""

    def __init__(self, directory):
        self.directory = directory
        self.model = directory / "saved.model"

    def write_table(self, rows, name="new.csv", **options):
        rows.to_csv(self.directory / name, index=False, **options)
        return self.directory / name

    def save_model(self, rows, model, *flags, **options):
        table = self.write_table(rows, "training.csv", **options)
        arguments = ["compare", table, "--model", model, *flags, "--save", self.model, "--json", "-"]
        return json.loads(run_successfully(*arguments, "--no-checks"))

    def predict(self, rows, **options):
        return pd.read_csv(
            io.StringIO(run_successfully("predict", self.model, self.write_table(rows, **options)))
        )

    def score_model(self, rows, *flags):
        return json.loads(run_successfully("test", self.model, self.write_table(rows), *flags, "--json", "-"))


def run_successfully(*arguments):
    process = run_program(*arguments)
    assert process.returncode == 0, process.stderr
    return process.stdout


def run_expecting_error(*arguments):
    process = run_program(*arguments)
    assert (process.returncode, process.stderr.count("\n")) == (2, 1), process.stderr
    return process.stderr


@pytest.fixture
def workspace(tmp_path):
    return ModelWorkspace(tmp_path)


def test_the_cases_cover_every_learner():
    names = run_expecting_error("compare", "-", "--model", "?").split("The models are ")[1]
    assert set(names.strip(".\n").replace(" and", ",").split(", ")) <= set(MODELS)


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_scores_as_it_did_before_it_was_saved(workspace, name):
    later = make_random_rows(30, seed=1, first_day="2024-04-01")
    later.loc[0, "colour"] = "violet"
    unsaved = workspace.save_model(
        make_random_rows(80), *MODELS[name], "--test-file", workspace.write_table(later, "later.csv")
    )
    tested = workspace.score_model(later)
    assert tested["test"]["score"] == unsaved["test"]["score"]
    assert tested["test"]["promised"]["interval"] == unsaved["winner"]["interval"]

    target = unsaved["target"]
    predicted, actual = workspace.predict(later.drop(columns=target))["prediction"], later[target]
    expected = {
        "mae": lambda: mean_absolute_error(actual, predicted),
        "accuracy": lambda: np.mean(actual == predicted),
        "cost": lambda: np.mean((actual != predicted) * np.where(actual == "yes", 3, 1)),
    }
    assert tested["test"]["score"] == pytest.approx(expected[tested["metric"]]())


@pytest.mark.parametrize("name", FORMAT_1_MODELS)
def test_files_of_format_1_still_predict_what_they_did(name):
    expected = pd.DataFrame(json.loads((FORMAT_1 / "predictions.json").read_text())[name])
    printed = run_successfully("predict", FORMAT_1 / f"{name}.model", FORMAT_1 / "rows.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), expected, rtol=1e-9)


@pytest.mark.parametrize("name", ["linear_svm", "mlp"])
def test_a_learner_of_format_2_still_predicts_what_it_did(name):
    directory = FORMAT_1.with_name("format_2")
    printed = run_successfully("predict", directory / f"{name}.model", FORMAT_1 / "rows.csv")
    # The network computes in single precision, whose rounding depends on the processor.
    expected = pd.read_csv(directory / f"{name}_predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), expected, rtol=1e-4)


@pytest.mark.parametrize("name", [*EXACT_TREE_MODELS, "ensemble"])
def test_a_stored_ensemble_still_predicts_what_it_did(name):
    directory = FORMAT_1.with_name("format_2")
    printed = run_successfully("predict", directory / f"{name}.model", FORMAT_1 / "rows.csv")
    expected = pd.read_csv(directory / f"{name}_predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), expected, rtol=1e-9)


def list_json_paths(value, path=()):
    """The path and type of every node of a JSON value."""
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    return {(path, type(value))}.union(*(list_json_paths(member, (*path, key)) for key, member in members))


def test_a_checkpoint_of_format_1_resumes_whole_and_its_result_keeps_every_field(tmp_path, foldwise_json):
    checkpoint = shutil.copy(FORMAT_1 / "run.journal", tmp_path / "run.journal")
    models = ["--model", "ridge:alpha=1,10", "--model", "tree:max_depth=1,2"]
    run = ["compare", FORMAT_1 / "training.csv", *AMOUNT, *models, "--folds", 3, "--repeats", 1]
    result, stored = (
        foldwise_json(*run, "--resume", checkpoint),
        json.loads((FORMAT_1 / "run.json").read_text()),
    )
    assert checkpoint.read_bytes() == (FORMAT_1 / "run.journal").read_bytes()
    for model, earlier in zip(result["models"], stored["models"], strict=True):
        assert model["candidates"] == earlier["candidates"]
    assert list_json_paths(stored) <= list_json_paths(result)


def test_probabilities_are_those_of_scikit_learn_on_all_rows_and_labels_follow_the_threshold(workspace):
    rows, new = make_random_rows(200).dropna(), make_random_rows(40, seed=1).dropna()
    workspace.save_model(
        rows, "logistic:C=0.5", "--target", "answer", "--features", "x,z", "--threshold", 0.2
    )
    reference = make_pipeline(StandardScaler(), LogisticRegression(C=0.5, tol=1e-10))
    expected = reference.fit(rows[["x", "z"]], rows["answer"]).predict_proba(new[["x", "z"]])
    predicted = workspace.predict(new)
    assert list(predicted) == ["row", "prediction", "probability_no", "probability_yes"]
    np.testing.assert_allclose(predicted.iloc[:, 2:], expected, atol=1e-4)
    assert list(predicted["prediction"] == "yes") == list(expected[:, 1] > 0.2)


def test_columns_are_matched_by_name_and_every_row_is_kept(workspace):
    rows = make_random_rows(100).dropna()
    workspace.save_model(rows, "linear", "--target", "amount", "--features", "x,z", "--drop-incomplete")
    new = pd.DataFrame({"note": list("pqr"), "Z": [1, None, 3], "x": [0.5, None, -1]})
    filled = new.rename(columns={"Z": "z"})[["x", "z"]].fillna(rows[["x", "z"]].mean())
    predicted = workspace.predict(new)
    assert list(predicted["row"]) == [1, 2, 3]
    expected = LinearRegression().fit(rows[["x", "z"]], rows["amount"]).predict(filled)
    np.testing.assert_allclose(predicted["prediction"], expected)


def test_absent_columns_are_named_and_never_taken_by_position(workspace):
    rows = make_random_rows(40).rename(columns={"z": "2"})
    workspace.save_model(rows, "linear", *AMOUNT)
    message = run_expecting_error(
        "predict", workspace.model, workspace.write_table(rows.drop(columns=["2", "colour"]))
    )
    assert 'lacks 2 columns that the model needs: "2" and "colour"' in message
    assert "foldwise predict" in run_expecting_error(
        "test", workspace.model, workspace.write_table(rows.drop(columns="amount"))
    )


def test_a_column_that_only_decided_the_splits_is_not_needed(workspace):
    rows = make_random_rows(80)
    workspace.save_model(rows, "linear", "--target", "amount", "--features", "x", "--time", "day")
    assert len(workspace.predict(rows[["x"]])) == 80


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%m/%d/%Y"])
def test_one_new_row_is_read_as_the_training_rows_were(workspace, date_format):
    rows = make_random_rows(100)
    workspace.save_model(rows, "ridge:alpha=1", *AMOUNT, "--missing", "-999", date_format=date_format)
    new = rows[rows["day"] == "2024-03-04"]
    expected = workspace.predict(new.assign(x=np.nan))
    assert workspace.predict(new.assign(x=-999), date_format=date_format).equals(expected)


def test_a_score_is_compared_with_the_cv_estimate_and_drift_is_named(workspace):
    workspace.save_model(
        make_random_rows(600, seed=2), "linear", "--target", "amount", "--features", "x,z,colour"
    )
    later = make_random_rows(2000, seed=1)
    same_distribution = workspace.score_model(later)
    assert same_distribution["test"]["within_promise"] and not same_distribution["findings"]
    shifted = workspace.score_model(
        later.assign(x=later["x"] + 2), "--report", workspace.directory / "page.html"
    )
    assert shifted["test"]["within_promise"] is False
    assert [(finding["kind"], finding["column"]) for finding in shifted["findings"]] == [("drift", "x")]
    assert "outside, and worse than" in (workspace.directory / "page.html").read_text()


def test_new_rows_are_weighted_as_in_training_or_a_note_is_added(workspace):
    rows = make_random_rows(60).assign(w=np.arange(60) % 4 + 1)
    workspace.save_model(rows, "linear", *AMOUNT, "--weight", len(rows.columns))
    predicted = workspace.predict(rows)["prediction"]
    weighted = mean_absolute_error(rows["amount"], predicted, sample_weight=rows["w"])
    assert workspace.score_model(rows[rows.columns[::-1]])["test"]["score"] == pytest.approx(weighted)
    assert "without weights" in workspace.score_model(rows.drop(columns="w"))["notes"][0]
    assert "no column" in run_expecting_error(
        "test", workspace.model, workspace.write_table(rows), "--weight", "absent"
    )


@pytest.mark.parametrize("name", ["ridge", "logistic", "lda", "last_value"])
def test_a_single_new_row_can_be_tested(workspace, name):
    workspace.save_model(make_random_rows(80), *MODELS[name])
    row = make_random_rows(1, first_day="2024-06-01")
    assert workspace.score_model(row, "--report", workspace.directory / "page.html")["test"]["rows"] == 1


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda file: file[:-1], "damaged or cut short"),
        (lambda file: file.replace(b"colour", b"colors"), "damaged or cut short"),
        (lambda file: file.replace(b"model 2", b"model 3", 1), "format 3, from a newer foldwise"),
        (lambda file: b"x,y\n1,2\n", "is not a foldwise model"),
        (lambda file: b"", "is not a foldwise model"),
    ],
)
def test_a_damaged_or_newer_file_is_rejected(workspace, corrupt, message):
    workspace.save_model(make_random_rows(40), *MODELS["ridge"])
    workspace.model.write_bytes(corrupt(workspace.model.read_bytes()))
    assert message in run_expecting_error("predict", workspace.model, workspace.directory / "training.csv")


def test_saving_requires_drop_or_keep_for_a_leaking_column(workspace):
    rows = make_random_rows(300)
    table = workspace.write_table(rows.assign(paid=(rows["answer"] == "yes") * (5 + rows["x"].abs())))
    command = ["compare", table, *ANSWER, "--model", "tree", "--save", workspace.model]
    message = run_expecting_error(*command, "--json", workspace.directory / "result.json")
    assert all(word in message for word in ['"paid"', "--drop", "--keep"])
    assert (workspace.directory / "result.json").exists() and not workspace.model.exists()
    for flag in ["--drop", "--keep"]:
        run_successfully(*command, flag, "paid")
        workspace.model.unlink()

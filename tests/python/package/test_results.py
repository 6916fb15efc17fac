"""The methods and properties of Result."""

import io
import json
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from reference import make_random_table, preprocess_split
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_absolute_error

import foldwise
from foldwise._runtime import progress

OPTIONS = {"target": "y", "fold_column": "fold", "checks": False}


@pytest.fixture(scope="module")
def table():
    return make_random_table()


@pytest.fixture(scope="module")
def tuned(table):
    return foldwise.tune(table, model=("ridge", {"alpha": [0.01, 3, 1000]}), **OPTIONS)


def predict_with_ridge(alpha, training, other):
    x_training, x_other = preprocess_split(training, other)
    return Ridge(alpha=alpha).fit(x_training, training["y"]).predict(x_other)


def test_predictions_are_those_of_a_refit_on_all_rows(table, tuned):
    new = make_random_table(row_count=20, seed=1)
    expected = predict_with_ridge(tuned.winner.params["alpha"], table, new)
    np.testing.assert_allclose(tuned.predict(new[new.columns[::-1]]), expected, rtol=1e-8)


def test_probabilities_are_in_the_order_of_the_classes():
    table = make_random_table(class_count=3)
    result = foldwise.compare(table, models="logistic:C=1", **OPTIONS)
    x, _ = preprocess_split(table, table)
    reference = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(x, table["y"])
    assert result.model.classes.tolist() == reference.classes_.tolist()
    np.testing.assert_allclose(result.predict_proba(table), reference.predict_proba(x), atol=1e-3)


def test_out_of_fold_predictions_line_up_with_the_input(table, tuned):
    held_out = table["fold"] == 2
    expected = predict_with_ridge(tuned.winner.params["alpha"], table[~held_out], table[held_out])
    np.testing.assert_allclose(tuned.out_of_fold()["prediction"][held_out], expected, rtol=1e-8)


def test_the_frame_has_a_row_for_each_candidate(tuned):
    frame = tuned.to_frame().query("model == 'ridge'")
    assert frame["param_alpha"].tolist() == [0.01, 3, 1000]
    np.testing.assert_allclose(frame.filter(like="split").mean(axis=1), frame["score"])
    assert frame.loc[frame["best"], "score"].item() == frame["score"].min() == tuned.winner.score


def test_a_pickle_predicts_and_reports_without_its_table(table, tuned):
    copy = pickle.loads(pickle.dumps(tuned))
    assert (copy.to_dict(), str(copy), copy.to_html()) == (tuned.to_dict(), str(tuned), tuned.to_html())
    np.testing.assert_array_equal(copy.predict(table), tuned.predict(table))
    with pytest.raises(foldwise.InputError, match="before pickling"):
        copy.out_of_fold()


def test_a_saved_model_serves_python_and_the_command_line(table, tuned, tmp_path, foldwise_cli):
    tuned.save(tmp_path / "model")
    table.to_csv(tmp_path / "rows.csv", index=False)
    printed = pd.read_csv(
        io.StringIO(foldwise_cli("predict", tmp_path / "model", tmp_path / "rows.csv").stdout)
    )
    np.testing.assert_allclose(printed["prediction"], tuned.predict(table), rtol=1e-12)
    np.testing.assert_array_equal(foldwise.load(tmp_path / "model").predict(table), tuned.predict(table))

    new = make_random_table(row_count=40, seed=1)
    expected = np.sqrt(np.mean((tuned.predict(new) - new["y"]) ** 2))
    assert foldwise.test(tmp_path / "model", new).to_dict()["test"]["score"] == pytest.approx(expected)


def test_a_test_table_is_scored_by_the_refitted_winner(table):
    new = make_random_table(row_count=40, seed=1)
    result = foldwise.compare(table, models="ridge:alpha=2", metric="mae", test=new, **OPTIONS)
    expected = mean_absolute_error(new["y"], predict_with_ridge(2, table, new))
    assert result.to_dict()["test"]["score"] == pytest.approx(expected)


def test_outputs_are_written_and_never_over_the_input(table, tmp_path):
    path = tmp_path / "table.csv"
    table.to_csv(path, index=False)
    files = {name: tmp_path / name for name in ("json", "report", "out_of_fold", "save")}
    result = foldwise.compare(path, models="ridge", **files, **OPTIONS)
    assert json.loads(files["json"].read_text()) == result.to_dict()
    assert files["report"].read_text().startswith("<!DOCTYPE html>")
    assert len(pd.read_csv(files["out_of_fold"])) == len(table)
    with pytest.raises(foldwise.InputError):
        foldwise.compare(path, models="ridge", json=path, **OPTIONS)


def test_a_notebook_gets_the_report_in_a_frame_of_its_own(tuned):
    assert tuned._repr_html_().startswith("<iframe sandbox")
    assert "&lt;svg" in tuned._repr_html_()


def test_each_study_plots_its_own_numbers(table, tuned):
    lines = {line.get_label(): line for line in tuned.plot(Figure().subplots()).lines}
    np.testing.assert_array_equal(lines["validation"].get_ydata(), tuned.to_frame()["score"][:3])

    curve = foldwise.curve(table, model="ridge:alpha=1", sizes=[0.5, 1], goal=1, **OPTIONS)
    np.testing.assert_array_equal(
        curve.plot(Figure().subplots()).lines[0].get_ydata(), curve.to_frame()["validation"]
    )

    compared = foldwise.compare(table, models=["linear", "tree"], **OPTIONS)
    labels = compared.plot(Figure().subplots()).get_yticklabels()
    assert [label.get_text() for label in labels] == ["linear", "tree", "baseline"]


def test_split_gives_the_folds_that_compare_uses(table):
    options = {"target": "y", "drop": "fold", "checks": False}
    folds = foldwise.split(table, folds=3, seed=5, **options)["fold"]
    assigned = foldwise.compare(table, models="linear", folds=3, seed=5, **options)
    given = foldwise.compare(table, models="linear", fold_column=folds, **options)
    assert given.winner.score == pytest.approx(assigned.winner.score, rel=1e-12)


def test_score_evaluates_predictions_made_elsewhere(table):
    y = table["y"].to_numpy()
    for result in (
        foldwise.score({"near": y + 1, "far": y - 3}, y, metric="mae"),
        foldwise.score(table, target="y", predictions={"near": y + 1, "far": y - 3}, metric="mae"),
    ):
        assert (result.winner.model, result.winner.score) == ("near", pytest.approx(1))
        assert pickle.loads(pickle.dumps(result)).winner == result.winner


def test_check_has_findings_and_no_model(table):
    result = foldwise.check(table.assign(id=np.arange(len(table))), target="y")
    assert "identifier" in result.to_frame()["kind"].tolist()
    with pytest.raises(foldwise.InputError, match="fits no model"):
        result.predict(table)


LONG_RUNNING_SCRIPT = """
import numpy as np, foldwise
x = np.random.default_rng(0).normal(size=(20000, 10))
print(flush=True)
try:
    foldwise.compare(x, x[:, 0] ** 2, models="forest:n_estimators=2000", repeats=100, checks=False)
except KeyboardInterrupt:
    print(foldwise.compare(x, x[:, 0], models="linear", checks=False).winner.model)
"""


def test_ctrl_c_stops_the_engine_and_leaves_it_usable():
    with subprocess.Popen(
        [sys.executable, "-c", LONG_RUNNING_SCRIPT], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            process.stdout.readline()
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "linear\n"
        finally:
            process.kill()


def test_studies_on_several_threads_agree(table, tuned):
    winners = []

    def run_study():
        winners.append(foldwise.tune(table, model="ridge:alpha=0.01,3,1000", **OPTIONS).winner)

    threads = [threading.Thread(target=run_study) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert winners == [tuned.winner] * 4


def test_progress_shows_on_a_terminal_unless_quiet(table, monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(progress, "SECONDS_BEFORE_SHOWING", 0)
    foldwise.compare(table, models=Ridge(), quiet=True, **OPTIONS)
    assert terminal.getvalue() == ""
    foldwise.compare(table, models=Ridge(), **OPTIONS)
    assert "[#" in terminal.getvalue()


def test_the_package_has_the_command(tmp_path, table):
    table.to_csv(tmp_path / "table.csv", index=False)
    command = [
        sys.executable,
        "-m",
        "foldwise",
        "compare",
        tmp_path / "table.csv",
        "--model",
        "linear",
        "--target",
    ]
    assert "linear" in subprocess.run([*command, "y"], capture_output=True, text=True, check=True).stdout
    assert subprocess.run([*command, "absent"], capture_output=True, check=False).returncode == 2

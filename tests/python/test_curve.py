"""foldwise curve, as users run it."""

import os

import numpy as np
import pandas as pd
import pytest
from conftest import needs_two_cores
from reference import make_random_table, preprocess_split, write_table_arguments
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error

SEEDS = range(int(os.environ.get("FOLDWISE_SEEDS", "20")))


def write_curve_arguments(table, directory):
    table.to_csv(directory / "table.csv", index=False)
    return [directory / "table.csv", "--target", "y", "--no-checks"]


def make_noisy_table(truth, seed, rows=200):
    random = np.random.default_rng(seed)
    x = random.uniform(0, 1, rows)
    return pd.DataFrame({"x": x, "y": truth(x) + random.normal(0, 0.3, rows)})


def compute_sine(x):
    return np.sin(2 * np.pi * x)


def compute_pass_rate(foldwise_json, directory, truth, model, predicate):
    def run_curve(seed):
        arguments = write_curve_arguments(make_noisy_table(truth, seed), directory)
        return foldwise_json("curve", *arguments, "--model", model, "--goal", 0.345, "--seed", seed)["curve"]

    pass_rate = np.mean([predicate(run_curve(seed)) for seed in SEEDS])
    print(f"{model}: {pass_rate:.1%} of {len(SEEDS)} seeds")
    return pass_rate


@pytest.mark.parametrize(
    ("truth", "model", "verdict"),
    [
        (compute_sine, "linear", "bias"),
        (compute_sine, "tree:max_depth=none", "variance"),
        (lambda x: 2 * x, "linear", "good"),
    ],
)
def test_known_cases_get_their_diagnosis_for_nearly_all_seeds(foldwise_json, tmp_path, truth, model, verdict):
    assert compute_pass_rate(foldwise_json, tmp_path, truth, model, lambda c: c["verdict"] == verdict) >= 0.95


def test_one_neighbour_on_noise_is_advised_to_add_rows_for_few_seeds(foldwise_json, tmp_path):
    model = "knn:n_neighbors=1"
    assert (
        compute_pass_rate(foldwise_json, tmp_path, np.zeros_like, model, lambda c: c["more_data"]["helps"])
        <= 0.15
    )


def test_high_variance_is_diagnosed_and_the_forecast_is_accurate(foldwise_json, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(-1, 1, (3000, 6))).add_prefix("x")
    table["y"] = table.sum(axis=1) + random.normal(0, 0.1, len(table))
    model = ["--model", "knn:n_neighbors=1", "--goal", 0.2]
    curve = foldwise_json("curve", *write_curve_arguments(table.head(750), tmp_path), *model)["curve"]
    assert curve["more_data"]["helps"]
    assert curve["memorises"]

    later = foldwise_json("curve", *write_curve_arguments(table, tmp_path), *model)["curve"]
    forecast = curve["more_data"]["forecasts"][1]
    assert forecast["rows"] == later["rows"][-1]
    assert forecast["range"][0] < later["validation"][-1] < forecast["range"][1] < curve["validation"][-1]


def test_a_curve_by_time_matches_scikit_learn_on_the_latest_rows(foldwise_json, tmp_path):
    table = make_random_table(row_count=200).drop(columns="fold")
    arguments = write_curve_arguments(table.assign(t=range(200)).sample(frac=1, random_state=0), tmp_path)
    plan = ["--time", "t", "--holdout", 0.2, "--features", ",".join(table.columns.drop("y"))]
    curve = foldwise_json("curve", *arguments, *plan, "--model", "ridge:alpha=2", "--goal", 1)["curve"]
    assert curve["rows"] == list(range(16, 161, 16))
    for size, rows in enumerate(curve["rows"]):
        training, held_out = table[160 - rows : 160], table[160:]
        x_training, x_held_out = preprocess_split(training, held_out)
        model = Ridge(alpha=2).fit(x_training, training["y"])
        assert curve["train"][size] == pytest.approx(
            root_mean_squared_error(training["y"], model.predict(x_training))
        )
        assert curve["validation"][size] == pytest.approx(
            root_mean_squared_error(held_out["y"], model.predict(x_held_out))
        )


def test_a_grid_is_tuned_at_each_size(foldwise_json, tmp_path):
    arguments = ["curve", *write_curve_arguments(make_noisy_table(compute_sine, 0), tmp_path), "--goal", 0.3]
    models = [f"--model=knn:n_neighbors={count}" for count in ("2,15", "2", "15")]
    tuned, few, many = foldwise_json(*arguments, *models)["curve"]["models"]
    assert tuned["validation"] == pytest.approx(np.minimum(few["validation"], many["validation"]))
    assert [tuned["params"][size]["n_neighbors"] for size in (0, -1)] == [2, 15]


def test_without_a_goal_the_best_default_model_sets_it(foldwise_cli, foldwise_json, tmp_path):
    arguments = [*write_curve_arguments(make_noisy_table(compute_sine, 0), tmp_path), "--folds", 5]
    winner = foldwise_json("compare", *arguments)["winner"]
    curve = foldwise_json("curve", *arguments, "--model", "linear", "--model", "polynomial:degree=9")["curve"]
    assert (curve["goal"], curve["goal_model"]) == (winner["score"], winner["model"])
    line, polynomial = curve["models"]
    assert line["verdict"] == "bias"
    assert polynomial["validation"][-1] > curve["goal"]
    assert polynomial["verdict"] == curve["verdict"] == "good"
    assert (
        "the goal is the best default model's"
        in foldwise_cli("curve", *arguments, "--model", "linear").stdout
    )


def test_holdout_test_rows_do_not_move_the_curve(foldwise_json, tmp_path):
    table = make_noisy_table(compute_sine, 0).assign(t=range(200))
    options = ["--time", "t", "--test", 0.25, "--model", "tree", "--goal", 0.3]
    before = foldwise_json("curve", *write_curve_arguments(table, tmp_path), *options)
    table.loc[150:, "y"] += 5
    after = foldwise_json("curve", *write_curve_arguments(table, tmp_path), *options)
    assert after["curve"] == before["curve"]
    assert after["test"]["score"] > before["test"]["score"] + 3


@needs_two_cores
@pytest.mark.parametrize("plan", [["--folds", "loo"], ["--holdout", 0.1], ["--group", "c1"], ["--in-order"]])
def test_curves_are_the_same_for_any_number_of_threads(foldwise_json, tmp_path, plan):
    table = make_random_table(class_count=2, missing=0).drop(columns="fold")
    arguments = [
        "curve",
        *write_curve_arguments(table, tmp_path),
        *plan,
        "--model",
        "logistic",
        "--model",
        "knn",
        "--goal",
        0.9,
    ]
    one, two = (foldwise_json(*arguments, "--threads", threads)["curve"] for threads in (1, 2))
    assert one == two
    assert None not in one["validation"] + one["train"]
    assert one["rows"] == sorted(set(one["rows"]))


def test_the_terminal_plot_fits_80_columns_and_draws_nothing_where_a_model_failed(foldwise_cli, tmp_path):
    arguments = write_table_arguments(make_random_table(row_count=200), tmp_path)
    text = foldwise_cli("curve", *arguments, "--model", "knn:n_neighbors=70", "--goal", 0.1).stdout
    plot = text.split("\n\n")[1].splitlines()
    assert max(map(len, plot)) <= 80
    canvas = [line.partition("|")[2] for line in plot]
    # The first four of ten sizes have fewer than 70 rows, and the canvas is 60 columns wide.
    assert min(line.index("o") for line in canvas if "o" in line) == round(59 * 4 / 9)
    assert "has no score at 15, 30, 45 and 60 rows" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "curve needs a --model"),
        (["--model", "lda", "--goal", 90], "--goal 90 is no possible accuracy"),
        (["--model", "knn:n_neighbors=50", "--goal", 0.9, "--sizes", "0.1,0.2"], "largest of the --sizes"),
    ],
)
def test_bad_usage_gets_one_message(foldwise_cli, tmp_path, options, message):
    process = foldwise_cli(
        "curve", *write_table_arguments(make_random_table(class_count=2), tmp_path), *options
    )
    assert process.returncode == 2
    assert message in process.stderr

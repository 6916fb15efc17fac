"""Model selection and its performance estimate, on edge cases."""

import numpy as np
import pandas as pd
import pytest
from reference import make_random_table
from scipy.stats import binomtest


def assert_near_exact_bound(error, label_count):
    """`error` is at least the exact bound after no mistake in this many labels, and not far above it."""
    bound = binomtest(0, label_count).proportion_ci(method="exact").high
    assert bound <= error <= 1.5 * bound


@pytest.mark.parametrize(("metric", "power"), [("rmse", 1), ("mae", 1), ("mse", 2), ("r2", 0)])
@pytest.mark.parametrize("search", ["grid", "grow", "race"])
def test_the_targets_units_do_not_change_the_selection(metric, power, search, foldwise_json, write_table):
    table, unit = make_random_table(), 2.0**-50
    run = ["--target", "y", "--metric", metric, "--search", search, "--model", "baseline"]
    plain, tiny = (
        foldwise_json("tune", write_table(rows), *run, "--model", "knn", "--model", "ridge")
        for rows in (table, table.assign(y=table["y"] * unit))
    )
    assert plain["winner"]["model"] == "ridge"
    assert tiny["winner"]["params"] == plain["winner"]["params"]
    assert tiny["winner"]["estimate"] / unit**power == pytest.approx(plain["winner"]["estimate"])
    ties = [[model["tied_with_winner"] for model in result["models"]] for result in (plain, tiny)]
    assert ties[0] == ties[1]


def test_the_targets_units_do_not_change_a_curves_diagnosis(foldwise_json, write_table):
    table, unit = make_random_table(), 2.0**-50
    run = ["curve", write_table(table.assign(y=table["y"] * unit)), "--target", "y", "--model", "linear"]
    curve = foldwise_json(*run, "--goal", 0.01 * unit)["curve"]
    assert curve["verdict"] in ("bias", "both") and not curve["memorises"]


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_a_target_whose_errors_cannot_be_squared_is_rejected(unit, foldwise_cli, write_table):
    table = make_random_table()
    process = foldwise_cli("compare", write_table(table.assign(y=table["y"] * unit)), "--target", "y")
    assert process.returncode == 2 and "Change its units" in process.stderr


@pytest.mark.parametrize(
    ("column", "flags", "cause"),
    [("y", [], 'with no "y"'), ("gap", ["--drop-incomplete"], "missing feature")],
)
def test_a_table_with_too_few_rows_left_reports_the_dropped_rows(
    column, flags, cause, foldwise_cli, write_table
):
    table = make_random_table()
    table[column] = [1.5] + [np.nan] * (len(table) - 1)
    process = foldwise_cli("compare", write_table(table), "--target", "y", *flags)
    assert process.returncode == 2
    assert f"Left out {len(table) - 1} rows" in process.stderr and cause in process.stderr


def test_an_outlier_error_of_another_model_does_not_distort_the_estimate(foldwise_json, write_table):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, 200)
    table = pd.DataFrame({"x": x, "y": np.sin(3 * x) + random.normal(scale=0.3, size=200)})
    table.loc[0] = [30, 0]
    run = [
        "compare",
        write_table(table),
        "--target",
        "y",
        "--model",
        "polynomial:degree=1..7",
        "--model",
        "tree",
    ]
    winner = foldwise_json(*run)["winner"]
    # No model can beat the noise, and a tree on 200 rows is not far behind it.
    assert winner["model"] == "tree"
    assert 0.3 < winner["estimate"] < 0.4
    assert 0.25 < winner["interval"][0] < winner["interval"][1] < 0.5


@pytest.mark.parametrize(
    ("shape", "degree", "warns"), [("lognormal", 4, True), ("lognormal", 2, False), ("normal", 4, False)]
)
def test_a_steep_polynomial_in_a_long_tail_is_a_finding(shape, degree, warns, foldwise_json, write_table):
    random = np.random.default_rng(0)
    x = getattr(random, shape)(size=200)
    table = pd.DataFrame({"even": random.random(200), "x": x, "y": x + random.normal(size=200)})
    result = foldwise_json(
        "compare", write_table(table), "--target", "y", "--model", f"polynomial:degree={degree}"
    )
    found = [(f["column"], f["deviations"]) for f in result["findings"] if f["kind"] == "extrapolation"]
    assert found == ([("x", pytest.approx((x.max() - x.mean()) / x.std()))] if warns else [])


def make_separable_table(rows):
    y = np.arange(rows) % 2
    return pd.DataFrame({"x": 10 * y + np.random.default_rng(0).random(rows), "y": y})


@pytest.mark.parametrize(
    ("flags", "perfect_score", "worst_score"),
    [
        ("--cost fn=5,fp=1", 0, 5),
        ("--metric mcc", 1, -1),
        ("--metric brier", 0, 1),
        ("--metric accuracy", 1, 0),
    ],
)
def test_no_error_in_forty_rows_gives_an_interval_of_nonzero_width(
    flags, perfect_score, worst_score, foldwise_json, write_table
):
    run = [
        "compare",
        write_table(make_separable_table(40)),
        "--target",
        "y",
        "--model",
        "tree",
        *flags.split(),
    ]
    ends = foldwise_json(*run)["winner"]["interval"]
    better, worse = sorted((end - perfect_score) / (worst_score - perfect_score) for end in ends)
    assert better == 0
    assert_near_exact_bound(worse, 40)


def test_a_patients_diagnosis_is_one_label_however_many_rows_carry_it(foldwise_json, write_table):
    table = make_separable_table(400).assign(patient=np.arange(400) % 20)
    run = ["compare", write_table(table), "--target", "y", "--model", "tree", "--group", "patient"]
    assert_near_exact_bound(1 - foldwise_json(*run)["winner"]["interval"][0], 20)


def test_rows_of_negligible_weight_do_not_narrow_the_interval(foldwise_json, write_table):
    table = make_separable_table(400).assign(w=np.where(np.arange(400) < 30, 1, 1e-9))
    run = ["compare", write_table(table), "--target", "y", "--model", "lda", "--weight", "w"]
    assert_near_exact_bound(1 - foldwise_json(*run)["winner"]["interval"][0], 30)


def test_a_race_keeps_the_candidate_that_one_se_selects_from_the_whole_grid(foldwise_json, write_table):
    run = ["tune", write_table(make_random_table(row_count=1000)), "--target", "y", "--pick", "one-se"]
    run += ["--model", "ridge:alpha=1e-2..1e4/60"]
    assert (
        foldwise_json(*run, "--search", "race")["winner"]["params"] == foldwise_json(*run)["winner"]["params"]
    )


def test_models_that_fail_alike_are_named_together(foldwise_cli, write_table):
    table = make_random_table(row_count=40, class_count=2).assign(part=lambda rows: rows["y"])
    run = ["compare", write_table(table), "--target", "y", "--fold-column", "part", "--metric", "roc_auc"]
    errors = foldwise_cli(*run, "--model", "knn:n_neighbors=1", "--model", "tree").stderr
    assert "knn and tree: roc_auc is not defined" in errors


def test_nesting_says_when_a_split_is_too_small_to_split_again(foldwise_cli, write_table):
    table = make_random_table(row_count=40).assign(site=["a", "b"] * 20)
    process = foldwise_cli(
        "compare", write_table(table), "--target", "y", "--group", "site", "--model", "ridge", "--nested"
    )
    assert process.returncode == 2 and "too few to split again" in process.stderr


def test_predictions_outside_0_to_1_are_reported_as_margins(foldwise_json, write_table):
    table = pd.DataFrame({"y": [0, 1] * 10, "p": [0.1, 1.2] * 10})
    result = foldwise_json("score", write_table(table), "--target", "y", "--predictions", "p")
    assert result["winner"]["score"] == 0.5
    assert any('Read "p" as margins' in note for note in result["notes"])


@pytest.mark.parametrize(("shape", "highest"), [("lognormal", 2), ("normal", 10)])
def test_the_default_degrees_stop_at_two_in_a_long_tail(shape, highest, foldwise_json, write_table):
    random = np.random.default_rng(0)
    x = getattr(random, shape)(size=200)
    table = pd.DataFrame({"x": x, "y": np.tanh(x) + random.normal(size=200)})
    result = foldwise_json("compare", write_table(table), "--target", "y", "--model", "polynomial")
    degrees = [candidate["params"]["degree"] for candidate in result["models"][0]["candidates"]]
    assert degrees == list(range(1, highest + 1))

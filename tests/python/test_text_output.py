"""The text output: what comes first, and that no sentence contradicts another."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

SALES = [ROOT / "examples" / "synthetic-sales.csv", "--target", "units"]


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, 3)), columns=["a", "b", "c"])
    return frame.assign(y=frame.a + frame.b + random.normal(size=200))


@pytest.fixture
def run_on_frame(foldwise_cli, tmp_path):
    def run_command(command, frame, *flags):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        process = foldwise_cli(command, tmp_path / "rows.csv", "--target", "y", *flags)
        assert process.returncode in (0, 3), process.stderr
        return process.stdout

    return run_command


def get_summary(text):
    return text.partition("\n\n")[0]


def test_a_valid_best_model_is_recommended(rows, run_on_frame):
    assert run_on_frame("compare", rows, "--model", "linear").startswith("Use linear. Expect rmse ")


def test_a_leak_is_reported_once_and_its_winner_is_not_recommended(rows, run_on_frame):
    lines = run_on_frame("compare", rows.assign(y=rows.a + rows.b), "--model", "linear").splitlines()
    assert re.match(r'Leak: "[ab]" and "[ab]" give away "y"', lines[0])
    assert lines[1].startswith("The best tried is linear.")
    assert not any("part of that leak" in line for line in lines[1:])


def test_a_winner_that_ties_with_the_baseline_is_not_recommended(rows, run_on_frame):
    lines = run_on_frame("compare", rows, "--model", "linear", "--features", "c").splitlines()
    assert lines[0].startswith("No model ")
    assert lines[1].startswith("The best tried is linear.")


def test_a_serious_finding_that_the_plan_ignores_is_part_of_the_summary(foldwise_cli):
    text = foldwise_cli("compare", *SALES, "--model", "ridge", "--shuffle").stdout
    assert "use --time week" in get_summary(text)
    assert text.count("use --time week") == 1


def test_a_finding_that_the_plan_handles_is_only_a_note(foldwise_cli):
    text = foldwise_cli("compare", *SALES, "--model", "ridge").stdout
    assert "trains on the past" in get_summary(text)
    assert "any other tool" in text.removeprefix(get_summary(text))


def test_duplicates_in_the_test_set_are_reported_beside_its_score(rows, run_on_frame, tmp_path):
    rows.head(50).to_csv(tmp_path / "test.csv", index=False)
    summary = get_summary(
        run_on_frame("compare", rows, "--model", "linear", "--test-file", tmp_path / "test.csv")
    )
    assert "On the 50 holdout test rows the winner scored" in summary
    assert "50 of the 50 test rows are copies" in summary


def test_check_reports_no_findings_only_if_checks_ran_and_found_none(rows, run_on_frame):
    assert run_on_frame("check", rows).startswith("Found nothing that would")
    assert run_on_frame("check", rows, "--no-checks").startswith("Nothing was checked")
    rows.loc[0, "y"] = 1000
    assert run_on_frame("check", rows).startswith("Found nothing serious, but 1 milder finding is below.")


def test_bare_labels_are_given_no_threshold(run_on_frame):
    labels = pd.DataFrame({"y": ["yes"] * 10 + ["no"] * 20, "guess": ["yes"] * 8 + ["no"] * 17 + ["yes"] * 5})
    text = run_on_frame("score", labels, "--predictions", "guess")
    assert 'recall 0.80, precision 0.62 and specificity 0.75 for "yes".' in text


def test_two_models_of_one_name_are_distinguished(rows, run_on_frame):
    text = run_on_frame("compare", rows, "--model", "ridge:alpha=1", "--model", "ridge:alpha=2")
    assert "\n  ridge (alpha=1) " in text
    assert "\n  ridge (alpha=2) " in text


def test_wide_characters_keep_a_table_aligned(rows, run_on_frame):
    text = run_on_frame("tune", rows.rename(columns={"a": "面積", "b": "âge"}), "--model", "linear")
    table = [line for line in text.splitlines() if re.match(r" +(面積|âge|c) ", line)]
    widths = [sum(1 + (unicodedata.east_asian_width(letter) == "W") for letter in line) for line in table]
    assert widths == [widths[0]] * 3


def test_a_plot_says_when_its_edge_hides_worse_scores(rows, run_on_frame):
    text = run_on_frame("tune", rows.head(30), "--features", "a", "--model", "polynomial:degree=1..16")
    assert re.search(r"^ +>= [\d.,e+]+ \|", text, re.MULTILINE)


def test_a_name_that_contains_the_word_is_suggested_before_one_two_edits_away(rows, foldwise_cli, tmp_path):
    rows.rename(columns={"a": "prime_", "y": "price_usd"}).to_csv(tmp_path / "rows.csv", index=False)
    process = foldwise_cli("check", tmp_path / "rows.csv", "--target", "price")
    assert 'Did you mean "price_usd"?' in process.stderr


def test_many_hyperparameters_follow_the_summary(rows, run_on_frame):
    model = "boosting:max_iter=20,40:learning_rate=0.2:max_leaf_nodes=4:min_samples_leaf=5"
    text = run_on_frame("compare", rows, "--model", model)
    assert re.match(r"Use boosting \(max_iter=\d+\)\. ", text)
    assert "min_samples_leaf=5" in text.removeprefix(get_summary(text))


def test_the_help_separates_a_long_parameter_name_from_its_description(foldwise_cli):
    assert "min_weight_fraction_leaf" in foldwise_cli("compare", "--help").stdout.split()

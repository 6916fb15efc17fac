"""Memory that reading, splitting and saving take, searches of huge grids, and extreme weights."""

import gzip
import json
import os
import re
import resource
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import PROGRAM, run_program

import foldwise

TIMEOUT = 120


def make_table(row_count):
    values = np.random.default_rng(0).normal(size=(row_count, 3)).round(4)
    return pd.DataFrame({"a": values[:, 0], "b": values[:, 1], "y": values[:, 0] + values[:, 2]})


def run_with_memory_limit(*arguments, limit_bytes=10**9):
    def set_limit():
        resource.setrlimit(resource.RLIMIT_AS, (limit_bytes, limit_bytes))

    # OpenBLAS maps a buffer for each core as it loads.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return run_program(*arguments, "--threads", 1, preexec_fn=set_limit, env=environment, timeout=TIMEOUT)


def measure_peak_bytes(*arguments):
    # A child's peak starts from its parent's size, so a small interpreter starts the program.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    )
    script += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-S", "-c", script, PROGRAM, *map(str, arguments)]
    return 1024 * int(subprocess.run(command, capture_output=True, check=True, timeout=TIMEOUT).stdout)


def test_a_gzip_file_too_large_for_memory_is_rejected(tmp_path):
    (tmp_path / "t.gz").write_bytes(gzip.compress(b"1,2\n" * 250_000) * 2000)  # 2 GB unpacked.
    process = run_with_memory_limit("check", tmp_path / "t.gz", "--target", 2, limit_bytes=4 * 10**8)
    assert process.returncode == 2 and "t.gz would need more memory" in process.stderr


def test_a_plan_too_large_for_memory_is_rejected(tmp_path):
    (tmp_path / "t.csv").write_text("x\n" + "1.5\n" * 300_000)
    process = run_with_memory_limit("split", tmp_path / "t.csv", "--repeats", 1000, "--no-checks")
    assert process.returncode == 2 and "1.2 GB" in process.stderr and "--repeats" in process.stderr


def test_a_forest_too_large_to_save_is_rejected_before_it_is_validated(write_table, tmp_path):
    arguments = [
        "compare",
        write_table(make_table(2000)),
        "--target",
        "y",
        "--model",
        "forest:n_estimators=50000",
    ]
    process = run_with_memory_limit(
        *arguments, "--save", tmp_path / "model", "--resume", tmp_path / "journal"
    )
    # 63.2% of the rows are in a bootstrap sample, and each is a leaf of about 100 bytes.
    gigabytes = re.search(r"refitting forest would need about ([\d.]+) GB", process.stderr)
    assert process.returncode == 2 and float(gigabytes[1]) == pytest.approx(6.3, rel=0.15)
    assert (tmp_path / "journal").read_bytes() == b""


def test_a_forest_that_wins_but_cannot_be_refitted_is_rejected(write_table, tmp_path):
    table = make_table(20_000).assign(y=lambda rows: rows["a"] * rows["b"])
    models = ["--model", "baseline", "--model", "forest:n_estimators=1000", "--holdout", 0.995, "--no-checks"]
    process = run_with_memory_limit(
        "compare", write_table(table), "--target", "y", *models, "--save", tmp_path / "model"
    )
    assert process.returncode == 2 and "refitting forest would need" in process.stderr


@pytest.mark.parametrize("transform", ["none", "log"])
def test_a_forest_saves_in_about_100_bytes_a_leaf(write_table, tmp_path, transform):
    row_count, tree_count = 5000, 100
    table = write_table(make_table(row_count).assign(y=lambda rows: rows["y"] + 10))
    arguments = ["compare", table, "--target", "y", "--model", f"forest:n_estimators={tree_count}"]
    arguments += ["--holdout", 0.99, "--no-checks", "--threads", 1, "--target-transform", transform]
    extra_bytes = measure_peak_bytes(*arguments, "--save", tmp_path / "model") - measure_peak_bytes(
        *arguments
    )
    assert 50 < extra_bytes / (0.632 * row_count * tree_count) < 125


HUGE_GRID = "tree:max_leaf_nodes=2..1000000000:min_samples_leaf=1..20:max_depth=1..50000"


@pytest.mark.parametrize("flags", [[], ["--nested"]])
def test_random_search_samples_a_grid_of_any_size(write_table, flags):
    arguments = [
        "tune",
        write_table(make_table(100)),
        "--target",
        "y",
        "--model",
        HUGE_GRID,
        "--folds",
        3,
        *flags,
    ]
    process = run_with_memory_limit(*arguments, "--search", "random", "--candidates", 4)
    assert process.returncode == 0 and "Drew 4 of 999,999,999,000,000 candidates" in process.stdout


def test_random_search_samples_a_huge_grid_from_python():
    result = foldwise.compare(make_table(100), target="y", models=[HUGE_GRID], search="random", candidates=4)
    assert "Drew 4 of 999,999,999,000,000 candidates" in result.to_json()


@pytest.mark.parametrize("search", ["grid", "race", "grow"])
def test_other_searches_reject_a_huge_grid_with_its_size(write_table, search):
    process = run_program(
        "tune", write_table(make_table(100)), "--target", "y", "--model", HUGE_GRID, "--search", search
    )
    assert process.returncode == 2 and "999,999,999,000,000 candidates" in process.stderr


def compare_weighted(write_table, model, scale):
    table = make_table(60).assign(w=scale * np.linspace(0.2, 1, 60))
    if model in ("logistic", "svm", "lda"):
        table["y"] = np.where(table["y"] > 0, "high", "low")
    arguments = [
        "compare",
        write_table(table),
        "--target",
        "y",
        "--weight",
        "w",
        "--model",
        model,
        "--folds",
        3,
    ]
    return run_program(*arguments, "--no-checks", "--json", "-", timeout=TIMEOUT)


@pytest.mark.parametrize("model", ["logistic", "svm", "lda", "lasso", "elastic_net", "ridge", "tree"])
def test_the_unit_of_the_weights_does_not_change_a_default_grids_score(write_table, model):
    scores = [
        json.loads(compare_weighted(write_table, model, scale).stdout)["winner"]["score"]
        for scale in (1, 1e-99, 1e99)
    ]
    assert scores == pytest.approx([scores[0]] * 3, rel=1e-4)


@pytest.mark.parametrize("scale", [1e300, 1e-300])
def test_weights_whose_squares_overflow_or_underflow_are_rejected(write_table, scale):
    process = compare_weighted(write_table, "logistic", scale)
    assert process.returncode == 2 and "line 61" in process.stderr and "1e-100 and 1e100" in process.stderr


def write_weighted_classes(write_table, weights, noise):
    table = make_table(len(weights)).assign(w=weights)
    is_high = table["a"] + table["b"] + noise * (table["y"] - table["a"]) > 0
    return write_table(table.assign(y=np.where(is_high, "high", "low")))


def test_huge_weights_on_separable_classes_still_give_a_logistic_fit(write_table, foldwise_json):
    table = write_weighted_classes(write_table, np.full(100, 1e90), noise=0)
    result = foldwise_json(
        "compare", table, "--target", "y", "--weight", "w", "--model", "logistic:C=1", "--no-checks"
    )
    assert result["winner"]["score"] > 0.95


def test_an_svm_whose_coefficients_outgrow_the_kernels_precision_fails_with_a_hint(write_table):
    table = write_weighted_classes(write_table, np.full(200, 1e90), noise=2)
    arguments = [
        "compare",
        table,
        "--target",
        "y",
        "--weight",
        "w",
        "--model",
        "svm:kernel=poly:C=1",
        "--folds",
        2,
    ]
    process = run_program(*arguments, "--no-checks", timeout=TIMEOUT)
    assert process.returncode == 2 and "lower C or the weights" in process.stderr


def test_a_workbook_scores_as_its_csv_export_does(tmp_path, foldwise_json):
    openpyxl = pytest.importorskip("openpyxl")
    random = np.random.default_rng(0)
    sheet = openpyxl.Workbook().active
    sheet.append(["shop", "rate", "y"])
    lines = ["shop,rate,y"]
    for index in range(60):
        shop, percent = f"shop {index // 10}", int(random.integers(1, 99))
        target = round(index // 10 * 20 + percent + random.normal(), 3)
        sheet.append([shop, percent / 100, target])
        sheet.cell(index + 2, 2).number_format = "0%"
        lines.append(f"{shop},{percent}%,{target}")
    for first_row in range(2, 62, 10):
        sheet.merge_cells(f"A{first_row}:A{first_row + 9}")
    sheet.parent.save(tmp_path / "t.xlsx")
    (tmp_path / "t.csv").write_text("\n".join(lines))
    flags = ["--target", "y", "--model", "ridge:alpha=1", "--scale", "none", "--no-checks"]
    from_workbook, from_csv = (
        foldwise_json("compare", tmp_path / name, *flags) for name in ("t.xlsx", "t.csv")
    )
    assert from_workbook["winner"] == from_csv["winner"]

"""The remaining commands of the benchmarks page, on small tables. Their times are not checked."""

import re

import pandas as pd
import pytest
from conftest import ROOT, run_benchmark


def get_benchmark_output(benchmark, *arguments):
    process = run_benchmark(benchmark, *arguments)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.mark.parametrize(("benchmark", "field"), [("default_winner", "roc_auc"), ("race", "svm")])
def test_a_benchmark_of_real_tables_prints_a_row_for_each(benchmark, field, tmp_path):
    patients = pd.read_csv(ROOT / "examples" / "synthetic-patients.csv")
    patients.head(120).rename(columns={"disease": "AHD"}).to_csv(tmp_path / "heart.csv", index=False)
    (row,) = get_benchmark_output(benchmark, tmp_path, "heart.csv").splitlines()[2:]
    assert row.startswith("| heart.csv |") and f"| {field} |" in row


def test_the_overhead_benchmark_times_the_program_an_array_and_a_frame(tmp_path):
    pytest.importorskip("pyarrow")
    printed = get_benchmark_output(
        "python_overhead", "lasso", "--shrink", 100, "--repeats", 1, "--tables", tmp_path
    )
    assert re.match(r"lasso +program +[\d.]+ s +array +[\d.]+ s +frame +[\d.]+ s", printed)

import pytest
from conftest import PROGRAM, run_benchmark

pytest.importorskip("lightgbm")
pytest.importorskip("pyarrow")


def run_small_benchmark(program, directory, only, *parts):
    options = ["--shrink", "100", "--only", only, "--tables", directory, "--program", program]
    options += [f"--part={part}" for part in parts]
    return run_benchmark("wide", *options)


def test_every_part_prints_a_row_and_the_scores_agree(tmp_path):
    only = "^(ridge-time|specificity|test|lasso|predict-ridge|text-bayes)$"
    process = run_small_benchmark(
        PROGRAM, tmp_path, only, "shapes", "metrics", "commands", "latency", "features", "growth", "threads"
    )
    assert process.returncode == 0, process.stdout + process.stderr
    for field in ("by time", "| specificity |", "| `test` |", "| `lasso:alpha=", "| `lasso` |"):
        assert field in process.stdout
    assert "| text-bayes |" in process.stdout
    assert "| `ridge` | frame | 100 |" in process.stdout


def test_a_wrong_answer_fails_the_benchmark(tmp_path):
    program = tmp_path / "unscaled"
    program.write_text(f'#!/bin/sh\n[ "$1" = compare ] && set -- "$@" --scale none\nexec "{PROGRAM}" "$@"\n')
    program.chmod(0o755)
    process = run_small_benchmark(program, tmp_path, "^ridge-time$", "shapes")
    assert process.returncode == 1
    assert "disagrees" in process.stdout

import json

import pytest
from conftest import PROGRAM, run_benchmark

pytest.importorskip("lightgbm")
pytest.importorskip("pyarrow")


def run_small_benchmark(program, directory):
    options = ["--shrink", "400", "--repeats", "1", "--tables", directory, "--program", program]
    return run_benchmark("speed", "loo", *options)


def test_the_program_agrees_with_its_peer(tmp_path):
    process = run_small_benchmark(PROGRAM, tmp_path)
    assert process.returncode == 0, process.stdout + process.stderr
    assert "| `loo` |" in process.stdout


def test_a_fast_wrong_answer_fails_the_benchmark(tmp_path):
    candidate = {"params": {"alpha": 1.0}, "score": 123.0}
    result = {"models": [{"candidates": [candidate]}], "seconds": {"validate": 1e-6}}
    program = tmp_path / "wrong"
    program.write_text(f"#!/bin/sh\necho '{json.dumps(result)}'\n")
    program.chmod(0o755)
    process = run_small_benchmark(program, tmp_path)
    assert process.returncode == 1
    assert "(limit 1e-08): missed" in process.stdout

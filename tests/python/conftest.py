import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("FOLDWISE_PROGRAM", ROOT / "build" / "bin" / "foldwise"))
SHARED = ROOT.parent / "shared" / "data"

# `--threads` is capped at the core count, so on one core both runs of a comparison would be serial.
needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


def run_program(*arguments, **options):
    command = [str(PROGRAM), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def run_benchmark(name, *arguments):
    command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


def get_findings(result, kind):
    return [finding for finding in result["findings"] if finding["kind"] == kind]


@pytest.fixture
def foldwise_cli():
    """Runs the program and returns the finished process."""
    return run_program


@pytest.fixture
def foldwise_json():
    """Runs the program, which must succeed, and returns its JSON result."""

    def run_for_json(*arguments):
        process = run_program(*arguments, "--json", "-")
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)

    return run_for_json


@pytest.fixture
def write_table(tmp_path):
    """Writes a table without its `fold` column, and returns its path."""

    def write_csv(table, name="t.csv"):
        table.drop(columns="fold", errors="ignore").to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write_csv


@pytest.fixture
def run_split(foldwise_cli):
    """Runs `foldwise split`, and returns its table."""

    def run_split_command(*arguments):
        process = foldwise_cli("split", *arguments)
        assert process.returncode == 0, process.stderr
        return pd.read_csv(io.StringIO(process.stdout))

    return run_split_command


@pytest.fixture
def shared_table():
    """The path of a real table, or a skip that names it."""

    def find_table(name):
        if not (SHARED / name).exists():
            pytest.skip(f"needs ../shared/data/{name}")
        return SHARED / name

    return find_table

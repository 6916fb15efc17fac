"""Interrupted runs, full disks, memory limits, and outputs that could overwrite inputs or inject code."""

import json
import os
import pty
import random
import resource
import select
import signal
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from conftest import PROGRAM, ROOT, run_program

PATIENTS = [ROOT / "examples" / "synthetic-patients.csv", "--target", "disease"]
SALES = [ROOT / "examples" / "synthetic-sales.csv", "--target", "units", "--time", "week"]
QUICK = ["compare", *PATIENTS, "--model", "lda", "--no-checks"]
# In seconds. It turns a hang into a failure.
TIMEOUT = 120


def make_model_flags(*specs):
    return [word for spec in specs for word in ("--model", spec)]


MODEL_FLAGS = make_model_flags(
    "logistic", "tree", "knn", "svm:C=1,10", "forest:n_estimators=10", "boosting:max_iter=10"
)
RUNS = {
    "compare": ["compare", *PATIENTS, *MODEL_FLAGS, "--folds", 5, "--test", 0.2],
    "nested": ["compare", *PATIENTS, *make_model_flags("lda", "tree", "knn"), "--folds", 5, "--nested"],
    "race": ["tune", *PATIENTS, *make_model_flags("tree", "knn"), "--search", "race"],
    "grow": ["tune", *SALES, *make_model_flags("tree", "knn"), "--search", "grow"],
    "curve": ["curve", *PATIENTS, *make_model_flags("lda", "tree"), "--folds", 5, "--goal", 0.8],
}


def run_for_result(*arguments):
    process = run_program(*arguments, "--json", "-", timeout=TIMEOUT)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout) | {"seconds": None}


@contextmanager
def start_program(*arguments, stderr=subprocess.PIPE):
    command = [str(PROGRAM), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_a_batch(process, checkpoint):
    deadline = time.monotonic() + TIMEOUT
    while not (checkpoint.exists() and checkpoint.stat().st_size > 0):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.002)


def make_limit_options(kind, amount):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (amount, amount))}


@pytest.mark.parametrize("name", RUNS)
def test_a_run_killed_at_random_moments_resumes_to_the_same_result(tmp_path, name):
    start = time.monotonic()
    expected = run_for_result(*RUNS[name])
    duration = time.monotonic() - start
    command = [*RUNS[name], "--resume", tmp_path / "journal"]
    delays = random.Random(name)
    for _ in range(4):
        with start_program(*command):
            time.sleep(delays.uniform(0.1, 0.6) * duration)
    assert run_for_result(*command, "--threads", 1) == expected

    finished = (tmp_path / "journal").read_bytes()
    assert run_for_result(*command) == expected
    assert (tmp_path / "journal").read_bytes() == finished


def test_another_runs_checkpoint_and_other_files_are_rejected_and_left_alone(tmp_path):
    checkpoint, notes, changed = tmp_path / "journal", tmp_path / "notes.txt", tmp_path / "changed.csv"
    run_for_result(*QUICK, "--resume", checkpoint)
    notes.write_text("Keep me.\n")
    changed.write_text(PATIENTS[0].read_text().replace("male", "female", 1))
    for arguments, file, message in [
        ([*QUICK, "--seed", 1], checkpoint, "other options: compare --target disease --model lda"),
        (["tune", *QUICK[1:]], checkpoint, "other options"),
        (["compare", changed, *QUICK[2:]], checkpoint, "other data"),
        (QUICK, notes, "is not a foldwise journal"),
        (["compare", changed, *QUICK[2:]], changed, "would overwrite"),
        ([*QUICK, "--json", checkpoint], checkpoint, "would overwrite"),
    ]:
        before = file.read_bytes()
        process = run_program(*arguments, "--resume", file)
        assert process.returncode == 2 and message in process.stderr
        assert file.read_bytes() == before


def test_a_checkpoint_survives_a_mistyped_flag_reordered_flags_and_a_moved_table(tmp_path):
    resume = ["--resume", tmp_path / "journal"]
    assert run_program(*QUICK, "--drop", "absent", *resume).returncode == 2
    assert run_program(*QUICK, *resume).stderr == ""
    reordered = ["compare", "-", "--no-checks", "--model=lda", "--target", "disease"]
    assert "Took 2 batches" in run_program(*reordered, *resume, input=PATIENTS[0].read_text()).stderr


@pytest.fixture(scope="module")
def long_command(tmp_path_factory):
    """The command for a run in which the baseline finishes at once, and `spec` takes far longer."""
    path = tmp_path_factory.mktemp("endless") / "wide.csv"
    values = np.random.default_rng(0).normal(size=(2000, 200)).round(2)
    rows = pd.DataFrame(values).add_prefix("x").assign(amount=values.sum(axis=1) + values[::-1, 0])
    rows.assign(kind=np.where(rows["amount"] > 0, "a", "b")).to_csv(path, index=False)

    def make_command(spec):
        classes = spec.split(":")[0] in ("logistic", "lda", "naive_bayes")
        columns = ["kind", "--drop", "amount"] if classes else ["amount", "--drop", "kind"]
        plan = ["--folds", 50, "--repeats", 200, "--no-checks"]
        return ["compare", path, "--target", *columns, *make_model_flags("baseline", spec), *plan]

    return make_command


@pytest.mark.parametrize(
    "spec",
    ["ridge", "lasso", "logistic", "lda", "polynomial:degree=1", "tree", "knn", "svm", "forest", "boosting"],
)
def test_ctrl_c_prints_what_is_finished_and_saves_no_model(tmp_path, long_command, spec):
    checkpoint, model = tmp_path / "journal", tmp_path / "saved.model"
    # Nothing outside the process shows when the baseline has finished, so an early signal is retried.
    for delay_seconds in (0.1, 1, 10):
        checkpoint.unlink(missing_ok=True)
        with start_program(*long_command(spec), "--resume", checkpoint, "--save", model) as process:
            wait_for_a_batch(process, checkpoint)
            time.sleep(delay_seconds)
            process.send_signal(signal.SIGINT)
            printed, errors = process.communicate(timeout=TIMEOUT)
        if "before any model had finished" not in errors:
            break
    assert process.returncode == 130
    assert "Interrupted" in printed and "baseline" in printed
    assert "No model was saved" in errors and not model.exists()


def test_a_terminal_shows_progress_and_is_left_clean(long_command):
    master_descriptor, slave_descriptor = pty.openpty()
    with start_program(*long_command("forest"), stderr=slave_descriptor) as process:
        assert select.select([master_descriptor], [], [], TIMEOUT)[0]
        shown = os.read(master_descriptor, 1000)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=TIMEOUT)
    assert shown.startswith(b"\r[") and b"%" in shown
    os.write(slave_descriptor, b"end")
    while not shown.endswith(b"end"):
        shown += os.read(master_descriptor, 1000)
    os.close(master_descriptor)
    os.close(slave_descriptor)
    assert shown.endswith(b"\r\x1b[Kend")


OUTPUTS = ["--json", "--report", "--out-of-fold", "--save"]


@pytest.mark.parametrize("flag", OUTPUTS)
def test_a_full_disk_is_an_error_and_the_earlier_file_stays(tmp_path, flag):
    output = tmp_path / "output"
    output.write_text("earlier")
    process = run_program(*QUICK, flag, output, **make_limit_options(resource.RLIMIT_FSIZE, 500))
    assert process.returncode == 1 and f"cannot write {output}" in process.stderr
    assert output.read_text() == "earlier" and list(tmp_path.iterdir()) == [output]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "w") as full:
        process = subprocess.run([PROGRAM, *QUICK], stdout=full, stderr=subprocess.PIPE, check=False)
    assert process.returncode == 1 and b"No space left" in process.stderr


def test_a_checkpoint_that_filled_the_disk_can_be_resumed(tmp_path):
    command = [*QUICK, "--resume", tmp_path / "journal"]
    process = run_program(*command, **make_limit_options(resource.RLIMIT_FSIZE, 500))
    assert process.returncode == 1 and "cannot write" in process.stderr
    assert run_for_result(*command) == run_for_result(*QUICK)


@pytest.mark.parametrize("flag", [*OUTPUTS, "--resume"])
def test_an_output_that_cannot_be_written_is_rejected_before_the_work(tmp_path, long_command, flag):
    process = run_program(*long_command("forest"), flag, tmp_path / "absent" / "output", timeout=TIMEOUT)
    assert process.returncode == 2 and "cannot write" in process.stderr


def test_no_input_is_overwritten_under_any_name(tmp_path):
    table, model = tmp_path / "table.csv", tmp_path / "saved.model"
    table.write_bytes(PATIENTS[0].read_bytes())
    (tmp_path / "soft").symlink_to(table)
    (tmp_path / "hard").hardlink_to(table)
    run_for_result(*QUICK, "--save", model)
    before = table.read_bytes(), model.read_bytes()
    for arguments in [
        ["compare", table, *QUICK[2:], "--json", tmp_path / "soft"],
        ["compare", table, *QUICK[2:], "--save", tmp_path / "hard"],
        ["compare", "-", *QUICK[2:], "--out-of-fold", table],
        [*QUICK, "--test-file", table, "--report", table],
        ["predict", model, table, "--output", table],
        ["predict", model, table, "--output", model],
    ]:
        with table.open() as standard_input:
            process = run_program(*arguments, stdin=standard_input)
        assert process.returncode == 2 and "would overwrite" in process.stderr
    assert (table.read_bytes(), model.read_bytes()) == before


def test_formulas_are_written_as_text_and_control_characters_as_escapes(tmp_path):
    table, model = tmp_path / "table.csv", tmp_path / "saved.model"
    labels = ["=1+1", "@SUM(A1)", "-2+3", "red\x1b[31m"]
    name = "x\x1b]0;title\x07"
    pd.DataFrame({name: np.arange(80) // 20 + 0.5, "y": np.repeat(labels, 20)}).to_csv(table, index=False)
    tuned = run_program("tune", table, "--target", "y", "--model", "tree", "--no-checks", "--save", model)
    predicted = run_program("predict", model, table)
    values = {line.split(",")[1] for line in predicted.stdout.splitlines()[1:]}
    assert values == {"'=1+1", "'@SUM(A1)", "'-2+3", "red\\x1b[31m"}
    for printed in [tuned.stdout, run_program("predict", model, PATIENTS[0]).stderr]:
        assert "x\\x1b]0;title\\x07" in printed and "\x1b" not in printed


def test_a_curve_beyond_the_memory_limit_is_rejected(write_table):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 2)), columns=["x", "y"])
    huge = [
        "curve",
        write_table(table),
        "--target",
        "y",
        "--model",
        "baseline",
        "--folds",
        10_000,
        "--goal",
        1,
    ]
    process = run_program(*huge, timeout=TIMEOUT, **make_limit_options(resource.RLIMIT_AS, 4 * 10**9))
    assert process.returncode == 2 and "a curve of 10,000 splits would need about" in process.stderr


def test_work_beyond_the_memory_limit_is_rejected_with_the_amount_and_a_hint():
    huge = ["compare", *PATIENTS, "--model", "logistic:C=1e-3..1e3/100000", "--repeats", 1000]
    process = run_program(*huge, timeout=TIMEOUT, **make_limit_options(resource.RLIMIT_AS, 4 * 10**9))
    assert process.returncode == 2
    assert all(part in process.stderr for part in ["GB of memory", "100,000 candidates", "--search random"])

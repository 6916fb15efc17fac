"""Outputs that are descriptors, FIFOs or symbolic links, and standard streams that are closed."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
from conftest import PROGRAM, ROOT, run_program

TABLE = ROOT / "examples" / "synthetic-patients.csv"
COMPARE = ["compare", TABLE, "--target", "disease", "--model", "lda", "--folds", 3, "--no-checks"]
SPLIT = ["split", TABLE, "--folds", 3, "--quiet"]
OUTPUT_FLAGS = ["--json", "--report", "--out-of-fold", "--save"]
TIMEOUT = 120


def run_with_streams(arguments, program=(PROGRAM,), **options):
    command = [*program, *map(str, arguments)]
    return subprocess.run(command, timeout=TIMEOUT, check=False, **options)


def list_output_arguments(directory, flags=OUTPUT_FLAGS):
    return [word for flag in flags for word in (flag, directory / flag[2:])]


def list_written_flags(directory):
    return [flag for flag in OUTPUT_FLAGS if (directory / flag[2:]).exists()]


@contextmanager
def open_broken_pipe():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    try:
        yield write_descriptor
    finally:
        os.close(write_descriptor)


@pytest.fixture(scope="module")
def folds_csv():
    return run_program(*SPLIT).stdout


@pytest.mark.parametrize(
    "name", ["/dev/stdout", "/dev/stderr", "/dev/fd/{number}", "/proc/self/fd/{number}", "{link}"]
)
def test_a_descriptor_is_written_at_its_offset(tmp_path, folds_csv, name):
    link = tmp_path / "link"
    link.symlink_to("/dev/stdout")
    with (tmp_path / "log").open("wb", buffering=0) as log:
        log.write(b"before\n")
        output = name.format(number=log.fileno(), link=link)
        process = run_with_streams(
            [*SPLIT, "--output", output], stdout=log, stderr=log, pass_fds=[log.fileno()]
        )
        log.write(b"after\n")
    assert process.returncode == 0
    assert (tmp_path / "log").read_text() == f"before\n{folds_csv}after\n"


def test_the_descriptor_of_another_process_is_appended_to(tmp_path, folds_csv):
    with (tmp_path / "log").open("ab", buffering=0) as log:
        log.write(b"before\n")
        assert run_program(*SPLIT, "--output", f"/proc/{os.getpid()}/fd/{log.fileno()}").returncode == 0
    assert (tmp_path / "log").read_text() == f"before\n{folds_csv}"


def test_dev_stdout_holds_only_its_output():
    assert json.loads(run_program(*COMPARE, "--json", "/dev/stdout").stdout)["winner"]["model"] == "lda"
    process = run_program(*COMPARE, "--json", "/dev/stdout", "--report", "-")
    assert process.returncode == 2 and "only one output" in process.stderr


def test_a_descriptor_that_is_not_open_is_rejected_before_the_checkpoint_can_take_its_number(tmp_path):
    process = run_program(*COMPARE, "--json", "/dev/fd/3", "--resume", tmp_path / "journal")
    assert process.returncode == 2 and "cannot write /dev/fd/3" in process.stderr


def test_a_non_blocking_pipe_gets_the_whole_output(tmp_path):
    row_count = 50_000  # More than a pipe holds.
    (tmp_path / "t.csv").write_text("x\n" + "1.5\n" * row_count)
    arguments = ["split", tmp_path / "t.csv", "--folds", 2, "--no-checks"]
    process = run_program(*arguments, preexec_fn=lambda: os.set_blocking(1, False))
    assert process.returncode == 0 and process.stdout.count("\n") == row_count + 1


def test_a_fifo_is_written_and_stays_a_fifo(tmp_path, folds_csv):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert run_program(*SPLIT, "--output", fifo, timeout=TIMEOUT).returncode == 0
        assert reader.read() == folds_csv and fifo.is_fifo()


def test_dangling_symbolic_links_are_followed(tmp_path):
    flags = [*OUTPUT_FLAGS, "--resume"]
    (tmp_path / "real").mkdir()
    for flag in flags:
        (tmp_path / flag[2:]).symlink_to(f"{flag[2:]}.link")
        (tmp_path / f"{flag[2:]}.link").symlink_to(f"real/{flag[2:]}")
    assert run_program(*COMPARE, *list_output_arguments(tmp_path, flags)).returncode == 0
    for flag in flags:
        assert (tmp_path / flag[2:]).is_symlink() and (tmp_path / "real" / flag[2:]).stat().st_size > 0


def test_link_cycles_and_two_names_for_one_new_file_are_rejected(tmp_path):
    (tmp_path / "cycle").symlink_to("cycle")
    (tmp_path / "link").symlink_to("new")
    assert run_program(*COMPARE, "--json", tmp_path / "cycle").returncode == 2
    process = run_program(*COMPARE, "--json", tmp_path / "link", "--save", tmp_path / "new")
    assert process.returncode == 2 and "would overwrite" in process.stderr


@pytest.mark.parametrize(
    "program", [(PROGRAM,), (sys.executable, "-m", "foldwise")], ids=["binary", "package"]
)
def test_a_broken_pipe_loses_no_file(tmp_path, program):
    arguments = [*COMPARE, "--resume", tmp_path / "journal"]
    run_program(*arguments)  # The next run then has a notice for standard error.
    with open_broken_pipe() as pipe:
        process = run_with_streams(
            [*arguments, *list_output_arguments(tmp_path)], program, stdout=pipe, stderr=pipe
        )
    assert process.returncode == 0 and list_written_flags(tmp_path) == OUTPUT_FLAGS


def test_a_result_sent_to_a_broken_pipe_ends_silently_after_the_files(tmp_path):
    arguments = [*COMPARE, "--json", "-", *list_output_arguments(tmp_path, OUTPUT_FLAGS[1:])]
    with open_broken_pipe() as pipe:
        process = run_with_streams(arguments, stdout=pipe, stderr=subprocess.PIPE)
    assert (process.returncode, process.stderr) == (141, b"")
    assert list_written_flags(tmp_path) == OUTPUT_FLAGS[1:]


def test_one_output_that_fails_loses_no_other(tmp_path):
    process = run_program(*COMPARE, "--json", "/dev/full", *list_output_arguments(tmp_path, OUTPUT_FLAGS[1:]))
    assert process.returncode == 1 and "cannot write /dev/full" in process.stderr
    assert list_written_flags(tmp_path) == OUTPUT_FLAGS[1:]


@pytest.mark.parametrize("closed", [(1, 2), (2, 3), (0, 3)], ids=["stdout", "stderr", "all"])
def test_closed_standard_streams_lose_no_file_and_leave_the_checkpoint_intact(tmp_path, closed):
    arguments = [*COMPARE, "--resume", tmp_path / "journal", *list_output_arguments(tmp_path)]
    run_program(*arguments)
    expected = (tmp_path / "journal").read_bytes()
    for flag in OUTPUT_FLAGS:
        (tmp_path / flag[2:]).unlink()
    assert run_program(*arguments, preexec_fn=lambda: os.closerange(*closed)).returncode == 0
    assert list_written_flags(tmp_path) == OUTPUT_FLAGS
    assert (tmp_path / "journal").read_bytes() == expected


def test_a_result_with_nowhere_to_go_is_an_error():
    process = run_program(*COMPARE, preexec_fn=lambda: os.close(1))
    assert process.returncode == 1 and "cannot write to standard output" in process.stderr


def test_a_checkpoint_cannot_be_standard_output(tmp_path):
    with (tmp_path / "log").open("w") as log:
        assert run_with_streams([*COMPARE, "--resume", "/dev/stdout"], stdout=log).returncode == 2
    assert (tmp_path / "log").read_text() == ""

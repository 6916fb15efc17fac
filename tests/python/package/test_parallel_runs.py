"""A library's fits on threads and processes: their results, warnings and errors reach the caller."""

import os
import threading
import time
import warnings
from functools import partial

import joblib
import pytest
from sklearn.exceptions import ConvergenceWarning

from foldwise import model_selection as drop_ins
from foldwise._runtime import parallel


@pytest.fixture
def wait_for_dispatch(monkeypatch):
    """A work that blocks the calling thread until the processes have taken the other works."""
    is_dispatched, dispatch = threading.Event(), parallel.ProcessRun._dispatch
    monkeypatch.setattr(
        parallel.ProcessRun, "_dispatch", lambda *arguments: is_dispatched.set() or dispatch(*arguments)
    )
    return lambda: [is_dispatched.wait(300)]


def test_processes_take_over_the_pending_work_and_return_its_warnings(wait_for_dispatch):
    def report_process():
        warnings.warn("from a worker", ConvergenceWarning, stacklevel=1)
        yield os.getpid(), parallel.get_thread_limit(), drop_ins.get_config()

    works = [wait_for_dispatch, report_process, report_process]
    with (
        drop_ins.config_context(exact_random_state=True),
        pytest.warns(ConvergenceWarning, match="from a worker"),
    ):
        first, *others = parallel.ProcessRun(works, 2, min_seconds=0)
    assert first and len(others) == 2
    for process, thread_limit, config in others:
        assert process != os.getpid()
        assert (thread_limit, config) == (max(1, joblib.cpu_count() // 2), {"exact_random_state": True})


def test_an_error_on_a_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(parallel.run_on_threads([partial(map, (1).__truediv__, [divisor]) for divisor in (1, 0, 2)], 2))


def test_threads_raise_the_error_of_the_first_work_although_it_fails_last():
    second_has_failed = threading.Event()

    def fail_first():
        assert second_has_failed.wait(300)
        yield from range(1000)
        raise KeyError("first")

    def fail_second():
        second_has_failed.set()
        raise IndexError("second")

    with pytest.raises(KeyError, match="first"):
        list(parallel.run_on_threads([fail_first, fail_second], 2))


def test_processes_raise_the_error_of_the_first_work_although_it_fails_last(wait_for_dispatch, tmp_path):
    marker = tmp_path / "second_has_failed"

    def fail_first():
        deadline = time.monotonic() + 300
        while not marker.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        raise KeyError("first")

    def fail_second():
        marker.touch()
        raise IndexError("second")

    works = [wait_for_dispatch, fail_first, fail_second]
    with pytest.raises(KeyError, match="first") as raised:
        list(parallel.ProcessRun(works, 2, min_seconds=0))
    assert "fail_first" in raised.value.__notes__[0]

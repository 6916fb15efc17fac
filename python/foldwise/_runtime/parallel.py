"""Runs an external library's fits on every core, without waiting for processes to start."""

import contextvars
import importlib
import queue
import threading
import time
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

import joblib
import sklearn
from joblib.externals.loky import reusable_executor
from sklearn.utils.parallel import Parallel, _get_threadpool_controller, delayed

from foldwise._runtime import config

Work = Callable[[], Iterable[Any]]
Item = TypeVar("Item")

POLL_INTERVAL_SECONDS = 0.02
# Less remaining work than this does not repay sending tasks to processes that already run.
MIN_SECONDS_FOR_RUNNING_POOL = 0.02

_thread_limit: contextvars.ContextVar[int | None] = contextvars.ContextVar("thread_limit", default=None)


def get_thread_limit() -> int | None:
    """How many threads the current task may use. None unless other tasks run beside it."""
    return _thread_limit.get()


@contextmanager
def _limit_threads(limit: int, user_api: str | None) -> Iterator[None]:
    """BLAS has one limit for the process, and OpenMP one for each thread."""
    previous = _thread_limit.get()
    _thread_limit.set(limit)
    try:
        with _get_threadpool_controller().limit(limits=limit, user_api=user_api):
            yield
    finally:
        _thread_limit.set(previous)


def _divide_cores(worker_count: int) -> int:
    return max(1, int(joblib.cpu_count()) // worker_count)


def _take_pending(pending: deque[Item]) -> Iterator[Item]:
    """Several threads may take from one deque."""
    while True:
        try:
            yield pending.popleft()
        except IndexError:
            return


def run_on_threads(works: Sequence[Work], worker_count: int) -> Iterator[Any]:
    """The items of every work, in any order. For fits that release the GIL.

    If several works fail, the error is that of the first in `works`, as in a serial run.
    """
    worker_count = min(worker_count, len(works))
    limit, sklearn_config = _divide_cores(worker_count), sklearn.get_config()
    pending = deque(enumerate(works))
    # None ends a worker's items.
    items: queue.SimpleQueue[Any] = queue.SimpleQueue()
    # By the index of the work.
    errors: dict[int, BaseException] = {}
    stop = threading.Event()

    def run_worker() -> None:
        index = -1
        try:
            with sklearn.config_context(**sklearn_config), _limit_threads(limit, "openmp"):
                for index, work in _take_pending(pending):
                    for item in work():
                        items.put(item)
                        if stop.is_set() or min(list(errors), default=index) < index:
                            return
        except BaseException as error:
            errors[index] = error
            pending.clear()
        finally:
            items.put(None)

    # Libraries save and restore the warning filters, which threads can interleave wrongly.
    with _limit_threads(limit, "blas"), warnings.catch_warnings():
        try:
            for _ in range(worker_count):
                threading.Thread(target=contextvars.copy_context().run, args=(run_worker,)).start()
            while worker_count:
                if (item := items.get()) is None:
                    worker_count -= 1
                else:
                    yield item
        finally:
            stop.set()
    if errors:
        raise errors[min(errors)]


def _run_in_process(
    work: Work, limit: int, settings: dict[str, bool]
) -> tuple[list[Any] | Exception, list[Any]]:
    """The items or the exception, and the warnings for the caller to repeat.

    joblib would raise the exception that occurs first in time, and not that of the first work.
    """
    items: list[Any] | Exception
    with (
        config.config_context(**settings),
        _limit_threads(limit, None),
        warnings.catch_warnings(record=True) as records,
    ):
        try:
            items = list(work())
        except Exception as error:
            error.add_note(f"In a worker process:\n{''.join(traceback.format_tb(error.__traceback__))}")
            items = error
    return items, [
        (str(record.message), record.category, record.filename, record.lineno) for record in records
    ]


def _import_module(name: str) -> None:
    importlib.import_module(name)


def _is_pool_running(worker_count: int) -> bool:
    executor = getattr(reusable_executor, "_executor", None)
    return len(getattr(executor, "_processes", None) or ()) == worker_count


class ProcessRun:
    """The calling thread starts on the works at once. joblib's processes take the rest when they are ready.

    They are started only if the estimated time of the remaining works exceeds `min_seconds`.
    """

    def __init__(self, works: Sequence[Work], worker_count: int, min_seconds: float) -> None:
        self._pending = deque(works)
        self._work_count, self._worker_count = len(works), worker_count
        self._is_pool_running = _is_pool_running(worker_count)
        self._min_seconds = MIN_SECONDS_FOR_RUNNING_POOL if self._is_pool_running else min_seconds
        self._limit = _divide_cores(min(worker_count, len(works)))
        self._sklearn_config, self._settings = sklearn.get_config(), config.get_config()
        self._filters = list(warnings.filters)
        self._lock = threading.Lock()
        self._stop = threading.Event()
        # Set when the processes have taken the pending works.
        self._outputs: Future[Any] | None = None

    def __iter__(self) -> Iterator[Any]:
        threading.Thread(target=self._dispatch_when_ready, daemon=True).start()
        try:
            for work in _take_pending(self._pending):
                if self._is_pool_running:
                    with _limit_threads(self._limit, None):
                        yield from work()
                else:
                    yield from work()
            with self._lock:
                self._stop.set()
            registry: dict[Any, Any] = {}
            for items, records in self._outputs.result() if self._outputs else ():
                for message, category, filename, line in records:
                    warnings.warn_explicit(message, category, filename, line, registry=registry)
                if isinstance(items, Exception):
                    raise items
                yield from items
        finally:
            self._cancel()

    def _cancel(self) -> None:
        with self._lock:
            self._stop.set()
        if self._outputs and not self._outputs.exception():
            # joblib warns of the tasks that it cancels.
            with warnings.catch_warnings(action="ignore"):
                self._outputs.result().close()

    def _wait_for_dispatch_threshold(self) -> bool:
        start = time.monotonic()
        while not self._stop.wait(
            POLL_INTERVAL_SECONDS / 4 if self._is_pool_running else POLL_INTERVAL_SECONDS
        ):
            pending_count = len(self._pending)
            started_count = max(1, self._work_count - pending_count)
            if (time.monotonic() - start) * pending_count / started_count > self._min_seconds:
                return True
        return False

    def _dispatch_when_ready(self) -> None:
        if not self._wait_for_dispatch_threshold():
            return
        if not self._is_pool_running:
            try:
                joblib.Parallel(self._worker_count)(
                    joblib.delayed(_import_module)("sklearn.model_selection")
                    for _ in range(self._worker_count)
                )
            except Exception:
                # Without processes, the calling thread runs every work.
                return
        outputs: Future[Any] = Future()
        with self._lock:
            if self._stop.is_set():
                return
            self._outputs = outputs
            works = list(_take_pending(self._pending))
        try:
            outputs.set_result(self._dispatch(works))
        except BaseException as error:
            outputs.set_exception(error)

    def _dispatch(self, works: list[Work]) -> Any:
        # The calling thread's fit may have changed the process's filters for a moment.
        def make_call(work: Work) -> Any:
            function, arguments, keywords = delayed(_run_in_process)(work, self._limit, self._settings)
            return (
                function.with_config_and_warning_filters(self._sklearn_config, self._filters),
                arguments,
                keywords,
            )

        return joblib.Parallel(self._worker_count, return_as="generator")(map(make_call, works))


def _collect_items(work: Work, settings: dict[str, bool]) -> list[Any]:
    with config.config_context(**settings):
        return list(work())


def run_on_backend(works: Sequence[Work], n_jobs: int | None) -> Iterator[Any]:
    """On the joblib backend that the user configured."""
    settings = config.get_config()
    for items in Parallel(n_jobs=n_jobs)(delayed(_collect_items)(work, settings) for work in works):
        yield from items

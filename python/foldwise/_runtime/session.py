"""Runs the engine on a thread of its own, so that the user's thread stays free for Python.

That thread draws progress and handles Ctrl-C. It also does all the Python work that the engine requests: an
external fit can then be interrupted, sees the user's thread-local settings, and never overlaps another.
"""

import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from foldwise import _engine
from foldwise._runtime.executors import Executor, LocalExecutor
from foldwise._runtime.progress import ProgressBar, ProgressDisplay

T = TypeVar("T")

REFRESH_INTERVAL_SECONDS = 0.1
STOP_TIMEOUT_SECONDS = 0.5


def _run_into_future(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)


class MainThreadDispatcher:
    """Runs the engine's Python tasks on the calling thread. It holds no engine object, to avoid a cycle."""

    def __init__(self, executor: Executor | None = None) -> None:
        self.executor = executor or LocalExecutor()
        self._lock = threading.RLock()
        self._queue: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] | None = None
        self._is_stopping = False

    def __reduce__(self) -> tuple[Any, ...]:
        return MainThreadDispatcher, ()

    def call(self, work: Callable[[], T]) -> T:
        future: Future[T] = Future()
        with self._lock:
            if self._queue is None:
                return work()
            if self._is_stopping:
                raise _engine.Interrupted
            self._queue.put((future, work))
        return future.result()

    def stream_items(self, items: Iterator[T]) -> Iterator[T]:
        while (item := self.call(partial(next, items, None))) is not None:
            yield item

    def serve_tasks(self, work: Callable[[], T], run: _engine.Run, bar: ProgressDisplay) -> T:
        """Starts `work` on another thread, and runs the tasks that it submits until it ends."""
        tasks = self._queue = queue.SimpleQueue()
        self._is_stopping = False
        outcome: Future[T] = Future()

        def run_and_notify() -> None:
            _run_into_future(outcome, work)
            with self._lock:
                self._queue = None
            tasks.put(None)

        thread = threading.Thread(target=run_and_notify, name="foldwise")
        task = None
        try:
            thread.start()
            while True:
                try:
                    if (task := tasks.get(timeout=REFRESH_INTERVAL_SECONDS)) is None:
                        break
                    _run_into_future(*task)
                except queue.Empty:
                    pass
                bar.update(run.progress_fraction)
        except BaseException:
            run.request_stop()
            with self._lock:
                self._is_stopping = True
            for pending in [task, *(tasks.get() for _ in range(tasks.qsize()))]:
                if pending is not None and not pending[0].done():
                    pending[0].set_exception(_engine.Interrupted())
            thread.join(STOP_TIMEOUT_SECONDS)
            raise
        finally:
            bar.clear()
        return outcome.result()


class Session:
    """One study's engine state. It lasts as long as the result, which may ask for more work later."""

    def __init__(self, executor: Executor | None = None, quiet: bool = False) -> None:
        self.run = _engine.Run()
        self.dispatcher = MainThreadDispatcher(executor)
        self._quiet = quiet
        self._caller_lock = threading.Lock()
        self._engine_lock = threading.Lock()

    def run_interruptibly(self, work: Callable[[], T], bar: ProgressDisplay | None = None) -> T:
        """Runs `work` on an engine thread, while this thread shows progress and handles Ctrl-C."""
        with self._caller_lock:
            # An interrupted call may still be running.
            with self._engine_lock:
                self.run.restart()
            return self.dispatcher.serve_tasks(
                partial(self._run_exclusively, work), self.run, bar or ProgressBar(not self._quiet)
            )

    def close(self) -> None:
        """Removes the study's data from any cluster. Later work runs on this machine."""
        self.dispatcher.executor = self.dispatcher.executor.finish()

    def _run_exclusively(self, work: Callable[[], T]) -> T:
        with self._engine_lock:
            return work()

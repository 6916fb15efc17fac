"""Tasks on a Dask cluster. Dask schedules them, and runs again whatever a lost worker had.

Shared data is sent as worker plugins. Each worker then gets it exactly once, a worker that joins later too,
and unlike scattered data it is neither dropped by the memory manager nor lost with a worker.
"""

import sys
import time
import uuid
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from distributed import WorkerPlugin, as_completed, get_worker

from foldwise._runtime.executors import Executor, LocalExecutor, Task, collect_items
from foldwise._types import FeatureArrays, Item

# Nested runs bring a new table for each split.
MAX_IDLE_TABLES = 3
MAX_BROADCAST_ATTEMPTS = 5


class BroadcastPlugin(WorkerPlugin):
    def __init__(self, contents: Any) -> None:
        self.contents = contents


def _run_on_worker(task: Task, plugin_names: list[str], *arguments: Any) -> list[Item]:
    plugins: dict[str, Any] = get_worker().plugins
    features, (job, config) = (plugins[name].contents for name in plugin_names)
    if config is None:
        return collect_items(task, features, job, *arguments)
    from sklearn import config_context

    with config_context(**config):
        return collect_items(task, features, job, *arguments)


class DaskExecutor:
    is_remote = True

    def __init__(self, client: Any) -> None:
        self._client = client
        self._plugin_names: set[str] = set()
        # By the address of their features, which they keep alive. The most recently used comes last.
        self._tables: dict[Hashable, tuple[str, Any]] = {}
        self._reference_counts: Counter[str] = Counter()

    def get_worker_count(self) -> int:
        return max(1, int(sum(self._client.nthreads().values())))

    def map(
        self, task: Task, features: Any, job: Any, arguments: Sequence[tuple[Any, ...]]
    ) -> Iterator[Item]:
        table = self._broadcast_table(features)
        self._reference_counts[table] += 1
        # scikit-learn's configuration is local to a thread. Built-in sweeps run without scikit-learn.
        config = None if isinstance(features, FeatureArrays) else sys.modules["sklearn"].get_config()
        plugin_names = [table, self._broadcast((job, config))]
        pending = as_completed(loop=self._client.loop)
        try:
            for task_arguments in arguments:
                key = f"foldwise-{uuid.uuid4().hex}"
                pending.add(self._client.submit(_run_on_worker, task, plugin_names, *task_arguments, key=key))
            for future in pending:
                yield from future.result()
        finally:
            # Dask cancels the tasks that nothing refers to.
            pending.clear()
            self._reference_counts[table] -= 1
            self._unregister_plugin(plugin_names[1])

    def finish(self) -> Executor:
        for name in list(self._plugin_names):
            self._unregister_plugin(name)
        self._tables.clear()
        return LocalExecutor()

    def _broadcast_table(self, features: Any) -> str:
        address = features.address if isinstance(features, FeatureArrays) else id(features)
        name, kept = (
            self._tables.pop(address) if address in self._tables else (self._broadcast(features), features)
        )
        idle = [key for key, (other, _) in self._tables.items() if not self._reference_counts[other]]
        for key in idle[:-MAX_IDLE_TABLES]:
            self._unregister_plugin(self._tables.pop(key)[0])
        self._tables[address] = name, kept
        return name

    def _broadcast(self, contents: Any) -> str:
        name = f"foldwise-{uuid.uuid4().hex}"
        self._plugin_names.add(name)
        # A worker that has just died breaks the broadcast, until the scheduler notices that it is gone.
        for _ in range(MAX_BROADCAST_ATTEMPTS - 1):
            with suppress(OSError):
                self._client.register_plugin(BroadcastPlugin(contents), name=name)
                return name
            time.sleep(0.5)
        self._client.register_plugin(BroadcastPlugin(contents), name=name)
        return name

    def _unregister_plugin(self, name: str) -> None:
        if name in self._plugin_names:
            self._plugin_names.remove(name)
            with suppress(OSError, ValueError):
                self._client.unregister_worker_plugin(name)

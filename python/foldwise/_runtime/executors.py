"""Where Python's part of a sweep runs: the interface, and its implementation on joblib."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

from foldwise._types import Item

# Called as task(features, job, *arguments). `job` is what all the tasks of one sweep share.
Task = Callable[..., Iterable[Item]]


class Executor(Protocol):
    @property
    def is_remote(self) -> bool: ...

    def get_worker_count(self) -> int:
        """How many tasks can run at once."""

    def map(
        self, task: Task, features: Any, job: Any, arguments: Sequence[tuple[Any, ...]]
    ) -> Iterator[Item]:
        """The items of every task, in any order."""

    def finish(self) -> "Executor":
        """Frees what the run held. Returns the executor for any later work."""


def collect_items(task: Task, *arguments: Any) -> list[Item]:
    return list(task(*arguments))


class LocalExecutor:
    """`n_jobs` is as in scikit-learn: None is one, unless joblib.parallel_config says otherwise."""

    is_remote = False

    def __init__(self, n_jobs: int | None = None) -> None:
        self._n_jobs = n_jobs

    def get_worker_count(self) -> int:
        from joblib import effective_n_jobs

        return int(effective_n_jobs(self._n_jobs))

    def map(
        self, task: Task, features: Any, job: Any, arguments: Sequence[tuple[Any, ...]]
    ) -> Iterator[Item]:
        from sklearn.utils.parallel import Parallel, delayed

        outputs: Iterable[Iterable[Item]] = (
            task(features, job, *task_arguments) for task_arguments in arguments
        )
        if self.get_worker_count() > 1:
            parallel = Parallel(n_jobs=self._n_jobs)
            if parallel._backend.supports_return_generator:
                parallel = Parallel(n_jobs=self._n_jobs, return_as="generator_unordered")
            outputs = parallel(
                delayed(collect_items)(task, features, job, *task_arguments) for task_arguments in arguments
            )
        for items in outputs:
            yield from items

    def finish(self) -> Executor:
        return self

"""What one call of a drop-in holds from its start to its end."""

from collections.abc import Callable
from functools import cached_property
from types import TracebackType
from typing import Any, Self, TypeVar

import numpy as np
import sklearn

from foldwise._runtime.config import get_config
from foldwise._runtime.parallel import get_thread_limit
from foldwise._runtime.remote import open_session
from foldwise._runtime.session import Session
from foldwise._sklearn.scored_fits import FitSettings
from foldwise.model_selection._reporting import Reporter
from foldwise.model_selection._route import RouteLog

T = TypeVar("T")


def find_unsupported_setting(n_jobs: Any) -> str | None:
    """Why the whole call must run through scikit-learn unchanged, if it must."""
    config = sklearn.get_config()
    if config["enable_metadata_routing"]:
        return "metadata routing is on"
    if config["array_api_dispatch"]:
        return "array API dispatch is on"
    return "n_jobs is 0" if n_jobs == 0 else None


class CallContext:
    def __init__(self, X: Any, settings: FitSettings, n_jobs: int | None, verbose: int) -> None:
        self.X, self.settings, self.n_jobs = X, settings, n_jobs
        self.is_exact = get_config()["exact_random_state"]
        self.log = RouteLog()
        self.reporter = Reporter(verbose)
        self._seed: int | None = None

    def __enter__(self) -> Self:
        self.reporter.open()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.reporter.close()
        if "session" in vars(self):
            self.session.close()

    def get_default_seed(self) -> int:
        """It replaces random_state=None, and follows numpy.random.seed."""
        if self._seed is None:
            self._seed = int(np.random.randint(2**31 - 1))
        return self._seed

    @cached_property
    def session(self) -> Session:
        session = open_session(quiet=True)
        thread_count = get_thread_limit() or self.n_jobs
        if thread_count is not None and thread_count > 0:
            session.run.set("threads", str(thread_count))
        return session

    def run_engine(self, work: Callable[[], T]) -> T:
        return self.session.run_interruptibly(work, self.reporter)

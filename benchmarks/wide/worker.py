"""Other processes, which write the tables, and run the peers and the Python package.

The driver never loads NumPy or a table, so that foldwise's peak memory is its own.
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from typing import Any

from benchmarks.speed.worker import BLAS_OVERRIDES


def _call_function(function: str, *arguments: Any) -> Any:
    module, _, name = function.rpartition(".")
    return getattr(import_module(f"benchmarks.{module}"), name)(*arguments)


def _unset_variables(variables: tuple[str, ...]) -> None:
    for name in variables:
        os.environ.pop(name, None)


def _stop_own_workers() -> None:
    """The peers' worker processes would otherwise keep this one waiting for minutes."""
    import_module("joblib.externals.loky").get_reusable_executor(reuse=True).shutdown()


class Worker:
    def __init__(self, for_peers: bool) -> None:
        """The engine links the system's OpenBLAS, which may need the overrides."""
        removed_variables = BLAS_OVERRIDES if for_peers else ()
        self._process = ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _unset_variables, (removed_variables,)
        )

    def call(self, function: str, *arguments: Any) -> Any:
        """`function` is named from benchmarks/, as in "wide.tables.write_table"."""
        return self._process.submit(_call_function, function, *arguments).result()

    def close(self) -> None:
        self._process.submit(_stop_own_workers).result()
        self._process.shutdown()
